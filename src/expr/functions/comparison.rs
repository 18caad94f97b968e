//! The comparison operators, on columns and scalars of any type.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp;

use super::KernelCall;
use super::kernel::{Operand, index_mask, nulls_in_any};
use crate::diagnostics::Result;
use crate::value::float;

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
