//! Computes a window's columns on whole partitions, in time that does not depend on the size of the frames.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal256Array, Float64Array, Int64Array, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;

use super::distances::Distances;
use crate::diagnostics::Result;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::expr::{AggregateFunction, HiddenColumn, RankingFunction};
use crate::plan::{WindowExpr, WindowFrame, WindowFunction};
use crate::value::index::Keys;
use crate::value::{arrays, cast, float};

type Span = Range<usize>;

pub struct Places<'a> {
    /// Each as its runs of rows that tie.
    pub partitions: &'a [Vec<Span>],
    pub frame: WindowFrame,
    /// For a range of values.
    pub distances: Option<Distances<'a>>,
}

/// Where a row stands.
struct Place {
    row: usize,
    ties: Span,
    /// How many runs of ties come before.
    run: usize,
    partition: Span,
}

impl Places<'_> {
    fn each(&self) -> impl Iterator<Item = Place> {
        self.partitions.iter().flat_map(|runs| {
            let partition = runs[0].start..runs[runs.len() - 1].end;
            let rows =
                runs.iter().enumerate().flat_map(|(run, ties)| ties.clone().map(move |row| (row, run, ties.clone())));
            rows.map(move |(row, run, ties)| Place { row, ties, run, partition: partition.clone() })
        })
    }

    /// Within a partition, neither end of the frame ever moves back.
    fn frame(&self, at: &Place) -> Span {
        let Range { start, end } = at.partition;
        let (from, to) = match (self.frame, &self.distances) {
            (WindowFrame::Rows(from, to), _) => {
                let moved = |by: i64| (at.row as i64).saturating_add(by).clamp(start as i64, end as i64) as usize;
                (from.map(moved), to.map(|to| moved(to.saturating_add(1))))
            }
            (WindowFrame::Range(from, to), Some(distances)) if !distances.is_measurable(at.row) => {
                (from.map(|_| at.ties.start), to.map(|_| at.ties.end))
            }
            (WindowFrame::Range(from, to), Some(distances)) => {
                let first_where = |offset: i64, is_past: fn(Ordering) -> bool| {
                    bisect(at.partition.clone(), |row| match distances.is_measurable(row) {
                        true => is_past(distances.compare(at.row, row, offset)),
                        false => row > at.row,
                    })
                };
                (from.map(|from| first_where(from, Ordering::is_ge)), to.map(|to| first_where(to, Ordering::is_gt)))
            }
            _ => (None, Some(at.ties.end)),
        };
        from.unwrap_or(start)..to.unwrap_or(end)
    }

    /// Each frame's values put together. A frame is a suffix of those that were in it when it was last built and a run of
    /// later ones, so nothing is ever taken out of a total.
    fn slide<T: Copy>(
        &self,
        value: impl Fn(usize) -> Option<T>,
        together: impl Fn(T, T) -> T,
    ) -> impl Iterator<Item = Option<T>> {
        let both = move |a: Option<T>, b: Option<T>| a.zip(b).map(|(a, b)| together(a, b)).or(a).or(b);
        let (mut suffixes, mut middle, mut end, mut later) = (Vec::new(), 0, 0, None);
        self.each().map(move |at| {
            let frame = self.frame(&at);
            if at.row == at.partition.start {
                (middle, end, later) = (frame.start, frame.start, None);
            } else if frame.start > middle {
                suffixes.clear();
                frame.clone().rev().for_each(|row| suffixes.push(both(value(row), suffixes.last().copied().flatten())));
                (middle, end, later) = (frame.end, frame.end, None);
            }
            later = (end..frame.end).fold(later, |later, row| both(later, value(row)));
            end = end.max(frame.end);
            both(middle.checked_sub(frame.start + 1).and_then(|place| suffixes[place]), later)
        })
    }
}

fn bisect(mut among: Span, is_past: impl Fn(usize) -> bool) -> usize {
    while !among.is_empty() {
        let middle = among.start.midpoint(among.end);
        among = if is_past(middle) { among.start..middle } else { middle + 1..among.end };
    }
    among.start
}

pub fn evaluate(column: &WindowExpr, values: &ArrayRef, places: &Places, stats: &StatsCollector) -> Result<ArrayRef> {
    let computed = match column.what {
        WindowFunction::Frame(reduction) => reduce(reduction, values, places)?,
        WindowFunction::Partition(placing) => place(placing, values, places)?,
    };
    if matches!(column.what, WindowFunction::Frame(AggregateFunction::Variance { sample: true })) {
        let sizes = places.slide(|row| values.is_valid(row).then_some(1), |a, b| a + b);
        let samples_of_one = sizes.filter(|size| *size == Some(1)).count();
        stats.count_nulls(HiddenColumn::user_name(&column.name), NullCause::Undefined, samples_of_one);
    }
    cast::widen(&computed, &column.ty)
}

fn place(placing: RankingFunction, values: &ArrayRef, places: &Places) -> Result<ArrayRef> {
    let from_one =
        |count: &dyn Fn(Place) -> usize| Arc::new(places.each().map(|at| count(at) as i64 + 1).collect::<Int64Array>());
    Ok(match placing {
        RankingFunction::RowNumber => from_one(&|at| at.row - at.partition.start),
        RankingFunction::Rank => from_one(&|at| at.ties.start - at.partition.start),
        RankingFunction::DenseRank => from_one(&|at| at.run),
        RankingFunction::Tile(parts) => from_one(&|at| {
            let (row, size, spare) =
                (at.row - at.partition.start, at.partition.len() / parts, at.partition.len() % parts);
            if row < spare * (size + 1) { row / (size + 1) } else { (row - spare) / size }
        }),
        RankingFunction::CumeDist => Arc::new(
            places
                .each()
                .map(|at| (at.ties.end - at.partition.start) as f64 / at.partition.len() as f64)
                .collect::<Float64Array>(),
        ),
        RankingFunction::Shift(by) => {
            let other = |at: Place| at.row.checked_add_signed(by as isize).filter(|row| at.partition.contains(row));
            arrays::take(values, &places.each().map(|at| other(at).map(|row| row as u32)).collect())?
        }
        RankingFunction::Running(reduction) => {
            let so_far =
                Places { partitions: places.partitions, frame: WindowFrame::Rows(None, Some(0)), distances: None };
            reduce(reduction, values, &so_far)?
        }
    })
}

fn reduce(reduction: AggregateFunction, values: &ArrayRef, places: &Places) -> Result<ArrayRef> {
    let nulls = values.logical_nulls();
    let present = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(row);
    let chosen = |skips_nulls: bool, keeps_first: &dyn Fn(usize, usize) -> bool| {
        let rows = places.slide(
            |row| present(row).or(Some(row).filter(|_| !skips_nulls)),
            |a, b| if keeps_first(a, b) { a } else { b },
        );
        arrays::take(values, &rows.map(|row| row.map(|row| row as u32)).collect())
    };
    let reduced: ArrayRef = match (reduction, values.as_primitive_opt::<Float64Type>()) {
        (AggregateFunction::Count, _) => Arc::new(
            places
                .slide(|row| present(row).map(|_| 1), |a, b| a + b)
                .map(|count| count.unwrap_or(0))
                .collect::<Int64Array>(),
        ),
        (AggregateFunction::Sum, Some(doubles)) => Arc::new(
            places.slide(|row| present(row).map(|row| doubles.value(row)), |a, b| a + b).collect::<Float64Array>(),
        ),
        (AggregateFunction::Sum, None) => {
            let wide = cast::for_summing(values)?;
            let sums: Decimal256Array =
                places.slide(|row| present(row).map(|row| wide.value(row)), |a, b| a + b).collect();
            Arc::new(sums.with_data_type(wide.data_type().clone()))
        }
        (AggregateFunction::Min | AggregateFunction::Max, _) => {
            let order =
                float::comparator(values, values, SortOptions::new(reduction == AggregateFunction::Max, false))?;
            chosen(true, &|a, b| order(a, b).is_le())?
        }
        (AggregateFunction::First { skip_nulls }, _) => chosen(skip_nulls, &|_, _| true)?,
        (AggregateFunction::Last { skip_nulls }, _) => chosen(skip_nulls, &|_, _| false)?,
        (AggregateFunction::Variance { sample }, doubles) => {
            let moments = places.slide(|row| Some((1.0, doubles?.value(present(row)?), 0.0)), merged_moments);
            let variance = |(count, _, squares): Moments| {
                (!sample || count > 1.0).then(|| squares / (count - f64::from(u8::from(sample))))
            };
            Arc::new(moments.map(|moments| variance(moments?)).collect::<Float64Array>())
        }
        (AggregateFunction::CountDistinct, _) => count_distinct(&Keys::of(std::slice::from_ref(values))?, places),
        (AggregateFunction::Collect, _) => {
            arrays::offset(places.each().map(|at| places.frame(&at).len()).sum())?;
            let collected = || places.each().map(|at| places.frame(&at).filter_map(present));
            let rows: UInt32Array = collected().flatten().map(|row| row as u32).collect();
            arrays::lists(
                OffsetBuffer::from_lengths(collected().map(Iterator::count)),
                arrays::take(values, &rows)?,
                None,
            )?
        }
    };
    if reduction.summed_power().is_some_and(|power| float::can_overflow(values, power)) {
        float::check_aggregates(&reduced)?;
    }
    Ok(reduced)
}

/// A count, the mean, and the sum of squared distances from it.
type Moments = (f64, f64, f64);

fn merged_moments(a: Moments, b: Moments) -> Moments {
    let (count, gap) = (a.0 + b.0, b.1 - a.1);
    (count, a.1 + gap * b.0 / count, a.2 + b.2 + gap * gap * a.0 * b.0 / count)
}

fn count_distinct(keys: &Keys, places: &Places) -> ArrayRef {
    let (mut counts, mut held): (HashMap<&[u8], usize>, _) = (HashMap::new(), 0..0);
    let count = |at: Place| {
        let frame = places.frame(&at);
        (held.end..frame.end)
            .filter(|row| !keys.has_null(*row))
            .for_each(|row| *counts.entry(keys.bytes(row)).or_default() += 1);
        for key in (held.start..frame.start).map(|row| keys.bytes(row)) {
            if let Some(count @ 2..) = counts.remove(key) {
                counts.insert(key, count - 1);
            }
        }
        held = frame;
        counts.len() as i64
    };
    Arc::new(places.each().map(count).collect::<Int64Array>())
}
