//! The hot path: decodes JSON text straight into columns, and skips the keys that are not in use.

use indexmap::IndexMap;
use jiter::Peek;

use super::cursor::{Cursor, skip};
use crate::formats::infer::{ColumnBuilder, DecodeState, FastPath, ReadSchema, RecordError, Typing, XML_TEXT};
use crate::value::Type;
use crate::value::bytes::Block;
use crate::value::number::ShortNumber;

impl Cursor<'_> {
    /// Appends the next value as a row. A value that is not an object goes in a column of its own.
    #[inline]
    pub fn decode_row(
        &mut self,
        peek: Peek,
        rows: &mut ColumnBuilder,
        state: &mut DecodeState,
    ) -> Result<(), RecordError> {
        match (peek, rows.schema) {
            (Peek::Object | Peek::Null, _) => self.decode(peek, rows, 0, state),
            (_, ReadSchema::Struct(_)) => self.as_field(self.dialect.value_column(), peek, rows, 0, state),
            _ => {
                rows.push_list(|values| self.decode(peek, values, 0, state))?;
                rows.push_key(self.dialect.value_column());
                Ok(())
            }
        }
    }

    /// Appends the next value, which is inside `depth` others.
    #[inline]
    pub fn decode(
        &mut self,
        peek: Peek,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let decoded = match column.schema {
            ReadSchema::Inferred { .. } | ReadSchema::Declared(_) if peek != Peek::Object && peek != Peek::Array => {
                column.push(self.token(peek, self.dialect.typing.is_untyped() && !column.takes_any_text())?)
            }
            _ => self.nested(peek, column, depth, state),
        };
        match decoded {
            Err(RecordError::TypeMismatch(_)) if state.mismatches_become_null => {
                state.made_null += 1;
                column.push_null();
                Ok(())
            }
            decoded => decoded,
        }
    }

    /// Appends a value where either it or the column is nested. A type mismatch is returned only after the whole value
    /// has been consumed, so that decoding can go on with a null.
    fn nested(
        &mut self,
        peek: Peek,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let is_xml = self.dialect.typing == Typing::Xml;
        match (column.schema, peek) {
            (_, Peek::Null) => column.push(self.token(peek, false)?),
            (ReadSchema::Struct(_), Peek::Object) => self.object(column, depth, state),
            (ReadSchema::List { .. }, Peek::Array) => column.push_list(|elements| {
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    if peek == Peek::Object && matches!(elements.schema, ReadSchema::Struct(_)) {
                        self.object(elements, depth + 1, state)?;
                    } else if !self.try_fast_path(peek, elements) {
                        self.decode(peek, elements, depth + 1, state)?;
                    }
                    next = self.jiter.array_step()?;
                }
                Ok(())
            }),
            (ReadSchema::List { wraps: true, .. }, _) => {
                column.push_list(|elements| self.decode(peek, elements, depth, state))
            }
            (ReadSchema::Map { .. }, Peek::Object) => self.map(column, depth, state),
            (ReadSchema::Struct(_), Peek::String) if is_xml => self.as_field(XML_TEXT, peek, column, depth, state),
            (ReadSchema::Map { .. }, Peek::String) if self.is_at_empty_element() => {
                self.jiter.known_skip(peek)?;
                column.push_list(|_| Ok(()))
            }
            (ReadSchema::Map { .. }, Peek::String) if is_xml => {
                column.push_list(|values| self.decode(peek, values, depth, state))?;
                column.push_key(XML_TEXT);
                Ok(())
            }
            (ReadSchema::Declared(_), Peek::Object) if is_xml => self.text_of_element(column, depth, state),
            (ReadSchema::Json { takes_arrays: false }, Peek::Array) => Err(RecordError::SchemaMismatch),
            (ReadSchema::Json { .. } | ReadSchema::Declared(Type::String), _) if !is_xml => {
                column.push_text(&compact(self.raw(peek, depth)?));
                Ok(())
            }
            _ => Err(column.mismatch(&compact(self.raw(peek, depth)?))),
        }
    }

    /// Appends an object to a struct column. Keys nearly always come in the same order, so the next one is first
    /// matched as raw bytes.
    #[inline]
    fn object(&mut self, column: &mut ColumnBuilder, depth: usize, state: &mut DecodeState) -> Result<(), RecordError> {
        column.push_struct();
        let mut opener = b'{';
        loop {
            let index = match column.match_next_key(opener, self.rest()) {
                Some((length, index)) => {
                    self.advance(length);
                    index
                }
                None if opener == b',' && self.rest().first() == Some(&b'}') => {
                    self.advance(1);
                    return Ok(());
                }
                None if let Some(key) = short_key(opener, &self.text[self.jiter.current_index()..]) => {
                    self.advance(key.len() + 4);
                    column.find(key)?
                }
                None => {
                    let key = if opener == b'{' { self.jiter.known_object()? } else { self.jiter.next_key()? };
                    let Some(key) = key else { return Ok(()) };
                    column.find(key)?
                }
            };
            opener = b',';
            let peek = self.jiter.peek()?;
            let Some((field, name, had_value)) = index.map(|index| column.field(index)) else {
                self.skip_unused(peek, depth + 1)?;
                continue;
            };
            if had_value {
                state.repeated_keys.insert(name.to_owned());
            }
            if !self.try_fast_path(peek, field) {
                self.decode(peek, field, depth + 1, state).map_err(|error| error.in_field(name))?;
            }
        }
    }

    #[inline]
    fn skip_unused(&mut self, peek: Peek, depth: usize) -> Result<(), RecordError> {
        let length = match peek {
            Peek::String => short_string_length(self.rest()),
            Peek::Array | Peek::Object => None,
            _ => ShortNumber::at(self.rest()).map(|number| number.length),
        };
        match length {
            Some(length) => self.advance(length),
            None => skip(&mut self.jiter, peek, depth)?,
        }
        Ok(())
    }

    /// Appends the next value if it is a short string or number that the column takes as it is. Otherwise it consumes
    /// nothing and returns false.
    #[inline(always)]
    fn try_fast_path(&mut self, peek: Peek, column: &mut ColumnBuilder) -> bool {
        match column.fast_path {
            FastPath::Text if peek == Peek::String => {
                let Some(length) = short_string_length(self.rest()) else { return false };
                let start = self.jiter.current_index();
                column.push_text_at(self.text, start + 1..start + length - 1);
                self.advance(length);
                true
            }
            FastPath::Long | FastPath::Double if self.dialect.typing == Typing::Json => {
                let Some(number) = ShortNumber::at(self.rest()) else { return false };
                let fits = column.push_short_number(&number);
                if fits {
                    self.advance(number.length);
                }
                fits
            }
            _ => false,
        }
    }

    /// Appends a struct that has the next value as its only field.
    fn as_field(
        &mut self,
        key: &str,
        peek: Peek,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<(), RecordError> {
        column.push_struct();
        let index = match column.find(key) {
            Err(_) if self.is_at_empty_element() => None,
            found => found?,
        };
        match index.map(|index| column.field(index)) {
            None => Ok(skip(&mut self.jiter, peek, depth)?),
            Some((field, name, _)) => self.decode(peek, field, depth, state).map_err(|error| error.in_field(name)),
        }
    }

    /// Consumes an object, and returns its keys and the text of their values. The last of a repeated key wins.
    fn entries(&mut self, depth: usize, state: &mut DecodeState) -> Result<IndexMap<String, &str>, RecordError> {
        let mut entries = IndexMap::new();
        let mut next = self.jiter.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            if entries.contains_key(&key) {
                state.repeated_keys.insert(key.clone());
            }
            let peek = self.jiter.peek()?;
            entries.insert(key, self.raw(peek, depth + 1)?);
            next = self.jiter.next_key()?.map(str::to_owned);
        }
        Ok(entries)
    }

    fn map(&mut self, column: &mut ColumnBuilder, depth: usize, state: &mut DecodeState) -> Result<(), RecordError> {
        let dialect = self.dialect;
        let entries = self.entries(depth, state)?;
        for key in entries.keys() {
            column.push_key(key);
        }
        column.push_list(|values| {
            for (key, text) in &entries {
                Cursor::new(text, dialect)
                    .each_document(|cursor, peek| cursor.decode(peek, values, depth + 1, state))
                    .map_err(|error| error.in_field(key))?;
            }
            Ok(())
        })
    }

    /// Appends the text of an XML element that is declared as a scalar but has attributes.
    fn text_of_element(
        &mut self,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let dialect = self.dialect;
        let entries = self.entries(depth, state)?;
        match entries.keys().find(|key| !key.starts_with('@') && *key != XML_TEXT) {
            Some(child) => Err(column.mismatch(&format!("<{child}>…"))),
            None => Cursor::new(entries.get(XML_TEXT).unwrap_or(&"\"\""), dialect)
                .each_document(|cursor, peek| cursor.decode(peek, column, depth, state)),
        }
    }
}

/// Returns the length, with its quotes, of a short string that has no escapes.
#[inline(always)]
fn short_string_length(bytes: &[u8]) -> Option<usize> {
    let block = Block::<32>::at(bytes, 1);
    let end = (block.find(b'"') | block.find(b'\\') | block.find_controls()).trailing_zeros() as usize + 1;
    (end <= 32 && bytes.get(end) == Some(&b'"')).then_some(end + 1)
}

/// Returns the key in `,"key":`, if it is short and has no escapes and no white space around it.
#[inline]
fn short_key(opener: u8, text: &str) -> Option<&str> {
    let quoted = text.as_bytes().strip_prefix(&[opener]).filter(|rest| rest.starts_with(b"\""))?;
    let length = short_string_length(quoted)?;
    (quoted.get(length) == Some(&b':')).then(|| &text[2..length])
}

/// Removes the white space between tokens, so that the text does not depend on how the file was indented.
fn compact(json: &str) -> String {
    let mut compacted = String::with_capacity(json.len());
    let mut in_string = false;
    let mut is_escaped = false;
    for ch in json.chars() {
        in_string ^= ch == '"' && !is_escaped;
        is_escaped = ch == '\\' && !is_escaped;
        if in_string || !ch.is_ascii_whitespace() {
            compacted.push(ch);
        }
    }
    compacted
}
