//! The steps that take a few lines each.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::SortOptions;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use super::session;
use super::stream::BatchStream;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::expr::{Expr, HiddenColumn};
use crate::formats::io::chunk::{ORIGIN_COLUMN, Reject};
use crate::formats::parse;
use crate::plan::{Counter, Parse, PivotColumns, SortKey};
use crate::value::index::KeyIndex;
use crate::value::{Projection, arrays, float};

pub fn project<'a>(
    rows: BatchStream,
    columns: impl Iterator<Item = &'a (String, Expr)>,
    eval_context: EvalContext,
) -> Result<BatchStream> {
    let mut lowering = ExprCompiler::new(rows.schema.clone(), eval_context);
    let compiled: Vec<_> = columns
        .map(|(name, value)| Ok((name.clone(), lowering.compile_column(name, value)?)))
        .collect::<Result<_>>()?;
    rows.map(move |batch| {
        let columns = compiled.iter().map(|(name, value)| {
            Ok((
                name.clone(),
                value.evaluate(&batch).map_err(|error| error.prefixed(HiddenColumn::display_name(name)))?,
            ))
        });
        let origin = batch.column_by_name(ORIGIN_COLUMN).map(|origin| Ok((ORIGIN_COLUMN.to_owned(), origin.clone())));
        arrays::batch(columns.chain(origin).collect::<Result<_>>()?, batch.num_rows())
    })
}

pub fn filter(rows: BatchStream, condition: &Expr, eval_context: EvalContext) -> Result<BatchStream> {
    let condition = ExprCompiler::new(rows.schema.clone(), eval_context).compile(condition)?;
    rows.map(move |batch| Ok(arrow::compute::filter_record_batch(&batch, condition.evaluate(&batch)?.as_boolean())?))
}

pub fn parse(rows: BatchStream, step: Parse, eval_context: EvalContext) -> Result<BatchStream> {
    let (stats, lowering) = (eval_context.stats.clone(), ExprCompiler::new(rows.schema.clone(), eval_context));
    let texts: Vec<_> = step.columns.iter().map(|(_, text, _)| lowering.compile(text)).collect::<Result<_>>()?;
    rows.map(move |batch: RecordBatch| {
        let mut columns: indexmap::IndexMap<_, _> = arrays::columns(&batch).into_iter().collect();
        let mut rejects = Vec::new();
        for ((name, _, layout), text) in step.columns.iter().zip(&texts) {
            let parsed = text.evaluate(&batch).and_then(|texts| parse::decode(&step.parser, &texts, layout, &stats));
            let (values, set_aside) = parsed.map_err(|error| error.prefixed(name))?;
            columns.insert(name.clone(), values);
            rejects.extend(
                set_aside.into_iter().map(|reject| Reject { reason: format!("{name}: {}", reject.reason), ..reject }),
            );
        }
        if let Some(name) = &step.rejected_column {
            // A row with two bad texts is one reject, for the first.
            rejects.sort_by_key(|reject| reject.row);
            rejects.dedup_by_key(|reject| reject.row);
            stats.update(|stats| stats.rejected += rejects.len() as u64);
            columns.insert(name.clone(), Reject::column(&rejects, None, batch.num_rows())?);
        }
        arrays::batch(columns.into_iter().collect(), batch.num_rows())
    })
}

/// Just these columns, in this order. Those that the rows lack are passed over.
pub fn only<'a>(rows: BatchStream, names: impl Iterator<Item = &'a str>) -> Result<BatchStream> {
    let known: HashMap<&str, usize> =
        rows.schema.fields().iter().enumerate().map(|(place, field)| (field.name().as_str(), place)).collect();
    let places: Vec<usize> = names.filter_map(|name| known.get(name).copied()).collect();
    if places.iter().copied().eq(0..known.len()) {
        Ok(rows)
    } else {
        rows.map(move |batch| Ok(batch.project(&places)?))
    }
}

/// Leaves out the columns that a projection has no use for.
pub fn prune(input: BatchStream, projection: &Projection) -> Result<BatchStream> {
    let schema = input.schema.clone();
    let names = schema.fields().iter().map(|field| field.name().as_str());
    only(input, names.filter(|name| projection.field(name).is_some()))
}

pub fn count(rows: BatchStream, counters: &[(Counter, Expr)], eval_context: EvalContext) -> Result<BatchStream> {
    let (stats, lowering) = (eval_context.stats.clone(), ExprCompiler::new(rows.schema.clone(), eval_context));
    let counters: Vec<_> = counters
        .iter()
        .map(|(counter, condition)| Ok((counter.clone(), lowering.compile(condition)?)))
        .collect::<Result<_>>()?;
    rows.map(move |batch| {
        for (counter, condition) in &counters {
            match (counter, condition.evaluate(&batch)?.as_boolean().true_count()) {
                (_, 0) => {}
                (Counter::Rows(label), count) => stats.count(label, count),
                (Counter::Failures(id), count) => {
                    stats.update(|stats| *stats.failures.entry(id.clone()).or_default() += count as u64)
                }
                (Counter::Rejects, count) => stats.update(|stats| stats.rejected += count as u64),
            }
        }
        Ok(batch)
    })
}

pub fn sort(
    session: SessionContext,
    rows: BatchStream,
    keys: &[SortKey],
    eval_context: EvalContext,
) -> Result<BatchStream> {
    let (schema, lowering) = (rows.schema.clone(), ExprCompiler::new(rows.schema.clone(), eval_context));
    let (mut places, mut computed) = (Vec::new(), Vec::new());
    for key in keys {
        let own = key.value.as_path().filter(|path| path.len() == 1).and_then(|path| schema.index_of(&path[0]).ok());
        // Floats are sorted by a canonical copy, so that -0.0 ties with 0.0 and still comes out as it went in.
        let own = own.filter(|_| !key.value.ty.is_floating());
        places.push((
            own.unwrap_or(schema.fields().len() + computed.len()),
            SortOptions::new(key.descending, key.nulls_first),
        ));
        computed.extend(own.is_none().then(|| lowering.compile(&key.value)).transpose()?);
    }
    let keyed = rows.map(move |batch| {
        let keys = computed.iter().enumerate().map(|(place, key)| {
            Ok((HiddenColumn::Scratch(&format!("sort {place}")).name(), float::canonical(&key.evaluate(&batch)?)?))
        });
        arrays::with_columns(&batch, keys.collect::<Result<Vec<_>>>()?)
    })?;
    only(session::sort(session, keyed, &places)?, schema.fields().iter().map(|field| field.name().as_str()))
}

/// Each input in turn. A record's origin is kept only if every input has one.
pub fn union(first: BatchStream, others: Vec<BatchStream>) -> Result<BatchStream> {
    let all_have_origins = others.iter().all(|input| input.schema.index_of(ORIGIN_COLUMN).is_ok());
    let schema = first.schema.clone();
    let names = schema.fields().iter().map(|field| field.name().as_str());
    let names: Vec<&str> = names.filter(|name| *name != ORIGIN_COLUMN || all_have_origins).collect();
    let mut union = only(first, names.iter().copied())?;
    for input in others {
        union = union.chain(only(input, names.iter().copied())?);
    }
    Ok(union)
}

pub fn pivot_columns(rows: BatchStream, step: PivotColumns) -> Result<BatchStream> {
    rows.map(move |batch| {
        let entries = batch[&step.entries].as_list::<i32>();
        let keys = entries.values().as_struct().column(0).as_string_view();
        let mut places = vec![vec![None; batch.num_rows()]; step.columns.len()];
        for (row, ends) in entries.value_offsets().windows(2).enumerate() {
            let known = (ends[0]..ends[1])
                .filter_map(|entry| Some((step.columns.get_index_of(keys.value(entry as usize))?, entry as u32)));
            known.for_each(|(column, entry)| places[column][row] = Some(entry));
        }
        let columns = step
            .columns
            .values()
            .zip(places)
            .map(|(name, places)| Ok((name.clone(), arrays::take(entries.values(), &UInt32Array::from(places))?)));
        arrays::with_columns(&batch, columns.collect::<Result<Vec<_>>>()?)
    })
}

/// Gives `input` once each cache in `numbers` has been filled from its stream of keys and structs.
pub fn build_caches(
    input: BatchStream,
    numbers: &[usize],
    streams: Vec<BatchStream>,
    context: EvalContext,
    max_bytes: usize,
) -> Result<BatchStream> {
    let mut caches = Vec::new();
    for (number, stream) in numbers.iter().zip(streams) {
        let schema = stream.schema.clone();
        let names = schema.fields().iter().map(|field| field.name().as_str());
        caches.push((*number, only(stream, names.filter(|name| *name != ORIGIN_COLUMN))?));
    }
    Ok(input.later(None, async move |input| {
        for (number, stream) in caches {
            let all = collect_within(stream, max_bytes).await?;
            let (structs, keys): (&ArrayRef, _) = all.columns().split_last().expect("a cache has its rows");
            _ = context.caches[number].set((Arc::clone(structs), KeyIndex::new(keys, structs.len())?));
        }
        Ok(input)
    }))
}

/// All the rows of a cache node, as one batch.
async fn collect_within(stream: BatchStream, max_bytes: usize) -> Result<RecordBatch> {
    let schema = stream.schema.clone();
    let mut compacted = stream.compute(|batch| super::spill::compact(&batch));
    let mut batches = Vec::new();
    let mut bytes = 0;
    while let Some(batch) = compacted.try_next().await? {
        bytes += batch.get_array_memory_size();
        if bytes > max_bytes {
            return Err(Error::out_of_memory().prefixed("a cache holds all its rows, where a lookup node need not"));
        }
        batches.push(batch);
    }
    Ok(arrow::compute::concat_batches(&schema, &batches)?)
}
