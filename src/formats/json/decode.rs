//! The hot path: decodes JSON text straight into columns, and skips the keys that are not in use.

use indexmap::IndexMap;
use jiter::Peek;

use super::cursor::{Cursor, skip};
use super::plain::{self, after_space};
use crate::formats::MAX_NESTING;
use crate::formats::infer::{ColumnBuilder, DecodeState, FastPath, ReadSchema, RecordError, Typing, XML_TEXT};
use crate::value::Type;
use crate::value::number::ShortNumber;

impl<'a> Cursor<'a> {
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
            (ReadSchema::Struct(_), Peek::Object) | (ReadSchema::List { .. }, Peek::Array) => {
                let rest = self.value(self.rest(), column, depth, state)?;
                self.seek(rest);
                Ok(())
            }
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

    /// Appends the value that `text` starts with, and returns what follows it. This and the methods that it calls keep
    /// their place in a slice, which stays in registers, and turn to the tokenizer only for what is not plain.
    #[inline(always)]
    fn value(
        &mut self,
        text: &'a str,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<&'a str, RecordError> {
        match (column.fast_path, text.as_bytes()) {
            (FastPath::Text, [b'"', ..]) if let Some(length) = plain::string_length(text.as_bytes()) => {
                column.push_text_at(text, 1..length - 1);
                Ok(&text[length..])
            }
            (FastPath::Long | FastPath::Double, bytes)
                if self.dialect.typing == Typing::Json
                    && let Some(number) = ShortNumber::at(bytes)
                    && column.push_short_number(&number) =>
            {
                Ok(&text[number.length..])
            }
            (FastPath::Struct, [b'{', ..]) => self.object(text, column, depth, state),
            (FastPath::List, [b'[', ..]) => self.array(text, column, depth, state),
            _ => self.tokenized(text, |cursor, peek| cursor.decode(peek, column, depth, state)),
        }
    }

    /// Points the tokenizer at `text`, lets `consume` read one value, and returns the text after that value.
    #[inline(never)]
    fn tokenized(
        &mut self,
        text: &'a str,
        consume: impl FnOnce(&mut Self, Peek) -> Result<(), RecordError>,
    ) -> Result<&'a str, RecordError> {
        self.seek(text);
        let peek = self.jiter.peek()?;
        consume(self, peek)?;
        Ok(self.rest())
    }

    fn array(
        &mut self,
        text: &'a str,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<&'a str, RecordError> {
        column.push_list(|elements| {
            let mut rest = after_space(&text[1..]);
            if let Some(after) = rest.strip_prefix(']') {
                return Ok(after);
            }
            loop {
                rest = after_space(self.value(rest, elements, depth + 1, state)?);
                match rest.as_bytes() {
                    [b',', ..] => rest = after_space(&rest[1..]),
                    [b']', ..] => return Ok(&rest[1..]),
                    _ => return Err(RecordError::invalid("not valid JSON")),
                }
            }
        })
    }

    fn object(
        &mut self,
        text: &'a str,
        column: &mut ColumnBuilder,
        depth: usize,
        state: &mut DecodeState,
    ) -> Result<&'a str, RecordError> {
        let (fields, row) = column.open_struct();
        // This is at the brace or the comma before a key.
        let mut rest = text;
        loop {
            let key = after_space(&rest[1..]);
            let index;
            (rest, index) = if let Some((length, index)) = fields.match_next_key(key.as_bytes()) {
                (&key[length..], index)
            } else if let Some(length) = plain::key_length(key.as_bytes()) {
                (&key[length..], fields.find(&key[1..length - 2], row)?)
            } else {
                self.seek(rest);
                let key = if rest.starts_with('{') { self.jiter.known_object()? } else { self.jiter.next_key()? };
                let Some(key) = key else { return Ok(self.rest()) };
                let index = fields.find(key, row)?;
                (self.rest(), index)
            };
            rest = after_space(rest);
            rest = if let Some(index) = index {
                let (field, had_value) = fields.ready_for(index, row);
                let after = self.value(rest, field, depth + 1, state);
                if had_value {
                    state.repeated_keys.insert(fields.name(index).to_owned());
                }
                after.map_err(|error| error.in_field(fields.name(index)))?
            } else if let Some(length) = plain::value_length(rest.as_bytes(), MAX_NESTING.saturating_sub(depth + 2)) {
                &rest[length..]
            } else {
                self.tokenized(rest, |cursor, peek| Ok(skip(&mut cursor.jiter, peek, depth + 1)?))?
            };
            rest = after_space(rest);
            match rest.as_bytes() {
                [b',', ..] => {}
                [b'}', ..] => return Ok(&rest[1..]),
                _ => return Err(RecordError::invalid("not valid JSON")),
            }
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
