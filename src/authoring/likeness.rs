//! Decides whether two files, sheets or members hold one kind of table, and so belong in one source.

use std::collections::HashSet;

use crate::formats::aliases::folded;
use crate::value::words::identified_by;

/// A table's column names, without their case and the spaces around them.
#[derive(Default)]
pub struct ColumnSet(HashSet<String>);

impl ColumnSet {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(folded).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&folded(name))
    }

    /// Whether more than half of each table's columns are shared, or one of two columns seems to have been renamed.
    /// A summary with a few of a table's columns is not like it, and nor is a table that shares only an id.
    pub fn is_like(&self, other: &Self) -> bool {
        let shared: Vec<&String> = self.0.intersection(&other.0).collect();
        match (shared.as_slice(), self.0.len(), other.0.len()) {
            ([name], 2, 2) => identified_by(name).is_none(),
            (_, own, others) => shared.len() * 2 > own.max(others),
        }
    }
}
