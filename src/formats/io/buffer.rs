//! A window onto a text that a format's splitter cuts into records, a chunk at a time.

use std::io::Read;
use std::ops::Range;
use std::sync::OnceLock;

use super::chunk::{Chunk, Records};
use super::input::{Input, Reader};
use crate::diagnostics::{Error, Fix, Result};
use crate::formats::infer::{ReadError, RecordError};
use crate::formats::{Chunks, MAX_RECORD_BYTES};

/// Records that lie in one buffer.
#[derive(Default)]
pub struct RecordBuffer {
    pub bytes: Vec<u8>,
    pub records: Vec<Range<usize>>,
    /// The line on which the buffer starts, and the byte that ends one.
    pub start: (u64, u8),
    /// Each record's line, counted only when one is asked for.
    pub lines: OnceLock<Vec<u64>>,
    pub is_utf8: OnceLock<bool>,
}

pub fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr::memchr_iter(byte, bytes).count() as u64
}

pub fn broken_text() -> ReadError {
    let reason =
        "some bytes here are not text in the encoding that the file is read in; if it is not damaged, set encoding";
    ReadError::new(reason, [Fix::new("Read it as Windows-1252", "encoding", "windows-1252")])
}

impl RecordBuffer {
    #[inline]
    pub fn text(&self, record: usize) -> Result<&str, RecordError> {
        let range = self.records[record].clone();
        if *self.is_utf8.get_or_init(|| simdutf8::basic::from_utf8(&self.bytes).is_ok()) {
            // SAFETY: the whole buffer was checked just above, and nothing changes it once it is read.
            return Ok(&unsafe { std::str::from_utf8_unchecked(&self.bytes) }[range]);
        }
        simdutf8::basic::from_utf8(&self.bytes[range]).map_err(|_| broken_text().into())
    }

    pub fn locate(&self, record: usize) -> (u64, String) {
        let lines = self.lines.get_or_init(|| {
            let ((mut line, line_end), mut place) = (self.start, 0);
            let next = |record: &Range<usize>| {
                line += count(line_end, &self.bytes[std::mem::replace(&mut place, record.start)..record.start]);
                line
            };
            self.records.iter().map(next).collect()
        });
        (lines[record], String::from_utf8_lossy(&self.bytes[self.records[record].clone()]).into_owned())
    }
}

pub trait Splitter: Send + 'static {
    /// Takes every whole record from the feed. What is left comes again with more behind it, unless the feed has ended.
    fn split(&mut self, feed: &mut ReadBuffer) -> Result<()>;

    fn records(&mut self, texts: RecordBuffer) -> Box<dyn Records>;
}

pub struct ReadBuffer {
    pub input: Input,
    pub ended: bool,
    /// The byte that ends a line: `\n`, or `\r` in a file that has only those.
    pub line_end: u8,
    reader: Reader,
    texts: RecordBuffer,
    place: usize,
    /// Of the window's first byte.
    line: u64,
}

impl ReadBuffer {
    pub fn new(input: Input, reader: Reader) -> Self {
        Self { input, ended: false, line_end: b'\n', reader, texts: RecordBuffer::default(), place: 0, line: 1 }
    }

    /// For a reader that has passed over some lines.
    pub fn starting_at(self, line: u64) -> Self {
        Self { line, ..self }
    }

    pub fn rest(&self) -> &[u8] {
        &self.texts.bytes[self.place..]
    }

    pub fn advance(&mut self, count: usize) {
        self.place += count;
    }

    /// Takes the next `length` bytes as a record.
    pub fn take(&mut self, length: usize) {
        self.texts.records.push(self.place..self.place + length);
        self.advance(length);
    }

    /// The window, how much of it has been passed, and the records taken from it.
    pub fn window(&self) -> (&[u8], usize, &[Range<usize>]) {
        (&self.texts.bytes, self.place, &self.texts.records)
    }

    /// An error that ends the file's reading, `offset` bytes into the rest.
    pub fn error(&self, offset: usize, reason: impl std::fmt::Display) -> Error {
        self.error_in_window(self.place + offset, reason)
    }

    pub fn error_in_window(&self, place: usize, reason: impl std::fmt::Display) -> Error {
        self.input.error_at(self.line_at(place), reason)
    }

    /// The number of the line that the rest starts on.
    pub fn line(&self) -> u64 {
        self.line_at(self.place)
    }

    fn line_at(&self, place: usize) -> u64 {
        self.line + count(self.line_end, &self.texts.bytes[..place.min(self.texts.bytes.len())])
    }

    fn refill(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        if bytes.len() > MAX_RECORD_BYTES {
            let reason = "one record is larger than 1 GB. If the rows are inside one document, set records";
            return Err(self.error(0, reason));
        }
        // Doubling keeps the work on a record of many chunks in proportion to its size.
        let wanted = self.input.chunk_bytes.max(bytes.len()).min(MAX_RECORD_BYTES + 1 - bytes.len());
        bytes.reserve(wanted.min(self.input.file.bytes as usize));
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
        self.ended = read.map_err(|error| self.input.file.unreadable(error))? < wanted;
        self.texts.bytes = bytes;
        Ok(())
    }

    /// The last chunk may have no records: a header alone still gives columns.
    pub fn chunks(mut self, mut splitter: impl Splitter) -> Chunks {
        let mut left_over = Some(Vec::new());
        Box::new(std::iter::from_fn(move || {
            loop {
                if let Err(error) = self.refill(left_over.take()?).and_then(|()| splitter.split(&mut self)) {
                    return Some(Err(error));
                }
                left_over = (!self.ended).then(|| {
                    let mut next = Vec::with_capacity(self.rest().len() + self.input.chunk_bytes);
                    next.extend_from_slice(self.rest());
                    next
                });
                let (mut texts, size) = (std::mem::take(&mut self.texts), std::mem::take(&mut self.place));
                texts.bytes.truncate(size);
                texts.start = (self.line, self.line_end);
                self.line += count(self.line_end, &texts.bytes);
                if self.ended || !texts.records.is_empty() {
                    return Some(Ok(Chunk::of_records(&self.input, size, splitter.records(texts))));
                }
            }
        }))
    }
}
