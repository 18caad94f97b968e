//! The hot path: JSON text straight into columns, passing over the keys that are not in use.

use indexmap::IndexMap;
use jiter::Peek;

use super::cursor::{Cursor, skip};
use crate::formats::infer::{ColumnBuilder, DecodeState, FastPath, ReadSchema, RecordError, Typing, XML_TEXT};
use crate::value::Type;
use crate::value::bytes::Block;
use crate::value::number::ShortNumber;

impl Cursor<'_> {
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
            _ => rows
                .push_list(|values| self.decode(peek, values, 0, state))
                .map(|()| rows.push_key(self.dialect.value_column())),
        }
    }

    /// Pushes the next value, which is inside `depth` others.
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

    /// A misfit is returned only once the whole value has been passed over.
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
                    match (peek, elements.schema) {
                        (Peek::Object, ReadSchema::Struct(_)) => self.object(elements, depth + 1, state)?,
                        _ if self.try_fast_path(peek, elements) => {}
                        _ => self.decode(peek, elements, depth + 1, state)?,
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
                column.push_list(|values| self.decode(peek, values, depth, state)).map(|()| column.push_key(XML_TEXT))
            }
            (ReadSchema::Declared(_), Peek::Object) if is_xml => self.text_of_element(column, depth, state),
            (ReadSchema::Json | ReadSchema::Declared(Type::String), _) if !is_xml => {
                column.push_text(&compact(self.raw(peek, depth)?));
                Ok(())
            }
            _ => Err(column.mismatch(&compact(self.raw(peek, depth)?))),
        }
    }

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
                None => match if opener == b'{' { self.jiter.known_object()? } else { self.jiter.next_key()? } {
                    Some(key) => column.find(key)?,
                    None => return Ok(()),
                },
            };
            opener = b',';
            let peek = self.jiter.peek()?;
            let Some((field, name, had_value)) = index.map(|index| column.field(index)) else {
                skip(&mut self.jiter, peek, depth + 1)?;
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

    /// Pushes a value that is just what its column is made for, if the next is one. Otherwise it reads nothing.
    #[inline]
    fn try_fast_path(&mut self, peek: Peek, column: &mut ColumnBuilder) -> bool {
        let length = match column.fast_path {
            FastPath::Text if peek == Peek::String => short_string_length(self.rest()).inspect(|length| {
                let start = self.jiter.current_index();
                column.push_text_at(self.text, start + 1..start + length - 1)
            }),
            FastPath::Long | FastPath::Double if self.dialect.typing == Typing::Json => ShortNumber::at(self.rest())
                .filter(|number| column.push_short_number(number))
                .map(|number| number.length),
            _ => None,
        };
        length.map(|length| self.advance(length)).is_some()
    }

    /// Pushes a struct that has the next value as its only field.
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

    /// An object's keys and the text of their values. The last of a repeated key wins.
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
        entries.keys().for_each(|key| column.push_key(key));
        column.push_list(|values| {
            entries.iter().try_for_each(|(key, text)| {
                let decoded = Cursor::new(text, dialect)
                    .each_document(|cursor, peek| cursor.decode(peek, values, depth + 1, state));
                decoded.map_err(|error| error.in_field(key))
            })
        })
    }

    /// An XML element that is declared as a single value may still have attributes.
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

/// The length, with its quotes, of a short string that has no escapes.
#[inline]
fn short_string_length(bytes: &[u8]) -> Option<usize> {
    let block = Block::<32>::at(bytes, 1);
    let end = (block.find(b'"') | block.find(b'\\') | block.find_controls()).trailing_zeros() as usize + 1;
    (end <= 32 && bytes.get(end) == Some(&b'"')).then_some(end + 1)
}

/// Without the white space between tokens, so that the text does not depend on how the file was indented.
fn compact(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let keep = |character: &char| {
        in_string ^= *character == '"' && !is_escaped;
        is_escaped = *character == '\\' && !is_escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
