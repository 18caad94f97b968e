//! Arrays and maps. Elements count from 1.

use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, MapArray, UInt32Array, make_comparator, new_empty_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::Int64Type;

use super::Param::{self, Alike, Any, Whole};
use super::columns::{Row, overflow};
use super::{Call, Function, function, like_first};
use crate::error::Result;
use crate::expr::Expr;
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    vec![
        function("array", &[Alike], "`[a, b]`")
            .optional(1)
            .repeating()
            .example("[1, 2.5]", "[1.0,2.5]")
            .typed(|this, args| {
                let element = args.first().map_or(Type::Null, |arg| arg.ty.clone());
                this.on(args, Type::array(element))
            })
            .kernel(array),
        function("at", &[Any, Any], "`xs[i]`: an array's element or a map's value; null where there is none")
            .example("['a', 'b'][2]", "\"b\"")
            .typed(at_typing)
            .kernel(at),
        function("size", &[Any], "The number of elements or entries")
            .example("size([4, null])", "2")
            .typed(|this, args| match args[0].ty {
                Type::Array(_) | Type::Map(_) | Type::Null => this.on(args, Type::Integer),
                ref other => Err(this.misfit("array", other)),
            })
            .kernel(|call| call.each::<Int32Array, _>(|row| span(&call.args[0], row.index).len() as i32)),
        function("in", &[Param::Array, Any], "Whether an array holds a value")
            .example("in(['red', 'blue'], 'red')", "true")
            .typed(|this, args| {
                let element = element_type(&args[0]);
                let common = element.common(&args[1].ty).ok_or_else(|| this.clash(element, &args[1].ty))?;
                let types = [Type::array(common.clone()), common];
                this.on(args.into_iter().zip(&types).map(|(arg, ty)| arg.widened(ty)).collect(), Type::Boolean)
            })
            .kernel(|call| {
                let order =
                    make_comparator(call.args[0].as_list::<i32>().values(), &call.args[1], SortOptions::default())?;
                call.each::<BooleanArray, _>(|row| {
                    span(&call.args[0], row.index).any(|element| order(element, row.index).is_eq())
                })
            }),
        function("slice", &[Param::Array, Whole, Whole], "The elements from a place on, to the end or for so many")
            .optional(1)
            .example("slice([5, 6, 7, 8], 2, 2)", "[6,7]")
            .typed(like_first)
            .kernel(|call| {
                gather(call, &[elements(call, 0)], |row| {
                    let count = if row.has(2) { row.count(2) } else { usize::MAX };
                    span(&call.args[0], row.index)
                        .skip(row.count(1).saturating_sub(1))
                        .take(count)
                        .map(|place| (0, place))
                })
            }),
        function("concatArrays", &[Alike, Alike], "`xs + ys`: one array after the other")
            .example("[1] + [1, 2]", "[1,1,2]")
            .typed(|this, args| match args[0].ty {
                Type::Array(_) => like_first(this, args),
                ref other => Err(this.misfit("array", other)),
            })
            .kernel(|call| {
                gather(call, &[elements(call, 0), elements(call, 1)], |row| {
                    (0..2).flat_map(move |side| span(&call.args[side], row.index).map(move |place| (side, place)))
                })
            }),
        function("distinct", &[Param::Array], "Each element once, in the order first seen")
            .example("distinct([3, 1, 3])", "[3,1]")
            .typed(like_first)
            .kernel(distinct),
    ]
}

fn element_type(array: &Expr) -> &Type {
    if let Type::Array(element) = &array.ty { element } else { &Type::Null }
}

fn elements<'a>(call: &Call<'a>, place: usize) -> &'a dyn Array {
    call.args[place].as_list::<i32>().values()
}

fn span(array: &ArrayRef, row: usize) -> Range<usize> {
    let offsets = array.as_map_opt().map_or_else(|| array.as_list::<i32>().value_offsets(), MapArray::value_offsets);
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Builds each row's array from the (source, place) pairs that `pick` gives.
fn gather<'a, I>(call: &Call<'a>, sources: &[&dyn Array], pick: impl Fn(Row<'a>) -> I) -> Result<ArrayRef>
where
    I: IntoIterator<Item = (usize, usize)>,
{
    let (mut places, mut offsets, mut valid) = (Vec::new(), vec![0], Vec::new());
    for row in call.rows() {
        places.extend(row.into_iter().flat_map(&pick));
        offsets.push(i32::try_from(places.len()).map_err(|_| overflow("an array"))?);
        valid.push(row.is_some());
    }
    arrays::lists(OffsetBuffer::new(offsets.into()), interleave(sources, &places)?, Some(NullBuffer::from(valid)))
}

fn array(call: &Call) -> Result<ArrayRef> {
    let nothing = new_empty_array(&Type::Null.to_arrow());
    let sources: Vec<&dyn Array> =
        if call.args.is_empty() { vec![&nothing] } else { call.args.iter().map(AsRef::as_ref).collect() };
    // Without arguments in the call, a null element does not make the array null.
    gather(&Call { args: &[], ..*call }, &sources, |row| (0..call.args.len()).map(move |source| (source, row.index)))
}

fn at_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let (index, ty) = match &args[0].ty {
        Type::Array(element) => (Whole, (**element).clone()),
        Type::Map(value) => (Param::Text, (**value).clone()),
        Type::Null => return Ok(args.remove(0)),
        other => return Err(this.misfit("array", other)),
    };
    let key = args.remove(1);
    let key_type = index.widens(&key.ty, &key.ty).ok_or_else(|| this.misfit(index.name(), &key.ty))?;
    args.push(key.widened(&key_type));
    this.on(args, ty)
}

fn at(call: &Call) -> Result<ArrayRef> {
    if let Some(maps) = call.args[0].as_map_opt() {
        let keys = call.args[1].as_string_view();
        return entries_at(maps, |row| keys.is_valid(row).then(|| keys.value(row)));
    }
    let indexes = call.args[1].as_primitive::<Int64Type>();
    let place =
        |row: Row| span(&call.args[0], row.index).nth(usize::try_from(indexes.value(row.index)).ok()?.checked_sub(1)?);
    let places: UInt32Array = call.rows().map(|row| place(row?).map(|place| place as u32)).collect();
    arrays::take(call.args[0].as_list::<i32>().values(), &places)
}

/// Each map's value at its row's key.
pub fn entries_at<'a>(maps: &MapArray, key: impl Fn(usize) -> Option<&'a str>) -> Result<ArrayRef> {
    let (keys, offsets) = (maps.keys().as_string_view(), maps.value_offsets());
    let place = |row: usize| {
        let wanted = key(row).filter(|_| maps.is_valid(row))?;
        (offsets[row] as u32..offsets[row + 1] as u32).find(|entry| keys.value(*entry as usize) == wanted)
    };
    arrays::take(maps.values(), &(0..maps.len()).map(place).collect())
}

fn distinct(call: &Call) -> Result<ArrayRef> {
    let values = elements(call, 0);
    let order = make_comparator(values, values, SortOptions::default())?;
    gather(call, &[values], |row| {
        let mut places: Vec<usize> = span(&call.args[0], row.index).collect();
        places.sort_by(|a, b| order(*a, *b));
        places.dedup_by(|later, earlier| order(*later, *earlier).is_eq());
        places.sort_unstable();
        places.into_iter().map(|place| (0, place))
    })
}
