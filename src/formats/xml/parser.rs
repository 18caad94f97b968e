//! Finds the records in a stream of XML events, and builds each one.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use quick_xml::errors::IllFormedError;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;

use super::dtd::{Dtd, Entity, bare_ampersand};
use super::element::{BREAK, Element};
use super::invalid;
use super::names::{ElementName, Namespaces};
use super::scanner::{self, Context, Scanner};
use crate::diagnostics::Result;
use crate::formats::infer::ReadError;
use crate::formats::io::buffer::{self, encoding_error};
use crate::formats::io::input::{EarlierFiles, Input};
use crate::formats::json::PathSearch;
use crate::formats::{MAX_NESTING, MAX_RECORD_BYTES};

/// A reader that counts lines, and keeps the text of the record being read.
struct RecordingReader<R> {
    inner: R,
    /// The line on which `recorded` starts.
    first_line: u64,
    recorded: Vec<u8>,
}

impl<R> RecordingReader<R> {
    fn line(&self) -> u64 {
        self.first_line + buffer::count(b'\n', &self.recorded)
    }

    fn clear(&mut self) {
        self.first_line = self.line();
        self.recorded.clear();
    }
}

impl<R: BufRead> Read for RecordingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: BufRead> BufRead for RecordingReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.recorded.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other(
                "one record is larger than 1 GB; set `records` to the elements that are the rows",
            ));
        }
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        if let Ok(buffered) = self.inner.fill_buf() {
            self.recorded.extend_from_slice(&buffered[..count]);
        }
        self.inner.consume(count);
    }
}

pub struct XmlParser<R> {
    reader: quick_xml::Reader<RecordingReader<R>>,
    search: PathSearch,
    pub namespaces: Namespaces,
    dtd: Dtd,
    /// How many elements are open.
    depth: usize,
    /// The namespaces of the open elements that lie on the path to the records.
    on_path: Vec<usize>,
    /// The open elements that belong to the record, outermost first.
    open: Vec<(ElementName, Element)>,
    /// All the record's text so far, in document order.
    mixed_text: String,
    has_root: bool,
    /// Whether the element that should hold the records has text.
    has_text_instead: bool,
    /// The line on which the last record starts.
    pub record_line: u64,
    /// The names of the elements whose children alternate between different names.
    pub interleaved: BTreeSet<String>,
    pub scanner: Scanner,
    /// How many bytes the scanner has taken, which `reader` does not count.
    scanned_bytes: u64,
}

fn note_interleaved(names: &mut BTreeSet<String>, name: &str) {
    const MAX_REMEMBERED: usize = 50;
    if names.len() < MAX_REMEMBERED && !names.contains(name) {
        names.insert(name.to_owned());
    }
}

fn configure<R>(reader: &mut quick_xml::Reader<R>, is_lenient: bool) {
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = is_lenient;
}

fn explain(error: quick_xml::Error) -> ReadError {
    match error {
        quick_xml::Error::Io(error) => ReadError::new(error.to_string(), []),
        quick_xml::Error::Encoding(_) => encoding_error(),
        quick_xml::Error::IllFormed(IllFormedError::UnclosedReference) => bare_ampersand(),
        other => invalid(other),
    }
}

impl<R: BufRead> XmlParser<R> {
    pub fn new(text: R, records: &[String], earlier: Arc<EarlierFiles>, is_lenient: bool) -> Self {
        let mut reader =
            quick_xml::Reader::from_reader(RecordingReader { inner: text, first_line: 1, recorded: vec![] });
        configure(&mut reader, is_lenient);
        let mut dtd = Dtd::default();
        dtd.is_lenient = is_lenient;
        Self {
            reader,
            search: PathSearch::new(records),
            namespaces: Namespaces::new(earlier),
            dtd,
            depth: 0,
            on_path: vec![],
            open: vec![],
            mixed_text: String::new(),
            has_root: false,
            has_text_instead: false,
            record_line: 1,
            interleaved: BTreeSet::new(),
            scanner: Scanner::default(),
            scanned_bytes: 0,
        }
    }

    pub fn line(&self) -> u64 {
        self.reader.get_ref().line()
    }

    /// Returns the last record as it is written.
    pub fn record_text(&self) -> &[u8] {
        &self.reader.get_ref().recorded
    }

    /// Checks, at the end of the file, that the records were found. A file may have no rows only if the parent of the
    /// records is there and is empty.
    pub fn check_end(&self, input: &Input) -> Result<()> {
        if !self.has_root {
            return input.check_may_be_empty();
        }
        let is_parent_empty = self.search.found_empty_parent() && !self.has_text_instead;
        if self.search.is_found() || is_parent_empty {
            return Ok(());
        }
        self.search.report_missing(input, "element", || 1)
    }

    /// Returns the next record as JSON, or `None` at the end of the file.
    pub fn next_record(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            if self.open.is_empty() {
                self.reader.get_mut().clear();
                self.mixed_text.clear();
                self.record_line = self.reader.get_ref().first_line;
            }
            match self.reader.read_event_into(&mut buffer).map_err(explain)? {
                Event::Eof if self.depth > 0 => return Err(ReadError::new("the XML is cut off before its end", [])),
                Event::Eof => return Ok(None),
                Event::DocType(declarations) => self.dtd.declare(&declarations)?,
                event => {
                    self.dtd.document_bytes = self.reader.buffer_position() + self.scanned_bytes;
                    if let Some(record) = self.content(event, 0)? {
                        return Ok(Some(record));
                    }
                }
            }
        }
    }

    /// Handles one event, and returns the record if the event ends one. `entities` is how many entities the event is
    /// inside.
    fn content(&mut self, event: Event, entities: usize) -> Result<Option<Vec<u8>>, ReadError> {
        match event {
            Event::Start(start) => self.start(&start)?,
            Event::End(_) => return Ok(self.end()),
            Event::Text(text) => self.text(&text.xml10_content())?,
            Event::CData(data) => self.text(&data.xml10_content())?,
            Event::GeneralRef(name) => match self.dtd.entity(&name, entities)? {
                Entity::Text(text) => {
                    if text == "\n"
                        && name.starts_with('#')
                        && let Some((_, element)) = self.open.last_mut()
                    {
                        element.escaped_line_breaks += 1;
                    }
                    self.text(&text)?;
                }
                Entity::Markup(markup) => self.expand(&markup, entities + 1)?,
            },
            _ => {}
        }
        Ok(None)
    }

    /// Parses the replacement text of an entity as content.
    fn expand(&mut self, markup: &str, entities: usize) -> Result<(), ReadError> {
        let mut reader = quick_xml::Reader::from_str(markup);
        configure(&mut reader, self.dtd.is_lenient);
        let depth = self.depth;
        loop {
            match reader.read_event().map_err(explain)? {
                Event::Eof if self.depth == depth => return Ok(()),
                Event::Eof => return Err(invalid("an entity leaves an element open")),
                event => {
                    if self.content(event, entities)?.is_some() {
                        return Err(ReadError::new(
                            "an entity holds a whole record, which cannot be read from there",
                            [],
                        ));
                    }
                }
            }
        }
    }

    fn text(&mut self, text: &str) -> Result<(), ReadError> {
        if let Some((_, element)) = self.open.last_mut() {
            element.add_text(text);
            self.mixed_text.push_str(text);
            return Ok(());
        }
        // Old programs end a file with NULs or Ctrl-Z.
        if text.chars().all(|ch| ch.is_whitespace() || matches!(ch, '\0' | '\u{1a}')) {
            return Ok(());
        }
        if self.depth == 0 {
            return Err(invalid("there is text outside the root element"));
        }
        self.has_text_instead |= self.depth == self.on_path.len();
        Ok(())
    }

    fn start(&mut self, start: &BytesStart) -> Result<(), ReadError> {
        let name = self.namespaces.enter(start)?;
        let steps = self.search.path.len();
        if self.on_path.len() == self.depth && self.depth < steps {
            let step = &self.search.path[self.depth];
            let matches_step = self.namespaces.matches_step(step, start.name(), &name, self.on_path.last().copied());
            self.search.note_name(self.depth, &name.text, matches_step);
            if matches_step {
                self.on_path.push(name.namespace);
            }
        }
        self.has_root = true;
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(ReadError::new(format!("the XML is nested more than {MAX_NESTING} levels deep"), []));
        }
        if self.on_path.len() < steps {
            return Ok(());
        }
        let mut element = Element::new(self.mixed_text.len());
        if !start.attributes_raw().is_empty() || self.dtd.has_defaults() {
            self.attributes(&mut element, start)?;
        }
        self.open.push((name, element));
        Ok(())
    }

    fn attributes(&mut self, element: &mut Element, start: &BytesStart) -> Result<(), ReadError> {
        let mut defaults = self.dtd.defaults_of(start.name().0)?;
        for attribute in start.attributes() {
            let attribute = attribute.map_err(invalid)?;
            defaults.retain(|(name, _)| name != attribute.key.0);
            self.attribute(element, attribute.key, &attribute.value)?;
        }
        let mut given = BTreeSet::new();
        for (name, value) in &defaults {
            // The first declaration of a default wins.
            if given.insert(name) {
                self.attribute(element, QName(name), value)?;
            }
        }
        Ok(())
    }

    /// Adds an attribute. A namespace declaration is not data, and is dropped.
    fn attribute(&mut self, element: &mut Element, name: QName, written: &str) -> Result<(), ReadError> {
        let value = self.dtd.attribute_value(written, 0)?;
        if self.namespaces.is_nil(name) {
            element.is_nil = matches!(value.trim(), "true" | "1");
        } else if name.as_namespace_binding().is_none() {
            element.add_attribute(self.namespaces.of_attribute(name), &value);
        }
        Ok(())
    }

    /// Closes an element, and returns the record if this was its end.
    fn end(&mut self) -> Option<Vec<u8>> {
        self.namespaces.leave();
        self.depth = self.depth.saturating_sub(1);
        self.on_path.truncate(self.depth);
        let (name, mut element) = self.open.pop()?;
        if element.is_interleaved && !element.is_mixed_content() {
            note_interleaved(&mut self.interleaved, &name.text);
        }
        let start = element.start;
        if let Some((_, parent)) = self.open.last_mut() {
            parent.add_child(name, element, &self.mixed_text[start..]);
            if self.mixed_text.len() == start {
                self.mixed_text.push(BREAK);
            }
            return None;
        }
        if self.search.path.is_empty() {
            let root = std::mem::take(&mut element);
            element.add_child(name, root, &self.mixed_text);
        }
        let mut json = Vec::new();
        element.write(&self.mixed_text, &mut json);
        Some(json)
    }
}

impl<R: Read> XmlParser<BufReader<R>> {
    /// Scans the simple records that come next in the buffered input, until `take` returns false. It gets each one's
    /// text, line and entry on the tape. This may be called only at the end of a record.
    pub fn scan_records(&mut self, mut take: impl FnMut(&[u8], u64, usize) -> bool) {
        let Some(step) = self.search.path.last() else { return };
        if self.dtd.has_defaults() || self.depth + scanner::MAX_DEPTH >= MAX_NESTING {
            return;
        }
        let parent_namespace = self.on_path.last().copied();
        let Some(root) = self.scanner.root((self.namespaces.bindings(), parent_namespace)) else { return };
        let context = Context { namespaces: &self.namespaces, step, parent_namespace };
        let source = self.reader.get_mut();
        source.clear();
        let bytes = source.inner.buffer();
        let mut offset = 0;
        loop {
            let start = scanner::skip_space(bytes, offset);
            let Some((length, entry)) = self.scanner.record(&bytes[start..], root, &context) else { break };
            for name in self.scanner.interleaved() {
                note_interleaved(&mut self.interleaved, name);
            }
            let text = &bytes[start..start + length];
            let line = source.first_line + buffer::count(b'\n', &bytes[offset..start]);
            source.first_line = line + buffer::count(b'\n', text);
            offset = start + length;
            if !take(text, line, entry) {
                break;
            }
        }
        source.inner.consume(offset);
        self.scanned_bytes += offset as u64;
    }
}
