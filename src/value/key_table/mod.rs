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

use super::bytes::{find_either, set_bits};
use super::flat::{Flat, flatten};
use super::{arrays, simd};
use crate::diagnostics::Result;

/// The number that [`KeyTable::find`] gives to a key that is not in the table.
pub const MISSING: u32 = u32::MAX;
const BUCKET_SLOTS: usize = 8;
const EMPTY_TAG: u32 = 0;
/// A table with more buckets than this does not fit in a core's cache.
const CACHED_BUCKETS: usize = 1 << 12;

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
    let state = &STATE.clone();
    let rows = hashes.iter_mut().zip(values).enumerate();
    let Some(nulls) = nulls else {
        return rows.for_each(|(row, (hash, value))| *hash = combine(state, *hash, row, *value));
    };
    for (row, (hash, value)) in rows {
        *hash = if nulls.is_null(row) { state.hash_one(*hash) } else { combine(state, *hash, row, *value) };
    }
}

/// Open addressing over buckets of one cache line, at most three quarters full.
pub struct KeyTable {
    buckets: Vec<Bucket>,
    stores: Vec<KeyStore>,
    len: usize,
}

/// Its slots are filled in order, and are all compared at once, as in a Swiss table.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Bucket {
    /// The upper half of each key's hash. A tag also gives the bucket to start from, so the table grows without
    /// reading a key.
    tags: [u32; BUCKET_SLOTS],
    numbers: [u32; BUCKET_SLOTS],
}

const EMPTY_BUCKET: Bucket = Bucket { tags: [EMPTY_TAG; BUCKET_SLOTS], numbers: [MISSING; BUCKET_SLOTS] };

#[inline(always)]
fn tag_of(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

#[inline(always)]
fn first_bucket(buckets: &[Bucket], tag: u32) -> usize {
    ((u64::from(tag) * buckets.len() as u64) >> 32) as usize
}

/// The bucket and the slot that come first among those that are empty, or have this tag and a number that `is_wanted`.
#[inline(always)]
fn probe(buckets: &[Bucket], tag: u32, is_wanted: impl Fn(u32) -> bool) -> (usize, usize) {
    let mut index = first_bucket(buckets, tag);
    loop {
        let bucket = &buckets[index];
        for slot in set_bits(find_either(&bucket.tags, [tag, EMPTY_TAG])).map(|slot| slot % BUCKET_SLOTS) {
            if bucket.tags[slot] == EMPTY_TAG || is_wanted(bucket.numbers[slot]) {
                return (index, slot);
            }
        }
        index = if index + 1 == buckets.len() { 0 } else { index + 1 };
    }
}

impl KeyTable {
    /// An empty table for keys of the same types as these.
    pub fn like(keys: &HashedKeys) -> Self {
        Self { buckets: vec![EMPTY_BUCKET], stores: keys.columns.iter().map(KeyStore::like).collect(), len: 0 }
    }

    pub fn key_count(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.buckets.as_slice()) + self.stores.iter().map(KeyStore::bytes).sum::<usize>()
    }

    /// The number of each row's key. A new key gets the next free number, though not always in the order of the rows.
    pub fn insert(&mut self, keys: &HashedKeys) -> Vec<u32> {
        self.reserve(keys.hashes.len());
        self.prefetch(&keys.hashes);
        let mut new_rows = Vec::new();
        let mut numbers = vec![0; keys.hashes.len()];
        let buckets = self.buckets.as_mut_slice();
        simd::dispatch(
            #[inline(always)]
            || {
                for (row, (number, hash)) in numbers.iter_mut().zip(&keys.hashes).enumerate() {
                    let (bucket, slot) = probe(buckets, tag_of(*hash), |_| true);
                    let bucket = &mut buckets[bucket];
                    if bucket.tags[slot] == EMPTY_TAG {
                        bucket.tags[slot] = tag_of(*hash);
                        bucket.numbers[slot] = (self.len + new_rows.len()) as u32;
                        new_rows.push(row as u32);
                    }
                    *number = bucket.numbers[slot];
                }
            },
        );
        self.append(keys, &new_rows);
        if new_rows.len() == numbers.len() {
            return numbers;
        }

        for row in self.unequal_rows(keys, &numbers) {
            let (bucket, slot) = self.probe_exactly(keys, row);
            if self.buckets[bucket].tags[slot] == EMPTY_TAG {
                self.buckets[bucket].tags[slot] = tag_of(keys.hashes[row]);
                self.buckets[bucket].numbers[slot] = self.len as u32;
                self.append(keys, &[row as u32]);
            }
            numbers[row] = self.buckets[bucket].numbers[slot];
        }
        numbers
    }

    /// The number of each row's key, or [`MISSING`].
    pub fn find(&self, keys: &HashedKeys) -> Vec<u32> {
        self.prefetch(&keys.hashes);
        let buckets = self.buckets.as_slice();
        let mut numbers = simd::map(
            &keys.hashes,
            #[inline(always)]
            |hash| {
                let (bucket, slot) = probe(buckets, tag_of(hash), |_| true);
                buckets[bucket].numbers[slot]
            },
        );
        for row in self.unequal_rows(keys, &numbers) {
            let (bucket, slot) = self.probe_exactly(keys, row);
            numbers[row] = buckets[bucket].numbers[slot];
        }
        numbers
    }

    /// The flattened keys, in the order of their numbers.
    pub fn into_columns(self) -> Vec<ArrayRef> {
        self.stores.into_iter().map(KeyStore::into_array).collect()
    }

    /// Makes room for so many more keys.
    pub fn reserve(&mut self, keys: usize) {
        let needed = (self.len + keys) * 4 / 3 / BUCKET_SLOTS + 1;
        if needed <= self.buckets.len() {
            return;
        }
        let mut buckets = vec![EMPTY_BUCKET; needed.max(self.buckets.len() * 2)];
        simd::dispatch(
            #[inline(always)]
            || {
                for old in &self.buckets {
                    for (tag, number) in old.tags.into_iter().zip(old.numbers).take_while(|(tag, _)| *tag != EMPTY_TAG)
                    {
                        let (bucket, slot) = probe(&buckets, tag, |_| false);
                        buckets[bucket].tags[slot] = tag;
                        buckets[bucket].numbers[slot] = number;
                    }
                }
            },
        );
        self.buckets = buckets;
    }

    fn probe_exactly(&self, keys: &HashedKeys, row: usize) -> (usize, usize) {
        let is_equal = |number| self.unequal(keys, std::iter::once((row, number))).is_empty();
        probe(&self.buckets, tag_of(keys.hashes[row]), is_equal)
    }

    /// Reads each hash's bucket in a loop without branches, in which the processor waits for many cache misses at once.
    fn prefetch(&self, hashes: &[u64]) {
        if self.buckets.len() > CACHED_BUCKETS {
            let first_tag = |hash: &u64| self.buckets[first_bucket(&self.buckets, tag_of(*hash))].tags[0];
            std::hint::black_box(hashes.iter().map(first_tag).fold(0, |all, tag| all ^ tag));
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
            // Only two tags are left, and they start at the first bucket and at the last.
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
