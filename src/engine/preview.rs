//! A node's rows, computed by the same plan as in a run. Nothing here can write a sink.

use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::{Checked, Control, Engine, Job, Phase, Reach, Report};
use crate::error::{Error, Result};
use crate::flow::Port;
use crate::formats::write::{WriteOptions, Writer};
use crate::plan::RelationId;
use crate::tally::Tally;
use crate::value::Fields;

#[derive(Clone)]
pub struct Preview {
    pub columns: Fields,
    pub batches: Vec<RecordBatch>,
    /// There are rows after these.
    pub has_more: bool,
    /// The rows or their types come from the start of the input, and the rest may change them.
    pub is_partial: bool,
    /// Its notes are sound; its counts are only of the rows computed.
    pub report: Report,
}

impl Preview {
    pub fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}

impl Engine {
    /// The first rows at a port, reading no more than it takes.
    pub fn preview(&self, job: &Job, port: &Port, limit: usize, control: &Control) -> Result<Preview, Vec<Error>> {
        self.with_proven_types(job, control, |checked| {
            self.first_rows(checked, checked.rows_at(&job.flow, port)?, limit, Reach::Whole, control)
                .map_err(|error| vec![error])
        })
    }

    pub fn first_rows(
        &self,
        checked: &Checked,
        rows: RelationId,
        limit: usize,
        reach: Reach,
        control: &Control,
    ) -> Result<Preview> {
        self.runtime.block_on(async {
            let mut execution = self.execute(&checked.plan, &[rows], reach, control, Phase::Running).await?;
            let mut coming = execution.targets.remove(0).batches();
            let (mut batches, mut room, mut has_more) = (Vec::new(), limit, false);
            while !has_more && let Some(batch) = coming.try_next().await? {
                has_more = batch.num_rows() > room;
                batches.push(batch.slice(0, batch.num_rows().min(room)));
                room = room.saturating_sub(batch.num_rows());
            }
            let is_small = checked.plan.scan_behind(rows).is_some_and(|scan| scan.survey.sample_is_everything);
            // Reading to the end proves the types on the way.
            let is_partial = !is_small && (reach == Reach::Sample || has_more && !checked.is_exact);
            let columns = checked.plan.relations[rows].columns.clone();
            Ok(Preview { columns, batches, has_more, is_partial, report: Report::new(checked, &execution) })
        })
    }

    /// All the rows at a port, as the text that a sink named `like` would write. The whole input is scanned first, since
    /// what has gone out cannot be taken back.
    pub fn stream(
        &self,
        job: &Job,
        port: &Port,
        like: &Path,
        out: Box<dyn Write + Send>,
        control: &Control,
    ) -> Result<Report, Vec<Error>> {
        let checked = self.check(job, Reach::Whole, control).map_err(|error| vec![error])?;
        let rows = checked.rows_at(&job.flow, port)?;
        let streamed = self.runtime.block_on(async {
            let writer = Writer::new(like, WriteOptions::default(), checked.plan.relations[rows].columns.clone())?;
            let failed = |error: std::io::Error| Error::data(format!("cannot write the rows: {error}"));
            let mut execution = self.execute(&checked.plan, &[rows], Reach::Whole, control, Phase::Running).await?;
            let mut output = writer.start_stream(out).map_err(failed)?;
            let mut pieces = execution.targets.remove(0).compute(move |batch| writer.encode(batch, &Tally::default()));
            while let Some(piece) = pieces.try_next().await? {
                output.write(piece).map_err(failed)?;
            }
            output.finish().map_err(failed)?;
            Ok(Report::new(&checked, &execution))
        });
        streamed.map_err(|error| vec![error])
    }
}
