//! The records of one chunk of XML, which are decoded as JSON.

use std::borrow::Cow;

use super::tape::Tape;
use crate::formats::infer::{ColumnBuilder, DecodeState, ObservedSchema, ReadSchema, RecordError, Typing};
use crate::formats::io::buffer::RecordBuffer;
use crate::formats::io::chunk::Records;
use crate::formats::json::Dialect;

/// What has been made of a record so far.
pub enum Parsed {
    Json(Vec<u8>),
    /// The index of its entry on the tape.
    Scanned(usize),
}

#[derive(Default)]
pub struct XmlRecords {
    /// The records as they stand in the file.
    pub texts: RecordBuffer,
    pub parsed: Vec<Parsed>,
    pub tape: Tape,
    pub rejects: bool,
}

impl XmlRecords {
    pub fn push(&mut self, text: &[u8], line: u64, parsed: Parsed) {
        self.texts.push(&[text], line);
        self.parsed.push(parsed);
    }

    /// Calls `read` with a record's JSON, which may lack the fields that `schema` skips.
    fn with_json(
        &self,
        record: usize,
        schema: Option<&ReadSchema>,
        read: impl FnOnce(&str) -> Result<(), RecordError>,
    ) -> Result<(), RecordError> {
        let json = match &self.parsed[record] {
            Parsed::Json(json) => Cow::from(json),
            Parsed::Scanned(entry) => {
                let text = self.texts.text(record)?;
                let mut json = Vec::with_capacity(text.len() + 64);
                self.tape.write(*entry, text, schema, &mut json);
                json.into()
            }
        };
        read(simdutf8::basic::from_utf8(&json).map_err(|error| RecordError::invalid(error.to_string()))?)
    }
}

impl Records for XmlRecords {
    fn count(&self) -> usize {
        self.parsed.len()
    }

    fn observe(&self, record: usize, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        self.with_json(record, None, |json| Dialect::of(Typing::Xml).observe_rows(json, self.rejects, observed))
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError> {
        self.with_json(record, Some(rows.schema), |json| Dialect::of(Typing::Xml).decode_rows(json, rows, state))
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.texts.locate(record)
    }
}
