//! A window whose rows fit in memory. The rows never move: their order is found, each thread gathers the arguments of some
//! partitions and computes their results, and each batch then fetches its rows' results.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use arrow::array::RecordBatch;

use super::collect::arrays_too_large;
use super::functions::Evaluator;
use super::pages::{Page, Pages};
use super::{CompiledWindow, append_results, with_shared_keys};
use crate::diagnostics::Result;
use crate::engine::exec::memory::Reservation;
use crate::engine::exec::sort::RowOrder;
use crate::engine::exec::stream::{BATCH_ROWS, lazily, slices};
use crate::engine::exec::table::Table;
use crate::formats::io::chunk::Batches;
use crate::value::arrays;

/// The results of all rows, in sorted order.
struct Results {
    table: Table,
    /// For each row of the input, its row in `table`.
    positions: Vec<AtomicU32>,
    _reservation: Reservation,
}

/// `inputs` has the keys and arguments of each batch of `rows`.
pub fn compute(
    window: &Arc<CompiledWindow>,
    rows: Vec<RecordBatch>,
    inputs: Vec<RecordBatch>,
    reservation: Reservation,
) -> Result<Vec<Batches>> {
    let workers = &window.workers;
    let table = Table::for_gathering(window.input_schema.clone(), inputs, workers)?;
    let order = RowOrder::new(&table, &window.keys, workers)?;
    let arguments = table.project(&window.page_columns)?;
    drop(table);

    let positions: Vec<AtomicU32> = (0..order.len()).map(|_| AtomicU32::new(0)).collect();
    let gather_page = |page: Range<usize>| {
        for (row, position) in order.rows(page.clone()).zip(page.start as u32..) {
            positions[row as usize].store(position, Ordering::Relaxed);
        }
        with_shared_keys(&arguments.gather(order.rows(page.clone()))?, order.shared_keys(page).collect())
    };
    let results = workers.map(whole_partitions(&order, window.plan.partition.len()), |piece| {
        // A piece gets its share of the threads, which is all of them if there is one partition.
        let helpers = workers.at_most((workers.threads() * piece.len() + order.len() / 2) / order.len());
        let page_rows = piece.len().div_ceil((piece.len() / BATCH_ROWS).max(1));
        let ranges = piece.clone().step_by(page_rows).map(|start| start..piece.end.min(start + page_rows));
        let mut pages = Pages::default();
        for page in helpers.map(ranges, gather_page)? {
            let row_count = page.num_rows();
            pages.push(Page::Memory(page), row_count);
        }
        evaluate(window, &pages, &reservation)
    })?;
    drop((order, arguments));

    let table = Table::for_gathering(window.result_schema.clone(), results.concat(), workers)?;
    let results = Arc::new(Results { table, positions, _reservation: reservation });
    let mut chunks = Vec::new();
    let mut start = 0;
    for batch in rows {
        let own = start..start + batch.num_rows();
        start = own.end;
        let results = results.clone();
        chunks.push(lazily(move || {
            let positions = results.positions[own].iter().map(|position| position.load(Ordering::Relaxed));
            Ok(slices(append_results(&batch, &results.table.gather(positions)?)?))
        }));
    }
    Ok(chunks)
}

/// Cuts the order between partitions, into pieces of at least a batch.
fn whole_partitions(order: &RowOrder, key_count: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < order.len() {
        let mut end = if key_count == 0 { order.len() } else { order.len().min(start + BATCH_ROWS) };
        end += order.shared_keys(end..order.len()).take_while(|shared| *shared as usize >= key_count).count();
        pieces.push(start..end);
        start = end;
    }
    pieces
}

fn evaluate(window: &Arc<CompiledWindow>, pages: &Pages, reservation: &Reservation) -> Result<Vec<RecordBatch>> {
    let mut evaluator = Evaluator::new(window, pages.row_count());
    let mut results = Vec::new();
    for rows in pages.ranges() {
        let batch = evaluator.evaluate(pages, rows)?;
        // Only the size of a nested result could not be reserved beforehand.
        for nested in batch.columns().iter().filter(|column| column.data_type().is_nested()) {
            reservation.grow(arrays::column_bytes(nested));
            if reservation.bytes() > window.pool.limit() {
                return Err(arrays_too_large());
            }
        }
        results.push(batch);
    }
    Ok(results)
}
