//! Compares the distance between two rows' order keys with the offsets of a `RANGE` frame. No digit is rounded away.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType, i256};

use crate::value::MAX_PRECISION;
use crate::value::number::Number;

/// The first order key of a sorted batch.
pub(super) struct Distances<'a> {
    keys: SortKeys<'a>,
    nulls: Option<&'a NullBuffer>,
    descending: bool,
}

/// `unit` is the stored difference that an offset of 1 stands for.
enum SortKeys<'a> {
    Longs { values: &'a [i64], unit: i128 },
    Decimals { values: &'a [i128], unit: i256 },
    Doubles(&'a [f64]),
}

impl<'a> Distances<'a> {
    /// The keys are longs, timestamps, decimals or doubles.
    pub fn new(column: &'a ArrayRef, descending: bool) -> Self {
        let keys = match column.data_type() {
            DataType::Int64 => SortKeys::Longs { values: column.as_primitive::<Int64Type>().values(), unit: 1 },
            DataType::Timestamp(..) => {
                SortKeys::Longs { values: column.as_primitive::<TimestampMicrosecondType>().values(), unit: 1000 }
            }
            DataType::Decimal128(_, scale) => SortKeys::Decimals {
                values: column.as_primitive::<Decimal128Type>().values(),
                unit: i256::from_i128(10_i128.pow(*scale as u32)),
            },
            _ => SortKeys::Doubles(column.as_primitive::<Float64Type>().values()),
        };
        Self { keys, nulls: column.nulls(), descending }
    }

    /// Whether a row's key is a finite number. A row with any other key is in range only of its peers.
    pub fn is_finite(&self, row: usize) -> bool {
        let is_null = self.nulls.is_some_and(|nulls| nulls.is_null(row));
        !is_null && !matches!(self.keys, SortKeys::Doubles(values) if !values[row].is_finite())
    }

    /// Compares the distance from row `from` to row `to`, in the direction of the sort, with `offset`.
    pub fn compare(&self, from: usize, to: usize, offset: i64) -> Ordering {
        let (from, to) = if self.descending { (to, from) } else { (from, to) };
        match self.keys {
            SortKeys::Longs { values, unit } => {
                (i128::from(values[to]) - i128::from(values[from])).cmp(&(i128::from(offset) * unit))
            }
            SortKeys::Decimals { values, unit } => compare_decimals(values[from], values[to], offset, unit),
            SortKeys::Doubles(values) => compare_doubles(values[from], values[to], offset),
        }
    }
}

fn compare_decimals(from: i128, to: i128, offset: i64, unit: i256) -> Ordering {
    (i256::from_i128(to) - i256::from_i128(from)).cmp(&(i256::from(offset) * unit))
}

/// Doubles are compared by the digits that they print with, so that 2.2 is exactly 1 away from 1.2.
fn compare_doubles(from: f64, to: f64, offset: i64) -> Ordering {
    let excess = to - from - offset as f64;
    let rounding_error = 4.0 * f64::EPSILON * from.abs().max(to.abs());
    if excess.abs() <= rounding_error
        && let Some(order) = compare_digits(from, to, offset)
    {
        return order;
    }
    excess.partial_cmp(&0.0).unwrap_or(Ordering::Equal)
}

/// Compares the doubles as decimals. Returns `None` if a decimal cannot hold one of them.
fn compare_digits(from: f64, to: f64, offset: i64) -> Option<Ordering> {
    let digits = |double: f64| Number::parse(zmij::Buffer::new().format_finite(double));
    let from = digits(from)?;
    let to = digits(to)?;
    let scale = u8::try_from(from.scale.max(to.scale)).ok()?;
    let unit = i256::from_i128(10_i128.checked_pow(scale.into())?);
    Some(compare_decimals(from.to_decimal(MAX_PRECISION, scale)?, to.to_decimal(MAX_PRECISION, scale)?, offset, unit))
}
