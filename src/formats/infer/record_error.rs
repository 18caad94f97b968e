//! What can be wrong with one record, and what decoding has to report.

use std::collections::BTreeSet;
use std::fmt;

use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Fix, messages};
use crate::formats::keys;
use crate::value::Type;

/// Why one record cannot be decoded. The details are boxed to keep a `Result` small on the hot path.
#[derive(Debug)]
pub enum RecordError {
    /// The record is valid, but the schema came from a sample that had nothing like it.
    SchemaMismatch,
    /// The record is malformed or ambiguous.
    Invalid(Box<ReadError>),
    TypeMismatch(Box<TypeMismatch>),
}

/// Why some input cannot be read, with the settings that would have it read. The caller adds the file and the line.
#[derive(Clone, Debug)]
pub struct ReadError {
    pub reason: String,
    pub fixes: Vec<Fix>,
}

impl ReadError {
    pub fn new(reason: impl Into<String>, fixes: impl Into<Vec<Fix>>) -> Self {
        Self { reason: reason.into(), fixes: fixes.into() }
    }
}

impl From<ReadError> for RecordError {
    fn from(error: ReadError) -> Self {
        Self::Invalid(Box::new(error))
    }
}

/// A value that does not fit its declared type.
#[derive(Debug)]
pub struct TypeMismatch {
    /// The names of the fields that hold the value, innermost first.
    path: Vec<String>,
    value: String,
    ty: Type,
}

impl RecordError {
    /// An invalid record that no setting would cure.
    pub fn invalid(reason: impl Into<String>) -> Self {
        ReadError::new(reason, []).into()
    }

    pub fn type_mismatch(value: &str, ty: Type) -> Self {
        Self::TypeMismatch(Box::new(TypeMismatch { path: vec![], value: messages::quoted(value), ty }))
    }

    /// Returns the settings that would have the record read.
    pub fn fixes(&self) -> Vec<Fix> {
        match self {
            Self::Invalid(error) => error.fixes.clone(),
            Self::TypeMismatch(_) => vec![Fix::new("Read such values as null", keys::ON_ERROR, "null")],
            Self::SchemaMismatch => vec![],
        }
    }

    /// Adds the name of an enclosing field to a type mismatch.
    pub fn in_field(mut self, name: &str) -> Self {
        if let Self::TypeMismatch(mismatch) = &mut self {
            mismatch.path.push(name.to_owned());
        }
        self
    }
}

impl fmt::Display for RecordError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SchemaMismatch => out.write_str("the input changed while it was being read"),
            Self::Invalid(error) => out.write_str(&error.reason),
            Self::TypeMismatch(mismatch) => {
                out.write_str(&mismatch.value)?;
                if !mismatch.path.is_empty() {
                    let path: Vec<&str> = mismatch.path.iter().rev().map(String::as_str).collect();
                    write!(out, " in {}", path.join("."))?;
                }
                write!(out, " does not fit the type {}", messages::one_line(&mismatch.ty.to_string(), 60))
            }
        }
    }
}

/// The state of decoding one batch. It is collected without a lock, and reported once at the end.
#[derive(Default)]
pub struct DecodeState {
    /// Whether a value that does not fit its declared type becomes null, as in ADF.
    pub mismatches_become_null: bool,
    /// How many values became null.
    pub made_null: u64,
    /// The keys that appeared more than once in one object.
    pub repeated_keys: BTreeSet<String>,
    /// The spreadsheet errors that were read as null, as pairs of column and error.
    pub error_cells: BTreeSet<(String, String)>,
}

impl DecodeState {
    pub fn report(self, stats: &StatsCollector) {
        stats.update(|stats| stats.conversions_to_null += self.made_null);
        for (column, error) in self.error_cells {
            stats.note(NoteKind::NullCells, format!("{error} in {column} was read as null"));
        }
        for key in self.repeated_keys {
            let note =
                format!("the key {} is repeated within one object; its last value was kept", messages::quoted(&key));
            stats.note(NoteKind::RepeatedKey, note);
        }
    }
}
