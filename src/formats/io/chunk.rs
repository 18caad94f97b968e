//! A piece of a file that any thread can look over or decode, and what happens to its bad records.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::NullBuffer;

use super::input::Input;
use super::panics;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::OnError;
use crate::formats::infer::{
    ColumnBuilder, DecimalMark, DecodeState, ObservedSchema, ReadSchema, RecordError, ScalarKind, Token, drift,
};
use crate::formats::parquet::RowGroup;
use crate::value::arrays::{self, NamedArray};
use crate::value::{Fields, Type};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Bounds a batch of very wide rows, in which every missing value still takes room.
const MAX_BATCH_CELLS: usize = 1 << 22;

/// The extra column that gives each row's record, where that is asked for. No file could give a column this name.
pub const ORIGIN_COLUMN: &str = "\0\u{ffff}origin";

pub trait Records: Send + Sync {
    fn count(&self) -> usize;

    /// The shape before any record is seen.
    fn initial_schema(&self) -> ObservedSchema {
        ObservedSchema::default()
    }

    /// The names in the header, for a format that has one.
    fn column_names(&self) -> Option<&[String]> {
        None
    }

    /// A broken record leaves the shape as it was.
    fn observe(&self, record: usize, shape: &mut ObservedSchema) -> Result<(), RecordError>;

    /// Adds the record's rows. On a fault, the caller takes back whatever was added.
    fn decode(&self, record: usize, rows: &mut ColumnBuilder, decoding: &mut DecodeState) -> Result<(), RecordError>;

    /// How far into a broken record of several lines it breaks.
    fn lines_before_fault(&self, _record: usize) -> u64 {
        0
    }

    /// The record's line, and its text as it stands in the file.
    fn locate(&self, record: usize) -> (u64, String);
}

#[derive(Clone)]
pub struct Chunk {
    /// How much of a sample's allowance it uses up.
    pub size: usize,
    /// Its one record is more of the same document as the last chunk's.
    pub continues: bool,
    input: Arc<Input>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Records(Arc<dyn Records>),
    Parquet(RowGroup),
}

/// How chunks become batches.
pub struct DecodeOptions {
    pub schema: ReadSchema,
    pub file_column: Option<String>,
    /// A struct column that is null but in the rows that stand for bad records.
    pub rejected_column: Option<String>,
    pub keeps_origins: bool,
    pub stats: StatsCollector,
}

/// The records behind some of a batch's rows.
#[derive(Default)]
struct Marks {
    rejects: Vec<Reject>,
    origins: Vec<Reject>,
}

impl DecodeOptions {
    /// No rows, in the columns that every batch will have.
    pub fn empty_batch(&self) -> Result<RecordBatch> {
        self.batch(ColumnBuilder::new(&self.schema).finish_rows()?, 0, &Marks::default(), "")
    }

    fn batch(&self, mut columns: Vec<NamedArray>, rows: usize, marks: &Marks, file: &str) -> Result<RecordBatch> {
        if let Some(name) = &self.file_column {
            let file: ArrayRef = Arc::new(StringViewArray::from(vec![file]));
            columns.push((name.clone(), arrays::take(&file, &vec![0; rows].into())?));
        }
        if let Some(name) = &self.rejected_column {
            self.stats.update(|stats| stats.rejected += marks.rejects.len() as u64);
            columns.push((name.clone(), Reject::column(&marks.rejects, Some(file), rows)?));
        }
        if self.keeps_origins {
            columns.push((ORIGIN_COLUMN.into(), Reject::column(&marks.origins, Some(file), rows)?));
        }
        arrays::batch(columns, rows)
    }
}

/// A bad record that was set aside, in the place of the row that it would have been.
pub struct Reject {
    pub row: usize,
    pub text: String,
    pub reason: String,
    pub line: u64,
}

impl Reject {
    pub fn fields(from_file: bool) -> Fields {
        let all = [("text", Type::String), ("reason", Type::String), ("file", Type::String), ("line", Type::Long)];
        all.into_iter().take(if from_file { 4 } else { 2 }).map(|(name, ty)| (name.to_owned(), ty)).collect()
    }

    pub fn column(rejects: &[Self], file: Option<&str>, rows: usize) -> Result<ArrayRef> {
        let mut by_row = vec![None; rows];
        rejects.iter().for_each(|reject| by_row[reject.row] = Some(reject));
        let texts = |text: &dyn Fn(&Self) -> Option<String>| -> ArrayRef {
            Arc::new(by_row.iter().map(|reject| text((*reject)?)).collect::<StringViewArray>())
        };
        let values = [
            texts(&|reject| Some(reject.text.clone())),
            texts(&|reject| Some(reject.reason.clone())),
            texts(&|_| file.map(str::to_owned)),
            Arc::new(by_row.iter().map(|reject| Some((*reject)?.line as i64)).collect::<Int64Array>()),
        ];
        let columns = Self::fields(file.is_some()).names().map(str::to_owned).zip(values).collect();
        arrays::structs(columns, Some(by_row.iter().map(Option::is_some).collect::<NullBuffer>()), rows)
    }
}

impl Chunk {
    fn new(input: &Input, size: usize, body: Body) -> Self {
        Self { size, continues: false, input: Arc::new(input.clone()), body }
    }

    pub fn of_records(input: &Input, size: usize, records: Box<dyn Records>) -> Self {
        Self::new(input, size, Body::Records(records.into()))
    }

    pub fn of_row_group(input: &Input, size: usize, group: RowGroup) -> Self {
        Self::new(input, size, Body::Parquet(group))
    }

    pub fn continuing(self, continues: bool) -> Self {
        Self { continues, ..self }
    }

    /// Returns the number of records, or `None` for a row group of a Parquet file.
    pub fn record_count(&self) -> Option<usize> {
        match &self.body {
            Body::Records(records) => Some(records.count()),
            Body::Parquet(_) => None,
        }
    }

    pub fn observe(&self) -> Result<ObservedSchema> {
        let mut shape = panics::catch(&self.input.file, || match &self.body {
            Body::Records(records) => self.observe_records(records.as_ref()),
            Body::Parquet(group) => group.observe(),
        })?;
        for (name, token) in self.constants() {
            shape.column(name).observe(token);
        }
        Ok(shape)
    }

    fn observe_records(&self, records: &dyn Records) -> Result<ObservedSchema> {
        let mut shape = records.initial_schema();
        for record in 0..records.count() {
            match records.observe(record, &mut shape) {
                Ok(()) => shape.has_rows = true,
                Err(fault) if !self.input.rejects() => return Err(self.stop(records, record, &fault)),
                Err(_) => {}
            }
        }
        Ok(shape)
    }

    fn column_names(&self) -> Option<&[String]> {
        match &self.body {
            Body::Records(records) => records.column_names(),
            Body::Parquet(group) => Some(group.column_names()),
        }
    }

    /// The columns that the file's place adds, unless the file has them itself.
    fn constants(&self) -> impl Iterator<Item = (&str, Token<'_>)> {
        let own = self.column_names().unwrap_or_default();
        self.input.constants.iter().filter(move |(name, _)| !own.contains(name)).map(|(name, value)| {
            // A point in a name is a version's more often than a fraction's, and 3.10 is not 3.1.
            let token = match value.as_deref() {
                None => Token::NULL,
                Some(text) if text.contains('.') => Token { kind: ScalarKind::Text, text },
                Some(text) => Token::classify(text, DecimalMark::Point),
            };
            (name.as_str(), token)
        })
    }

    /// Decodes nothing until a batch is asked for.
    pub fn batches(self, reading: Arc<DecodeOptions>) -> Batches {
        let has_rows = match &self.body {
            Body::Records(records) => records.count() > 0,
            Body::Parquet(group) => group.has_rows(),
        };
        if let Some(names) = self.column_names().filter(|_| has_rows)
            && let Err(error) = drift::check(&reading.schema, &self.input, names, &reading.stats)
        {
            return Box::new(std::iter::once(Err(error)));
        }
        let file = self.input.file.clone();
        let batches: Batches = match self.body.clone() {
            Body::Records(records) => {
                let mut next = 0;
                Box::new(std::iter::from_fn(move || {
                    (next < records.count()).then(|| {
                        let (batch, end) = self.decode(records.as_ref(), next, &reading)?;
                        next = end;
                        Ok(batch)
                    })
                }))
            }
            Body::Parquet(group) => Box::new(group.decode(reading.clone()).map(move |decoded| {
                decoded.and_then(|(columns, rows)| self.batch(columns, rows, &Marks::default(), &reading))
            })),
        };
        Box::new(panics::catch_each(file, batches))
    }

    fn batch(
        &self,
        mut columns: Vec<NamedArray>,
        rows: usize,
        marks: &Marks,
        reading: &DecodeOptions,
    ) -> Result<RecordBatch> {
        for (key, token) in self.constants() {
            let ReadSchema::Struct(schema) = &reading.schema else { break };
            let field = schema.fields.get(key).ok_or_else(Error::schema_mismatch)?;
            let Some((_, column)) = columns.iter_mut().find(|(name, _)| *name == field.name) else { continue };
            // A JSON or XML record may hold the column itself.
            if column.logical_null_count() == rows {
                let mut value = ColumnBuilder::new(&field.schema);
                value.push(token).map_err(|fault| match fault.in_field(key) {
                    RecordError::SchemaMismatch => Error::schema_mismatch(),
                    fault => self.input.file.unreadable(fault),
                })?;
                *column = arrays::take(&value.finish()?, &vec![0; rows].into())?;
            }
        }
        reading.batch(columns, rows, marks, &self.input.file.display_name)
    }

    /// A batch from the record `first` on, and the record after its last.
    fn decode(&self, records: &dyn Records, first: usize, reading: &DecodeOptions) -> Result<(RecordBatch, usize)> {
        let end = records.count().min(first + (MAX_BATCH_CELLS / reading.schema.width()).max(1));
        let mut rows = ColumnBuilder::new(&reading.schema);
        let mismatches_become_null = self.input.options.on_error == OnError::Null;
        let mut decoding = DecodeState { mismatches_become_null, ..DecodeState::default() };
        let mut marks = Marks::default();
        for record in first..end {
            let row = rows.len();
            match records.decode(record, &mut rows, &mut decoding) {
                Ok(()) => {}
                Err(RecordError::SchemaMismatch) => return Err(Error::schema_mismatch()),
                Err(fault) if !self.input.rejects() => return Err(self.stop(records, record, &fault)),
                Err(fault) => {
                    rows.replace_with_null(row);
                    let (line, text) = records.locate(record);
                    marks.rejects.push(Reject { row, text, reason: fault.to_string(), line });
                }
            }
            if reading.keeps_origins {
                let (line, text) = records.locate(record);
                marks.origins.push(Reject { row, text, reason: String::new(), line });
            }
        }
        decoding.report(&reading.stats);
        let count = rows.len();
        Ok((self.batch(rows.finish_rows()?, count, &marks, reading)?, end))
    }

    fn stop(&self, records: &dyn Records, record: usize, fault: &RecordError) -> Error {
        let (line, text) = records.locate(record);
        let line = line + records.lines_before_fault(record);
        let reason = format!("{fault}. The record is {}", messages::one_line(&text, 120));
        let set_aside = Fix::new("Set bad records aside and go on", "on_error", "reject");
        self.input.error_at(line, reason).with_fixes(fault.fixes()).with_fixes([set_aside])
    }
}
