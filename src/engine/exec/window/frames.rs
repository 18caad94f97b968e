//! Finds each row's partition, peers and window frame, a page at a time.
//!
//! Rows of one partition that are equal in the order keys are *peers*, as in SQL.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::UInt32Type;

use super::CompiledWindow;
use super::distances::{Distances, Point, points};
use super::pages::{Cursor, Pages};
use crate::diagnostics::Result;
use crate::expr::RankingFunction;
use crate::plan::{WindowFrame, WindowFunction};

/// Where the rows of a page stand. Each list has a range for each row, or none if no function asks for it.
#[derive(Default)]
pub struct Positions {
    pub rows: Range<usize>,
    pub partitions: Vec<Range<usize>>,
    pub peers: Vec<Range<usize>>,
    /// Neither end of a frame moves backwards from one row to the next.
    pub frames: Vec<Range<usize>>,
}

/// Finds the runs of rows that are equal in some leading keys.
struct RunFinder {
    key_count: u32,
    shared_keys: Cursor<u32>,
    row_count: usize,
    current: Range<usize>,
}

impl RunFinder {
    fn new(window: &CompiledWindow, key_count: usize, row_count: usize) -> Self {
        let current = if key_count == 0 { 0..row_count } else { 0..0 };
        Self { key_count: key_count as u32, shared_keys: Cursor::new(window.page_columns.len()), row_count, current }
    }

    fn find(&mut self, pages: &Pages, rows: Range<usize>, runs: &mut Vec<Range<usize>>) -> Result<()> {
        let counts = |column: &ArrayRef, _| Ok(column.as_primitive::<UInt32Type>().values().to_vec());
        runs.clear();
        let mut row = rows.start;
        while row < rows.end {
            if row == self.current.end {
                let mut end = row + 1;
                while end < self.row_count && *self.shared_keys.get(pages, end, counts)? >= self.key_count {
                    end += 1;
                }
                self.current = row..end;
            }
            let end = self.current.end.min(rows.end);
            runs.extend((row..end).map(|_| self.current.clone()));
            row = end;
        }
        Ok(())
    }
}

pub struct FrameFinder {
    partitions: RunFinder,
    peers: Option<RunFinder>,
    frame: Option<WindowFrame>,
    range_ends: Option<RangeEnds>,
    positions: Positions,
}

impl FrameFinder {
    /// The rows are whole partitions.
    pub fn new(window: &CompiledWindow, row_count: usize) -> Self {
        let plan = &window.plan;
        let uses_frame = plan.columns.iter().any(|column| matches!(column.function, WindowFunction::Frame(_)));
        let uses_peers = plan.columns.iter().any(|column| match column.function {
            WindowFunction::Frame(_) => !matches!(plan.frame, WindowFrame::Rows(..)),
            WindowFunction::Partition(function) => {
                matches!(function, RankingFunction::Rank | RankingFunction::DenseRank | RankingFunction::CumeDist)
            }
        });
        let range_ends = window.range_key.map(|key| RangeEnds {
            distances: Distances::new(window.page_type(key), plan.order[0].descending),
            current: Cursor::new(key),
            ends: [(0, Cursor::new(key)), (0, Cursor::new(key))],
        });
        Self {
            partitions: RunFinder::new(window, plan.partition.len(), row_count),
            peers: uses_peers.then(|| RunFinder::new(window, window.keys.len(), row_count)),
            frame: uses_frame.then_some(plan.frame),
            range_ends,
            positions: Positions::default(),
        }
    }

    /// The positions of the next rows.
    pub fn find(&mut self, pages: &Pages, rows: Range<usize>) -> Result<&Positions> {
        self.positions.rows = rows.clone();
        let Positions { partitions, peers, frames, .. } = &mut self.positions;
        self.partitions.find(pages, rows.clone(), partitions)?;
        if let Some(finder) = &mut self.peers {
            finder.find(pages, rows.clone(), peers)?;
        }
        frames.clear();
        match (self.frame, &mut self.range_ends) {
            (None, _) => {}
            (Some(WindowFrame::Rows(from, to)), _) => {
                frames.extend(rows.zip(partitions.iter()).map(|(row, &Range { start, end })| {
                    let row_at =
                        |offset: i64| (row as i64).saturating_add(offset).clamp(start as i64, end as i64) as usize;
                    from.map_or(start, row_at)..to.map_or(end, |to| row_at(to.saturating_add(1)))
                }));
            }
            (Some(WindowFrame::Range(from, to)), Some(ends)) => {
                for (index, row) in rows.enumerate() {
                    frames.push(ends.frame(pages, row, &partitions[index], &peers[index], [from, to])?);
                }
            }
            _ => {
                frames.extend(partitions.iter().zip(peers.iter()).map(|(partition, peers)| partition.start..peers.end))
            }
        }
        Ok(&self.positions)
    }
}

/// The two ends of a `RANGE` frame, which follow the current row.
struct RangeEnds {
    distances: Distances,
    current: Cursor<Option<Point>>,
    ends: [(usize, Cursor<Option<Point>>); 2],
}

impl RangeEnds {
    fn frame(
        &mut self,
        pages: &Pages,
        row: usize,
        partition: &Range<usize>,
        peers: &Range<usize>,
        offsets: [Option<i64>; 2],
    ) -> Result<Range<usize>> {
        let [from, to] = offsets;
        let Some(own) = *self.current.get(pages, row, points)? else {
            return Ok(from.map_or(partition.start, |_| peers.start)..to.map_or(partition.end, |_| peers.end));
        };
        let mut frame = [partition.start, partition.end];
        // The frame starts at the first row that reaches `from`, and ends at the first that exceeds `to`.
        for (side, least) in [Ordering::Equal, Ordering::Greater].into_iter().enumerate() {
            let Some(offset) = offsets[side] else { continue };
            let (end, cursor) = &mut self.ends[side];
            *end = partition.start.max(*end);
            while *end < partition.end {
                let is_past = match cursor.get(pages, *end, points)? {
                    Some(other) => self.distances.compare(own, *other, offset) >= least,
                    None => *end > row,
                };
                if is_past {
                    break;
                }
                *end += 1;
            }
            frame[side] = *end;
        }
        Ok(frame[0]..frame[1])
    }
}
