//! An open connection inside its transaction, with timeouts and cancellation.

use std::cell::Cell;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connect::{self, Connected};
use crate::connect::network;
use crate::connect::network::RUNTIME;
use crate::connect::{CancelToken, DatabaseConnection};
use crate::diagnostics::{Error, Result};

/// The time added to the client's timeout, so that the server's own message about a lock arrives first.
const GRACE: Duration = Duration::from_millis(500);

/// A connection with an open transaction. Dropping it rolls back.
pub struct Transaction {
    pub client: Client,
    /// How long the server may stay silent.
    pub timeout: Duration,
    socket: JoinHandle<()>,
    tls: MakeRustlsConnect,
    cancel: CancelToken,
    /// The server may still be working on a statement that was abandoned.
    has_failed: Cell<bool>,
}

impl Transaction {
    /// Connects, and starts a transaction with the statement `begin`.
    pub fn open(connection: &DatabaseConnection, begin: &str, cancel: &CancelToken) -> Result<Self> {
        let timeout = Duration::from_secs(connection.info.timeout_seconds);
        let open = || {
            let Connected { client, socket, tls } =
                cancel.block_on(connect::connect(&connection.info.address, timeout))?;
            let transaction =
                Self { client, timeout, socket, tls, cancel: cancel.clone(), has_failed: Cell::new(false) };
            transaction.request(transaction.client.batch_execute(&format!(
                "{begin}; SET LOCAL TIME ZONE 'UTC'; SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = {}",
                timeout.as_millis()
            )))?;
            Ok(transaction)
        };
        open().map_err(|error: Error| error.prefixed(format!("cannot connect to {}", connection.info.display_address)))
    }

    /// Waits for one answer of the server, such as the next row.
    pub async fn with_timeout<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let Ok(answer) = tokio::time::timeout(self.timeout + GRACE, answer).await else {
            let seconds = self.timeout.as_secs();
            let error = Error::io(format!("the server did not answer in {seconds} s"));
            return Err(error.with_fixes([network::longer_timeout_fix(seconds)]));
        };
        Ok(answer?)
    }

    /// Blocks until the work ends or the user cancels it.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel.block_on(work).inspect_err(|_| self.has_failed.set(true))
    }

    /// Blocks for one answer of the server, with the timeout.
    pub fn request<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.wait(self.with_timeout(answer))
    }
}

impl Drop for Transaction {
    /// Cancels a running statement. The server rolls back a transaction whose socket closes, but it notices that only
    /// between statements.
    fn drop(&mut self) {
        if self.has_failed.get() {
            let token = self.client.cancel_token();
            let cancel = token.cancel_query(self.tls.clone());
            _ = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(1), cancel).await });
        }
        self.socket.abort();
    }
}
