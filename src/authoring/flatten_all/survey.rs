//! One pass over a source that counts the rows of each table and finds the columns that can be keys.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, UInt32Array};
use foldhash::fast::RandomState;

use super::table::{KeyFitness, Table};
use crate::diagnostics::Result;
use crate::value::arrays;
use crate::value::row_bytes::Keys;

/// The hashes of a column's values. A collision can only make a unique column seem to repeat.
type Seen = HashSet<u64, RandomState>;

pub struct Survey<'a> {
    tables: &'a mut [Table],
    /// For each column of the first table, its values in earlier batches. The other tables' keys need only be unique
    /// within one parent, which is within one batch.
    seen: Vec<Seen>,
}

impl<'a> Survey<'a> {
    pub fn new(tables: &'a mut [Table]) -> Self {
        Self { seen: vec![Seen::default(); tables[0].columns.len()], tables }
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = arrays::structs(arrays::columns(batch), None, batch.num_rows())?;
        self.add_rows(0, &rows, std::slice::from_ref(&(0..rows.len())))
    }

    /// `siblings` has the range of the rows of each parent.
    fn add_rows(&mut self, index: usize, rows: &ArrayRef, siblings: &[Range<usize>]) -> Result<()> {
        self.tables[index].rows += rows.len() as u64;
        for (column, position) in self.tables[index].columns.iter_mut().zip(0..) {
            if column.fitness == KeyFitness::Unique {
                let seen = if index == 0 { Some(&mut self.seen[position]) } else { None };
                column.fitness = fitness(&value_at(rows, &column.path)?, siblings, seen)?;
            }
        }
        let mut has_children = vec![false; rows.len()];
        for child in self.tables[index].children.clone() {
            let lists = value_at(rows, &self.tables[child].path)?;
            let Some((offsets, elements)) = arrays::elements(&lists) else { continue };
            let mut used: Vec<u32> = Vec::new();
            let mut siblings = Vec::new();
            for row in (0..lists.len()).filter(|row| lists.is_valid(*row)) {
                let start = used.len();
                used.extend(offsets[row] as u32..offsets[row + 1] as u32);
                siblings.push(start..used.len());
                has_children[row] |= used.len() > start;
            }
            self.add_rows(child, &arrays::take(&elements, &UInt32Array::from(used))?, &siblings)?;
        }
        self.tables[index].childless_rows += has_children.iter().filter(|has| !**has).count() as u64;
        Ok(())
    }
}

fn value_at(rows: &ArrayRef, path: &[String]) -> Result<ArrayRef> {
    let mut value = rows.clone();
    for name in path {
        let field = match value.as_struct_opt() {
            Some(parent) => arrays::child(parent, name)?,
            None => None,
        };
        value = field.unwrap_or_else(|| Arc::new(NullArray::new(rows.len())));
    }
    Ok(value)
}

fn fitness(values: &ArrayRef, siblings: &[Range<usize>], mut earlier: Option<&mut Seen>) -> Result<KeyFitness> {
    if values.logical_null_count() > 0 {
        return Ok(KeyFitness::HasNulls);
    }
    let keys = Keys::of(std::slice::from_ref(values))?;
    let mut within_parent = Seen::default();
    for range in siblings {
        within_parent.clear();
        let seen = earlier.as_deref_mut().unwrap_or(&mut within_parent);
        if !range.clone().all(|row| seen.insert(keys.hash(row))) {
            return Ok(KeyFitness::Repeats);
        }
    }
    Ok(KeyFitness::Unique)
}
