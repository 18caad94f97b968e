//! Prints the rows of one batch as XML elements.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::{Array, AsArray, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::names::{Namespaces, Role};
use super::{XmlFormat, indent, is_allowed, nested_text_error};
use crate::diagnostics::messages::quoted;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::formats::infer::XML_TEXT;
use crate::value::print::Printer;

/// An array that has been downcast once, with the roles of its fields.
pub struct Column<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Text(&'a StringViewArray),
    /// Any other plain value. Its text has nothing to escape.
    Plain(Printer<'a>),
    List(&'a OffsetBuffer<i32>, Box<Column<'a>>),
    Map(&'a OffsetBuffer<i32>, &'a StringViewArray, Box<Column<'a>>),
    Struct(Vec<(&'a str, Role, Column<'a>)>),
}

impl<'a> Column<'a> {
    pub fn new(array: &'a dyn Array, namespaces: &Namespaces) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Values::List(list.offsets(), Self::new(list.values(), namespaces)?.into())
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Values::Map(map.offsets(), map.keys().as_string_view(), Self::new(map.values(), namespaces)?.into())
            }
            DataType::Struct(fields) => {
                let mut members = Vec::new();
                for (field, array) in fields.iter().zip(array.as_struct().columns()) {
                    let name = field.name().as_str();
                    members.push((name, namespaces.role_of(name)?, Self::new(array, namespaces)?));
                }
                Values::Struct(members)
            }
            _ => Values::Plain(Printer::new(array)),
        };
        Ok(Self { nulls: array.logical_nulls(), values })
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

fn span(offsets: &OffsetBuffer<i32>, row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// The value of a struct's field or of a map's entry.
#[derive(Clone, Copy)]
struct Member<'a> {
    name: &'a str,
    role: Role,
    column: &'a Column<'a>,
    row: usize,
}

impl Member<'_> {
    fn is_null(&self) -> bool {
        self.column.is_null(self.row)
    }

    fn is_empty(&self) -> bool {
        match &self.column.values {
            Values::Text(texts) => texts.value(self.row).is_empty(),
            Values::List(offsets, _) => span(offsets, self.row).is_empty(),
            _ => false,
        }
    }
}

pub struct ElementWriter<'a> {
    format: &'a XmlFormat,
    out: Vec<u8>,
    /// The names of the elements that had an empty array, or empty text as their `_value_`. Both leave no trace.
    empty: BTreeSet<&'a str>,
}

impl<'a> ElementWriter<'a> {
    pub fn new(format: &'a XmlFormat) -> Self {
        Self { format, out: vec![], empty: BTreeSet::new() }
    }

    pub fn finish(self, stats: &StatsCollector) -> Vec<u8> {
        for name in self.empty {
            let note = format!("an empty array or empty text in {name} is written as nothing, like null");
            stats.note(NoteKind::EmptyText, note);
        }
        self.out
    }

    /// Prints a value as one element, or an array as one for each of its items.
    pub fn element(&mut self, name: &'a str, column: &'a Column<'a>, row: usize, depth: usize) -> Result<()> {
        if column.is_null(row) {
            // A nil element would stand for an array of one null.
            if !matches!(column.values, Values::List(..)) {
                self.format.open_tag(name, depth, &mut self.out);
                self.push(" xsi:nil=\"true\"/>\n");
            }
            return Ok(());
        }
        match &column.values {
            Values::List(offsets, items) => {
                if span(offsets, row).is_empty() {
                    self.empty.insert(name);
                }
                span(offsets, row).try_for_each(|item| self.element(name, items, item, depth))
            }
            Values::Struct(fields) => {
                let members = fields.iter().map(|(name, role, column)| Member { name, role: *role, column, row });
                self.parent(name, members, depth)
            }
            Values::Map(offsets, keys, values) => {
                let mut members = Vec::new();
                for entry in span(offsets, row) {
                    let key = keys.value(entry);
                    let role = self.format.namespaces.role_of(key).map_err(|error| {
                        error.prefixed(format!("a key of {name}")).with_hint("Flatten the map, or stringify it")
                    })?;
                    members.push(Member { name: key, role, column: values, row: entry });
                }
                self.parent(name, members.iter().copied(), depth)
            }
            Values::Text(_) | Values::Plain(_) => {
                self.format.open_tag(name, depth, &mut self.out);
                self.end_with_text(name, Member { name, role: Role::Text, column, row })
            }
        }
    }

    /// Prints an element with attributes, and either text or children.
    fn parent(&mut self, name: &'a str, members: impl Iterator<Item = Member<'a>> + Clone, depth: usize) -> Result<()> {
        self.format.open_tag(name, depth, &mut self.out);
        let mut text = None;
        for member in members.clone().filter(|member| member.role != Role::Child && !member.is_null()) {
            if member.role == Role::Attribute {
                self.push(" ");
                self.push(&member.name[1..]);
                self.push("=\"");
                self.plain_value(member)?;
                self.push("\"");
            } else if member.is_empty() {
                self.empty.insert(name);
            } else {
                text = Some(member);
            }
        }
        let mut children = members.filter(|member| member.role == Role::Child);
        if let Some(text) = text {
            if let Some(child) = children.find(|child| !child.is_null()) {
                let message =
                    format!("<{name}> has both text and the element <{}>, and their order is unknown", child.name);
                let hint = format!("Drop one of them, or rename {XML_TEXT} so that it becomes an element");
                return Err(Error::data(message).with_hint(hint));
            }
            return self.end_with_text(name, text);
        }
        let tag_end = self.out.len();
        self.push(">\n");
        let content_start = self.out.len();
        for child in children {
            if !(self.format.omits_nulls && child.is_null()) {
                self.element(child.name, child.column, child.row, depth + 1)?;
            }
        }
        if self.out.len() == content_start {
            self.out.truncate(tag_end);
            self.push("/>\n");
        } else {
            indent(depth, &mut self.out);
            self.end_tag(name);
        }
        Ok(())
    }

    fn end_with_text(&mut self, name: &str, text: Member) -> Result<()> {
        self.push(">");
        self.plain_value(text)?;
        self.end_tag(name);
        Ok(())
    }

    fn end_tag(&mut self, name: &str) {
        self.push("</");
        self.push(name);
        self.push(">\n");
    }

    fn plain_value(&mut self, member: Member) -> Result<()> {
        match &member.column.values {
            Values::Plain(printer) => printer.text(member.row, &mut self.out),
            Values::Text(texts) => self.escaped(texts.value(member.row), member)?,
            _ => return Err(nested_text_error(member.name)),
        }
        Ok(())
    }

    /// Prints text with a reference for each character that a parser would take for markup, or would normalize.
    fn escaped(&mut self, text: &str, member: Member) -> Result<()> {
        let is_attribute = member.role == Role::Attribute;
        // White space alone would be taken for indentation if it had a line break.
        let escapes_line_breaks = is_attribute || text.trim_ascii().is_empty();
        let mut copied = 0;
        for (offset, ch) in text.char_indices() {
            let reference = match ch {
                '&' => "&amp;",
                '<' => "&lt;",
                '>' => "&gt;",
                '\r' => "&#13;",
                '"' if is_attribute => "&quot;",
                '\t' if is_attribute => "&#9;",
                '\n' if escapes_line_breaks => "&#10;",
                _ if is_allowed(ch) => continue,
                _ => return Err(forbidden_character(ch, member.name, text)),
            };
            self.push(&text[copied..offset]);
            self.push(reference);
            copied = offset + 1;
        }
        self.push(&text[copied..]);
        Ok(())
    }

    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }
}

fn forbidden_character(ch: char, name: &str, text: &str) -> Error {
    let code = u32::from(ch);
    Error::data(format!("XML cannot hold the character U+{code:04X}, which {name} has in {}", quoted(text)))
        .with_hint(format!(r"Remove it first, with regexReplace(…, `\x{{{code:X}}}`, ''), or write JSON"))
}
