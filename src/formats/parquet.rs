//! Parquet. The file states its types, which only have to be put in our terms.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, new_empty_array, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};

use super::Chunks;
use super::chunk::{Chunk, Reading};
use super::files::InputFile;
use super::input::Input;
use super::parse::Parser;
use super::schema::{Layout, Shape};
use crate::error::{Error, Result};
use crate::value::arrays::{self, Named};
use crate::value::cast::widen;
use crate::value::print::{NullFields, Printer};
use crate::value::{MAX_PRECISION, Type, time};

const BATCH_ROWS: usize = 8192;

pub fn chunks(input: Input) -> Result<Chunks> {
    let file = input.file.whole().map_err(|error| input.file.unreadable(error))?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = ArrowReaderMetadata::load(&file, options).map_err(|error| input.file.unreadable(error))?;
    // A file without rows still has columns.
    let count = metadata.metadata().num_row_groups();
    Ok(Box::new((0..count.max(1)).map(move |index| {
        let size = input.file.bytes / count.max(1) as u64;
        input.meter.add(size);
        let group =
            RowGroup { file: input.file.clone(), metadata: metadata.clone(), index: (count > 0).then_some(index) };
        Ok(Chunk::of_row_group(&input, size as usize, group))
    })))
}

#[derive(Clone)]
pub struct RowGroup {
    file: Arc<InputFile>,
    metadata: ArrowReaderMetadata,
    index: Option<usize>,
}

impl RowGroup {
    fn read(&self, is_wanted: impl Fn(&arrow::datatypes::Field) -> bool) -> Result<ParquetRecordBatchReader> {
        let file = self.file.whole().map_err(|error| self.file.unreadable(error))?;
        let wanted = self
            .metadata
            .schema()
            .fields()
            .iter()
            .enumerate()
            .filter(|(_, field)| is_wanted(field))
            .map(|(place, _)| place);
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), wanted))
            .with_row_groups(self.index.into_iter().collect())
            .with_batch_size(BATCH_ROWS)
            .build()
            .map_err(|error| self.file.unreadable(error))
    }

    pub fn observe(&self) -> Result<Shape> {
        let mut shape = Shape::default();
        shape.is_filled = self.index.is_some();
        for field in self.metadata.schema().fields() {
            shape.column(field.name()).state(&adopt(&new_empty_array(field.data_type()))?.1);
        }
        // Only their values tell whether nanoseconds fit a timestamp.
        for batch in self.read(|field| has_nanoseconds(field.data_type()))? {
            for (name, array) in arrays::columns(&batch.map_err(|error| self.file.unreadable(error))?) {
                shape.column(&name).state(&adopt(&array)?.1);
            }
        }
        Ok(shape)
    }

    /// Batches as their columns and their number of rows.
    pub fn decode(self, reading: Arc<Reading>) -> impl Iterator<Item = Result<(Vec<Named>, usize)>> + Send {
        let mut batches = None;
        std::iter::from_fn(move || {
            let Layout::Struct(layout) = &reading.layout else { return Some(Err(Error::surprise())) };
            let opened = batches
                .get_or_insert_with(|| self.read(|field| layout.fields.get(field.name()).is_none_or(|it| it.is_used)));
            let batch = match opened {
                Ok(batches) => batches.next()?.map_err(|error| self.file.unreadable(error)),
                Err(error) => Err(error.clone()),
            };
            Some(batch.and_then(|batch: RecordBatch| {
                if batch.schema_ref().fields().iter().any(|field| !layout.fields.contains_key(field.name())) {
                    return Err(Error::surprise());
                }
                let columns = layout.fields.iter().filter(|(_, field)| field.is_used).map(|(key, field)| {
                    let array = match batch.column_by_name(key) {
                        Some(array) => conform(array, &field.layout)
                            .map_err(|error| error.prefixed(format!("{}, {key}", self.file.shown)))?,
                        None => new_null_array(&field.layout.ty().to_arrow(), batch.num_rows()),
                    };
                    Ok((field.name.clone(), array))
                });
                Ok((columns.collect::<Result<_>>()?, batch.num_rows()))
            }))
        })
    }
}

fn has_nanoseconds(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => has_nanoseconds(inner.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has_nanoseconds(field.data_type())),
        other => matches!(other, DataType::Timestamp(TimeUnit::Nanosecond, _)),
    }
}

/// A file's column in the type that the source gives it.
fn conform(array: &ArrayRef, layout: &Layout) -> Result<ArrayRef> {
    let ((array, own), wanted) = (adopt(array)?, layout.ty());
    if own == wanted || wanted == Type::String {
        return widen(&array, &wanted);
    }
    if layout.is_declared() {
        let json = Printer::map(&array, |printer, row, out| printer.json(row, NullFields::Keep, out));
        return Parser::json().strictly(&json, &Layout::declared(&wanted));
    }
    if own.common(&wanted).is_none_or(|common| common != wanted) {
        return Err(Error::surprise());
    }
    let widened = widen(&array, &wanted)?;
    if own.is_number() && wanted == Type::Double && own != Type::Float && widen(&widened, &own)? != array {
        return Err(Error::data(
            "other files hold doubles here, which would lose digits of this one; declare it in schema as string",
        ));
    }
    Ok(widened)
}

/// Any Arrow array as one of ours, without loss.
fn adopt(array: &ArrayRef) -> Result<(ArrayRef, Type)> {
    let ty = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let (elements, ty) = adopt(lists.values())?;
            return Ok((arrays::lists(lists.offsets().clone(), elements, lists.nulls().cloned())?, Type::array(ty)));
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            let (keys, (values, ty)) = (widen(&adopt(maps.keys())?.0, &Type::String)?, adopt(maps.values())?);
            return Ok((
                arrays::maps(maps.offsets().clone(), keys, values, maps.nulls().cloned())?,
                Type::Map(Arc::new(ty)),
            ));
        }
        DataType::Struct(_) => {
            let fields = arrays::struct_columns(array.as_struct())
                .into_iter()
                .map(|(name, field)| adopt(&field).map(|(field, ty)| ((name.clone(), field), (name, ty))));
            let (fields, types): (Vec<_>, Vec<_>) = fields.collect::<Result<_>>()?;
            return Ok((
                arrays::structs(fields, array.nulls().cloned(), array.len())?,
                Type::Struct(types.into_iter().collect()),
            ));
        }
        DataType::Timestamp(unit, _) => {
            let counts = cast(array, &DataType::Int64)?;
            let values = counts.as_primitive::<Int64Type>();
            if *unit == TimeUnit::Nanosecond && values.iter().flatten().any(|nanos| nanos % 1000 != 0) {
                let text = |nanos: Option<i64>| {
                    Some(time::moment_text(chrono::DateTime::from_timestamp_nanos(nanos?).naive_utc()))
                };
                return Ok((Arc::new(values.iter().map(text).collect::<StringViewArray>()), Type::String));
            }
            return Ok((widen(&cast(&counts, &DataType::Timestamp(*unit, None))?, &Type::Timestamp)?, Type::Timestamp));
        }
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 => Type::Byte,
        DataType::Int16 | DataType::UInt8 => Type::Short,
        DataType::Int32 | DataType::UInt16 => Type::Integer,
        DataType::Int64 | DataType::UInt32 => Type::Long,
        DataType::UInt64 => Type::Decimal(20, 0),
        DataType::Float16 | DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        DataType::Decimal128(precision, scale @ 0..)
        | DataType::Decimal256(precision @ ..=MAX_PRECISION, scale @ 0..) => Type::Decimal(*precision, *scale as u8),
        DataType::Date32 => Type::Date,
        DataType::Binary | DataType::FixedSizeBinary(_) => Type::Binary,
        _ => Type::String,
    };
    Ok((cast(array, &ty.to_arrow())?, ty))
}
