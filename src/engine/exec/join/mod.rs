//! A hash join that keeps the order of its rows and works in bounded memory.
//!
//! The right input is the build side and the left input is the probe side. If the build side fits in memory, the left
//! rows stream past it on all threads. Otherwise a grace hash join partitions both sides to disk by key, joins each pair
//! of partitions in memory, and sorts the result back into order.
//!
//! DataFusion's joins are not used, because its hash join does not spill and its merge join loses the order.

mod grace;
mod probe;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};

use super::memory::MemoryPool;
use super::operators::select;
use super::spill::{SpillBuffer, SpilledBatch, read_all};
use super::stream::BatchStream;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::expr::{Expr, HiddenColumn};
use crate::plan::Join;
use crate::value::{Projection, arrays};
use grace::grace_hash_join;
use probe::{BuildSide, Condition, HashJoin};

/// The bytes that the hash table takes for each row, besides its key.
const INDEX_BYTES_PER_ROW: usize = 40;

pub fn join(
    pool: MemoryPool,
    [left, right]: [BatchStream; 2],
    plan: &Join,
    projection: &Projection,
    eval_context: EvalContext,
    memory: usize,
) -> Result<BatchStream> {
    let left_columns = left_columns(plan, &left.schema);
    let right_columns = right_columns(plan, &right.schema, projection);
    let left = with_keys(left, left_columns, plan.keys.iter().map(|(key, _)| key), &eval_context)?;
    let right = with_keys(right, right_columns, plan.keys.iter().map(|(_, key)| key), &eval_context)?;
    let condition = match &plan.condition {
        Some(condition) => Some(compile_condition(condition, &left.schema, &right.schema, &eval_context)?),
        None => None,
    };
    let join = Arc::new(HashJoin {
        plan: plan.clone(),
        condition,
        left_schema: left.schema.clone(),
        stats: eval_context.stats,
    });
    let schema = output_schema(&join, &right.schema)?;
    let spill_threshold = memory / 8;
    let max_build_bytes = memory / 2;
    Ok(left.deferred(Some(schema.clone()), async move |left| {
        let right_schema = right.schema.clone();
        let new_stream = right.factory();
        let (build_batches, build_bytes) = buffer_build_side(right, spill_threshold).await?;
        if build_bytes <= spill_threshold || join.plan.keys.is_empty() {
            return hash_join(join, left, build_batches, &right_schema, max_build_bytes);
        }
        let right = new_stream(right_schema, read_all(build_batches));
        let partition_count = build_bytes.div_ceil(spill_threshold) * 2;
        let joined = grace_hash_join(pool, &join, left, right, partition_count, max_build_bytes).await?;
        select(joined, schema.fields().iter().map(|field| field.name().as_str()))
    }))
}

/// A column's name in the join's output, and its index in the input that it comes from.
type OutputColumn = (String, usize);

/// The left columns that no right column replaces.
fn left_columns(plan: &Join, schema: &Schema) -> Vec<OutputColumn> {
    let mut columns = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        if !plan.right_columns.contains_key(field.name()) {
            columns.push((field.name().clone(), index));
        }
    }
    columns
}

/// The right columns that the condition or a later operator reads.
fn right_columns(plan: &Join, schema: &Schema, projection: &Projection) -> Vec<OutputColumn> {
    let needed = plan.joined_projection(projection);
    let mut columns = Vec::new();
    for (output_name, input_name) in &plan.right_columns {
        if needed.field(output_name).is_some()
            && let Ok(index) = schema.index_of(input_name)
        {
            columns.push((output_name.clone(), index));
        }
    }
    columns
}

/// Selects `columns` from each batch and appends the values of `keys`.
fn with_keys<'a>(
    input: BatchStream,
    columns: Vec<OutputColumn>,
    keys: impl Iterator<Item = &'a Expr>,
    eval_context: &EvalContext,
) -> Result<BatchStream> {
    let compiler = ExprCompiler::new(input.schema.clone(), eval_context.clone());
    let mut compiled_keys = Vec::new();
    for (index, key) in keys.enumerate() {
        compiled_keys.push((HiddenColumn::Scratch(&format!("key {index}")).name(), compiler.compile(key)?));
    }
    input.map(move |batch| {
        let mut output = Vec::new();
        for (name, index) in &columns {
            output.push((name.clone(), batch.column(*index).clone()));
        }
        for (name, key) in &compiled_keys {
            output.push((name.clone(), key.evaluate(&batch)?));
        }
        arrays::batch(output, batch.num_rows())
    })
}

fn compile_condition(condition: &Expr, left: &Schema, right: &Schema, eval_context: &EvalContext) -> Result<Condition> {
    let mut fields: Vec<_> = left.fields().iter().chain(right.fields()).cloned().collect();
    fields.retain(|field| condition.reads_column(&|name| name == field.name()));
    let columns = fields.iter().map(|field| field.name().clone()).collect();
    let expr = ExprCompiler::new(Arc::new(Schema::new(fields)), eval_context.clone()).compile(condition)?;
    Ok(Condition { expr, columns })
}

/// Finds the schema of the output by joining two empty batches.
fn output_schema(join: &Arc<HashJoin>, right_schema: &SchemaRef) -> Result<SchemaRef> {
    let build_side = Arc::new(BuildSide::new(join.clone(), RecordBatch::new_empty(right_schema.clone()))?);
    let mut batches = build_side.probe(RecordBatch::new_empty(join.left_schema.clone()));
    Ok(batches.next().expect("an empty batch gives a batch too")?.schema())
}

/// Reads all of the right input. Also returns the bytes that it would take in memory with its hash table.
async fn buffer_build_side(right: BatchStream, spill_threshold: usize) -> Result<(Vec<SpilledBatch>, usize)> {
    let mut buffer = SpillBuffer::new(spill_threshold);
    let mut stored = Vec::new();
    let mut bytes = 0;
    let mut batches = right.batches();
    while let Some(batch) = batches.try_next().await? {
        bytes += batch.num_rows() * INDEX_BYTES_PER_ROW;
        let batch = buffer.store(batch)?;
        bytes += batch.bytes;
        stored.push(batch);
    }
    Ok((stored, bytes))
}

/// Builds a hash table of `right` in memory and probes it with each batch of `left`.
fn hash_join(
    join: Arc<HashJoin>,
    left: BatchStream,
    right: Vec<SpilledBatch>,
    right_schema: &SchemaRef,
    max_build_bytes: usize,
) -> Result<BatchStream> {
    if right.iter().map(|batch| batch.bytes).sum::<usize>() > max_build_bytes {
        return Err(Error::out_of_memory()
            .prefixed("the right rows that share a key must fit in memory, and all of them if there are no keys"));
    }
    let right = concat_batches(right_schema, &right.into_iter().map(SpilledBatch::read).collect::<Result<Vec<_>>>()?)?;
    let build_side = Arc::new(BuildSide::new(join, right)?);
    let joined = left.flat_map({
        let build_side = build_side.clone();
        move |batch| build_side.probe(batch)
    })?;
    let unmatched_right = stream::once(async move { stream::iter(build_side.finish()) }).flatten();
    let schema = joined.schema.clone();
    Ok(joined.transform(schema, |batches| batches.chain(unmatched_right).boxed()))
}
