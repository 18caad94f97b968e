//! Rewrites a file's footer so that the library reads what the format's specification says.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::formats::table::Header;

/// How the bytes of a leaf column are to be read, where the library would lose something.
#[derive(Clone, Copy, PartialEq)]
pub enum LeafKind {
    Plain,
    /// A legacy timestamp. The library reads it as nanoseconds, which wrap around outside the years 1677 to 2262.
    Int96,
    Uuid,
    /// An interval, whose months the library drops.
    Interval,
}

/// Returns the corrected footer, and the kind of each leaf column.
pub fn rewrite(footer: ParquetMetaData) -> Result<(ParquetMetaData, Vec<LeafKind>)> {
    let file = footer.file_metadata();
    let mut leaves = Vec::new();
    let root = rewrite_type(file.schema(), file.schema().name(), &mut leaves)?;
    // Early writers left the file's own count at 0, and the library reads no more rows than that.
    let rows = footer.row_groups().iter().map(|group| group.num_rows()).fold(0, i64::saturating_add);
    let schema = Arc::new(SchemaDescriptor::new(root));
    let writer = file.created_by().map(str::to_owned);
    let file = FileMetaData::new(file.version(), rows, writer, None, schema, file.column_orders().cloned());
    Ok((ParquetMetaData::new(file, footer.into_builder().take_row_groups()), leaves))
}

fn rewrite_type(ty: &Type, name: &str, leaves: &mut Vec<LeafKind>) -> Result<TypePtr> {
    let info = ty.get_basic_info();
    let logical = info.logical_type_ref().cloned();
    let Type::PrimitiveType { physical_type, type_length, scale, precision, .. } = ty else {
        let names = Header::new(ty.get_fields().iter().map(|field| field.name())).names;
        let mut fields = Vec::new();
        for (index, field) in ty.get_fields().iter().enumerate() {
            let name = match names.get(index) {
                Some(unique) if !field.name().trim().is_empty() => unique,
                _ => field.name(),
            };
            fields.push(rewrite_type(field, name, leaves)?);
        }
        let mut group = Type::group_type_builder(name).with_converted_type(info.converted_type());
        if info.has_repetition() {
            group = group.with_repetition(info.repetition());
        }
        return Ok(Arc::new(group.with_logical_type(logical).with_fields(fields).build()?));
    };
    let bytes = |length| Type::primitive_type_builder(name, PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(length);
    let same = || Type::primitive_type_builder(name, *physical_type);
    let (leaf, builder) = match (physical_type, &logical, info.converted_type()) {
        // INT96 is encoded just as twelve bytes are.
        (PhysicalType::INT96, ..) => (LeafKind::Int96, bytes(12)),
        (_, Some(LogicalType::Uuid), _) => (LeafKind::Uuid, bytes(16)),
        (_, _, ConvertedType::INTERVAL) => (LeafKind::Interval, bytes(12)),
        (_, Some(LogicalType::Enum), _) | (_, _, ConvertedType::ENUM) => {
            (LeafKind::Plain, same().with_converted_type(ConvertedType::UTF8))
        }
        _ => {
            let sized = same().with_length(*type_length).with_precision(*precision).with_scale(*scale);
            (LeafKind::Plain, sized.with_converted_type(info.converted_type()).with_logical_type(logical.clone()))
        }
    };
    leaves.push(leaf);
    Ok(Arc::new(builder.with_repetition(info.repetition()).build()?))
}
