//! A sliding window over a text, from which a format's splitter takes records, one chunk at a time.

use std::io::Read;
use std::ops::Range;
use std::sync::OnceLock;

use super::chunk::{Chunk, Records};
use super::input::{Input, Reader};
use crate::diagnostics::{Error, Fix, Result};
use crate::formats::infer::{ReadError, RecordError};
use crate::formats::keys;
use crate::formats::{Chunks, MAX_RECORD_BYTES};

/// The texts of some records, as ranges of one buffer.
#[derive(Default)]
pub struct RecordBuffer {
    pub bytes: Vec<u8>,
    pub records: Vec<Range<usize>>,
    /// The number of the line on which `bytes` start.
    first_line: u64,
    line_end: u8,
    /// The line of each record. Most reads never ask, so they are counted on demand.
    lines: OnceLock<Vec<u64>>,
    is_utf8: OnceLock<bool>,
}

pub fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr::memchr_iter(byte, bytes).count() as u64
}

/// Returns the error for bytes that are not valid in the file's encoding.
pub fn encoding_error() -> ReadError {
    let reason =
        "some bytes here are not text in the encoding that the file is read in; if it is not damaged, set `encoding`";
    ReadError::new(reason, [Fix::new("Read it as Windows-1252", keys::ENCODING, "windows-1252")])
}

impl RecordBuffer {
    /// Adds a record that is made of `parts` and starts on `line` of its file, to a buffer that is filled only this way.
    pub fn push(&mut self, parts: &[&[u8]], line: u64) {
        let start = self.bytes.len();
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
        self.records.push(start..self.bytes.len());
        match self.lines.get_mut() {
            Some(lines) => lines.push(line),
            None => self.lines = vec![line].into(),
        }
    }

    pub fn record_bytes(&self, record: usize) -> &[u8] {
        &self.bytes[self.records[record].clone()]
    }

    /// Returns the whole buffer, if it is valid UTF-8. That is checked once.
    #[inline]
    #[expect(unsafe_code)]
    pub fn whole_text(&self) -> Option<&str> {
        let is_utf8 = *self.is_utf8.get_or_init(|| simdutf8::basic::from_utf8(&self.bytes).is_ok());
        // SAFETY: the whole buffer was checked just above, and nothing changes it once it is read.
        is_utf8.then(|| unsafe { std::str::from_utf8_unchecked(&self.bytes) })
    }

    /// Returns a record's text. It is validated by itself only if the whole buffer is not valid.
    #[inline]
    pub fn text(&self, record: usize) -> Result<&str, RecordError> {
        let range = self.records[record].clone();
        if let Some(text) = self.whole_text() {
            return Ok(&text[range]);
        }
        simdutf8::basic::from_utf8(&self.bytes[range]).map_err(|_| encoding_error().into())
    }

    /// Returns the number of the line on which a record starts.
    pub fn line(&self, record: usize) -> u64 {
        self.lines.get_or_init(|| self.count_lines())[record]
    }

    /// Returns a record's line and its text, for a message.
    pub fn locate(&self, record: usize) -> (u64, String) {
        (self.line(record), String::from_utf8_lossy(self.record_bytes(record)).into_owned())
    }

    fn count_lines(&self) -> Vec<u64> {
        let mut lines = Vec::with_capacity(self.records.len());
        let mut line = self.first_line;
        let mut offset = 0;
        for record in &self.records {
            line += count(self.line_end, &self.bytes[offset..record.start]);
            offset = record.start;
            lines.push(line);
        }
        lines
    }
}

/// Finds the boundaries of records in one format. This is the serial part of reading, so it does as little as it can.
pub trait Splitter: Send + 'static {
    /// Takes every complete record from the buffer, or stops when the buffer [is full](ReadBuffer::is_full). What it
    /// leaves comes again with more input behind it, unless the input has ended.
    fn split(&mut self, buffer: &mut ReadBuffer) -> Result<()>;

    /// Wraps the records that were taken, so that any thread can decode them.
    fn records(&mut self, texts: RecordBuffer) -> Box<dyn Records>;
}

/// The window: the part of the input that is in memory, and how far a splitter has come in it.
pub struct ReadBuffer {
    pub input: Input,
    /// Whether the window reaches the end of the input.
    pub ended: bool,
    /// The byte that ends a line: `\n`, or `\r` in a file that has only those.
    pub line_end: u8,
    reader: Reader,
    /// The bytes of the window, and the records taken from them.
    window: RecordBuffer,
    /// How many bytes of the window have been consumed.
    offset: usize,
    /// The number of the line on which the window starts.
    line: u64,
    /// How many more records the limit allows.
    remaining: usize,
    /// Whether the last thing taken was a fragment that leaves its record unfinished.
    is_inside_record: bool,
    /// Why the input stops short after this window.
    read_error: Option<Error>,
}

impl ReadBuffer {
    pub fn new(input: Input, reader: Reader) -> Self {
        Self {
            remaining: input.limit.unwrap_or(usize::MAX),
            input,
            ended: false,
            line_end: b'\n',
            reader,
            window: RecordBuffer::default(),
            offset: 0,
            line: 1,
            is_inside_record: false,
            read_error: None,
        }
    }

    /// Sets the number of the first line, for a reader that has skipped some.
    pub fn starting_at(self, line: u64) -> Self {
        Self { line, ..self }
    }

    /// Returns the whole window, including what has been consumed.
    pub fn window(&self) -> &[u8] {
        &self.window.bytes
    }

    /// Returns how many bytes of the window have been consumed.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns the part of the window that has not been consumed.
    pub fn rest(&self) -> &[u8] {
        &self.window.bytes[self.offset..]
    }

    /// Returns the records taken from this window so far.
    pub fn taken(&self) -> &[Range<usize>] {
        &self.window.records
    }

    /// Returns whether the limit has been reached.
    pub fn is_full(&self) -> bool {
        self.remaining == 0
    }

    pub fn advance(&mut self, count: usize) {
        self.offset += count;
    }

    /// Takes the next `length` bytes as a record. Past the limit, it only skips them.
    #[inline]
    pub fn take(&mut self, length: usize) {
        if !self.is_full() {
            self.window.records.push(self.offset..self.offset + length);
            self.remaining -= 1;
        }
        self.advance(length);
    }

    /// Takes the records that `find` pushes, as ranges of the window. It gets the window and the most that it may push.
    pub fn take_found<R>(&mut self, find: impl FnOnce(&[u8], usize, &mut Vec<Range<usize>>) -> R) -> R {
        let RecordBuffer { bytes, records, .. } = &mut self.window;
        let count = records.len();
        let result = find(bytes, self.remaining, records);
        self.remaining -= records.len() - count;
        result
    }

    /// Takes a consumed range of the window as one fragment of a record. Only the last one counts towards the limit.
    pub fn take_fragment(&mut self, range: Range<usize>, is_last: bool) {
        self.window.records.push(range);
        self.remaining -= usize::from(is_last);
        self.is_inside_record = !is_last;
    }

    /// Returns an error that ends the reading of the file, located `offset` bytes into the rest.
    pub fn error(&self, offset: usize, reason: impl std::fmt::Display) -> Error {
        self.error_in_window(self.offset + offset, reason)
    }

    /// Returns an error that ends the reading of the file, located `offset` bytes into the window.
    pub fn error_in_window(&self, offset: usize, reason: impl std::fmt::Display) -> Error {
        self.input.error_at(self.line_at(offset), reason)
    }

    /// Returns the number of the line on which the rest starts.
    pub fn line(&self) -> u64 {
        self.line_at(self.offset)
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.line + count(self.line_end, &self.window()[..offset.min(self.window().len())])
    }

    /// Reads more input into the window, and has the splitter take what it can.
    pub fn fill_and_split(&mut self, splitter: &mut impl Splitter) -> Result<()> {
        self.fill()?;
        splitter.split(self)?;
        self.read_error.take().map_or(Ok(()), Err)
    }

    fn fill(&mut self) -> Result<()> {
        let held = self.window.bytes.len();
        if held > MAX_RECORD_BYTES {
            let error = self.error(0, "one record is larger than 1 GB");
            return Err(error.with_hint("If the rows are inside one document, set `records`"));
        }
        // Doubling the window keeps the work on a record of many chunks linear in its size.
        let wanted = self.input.chunk_bytes.max(held).min(MAX_RECORD_BYTES + 1 - held);
        self.window.bytes.reserve(wanted.min(self.input.file.bytes as usize));
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.window.bytes);
        if read.map_err(|error| self.input.file.unreadable(error))? < wanted {
            self.read_error = self.input.read_error();
            self.ended = self.read_error.is_none();
        }
        Ok(())
    }

    /// Slides the window past what has been consumed, and returns that part with its records.
    pub fn slide(&mut self) -> RecordBuffer {
        let mut next = RecordBuffer::default();
        if !self.ended {
            next.bytes.reserve(self.rest().len() + self.input.chunk_bytes);
            next.bytes.extend_from_slice(self.rest());
            next.records.reserve(self.taken().len() * 9 / 8);
        }
        let mut consumed = std::mem::replace(&mut self.window, next);
        consumed.bytes.truncate(std::mem::take(&mut self.offset));
        consumed.first_line = self.line;
        consumed.line_end = self.line_end;
        self.line += count(self.line_end, &consumed.bytes);
        consumed
    }

    /// Returns a chunk for each window that has records. The last chunk may have none, since a header alone still
    /// gives columns.
    pub fn chunks(mut self, mut splitter: impl Splitter) -> Chunks {
        let mut is_done = false;
        let mut last_error = None;
        Box::new(std::iter::from_fn(move || {
            while !is_done {
                let continues = self.is_inside_record;
                let outcome = self.fill_and_split(&mut splitter);
                is_done = outcome.is_err() || self.ended || self.is_full();
                // An error past the limit does not count. Under a limit, the records before an error come first.
                if !self.is_full() {
                    last_error = outcome.err();
                }
                if last_error.is_some() && (self.input.limit.is_none() || self.taken().is_empty()) {
                    break;
                }
                let texts = self.slide();
                if is_done || !texts.records.is_empty() {
                    let size = texts.bytes.len();
                    return Some(Ok(
                        Chunk::of_records(&self.input, size, splitter.records(texts)).continuing(continues)
                    ));
                }
            }
            last_error.take().map(Err)
        }))
    }
}
