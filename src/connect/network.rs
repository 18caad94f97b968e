//! What the connectors share to reach a server: an async runtime, an HTTP client, and cancellation.

use std::error::Error as StdError;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::connect::keys;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::ByteCounter;

/// The runtime for network I/O. It is separate from the engine's, whose threads may all be busy or waiting for this
/// one.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    _ = crypto_provider().install_default();
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
});

#[expect(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes to the build")]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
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

/// The pause that a connector is in, if any, shared with the threads that display it.
#[derive(Clone, Default)]
pub struct WaitStatus(Arc<Mutex<Option<Wait>>>);

impl WaitStatus {
    pub fn get(&self) -> Option<Wait> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, wait: Option<Wait>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = wait;
    }
}

/// A connector's link to the job that waits for it: it carries cancellation in, and progress out.
#[derive(Clone)]
pub struct CancelToken {
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
    pub byte_counter: ByteCounter,
    pub waiting: WaitStatus,
}

impl CancelToken {
    /// Fails if the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Sleeps while showing the pause to the user, who may cancel it.
    pub fn pause(&self, length: Duration, reason: WaitReason) -> Result<()> {
        self.waiting.set(Some(Wait { until: Instant::now() + length, reason }));
        let outcome = self.block_on(async {
            tokio::time::sleep(length).await;
            Ok(())
        });
        self.waiting.set(None);
        outcome
    }

    /// Runs `work` until it ends or the job is cancelled. It must not be called from a thread of any async runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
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

/// Starts building an HTTP client. It follows no redirects, since only its caller knows which headers are credentials.
pub fn client(connect_timeout: Duration) -> reqwest::ClientBuilder {
    LazyLock::force(&RUNTIME);
    let builder = reqwest::Client::builder().user_agent(concat!("Flowmill/", env!("CARGO_PKG_VERSION")));
    builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(connect_timeout)
}

/// Yields an error and then its causes, from the outermost to the innermost.
pub fn error_chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// Returns the message of the innermost cause, which is the one that says what happened, without the system's number.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    messages::without_os_code(error_chain(error).last().unwrap_or(error))
}

/// Converts an error of the HTTP library, leaving out the address, which may contain a secret.
pub fn request_error(error: reqwest::Error) -> Error {
    if error.is_timeout() {
        return Error::io("the server did not answer in time").with_hint("If it needs longer, raise `timeout`");
    }
    Error::io(root_cause(&error.without_url()))
}

/// The fix for a server that stayed silent for `seconds`.
pub fn longer_timeout_fix(seconds: u64) -> Fix {
    let longer = seconds.saturating_mul(5);
    Fix::new(format!("Wait up to {longer} s"), keys::TIMEOUT, longer)
}
