//! JSON in every form. The tokenizer is `jiter`; no value is ever built as a tree.

mod cursor;
mod decode;
mod lenient;
mod split;

pub use cursor::{Cursor, Dialect};
pub use split::{Search, chunks};

use super::chunk::Records;
use super::feed::Texts;
use super::schema::{Column, Decoding, Fault, Shape};

/// Each record is one document, or a line with several.
pub struct Documents {
    pub texts: Texts,
    pub dialect: Dialect,
    /// What the records were before they were turned into JSON.
    pub originals: Option<Texts>,
}

impl Records for Documents {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn observe(&self, record: usize, shape: &mut Shape) -> Result<(), Fault> {
        let text = self.texts.text(record)?;
        Cursor::new(text, self.dialect).documents()?;
        Cursor::new(text, self.dialect).each_document(|cursor, peek| cursor.observe_row(peek, shape))
    }

    fn decode(&self, record: usize, rows: &mut Column, decoding: &mut Decoding) -> Result<(), Fault> {
        let text = self.texts.text(record)?;
        let decoded =
            Cursor::new(text, self.dialect).each_document(|cursor, peek| cursor.decode_row(peek, rows, decoding));
        // What a broken record holds before it breaks is no surprise.
        decoded.or_else(|fault| Cursor::new(text, self.dialect).documents().and(Err(fault)))
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.originals.as_ref().unwrap_or(&self.texts).locate(record)
    }
}
