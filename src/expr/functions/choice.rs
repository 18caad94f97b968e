//! Builds a column whose rows come from several others, as `case` and `coalesce` do.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;

use crate::diagnostics::Result;
use crate::value::arrays;

/// Pieces of a column, each with the mask of its rows. No row is in two masks.
#[derive(Default)]
pub struct Choice(Vec<(ArrayRef, BooleanBuffer)>);

impl Choice {
    /// `values` is a scalar, or has a value for each row in the mask, or for each row of the column.
    pub fn add(&mut self, values: ArrayRef, mask: BooleanBuffer) {
        if mask.count_set_bits() > 0 {
            self.0.push((values, mask));
        }
    }

    /// Moves values that exist only for the rows in `mask` to those rows. The others get any value. Scalars stay scalars.
    pub fn spread(mask: &BooleanBuffer, values: ArrayRef) -> Result<ArrayRef> {
        if values.len() == 1 { Ok(values) } else { Self(vec![(values, mask.clone())]).finish() }
    }

    /// The column, or a scalar if that is the only piece. There must be a piece.
    pub fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.0[0].1.len();
        if let [(values, _)] = &self.0[..]
            && (values.len() == 1 || values.len() == rows)
        {
            return Ok(values.clone());
        }
        // A choice between a column and null, as in every `sumIf`, only changes which rows are valid.
        let mut with_values = self.0.iter().filter(|(values, _)| values.null_count() < values.len());
        if let (Some((values, mask)), None) = (with_values.next(), with_values.next())
            && (values.len() == 1 || values.len() == rows)
        {
            return arrays::with_nulls(&arrays::broadcast(values, rows)?, Some(&mask.clone().into()));
        }
        // The largest piece comes first and is given to every row, which needs no look at its mask.
        self.0.sort_by_cached_key(|(_, mask)| std::cmp::Reverse(mask.count_set_bits()));
        let is_first_whole = self.0[0].0.len() == rows;
        let mut indexes: Vec<u32> = if is_first_whole { (0..rows as u32).collect() } else { vec![0; rows] };
        let mut start = 0;
        for (values, mask) in &self.0 {
            let chosen = mask.set_indices();
            if values.len() != 1 && values.len() != rows {
                chosen.zip(start..).for_each(|(row, index)| indexes[row] = index);
            } else if start > 0 {
                let index_mask = super::kernel::index_mask(values);
                chosen.for_each(|row| indexes[row] = start + (row & index_mask) as u32);
            }
            start += values.len() as u32;
        }
        let pieces: Vec<&dyn Array> = self.0.iter().map(|(values, _)| values.as_ref()).collect();
        arrays::take(&concat(&pieces)?, &indexes.into())
    }
}

/// The rows in which a condition, which may be a scalar, is `wanted` and not null.
pub fn rows_with(condition: &ArrayRef, wanted: bool, rows: usize) -> BooleanBuffer {
    let condition = condition.as_boolean();
    let mut mask = if wanted { condition.values().clone() } else { !condition.values() };
    if let Some(nulls) = condition.nulls() {
        mask = &mask & nulls.inner();
    }
    if mask.len() == rows {
        mask
    } else if mask.value(0) {
        BooleanBuffer::new_set(rows)
    } else {
        BooleanBuffer::new_unset(rows)
    }
}
