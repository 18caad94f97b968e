//! Window functions, computed by sorting.
//!
//! Only the keys and the arguments are sorted, by partition and order, and only one partition at a time need fit in
//! memory. The results are then sorted back by row number and appended to the rows that they belong to.
//!
//! DataFusion's windows are not used, because they reserve no memory and slide a sum by subtracting, which loses digits.

mod carry;
mod distances;
mod frames;
mod functions;

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::compute::{SortOptions, concat_batches};
use futures::{StreamExt, TryStreamExt, stream};

use super::memory::MemoryPool;
use super::operators::{project, select};
use super::sort::sort_by_columns;
use super::spill::compact;
use super::stream::{BatchStream, Stream, slices};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::expr::{Expr, HiddenColumn};
use crate::plan::{Window, WindowFrame};
use crate::value::index::Keys;
use crate::value::{arrays, float};
use distances::Distances;
use frames::Frames;

const ORDINAL: &str = "ordinal";
/// The bytes that a row's peer groups and results take while its partition is computed.
const WORKING_BYTES_PER_ROW: usize = 64;

pub fn window(
    pool: MemoryPool,
    input: BatchStream,
    plan: &Window,
    eval_context: EvalContext,
    memory: usize,
) -> Result<BatchStream> {
    if carry::applies_to(plan) {
        return carry::carry_down(input, plan, eval_context);
    }
    let mut readers = input.shared(2);
    let rows = readers.remove(0).read_ahead(memory);
    let stats = eval_context.stats.clone();
    let arguments = keys_and_arguments(readers.remove(0), plan, eval_context)?;

    let mut sort_keys = Vec::new();
    for _ in &plan.partition {
        sort_keys.push((sort_keys.len(), SortOptions::default()));
    }
    for key in &plan.order {
        sort_keys.push((sort_keys.len(), SortOptions::new(key.descending, key.nulls_first)));
    }
    let sorted = sort_by_columns(arguments, &sort_keys, pool.clone());

    let schema = sorted.schema.clone();
    let partitions = sorted.transform(schema, |batches| whole_partitions(batches, plan.partition.len(), memory));
    let plan = plan.clone();
    let results = partitions.flat_map(move |batch| match compute(&plan, &batch, &stats) {
        Ok(results) => slices(results),
        Err(error) => Box::new(std::iter::once(Err(error))),
    })?;
    let results_in_input_order = sort_by_columns(results, &[(0, SortOptions::default())], pool);
    append_results(rows, results_in_input_order)
}

/// Computes the partition keys, the order keys, each function's argument and the row number, in that order.
fn keys_and_arguments(input: BatchStream, plan: &Window, eval_context: EvalContext) -> Result<BatchStream> {
    let mut columns = Vec::new();
    for key in plan.partition.iter().chain(plan.order.iter().map(|key| &key.value)) {
        columns.push((HiddenColumn::Scratch(&format!("key {}", columns.len() + 1)).name(), key.clone()));
    }
    let key_count = columns.len();
    for column in &plan.columns {
        let name =
            HiddenColumn::Scratch(&format!("{}:{}", columns.len(), HiddenColumn::display_name(&column.name))).name();
        columns.push((name, column.arg.clone().unwrap_or_else(|| Expr::boolean(true))));
    }
    let projected = project(input, columns.iter(), eval_context)?;
    let projected = select(projected, columns.iter().map(|(name, _)| name.as_str()))?;
    let canonical = projected.map(move |batch| {
        let mut columns = arrays::columns(&batch);
        for (_, key) in &mut columns[..key_count] {
            *key = float::canonical(key)?;
        }
        arrays::batch(columns, batch.num_rows())
    })?;
    canonical.numbered(ORDINAL.into())
}

/// Splits `rows` into runs of consecutive rows with equal keys.
fn equal_runs(keys: &Keys, rows: Range<usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = rows.start;
    for end in rows.start + 1..=rows.end {
        if end == rows.end || keys.bytes(end) != keys.bytes(end - 1) {
            runs.push(start..end);
            start = end;
        }
    }
    runs
}

/// Regroups sorted batches so that no partition spans two of them. The first `key_count` columns are the partition keys.
fn whole_partitions(batches: Stream<RecordBatch>, key_count: usize, memory: usize) -> Stream<RecordBatch> {
    let mut buffer = PartitionBuffer { key_count, memory, pending: Vec::new(), pending_bytes: 0 };
    let batches_then_end = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
    let regrouped = batches_then_end.map(move |batch| match batch? {
        Some(batch) => buffer.push(&batch),
        None => buffer.flush(),
    });
    regrouped.try_filter_map(|batch| std::future::ready(Ok(batch))).boxed()
}

/// Holds back the last partition of each batch, since the next batch may continue it.
struct PartitionBuffer {
    key_count: usize,
    memory: usize,
    pending: Vec<RecordBatch>,
    pending_bytes: usize,
}

impl PartitionBuffer {
    /// Adds a batch, and returns the partitions that are now known to be complete.
    fn push(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let keys = Keys::of(&batch.columns()[..self.key_count])?;
        let last_partition = equal_runs(&keys, 0..batch.num_rows()).pop().unwrap_or_default();
        let mut complete = None;
        if last_partition.start > 0 {
            self.pending.push(batch.slice(0, last_partition.start));
            complete = self.flush()?;
        }
        let incomplete = compact(&batch.slice(last_partition.start, last_partition.len()))?;
        self.pending_bytes += incomplete.get_array_memory_size() + incomplete.num_rows() * WORKING_BYTES_PER_ROW;
        self.pending.push(incomplete);
        if self.pending_bytes > self.memory {
            return Err(Error::out_of_memory().prefixed("all the rows of a partition must fit in memory"));
        }
        Ok(complete)
    }

    fn flush(&mut self) -> Result<Option<RecordBatch>> {
        let pending = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        let Some(first) = pending.first() else { return Ok(None) };
        Ok(Some(concat_batches(first.schema_ref(), &pending)?))
    }
}

/// Computes the window's columns for a batch of whole partitions. The first column of the result is the row number.
fn compute(plan: &Window, batch: &RecordBatch, stats: &StatsCollector) -> Result<RecordBatch> {
    let (partition_columns, rest) = batch.columns().split_at(plan.partition.len());
    let (order_columns, arguments) = rest.split_at(plan.order.len());
    let order_keys = Keys::of(order_columns)?;
    let mut partitions = Vec::new();
    for rows in equal_runs(&Keys::of(partition_columns)?, 0..batch.num_rows()) {
        partitions.push(equal_runs(&order_keys, rows));
    }
    let distances = match plan.frame {
        WindowFrame::Range(..) => Some(Distances::new(&order_columns[0], plan.order[0].descending)),
        WindowFrame::Default | WindowFrame::Rows(..) => None,
    };
    let frames = Frames { partitions: &partitions, frame: plan.frame, distances };

    let mut columns = vec![(String::new(), batch[ORDINAL].clone())];
    for (column, values) in plan.columns.iter().zip(arguments) {
        let result = functions::evaluate(column, values, &frames, stats)
            .map_err(|error| error.prefixed(HiddenColumn::display_name(&column.name)))?;
        columns.push((column.name.clone(), result));
    }
    arrays::batch(columns, batch.num_rows())
}

/// Zips two streams of the same length: appends to each row the columns of its result, except the row number.
fn append_results(rows: BatchStream, results: BatchStream) -> Result<BatchStream> {
    let append = |rows: &RecordBatch, results: &RecordBatch| {
        arrays::with_columns(rows, arrays::columns(results).into_iter().skip(1))
    };
    let no_results = RecordBatch::new_empty(results.schema.clone());
    let schema = append(&RecordBatch::new_empty(rows.schema.clone()), &no_results)?.schema();
    Ok(rows.transform(schema, |batches| {
        let state = (batches, results.batches(), no_results);
        let zipped = stream::try_unfold(state, move |(mut batches, mut results, mut buffered)| async move {
            let Some(batch) = batches.try_next().await? else { return Ok(None) };
            let row_count = batch.num_rows();
            while buffered.num_rows() < row_count {
                let more = results.try_next().await?.ok_or_else(|| Error::internal("a window lost rows"))?;
                buffered = concat_batches(more.schema_ref(), [&buffered, &more])?;
            }
            let output = append(&batch, &buffered.slice(0, row_count))?;
            let unused = buffered.slice(row_count, buffered.num_rows() - row_count);
            Ok(Some((output, (batches, results, unused))))
        });
        zipped.boxed()
    }))
}
