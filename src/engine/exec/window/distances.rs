//! Compares the distance between two rows' order keys with the offsets of a `RANGE` frame. No digit is rounded away.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type, i256};

use crate::diagnostics::Result;
use crate::value::MAX_PRECISION;
use crate::value::flat::{Flat, flatten};
use crate::value::number::Number;

/// A row's order key, as it is stored.
#[derive(Clone, Copy)]
pub enum Point {
    Exact(i128),
    Double(f64),
}

/// Converts longs, timestamps, decimals or doubles. A key that is not a finite number has no point, and its row is in range
/// only of its peers.
pub fn points(keys: &ArrayRef, _: usize) -> Result<Vec<Option<Point>>> {
    if let Some(doubles) = keys.as_primitive_opt::<Float64Type>() {
        return Ok(doubles.iter().map(|double| double.filter(|it| it.is_finite()).map(Point::Double)).collect());
    }
    Ok(match Flat::of(&flatten(keys)?) {
        Flat::Longs(longs) => longs.iter().map(|long| Some(Point::Exact(long?.into()))).collect(),
        Flat::Decimals(decimals) => decimals.iter().map(|digits| digits.map(Point::Exact)).collect(),
        Flat::Bytes(bytes) => vec![None; bytes.len()],
    })
}

pub struct Distances {
    /// The stored difference that an offset of 1 stands for.
    unit: i128,
    descending: bool,
}

impl Distances {
    pub fn new(key_type: &DataType, descending: bool) -> Self {
        let unit = match key_type {
            DataType::Timestamp(..) => 1000,
            DataType::Decimal128(_, scale) => 10_i128.pow(*scale as u32),
            _ => 1,
        };
        Self { unit, descending }
    }

    /// Compares the distance between two points, in the direction of the sort, with `offset`.
    pub fn compare(&self, from: Point, to: Point, offset: i64) -> Ordering {
        match if self.descending { (to, from) } else { (from, to) } {
            (Point::Exact(from), Point::Exact(to)) => compare_decimals(from, to, offset, self.unit),
            (Point::Double(from), Point::Double(to)) => compare_doubles(from, to, offset),
            _ => unreachable!("a key has one type"),
        }
    }
}

fn compare_decimals(from: i128, to: i128, offset: i64, unit: i128) -> Ordering {
    match (to.checked_sub(from), unit.checked_mul(offset.into())) {
        (Some(distance), Some(offset)) => distance.cmp(&offset),
        _ => (i256::from_i128(to) - i256::from_i128(from)).cmp(&(i256::from(offset) * i256::from_i128(unit))),
    }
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
    let unit = 10_i128.checked_pow(scale.into())?;
    Some(compare_decimals(from.to_decimal(MAX_PRECISION, scale)?, to.to_decimal(MAX_PRECISION, scale)?, offset, unit))
}
