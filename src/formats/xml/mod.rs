//! XML, one record at a time. Each record is rewritten as JSON, whose reader then does the rest.
//!
//! An attribute is `@name`, a repeated element an array, and text beside either is `_value_`.

mod dtd;
mod element;
mod names;
mod parser;

use std::io::BufReader;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
pub use names::Prefixes;
use parser::Parser;
use quick_xml::encoding::{DetectedEncoding, detect_encoding};
use quick_xml::events::Event;

use super::Chunks;
use super::infer::{ReadError, RecordError, Typing};
use super::io::buffer::RecordBuffer;
use super::io::chunk::Chunk;
use super::io::input::{Input, Reader};
use super::json::{Dialect, Documents};
use crate::diagnostics::Result;
use crate::diagnostics::stats::{NoteKind, StatsCollector};

fn invalid(reason: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("not valid XML: {reason}"), [])
}

pub fn chunks(input: Input) -> Result<Chunks> {
    let text = BufReader::with_capacity(1 << 16, text(&input)?);
    let mut parser = Parser::new(text, &input.options.records, input.earlier.clone(), input.options.lenient);
    let mut has_ended = false;
    let mut next_chunk = move || {
        let (mut texts, mut originals, mut lines) = (RecordBuffer::default(), RecordBuffer::default(), Vec::new());
        while !has_ended && originals.bytes.len() < input.chunk_bytes {
            let record = parser.next_record();
            match record.map_err(|doubt| input.error_at(parser.line(), doubt.reason).with_fixes(doubt.fixes))? {
                Some(json) => {
                    lines.push(parser.record_line);
                    for (to, bytes) in [(&mut texts, &json[..]), (&mut originals, parser.record_text())] {
                        to.records.push(to.bytes.len()..to.bytes.len() + bytes.len());
                        to.bytes.extend_from_slice(bytes);
                    }
                }
                None => {
                    has_ended = true;
                    parser.check_end(&input)?;
                }
            }
        }
        note_changes(&mut parser, &input.stats);
        let size = originals.bytes.len();
        originals.lines = lines.into();
        let documents = Documents {
            texts,
            dialect: Dialect::of(Typing::Xml),
            originals: Some(originals),
            sets_aside: input.rejects(),
        };
        Ok((size > 0).then(|| Chunk::of_records(&input, size, Box::new(documents))))
    };
    Ok(Box::new(std::iter::from_fn(move || next_chunk().transpose())))
}

fn note_changes<R>(parser: &mut Parser<R>, stats: &StatsCollector) {
    if let Some((written, read)) = &parser.names.respelled {
        stats.note(NoteKind::Dialect, format!("<{written}> is read as <{read}>, by its namespace"));
    }
    for name in std::mem::take(&mut parser.interleaved) {
        let note = format!("the children of <{name}> are grouped by name, so the order of unlike ones is lost");
        stats.note(NoteKind::SiblingOrder, note);
    }
}

/// The file in the encoding that it declares.
pub fn text(input: &Input) -> Result<Reader> {
    let (head, bytes) = input.head(input.bytes()?, 200)?;
    let declared = match (detect_encoding(&head), declared_encoding(&head)) {
        _ if input.options.encoding.is_some() => None,
        (Some(DetectedEncoding::Utf16LeLike), _) => Some(UTF_16LE),
        (Some(DetectedEncoding::Utf16BeLike), _) => Some(UTF_16BE),
        (_, None) => None,
        (_, Some(label)) => match Encoding::for_label_no_replacement(label.as_bytes()) {
            // Editors change a file's encoding and leave `UTF-8` or `UTF-16` standing, so those two are detected instead.
            Some(encoding) => Some(encoding).filter(|encoding| encoding.output_encoding() != UTF_8),
            None if label.to_lowercase().starts_with("utf") => None,
            None => {
                let reason = format!("it declares the encoding {label}, which Flowmill does not have; set encoding");
                return Err(input.file.unreadable(reason).in_setting("encoding"));
            }
        },
    };
    let (head, text) = input.head(input.text(bytes, declared), 64)?;
    input.check_is_text(&head)?;
    Ok(text)
}

pub fn declared_encoding(head: &[u8]) -> Option<String> {
    match quick_xml::Reader::from_reader(head).read_event_into(&mut vec![]) {
        Ok(Event::Decl(declaration)) => Some(declaration.encoding()?.ok()?.to_string()),
        _ => None,
    }
}

/// One whole document as JSON, with its root element as the only key.
pub fn to_json(text: &str, stats: &StatsCollector) -> Result<String, RecordError> {
    let broken = |doubt: ReadError| RecordError::invalid(doubt.reason);
    let mut parser = Parser::new(text.as_bytes(), &[], Default::default(), false);
    let json = parser.next_record().map_err(broken)?.ok_or_else(|| broken(invalid("there is no element")))?;
    if parser.next_record().map_err(broken)?.is_some() {
        return Err(broken(invalid("there is more than one root element")));
    }
    note_changes(&mut parser, stats);
    Ok(String::from_utf8_lossy(&json).into_owned())
}
