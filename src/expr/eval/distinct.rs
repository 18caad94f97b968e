//! Finds the repeated values of a column, so that a costly expression runs once for each.
//!
//! It uses a direct-mapped cache and not a full hash table. A collision only makes a value count twice, and in return
//! the loop has no branch.

use std::hash::{BuildHasher, Hash};
use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicU32, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::NullBuffer;
use foldhash::fast::FixedState;

/// In fewer rows than this, there is too little to gain.
const MIN_ROWS: usize = 64;
const MAX_SLOTS: usize = 1 << 14;
/// A way of comparing that keeps failing is still tried on one batch in so many.
const MAX_PAUSE: u32 = 64;

/// Numbers for the values of a column. Rows with the same number have the same value.
pub struct Numbering {
    /// For each number, the first row that has it.
    pub first_rows: UInt32Array,
    pub numbers: UInt32Array,
}

/// Remembers across batches which ways of comparing have paid for one column.
#[derive(Default)]
pub struct Deduplicator {
    by_bits: Backoff,
    by_text: Backoff,
}

impl Deduplicator {
    /// Numbers the values, if at most half of them are distinct.
    pub fn number(&self, values: &ArrayRef) -> Option<Numbering> {
        if values.len() < MIN_ROWS {
            return None;
        }
        let nulls = values.nulls();
        if let Some(texts) = values.as_string_view_opt() {
            // Equal texts have equal views if they are short or come from a dictionary.
            let by_views = self.by_bits.attempt(|| number_slice(texts.views(), nulls));
            if by_views.is_some() || texts.data_buffers().is_empty() {
                return by_views;
            }
            return self.by_text.attempt(|| number_rows(texts.len(), nulls, |row| texts.value(row)));
        }
        let width = values.data_type().primitive_width()?;
        self.by_bits.attempt(|| {
            let data = values.to_data();
            match width {
                4 => number_slice(&data.buffer::<u32>(0)[..values.len()], nulls),
                8 => number_slice(&data.buffer::<u64>(0)[..values.len()], nulls),
                16 => number_slice(&data.buffer::<i128>(0)[..values.len()], nulls),
                _ => None,
            }
        })
    }
}

/// Exponential backoff. It counts the batches since the last success.
#[derive(Default)]
struct Backoff(AtomicU32);

impl Backoff {
    fn attempt<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let misses = self.0.fetch_add(1, Ordering::Relaxed);
        if !misses.is_power_of_two() && !misses.is_multiple_of(MAX_PAUSE) {
            return None;
        }
        let result = work()?;
        self.0.store(0, Ordering::Relaxed);
        Some(result)
    }
}

fn number_slice<T: Copy + Hash + Eq>(values: &[T], nulls: Option<&NullBuffer>) -> Option<Numbering> {
    number_rows(values.len(), nulls, |row| values[row])
}

fn number_rows<T: Hash + Eq>(rows: usize, nulls: Option<&NullBuffer>, value: impl Fn(usize) -> T) -> Option<Numbering> {
    match nulls {
        Some(nulls) => number_keys(rows, |row| nulls.is_valid(row).then(|| value(row))),
        None => number_keys(rows, value),
    }
}

fn number_keys<K: Hash + Eq>(rows: usize, key_of: impl Fn(usize) -> K) -> Option<Numbering> {
    let state = FixedState::default();
    // A slot holds the last row that hashed to it. At first that is row 0, which has the number 0.
    let mut slots = vec![0_u32; (rows * 2).next_power_of_two().min(MAX_SLOTS)];
    let slot_mask = slots.len() - 1;
    let mut numbers = vec![0_u32; rows];
    let mut first_rows = vec![0_u32; rows];
    let mut count = 1;
    for row in 1..rows {
        let key = key_of(row);
        let slot = &mut slots[state.hash_one(&key) as usize & slot_mask];
        let earlier = std::mem::replace(slot, row as u32) as usize;
        let is_repeated = key_of(earlier) == key;
        numbers[row] = select_unpredictable(is_repeated, numbers[earlier], count as u32);
        first_rows[count] = row as u32;
        count += usize::from(!is_repeated);
    }
    if count > rows / 2 {
        return None;
    }
    first_rows.truncate(count);
    Some(Numbering { first_rows: first_rows.into(), numbers: numbers.into() })
}
