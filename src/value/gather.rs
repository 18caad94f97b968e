//! Gathers values from several arrays of one type. The values are seldom in the cache, so each loop is short and has no
//! branch, which lets the processor wait for many of them at once. Arrow's `interleave` serves the other types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MAX_INLINE_VIEW_LEN, PrimitiveArray, StringViewArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};

use super::arrays;
use crate::diagnostics::Result;

/// The index of an array, and of a row in it.
pub type Location = (u32, u32);

/// The value at each location. There is at least one array.
pub fn gather(arrays: &[&dyn Array], locations: &[Location]) -> Result<ArrayRef> {
    Ok(match arrays[0].data_type() {
        DataType::Int32 => primitives::<Int32Type>(arrays, locations),
        DataType::Int64 => primitives::<Int64Type>(arrays, locations),
        DataType::Float64 => primitives::<Float64Type>(arrays, locations),
        DataType::Decimal128(..) => primitives::<Decimal128Type>(arrays, locations),
        DataType::Date32 => primitives::<Date32Type>(arrays, locations),
        DataType::Timestamp(..) => primitives::<TimestampMicrosecondType>(arrays, locations),
        DataType::Utf8View => texts(arrays, locations),
        DataType::List(_) => lists(arrays, locations)?,
        DataType::Struct(fields) => {
            let mut columns = Vec::new();
            for field in 0..fields.len() {
                let children: Vec<_> = arrays.iter().map(|array| array.as_struct().column(field).as_ref()).collect();
                columns.push(gather(&children, locations)?);
            }
            let nulls = nulls(arrays, locations);
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, locations.len())?)
        }
        _ => {
            let locations: Vec<_> = locations.iter().map(|(array, row)| (*array as usize, *row as usize)).collect();
            interleave(arrays, &locations)?
        }
    })
}

fn values<T: Copy>(slices: &[&[T]], locations: &[Location]) -> Vec<T> {
    locations.iter().map(|(array, row)| slices[*array as usize][*row as usize]).collect()
}

fn nulls(arrays: &[&dyn Array], locations: &[Location]) -> Option<NullBuffer> {
    let all: Vec<_> = arrays.iter().map(|array| array.nulls().filter(|nulls| nulls.null_count() > 0)).collect();
    if all.iter().all(Option::is_none) {
        return None;
    }
    let is_valid = |index: usize| {
        let (array, row) = locations[index];
        all[array as usize].is_none_or(|nulls| nulls.is_valid(row as usize))
    };
    Some(NullBuffer::new(BooleanBuffer::collect_bool(locations.len(), is_valid))).filter(|it| it.null_count() > 0)
}

fn primitives<T: ArrowPrimitiveType>(arrays: &[&dyn Array], locations: &[Location]) -> ArrayRef {
    let slices: Vec<&[T::Native]> = arrays.iter().map(|array| &array.as_primitive::<T>().values()[..]).collect();
    let gathered = PrimitiveArray::<T>::new(values(&slices, locations).into(), nulls(arrays, locations));
    Arc::new(gathered.with_data_type(arrays[0].data_type().clone()))
}

fn lists(arrays: &[&dyn Array], locations: &[Location]) -> Result<ArrayRef> {
    let offsets: Vec<&[i32]> = arrays.iter().map(|array| array.as_list::<i32>().value_offsets()).collect();
    let range = |(array, row): &Location| {
        let ends = &offsets[*array as usize][*row as usize..];
        ends[0] as u32..ends[1] as u32
    };
    let ranges: Vec<_> = locations.iter().map(range).collect();
    let mut elements = Vec::with_capacity(arrays::offset(ranges.iter().map(ExactSizeIterator::len).sum())? as usize);
    for ((array, _), range) in locations.iter().zip(&ranges) {
        elements.extend(range.clone().map(|element| (*array, element)));
    }
    let children: Vec<_> = arrays.iter().map(|array| array.as_list::<i32>().values().as_ref()).collect();
    let offsets = OffsetBuffer::from_lengths(ranges.iter().map(ExactSizeIterator::len));
    arrays::lists(offsets, gather(&children, &elements)?, nulls(arrays, locations))
}

#[expect(unsafe_code)]
fn texts(arrays: &[&dyn Array], locations: &[Location]) -> ArrayRef {
    let texts: Vec<&StringViewArray> = arrays.iter().map(|array| array.as_string_view()).collect();
    let slices: Vec<&[u128]> = texts.iter().map(|array| &array.views()[..]).collect();
    let mut views = values(&slices, locations);
    let mut buffers = Vec::new();
    if texts.iter().any(|array| !array.data_buffers().is_empty()) {
        let mut first_buffers = vec![None; texts.len()];
        for (view, (array, _)) in views.iter_mut().zip(locations) {
            let first = *first_buffers[*array as usize].get_or_insert_with(|| {
                let first = buffers.len() as u32;
                buffers.extend(texts[*array as usize].data_buffers().iter().cloned());
                first
            });
            // A long text's view has the index of its buffer in the third word.
            *view += u128::from(first * u32::from(*view as u32 > MAX_INLINE_VIEW_LEN)) << 64;
        }
    }
    // SAFETY: each view is a valid one, whose index has been moved to where its array's buffers now are.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls(arrays, locations)) })
}

#[cfg(test)]
mod tests {
    use arrow::array::{BooleanArray, Decimal128Array};

    use super::*;

    #[test]
    fn it_agrees_with_arrow() {
        let rows = |seed: usize| {
            let rows = 0..5;
            let texts: StringViewArray =
                rows.clone().map(|row| (row != seed).then(|| format!("{seed}é").repeat(row * 2))).collect();
            let decimals: Decimal128Array = rows.clone().map(|row| Some((row * 7 + seed) as i128)).collect();
            let flags: BooleanArray = rows.clone().map(|row| Some(row > seed)).collect();
            let texts: ArrayRef = Arc::new(texts);
            let lists =
                arrays::lists(OffsetBuffer::from_lengths([1, 0, 2, 1, 1]), texts.clone(), texts.logical_nulls());
            let fields: Vec<arrays::NamedArray> = vec![
                ("text".into(), texts),
                ("list".into(), lists.unwrap()),
                ("decimal".into(), Arc::new(decimals.with_precision_and_scale(9, 2).unwrap())),
                ("flag".into(), Arc::new(flags)),
            ];
            arrays::structs(fields, Some(rows.map(|row| row + seed != 6).collect()), 5).unwrap().slice(1, 4)
        };
        let all = [rows(0), rows(1), rows(2), rows(3)];
        let locations = [(3, 3), (1, 0), (3, 2), (0, 3), (1, 2), (0, 0), (3, 3), (1, 3)];
        let gathered = gather(&all.each_ref().map(AsRef::as_ref), &locations).unwrap();
        gathered.to_data().validate_full().unwrap();
        let expected =
            interleave(&all.each_ref().map(AsRef::as_ref), &locations.map(|(array, row)| (array as _, row as _)));
        assert_eq!(&gathered, &expected.unwrap());
    }
}
