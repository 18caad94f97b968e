//! Grouped aggregation, on DataFusion's hash aggregate.
//!
//! Each argument is prepared so that one of DataFusion's functions gives our result, and each result is then finished
//! into its declared type. Groups are sorted by their first row, so they come in order of first appearance.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, ListArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{DataType, Int64Type};
use arrow::row::{RowConverter, SortField};
use datafusion::functions_aggregate::expr_fn::{array_agg, count, max, min, sum, var_pop, var_sample};
use datafusion::logical_expr::{Expr as LogicalExpr, ExprFunctionExt};
use datafusion::prelude::{SessionContext, ident};
use futures::{StreamExt, TryStreamExt, stream};

use super::operators::project;
use super::session::{ORDINAL, column_alias, run_query};
use super::stream::BatchStream;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::expr::{AggregateFunction, Expr};
use crate::plan::{Aggregate, AggregateExpr};
use crate::value::index::Keys;
use crate::value::{Type, arrays, cast, float};

const FIXED_BATCH_ROWS: usize = 8192;
/// The name of the column that holds the number of each group's first row.
const FIRST_ROW: &str = "first";

pub fn aggregate(
    session: SessionContext,
    input: BatchStream,
    plan: &Aggregate,
    eval_context: EvalContext,
) -> Result<BatchStream> {
    let stats = eval_context.stats.clone();
    let key_count = plan.keys.len();
    let mut expressions = plan.keys.clone();
    let mut measures = Vec::new();
    let mut aggregates = vec![min(ident(ORDINAL)).alias(FIRST_ROW)];
    for expr in &plan.measures {
        let measure = Measure {
            expr: expr.clone(),
            alias: column_alias(expressions.len()),
            can_overflow: AtomicBool::new(false),
        };
        expressions.push((expr.name.clone(), expr.arg.clone().unwrap_or_else(|| Expr::boolean(true))));
        aggregates.extend(measure.lower()?);
        measures.push(measure);
    }
    let measures: Arc<[Measure]> = measures.into();

    let input = prepare_input(project(input, expressions.iter(), eval_context)?, key_count, measures.clone())?;
    let groups = run_query(session, input, |frame| {
        let keys = (0..key_count).map(|index| ident(column_alias(index))).collect();
        frame.aggregate(keys, aggregates)?.sort(vec![ident(FIRST_ROW).sort(true, true)])
    })?;

    let keys = plan.keys.clone();
    groups.map(move |batch| {
        let mut columns = Vec::new();
        for ((name, key), column) in keys.iter().zip(batch.columns()) {
            columns.push((name.clone(), cast::widen(column, &key.ty)?));
        }
        for measure in measures.iter() {
            let name = &measure.expr.name;
            columns.push((name.clone(), measure.finish(&batch, &stats).map_err(|error| error.prefixed(name))?));
        }
        arrays::batch(columns, batch.num_rows())
    })
}

/// Turns batches of keys and arguments into the table that DataFusion aggregates, with row numbers.
fn prepare_input(input: BatchStream, key_count: usize, measures: Arc<[Measure]>) -> Result<BatchStream> {
    let mut prepared = input.map({
        let measures = measures.clone();
        move |batch| {
            let (keys, arguments) = batch.columns().split_at(key_count);
            let mut columns = Vec::new();
            for (index, key) in keys.iter().enumerate() {
                columns.push((column_alias(index), with_concrete_type(&float::canonical(key)?)?));
            }
            for (measure, values) in measures.iter().zip(arguments) {
                columns.push((measure.alias.clone(), measure.prepare(values)?));
            }
            arrays::batch(columns, batch.num_rows())
        }
    })?;
    if key_count == 0 {
        prepared = in_fixed_batches(prepared);
    }
    prepared.numbered(ORDINAL.into())?.map(move |batch| {
        let mut encoded = Vec::new();
        for Measure { expr, alias, .. } in measures.iter() {
            if let AggregateFunction::First { skip_nulls } | AggregateFunction::Last { skip_nulls } = expr.function {
                encoded.push((alias.clone(), encode_with_ordinals(&batch[alias], &batch[ORDINAL], skip_nulls)?));
            }
        }
        arrays::with_columns(&batch, encoded)
    })
}

/// One aggregate expression while it is computed.
struct Measure {
    expr: AggregateExpr,
    /// The name of its argument in DataFusion's input.
    alias: String,
    /// Whether the argument has had doubles large enough to overflow, so that the results must be checked.
    can_overflow: AtomicBool,
}

impl Measure {
    fn result_column(&self) -> String {
        format!("{} result", self.alias)
    }

    /// The name of a second result that some functions need: the count for a sample variance, and the row numbers for
    /// `collect`.
    fn auxiliary_column(&self) -> String {
        format!("{} auxiliary", self.alias)
    }

    /// Converts the argument to what DataFusion needs in order to give our result.
    fn prepare(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let function = self.expr.function;
        if function.summed_power().is_some_and(|power| float::can_overflow(values, power)) {
            self.can_overflow.store(true, Ordering::Relaxed);
        }
        match (function, values.data_type()) {
            // DataFusion's sums wrap around, so exact numbers are summed in a wider type and narrowed afterwards.
            (AggregateFunction::Sum, DataType::Int64) => {
                Ok(arrow::compute::cast(values, &DataType::Decimal128(19, 0))?)
            }
            (AggregateFunction::Sum, DataType::Decimal128(..)) => Ok(Arc::new(cast::for_summing(values)?)),
            (AggregateFunction::CountDistinct | AggregateFunction::Min | AggregateFunction::Max, _) => {
                with_concrete_type(&float::canonical(values)?)
            }
            _ => with_concrete_type(values),
        }
    }

    /// The DataFusion aggregates that give the result column and any auxiliary column.
    fn lower(&self) -> Result<Vec<LogicalExpr>> {
        let argument = || ident(&self.alias);
        let skipping_nulls = |aggregate: LogicalExpr| aggregate.filter(argument().is_not_null());
        let mut auxiliary = None;
        let result = match self.expr.function {
            AggregateFunction::Count => count(argument()),
            AggregateFunction::CountDistinct => skipping_nulls(count(argument())).distinct().build()?,
            AggregateFunction::Sum => sum(argument()),
            AggregateFunction::Min | AggregateFunction::First { .. } => min(argument()),
            AggregateFunction::Max | AggregateFunction::Last { .. } => max(argument()),
            AggregateFunction::Variance { sample: false } => var_pop(argument()),
            AggregateFunction::Variance { sample: true } => {
                auxiliary = Some(count(argument()));
                var_sample(argument())
            }
            // An ordered `array_agg` leaves its fast path, so the row numbers are collected beside the values.
            AggregateFunction::Collect => {
                auxiliary = Some(skipping_nulls(array_agg(ident(ORDINAL))).build()?);
                skipping_nulls(array_agg(argument())).build()?
            }
        };
        let mut aggregates = vec![result.alias(self.result_column())];
        if let Some(auxiliary) = auxiliary {
            aggregates.push(auxiliary.alias(self.auxiliary_column()));
        }
        Ok(aggregates)
    }

    /// Converts DataFusion's results for some groups to the output column.
    fn finish(&self, groups: &RecordBatch, stats: &StatsCollector) -> Result<ArrayRef> {
        let result = &groups[&self.result_column()];
        let values = match self.expr.function {
            AggregateFunction::Variance { sample: true } => {
                let counts = groups[&self.auxiliary_column()].as_primitive::<Int64Type>().values();
                let single_values = counts.iter().filter(|count| **count == 1).count();
                stats.count_nulls(Some(&self.expr.name), NullCause::Undefined, single_values);
                result.clone()
            }
            AggregateFunction::First { .. } | AggregateFunction::Last { .. } => decode_values(result, &self.expr.ty)?,
            AggregateFunction::Collect => sort_lists(result.as_list(), groups[&self.auxiliary_column()].as_list())?,
            _ => result.clone(),
        };
        let values = cast::widen(&values, &self.expr.ty)?;
        if self.can_overflow.load(Ordering::Relaxed) {
            float::check_aggregates(&values)?;
        }
        Ok(values)
    }
}

/// Casts a column of the null type to boolean, because DataFusion can neither group nor aggregate the null type.
fn with_concrete_type(column: &ArrayRef) -> Result<ArrayRef> {
    if column.data_type().is_null() { cast::widen(column, &Type::Boolean) } else { Ok(column.clone()) }
}

/// Encodes each value as its big-endian row number followed by its bytes, so that `min` finds the first value and `max`
/// the last. DataFusion's own `first_value` is too slow, since it visits every group for every batch.
fn encode_with_ordinals(values: &ArrayRef, ordinals: &ArrayRef, skip_nulls: bool) -> Result<ArrayRef> {
    let keys = Keys::verbatim(std::slice::from_ref(values))?;
    let mut encoded = BinaryBuilder::new();
    for (row, ordinal) in ordinals.as_primitive::<Int64Type>().values().iter().enumerate() {
        if skip_nulls && keys.has_null(row) {
            encoded.append_null();
        } else {
            encoded.append_value([&ordinal.to_be_bytes(), keys.bytes(row)].concat());
        }
    }
    Ok(Arc::new(encoded.finish()))
}

/// Recovers the values from [`encode_with_ordinals`].
fn decode_values(encoded: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let null = with_concrete_type(&new_null_array(&ty.to_arrow(), 1))?;
    let converter = RowConverter::new(vec![SortField::new(null.data_type().clone())])?;
    let null = converter.convert_columns(&[null])?;
    let parser = converter.parser();
    let rows = encoded.as_binary::<i32>().iter().map(|bytes| match bytes {
        Some(bytes) => parser.parse(&bytes[size_of::<i64>()..]),
        None => null.row(0),
    });
    Ok(converter.convert_rows(rows)?.remove(0))
}

/// Sorts the elements of each list by the row numbers in the corresponding list of `ordinals`. A null list becomes empty.
fn sort_lists(lists: &ListArray, ordinals: &ListArray) -> Result<ArrayRef> {
    let row_numbers = ordinals.values().as_primitive::<Int64Type>().values();
    let mut indices = Vec::new();
    let mut lengths = Vec::new();
    for group in 0..lists.len() {
        let first_element = lists.value_offsets()[group] as u32;
        let first_ordinal = ordinals.value_offsets()[group] as u32;
        let length = if lists.is_valid(group) { lists.value_length(group) as u32 } else { 0 };
        let start = indices.len();
        indices.extend(first_element..first_element + length);
        indices[start..].sort_by_key(|index| row_numbers[(index - first_element + first_ordinal) as usize]);
        lengths.push(length as usize);
    }
    let elements = arrays::take(lists.values(), &UInt32Array::from(indices))?;
    arrays::lists(OffsetBuffer::from_lengths(lengths), elements, None)
}

/// Cuts the rows into batches of one size. Without keys DataFusion adds up doubles a batch at a time, so the last digit
/// of a sum would otherwise depend on where the input's batches end.
fn in_fixed_batches(input: BatchStream) -> BatchStream {
    let schema = input.schema.clone();
    let mut coalescer = BatchCoalescer::new(schema.clone(), FIXED_BATCH_ROWS);
    input.transform(schema, |batches| {
        let batches_then_end = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
        let completed = batches_then_end.map(move |batch| {
            match batch? {
                Some(batch) => coalescer.push_batch(batch)?,
                None => coalescer.finish_buffered_batch()?,
            }
            let completed: Vec<_> = std::iter::from_fn(|| coalescer.next_completed_batch()).map(Ok).collect();
            Ok::<_, Error>(stream::iter(completed))
        });
        completed.try_flatten().boxed()
    })
}
