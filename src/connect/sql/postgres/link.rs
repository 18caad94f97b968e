//! An open connection inside its transaction, and how long it is waited for.

use std::cell::Cell;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connecting::{self, Connected};
use crate::connect::network::RUNTIME;
use crate::connect::{CancelToken, DatabaseConnection};
use crate::diagnostics::{Error, Result};

/// Lets the server's own message about a lock come first.
const GRACE: Duration = Duration::from_millis(500);

pub struct Link {
    pub client: Client,
    /// How long the server may stay silent.
    pub patience: Duration,
    socket: JoinHandle<()>,
    tls: MakeRustlsConnect,
    watch: CancelToken,
    /// Whether the server may still be at work on a statement that was given up.
    has_failed: Cell<bool>,
}

impl Link {
    /// Inside a transaction that `begin` starts.
    pub fn open(connection: &DatabaseConnection, begin: &str, watch: &CancelToken) -> Result<Self> {
        let patience = Duration::from_secs(connection.info.timeout_seconds);
        let open = || {
            let Connected { client, socket, tls } =
                watch.wait(connecting::connect(&connection.info.address, patience))?;
            let link = Self { client, patience, socket, tls, watch: watch.clone(), has_failed: Cell::new(false) };
            link.request(link.client.batch_execute(&format!(
                "{begin}; SET LOCAL TIME ZONE 'UTC'; SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = {}",
                patience.as_millis()
            )))?;
            Ok(link)
        };
        open().map_err(|error: Error| error.prefixed(format!("cannot connect to {}", connection.info.display_address)))
    }

    /// One answer of the server, such as the next row.
    pub async fn in_time<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let Ok(answer) = tokio::time::timeout(self.patience + GRACE, answer).await else {
            let seconds = self.patience.as_secs();
            let problem = format!("the server did not answer in {seconds} s. If it needs longer, raise timeout");
            return Err(Error::data(problem).in_setting("timeout"));
        };
        Ok(answer?)
    }

    /// Until the work ends, or the user cancels it.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.watch.wait(work).inspect_err(|_| self.has_failed.set(true))
    }

    pub fn request<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.wait(self.in_time(answer))
    }
}

impl Drop for Link {
    /// The server takes back a transaction whose socket closes, but it notices that only between statements.
    fn drop(&mut self) {
        if self.has_failed.get() {
            let token = self.client.cancel_token();
            let cancel = token.cancel_query(self.tls.clone());
            _ = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(1), cancel).await });
        }
        self.socket.abort();
    }
}
