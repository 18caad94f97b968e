//! The tape: a flat list of the elements and attributes of simple records, as in simdjson. A worker writes a record's
//! JSON from it, and steps over whatever is not in use.

use std::ops::Range;
use std::sync::Arc;

use crate::formats::infer::{ReadSchema, XML_TEXT};
use crate::value::print::json_string;

/// An element or an attribute. The entries of an element's attributes and children follow its own.
#[derive(Default)]
pub struct Entry {
    /// The index of its key in [`Tape::keys`].
    pub key: u32,
    /// The index after its last descendant.
    pub end: u32,
    /// The index of the next sibling with the same name, or 0 if there is none.
    pub next_alike: u32,
    /// Its text, in the record or in [`Tape::unescaped`].
    pub text: Range<u32>,
    pub is_unescaped: bool,
    /// Whether an earlier sibling has the same name.
    pub is_repeat: bool,
    pub is_nil: bool,
}

#[derive(Default)]
pub struct Tape {
    pub entries: Vec<Entry>,
    pub keys: Vec<Arc<str>>,
    /// The texts that differ from how they are written.
    pub unescaped: String,
}

impl Tape {
    /// Writes an entry of `record` as [`super::element::Element::write`] would, without the fields that `schema` skips.
    pub fn write(&self, index: usize, record: &str, schema: Option<&ReadSchema>, out: &mut Vec<u8>) {
        let entry = &self.entries[index];
        let source = if entry.is_unescaped { &self.unescaped } else { record };
        let text = &source[entry.text.start as usize..entry.text.end as usize];
        if entry.end as usize == index + 1 {
            return if entry.is_nil && text.is_empty() {
                out.extend_from_slice(b"null")
            } else {
                json_string(text, out)
            };
        }
        let fields = match schema {
            Some(ReadSchema::List { element, .. }) => return self.write(index, record, Some(element), out),
            Some(ReadSchema::Struct(schema)) => Some(&schema.fields),
            _ => None,
        };
        out.push(b'{');
        let mut next = index + 1;
        while next < entry.end as usize {
            let first = next;
            let member = &self.entries[first];
            next = member.end as usize;
            if member.is_repeat {
                continue;
            }
            let key = &*self.keys[member.key as usize];
            let field = fields.and_then(|fields| fields.get(key));
            if field.is_none_or(|field| field.is_used) {
                write_key(key, out);
                self.write_alike(first, record, field.map(|field| &field.schema), out);
            }
        }
        if !text.is_empty() {
            write_key(XML_TEXT, out);
            json_string(text, out);
        }
        out.push(b'}');
    }

    /// Writes an entry, or an array of it and the later siblings of its name.
    fn write_alike(&self, mut index: usize, record: &str, schema: Option<&ReadSchema>, out: &mut Vec<u8>) {
        if self.entries[index].next_alike == 0 {
            return self.write(index, record, schema, out);
        }
        let mut opener = b'[';
        while index != 0 {
            out.push(opener);
            opener = b',';
            self.write(index, record, schema, out);
            index = self.entries[index].next_alike as usize;
        }
        out.push(b']');
    }
}

/// The names on a tape have no characters that JSON escapes.
fn write_key(key: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    out.push(b'"');
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}
