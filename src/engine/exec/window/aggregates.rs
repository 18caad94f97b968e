//! The aggregate functions of a window.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, Decimal256Array, Float64Array, Int64Array,
    PrimitiveArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, i256};

use super::CompiledWindow;
use super::collect::Collector;
use super::fold::{SlidingFold, frame_too_large};
use super::pages::{Cursor, Pages, Selector};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Result, fail};
use crate::expr::{AggregateFunction, HiddenColumn};
use crate::plan::{WindowExpr, WindowFrame, WindowFunction};
use crate::value::exact_sum::ExactSum;
use crate::value::flat::{Flat, flatten};
use crate::value::key_table::{HashedKeys, KeyTable};
use crate::value::{MAX_PRECISION, Type, cast};

/// No sum of decimals with up to this many digits can overflow 128 bits.
const SHORT_DECIMAL_DIGITS: u8 = 19;

/// Computes an aggregate over each of the next frames.
pub type FrameKernel = Box<dyn FnMut(&Pages, &[Range<usize>]) -> Result<ArrayRef> + Send>;

/// One aggregate column of a window.
pub struct Aggregation {
    window: Arc<CompiledWindow>,
    index: usize,
}

impl Aggregation {
    pub fn new(window: &Arc<CompiledWindow>, index: usize) -> Self {
        Self { window: window.clone(), index }
    }

    fn expr(&self) -> &WindowExpr {
        &self.window.plan.columns[self.index]
    }

    /// The page column that has the argument.
    fn column(&self) -> usize {
        self.window.arguments[self.index].expect("only a count of rows has no argument")
    }

    fn argument_type(&self) -> &DataType {
        self.window.page_type(self.column())
    }

    pub fn kernel(self, function: AggregateFunction) -> FrameKernel {
        match function {
            AggregateFunction::Count if self.expr().arg.is_none() => Box::new(|_, frames| {
                Ok(Arc::new(Int64Array::from_iter_values(frames.iter().map(|it| it.len() as i64))))
            }),
            AggregateFunction::Count => self.fold(
                |values, _| Ok(where_valid(values, |_| 1)),
                |a, b| a + b,
                |counts, _| {
                    Ok(Arc::new(Int64Array::from_iter_values(counts.into_iter().map(Option::unwrap_or_default))))
                },
            ),
            AggregateFunction::CountDistinct => self.count_distinct(),
            AggregateFunction::Sum => self.sum(),
            AggregateFunction::Min => self.extreme(Ordering::Less),
            AggregateFunction::Max => self.extreme(Ordering::Greater),
            AggregateFunction::First { skip_nulls } => self.first_or_last(skip_nulls, usize::min),
            AggregateFunction::Last { skip_nulls } => self.first_or_last(skip_nulls, usize::max),
            AggregateFunction::Variance { sample } => self.variance(sample),
            AggregateFunction::Collect => {
                let mut collector = Collector::new(self.window.clone(), self.index, self.column());
                Box::new(move |pages, frames| collector.collect(pages, frames))
            }
        }
    }

    /// A kernel that folds each frame as [`SlidingFold::fold`] does, and then has `finish` make an array of the results.
    fn fold<T: Clone + Send + 'static>(
        &self,
        convert: impl Fn(&ArrayRef, usize) -> Result<Vec<Option<T>>> + Send + 'static,
        combine: impl Fn(T, T) -> T + Send + 'static,
        mut finish: impl FnMut(Vec<Option<T>>, &Pages) -> Result<ArrayRef> + Send + 'static,
    ) -> FrameKernel {
        let mut fold = SlidingFold::new(self.column(), self.window.max_frame_bytes());
        Box::new(move |pages, frames| finish(fold.fold(pages, frames, &convert, &combine)?, pages))
    }

    /// A kernel that selects one value from each frame. `choose` is given an earlier candidate and a later one.
    fn select<T: Clone + Send + 'static>(
        &self,
        candidates: impl Fn(&ArrayRef, usize) -> Result<Vec<Option<T>>> + Send + 'static,
        choose: impl Fn(T, T) -> T + Send + 'static,
        row_of: impl Fn(T) -> usize + Send + 'static,
    ) -> FrameKernel {
        let mut selector = Selector::new(self.column(), self.argument_type());
        self.fold(candidates, choose, move |chosen, pages| {
            selector.take(pages, chosen.into_iter().map(|candidate| candidate.map(&row_of)))
        })
    }

    fn first_or_last(&self, skip_nulls: bool, choose: fn(usize, usize) -> usize) -> FrameKernel {
        let rows = move |values: &ArrayRef, first_row: usize| {
            if skip_nulls {
                Ok(where_valid(values, |index| first_row + index))
            } else {
                Ok((first_row..first_row + values.len()).map(Some).collect())
            }
        };
        self.select(rows, choose, |row| row)
    }

    /// Selects the earliest of the smallest or the largest values.
    fn extreme(&self, wanted: Ordering) -> FrameKernel {
        if !matches!(self.argument_type(), DataType::Utf8View | DataType::Binary) {
            return self.select(
                |values, first_row| {
                    let candidates = integers(values, 0)?.into_iter().zip(first_row..);
                    Ok(candidates.map(|(value, row)| Some((value?, row))).collect())
                },
                move |earlier: (i128, usize), later| if later.0.cmp(&earlier.0) == wanted { later } else { earlier },
                |(_, row)| row,
            );
        }
        self.select(
            |values, first_row| {
                let page = Arc::new((flatten(values)?.as_binary_view().clone(), first_row));
                Ok(where_valid(values, |index| (page.clone(), index)))
            },
            move |earlier: (Arc<(BinaryViewArray, usize)>, usize), later| {
                if later.0.0.value(later.1).cmp(earlier.0.0.value(earlier.1)) == wanted { later } else { earlier }
            },
            |(page, index)| page.1 + index,
        )
    }

    fn sum(&self) -> FrameKernel {
        let scale = match *self.argument_type() {
            DataType::Float64 if self.sees_whole_partitions() => return self.exact_sum(),
            DataType::Float64 => {
                return self.fold(
                    |values, _| Ok(doubles(values, |double| (double, double.is_finite()))),
                    |a, b| (a.0 + b.0, a.1 && b.1),
                    |sums, _| checked_doubles(&sums),
                );
            }
            DataType::Decimal128(precision, scale) if precision > SHORT_DECIMAL_DIGITS => {
                let wide = DataType::Decimal256(MAX_PRECISION * 2, scale);
                return self.fold(
                    |values, _| Ok(cast::for_summing(values)?.iter().collect()),
                    i256::wrapping_add,
                    move |sums, _| Ok(Arc::new(Decimal256Array::from(sums).with_data_type(wide.clone()))),
                );
            }
            DataType::Decimal128(_, scale) => scale,
            _ => 0,
        };
        let is_long = self.expr().ty == Type::Long;
        self.fold(integers, i128::wrapping_add, move |sums, _| {
            if is_long && sums.iter().flatten().all(|sum| i64::try_from(*sum).is_ok()) {
                return Ok(Arc::new(primitives::<_, Int64Type>(&sums, |sum| sum as i64)));
            }
            // An overflow is found when these are narrowed to the column's type.
            let sums = primitives::<_, Decimal128Type>(&sums, |sum| sum);
            Ok(Arc::new(sums.with_data_type(DataType::Decimal128(MAX_PRECISION, scale))))
        })
    }

    fn sees_whole_partitions(&self) -> bool {
        let is_whole = match self.window.plan.frame {
            WindowFrame::Default => self.window.plan.order.is_empty(),
            WindowFrame::Rows(from, to) | WindowFrame::Range(from, to) => from.is_none() && to.is_none(),
        };
        is_whole && matches!(self.expr().function, WindowFunction::Frame(_))
    }

    /// Sums each partition's doubles as a group's are summed, with one rounding at the end.
    fn exact_sum(&self) -> FrameKernel {
        let column = self.column();
        let mut partition = 0..0;
        let mut total = None;
        Box::new(move |pages, frames| {
            let mut totals = Vec::with_capacity(frames.len());
            for frame in frames {
                if *frame != partition {
                    partition = frame.clone();
                    let mut sum: Option<ExactSum> = None;
                    pages.scan(column, partition.clone(), |values| {
                        let mut doubles = values.as_primitive::<Float64Type>().iter().flatten();
                        doubles.try_for_each(|double| sum.get_or_insert_default().add(double))
                    })?;
                    total = sum.map(|sum| sum.rounded()).transpose()?;
                }
                totals.push(total);
            }
            Ok(Arc::new(primitives::<_, Float64Type>(&totals, |total| total)))
        })
    }

    fn variance(&self, is_sample: bool) -> FrameKernel {
        let stats = self.window.stats.clone();
        let name = self.expr().name.clone();
        let moments_of = |mean: f64| Moments { count: 1.0, mean, squared_deviations: 0.0, is_finite: mean.is_finite() };
        self.fold(
            move |values, _| Ok(doubles(values, moments_of)),
            Moments::merge,
            move |moments, _| {
                if is_sample {
                    let single_values = moments.iter().flatten().filter(|moments| moments.count == 1.0).count();
                    stats.count_nulls(HiddenColumn::user_name(&name), NullCause::Undefined, single_values);
                }
                let variance = |moments: Moments| Some((moments.variance(is_sample)?, moments.is_finite));
                checked_doubles(&moments.into_iter().map(|moments| variance(moments?)).collect::<Vec<_>>())
            },
        )
    }

    /// Numbers the distinct values, and keeps a count of each in the frame, which is updated as rows enter and leave.
    fn count_distinct(&self) -> FrameKernel {
        let max_bytes = self.window.max_frame_bytes();
        let mut entering = Cursor::new(self.column());
        let mut leaving = Cursor::new(self.column());
        let mut table = None;
        let mut counts: Vec<usize> = Vec::new();
        let mut distinct = 0;
        let mut previous = 0..0;
        Box::new(move |pages, frames| {
            let mut numbers = |values: &ArrayRef, _: usize| {
                let keys = HashedKeys::new(std::slice::from_ref(values), values.len())?;
                let table = table.get_or_insert_with(|| KeyTable::like(&keys));
                let numbers = table.insert(&keys);
                if table.bytes() > max_bytes {
                    return Err(frame_too_large());
                }
                Ok(where_valid(values, |index| numbers[index] as usize))
            };
            let mut results = Vec::with_capacity(frames.len());
            for frame in frames {
                for row in previous.end..frame.end {
                    if let Some(number) = *entering.get(pages, row, &mut numbers)? {
                        counts.resize(counts.len().max(number + 1), 0);
                        distinct += i64::from(counts[number] == 0);
                        counts[number] += 1;
                    }
                }
                for row in previous.start..frame.start {
                    if let Some(number) = *leaving.get(pages, row, &mut numbers)? {
                        counts[number] -= 1;
                        distinct -= i64::from(counts[number] == 0);
                    }
                }
                previous = frame.clone();
                results.push(distinct);
            }
            Ok(Arc::new(Int64Array::from(results)))
        })
    }
}

/// What `value` gives for the index of each value that is not null.
fn where_valid<T>(values: &ArrayRef, value: impl Fn(usize) -> T) -> Vec<Option<T>> {
    match values.logical_nulls() {
        Some(nulls) => nulls.iter().enumerate().map(|(index, is_valid)| is_valid.then(|| value(index))).collect(),
        None => (0..values.len()).map(|index| Some(value(index))).collect(),
    }
}

/// Values that are not text or bytes, as integers in the same order. An exact number gives its digits.
fn integers(values: &ArrayRef, _: usize) -> Result<Vec<Option<i128>>> {
    Ok(match Flat::of(&flatten(values)?) {
        Flat::Longs(longs) => where_valid(values, |index| longs.value(index).into()),
        Flat::Decimals(decimals) => where_valid(values, |index| decimals.value(index)),
        Flat::Bytes(_) => unreachable!("the values are numeric"),
    })
}

/// Converts doubles. A column of any other type has only nulls.
fn doubles<T>(values: &ArrayRef, convert: impl Fn(f64) -> T) -> Vec<Option<T>> {
    let doubles: &[f64] = values.as_primitive_opt::<Float64Type>().map_or(&[], |doubles| doubles.values());
    where_valid(values, |index| convert(doubles[index]))
}

fn primitives<T: Copy, P: ArrowPrimitiveType>(
    values: &[Option<T>],
    convert: impl Fn(T) -> P::Native,
) -> PrimitiveArray<P> {
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |index| values[index].is_some()));
    let natives = values.iter().map(|value| value.map(&convert).unwrap_or_default()).collect();
    PrimitiveArray::new(natives, Some(nulls).filter(|nulls| nulls.null_count() > 0))
}

/// Each result comes with whether all its values were finite. If so, it has to be finite too.
fn checked_doubles(results: &[Option<(f64, bool)>]) -> Result<ArrayRef> {
    if results.iter().flatten().any(|(result, is_finite)| *is_finite && !result.is_finite()) {
        fail!("overflow: a total is too large for a double");
    }
    let doubles: Float64Array = primitives(results, |(result, _)| result);
    Ok(Arc::new(doubles))
}

/// The state of a variance, which can be merged by the pairwise formula of Chan, Golub and LeVeque.
#[derive(Clone, Copy)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    squared_deviations: f64,
    /// Whether all the values are finite.
    is_finite: bool,
}

impl Moments {
    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let delta = other.mean - self.mean;
        let between = delta * delta * self.count * other.count / count;
        Self {
            count,
            mean: self.mean + delta * other.count / count,
            squared_deviations: self.squared_deviations + other.squared_deviations + between,
            is_finite: self.is_finite && other.is_finite,
        }
    }

    /// The sample variance of a single value is undefined.
    fn variance(self, is_sample: bool) -> Option<f64> {
        let degrees_of_freedom = if is_sample { self.count - 1.0 } else { self.count };
        (degrees_of_freedom > 0.0).then(|| self.squared_deviations / degrees_of_freedom)
    }
}
