//! What can be wrong with one record, and what decoding has to report.

use std::collections::BTreeSet;
use std::fmt;

use crate::tally::{NoteKind, Tally};
use crate::value::Type;
use crate::words;

#[derive(Debug)]
pub enum Fault {
    /// The record is sound, but the layout came from a sample that had nothing like it.
    Surprise,
    Broken(Box<str>),
    Misfit(Box<Misfit>),
}

/// A value that does not fit its declared type.
#[derive(Debug)]
pub struct Misfit {
    /// Innermost first.
    path: Vec<String>,
    value: String,
    ty: Type,
}

impl Fault {
    pub fn broken(reason: impl Into<Box<str>>) -> Self {
        Self::Broken(reason.into())
    }

    pub fn misfit(value: &str, ty: Type) -> Self {
        Self::Misfit(Box::new(Misfit { path: vec![], value: words::quoted(value), ty }))
    }

    pub fn in_field(mut self, name: &str) -> Self {
        if let Self::Misfit(misfit) = &mut self {
            misfit.path.push(name.to_owned());
        }
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Surprise => out.write_str("the input changed while it was being read"),
            Self::Broken(reason) => out.write_str(reason),
            Self::Misfit(misfit) => {
                let path: Vec<&str> = misfit.path.iter().rev().map(String::as_str).collect();
                let place = if path.is_empty() { String::new() } else { format!(" in {}", path.join(".")) };
                write!(
                    out,
                    "{}{place} does not fit the type {}",
                    misfit.value,
                    words::one_line(&misfit.ty.to_string(), 60)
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
}

impl Decoding {
    pub fn report(self, tally: &Tally) {
        tally.update(|findings| findings.conversions_to_null += self.made_null);
        for key in self.repeated_keys {
            let note =
                format!("the key {} is repeated within one object; its last value was kept", words::quoted(&key));
            tally.note(NoteKind::RepeatedKey, note);
        }
    }
}
