//! Finds the distinct values of a column chunk, and gives up early where a dictionary would not pay.

use std::hash::Hash;

use arrow::array::{ArrayRef, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use foldhash::{HashMap, HashMapExt};

use crate::diagnostics::Result;
use crate::value::bytes::are_equal;
use crate::value::flat::Flat;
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
        Flat::Bytes(texts) => number_texts(texts),
    };
    let Some((first_rows, indices)) = numbering else { return Ok(None) };
    Ok(Some(Dictionary { entries: arrays::take(values, &first_rows.into())?, indices }))
}

/// `entry_of` gets a row and the next free entry. It returns the entry of the row's value, or takes the free one for it.
fn number(count: usize, mut entry_of: impl FnMut(usize, u32) -> u32) -> Numbering {
    // Each row is written to the next free place, which only a new value keeps. This needs no branch.
    let mut first_rows = vec![0; count.min(count / 2 + BLOCK_VALUES) + 1];
    let mut free = 0;
    let mut indices = vec![0; count];
    for (start, block) in (0..).step_by(BLOCK_VALUES).zip(indices.chunks_mut(BLOCK_VALUES)) {
        for (row, index) in (start..).zip(block) {
            *index = entry_of(row, free as u32);
            first_rows[free] = row as u32;
            free += usize::from(*index == free as u32);
        }
        let is_hopeless = start + BLOCK_VALUES == SAMPLE_VALUES && free > SAMPLE_VALUES / 8 * 7;
        if is_hopeless || free > count / 2 {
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
    number(longs.len(), |row, free| {
        let entry = &mut entries[(longs[row] - least) as usize];
        *entry = free.min(*entry);
        *entry
    })
}

/// A table with room for a sample, so that it is seldom rebuilt.
fn table<K>(count: usize) -> HashMap<K, u32> {
    HashMap::with_capacity(count.min(SAMPLE_VALUES))
}

fn number_by_hash<T: Copy + Eq + Hash>(values: &[T]) -> Numbering {
    let mut entries = table(values.len());
    number(values.len(), |row, free| *entries.entry(values[row]).or_insert(free))
}

fn number_texts(texts: &BinaryViewArray) -> Numbering {
    let views: &[u128] = texts.views();
    if texts.data_buffers().is_empty() {
        return number_by_hash(views);
    }
    let mut short = table(views.len());
    let mut long = table(views.len());
    // A parent's text is repeated for each of its children, so the last one is tried first.
    let mut last_text: &[u8] = &[];
    let mut last_entry = 0;
    number(views.len(), |row, free| {
        if views[row] as u32 <= MAX_INLINE_VIEW_LEN {
            return *short.entry(views[row]).or_insert(free);
        }
        let text = texts.value(row);
        if text.len() != last_text.len() || !are_equal(text, last_text) {
            last_text = text;
            last_entry = *long.entry(text).or_insert(free);
        }
        last_entry
    })
}
