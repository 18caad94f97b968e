//! The grace hash join, for a build side that does not fit in memory.

use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::compute::{SortOptions, concat_batches, take_record_batch};
use futures::{StreamExt, TryStreamExt, stream};

use super::probe::HashJoin;
use super::{hash_join, output_schema};
use crate::diagnostics::Result;
use crate::engine::exec::memory::MemoryPool;
use crate::engine::exec::sort::sort_by_columns;
use crate::engine::exec::spill::{SpillBuffer, SpilledBatch, compact, read_all};
use crate::engine::exec::stream::BatchStream;
use crate::expr::HiddenColumn;
use crate::value::index::Keys;

const LEFT_ROW_NUMBER: HiddenColumn = HiddenColumn::Scratch("left rows");
const RIGHT_ROW_NUMBER: HiddenColumn = HiddenColumn::Scratch("right rows");
const MAX_ROUND_BYTES: usize = 32 << 20;

/// Partitions both sides by key, joins each pair of partitions, and restores the order by sorting on row numbers. The
/// output still has the two row number columns.
pub(super) async fn grace_hash_join(
    pool: MemoryPool,
    join: &HashJoin,
    left: BatchStream,
    right: BatchStream,
    partition_count: usize,
    max_build_bytes: usize,
) -> Result<BatchStream> {
    let new_stream = left.factory();
    let left = with_row_numbers(left, LEFT_ROW_NUMBER)?;
    let right = with_row_numbers(right, RIGHT_ROW_NUMBER)?;
    let right_schema = right.schema.clone();
    let join = Arc::new(HashJoin { left_schema: left.schema.clone(), ..join.clone() });
    let schema = output_schema(&join, &right_schema)?;

    let round_bytes = (max_build_bytes / 16).min(MAX_ROUND_BYTES);
    let left_partitions = partition(left, &join, partition_count, round_bytes).await?;
    let right_partitions = partition(right, &join, partition_count, round_bytes).await?;
    let joined = stream::iter(left_partitions.into_iter().zip(right_partitions)).map({
        let new_stream = new_stream.clone();
        move |(left, right)| {
            let left = new_stream(join.left_schema.clone(), read_all(left));
            hash_join(join.clone(), left, right, &right_schema, max_build_bytes).map(BatchStream::batches)
        }
    });

    let nulls_last = SortOptions { descending: false, nulls_first: false };
    let order = [
        (schema.index_of(&LEFT_ROW_NUMBER.name())?, nulls_last),
        (schema.index_of(&RIGHT_ROW_NUMBER.name())?, nulls_last),
    ];
    Ok(sort_by_columns(new_stream(schema, joined.try_flatten().boxed()), &order, pool))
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
) -> Result<Vec<Vec<SpilledBatch>>> {
    let schema = input.schema.clone();
    let mut batches = input.compute(|batch| compact(&batch)).fuse();
    let mut buffer = SpillBuffer::new(0);
    let mut partitions: Vec<Vec<SpilledBatch>> = (0..partition_count).map(|_| Vec::new()).collect();
    while !batches.is_done() {
        let mut round = Vec::new();
        let mut bytes = 0;
        while bytes < round_bytes
            && let Some(batch) = batches.try_next().await?
        {
            bytes += batch.get_array_memory_size();
            round.push(batch);
        }
        let batch = concat_batches(&schema, &round)?;
        drop(round);

        let keys = Keys::of(join.keys(&batch))?;
        let mut rows_by_partition = vec![Vec::new(); partition_count];
        for row in 0..batch.num_rows() {
            // Null keys match nothing and may be most of the rows, so they are spread evenly.
            let hash = if keys.has_null(row) { row } else { (keys.hash(row) >> 32) as usize };
            rows_by_partition[hash % partition_count].push(row as u32);
        }
        for (partition, rows) in partitions.iter_mut().zip(rows_by_partition) {
            if !rows.is_empty() {
                partition.push(buffer.store(take_record_batch(&batch, &UInt32Array::from(rows))?)?);
            }
        }
    }
    Ok(partitions)
}
