//! A condition that is simple enough to be tested on the minimum, the maximum and the null count of a stretch of rows.

use std::cmp::Ordering;

use arrow::array::ArrayRef;

use super::Type;

/// Every row that a filter keeps meets its predicate. A row that meets it may still be dropped.
#[derive(Clone, Debug)]
pub enum Predicate {
    /// The value at `path`, widened to `ty`, has one of these orders against at least one of `values`.
    Compare {
        path: Vec<String>,
        ty: Type,
        orders: Vec<Ordering>,
        values: ArrayRef,
    },
    IsNull(Vec<String>),
    IsNotNull(Vec<String>),
    /// All of these hold. Without any, every row meets it.
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

impl Predicate {
    pub const TRUE: Self = Self::And(Vec::new());

    pub fn reads(&self, column: &str) -> bool {
        match self {
            Self::Compare { path, .. } | Self::IsNull(path) | Self::IsNotNull(path) => path[0] == column,
            Self::And(parts) | Self::Or(parts) => parts.iter().any(|part| part.reads(column)),
        }
    }
}
