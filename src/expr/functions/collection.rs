//! Arrays. Elements count from 1.

use std::collections::HashSet;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, MapArray, UInt32Array, new_empty_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::{Int64Type, UInt32Type};

use super::Param::{self, Any, CommonType, Integer};
use super::kernel::Row;
use super::{Func, Function, KernelCall, coercion, function, typed_as_first};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprContext};
use crate::value::index::Keys;
use crate::value::{Type, arrays, float};

pub fn functions() -> Vec<Function> {
    vec![
        function(Func::Array, &[CommonType], "`[a, b]`")
            .optional(1)
            .variadic()
            .example("[1, 2.5]", "[1.0,2.5]")
            .typing(|this, args| {
                let element = args.first().map_or(Type::Null, |arg| arg.ty.clone());
                this.build(args, Type::array(element))
            })
            .kernel(array),
        function(Func::At, &[Any, Any], "`xs[i]`: an array's element or a map's value; null where there is none")
            .example("['a', 'b'][2]", "\"b\"")
            .typing(at_typing)
            .reading_shared_arrays()
            .kernel(at),
        function(Func::Size, &[Any], "The number of elements or entries")
            .example("size([4, null])", "2")
            .typing(|this, args| match args[0].ty {
                Type::Array(_) | Type::Map(_) | Type::Null => this.build(args, Type::Integer),
                ref other => Err(this.type_mismatch("array", other)),
            })
            .reading_shared_arrays()
            .kernel(|call| call.each::<Int32Array, _>(|row| element_range(&call.args[0], row.index).len() as i32)),
        function(Func::In, &[Param::Array, Any], "Whether an array holds a value")
            .example("in(['red', 'blue'], 'red')", "true")
            .typing(|this, mut args| {
                coercion::align(&mut Vec::from_iter(&mut args));
                let element = element_type(&args[0]);
                let common = element.common(&args[1].ty).ok_or_else(|| this.no_common_type(element, &args[1].ty))?;
                let types = [Type::array(common.clone()), common];
                this.build(args.into_iter().zip(&types).map(|(arg, ty)| arg.widened(ty)).collect(), Type::Boolean)
            })
            .kernel(|call| {
                let order =
                    float::comparator(call.args[0].as_list::<i32>().values(), &call.args[1], SortOptions::default())?;
                call.each::<BooleanArray, _>(|row| {
                    element_range(&call.args[0], row.index).any(|element| order(element, row.index).is_eq())
                })
            }),
        function(
            Func::Slice,
            &[Param::Array, Integer, Integer],
            "The elements from a place on, to the end or for so many",
        )
        .optional(1)
        .example("slice([5, 6, 7, 8], 2, 2)", "[6,7]")
        .typing(typed_as_first)
        .kernel(|call| {
            gather(call, &[elements(call, 0)], |row| {
                let count = if row.has(2) { row.count(2) } else { usize::MAX };
                element_range(&call.args[0], row.index)
                    .skip(row.count(1).saturating_sub(1))
                    .take(count)
                    .map(|index| (0, index))
            })
        }),
        function(Func::ConcatArrays, &[CommonType, CommonType], "`xs + ys`: one array after the other")
            .example("[1] + [1, 2]", "[1,1,2]")
            .typing(|this, args| match args[0].ty {
                Type::Array(_) => typed_as_first(this, args),
                ref other => Err(this.type_mismatch("array", other)),
            })
            .kernel(|call| {
                gather(call, &[elements(call, 0), elements(call, 1)], |row| {
                    (0..2).flat_map(move |side| {
                        element_range(&call.args[side], row.index).map(move |index| (side, index))
                    })
                })
            }),
        function(Func::Distinct, &[Param::Array], "Each element once, in the order first seen")
            .example("distinct([3, 1, 3])", "[3,1]")
            .typing(typed_as_first)
            .kernel(|call| set(call, |_| true)),
        function(Func::Union, &[Param::Array, Param::Array], "The elements of either array, each once")
            .example("union([2, 1], [1, 3])", "[2,1,3]")
            .typing(|_, args| super::call(Func::Distinct, vec![super::call(Func::ConcatArrays, args)?])),
        function(Func::Intersect, &[Param::Array, Param::Array], "The elements of both arrays, each once")
            .example("intersect([2, 1, 2], [2, 3])", "[2]")
            .typing(alike)
            .kernel(|call| set(call, |is_in_second| is_in_second)),
        function(Func::Except, &[Param::Array, Param::Array], "The elements that only the first array has, each once")
            .example("except([2, 1, 1], [2, 3])", "[1]")
            .typing(alike)
            .kernel(|call| set(call, |is_in_second| !is_in_second)),
        function(
            Func::Flatten,
            &[Param::Array, Any],
            "The elements of an array of arrays as one; with true, through every level",
        )
        .optional(1)
        .variadic()
        .example("flatten([[1], [2, 3]])", "[1,2,3]")
        .typing(flatten_typing)
        .kernel(|call| {
            let inner = call.args[0].as_list::<i32>().values();
            gather(call, &[inner.as_list::<i32>().values()], |row| {
                element_range(&call.args[0], row.index)
                    .filter(|list| inner.is_valid(*list))
                    .flat_map(|list| element_range(inner, list))
                    .map(|index| (0, index))
            })
        }),
        function(
            Func::Unfold,
            &[Param::Array],
            "In a derive: a row for each element. A row without any stays, with null",
        )
        .context(ExprContext::Derive)
        .example("unfold([n, n + 1])", "5")
        .typing(|this, args| {
            let element = element_type(&args[0]).clone();
            this.build(args, element)
        }),
    ]
}

pub(super) fn element_type(array: &Expr) -> &Type {
    if let Type::Array(element) = &array.ty { element } else { &Type::Null }
}

pub(super) fn elements<'a>(call: &KernelCall<'a>, index: usize) -> &'a ArrayRef {
    let lists = &call.args[index];
    lists.as_any_dictionary_opt().map_or(lists, |shared| shared.values()).as_list::<i32>().values()
}

pub(super) fn element_range(array: &ArrayRef, row: usize) -> Range<usize> {
    if let Some(shared) = array.as_dictionary_opt::<UInt32Type>() {
        return element_range(shared.values(), shared.keys().value(row) as usize);
    }
    let offsets = array.as_map_opt().map_or_else(|| array.as_list::<i32>().value_offsets(), MapArray::value_offsets);
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Builds each row's array from the (source, place) pairs that `pick` gives.
pub(super) fn gather<'a, I>(
    call: &KernelCall<'a>,
    sources: &[&dyn Array],
    pick: impl Fn(Row<'a>) -> I,
) -> Result<ArrayRef>
where
    I: IntoIterator<Item = (usize, usize)>,
{
    let (mut indexes, mut offsets, mut valid) = (Vec::new(), vec![0], Vec::new());
    for row in call.rows() {
        indexes.extend(row.into_iter().flat_map(&pick));
        offsets.push(arrays::offset(indexes.len())?);
        valid.push(row.is_some());
    }
    arrays::lists(OffsetBuffer::new(offsets.into()), interleave(sources, &indexes)?, Some(NullBuffer::from(valid)))
}

fn array(call: &KernelCall) -> Result<ArrayRef> {
    let nothing = new_empty_array(&Type::Null.to_arrow());
    let sources: Vec<&dyn Array> =
        if call.args.is_empty() { vec![&nothing] } else { call.args.iter().map(AsRef::as_ref).collect() };
    // Without arguments in the call, a null element does not make the array null.
    gather(&KernelCall { args: &[], ..*call }, &sources, |row| {
        (0..call.args.len()).map(move |source| (source, row.index))
    })
}

fn at_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let (index, ty) = match &args[0].ty {
        Type::Array(element) => (Integer, (**element).clone()),
        Type::Map(value) => {
            let ty = (**value).clone();
            args[1] = args[1].clone().widened(&Type::String);
            (Param::Text, ty)
        }
        Type::Null => return Ok(args.remove(0)),
        other => return Err(this.type_mismatch("array", other)),
    };
    let key = args.remove(1);
    let key_type = index.coerced_type(&key.ty, &key.ty).ok_or_else(|| this.type_mismatch(index.name(), &key.ty))?;
    args.push(key.widened(&key_type));
    this.build(args, ty)
}

fn at(call: &KernelCall) -> Result<ArrayRef> {
    if let Some(maps) = call.args[0].as_map_opt() {
        let keys = call.args[1].as_string_view();
        return super::entries_at(maps, |row| keys.is_valid(row).then(|| keys.value(row)));
    }
    let positions = call.args[1].as_primitive::<Int64Type>();
    let index = |row: Row| {
        element_range(&call.args[0], row.index).nth(usize::try_from(positions.value(row.index)).ok()?.checked_sub(1)?)
    };
    let indexes: UInt32Array = call.rows().map(|row| index(row?).map(|index| index as u32)).collect();
    arrays::take(elements(call, 0), &indexes)
}

fn alike(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = this.common_type(&mut args)?;
    this.build(args.into_iter().map(|arg| arg.widened(&ty)).collect(), ty)
}

/// Each different element of the first array that `keeps`, which is told whether a second array has it.
fn set(call: &KernelCall, keeps: fn(bool) -> bool) -> Result<ArrayRef> {
    let keys: Vec<Keys> =
        (0..call.args.len()).map(|side| Keys::of(std::slice::from_ref(elements(call, side)))).collect::<Result<_>>()?;
    gather(call, &[elements(call, 0)], |row| {
        let second: HashSet<&[u8]> = keys
            .get(1)
            .iter()
            .flat_map(|keys| element_range(&call.args[1], row.index).map(|index| keys.bytes(index)))
            .collect();
        let (mut seen, first) = (HashSet::new(), &keys[0]);
        let is_kept =
            move |index: &usize| keeps(second.contains(first.bytes(*index))) && seen.insert(first.bytes(*index));
        element_range(&call.args[0], row.index).filter(is_kept).map(|index| (0, index))
    })
}

fn flatten_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let is_deep = args.pop_if(|last| last.ty == Type::Boolean).map_or(Ok(false), |flag| flag.constant_flag())?;
    let mut array = if args.len() == 1 { args.remove(0) } else { super::call(Func::Array, args)? };
    while let inner @ Type::Array(_) = element_type(&array).clone() {
        array = this.build(vec![array], inner)?;
        if !is_deep {
            break;
        }
    }
    Ok(array)
}
