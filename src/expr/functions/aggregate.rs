//! Aggregates, each written in terms of a few reductions and the scalar functions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal256Array, Float64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{Float64Type, i256};

use super::Param::{self, Any, Boolean, Float, Integer, Number};
use super::collection::{element_range, elements, gather};
use super::kernel::Row;
use super::{Func, Function, KernelCall, call, coercion, function};
use crate::diagnostics::Result;
use crate::expr::{AggregateFunction, Expr, ExprContext, ExprKind};
use crate::value::{MAX_PRECISION, Type, cast, float};

pub(super) fn aggregate(name: Func, params: &'static [Param], help: &'static str) -> Function {
    function(name, params, help).context(ExprContext::Group)
}

/// `sumIf` and its kin: the aggregate without the `If`, over the rows that meet a condition.
pub(super) fn conditional(name: Func, params: &'static [Param]) -> Function {
    aggregate(name, params, "The same, over the rows that meet a condition")
        .typing(|this, args| only_if(super::find(this.name.trim_end_matches("If"))?.id, args))
}

pub fn functions() -> Vec<Function> {
    vec![
        aggregate(Func::Count, &[Any], "The number of rows, or of rows in which the values are not null")
            .optional(1)
            .variadic()
            .example("count(n)", "3")
            .typing(|_, args| Ok(reduce(AggregateFunction::Count, together(args)?, Type::Long))),
        aggregate(Func::CountAll, &[Any], "The number of rows, nulls included")
            .optional(1)
            .example("countAll(n)", "4")
            .typing(|_, _| call(Func::Count, vec![])),
        aggregate(Func::CountDistinct, &[Any], "The number of different values, or combinations, that are not null")
            .variadic()
            .example("countDistinct(n)", "2")
            .typing(|_, args| Ok(reduce(AggregateFunction::CountDistinct, together(args)?, Type::Long))),
        aggregate(Func::CountAllDistinct, &[Any], "As countDistinct, with null as one more value")
            .variadic()
            .example("countAllDistinct(n)", "3")
            .typing(|_, args| call(Func::CountDistinct, vec![as_struct(args)])),
        aggregate(
            Func::ApproxDistinctCount,
            &[Any, Float],
            "As countDistinct, which is exact whatever error is allowed",
        )
        .optional(1)
        .example("approxDistinctCount(n, 0.05)", "2")
        .typing(|_, args| call(Func::CountDistinct, vec![args[0].clone()])),
        aggregate(
            Func::IsDistinct,
            &[Any],
            "Whether every row has a value, or combination, of its own that is not null",
        )
        .variadic()
        .example("isDistinct(n)", "false")
        .typing(|_, args| call(Func::Equals, vec![call(Func::CountDistinct, args)?, call(Func::Count, vec![])?])),
        aggregate(Func::CountIf, &[Boolean, Any], "The number of rows that meet a condition")
            .optional(1)
            .example("countIf(n > 1)", "2")
            .typing(|_, mut args| {
                args.resize(2, Expr::boolean(true));
                only_if(Func::Count, args)
            }),
        aggregate(Func::Sum, &[Number], "The total. Whole numbers and decimals are summed exactly")
            .example("sum(n)", "9")
            .typing(|_, args| {
                let ty = if let Type::Decimal(_, scale) = args[0].ty {
                    Type::Decimal(MAX_PRECISION, scale)
                } else {
                    args[0].ty.clone()
                };
                Ok(reduce(AggregateFunction::Sum, args, ty))
            }),
        conditional(Func::SumIf, &[Boolean, Number]).example("sumIf(n > 1, n)", "8"),
        aggregate(Func::SumDistinct, &[Number], "The total of the different values")
            .example("sumDistinct(n)", "5")
            .typing(|this, args| this.build(vec![call(Func::CollectUnique, args.clone())?], call(Func::Sum, args)?.ty))
            .kernel(total),
        conditional(Func::SumDistinctIf, &[Boolean, Number]).example("sumDistinctIf(n > 1, n)", "4"),
        aggregate(Func::Avg, &[Number], "The mean, as a double").example("avg(n)", "3.0").typing(average),
        conditional(Func::AvgIf, &[Boolean, Number]).example("avgIf(n > 1, n)", "4.0"),
        aggregate(Func::Mean, &[Number], "Another name for avg").example("mean(n)", "3.0").typing(average),
        conditional(Func::MeanIf, &[Boolean, Number]).example("meanIf(n < 4, n)", "1.0"),
        aggregate(Func::Min, &[Any], "The smallest value")
            .example("min(n)", "1")
            .typing(|this, args| extreme(this, AggregateFunction::Min, args)),
        conditional(Func::MinIf, &[Boolean, Any]).example("minIf(n > 1, n)", "4"),
        aggregate(Func::Max, &[Any], "The largest value")
            .example("max(n)", "4")
            .typing(|this, args| extreme(this, AggregateFunction::Max, args)),
        conditional(Func::MaxIf, &[Boolean, Any]).example("maxIf(n < 4, n)", "1"),
        aggregate(Func::First, &[Any, Boolean], "The value in the first row; with true, the first that is not null")
            .optional(1)
            .example("first(n)", "4")
            .typing(|_, args| end(|skip_nulls| AggregateFunction::First { skip_nulls }, args)),
        aggregate(Func::Last, &[Any, Boolean], "The value in the last row; with true, the last that is not null")
            .optional(1)
            .example("last(iif(n < 4, n), true)", "1")
            .typing(|_, args| end(|skip_nulls| AggregateFunction::Last { skip_nulls }, args)),
        aggregate(Func::Collect, &[Any], "An array of the values that are not null, in input order")
            .example("collect(n)", "[4,1,4]")
            .typing(|_, args| {
                let ty = Type::array(args[0].ty.clone());
                Ok(reduce(AggregateFunction::Collect, args, ty))
            }),
        aggregate(Func::CollectUnique, &[Any], "As collect, with each value once")
            .example("collectUnique(n)", "[4,1]")
            .typing(|_, args| call(Func::Distinct, vec![call(Func::Collect, args)?])),
        aggregate(
            Func::TopN,
            &[Any, Number, Integer],
            "So many of the values, from the rows in which the second is highest",
        )
        .example("topN(n * 10, -n, 2)", "[10,40]")
        .typing(|this, mut args| {
            let (count, ty) = (Expr::long(args.remove(2).constant_long()?), Type::array(args[0].ty.clone()));
            this.build(vec![call(Func::Collect, together(args)?)?, count], ty)
        })
        .kernel(top),
    ]
}

fn top(call: &KernelCall) -> Result<ArrayRef> {
    let pairs = elements(call, 0).as_struct();
    let scores = pairs.column(1);
    let highest_first = float::comparator(scores, scores, SortOptions::new(true, false))?;
    gather(call, &[pairs.column(0)], |row| {
        let mut indexes: Vec<usize> = element_range(&call.args[0], row.index).collect();
        indexes.sort_by(|a, b| highest_first(*a, *b));
        indexes.into_iter().take(row.count(1)).map(|index| (0, index))
    })
}

/// The sum of each array.
fn total(call: &KernelCall) -> Result<ArrayRef> {
    let filled = |row: Row| Some(element_range(&call.args[0], row.index)).filter(|indexes| !indexes.is_empty());
    if let Some(doubles) = elements(call, 0).as_primitive_opt::<Float64Type>() {
        let sums = call.try_each::<Float64Array, f64>(|row| {
            Ok(filled(row).map(|indexes| doubles.values()[indexes].iter().sum()))
        })?;
        if float::can_overflow(elements(call, 0), 1) {
            float::check_aggregates(&sums)?;
        }
        return Ok(sums);
    }
    let wide = cast::for_summing(elements(call, 0))?;
    let sum =
        |indexes: std::ops::Range<usize>| wide.values()[indexes].iter().fold(i256::ZERO, |sum, value| sum + *value);
    let sums: Decimal256Array = call.rows().map(|row| filled(row?).map(sum)).collect();
    cast::widen(&(Arc::new(sums.with_data_type(wide.data_type().clone())) as ArrayRef), call.ty)
}

pub(super) fn reduce(aggregate_function: AggregateFunction, args: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(ExprKind::Aggregate(aggregate_function), args, ty)
}

/// Several values as one, which is null if any of them is.
pub(super) fn together(args: Vec<Expr>) -> Result<Vec<Expr>> {
    if args.len() < 2 {
        return Ok(args);
    }
    let mut branches = Vec::new();
    for arg in &args {
        branches.extend([call(Func::IsNull, vec![arg.clone()])?, Expr::null()]);
    }
    branches.push(as_struct(args));
    Ok(vec![call(Func::Case, branches)?])
}

fn as_struct(args: Vec<Expr>) -> Expr {
    Expr::structure(args.into_iter().enumerate().map(|(index, arg)| (index.to_string(), arg)).collect())
}

/// Reductions skip nulls, so a row that fails the condition is given one.
fn only_if(aggregate: Func, args: Vec<Expr>) -> Result<Expr> {
    call(
        aggregate,
        args[1..].iter().map(|value| call(Func::Iif, vec![args[0].clone(), value.clone()])).collect::<Result<_>>()?,
    )
}

fn average(_: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    // The total of longs may be past a long's range although their mean is not.
    let ty = if args[0].ty == Type::Double { Type::Double } else { Type::Decimal(MAX_PRECISION, args[0].ty.scale()) };
    let total = coercion::nearest_double(reduce(AggregateFunction::Sum, args.clone(), ty));
    call(Func::Divide, vec![total, call(Func::Count, args)?])
}

fn extreme(this: &'static Function, aggregate_function: AggregateFunction, args: Vec<Expr>) -> Result<Expr> {
    match args[0].ty.clone() {
        nested if nested.is_nested() => Err(this.type_mismatch("number, text or date", &nested)),
        ty => Ok(reduce(aggregate_function, args, ty)),
    }
}

fn end(aggregate_function: fn(bool) -> AggregateFunction, mut args: Vec<Expr>) -> Result<Expr> {
    let skips_nulls = args.split_off(1).first().map_or(Ok(false), Expr::constant_flag)?;
    let ty = args[0].ty.clone();
    Ok(reduce(aggregate_function(skips_nulls), args, ty))
}
