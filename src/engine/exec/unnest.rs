//! Unrolls arrays. DataFusion's unnest reaches only top-level lists, gives no position and makes one batch of any size.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, NullArray, RecordBatch, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::expr::HiddenColumn;
use crate::formats::io::chunk::Batches;
use crate::plan::Unnest;
use crate::value::arrays::{self, Named};

/// A batch ends when its rows, and the arrays repeated in them, come to about this many values.
const BATCH_VALUES: usize = 1 << 20;
const BATCH_ROWS: usize = 1 << 14;

pub fn step(unroll: Unnest, stats: StatsCollector) -> impl Fn(RecordBatch) -> Batches {
    let unroll = Arc::new(unroll);
    move |batch| match Unrolling::new(unroll.clone(), &batch, &stats) {
        Ok(unrolling) => Box::new(unrolling),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// One of the arrays being unrolled.
struct Lists {
    /// Without them, each value is its own only element.
    offsets: Option<OffsetBuffer<i32>>,
    nulls: Option<NullBuffer>,
    elements: ArrayRef,
}

impl Lists {
    fn at(columns: &[Named], path: &[String], rows: usize) -> Result<Self> {
        let mut found = columns.iter().find(|(name, _)| *name == path[0]).map(|(_, column)| column.clone());
        for name in &path[1..] {
            found = found
                .as_ref()
                .and_then(|parent| parent.as_struct_opt())
                .map_or(Ok(None), |parent| arrays::child(parent, name))?;
        }
        let array = found.unwrap_or_else(|| Arc::new(NullArray::new(rows)));
        let (offsets, elements) = arrays::elements(&array)
            .map_or((None, array.clone()), |(offsets, elements)| (Some(offsets.clone()), elements));
        Ok(Self { offsets, nulls: array.logical_nulls(), elements })
    }

    /// The place of a row's first element, and how many it has.
    #[inline]
    fn span(&self, row: usize) -> (usize, usize) {
        match &self.offsets {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => (0, 0),
            Some(offsets) => (offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize),
            None => (row, 1),
        }
    }
}

struct Unrolling {
    unroll: Arc<Unnest>,
    columns: Vec<Named>,
    lists: Vec<Lists>,
    /// How many values each row repeats for each of its elements.
    weights: Vec<usize>,
    /// The next row and element; `None` after the last batch.
    next: Option<(usize, usize)>,
}

impl Unrolling {
    fn new(unroll: Arc<Unnest>, batch: &RecordBatch, stats: &StatsCollector) -> Result<Self> {
        let (columns, rows) = (arrays::columns(batch), batch.num_rows());
        let lists: Vec<Lists> =
            unroll.paths.iter().map(|path| Lists::at(&columns, path, rows)).collect::<Result<_>>()?;
        for (path, lists) in unroll.paths.iter().zip(&lists) {
            let empty = (0..rows).filter(|row| lists.span(*row).1 == 0).count() as u64;
            if empty > 0 {
                stats.update(|stats| {
                    *stats.without_elements.entry(HiddenColumn::display_name(&path.join(".")).into()).or_default() +=
                        empty
                });
            }
        }
        let mut weights = vec![1; rows];
        weigh(&columns, &unroll.paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut weights);
        Ok(Self { unroll, columns, lists, weights, next: Some((0, 0)) })
    }

    fn batch(&self, parents: Vec<u32>, positions: Vec<u32>) -> Result<RecordBatch> {
        let pairs = || parents.iter().zip(&positions).map(|(row, position)| (*row as usize, *position as usize));
        let place = |lists: &Lists, (row, position)| {
            Some(lists.span(row)).filter(|span| position < span.1).map(|span| (span.0 + position) as u32)
        };
        let mut replaced = Vec::new();
        for (path, lists) in self.unroll.paths.iter().zip(&self.lists) {
            replaced.push((
                path.as_slice(),
                arrays::take(&lists.elements, &pairs().map(|pair| place(lists, pair)).collect())?,
            ));
        }
        let numbers = self.unroll.position.as_ref().map(|name| {
            let number = |pair: (usize, usize)| {
                self.lists.iter().find_map(|lists| place(lists, pair)).map(|_| pair.1 as i64 + 1)
            };
            (name.clone(), Arc::new(pairs().map(number).collect::<Int64Array>()) as ArrayRef)
        });
        let parents = UInt32Array::from(parents);
        let mut columns = repeat(&self.columns, &parents, &replaced)?;
        columns.extend(numbers);
        arrays::batch(columns, parents.len())
    }
}

impl Iterator for Unrolling {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut row, mut position) = self.next?;
        let (mut parents, mut positions, mut values) = (Vec::new(), Vec::new(), 0);
        while row < self.weights.len() && parents.len() < BATCH_ROWS && values < BATCH_VALUES {
            let count =
                self.lists.iter().map(|lists| lists.span(row).1).max().unwrap_or(0).max(self.unroll.keeps_empty.into());
            let room = (BATCH_ROWS - parents.len()).min((BATCH_VALUES - values).div_ceil(self.weights[row]));
            let end = count.min(position + room);
            parents.extend(std::iter::repeat_n(row as u32, end - position));
            positions.extend(position as u32..end as u32);
            values += (end - position) * self.weights[row];
            (row, position) = if end == count { (row + 1, 0) } else { (row, end) };
        }
        self.next = (row < self.weights.len()).then_some((row, position));
        Some(self.batch(parents, positions))
    }
}

/// The rest of each path that starts with `name`.
fn below<'p>(path: &'p [String], name: &str) -> Option<&'p [String]> {
    path.split_first().filter(|(first, _)| *first == name).map(|(_, rest)| rest)
}

/// Adds to each row's weight the values in it that are not being unrolled.
fn weigh(columns: &[Named], unrolled: &[&[String]], weights: &mut [usize]) {
    let mut plain_columns = 0;
    for (name, column) in columns {
        let inner: Vec<&[String]> = unrolled.iter().filter_map(|path| below(path, name)).collect();
        if inner.iter().any(|rest| rest.is_empty()) {
            continue;
        }
        match column.as_struct_opt() {
            Some(fields) => weigh(&arrays::struct_columns(fields), &inner, weights),
            None if column.data_type().is_nested() => {
                weights.iter_mut().enumerate().for_each(|(row, weight)| *weight += values_in(column, row..row + 1))
            }
            None => plain_columns += 1,
        }
    }
    weights.iter_mut().for_each(|weight| *weight += plain_columns);
}

fn values_in(array: &dyn Array, rows: std::ops::Range<usize>) -> usize {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    rows.len()
        + match (array.as_list_opt::<i32>(), array.as_map_opt(), array.as_struct_opt()) {
            (Some(lists), ..) => values_in(lists.values(), span(lists.value_offsets())),
            (_, Some(maps), _) => values_in(maps.entries(), span(maps.value_offsets())),
            (.., Some(fields)) => fields.columns().iter().map(|field| values_in(field, rows.clone())).sum(),
            _ => 0,
        }
}

/// Each column at the parents' rows, with the elements in place of their arrays.
fn repeat(columns: &[Named], parents: &UInt32Array, replaced: &[(&[String], ArrayRef)]) -> Result<Vec<Named>> {
    let repeated = columns.iter().map(|(name, column)| {
        let inner: Vec<_> =
            replaced.iter().filter_map(|(path, elements)| Some((below(path, name)?, elements.clone()))).collect();
        let array = match (inner.iter().find(|(rest, _)| rest.is_empty()), column.as_struct_opt()) {
            (Some((_, elements)), _) => elements.clone(),
            (None, Some(fields)) if !inner.is_empty() => {
                let nulls = fields
                    .nulls()
                    .map(|nulls| parents.values().iter().map(|row| nulls.is_valid(*row as usize)).collect());
                arrays::structs(repeat(&arrays::struct_columns(fields), parents, &inner)?, nulls, parents.len())?
            }
            _ => arrays::take(column, parents)?,
        };
        Ok((name.clone(), array))
    });
    repeated.collect()
}
