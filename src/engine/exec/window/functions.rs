//! Computes a window's columns for sorted rows, a page at a time. It does not know where the pages are kept.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};

use super::CompiledWindow;
use super::aggregates::Aggregation;
use super::frames::{FrameFinder, Positions};
use super::pages::{Pages, Selector};
use crate::diagnostics::Result;
use crate::expr::{HiddenColumn, RankingFunction};
use crate::plan::WindowFunction;
use crate::value::{arrays, cast};

/// Computes one column for the next page. It keeps what it needs of the pages before.
type Kernel = Box<dyn FnMut(&Pages, &Positions) -> Result<ArrayRef> + Send>;

pub struct Evaluator {
    window: Arc<CompiledWindow>,
    frames: FrameFinder,
    kernels: Vec<Kernel>,
}

impl Evaluator {
    /// An evaluator for so many rows, which are whole partitions.
    pub fn new(window: &Arc<CompiledWindow>, row_count: usize) -> Self {
        let kernels = (0..window.plan.columns.len()).map(|index| kernel(window, index)).collect();
        Self { window: window.clone(), frames: FrameFinder::new(window, row_count), kernels }
    }

    /// The window's columns for the next rows.
    pub fn evaluate(&mut self, pages: &Pages, rows: Range<usize>) -> Result<RecordBatch> {
        self.window.workers.check()?;
        let positions = self.frames.find(pages, rows.clone())?;
        let mut columns = Vec::new();
        for (column, kernel) in self.window.plan.columns.iter().zip(&mut self.kernels) {
            let values = kernel(pages, positions).and_then(|values| cast::widen(&values, &column.ty));
            let values = values.map_err(|error| error.prefixed(HiddenColumn::display_name(&column.name)))?;
            columns.push((column.name.clone(), values));
        }
        arrays::batch(columns, rows.len())
    }
}

fn kernel(window: &Arc<CompiledWindow>, index: usize) -> Kernel {
    let ranking = match window.plan.columns[index].function {
        WindowFunction::Partition(ranking) => ranking,
        WindowFunction::Frame(function) => {
            let mut aggregate = Aggregation::new(window, index).kernel(function);
            return Box::new(move |pages, at| aggregate(pages, &at.frames));
        }
    };
    match ranking {
        RankingFunction::RowNumber => {
            Box::new(|_, at| one_based(rows(at).map(|(row, partition)| row - partition.start)))
        }
        RankingFunction::Rank => {
            Box::new(|_, at| one_based(peers(at).map(|(peers, partition)| peers.start - partition.start)))
        }
        RankingFunction::DenseRank => {
            let mut rank = 0;
            Box::new(move |_, at| {
                one_based(at.rows.clone().zip(peers(at)).map(|(row, (peers, partition))| {
                    rank = if row == partition.start { 0 } else { rank + usize::from(row == peers.start) };
                    rank
                }))
            })
        }
        RankingFunction::Tile(tiles) => Box::new(move |_, at| {
            one_based(rows(at).map(|(row, partition)| tile(row - partition.start, partition.len(), tiles)))
        }),
        RankingFunction::CumeDist => Box::new(|_, at| {
            let fractions = peers(at).map(|(peers, all)| (peers.end - all.start) as f64 / all.len() as f64);
            Ok(Arc::new(Float64Array::from(fractions.collect::<Vec<_>>())))
        }),
        RankingFunction::Shift(offset) => {
            let column = window.arguments[index].expect("lag and lead have an argument");
            let mut selector = Selector::new(column, window.page_type(column));
            Box::new(move |pages, at| {
                let shifted = rows(at).map(|(row, partition)| {
                    row.checked_add_signed(offset as isize).filter(|row| partition.contains(row))
                });
                selector.take(pages, shifted)
            })
        }
        RankingFunction::Running(function) => {
            let mut aggregate = Aggregation::new(window, index).kernel(function);
            Box::new(move |pages, at| {
                aggregate(pages, &rows(at).map(|(row, partition)| partition.start..row + 1).collect::<Vec<_>>())
            })
        }
    }
}

/// Each row's number, with its partition.
fn rows(positions: &Positions) -> impl ExactSizeIterator<Item = (usize, &Range<usize>)> {
    positions.rows.clone().zip(&positions.partitions)
}

/// Each row's peers, with its partition.
fn peers(positions: &Positions) -> impl Iterator<Item = (&Range<usize>, &Range<usize>)> {
    positions.peers.iter().zip(&positions.partitions)
}

fn one_based(indices: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    Ok(Arc::new(Int64Array::from(indices.map(|index| index as i64 + 1).collect::<Vec<_>>())))
}

/// The tile that a row falls in, counting both from 0. As with SQL's `ntile`, the first tiles take the spare rows.
fn tile(row: usize, row_count: usize, tile_count: usize) -> usize {
    let size = row_count / tile_count;
    let spare_rows = row_count % tile_count;
    if row < spare_rows * (size + 1) { row / (size + 1) } else { (row - spare_rows) / size }
}
