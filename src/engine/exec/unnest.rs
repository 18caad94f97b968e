//! Unnest: makes a row of each element of an array.
//!
//! DataFusion's unnest is not used, because it reaches only top-level lists, gives no position, and makes a single
//! batch however large the result is.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, NullArray, RecordBatch, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};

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
    /// A column that is neither an array nor a map has no offsets: each value is its own only element.
    offsets: Option<OffsetBuffer<i32>>,
    nulls: Option<NullBuffer>,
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
        let nulls = array.logical_nulls();
        Ok(match arrays::elements(&array) {
            Some((offsets, elements)) => Self { offsets: Some(offsets.clone()), nulls, elements },
            None => Self { offsets: None, nulls, elements: array.clone() },
        })
    }

    /// The indices of a row's elements.
    #[inline]
    fn range(&self, row: usize) -> Range<usize> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return 0..0;
        }
        match &self.offsets {
            Some(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            None => row..row + 1,
        }
    }

    /// The index of the element at `position` in a row's list, if the list is that long.
    #[inline]
    fn element_index(&self, row: u32, position: u32) -> Option<u32> {
        let range = self.range(row as usize);
        let index = range.start + position as usize;
        (index < range.end).then_some(index as u32)
    }
}

/// The output batches for one input batch.
struct UnnestStream {
    plan: Arc<Unnest>,
    columns: Vec<NamedArray>,
    /// The column at each of the plan's paths.
    lists: Vec<ListColumn>,
    /// For each input row, how many values are repeated in each of its output rows.
    weights: Vec<usize>,
    /// The input row and the position in its lists where the next batch starts, or `None` after the last batch.
    cursor: Option<(usize, usize)>,
}

impl UnnestStream {
    fn new(plan: Arc<Unnest>, batch: &RecordBatch, stats: &StatsCollector) -> Result<Self> {
        let columns = arrays::columns(batch);
        let row_count = batch.num_rows();
        let mut lists = Vec::new();
        for path in &plan.paths {
            let list = ListColumn::at_path(&columns, path, row_count)?;
            let empty_rows = (0..row_count).filter(|row| list.range(*row).is_empty()).count() as u64;
            if empty_rows > 0 {
                let name = HiddenColumn::display_name(&path.join(".")).to_owned();
                stats.update(|stats| *stats.without_elements.entry(name).or_default() += empty_rows);
            }
            lists.push(list);
        }
        let paths: Vec<&[String]> = plan.paths.iter().map(Vec::as_slice).collect();
        let mut weights = vec![1; row_count];
        add_weights(&columns, &paths, &mut weights);
        Ok(Self { plan, columns, lists, weights, cursor: Some((0, 0)) })
    }

    /// Makes an output row of each input row in `parents`, with the elements at the corresponding one of `positions`.
    fn output_batch(&self, parents: Vec<u32>, positions: Vec<u32>) -> Result<RecordBatch> {
        let parents = UInt32Array::from(parents);
        let output_rows = || parents.values().iter().copied().zip(positions.iter().copied());
        let mut replacements = Vec::new();
        for (path, list) in self.plan.paths.iter().zip(&self.lists) {
            let indices = output_rows().map(|(row, position)| list.element_index(row, position)).collect();
            replacements.push((path.as_slice(), arrays::take(&list.elements, &indices)?));
        }
        let mut columns = repeat_rows(&self.columns, &parents, &replacements)?;
        if let Some(name) = &self.plan.position {
            let numbers = output_rows().map(|(row, position)| {
                let has_element = self.lists.iter().any(|list| list.element_index(row, position).is_some());
                has_element.then_some(i64::from(position) + 1)
            });
            columns.push((name.clone(), Arc::new(numbers.collect::<Int64Array>())));
        }
        arrays::batch(columns, parents.len())
    }
}

impl Iterator for UnnestStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut row, mut position) = self.cursor?;
        let min_length = usize::from(self.plan.keeps_empty);
        let mut parents = Vec::new();
        let mut positions = Vec::new();
        let mut values = 0;
        while row < self.weights.len() && parents.len() < MAX_BATCH_ROWS && values < MAX_BATCH_VALUES {
            let length = self.lists.iter().map(|list| list.range(row).len()).fold(min_length, usize::max);
            let room = (MAX_BATCH_ROWS - parents.len()).min((MAX_BATCH_VALUES - values).div_ceil(self.weights[row]));
            let end = length.min(position + room);
            parents.extend(std::iter::repeat_n(row as u32, end - position));
            positions.extend(position as u32..end as u32);
            values += (end - position) * self.weights[row];
            if end == length {
                row += 1;
                position = 0;
            } else {
                position = end;
            }
        }
        self.cursor = (row < self.weights.len()).then_some((row, position));
        Some(self.output_batch(parents, positions))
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
