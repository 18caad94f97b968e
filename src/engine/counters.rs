//! Counts an engine's work, so that a test can tell without a clock what was not done again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Engine;

#[derive(Default)]
pub(super) struct Counters {
    pub source_bytes: Arc<AtomicU64>,
    pub rows_sorted: Arc<AtomicU64>,
    pub operators: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WorkDone {
    /// The size of the records that were read from sources, for their schema or for their rows.
    pub source_bytes: u64,
    /// The rows that went into Sort operators.
    pub rows_sorted: u64,
    /// How many operators were started.
    pub operators: u64,
}

impl Engine {
    /// The work since the last call.
    pub fn take_work_done(&self) -> WorkDone {
        let take = |counter: &AtomicU64| counter.swap(0, Ordering::Relaxed);
        let Counters { source_bytes, rows_sorted, operators } = &self.counters;
        WorkDone { source_bytes: take(source_bytes), rows_sorted: take(rows_sorted), operators: take(operators) }
    }

    /// The memory that the preview cache holds.
    pub fn preview_cache_bytes(&self) -> usize {
        self.previews.bytes()
    }
}
