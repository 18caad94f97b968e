//! The streaming operators, which look at one batch at a time.

use std::collections::HashMap;

use arrow::array::{AsArray, UInt32Array};
use indexmap::IndexMap;

use super::stream::BatchStream;
use crate::diagnostics::Result;
use crate::expr::Expr;
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::formats::io::chunk::Reject;
use crate::formats::parse;
use crate::plan::{Counter, Parse, PivotColumns};
use crate::value::{Projection, arrays};

pub fn project<'a>(
    input: BatchStream,
    columns: impl Iterator<Item = &'a (String, Expr)>,
    context: EvalContext,
) -> Result<BatchStream> {
    let values = ExprCompiler::new(input.schema.clone(), context).compile_columns(columns)?;
    input.map(move |batch| arrays::batch(values.evaluate(&batch)?, batch.num_rows()))
}

pub fn filter(input: BatchStream, condition: &Expr, context: EvalContext) -> Result<BatchStream> {
    let condition = ExprCompiler::new(input.schema.clone(), context).compile(condition)?;
    input.map(move |batch| Ok(arrow::compute::filter_record_batch(&batch, condition.evaluate(&batch)?.as_boolean())?))
}

pub fn parse(input: BatchStream, operator: Parse, context: EvalContext) -> Result<BatchStream> {
    let stats = context.stats.clone();
    let compiler = ExprCompiler::new(input.schema.clone(), context);
    let texts: Vec<_> = operator.columns.iter().map(|(_, text, _)| compiler.compile(text)).collect::<Result<_>>()?;
    input.map(move |batch| {
        let mut columns: IndexMap<_, _> = arrays::columns(&batch).into_iter().collect();
        let mut rejects = Vec::new();
        for ((name, _, schema), text) in operator.columns.iter().zip(&texts) {
            let parsed =
                text.evaluate(&batch).and_then(|texts| parse::decode(&operator.options, &texts, schema, &stats));
            let (values, rejected) = parsed.map_err(|error| error.prefixed(name))?;
            columns.insert(name.clone(), values);
            for reject in rejected {
                rejects.push(Reject { reason: format!("{name}: {}", reject.reason), ..reject });
            }
        }
        if let Some(name) = &operator.rejected_column {
            // A row with two bad texts is rejected once, for the first.
            rejects.sort_by_key(|reject| reject.row);
            rejects.dedup_by_key(|reject| reject.row);
            stats.update(|stats| stats.rejected += rejects.len() as u64);
            columns.insert(name.clone(), Reject::column(&rejects, None, batch.num_rows())?);
        }
        arrays::batch(columns.into_iter().collect(), batch.num_rows())
    })
}

/// Keeps just these columns, in this order. A name that the input lacks is skipped.
pub fn select<'a>(input: BatchStream, names: impl Iterator<Item = &'a str>) -> Result<BatchStream> {
    let index_by_name: HashMap<&str, usize> =
        input.schema.fields().iter().enumerate().map(|(index, field)| (field.name().as_str(), index)).collect();
    let indices: Vec<usize> = names.filter_map(|name| index_by_name.get(name).copied()).collect();
    if indices.iter().copied().eq(0..index_by_name.len()) {
        return Ok(input);
    }
    input.map(move |batch| Ok(batch.project(&indices)?))
}

/// Leaves out the columns that a projection has no use for.
pub fn prune(input: BatchStream, projection: &Projection) -> Result<BatchStream> {
    let schema = input.schema.clone();
    let names = schema.fields().iter().map(|field| field.name().as_str());
    select(input, names.filter(|name| projection.field(name).is_some()))
}

/// Passes the rows on, and adds to the node's statistics how many meet each condition.
pub fn count(input: BatchStream, counters: &[(Counter, Expr)], context: EvalContext) -> Result<BatchStream> {
    let stats = context.stats.clone();
    let compiler = ExprCompiler::new(input.schema.clone(), context);
    let mut conditions = Vec::new();
    for (counter, condition) in counters {
        conditions.push((counter.clone(), compiler.compile(condition)?));
    }
    input.map(move |batch| {
        for (counter, condition) in &conditions {
            let count = condition.evaluate(&batch)?.as_boolean().true_count();
            if count == 0 {
                continue;
            }
            match counter {
                Counter::Rows(label) => stats.count(label, count),
                Counter::Failures(id) => {
                    stats.update(|stats| *stats.failures.entry(id.clone()).or_default() += count as u64)
                }
                Counter::Rejects => stats.update(|stats| stats.rejected += count as u64),
            }
        }
        Ok(batch)
    })
}

/// Each input in turn, with the first one's columns.
pub fn union(first: BatchStream, others: Vec<BatchStream>) -> Result<BatchStream> {
    let schema = first.schema.clone();
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    others.into_iter().try_fold(first, |union, input| Ok(union.chain(select(input, names())?)))
}

pub fn pivot_columns(input: BatchStream, pivot: PivotColumns) -> Result<BatchStream> {
    // Every cell is looked up, so this uses a faster hash than the plan's own map.
    let column_of: foldhash::HashMap<String, usize> = pivot.columns.keys().cloned().zip(0..).collect();
    input.map(move |batch| {
        let entries = batch[&pivot.entries].as_list::<i32>();
        let keys = entries.values().as_struct().column(0).as_string_view();
        // For each new column and each row, the index of the entry that has the column's key.
        let mut indices = vec![vec![None; batch.num_rows()]; pivot.columns.len()];
        for (row, offsets) in entries.value_offsets().windows(2).enumerate() {
            for entry in offsets[0]..offsets[1] {
                if let Some(&column) = column_of.get(keys.value(entry as usize)) {
                    indices[column][row] = Some(entry as u32);
                }
            }
        }
        let mut columns = Vec::new();
        for (name, indices) in pivot.columns.values().zip(indices) {
            columns.push((name.clone(), arrays::take(entries.values(), &UInt32Array::from(indices))?));
        }
        arrays::with_columns(&batch, columns)
    })
}
