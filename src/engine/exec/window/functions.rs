//! The ranking and aggregate functions of a window, each computed for a sorted batch of whole partitions.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal256Array, Float64Array, Int64Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;

use super::frames::{Frames, RowPosition};
use crate::diagnostics::Result;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::expr::{AggregateFunction, HiddenColumn, RankingFunction};
use crate::plan::{WindowExpr, WindowFrame, WindowFunction};
use crate::value::index::Keys;
use crate::value::{arrays, cast, float};

/// Computes one column of a window from the `values` of its argument.
pub(super) fn evaluate(
    column: &WindowExpr,
    values: &ArrayRef,
    frames: &Frames,
    stats: &StatsCollector,
) -> Result<ArrayRef> {
    let result = match column.function {
        WindowFunction::Frame(function) => aggregate(function, values, frames)?,
        WindowFunction::Partition(function) => rank(function, values, frames)?,
    };
    if matches!(column.function, WindowFunction::Frame(AggregateFunction::Variance { sample: true })) {
        let single_values = Argument::new(values).counts(frames).filter(|count| *count == 1).count();
        stats.count_nulls(HiddenColumn::user_name(&column.name), NullCause::Undefined, single_values);
    }
    cast::widen(&result, &column.ty)
}

/// Computes a function that depends on a row's position in its partition, and not on the frame.
fn rank(function: RankingFunction, values: &ArrayRef, frames: &Frames) -> Result<ArrayRef> {
    let one_based = |index: &dyn Fn(RowPosition) -> usize| -> ArrayRef {
        Arc::new(frames.positions().map(|position| index(position) as i64 + 1).collect::<Int64Array>())
    };
    Ok(match function {
        RankingFunction::RowNumber => one_based(&|at| at.row - at.partition.start),
        RankingFunction::Rank => one_based(&|at| at.peers.start - at.partition.start),
        RankingFunction::DenseRank => one_based(&|at| at.peer_group),
        RankingFunction::Tile(tiles) => one_based(&|at| tile(at.row - at.partition.start, at.partition.len(), tiles)),
        RankingFunction::CumeDist => {
            let fraction = |at: RowPosition| (at.peers.end - at.partition.start) as f64 / at.partition.len() as f64;
            Arc::new(frames.positions().map(fraction).collect::<Float64Array>())
        }
        RankingFunction::Shift(offset) => {
            let shifted = |at: RowPosition| {
                let row = at.row.checked_add_signed(offset as isize)?;
                at.partition.contains(&row).then_some(row as u32)
            };
            arrays::take(values, &frames.positions().map(shifted).collect())?
        }
        RankingFunction::Running(function) => {
            let frame = WindowFrame::Rows(None, Some(0));
            aggregate(function, values, &Frames { partitions: frames.partitions, frame, distances: None })?
        }
    })
}

/// The tile that a row falls in, counting both from 0. As with SQL's `ntile`, the first tiles take the spare rows.
fn tile(row: usize, row_count: usize, tile_count: usize) -> usize {
    let size = row_count / tile_count;
    let spare_rows = row_count % tile_count;
    if row < spare_rows * (size + 1) { row / (size + 1) } else { (row - spare_rows) / size }
}

/// Computes an aggregate over each row's frame.
fn aggregate(function: AggregateFunction, values: &ArrayRef, frames: &Frames) -> Result<ArrayRef> {
    let argument = Argument::new(values);
    let result = match function {
        AggregateFunction::Count => Arc::new(argument.counts(frames).collect::<Int64Array>()),
        AggregateFunction::CountDistinct => argument.count_distinct(frames)?,
        AggregateFunction::Sum => argument.sum(frames)?,
        AggregateFunction::Min | AggregateFunction::Max => {
            let options = SortOptions { descending: function == AggregateFunction::Max, nulls_first: false };
            let compare = float::comparator(values, values, options)?;
            argument.select(
                frames,
                true,
                |earlier, later| if compare(earlier, later).is_le() { earlier } else { later },
            )?
        }
        AggregateFunction::First { skip_nulls } => argument.select(frames, skip_nulls, |earlier, _| earlier)?,
        AggregateFunction::Last { skip_nulls } => argument.select(frames, skip_nulls, |_, later| later)?,
        AggregateFunction::Variance { sample } => argument.variance(frames, sample),
        AggregateFunction::Collect => argument.collect(frames)?,
    };
    if function.summed_power().is_some_and(|power| float::can_overflow(values, power)) {
        float::check_aggregates(&result)?;
    }
    Ok(result)
}

/// The values that an aggregate is computed from.
struct Argument<'a> {
    values: &'a ArrayRef,
    nulls: Option<NullBuffer>,
}

impl<'a> Argument<'a> {
    fn new(values: &'a ArrayRef) -> Self {
        Self { values, nulls: values.logical_nulls() }
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// How many values in each frame are not null.
    fn counts(&self, frames: &Frames) -> impl Iterator<Item = i64> {
        frames.fold(|row| self.is_valid(row).then_some(1), |a, b| a + b).map(|count| count.unwrap_or(0))
    }

    fn sum(&self, frames: &Frames) -> Result<ArrayRef> {
        if let Some(doubles) = self.values.as_primitive_opt::<Float64Type>() {
            let sums = frames.fold(|row| self.is_valid(row).then(|| doubles.value(row)), |a, b| a + b);
            return Ok(Arc::new(sums.collect::<Float64Array>()));
        }
        let widened = cast::for_summing(self.values)?;
        let sums = frames.fold(|row| self.is_valid(row).then(|| widened.value(row)), |a, b| a + b);
        Ok(Arc::new(sums.collect::<Decimal256Array>().with_data_type(widened.data_type().clone())))
    }

    /// Selects one value from each frame. `choose` is given an earlier row and a later one, and returns one of them.
    fn select(&self, frames: &Frames, skip_nulls: bool, choose: impl Fn(usize, usize) -> usize) -> Result<ArrayRef> {
        let rows = frames.fold(|row| (!skip_nulls || self.is_valid(row)).then_some(row), choose);
        arrays::take(self.values, &rows.map(|row| Some(row? as u32)).collect())
    }

    fn variance(&self, frames: &Frames, is_sample: bool) -> ArrayRef {
        let doubles = self.values.as_primitive_opt::<Float64Type>();
        let moments_of = |row: usize| {
            let mean = doubles?.value(row);
            self.is_valid(row).then_some(Moments { count: 1.0, mean, squared_deviations: 0.0 })
        };
        let variances = frames.fold(moments_of, Moments::merge).map(|moments| moments?.variance(is_sample));
        Arc::new(variances.collect::<Float64Array>())
    }

    /// Keeps a count of each value in the frame, which is updated as rows enter and leave.
    fn count_distinct(&self, frames: &Frames) -> Result<ArrayRef> {
        let keys = Keys::of(std::slice::from_ref(self.values))?;
        let mut counts: HashMap<&[u8], usize> = HashMap::new();
        let mut previous = 0..0;
        let mut results = Vec::with_capacity(self.values.len());
        for position in frames.positions() {
            let frame = frames.frame_of(&position);
            for row in previous.end..frame.end {
                if !keys.has_null(row) {
                    *counts.entry(keys.bytes(row)).or_default() += 1;
                }
            }
            for row in previous.start..frame.start {
                if let Some(count @ 2..) = counts.remove(keys.bytes(row)) {
                    counts.insert(keys.bytes(row), count - 1);
                }
            }
            previous = frame;
            results.push(counts.len() as i64);
        }
        Ok(Arc::new(Int64Array::from(results)))
    }

    fn collect(&self, frames: &Frames) -> Result<ArrayRef> {
        // This fails, before anything is allocated, if the lists would have more elements than an array can hold.
        arrays::offset(frames.positions().map(|position| frames.frame_of(&position).len()).sum())?;
        let mut rows = Vec::new();
        let mut lengths = Vec::new();
        for position in frames.positions() {
            let start = rows.len();
            rows.extend(frames.frame_of(&position).filter(|row| self.is_valid(*row)).map(|row| row as u32));
            lengths.push(rows.len() - start);
        }
        let elements = arrays::take(self.values, &UInt32Array::from(rows))?;
        arrays::lists(OffsetBuffer::from_lengths(lengths), elements, None)
    }
}

/// The state of a variance, which can be merged by the pairwise formula of Chan, Golub and LeVeque.
#[derive(Clone, Copy)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    squared_deviations: f64,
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
        }
    }

    /// The sample variance of a single value is undefined.
    fn variance(self, is_sample: bool) -> Option<f64> {
        let degrees_of_freedom = if is_sample { self.count - 1.0 } else { self.count };
        (degrees_of_freedom > 0.0).then(|| self.squared_deviations / degrees_of_freedom)
    }
}
