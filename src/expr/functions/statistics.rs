//! Spread and shape. The rarer measures take two passes over a group's values, since sums of powers lose their digits.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;

use super::Param::{Boolean, Double};
use super::aggregate::{aggregate, conditional, reduce, together};
use super::collection::{element_range, elements};
use super::{Func, Function, KernelCall, call};
use crate::diagnostics::Result;
use crate::diagnostics::stats::NullCause::Undefined;
use crate::expr::{AggregateFunction, Expr};
use crate::value::{Type, float};

pub fn functions() -> Vec<Function> {
    let variance = |name, help| aggregate(name, &[Double], help).typing(|this, args| Ok(spread(this, args)));
    let deviation =
        |name, help| aggregate(name, &[Double], help).typing(|this, args| call(Func::Sqrt, vec![spread(this, args)]));
    let only_if = |name| conditional(name, &[Boolean, Double]);
    vec![
        variance(Func::Variance, "The variance of a sample").example("variance(n)", "3.0"),
        only_if(Func::VarianceIf).example("varianceIf(n > 1, n)", "0.0"),
        variance(Func::VarianceSample, "Another name for variance").example("varianceSample(n)", "3.0"),
        only_if(Func::VarianceSampleIf).example("varianceSampleIf(n < 4, n)", "null"),
        variance(Func::VariancePopulation, "The variance of a whole population")
            .example("variancePopulation(n)", "2.0"),
        only_if(Func::VariancePopulationIf).example("variancePopulationIf(n < 4, n)", "0.0"),
        deviation(Func::Stddev, "The standard deviation of a sample").example("round(stddev(n), 3)", "1.732"),
        only_if(Func::StddevIf).example("stddevIf(n > 1, n)", "0.0"),
        deviation(Func::StddevSample, "Another name for stddev").example("round(stddevSample(n), 3)", "1.732"),
        only_if(Func::StddevSampleIf).example("stddevSampleIf(n > 1, n)", "0.0"),
        deviation(Func::StddevPopulation, "The standard deviation of a whole population")
            .example("round(stddevPopulation(n), 3)", "1.414"),
        only_if(Func::StddevPopulationIf).example("stddevPopulationIf(n > 1, n)", "0.0"),
        aggregate(Func::Skewness, &[Double], "How lopsided a population is")
            .example("round(skewness(n), 3)", "-0.707")
            .typing(of_collected)
            .null_on(Undefined)
            .kernel(|call| standard_moment(call, 3, 0.0)),
        only_if(Func::SkewnessIf).example("skewnessIf(n > 1, n)", "null"),
        aggregate(Func::Kurtosis, &[Double], "How heavy a population's tails are, beyond those of a normal one")
            .example("kurtosis(n)", "-1.5")
            .typing(of_collected)
            .null_on(Undefined)
            .kernel(|call| standard_moment(call, 4, 3.0)),
        only_if(Func::KurtosisIf).example("kurtosisIf(n > 0, n)", "-1.5"),
        aggregate(Func::CovariancePopulation, &[Double, Double], "How two values vary together in a whole population")
            .example("covariancePopulation(n, -n)", "-2.0")
            .typing(of_collected)
            .null_on(Undefined)
            .kernel(|call| covariance(call, 0.0)),
        conditional(Func::CovariancePopulationIf, &[Boolean, Double, Double])
            .example("covariancePopulationIf(n > 1, n, n)", "0.0"),
        aggregate(Func::CovarianceSample, &[Double, Double], "How two values vary together in a sample")
            .example("covarianceSample(n, 2 * n)", "6.0")
            .typing(of_collected)
            .null_on(Undefined)
            .kernel(|call| covariance(call, 1.0)),
        conditional(Func::CovarianceSampleIf, &[Boolean, Double, Double])
            .example("covarianceSampleIf(n < 4, n, n)", "null"),
    ]
}

fn spread(this: &Function, args: Vec<Expr>) -> Expr {
    reduce(AggregateFunction::Variance { sample: !this.name.ends_with("Population") }, args, Type::Double)
}

/// A group without values is passed as null, so that its null result is not reported as one that was made.
fn of_collected(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let values = together(args)?;
    let has_values = call(Func::Greater, vec![call(Func::Count, values.clone())?, Expr::long(0)])?;
    this.build(vec![call(Func::Iif, vec![has_values, call(Func::Collect, values)?])?], Type::Double)
}

fn from_mean(values: &[f64]) -> impl Iterator<Item = f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(move |value| value - mean)
}

/// Fails if a group's sum of `power`th powers is too large for a double.
fn check_powers(call: &KernelCall, values: &ArrayRef, power: i32) -> Result<()> {
    if !float::can_overflow(values, power) {
        return Ok(());
    }
    let all = values.as_primitive::<Float64Type>().values();
    let mut sums = Vec::new();
    for row in call.rows().flatten() {
        let distances = from_mean(&all[element_range(&call.args[0], row.index)]);
        sums.push(distances.map(|distance| distance.abs().powi(power)).sum::<f64>());
    }
    float::check_aggregates(&(Arc::new(Float64Array::from(sums)) as ArrayRef))
}

fn standard_moment(call: &KernelCall, power: i32, usual: f64) -> Result<ArrayRef> {
    check_powers(call, elements(call, 0), power)?;
    let all = elements(call, 0).as_primitive::<Float64Type>().values();
    call.doubles(|row| {
        let values = &all[element_range(&call.args[0], row.index)];
        let datetime =
            |power| from_mean(values).map(|distance| distance.powi(power)).sum::<f64>() / values.len() as f64;
        datetime(power) / datetime(2).powf(f64::from(power) / 2.0) - usual
    })
}

/// The sum is divided by the count less `correction`.
fn covariance(call: &KernelCall, correction: f64) -> Result<ArrayRef> {
    let sides = elements(call, 0).as_struct().columns();
    for side in sides {
        check_powers(call, side, 2)?;
    }
    let side = |side: usize| sides[side].as_primitive::<Float64Type>().values();
    call.doubles(|row| {
        let group = element_range(&call.args[0], row.index);
        let products = from_mean(&side(0)[group.clone()]).zip(from_mean(&side(1)[group.clone()])).map(|(x, y)| x * y);
        products.fold(0.0, |sum, product| sum + product) / (group.len() as f64 - correction).max(0.0)
    })
}
