//! XML, one record at a time. Each record is rewritten as JSON, whose reader then does the rest.
//!
//! An attribute becomes `@name`, a repeated element becomes an array, and text beside either becomes `_value_`.
//!
//! [`parser`] can read any record, but builds it on the one thread that reads the file. [`scanner`] only checks and
//! indexes the simple ones, which are nearly all, and the workers write just the parts of them that are in use.

mod dtd;
mod element;
mod names;
mod parser;
mod records;
mod scanner;
mod tape;

use std::io::BufReader;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
pub use names::{Prefixes, SCHEMA_INSTANCE};
use parser::XmlParser;
use quick_xml::encoding::{DetectedEncoding, detect_encoding};
use quick_xml::events::Event;
use records::{Parsed, XmlRecords};

use super::Chunks;
use super::infer::{ReadError, RecordError};
use super::io::chunk::Chunk;
use super::io::input::{Input, Reader};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::formats::keys;

/// The XML declaration lies within this many bytes of the start.
pub const DECLARATION_BYTES: usize = 200;

fn invalid(reason: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("not valid XML: {reason}"), [])
}

pub fn chunks(input: Input) -> Result<Chunks> {
    // A record that lies across the end of the buffer is left to the parser, so the buffer is large.
    let text = BufReader::with_capacity(input.file.bytes.clamp(1 << 16, 1 << 20) as usize, text(&input)?);
    let parser = XmlParser::new(text, &input.options.records, input.earlier.clone(), input.options.lenient);
    let remaining = input.limit.unwrap_or(usize::MAX);
    Ok(Box::new(XmlChunks { input, parser, remaining, error: None }))
}

struct XmlChunks {
    input: Input,
    parser: XmlParser<BufReader<Reader>>,
    /// How many more records may be read. It becomes zero at the end of the file and after an error.
    remaining: usize,
    /// The error to give next.
    error: Option<Error>,
}

impl XmlChunks {
    /// Adds up to a chunk's worth of records.
    fn read(&mut self, records: &mut XmlRecords) -> Result<()> {
        let has_room =
            |records: &XmlRecords, remaining| remaining > 0 && records.texts.bytes.len() < self.input.chunk_bytes;
        while has_room(records, self.remaining) {
            let record = self.parser.next_record();
            let locate =
                |error: ReadError| self.input.error_at(self.parser.line(), error.reason).with_fixes(error.fixes);
            let Some(json) = record.map_err(locate)? else {
                self.remaining = 0;
                return self.parser.check_end(&self.input);
            };
            records.push(self.parser.record_text(), self.parser.record_line, Parsed::Json(json));
            self.remaining -= 1;
            if has_room(records, self.remaining) {
                self.parser.scan_records(|text, line, entry| {
                    records.push(text, line, Parsed::Scanned(entry));
                    self.remaining -= 1;
                    has_room(records, self.remaining)
                });
            }
        }
        Ok(())
    }
}

impl Iterator for XmlChunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let mut records = XmlRecords { rejects: self.input.rejects(), ..XmlRecords::default() };
        records.texts.bytes.reserve((self.input.chunk_bytes * 9 / 8).min(self.input.file.bytes as usize));
        if let Err(error) = self.read(&mut records) {
            self.remaining = 0;
            // Under a limit, the records before an error come first.
            if self.input.limit.is_none() {
                return Some(Err(error));
            }
            self.error = Some(error);
        }
        note_changes(&mut self.parser, &self.input.stats);
        if records.parsed.is_empty() {
            return self.error.take().map(Err);
        }
        records.tape = self.parser.scanner.take_tape();
        Some(Ok(Chunk::of_records(&self.input, records.texts.bytes.len(), Box::new(records))))
    }
}

/// Reports what the conversion to JSON has renamed or reordered.
fn note_changes<R>(parser: &mut XmlParser<R>, stats: &StatsCollector) {
    if let Some((written, read)) = &parser.namespaces.first_renamed {
        stats.note(NoteKind::Dialect, format!("<{written}> is read as <{read}>, by its namespace"));
    }
    for name in std::mem::take(&mut parser.interleaved) {
        let note = format!("the children of <{name}> are grouped by name, so the order of unlike ones is lost");
        stats.note(NoteKind::SiblingOrder, note);
    }
}

/// Opens a file as UTF-8 text, decoded from the encoding that it declares.
pub fn text(input: &Input) -> Result<Reader> {
    let (head, bytes) = input.head(input.bytes()?, DECLARATION_BYTES)?;
    let declared = if input.options.encoding.is_some() { None } else { own_encoding(input, &head)? };
    let (head, text) = input.head(input.text(bytes, declared), 64)?;
    input.check_is_text(&head)?;
    Ok(text)
}

/// Returns the encoding that a file's first bytes or its declaration show, or `None` if it has to be detected.
fn own_encoding(input: &Input, head: &[u8]) -> Result<Option<&'static Encoding>> {
    match detect_encoding(head) {
        Some(DetectedEncoding::Utf16LeLike) => return Ok(Some(UTF_16LE)),
        Some(DetectedEncoding::Utf16BeLike) => return Ok(Some(UTF_16BE)),
        _ => {}
    }
    let Some(label) = declared_encoding(head) else { return Ok(None) };
    // Editors change a file's encoding and leave `UTF-8` or `UTF-16` in its declaration, so those are not trusted.
    if let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) {
        return Ok((encoding.output_encoding() != UTF_8).then_some(encoding));
    }
    if label.to_lowercase().starts_with("utf") {
        return Ok(None);
    }
    let reason = format!("it declares the encoding {label}, which Flowmill does not have");
    Err(input.file.invalid(reason).with_hint("set `encoding`").in_setting(keys::ENCODING))
}

/// Returns the encoding label in the XML declaration that `head` starts with.
pub fn declared_encoding(head: &[u8]) -> Option<String> {
    match quick_xml::Reader::from_reader(head).read_event_into(&mut vec![]) {
        Ok(Event::Decl(declaration)) => Some(declaration.encoding()?.ok()?.to_string()),
        _ => None,
    }
}

/// Converts one whole document to JSON, with its root element as the only key.
pub fn to_json(text: &str, stats: &StatsCollector) -> Result<String, RecordError> {
    // The fixes are settings of a source, which a parsed text does not have.
    let without_fixes = |error: ReadError| RecordError::invalid(error.reason);
    let mut parser = XmlParser::new(text.as_bytes(), &[], Default::default(), false);
    let Some(json) = parser.next_record().map_err(without_fixes)? else {
        return Err(invalid("there is no element").into());
    };
    if parser.next_record().map_err(without_fixes)?.is_some() {
        return Err(invalid("there is more than one root element").into());
    }
    note_changes(&mut parser, stats);
    Ok(String::from_utf8_lossy(&json).into_owned())
}
