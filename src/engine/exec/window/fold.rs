//! Aggregates over sliding frames in time that does not depend on their size, by the two-stacks algorithm.
//!
//! The frame is split in two. For the front part the fold of every suffix is stored, and for the back part a single running
//! fold. When the frame's start passes the split, the whole frame becomes the front. Each value is thus combined a constant
//! number of times, and none is ever subtracted from a total.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::pages::{Cursor, Pages};
use crate::diagnostics::{Error, Result};

pub struct SlidingFold<T> {
    /// `front[n]` is the fold of the `n + 1` rows before `split`.
    front: Vec<Option<T>>,
    split: usize,
    /// The fold of `split..back_end`.
    back: Option<T>,
    back_end: usize,
    front_values: Cursor<Option<T>>,
    back_values: Cursor<Option<T>>,
    max_bytes: usize,
}

pub fn frame_too_large() -> Error {
    Error::out_of_memory().prefixed("the rows of one frame must fit in memory")
}

impl<T: Clone> SlidingFold<T> {
    pub fn new(column: usize, max_bytes: usize) -> Self {
        let (front_values, back_values) = (Cursor::new(column), Cursor::new(column));
        Self { front: Vec::new(), split: 0, back: None, back_end: 0, front_values, back_values, max_bytes }
    }

    /// Folds the values in each of the next frames with `combine`, which must be associative. A frame without values gives
    /// `None`. `convert` gives the values of a page, as for a [`Cursor`].
    pub fn fold(
        &mut self,
        pages: &Pages,
        frames: &[Range<usize>],
        convert: impl Fn(&ArrayRef, usize) -> Result<Vec<Option<T>>>,
        combine: impl Fn(T, T) -> T,
    ) -> Result<Vec<Option<T>>> {
        let combine = |earlier: Option<T>, later: Option<T>| match (earlier, later) {
            (Some(earlier), Some(later)) => Some(combine(earlier, later)),
            (earlier, later) => earlier.or(later),
        };
        let mut results = Vec::with_capacity(frames.len());
        let mut back = self.back.take();
        for frame in frames {
            // The frame has nothing of the one before, as at the start of a partition.
            if frame.start >= self.back_end {
                self.split = frame.start;
                self.back_end = frame.start;
                back = None;
            } else if frame.start > self.split {
                if frame.len() * size_of::<Option<T>>() > self.max_bytes {
                    return Err(frame_too_large());
                }
                self.front.clear();
                let mut suffix = None;
                for row in frame.clone().rev() {
                    suffix = combine(self.front_values.get(pages, row, &convert)?.clone(), suffix);
                    self.front.push(suffix.clone());
                }
                self.split = frame.end;
                self.back_end = frame.end;
                back = None;
            }
            for row in self.back_end..frame.end {
                back = combine(back, self.back_values.get(pages, row, &convert)?.clone());
            }
            self.back_end = frame.end;
            if frame.start < self.split {
                results.push(combine(self.front[self.split - frame.start - 1].clone(), back.clone()));
            } else {
                results.push(back.clone());
            }
        }
        self.back = back;
        Ok(results)
    }
}
