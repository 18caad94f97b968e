//! JSON in every form. The tokenizer is `jiter`; no value is ever built as a tree.

mod brackets;
mod cursor;
mod decode;
mod form;
mod lenient;
mod pieces;
mod search;
mod split;
mod uniform;

pub use cursor::{Cursor, Dialect};
pub use form::habits;
pub use pieces::is_huge_document;
pub use search::Search;
pub use split::{chunks, starts_with_a_document};

use super::infer::{ColumnBuilder, DecodeState, ObservedSchema, RecordError};
use super::io::buffer::RecordBuffer;
use super::io::chunk::Records;

/// Each record is one document, or a line with several.
pub struct Documents {
    pub texts: RecordBuffer,
    pub dialect: Dialect,
    /// What the records were before they were turned into JSON.
    pub originals: Option<RecordBuffer>,
    /// A bad record does not end the reading, so it must leave the shape as it was.
    pub sets_aside: bool,
}

impl Records for Documents {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn observe(&self, record: usize, shape: &mut ObservedSchema) -> Result<(), RecordError> {
        let text = self.texts.text(record)?;
        let check = || Cursor::new(text, self.dialect).documents();
        self.sets_aside.then(check).transpose()?;
        Cursor::new(text, self.dialect)
            .each_document(|cursor, peek| cursor.observe_row(peek, shape))
            .or_else(|fault| check().and(Err(fault)))
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, decoding: &mut DecodeState) -> Result<(), RecordError> {
        let text = self.texts.text(record)?;
        let decoded =
            Cursor::new(text, self.dialect).each_document(|cursor, peek| cursor.decode_row(peek, rows, decoding));
        // What a broken record holds before it breaks is no surprise.
        decoded.or_else(|fault| Cursor::new(text, self.dialect).documents().and(Err(fault)))
    }

    fn lines_before_fault(&self, record: usize) -> u64 {
        let bytes = &self.texts.bytes[self.texts.records[record].clone()];
        let place = split::skip_value(bytes, self.dialect, 0)
            .err()
            .filter(|_| self.originals.is_none())
            .map_or(0, |error| error.index);
        super::io::buffer::count(b'\n', &bytes[..place.min(bytes.len())])
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.originals.as_ref().unwrap_or(&self.texts).locate(record)
    }
}
