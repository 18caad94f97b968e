//! Widening a column to a type that holds all its values. Conversions that can lose something are functions.

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use super::print::Printer;
use super::{Type, arrays};
use crate::error::{Error, Result};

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

fn strictly(array: &ArrayRef, target: &DataType, to: &Type) -> Result<ArrayRef> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|_| Error::new(format!("overflow: a value is too large for the type {to}")))
}
