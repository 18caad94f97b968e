//! Giving a value a type without changing it: `value ? type` and Cast.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::conversion::{Loss, arguments_for, convert, is_read_by_pattern};
use super::{Func, Function, KernelCall, internal};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Result, fail};
use crate::expr::Expr;
use crate::value::{Type, arrays, cast};

static FIT: LazyLock<Function> = LazyLock::new(|| internal(Func::CountedCast, fit).null_on(NullCause::Conversion));
static TRY_FIT: LazyLock<Function> = LazyLock::new(|| internal(Func::Cast, fit));

/// Null where the value does not fit whole, which the run report counts. `format` is a pattern, and a locale or zone.
pub fn cast_or_null_counted(value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    checked(&FIT, value, ty, format)
}

/// As [`fitted`], for a caller that accounts for the misfits itself.
pub fn cast_or_null(value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    checked(&TRY_FIT, value, ty, format)
}

fn checked(function: &'static Function, value: Expr, ty: &Type, format: &[String]) -> Result<Expr> {
    check_shape(&value.ty, ty)?;
    if ty.is_nested() && !format.is_empty() {
        fail!("a pattern reads single values. Flatten the {} first, or convert its values with map", ty.brief());
    }
    if value.ty == *ty && (format.is_empty() || !is_read_by_pattern(ty))
        || value.ty == Type::Null
        || *ty == Type::String
    {
        return Ok(value.widened(ty));
    }
    if ty.is_nested() {
        return function.build(vec![value], ty.clone());
    }
    let args = std::iter::once(value).chain(format.iter().map(|text| Expr::text(text))).collect();
    function.build(arguments_for(function, args, ty)?, ty.clone())
}

fn check_shape(from: &Type, to: &Type) -> Result<()> {
    match (from, to) {
        (Type::Null, _) | (_, Type::String) => Ok(()),
        (Type::Array(from), Type::Array(to)) | (Type::Map(from), Type::Map(to)) => check_shape(from, to),
        (Type::Struct(from), Type::Struct(to)) => {
            to.iter().try_for_each(|(name, to)| from.find(name)?.map_or(Ok(()), |(_, from)| check_shape(from, to)))
        }
        (Type::String, to) if to.is_nested() => {
            fail!("text does not become a {} by itself. A Parse node reads it", to.brief())
        }
        (from, to) if from == to => Ok(()),
        (from, to)
            if [from, to].iter().any(|ty| ty.is_nested() || **ty == Type::Binary)
                || from.is_datetime() && !to.is_datetime() && *to != Type::Long =>
        {
            fail!("a {} cannot be a {}", from.brief(), to.brief())
        }
        _ => Ok(()),
    }
}

/// A nested value is null if anything in it does not fit.
fn fit(call: &KernelCall) -> Result<ArrayRef> {
    let array = &call.args[0];
    let inner = |values: &ArrayRef, ty: &Type| {
        let fitted = fit(&KernelCall { args: std::slice::from_ref(values), rows: values.len(), ty })?;
        let (before, after) = (values.logical_nulls(), fitted.logical_nulls());
        let is_null = |nulls: &Option<NullBuffer>, index| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index));
        let kept: Vec<bool> =
            (0..values.len()).map(|index| is_null(&before, index) || !is_null(&after, index)).collect();
        Ok::<_, crate::diagnostics::Error>((fitted, kept))
    };
    let whole = |kept: &dyn Fn(usize) -> bool| {
        Some((0..array.len()).map(|row| array.is_valid(row) && kept(row)).collect::<NullBuffer>())
    };
    match (array.data_type(), call.ty) {
        _ if call.args.len() > 1 => convert(call, Loss::Refused),
        (from, ty) if *from == DataType::Null || *from == ty.to_arrow() || *ty == Type::String => {
            cast::widen(array, ty)
        }
        (DataType::List(_), Type::Array(element)) => {
            let (lists, (elements, kept)) = (array.as_list::<i32>(), inner(array.as_list::<i32>().values(), element)?);
            arrays::lists(
                lists.offsets().clone(),
                elements,
                whole(&|row| !kept[super::collection::element_range(array, row)].contains(&false)),
            )
        }
        (DataType::Map(..), Type::Map(value)) => {
            let (maps, (values, kept)) = (array.as_map(), inner(array.as_map().values(), value)?);
            arrays::maps(
                maps.offsets().clone(),
                Arc::clone(maps.keys()),
                values,
                whole(&|row| !kept[super::collection::element_range(array, row)].contains(&false)),
            )
        }
        (DataType::Struct(_), Type::Struct(fields)) => {
            let (given, mut columns, mut kept) = (arrays::struct_columns(array.as_struct()), Vec::new(), Vec::new());
            for (name, ty) in fields.iter() {
                let found = given
                    .iter()
                    .find(|it| it.0 == name)
                    .or_else(|| given.iter().find(|it| it.0.to_lowercase() == name.to_lowercase()));
                let (fitted, is_kept) =
                    inner(&found.map_or_else(|| new_null_array(&DataType::Null, array.len()), |it| it.1.clone()), ty)?;
                columns.push((name.to_owned(), fitted));
                kept.push(is_kept);
            }
            arrays::structs(columns, whole(&|row| kept.iter().all(|field| field[row])), array.len())
        }
        _ => convert(call, Loss::Refused),
    }
}
