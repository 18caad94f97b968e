//! Whole rows as bytes, for comparing the values of any type one at a time.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::fast::FixedState;

use super::float;
use crate::diagnostics::Result;

/// The key of each row in Arrow's row format, in which equal values have equal bytes.
pub struct Keys {
    /// The encoded keys, or `None` where there are no key columns, so that all keys are the same.
    rows: Option<Rows>,
}

impl Keys {
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        let columns = &columns.iter().map(float::canonical).collect::<Result<Vec<_>>>()?;
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows = if columns.is_empty() { None } else { Some(RowConverter::new(fields)?.convert_columns(columns)?) };
        Ok(Self { rows })
    }

    pub fn bytes(&self, row: usize) -> &[u8] {
        self.rows.as_ref().map_or(&[], |rows| rows.row(row).data())
    }

    pub fn hash(&self, row: usize) -> u64 {
        FixedState::default().hash_one(self.bytes(row))
    }
}
