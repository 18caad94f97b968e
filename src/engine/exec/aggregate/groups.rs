//! One hash table of groups with their states, in memory and for one thread at a time.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};

use super::accumulators::{Accumulator, Kind};
use crate::diagnostics::Result;
use crate::engine::exec::stream::slices;
use crate::formats::io::chunk::Batches;
use crate::value::arrays;
use crate::value::key_table::{HashedKeys, KeyRuns, KeyTable};

/// What some rows, or some partial groups, add to the groups with their keys.
pub struct Contribution {
    pub keys: KeyRuns,
    /// A column for each accumulator.
    pub values: Vec<ArrayRef>,
}

impl Contribution {
    pub fn row_count(&self) -> usize {
        self.keys.row_count()
    }

    /// The bytes of its keys, their hashes and its values.
    pub fn bytes(&self) -> usize {
        let columns = self.keys.hashed.columns.iter().chain(&self.values);
        columns.map(arrays::column_bytes).sum::<usize>() + self.row_count() * size_of::<u64>()
    }

    /// The same rows, which keep no larger buffers alive.
    pub fn compact(&self) -> Result<Self> {
        let mut compacted = Self { keys: self.keys.clone(), values: self.values.clone() };
        for column in compacted.keys.hashed.columns.iter_mut().chain(&mut compacted.values) {
            *column = arrays::compact(column)?;
        }
        Ok(compacted)
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let values = self.values.iter().map(|column| arrays::take(column, rows)).collect::<Result<_>>()?;
        Ok(Self { keys: self.keys.take(rows)?, values })
    }
}

/// The types of the keys, and the accumulators with the types of their inputs.
#[derive(Clone)]
pub struct Layout {
    no_rows: Arc<Contribution>,
    kinds: Arc<[Kind]>,
    /// The groups that share so many of their first keys are kept in one partition, and given in one batch.
    pub cluster_keys: Option<usize>,
}

impl Layout {
    pub fn new(no_rows: Contribution, kinds: Vec<Kind>) -> Self {
        Self { no_rows: Arc::new(no_rows), kinds: kinds.into(), cluster_keys: None }
    }

    pub fn groups(&self) -> Groups {
        let inputs = self.kinds.iter().zip(&self.no_rows.values);
        let accumulators = inputs.map(|(kind, input)| kind.accumulator(input.data_type())).collect();
        Groups { table: KeyTable::like(&self.no_rows.keys.hashed), accumulators }
    }

    pub fn partition_hashes<'k>(&self, keys: &'k HashedKeys) -> Result<Cow<'k, [u64]>> {
        Ok(match self.cluster_keys {
            Some(count) => HashedKeys::new(&keys.columns[..count], keys.hashes.len())?.hashes.into(),
            None => keys.hashes.as_slice().into(),
        })
    }

    /// The states of a finished partition.
    pub fn batches(&self, groups: Groups) -> Result<Batches> {
        let states = groups.into_states()?;
        Ok(if self.cluster_keys.is_some() { Box::new(std::iter::once(Ok(states))) } else { slices(states) })
    }

    /// A contribution that makes the groups with these keys, and adds nothing to them.
    pub fn without_values(&self, keys: KeyRuns) -> Contribution {
        let mut values: Vec<ArrayRef> = Vec::with_capacity(self.no_rows.values.len());
        // Each of thousands of distinct counts asks for this, so neighbours of one type share their array.
        for run in self.no_rows.values.chunk_by(|a, b| a.data_type() == b.data_type()) {
            values.extend(std::iter::repeat_n(new_null_array(run[0].data_type(), keys.row_count()), run.len()));
        }
        Contribution { values, keys }
    }

    /// The contribution of a batch from [`Groups::into_states`].
    pub fn of_states(&self, states: &RecordBatch) -> Result<Contribution> {
        let (keys, values) = states.columns().split_at(self.no_rows.keys.hashed.columns.len());
        Ok(Contribution { keys: KeyRuns::new(keys, states.num_rows())?, values: values.to_vec() })
    }
}

pub struct Groups {
    table: KeyTable,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl Groups {
    pub fn count(&self) -> usize {
        self.table.key_count()
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum::<usize>()
    }

    /// Makes room for so many more groups.
    pub fn reserve(&mut self, groups: usize) {
        self.table.reserve(groups);
    }

    pub fn add(&mut self, rows: &Contribution) -> Result<()> {
        let groups = rows.keys.for_each_row(self.table.insert(&rows.keys.hashed));
        for (accumulator, values) in self.accumulators.iter_mut().zip(&rows.values) {
            accumulator.resize(self.table.key_count());
            if values.null_count() < values.len() {
                accumulator.add(&groups, values)?;
            }
        }
        Ok(())
    }

    /// A row for each group, with its flattened keys and then its states.
    pub fn into_states(self) -> Result<RecordBatch> {
        let count = self.count();
        let mut columns = self.table.into_columns();
        for accumulator in self.accumulators {
            columns.push(accumulator.into_states()?);
        }
        arrays::batch(
            columns.into_iter().enumerate().map(|(index, column)| (index.to_string(), column)).collect(),
            count,
        )
    }
}
