//! Finds each row's window frame, and aggregates over the frames in time that does not depend on their size.
//!
//! Rows of one partition that are equal in the order keys are *peers*, as in SQL.

use std::cmp::Ordering;
use std::ops::Range;

use super::distances::Distances;
use crate::plan::WindowFrame;

/// The frames of a sorted batch of whole partitions.
pub(super) struct Frames<'a> {
    /// Each partition, as the row ranges of its peer groups.
    pub partitions: &'a [Vec<Range<usize>>],
    pub frame: WindowFrame,
    /// The first order key, which only a `Range` frame needs.
    pub distances: Option<Distances<'a>>,
}

/// A row of the batch, with its peers and its partition.
pub(super) struct RowPosition {
    pub row: usize,
    pub peers: Range<usize>,
    /// How many peer groups come before this row's in the partition.
    pub peer_group: usize,
    pub partition: Range<usize>,
}

impl Frames<'_> {
    /// The position of every row, in order.
    pub fn positions(&self) -> impl Iterator<Item = RowPosition> {
        self.partitions.iter().flat_map(|peer_groups| {
            let start = peer_groups[0].start;
            let end = peer_groups[peer_groups.len() - 1].end;
            peer_groups.iter().enumerate().flat_map(move |(peer_group, peers)| {
                peers.clone().map(move |row| RowPosition {
                    row,
                    peers: peers.clone(),
                    peer_group,
                    partition: start..end,
                })
            })
        })
    }

    /// The rows in a row's frame. Neither end of the frame moves backwards from one row to the next.
    pub fn frame_of(&self, position: &RowPosition) -> Range<usize> {
        let Range { start, end } = position.partition;
        match (self.frame, &self.distances) {
            (WindowFrame::Rows(from, to), _) => {
                let row_at =
                    |offset: i64| (position.row as i64).saturating_add(offset).clamp(start as i64, end as i64) as usize;
                from.map_or(start, row_at)..to.map_or(end, |to| row_at(to.saturating_add(1)))
            }
            (WindowFrame::Range(from, to), Some(distances)) if !distances.is_finite(position.row) => {
                from.map_or(start, |_| position.peers.start)..to.map_or(end, |_| position.peers.end)
            }
            (WindowFrame::Range(from, to), Some(distances)) => {
                let first_row = |offset: i64, is_past: fn(Ordering) -> bool| {
                    binary_search(start..end, |row| {
                        if distances.is_finite(row) {
                            is_past(distances.compare(position.row, row, offset))
                        } else {
                            row > position.row
                        }
                    })
                };
                let frame_start = from.map_or(start, |from| first_row(from, Ordering::is_ge));
                let frame_end = to.map_or(end, |to| first_row(to, Ordering::is_gt));
                frame_start..frame_end
            }
            _ => start..position.peers.end,
        }
    }

    /// Folds the values in each row's frame with `combine`, which must be associative. A frame without values gives
    /// `None`.
    ///
    /// This is the two-stacks algorithm for sliding-window aggregation. The frame is split in two at `split`. For the
    /// front part the fold of every suffix is stored, and for the back part a single running fold. When the frame's
    /// start passes the split, the whole frame becomes the front. Each value is thus combined a constant number of
    /// times, and none is ever subtracted from a total.
    pub fn fold<T: Copy>(
        &self,
        value: impl Fn(usize) -> Option<T>,
        combine: impl Fn(T, T) -> T,
    ) -> impl Iterator<Item = Option<T>> {
        let combine = move |earlier: Option<T>, later: Option<T>| match (earlier, later) {
            (Some(earlier), Some(later)) => Some(combine(earlier, later)),
            _ => earlier.or(later),
        };
        // `front[n]` is the fold of the `n + 1` rows before `split`, and `back` is the fold of `split..back_end`.
        let mut front = Vec::new();
        let mut split = 0;
        let mut back = None;
        let mut back_end = 0;
        self.positions().map(move |position| {
            let frame = self.frame_of(&position);
            if position.row == position.partition.start {
                split = frame.start;
                back = None;
                back_end = split;
            } else if frame.start > split {
                front.clear();
                let mut suffix = None;
                for row in frame.clone().rev() {
                    suffix = combine(value(row), suffix);
                    front.push(suffix);
                }
                split = frame.end;
                back = None;
                back_end = split;
            }
            while back_end < frame.end {
                back = combine(back, value(back_end));
                back_end += 1;
            }
            if frame.start < split { combine(front[split - frame.start - 1], back) } else { back }
        })
    }
}

/// The first of `rows` that `is_past`, or their end. Every row after such a row must be past too.
fn binary_search(mut rows: Range<usize>, is_past: impl Fn(usize) -> bool) -> usize {
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        if is_past(middle) {
            rows.end = middle;
        } else {
            rows.start = middle + 1;
        }
    }
    rows.start
}
