//! Recognizes a JSON document that is too large to read as one row, and finds the records in it.
//!
//! Only the head of the file is read. The search descends into whichever member takes up most of the head.

use jiter::Jiter;

use super::cursor::value_length;
use super::{Dialect, brackets, strict_text};
use crate::formats::io::input::Input;
use crate::formats::{RecordsPath, extension};

/// A document is large if it does not end within this many chunks.
const HEAD_CHUNKS: usize = 8;
/// An object without a dominant member is keyed by data, such as ids, if the head has this many of its keys.
const MIN_KEYS: usize = 50;
/// Each level scans the head again, so the search stops here.
const MAX_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
pub struct LargeDocument {
    /// The path to the array or the keyed object that makes up most of the document, if there is one.
    pub records: Option<RecordsPath>,
    /// Whether that path leads through the elements of another array inside the document.
    crosses_array: bool,
}

impl LargeDocument {
    /// Returns `None` if the rows at the start of the file are small, or if it cannot be read.
    pub fn find(input: &Input) -> Option<Self> {
        let head_bytes = HEAD_CHUNKS * input.chunk_bytes;
        let is_compressed = extension(&input.file.path).1.is_some();
        if !is_compressed && input.file.bytes < head_bytes as u64 {
            return None;
        }
        // One chunk is enough to rule out the usual files, of many small rows.
        let (start, text) = input.head(strict_text(input).ok()?, input.chunk_bytes).ok()?;
        large_row(&start)?;
        let (head, _) = input.head(text, head_bytes).ok()?;
        if head.len() < head_bytes { None } else { Self::in_head(&head) }
    }

    fn in_head(head: &[u8]) -> Option<Self> {
        let (index, row) = large_row(head)?;
        let mut document = Self { records: None, crosses_array: false };
        if index == 0 && row.starts_with(b"{") {
            let mut search = Descent { min_bytes: head.len() / 4, names: vec![], crosses_array: false };
            let is_in_array = head.trim_ascii_start().starts_with(b"[");
            document.records = search.in_object(row, is_in_array, 0);
            document.crosses_array = search.crosses_array;
        }
        Some(document)
    }

    /// Returns the path of the dominant array, if the document can be cut into small pieces along it.
    pub fn array_of_pieces(&self) -> Option<&[String]> {
        let records = self.records.as_ref()?;
        (!records.entries && !self.crosses_array).then_some(&records.names)
    }

    /// Returns whether the bulk of the document lies inside a single one of the records at `path`.
    pub fn is_in_one_record(&self, path: &[String]) -> bool {
        let Some(records) = &self.records else { return false };
        records.names.starts_with(path) && (records.entries || records.names.len() > path.len())
    }
}

/// Returns the index and the text of the row that starts in the first half of the head and does not end in it. The rows
/// are the elements of a top-level array, or else the documents.
fn large_row(head: &[u8]) -> Option<(usize, &[u8])> {
    let text = head.trim_ascii_start();
    let rows = Members { rest: text.strip_prefix(b"[").unwrap_or(text), has_keys: false };
    let (index, last) = rows.enumerate().last()?;
    let is_large = !last.is_complete && is_container(last.value) && last.value.len() > head.len() / 2;
    is_large.then_some((index, last.value))
}

fn is_container(value: &[u8]) -> bool {
    matches!(value, [b'[' | b'{', ..])
}

/// The search from the document down to its records.
struct Descent {
    /// A member of this size dominates its object.
    min_bytes: usize,
    names: Vec<String>,
    crosses_array: bool,
}

impl Descent {
    /// `is_in_array` says that the object is an element, which may well be a record itself, such as a GeoJSON feature
    /// with many coordinates. Only an array of objects is then taken for the records.
    fn in_object(&mut self, object: &[u8], is_in_array: bool, depth: usize) -> Option<RecordsPath> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut keys = 0;
        let mut dominant: Option<Member> = None;
        for member in (Members { rest: &object[1..], has_keys: true }) {
            keys += 1;
            // The member that runs past the head may be of any size, so it wins over those that end in it.
            let is_largest = dominant.as_ref().is_none_or(|other| member.value.len() > other.value.len());
            if member.value.len() >= self.min_bytes && (is_largest || !member.is_complete) {
                dominant = Some(member);
            }
        }
        let Some(member) = dominant else {
            return (keys >= MIN_KEYS).then(|| RecordsPath { names: self.names.clone(), entries: true });
        };
        self.names.push(Jiter::new(member.key).next_str().ok()?.to_owned());
        match member.value {
            [b'{', ..] => self.in_object(member.value, is_in_array, depth + 1),
            [b'[', elements @ ..] => self.in_array(elements, is_in_array, depth + 1),
            _ => None,
        }
    }

    fn in_array(&mut self, elements: &[u8], is_in_array: bool, depth: usize) -> Option<RecordsPath> {
        let this_array = RecordsPath { names: self.names.clone(), entries: false };
        let first = Members { rest: elements, has_keys: false }.next()?;
        if !first.value.starts_with(b"{") {
            return if is_in_array { None } else { Some(this_array) };
        }
        if !first.is_complete
            && let Some(inner) = self.in_object(first.value, true, depth + 1)
            // No path leads to the entries of an element, since `array.*` means the elements themselves.
            && inner.names != this_array.names
        {
            self.crosses_array = true;
            return Some(inner);
        }
        Some(this_array)
    }
}

/// An entry of an object or an element of an array, as far as the head has it.
struct Member<'a> {
    /// The key as it is written, with its quotes. It is empty in an array.
    key: &'a [u8],
    value: &'a [u8],
    is_complete: bool,
}

/// Iterates over the members of an array or an object. It ends at the closing bracket, the end of the head or anything
/// unexpected: the reader reports syntax errors.
struct Members<'a> {
    rest: &'a [u8],
    has_keys: bool,
}

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    fn next(&mut self) -> Option<Member<'a>> {
        let dialect = Dialect::json(true);
        let text = self.rest.trim_ascii_start();
        let mut text = text.strip_prefix(b",").unwrap_or(text).trim_ascii_start();
        let mut key: &[u8] = &[];
        if self.has_keys {
            key = &text[..value_length(text, dialect, 0).ok()?];
            text = text[key.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        }
        let length =
            if is_container(text) { brackets::length(text) } else { Some(value_length(text, dialect, 0).ok()?) };
        let (value, rest) = text.split_at(length.unwrap_or(text.len()));
        self.rest = rest;
        Some(Member { key, value, is_complete: length.is_some() })
    }
}

#[cfg(test)]
mod tests {
    use super::LargeDocument;

    /// Expands the placeholders, and describes what is found in the first 4,000 bytes.
    fn found(template: &str) -> String {
        let rows = |count| vec![r#"{"id": 1, "tags": ["]", "\"}"]}"#; count].join(",\n");
        let entries: Vec<String> = (0..500).map(|id| format!(r#""{id}": {{"n": [{id}]}}"#)).collect();
        let text = template
            .replace("MANY", &rows(500))
            .replace("SOME", &rows(70))
            .replace("ENTRIES", &entries.join(","))
            .replace("POINTS", &["[4.9, 52.4]"; 500].join(","));
        match LargeDocument::in_head(&text.as_bytes()[..4000]) {
            None => "small rows".into(),
            Some(document) => document.records.map_or("no records".into(), |path| path.to_string()),
        }
    }

    #[test]
    fn the_dominant_array_or_keyed_object_is_found() {
        let cases = [
            (r#"{"meta": {"tags": [1]}, "data": [MANY]}"#, "data"),
            (r#" { "data" : [ MANY ], "meta": 1}"#, "data"),
            (r#"{"result": {"ok": true, "line items": [MANY]}}"#, "result.{line items}"),
            (r#"{"included": [SOME], "data": [MANY]}"#, "data"),
            (r#"{"first": [MANY], "second": [MANY]}"#, "first"),
            (r#"[{"meta": 1, "data": [MANY]}]"#, "data"),
            (r#"{"pages": [{"rows": [MANY]}, {"rows": []}]}"#, "pages.rows"),
            (r#"{"features": [{"geometry": {"coordinates": [POINTS]}}]}"#, "features"),
            (r#"{"points": [POINTS]}"#, "points"),
            (r#"{ENTRIES}"#, "*"),
            (r#"{"pages": [{ENTRIES}]}"#, "pages"),
            (r#"{"users": {ENTRIES}}"#, "users.*"),
            (r#"[{"id": 1, "points": [POINTS]}]"#, "no records"),
            (r#"[{"page": 1}, [MANY]]"#, "no records"),
            (r#"[MANY]"#, "small rows"),
            (r#"MANY"#, "small rows"),
        ];
        for (template, expected) in cases {
            assert_eq!(found(template), expected, "{template}");
        }
    }
}
