//! A window whose rows do not fit in memory.
//!
//! The keys and arguments go through an external sort, and a partition that is large goes to disk in pages. The results are
//! sorted back by ordinal, and appended to the rows, which have waited on disk.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{SortOptions, concat_batches};
use futures::{StreamExt, TryStreamExt, stream};

use super::functions::Evaluator;
use super::pages::{Page, Pages};
use super::{CompiledWindow, append_results, with_shared_keys};
use crate::diagnostics::{Error, Result};
use crate::engine::exec::sort::{sort_by_columns, with_ordinals};
use crate::engine::exec::spill::{SpillBuffer, SpilledBatch};
use crate::engine::exec::stream::{BatchStream, Stream, in_parallel, lazily, slices};
use crate::formats::io::chunk::Batches;
use crate::value::{arrays, float};

/// A batch of the input on disk.
pub struct StoredBatch {
    pub first_ordinal: i64,
    pub rows: SpilledBatch,
    /// Its keys and arguments.
    pub inputs: SpilledBatch,
}

/// The rows with the window's columns. `stored` is in the order of the input.
pub fn compute(window: &Arc<CompiledWindow>, stored: Vec<StoredBatch>) -> Result<Stream<RecordBatch>> {
    let workers = &window.workers;
    let mut rows = Vec::new();
    let mut inputs = Vec::new();
    for batch in stored {
        rows.push(Ok(batch.rows));
        inputs.push(Ok(lazily(move || Ok(slices(with_ordinals(&batch.inputs.read()?, batch.first_ordinal)?)))));
    }
    let schema_with_ordinals = |schema| with_ordinals(&RecordBatch::new_empty(schema), 0).map(|batch| batch.schema());
    let mut sorted = workers.stream(schema_with_ordinals(window.input_schema.clone())?, stream::iter(inputs).boxed());
    if !window.keys.is_empty() {
        sorted = sort_by_columns(sorted, &window.keys, window.pool.clone());
    }

    let mut splitter = PartitionSplitter::new(window.clone());
    let batches_then_end = sorted.batches().map_ok(Some).chain(stream::iter([Ok(None)]));
    let pieces = batches_then_end.map(move |batch| match batch? {
        Some(batch) => splitter.push(batch),
        None => Ok(Some(splitter.finish_piece())),
    });
    let pieces = pieces.try_filter_map(|piece| std::future::ready(Ok(piece))).boxed();
    let mut results = workers.stream(schema_with_ordinals(window.result_schema.clone())?, pieces);
    if !window.keys.is_empty() {
        let ordinal = (window.plan.columns.len(), SortOptions::default());
        results = sort_by_columns(results, &[ordinal], window.pool.clone());
    }
    Ok(zip(in_parallel(stream::iter(rows).boxed(), workers.threads(), SpilledBatch::read), results))
}

/// Cuts sorted batches into pieces of whole partitions. Each page has its rows' ordinals as a last column.
struct PartitionSplitter {
    window: Arc<CompiledWindow>,
    previous: Option<RecordBatch>,
    piece: Pages,
    piece_bytes: usize,
    disk: SpillBuffer,
}

impl PartitionSplitter {
    fn new(window: Arc<CompiledWindow>) -> Self {
        Self { window, previous: None, piece: Pages::default(), piece_bytes: 0, disk: SpillBuffer::new(0) }
    }

    /// Adds a batch, and gives the work on the partitions that are now known to be complete.
    fn push(&mut self, batch: RecordBatch) -> Result<Option<Batches>> {
        let shared_keys = self.shared_keys(&batch)?;
        let key_count = self.window.plan.partition.len();
        let last_start = shared_keys.iter().rposition(|shared| (*shared as usize) < key_count);
        let page = with_shared_keys(&batch.project(&self.window.page_columns)?, shared_keys)?;
        let mut page = with_last_column_of(&batch, &page)?;
        self.previous = Some(batch);

        let mut complete = None;
        if let Some(start) = last_start {
            if start > 0 {
                self.piece.push(Page::Memory(page.slice(0, start)), start);
            }
            complete = Some(self.finish_piece());
            page = page.slice(start, page.num_rows() - start);
        }
        let row_count = page.num_rows();
        self.piece_bytes += arrays::bytes(&page);
        // Each thread has two pieces on their way.
        if self.piece_bytes > self.window.pool.limit() / 16 / self.window.workers.threads() {
            self.piece.push(Page::Disk(self.disk.store(page)?), row_count);
        } else {
            self.piece.push(Page::Memory(page), row_count);
        }
        Ok(complete)
    }

    fn shared_keys(&self, batch: &RecordBatch) -> Result<Vec<u32>> {
        let key_count = self.window.keys.len();
        let mut shared = vec![key_count as u32; batch.num_rows()];
        for key in (0..key_count).rev() {
            let values = batch.column(key);
            let compare = float::comparator(values, values, SortOptions::default())?;
            for (row, shared) in shared.iter_mut().enumerate().skip(1) {
                if compare(row - 1, row).is_ne() {
                    *shared = key as u32;
                }
            }
            if let Some(previous) = &self.previous {
                let last = previous.column(key).slice(previous.num_rows() - 1, 1);
                if float::comparator(&last, &values.slice(0, 1), SortOptions::default())?(0, 0).is_ne() {
                    shared[0] = key as u32;
                }
            }
        }
        Ok(shared)
    }

    fn finish_piece(&mut self) -> Batches {
        let pages = std::mem::take(&mut self.piece);
        self.piece_bytes = 0;
        let mut evaluator = Evaluator::new(&self.window, pages.row_count());
        Box::new(pages.ranges().into_iter().map(move |rows| {
            let (_, page) = pages.page_at(rows.start)?;
            with_last_column_of(&page, &evaluator.evaluate(&pages, rows)?)
        }))
    }
}

fn with_last_column_of(source: &RecordBatch, batch: &RecordBatch) -> Result<RecordBatch> {
    arrays::with_columns(batch, arrays::columns(source).pop())
}

/// Appends to each row the columns of its result, except the ordinal.
fn zip(rows: Stream<RecordBatch>, results: BatchStream) -> Stream<RecordBatch> {
    let no_results = RecordBatch::new_empty(results.schema.clone());
    let state = (rows, results.batches(), no_results);
    let zipped = stream::try_unfold(state, async |(mut rows, mut results, unused)| {
        let Some(batch) = rows.try_next().await? else { return Ok(None) };
        let row_count = batch.num_rows();
        let mut available = unused.num_rows();
        let mut parts = vec![unused];
        while available < row_count {
            let more = results.try_next().await?.ok_or_else(|| Error::internal("a window lost rows"))?;
            available += more.num_rows();
            parts.push(more);
        }
        let last = parts.pop().expect("there is a part");
        let used = last.num_rows() - (available - row_count);
        parts.push(last.slice(0, used));
        let mut own = concat_batches(last.schema_ref(), &parts)?;
        own.remove_column(own.num_columns() - 1);
        Ok(Some((append_results(&batch, &own)?, (rows, results, last.slice(used, available - row_count)))))
    });
    zipped.boxed()
}
