//! Batches in memory whose rows are numbered from 0 and can be gathered in any order, without joining the batches first.

use std::cell::LazyCell;

use arrow::array::{Array, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;

use super::spill::compact;
use super::stream::BATCH_ROWS;
use super::workers::Workers;
use crate::diagnostics::Result;
use crate::value::arrays::{self, NamedArray};
use crate::value::gather::gather;

/// A row's batch is looked up by the row's number without this many low bits.
const INDEX_SHIFT: u32 = 8;
/// Large rows are gathered in shorter batches, of about this size.
const GATHERED_BYTES: usize = 4 << 20;
/// A gather takes some time for each batch of the table, so there are at least this many gathered rows to a batch.
const GATHERED_ROWS_PER_BATCH: usize = 16;
/// Batches are not merged past this size, so that their 32-bit offsets cannot overflow.
const MAX_MERGED_BYTES: usize = 128 << 20;
/// Rows are taken faster from one batch than from many, but joining the batches holds them twice for a while.
const MAX_CONCATENATED_BYTES: usize = 32 << 20;

/// The most rows that an operator may hold for one table. It leaves room for a last batch within 32 bits.
pub const MAX_TABLE_ROWS: usize = 1 << 31;

pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// The number of each batch's first row, and then the count of rows.
    starts: Vec<usize>,
    /// The batch of every 256th row.
    index: Vec<u32>,
    /// How many rows are best gathered at once.
    pub batch_rows: usize,
}

impl Table {
    pub fn new(schema: SchemaRef, mut batches: Vec<RecordBatch>) -> Self {
        batches.retain(|batch| batch.num_rows() > 0);
        let mut starts = vec![0];
        let mut index = Vec::new();
        for (number, batch) in batches.iter().enumerate() {
            let end = starts[number] + batch.num_rows();
            starts.push(end);
            index.resize(end.div_ceil(1 << INDEX_SHIFT), number as u32);
        }
        Self { schema, batches, starts, index, batch_rows: BATCH_ROWS }
    }

    /// A table from which all the rows will be gathered. If it has too many batches for that, neighbours are merged.
    pub fn for_gathering(schema: SchemaRef, batches: Vec<RecordBatch>, workers: &Workers) -> Result<Self> {
        let row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let row_bytes = (batches.iter().map(arrays::bytes).sum::<usize>() / row_count.max(1)).max(1);
        let batch_rows = (GATHERED_BYTES / row_bytes).clamp(1, BATCH_ROWS);
        let max_batches = (batch_rows / GATHERED_ROWS_PER_BATCH).max(GATHERED_ROWS_PER_BATCH);
        if batches.len() <= max_batches {
            return Ok(Self { batch_rows, ..Self::new(schema, batches) });
        }
        let merged_rows = row_count.div_ceil(max_batches).min(MAX_MERGED_BYTES / row_bytes).max(1);
        let mut groups: Vec<Vec<RecordBatch>> = Vec::new();
        let mut missing_rows = 0;
        for batch in batches {
            if missing_rows == 0 {
                groups.push(Vec::new());
                missing_rows = merged_rows;
            }
            missing_rows = missing_rows.saturating_sub(batch.num_rows());
            groups.last_mut().expect("a group has been started").push(batch);
        }
        let merged = workers.map(groups, |group| compact(&concat_batches(&schema, &group)?))?;
        Ok(Self { batch_rows, ..Self::new(schema, merged) })
    }

    /// A table from which rows will be taken again and again.
    pub fn for_lookups(schema: SchemaRef, batches: Vec<RecordBatch>, workers: &Workers) -> Result<Self> {
        if batches.iter().map(arrays::bytes).sum::<usize>() > MAX_CONCATENATED_BYTES {
            return Self::for_gathering(schema, batches, workers);
        }
        let all = concat_batches(&schema, &batches)?;
        Ok(Self::new(schema, vec![all]))
    }

    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    pub fn row_count(&self) -> usize {
        self.starts[self.batches.len()]
    }

    /// The same rows with only the columns at these indices.
    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        let batches = self.batches.iter().map(|batch| Ok(batch.project(columns)?)).collect::<Result<_>>()?;
        Ok(Self { batch_rows: self.batch_rows, ..Self::new(self.schema.project(columns)?.into(), batches) })
    }

    /// The index of a row's batch, and the row's index in it.
    #[inline]
    pub fn locate(&self, row: u32) -> (usize, usize) {
        let row = row as usize;
        let mut batch = self.index[row >> INDEX_SHIFT] as usize;
        while row >= self.starts[batch + 1] {
            batch += 1;
        }
        (batch, row - self.starts[batch])
    }

    pub fn gather(&self, rows: impl ExactSizeIterator<Item = u32>) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let columns = self.take(&UInt32Array::from(rows.collect::<Vec<_>>()), |_| true)?;
        let columns = columns.into_iter().map(|(_, column)| column).collect();
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }

    /// The wanted columns of some rows. A null index gives nulls.
    pub fn take(&self, rows: &UInt32Array, is_wanted: impl Fn(&String) -> bool) -> Result<Vec<NamedArray>> {
        let last = (self.row_count() as u32).saturating_sub(1);
        let locations = LazyCell::new(|| {
            let located = rows.values().iter().map(|row| self.locate(last.min(*row)));
            located.map(|(batch, row)| (batch as u32, row as u32)).collect::<Vec<_>>()
        });
        let mut columns = Vec::new();
        for (index, field) in self.schema.fields().iter().enumerate().filter(|(_, field)| is_wanted(field.name())) {
            let column = match &self.batches[..] {
                [] => new_null_array(field.data_type(), rows.len()),
                [only] => arrays::take(only.column(index), rows)?,
                all => {
                    let arrays: Vec<_> = all.iter().map(|batch| batch.column(index).as_ref()).collect();
                    arrays::with_nulls(&gather(&arrays, &locations)?, rows.nulls())?
                }
            };
            columns.push((field.name().clone(), column));
        }
        Ok(columns)
    }
}
