//! Unnest: makes a row of each element of an array.
//!
//! The output rows of a batch are numbered first, so that any stretch of them can be made without a branch for each.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, NullArray, RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::expr::HiddenColumn;
use crate::formats::io::chunk::Batches;
use crate::plan::Unnest;
use crate::value::arrays::{self, NamedArray};

/// An output batch ends when its rows, with the arrays that are repeated in them, hold about this many values.
const MAX_BATCH_VALUES: usize = 1 << 20;
const MAX_BATCH_ROWS: usize = 1 << 14;

/// Returns the function that unnests one batch.
pub fn step(plan: Unnest, stats: StatsCollector) -> impl Fn(RecordBatch) -> Batches {
    let plan = Arc::new(plan);
    move |batch| match UnnestStream::new(plan.clone(), &batch, &stats) {
        Ok(batches) => Box::new(batches),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// One of the columns being unnested, seen as a list in each row.
struct ListColumn {
    /// The index of each row's first element, and lastly the end of the last row's.
    starts: Vec<u32>,
    /// A null has no elements. Any other value that is neither an array nor a map is its own only element.
    lengths: Vec<u32>,
    elements: ArrayRef,
}

impl ListColumn {
    /// The column at `path`. A path that does not exist is null in every row.
    fn at_path(columns: &[NamedArray], path: &[String], row_count: usize) -> Result<Self> {
        let mut array = columns.iter().find(|(name, _)| *name == path[0]).map(|(_, column)| column.clone());
        for name in &path[1..] {
            array = match array.as_ref().and_then(|parent| parent.as_struct_opt()) {
                Some(parent) => arrays::child(parent, name)?,
                None => None,
            };
        }
        let array = array.unwrap_or_else(|| Arc::new(NullArray::new(row_count)));
        let (starts, elements): (Vec<u32>, _) = match arrays::elements(&array) {
            Some((offsets, elements)) => (offsets.iter().map(|offset| *offset as u32).collect(), elements),
            None => ((0..=row_count as u32).collect(), array.clone()),
        };
        let mut lengths: Vec<u32> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if let Some(nulls) = array.logical_nulls() {
            for row in (!nulls.inner()).set_indices() {
                lengths[row] = 0;
            }
        }
        Ok(Self { starts, lengths, elements })
    }

    /// Whether the output rows are just its elements, one after another.
    fn is_aligned(&self, lengths: &[u32]) -> bool {
        let total: u32 = lengths.iter().fold(0, |total, length| total.wrapping_add(*length));
        self.lengths == lengths && total == self.starts[lengths.len()] - self.starts[0]
    }

    /// Whether the list in each of the rows `parents` has an element at the corresponding one of `positions`.
    fn has_elements(&self, parents: &[u32], positions: &[u32]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(parents.len(), |index| positions[index] < self.lengths[parents[index] as usize])
    }

    fn take(&self, parents: &[u32], positions: &[u32]) -> Result<ArrayRef> {
        let last = (self.elements.len() as u32).saturating_sub(1);
        let index = |(row, position): (&u32, &u32)| (self.starts[*row as usize] + position).min(last);
        let nulls = Some(NullBuffer::new(self.has_elements(parents, positions))).filter(|it| it.null_count() > 0);
        arrays::take(&self.elements, &UInt32Array::new(parents.iter().zip(positions).map(index).collect(), nulls))
    }
}

/// The output batches for one input batch.
struct UnnestStream {
    plan: Arc<Unnest>,
    columns: Vec<NamedArray>,
    /// The column at each of the plan's paths, and whether it [is aligned](ListColumn::is_aligned).
    lists: Vec<(ListColumn, bool)>,
    /// For each input row, the number of output rows before its own, and lastly the number of all.
    rows_before: Vec<usize>,
    /// The same for the values that are repeated in those rows.
    values_before: Vec<usize>,
    /// The output row where the next batch starts, or `None` after the last batch.
    cursor: Option<usize>,
}

fn running_totals(counts: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
    let mut totals = vec![0; counts.len() + 1];
    let mut total = 0;
    for (slot, count) in totals[1..].iter_mut().zip(counts) {
        total += count;
        *slot = total;
    }
    totals
}

/// The last index at which a running total is at most `total`.
fn index_at(totals: &[usize], total: usize) -> usize {
    totals.partition_point(|before| *before <= total) - 1
}

impl UnnestStream {
    fn new(plan: Arc<Unnest>, batch: &RecordBatch, stats: &StatsCollector) -> Result<Self> {
        let columns = arrays::columns(batch);
        let row_count = batch.num_rows();
        let mut lengths = vec![u32::from(plan.keeps_empty); row_count];
        let mut lists = Vec::new();
        for path in &plan.paths {
            let list = ListColumn::at_path(&columns, path, row_count)?;
            let empty_rows = list.lengths.iter().filter(|length| **length == 0).count() as u64;
            if empty_rows > 0 {
                let name = HiddenColumn::display_name(&path.join(".")).to_owned();
                stats.update(|stats| *stats.without_elements.entry(name).or_default() += empty_rows);
            }
            for (longest, length) in lengths.iter_mut().zip(&list.lengths) {
                *longest = (*longest).max(*length);
            }
            lists.push((list, false));
        }
        for (list, is_aligned) in &mut lists {
            *is_aligned = list.is_aligned(&lengths);
        }
        let paths: Vec<&[String]> = plan.paths.iter().map(Vec::as_slice).collect();
        let mut weights = vec![1; row_count];
        add_weights(&columns, &paths, &mut weights);
        let rows_before = running_totals(lengths.iter().map(|length| *length as usize));
        let values_before =
            running_totals(lengths.iter().zip(weights).map(|(length, weight)| *length as usize * weight));
        Ok(Self { plan, columns, lists, rows_before, values_before, cursor: Some(0) })
    }

    fn row_count(&self) -> usize {
        self.rows_before[self.rows_before.len() - 1]
    }

    /// The end of the batch that starts at the output row `start`.
    fn batch_end(&self, start: usize) -> usize {
        let Self { rows_before, values_before, .. } = self;
        let end = self.row_count().min(start + MAX_BATCH_ROWS);
        if start == end {
            return end;
        }
        let weight =
            |row: usize| (values_before[row + 1] - values_before[row]) / (rows_before[row + 1] - rows_before[row]);
        let first = index_at(rows_before, start);
        let max_values = values_before[first] + (start - rows_before[first]) * weight(first) + MAX_BATCH_VALUES;
        let last = index_at(values_before, max_values);
        if last + 1 == values_before.len() {
            return end;
        }
        end.min(rows_before[last] + (max_values - values_before[last]).div_ceil(weight(last)))
    }

    /// The input row of each of some output rows: a mark where each input row begins, and then a prefix sum.
    fn parents(&self, rows: &Range<usize>) -> Vec<u32> {
        let first = index_at(&self.rows_before, rows.start);
        let mut parents = vec![0; rows.len()];
        for start in self.rows_before[first + 1..].iter().take_while(|start| **start < rows.end) {
            parents[start - rows.start] += 1;
        }
        let mut row = first as u32;
        for parent in &mut parents {
            row += *parent;
            *parent = row;
        }
        parents
    }

    fn output_batch(&self, rows: Range<usize>) -> Result<RecordBatch> {
        let parents = self.parents(&rows);
        let positions = LazyCell::new(|| {
            let position = |(parent, row): (&u32, usize)| (row - self.rows_before[*parent as usize]) as u32;
            parents.iter().zip(rows.clone()).map(position).collect::<Vec<u32>>()
        });
        let mut replacements = Vec::new();
        for (path, (list, is_aligned)) in self.plan.paths.iter().zip(&self.lists) {
            let elements = if *is_aligned {
                list.elements.slice(list.starts[0] as usize + rows.start, rows.len())
            } else {
                list.take(&parents, &positions)?
            };
            replacements.push((path.as_slice(), elements));
        }
        let numbers = self.plan.position.as_ref().map(|name| {
            let in_each = self.lists.iter().map(|(list, _)| list.has_elements(&parents, &positions));
            let in_any = in_each.fold(BooleanBuffer::new_unset(rows.len()), |any, own| &any | &own);
            let numbers = positions.iter().map(|position| i64::from(*position) + 1).collect();
            (name.clone(), Arc::new(Int64Array::new(numbers, Some(in_any.into()))) as ArrayRef)
        });
        drop(positions);
        let mut columns = repeat_rows(&self.columns, &parents.into(), &replacements)?;
        columns.extend(numbers);
        arrays::batch(columns, rows.len())
    }
}

impl Iterator for UnnestStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.cursor?;
        let end = self.batch_end(start);
        self.cursor = (end < self.row_count()).then_some(end);
        Some(self.output_batch(start..end))
    }
}

/// The rest of `path`, if it starts with `name`.
fn strip_first<'p>(path: &'p [String], name: &str) -> Option<&'p [String]> {
    let (first, rest) = path.split_first()?;
    (first == name).then_some(rest)
}

/// Adds to each row's weight the number of its values that lie outside the `unnested` paths.
fn add_weights(columns: &[NamedArray], unnested: &[&[String]], weights: &mut [usize]) {
    let mut scalar_columns = 0;
    for (name, column) in columns {
        let inner_paths: Vec<&[String]> = unnested.iter().filter_map(|path| strip_first(path, name)).collect();
        if inner_paths.iter().any(|path| path.is_empty()) {
            continue;
        }
        if let Some(fields) = column.as_struct_opt() {
            add_weights(&arrays::struct_columns(fields), &inner_paths, weights);
        } else if column.data_type().is_nested() {
            for (row, weight) in weights.iter_mut().enumerate() {
                *weight += count_values(column, row..row + 1);
            }
        } else {
            scalar_columns += 1;
        }
    }
    for weight in weights {
        *weight += scalar_columns;
    }
}

/// Counts the values in some rows of an array, at every depth.
fn count_values(array: &dyn Array, rows: Range<usize>) -> usize {
    let element_range = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let nested_values = if let Some(lists) = array.as_list_opt::<i32>() {
        count_values(lists.values(), element_range(lists.value_offsets()))
    } else if let Some(maps) = array.as_map_opt() {
        count_values(maps.entries(), element_range(maps.value_offsets()))
    } else if let Some(fields) = array.as_struct_opt() {
        fields.columns().iter().map(|field| count_values(field, rows.clone())).sum()
    } else {
        0
    };
    rows.len() + nested_values
}

/// Takes the rows `parents` of each column. The array at each path in `replacements` is replaced by the given elements.
fn repeat_rows(
    columns: &[NamedArray],
    parents: &UInt32Array,
    replacements: &[(&[String], ArrayRef)],
) -> Result<Vec<NamedArray>> {
    let mut repeated = Vec::new();
    for (name, column) in columns {
        let inner: Vec<_> = replacements
            .iter()
            .filter_map(|(path, elements)| Some((strip_first(path, name)?, elements.clone())))
            .collect();
        let array = if let Some((_, elements)) = inner.iter().find(|(path, _)| path.is_empty()) {
            elements.clone()
        } else if !inner.is_empty()
            && let Some(fields) = column.as_struct_opt()
        {
            let nulls =
                fields.nulls().map(|nulls| parents.values().iter().map(|row| nulls.is_valid(*row as usize)).collect());
            arrays::structs(repeat_rows(&arrays::struct_columns(fields), parents, &inner)?, nulls, parents.len())?
        } else {
            arrays::take(column, parents)?
        };
        repeated.push((name.clone(), array));
    }
    Ok(repeated)
}
