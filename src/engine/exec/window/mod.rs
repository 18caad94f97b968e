//! Windows. Only the columns that one reads are sorted and held; its results are then put back beside their rows.
//!
//! DataFusion's windows are not used, since they slide a sum by subtracting, which loses digits, and reserve no memory.

pub mod distances;
pub mod frames;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{SortOptions, concat_batches};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, stream};

use super::operators::{only, project};
use super::session::{self, ORDINAL};
use super::stream::{BatchStream, Stream};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::expr::{Expr, HiddenColumn};
use crate::plan::{Window, WindowFrame};
use crate::value::index::Keys;
use crate::value::{arrays, float};
use distances::Distances;
use frames::{Places, evaluate};

const BATCH_ROWS: usize = 8192;
/// What a row's places and results take while its partition is worked on.
const WORKING_BYTES_A_ROW: usize = 64;

pub fn window(
    session: SessionContext,
    rows: BatchStream,
    step: &Window,
    eval_context: EvalContext,
    memory: usize,
) -> Result<BatchStream> {
    let mut copies = rows.shared(2);
    let (rows, copy) = (copies.remove(0).read_ahead(memory), copies.remove(0));

    let stats = eval_context.stats.clone();
    let mut read = Vec::new();
    for key in step.partition.iter().chain(step.order.iter().map(|key| &key.value)) {
        read.push((HiddenColumn::Scratch(&format!("key {}", read.len() + 1)).name(), key.clone()));
    }
    let key_count = read.len();
    for column in &step.columns {
        let name =
            HiddenColumn::Scratch(&format!("{}:{}", read.len(), HiddenColumn::display_name(&column.name))).name();
        read.push((name, column.of.clone().unwrap_or_else(|| Expr::boolean(true))));
    }
    let prune = only(project(copy, read.iter(), eval_context)?, read.iter().map(|(name, _)| name.as_str()))?
        .map(move |batch| {
            let mut columns = arrays::columns(&batch);
            for (_, key) in &mut columns[..key_count] {
                *key = float::canonical(key)?;
            }
            arrays::batch(columns, batch.num_rows())
        })?
        .numbered(ORDINAL.into())?;
    let options = step
        .partition
        .iter()
        .map(|_| SortOptions::default())
        .chain(step.order.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)));
    let sorted = session::sort(session.clone(), prune, &options.enumerate().collect::<Vec<_>>())?;

    let (schema, keys, step) = (sorted.schema.clone(), step.partition.len(), Arc::new(step.clone()));
    let results =
        sorted.through(schema, |batches| whole_partitions(batches, keys, memory)).flat_map(
            move |batch| match results(&step, &batch, &stats) {
                Ok(all) => Box::new(
                    (0..all.num_rows().max(1))
                        .step_by(BATCH_ROWS)
                        .map(move |start| Ok(all.slice(start, BATCH_ROWS.min(all.num_rows() - start)))),
                ),
                Err(error) => Box::new(std::iter::once(Err(error))),
            },
        )?;
    beside(rows, session::sort(session, results, &[(0, SortOptions::default())])?)
}

/// The stretches of `within` that have one key.
fn runs(keys: &Keys, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = within.start;
    let ends = (within.start + 1..=within.end)
        .filter(move |end| *end == within.end || keys.bytes(*end) != keys.bytes(end - 1));
    ends.map(move |end| std::mem::replace(&mut start, end)..end)
}

/// Batches that end where a partition does.
fn whole_partitions(batches: Stream<RecordBatch>, keys: usize, memory: usize) -> Stream<RecordBatch> {
    let (mut pending, mut bytes): (Vec<RecordBatch>, _) = (Vec::new(), 0);
    let joined =
        |parts: Vec<RecordBatch>| parts.first().map(|first| concat_batches(first.schema_ref(), &parts)).transpose();
    let cut = batches.map_ok(Some).chain(stream::iter([Ok(None)])).map(move |batch| {
        let Some(batch) = batch? else { return Ok(joined(std::mem::take(&mut pending))?) };
        let last = runs(&Keys::of(&batch.columns()[..keys])?, 0..batch.num_rows()).last().unwrap_or_default();
        let mut whole = Vec::new();
        if last.start > 0 {
            whole.extend(pending.drain(..).chain([batch.slice(0, last.start)]));
            bytes = 0;
        }
        pending.push(super::spill::compact(&batch.slice(last.start, last.len()))?);
        bytes += pending[pending.len() - 1].get_array_memory_size() + last.len() * WORKING_BYTES_A_ROW;
        if bytes > memory {
            return Err(Error::out_of_memory().prefixed("a partition's rows are held at once"));
        }
        Ok(joined(whole)?)
    });
    cut.try_filter_map(|batch| std::future::ready(Ok(batch))).boxed()
}

/// Each row's number and its results.
fn results(step: &Window, rows: &RecordBatch, stats: &StatsCollector) -> Result<RecordBatch> {
    let (partition, rest) = rows.columns().split_at(step.partition.len());
    let (order, arguments) = rest.split_at(step.order.len());
    let (partition_keys, order_keys) = (Keys::of(partition)?, Keys::of(order)?);
    let partitions: Vec<Vec<_>> =
        runs(&partition_keys, 0..rows.num_rows()).map(|partition| runs(&order_keys, partition).collect()).collect();
    let distances = match step.frame {
        WindowFrame::Range(..) => Some(Distances::new(&order[0], step.order[0].descending)),
        _ => None,
    };
    let places = Places { partitions: &partitions, frame: step.frame, distances };
    let columns = step.columns.iter().zip(arguments).map(|(column, values)| {
        let computed = evaluate(column, values, &places, stats);
        Ok((column.name.clone(), computed.map_err(|error| error.prefixed(HiddenColumn::display_name(&column.name)))?))
    });
    let numbers: ArrayRef = rows[ORDINAL].clone();
    arrays::batch(std::iter::once(Ok((String::new(), numbers))).chain(columns).collect::<Result<_>>()?, rows.num_rows())
}

/// Each row with the results at its place, but for their first column.
fn beside(rows: BatchStream, results: BatchStream) -> Result<BatchStream> {
    let with = |rows: &RecordBatch, results: &RecordBatch| {
        arrays::with_columns(rows, arrays::columns(results).into_iter().skip(1))
    };
    let spare = RecordBatch::new_empty(results.schema.clone());
    let schema = with(&RecordBatch::new_empty(rows.schema.clone()), &spare)?.schema();
    Ok(rows.through(schema, |batches| {
        let zipped = stream::try_unfold(
            (batches, results.batches(), spare),
            move |(mut batches, mut results, mut spare)| async move {
                let Some(batch) = batches.try_next().await? else { return Ok(None) };
                while spare.num_rows() < batch.num_rows() {
                    let more = results.try_next().await?.ok_or_else(|| Error::internal("a window lost rows"))?;
                    spare = concat_batches(more.schema_ref(), [&spare, &more])?;
                }
                let rest = spare.slice(batch.num_rows(), spare.num_rows() - batch.num_rows());
                Ok(Some((with(&batch, &spare.slice(0, batch.num_rows()))?, (batches, results, rest))))
            },
        );
        zipped.boxed()
    }))
}
