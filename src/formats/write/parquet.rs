//! Parquet, compressed with Snappy.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, FieldRef};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{EncodedBatch, Output};
use crate::diagnostics::Result;
use crate::value::{Fields, Type, arrays, cast};

/// A row group is held in memory until it is written.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// The type that a value is stored as. Parquet has no struct without fields, so that becomes JSON text.
fn storable(ty: &Type) -> Type {
    match ty {
        Type::Struct(fields) if fields.is_empty() => Type::String,
        Type::Struct(fields) => Type::Struct(fields.iter().map(|(name, ty)| (name.to_owned(), storable(ty))).collect()),
        Type::Array(element) => Type::array(storable(element)),
        Type::Map(value) => Type::Map(Arc::new(storable(value))),
        other => other.clone(),
    }
}

/// Marks timestamps as UTC at any depth. Without a zone, other readers would take them for local time.
fn in_utc(data_type: &DataType) -> DataType {
    let field = |field: &FieldRef| Arc::new((**field).clone().with_data_type(in_utc(field.data_type())));
    match data_type {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, Some("+00:00".into())),
        DataType::List(element) => DataType::List(field(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(field(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

pub fn encode(rows: &RecordBatch, columns: &Fields) -> Result<RecordBatch> {
    let stored = columns.iter().zip(rows.columns()).map(|((name, ty), array)| {
        let array = cast::widen(array, &storable(ty))?;
        Ok((name.to_owned(), arrow::compute::cast(&array, &in_utc(array.data_type()))?))
    });
    arrays::batch(stored.collect::<Result<_>>()?, rows.num_rows())
}

pub fn start(file: File, columns: &Fields) -> io::Result<Box<dyn Output>> {
    let empty = columns.iter().map(|(name, ty)| (name.to_owned(), new_empty_array(&in_utc(&storable(ty).to_arrow()))));
    let schema = arrays::batch(empty.collect(), 0).map_err(io::Error::other)?.schema();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    Ok(Box::new(ArrowWriter::try_new_with_options(file, schema, options)?))
}

impl Output for ArrowWriter<File> {
    fn write(&mut self, batch: EncodedBatch) -> io::Result<()> {
        let EncodedBatch::Rows(rows) = batch else { unreachable!("Parquet takes rows") };
        ArrowWriter::write(self, &rows)?;
        if self.in_progress_size() > ROW_GROUP_BYTES {
            ArrowWriter::flush(self)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()?;
        Ok(())
    }
}
