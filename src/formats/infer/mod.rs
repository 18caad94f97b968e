//! From values to columns, for every format alike.
//!
//! A [`ObservedSchema`] records what has been seen. A [`ReadSchema`] is the type that holds all of it. A [`ColumnBuilder`] is filled in
//! that layout and checks each value against it, so that a layout taken from a sample is proved by reading.

mod builder;
pub mod decimal_mark;
pub mod drift;
mod observed;
mod read_schema;
mod record_error;
mod scalars;

pub use builder::{ColumnBuilder, FastPath};
pub use observed::ObservedSchema;
pub use read_schema::{FieldSchema, ReadHints, ReadSchema, SchemaResolver};
pub use record_error::{DecodeState, ReadError, RecordError};
pub use scalars::{DecimalMark, NameHint, ScalarKind, Token, Typing, may_group_thousands};

/// The field that holds an XML element's text beside its attributes or children.
pub const XML_TEXT: &str = "_value_";
/// The column of a row that is not an object.
pub const LONE_VALUE: &str = "value";
