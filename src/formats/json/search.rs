//! Tracks the search for the `records` path in a JSON or XML document, to explain a path that leads nowhere.

use indexmap::IndexSet;

use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, ErrorKind, Fix, Result, messages};
use crate::formats::RecordsPath;
use crate::formats::io::input::Input;
use crate::formats::keys;

pub struct PathSearch {
    pub path: Vec<String>,
    /// How many of the path's names have been found.
    matched: usize,
    /// The names that were seen where the next one should have been.
    other_names: IndexSet<String>,
}

impl PathSearch {
    pub fn new(path: &[String]) -> Self {
        Self { path: path.to_vec(), matched: 0, other_names: IndexSet::new() }
    }

    /// Notes a name that was seen below the first `step` names of the path, and whether it is the next one.
    pub fn note_name(&mut self, step: usize, name: &str, is_next: bool) {
        const MAX_OTHER_NAMES: usize = 200;
        if step != self.matched {
            return;
        }
        if is_next {
            self.matched += 1;
            self.other_names.clear();
        } else if self.other_names.len() < MAX_OTHER_NAMES {
            self.other_names.insert(name.to_owned());
        }
    }

    /// Starts again for the next document.
    pub fn restart(&mut self) {
        self.matched = 0;
        self.other_names.clear();
    }

    pub fn is_found(&self) -> bool {
        self.matched >= self.path.len()
    }

    /// Returns whether the parent of the records was found and has no children.
    pub fn found_empty_parent(&self) -> bool {
        self.matched + 1 == self.path.len() && self.other_names.is_empty()
    }

    /// Reports a document without the path, which is an error unless `allow_empty` is set. `noun` is what the format
    /// calls a step of the path.
    pub fn report_missing(&self, input: &Input, noun: &str, line: impl FnOnce() -> u64) -> Result<()> {
        let error = match self.path.get(self.matched) {
            Some(name) => Error::unknown(ErrorKind::Data, noun, name, self.other_names.iter().map(String::as_str)),
            None if self.path.is_empty() => Error::data("the document is a single value, where the records should be"),
            None => Error::data(format!("{} holds a single value, where the records should be", self.path.join("."))),
        };
        if input.options.allow_empty {
            if !self.other_names.is_empty() {
                input.note(NoteKind::NoRecords, error.text());
            }
            return Ok(());
        }
        let fix = Fix::new("Take such a document as having no rows", keys::ALLOW_EMPTY, true);
        Err(error
            .prefixed(format!("{}, line {}", input.display_name, line()))
            .in_setting(keys::RECORDS)
            .with_fixes(self.spelling_fix(input).into_iter().chain([fix])))
    }

    /// The fix for a name in the path that is nearly one that the document has.
    fn spelling_fix(&self, input: &Input) -> Option<Fix> {
        let others: Vec<&String> = self.other_names.iter().collect();
        let near = messages::nearest(self.path.get(self.matched)?, &others)?;
        let mut path = RecordsPath { names: self.path.to_vec(), entries: input.options.records_are_entries };
        path.names[self.matched] = near.to_owned();
        Some(Fix::new(format!("Read the rows in {path}"), keys::RECORDS, path.to_string()))
    }
}
