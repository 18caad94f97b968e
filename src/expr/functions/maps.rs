//! Maps. Their keys are text, and any other key becomes its text.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, MapArray};

use super::Param::{self, Any};
use super::collection::{element_range, element_type, elements, gather};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Result, fail};
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    vec![
        function(Func::Associate, &[Any, Any], "`[key -> value]`: a map of keys and values by turns")
            .optional(2)
            .variadic()
            .example("['a' -> 1, 'b' -> 2]", r#"{"a":1,"b":2}"#)
            .typing(|_, args| {
                if args.len() % 2 == 1 {
                    fail!("the last key has no value");
                }
                let keys = args.iter().step_by(2).map(|key| key.clone().widened(&Type::String));
                call(
                    Func::KeyValues,
                    vec![
                        call(Func::Array, keys.collect())?,
                        call(Func::Array, args.into_iter().skip(1).step_by(2).collect())?,
                    ],
                )
            }),
        function(
            Func::KeyValues,
            &[Param::Array, Param::Array],
            "A map of these keys and these values. A key may not be null or repeated",
        )
        .example("keyValues(['a'], [true])", r#"{"a":true}"#)
        .typing(|this, args| {
            let ty = Type::Map(element_type(&args[1]).clone().into());
            this.build(vec![args[0].clone().widened(&Type::array(Type::String)), args[1].clone()], ty)
        })
        .kernel(key_values),
    ]
}

fn key_values(call: &KernelCall) -> Result<ArrayRef> {
    let keys = elements(call, 0).as_string_view();
    for row in call.rows().flatten() {
        let (named, valued, mut seen) =
            (element_range(&call.args[0], row.index), element_range(&call.args[1], row.index), HashSet::new());
        if named.len() != valued.len() {
            fail!("a map has as many keys as values, not {} and {}", named.len(), valued.len());
        }
        if let Some(wrong) = named.into_iter().find(|index| keys.is_null(*index) || !seen.insert(keys.value(*index))) {
            fail!(
                "a map cannot have {}",
                if keys.is_null(wrong) {
                    "null as a key".into()
                } else {
                    format!("the key \"{}\" twice", keys.value(wrong))
                }
            );
        }
    }
    let packed = |side: usize| {
        gather(call, &[elements(call, side)], |row| element_range(&call.args[side], row.index).map(|index| (0, index)))
    };
    let (keys, values) = (packed(0)?, packed(1)?);
    let (keys, values) = (keys.as_list::<i32>(), values.as_list::<i32>());
    arrays::maps(keys.offsets().clone(), keys.values().clone(), values.values().clone(), keys.nulls().cloned())
}

/// Each map's value at its row's key.
pub fn entries_at<'a>(maps: &MapArray, key: impl Fn(usize) -> Option<&'a str>) -> Result<ArrayRef> {
    let (keys, offsets) = (maps.keys().as_string_view(), maps.value_offsets());
    let index = |row: usize| {
        let wanted = key(row).filter(|_| maps.is_valid(row))?;
        (offsets[row] as u32..offsets[row + 1] as u32).find(|entry| keys.value(*entry as usize) == wanted)
    };
    arrays::take(maps.values(), &(0..maps.len()).map(index).collect())
}
