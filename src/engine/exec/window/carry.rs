//! The window that carries the last value down the rows, as Fill down does. It needs no sort, so its rows stream.

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_null_array};
use futures::StreamExt;

use crate::diagnostics::Result;
use crate::engine::exec::stream::BatchStream;
use crate::expr::AggregateFunction;
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::plan::{Window, WindowFrame, WindowFunction};
use crate::value::{arrays, cast};

/// Whether each of a window's columns is the last value so far that is not null, in the order of the input.
pub fn applies_to(plan: &Window) -> bool {
    plan.partition.is_empty()
        && plan.order.is_empty()
        && matches!(plan.frame, WindowFrame::Rows(None, Some(0)))
        && plan.columns.iter().all(|column| {
            let is_last =
                matches!(column.function, WindowFunction::Frame(AggregateFunction::Last { skip_nulls: true }));
            is_last && column.arg.is_some()
        })
}

pub fn carry_down(input: BatchStream, plan: &Window, context: EvalContext) -> Result<BatchStream> {
    let mut arguments = Vec::new();
    let mut last_values = Vec::new();
    for column in &plan.columns {
        let Some(argument) = &column.arg else { continue };
        arguments.push((column.name.clone(), argument.clone()));
        last_values.push((column.name.clone(), new_null_array(&column.ty.to_arrow(), 1)));
    }
    let arguments = ExprCompiler::new(input.schema.clone(), context).compile_columns(arguments.iter())?;
    let types: Vec<_> = plan.columns.iter().map(|column| column.ty.clone()).collect();
    let with_arguments = input.map(move |batch| {
        let mut columns = arguments.evaluate(&batch)?;
        for ((_, values), ty) in columns.iter_mut().zip(&types) {
            *values = cast::widen(values, ty)?;
        }
        arrays::with_columns(&batch, columns)
    })?;
    let mut fill = move |batch: RecordBatch| {
        let mut columns = Vec::new();
        for (name, last) in &mut last_values {
            columns.push((name.clone(), filled(&batch[name.as_str()], last)?));
        }
        arrays::with_columns(&batch, columns)
    };
    let schema = with_arguments.schema.clone();
    Ok(with_arguments.transform(schema, |batches| batches.map(move |batch| fill(batch?)).boxed()))
}

/// Gives each null the nearest value above it. `last` holds the one value that came before these, and is updated.
fn filled(values: &ArrayRef, last: &mut ArrayRef) -> Result<ArrayRef> {
    let nulls = values.logical_nulls();
    let mut source = (0, 0);
    let mut sources = Vec::with_capacity(values.len());
    for row in 0..values.len() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            source = (1, row);
        }
        sources.push(source);
    }
    let result = arrow::compute::interleave(&[last.as_ref(), values.as_ref()], &sources)?;
    if let (1, row) = source {
        *last = arrays::compact(&arrays::take(values, &UInt32Array::from(vec![row as u32]))?)?;
    }
    Ok(result)
}
