//! A vectorised hash table that numbers distinct keys from 0, for grouping and joining. Here null equals null.
//!
//! A batch is looked up in two steps, so that each loop is short and knows its type. The first goes by hash alone, and the
//! second compares the keys a column at a time. The few rows that fail it are then probed one by one.

mod index;
mod runs;
mod store;

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use foldhash::quality::RandomState;
pub use index::{KeyIndex, KeyIndexBuilder};
pub use runs::KeyRuns;
use store::{KeyStore, is_inline};

use super::arrays;
use super::flat::{Flat, flatten};
use crate::diagnostics::Result;

/// The number that [`KeyTable::find`] gives to a key that is not in the table.
pub const MISSING: u32 = u32::MAX;
const EMPTY_SLOT: u64 = u64::MAX;
const TAG_BITS: u64 = !(u32::MAX as u64);
/// A table with more slots than this does not fit in a core's cache.
const CACHED_SLOTS: usize = 1 << 15;

/// The keys of a batch of rows, flattened and hashed. Hashes differ from one process to the next.
#[derive(Clone)]
pub struct HashedKeys {
    pub columns: Vec<ArrayRef>,
    /// A table uses the upper half of a hash, which leaves the lower half for partitioning.
    pub hashes: Vec<u64>,
}

impl HashedKeys {
    pub fn new(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let columns: Vec<ArrayRef> = columns.iter().map(flatten).collect::<Result<_>>()?;
        let mut hashes = vec![0; rows];
        for column in &columns {
            let nulls = column.nulls();
            match Flat::of(column) {
                Flat::Longs(longs) => {
                    mix(&mut hashes, longs.values(), nulls, |state, hash, _, long| state.hash_one((hash, long)))
                }
                Flat::Decimals(decimals) => {
                    mix(&mut hashes, decimals.values(), nulls, |state, hash, _, digits| state.hash_one((hash, digits)))
                }
                Flat::Bytes(bytes) => mix(&mut hashes, bytes.views(), nulls, |state, hash, row, view| {
                    if is_inline(view) {
                        state.hash_one((hash, view))
                    } else {
                        state.hash_one((hash, bytes.value(row)))
                    }
                }),
            }
        }
        Ok(Self { columns, hashes })
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let columns = self.columns.iter().map(|column| arrays::take(column, rows)).collect::<Result<_>>()?;
        Ok(Self { columns, hashes: rows.values().iter().map(|row| self.hashes[*row as usize]).collect() })
    }

    /// The rows in which any key is null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls()))
    }
}

/// Mixes a column into each row's hash. `combine` gets the hash so far, the row and its value.
fn mix<T: Copy + Hash>(
    hashes: &mut [u64],
    values: &[T],
    nulls: Option<&NullBuffer>,
    combine: impl Fn(&RandomState, u64, usize, T) -> u64,
) {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let state = &*STATE;
    for (row, (hash, value)) in hashes.iter_mut().zip(values).enumerate() {
        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
        *hash = if is_null { state.hash_one(*hash) } else { combine(state, *hash, row, *value) };
    }
}

/// Open addressing with linear probing, at most three quarters full.
pub struct KeyTable {
    /// Each holds the upper half of a hash, which is its tag, and below that the key's number. A tag also gives the
    /// slot to start from, so the table grows without reading a key.
    slots: Vec<u64>,
    stores: Vec<KeyStore>,
    len: usize,
}

impl KeyTable {
    /// An empty table for keys of the same types as these.
    pub fn like(keys: &HashedKeys) -> Self {
        Self { slots: vec![EMPTY_SLOT; 2], stores: keys.columns.iter().map(KeyStore::like).collect(), len: 0 }
    }

    pub fn key_count(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.slots.as_slice()) + self.stores.iter().map(KeyStore::bytes).sum::<usize>()
    }

    /// The number of each row's key. A new key gets the next free number, though not always in the order of the rows.
    pub fn insert(&mut self, keys: &HashedKeys) -> Vec<u32> {
        self.reserve(keys.hashes.len());
        self.prefetch(&keys.hashes);
        let mut new_rows = Vec::new();
        let mut numbers = vec![0; keys.hashes.len()];
        for (row, (number, hash)) in numbers.iter_mut().zip(&keys.hashes).enumerate() {
            let slot = self.probe(*hash, |_| true);
            if self.slots[slot] == EMPTY_SLOT {
                self.slots[slot] = hash & TAG_BITS | (self.len + new_rows.len()) as u64;
                new_rows.push(row as u32);
            }
            *number = self.slots[slot] as u32;
        }
        self.append(keys, &new_rows);

        for row in self.unequal_rows(keys, &numbers) {
            let slot = self.probe_exactly(keys, row);
            if self.slots[slot] == EMPTY_SLOT {
                self.slots[slot] = keys.hashes[row] & TAG_BITS | self.len as u64;
                self.append(keys, &[row as u32]);
            }
            numbers[row] = self.slots[slot] as u32;
        }
        numbers
    }

    /// The number of each row's key, or [`MISSING`].
    pub fn find(&self, keys: &HashedKeys) -> Vec<u32> {
        self.prefetch(&keys.hashes);
        // The lower half of an empty slot is `MISSING`.
        let mut numbers: Vec<u32> =
            keys.hashes.iter().map(|hash| self.slots[self.probe(*hash, |_| true)] as u32).collect();
        for row in self.unequal_rows(keys, &numbers) {
            numbers[row] = self.slots[self.probe_exactly(keys, row)] as u32;
        }
        numbers
    }

    /// The flattened keys, in the order of their numbers.
    pub fn into_columns(self) -> Result<Vec<ArrayRef>> {
        self.stores.into_iter().map(KeyStore::into_array).collect()
    }

    /// Makes room for so many more keys.
    fn reserve(&mut self, keys: usize) {
        let needed = (self.len + keys) * 4 / 3 + 1;
        if needed <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vec![EMPTY_SLOT; needed.next_power_of_two()]);
        for entry in old {
            if entry != EMPTY_SLOT {
                let slot = self.probe(entry, |_| false);
                self.slots[slot] = entry;
            }
        }
    }

    fn first_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    /// The first slot that is empty, or that has this hash's tag and a number that `is_wanted`.
    fn probe(&self, hash: u64, is_wanted: impl Fn(u32) -> bool) -> usize {
        let mut slot = self.first_slot(hash);
        loop {
            let entry = self.slots[slot];
            if entry == EMPTY_SLOT || ((entry ^ hash) & TAG_BITS == 0 && is_wanted(entry as u32)) {
                return slot;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    fn probe_exactly(&self, keys: &HashedKeys, row: usize) -> usize {
        self.probe(keys.hashes[row], |number| self.unequal(keys, std::iter::once((row, number))).is_empty())
    }

    /// Reads each hash's slot in a loop without branches, in which the processor waits for many cache misses at once.
    fn prefetch(&self, hashes: &[u64]) {
        if self.slots.len() > CACHED_SLOTS {
            std::hint::black_box(hashes.iter().fold(0, |all, hash| all ^ self.slots[self.first_slot(*hash)]));
        }
    }

    fn append(&mut self, keys: &HashedKeys, rows: &[u32]) {
        for (store, column) in self.stores.iter_mut().zip(&keys.columns) {
            store.append(column, rows);
        }
        self.len += rows.len();
    }

    /// The rows that have got the number of another key with the same tag.
    fn unequal_rows(&self, keys: &HashedKeys, numbers: &[u32]) -> Vec<usize> {
        self.unequal(keys, numbers.iter().copied().enumerate().filter(|(_, number)| *number != MISSING))
    }

    fn unequal(&self, keys: &HashedKeys, pairs: impl Iterator<Item = (usize, u32)> + Clone) -> Vec<usize> {
        let mut rows = Vec::new();
        for (store, column) in self.stores.iter().zip(&keys.columns) {
            store.find_unequal(column, pairs.clone(), &mut rows);
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn keys_with_one_hash_stay_apart() {
        let key = |n: usize| {
            let text = ["short", "a text that is not inline", "a text that is not in line"].get(n % 4).copied();
            ((!n.is_multiple_of(7)).then_some(n as i64 % 7), text)
        };
        let hashed = |rows: std::ops::Range<usize>| {
            let longs: ArrayRef = Arc::new(rows.clone().map(|n| key(n).0).collect::<Int64Array>());
            let texts: ArrayRef = Arc::new(rows.clone().map(|n| key(n).1).collect::<StringViewArray>());
            let mut keys = HashedKeys::new(&[longs, texts], rows.len()).unwrap();
            // Only two tags are left, and one of them is that of an empty slot.
            keys.hashes.iter_mut().for_each(|hash| *hash = (*hash & 1).wrapping_neg());
            keys
        };
        let mut table = KeyTable::like(&hashed(0..0));
        let mut numbers = table.insert(&hashed(0..20));
        assert_eq!(table.find(&hashed(18..22)), [numbers[18], numbers[19], MISSING, MISSING]);
        numbers.extend(table.insert(&hashed(20..100)));

        let mut key_of = HashMap::new();
        for (n, number) in numbers.iter().enumerate() {
            assert_eq!(*key_of.entry(number).or_insert(key(n)), key(n));
        }
        assert_eq!((table.key_count(), key_of.len()), (28, 28));
        assert_eq!(table.find(&hashed(0..100)), numbers);
    }
}
