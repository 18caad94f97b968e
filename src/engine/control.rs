//! Lets another thread watch a job and cancel it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::source::verify::Verifying;
use crate::connect::{CancelToken, Wait, WaitReason, WaitStatus};
use crate::diagnostics::{Error, Result};
use crate::formats::ByteCounter;

#[derive(Clone, Default)]
pub struct Control {
    is_cancelled: Arc<AtomicBool>,
    pass: Arc<Mutex<Pass>>,
}

/// One reading of the input.
#[derive(Default)]
struct Pass {
    phase: Phase,
    byte_counter: ByteCounter,
    total_bytes: u64,
    waiting: WaitStatus,
    rows: HashMap<String, Arc<AtomicU64>>,
    /// The sources that are being read with types from a sample.
    readings: Vec<Verifying>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Scanning,
    Running,
    Fetching,
    Writing,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub phase: Phase,
    pub read_bytes: u64,
    /// 0 where it is not known.
    pub total_bytes: u64,
    pub wait: Option<Wait>,
}

impl Progress {
    /// What the job is doing, or why it is doing nothing and for how much longer.
    pub fn label(&self) -> String {
        let Some(wait) = self.wait else { return self.phase.label().to_owned() };
        let seconds = wait.until.saturating_duration_since(Instant::now()).as_millis().div_ceil(1000);
        let left = if seconds < 120 { format!("{seconds} s") } else { format!("{} min", seconds.div_ceil(60)) };
        match wait.reason {
            WaitReason::RateLimit => format!("Waiting {left} for the API's rate limit"),
            WaitReason::Retry => format!("Waiting {left} to try the API again"),
        }
    }
}

impl Phase {
    fn label(self) -> &'static str {
        match self {
            Self::Scanning => "Finding the columns",
            Self::Running => "Running",
            Self::Fetching => "Fetching",
            Self::Writing => "Writing",
        }
    }
}

impl Control {
    fn pass(&self) -> MutexGuard<'_, Pass> {
        self.pass.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub fn progress(&self) -> Progress {
        let pass = self.pass();
        Progress {
            phase: pass.phase,
            read_bytes: if pass.total_bytes == 0 {
                pass.byte_counter.bytes()
            } else {
                pass.byte_counter.bytes().min(pass.total_bytes)
            },
            total_bytes: pass.total_bytes,
            wait: pass.waiting.get(),
        }
    }

    /// The rows that a node has given so far in a run.
    pub fn rows(&self, node: &str) -> Option<u64> {
        Some(self.pass().rows.get(node)?.load(Ordering::Relaxed))
    }

    pub(super) fn watch(&self, rows: HashMap<String, Arc<AtomicU64>>) {
        self.pass().rows = rows;
    }

    pub(super) fn add_reading(&self, reading: Verifying) {
        self.pass().readings.push(reading);
    }

    /// Lets go of the sources when it is dropped. A `Control` may outlive its job, and their copies must not.
    pub(super) fn reading(&self) -> impl Drop {
        struct Reading<'a>(&'a Control);
        impl Drop for Reading<'_> {
            fn drop(&mut self) {
                self.0.pass().readings.clear();
            }
        }
        Reading(self)
    }

    /// The progress from here on is that of scanning the rest.
    pub(super) fn take_readings(&self) -> Vec<Verifying> {
        let mut pass = self.pass();
        pass.phase = Phase::Scanning;
        std::mem::take(&mut pass.readings)
    }

    /// For a connector, in a phase of unknown length.
    pub fn watch_of(&self, phase: Phase) -> CancelToken {
        let (control, mut pass) = (self.clone(), self.pass());
        (pass.phase, pass.total_bytes, pass.byte_counter) = (phase, 0, ByteCounter::default());
        let is_cancelled = Arc::new(move || control.check().is_err());
        CancelToken { is_cancelled, byte_counter: pass.byte_counter.clone(), waiting: pass.waiting.clone() }
    }

    /// Shows the progress of a fetch that runs on a thread of its own.
    pub(super) fn follow_fetch(&self, byte_counter: ByteCounter, waiting: WaitStatus) {
        *self.pass() = Pass { phase: Phase::Fetching, byte_counter, waiting, ..Pass::default() };
    }

    pub(super) fn begin(&self, phase: Phase, total_bytes: u64) -> ByteCounter {
        let byte_counter = ByteCounter::default();
        *self.pass() = Pass { phase, byte_counter: byte_counter.clone(), total_bytes, ..Pass::default() };
        byte_counter
    }
}
