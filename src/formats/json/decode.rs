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
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        match (peek, rows.schema) {
            (Peek::Object | Peek::Null, _) => self.decode(peek, rows, 0, decoding),
            (_, ReadSchema::Struct(_)) => self.as_field(self.dialect.lone_column(), peek, rows, 0, decoding),
            _ => rows
                .push_list(|values| self.decode(peek, values, 0, decoding))
                .map(|()| rows.push_key(self.dialect.lone_column())),
        }
    }

    /// Pushes the next value, which is inside `depth` others.
    #[inline]
    pub fn decode(
        &mut self,
        peek: Peek,
        column: &mut ColumnBuilder,
        depth: usize,
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let decoded = match column.schema {
            ReadSchema::Inferred { .. } | ReadSchema::Declared(_) if peek != Peek::Object && peek != Peek::Array => {
                column.push(self.token(peek, self.dialect.typing.is_untyped() && !column.takes_any_text())?)
            }
            _ => self.nested(peek, column, depth, decoding),
        };
        match decoded {
            Err(RecordError::TypeMismatch(_)) if decoding.mismatches_become_null => {
                decoding.made_null += 1;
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
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let is_xml = self.dialect.typing == Typing::Xml;
        match (column.schema, peek) {
            (_, Peek::Null) => column.push(self.token(peek, false)?),
            (ReadSchema::Struct(_), Peek::Object) => self.object(column, depth, decoding),
            (ReadSchema::List { .. }, Peek::Array) => column.push_list(|elements| {
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    match (peek, elements.schema) {
                        (Peek::Object, ReadSchema::Struct(_)) => self.object(elements, depth + 1, decoding)?,
                        _ if self.plain(peek, elements) => {}
                        _ => self.decode(peek, elements, depth + 1, decoding)?,
                    }
                    next = self.jiter.array_step()?;
                }
                Ok(())
            }),
            (ReadSchema::List { wraps: true, .. }, _) => {
                column.push_list(|elements| self.decode(peek, elements, depth, decoding))
            }
            (ReadSchema::Map { .. }, Peek::Object) => self.map(column, depth, decoding),
            (ReadSchema::Struct(_), Peek::String) if is_xml => self.as_field(XML_TEXT, peek, column, depth, decoding),
            (ReadSchema::Map { .. }, Peek::String) if self.is_at_empty_element() => {
                self.jiter.known_skip(peek)?;
                column.push_list(|_| Ok(()))
            }
            (ReadSchema::Map { .. }, Peek::String) if is_xml => column
                .push_list(|values| self.decode(peek, values, depth, decoding))
                .map(|()| column.push_key(XML_TEXT)),
            (ReadSchema::Declared(_), Peek::Object) if is_xml => self.text_of_element(column, depth, decoding),
            (ReadSchema::Json | ReadSchema::Declared(Type::String), _) if !is_xml => {
                column.push_text(&compact(self.raw(peek, depth)?));
                Ok(())
            }
            _ => Err(column.refusal(&compact(self.raw(peek, depth)?))),
        }
    }

    #[inline]
    fn object(
        &mut self,
        column: &mut ColumnBuilder,
        depth: usize,
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        column.push_struct();
        let mut opener = b'{';
        loop {
            let place = match column.expect(opener, self.rest()) {
                Some((length, place)) => {
                    self.pass(length);
                    place
                }
                None if opener == b',' && self.rest().first() == Some(&b'}') => {
                    self.pass(1);
                    return Ok(());
                }
                None => match if opener == b'{' { self.jiter.known_object()? } else { self.jiter.next_key()? } {
                    Some(key) => column.find(key)?,
                    None => return Ok(()),
                },
            };
            opener = b',';
            let peek = self.jiter.peek()?;
            let Some((field, name, had_value)) = place.map(|place| column.field(place)) else {
                skip(&mut self.jiter, peek, depth + 1)?;
                continue;
            };
            if had_value {
                decoding.repeated_keys.insert(name.to_owned());
            }
            if !self.plain(peek, field) {
                self.decode(peek, field, depth + 1, decoding).map_err(|fault| fault.in_field(name))?;
            }
        }
    }

    /// Pushes a value that is just what its column is made for, if the next is one. Otherwise it reads nothing.
    #[inline]
    fn plain(&mut self, peek: Peek, column: &mut ColumnBuilder) -> bool {
        let length = match column.plain {
            FastPath::Text if peek == Peek::String => plain_text(self.rest()).inspect(|length| {
                let start = self.jiter.current_index();
                column.push_text_at(self.text, start + 1..start + length - 1)
            }),
            FastPath::Long | FastPath::Double if self.dialect.typing == Typing::Json => ShortNumber::at(self.rest())
                .filter(|number| column.push_short_number(number))
                .map(|number| number.length),
            _ => None,
        };
        length.map(|length| self.pass(length)).is_some()
    }

    /// Pushes a struct that has the next value as its only field.
    fn as_field(
        &mut self,
        key: &str,
        peek: Peek,
        column: &mut ColumnBuilder,
        depth: usize,
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        column.push_struct();
        let place = match column.find(key) {
            Err(_) if self.is_at_empty_element() => None,
            found => found?,
        };
        match place.map(|place| column.field(place)) {
            None => Ok(skip(&mut self.jiter, peek, depth)?),
            Some((field, name, _)) => self.decode(peek, field, depth, decoding).map_err(|fault| fault.in_field(name)),
        }
    }

    /// An object's keys and the text of their values. The last of a repeated key wins.
    fn entries(&mut self, depth: usize, decoding: &mut DecodeState) -> Result<IndexMap<String, &str>, RecordError> {
        let mut entries = IndexMap::new();
        let mut next = self.jiter.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            if entries.contains_key(&key) {
                decoding.repeated_keys.insert(key.clone());
            }
            let peek = self.jiter.peek()?;
            entries.insert(key, self.raw(peek, depth + 1)?);
            next = self.jiter.next_key()?.map(str::to_owned);
        }
        Ok(entries)
    }

    fn map(&mut self, column: &mut ColumnBuilder, depth: usize, decoding: &mut DecodeState) -> Result<(), RecordError> {
        let dialect = self.dialect;
        let entries = self.entries(depth, decoding)?;
        entries.keys().for_each(|key| column.push_key(key));
        column.push_list(|values| {
            entries.iter().try_for_each(|(key, text)| {
                let decoded = Cursor::new(text, dialect)
                    .each_document(|cursor, peek| cursor.decode(peek, values, depth + 1, decoding));
                decoded.map_err(|fault| fault.in_field(key))
            })
        })
    }

    /// An XML element that is declared as a single value may still have attributes.
    fn text_of_element(
        &mut self,
        column: &mut ColumnBuilder,
        depth: usize,
        decoding: &mut DecodeState,
    ) -> Result<(), RecordError> {
        let dialect = self.dialect;
        let entries = self.entries(depth, decoding)?;
        match entries.keys().find(|key| !key.starts_with('@') && *key != XML_TEXT) {
            Some(child) => Err(column.refusal(&format!("<{child}>…"))),
            None => Cursor::new(entries.get(XML_TEXT).unwrap_or(&"\"\""), dialect)
                .each_document(|cursor, peek| cursor.decode(peek, column, depth, decoding)),
        }
    }
}

/// The length, with its quotes, of a short string that has no escapes.
#[inline]
fn plain_text(bytes: &[u8]) -> Option<usize> {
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
