//! Widening a column to a type that holds all its values. Conversions that can lose something are functions.

use arrow::array::{Array, ArrayRef, AsArray, Decimal256Array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use super::number::Number;
use super::print::Printer;
use super::{MAX_PRECISION, Type, arrays};
use crate::error::{Error, Result, fail};

/// A value too large for `to` is an error, never null.
pub fn widen(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let target = to.to_arrow();
    match (array.data_type(), to) {
        (from, _) if *from == target => Ok(array.clone()),
        (DataType::Null, _) | (_, Type::Null) => Ok(new_null_array(&target, array.len())),
        (_, Type::String) => Ok(Printer::map(array, |printer, row, out| printer.text(row, out))),
        (DataType::List(_), Type::Array(element)) => {
            let lists = array.as_list::<i32>();
            arrays::lists(lists.offsets().clone(), widen(lists.values(), element)?, lists.nulls().cloned())
        }
        (DataType::Map(..), Type::Map(value)) => {
            let maps = array.as_map();
            arrays::maps(
                maps.offsets().clone(),
                maps.keys().clone(),
                widen(maps.values(), value)?,
                maps.nulls().cloned(),
            )
        }
        (DataType::Struct(_), Type::Struct(fields)) => {
            let widened = fields.iter().map(|(name, ty)| match array.as_struct().column_by_name(name) {
                Some(field) => Ok((name.to_owned(), widen(field, ty)?)),
                None => Ok((name.to_owned(), new_null_array(&ty.to_arrow(), array.len()))),
            });
            arrays::structs(widened.collect::<Result<_>>()?, array.nulls().cloned(), array.len())
        }
        // Through its digits, so that the float 0.1 becomes the double 0.1.
        (DataType::Float32, Type::Double) => strictly(&widen(array, &Type::String)?, &target, to),
        _ => strictly(array, &target, to),
    }
}

/// Exact numbers in a type too wide for any sum of them to wrap around.
pub fn for_summing(array: &ArrayRef) -> Result<Decimal256Array> {
    let scale = if let DataType::Decimal128(_, scale) = array.data_type() { *scale } else { 0 };
    Ok(arrow::compute::cast(array, &DataType::Decimal256(MAX_PRECISION * 2, scale))?.as_primitive().clone())
}

/// As [`widen`], but a number whose digits a double would change is an error too.
pub fn exactly(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    check_digits(array, to).and_then(|()| widen(array, to))
}

fn check_digits(array: &ArrayRef, to: &Type) -> Result<()> {
    match (array.data_type(), to) {
        (DataType::List(_), Type::Array(element)) => check_digits(array.as_list::<i32>().values(), element),
        (DataType::Map(..), Type::Map(value)) => check_digits(array.as_map().values(), value),
        (DataType::Struct(_), Type::Struct(fields)) => fields.iter().try_for_each(|(name, ty)| {
            array.as_struct().column_by_name(name).map_or(Ok(()), |field| check_digits(field, ty))
        }),
        (DataType::Int64 | DataType::Decimal128(..), Type::Double) => {
            let printer = Printer::new(array);
            let is_changed = |text: &String| Number::parse(text).is_some_and(|number| !number.survives_double(text));
            match (0..array.len()).filter_map(|row| printer.to_text(row)).find(is_changed) {
                Some(text) => {
                    fail!("{text} would lose digits among doubles. Convert both sides with toDecimal or toString")
                }
                None => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn strictly(array: &ArrayRef, target: &DataType, to: &Type) -> Result<ArrayRef> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|_| Error::new(format!("overflow: a value is too large for the type {to}")))
}
