//! The flows that do not give the same rows after an export, which `tests/exceptions` lists by name.
//!
//! An entry is a line `=== title` and a line `outcome: reason`. The outcome is `refused`, `stops` or `differs`, and the
//! reason must be part of what the export or the run said. An entry that is not needed fails the test.

use std::collections::BTreeMap;

use crate::project::repository;

/// What became of an exported flow, and what was said about it.
pub enum Outcome {
    Same,
    Refused(String),
    Stops(String),
    Differs(String),
}

pub struct Exceptions {
    file: String,
    /// The outcome and the reason, by title.
    listed: BTreeMap<String, (String, String)>,
    failures: Vec<String>,
}

impl Exceptions {
    pub fn read(name: &str) -> Self {
        let file = format!("tests/exceptions/{name}.txt");
        let text = std::fs::read_to_string(repository().join(&file)).unwrap();
        let mut listed = BTreeMap::new();
        for entry in format!("\n{text}").split("\n=== ").skip(1) {
            let (title, line) = entry.trim().split_once('\n').expect(entry);
            let (outcome, reason) = line.split_once(": ").expect(entry);
            assert!(listed.insert(title.into(), (outcome.into(), reason.into())).is_none(), "{title} is listed twice");
        }
        Self { file, listed, failures: vec![] }
    }

    /// For a test that exports and runs nothing.
    pub fn keep_refusals(&mut self) {
        self.listed.retain(|_, (outcome, _)| outcome == "refused");
    }

    pub fn record(&mut self, title: &str, outcome: Outcome) {
        let listed = self.listed.remove(title);
        let (word, message) = match outcome {
            Outcome::Same if listed.is_none() => return,
            Outcome::Same => return self.failures.push(format!("=== {title}\nneeds no exception")),
            Outcome::Refused(message) => ("refused", message),
            Outcome::Stops(message) => ("stops", message),
            Outcome::Differs(message) => ("differs", message),
        };
        if !listed.is_some_and(|(outcome, reason)| outcome == word && message.contains(&reason)) {
            self.failures.push(format!("=== {title}\n{word}: {}", message.trim()));
        }
    }

    #[track_caller]
    pub fn finish(mut self) {
        self.failures.extend(self.listed.keys().map(|title| format!("=== {title}\nis no flow of this test")));
        assert!(self.failures.is_empty(), "not as {} says:\n{}", self.file, self.failures.join("\n\n"));
    }
}
