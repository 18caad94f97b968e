//! Lowers each aggregate function to accumulators: what they are given, and how their states become the result.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};

use super::accumulators::Kind;
use super::double_sum::{rounded, terms};
use super::selectors::{VALUE, with_ordinals};
use crate::diagnostics::Result;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::expr::AggregateFunction;
use crate::plan::AggregateExpr;
use crate::value::exact_sum::{ExactSum, two_product};
use crate::value::{MAX_PRECISION, Type, arrays, cast, flat};

/// No sum of decimals with up to this many digits can overflow 128 bits.
const SHORT_DECIMAL_DIGITS: u8 = 19;

pub struct Measure {
    pub expr: AggregateExpr,
    argument_type: DataType,
}

/// A 1 for each value that is not null.
pub fn ones(values: &ArrayRef) -> ArrayRef {
    Arc::new(Int64Array::new(vec![1; values.len()].into(), values.logical_nulls()))
}

impl Measure {
    pub fn new(expr: &AggregateExpr, argument_type: DataType) -> Self {
        Self { expr: expr.clone(), argument_type }
    }

    pub fn accumulators(&self) -> Vec<Kind> {
        match self.expr.function {
            AggregateFunction::Count | AggregateFunction::CountDistinct | AggregateFunction::Sum => vec![Kind::Sum],
            AggregateFunction::Min => vec![Kind::Min],
            AggregateFunction::Max => vec![Kind::Max],
            AggregateFunction::First { .. } | AggregateFunction::Last { .. } => vec![Kind::First],
            AggregateFunction::Collect => vec![Kind::Collect],
            // The count, the sum and the sum of squares.
            AggregateFunction::Variance { .. } => vec![Kind::Sum; 3],
        }
    }

    /// The input of each accumulator.
    pub fn prepare(&self, values: &ArrayRef, ordinals: &Int64Array) -> Result<Vec<ArrayRef>> {
        Ok(vec![match self.expr.function {
            AggregateFunction::Count | AggregateFunction::CountDistinct => ones(values),
            AggregateFunction::Sum => for_summing(values)?,
            AggregateFunction::Min | AggregateFunction::Max => flat::flatten(values)?,
            AggregateFunction::First { skip_nulls } => with_ordinals(values, ordinals.clone(), skip_nulls)?,
            AggregateFunction::Last { skip_nulls } => with_ordinals(values, ordinals.unary(|it| -it), skip_nulls)?,
            AggregateFunction::Collect => with_ordinals(values, ordinals.clone(), true)?,
            AggregateFunction::Variance { .. } => {
                let doubles = cast::widen(values, &Type::Double)?;
                return Ok(vec![ones(&doubles), doubles.clone(), squares(doubles.as_primitive())?]);
            }
        }])
    }

    pub fn finish(&self, states: &[ArrayRef], stats: &StatsCollector) -> Result<ArrayRef> {
        let state = &states[0];
        let values: ArrayRef = match self.expr.function {
            AggregateFunction::Count | AggregateFunction::CountDistinct => {
                Arc::new(Int64Array::from_iter_values(counts(state)))
            }
            AggregateFunction::Sum if state.data_type().is_nested() => rounded(state.as_list())?,
            AggregateFunction::Sum => state.clone(),
            AggregateFunction::Min | AggregateFunction::Max => flat::restore(state, &self.argument_type)?,
            AggregateFunction::First { .. } | AggregateFunction::Last { .. } => state.as_struct().column(VALUE).clone(),
            AggregateFunction::Collect => {
                let lists = state.as_list::<i32>();
                arrays::lists(lists.offsets().clone(), lists.values().as_struct().column(VALUE).clone(), None)?
            }
            AggregateFunction::Variance { sample } => {
                if sample {
                    let single_values = counts(state).filter(|count| *count == 1).count();
                    stats.count_nulls(Some(&self.expr.name), NullCause::Undefined, single_values);
                }
                variances(states, sample)?
            }
        };
        cast::widen(&values, &self.expr.ty)
    }
}

fn counts(state: &ArrayRef) -> impl Iterator<Item = i64> {
    state.as_primitive::<Int64Type>().iter().map(Option::unwrap_or_default)
}

/// Widens exact numbers so that their sum cannot wrap around. It is narrowed at the end, where an overflow is an error.
fn for_summing(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Int64 => {
            let wide = values.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
            Arc::new(wide.with_data_type(DataType::Decimal128(MAX_PRECISION, 0)))
        }
        DataType::Decimal128(..=SHORT_DECIMAL_DIGITS, scale) => {
            let decimals = values.as_primitive::<Decimal128Type>().clone();
            Arc::new(decimals.with_data_type(DataType::Decimal128(MAX_PRECISION, *scale)))
        }
        DataType::Decimal128(..) => Arc::new(cast::for_summing(values)?),
        _ => cast::widen(values, &Type::Double)?,
    })
}

/// The exact square of each value, as two terms.
fn squares(doubles: &Float64Array) -> Result<ArrayRef> {
    let mut terms = Vec::with_capacity(doubles.len() * 2);
    for double in doubles.iter().map(Option::unwrap_or_default) {
        terms.extend(two_product(double, double)?);
    }
    let offsets = OffsetBuffer::from_repeated_length(2, doubles.len());
    arrays::lists(offsets, Arc::new(Float64Array::from(terms)), doubles.nulls().cloned())
}

/// Computes `n·Σx² − (Σx)²` exactly, so the subtraction cancels no digits.
fn variances(states: &[ArrayRef], is_sample: bool) -> Result<ArrayRef> {
    let mut variances = Vec::new();
    for (group, count) in counts(&states[0]).enumerate() {
        let count = count as f64;
        let degrees_of_freedom = if is_sample { count - 1.0 } else { count };
        if degrees_of_freedom < 1.0 {
            variances.push(None);
            continue;
        }
        let mut products = Vec::new();
        for term in terms(states[2].as_list(), group) {
            products.extend(two_product(count, *term)?);
        }
        let sum = terms(states[1].as_list(), group);
        for left in sum {
            for right in sum {
                products.extend(two_product(-left, *right)?);
            }
        }
        // Only squares that underflow can make it negative.
        let spread = ExactSum::of(products)?.rounded()?.clamp(0.0, f64::INFINITY);
        variances.push(Some(spread / (count * degrees_of_freedom)));
    }
    Ok(Arc::new(variances.into_iter().collect::<Float64Array>()))
}
