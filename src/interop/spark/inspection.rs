//! Looks through a source's files for what Spark's readers would fail on, or read as other values.

use std::collections::HashMap;
use std::io::BufRead;

use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as PhysicalType;
use quick_xml::events::{BytesStart, Event};

use super::refuse;
use crate::diagnostics::Result;
use crate::formats::Source;
use crate::formats::delimited::CsvDialect;
use crate::formats::detected::DetectedOptions;
use crate::value::{Fields, Type};

/// The first row of delimited files.
pub struct FirstRow {
    pub cells: Vec<String>,
    /// Whether it is exactly the columns' names in every file.
    pub has_column_names: bool,
}

/// Checks every row of delimited files, and returns their first row.
pub fn delimited(source: &Source, detected: &DetectedOptions) -> Result<FirstRow> {
    let dialect = CsvDialect { is_spaced: detected.is_spaced, ..CsvDialect::new(&detected.delimiter) };
    let dialect = dialect.with_quoting(source.options.quoting.as_ref());
    let mut first = FirstRow { cells: vec![], has_column_names: true };
    for opened in source.texts() {
        let (file, mut reader) = opened?;
        let mut pending = String::new();
        let mut line_end = None;
        while reader.read_line(&mut pending).map_err(|error| file.unreadable(error))? > 0 {
            while !pending.is_empty() {
                let row = dialect.row(pending.as_bytes(), |_| {});
                // A quoted value goes on in the next line.
                if row.error.is_some() && row.length == pending.len() {
                    break;
                }
                let text = &pending[..row.length];
                let end = &pending[row.length..row.next];
                if line_end.is_none() {
                    if let Some((cells, _)) = dialect.rows(text).next() {
                        first.cells = cells.into_iter().map(|cell| cell.unwrap_or_default().into_owned()).collect();
                    }
                    first.has_column_names &= first.cells == detected.names;
                }
                let line_end = line_end.get_or_insert_with(|| end.to_owned());
                if !end.is_empty() && end != line_end {
                    return refuse(format!("read {}, whose lines end in different ways", file.display_name));
                }
                if let Some(what) = unreadable_row(text, line_end, &dialect, detected.names.len()) {
                    return refuse(format!("{what}, as in {}", file.display_name));
                }
                pending.drain(..row.next);
            }
        }
    }
    Ok(first)
}

/// What Spark cannot do that it would take to read this row as Flowmill does, if anything.
fn unreadable_row(row: &str, line_end: &str, dialect: &CsvDialect, width: usize) -> Option<&'static str> {
    if row.trim().is_empty() && width == 1 {
        return Some("read an empty line as null");
    } else if row.is_empty() {
        return None;
    } else if line_end != "\n" && row.contains(line_end) {
        return Some("keep a CRLF or CR inside a quoted value");
    }
    let escaping = dialect.quoting.as_ref().and_then(|quoting| quoting.escape.zip(quoting.quote));
    let mut count = 0;
    let mut problem = None;
    dialect.row(row.as_bytes(), |cell| {
        let bytes = cell.bytes(row.as_bytes());
        count += 1;
        if bytes == b"\0" {
            problem = Some("tell a NUL character from null");
        } else if dialect.is_spaced && !cell.is_quoted && bytes.first().is_some_and(|first| *first <= b' ') {
            problem = Some("keep further spaces after a delimiter and its space");
        } else if cell.is_quoted && escaping.is_some_and(|(escape, quote)| has_bare_quote(bytes, escape, quote)) {
            problem = Some("read a doubled quote where escape is set");
        }
    });
    if count == width { problem } else { Some("read a row with more or fewer values than there are columns") }
}

/// Whether a quoted value holds a quote that is not escaped.
fn has_bare_quote(value: &[u8], escape: u8, quote: u8) -> bool {
    let mut is_escaped = false;
    for byte in value {
        if *byte == quote && !is_escaped {
            return true;
        }
        is_escaped = *byte == escape && !is_escaped;
    }
    false
}

/// Refuses trailing commas, the one leniency that Spark has no option for.
pub fn lenient_json(source: &Source) -> Result<()> {
    for opened in source.texts() {
        let (file, reader) = opened?;
        let mut last = b' ';
        for line in reader.split(b'\n') {
            let line = line.map_err(|error| file.unreadable(error))?;
            for byte in line.into_iter().filter(|byte| !byte.is_ascii_whitespace()) {
                if last == b',' && matches!(byte, b']' | b'}') {
                    return refuse(format!("read a trailing comma, as in {}", file.display_name));
                }
                last = byte;
            }
        }
    }
    Ok(())
}

/// What an open element has held so far.
#[derive(Default)]
struct Element {
    has_text: bool,
    has_children: bool,
    has_attributes: bool,
    /// Its last text that was only white space.
    blank: String,
    default_namespace: String,
    /// The default namespace of each child, by its name.
    children: HashMap<String, String>,
}

impl Element {
    /// Adds a child and returns it. The error says what Spark cannot do with it.
    fn child(&mut self, tag: &BytesStart) -> Result<Self, &'static str> {
        let mut default_namespace = self.default_namespace.clone();
        for attribute in tag.attributes().flatten() {
            let name: &str = attribute.key.as_ref();
            if name == "xmlns" {
                default_namespace = attribute.value.to_string();
            } else if name.ends_with(":nil") {
                return Err("read xsi:nil as null");
            }
        }
        self.has_children = true;
        let name: &str = tag.name().into_inner();
        if *self.children.entry(name.to_owned()).or_insert_with(|| default_namespace.clone()) != default_namespace {
            return Err("tell elements of one name apart by their namespaces");
        }
        Ok(Self { default_namespace, has_attributes: tag.attributes().next().is_some(), ..Self::default() })
    }

    /// Whether the element holds only white space that the two engines read differently. Flowmill keeps it as a value
    /// unless it has a line end, and Spark keeps it unless the element has an attribute.
    fn has_ambiguous_whitespace(&self) -> bool {
        !self.has_text
            && !self.has_children
            && !self.blank.is_empty()
            && self.blank.contains('\n') != self.has_attributes
    }
}

pub fn xml(source: &Source) -> Result<()> {
    if source.options.lenient {
        return refuse("read XML that is not well formed");
    }
    for opened in source.texts() {
        let (file, text) = opened?;
        if let Err(what) = check_xml(text) {
            return refuse(format!("{what}, as in {}", file.display_name));
        }
    }
    Ok(())
}

fn check_xml(text: impl BufRead) -> Result<(), &'static str> {
    let mut reader = quick_xml::Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open = vec![Element::default()];
    let mut buffer = Vec::new();
    while let Some(element) = open.last_mut() {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(|_| "read XML that is not well formed")? {
            Event::Start(tag) => {
                let child = element.child(&tag)?;
                open.push(child);
            }
            Event::End(_) if element.has_text && element.has_children => {
                return Err("read an element that holds both text and elements");
            }
            Event::End(_) if element.has_ambiguous_whitespace() => {
                return Err("read an element that holds only white space");
            }
            Event::End(_) | Event::Eof => _ = open.pop(),
            Event::Text(text) if text.trim_ascii().is_empty() => element.blank = text.xml10_content().into(),
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => element.has_text = true,
            Event::DocType(declarations) if declarations.contains('[') => {
                return Err("apply the entities and defaults of a DOCTYPE");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Spark converts nothing in Parquet, so each file must store each column in the type that the source gives it.
pub fn parquet(source: &Source, columns: &Fields) -> Result<()> {
    for file in source.files.iter().filter(|file| file.bytes > 0) {
        let opened = file.open_seekable().map_err(|error| file.unreadable(error))?;
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let footer = ArrowReaderMetadata::load(&opened, options).map_err(|error| file.unreadable(error))?;
        for field in footer.schema().fields() {
            let mut leaves =
                footer.parquet_schema().columns().iter().filter(|leaf| leaf.path().parts()[0] == *field.name());
            let has_int96 = leaves.any(|leaf| leaf.physical_type() == PhysicalType::INT96);
            if !columns.get(field.name()).is_some_and(|ty| is_read_as(field.data_type(), ty, has_int96)) {
                let name = field.name();
                let stored = field.data_type();
                return refuse(format!(
                    "read {name} in {} as Flowmill does, since it is stored as {stored}",
                    file.display_name
                ));
            }
        }
    }
    Ok(())
}

/// Whether Spark reads a stored type as `ty`. It reads timestamps in nanoseconds only if they are stored as INT96.
fn is_read_as(stored: &DataType, ty: &Type, has_int96: bool) -> bool {
    use DataType::*;
    match (stored, ty) {
        (List(element), Type::Array(inner)) => is_read_as(element.data_type(), inner, has_int96),
        (Map(entries, _), Type::Map(inner)) if let Struct(pair) = entries.data_type() => {
            *pair[0].data_type() == Utf8 && is_read_as(pair[1].data_type(), inner, has_int96)
        }
        (Struct(fields), Type::Struct(wanted)) => fields
            .iter()
            .all(|field| wanted.get(field.name()).is_some_and(|ty| is_read_as(field.data_type(), ty, has_int96))),
        (Timestamp(unit, _), Type::Timestamp) => *unit != TimeUnit::Nanosecond || has_int96,
        (Decimal128(precision, scale), Type::Decimal(digits, decimals)) => {
            precision <= digits && *scale as u8 == *decimals
        }
        (Boolean, Type::Boolean)
        | (Int8, Type::Byte)
        | (Int16 | UInt8, Type::Short)
        | (Int8 | Int16 | Int32 | UInt16, Type::Integer)
        | (Int32 | Int64 | UInt32, Type::Long)
        | (UInt64, Type::Decimal(20, 0))
        | (Float32, Type::Float)
        | (Float64, Type::Double)
        | (Date32, Type::Date)
        | (Utf8 | Binary, Type::String)
        | (Binary | FixedSizeBinary(_), Type::Binary) => true,
        _ => false,
    }
}
