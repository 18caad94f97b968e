//! Aggregates, in terms of DataFusion's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{DataType, Int64Type};
use arrow::row::{RowConverter, SortField};
use datafusion::functions_aggregate::expr_fn as reduce;
use datafusion::logical_expr::{Expr as Logical, ExprFunctionExt};
use datafusion::prelude::{SessionContext, ident};
use futures::{StreamExt, TryStreamExt, stream};

use super::operators::project;
use super::session::{ORDINAL, in_datafusion, slot};
use super::stream::BatchStream;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::expr::{AggregateFunction, Expr};
use crate::plan::{Aggregate, AggregateExpr};
use crate::value::index::Keys;
use crate::value::{Type, arrays, cast, float};

const EVEN_BATCH_ROWS: usize = 8192;

pub fn aggregate(
    session: SessionContext,
    rows: BatchStream,
    step: &Aggregate,
    eval_context: EvalContext,
) -> Result<BatchStream> {
    let read = step
        .measures
        .iter()
        .map(|measure| (measure.name.clone(), measure.of.clone().unwrap_or_else(|| Expr::boolean(true))));
    let read: Vec<_> = step.keys.iter().cloned().chain(read).collect();
    let key_count = step.keys.len();
    let stats = eval_context.stats.clone();
    // For each measure, whether it has had doubles so large that it could overflow.
    let can_overflow: Arc<[AtomicBool]> = step.measures.iter().map(|_| AtomicBool::new(false)).collect();
    let mut rows = project(rows, read.iter(), eval_context)?.map({
        let can_overflow = can_overflow.clone();
        let reductions: Vec<AggregateFunction> = step.measures.iter().map(|measure| measure.reduction).collect();
        move |batch| {
            let (keys, arguments) = batch.columns().split_at(key_count);
            let mut columns = Vec::new();
            for key in keys {
                columns.push(typed(&float::canonical(key)?)?);
            }
            for (place, (values, reduction)) in arguments.iter().zip(&reductions).enumerate() {
                if reduction.summed_power().is_some_and(|power| float::can_overflow(values, power)) {
                    can_overflow[place].store(true, Ordering::Relaxed);
                }
                columns.push(prepare(values, *reduction)?);
            }
            let named = columns.into_iter().enumerate().map(|(place, column)| (slot(place), column));
            arrays::batch(named.collect(), batch.num_rows())
        }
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
            let in_measure = |error: Error| error.prefixed(&measure.name);
            let values = finish(measure, &batch, &slot(key_count + place), &stats).map_err(in_measure)?;
            if can_overflow[place].load(Ordering::Relaxed) {
                float::check_aggregates(&values).map_err(in_measure)?;
            }
            Ok((measure.name.clone(), values))
        });
        arrays::batch(keys.chain(measures).collect::<Result<_>>()?, batch.num_rows())
    })
}

/// A reduction's argument, as DataFusion needs it to give our result.
fn prepare(values: &ArrayRef, reduction: AggregateFunction) -> Result<ArrayRef> {
    match (reduction, values.data_type()) {
        // Its sums wrap around, so exact numbers are summed in a type too wide for that, and narrowed afterwards.
        (AggregateFunction::Sum, DataType::Int64) => Ok(arrow::compute::cast(values, &DataType::Decimal128(19, 0))?),
        (AggregateFunction::Sum, DataType::Decimal128(..)) => Ok(Arc::new(cast::for_summing(values)?)),
        (AggregateFunction::CountDistinct | AggregateFunction::Min | AggregateFunction::Max, _) => {
            typed(&float::canonical(values)?)
        }
        _ => typed(values),
    }
}

/// DataFusion cannot group or reduce a column that has no type.
fn typed(column: &ArrayRef) -> Result<ArrayRef> {
    if column.data_type().is_null() { cast::widen(column, &Type::Boolean) } else { Ok(column.clone()) }
}

/// `None` for all but `First` and `Last`.
fn skips_nulls(reduction: AggregateFunction) -> Option<bool> {
    if let AggregateFunction::First { skip_nulls } | AggregateFunction::Last { skip_nulls } = reduction {
        Some(skip_nulls)
    } else {
        None
    }
}

/// Each value's bytes behind its row's number, so that the first is the least. DataFusion's own `first_value` goes
/// through every group for every batch.
fn stamped(values: &ArrayRef, ordinals: &ArrayRef, skips_nulls: bool) -> Result<ArrayRef> {
    let (keys, mut stamped) = (Keys::verbatim(std::slice::from_ref(values))?, BinaryBuilder::new());
    for (row, ordinal) in ordinals.as_primitive::<Int64Type>().values().iter().enumerate() {
        stamped.append_option(
            (!skips_nulls || !keys.has_null(row)).then(|| [&ordinal.to_be_bytes(), keys.bytes(row)].concat()),
        );
    }
    Ok(Arc::new(stamped.finish()))
}

fn unstamped(stamped: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let null = typed(&new_null_array(&ty.to_arrow(), 1))?;
    let converter = RowConverter::new(vec![SortField::new(null.data_type().clone())])?;
    let (null, parser) = (converter.convert_columns(&[null])?, converter.parser());
    let rows = stamped
        .as_binary::<i32>()
        .iter()
        .map(|bytes| bytes.map_or(null.row(0), |bytes| parser.parse(&bytes[size_of::<i64>()..])));
    Ok(converter.convert_rows(rows)?.remove(0))
}

fn lower(measure: &AggregateExpr, column: &str) -> Result<Vec<Logical>> {
    let value = ident(column);
    let without_nulls = |reduction: Logical| reduction.filter(ident(column).is_not_null());
    let reduced = match measure.reduction {
        AggregateFunction::Count => reduce::count(value),
        AggregateFunction::CountDistinct => without_nulls(reduce::count(value)).distinct().build()?,
        AggregateFunction::Sum => reduce::sum(value),
        AggregateFunction::Min | AggregateFunction::First { .. } => reduce::min(value),
        AggregateFunction::Max | AggregateFunction::Last { .. } => reduce::max(value),
        AggregateFunction::Variance { sample: true } => {
            let variance = reduce::var_sample(value.clone()).alias(format!("{column} result"));
            return Ok(vec![variance, reduce::count(value).alias(format!("{column} count"))]);
        }
        AggregateFunction::Variance { sample: false } => reduce::var_pop(value),
        // An ordered `array_agg` leaves its fast path, so the rows' numbers are collected beside the values.
        AggregateFunction::Collect => {
            let collect =
                |what, suffix| Ok(without_nulls(reduce::array_agg(what)).build()?.alias(format!("{column} {suffix}")));
            return [collect(value, "result"), collect(ident(ORDINAL), "order")].into_iter().collect();
        }
    };
    Ok(vec![reduced.alias(format!("{column} result"))])
}

fn finish(measure: &AggregateExpr, groups: &RecordBatch, column: &str, stats: &StatsCollector) -> Result<ArrayRef> {
    let result = &groups[&format!("{column} result")];
    if measure.reduction == (AggregateFunction::Variance { sample: true }) {
        let sizes = groups[&format!("{column} count")].as_primitive::<Int64Type>().values();
        stats.count_nulls(Some(&measure.name), NullCause::Undefined, sizes.iter().filter(|size| **size == 1).count());
    }
    if skips_nulls(measure.reduction).is_some() {
        return cast::widen(&unstamped(result, &measure.ty)?, &measure.ty);
    }
    if measure.reduction != AggregateFunction::Collect {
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
fn evenly_batched(rows: BatchStream) -> BatchStream {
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
