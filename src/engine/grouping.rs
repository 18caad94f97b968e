//! Aggregates, in terms of DataFusion's.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::functions_aggregate::expr_fn as reduce;
use datafusion::logical_expr::{Expr as Logical, ExprFunctionExt};
use datafusion::prelude::{SessionContext, ident};
use futures::{StreamExt, TryStreamExt, stream};

use super::query::{ORDINAL, in_datafusion, slot};
use super::rows::Rows;
use super::steps::project;
use crate::error::{Error, Result};
use crate::expr::lower::Facilities;
use crate::expr::{Expr, Reduction};
use crate::plan::{Aggregate, Measure};
use crate::value::{MAX_PRECISION, arrays, cast};

const EVEN_BATCH_ROWS: usize = 8192;

pub fn aggregate(session: SessionContext, rows: Rows, step: &Aggregate, facilities: Facilities) -> Result<Rows> {
    let read = step
        .measures
        .iter()
        .map(|measure| (measure.name.clone(), measure.of.clone().unwrap_or_else(|| Expr::boolean(true))));
    let read: Vec<_> = step.keys.iter().cloned().chain(read).collect();
    let key_count = step.keys.len();
    let is_sum: Vec<bool> =
        step.keys.iter().map(|_| false).chain(step.measures.iter().map(|it| it.reduction == Reduction::Sum)).collect();
    let mut rows = project(rows, read.iter(), facilities)?.map(move |batch| {
        let columns = batch
            .columns()
            .iter()
            .zip(&is_sum)
            .enumerate()
            .map(|(place, (column, is_sum))| Ok((slot(place), prepare(column, *is_sum)?)));
        arrays::batch(columns.collect::<Result<_>>()?, batch.num_rows())
    })?;
    if key_count == 0 {
        rows = evenly_batched(rows);
    }

    let mut reductions = vec![reduce::min(ident(ORDINAL)).alias("first")];
    for (place, measure) in step.measures.iter().enumerate() {
        reductions.extend(lower(measure, &slot(key_count + place))?);
    }
    let groups = in_datafusion(session, rows.numbered(ORDINAL.into())?, |frame| {
        let keys = (0..key_count).map(|place| ident(slot(place))).collect();
        frame.aggregate(keys, reductions)?.sort(vec![ident("first").sort(true, true)])
    })?;

    let step = step.clone();
    groups.map(move |batch| {
        let keys = step
            .keys
            .iter()
            .enumerate()
            .map(|(place, (name, key))| Ok((name.clone(), cast::widen(batch.column(place), &key.ty)?)));
        let measures = step.measures.iter().enumerate().map(|(place, measure)| {
            let values =
                finish(measure, &batch, &slot(key_count + place)).map_err(|error| error.prefixed(&measure.name))?;
            Ok((measure.name.clone(), values))
        });
        arrays::batch(keys.chain(measures).collect::<Result<_>>()?, batch.num_rows())
    })
}

/// DataFusion's sums wrap around, so exact numbers are summed in a type too wide for that, and narrowed afterwards.
fn prepare(column: &ArrayRef, is_sum: bool) -> Result<ArrayRef> {
    let ty = match column.data_type() {
        DataType::Null => DataType::Boolean,
        DataType::Int64 if is_sum => DataType::Decimal128(19, 0),
        DataType::Decimal128(_, scale) if is_sum => DataType::Decimal256(MAX_PRECISION * 2, *scale),
        _ => return Ok(column.clone()),
    };
    Ok(arrow::compute::cast(column, &ty)?)
}

fn lower(measure: &Measure, column: &str) -> Result<Vec<Logical>> {
    let (value, in_order) = (ident(column), vec![ident(ORDINAL).sort(true, true)]);
    let without_nulls = |reduction: Logical| reduction.filter(ident(column).is_not_null());
    let end = |reduction: Logical, skip_nulls| {
        if skip_nulls { without_nulls(reduction).order_by(in_order.clone()).build() } else { Ok(reduction) }
    };
    let reduced = match measure.reduction {
        Reduction::Count => reduce::count(value),
        Reduction::CountDistinct => without_nulls(reduce::count(value)).distinct().build()?,
        Reduction::Sum => reduce::sum(value),
        Reduction::Min => reduce::min(value),
        Reduction::Max => reduce::max(value),
        Reduction::First { skip_nulls } => end(reduce::first_value(value, in_order.clone()), skip_nulls)?,
        Reduction::Last { skip_nulls } => end(reduce::last_value(value, in_order.clone()), skip_nulls)?,
        Reduction::Variance { sample: true } => reduce::var_sample(value),
        Reduction::Variance { sample: false } => reduce::var_pop(value),
        // An ordered `array_agg` leaves its fast path, so the rows' numbers are collected beside the values.
        Reduction::Collect => {
            let collect =
                |what, suffix| Ok(without_nulls(reduce::array_agg(what)).build()?.alias(format!("{column} {suffix}")));
            return [collect(value, "result"), collect(ident(ORDINAL), "order")].into_iter().collect();
        }
    };
    Ok(vec![reduced.alias(format!("{column} result"))])
}

fn finish(measure: &Measure, groups: &RecordBatch, column: &str) -> Result<ArrayRef> {
    let result = &groups[&format!("{column} result")];
    if measure.reduction != Reduction::Collect {
        return cast::widen(result, &measure.ty);
    }
    let (values, ordinals) = (result.as_list::<i32>(), groups[&format!("{column} order")].as_list::<i32>());
    let numbers = ordinals.values().as_primitive::<Int64Type>().values();
    let (mut places, mut lengths) = (Vec::new(), Vec::new());
    for group in 0..groups.num_rows() {
        let (first_value, first_number) =
            (values.value_offsets()[group] as u32, ordinals.value_offsets()[group] as u32);
        let length = if values.is_valid(group) { values.value_length(group) as u32 } else { 0 };
        let start = places.len();
        places.extend(first_value..first_value + length);
        places[start..].sort_by_key(|place| numbers[(place - first_value + first_number) as usize]);
        lengths.push(length as usize);
    }
    let lists = arrays::lists(
        OffsetBuffer::from_lengths(lengths),
        arrays::take(values.values(), &UInt32Array::from(places))?,
        None,
    )?;
    cast::widen(&lists, &measure.ty)
}

/// Without keys DataFusion adds up doubles a batch at a time, so the last digit would depend on where batches end.
fn evenly_batched(rows: Rows) -> Rows {
    let (schema, mut pending) = (rows.schema.clone(), BatchCoalescer::new(rows.schema.clone(), EVEN_BATCH_ROWS));
    rows.through(schema, |batches| {
        let even = batches.map_ok(Some).chain(stream::iter([Ok(None)])).map(move |batch| {
            match batch? {
                Some(batch) => pending.push_batch(batch)?,
                None => pending.finish_buffered_batch()?,
            }
            Ok::<_, Error>(stream::iter(
                std::iter::from_fn(|| pending.next_completed_batch()).map(Ok).collect::<Vec<_>>(),
            ))
        });
        even.try_flatten().boxed()
    })
}
