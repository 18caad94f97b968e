//! What the connectors share to reach a server: a runtime, an HTTP client, and a way to be cancelled.

use std::error::Error as _;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::diagnostics::{Error, Result};
use crate::formats::ByteCounter;

/// Apart from the engine's, whose threads may all be busy or waiting for this one.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    _ = cryptography().install_default();
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
});

#[expect(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes to the build")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A pause between two requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub until: Instant,
    pub reason: WaitReason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitReason {
    RateLimit,
    Retry,
}

/// Shows the pause that a connector is in to other threads.
#[derive(Clone, Default)]
pub struct Waiting(Arc<Mutex<Option<Wait>>>);

impl Waiting {
    pub fn get(&self) -> Option<Wait> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, wait: Option<Wait>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = wait;
    }
}

#[derive(Clone)]
pub struct CancelToken {
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
    pub byte_counter: ByteCounter,
    pub waiting: Waiting,
}

impl CancelToken {
    pub fn check(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Sleeps in sight of the user, who may cancel it.
    pub fn pause(&self, length: Duration, reason: WaitReason) -> Result<()> {
        self.waiting.set(Some(Wait { until: Instant::now() + length, reason }));
        let outcome = self.wait(async {
            tokio::time::sleep(length).await;
            Ok(())
        });
        self.waiting.set(None);
        outcome
    }

    /// Not for a thread of any runtime.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = async {
            while self.check().is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        RUNTIME.block_on(async {
            tokio::select! {
                outcome = work => outcome,
                () = cancelled => Err(Error::cancelled()),
            }
        })
    }
}

/// It follows no redirect, since only its caller knows which headers are credentials.
pub fn client(timeout_seconds: u64) -> reqwest::ClientBuilder {
    LazyLock::force(&RUNTIME);
    let builder = reqwest::Client::builder().user_agent(concat!("Flowmill/", env!("CARGO_PKG_VERSION")));
    builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(timeout_seconds))
}

/// The innermost cause, which is the one that says what happened.
pub fn cause(error: &dyn std::error::Error) -> String {
    let text = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

pub fn failure(error: reqwest::Error) -> String {
    match error.source() {
        _ if error.is_timeout() => "the server did not answer in time".into(),
        Some(inner) => cause(inner),
        None => error.without_url().to_string(),
    }
}
