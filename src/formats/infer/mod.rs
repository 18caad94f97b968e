//! Schema inference and column building, the same for every format.
//!
//! An [`ObservedSchema`] records what has been seen. A [`ReadSchema`] is the narrowest type that holds all of it. A
//! [`ColumnBuilder`] checks each value against that schema as it appends it, so a schema that was inferred from a
//! sample is verified by reading.

mod builder;
pub(super) mod decimal_mark;
pub(super) mod drift;
mod field_builders;
mod observed;
mod plain;
mod read_schema;
mod record_error;
mod resolve;
mod scalars;

pub(crate) use builder::{CellSpan, ColumnBuilder, FastPath};
pub(crate) use observed::{ObservedObject, ObservedSchema};
pub(crate) use plain::PlainForm;
pub(crate) use read_schema::{ReadSchema, StructSchema};
pub(crate) use record_error::{DecodeState, ReadError, RecordError};
pub use resolve::{ReadHints, SchemaResolver};
pub use scalars::Typing;
pub(crate) use scalars::{DecimalMark, NameHint, ScalarKind, ScalarToken, may_group_thousands};

/// The field that holds an XML element's text beside its attributes or children.
pub const XML_TEXT: &str = "_value_";
/// The column of a row that is not an object.
pub const LONE_VALUE: &str = "value";
