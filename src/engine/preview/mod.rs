//! A node's rows, computed by the same plan as in a run. Nothing here can write a sink.

pub mod cache;
pub mod profile;
pub mod row_estimate;

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use regex::bytes::RegexBuilder;

use super::exec::stream::BatchStream;
use super::exec::{Execution, Purpose};
use super::{Control, Engine, Report, ScanMode};
use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::flow::Port;
use crate::formats::io::chunk::ORIGIN_COLUMN;
use crate::formats::write::{WriteOptions, Writer};
use crate::plan::RelationId;
use crate::value::Fields;
use crate::value::print::Printer;

/// Some rows to look at.
#[derive(Clone)]
pub struct View<'a> {
    pub compiled: &'a CompiledFlow,
    pub rows: RelationId,
    pub mode: ScanMode,
    /// Only the rows with this text in some cell, in any case. Empty for all.
    pub search: &'a str,
}

#[derive(Clone)]
pub struct Preview {
    pub columns: Fields,
    /// How many rows come before these.
    pub start: usize,
    pub batches: Vec<RecordBatch>,
    /// There are rows after these.
    pub has_more: bool,
    /// The rows or their types come from the start of the input, and the rest may change them.
    pub is_partial: bool,
    /// Its notes are sound; its counts are only of the rows computed.
    pub report: Report,
}

/// The record in a file that a row was made from.
#[derive(Clone, Debug)]
pub struct Record {
    pub file: String,
    pub line: i64,
    pub text: String,
}

impl Preview {
    pub fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// The batch that holds a row, and the row's place in it.
    pub fn locate(&self, row: usize) -> Option<(&RecordBatch, usize)> {
        let mut place = row.checked_sub(self.start)?;
        for batch in &self.batches {
            if place < batch.num_rows() {
                return Some((batch, place));
            }
            place -= batch.num_rows();
        }
        None
    }
}

impl View<'_> {
    /// The sample is all there is.
    pub fn is_small(&self) -> bool {
        self.compiled.plan.is_small(self.rows)
    }
}

impl Engine {
    /// The first rows at a port, reading no more than it takes.
    pub fn preview(&self, job: &Job, port: &Port, limit: usize, control: &Control) -> Result<Preview, Vec<Error>> {
        self.with_proven_types(job, control, |compiled| {
            let view = View { compiled, rows: compiled.rows_at(&job.flow, port)?, mode: ScanMode::Full, search: "" };
            self.page(&view, 0..limit, control).map_err(|error| vec![error])
        })
    }

    pub fn page(&self, view: &View, wanted: Range<usize>, control: &Control) -> Result<Preview> {
        self.page_for(Purpose::Rows, view, wanted, control)
    }

    fn page_for(&self, purpose: Purpose, view: &View, wanted: Range<usize>, control: &Control) -> Result<Preview> {
        self.runtime.block_on(async {
            let (rows, execution) = self.open(purpose, view, control).await?;
            let mut coming = rows.batches();
            let (mut batches, mut seen) = (Vec::new(), 0);
            while seen <= wanted.end
                && let Some(batch) = coming.try_next().await?
            {
                let place = |row: usize| row.saturating_sub(seen).min(batch.num_rows());
                let (first, end) = (place(wanted.start), place(wanted.end));
                batches.extend((first < end).then(|| batch.slice(first, end - first)));
                seen += batch.num_rows();
            }
            let has_more = seen > wanted.end;
            // Reading to the end proves the types on the way.
            let is_partial = !view.is_small() && (view.mode == ScanMode::Sample || has_more && !view.compiled.is_exact);
            let (columns, report) =
                (view.compiled.plan[view.rows].columns.clone(), Report::new(view.compiled, &execution));
            Ok(Preview { columns, start: wanted.start, batches, has_more, is_partial, report })
        })
    }

    pub fn each_batch(
        &self,
        view: &View,
        control: &Control,
        mut visit: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.runtime.block_on(async {
            self.open(Purpose::Rows, view, control)
                .await?
                .0
                .batches()
                .try_for_each(|batch| std::future::ready(visit(&batch)))
                .await
        })
    }

    /// `None` for a row that sums up many, or that comes from Parquet.
    pub fn record_behind(&self, view: &View, row: usize, control: &Control) -> Result<Option<Record>> {
        let page = self.page_for(Purpose::Origins, view, row..row + 1, control)?;
        let origin = page
            .batches
            .first()
            .and_then(|batch| batch.column_by_name(ORIGIN_COLUMN))
            .filter(|origin| origin.is_valid(0));
        Ok(origin.map(|origin| {
            let origin = origin.as_struct();
            let text = |field: &str| origin[field].as_string_view().value(0).to_owned();
            Record { file: text("file"), line: origin["line"].as_primitive::<Int64Type>().value(0), text: text("text") }
        }))
    }

    async fn open(&self, purpose: Purpose, view: &View<'_>, control: &Control) -> Result<(BatchStream, Execution)> {
        let mut execution = self.execute(&view.compiled.plan, &[view.rows], view.mode, control, purpose).await?;
        let rows = execution.targets.remove(0);
        Ok((if view.search.is_empty() { rows } else { containing(rows, view.search)? }, execution))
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
        let compiled = self.check(job, ScanMode::Full, control).map_err(|error| vec![error])?;
        let view =
            View { compiled: &compiled, rows: compiled.rows_at(&job.flow, port)?, mode: ScanMode::Full, search: "" };
        let streamed = self.runtime.block_on(async {
            let writer = Writer::new(like, WriteOptions::default(), compiled.plan[view.rows].columns.clone())?;
            let failed = |error: std::io::Error| Error::data(format!("cannot write the rows: {error}"));
            let (rows, execution) = self.open(Purpose::Rows, &view, control).await?;
            let mut output = writer.start_stream(out).map_err(failed)?;
            let mut pieces = rows.compute(move |batch| writer.encode(batch, &StatsCollector::default()));
            while let Some(piece) = pieces.try_next().await? {
                output.write(piece).map_err(failed)?;
            }
            output.finish().map_err(failed)?;
            Ok(Report::new(&compiled, &execution))
        });
        streamed.map_err(|error| vec![error])
    }
}

fn containing(rows: BatchStream, text: &str) -> Result<BatchStream> {
    let pattern = RegexBuilder::new(&regex::escape(text))
        .case_insensitive(true)
        .build()
        .map_err(|_| Error::invalid("that is too long to search for"))?;
    rows.map(move |batch| {
        let (mut found, mut cell) = (vec![false; batch.num_rows()], Vec::new());
        for (_, column) in
            batch.schema_ref().fields().iter().zip(batch.columns()).filter(|(field, _)| field.name() != ORIGIN_COLUMN)
        {
            let printer = Printer::new(column);
            for (row, found) in found.iter_mut().enumerate().filter(|(row, found)| !**found && !printer.is_null(*row)) {
                cell.clear();
                printer.text(row, &mut cell);
                *found = pattern.is_match(&cell);
            }
        }
        Ok(arrow::compute::filter_record_batch(&batch, &BooleanArray::from(found))?)
    })
}
