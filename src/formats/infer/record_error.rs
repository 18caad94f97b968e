//! What can be wrong with one record, and what decoding has to report.

use std::collections::BTreeSet;
use std::fmt;

use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Fix, messages};
use crate::value::Type;

#[derive(Debug)]
pub enum RecordError {
    /// The record is sound, but the layout came from a sample that had nothing like it.
    Surprise,
    Broken(Box<str>),
    Doubtful(Box<Doubt>),
    Misfit(Box<TypeMismatch>),
}

/// Input that can be read in more than one way, or only with a setting.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub reason: String,
    pub fixes: Vec<Fix>,
}

impl Doubt {
    pub fn new(reason: impl Into<String>, fixes: impl Into<Vec<Fix>>) -> Self {
        Self { reason: reason.into(), fixes: fixes.into() }
    }
}

impl From<Doubt> for RecordError {
    fn from(doubt: Doubt) -> Self {
        Self::Doubtful(Box::new(doubt))
    }
}

/// A value that does not fit its declared type.
#[derive(Debug)]
pub struct TypeMismatch {
    /// Innermost first.
    path: Vec<String>,
    value: String,
    ty: Type,
}

impl RecordError {
    pub fn broken(reason: impl Into<Box<str>>) -> Self {
        Self::Broken(reason.into())
    }

    pub fn misfit(value: &str, ty: Type) -> Self {
        Self::Misfit(Box::new(TypeMismatch { path: vec![], value: messages::quoted(value), ty }))
    }

    /// The settings that would have the record read.
    pub fn fixes(&self) -> Vec<Fix> {
        match self {
            Self::Doubtful(doubt) => doubt.fixes.clone(),
            Self::Misfit(_) => vec![Fix::new("Read such values as null", "on_error", "null")],
            Self::Surprise | Self::Broken(_) => vec![],
        }
    }

    pub fn in_field(mut self, name: &str) -> Self {
        if let Self::Misfit(misfit) = &mut self {
            misfit.path.push(name.to_owned());
        }
        self
    }
}

impl fmt::Display for RecordError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Surprise => out.write_str("the input changed while it was being read"),
            Self::Broken(reason) => out.write_str(reason),
            Self::Doubtful(doubt) => out.write_str(&doubt.reason),
            Self::Misfit(misfit) => {
                let path: Vec<&str> = misfit.path.iter().rev().map(String::as_str).collect();
                let place = if path.is_empty() { String::new() } else { format!(" in {}", path.join(".")) };
                write!(
                    out,
                    "{}{place} does not fit the type {}",
                    misfit.value,
                    messages::one_line(&misfit.ty.to_string(), 60)
                )
            }
        }
    }
}

#[derive(Default)]
pub struct Decoding {
    /// A value that does not fit its declared type becomes null, as in ADF.
    pub misfits_become_null: bool,
    pub made_null: u64,
    pub repeated_keys: BTreeSet<String>,
    /// For each column, the errors in its cells that were read as null.
    pub error_cells: BTreeSet<(String, String)>,
}

impl Decoding {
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
