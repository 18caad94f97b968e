//! How a proposal that must hold on all the rows gets to see them, without knowing the engine.

use std::ops::Range;

use arrow::array::RecordBatch;

use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::Result;
use crate::flow::Port;
use crate::plan::RelationId;
use crate::value::Fields;

pub const ALL_ROWS: Range<usize> = 0..usize::MAX;

/// The rows at a port, with the types of all the input.
pub struct Rows {
    pub compiled: CompiledFlow,
    pub relation: RelationId,
}

impl Rows {
    pub fn columns(&self) -> &Fields {
        &self.compiled.plan[self.relation].columns
    }
}

pub trait RowReader {
    fn open(&self, job: &Job, port: &Port) -> Result<Rows>;

    /// Calls `visit` with each batch of a range of the rows, in order.
    fn read(&self, rows: &Rows, range: Range<usize>, visit: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()>;
}
