//! What a node has to report, gathered from whichever threads do its work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub struct StatsCollector(Arc<Mutex<NodeStats>>);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NodeStats {
    pub rejected: u64,
    pub conversions_to_null: u64,
    /// How many texts were written with an apostrophe, so that a spreadsheet does not run them.
    pub guarded_formulas: u64,
    /// The nulls that functions made of values that were not null. Those of conversions are in the count above too.
    #[serde(serialize_with = "nulls_in_order")]
    pub nulls_made: BTreeMap<NullSource, u64>,
    /// For each array that was unrolled, how many times it was empty, null or missing.
    pub without_elements: BTreeMap<String, u64>,
    /// How many rows did what: "had no match", "to delete".
    pub counts: BTreeMap<String, u64>,
    /// For each assertion, how many rows failed it.
    pub failures: BTreeMap<String, u64>,
    /// The encoding that was guessed for each file that is not UTF-8, by the file's display name.
    #[serde(skip)]
    pub guessed_encodings: BTreeMap<String, &'static encoding_rs::Encoding>,
    #[serde(serialize_with = "notes_in_order")]
    notes: BTreeMap<NoteKind, Vec<String>>,
}

/// Where and why nulls were made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NullSource {
    /// The column that was being computed. A condition has none.
    pub column: Option<String>,
    pub cause: NullCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NullCause {
    Conversion,
    DivisionByZero,
    /// Such as the root of -1, or the variance of a sample of one.
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Encoding,
    UnreadFile,
    UnreadSheet,
    PartialReply,
    NoRecords,
    SkippedTitle,
    SkippedRows,
    PaddedRows,
    EmptyRows,
    NoHeader,
    MergedCells,
    MergedShape,
    SiblingOrder,
    MissingColumn,
    NullCells,
    Dialect,
    RepeatedKey,
    UnreadValues,
    EmptyText,
    NestedAsText,
    RepeatedValue,
    NotCarriedOut,
    EarlierFiles,
    ChangedOwner,
}

/// Ten thousand files with the same oddity must not bury the rest of the report.
const MAX_NOTES_OF_A_KIND: usize = 50;

impl NodeStats {
    pub fn notes(&self) -> impl Iterator<Item = (NoteKind, &str)> {
        self.notes.iter().flat_map(|(kind, notes)| notes.iter().map(|note| (*kind, note.as_str())))
    }
}

fn notes_in_order<S: serde::Serializer>(notes: &BTreeMap<NoteKind, Vec<String>>, out: S) -> Result<S::Ok, S::Error> {
    let each = notes.iter().flat_map(|(kind, notes)| notes.iter().map(move |note| (kind, note)));
    out.collect_seq(each.map(|(kind, text)| serde_json::json!({ "kind": kind, "text": text })))
}

fn nulls_in_order<S: serde::Serializer>(nulls: &BTreeMap<NullSource, u64>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(
        nulls.iter().map(
            |(source, count)| serde_json::json!({ "column": source.column, "cause": source.cause, "count": count }),
        ),
    )
}

impl StatsCollector {
    pub fn update<T>(&self, change: impl FnOnce(&mut NodeStats) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Notes are kept sorted, so that the report does not depend on which thread came first.
    pub fn note(&self, kind: NoteKind, text: String) {
        self.update(|stats| {
            let notes = stats.notes.entry(kind).or_default();
            if let Err(place) = notes.binary_search(&text) {
                notes.insert(place, text);
                notes.truncate(MAX_NOTES_OF_A_KIND);
            }
        });
    }

    pub fn count(&self, label: &str, rows: usize) {
        if rows > 0 {
            self.update(|stats| *stats.counts.entry(label.to_owned()).or_default() += rows as u64);
        }
    }

    pub fn count_nulls(&self, column: Option<&str>, cause: NullCause, count: usize) {
        if count == 0 {
            return;
        }
        let source = NullSource { column: column.map(str::to_owned), cause };
        self.update(|stats| {
            *stats.nulls_made.entry(source).or_default() += count as u64;
            if cause == NullCause::Conversion {
                stats.conversions_to_null += count as u64;
            }
        });
    }

    pub fn add_notes(&self, from: &NodeStats) {
        from.notes().for_each(|(kind, text)| self.note(kind, text.to_owned()));
    }

    pub fn snapshot(&self) -> NodeStats {
        self.update(|stats| stats.clone())
    }
}
