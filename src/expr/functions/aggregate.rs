//! Aggregates, each written in terms of a few reductions and the scalar functions.

use arrow::array::{Array, AsArray};

use super::Param::{self, Any, Boolean, Number, Real};
use super::{Function, call, function};
use crate::error::Result;
use crate::expr::{Expr, Kind, Reduction};
use crate::value::{MAX_PRECISION, Type};

pub fn functions() -> Vec<Function> {
    let aggregate =
        |name, params: &'static [Param], help| Function { is_aggregate: true, ..function(name, params, help) };
    vec![
        aggregate("count", &[Any], "The number of rows, or of rows in which the values are not null")
            .optional(1)
            .repeating()
            .example("count(n)", "3")
            .typed(|_, args| Ok(reduce(Reduction::Count, together(args)?, Type::Long))),
        aggregate("countAll", &[Any], "The number of rows, nulls included")
            .optional(1)
            .example("countAll(n)", "4")
            .typed(|_, _| call("count", vec![])),
        aggregate("countDistinct", &[Any], "The number of different values, or combinations, that are not null")
            .repeating()
            .example("countDistinct(n)", "2")
            .typed(|_, args| Ok(reduce(Reduction::CountDistinct, together(args)?, Type::Long))),
        aggregate("countIf", &[Boolean, Any], "The number of rows that meet a condition")
            .optional(1)
            .example("countIf(n > 1)", "2")
            .typed(|_, mut args| {
                args.resize(2, Expr::boolean(true));
                only_if("count", args)
            }),
        aggregate("sum", &[Number], "The total. Whole numbers and decimals are summed exactly")
            .example("sum(n)", "9")
            .typed(|_, args| {
                let ty = if let Type::Decimal(_, scale) = args[0].ty {
                    Type::Decimal(MAX_PRECISION, scale)
                } else {
                    args[0].ty.clone()
                };
                Ok(reduce(Reduction::Sum, args, ty))
            }),
        aggregate("sumIf", &[Boolean, Number], "The total over the rows that meet a condition")
            .example("sumIf(n > 1, n)", "8")
            .typed(|_, args| only_if("sum", args)),
        aggregate("avg", &[Number], "The mean, as a double").example("avg(n)", "3.0").typed(average),
        aggregate("mean", &[Number], "Another name for avg").example("mean(n)", "3.0").typed(average),
        aggregate("avgIf", &[Boolean, Number], "The mean over the rows that meet a condition")
            .example("avgIf(n > 1, n)", "4.0")
            .typed(|_, args| only_if("avg", args)),
        aggregate("min", &[Any], "The smallest value")
            .example("min(n)", "1")
            .typed(|this, args| extreme(this, Reduction::Min, args)),
        aggregate("max", &[Any], "The largest value")
            .example("max(n)", "4")
            .typed(|this, args| extreme(this, Reduction::Max, args)),
        aggregate("minIf", &[Boolean, Any], "The smallest value in the rows that meet a condition")
            .example("minIf(n > 1, n)", "4")
            .typed(|_, args| only_if("min", args)),
        aggregate("maxIf", &[Boolean, Any], "The largest value in the rows that meet a condition")
            .example("maxIf(n < 4, n)", "1")
            .typed(|_, args| only_if("max", args)),
        aggregate("first", &[Any, Boolean], "The value in the first row; with true, the first that is not null")
            .optional(1)
            .example("first(n)", "4")
            .typed(|_, args| end(|skip_nulls| Reduction::First { skip_nulls }, args)),
        aggregate("last", &[Any, Boolean], "The value in the last row; with true, the last that is not null")
            .optional(1)
            .example("last(iif(n < 4, n), true)", "1")
            .typed(|_, args| end(|skip_nulls| Reduction::Last { skip_nulls }, args)),
        aggregate("collect", &[Any], "An array of the values that are not null, in input order")
            .example("collect(n)", "[4,1,4]")
            .typed(|_, args| {
                let ty = Type::array(args[0].ty.clone());
                Ok(reduce(Reduction::Collect, args, ty))
            }),
        aggregate("collectUnique", &[Any], "As collect, with each value once")
            .example("collectUnique(n)", "[4,1]")
            .typed(|_, args| call("distinct", vec![call("collect", args)?])),
        aggregate("variance", &[Real], "The variance of a sample")
            .example("variance(n)", "3.0")
            .typed(|_, args| Ok(reduce(Reduction::Variance { sample: true }, args, Type::Double))),
        aggregate("variancePopulation", &[Real], "The variance of a whole population")
            .example("variancePopulation(n)", "2.0")
            .typed(|_, args| Ok(reduce(Reduction::Variance { sample: false }, args, Type::Double))),
        aggregate("stddev", &[Real], "The standard deviation of a sample")
            .example("round(stddev(n), 3)", "1.732")
            .typed(|_, args| call("sqrt", vec![call("variance", args)?])),
        aggregate("stddevPopulation", &[Real], "The standard deviation of a whole population")
            .example("round(stddevPopulation(n), 3)", "1.414")
            .typed(|_, args| call("sqrt", vec![call("variancePopulation", args)?])),
    ]
}

fn reduce(reduction: Reduction, args: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(Kind::Aggregate(reduction), args, ty)
}

/// Several values as one, which is null if any of them is.
fn together(args: Vec<Expr>) -> Result<Vec<Expr>> {
    if args.len() < 2 {
        return Ok(args);
    }
    let mut branches = Vec::new();
    for arg in &args {
        branches.extend([call("isNull", vec![arg.clone()])?, Expr::null()]);
    }
    branches.push(Expr::structure(args.into_iter().enumerate().map(|(place, arg)| (place.to_string(), arg)).collect()));
    Ok(vec![call("case", branches)?])
}

/// Reductions skip nulls, so a row that fails the condition is given one.
fn only_if(aggregate: &str, args: Vec<Expr>) -> Result<Expr> {
    call(aggregate, vec![call("iif", args)?])
}

fn average(_: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    // The total of longs may be past a long's range although their mean is not.
    let ty = if args[0].ty == Type::Double { Type::Double } else { Type::Decimal(MAX_PRECISION, args[0].ty.scale()) };
    call("divide", vec![reduce(Reduction::Sum, args.clone(), ty), call("count", args)?])
}

fn extreme(this: &'static Function, reduction: Reduction, args: Vec<Expr>) -> Result<Expr> {
    match args[0].ty.clone() {
        nested if nested.is_nested() => Err(this.misfit("number, text or date", &nested)),
        ty => Ok(reduce(reduction, args, ty)),
    }
}

fn end(reduction: fn(bool) -> Reduction, mut args: Vec<Expr>) -> Result<Expr> {
    let flag = args.split_off(1).pop().map(|flag| flag.constant()).transpose()?;
    let ty = args[0].ty.clone();
    Ok(reduce(reduction(flag.is_some_and(|flag| flag.is_valid(0) && flag.as_boolean().value(0))), args, ty))
}
