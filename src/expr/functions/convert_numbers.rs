//! Converts numbers and text to numbers.
//!
//! The meaning of a conversion is that of parsing the value's printed digits. A batch of numbers in which nothing is
//! unusual is converted directly, with the same result.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float32Array, Float64Array, Int64Array};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::KernelCall;
use super::arithmetic::as_decimal;
use super::convert::{Loss, number_pattern, parse_each, pattern_and_locale};
use super::kernel::Output;
use super::kernel_cache::Patterns;
use super::rounding::DoubleRounder;
use crate::diagnostics::{Error, Result};
use crate::value::number::{DOUBLE_DIGITS, Number, Rounding};
use crate::value::{MAX_PRECISION, Type, cast};

/// Any number of this many digits fits a long.
const LONG_DIGITS: usize = 18;

pub(super) fn to_numbers(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    match convert_directly(&call.args[0], call.ty, loss) {
        Some(converted) => Ok(converted),
        None => convert_digits(call, loss),
    }
}

/// It is `None` for text, and if any value is very large, would give null or would be an error.
fn convert_directly(values: &ArrayRef, to: &Type, loss: Loss) -> Option<ArrayRef> {
    let from = values.data_type();
    let rounding = match to {
        Type::Decimal(..) => Rounding::HalfUp,
        _ => Rounding::Down,
    };
    if !from.is_numeric() || *from == DataType::Float32 || *to == Type::Float {
        return None;
    }
    if *to == Type::Double {
        return if loss == Loss::Refused { cast::cast_lossless(values, to) } else { cast::widen(values, to) }.ok();
    }
    let scale = to.scale();
    let unscaled: Decimal128Array = match *from {
        DataType::Float64 => {
            let doubles = values.as_primitive::<Float64Type>();
            let rounder = DoubleRounder::new((scale.into(), rounding)).filter(|rounder| rounder.takes_all(doubles))?;
            if loss == Loss::Refused && doubles.iter().flatten().any(|value| rounder.round(value) != value) {
                return None;
            }
            doubles.unary(|value| i128::from(rounder.unscaled(value) as i64))
        }
        DataType::Decimal128(_, own_scale) if own_scale as u8 >= scale => {
            let rounding = if loss == Loss::Refused { Rounding::Exact } else { rounding };
            let round = |digits| match own_scale as u8 - scale {
                0 => Ok(digits),
                extra => rounding.drop_digits(digits, extra.into()).ok_or(()),
            };
            values.as_primitive::<Decimal128Type>().try_unary(round).ok()?
        }
        _ if to.is_integral() => return cast::widen(values, to).ok(),
        _ => cast::widen(values, &Type::Decimal(MAX_PRECISION, scale)).ok()?.as_primitive().clone(),
    };
    if to.is_integral() {
        let longs: ArrayRef = Arc::new(unscaled.try_unary::<_, Int64Type, _>(i64::try_from).ok()?);
        return cast::widen(&longs, to).ok();
    }
    as_decimal(&(Arc::new(unscaled) as ArrayRef), to).ok()
}

fn convert_digits(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    match *call.ty {
        Type::Double => parse_numbers::<Float64Array, _>(call, |text| parse_float::<f64>(text, loss)),
        Type::Float => parse_numbers::<Float32Array, _>(call, |text| parse_float::<f32>(text, loss)),
        Type::Decimal(precision, scale) => to_decimals(call, precision, scale, loss),
        _ => to_integers(call, loss),
    }
}

/// As [`parse_each`], but a number pattern, if the call has one, first turns the text into a plain number.
fn parse_numbers<A: Output<T>, T>(call: &KernelCall, parse: impl Fn(&str) -> Result<Option<T>>) -> Result<ArrayRef> {
    if call.args.len() == 1 {
        return parse_each::<A, T>(call, |text, _| parse(text));
    }
    let mut patterns = Patterns::new(call, 1..3, |row| number_pattern(pattern_and_locale(row)));
    let mut plain = String::new();
    parse_each::<A, T>(call, |text, row| patterns.get(row)?.parse(text, &mut plain).map_or(Ok(None), &parse))
}

fn to_decimals(call: &KernelCall, precision: u8, scale: u8, loss: Loss) -> Result<ArrayRef> {
    let limit = 10_u128.pow(precision.into());
    let narrow = |unscaled: i128| (unscaled.unsigned_abs() < limit).then_some(unscaled);
    let unscaled =
        parse_numbers::<Decimal128Array, _>(call, |text| parse_exact(text, scale, Rounding::HalfUp, loss, narrow))?;
    as_decimal(&unscaled, call.ty)
}

fn to_integers(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    let accepts_unsigned_bytes = *call.ty == Type::Byte && loss != Loss::Refused;
    let narrow = |value: i128| {
        let mut value = i64::try_from(value).ok()?;
        if accepts_unsigned_bytes && (128..256).contains(&value) {
            value -= 256;
        }
        call.ty.holds_integer(value).then_some(value)
    };
    let longs = parse_numbers::<Int64Array, _>(call, |text| parse_exact(text, 0, Rounding::Down, loss, narrow))?;
    cast::widen(&longs, call.ty)
}

/// Parses a number and rounds it to `scale` decimals. `narrow` returns the unscaled value if the target type holds it.
fn parse_exact<T>(
    text: &str,
    scale: u8,
    rounding: Rounding,
    loss: Loss,
    narrow: impl Fn(i128) -> Option<T>,
) -> Result<Option<T>> {
    if let Some(value) = parse_short(text, scale).and_then(|digits| narrow(digits.into())) {
        return Ok(Some(value));
    }
    let Some(number) = Number::parse(text) else { return Ok(None) };
    // A comma could be a decimal or a thousands separator, so text with one is not a number.
    if text.contains(',') {
        return Ok(None);
    }
    let rounding = if loss == Loss::Refused { Rounding::Exact } else { rounding };
    let value = number.rounded(scale.into(), rounding).and_then(narrow);
    if value.is_none() && loss == Loss::Allowed {
        return Err(Error::overflow(text));
    }
    Ok(value)
}

fn parse_float<T: FromStr + Copy + Into<f64> + zmij::Float>(text: &str, loss: Loss) -> Result<Option<T>> {
    let Ok(value) = text.parse::<T>() else { return Ok(None) };
    let keeps_digits = size_of::<T>() == size_of::<f64>() && text.len() <= DOUBLE_DIGITS && value.into().is_normal();
    if value.into().is_finite() && (loss != Loss::Refused || keeps_digits) {
        return Ok(Some(value));
    }
    // What has no digits is NaN or an infinity by name.
    let Some(written) = Number::parse(text) else { return Ok(Some(value)) };
    if !value.into().is_finite() {
        return if loss == Loss::Allowed { Err(Error::overflow(text)) } else { Ok(None) };
    }
    let printed = Number::parse(zmij::Buffer::new().format(value));
    Ok(printed.is_some_and(|printed| printed.has_digits_of(&written)).then_some(value))
}

/// The digits of a short number such as `-12.5`, padded to `scale` decimals. Any other text gives `None`.
#[inline]
fn parse_short(text: &str, scale: u8) -> Option<i64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if unsigned.len() + usize::from(scale) > LONG_DIGITS || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let mut digits = 0;
    let mut decimals = None;
    for (offset, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some((unsigned.len() - offset - 1) as u8),
            _ => return None,
        }
    }
    digits *= 10_i64.pow(scale.checked_sub(decimals.unwrap_or(0))?.into());
    Some(if unsigned.len() < text.len() { -digits } else { digits })
}

#[cfg(test)]
mod tests {
    use proptest::sample::select;

    use super::*;
    use crate::expr::functions::KernelCache;
    use crate::testing::check_property;

    #[test]
    fn a_direct_conversion_gives_what_the_digits_give() {
        let types = [Type::Byte, Type::Integer, Type::Long, Type::Double, Type::Decimal(9, 2), Type::Decimal(38, 4)];
        let losses = [Loss::Allowed, Loss::NullOnOverflow, Loss::Refused];
        let number = (proptest::num::i64::ANY, 0..64_u32, 0..6_u8);
        check_property(3000, (number, select(types.to_vec()), 0..3_usize), |((bits, shift, scale), to, loss)| {
            let digits = bits >> shift;
            let decimal = Decimal128Array::from(vec![i128::from(digits)]);
            let sources: [ArrayRef; 3] = [
                Arc::new(Int64Array::from(vec![digits])),
                Arc::new(Float64Array::from(vec![digits as f64 / 10_f64.powi(scale.into())])),
                Arc::new(decimal.with_data_type(Type::Decimal(30, scale).to_arrow())),
            ];
            for source in sources.chunks(1) {
                if let Some(direct) = convert_directly(&source[0], &to, losses[loss]) {
                    let plain = convert_digits(&KernelCall::new(source, 1, &to, &KernelCache::default()), losses[loss]);
                    assert_eq!(&direct, &plain.unwrap());
                }
            }
        });
    }

    #[test]
    fn a_short_number_is_parsed_as_any_other() {
        let pieces = proptest::collection::vec(select(&["0", "7", "95", "123456", ".", "-", "e", ","][..]), 0..6);
        check_property(3000, (pieces, 0..5_u8), |(pieces, scale)| {
            let text = pieces.concat();
            if let Some(digits) = parse_short(&text, scale) {
                assert_eq!(Number::parse(&text).unwrap().rounded(scale.into(), Rounding::Exact), Some(digits.into()));
            }
        });
    }
}
