//! Finds the rows that have a key.

use std::collections::HashMap;
use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::fast::{FixedState, RandomState};

use super::float;
use crate::diagnostics::Result;

const END: u32 = u32::MAX;

/// Each row's values in some columns, as bytes that are equal where the values are.
pub struct Keys {
    /// `None` for no columns, where all keys are the same.
    rows: Option<Rows>,
    nulls: Option<NullBuffer>,
}

impl Keys {
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        Self::verbatim(&columns.iter().map(float::canonical).collect::<Result<Vec<_>>>()?)
    }

    /// Bytes from which the values can be read back, and which therefore tell -0.0 from 0.0.
    pub fn verbatim(columns: &[ArrayRef]) -> Result<Self> {
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows = (!columns.is_empty()).then(|| RowConverter::new(fields)?.convert_columns(columns)).transpose()?;
        let nulls = columns
            .iter()
            .fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.logical_nulls().as_ref()));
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

/// A key with a null in it finds nothing.
pub struct KeyIndex {
    keys: Keys,
    /// For each hash the first row, and for each row the next with its hash.
    first: HashMap<u64, u32, RandomState>,
    next: Vec<u32>,
}

impl KeyIndex {
    pub fn new(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let (keys, mut first, mut next) = (Keys::of(columns)?, HashMap::default(), vec![END; rows]);
        for row in (0..rows).rev().filter(|row| !keys.has_null(*row)) {
            next[row] = first.insert(keys.hash(row), row as u32).unwrap_or(END);
        }
        Ok(Self { keys, first, next })
    }

    /// The first row that has the key of `wanted`'s `row`, or the next after one that has.
    pub fn find(&self, wanted: &Keys, row: usize, after: Option<u32>) -> Option<u32> {
        let mut place = match after {
            _ if wanted.has_null(row) => END,
            Some(after) => self.next[after as usize],
            None => *self.first.get(&wanted.hash(row))?,
        };
        while place != END && self.keys.bytes(place as usize) != wanted.bytes(row) {
            place = self.next[place as usize];
        }
        (place != END).then_some(place)
    }
}
