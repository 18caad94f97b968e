//! Finds the distinct values of a column chunk, and gives up early where a dictionary would not pay.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use crate::diagnostics::Result;
use crate::value::arrays;
use crate::value::key_table::{HashedKeys, KeyTable};

const BLOCK_VALUES: usize = 4096;
/// If nearly all of this many values are distinct, the others are not looked at.
const SAMPLE_VALUES: usize = 1 << 14;
const UNSEEN: u32 = u32::MAX;

pub struct Dictionary {
    /// The distinct values, in order of first appearance.
    pub entries: ArrayRef,
    /// The entry of each value.
    pub indices: Vec<u32>,
}

/// The dictionary of a flattened array without nulls, if at most half of its values are distinct.
pub fn build(values: &ArrayRef) -> Result<Option<Dictionary>> {
    let numbered = match number_by_offset(values) {
        Some(numbered) => Some(numbered),
        None => number_by_hash(values)?,
    };
    let Some((mut indices, limit)) = numbered else { return Ok(None) };
    // Numbering by first appearance makes the bytes the same whatever the hashes were.
    let mut entry_of = vec![UNSEEN; limit];
    let mut first_rows = Vec::new();
    for (row, index) in indices.iter_mut().enumerate() {
        let entry = &mut entry_of[*index as usize];
        if *entry == UNSEEN {
            *entry = first_rows.len() as u32;
            first_rows.push(row as u32);
        }
        *index = *entry;
    }
    if first_rows.is_empty() || first_rows.len() > values.len() / 2 {
        return Ok(None);
    }
    Ok(Some(Dictionary { entries: arrays::take(values, &first_rows.into())?, indices }))
}

/// Integers in a narrow range need no hash: each is numbered by its distance from the least. Also gives a bound on the numbers.
fn number_by_offset(values: &ArrayRef) -> Option<(Vec<u32>, usize)> {
    let longs: &[i64] = values.as_primitive_opt::<Int64Type>()?.values();
    let mut least = *longs.first()?;
    let mut greatest = least;
    for block in longs.chunks(BLOCK_VALUES) {
        (least, greatest) = block.iter().fold((least, greatest), |(min, max), long| (min.min(*long), max.max(*long)));
        if greatest.abs_diff(least) >= 2 * longs.len() as u64 {
            return None;
        }
    }
    Some((longs.iter().map(|long| (long - least) as u32).collect(), (greatest - least) as usize + 1))
}

fn number_by_hash(values: &ArrayRef) -> Result<Option<(Vec<u32>, usize)>> {
    let mut table = KeyTable::like(&HashedKeys::new(&[values.slice(0, 0)], 0)?);
    let mut numbers = Vec::with_capacity(values.len());
    for start in (0..values.len()).step_by(BLOCK_VALUES) {
        let count = BLOCK_VALUES.min(values.len() - start);
        numbers.extend(table.insert(&HashedKeys::new(&[values.slice(start, count)], count)?));
        let is_hopeless = numbers.len() == SAMPLE_VALUES && table.key_count() > SAMPLE_VALUES / 8 * 7;
        if is_hopeless || table.key_count() > values.len() / 2 {
            return Ok(None);
        }
    }
    Ok(Some((numbers, table.key_count())))
}
