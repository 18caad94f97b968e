//! Aggregates, in terms of DataFusion's.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{DataType, Int64Type};
use arrow::row::{RowConverter, SortField};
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
use crate::value::index::Keys;
use crate::value::{MAX_PRECISION, Type, arrays, cast};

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
    let ends: Vec<(String, bool)> = step
        .measures
        .iter()
        .enumerate()
        .filter_map(|(place, it)| Some((slot(key_count + place), skips_nulls(it.reduction)?)))
        .collect();
    let rows = rows.numbered(ORDINAL.into())?.map(move |batch| {
        let stamped = ends
            .iter()
            .map(|(name, skips_nulls)| Ok((name.clone(), stamped(&batch[name], &batch[ORDINAL], *skips_nulls)?)));
        arrays::with_columns(&batch, stamped.collect::<Result<Vec<_>>>()?)
    })?;
    let groups = in_datafusion(session, rows, |frame| {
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

/// `None` for all but `First` and `Last`.
fn skips_nulls(reduction: Reduction) -> Option<bool> {
    if let Reduction::First { skip_nulls } | Reduction::Last { skip_nulls } = reduction {
        Some(skip_nulls)
    } else {
        None
    }
}

/// Each value's bytes behind its row's number, so that the first is the least. DataFusion's own `first_value` goes
/// through every group for every batch.
fn stamped(values: &ArrayRef, ordinals: &ArrayRef, skips_nulls: bool) -> Result<ArrayRef> {
    let (keys, mut stamped) = (Keys::of(std::slice::from_ref(values))?, BinaryBuilder::new());
    for (row, ordinal) in ordinals.as_primitive::<Int64Type>().values().iter().enumerate() {
        stamped.append_option(
            (!skips_nulls || !keys.has_null(row)).then(|| [&ordinal.to_be_bytes(), keys.bytes(row)].concat()),
        );
    }
    Ok(Arc::new(stamped.finish()))
}

fn unstamped(stamped: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let null = prepare(&new_null_array(&ty.to_arrow(), 1), false)?;
    let converter = RowConverter::new(vec![SortField::new(null.data_type().clone())])?;
    let (null, parser) = (converter.convert_columns(&[null])?, converter.parser());
    let rows = stamped
        .as_binary::<i32>()
        .iter()
        .map(|bytes| bytes.map_or(null.row(0), |bytes| parser.parse(&bytes[size_of::<i64>()..])));
    Ok(converter.convert_rows(rows)?.remove(0))
}

fn lower(measure: &Measure, column: &str) -> Result<Vec<Logical>> {
    let value = ident(column);
    let without_nulls = |reduction: Logical| reduction.filter(ident(column).is_not_null());
    let reduced = match measure.reduction {
        Reduction::Count => reduce::count(value),
        Reduction::CountDistinct => without_nulls(reduce::count(value)).distinct().build()?,
        Reduction::Sum => reduce::sum(value),
        Reduction::Min | Reduction::First { .. } => reduce::min(value),
        Reduction::Max | Reduction::Last { .. } => reduce::max(value),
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
    if skips_nulls(measure.reduction).is_some() {
        return cast::widen(&unstamped(result, &measure.ty)?, &measure.ty);
    }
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
