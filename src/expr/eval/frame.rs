//! The rows that a node is evaluated on, with the values that have already been computed for them.

use std::cell::RefCell;
use std::rc::Rc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use foldhash::HashMap;

use super::distinct::Numbering;
use super::program::NodeIndex;
use crate::diagnostics::Result;
use crate::value::arrays;

pub struct Frame<'a> {
    pub rows: usize,
    pub source: Source<'a>,
    /// How many rows of the batch each row stands for, if that is not one. Only the counts of nulls need it.
    weights: Option<Vec<u64>>,
    /// Whether these rows come from deduplication, so that it is not tried again.
    pub is_deduplicated: bool,
    memo: RefCell<HashMap<NodeIndex, ArrayRef>>,
    /// For each path that has been looked at, its distinct values if there are few.
    pub distinct: RefCell<HashMap<NodeIndex, Option<Rc<DistinctRows>>>>,
}

/// Where a frame's columns come from.
pub enum Source<'a> {
    Columns(&'a [ArrayRef]),
    /// These rows of another frame. A column is copied only when it is read.
    Selection(&'a Frame<'a>, UInt32Array),
}

/// A frame with a row for each distinct value of a path.
pub struct DistinctRows {
    pub frame: Frame<'static>,
    /// For each original row, its row in the frame.
    pub numbers: UInt32Array,
}

impl<'a> Frame<'a> {
    pub fn new(columns: &'a [ArrayRef], rows: usize, weights: Option<Vec<u64>>) -> Self {
        let source = Source::Columns(columns);
        Self { rows, source, weights, is_deduplicated: false, memo: RefCell::default(), distinct: RefCell::default() }
    }

    pub fn select(&'a self, mask: &BooleanBuffer) -> Self {
        let rows = UInt32Array::from(mask.set_indices_u32().collect::<Vec<_>>());
        let selected = Self::new(&[], rows.len(), self.weights_at(|| rows.clone()));
        Self { source: Source::Selection(self, rows), is_deduplicated: self.is_deduplicated, ..selected }
    }

    /// The distinct rows of `values`, which are those of the node `path`.
    pub fn deduplicate(
        &self,
        path: NodeIndex,
        values: &ArrayRef,
        numbering: Numbering,
        needs_weights: bool,
    ) -> Result<DistinctRows> {
        let Numbering { first_rows, numbers } = numbering;
        let mut weights = None;
        if needs_weights {
            let weights = weights.insert(vec![0; first_rows.len()]);
            for (row, number) in numbers.values().iter().enumerate() {
                weights[*number as usize] += self.weight(row);
            }
        }
        let frame = Frame { is_deduplicated: true, ..Frame::new(&[], first_rows.len(), weights) };
        frame.remember(path, &arrays::take(values, &first_rows)?);
        Ok(DistinctRows { frame, numbers })
    }

    pub fn remember(&self, node: NodeIndex, values: &ArrayRef) {
        self.memo.borrow_mut().insert(node, values.clone());
    }

    /// A node's values, if they are known for these rows or for rows that include them.
    pub fn recall(&self, node: NodeIndex) -> Result<Option<ArrayRef>> {
        if let Some(values) = self.memo.borrow().get(&node) {
            return Ok(Some(values.clone()));
        }
        let Source::Selection(parent, rows) = &self.source else { return Ok(None) };
        let Some(values) = parent.recall(node)? else { return Ok(None) };
        let selected = arrays::take(&values, rows)?;
        self.remember(node, &selected);
        Ok(Some(selected))
    }

    pub fn weight(&self, row: usize) -> u64 {
        self.weights.as_ref().map_or(1, |weights| weights[row])
    }

    pub fn total_weight(&self) -> u64 {
        self.weights.as_ref().map_or(self.rows as u64, |weights| weights.iter().sum())
    }

    /// The weights of some rows. They are listed only if there are weights.
    pub fn weights_at(&self, rows: impl FnOnce() -> UInt32Array) -> Option<Vec<u64>> {
        let weights = self.weights.as_ref()?;
        Some(rows().values().iter().map(|row| weights[*row as usize]).collect())
    }
}
