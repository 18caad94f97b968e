//! Reads each table of a source by itself, for its columns and its number of rows. A table is a file, or one of several
//! stacked sheets.

use std::sync::Arc;

use indexmap::IndexMap;

use super::infer::{ObservedSchema, ReadSchema};
use super::io::chunk::{Chunk, DecodeOptions};
use super::sample::{CHUNK_BYTES, resolve};
use super::source::read_file;
use super::{ByteCounter, Format, OnError, ReadOptions, Source};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::value::{Projection, Type};

/// So many records of a table show its columns' types well enough for a guess.
const SAMPLE_RECORDS: usize = 100;

/// A table's columns in its own order, with their types.
pub type Layout = IndexMap<String, Type>;

pub struct TableSummary {
    /// The name in messages.
    pub name: String,
    pub rows: u64,
    pub columns: Layout,
    /// What stopped the reading. The rows and the columns are then those before it.
    pub problem: Option<Error>,
}

/// A table that is being read.
#[derive(Default)]
struct Tally {
    name: String,
    rows: u64,
    observed: ObservedSchema,
}

impl Source {
    /// Whether its rows come from several files or from stacked sheets.
    pub fn has_several_tables(&self) -> bool {
        self.files.len() > 1 || self.options.stacks_sheets()
    }

    /// What its tables are called in messages.
    pub fn table_noun(&self) -> &'static str {
        if self.options.stacks_sheets() { "sheet" } else { "file" }
    }

    /// Reads every table to its end, whatever the source's limit, and hands each to `visit`. A file that cannot be read
    /// does not keep the others from being read. Only `check` can fail it.
    pub fn survey(&self, check: &dyn Fn() -> Result<()>, visit: &mut dyn FnMut(TableSummary)) -> Result<()> {
        self.survey_records(None, check, visit)
    }

    /// Summarises the start of a few files, which are spread evenly from the first to the last.
    pub fn sample_tables(&self, max_files: usize) -> Vec<TableSummary> {
        let count = self.files.len().min(max_files);
        let spread = (0..count).map(|index| self.files[index * (self.files.len() - 1) / (count - 1).max(1)].clone());
        let few = Self { files: spread.collect(), format: self.format, options: self.options.clone(), limit: None };
        // A limit would end a workbook at its first sheet.
        let limit = if self.options.stacks_sheets() { None } else { Some(SAMPLE_RECORDS) };
        let mut tables = Vec::new();
        _ = few.survey_records(limit, &|| Ok(()), &mut |table| tables.push(table));
        tables
    }

    fn survey_records(
        &self,
        limit: Option<usize>,
        check: &dyn Fn() -> Result<()>,
        visit: &mut dyn FnMut(TableSummary),
    ) -> Result<()> {
        let options = ReadOptions { allow_missing_columns: true, ..self.options.clone() };
        let source = Self { options, limit, ..self.clone() };
        let source = if source.split_large_documents(CHUNK_BYTES).is_some() { source.in_fragments() } else { source };
        for input in source.inputs(CHUNK_BYTES, StatsCollector::default(), ByteCounter::default()) {
            check()?;
            let file_name = input.display_name.clone();
            let mut current: Option<Tally> = None;
            let mut problem = None;
            for chunk in read_file(input) {
                check()?;
                let counted = chunk.and_then(|chunk| {
                    if let Some(finished) = current.take_if(|tally| tally.name != chunk.table_name()) {
                        visit(source.summary(finished, None));
                    }
                    let new_tally = || Tally { name: chunk.table_name().to_owned(), ..Tally::default() };
                    source.count(current.get_or_insert_with(new_tally), chunk.clone())
                });
                if let Err(error) = counted {
                    problem = Some(error);
                    break;
                }
            }
            // The problem of a workbook may be on a sheet after the last one that gave rows.
            if problem.is_some()
                && let Some(sheet) = current.take_if(|tally| tally.name != file_name && tally.rows > 0)
            {
                visit(source.summary(sheet, None));
            }
            visit(source.summary(current.unwrap_or(Tally { name: file_name, ..Tally::default() }), problem));
        }
        Ok(())
    }

    fn count(&self, tally: &mut Tally, chunk: Chunk) -> Result<()> {
        let observed = chunk.observe()?;
        // Each record is a row, unless it is a line with several JSON documents or is set aside.
        let rejects = self.options.on_error == OnError::Reject;
        if rejects || self.format == Format::Json && !self.is_split() {
            let mut schema = resolve(self.format, observed.clone())?;
            schema.prune(&Projection::default());
            let stats = StatsCollector::default();
            let rejected_column = rejects.then(String::new);
            let options = DecodeOptions {
                schema,
                file_column: None,
                rejected_column,
                keeps_origins: false,
                stats: stats.clone(),
            };
            for batch in chunk.batches(Arc::new(options)) {
                tally.rows += batch?.num_rows() as u64;
            }
            tally.rows -= stats.snapshot().rejected;
        } else {
            tally.rows += chunk.record_count() as u64;
        }
        tally.observed.merge_rows(observed);
        Ok(())
    }

    fn summary(&self, tally: Tally, problem: Option<Error>) -> TableSummary {
        TableSummary { name: tally.name, rows: tally.rows, columns: layout(self.format, tally.observed), problem }
    }
}

/// The columns of a table in which this was observed.
pub(super) fn layout(format: Format, observed: ObservedSchema) -> Layout {
    let Ok(ReadSchema::Struct(schema)) = resolve(format, observed) else { return Layout::new() };
    schema.fields.into_iter().map(|(key, field)| (key, field.schema.ty())).collect()
}
