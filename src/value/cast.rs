//! Widening a column to a type that holds all its values. Conversions that can lose something are functions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Decimal256Array, Float64Array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type, i256};

use super::number::{DOUBLE_DIGITS, Number};
use super::print::Printer;
use super::{MAX_PRECISION, Type, arrays, simd};
use crate::diagnostics::{Error, Result};

/// The digits of the largest long.
const LONG_DIGITS: u8 = 19;
/// The highest power of ten that a double holds exactly.
const MAX_EXACT_POWER: i8 = 22;

/// What becomes of an exact number that has more digits than a double keeps.
#[derive(Clone, Copy, PartialEq)]
enum ExtraDigits {
    Round,
    Fail,
}

/// Casts to a wider type. A value too large for `to` is an error, never null. An exact number becomes the nearest
/// double.
pub fn widen(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    convert(array, to, ExtraDigits::Round)
}

/// The same as [`widen`], but a number whose digits a double would change is an error too.
pub fn cast_lossless(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    convert(array, to, ExtraDigits::Fail)
}

fn convert(array: &ArrayRef, to: &Type, extra: ExtraDigits) -> Result<ArrayRef> {
    let target = to.to_arrow();
    if *array.data_type() == target {
        return Ok(array.clone());
    }
    let nulls = array.nulls().cloned();
    match (array.data_type(), to) {
        (DataType::Null, _) | (_, Type::Null) => Ok(new_null_array(&target, array.len())),
        (_, Type::String) => Ok(Printer::map(array, |printer, row, out| printer.text(row, out))),
        (DataType::List(_), Type::Array(element)) => {
            let lists = array.as_list::<i32>();
            arrays::lists(lists.offsets().clone(), convert(lists.values(), element, extra)?, nulls)
        }
        (DataType::Map(..), Type::Map(value)) => {
            let maps = array.as_map();
            arrays::maps(maps.offsets().clone(), maps.keys().clone(), convert(maps.values(), value, extra)?, nulls)
        }
        (DataType::Struct(_), Type::Struct(fields)) => {
            let mut widened = Vec::new();
            for (name, ty) in fields.iter() {
                let field = match array.as_struct().column_by_name(name) {
                    Some(field) => convert(field, ty, extra)?,
                    None => new_null_array(&ty.to_arrow(), array.len()),
                };
                widened.push((name.to_owned(), field));
            }
            arrays::structs(widened, nulls, array.len())
        }
        // The cast goes through text, so that the float 0.1 becomes the double 0.1.
        (DataType::Float32, Type::Double) => checked_cast(&widen(array, &Type::String)?, &target, to),
        (DataType::Int64, Type::Double) => longs_to_doubles(array, extra),
        (DataType::Decimal128(_, scale), Type::Double) => decimals_to_doubles(array, *scale, extra),
        // Every long fits, so no row needs a check.
        (DataType::Int64, Type::Decimal(precision, scale)) if precision - scale >= LONG_DIGITS => {
            let unit = 10_i128.pow(u32::from(*scale));
            let decimals = array.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(|long| i128::from(long) * unit);
            Ok(Arc::new(decimals.with_data_type(target)))
        }
        (DataType::Int32, Type::Long) => {
            Ok(Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from)))
        }
        (DataType::Int32, Type::Double) => {
            Ok(Arc::new(array.as_primitive::<Int32Type>().unary::<_, Float64Type>(f64::from)))
        }
        (DataType::Decimal128(old_precision, old_scale), Type::Decimal(precision, scale))
            if *old_scale as u8 == *scale && old_precision <= precision =>
        {
            Ok(Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(target)))
        }
        (DataType::Decimal128(_, old_scale), Type::Decimal(MAX_PRECISION, scale))
            if let Some(zeros @ ..LONG_DIGITS) = scale.checked_sub(*old_scale as u8)
                && fit_longs(array.as_primitive()) =>
        {
            let unit = i128::from(10_i64.pow(zeros.into()));
            let decimals = array.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(|digits| digits * unit);
            Ok(Arc::new(decimals.with_data_type(target)))
        }
        _ => checked_cast(array, &target, to),
    }
}

/// Whether the digits in every slot, null or not, fit a long. The sum or product of two such decimals cannot overflow.
pub fn fit_longs(decimals: &Decimal128Array) -> bool {
    decimals.values().iter().fold(true, |all, digits| all & (*digits == i128::from(*digits as i64)))
}

fn longs_to_doubles(array: &ArrayRef, extra: ExtraDigits) -> Result<ArrayRef> {
    let longs = array.as_primitive::<Int64Type>();
    // Only a 32-bit integer has a vector instruction for this before AVX-512.
    if !simd::any(longs.values(), |long| i32::try_from(long).is_err()) {
        let doubles = simd::map(longs.values(), |long| f64::from(long as i32));
        return Ok(Arc::new(Float64Array::new(doubles.into(), longs.nulls().cloned())));
    }
    if extra == ExtraDigits::Round
        || !simd::any(longs.values(), |long| long.unsigned_abs() >> f64::MANTISSA_DIGITS != 0)
    {
        return Ok(Arc::new(longs.unary::<_, Float64Type>(|long| long as f64)));
    }
    let printer = Printer::new(array);
    doubles_of(array, |row| match longs.value(row) {
        small if small.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 => Ok(small as f64),
        _ => through_text(&printer, row, extra),
    })
}

fn decimals_to_doubles(array: &ArrayRef, scale: i8, extra: ExtraDigits) -> Result<ArrayRef> {
    const SHORT: u128 = 10_u128.pow(DOUBLE_DIGITS as u32);
    let decimals = array.as_primitive::<Decimal128Type>();
    let divisors: Vec<f64> = (0..=MAX_EXACT_POWER as u32).map(|power| 10_u128.pow(power) as f64).collect();
    if let Some(divisor) = divisors.get(scale as usize)
        && decimals.values().iter().fold(true, |all, digits| all & (digits.unsigned_abs() < SHORT))
    {
        return Ok(Arc::new(decimals.unary::<_, Float64Type>(|digits| digits as i64 as f64 / divisor)));
    }
    let printer = Printer::new(array);
    doubles_of(array, |row| {
        let mut digits = decimals.value(row);
        let mut scale = scale;
        while digits.unsigned_abs() >= SHORT && scale > 0 && digits % 10 == 0 {
            digits /= 10;
            scale -= 1;
        }
        match divisors.get(scale as usize) {
            // Both operands of the division are exact, so it rounds just once, as parsing does.
            Some(divisor) if digits.unsigned_abs() < SHORT => Ok(digits as i64 as f64 / divisor),
            _ => through_text(&printer, row, extra),
        }
    })
}

/// Computes a double for each row of `array` that is not null.
fn doubles_of(array: &ArrayRef, double: impl Fn(usize) -> Result<f64>) -> Result<ArrayRef> {
    let nulls = array.nulls();
    let mut doubles = vec![0.0; array.len()];
    for (row, slot) in doubles.iter_mut().enumerate() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            *slot = double(row)?;
        }
    }
    Ok(Arc::new(Float64Array::new(doubles.into(), nulls.cloned())))
}

/// The slow path, for the few numbers with more than 15 digits.
#[cold]
fn through_text(printer: &Printer, row: usize, extra: ExtraDigits) -> Result<f64> {
    let text = printer.to_text(row).unwrap_or_default();
    if extra == ExtraDigits::Fail && Number::parse(&text).is_some_and(|number| !number.survives_double(&text)) {
        return Err(Error::new(format!("{text} would lose digits among doubles"))
            .with_hint("Convert the doubles with toDecimal, or round it with toDouble"));
    }
    Ok(text.parse().expect("an exact number prints as digits"))
}

/// Casts exact numbers to a type so wide that no sum of them can wrap around.
pub fn for_summing(array: &ArrayRef) -> Result<Decimal256Array> {
    let wide = |scale| DataType::Decimal256(MAX_PRECISION * 2, scale);
    Ok(match array.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => decimals.unary(i256::from_i128).with_data_type(wide(decimals.scale())),
        None => arrow::compute::cast(array, &wide(0))?.as_primitive().clone(),
    })
}

/// Arrow's cast, with an overflow as an error instead of null.
fn checked_cast(array: &ArrayRef, target: &DataType, to: &Type) -> Result<ArrayRef> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|_| Error::new(format!("overflow: a value is too large for the type {to}")))
}
