//! A chunk: a run of records that any thread can observe or decode. This is also where bad records are reported or set
//! aside.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::NullBuffer;

use super::input::Input;
use super::panics;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::OnError;
use crate::formats::avro::TypedRows;
use crate::formats::infer::{
    ColumnBuilder, DecimalMark, DecodeState, ObservedSchema, ReadSchema, RecordError, ScalarKind, ScalarToken, drift,
};
use crate::formats::parquet::RowGroup;
use crate::formats::{keys, survey};
use crate::value::arrays::{self, NamedArray};
use crate::value::{Fields, Type};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The most cells in one batch. This bounds the memory of very wide rows, in which every missing value still takes room.
const MAX_BATCH_CELLS: usize = 1 << 22;

/// The rows of a chunk may take this many times the chunk size while they wait for their turn.
pub const MAX_CHUNK_GROWTH: usize = 32;

/// The extra column that gives each row's record, where that is asked for. No file could give a column this name.
pub const ORIGIN_COLUMN: &str = "\0\u{ffff}origin";

/// The records of one chunk, by index. Every format but Parquet and Avro implements this.
pub trait Records: Send + Sync {
    fn count(&self) -> usize;

    /// Returns what is known before any record is seen, such as the columns in a header.
    fn initial_schema(&self) -> ObservedSchema {
        ObservedSchema::default()
    }

    /// Returns the names in the header, for a format that has one.
    fn column_names(&self) -> Option<&[String]> {
        None
    }

    /// Adds a record's values to `observed`. A record that will be set aside must leave it as it was.
    fn observe(&self, record: usize, observed: &mut ObservedSchema) -> Result<(), RecordError>;

    /// Observes the first records in `range` a column at a time, and returns how many it has taken, which may be none.
    fn observe_columns(&self, _range: Range<usize>, _observed: &mut ObservedSchema) -> usize {
        0
    }

    /// Appends the record's rows. On an error, the caller removes whatever was appended.
    fn decode(&self, record: usize, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError>;

    /// Appends a row for each of the first records in `range`, a column at a time, and returns how many it has taken.
    /// If it cannot, the error is how many records [`Self::decode`] has to read instead, and the caller removes
    /// whatever was appended. Neither count is zero.
    fn decode_columns(&self, range: Range<usize>, _rows: &mut ColumnBuilder) -> Result<usize, usize> {
        Err(range.len())
    }

    /// Returns how many lines of a broken record come before its error.
    fn lines_before_error(&self, _record: usize) -> u64 {
        0
    }

    /// Returns the record's line, and its text as it stands in the file.
    fn locate(&self, record: usize) -> (u64, String);
}

#[derive(Clone)]
pub struct Chunk {
    /// How many bytes it counts for in a sample.
    pub size: usize,
    /// Whether its first record is another part of the previous chunk's last one, a document that is split.
    pub continues: bool,
    /// Whether its records only serve to find the columns.
    is_columns_only: bool,
    input: Arc<Input>,
    content: ChunkContent,
}

#[derive(Clone)]
enum ChunkContent {
    Records(Arc<dyn Records>),
    Parquet(RowGroup),
    Typed(Arc<TypedRows>),
    /// So many records, which are in memory only while they are observed or decoded.
    Deferred(usize, LoadRecords),
}

pub type LoadRecords = Arc<dyn Fn() -> Result<Arc<dyn Records>> + Send + Sync>;

/// How chunks become batches.
pub struct DecodeOptions {
    pub schema: ReadSchema,
    /// The name of a column to add with each row's file.
    pub file_column: Option<String>,
    /// The name of a struct column to add, which is null except in the rows that stand for bad records.
    pub rejected_column: Option<String>,
    /// Whether to add [`ORIGIN_COLUMN`].
    pub keeps_origins: bool,
    pub stats: StatsCollector,
}

/// The records behind a batch's rows, as far as they are wanted.
#[derive(Default)]
struct RowSources {
    rejects: Vec<Reject>,
    origins: Vec<Reject>,
}

fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    arrays::take(value, &vec![0; rows].into())
}

impl DecodeOptions {
    /// Returns a batch without rows, with the columns that every batch will have.
    pub fn empty_batch(&self) -> Result<RecordBatch> {
        self.batch(ColumnBuilder::new(&self.schema).finish_rows()?, 0, &RowSources::default(), "")
    }

    fn batch(
        &self,
        mut columns: Vec<NamedArray>,
        rows: usize,
        sources: &RowSources,
        file: &str,
    ) -> Result<RecordBatch> {
        if let Some(name) = &self.file_column {
            let file: ArrayRef = Arc::new(StringViewArray::from(vec![file]));
            columns.push((name.clone(), repeat(&file, rows)?));
        }
        if let Some(name) = &self.rejected_column {
            self.stats.update(|stats| stats.rejected += sources.rejects.len() as u64);
            columns.push((name.clone(), Reject::column(&sources.rejects, Some(file), rows)?));
        }
        if self.keeps_origins {
            columns.push((ORIGIN_COLUMN.into(), Reject::column(&sources.origins, Some(file), rows)?));
        }
        arrays::batch(columns, rows)
    }
}

/// A bad record that was set aside. It keeps the position of the row that it would have been.
pub struct Reject {
    pub row: usize,
    pub text: String,
    pub reason: String,
    pub line: u64,
}

impl Reject {
    /// Returns the fields of the struct that describes a rejected record. A parsed text has no file and no line.
    pub fn fields(from_file: bool) -> Fields {
        let all = [("text", Type::String), ("reason", Type::String), ("file", Type::String), ("line", Type::Long)];
        all.into_iter().take(if from_file { 4 } else { 2 }).map(|(name, ty)| (name.to_owned(), ty)).collect()
    }

    /// Builds a struct column that is null except in the rows of `rejects`.
    pub fn column(rejects: &[Self], file: Option<&str>, rows: usize) -> Result<ArrayRef> {
        let mut by_row = vec![None; rows];
        for reject in rejects {
            by_row[reject.row] = Some(reject);
        }
        let texts = |text: &dyn Fn(&Self) -> Option<String>| -> ArrayRef {
            Arc::new(by_row.iter().map(|reject| reject.and_then(text)).collect::<StringViewArray>())
        };
        let lines: Int64Array = by_row.iter().map(|reject| reject.map(|reject| reject.line as i64)).collect();
        let values = [
            texts(&|reject| Some(reject.text.clone())),
            texts(&|reject| Some(reject.reason.clone())),
            texts(&|_| file.map(str::to_owned)),
            Arc::new(lines),
        ];
        let columns = Self::fields(file.is_some()).names().map(str::to_owned).zip(values).collect();
        arrays::structs(columns, Some(by_row.iter().map(Option::is_some).collect::<NullBuffer>()), rows)
    }
}

impl Chunk {
    fn new(input: &Input, size: usize, content: ChunkContent) -> Self {
        Self { size, continues: false, is_columns_only: false, input: Arc::new(input.clone()), content }
    }

    pub fn of_records(input: &Input, size: usize, records: Box<dyn Records>) -> Self {
        Self::new(input, size, ChunkContent::Records(records.into()))
    }

    pub fn deferred(input: &Input, size: usize, record_count: usize, load: LoadRecords) -> Self {
        Self::new(input, size, ChunkContent::Deferred(record_count, load))
    }

    fn loaded(&self, load: &LoadRecords) -> Result<Self> {
        Ok(Self { content: ChunkContent::Records(load()?), ..self.clone() })
    }

    pub fn of_row_group(input: &Input, size: usize, group: RowGroup) -> Self {
        Self::new(input, size, ChunkContent::Parquet(group))
    }

    pub(in crate::formats) fn of_typed_rows(input: &Input, size: usize, rows: TypedRows) -> Self {
        Self::new(input, size, ChunkContent::Typed(Arc::new(rows)))
    }

    /// Returns the row group, if this is one whose rows will be decoded.
    pub(in crate::formats) fn row_group(&self) -> Option<&RowGroup> {
        match &self.content {
            ChunkContent::Parquet(group) if !self.is_columns_only => Some(group),
            _ => None,
        }
    }

    pub(in crate::formats) fn with_row_group(&self, group: RowGroup) -> Self {
        Self { content: ChunkContent::Parquet(group), ..self.clone() }
    }

    pub fn continuing(self, continues: bool) -> Self {
        Self { continues, ..self }
    }

    /// Makes a chunk that gives its columns and no rows. It counts for nothing in a sample, so that the columns do not
    /// depend on the sample's size. The parts of a split document still count, since there may be any number of them.
    pub(super) fn columns_only(self) -> Self {
        Self { is_columns_only: true, size: if self.continues { self.size } else { 0 }, ..self }
    }

    /// Returns the name of its file, with its sheet where several are stacked.
    pub fn table_name(&self) -> &str {
        &self.input.display_name
    }

    /// Returns how many records begin in this chunk. A split document counts in its first chunk only.
    pub fn record_count(&self) -> usize {
        self.part_count().saturating_sub(usize::from(self.continues))
    }

    /// Returns how many records, or parts of one, will be decoded.
    fn part_count(&self) -> usize {
        if self.is_columns_only {
            return 0;
        }
        match &self.content {
            ChunkContent::Records(records) => records.count(),
            ChunkContent::Parquet(group) => group.row_count(),
            ChunkContent::Typed(rows) => rows.count,
            ChunkContent::Deferred(count, _) => *count,
        }
    }

    /// Returns what the records hold, for schema inference.
    pub fn observe(&self) -> Result<ObservedSchema> {
        let file = &self.input.file;
        let mut observed = match &self.content {
            ChunkContent::Records(records) => panics::catch(file, || self.observe_records(records.as_ref()))?,
            ChunkContent::Parquet(group) => panics::catch(file, || group.observe())?,
            ChunkContent::Typed(rows) => rows.observe(),
            ChunkContent::Deferred(_, load) => return self.loaded(load)?.observe(),
        };
        for (name, token) in self.constants() {
            observed.column(name).observe(token);
        }
        Ok(observed)
    }

    fn observe_records(&self, records: &dyn Records) -> Result<ObservedSchema> {
        let ignores_errors = self.input.rejects() || self.is_columns_only;
        let mut observed = records.initial_schema();
        let mut record = 0;
        while record < records.count() {
            let in_bulk = records.observe_columns(record..records.count(), &mut observed);
            match if in_bulk > 0 { Ok(()) } else { records.observe(record, &mut observed) } {
                Ok(()) => observed.has_rows = true,
                Err(_) if ignores_errors => {}
                Err(error) => return Err(self.bad_record_error(records, record, &error)),
            }
            record += in_bulk.max(1);
        }
        Ok(observed)
    }

    fn column_names(&self) -> Option<&[String]> {
        match &self.content {
            ChunkContent::Records(records) => records.column_names(),
            ChunkContent::Parquet(group) => Some(group.column_names()),
            ChunkContent::Typed(rows) => Some(&rows.names),
            ChunkContent::Deferred(..) => None,
        }
    }

    /// Returns the columns that come from the file's folders or the sheet's name, unless the file has them itself.
    fn constants(&self) -> impl Iterator<Item = (&str, ScalarToken<'_>)> {
        let own = self.column_names().unwrap_or_default();
        self.input.constants.iter().filter(move |(name, _)| !own.contains(name)).map(|(name, value)| {
            // A name with a point is more often a version than a fraction, and 3.10 is not 3.1.
            let token = match value.as_deref() {
                None => ScalarToken::NULL,
                Some(text) if text.contains('.') => ScalarToken { kind: ScalarKind::Text, text },
                Some(text) => ScalarToken::classify(text, DecimalMark::Point),
            };
            (name.as_str(), token)
        })
    }

    /// Returns the chunk's rows. Nothing is decoded until a batch is asked for.
    pub fn batches(self, options: Arc<DecodeOptions>) -> Batches {
        if self.is_columns_only {
            return Box::new(std::iter::empty());
        }
        let layout = || survey::layout(self.input.format, self.observe().unwrap_or_default());
        if self.part_count() > 0
            && let Some(names) = self.column_names()
            && let Err(error) = drift::check(&options.schema, &self.input, names, layout, &options.stats)
        {
            return Box::new(std::iter::once(Err(error)));
        }
        let file = self.input.file.clone();
        let batches: Batches = match self.content.clone() {
            ChunkContent::Records(records) => {
                let batch_records = (MAX_BATCH_CELLS / options.schema.width()).max(1);
                Box::new((0..records.count()).step_by(batch_records).map(move |first| {
                    self.decode(records.as_ref(), first..records.count().min(first + batch_records), &options)
                }))
            }
            ChunkContent::Deferred(_, load) => match self.loaded(&load) {
                Ok(chunk) => return chunk.batches(options),
                Err(error) => Box::new(std::iter::once(Err(error))),
            },
            ChunkContent::Typed(rows) => Box::new(std::iter::once_with(move || {
                self.batch(rows.decode(&options.schema)?, rows.count, &RowSources::default(), &options)
            })),
            ChunkContent::Parquet(group) => match group.decode(&options.schema) {
                Ok(batches) => Box::new(batches.map(move |decoded| {
                    let (columns, rows) = decoded?;
                    self.batch(columns, rows, &RowSources::default(), &options)
                })),
                Err(error) => Box::new(std::iter::once(Err(error))),
            },
        };
        Box::new(panics::catch_each(file, batches))
    }

    /// Fills in the constant columns, and makes the batch.
    fn batch(
        &self,
        mut columns: Vec<NamedArray>,
        rows: usize,
        sources: &RowSources,
        options: &DecodeOptions,
    ) -> Result<RecordBatch> {
        for (key, token) in self.constants() {
            let ReadSchema::Struct(schema) = &options.schema else { break };
            let field = schema.fields.get(key).ok_or_else(Error::schema_mismatch)?;
            let Some((_, column)) = columns.iter_mut().find(|(name, _)| *name == field.name) else { continue };
            // A JSON or XML record may hold the column itself.
            if column.logical_null_count() == rows {
                let mut value = ColumnBuilder::new(&field.schema);
                value.push(token).map_err(|error| match error.in_field(key) {
                    RecordError::SchemaMismatch => Error::schema_mismatch(),
                    error => self.input.file.invalid(error),
                })?;
                *column = repeat(&value.finish()?, rows)?;
            }
        }
        options.batch(columns, rows, sources, &self.input.file.display_name)
    }

    fn decode(&self, records: &dyn Records, range: Range<usize>, options: &DecodeOptions) -> Result<RecordBatch> {
        let mut rows = ColumnBuilder::new(&options.schema);
        let mismatches_become_null = self.input.options.on_error == OnError::Null;
        let mut state = DecodeState { mismatches_become_null, ..DecodeState::default() };
        let mut sources = RowSources::default();
        let mut record = range.start;
        // The records before this one are read one at a time.
        let mut next_bulk = if options.keeps_origins { range.end } else { range.start };
        while record < range.end {
            let row = rows.len();
            if record >= next_bulk {
                match records.decode_columns(record..range.end, &mut rows) {
                    Ok(count) => record += count,
                    Err(count) => {
                        rows.truncate(row);
                        next_bulk = record + count;
                    }
                }
                continue;
            }
            match records.decode(record, &mut rows, &mut state) {
                Ok(()) => {}
                Err(RecordError::SchemaMismatch) => return Err(Error::schema_mismatch()),
                Err(error) if !self.input.rejects() => return Err(self.bad_record_error(records, record, &error)),
                Err(error) => {
                    if matches!(error, RecordError::TypeMismatch(_)) {
                        rows.truncate(row);
                        verify_inferred_columns(records, record, &mut rows)?;
                    }
                    rows.replace_with_null(row);
                    let (line, text) = records.locate(record);
                    sources.rejects.push(Reject { row, text, reason: error.to_string(), line });
                }
            }
            if options.keeps_origins {
                let (line, text) = records.locate(record);
                let origin = |row| Reject { row, text: text.clone(), reason: String::new(), line };
                sources.origins.extend((row..rows.len()).map(origin));
            }
            record += 1;
        }
        state.report(&options.stats);
        let count = rows.len();
        self.batch(rows.finish_rows()?, count, &sources, options)
    }

    fn bad_record_error(&self, records: &dyn Records, record: usize, error: &RecordError) -> Error {
        let (line, text) = records.locate(record);
        let line = line + records.lines_before_error(record);
        let reason = format!("{error}. The record is {}", messages::one_line(&text, 120));
        let set_aside = Fix::new("Set bad records aside and go on", keys::ON_ERROR, "reject");
        let mut fixes = error.fixes();
        // Loose syntax can be broken too, as by a comment that is never closed.
        fixes.retain(|fix| !(fix.setting == keys::LENIENT && self.input.options.lenient));
        self.input.error_at(line, reason).with_fixes(fixes).with_fixes([set_aside])
    }
}

/// Decodes a record that a declared type rejects, past the values that do not fit. Inference knows nothing of declared
/// types and counts the record's other values, so they must widen the schema outside the sample too.
fn verify_inferred_columns(records: &dyn Records, record: usize, rows: &mut ColumnBuilder) -> Result<()> {
    match records.decode(record, rows, &mut DecodeState { mismatches_become_null: true, ..DecodeState::default() }) {
        Err(RecordError::SchemaMismatch) => Err(Error::schema_mismatch()),
        _ => Ok(()),
    }
}
