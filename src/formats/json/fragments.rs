//! Cuts a large JSON record into fragments, one for each window, and makes each of them a valid document.
//!
//! `{"a": [1, 2, 3], "b": 4}` cut after the 2 gives `{"a": [1, 2]}` and `{"a": [3], "b": 4}`.

use std::ops::Range;

use crate::formats::io::buffer::{self, ReadBuffer, RecordBuffer};

/// Follows the splitter through the containers of a large record. The splitter enters a record only if it runs past the
/// window, so only the first and the last record of a window can be fragments.
#[derive(Default)]
pub(super) struct Fragmenter {
    /// The text that opened each container that the splitter is inside: its key, if it has one, and its bracket.
    openings: Vec<Vec<u8>>,
    /// Where the current record starts in the window. It is 0 if the record began in an earlier one.
    start: usize,
    /// What has to be put before the window's first record.
    prefix: Vec<u8>,
}

impl Fragmenter {
    /// Notes that the next `length` bytes open a container.
    pub fn enter(&mut self, buffer: &ReadBuffer, length: usize) {
        if self.openings.is_empty() {
            self.start = buffer.offset();
        }
        self.openings.push(buffer.rest()[..length].to_vec());
    }

    /// Notes that a closing bracket has been consumed, and takes the last fragment if that ends the record.
    pub fn leave(&mut self, buffer: &mut ReadBuffer) {
        self.openings.pop();
        if self.openings.is_empty() {
            buffer.take_fragment(self.current(buffer), true);
        }
    }

    /// Takes what the window has of an unfinished record.
    pub fn end_window(&mut self, buffer: &mut ReadBuffer) {
        if self.openings.is_empty() {
            return;
        }
        let range = self.current(buffer);
        if !range.is_empty() {
            buffer.take_fragment(range, false);
        }
        self.start = 0;
    }

    /// Returns the text that belongs before the window's first record.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    /// Returns the consumed part of the current record, without the separators at its ends.
    fn current(&self, buffer: &ReadBuffer) -> Range<usize> {
        let is_content = |byte: &u8| *byte != b',' && !byte.is_ascii_whitespace();
        let text = &buffer.window()[self.start..buffer.offset()];
        let first = text.iter().position(is_content).unwrap_or(0);
        let end = text.iter().rposition(is_content).map_or(0, |last| last + 1);
        self.start + first..self.start + end
    }

    /// Completes the fragments among a window's records.
    pub fn complete(&mut self, texts: RecordBuffer) -> RecordBuffer {
        if self.prefix.is_empty() && self.openings.is_empty() {
            return texts;
        }
        let closer = |opening: &Vec<u8>| if opening.ends_with(b"[") { b']' } else { b'}' };
        let suffix: Vec<u8> = self.openings.iter().rev().map(closer).collect();
        let mut documents = RecordBuffer::default();
        for record in 0..texts.records.len() {
            let before: &[u8] = if record == 0 { &self.prefix } else { &[] };
            let after: &[u8] = if record + 1 == texts.records.len() { &suffix } else { &[] };
            let line = texts.line(record).saturating_sub(buffer::count(b'\n', before));
            documents.push(&[before, texts.record_bytes(record), after], line);
        }
        self.prefix = self.openings.concat();
        documents
    }
}
