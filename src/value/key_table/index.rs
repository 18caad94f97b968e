//! A hash index from key columns to row numbers, for joins, lookups and caches.

use super::{HashedKeys, KeyRuns, KeyTable, MISSING};

pub struct KeyIndexBuilder {
    table: KeyTable,
    /// The number of each row's key.
    numbers: Vec<u32>,
}

/// A key that contains a null matches nothing, as in SQL.
pub struct KeyIndex {
    table: KeyTable,
    /// The rows, grouped by the number of their key and in order within each group.
    rows: Vec<u32>,
    /// Where each key's rows start, and lastly the number of rows.
    starts: Vec<u32>,
}

impl KeyIndexBuilder {
    pub fn like(keys: &HashedKeys) -> Self {
        Self { table: KeyTable::like(keys), numbers: Vec::new() }
    }

    pub fn push(&mut self, runs: &KeyRuns) {
        self.numbers.extend(runs.for_each_row(self.table.insert(&runs.hashed)));
    }

    /// The bytes that it takes, with those that [`Self::finish`] adds.
    pub fn bytes(&self) -> usize {
        self.table.bytes() + (self.numbers.len() * 2 + self.table.key_count()) * size_of::<u32>()
    }

    /// A counting sort of the rows by key.
    pub fn finish(self) -> KeyIndex {
        let mut starts = vec![0; self.table.key_count() + 1];
        for number in &self.numbers {
            starts[*number as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut rows = vec![0; self.numbers.len()];
        for (row, number) in self.numbers.iter().enumerate().rev() {
            let start = &mut starts[*number as usize];
            *start -= 1;
            rows[*start as usize] = row as u32;
        }
        KeyIndex { table: self.table, rows, starts }
    }
}

impl KeyIndex {
    /// For each of `keys`, a number to pass to [`Self::rows`].
    pub fn find(&self, keys: &HashedKeys) -> Vec<u32> {
        let mut numbers = self.table.find(keys);
        if let Some(nulls) = keys.nulls() {
            for row in (!nulls.inner()).set_indices() {
                numbers[row] = MISSING;
            }
        }
        numbers
    }

    pub fn has_unique_keys(&self) -> bool {
        self.rows.len() == self.table.key_count()
    }

    /// For each of `keys`, the first indexed row that has it, or [`MISSING`].
    pub fn first_rows(&self, keys: &HashedKeys) -> Vec<u32> {
        let look_up = |numbers: &mut [u32], values: &[u32]| {
            for number in numbers {
                *number = values.get(*number as usize).copied().unwrap_or(MISSING);
            }
        };
        let mut found = self.find(keys);
        if !self.has_unique_keys() {
            look_up(&mut found, &self.starts);
        }
        look_up(&mut found, &self.rows);
        found
    }

    /// The indexed rows that have a key, in order.
    pub fn rows(&self, number: u32) -> &[u32] {
        if number == MISSING {
            return &[];
        }
        &self.rows[self.starts[number as usize] as usize..self.starts[number as usize + 1] as usize]
    }
}
