//! The kernels of the higher-order functions. They run a lambda on the flat array that holds the elements of all rows.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, Int32Array, PrimitiveArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type, Int64Type};

use super::collection::{ElementRanges, elements};
use super::{KernelCall, rows_with};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::eval::BoundLambda;
use crate::value::{MAX_PRECISION, Type, arrays, float, simd};

/// The most elements that `mapLoop` makes for one row.
const MAX_LOOP_COUNT: usize = 10_000_000;

/// The elements of every row's array, one row after another. A null row has none.
pub(super) struct Elements {
    /// These start at 0.
    pub offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    indexes: Indexes,
}

/// Where the elements are in the child array.
enum Indexes {
    /// They are next to each other from here on, so they need no copy.
    From(usize),
    Listed(UInt32Array),
}

impl Elements {
    /// The elements of the arrays or the entries of the maps in the first argument.
    pub fn of(call: &KernelCall) -> Result<Self> {
        let ranges = ElementRanges::of(&call.args[0]);
        let nulls = call.with_args(&call.args[..1]).nulls();
        let is_gapless = |nulls: &NullBuffer| (!nulls.inner()).set_indices().all(|row| ranges.at(row).is_empty());
        if call.args[0].len() == call.rows && nulls.as_ref().is_none_or(is_gapless) {
            let start = ranges.offsets[0];
            let offsets = OffsetBuffer::new(ranges.offsets.iter().map(|offset| offset - start).collect());
            return Ok(Self { offsets, nulls, indexes: Indexes::From(start as usize) });
        }
        let is_valid = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let listed = (0..call.rows).map(|row| if is_valid(row) { ranges.at(row) } else { 0..0 });
        let offsets = offsets_of(listed.clone().map(|range| range.len()))?;
        let indexes = UInt32Array::from_iter_values(listed.flatten().map(|index| index as u32).collect::<Vec<_>>());
        Ok(Self { offsets, nulls, indexes: Indexes::Listed(indexes) })
    }

    fn count(&self) -> usize {
        self.offsets[self.offsets.len() - 1] as usize
    }

    /// The row of each element.
    pub fn rows(&self) -> UInt32Array {
        let mut rows = Vec::with_capacity(self.count());
        for (row, length) in self.offsets.lengths().enumerate() {
            rows.extend(std::iter::repeat_n(row as u32, length));
        }
        rows.into()
    }

    /// The elements' values in a child array.
    pub fn take(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match &self.indexes {
            Indexes::From(start) => Ok(values.slice(*start, self.count())),
            Indexes::Listed(indexes) => arrays::take(values, indexes),
        }
    }

    /// Each element's position in its own array, from 1.
    fn positions(&self) -> ArrayRef {
        let mut positions = Vec::with_capacity(self.count());
        for length in self.offsets.lengths() {
            positions.extend(1..length as i32 + 1);
        }
        Arc::new(Int32Array::from(positions))
    }

    /// The values of `#item` or of `#index`, which are a lambda's first and second variable.
    fn variable(&self, call: &KernelCall, variable: usize) -> Result<ArrayRef> {
        if variable == 0 { self.take(elements(call, 0)) } else { Ok(self.positions()) }
    }

    fn apply(&self, call: &KernelCall, lambda: &BoundLambda) -> Result<ArrayRef> {
        lambda.evaluate(self.count(), || self.rows(), |variable| self.variable(call, variable))
    }

    /// The elements for which a predicate is true, and their mask among these.
    fn matching(&self, call: &KernelCall, predicate: &BoundLambda) -> Result<(Self, BooleanArray)> {
        let mask = rows_with(&self.apply(call, predicate)?, true, self.count());
        let offsets = OffsetBuffer::new(set_bits_before(&mask, &self.offsets).into());
        Ok((Self { offsets, nulls: self.nulls.clone(), indexes: Indexes::From(0) }, mask.into()))
    }

    /// Groups one value for each element into an array for each row.
    pub fn lists(&self, values: ArrayRef) -> Result<ArrayRef> {
        arrays::lists(self.offsets.clone(), values, self.nulls.clone())
    }
}

/// It fails before anything is allocated if there are too many elements.
fn offsets_of(lengths: impl Iterator<Item = usize> + Clone) -> Result<OffsetBuffer<i32>> {
    arrays::offset(lengths.clone().fold(0, usize::saturating_add))?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

/// The rank of each position in a bitmap, from the running total of each 64-bit word.
fn set_bits_before(mask: &BooleanBuffer, positions: &[i32]) -> Vec<i32> {
    let mut total = 0;
    let mut words = Vec::with_capacity(mask.len() / 64 + 2);
    for word in mask.bit_chunks().iter_padded().chain([0]) {
        words.push((total, word));
        total += word.count_ones();
    }
    let rank = |position: &i32| {
        let (before, word) = words[*position as usize / 64];
        (before + (word & !(u64::MAX << (position % 64))).count_ones()) as i32
    };
    positions.iter().map(rank).collect()
}

/// The second lambda, if there is one, is the condition of `mapIf`.
pub(super) fn map(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let all = Elements::of(call)?;
    let Some(predicate) = lambdas.get(1) else { return all.lists(all.apply(call, &lambdas[0])?) };
    let (kept, mask) = all.matching(call, predicate)?;
    let variable = |variable| Ok(arrow::compute::filter(&all.variable(call, variable)?, &mask)?);
    kept.lists(lambdas[0].evaluate(kept.count(), || kept.rows(), variable)?)
}

pub(super) fn map_loop(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let counts: Vec<usize> = call.rows().map(|row| row.map_or(0, |row| row.count(0))).collect();
    if counts.iter().any(|count| *count > MAX_LOOP_COUNT) {
        fail!("overflow: mapLoop makes at most {} elements for a row", indicatif::HumanCount(MAX_LOOP_COUNT as u64));
    }
    let all = Elements { offsets: offsets_of(counts.into_iter())?, nulls: call.nulls(), indexes: Indexes::From(0) };
    all.lists(lambdas[0].evaluate(all.count(), || all.rows(), |_| Ok(all.positions()))?)
}

pub(super) fn filter(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let all = Elements::of(call)?;
    let (kept, mask) = all.matching(call, &lambdas[0])?;
    kept.lists(arrow::compute::filter(&all.take(elements(call, 0))?, &mask)?)
}

/// The size of the result of [`filter`], for which no element is copied.
pub(super) fn count_matches(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let (kept, _) = Elements::of(call)?.matching(call, &lambdas[0])?;
    Ok(Arc::new(Int32Array::new(kept.offsets.lengths().map(|length| length as i32).collect(), kept.nulls)))
}

/// The entries of the maps, and the value of a lambda of `#key` and `#value` for each.
fn map_entries(call: &KernelCall, lambda: &BoundLambda) -> Result<(Elements, ArrayRef)> {
    let entries = Elements::of(call)?;
    let columns = call.args[0].as_map().entries().columns();
    let values = lambda.evaluate(entries.count(), || entries.rows(), |variable| entries.take(&columns[variable]))?;
    Ok((entries, values))
}

pub(super) fn map_association(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let (entries, values) = map_entries(call, &lambdas[0])?;
    entries.lists(values)
}

pub(super) fn reassociate(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let (entries, values) = map_entries(call, &lambdas[0])?;
    let keys = entries.take(call.args[0].as_map().keys())?;
    arrays::maps(entries.offsets, keys, values, entries.nulls)
}

/// A left fold that takes each step for all rows at once. The rows are sorted by descending array length, so those
/// that are still active are always a prefix.
pub(super) fn reduce(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let all = Elements::of(call)?;
    let items = all.take(elements(call, 0))?;
    let range = |row: &u32| all.offsets[*row as usize] as usize..all.offsets[*row as usize + 1] as usize;
    let mut rows: Vec<u32> = (0..call.rows as u32).collect();
    rows.sort_by_cached_key(|row| Reverse(range(row).len() as u32));

    let mut accumulators = arrays::take(&call.column(1)?, &rows.clone().into())?;
    // The final accumulators, in pieces from the last rows to the first.
    let mut finished = Vec::new();
    for step in 0.. {
        let active = &rows[..rows[..accumulators.len()].partition_point(|row| range(row).len() > step)];
        if active.is_empty() {
            break;
        }
        if active.len() < accumulators.len() {
            finished.push(accumulators.slice(active.len(), accumulators.len() - active.len()));
        }
        let indexes = || active.iter().map(|row| (range(row).start + step) as u32).collect::<Vec<_>>();
        let variable = |variable| match variable {
            0 => arrays::take(&items, &indexes().into()),
            1 => Ok(Arc::new(Int32Array::from_value(step as i32 + 1, active.len())) as ArrayRef),
            _ => Ok(accumulators.slice(0, active.len())),
        };
        accumulators = lambdas[0].evaluate(active.len(), || active.to_vec().into(), variable)?;
    }
    finished.push(accumulators);

    let results = arrow::compute::concat(&finished.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let mut result_of_row = vec![0; call.rows];
    for (row, index) in rows.iter().zip(0..) {
        result_of_row[*row as usize] = index;
    }
    finish(&arrays::take(&results, &result_of_row.into())?, &all, &lambdas[1])
}

/// Applies the last lambda of `reduce` to the accumulator of each row whose array is not null.
fn finish(accumulators: &ArrayRef, all: &Elements, lambda: &BoundLambda) -> Result<ArrayRef> {
    let Some(nulls) = &all.nulls else {
        let rows = || UInt32Array::from_iter_values(0..accumulators.len() as u32);
        return lambda.evaluate(accumulators.len(), rows, |_| Ok(accumulators.clone()));
    };
    let rows = UInt32Array::from(nulls.inner().set_indices_u32().collect::<Vec<_>>());
    let results = lambda.evaluate(rows.len(), || rows.clone(), |_| arrays::take(accumulators, &rows))?;
    let mut result_of_row = vec![0; nulls.len()];
    for (row, index) in rows.values().iter().zip(0..) {
        result_of_row[*row as usize] = index;
    }
    arrays::take(&results, &UInt32Array::new(result_of_row.into(), Some(nulls.clone())))
}

/// A [`reduce`] whose step is `#acc + term`. The first lambda is just the term, which is computed for all elements at once.
pub(super) fn reduce_by_sum(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    const DECIMAL_LIMIT: u128 = 10_u128.pow(MAX_PRECISION as u32);
    let all = Elements::of(call)?;
    let terms = all.apply(call, &lambdas[0])?;
    let initial = call.column(1)?;
    let sums = if let Some(sums) = sum_small_longs(&initial, &terms, &all.offsets) {
        Ok(sums)
    } else if *initial.data_type() == Type::Long.to_arrow() {
        sum_rows::<Int64Type>(&initial, &terms, &all.offsets, |sum, term| Ok(sum.add_checked(term)?))
    } else if *initial.data_type() == Type::Double.to_arrow() {
        sum_rows::<Float64Type>(&initial, &terms, &all.offsets, |sum, term| match sum + term {
            next if next.is_infinite() && sum.is_finite() && term.is_finite() => Err(float::overflow()),
            next => Ok(next),
        })
    } else {
        sum_rows::<Decimal128Type>(&initial, &terms, &all.offsets, |sum, term| match sum.add_checked(term)? {
            next if next.unsigned_abs() >= DECIMAL_LIMIT => Err(Error::overflow("a decimal result")),
            next => Ok(next),
        })
    };
    finish(&sums?, &all, &lambdas[1])
}

/// As [`sum_rows`], for longs that are too small to overflow. It takes the differences of a running total, since the end
/// of a loop over each short array would be mispredicted.
fn sum_small_longs(initial: &ArrayRef, terms: &ArrayRef, offsets: &[i32]) -> Option<ArrayRef> {
    let initial = initial.as_primitive_opt::<Int64Type>()?;
    let is_large = |long: i64| i32::try_from(long).is_err();
    let longs = terms.as_primitive::<Int64Type>().values();
    if terms.null_count() > 0 || simd::any(longs, is_large) || simd::any(initial.values(), is_large) {
        return None;
    }
    let mut totals = vec![0; longs.len() + 1];
    let mut total = 0;
    for (slot, long) in totals[1..].iter_mut().zip(longs) {
        total += long;
        *slot = total;
    }
    let sum = |(first, ends): (&i64, &[i32])| first + totals[ends[1] as usize] - totals[ends[0] as usize];
    let sums = initial.values().iter().zip(offsets.windows(2)).map(sum).collect();
    Some(Arc::new(PrimitiveArray::<Int64Type>::new(sums, initial.nulls().cloned())))
}

/// Adds each row's terms to its initial value, in order. A null makes the sum null.
fn sum_rows<P: ArrowPrimitiveType>(
    initial: &ArrayRef,
    terms: &ArrayRef,
    offsets: &[i32],
    add: impl Fn(P::Native, P::Native) -> Result<P::Native>,
) -> Result<ArrayRef> {
    let initial = initial.as_primitive::<P>();
    let terms = terms.as_primitive::<P>();
    let term_nulls = terms.nulls().filter(|nulls| nulls.null_count() > 0);
    let mut sums = initial.values().to_vec();
    let mut is_valid = vec![true; sums.len()];
    for (row, sum) in sums.iter_mut().enumerate() {
        let mut range: Range<usize> = offsets[row] as usize..offsets[row + 1] as usize;
        if initial.is_null(row) {
            is_valid[row] = false;
            continue;
        }
        if let Some(first_null) = term_nulls.and_then(|nulls| range.clone().find(|term| nulls.is_null(*term))) {
            is_valid[row] = false;
            range.end = first_null;
        }
        *sum = terms.values()[range].iter().try_fold(*sum, |sum, term| add(sum, *term))?;
    }
    let nulls = is_valid.contains(&false).then(|| NullBuffer::from(is_valid));
    Ok(Arc::new(PrimitiveArray::<P>::new(sums.into(), nulls).with_data_type(initial.data_type().clone())))
}
