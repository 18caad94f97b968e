//! Array functions, and helpers for any kernel that reads arrays. Positions count from 1.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, MapArray, UInt32Array, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::UInt32Type;
use foldhash::HashSet;

use super::Param::{self, Any, CommonType, Integer};
use super::kernel::{Row, index_mask};
use super::{Comparison, Func, Function, KernelCall, call, coercion, function, rows_with, typed_as_first};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprContext};
use crate::value::key_table::{HashedKeys, KeyTable, MISSING};
use crate::value::row_bytes::Keys;
use crate::value::{Type, arrays, float};

/// In a constant array with more elements than this, `in` looks a value up instead of comparing it with each.
const MAX_COMPARED_ELEMENTS: usize = 8;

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
        function(Func::At, &[Any, Any], "`xs[i]`: an array's element or a map's value, or null if there is none")
            .example("['a', 'b'][2]", "\"b\"")
            .typing(at_typing)
            .reading_shared_arrays()
            .kernel(at),
        function(Func::Size, &[Any], "The number of elements or entries")
            .example("size([4, null])", "2")
            .typing(|this, args| match args[0].ty {
                Type::Array(_) | Type::Map(_) | Type::Null => this.build(args, Type::Integer),
                ref other => Err(this.type_mismatch(Param::Array, other)),
            })
            .reading_shared_arrays()
            .kernel(size),
        function(Func::In, &[Param::Array, Any], "Whether an array contains a value")
            .example("in(['red', 'blue'], 'red')", "true")
            .typing(in_typing)
            .reading_shared_arrays()
            .kernel(contains_value),
        function(
            Func::Slice,
            &[Param::Array, Integer, Integer],
            "The elements from a position on, up to an optional count",
        )
        .optional(1)
        .example("slice([5, 6, 7, 8], 2, 2)", "[6,7]")
        .typing(typed_as_first)
        .kernel(slice),
        function(Func::ConcatArrays, &[CommonType, CommonType], "`xs + ys`: one array followed by the other")
            .example("[1] + [1, 2]", "[1,1,2]")
            .typing(|this, args| match args[0].ty {
                Type::Array(_) => typed_as_first(this, args),
                ref other => Err(this.type_mismatch(Param::Array, other)),
            })
            .kernel(|call| {
                gather(call, &[elements(call, 0), elements(call, 1)], |row| {
                    (0..2).flat_map(move |side| {
                        element_range(&call.args[side], row.index).map(move |index| (side, index))
                    })
                })
            }),
        function(Func::Distinct, &[Param::Array], "The elements without duplicates, in order of first occurrence")
            .example("distinct([3, 1, 3])", "[3,1]")
            .typing(typed_as_first)
            .kernel(|call| distinct_elements(call, |_| true)),
        function(Func::Union, &[Param::Array, Param::Array], "The distinct elements that are in either array")
            .example("union([2, 1], [1, 3])", "[2,1,3]")
            .typing(|_, args| call(Func::Distinct, vec![call(Func::ConcatArrays, args)?])),
        function(Func::Intersect, &[Param::Array, Param::Array], "The distinct elements that are in both arrays")
            .example("intersect([2, 1, 2], [2, 3])", "[2]")
            .typing(common_array_typing)
            .kernel(|call| distinct_elements(call, |is_in_second| is_in_second)),
        function(Func::Except, &[Param::Array, Param::Array], "The distinct elements that are only in the first array")
            .example("except([2, 1, 1], [2, 3])", "[1]")
            .typing(common_array_typing)
            .kernel(|call| distinct_elements(call, |is_in_second| !is_in_second)),
        function(
            Func::Flatten,
            &[Param::Array, Any],
            "Joins an array of arrays into one array. With true, it flattens every level",
        )
        .optional(1)
        .variadic()
        .example("flatten([[1], [2, 3]])", "[1,2,3]")
        .typing(flatten_typing)
        .kernel(flatten),
        function(
            Func::Unfold,
            &[Param::Array],
            "In a derive: one row for each element. A row without any is kept, with null",
        )
        .context(ExprContext::Derive)
        .example("unfold([n, n + 1])", "5")
        .typing(|this, args| {
            let element = element_type(&args[0]).clone();
            this.build(args, element)
        }),
    ]
}

/// The type of an array's elements. It is null for anything else.
pub(super) fn element_type(array: &Expr) -> &Type {
    if let Type::Array(element) = &array.ty { element } else { &Type::Null }
}

/// The child array that holds the elements of all rows of an argument. The argument may be dictionary-encoded.
pub(super) fn elements<'a>(call: &KernelCall<'a>, arg: usize) -> &'a ArrayRef {
    let lists = &call.args[arg];
    lists.as_any_dictionary_opt().map_or(lists, |shared| shared.values()).as_list::<i32>().values()
}

/// Where each row's elements or map entries are in the child array. The argument may be a scalar or dictionary-encoded.
pub(super) struct ElementRanges<'a> {
    pub offsets: &'a [i32],
    /// The array of each row, if they are dictionary-encoded.
    keys: Option<&'a [u32]>,
}

impl<'a> ElementRanges<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        if let Some(shared) = array.as_dictionary_opt::<UInt32Type>() {
            return Self { keys: Some(shared.keys().values()), ..Self::of(shared.values()) };
        }
        let offsets =
            array.as_map_opt().map_or_else(|| array.as_list::<i32>().value_offsets(), MapArray::value_offsets);
        Self { offsets, keys: None }
    }

    #[inline]
    pub fn at(&self, row: usize) -> Range<usize> {
        let index = match self.keys {
            Some(keys) => keys[row] as usize,
            None if self.offsets.len() == 2 => 0,
            None => row,
        };
        self.offsets[index] as usize..self.offsets[index + 1] as usize
    }
}

/// One row's [`ElementRanges`].
pub(super) fn element_range(array: &ArrayRef, row: usize) -> Range<usize> {
    ElementRanges::of(array).at(row)
}

fn size(call: &KernelCall) -> Result<ArrayRef> {
    if call.args[0].data_type().is_null() {
        return Ok(Arc::new(Int32Array::new_null(call.rows)));
    }
    let ranges = ElementRanges::of(&call.args[0]);
    Ok(Arc::new(Int32Array::new((0..call.rows).map(|row| ranges.at(row).len() as i32).collect(), call.nulls())))
}

/// Builds each row's array from the elements that `pick` returns, each as an index into `sources` and an index into
/// that.
pub(super) fn gather<'a, I>(
    call: &'a KernelCall<'a>,
    sources: &[&dyn Array],
    pick: impl Fn(Row<'a>) -> I,
) -> Result<ArrayRef>
where
    I: IntoIterator<Item = (usize, usize)>,
{
    let mut indexes = Vec::new();
    let mut offsets = vec![0];
    let mut valid = Vec::new();
    for row in call.rows() {
        if let Some(row) = row {
            indexes.extend(pick(row).into_iter().map(|(source, index)| (source as u32, index as u32)));
        }
        offsets.push(arrays::offset(indexes.len())?);
        valid.push(row.is_some());
    }
    let elements = crate::value::gather::gather(sources, &indexes)?;
    arrays::lists(OffsetBuffer::new(offsets.into()), elements, Some(NullBuffer::from(valid)))
}

fn array(call: &KernelCall) -> Result<ArrayRef> {
    let empty = new_empty_array(&Type::Null.to_arrow());
    let sources: Vec<&dyn Array> =
        if call.args.is_empty() { vec![&empty] } else { call.args.iter().map(AsRef::as_ref).collect() };
    let width = call.args.len();
    let mut locations = vec![(0, 0); arrays::offset(call.rows * width)? as usize];
    for (position, arg) in call.args.iter().enumerate() {
        let mask = index_mask(arg);
        for (row, elements) in locations.chunks_exact_mut(width).enumerate() {
            elements[position] = (position as u32, (row & mask) as u32);
        }
    }
    let elements = crate::value::gather::gather(&sources, &locations)?;
    arrays::lists(OffsetBuffer::from_repeated_length(width, call.rows), elements, None)
}

fn at_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let key = args.remove(1);
    let collection = args.remove(0);
    let (key, ty) = match &collection.ty {
        Type::Array(element) => (this.coerce(Integer, key, &Type::Null)?, (**element).clone()),
        Type::Map(value) => (key.widened(&Type::String), (**value).clone()),
        Type::Null => return Ok(collection),
        other => return Err(this.type_mismatch(Param::Array, other)),
    };
    this.build(vec![collection, key], ty)
}

fn at(call: &KernelCall) -> Result<ArrayRef> {
    let ranges = ElementRanges::of(&call.args[0]);
    if let Some(maps) = call.args[0].as_map_opt() {
        let keys = maps.keys().as_string_view();
        let find_entry = |row: Row| ranges.at(row.index).find(|entry| keys.value(*entry) == row.text(1));
        return arrays::take(maps.values(), &call.rows().map(|row| Some(find_entry(row?)? as u32)).collect());
    }
    let child_index = |row: Row| {
        let index = usize::try_from(row.long(1)).ok()?.checked_sub(1)?;
        Some(ranges.at(row.index).nth(index)? as u32)
    };
    let indexes: UInt32Array = call.rows().map(|row| child_index(row?)).collect();
    arrays::take(elements(call, 0), &indexes)
}

fn in_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    coercion::align(&mut Vec::from_iter(&mut args));
    let value = args.remove(1);
    let array = args.remove(0);
    let element = element_type(&array);
    let common = element.common(&value.ty).ok_or_else(|| this.no_common_type(element, &value.ty))?;
    this.build(vec![array.widened(&Type::array(common.clone())), value.widened(&common)], Type::Boolean)
}

fn contains_value(call: &KernelCall) -> Result<ArrayRef> {
    let ranges = ElementRanges::of(&call.args[0]);
    if call.is_constant(0) && !call.args[1].data_type().is_null() {
        let candidates = elements(call, 0).slice(ranges.at(0).start, ranges.at(0).len());
        return Ok(Arc::new(BooleanArray::new(rows_among(call, &candidates)?, call.nulls())));
    }
    let compare = float::comparator(elements(call, 0), &call.args[1], SortOptions::default())?;
    call.each::<BooleanArray, _>(|row| ranges.at(row.index).any(|element| compare(element, row.index_in(1)).is_eq()))
}

/// The rows whose second argument is one of the elements of a constant array.
fn rows_among(call: &KernelCall, candidates: &ArrayRef) -> Result<BooleanBuffer> {
    if candidates.len() <= MAX_COMPARED_ELEMENTS {
        let mut found = BooleanBuffer::new_unset(call.rows);
        for index in 0..candidates.len() {
            let is_equal = Comparison::Equals.apply(&call.args[1], &candidates.slice(index, 1))?;
            found = &found | &rows_with(&is_equal, true, call.rows);
        }
        return Ok(found);
    }
    let table = call.cache.shared(|| {
        let keys = HashedKeys::new(std::slice::from_ref(candidates), candidates.len())?;
        let mut table = KeyTable::like(&keys);
        table.insert(&keys);
        Ok(table)
    })?;
    let numbers = table.find(&HashedKeys::new(&[call.column(1)?], call.rows)?);
    Ok(BooleanBuffer::collect_bool(call.rows, |row| numbers[row] != MISSING))
}

fn slice(call: &KernelCall) -> Result<ArrayRef> {
    gather(call, &[elements(call, 0)], |row| {
        let start = row.count(1).saturating_sub(1);
        let count = if row.has(2) { row.count(2) } else { usize::MAX };
        element_range(&call.args[0], row.index).skip(start).take(count).map(|index| (0, index))
    })
}

fn common_array_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = this.common_type(&mut args)?;
    this.build(args.into_iter().map(|arg| arg.widened(&ty)).collect(), ty)
}

/// The distinct elements of the first array for which `keep` is true. `keep` gets whether a second array has the
/// element.
fn distinct_elements(call: &KernelCall, keep: fn(bool) -> bool) -> Result<ArrayRef> {
    let keys_of = |arg: usize| Keys::of(std::slice::from_ref(elements(call, arg)));
    let first = &keys_of(0)?;
    let second = if call.args.len() > 1 { Some(keys_of(1)?) } else { None };
    gather(call, &[elements(call, 0)], |row| {
        let in_second: HashSet<&[u8]> = match &second {
            Some(keys) => element_range(&call.args[1], row.index).map(|index| keys.bytes(index)).collect(),
            None => HashSet::default(),
        };
        let mut seen = HashSet::default();
        let is_kept = move |index: &usize| {
            let key = first.bytes(*index);
            keep(in_second.contains(key)) && seen.insert(key)
        };
        element_range(&call.args[0], row.index).filter(is_kept).map(|index| (0, index))
    })
}

fn flatten_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let is_deep = args.pop_if(|last| last.ty == Type::Boolean).map_or(Ok(false), |flag| flag.constant_flag())?;
    let mut array = if args.len() == 1 { args.remove(0) } else { call(Func::Array, args)? };
    while let inner @ Type::Array(_) = element_type(&array).clone() {
        array = this.build(vec![array], inner)?;
        if !is_deep {
            break;
        }
    }
    Ok(array)
}

/// Removes one level of nesting. Inner arrays that are null are skipped.
fn flatten(call: &KernelCall) -> Result<ArrayRef> {
    let inner = elements(call, 0);
    gather(call, &[inner.as_list::<i32>().values()], |row| {
        let lists = element_range(&call.args[0], row.index).filter(|list| inner.is_valid(*list));
        lists.flat_map(|list| element_range(inner, list)).map(|index| (0, index))
    })
}
