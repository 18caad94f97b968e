//! Functions that read a Cache node from any expression, as in `cache#lookup(key)`.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::OffsetBuffer;

use super::Param::{self, Any};
use super::{Func, Function, call, cast_or_null, find, function};
use crate::diagnostics::{Result, fail, messages};
use crate::expr::eval::FilledCache;
use crate::expr::{Cache, Expr, ExprKind};
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    // The typing rule is reached only by a call that lacks the cache's name.
    let of_cache = |id, params: &'static [Param], help| {
        function(id, params, help)
            .typing(|this, _| fail!("{0} reads a cache node, and is written after its name: prices#{0}(…)", this.name))
    };
    vec![
        of_cache(Func::Lookup, &[Any], "The cache's first row with these keys, as a struct, or null if there is none")
            .variadic()
            .example("known#lookup(1)", r#"{"n":1}"#),
        of_cache(Func::Mlookup, &[Any], "An array of all the cache's rows with these keys")
            .variadic()
            .example("known#mlookup(n).n", "[4,4]"),
        of_cache(Func::Output, &[], "The cache's first row").example("known#output().n", "4"),
        of_cache(Func::Outputs, &[], "An array of all the cache's rows").example("size(known#outputs())", "4"),
    ]
}

/// Checks `cache#name(keys)`.
pub fn check_cache_call(cache: &Cache, name: &str, keys: Vec<Expr>) -> Result<Expr> {
    let function = find(name)?;
    let key_types = match function.id {
        Func::Lookup | Func::Mlookup if cache.keys.is_empty() => fail!("this cache has no keys to look up by"),
        Func::Lookup | Func::Mlookup => &cache.keys[..],
        Func::Output | Func::Outputs => &[],
        _ => fail!("a cache has lookup, mlookup, output and outputs, and no {name}"),
    };
    if keys.len() != key_types.len() {
        fail!("{name} takes {} here", messages::counted(key_types.len() as u64, "key"));
    }
    let keys = keys.into_iter().zip(key_types).map(|(key, ty)| coerce_key(function, key, ty)).collect::<Result<_>>()?;
    let first_only = matches!(function.id, Func::Lookup | Func::Output);
    let ty = if first_only { cache.row.clone() } else { Type::array(cache.row.clone()) };
    Ok(Expr::new(ExprKind::Cached { cache: cache.number, first_only }, keys, ty))
}

/// Coerces a key to the cache's key type. A key that this type cannot hold is not in the cache, so it becomes null.
fn coerce_key(function: &Function, key: Expr, ty: &Type) -> Result<Expr> {
    if *ty == Type::Null {
        return Ok(Expr::null());
    }
    let common = key.ty.common(ty).ok_or_else(|| function.no_common_type(&key.ty, ty))?;
    if common == *ty {
        return Ok(key.widened(ty));
    }
    let narrowed = cast_or_null(key.clone(), ty, &[])?;
    if !ty.is_nested() {
        return Ok(narrowed);
    }
    // A cast drops the fields that its type lacks, so the result must be compared with the key.
    call(Func::Iif, vec![call(Func::Equals, vec![narrowed.clone(), key])?, narrowed])
}

/// For each of `count` input rows, the cached rows that have its keys. Without keys, every cached row matches.
pub fn look_up(cache: &FilledCache, keys: &[ArrayRef], count: usize, first_only: bool) -> Result<ArrayRef> {
    let FilledCache { index, row_count, take } = cache;
    let numbers = if keys.is_empty() { Vec::new() } else { index.find(keys, count)? };
    let wanted = if first_only { 1.min(*row_count) } else { *row_count };
    let every_row: Vec<u32> = if keys.is_empty() { (0..wanted as u32).collect() } else { Vec::new() };
    let matches_of = |row: usize| numbers.get(row).map_or(every_row.as_slice(), |number| index.rows(*number));
    if first_only {
        return take(&(0..count).map(|row| matches_of(row).first().copied()).collect());
    }
    let mut matches = Vec::new();
    let mut offsets = vec![0];
    for row in 0..count {
        matches.extend_from_slice(matches_of(row));
        offsets.push(arrays::offset(matches.len())?);
    }
    arrays::lists(OffsetBuffer::new(offsets.into()), take(&UInt32Array::from(matches))?, None)
}
