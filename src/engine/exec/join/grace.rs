//! The grace hash join, for a build side that does not fit in memory.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, concat_batches, take_record_batch};
use futures::{StreamExt, TryStreamExt, stream};

use super::build::Builder;
use super::probe::{MatchCounts, probe};
use super::{HashJoin, with_unmatched_right};
use crate::diagnostics::Result;
use crate::engine::exec::sort::sort_by_columns;
use crate::engine::exec::spill::{SpillBuffer, SpilledBatch, compact, read_all};
use crate::engine::exec::stream::{BatchStream, Stream, lazily, slices};
use crate::expr::HiddenColumn;
use crate::formats::io::chunk::Batches;
use crate::value::arrays;

const LEFT_ROW_NUMBER: HiddenColumn = HiddenColumn::Scratch("left rows");
const RIGHT_ROW_NUMBER: HiddenColumn = HiddenColumn::Scratch("right rows");
const MAX_ROUND_BYTES: usize = 32 << 20;
/// The bytes that the index takes for a row with a key of its own.
const INDEX_BYTES_PER_ROW: usize = 64;

/// A stored batch, with the number of its rows.
type Stored = (SpilledBatch, usize);

/// Partitions both sides by key, joins each pair of partitions, and restores the order by sorting on row numbers. The
/// output still has the two row number columns.
pub(super) async fn grace_hash_join(join: &HashJoin, left: BatchStream, right: BatchStream) -> Result<BatchStream> {
    let pool = join.pool.clone();
    let new_stream = left.factory();
    let of_chunks = left.chunk_factory();
    let left = with_row_numbers(left, LEFT_ROW_NUMBER)?;
    let right = with_row_numbers(right, RIGHT_ROW_NUMBER)?;
    let join =
        Arc::new(HashJoin { left_schema: left.schema.clone(), right_schema: right.schema.clone(), ..join.clone() });
    let schema = join.output_schema()?;

    // The number of partitions follows from the size of the right side, so that is stored first.
    let mut disk = SpillBuffer::new(0);
    let stored = right.batches().map(|batch| batch.and_then(|batch| Ok((batch.num_rows(), disk.store(batch)?))));
    let right: Vec<Stored> = stored.map_ok(|(rows, batch)| (batch, rows)).try_collect().await?;
    let block_bytes = join.pool.limit() / 6;
    let right_bytes: usize = right.iter().map(indexed_bytes).sum();
    let count = if join.plan.keys.is_empty() { 1 } else { right_bytes.div_ceil(block_bytes) * 2 };
    let right = new_stream(join.right_schema.clone(), read_all(right.into_iter().map(|(batch, _)| batch).collect()));

    let round_bytes = (block_bytes / 4).min(MAX_ROUND_BYTES);
    let right_partitions = partition(right, &join, count, round_bytes).await?;
    let left_partitions = partition(left, &join, count, round_bytes).await?;
    let joined = stream::iter(left_partitions.into_iter().zip(right_partitions)).flat_map({
        let schema = schema.clone();
        move |(left, right)| {
            let (of_chunks, schema) = (of_chunks.clone(), schema.clone());
            join_partition(join.clone(), left, blocks(right, block_bytes), move |it| of_chunks(schema.clone(), it))
        }
    });

    let nulls_last = SortOptions { descending: false, nulls_first: false };
    let order = [
        (schema.index_of(&LEFT_ROW_NUMBER.name())?, nulls_last),
        (schema.index_of(&RIGHT_ROW_NUMBER.name())?, nulls_last),
    ];
    Ok(sort_by_columns(new_stream(schema, joined.boxed()), &order, pool))
}

fn indexed_bytes((batch, rows): &Stored) -> usize {
    batch.bytes + rows * INDEX_BYTES_PER_ROW
}

/// Cuts a partition into blocks that fit in memory. There are several only if very many rows share a key.
fn blocks(partition: Vec<Stored>, max_bytes: usize) -> Vec<Vec<SpilledBatch>> {
    let mut blocks = Vec::new();
    let mut block = Vec::new();
    let mut bytes = 0;
    for stored in partition {
        if bytes > max_bytes {
            blocks.push(std::mem::take(&mut block));
            bytes = 0;
        }
        bytes += indexed_bytes(&stored);
        block.push(stored.0);
    }
    blocks.push(block);
    blocks
}

/// A block nested loop join: all the left rows probe each block of right rows in turn.
fn join_partition(
    join: Arc<HashJoin>,
    left: Vec<Stored>,
    blocks: Vec<Vec<SpilledBatch>>,
    of_chunks: impl Fn(Vec<Batches>) -> BatchStream + Send + 'static,
) -> Stream<RecordBatch> {
    let left: Vec<_> = left.into_iter().map(|(batch, rows)| (Arc::new(batch), MatchCounts::new(rows))).collect();
    let last = blocks.len() - 1;
    let joined = stream::iter(blocks).enumerate().map(move |(index, block)| -> Result<_> {
        let mut builder = Builder::new(&join)?;
        for batch in block {
            let batch = batch.read()?;
            builder.push(&join.keys(&batch)?, batch)?;
        }
        let build_side = builder.finish(index == last)?;
        let probes = left.iter().cloned().map(|(batch, counts)| {
            let build_side = build_side.clone();
            lazily(move || Ok(probe(build_side, batch.peek()?, counts)))
        });
        Ok(with_unmatched_right(of_chunks(probes.collect()), build_side).batches())
    });
    joined.try_flatten().boxed()
}

/// Adds the row number as the first column, since the keys must stay last.
fn with_row_numbers(input: BatchStream, column: HiddenColumn) -> Result<BatchStream> {
    let mut indices: Vec<usize> = (0..=input.schema.fields().len()).collect();
    indices.rotate_right(1);
    input.numbered(column.name())?.map(move |batch| Ok(batch.project(&indices)?))
}

/// Writes the rows to disk in partitions, by the hash of their keys. It works on `round_bytes` of input at a time,
/// because a single batch would give each partition only a few rows.
async fn partition(
    input: BatchStream,
    join: &HashJoin,
    partition_count: usize,
    round_bytes: usize,
) -> Result<Vec<Vec<Stored>>> {
    let schema = input.schema.clone();
    let mut batches = input.compute(|batch| compact(&batch)).fuse();
    let mut buffer = SpillBuffer::new(0);
    let mut partitions: Vec<Vec<Stored>> = (0..partition_count).map(|_| Vec::new()).collect();
    while !batches.is_done() {
        let mut round = Vec::new();
        let mut bytes = 0;
        while bytes < round_bytes
            && let Some(batch) = batches.try_next().await?
        {
            bytes += arrays::bytes(&batch);
            round.push(batch);
        }
        let batch = concat_batches(&schema, &round)?;
        drop(round);

        let keys = join.keys(&batch)?;
        let nulls = keys.nulls();
        let mut rows_by_partition = vec![Vec::new(); partition_count];
        for row in 0..batch.num_rows() {
            // Null keys match nothing and may be most of the rows, so they are spread evenly.
            let hash =
                if nulls.as_ref().is_some_and(|it| it.is_null(row)) { row } else { keys.hashes[row] as u32 as usize };
            rows_by_partition[hash % partition_count].push(row as u32);
        }
        for (partition, rows) in partitions.iter_mut().zip(rows_by_partition) {
            if rows.is_empty() {
                continue;
            }
            for batch in slices(take_record_batch(&batch, &UInt32Array::from(rows))?) {
                let batch = batch?;
                let rows = batch.num_rows();
                partition.push((buffer.store(batch)?, rows));
            }
        }
    }
    Ok(partitions)
}
