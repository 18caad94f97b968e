//! Map functions. A map's keys are text, and a key of any other type is converted to text.

use arrow::array::{Array, ArrayRef, AsArray, MapArray};
use foldhash::HashSet;

use super::Param::{self, Any};
use super::collection::{element_range, element_type, elements, gather};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Result, fail};
use crate::expr::Expr;
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    vec![
        function(Func::Associate, &[Any, Any], "`[key -> value]`: a map from alternating keys and values")
            .optional(2)
            .variadic()
            .example("['a' -> 1, 'b' -> 2]", r#"{"a":1,"b":2}"#)
            .typing(|_, args| associate(args)),
        function(
            Func::KeyValues,
            &[Param::Array, Param::Array],
            "A map from an array of keys and an array of values. A key cannot be null or repeated",
        )
        .example("keyValues(['a'], [true])", r#"{"a":true}"#)
        .typing(|this, args| {
            let ty = Type::Map(element_type(&args[1]).clone().into());
            this.build(vec![args[0].clone().widened(&Type::array(Type::String)), args[1].clone()], ty)
        })
        .kernel(key_values),
        function(Func::Keys, &[Param::Map], "The keys of a map, as an array")
            .example("keys(['a' -> 1, 'b' -> 2])", r#"["a","b"]"#)
            .returns(Type::array(Type::String))
            .kernel(|call| as_arrays(call, MapArray::keys)),
        function(Func::Values, &[Param::Map], "The values of a map, as an array")
            .example("values(['a' -> 1, 'b' -> 2])", "[1,2]")
            .typing(|this, args| {
                let ty = if let Type::Map(value) = &args[0].ty { Type::clone(value) } else { Type::Null };
                this.build(args, Type::array(ty))
            })
            .kernel(|call| as_arrays(call, MapArray::values)),
    ]
}

fn as_arrays(call: &KernelCall, part: fn(&MapArray) -> &ArrayRef) -> Result<ArrayRef> {
    let column = call.column(0)?;
    let maps = column.as_map();
    arrays::lists(maps.offsets().clone(), part(maps).clone(), maps.nulls().cloned())
}

fn associate(args: Vec<Expr>) -> Result<Expr> {
    if args.len() % 2 == 1 {
        fail!("the last key has no value");
    }
    let keys = args.iter().step_by(2).map(|key| key.clone().widened(&Type::String)).collect();
    let values = args.into_iter().skip(1).step_by(2).collect();
    call(Func::KeyValues, vec![call(Func::Array, keys)?, call(Func::Array, values)?])
}

fn key_values(call: &KernelCall) -> Result<ArrayRef> {
    check_keys(call)?;
    // Gathering both arguments gives their elements the same offsets.
    let compacted = |arg: usize| {
        gather(call, &[elements(call, arg)], |row| element_range(&call.args[arg], row.index).map(|index| (0, index)))
    };
    let key_lists = compacted(0)?;
    let keys = key_lists.as_list::<i32>();
    let values = compacted(1)?.as_list::<i32>().values().clone();
    arrays::maps(keys.offsets().clone(), keys.values().clone(), values, keys.nulls().cloned())
}

fn check_keys(call: &KernelCall) -> Result<()> {
    let keys = elements(call, 0).as_string_view();
    let mut seen = HashSet::default();
    for row in call.rows().flatten() {
        let range = element_range(&call.args[0], row.index);
        let value_count = element_range(&call.args[1], row.index).len();
        if range.len() != value_count {
            fail!("a map has as many keys as values, not {} and {value_count}", range.len());
        }
        seen.clear();
        for index in range {
            if keys.is_null(index) {
                fail!("a map cannot have null as a key");
            }
            if !seen.insert(keys.value(index)) {
                fail!("a map cannot have the key \"{}\" twice", keys.value(index));
            }
        }
    }
    Ok(())
}

/// Each map's value at a key, or null if it has no such key.
pub fn values_at_key(maps: &MapArray, wanted: &str) -> Result<ArrayRef> {
    let keys = maps.keys().as_string_view();
    let offsets = maps.value_offsets();
    let find_entry = |row: usize| {
        if maps.is_null(row) {
            return None;
        }
        (offsets[row] as u32..offsets[row + 1] as u32).find(|entry| keys.value(*entry as usize) == wanted)
    };
    arrays::take(maps.values(), &(0..maps.len()).map(find_entry).collect())
}
