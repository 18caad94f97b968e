//! Types a numeric literal.

use arrow::array::{Decimal128Array, Float32Array, Float64Array, Int32Array};

use crate::diagnostics::{Error, Result, fail};
use crate::expr::Expr;
use crate::value::number::Number;
use crate::value::{MAX_PRECISION, Type};

/// The literal gets the first of integer, long, double and decimal that keeps all its digits. The suffix `L` makes it a
/// long, and `f` a float.
pub fn literal(written: &str) -> Result<Expr> {
    let invalid =
        || Error::new(format!("{written} is not a number")).with_hint("A name that starts with a digit goes in braces");
    let integer = |value: i64| match i32::try_from(value) {
        Ok(small) if !written.ends_with(['l', 'L']) => Expr::literal(Int32Array::from(vec![small]), Type::Integer),
        _ => Expr::long(value),
    };
    let digits = written.strip_suffix(['l', 'L']).unwrap_or(written);
    if let Some((sign @ ("" | "-"), hex)) = digits.split_once("0x") {
        return i64::from_str_radix(&format!("{sign}{hex}"), 16).map(integer).map_err(|_| invalid());
    }
    if let Ok(value) = digits.parse() {
        return Ok(integer(value));
    }
    if let Some(float) = written.strip_suffix(['f', 'F']) {
        let value = float.parse::<f32>().map_err(|_| invalid())?;
        if value.is_infinite() {
            fail!("overflow: {written} is too large for a float");
        }
        return Ok(Expr::literal(Float32Array::from(vec![value]), Type::Float));
    }
    let number = Number::parse(written).ok_or_else(invalid)?;
    if (number.has_point || number.has_exponent) && number.survives_double(written) {
        let value = written.parse::<f64>().map_err(|_| invalid())?;
        return Ok(Expr::literal(Float64Array::from(vec![value]), Type::Double));
    }
    let scale = number.scale.min(MAX_PRECISION.into()) as u8;
    let Some(unscaled) = number.to_decimal(MAX_PRECISION, scale) else {
        fail!("{written} has more than {MAX_PRECISION} digits");
    };
    let ty = Type::Decimal(MAX_PRECISION, scale);
    Ok(Expr::literal(Decimal128Array::from(vec![unscaled]).with_data_type(ty.to_arrow()), ty))
}
