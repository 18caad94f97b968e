//! The steps that take a few lines each.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::SortOptions;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use super::session;
use super::stream::Rows;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::{Facilities, Lowering};
use crate::expr::{Expr, Hidden};
use crate::formats::io::chunk::{ORIGIN_COLUMN, Reject};
use crate::plan::{Counter, Parse, SortKey, Spread};
use crate::value::index::KeyIndex;
use crate::value::{arrays, float};

pub fn project<'a>(
    rows: Rows,
    columns: impl Iterator<Item = &'a (String, Expr)>,
    facilities: Facilities,
) -> Result<Rows> {
    let mut lowering = Lowering::new(rows.schema.clone(), facilities);
    let compiled: Vec<_> = columns
        .map(|(name, value)| Ok((name.clone(), lowering.compile_column(name, value)?)))
        .collect::<Result<_>>()?;
    rows.map(move |batch| {
        let columns = compiled.iter().map(|(name, value)| {
            Ok((name.clone(), value.evaluate(&batch).map_err(|error| error.prefixed(Hidden::shown(name)))?))
        });
        let origin = batch.column_by_name(ORIGIN_COLUMN).map(|origin| Ok((ORIGIN_COLUMN.to_owned(), origin.clone())));
        arrays::batch(columns.chain(origin).collect::<Result<_>>()?, batch.num_rows())
    })
}

pub fn filter(rows: Rows, condition: &Expr, facilities: Facilities) -> Result<Rows> {
    let condition = Lowering::new(rows.schema.clone(), facilities).compile(condition)?;
    rows.map(move |batch| Ok(arrow::compute::filter_record_batch(&batch, condition.evaluate(&batch)?.as_boolean())?))
}

pub fn parse(rows: Rows, step: Parse, facilities: Facilities) -> Result<Rows> {
    let (tally, lowering) = (facilities.tally.clone(), Lowering::new(rows.schema.clone(), facilities));
    let texts: Vec<_> = step.columns.iter().map(|(_, text, _)| lowering.compile(text)).collect::<Result<_>>()?;
    rows.map(move |batch: RecordBatch| {
        let mut columns: indexmap::IndexMap<_, _> = arrays::columns(&batch).into_iter().collect();
        let mut rejects = Vec::new();
        for ((name, _, layout), text) in step.columns.iter().zip(&texts) {
            let parsed = text.evaluate(&batch).and_then(|texts| step.parser.decode(&texts, layout, &tally));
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
            tally.update(|findings| findings.rejected += rejects.len() as u64);
            columns.insert(name.clone(), Reject::column(&rejects, None, batch.num_rows())?);
        }
        arrays::batch(columns.into_iter().collect(), batch.num_rows())
    })
}

/// Just these columns, in this order. Those that the rows lack are passed over.
pub fn only<'a>(rows: Rows, names: impl Iterator<Item = &'a str>) -> Result<Rows> {
    let known: HashMap<&str, usize> =
        rows.schema.fields().iter().enumerate().map(|(place, field)| (field.name().as_str(), place)).collect();
    let places: Vec<usize> = names.filter_map(|name| known.get(name).copied()).collect();
    if places.iter().copied().eq(0..known.len()) {
        Ok(rows)
    } else {
        rows.map(move |batch| Ok(batch.project(&places)?))
    }
}

pub fn count(rows: Rows, counters: &[(Counter, Expr)], facilities: Facilities) -> Result<Rows> {
    let (tally, lowering) = (facilities.tally.clone(), Lowering::new(rows.schema.clone(), facilities));
    let counters: Vec<_> = counters
        .iter()
        .map(|(counter, condition)| Ok((counter.clone(), lowering.compile(condition)?)))
        .collect::<Result<_>>()?;
    rows.map(move |batch| {
        for (counter, condition) in &counters {
            match (counter, condition.evaluate(&batch)?.as_boolean().true_count()) {
                (_, 0) => {}
                (Counter::Rows(label), count) => tally.count(label, count),
                (Counter::Failures(id), count) => {
                    tally.update(|findings| *findings.failures.entry(id.clone()).or_default() += count as u64)
                }
                (Counter::Rejects, count) => tally.update(|findings| findings.rejected += count as u64),
            }
        }
        Ok(batch)
    })
}

pub fn sort(session: SessionContext, rows: Rows, keys: &[SortKey], facilities: Facilities) -> Result<Rows> {
    let (schema, lowering) = (rows.schema.clone(), Lowering::new(rows.schema.clone(), facilities));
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
            Ok((Hidden::Scratch(&format!("sort {place}")).name(), float::canonical(&key.evaluate(&batch)?)?))
        });
        arrays::with_columns(&batch, keys.collect::<Result<Vec<_>>>()?)
    })?;
    only(session::sort(session, keyed, &places)?, schema.fields().iter().map(|field| field.name().as_str()))
}

/// A record's origin is kept only if every input has one.
pub fn union(inputs: Vec<Rows>) -> Result<Rows> {
    let is_in_all = |name: &String| inputs.iter().all(|rows| rows.schema.index_of(name).is_ok());
    let names: Vec<String> = inputs[0]
        .schema
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .filter(|name| name != ORIGIN_COLUMN || is_in_all(name))
        .collect();
    let alike =
        inputs.into_iter().map(|rows| only(rows, names.iter().map(String::as_str))).collect::<Result<Vec<_>>>()?;
    Ok(alike.into_iter().reduce(Rows::chain).expect("a union has inputs"))
}

pub fn spread(rows: Rows, step: Spread) -> Result<Rows> {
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

/// The rows, once each cache has been filled from its keys and structs.
pub fn after_caches(rows: Rows, caches: Vec<(usize, Rows)>, facilities: Facilities, memory: usize) -> Rows {
    rows.later(None, async move |rows| {
        for (number, cache) in caches {
            let (schema, mut bytes) = (cache.schema.clone(), 0);
            let compacted = cache.compute(|batch| super::spill::compact(&batch));
            let within_limit = compacted.and_then(|batch| {
                bytes += batch.get_array_memory_size();
                std::future::ready(if bytes > memory {
                    Err(Error::out_of_memory().prefixed("a cache holds all its rows, where a lookup node need not"))
                } else {
                    Ok(batch)
                })
            });
            let all = arrow::compute::concat_batches(&schema, &within_limit.try_collect::<Vec<_>>().await?)?;
            let (structs, keys): (&ArrayRef, _) = all.columns().split_last().expect("a cache has its rows");
            _ = facilities.caches[number].set((Arc::clone(structs), KeyIndex::new(keys, structs.len())?));
        }
        Ok(rows)
    })
}
