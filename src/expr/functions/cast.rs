//! Lossless casts, for `value ? type` and the Cast node. A value that would change becomes null.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::collection::element_range;
use super::conversion::{conversion_arguments, takes_pattern};
use super::convert::{Loss, convert};
use super::{Func, Function, KernelCache, KernelCall, internal};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::Expr;
use crate::value::cast::widen;
use crate::value::{Fields, Type, arrays};

pub(super) fn cast_function() -> Function {
    internal(Func::Cast, cast)
}

pub(super) fn counted_cast_function() -> Function {
    internal(Func::CountedCast, cast).null_on(NullCause::Conversion)
}

/// Casts a value, giving null where it does not fit exactly. The run report counts those nulls.
///
/// `format` may hold a pattern, and after it a locale or a time zone.
pub fn cast_or_null_counted(value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    build_cast(Func::CountedCast.function(), value, ty, format)
}

/// As [`cast_or_null_counted`], for a caller that handles the failed values itself.
pub fn cast_or_null(value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    build_cast(Func::Cast.function(), value, ty, format)
}

fn build_cast(function: &'static Function, value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    check_castable(&value.ty, ty)?;
    if ty.is_nested() && !format.is_empty() {
        return Err(Error::new("a pattern reads single values")
            .with_hint(format!("Flatten the {} first, or convert its values with map", ty.brief())));
    }
    let is_unchanged = value.ty == *ty && (format.is_empty() || !takes_pattern(ty));
    if is_unchanged || value.ty == Type::Null || *ty == Type::String {
        return Ok(value.widened(ty));
    }
    let mut args = vec![value];
    if !ty.is_nested() {
        args.extend(format.iter().map(|text| Expr::text(text)));
        args = conversion_arguments(function, args, ty)?;
    }
    function.build(args, ty.clone())
}

/// Fails if no value of type `from` could be cast to `to`.
fn check_castable(from: &Type, to: &Type) -> Result<()> {
    match (from, to) {
        (Type::Null, _) | (_, Type::String) => {}
        (Type::Array(from), Type::Array(to)) | (Type::Map(from), Type::Map(to)) => check_castable(from, to)?,
        (Type::Struct(from), Type::Struct(to)) => {
            for (name, to) in to.iter() {
                if let Some((_, from)) = from.find(name)? {
                    check_castable(from, to)?;
                }
            }
        }
        (Type::String, Type::Array(_) | Type::Map(_) | Type::Struct(_)) => {
            return Err(Error::new(format!("text does not become a {} by itself", to.brief()))
                .with_hint("A Parse node reads it"));
        }
        _ => {
            let is_opaque = |ty: &Type| ty.is_nested() || *ty == Type::Binary;
            let loses_date = from.is_datetime() && !to.is_datetime() && *to != Type::Long;
            if from != to && (is_opaque(from) || is_opaque(to) || loses_date) {
                fail!("a {} cannot be a {}", from.brief(), to.brief());
            }
        }
    }
    Ok(())
}

/// The kernel of a cast. A nested value becomes null if anything inside it does not fit.
fn cast(call: &KernelCall) -> Result<ArrayRef> {
    let array = &call.args[0];
    let from = array.data_type();
    let has_pattern = call.args.len() > 1;
    if !has_pattern && (*from == DataType::Null || *from == call.ty.to_arrow() || *call.ty == Type::String) {
        return widen(array, call.ty);
    }
    match (from, call.ty) {
        (DataType::List(_), Type::Array(element)) => {
            let lists = array.as_list::<i32>();
            let elements = CastChild::new(lists.values(), element)?;
            let nulls = nulls_unless(array, |row| elements.all_fit(array, row));
            arrays::lists(lists.offsets().clone(), elements.values, Some(nulls))
        }
        (DataType::Map(..), Type::Map(value)) => {
            let maps = array.as_map();
            let values = CastChild::new(maps.values(), value)?;
            let nulls = nulls_unless(array, |row| values.all_fit(array, row));
            arrays::maps(maps.offsets().clone(), Arc::clone(maps.keys()), values.values, Some(nulls))
        }
        (DataType::Struct(_), Type::Struct(fields)) => cast_structs(array, fields),
        _ => convert(call, Loss::Refused),
    }
}

/// Casts structs field by field. Names match exactly or else ignoring case, and a missing field is null.
fn cast_structs(array: &ArrayRef, fields: &Fields) -> Result<ArrayRef> {
    let sources = arrays::struct_columns(array.as_struct());
    let mut columns = Vec::new();
    let mut fits = Vec::new();
    for (name, ty) in fields.iter() {
        let exact = sources.iter().find(|(source, _)| source == name);
        let source = exact.or_else(|| sources.iter().find(|(source, _)| source.to_lowercase() == name.to_lowercase()));
        let field = match source {
            Some((_, values)) => CastChild::new(values, ty)?,
            None => CastChild::new(&new_null_array(&DataType::Null, array.len()), ty)?,
        };
        columns.push((name.to_owned(), field.values));
        fits.push(field.fits);
    }
    let nulls = nulls_unless(array, |row| fits.iter().all(|field| field[row]));
    arrays::structs(columns, Some(nulls), array.len())
}

/// The result of casting the child array of a list, map or struct array.
struct CastChild {
    values: ArrayRef,
    /// For each value, whether it survived the cast. A value that was null already did.
    fits: Vec<bool>,
}

impl CastChild {
    fn new(source: &ArrayRef, ty: &Type) -> Result<Self> {
        let values = cast(&KernelCall::new(std::slice::from_ref(source), source.len(), ty, &KernelCache::default()))?;
        let before = source.logical_nulls();
        let after = values.logical_nulls();
        let is_null = |nulls: &Option<NullBuffer>, index| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index));
        let fits = (0..source.len()).map(|index| is_null(&before, index) || !is_null(&after, index)).collect();
        Ok(Self { values, fits })
    }

    /// Whether every element in one row of the list or map array `parent` survived.
    fn all_fit(&self, parent: &ArrayRef, row: usize) -> bool {
        !self.fits[element_range(parent, row)].contains(&false)
    }
}

/// The nulls of `array`, and one more in each row where `fits` is false.
fn nulls_unless(array: &ArrayRef, fits: impl Fn(usize) -> bool) -> NullBuffer {
    (0..array.len()).map(|row| array.is_valid(row) && fits(row)).collect()
}
