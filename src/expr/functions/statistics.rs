//! Statistical aggregates. Skewness, kurtosis and covariance use the two-pass algorithm on a group's collected values,
//! since one-pass sums of powers lose precision.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;

use super::Param::{Boolean, Double};
use super::aggregate::{aggregate, aggregate_expr, all_or_null, conditional};
use super::collection::{element_range, elements};
use super::{Func, Function, KernelCall, call};
use crate::diagnostics::Result;
use crate::diagnostics::stats::NullCause::Undefined;
use crate::expr::{AggregateFunction, Expr};
use crate::value::{Type, float};

pub fn functions() -> Vec<Function> {
    let variance = |id, help| aggregate(id, &[Double], help).typing(|this, args| Ok(variance_expr(this, args)));
    let stddev = |id, help| {
        aggregate(id, &[Double], help).typing(|this, args| call(Func::Sqrt, vec![variance_expr(this, args)]))
    };
    let filtered = |id| conditional(id, &[Boolean, Double]);
    vec![
        variance(Func::Variance, "The variance of a sample").example("variance(n)", "3.0"),
        filtered(Func::VarianceIf).example("varianceIf(n > 1, n)", "0.0"),
        variance(Func::VarianceSample, "Another name for variance").example("varianceSample(n)", "3.0"),
        filtered(Func::VarianceSampleIf).example("varianceSampleIf(n < 4, n)", "null"),
        variance(Func::VariancePopulation, "The variance of a population").example("variancePopulation(n)", "2.0"),
        filtered(Func::VariancePopulationIf).example("variancePopulationIf(n < 4, n)", "0.0"),
        stddev(Func::Stddev, "The standard deviation of a sample").example("round(stddev(n), 3)", "1.732"),
        filtered(Func::StddevIf).example("stddevIf(n > 1, n)", "0.0"),
        stddev(Func::StddevSample, "Another name for stddev").example("round(stddevSample(n), 3)", "1.732"),
        filtered(Func::StddevSampleIf).example("stddevSampleIf(n > 1, n)", "0.0"),
        stddev(Func::StddevPopulation, "The standard deviation of a population")
            .example("round(stddevPopulation(n), 3)", "1.414"),
        filtered(Func::StddevPopulationIf).example("stddevPopulationIf(n > 1, n)", "0.0"),
        aggregate(Func::Skewness, &[Double], "The skewness of a population")
            .example("round(skewness(n), 3)", "-0.707")
            .typing(collected_typing)
            .null_on(Undefined)
            .kernel(|call| standardized_moment(call, 3, 0.0)),
        filtered(Func::SkewnessIf).example("skewnessIf(n > 1, n)", "null"),
        aggregate(Func::Kurtosis, &[Double], "The excess kurtosis of a population")
            .example("kurtosis(n)", "-1.5")
            .typing(collected_typing)
            .null_on(Undefined)
            .kernel(|call| standardized_moment(call, 4, 3.0)),
        filtered(Func::KurtosisIf).example("kurtosisIf(n > 0, n)", "-1.5"),
        aggregate(Func::CovariancePopulation, &[Double, Double], "The covariance of a population")
            .example("covariancePopulation(n, -n)", "-2.0")
            .typing(collected_typing)
            .null_on(Undefined)
            .kernel(|call| covariance(call, 0.0)),
        conditional(Func::CovariancePopulationIf, &[Boolean, Double, Double])
            .example("covariancePopulationIf(n > 1, n, n)", "0.0"),
        aggregate(Func::CovarianceSample, &[Double, Double], "The covariance of a sample")
            .example("covarianceSample(n, 2 * n)", "6.0")
            .typing(collected_typing)
            .null_on(Undefined)
            .kernel(|call| covariance(call, 1.0)),
        conditional(Func::CovarianceSampleIf, &[Boolean, Double, Double])
            .example("covarianceSampleIf(n < 4, n, n)", "null"),
    ]
}

fn variance_expr(this: &Function, args: Vec<Expr>) -> Expr {
    let sample = !matches!(this.id, Func::VariancePopulation | Func::StddevPopulation);
    aggregate_expr(AggregateFunction::Variance { sample }, args, Type::Double)
}

/// Passes each group's values to the kernel as an array. A group without values is passed as null, so that the run
/// report does not count its null result.
fn collected_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let values = all_or_null(args)?;
    let has_values = call(Func::Greater, vec![call(Func::Count, values.clone())?, Expr::long(0)])?;
    this.build(vec![call(Func::Iif, vec![has_values, call(Func::Collect, values)?])?], Type::Double)
}

/// Each value's difference from the mean.
fn deviations(values: &[f64]) -> impl Iterator<Item = f64> {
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
        let deviations = deviations(&all[element_range(&call.args[0], row.index)]);
        sums.push(deviations.map(|deviation| deviation.abs().powi(power)).sum::<f64>());
    }
    float::check_aggregates(&(Arc::new(Float64Array::from(sums)) as ArrayRef))
}

/// The standardized moment of order `power`, minus its value for a normal distribution.
fn standardized_moment(call: &KernelCall, power: i32, normal_value: f64) -> Result<ArrayRef> {
    check_powers(call, elements(call, 0), power)?;
    let all = elements(call, 0).as_primitive::<Float64Type>().values();
    call.doubles(|row| {
        let values = &all[element_range(&call.args[0], row.index)];
        let moment =
            |power| deviations(values).map(|deviation| deviation.powi(power)).sum::<f64>() / values.len() as f64;
        moment(power) / moment(2).powf(f64::from(power) / 2.0) - normal_value
    })
}

/// The covariance. `correction` is subtracted from the count: 1 for a sample (Bessel's correction), and otherwise 0.
fn covariance(call: &KernelCall, correction: f64) -> Result<ArrayRef> {
    let sides = elements(call, 0).as_struct().columns();
    for side in sides {
        check_powers(call, side, 2)?;
    }
    let side = |side: usize| sides[side].as_primitive::<Float64Type>().values();
    call.doubles(|row| {
        let group = element_range(&call.args[0], row.index);
        let products = deviations(&side(0)[group.clone()]).zip(deviations(&side(1)[group.clone()])).map(|(x, y)| x * y);
        products.fold(0.0, |sum, product| sum + product) / (group.len() as f64 - correction).max(0.0)
    })
}
