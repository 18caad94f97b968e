//! A hash index from key columns to row numbers, for joins, lookups and caches.

use std::collections::HashMap;
use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::fast::{FixedState, RandomState};

use super::float;
use crate::diagnostics::Result;

/// Marks the end of a chain of rows.
const END: u32 = u32::MAX;

/// The key of each row in Arrow's row format, in which equal values have equal bytes.
pub struct Keys {
    /// The encoded keys, or `None` where there are no key columns, so that all keys are the same.
    rows: Option<Rows>,
    nulls: Option<NullBuffer>,
}

impl Keys {
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        let columns = &columns.iter().map(float::canonical).collect::<Result<Vec<_>>>()?;
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows = if columns.is_empty() { None } else { Some(RowConverter::new(fields)?.convert_columns(columns)?) };
        let mut nulls = None;
        for column in columns {
            nulls = NullBuffer::union(nulls.as_ref(), column.logical_nulls().as_ref());
        }
        Ok(Self { rows, nulls })
    }

    pub fn bytes(&self, row: usize) -> &[u8] {
        self.rows.as_ref().map_or(&[], |rows| rows.row(row).data())
    }

    pub fn has_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn hash(&self, row: usize) -> u64 {
        FixedState::default().hash_one(self.bytes(row))
    }
}

/// A hash table with chaining. A key that contains a null matches nothing, as in SQL.
pub struct KeyIndex {
    keys: Keys,
    /// The first row with each hash.
    first: HashMap<u64, u32, RandomState>,
    /// For each row, the next row with the same hash.
    next: Vec<u32>,
}

impl KeyIndex {
    pub fn new(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let keys = Keys::of(columns)?;
        let mut first = HashMap::default();
        let mut next = vec![END; rows];
        // Inserting from the last row leaves each chain in row order.
        for row in (0..rows).rev().filter(|row| !keys.has_null(*row)) {
            next[row] = first.insert(keys.hash(row), row as u32).unwrap_or(END);
        }
        Ok(Self { keys, first, next })
    }

    /// The first indexed row whose key equals that of `row` in `wanted`. With `after`, an earlier result, it is the
    /// next such row.
    pub fn find(&self, wanted: &Keys, row: usize, after: Option<u32>) -> Option<u32> {
        if wanted.has_null(row) {
            return None;
        }
        let mut candidate = match after {
            Some(after) => self.next[after as usize],
            None => *self.first.get(&wanted.hash(row))?,
        };
        while candidate != END && self.keys.bytes(candidate as usize) != wanted.bytes(row) {
            candidate = self.next[candidate as usize];
        }
        (candidate != END).then_some(candidate)
    }
}
