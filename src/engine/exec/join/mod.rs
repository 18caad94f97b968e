//! Joins, in order and in bounded memory. DataFusion's hash join does not spill, and its merge join loses the order.
//!
//! Where the right rows fit in memory, the left ones stream past them on all threads. Otherwise both sides are dealt
//! out to disk by key, each part is joined in that way, and the result is sorted back into order.

pub mod probe;

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, concat_batches, take_record_batch};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, stream};

use super::operators::only;
use super::session;
use super::spill::{SpillBuffer, SpilledBatch, compact};
use super::stream::{BatchStream, Stream};
use crate::diagnostics::{Error, Result};
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::expr::{Expr, HiddenColumn};
use crate::plan::Join;
use crate::value::index::Keys;
use crate::value::{Projection, arrays};
use probe::{BuildSide, Joiner};

/// What the index takes for a row, besides its key.
const INDEX_BYTES_A_ROW: usize = 40;
const NUMBERS: [HiddenColumn; 2] = [HiddenColumn::Scratch("left rows"), HiddenColumn::Scratch("right rows")];

pub fn join(
    session: SessionContext,
    [left, right]: [BatchStream; 2],
    step: &Join,
    need: &Projection,
    eval_context: EvalContext,
    memory: usize,
) -> Result<BatchStream> {
    let both = step.need_of_both(need);
    let own = |schema: &SchemaRef, name: &String| schema.index_of(name).ok();
    let from_left = left
        .schema
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .zip(0..)
        .filter(|(name, _)| !step.right_columns.contains_key(name));
    let from_right = step
        .right_columns
        .iter()
        .filter(|(name, _)| both.field(name).is_some())
        .filter_map(|(name, its)| Some((name.clone(), own(&right.schema, its)?)));
    let (from_left, from_right) = (from_left.collect(), from_right.collect());
    let left = keyed(left, from_left, step.keys.iter().map(|keys| &keys.0), &eval_context)?;
    let right = keyed(right, from_right, step.keys.iter().map(|keys| &keys.1), &eval_context)?;

    let condition = step.condition.as_ref().map(|condition| {
        let fields = left
            .schema
            .fields()
            .iter()
            .chain(right.schema.fields())
            .filter(|field| condition.reads_column(&|name| name == field.name()));
        let read = Schema::new(fields.cloned().collect::<Vec<_>>());
        let names = read.fields().iter().map(|field| field.name().clone()).collect();
        ExprCompiler::new(Arc::new(read), eval_context.clone()).compile(condition).map(|compiled| (compiled, names))
    });
    let joiner = Arc::new(Joiner {
        step: step.clone(),
        condition: condition.transpose()?,
        left_schema: left.schema.clone(),
        stats: eval_context.stats,
    });
    let schema = joined_schema(&joiner, &right.schema)?;
    let (allowance, names) = (memory / 8, schema.clone());
    Ok(left.later(Some(schema), async move |left| {
        let (right_schema, maker, mut spool, mut size) =
            (right.schema.clone(), right.maker(), SpillBuffer::new(allowance), 0);
        let hold = |batch: Result<RecordBatch>| {
            let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
            spool.hold(batch?).inspect(|held| size += held.bytes + rows * INDEX_BYTES_A_ROW)
        };
        let held: Vec<SpilledBatch> = right.batches().map(hold).try_collect().await?;
        if size <= allowance || joiner.step.keys.is_empty() {
            return in_memory(joiner, left, held, &right_schema, memory / 2);
        }
        let sides = [left, maker(right_schema, released(held))];
        only(
            in_parts(session, joiner, sides, size.div_ceil(allowance) * 2, memory / 2).await?,
            names.fields().iter().map(|field| field.name().as_str()),
        )
    }))
}

/// The columns at these places, under these names, and then the keys.
fn keyed<'a>(
    rows: BatchStream,
    columns: Vec<(String, usize)>,
    keys: impl Iterator<Item = &'a Expr>,
    eval_context: &EvalContext,
) -> Result<BatchStream> {
    let lowering = ExprCompiler::new(rows.schema.clone(), eval_context.clone());
    let keys: Vec<_> = keys
        .enumerate()
        .map(|(place, key)| Ok((HiddenColumn::Scratch(&format!("key {place}")).name(), lowering.compile(key)?)))
        .collect::<Result<_>>()?;
    rows.map(move |batch| {
        let kept = columns.iter().map(|(name, place)| Ok((name.clone(), batch.column(*place).clone())));
        arrays::batch(
            kept.chain(keys.iter().map(|(name, key)| Ok((name.clone(), key.evaluate(&batch)?))))
                .collect::<Result<_>>()?,
            batch.num_rows(),
        )
    })
}

fn joined_schema(joiner: &Arc<Joiner>, right: &SchemaRef) -> Result<SchemaRef> {
    let probe = Arc::new(BuildSide::new(joiner.clone(), RecordBatch::new_empty(right.clone()))?);
    Ok(probe
        .joined(RecordBatch::new_empty(joiner.left_schema.clone()))
        .next()
        .expect("no rows give a batch too")?
        .schema())
}

fn released(held: Vec<SpilledBatch>) -> Stream<RecordBatch> {
    stream::iter(held).map(SpilledBatch::release).boxed()
}

fn in_memory(
    joiner: Arc<Joiner>,
    left: BatchStream,
    right: Vec<SpilledBatch>,
    schema: &SchemaRef,
    most_bytes: usize,
) -> Result<BatchStream> {
    if right.iter().map(|held| held.bytes).sum::<usize>() > most_bytes {
        return Err(Error::out_of_memory()
            .prefixed("the right rows that share a key are held at once, and all of them if there are no keys"));
    }
    let right = concat_batches(schema, &right.into_iter().map(SpilledBatch::release).collect::<Result<Vec<_>>>()?)?;
    let probe = Arc::new(BuildSide::new(joiner, right)?);
    let at_end = probe.clone();
    let joined = left.flat_map(move |batch| probe.joined(batch))?;
    let schema = joined.schema.clone();
    Ok(joined.through(schema, |batches| {
        batches.chain(stream::once(async move { stream::iter(at_end.left_over()) }).flatten()).boxed()
    }))
}

async fn in_parts(
    session: SessionContext,
    joiner: Arc<Joiner>,
    sides: [BatchStream; 2],
    parts: usize,
    most_bytes: usize,
) -> Result<BatchStream> {
    let (maker, mut dealt) = (sides[0].maker(), Vec::new());
    for (side, number) in sides.into_iter().zip(NUMBERS) {
        // The number goes first, since the keys must stay last.
        let places: Vec<usize> =
            std::iter::once(side.schema.fields().len()).chain(0..side.schema.fields().len()).collect();
        let side = side.numbered(number.name())?.map(move |batch| Ok(batch.project(&places)?))?;
        dealt.push((side.schema.clone(), deal(side, &joiner, parts, (most_bytes / 16).min(32 << 20)).await?));
    }
    let ((right_schema, rights), (left_schema, lefts)) = (dealt.remove(1), dealt.remove(0));
    let joiner = Arc::new(Joiner { left_schema: left_schema.clone(), ..(*joiner).clone() });
    let (schema, make_left) = (joined_schema(&joiner, &right_schema)?, maker.clone());
    let each = stream::iter(lefts.into_iter().zip(rights)).map(move |(left, right)| {
        in_memory(joiner.clone(), make_left(left_schema.clone(), released(left)), right, &right_schema, most_bytes)
            .map(BatchStream::batches)
    });
    let order = NUMBERS
        .iter()
        .map(|number| Ok((schema.index_of(&number.name())?, SortOptions::new(false, false))))
        .collect::<Result<Vec<_>>>()?;
    session::sort(session, maker(schema, each.try_flatten().boxed()), &order)
}

/// Puts the rows on disk in parts, with all those of one key in the same. They are dealt `round_bytes` at a time, since a
/// single batch would leave each part only a few.
async fn deal(rows: BatchStream, joiner: &Joiner, parts: usize, round_bytes: usize) -> Result<Vec<Vec<SpilledBatch>>> {
    let (schema, mut batches) = (rows.schema.clone(), rows.compute(|batch| compact(&batch)).fuse());
    let (mut spool, mut held) = (SpillBuffer::new(0), Vec::from_iter((0..parts).map(|_| Vec::new())));
    while !batches.is_done() {
        let (mut round, mut bytes) = (Vec::new(), 0);
        while bytes < round_bytes
            && let Some(batch) = batches.try_next().await?
        {
            bytes += batch.get_array_memory_size();
            round.push(batch);
        }
        let round = concat_batches(&schema, &std::mem::take(&mut round))?;
        let (keys, mut places) = (Keys::of(joiner.keys(&round))?, vec![Vec::new(); parts]);
        // Null keys match nothing, and may be most of the rows.
        let part = |row: usize| if keys.has_null(row) { row } else { (keys.hash(row) >> 32) as usize } % parts;
        (0..round.num_rows()).for_each(|row| places[part(row)].push(row as u32));
        for (part, places) in held.iter_mut().zip(places).filter(|(_, places)| !places.is_empty()) {
            part.push(spool.hold(take_record_batch(&round, &UInt32Array::from(places))?)?);
        }
    }
    Ok(held)
}
