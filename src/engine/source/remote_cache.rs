//! Keeps the local snapshots of remote sources, so that an edit fetches nothing again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crate::connect::{CancelToken, Connection, Snapshot, WaitStatus};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::engine::{Control, lock};
use crate::formats::ByteCounter;

/// How long a fetch goes on while nothing waits for it. An edit cancels the check that waits, and the next takes over.
const GRACE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(40);

/// A connection, with the times at which its SQLite file and that file's log last changed.
type Key = (Connection, [Option<SystemTime>; 2]);

#[derive(Default)]
pub struct RemoteCache(Mutex<HashMap<Key, Arc<Fetch>>>);

struct Fetch {
    /// `None` until the fetch ends. A failure is kept too, so that an edit does not repeat it.
    outcome: Mutex<Option<Result<Arc<Snapshot>>>>,
    has_ended: Condvar,
    last_wanted: Arc<Mutex<Instant>>,
    is_abandoned: Arc<AtomicBool>,
    byte_counter: ByteCounter,
    waiting: WaitStatus,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Fetch {
    fn start(connection: Connection) -> Arc<Self> {
        let fetch = Arc::new(Self {
            outcome: Mutex::default(),
            has_ended: Condvar::new(),
            last_wanted: Arc::new(Mutex::new(Instant::now())),
            is_abandoned: Arc::default(),
            byte_counter: ByteCounter::default(),
            waiting: WaitStatus::default(),
            thread: Mutex::default(),
        });
        let last_wanted = fetch.last_wanted.clone();
        let is_abandoned = fetch.is_abandoned.clone();
        let cancel = CancelToken {
            is_cancelled: Arc::new(move || {
                is_abandoned.load(Ordering::Relaxed) || lock(&last_wanted).elapsed() > GRACE
            }),
            byte_counter: fetch.byte_counter.clone(),
            waiting: fetch.waiting.clone(),
        };
        let weak = Arc::downgrade(&fetch);
        let thread = std::thread::spawn(move || {
            let fetched = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| connection.fetch(&cancel)));
            let outcome = fetched.unwrap_or_else(|_| Err(Error::internal("the fetch stopped")));
            if let Some(fetch) = weak.upgrade() {
                *lock(&fetch.outcome) = Some(outcome.map(Arc::new));
                fetch.has_ended.notify_all();
            }
        });
        *lock(&fetch.thread) = Some(thread);
        fetch
    }

    fn wait(&self, control: &Control) -> Result<Arc<Snapshot>> {
        let mut outcome = lock(&self.outcome);
        if outcome.is_none() {
            control.follow_fetch(self.byte_counter.clone(), self.waiting.clone());
        }
        loop {
            *lock(&self.last_wanted) = Instant::now();
            if let Some(outcome) = &*outcome {
                // The thread holds the snapshot until it ends, which would leave the files behind if the program ended first.
                _ = lock(&self.thread).take().map(JoinHandle::join);
                return outcome.clone();
            }
            control.check()?;
            outcome = self.has_ended.wait_timeout(outcome, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// Stops the fetches that are still under way, which would otherwise leave their pages in the temporary folder.
impl Drop for RemoteCache {
    fn drop(&mut self) {
        let all = lock(&self.0);
        for fetch in all.values() {
            fetch.is_abandoned.store(true, Ordering::Relaxed);
        }
        let deadline = Instant::now() + GRACE;
        for thread in all.values().filter_map(|fetch| lock(&fetch.thread).take()) {
            while !thread.is_finished() && Instant::now() < deadline {
                std::thread::sleep(TICK);
            }
        }
    }
}

impl RemoteCache {
    pub fn get(&self, connection: &Connection, control: &Control) -> Result<Arc<Snapshot>> {
        let modified = |suffix| {
            let mut path = connection.local_file()?.as_os_str().to_owned();
            path.push(suffix);
            std::fs::metadata(path).ok()?.modified().ok()
        };
        let key = (connection.clone(), ["", "-wal"].map(modified));
        loop {
            let mut all = lock(&self.0);
            let fetch = all.entry(key.clone()).or_insert_with(|| Fetch::start(connection.clone())).clone();
            drop(all);
            match fetch.wait(control) {
                Err(error) if error.kind == ErrorKind::Cancelled && control.check().is_ok() => {
                    _ = lock(&self.0).remove(&key)
                }
                outcome => return outcome,
            }
        }
    }

    /// Drops the snapshots that have not been used since `then`, except for a few that an undo may want.
    pub fn keep_since(&self, then: Instant) {
        const SPARE: usize = 8;
        let mut all = lock(&self.0);
        let mut unused: Vec<Instant> =
            all.values().map(|fetch| *lock(&fetch.last_wanted)).filter(|wanted| *wanted < then).collect();
        unused.sort();
        if let Some(latest_dropped) = unused.iter().nth_back(SPARE) {
            all.retain(|_, fetch| *lock(&fetch.last_wanted) > *latest_dropped);
        }
    }

    /// Takes every connection's secrets out of an error. It may quote a record in which a server has quoted a secret.
    pub fn redacted(&self, error: Error) -> Error {
        lock(&self.0).keys().fold(error, |error, (connection, _)| connection.info().redacted(error))
    }

    pub fn redacted_all(&self, errors: Vec<Error>) -> Vec<Error> {
        errors.into_iter().map(|error| self.redacted(error)).collect()
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}
