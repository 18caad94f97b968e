//! Reading a cache node from any expression: `cache#lookup(key)`.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::OffsetBuffer;

use super::Param::{self, Any};
use super::{Func, Function, call, cast_or_null, function};
use crate::diagnostics::{Result, fail, messages};
use crate::expr::{Cache, Expr, ExprKind};
use crate::value::index::{KeyIndex, Keys};
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    let of_cache = |name, params: &'static [Param], help| {
        function(name, params, help)
            .typing(|this, _| fail!("{0} reads a cache node, and is written after its name: prices#{0}(…)", this.name))
    };
    vec![
        of_cache(Func::Lookup, &[Any], "The cache's first row with these keys, as a struct; null where there is none")
            .variadic()
            .example("known#lookup(1)", r#"{"n":1}"#),
        of_cache(Func::Mlookup, &[Any], "An array of all its rows with these keys")
            .variadic()
            .example("known#mlookup(n).n", "[4,4]"),
        of_cache(Func::Output, &[], "Its first row").example("known#output().n", "4"),
        of_cache(Func::Outputs, &[], "An array of all its rows").example("size(known#outputs())", "4"),
    ]
}

pub fn cached(cache: &Cache, name: &str, keys: Vec<Expr>) -> Result<Expr> {
    let function = super::find(name)?;
    let wanted = match function.id {
        Func::Lookup | Func::Mlookup if cache.keys.is_empty() => fail!("this cache has no keys to look up by"),
        Func::Lookup | Func::Mlookup => &cache.keys[..],
        Func::Output | Func::Outputs => &[],
        _ => fail!("a cache has lookup, mlookup, output and outputs, and no {name}"),
    };
    if keys.len() != wanted.len() {
        fail!("{name} takes {} here", messages::counted(wanted.len() as u64, "key"));
    }
    let fitted = keys.into_iter().zip(wanted).map(|(key, ty)| match key.ty.common(ty) {
        _ if *ty == Type::Null => Ok(Expr::null()),
        Some(common) if common == *ty => Ok(key.widened(ty)),
        // A key that the cache's type cannot hold is not in the cache.
        Some(_) if !ty.is_nested() => cast_or_null(key, ty, &[]),
        // A cast drops the fields that its type lacks, so the result must still equal the key.
        Some(_) => {
            let fitted = cast_or_null(key.clone(), ty, &[])?;
            call(Func::Iif, vec![call(Func::Equals, vec![fitted.clone(), key])?, fitted])
        }
        None => Err(function.no_common_type(&key.ty, ty)),
    });
    let first_only = matches!(function.id, Func::Lookup | Func::Output);
    let ty = if first_only { cache.row.clone() } else { Type::array(cache.row.clone()) };
    Ok(Expr::new(ExprKind::Cached { cache: cache.number, first_only }, fitted.collect::<Result<_>>()?, ty))
}

/// For each of `count` rows, the cache's rows that have its keys. Without keys, that is all of them.
pub fn look_up(
    rows: &ArrayRef,
    index: &KeyIndex,
    keys: &[ArrayRef],
    count: usize,
    first_only: bool,
) -> Result<ArrayRef> {
    let wanted = Keys::of(keys)?;
    let next = |row: usize, after: Option<u32>| match keys {
        [] => Some(after.map_or(0, |after| after + 1)).filter(|next| (*next as usize) < rows.len()),
        _ => index.find(&wanted, row, after),
    };
    if first_only {
        return arrays::take(rows, &(0..count).map(|row| next(row, None)).collect());
    }
    let (mut indexes, mut offsets) = (Vec::new(), vec![0]);
    for row in 0..count {
        indexes.extend(std::iter::successors(next(row, None), |found| next(row, Some(*found))));
        offsets.push(arrays::offset(indexes.len())?);
    }
    arrays::lists(OffsetBuffer::new(offsets.into()), arrays::take(rows, &UInt32Array::from(indexes))?, None)
}
