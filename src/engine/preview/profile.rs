//! Column profiles: statistics of the values at every path of some rows, gathered in one pass and in bounded memory.
//!
//! A profile is computed again after each edit, so the work for each value is small. Values are counted by their stored
//! bits, and only the first occurrence of each is printed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, MAX_INLINE_VIEW_LEN, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;

use crate::diagnostics::{Result, messages};
use crate::value::arrays;
use crate::value::print::Printer;

const MAX_BINS: usize = 24;
const MAX_DISTINCT: usize = 2_000;
/// A longer value is counted by this many bytes of its start.
const MAX_VALUE_BYTES: usize = 200;
const MAX_SAMPLES: usize = 3;
const MAX_SAMPLE_CHARS: usize = 60;
const MIN_FRACTIONAL_BIN_WIDTH: f64 = 1.0 / (1 << 30) as f64;

/// The statistics of one path. The profile of whole rows has a child for each column.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How many values there were, nulls included: one for each row, array element or parent struct that is not null.
    pub count: u64,
    pub nulls: u64,
    /// The first few distinct values.
    pub samples: Vec<String>,
    frequencies: Frequencies,
    /// Whether there were more distinct values than are counted.
    pub has_more_values: bool,
    /// The distribution of a column's numbers, or of the lengths of its arrays.
    pub histogram: Option<Histogram>,
    /// The profiles of a struct's fields, or the single profile of an array's elements.
    pub children: Vec<Profile>,
}

/// The exact number of occurrences of each of the first [`MAX_DISTINCT`] distinct values.
#[derive(Clone, Debug, Default)]
struct Frequencies {
    /// Each value's text and count, in order of first appearance.
    entries: Vec<(String, u64)>,
    /// The index in `entries` of each value that is identified by [`ValueKey::Bits`].
    index_by_bits: HashMap<u128, usize>,
    /// The index in `entries` of each value that is identified by [`ValueKey::Bytes`].
    index_by_bytes: HashMap<Box<[u8]>, usize>,
}

/// What identifies a value among those of its column.
#[derive(Clone, Copy)]
enum ValueKey<'a> {
    /// A value of fixed width, or a text short enough to be stored inside its Arrow view.
    Bits(u128),
    Bytes(&'a [u8]),
}

/// An equal-width histogram whose bins grow as its range does.
#[derive(Clone, Debug)]
pub struct Histogram {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    pub count: u64,
    /// The width is a power of two, so that neighbouring bins merge exactly when it doubles.
    pub bin_width: f64,
    /// The count of each bin that is not empty. Bin `n` starts at `n * bin_width`.
    bins: BTreeMap<i64, u64>,
}

impl Profile {
    /// Adds the next batch. The order of the batches decides which values are counted when there are too many.
    pub fn add_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        self.count += batch.num_rows() as u64;
        self.add_children(batch.columns())
    }

    fn add_children(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.children.resize_with(arrays.len(), Self::default);
        for (child, array) in self.children.iter_mut().zip(arrays) {
            child.add(array)?;
        }
        Ok(())
    }

    fn add(&mut self, array: &ArrayRef) -> Result<()> {
        self.count += array.len() as u64;
        self.nulls += array.logical_null_count() as u64;
        let values = match array.logical_nulls() {
            Some(nulls) => arrow::compute::filter(array, &BooleanArray::new(nulls.into_inner(), None))?,
            None => array.clone(),
        };
        if let Some(fields) = values.as_struct_opt() {
            return self.add_children(fields.columns());
        }
        if let Some((offsets, elements)) = arrays::elements(&values) {
            let lengths: Vec<f64> = offsets.lengths().map(|length| length as f64).collect();
            self.add_to_histogram(&lengths, 1.0);
            let start = offsets[0] as usize;
            let end = offsets[values.len()] as usize;
            return self.add_children(&[elements.slice(start, end - start)]);
        }
        if values.data_type().is_numeric() {
            let doubles = arrow::compute::cast(&values, &DataType::Float64)?;
            let mut finite = doubles.as_primitive::<Float64Type>().values().to_vec();
            finite.retain(|value| value.is_finite());
            let min_bin_width = if values.data_type().is_integer() { 1.0 } else { MIN_FRACTIONAL_BIN_WIDTH };
            self.add_to_histogram(&finite, min_bin_width);
        }
        self.count_values(&values);
        Ok(())
    }

    fn add_to_histogram(&mut self, values: &[f64], min_bin_width: f64) {
        if let Some(&first) = values.first() {
            self.histogram.get_or_insert_with(|| Histogram::starting_at(first, min_bin_width)).add(values);
        }
    }

    /// Counts the values of an array that is not nested and has no nulls.
    fn count_values(&mut self, values: &ArrayRef) {
        match values.data_type() {
            DataType::Boolean => {
                self.count_keys(values, values.as_boolean().values().iter().map(|value| ValueKey::Bits(value.into())));
            }
            DataType::Binary => {
                let binary = values.as_binary::<i32>();
                self.count_keys(values, (0..binary.len()).map(|row| ValueKey::of_bytes(binary.value(row))));
            }
            DataType::Utf8View => {
                let texts = values.as_string_view();
                let keys = texts.views().iter().enumerate().map(|(row, view)| {
                    let length = *view as u32;
                    if length <= MAX_INLINE_VIEW_LEN {
                        ValueKey::Bits(*view)
                    } else {
                        ValueKey::of_bytes(texts.value(row).as_bytes())
                    }
                });
                self.count_keys(values, keys);
            }
            other => match other.primitive_width() {
                Some(1) => self.count_fixed_width::<1>(values),
                Some(2) => self.count_fixed_width::<2>(values),
                Some(4) => self.count_fixed_width::<4>(values),
                Some(8) => self.count_fixed_width::<8>(values),
                Some(16) => self.count_fixed_width::<16>(values),
                // Only the null type is left, and it has no values.
                _ => {}
            },
        }
    }

    fn count_fixed_width<const WIDTH: usize>(&mut self, values: &ArrayRef) {
        let data = values.to_data();
        let (stored, _) = data.buffers()[0].as_chunks::<WIDTH>();
        let keys = stored[data.offset()..][..data.len()].iter().map(|bytes| {
            let mut padded = [0; 16];
            padded[..WIDTH].copy_from_slice(bytes);
            ValueKey::Bits(u128::from_le_bytes(padded))
        });
        self.count_keys(values, keys);
    }

    fn count_keys<'a>(&mut self, values: &ArrayRef, keys: impl Iterator<Item = ValueKey<'a>>) {
        let printer = Printer::new(values);
        for (row, key) in keys.enumerate() {
            if self.frequencies.increment(key) {
                continue;
            }
            if self.frequencies.entries.len() < MAX_DISTINCT {
                let mut text = printer.to_text(row).unwrap_or_default();
                text.truncate(text.floor_char_boundary(MAX_VALUE_BYTES));
                text.shrink_to_fit();
                if self.samples.len() < MAX_SAMPLES {
                    self.samples.push(messages::one_line(&text, MAX_SAMPLE_CHARS));
                }
                self.frequencies.insert(key, text);
                continue;
            }
            self.has_more_values = true;
            // Numbers that vary this much are shown only as a histogram.
            if self.histogram.is_some() {
                return;
            }
        }
    }

    /// An estimate of the memory that it holds.
    pub(super) fn memory_bytes(&self) -> usize {
        // Each text is held twice at most, beside its count and its slot in a hash table.
        let values: usize = self.frequencies.entries.iter().map(|(text, _)| 2 * text.len() + 80).sum();
        size_of::<Self>() + values + self.children.iter().map(Self::memory_bytes).sum::<usize>()
    }

    /// The number of distinct values, which is a lower bound if [`Self::has_more_values`].
    pub fn distinct(&self) -> u64 {
        self.frequencies.entries.len() as u64
    }

    /// The `limit` most common values with their counts, the most common first and ties in the order of their texts.
    pub fn top_values(&self, limit: usize) -> Vec<(String, u64)> {
        let mut entries: Vec<_> =
            self.frequencies.entries.iter().map(|(text, count)| (Reverse(*count), text)).collect();
        if entries.len() > limit {
            entries.select_nth_unstable(limit);
            entries.truncate(limit);
        }
        entries.sort_unstable();
        entries.into_iter().map(|(Reverse(count), text)| (text.clone(), count)).collect()
    }
}

impl<'a> ValueKey<'a> {
    fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::Bytes(&bytes[..bytes.len().min(MAX_VALUE_BYTES)])
    }
}

impl Frequencies {
    /// Counts another occurrence of a value. Returns false if the value has no entry.
    #[inline]
    fn increment(&mut self, key: ValueKey) -> bool {
        let index = match key {
            ValueKey::Bits(bits) => self.index_by_bits.get(&bits),
            ValueKey::Bytes(bytes) => self.index_by_bytes.get(bytes),
        };
        let Some(&index) = index else { return false };
        self.entries[index].1 += 1;
        true
    }

    fn insert(&mut self, key: ValueKey, text: String) {
        let index = self.entries.len();
        match key {
            ValueKey::Bits(bits) => self.index_by_bits.insert(bits, index),
            ValueKey::Bytes(bytes) => self.index_by_bytes.insert(bytes.into(), index),
        };
        self.entries.push((text, 1));
    }
}

impl Histogram {
    fn starting_at(value: f64, bin_width: f64) -> Self {
        Self { min: value, max: value, sum: 0.0, count: 0, bin_width, bins: BTreeMap::new() }
    }

    /// Adds finite values.
    fn add(&mut self, values: &[f64]) {
        for &value in values {
            // Plain comparisons are faster than `f64::min`, which must allow for NaN.
            if value < self.min {
                self.min = value;
            }
            if value > self.max {
                self.max = value;
            }
            self.sum += value;
        }
        self.count += values.len() as u64;
        while self.needs_wider_bins() {
            self.bin_width *= 2.0;
            for (bin, count) in std::mem::take(&mut self.bins) {
                *self.bins.entry(bin.div_euclid(2)).or_default() += count;
            }
        }

        let first_bin = self.bin_of(self.min);
        let mut counts = [0; MAX_BINS];
        for &value in values {
            counts[(self.bin_of(value) - first_bin) as usize] += 1;
        }
        for (bin, count) in (first_bin..).zip(counts) {
            if count > 0 {
                *self.bins.entry(bin).or_default() += count;
            }
        }
    }

    /// Whether the range spans too many bins, or bins whose numbers a double cannot hold exactly.
    fn needs_wider_bins(&self) -> bool {
        self.min.abs().max(self.max.abs()) / self.bin_width > 1e15
            || self.bin_of(self.max) - self.bin_of(self.min) >= MAX_BINS as i64
    }

    /// Rounds down by hand, because `f64::floor` is a library call on baseline x86-64.
    #[inline]
    fn bin_of(&self, value: f64) -> i64 {
        let truncated = (value / self.bin_width) as i64;
        truncated - i64::from(truncated as f64 * self.bin_width > value)
    }

    /// The lower edge and the count of each bin from the first to the last, including empty ones.
    pub fn bins(&self) -> Vec<(f64, u64)> {
        let bins = self.bin_of(self.min)..=self.bin_of(self.max);
        bins.map(|bin| (bin as f64 * self.bin_width, self.bins.get(&bin).copied().unwrap_or(0))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Date32Array, Float64Array, Int64Array, StringViewArray};
    use proptest::prelude::*;

    use super::*;

    /// The profile of one column that arrives in slices of `batch_rows`.
    fn profile(column: ArrayRef, batch_rows: usize) -> Profile {
        let mut profile = Profile::default();
        for start in (0..column.len()).step_by(batch_rows) {
            profile.add(&column.slice(start, batch_rows.min(column.len() - start))).unwrap();
        }
        profile
    }

    #[test]
    fn short_and_long_texts_are_counted_across_batches() {
        let long = "a text that does not fit in a view";
        let texts =
            StringViewArray::from(vec![Some("b"), Some(long), None, Some(""), Some(long), Some("b"), Some(long)]);
        let profile = profile(Arc::new(texts), 2);
        assert_eq!(profile.nulls, 1);
        assert_eq!(profile.samples, ["b", long, ""]);
        assert_eq!(profile.top_values(2), [(long.to_owned(), 3), ("b".to_owned(), 2)]);
    }

    #[test]
    fn the_first_values_keep_exact_counts_when_there_are_too_many() {
        let days = (0..3000).chain(0..3000).chain([1]);
        let profile = profile(Arc::new(Date32Array::from_iter_values(days)), 700);
        assert!(profile.has_more_values);
        assert_eq!(profile.distinct(), MAX_DISTINCT as u64);
        assert_eq!(profile.top_values(2), [("1970-01-02".to_owned(), 3), ("1970-01-01".to_owned(), 2)]);
    }

    #[test]
    fn integers_have_bins_of_at_least_one() {
        let profile = profile(Arc::new(Int64Array::from(vec![-1, 2, 2])), 1);
        assert_eq!(profile.histogram.unwrap().bins(), [(-1.0, 1), (0.0, 0), (1.0, 0), (2.0, 2)]);
    }

    proptest! {
        #[test]
        fn a_histogram_counts_every_finite_value_whatever_the_batches(
            values in prop::collection::vec(prop_oneof![any::<f64>(), -100.0..100.0], 1..60),
            batch_rows in 1..10_usize,
        ) {
            let finite_count = values.iter().filter(|value| value.is_finite()).count() as u64;
            let column: ArrayRef = Arc::new(Float64Array::from(values));
            let bins = |batch_rows| profile(column.clone(), batch_rows).histogram.map_or(vec![], |it| it.bins());
            let in_one_batch = bins(column.len());
            prop_assert!(in_one_batch.len() <= MAX_BINS);
            prop_assert_eq!(in_one_batch.iter().map(|(_, count)| count).sum::<u64>(), finite_count);
            prop_assert_eq!(bins(batch_rows), in_one_batch);
        }
    }
}
