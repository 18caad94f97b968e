//! Reads Parquet. A file declares its types, so they are converted to ours rather than inferred. Each row group is one
//! chunk.

mod footer;
mod values;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_empty_array, new_null_array};
use arrow::datatypes::Field;
use footer::LeafKind;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ParquetMetaDataReader;

use super::Chunks;
use super::infer::{ObservedSchema, ReadSchema};
use super::io::chunk::{Chunk, DecodeOptions};
use super::io::files::InputFile;
use super::io::input::{FirstTable, Input};
use super::parse;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::value::Type;
use crate::value::arrays::{self, NamedArray};
use crate::value::cast::{cast_lossless, widen};
use crate::value::print::{NullFields, Printer};

const BATCH_ROWS: usize = 8192;

struct ParquetFile {
    file: Arc<InputFile>,
    metadata: ArrowReaderMetadata,
    /// The columns' names, with aliases replaced.
    names: Vec<String>,
    /// For each name in the file, the one in `names`.
    name_of: HashMap<String, String>,
    leaves: Vec<LeafKind>,
    /// For each top-level column, the range of its leaf columns.
    leaves_of: HashMap<String, Range<usize>>,
}

pub fn chunks(input: Input) -> Result<Chunks> {
    if input.file.bytes == 0 {
        input.check_may_be_empty()?;
        return Ok(Box::new(std::iter::empty()));
    }
    let mut file = ParquetFile::open(&input.file).map_err(|error| input.file.unreadable(error))?;
    let written = file.names.clone();
    input.options.aliases.apply(&input, &mut file.names)?;
    file.name_of = written.into_iter().zip(file.names.clone()).collect();
    let file = Arc::new(file);
    input.earlier.first_table.get_or_init(|| FirstTable {
        display_name: input.display_name.clone(),
        names: file.names.clone(),
        has_header: true,
        keeps_empty_rows: true,
    });
    // A file without rows still has columns.
    let count = file.metadata.metadata().num_row_groups();
    let mut remaining = input.limit.unwrap_or(usize::MAX);
    Ok(Box::new((0..count.max(1)).map_while(move |index| {
        if remaining == 0 {
            return None;
        }
        let size = input.file.bytes / count.max(1) as u64;
        input.byte_counter.add(size);
        let group = RowGroup { file: file.clone(), index: (count > 0).then_some(index), limit: remaining };
        remaining -= group.row_count();
        Some(Ok(Chunk::of_row_group(&input, size as usize, group)))
    })))
}

impl ParquetFile {
    fn open(file: &Arc<InputFile>) -> parquet::errors::Result<Self> {
        let (footer, leaves) =
            footer::rewrite(&ParquetMetaDataReader::new().parse_and_finish(&file.open_seekable()?)?)?;
        let metadata = ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())?;
        let names = metadata.schema().fields().iter().map(|field| field.name().clone()).collect();
        let mut leaves_of = HashMap::new();
        let mut start = 0;
        for field in metadata.schema().fields() {
            let end = start + values::leaf_count(field.data_type());
            leaves_of.insert(field.name().clone(), start..end);
            start = end;
        }
        Ok(Self { file: file.clone(), metadata, names, name_of: HashMap::new(), leaves, leaves_of })
    }

    fn leaves(&self, column: &str) -> &[LeafKind] {
        self.leaves.get(self.leaves_of[column].clone()).unwrap_or_default()
    }

    fn convert(&self, column: &str, array: &ArrayRef) -> Result<(ArrayRef, Type)> {
        values::convert(array, &mut self.leaves(column).iter()).map_err(|error| self.in_column(column, error))
    }

    fn in_column(&self, column: &str, error: Error) -> Error {
        if error.kind == ErrorKind::SchemaMismatch {
            error
        } else {
            error.prefixed(format!("{}, {column}", self.file.display_name))
        }
    }
}

#[derive(Clone)]
pub struct RowGroup {
    file: Arc<ParquetFile>,
    /// The row group's index, or `None` for a file without row groups.
    index: Option<usize>,
    /// Only this many of its rows are read.
    limit: usize,
}

impl RowGroup {
    pub fn column_names(&self) -> &[String] {
        &self.file.names
    }

    /// The number of rows that will be read.
    pub fn row_count(&self) -> usize {
        usize::try_from(self.stated_rows()).unwrap_or(0).min(self.limit)
    }

    fn stated_rows(&self) -> i64 {
        self.index.map_or(0, |index| self.file.metadata.metadata().row_group(index).num_rows())
    }

    fn is_cut_by_limit(&self) -> bool {
        (self.row_count() as i64) < self.stated_rows()
    }

    fn unreadable(&self, error: impl std::fmt::Display) -> Error {
        self.file.file.unreadable(error)
    }

    fn read(&self, is_wanted: impl Fn(&Field) -> bool) -> Result<ParquetRecordBatchReader> {
        let metadata = &self.file.metadata;
        let file = self.file.file.open_seekable().map_err(|error| self.unreadable(error))?;
        let wanted = metadata.schema().fields().iter().filter(|field| is_wanted(field));
        let leaves = wanted.flat_map(|field| self.file.leaves_of[field.name()].clone());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_projection(ProjectionMask::leaves(metadata.parquet_schema(), leaves))
            .with_row_groups(self.index.into_iter().collect())
            .with_batch_size(BATCH_ROWS);
        if self.is_cut_by_limit() {
            builder = builder.with_limit(self.limit);
        }
        builder.build().map_err(|error| self.unreadable(error))
    }

    pub fn observe(&self) -> Result<ObservedSchema> {
        let mut observed = ObservedSchema { has_rows: self.index.is_some(), ..ObservedSchema::default() };
        let fields = self.file.metadata.schema().fields();
        for field in fields {
            observed
                .column(&self.file.name_of[field.name()])
                .state(&self.file.convert(field.name(), &new_empty_array(field.data_type()))?.1);
        }
        // A column of nanoseconds is a timestamp only if no value is finer than a microsecond, so it has to be read.
        let has_nanoseconds = |field: &Field| {
            values::has_nanoseconds(field.data_type()) || self.file.leaves(field.name()).contains(&LeafKind::Int96)
        };
        if fields.iter().any(|field| has_nanoseconds(field)) {
            for batch in self.read(has_nanoseconds)? {
                for (name, array) in arrays::columns(&batch.map_err(|error| self.unreadable(error))?) {
                    observed.column(&self.file.name_of[&name]).state(&self.file.convert(&name, &array)?.1);
                }
            }
        }
        Ok(observed)
    }

    /// Reads the row group in batches, each given as its columns and its number of rows.
    pub fn decode(self, options: Arc<DecodeOptions>) -> impl Iterator<Item = Result<(Vec<NamedArray>, usize)>> + Send {
        let mut batches = None;
        let mut rows = 0;
        let mut next = move || {
            let ReadSchema::Struct(schema) = &options.schema else { return Err(Error::schema_mismatch()) };
            let is_used =
                |field: &Field| schema.fields.get(&self.file.name_of[field.name()]).is_none_or(|field| field.is_used);
            let reader = match &mut batches {
                Some(reader) => reader,
                None => batches.insert(self.read(is_used)?),
            };
            let Some(batch) = reader.next().transpose().map_err(|error| self.unreadable(error))? else {
                let stated = self.stated_rows();
                let expected = if self.is_cut_by_limit() { self.limit as i64 } else { stated };
                if rows != expected {
                    return Err(self.unreadable(format!("a row group has {rows} of its {stated} rows")));
                }
                return Ok(None);
            };
            rows += batch.num_rows() as i64;
            Ok(Some((self.columns(&batch, &options.schema)?, batch.num_rows())))
        };
        std::iter::from_fn(move || next().transpose())
    }

    fn columns(&self, batch: &RecordBatch, schema: &ReadSchema) -> Result<Vec<NamedArray>> {
        let ReadSchema::Struct(schema) = schema else { return Err(Error::schema_mismatch()) };
        let arrays: HashMap<&String, NamedArray> =
            arrays::columns(batch).into_iter().map(|column| (&self.file.name_of[&column.0], column)).collect();
        if arrays.keys().any(|name| !schema.fields.contains_key(*name)) {
            return Err(Error::schema_mismatch());
        }
        let mut columns = Vec::new();
        for (key, field) in schema.fields.iter().filter(|(_, field)| field.is_used) {
            let array = match arrays.get(key) {
                Some((written, array)) => {
                    let (array, file_type) = self.file.convert(written, array)?;
                    conform(&array, &file_type, &field.schema).map_err(|error| self.file.in_column(key, error))?
                }
                None => new_null_array(&field.schema.ty().to_arrow(), batch.num_rows()),
            };
            columns.push((field.name.clone(), array));
        }
        Ok(columns)
    }
}

/// Converts one file's column to the type that it has in the source as a whole.
fn conform(array: &ArrayRef, file_type: &Type, schema: &ReadSchema) -> Result<ArrayRef> {
    let wanted = schema.ty();
    if *file_type == wanted || wanted == Type::String {
        return widen(array, &wanted);
    }
    if schema.is_declared() {
        let json = Printer::map(array, |printer, row, out| printer.json(row, NullFields::Keep, out));
        return parse::json_as(&json, &ReadSchema::declared(&wanted));
    }
    if file_type.common(&wanted).is_none_or(|common| common != wanted) {
        return Err(Error::schema_mismatch());
    }
    cast_lossless(array, &wanted).map_err(|_| {
        Error::data(format!("other files have the type {wanted} here, which would lose digits of this one"))
            .with_hint("declare it as a string in `schema`")
    })
}
