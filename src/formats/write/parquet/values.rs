//! A leaf's values in one of three layouts, their plain encoding and their statistics.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::{concat, max, max_binary_view, min, min_binary_view};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use parquet::basic::Type as PhysicalType;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

use super::hybrid;
use crate::diagnostics::Result;
use crate::value::flat::{self, Flat, ordered_bits};
use crate::value::simd;

/// A longer text is shortened in the statistics.
const MAX_BOUND_BYTES: usize = 64;

/// Joins the pieces into one [flat](flat) array. Unlike a key, a float keeps all its bits.
pub fn flatten(pieces: &[ArrayRef], column: &ColumnDescriptor) -> Result<ArrayRef> {
    if pieces.is_empty() {
        return Ok(Arc::new(Int64Array::from(Vec::<i64>::new())));
    }
    let all = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let longs: Int64Array = match all.data_type() {
        DataType::Float64 => all.as_primitive::<Float64Type>().unary(|double| ordered_bits(double.to_bits() as i64)),
        DataType::Float32 => {
            all.as_primitive::<Float32Type>().unary(|float| ordered_bits(i64::from(float.to_bits()) << 32))
        }
        DataType::Decimal128(..) if column.physical_type() != PhysicalType::FIXED_LEN_BYTE_ARRAY => {
            all.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|digits| digits as i64)
        }
        _ => return flat::flatten(&all),
    };
    Ok(Arc::new(longs))
}

fn float_of(ordered: i64) -> f32 {
    f32::from_bits((ordered_bits(ordered) >> 32) as u32)
}

fn double_of(ordered: i64) -> f64 {
    f64::from_bits(ordered_bits(ordered) as u64)
}

/// A decimal's big-endian bytes, as many as the column has.
fn write_decimal(digits: i128, column: &ColumnDescriptor, out: &mut Vec<u8>) {
    match column.type_length() as usize {
        16 => out.extend_from_slice(&digits.to_be_bytes()),
        length => out.extend_from_slice(&digits.to_be_bytes()[16 - length..]),
    }
}

pub fn write_plain(values: &ArrayRef, column: &ColumnDescriptor, out: &mut Vec<u8>) {
    match Flat::of(values) {
        Flat::Longs(longs) => {
            let longs = longs.values().iter().copied();
            match column.physical_type() {
                PhysicalType::BOOLEAN => hybrid::pack(&longs.map(|long| long as u8).collect::<Vec<_>>(), 1, out),
                PhysicalType::INT32 => out.extend(longs.flat_map(|long| (long as i32).to_le_bytes())),
                PhysicalType::FLOAT => out.extend(longs.flat_map(|long| float_of(long).to_le_bytes())),
                PhysicalType::DOUBLE => out.extend(longs.flat_map(|long| double_of(long).to_le_bytes())),
                _ => out.extend(longs.flat_map(i64::to_le_bytes)),
            }
        }
        Flat::Decimals(decimals) => decimals.values().iter().for_each(|digits| write_decimal(*digits, column, out)),
        Flat::Bytes(texts) => {
            for text in texts.bytes_iter() {
                out.extend_from_slice(&(text.len() as u32).to_le_bytes());
                out.extend_from_slice(text);
            }
        }
    }
}

/// The statistics of some values. Floats with a NaN among them get no bounds, since readers disagree on its place.
pub fn statistics(values: &ArrayRef, nulls: usize, column: &ColumnDescriptor) -> Statistics {
    fn of<T>(bounds: Option<[T; 2]>, nulls: usize, is_signed: bool) -> ValueStatistics<T> {
        let (min, max) = bounds.map(|[min, max]| (min, max)).unzip();
        ValueStatistics::new(min, max, None, Some(nulls as u64), false).with_backwards_compatible_min_max(is_signed)
    }
    let longs = values.as_primitive_opt::<Int64Type>();
    let bounds = longs.and_then(|longs| simd::bounds(longs.values()));
    let without_nans = |is_nan: fn(i64) -> bool| match longs {
        Some(longs) if bounds.into_iter().flatten().any(is_nan) => {
            (None, Some(longs.values().iter().filter(|long| is_nan(**long)).count() as u64))
        }
        _ => (bounds, Some(0)),
    };
    match column.physical_type() {
        PhysicalType::BOOLEAN => Statistics::Boolean(of(bounds.map(|it| it.map(|long| long != 0)), nulls, false)),
        PhysicalType::INT32 => Statistics::Int32(of(bounds.map(|it| it.map(|long| long as i32)), nulls, true)),
        PhysicalType::INT64 | PhysicalType::INT96 => Statistics::Int64(of(bounds, nulls, true)),
        PhysicalType::FLOAT => {
            let (bounds, nans) = without_nans(|long| float_of(long).is_nan());
            Statistics::Float(of(bounds.map(|it| it.map(float_of)), nulls, false).with_nan_count(nans))
        }
        PhysicalType::DOUBLE => {
            let (bounds, nans) = without_nans(|long| double_of(long).is_nan());
            Statistics::Double(of(bounds.map(|it| it.map(double_of)), nulls, false).with_nan_count(nans))
        }
        PhysicalType::FIXED_LEN_BYTE_ARRAY => {
            let bytes = |digits| {
                let mut bytes = Vec::new();
                write_decimal(digits, column, &mut bytes);
                FixedLenByteArray::from(bytes)
            };
            let decimals = values.as_primitive_opt::<Decimal128Type>();
            Statistics::FixedLenByteArray(of(
                decimals.and_then(|it| Some([min(it)?, max(it)?].map(bytes))),
                nulls,
                false,
            ))
        }
        PhysicalType::BYTE_ARRAY => {
            let exact = values.as_binary_view_opt().and_then(|it| Some([min_binary_view(it)?, max_binary_view(it)?]));
            let bounds = exact.and_then(|[min, max]| Some([lower_bound(min), upper_bound(max)?].map(ByteArray::from)));
            let is_exact = |side: usize| exact.is_some_and(|it| bounds.is_some() && it[side].len() <= MAX_BOUND_BYTES);
            let [min_is_exact, max_is_exact] = [0, 1].map(is_exact);
            Statistics::ByteArray(
                of(bounds, nulls, false).with_min_is_exact(min_is_exact).with_max_is_exact(max_is_exact),
            )
        }
    }
}

/// The start of a text, up to a character's boundary.
fn lower_bound(text: &[u8]) -> Vec<u8> {
    let is_boundary = |end: &usize| text.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80);
    text[..(0..=text.len().min(MAX_BOUND_BYTES)).rfind(is_boundary).unwrap_or(0)].to_vec()
}

/// The text if it is short, and otherwise its start with an ASCII character raised by one.
fn upper_bound(text: &[u8]) -> Option<Vec<u8>> {
    if text.len() <= MAX_BOUND_BYTES {
        return Some(text.to_vec());
    }
    let last = text[..MAX_BOUND_BYTES].iter().rposition(|byte| *byte < 0x7f)?;
    Some([&text[..last], &[text[last] + 1]].concat())
}
