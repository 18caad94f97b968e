//! All the rows with a number in place of each value, from which any grouping of them is quick to work out.

use std::collections::HashMap;
use std::hash::Hash;

use arrow::array::Array;
use foldhash::fast::RandomState;

use crate::authoring::row_reader::{ALL_ROWS, RowReader};
use crate::compile::Job;
use crate::diagnostics::{Error, Result};
use crate::flow::Port;
use crate::value::row_bytes::Keys;

/// At four bytes each, this many take a gigabyte.
const MAX_CELLS: usize = 250_000_000;

/// Numbers distinct values from 0, in order of first appearance.
struct Dictionary<T>(HashMap<T, u32, RandomState>);

impl<T: Hash + Eq> Dictionary<T> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    fn code(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value).or_insert(next)
    }
}

/// The group of each row, numbered from 0 in order of first appearance.
#[derive(Clone)]
pub(super) struct Groups {
    of_row: Vec<u32>,
    pub count: usize,
}

impl Groups {
    /// Whether the rows of each group follow one another.
    pub fn are_contiguous(&self) -> bool {
        self.of_row.is_sorted()
    }
}

pub struct ValueCodes {
    pub rows: usize,
    pub(super) names: Vec<String>,
    columns: Vec<Groups>,
    pub(super) has_nulls: Vec<bool>,
}

impl ValueCodes {
    pub fn read(reader: &impl RowReader, job: &Job, port: &Port) -> Result<Self> {
        let input = reader.open(job, port)?;
        let names: Vec<String> = input.columns().names().map(str::to_owned).collect();
        let mut dictionaries: Vec<Dictionary<u64>> = names.iter().map(|_| Dictionary::new()).collect();
        let mut columns = vec![Groups { of_row: vec![], count: 0 }; names.len()];
        let mut has_nulls = vec![false; names.len()];
        let mut rows = 0;
        reader.read(&input, ALL_ROWS, |batch| {
            rows += batch.num_rows();
            if rows * names.len() > MAX_CELLS {
                let error = Error::new("there are too many values to compare in memory");
                return Err(error.with_hint("Filter the rows while you nest them, then remove the filter"));
            }
            for (index, name) in names.iter().enumerate() {
                let values = &batch[name.as_str()];
                let keys = Keys::of(std::slice::from_ref(values))?;
                columns[index].of_row.extend((0..values.len()).map(|row| dictionaries[index].code(keys.hash(row))));
                columns[index].count = dictionaries[index].0.len();
                has_nulls[index] |= values.logical_null_count() > 0;
            }
            Ok(())
        })?;
        Ok(Self { rows, names, columns, has_nulls })
    }

    /// Groups the rows by some columns.
    pub(super) fn groups(&self, columns: impl IntoIterator<Item = usize>) -> Groups {
        let all = Groups { of_row: vec![0; self.rows], count: self.rows.min(1) };
        columns.into_iter().fold(all, |groups, column| self.split(&groups, column))
    }

    /// Divides groups by one more column.
    pub(super) fn split(&self, groups: &Groups, column: usize) -> Groups {
        if groups.count == 1 {
            return self.columns[column].clone();
        }
        if self.is_constant(column, groups) {
            return groups.clone();
        }
        let mut pairs = Dictionary::new();
        let of_row = groups.of_row.iter().zip(&self.columns[column].of_row).map(|pair| pairs.code(pair)).collect();
        Groups { of_row, count: pairs.0.len() }
    }

    /// Whether a column has one value within each group.
    pub(super) fn is_constant(&self, column: usize, groups: &Groups) -> bool {
        let mut first = vec![None; groups.count];
        let mut pairs = groups.of_row.iter().zip(&self.columns[column].of_row);
        pairs.all(|(group, code)| first[*group as usize].get_or_insert(*code) == code)
    }
}
