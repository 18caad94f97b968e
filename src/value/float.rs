//! What equality and overflow mean for floating-point numbers.
//!
//! Arrow compares and hashes floats by their bits. Flowmill takes -0.0 as equal to 0.0, and every NaN as one value
//! above all numbers, so whatever compares, groups or sorts goes through [`canonical`] first.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, Float64Array, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use super::{arrays, simd};
use crate::diagnostics::{Error, Result, fail};

/// Whether values of this type are floats or have floats inside.
pub fn occurs_in(ty: &DataType) -> bool {
    match ty {
        DataType::Float32 | DataType::Float64 => true,
        DataType::List(inner) | DataType::Map(inner, _) => occurs_in(inner.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| occurs_in(field.data_type())),
        _ => false,
    }
}

#[inline(always)]
pub fn canonical_double(value: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0 and changes no other number.
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

/// The same values, with one bit pattern for zero and one for NaN at any depth.
pub fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    if !occurs_in(array.data_type()) {
        return Ok(array.clone());
    }
    let nulls = array.nulls().cloned();
    match array.data_type() {
        DataType::Float64 => {
            let doubles = array.as_primitive::<Float64Type>();
            if !any(doubles, |value| value.is_nan() | (value.to_bits() == (-0.0_f64).to_bits())) {
                return Ok(array.clone());
            }
            Ok(Arc::new(doubles.unary::<_, Float64Type>(canonical_double)))
        }
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Ok(Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 })))
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            arrays::lists(lists.offsets().clone(), canonical(lists.values())?, nulls)
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            arrays::maps(maps.offsets().clone(), maps.keys().clone(), canonical(maps.values())?, nulls)
        }
        _ => {
            let mut fields = arrays::struct_columns(array.as_struct());
            for (_, field) in &mut fields {
                *field = canonical(field)?;
            }
            arrays::structs(fields, nulls, array.len())
        }
    }
}

/// Orders a row of `left` against a row of `right` as `==` and `<` do. The arrays may be of any one type.
pub fn comparator(left: &ArrayRef, right: &ArrayRef, options: SortOptions) -> Result<DynComparator> {
    Ok(make_comparator(&canonical(left)?, &canonical(right)?, options)?)
}

/// Whether any slot passes `test`, null or not.
fn any(doubles: &Float64Array, test: impl Fn(f64) -> bool) -> bool {
    simd::any(doubles.values(), test)
}

/// Fails where a row's result is infinite although its operands are finite. An operand of one value stands for
/// every row.
pub fn check_overflow(results: &ArrayRef, operands: &[ArrayRef]) -> Result<()> {
    let results = results.as_primitive::<Float64Type>();
    if !any(results, f64::is_infinite) {
        return Ok(());
    }
    let operands: Vec<_> = operands.iter().filter_map(|operand| operand.as_primitive_opt::<Float64Type>()).collect();
    for (row, result) in results.iter().enumerate() {
        let is_finite = |operand: &&Float64Array| operand.value(row.min(operand.len() - 1)).is_finite();
        if result.is_some_and(f64::is_infinite) && operands.iter().all(is_finite) {
            return Err(overflow());
        }
    }
    Ok(())
}

pub fn overflow() -> Error {
    Error::new("overflow: the result is too large for a double")
}

/// Whether these are doubles, and some finite ones are so large that a sum of their `power`th powers could overflow.
/// If none is, an aggregate that is not finite has its infinity or NaN from the input.
pub fn can_overflow(values: &ArrayRef, power: i32) -> bool {
    let limit = 10_f64.powi(280 / power);
    let is_huge = |value: f64| (value.abs() > limit) & value.is_finite();
    values.as_primitive_opt::<Float64Type>().is_some_and(|doubles| any(doubles, is_huge))
}

/// Fails where an aggregate of values that [`can_overflow`] is not finite.
pub fn check_aggregates(results: &ArrayRef) -> Result<()> {
    if results.as_primitive::<Float64Type>().iter().flatten().any(|result| !result.is_finite()) {
        fail!("overflow: a total is too large for a double");
    }
    Ok(())
}
