//! The comparison operators, on columns and scalars of any type.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};

use super::KernelCall;
use super::kernel::{Operand, index_mask, nulls_in_any};
use crate::diagnostics::Result;
use crate::value::{float, simd};

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equals,
    NotEquals,
    /// As `Equals`, but null equals null and nothing else.
    EqualsNullSafe,
    Lesser,
    LesserOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub(super) fn of_args(self, call: &KernelCall) -> Result<ArrayRef> {
        self.apply(&call.args[0], &call.args[1])
    }

    /// Compares values of one type. The result is a scalar if both are.
    pub fn apply(self, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
        if left.data_type().is_nested() {
            return self.apply_to_nested(left, right);
        }
        if let Some(results) = self.apply_to_scalar(left, right) {
            return Ok(Arc::new(BooleanArray::new(results, left.nulls().cloned())));
        }
        let kernel = match self {
            Self::Equals => cmp::eq,
            Self::NotEquals => cmp::neq,
            Self::EqualsNullSafe => cmp::not_distinct,
            Self::Lesser => cmp::lt,
            Self::LesserOrEqual => cmp::lt_eq,
            Self::Greater => cmp::gt,
            Self::GreaterOrEqual => cmp::gt_eq,
        };
        Ok(Arc::new(kernel(&Operand(&float::canonical(left)?), &Operand(&float::canonical(right)?))?))
    }

    /// The usual comparisons of a column with a constant, with vector instructions that Arrow's kernels are built without.
    fn apply_to_scalar(self, column: &ArrayRef, scalar: &ArrayRef) -> Option<BooleanBuffer> {
        if scalar.len() != 1 || scalar.is_null(0) || self == Self::EqualsNullSafe {
            return None;
        }
        let is_equality = matches!(self, Self::Equals | Self::NotEquals);
        match column.data_type() {
            DataType::Int64 => Some(self.of_primitives::<Int64Type>(column, scalar)),
            DataType::Date32 => Some(self.of_primitives::<Date32Type>(column, scalar)),
            DataType::Timestamp(..) => Some(self.of_primitives::<TimestampMicrosecondType>(column, scalar)),
            DataType::Float64 if !scalar.as_primitive::<Float64Type>().value(0).is_nan() => {
                Some(self.of_primitives::<Float64Type>(column, scalar))
            }
            // A short text is all in its view.
            DataType::Utf8View
                if is_equality && scalar.as_string_view().value(0).len() <= MAX_INLINE_VIEW_LEN as usize =>
            {
                Some(self.of_values(column.as_string_view().views(), scalar.as_string_view().views()[0]))
            }
            DataType::Boolean if is_equality => {
                let values = column.as_boolean().values();
                Some(if scalar.as_boolean().value(0) == (self == Self::Equals) { values.clone() } else { !values })
            }
            _ => None,
        }
    }

    fn of_primitives<P: ArrowPrimitiveType>(self, column: &ArrayRef, scalar: &ArrayRef) -> BooleanBuffer {
        self.of_values(column.as_primitive::<P>().values(), scalar.as_primitive::<P>().value(0))
    }

    /// The tests for "greater" are negations, which puts NaN above all numbers.
    fn of_values<T: Copy + PartialOrd>(self, values: &[T], scalar: T) -> BooleanBuffer {
        let results = match self {
            Self::Equals | Self::EqualsNullSafe | Self::NotEquals => simd::bitmap(values, |value| value == scalar),
            Self::Lesser | Self::GreaterOrEqual => simd::bitmap(values, |value| value < scalar),
            Self::LesserOrEqual | Self::Greater => simd::bitmap(values, |value| value <= scalar),
        };
        if matches!(self, Self::NotEquals | Self::GreaterOrEqual | Self::Greater) { !&results } else { results }
    }

    /// Inside a nested value, null equals null and comes before everything else.
    fn apply_to_nested(self, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
        let holds = match self {
            Self::Equals | Self::EqualsNullSafe => Ordering::is_eq,
            Self::NotEquals => Ordering::is_ne,
            Self::Lesser => Ordering::is_lt,
            Self::LesserOrEqual => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::GreaterOrEqual => Ordering::is_ge,
        };
        let rows = if left.len() == 1 { right.len() } else { left.len() };
        let order = row_comparator(left, right, SortOptions::default())?;
        let values = BooleanBuffer::collect_bool(rows, |row| holds(order(row)));
        let nulls =
            if self == Self::EqualsNullSafe { None } else { nulls_in_any(&[left.clone(), right.clone()], rows) };
        Ok(Arc::new(BooleanArray::new(values, nulls)))
    }
}

/// Returns a function from a row to the order of its values in two columns or scalars.
pub(super) fn row_comparator(
    left: &ArrayRef,
    right: &ArrayRef,
    options: SortOptions,
) -> Result<impl Fn(usize) -> Ordering + use<>> {
    let compare = float::comparator(left, right, options)?;
    let left_mask = index_mask(left);
    let right_mask = index_mask(right);
    Ok(move |row: usize| compare(row & left_mask, row & right_mask))
}
