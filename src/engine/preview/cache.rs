//! The preview cache: rows, counts, problems and profiles by fingerprint, within one memory budget.
//!
//! Nothing is ever invalidated. An edit or a changed file gives the relations that it affects new fingerprints, and the
//! entries for the old ones age out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::memory::{Allocation, MemoryLedger, allocations};
use super::outcomes::NodeOutcome;
use super::profile::Profile;
use crate::engine::lock;
use crate::plan::Fingerprint;

/// Rows that this many analyses in a row have had no use for are dropped, even below the budget. An undo finds them,
/// and typing does not fill the memory with the rows of each keystroke.
const MAX_IDLE_ANALYSES_FOR_ROWS: u64 = 2;
const MAX_IDLE_ANALYSES_FOR_SUMMARIES: u64 = 100;
/// An allowance for a node's counts, notes and problems.
const OUTCOME_BYTES: usize = 2 << 10;
/// The current time of analyses moves on only after this long, so that they find the cached rows that depend on it.
const CLOCK_TICK_MICROS: i64 = 60_000_000;

/// What stays when the budget is short, from the first to go to the last. Entries that the newest analysis has not used
/// go before all of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Other,
    /// The rows in view, where they are quick to compute from their node's inputs.
    Viewed,
    /// The inputs of the node in view, which each edit of it reads.
    FeedsView,
    /// The rows in view, where even their first page takes all the input to compute.
    ViewedAndCostly,
    Summary,
}

/// All the rows of a relation, with its hidden columns.
#[derive(Clone)]
pub struct CachedRows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

pub struct PreviewCache {
    budget: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    buffers: MemoryLedger,
    summary_bytes: usize,
    /// Counts the analyses.
    generation: u64,
    drafts_started: u64,
    /// The current time that analyses use, in microseconds since 1970.
    clock: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Rows(Fingerprint),
    /// Rows that are still coming, by the number of their [`RowsDraft`].
    Draft(u64),
    Outcome(Fingerprint),
    Profile(Fingerprint),
}

struct Entry {
    value: Value,
    allocations: Vec<Allocation>,
    /// The size of a value that is not made of Arrow buffers.
    summary_bytes: usize,
    /// The last analysis that had a use for it.
    generation: u64,
    priority: Priority,
}

enum Value {
    Rows(CachedRows),
    Outcome(Arc<NodeOutcome>),
    Profile(Arc<Profile>),
}

impl State {
    fn bytes(&self) -> usize {
        self.buffers.bytes() + self.summary_bytes
    }

    /// Also marks the entry as used by this analysis.
    fn get(&mut self, key: Key, priority: Priority) -> Option<&Value> {
        let entry = self.entries.get_mut(&key)?;
        if entry.generation < self.generation || entry.priority < priority {
            entry.generation = self.generation;
            entry.priority = priority;
        }
        Some(&entry.value)
    }

    fn insert(&mut self, key: Key, value: Value, summary_bytes: usize, priority: Priority) {
        self.remove(key);
        self.summary_bytes += summary_bytes;
        self.entries
            .insert(key, Entry { value, allocations: vec![], summary_bytes, generation: self.generation, priority });
    }

    fn remove(&mut self, key: Key) {
        if let Some(entry) = self.entries.remove(&key) {
            self.buffers.remove(&entry.allocations);
            self.summary_bytes -= entry.summary_bytes;
        }
    }

    fn remove_where(&mut self, test: impl Fn(Key, &Entry) -> bool) {
        let keys: Vec<Key> = self.entries.iter().filter(|(key, entry)| test(**key, entry)).map(|it| *it.0).collect();
        for key in keys {
            self.remove(key);
        }
    }

    fn evict_down_to(&mut self, budget: usize) {
        while self.bytes() > budget
            && let Some((key, _)) = self.entries.iter().min_by_key(|(_, entry)| (entry.generation, entry.priority))
        {
            self.remove(*key);
        }
    }
}

impl PreviewCache {
    /// With a budget of 0 it keeps nothing.
    pub fn new(budget: usize) -> Self {
        Self { budget, state: Mutex::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.budget > 0
    }

    pub fn bytes(&self) -> usize {
        lock(&self.state).bytes()
    }

    /// The value of the current-time functions for an analysis that starts at `now`.
    pub fn clock(&self, now: i64) -> i64 {
        let mut state = lock(&self.state);
        if !(0..CLOCK_TICK_MICROS).contains(&(now - state.clock)) {
            state.clock = now;
        }
        state.clock
    }

    /// Starts an analysis, which uses `in_use`, and drops what has been idle for too long.
    pub fn begin_generation(&self, in_use: impl IntoIterator<Item = Fingerprint>) {
        let mut state = lock(&self.state);
        state.generation += 1;
        for fingerprint in in_use {
            state.get(Key::Rows(fingerprint), Priority::Other);
        }
        let generation = state.generation;
        state.remove_where(|key, entry| {
            let max_idle = match key {
                Key::Rows(_) => MAX_IDLE_ANALYSES_FOR_ROWS,
                Key::Draft(_) | Key::Outcome(_) | Key::Profile(_) => MAX_IDLE_ANALYSES_FOR_SUMMARIES,
            };
            generation - entry.generation > max_idle
        });
    }

    pub fn clear(&self) {
        let mut state = lock(&self.state);
        state.remove_where(|_, _| true);
        state.clock = 0;
    }

    /// Drops all that came from random values, which are about to be drawn again.
    pub fn forget_volatile(&self) {
        lock(&self.state).remove_where(|key, _| match key {
            Key::Rows(fingerprint) | Key::Outcome(fingerprint) | Key::Profile(fingerprint) => fingerprint.is_volatile,
            Key::Draft(_) => false,
        });
    }

    pub fn rows(&self, fingerprint: Fingerprint, priority: Priority) -> Option<CachedRows> {
        match lock(&self.state).get(Key::Rows(fingerprint), priority)? {
            Value::Rows(rows) => Some(rows.clone()),
            _ => None,
        }
    }

    /// Marks a relation's rows as in use with this priority. Returns whether they are cached.
    pub fn touch_rows(&self, fingerprint: Fingerprint, priority: Priority) -> bool {
        lock(&self.state).get(Key::Rows(fingerprint), priority).is_some()
    }

    pub fn outcome(&self, fingerprint: Fingerprint) -> Option<Arc<NodeOutcome>> {
        match lock(&self.state).get(Key::Outcome(fingerprint), Priority::Summary)? {
            Value::Outcome(outcome) => Some(outcome.clone()),
            _ => None,
        }
    }

    pub fn profile(&self, fingerprint: Fingerprint) -> Option<Arc<Profile>> {
        match lock(&self.state).get(Key::Profile(fingerprint), Priority::Summary)? {
            Value::Profile(profile) => Some(profile.clone()),
            _ => None,
        }
    }

    pub fn insert_outcome(&self, fingerprint: Fingerprint, outcome: Arc<NodeOutcome>) {
        self.insert_summary(Key::Outcome(fingerprint), Value::Outcome(outcome), OUTCOME_BYTES);
    }

    pub fn insert_profile(&self, fingerprint: Fingerprint, profile: Arc<Profile>) {
        let bytes = profile.memory_bytes();
        self.insert_summary(Key::Profile(fingerprint), Value::Profile(profile), bytes);
    }

    fn insert_summary(&self, key: Key, value: Value, bytes: usize) {
        if bytes <= self.budget {
            let mut state = lock(&self.state);
            state.insert(key, value, bytes, Priority::Summary);
            state.evict_down_to(self.budget);
        }
    }

    /// Starts to collect a relation's rows. They count against the budget from the first batch.
    pub fn draft(&self, fingerprint: Fingerprint, schema: SchemaRef, priority: Priority) -> RowsDraft<'_> {
        let mut state = lock(&self.state);
        state.drafts_started += 1;
        let key = Key::Draft(state.drafts_started);
        state.insert(key, Value::Rows(CachedRows { schema, batches: vec![] }), 0, priority);
        RowsDraft { cache: self, key, fingerprint }
    }
}

/// Rows on their way into the cache. Dropping it discards them.
pub struct RowsDraft<'a> {
    cache: &'a PreviewCache,
    key: Key,
    fingerprint: Fingerprint,
}

impl RowsDraft<'_> {
    /// Adds the next batch. Gives `None` once the draft has been evicted, or another has finished the same rows.
    pub fn with_batch(self, batch: RecordBatch) -> Option<Self> {
        let allocations = allocations(&batch);
        let is_wanted = {
            let state = &mut *lock(&self.cache.state);
            if let Some(Entry { value: Value::Rows(rows), allocations: held, .. }) = state.entries.get_mut(&self.key) {
                rows.batches.push(batch);
                state.buffers.add(&allocations);
                held.extend(allocations);
                state.evict_down_to(self.cache.budget);
            }
            state.entries.contains_key(&self.key) && !state.entries.contains_key(&Key::Rows(self.fingerprint))
        };
        is_wanted.then_some(self)
    }

    /// Makes the rows available, now that all of them have come.
    pub fn finish(self) {
        let mut state = lock(&self.cache.state);
        let key = Key::Rows(self.fingerprint);
        if !state.entries.contains_key(&key)
            && let Some(entry) = state.entries.remove(&self.key)
        {
            state.entries.insert(key, entry);
        }
    }
}

impl Drop for RowsDraft<'_> {
    fn drop(&mut self) {
        lock(&self.cache.state).remove(self.key);
    }
}
