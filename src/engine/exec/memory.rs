//! One memory budget for all the operators that hold rows. An operator that is refused more has to spill.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone)]
pub struct MemoryPool {
    limit: usize,
    used: Arc<AtomicUsize>,
}

/// One operator's part of the pool. It is given back when this is dropped.
pub struct Reservation {
    pool: MemoryPool,
    bytes: AtomicUsize,
}

impl MemoryPool {
    /// The pool of a run that may use `memory` bytes. A quarter is left for the chunks on their way and for the program.
    pub fn within(memory: usize) -> Self {
        Self { limit: memory / 4 * 3, used: Arc::default() }
    }

    /// The most that something which cannot be split, such as one group's array, may take.
    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn reservation(&self) -> Reservation {
        Reservation { pool: self.clone(), bytes: AtomicUsize::new(0) }
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Whether the operator holds more than its share, which is half of what the others leave free. So operators that
    /// start later still get some, and there is room to copy the rows once. A small share is always granted, so that
    /// spill files do not get tiny.
    pub fn is_over_budget(&self) -> bool {
        let own = self.bytes();
        let others = self.pool.used.load(Ordering::Relaxed).saturating_sub(own);
        own > (self.pool.limit.saturating_sub(others) / 2).max(self.pool.limit / 64)
    }

    pub fn grow(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.pool.used.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn resize(&self, bytes: usize) {
        self.shrink(self.bytes());
        self.grow(bytes);
    }

    pub fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.pool.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_share_one_budget() {
        let pool = MemoryPool::within(4000);
        let first = pool.reservation();
        first.grow(1500);
        assert!(!first.is_over_budget());
        let second = pool.reservation();
        second.grow(800);
        assert!(second.is_over_budget());
        drop(first);
        assert!(!second.is_over_budget());
    }
}
