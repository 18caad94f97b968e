//! Sums up every value at every path of some rows, in one pass and bounded memory.

use std::collections::{BTreeMap, HashMap};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};

use crate::diagnostics::{Result, messages};
use crate::value::arrays;
use crate::value::print::Printer;

const MAX_BINS: i64 = 24;
const MAX_DISTINCT: usize = 2_000;
/// Longer values are counted by their start.
const LONGEST_VALUE: usize = 200;
const SAMPLES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How many places there were for a value: rows, or elements, or structs that are not null.
    pub count: u64,
    pub nulls: u64,
    /// The first few different values.
    pub samples: Vec<String>,
    /// How often each value occurs. Exact, but once there are too many, new values are left out.
    frequencies: HashMap<Vec<u8>, u64>,
    pub has_more_values: bool,
    /// Of numbers, or of the lengths of arrays.
    pub spread: Option<Histogram>,
    /// A struct's fields, or an array's elements alone.
    pub children: Vec<Profile>,
}

#[derive(Clone, Debug)]
pub struct Histogram {
    pub least: f64,
    pub most: f64,
    pub total: f64,
    pub count: u64,
    /// A power of two, so that the bins can be merged exactly when the range grows.
    pub bin_width: f64,
    bins: BTreeMap<i64, u64>,
}

impl Profile {
    pub fn add_rows(&mut self, rows: &RecordBatch) -> Result<()> {
        self.count += rows.num_rows() as u64;
        self.add_children(rows.columns())
    }

    fn add_children(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.children.resize_with(arrays.len(), Self::default);
        self.children.iter_mut().zip(arrays).try_for_each(|(child, array)| child.add(array))
    }

    fn add(&mut self, array: &ArrayRef) -> Result<()> {
        self.count += array.len() as u64;
        self.nulls += array.logical_null_count() as u64;
        let present = match array.logical_nulls() {
            Some(nulls) => arrow::compute::filter(array, &BooleanArray::new(nulls.into_inner(), None))?,
            None => array.clone(),
        };
        if let Some(fields) = present.as_struct_opt() {
            return self.add_children(fields.columns());
        }
        if let Some((offsets, elements)) = arrays::elements(&present) {
            Histogram::add(&mut self.spread, &offsets.lengths().map(|length| length as f64).collect::<Vec<_>>(), 1.0);
            return self
                .add_children(&[elements.slice(offsets[0] as usize, (offsets[present.len()] - offsets[0]) as usize)]);
        }
        if present.data_type().is_numeric() {
            let numbers = arrow::compute::cast(&present, &DataType::Float64)?;
            let finite: Vec<f64> =
                numbers.as_primitive::<Float64Type>().values().iter().copied().filter(|it| it.is_finite()).collect();
            Histogram::add(
                &mut self.spread,
                &finite,
                if present.data_type().is_integer() { 1.0 } else { 2_f64.powi(-30) },
            );
        }
        self.count_values(&present);
        Ok(())
    }

    fn count_values(&mut self, present: &ArrayRef) {
        let (printer, mut text) = (Printer::new(present), Vec::new());
        for row in 0..present.len() {
            // Numbers that vary this much are shown as a histogram.
            if self.has_more_values && self.spread.is_some() {
                return;
            }
            text.clear();
            printer.text(row, &mut text);
            text.truncate(LONGEST_VALUE);
            if let Some(count) = self.frequencies.get_mut(&text) {
                *count += 1;
            } else if self.frequencies.len() < MAX_DISTINCT {
                self.frequencies.insert(text.clone(), 1);
                if self.samples.len() < SAMPLES {
                    self.samples.push(messages::one_line(&String::from_utf8_lossy(&text), 60));
                }
            } else {
                self.has_more_values = true;
            }
        }
    }

    pub fn distinct(&self) -> u64 {
        self.frequencies.len() as u64
    }

    /// The commonest values first.
    pub fn top_values(&self, count: usize) -> Vec<(String, u64)> {
        let mut all: Vec<_> =
            self.frequencies.iter().map(|(value, count)| (std::cmp::Reverse(*count), value)).collect();
        if all.len() > count {
            all.select_nth_unstable(count);
            all.truncate(count);
        }
        all.sort_unstable();
        all.into_iter().map(|(count, value)| (String::from_utf8_lossy(value).into_owned(), count.0)).collect()
    }
}

impl Histogram {
    fn add(spread: &mut Option<Self>, values: &[f64], least_width: f64) {
        let Some(&first) = values.first() else { return };
        let empty =
            || Self { least: first, most: first, total: 0.0, count: 0, bin_width: least_width, bins: BTreeMap::new() };
        let this = spread.get_or_insert_with(empty);
        for value in values {
            (this.least, this.most, this.total) = (this.least.min(*value), this.most.max(*value), this.total + value);
        }
        this.count += values.len() as u64;
        let is_too_narrow = |width: f64| {
            (this.most / width).floor() - (this.least / width).floor() >= MAX_BINS as f64
                || this.most.abs() / width > 1e15
        };
        while is_too_narrow(this.bin_width) {
            this.bin_width *= 2.0;
            let prune = std::mem::take(&mut this.bins);
            prune.into_iter().for_each(|(bin, count)| *this.bins.entry(bin.div_euclid(2)).or_default() += count);
        }
        values.iter().for_each(|value| *this.bins.entry((value / this.bin_width).floor() as i64).or_default() += 1);
    }

    /// Each bin's lower edge and count, without gaps.
    pub fn bins(&self) -> Vec<(f64, u64)> {
        let ends = self.bins.keys().next().zip(self.bins.keys().next_back());
        let all = ends.into_iter().flat_map(|(first, last)| *first..=*last);
        all.map(|bin| (bin as f64 * self.bin_width, self.bins.get(&bin).copied().unwrap_or(0))).collect()
    }
}
