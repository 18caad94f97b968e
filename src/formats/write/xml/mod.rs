//! Writes XML, as the mirror of reading it: `@name` is an attribute, `_value_` is an element's text, and an array is a
//! repeated element.

mod elements;
mod names;

use std::io;

use arrow::array::{RecordBatch, StructArray};
use elements::{Column, ElementWriter};
pub use names::is_xml_name;
use names::{Namespaces, Role};

use super::{Charset, EncodedBatch, Output};
use crate::diagnostics::messages::quoted;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::formats::keys;
use crate::value::{Fields, Type};

const DEFAULT_RECORDS: [&str; 2] = ["rows", "row"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct XmlOptions {
    /// The elements from the root down to the one that is written for each row.
    pub records: Vec<String>,
    /// Lines of the form `prefix = URI`.
    pub namespaces: Vec<String>,
    pub omits_nulls: bool,
}

#[derive(Clone, Debug)]
pub struct XmlFormat {
    /// The elements around the rows, outermost first. There are none if the only row is the root.
    ancestors: Vec<String>,
    record: String,
    namespaces: Namespaces,
    omits_nulls: bool,
}

impl XmlFormat {
    /// Checks that XML can hold the names and the shapes of the columns.
    pub fn new(options: XmlOptions, columns: &Fields) -> Result<Self> {
        let namespaces = Namespaces::parse(&options.namespaces)?;
        let mut ancestors = options.records;
        if ancestors.is_empty() {
            ancestors = DEFAULT_RECORDS.map(str::to_owned).into();
        }
        for name in &ancestors {
            match namespaces.check(name) {
                Err(error) if !error.is_about(keys::NAMESPACES) => return Err(error.in_setting(keys::RECORDS)),
                checked => checked?,
            }
        }
        check_fields(columns, &namespaces)?;
        let record = ancestors.pop().expect("the path is not empty");
        Ok(Self { ancestors, record, namespaces, omits_nulls: options.omits_nulls })
    }

    pub fn encode(&self, rows: RecordBatch, stats: &StatsCollector) -> Result<EncodedBatch> {
        let count = rows.num_rows();
        let rows = StructArray::from(rows);
        let column = Column::new(&rows, &self.namespaces)?;
        let mut writer = ElementWriter::new(self);
        for row in 0..count {
            writer.element(&self.record, &column, row, self.ancestors.len())?;
        }
        Ok(EncodedBatch::Elements { text: writer.finish(stats), count })
    }

    /// Writes the start of the document to `text`, and returns the output for its rows.
    pub fn start(&self, mut text: Box<dyn Output>, charset: Option<Charset>) -> io::Result<Box<dyn Output>> {
        let encoding = charset.map_or("UTF-8", Charset::name);
        let mut start = format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n").into_bytes();
        let mut end = String::new();
        for (depth, name) in self.ancestors.iter().enumerate() {
            self.open_tag(name, depth, &mut start);
            start.extend_from_slice(b">\n");
            end.insert_str(0, &format!("{}</{name}>\n", "  ".repeat(depth)));
        }
        text.write(EncodedBatch::Text(start))?;
        let root_record = self.ancestors.is_empty().then(|| self.record.clone());
        Ok(Box::new(XmlOutput { text, end, root_record, rows: 0 }))
    }

    /// Prints a start tag up to its attributes. The root's declares the namespaces.
    fn open_tag(&self, name: &str, depth: usize, out: &mut Vec<u8>) {
        indent(depth, out);
        out.push(b'<');
        out.extend_from_slice(name.as_bytes());
        if depth == 0 {
            for (prefix, uri) in self.namespaces.iter() {
                let colon = if prefix.is_empty() { "" } else { ":" };
                out.extend(format!(" xmlns{colon}{prefix}=\"{}\"", quick_xml::escape::escape(uri)).bytes());
            }
        }
    }
}

fn indent(depth: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + 2 * depth, b' ');
}

/// The production Char of XML 1.0. Not even a character reference can stand for any other.
fn is_allowed(ch: char) -> bool {
    matches!(ch, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn check_fields(fields: &Fields, namespaces: &Namespaces) -> Result<()> {
    for (name, ty) in fields.iter() {
        if namespaces.role_of(name)? != Role::Child && ty.is_nested() {
            return Err(nested_text_error(name));
        }
        check_type(name, ty, namespaces)?;
    }
    Ok(())
}

fn check_type(name: &str, ty: &Type, namespaces: &Namespaces) -> Result<()> {
    match ty {
        Type::Array(element) if matches!(**element, Type::Array(_)) => {
            let error = Error::invalid(format!("XML cannot hold {}, which is an array of arrays", quoted(name)));
            Err(error.with_hint("Flatten or stringify it first, or name the inner arrays with map(…, @(item = #item))"))
        }
        Type::Array(inner) | Type::Map(inner) => check_type(name, inner, namespaces),
        Type::Struct(fields) => check_fields(fields, namespaces),
        _ => Ok(()),
    }
}

fn nested_text_error(name: &str) -> Error {
    Error::invalid(format!("{} is nested, and an attribute or an element's text holds one plain value", quoted(name)))
        .with_hint("Rename it so that it becomes an element, or stringify it first")
}

struct XmlOutput {
    text: Box<dyn Output>,
    /// The end tags of the elements around the rows.
    end: String,
    /// The name of the rows' element if it is the root, of which a document has exactly one.
    root_record: Option<String>,
    rows: usize,
}

impl XmlOutput {
    fn check_root(&self, is_wrong: bool, found: &str) -> io::Result<()> {
        match &self.root_record {
            Some(name) if is_wrong => Err(io::Error::other(format!(
                "XML has one root element, and there is {found} for <{name}>; put an element around the rows, as in rows.{name}"
            ))),
            _ => Ok(()),
        }
    }
}

impl Output for XmlOutput {
    fn write(&mut self, batch: EncodedBatch) -> io::Result<()> {
        let EncodedBatch::Elements { text, count } = batch else { unreachable!("XML is encoded as elements") };
        self.rows += count;
        self.check_root(self.rows > 1, "more than one row")?;
        self.text.write(EncodedBatch::Text(text))
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.check_root(self.rows == 0, "no row")?;
        let Self { mut text, end, .. } = *self;
        text.write(EncodedBatch::Text(end.into_bytes()))?;
        text.finish()
    }
}
