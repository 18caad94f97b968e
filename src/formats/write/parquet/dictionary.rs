//! Finds the distinct values of a column chunk, and gives up early where a dictionary would not pay.

use std::hash::Hash;

use arrow::array::ArrayRef;
use foldhash::{HashMap, HashMapExt};

use crate::diagnostics::Result;
use crate::value::flat::Flat;
use crate::value::key_table::{HashedKeys, KeyTable};
use crate::value::{arrays, simd};

const BLOCK_VALUES: usize = 4096;
/// If nearly all of this many values are distinct, the others are not looked at.
const SAMPLE_VALUES: usize = 4 * BLOCK_VALUES;
const UNSEEN: u32 = u32::MAX;

pub struct Dictionary {
    /// The distinct values, in order of first appearance.
    pub entries: ArrayRef,
    /// The entry of each value.
    pub indices: Vec<u32>,
}

/// The row in which each entry first appears, and each row's entry.
type Numbering = Option<(Vec<u32>, Vec<u32>)>;

/// The dictionary of a flattened array without nulls, if at most half of its values are distinct.
pub fn build(values: &ArrayRef) -> Result<Option<Dictionary>> {
    let numbering = match Flat::of(values) {
        Flat::Longs(longs) => number_longs(longs.values()),
        Flat::Decimals(decimals) => number_by_hash(decimals.values()),
        Flat::Bytes(texts) if texts.data_buffers().is_empty() => number_by_hash(texts.views()),
        // Equal views, as from another dictionary, need only one look at their text.
        Flat::Bytes(texts) if let Some((first_rows, views)) = number_by_hash(texts.views()) => {
            let distinct = arrays::take(values, &first_rows.clone().into())?;
            number_long_texts(&distinct, MaxDistinct::All).map(|(first_views, entries)| {
                let first_rows = first_views.iter().map(|view| first_rows[*view as usize]).collect();
                (first_rows, views.iter().map(|view| entries[*view as usize]).collect())
            })
        }
        Flat::Bytes(_) => number_long_texts(values, MaxDistinct::Half),
    };
    let Some((first_rows, indices)) = numbering else { return Ok(None) };
    Ok(Some(Dictionary { entries: arrays::take(values, &first_rows.into())?, indices }))
}

/// How many of the values may be distinct.
#[derive(Clone, Copy, PartialEq)]
enum MaxDistinct {
    Half,
    All,
}

/// `entry_of` gets a row and the next free entry. It returns the entry of the row's value, or takes the free one for it.
fn number(count: usize, limit: MaxDistinct, mut entry_of: impl FnMut(usize, u32) -> u32) -> Numbering {
    // Each row is written to the next free place, which only a new value keeps. This needs no branch.
    let mut first_rows = vec![0; count + 1];
    let mut free = 0;
    let mut indices = vec![0; count];
    for (start, block) in (0..).step_by(BLOCK_VALUES).zip(indices.chunks_mut(BLOCK_VALUES)) {
        for (row, index) in (start..).zip(block) {
            *index = entry_of(row, free as u32);
            first_rows[free] = row as u32;
            free += usize::from(*index == free as u32);
        }
        let is_hopeless = start + BLOCK_VALUES == SAMPLE_VALUES && free > SAMPLE_VALUES / 8 * 7;
        if limit == MaxDistinct::Half && (is_hopeless || free > count / 2) {
            return None;
        }
    }
    first_rows.truncate(free);
    (count > 0).then_some((first_rows, indices))
}

/// Integers in a narrow range need no hash: their distance from the least is an index into a table.
fn number_longs(longs: &[i64]) -> Numbering {
    let [least, greatest] = simd::bounds(longs)?;
    if greatest.abs_diff(least) >= 2 * longs.len() as u64 {
        return number_by_hash(longs);
    }
    let mut entries = vec![UNSEEN; (greatest - least) as usize + 1];
    number(longs.len(), MaxDistinct::Half, |row, free| {
        let entry = &mut entries[(longs[row] - least) as usize];
        *entry = free.min(*entry);
        *entry
    })
}

fn number_by_hash<T: Copy + Eq + Hash>(values: &[T]) -> Numbering {
    // It has room for a sample, so that it is seldom rebuilt.
    let mut entries = HashMap::with_capacity(values.len().min(SAMPLE_VALUES));
    number(values.len(), MaxDistinct::Half, |row, free| *entries.entry(values[row]).or_insert(free))
}

/// Long texts are looked up a block at a time, in a table whose own numbers are not always in the order of the rows.
fn number_long_texts(texts: &ArrayRef, limit: MaxDistinct) -> Numbering {
    let block = |start: usize| {
        let count = BLOCK_VALUES.min(texts.len() - start);
        HashedKeys::new(&[texts.slice(start, count)], count).expect("the texts are flattened")
    };
    let mut table = KeyTable::like(&block(texts.len()));
    let mut keys = Vec::new();
    let mut entries = Vec::new();
    number(texts.len(), limit, |row, free| {
        if row % BLOCK_VALUES == 0 {
            keys = table.insert(&block(row));
            entries.resize(table.key_count(), UNSEEN);
        }
        let entry = &mut entries[keys[row % BLOCK_VALUES] as usize];
        *entry = free.min(*entry);
        *entry
    })
}
