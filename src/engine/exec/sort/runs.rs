//! Sorted runs on disk, and their merge.
//!
//! A run is written in blocks, and the first key of each block stays in memory. The merge reads the blocks of all runs in
//! the order of those keys, which is known as forecasting. In each round it reads as many as fit, sorts them with what is
//! left from the round before, and gives the rows that come before its last block: no unread row can precede them. So a
//! merge is as parallel as a sort, and at most one block of each run is left over.

use std::sync::Mutex;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::order::{RowOrder, SortColumn};
use super::{SortedRows, Sorting};
use crate::diagnostics::Result;
use crate::engine::exec::spill::{SpillBuffer, SpilledBatch, compact};
use crate::engine::exec::table::{MAX_TABLE_ROWS, Table};
use crate::engine::lock;
use crate::value::arrays;

/// The rows that fit in memory are written in at least this many blocks.
const BLOCKS_IN_MEMORY: usize = 128;
/// The most runs that are merged at once. What is left over of them then takes a quarter of the memory.
const FAN_IN: usize = BLOCKS_IN_MEMORY / 4;

/// The runs of one sort, whose keys must tell all rows apart.
pub struct Runs {
    sorting: Sorting,
    schema: SchemaRef,
    disk: Mutex<SpillBuffer>,
    runs: Vec<Run>,
}

#[derive(Default)]
struct Run {
    blocks: Vec<Block>,
    /// A row for each block, with the keys of its first row.
    first_keys: Vec<RecordBatch>,
}

struct Block {
    rows: SpilledBatch,
    row_count: usize,
}

impl Runs {
    pub fn new(sorting: Sorting, schema: SchemaRef) -> Self {
        Self { sorting, schema, disk: Mutex::new(SpillBuffer::new(0)), runs: Vec::new() }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn add(&mut self, rows: &SortedRows) -> Result<()> {
        let mut run = Run::default();
        self.append(&mut run, rows)?;
        self.runs.push(run);
        Ok(())
    }

    /// Merges runs into longer ones until the rest can be merged at once.
    pub fn into_merge(mut self) -> Result<Merge> {
        while self.runs.len() > FAN_IN {
            let count = FAN_IN.min(self.runs.len() - FAN_IN + 1);
            let mut merge = Merge::new(&self.sorting, &self.schema, self.runs.drain(..count).collect())?;
            let mut merged = Run::default();
            while let Some(rows) = merge.next_round()? {
                self.append(&mut merged, &rows)?;
            }
            self.runs.push(merged);
        }
        Merge::new(&self.sorting, &self.schema, self.runs)
    }

    fn append(&self, run: &mut Run, rows: &SortedRows) -> Result<()> {
        let block_rows = block_rows(&rows.table);
        let starts = (0..rows.order.len()).step_by(block_rows);
        run.blocks.extend(self.sorting.workers.map(starts, |start| {
            let block = rows.gather(start..start + block_rows)?;
            Ok(Block { row_count: block.num_rows(), rows: lock(&self.disk).store(block)? })
        })?);
        let key_columns: Vec<usize> = self.sorting.keys.iter().map(|(column, _)| *column).collect();
        let first_rows = rows.order.rows(0..rows.order.len()).step_by(block_rows);
        run.first_keys.push(compact(&rows.table.project(&key_columns)?.gather(first_rows)?)?);
        Ok(())
    }
}

fn block_rows(table: &Table) -> usize {
    table.row_count().div_ceil(BLOCKS_IN_MEMORY).clamp(1, table.batch_rows)
}

pub struct Merge {
    sorting: Sorting,
    schema: SchemaRef,
    unread: std::vec::IntoIter<Block>,
    left_over: Vec<RecordBatch>,
}

impl Merge {
    fn new(sorting: &Sorting, schema: &SchemaRef, runs: Vec<Run>) -> Result<Self> {
        let mut blocks = Vec::new();
        let mut first_keys = Vec::new();
        for run in runs {
            blocks.extend(run.blocks.into_iter().map(Some));
            first_keys.extend(run.first_keys);
        }
        let keys: Vec<SortColumn> = sorting.keys.iter().map(|(_, options)| *options).enumerate().collect();
        let order = RowOrder::new(&Table::new(first_keys[0].schema(), first_keys), &keys, &sorting.workers)?;
        let unread: Vec<Block> = order.rows(0..order.len()).filter_map(|block| blocks[block as usize].take()).collect();
        let sorting = Sorting { limit: None, ..sorting.clone() };
        Ok(Self { sorting, schema: schema.clone(), unread: unread.into_iter(), left_over: Vec::new() })
    }

    /// The next rows in order.
    pub fn next_round(&mut self) -> Result<Option<SortedRows>> {
        let mut batches = std::mem::take(&mut self.left_over);
        let reservation = self.sorting.pool.reservation();
        let mut row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
        reservation.grow(batches.iter().map(arrays::bytes).sum::<usize>() + self.sorting.working_bytes(row_count));
        let mut blocks = Vec::new();
        while blocks.len() < FAN_IN || !(reservation.is_over_budget() || row_count >= MAX_TABLE_ROWS) {
            let Some(block) = self.unread.next() else { break };
            reservation.grow(block.rows.bytes + self.sorting.working_bytes(block.row_count));
            row_count += block.row_count;
            blocks.push(block);
        }
        let Some(last_block) = blocks.last() else { return Ok(None) };
        let last_block_start = (row_count - last_block.row_count) as u32;

        let workers = &self.sorting.workers;
        batches.extend(workers.map(blocks, |block| block.rows.read())?);
        let mut sorted = self.sorting.sort(&self.schema, batches, reservation)?;
        sorted.table.batch_rows = sorted.table.batch_rows.min(row_count.div_ceil(FAN_IN));
        if self.unread.len() > 0 {
            let end = sorted.order.rows(0..row_count).position(|row| row == last_block_start).expect("it was sorted");
            let batch_rows = sorted.table.batch_rows;
            let starts = (end..row_count).step_by(batch_rows);
            self.left_over = workers.map(starts, |start| sorted.gather(start..start + batch_rows))?;
            sorted.order.truncate(end);
        }
        Ok(Some(sorted))
    }
}
