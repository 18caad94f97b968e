//! Reads one large document as many small ones, each with a slice of one array and all that surrounds that array.
//!
//! Unnesting the array gives the same rows from the pieces as from the whole. What follows the array belongs in every
//! piece, so a first pass, which only matches brackets, goes to the end for it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::split::{self, JsonSplitter};
use super::{Documents, brackets, strict_text};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::formats::Chunks;
use crate::formats::io::buffer::{self, ReadBuffer, RecordBuffer, Splitter};
use crate::formats::io::chunk::Records;
use crate::formats::io::input::Input;

/// Each piece repeats the envelope, so it may be only this many chunks long.
const MAX_ENVELOPE_CHUNKS: usize = 4;

/// Returns `None` where the file is not one large document with an array on `path` and little else.
pub(super) fn chunks(input: &Input, path: &[String], known_keys: &[BTreeMap<String, bool>]) -> Result<Option<Chunks>> {
    // The document is one record, so any limit takes all its elements.
    let unlimited = Input { limit: None, ..input.clone() };
    let envelope = match PieceEnvelope::find(unlimited.unobserved(), path, known_keys) {
        Ok(Some(envelope)) => envelope,
        Err(error) if input.limit.is_none() || error.kind == ErrorKind::SchemaMismatch => return Err(error),
        // Under a limit, the error may lie past the records that are wanted.
        Ok(None) | Err(_) => return Ok(None),
    };
    let (buffer, elements) = split::open(unlimited, &envelope.path)?;
    let pieces = buffer.chunks(PieceSplitter { elements, envelope });
    Ok(Some(Box::new(pieces.enumerate().map(|(index, chunk)| Ok(chunk?.continuing(index > 0))))))
}

/// The text of a document around the elements of one array.
#[derive(Default)]
struct PieceEnvelope {
    /// The path to the array.
    path: Vec<String>,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl PieceEnvelope {
    /// Makes the first pass. It stops as soon as it is clear that there will be no pieces.
    fn find(input: Input, path: &[String], known_keys: &[BTreeMap<String, bool>]) -> Result<Option<Self>> {
        let (head, _) = input.head(strict_text(&input)?, input.chunk_bytes)?;
        let head = head.trim_ascii_start();
        if !matches!(head, [b'{' | b'[', ..]) || brackets::length(head).is_some() {
            return Ok(None);
        }
        let max_bytes = MAX_ENVELOPE_CHUNKS * input.chunk_bytes;
        let (mut buffer, mut splitter) = split::open(input, path)?;
        splitter.stop_at_first_array();
        let mut envelope = Self::default();
        let mut has_elements = false;
        while !buffer.ended {
            buffer.fill_and_split(&mut splitter)?;
            if !splitter.has_at_most_one_array() {
                return Ok(None);
            }
            let RecordBuffer { bytes, records: elements, .. } = buffer.slide();
            let unused = unused_ranges(&mut splitter, known_keys, bytes.len())?;
            if !has_elements {
                let end = elements.first().map_or(bytes.len(), |first| first.start);
                append_without(&mut envelope.before, &bytes, 0..end, &unused);
            }
            if !elements.is_empty() {
                envelope.after.clear();
                has_elements = true;
            }
            if has_elements {
                let start = elements.last().map_or(0, |last| last.end);
                append_without(&mut envelope.after, &bytes, start..bytes.len(), &unused);
            }
            if envelope.before.len() + envelope.after.len() > max_bytes {
                return Ok(None);
            }
        }
        envelope.path = splitter.path().to_vec();
        envelope.unwrap_array();
        Ok(has_elements.then_some(envelope))
    }

    /// Removes the brackets around a document that is the only element of a top-level array.
    fn unwrap_array(&mut self) {
        if let Some(before) = self.before.trim_ascii_start().strip_prefix(b"[")
            && let Some(after) = self.after.trim_ascii_end().strip_suffix(b"]")
        {
            self.before = before.to_vec();
            self.after = after.to_vec();
        }
    }
}

/// Returns the ranges of the window that hold the content of large values which nothing reads.
fn unused_ranges(
    splitter: &mut JsonSplitter,
    known_keys: &[BTreeMap<String, bool>],
    window_length: usize,
) -> Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for sibling in splitter.take_large_siblings() {
        let Some(keys) = known_keys.get(sibling.step) else { continue };
        // Decoding would find that the schema lacks this key, but only after the whole document had been loaded.
        let is_used = keys.get(&sibling.key).ok_or_else(Error::schema_mismatch)?;
        if !is_used {
            ranges.push(sibling.start..sibling.end.unwrap_or(window_length));
        }
    }
    Ok(ranges)
}

/// Appends a range of `bytes`, except for those of the `omitted` ranges that lie in it.
fn append_without(out: &mut Vec<u8>, bytes: &[u8], range: Range<usize>, omitted: &[Range<usize>]) {
    let mut start = range.start;
    for omitted in omitted.iter().filter(|omitted| range.start <= omitted.start && omitted.end <= range.end) {
        out.extend_from_slice(&bytes[start..omitted.start]);
        start = omitted.end;
    }
    out.extend_from_slice(&bytes[start..range.end]);
}

/// Makes one piece of the elements in each window.
struct PieceSplitter {
    elements: JsonSplitter,
    envelope: PieceEnvelope,
}

impl Splitter for PieceSplitter {
    fn split(&mut self, buffer: &mut ReadBuffer) -> Result<()> {
        self.elements.split(buffer)
    }

    fn records(&mut self, elements: RecordBuffer) -> Box<dyn Records> {
        let PieceEnvelope { before, after, .. } = &self.envelope;
        let mut piece = RecordBuffer::default();
        if let Some((first, last)) = elements.records.first().zip(elements.records.last()) {
            // The piece is numbered so that an error among its elements gets its true line.
            let line = elements.line(0) - buffer::count(b'\n', before);
            piece.push(&[before, &elements.bytes[first.start..last.end], after], line);
        }
        Box::new(Documents { texts: piece, dialect: self.elements.dialect, rejects: false })
    }
}
