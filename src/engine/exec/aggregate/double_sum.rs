//! The exact sum of doubles. Its state is an array of terms, whose sum has not been rounded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Float64Type;
use foldhash::HashMap;

use super::accumulators::{Accumulator, for_valid_rows, nulls_of};
use crate::diagnostics::Result;
use crate::value::arrays;
use crate::value::exact_sum::{ExactSum, two_sum};

/// A guess at what an entry of [`DoubleSum::rests`] takes.
const REST_BYTES: usize = 128;

#[derive(Default)]
pub struct DoubleSum {
    /// Each term takes the rounding errors of the one before. Three hold nearly every sum whole.
    sums: Vec<[f64; 3]>,
    has_value: Vec<bool>,
    /// By group, the values that do not fit in `sums`: infinities, and those of very different magnitudes.
    rests: HashMap<usize, ExactSum>,
}

/// Adds a value if that loses nothing.
fn try_add(sum: &mut [f64; 3], value: f64) -> bool {
    let (high, lost) = two_sum(sum[0], value);
    let (middle, lost) = two_sum(sum[1], lost);
    let (low, lost) = if lost == 0.0 { (sum[2], 0.0) } else { two_sum(sum[2], lost) };
    // An infinity or an overflow makes `lost` NaN.
    if lost == 0.0 {
        *sum = [high, middle, low];
    }
    lost == 0.0
}

impl Accumulator for DoubleSum {
    fn resize(&mut self, group_count: usize) {
        self.sums.resize(group_count, [0.0; 3]);
        self.has_value.resize(group_count, false);
    }

    fn add(&mut self, groups: &[u32], values: &ArrayRef) -> Result<()> {
        let mut misfits = Vec::new();
        let mut add = |group: usize, values: &[f64]| {
            self.has_value[group] = true;
            for value in values {
                if !try_add(&mut self.sums[group], *value) {
                    misfits.push((group, *value));
                }
            }
        };
        match values.as_list_opt() {
            Some(states) => for_valid_rows(groups, values.nulls(), |group, row| add(group, terms(states, row))),
            None => {
                let doubles: &[f64] = values.as_primitive::<Float64Type>().values();
                for_valid_rows(groups, values.nulls(), |group, row| add(group, &[doubles[row]]));
            }
        }
        for (group, value) in misfits {
            self.rests.entry(group).or_default().add(value)?;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.sums.capacity() * (size_of::<[f64; 3]>() + 1) + self.rests.len() * REST_BYTES
    }

    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        let mut terms = Vec::with_capacity(self.sums.len());
        let mut offsets = vec![0];
        for (group, sum) in self.sums.iter().enumerate() {
            terms.extend(sum.iter().filter(|term| **term != 0.0));
            if let Some(rest) = self.rests.get(&group) {
                terms.extend(rest.terms());
            }
            offsets.push(arrays::offset(terms.len())?);
        }
        arrays::lists(OffsetBuffer::new(offsets.into()), Arc::new(Float64Array::from(terms)), nulls_of(&self.has_value))
    }
}

/// The terms of one group's state.
pub fn terms(states: &ListArray, group: usize) -> &[f64] {
    let offsets = states.value_offsets();
    &states.values().as_primitive::<Float64Type>().values()[offsets[group] as usize..offsets[group + 1] as usize]
}

/// Each group's sum, as the nearest double.
pub fn rounded(states: &ListArray) -> Result<ArrayRef> {
    let mut sums = Vec::with_capacity(states.len());
    for group in 0..states.len() {
        sums.push(match *terms(states, group) {
            [only] => only,
            [high, low] if (high + low).is_finite() => high + low,
            ref terms => ExactSum::of(terms.iter().copied())?.rounded()?,
        });
    }
    Ok(Arc::new(Float64Array::new(sums.into(), states.nulls().cloned())))
}
