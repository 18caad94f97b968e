//! Lets a proposal read rows through the engine, as part of a piece of background work.

use std::ops::Range;

use arrow::array::RecordBatch;

use crate::authoring::row_reader::{RowReader, Rows};
use crate::compile::Job;
use crate::diagnostics::Result;
use crate::engine::{Control, Engine, ScanMode};
use crate::flow::Port;

pub struct EngineReader<'a> {
    pub engine: &'a Engine,
    pub control: &'a Control,
}

impl RowReader for EngineReader<'_> {
    fn open(&self, job: &Job, port: &Port) -> Result<Rows> {
        let compiled = self.engine.check(job, ScanMode::Full, self.control)?;
        let relation = compiled.rows_at(&job.flow, port).map_err(|mut problems| problems.remove(0))?;
        Ok(Rows { compiled, relation })
    }

    fn read(&self, rows: &Rows, range: Range<usize>, visit: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        self.engine.each_batch_of_view(&rows.compiled, rows.relation, "", range, self.control, visit)
    }
}
