//! JSON in every form: lines, arrays and single documents. The tokenizer is `jiter`, and no value is ever built as a
//! tree.

mod brackets;
mod cursor;
mod decode;
mod form;
mod fragments;
mod large;
mod lenient;
mod pieces;
mod plain;
mod search;
mod split;
mod uniform;

pub use cursor::{Cursor, Dialect};
pub use form::{detect, starts_with_a_document};
pub use large::LargeDocument;
pub use search::PathSearch;

use super::infer::{ColumnBuilder, DecodeState, ObservedSchema, RecordError};
use super::io::buffer::{self, RecordBuffer};
use super::io::chunk::Records;
use super::io::input::{Input, Reader};
use super::{Chunks, DocumentSplit};
use crate::diagnostics::Result;

pub fn chunks(input: Input) -> Result<Chunks> {
    let options = input.options.clone();
    let pieces = match &options.split {
        Some(DocumentSplit::Pieces { path, known_keys }) => pieces::chunks(&input, path, known_keys)?,
        Some(DocumentSplit::PiecesOrFragments(path)) => pieces::chunks(&input, path, &[])?,
        Some(DocumentSplit::Fragments) | None => None,
    };
    if let Some(pieces) = pieces {
        return Ok(pieces);
    }
    let (buffer, mut splitter) = split::open(input, &options.records)?;
    if matches!(options.split, Some(DocumentSplit::Fragments | DocumentSplit::PiecesOrFragments(_))) {
        splitter.cut_large_records();
    }
    Ok(buffer.chunks(splitter))
}

/// Opens a file as UTF-8 text in strict JSON syntax.
fn strict_text(input: &Input) -> Result<Reader> {
    let text = input.text(input.bytes()?, None);
    Ok(if input.options.lenient { Box::new(lenient::LenientReader::new(text)) } else { text })
}

/// Records in JSON. Each is one document, or a line with several.
pub struct Documents {
    pub texts: RecordBuffer,
    pub dialect: Dialect,
    /// Whether bad records are set aside. They must then leave the observed schema as it was.
    pub rejects: bool,
}

impl Dialect {
    /// Adds a record's rows to `observed`. With `rejects`, a broken record leaves it as it was.
    pub fn observe_rows(self, text: &str, rejects: bool, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        if rejects {
            self.check_syntax(text)?;
        }
        Cursor::new(text, self)
            .each_document(|cursor, peek| cursor.observe_row(peek, observed))
            .map_err(|error| self.root_cause(text, error))
    }

    #[inline]
    pub fn decode_rows(self, text: &str, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError> {
        Cursor::new(text, self)
            .each_document(|cursor, peek| cursor.decode_row(peek, rows, state))
            .map_err(|error| self.root_cause(text, error))
    }

    fn check_syntax(self, text: &str) -> Result<(), RecordError> {
        Cursor::new(text, self).documents().map(drop)
    }

    /// Returns the record's syntax error if it has one, since that is the cause of `error` and has the details.
    fn root_cause(self, text: &str, error: RecordError) -> RecordError {
        self.check_syntax(text).err().unwrap_or(error)
    }
}

impl Records for Documents {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn observe(&self, record: usize, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        self.dialect.observe_rows(self.texts.text(record)?, self.rejects, observed)
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError> {
        self.dialect.decode_rows(self.texts.text(record)?, rows, state)
    }

    fn lines_before_error(&self, record: usize) -> u64 {
        let bytes = self.texts.record_bytes(record);
        match cursor::value_length(bytes, self.dialect, 0) {
            Ok(_) => 0,
            Err(error) => buffer::count(b'\n', &bytes[..error.index.min(bytes.len())]),
        }
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.texts.locate(record)
    }
}
