//! The way down to `records` in JSON or XML, and what to say if it leads nowhere.

use indexmap::IndexSet;

use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Fix, Result, messages};
use crate::formats::io::input::Input;

pub struct Search {
    pub path: Vec<String>,
    /// How many of the path's names have been found.
    reached: usize,
    /// The names seen where the next one should have been.
    instead: IndexSet<String>,
}

impl Search {
    pub fn new(path: &[String]) -> Self {
        Self { path: path.to_vec(), reached: 0, instead: IndexSet::new() }
    }

    /// Takes note of a name seen below the first `step` names, and of whether it is the next one.
    pub fn record(&mut self, step: usize, name: &str, is_next: bool) {
        const MAX_REMEMBERED: usize = 200;
        if step == self.reached && is_next {
            self.reached += 1;
            self.instead.clear();
        } else if step == self.reached && self.instead.len() < MAX_REMEMBERED {
            self.instead.insert(name.to_owned());
        }
    }

    /// For the next document.
    pub fn restart(&mut self) {
        self.reached = 0;
        self.instead.clear();
    }

    pub fn is_found(&self) -> bool {
        self.reached >= self.path.len()
    }

    /// What would hold the records was found, with nothing in it.
    pub fn lacks_only_the_last(&self) -> bool {
        self.reached + 1 == self.path.len() && self.instead.is_empty()
    }

    /// Reports a document without the path. That stops the reading unless it is allowed.
    pub fn missing(&self, input: &Input, what: &str, line: impl FnOnce() -> u64) -> Result<()> {
        let reason = match self.path.get(self.reached) {
            Some(name) => messages::unknown(what, name, self.instead.iter().map(String::as_str)),
            None => format!("{} holds a single value, where the records should be", self.path.join(".")),
        };
        if input.options.allow_empty {
            if !self.instead.is_empty() {
                input.note(NoteKind::NoRecords, reason);
            }
            return Ok(());
        }
        let fix = Fix::new("Take such a document as having no rows", "allow_empty", true);
        Err(input.error_at(line(), reason).in_setting("records").with_fixes([fix]))
    }
}
