//! XML, one record at a time. Each record is rewritten as JSON, whose reader then does the rest.
//!
//! An attribute is `@name`, a repeated element an array, and text beside either is `_value_`. Names keep their prefix.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use indexmap::IndexMap;
use quick_xml::XmlVersion;
use quick_xml::escape::{resolve_predefined_entity, unescape_with};
use quick_xml::events::{BytesStart, Event};
use regex::Regex;

use super::chunk::Chunk;
use super::feed::Texts;
use super::input::Input;
use super::json::{Dialect, Documents, Search};
use super::schema::{Fault, Typing, XML_TEXT};
use super::{Chunks, MAX_NESTING, MAX_RECORD_BYTES};
use crate::error::{Error, Result};
use crate::value::print::json_string;

/// Entities may add this much text, and beyond it ten times the document's own size.
const ENTITY_ALLOWANCE: u64 = 10 << 20;

pub fn chunks(input: Input) -> Result<Chunks> {
    let (head, bytes) = input.head(input.bytes()?, 200)?;
    let mut parser = Parser::new(
        BufReader::with_capacity(1 << 16, input.text(bytes, declared_encoding(&head))),
        &input.options.records,
    );
    let mut has_ended = false;
    Ok(Box::new(std::iter::from_fn(move || {
        let (mut texts, mut originals, mut lines) = (Texts::default(), Texts::default(), Vec::new());
        while !has_ended && originals.bytes.len() < input.chunk_bytes {
            match parser.next_record() {
                Ok(Some(json)) => {
                    lines.push(parser.record_line);
                    for (to, bytes) in [(&mut texts, &json), (&mut originals, &parser.reader.get_ref().kept)] {
                        to.records.push(to.bytes.len()..to.bytes.len() + bytes.len());
                        to.bytes.extend_from_slice(bytes);
                    }
                }
                Ok(None) => {
                    has_ended = true;
                    parser.search.report(&input, "element");
                }
                Err(reason) => {
                    has_ended = true;
                    return Some(Err(Error::data(format!(
                        "{}, line {}: {reason}",
                        input.file.shown,
                        parser.reader.get_ref().line
                    ))));
                }
            }
        }
        let size = originals.bytes.len();
        originals.lines = lines.into();
        let documents = Documents {
            texts,
            dialect: Dialect::of(Typing::Xml),
            originals: Some(originals),
            sets_aside: input.options.reject,
        };
        (size > 0).then(|| Ok(Chunk::of_records(&input, size, Box::new(documents))))
    })))
}

/// Editors change a file's encoding and leave `UTF-8` or `UTF-16` standing, so those two are detected instead.
fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    match quick_xml::Reader::from_reader(head).read_event_into(&mut vec![]) {
        Ok(Event::Decl(declaration)) => Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())
            .filter(|encoding| encoding.output_encoding() != UTF_8),
        _ => None,
    }
}

/// One whole document as JSON, with its root element as the only key.
pub fn to_json(text: &str) -> Result<String, Fault> {
    let mut parser = Parser::new(text.as_bytes(), &[]);
    let json = parser
        .next_record()
        .map_err(Fault::broken)?
        .ok_or_else(|| Fault::broken("not valid XML: there is no element"))?;
    match parser.next_record().map_err(Fault::broken)? {
        None => Ok(String::from_utf8_lossy(&json).into_owned()),
        Some(_) => Err(Fault::broken("not valid XML: there is more than one root element")),
    }
}

/// Counts lines, and keeps the text of the record being read.
struct Tracked<R> {
    inner: R,
    line: u64,
    kept: Vec<u8>,
}

impl<R: BufRead> Read for Tracked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|count| self.consume(*count))
    }
}

impl<R: BufRead> BufRead for Tracked<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.kept.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other(
                "one record is larger than 1 GB; set records to the elements that are the rows",
            ));
        }
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        if let Ok(buffered) = self.inner.fill_buf() {
            self.line += buffered[..count].iter().filter(|byte| **byte == b'\n').count() as u64;
            self.kept.extend_from_slice(&buffered[..count]);
        }
        self.inner.consume(count);
    }
}

/// An element of the record whose end has not come yet.
#[derive(Default)]
struct Element {
    name: String,
    /// Each name's values as JSON, parted by commas, and how many they are.
    members: IndexMap<String, (Vec<u8>, usize), foldhash::fast::RandomState>,
    text: String,
    has_children: bool,
    is_nil: bool,
}

impl Element {
    fn member(&mut self, name: String) -> &mut Vec<u8> {
        let (json, count) = self.members.entry(name).or_insert_with(|| (Vec::with_capacity(64), 0));
        if *count > 0 {
            json.push(b',');
        }
        *count += 1;
        json
    }

    fn write(mut self, out: &mut Vec<u8>) {
        let is_indentation = self.text.trim_ascii().is_empty() && (self.has_children || self.text.contains('\n'));
        let text = if is_indentation { String::new() } else { std::mem::take(&mut self.text) };
        match (self.members.is_empty(), text.is_empty()) {
            (true, true) if self.is_nil => return out.extend_from_slice(b"null"),
            (true, _) => return json_string(&text, out),
            (false, false) => json_string(&text, self.member(XML_TEXT.into())),
            (false, true) => {}
        }
        for (place, (name, (json, count))) in self.members.iter().enumerate() {
            out.push(if place == 0 { b'{' } else { b',' });
            json_string(name, out);
            let (opening, closing): (&[u8], &[u8]) = if *count > 1 { (b":[", b"]") } else { (b":", b"") };
            [opening, json, closing].into_iter().for_each(|part| out.extend_from_slice(part));
        }
        out.push(b'}');
    }
}

struct Parser<R> {
    reader: quick_xml::Reader<Tracked<R>>,
    search: Search,
    /// How many elements are open, and how many of the outermost lie on the path to the records.
    depth: usize,
    on_path: usize,
    open: Vec<Element>,
    record_line: u64,
    entities: Entities,
}

fn invalid(reason: impl std::fmt::Display) -> String {
    format!("not valid XML: {reason}")
}

impl<R: BufRead> Parser<R> {
    fn new(text: R, records: &[String]) -> Self {
        let mut reader = quick_xml::Reader::from_reader(Tracked { inner: text, line: 1, kept: vec![] });
        reader.config_mut().expand_empty_elements = true;
        Self {
            reader,
            search: Search::new(records),
            depth: 0,
            on_path: 0,
            open: vec![],
            record_line: 1,
            entities: Entities::default(),
        }
    }

    fn next_record(&mut self) -> Result<Option<Vec<u8>>, String> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            if self.open.is_empty() {
                self.reader.get_mut().kept.clear();
                self.record_line = self.reader.get_ref().line;
            }
            match self.reader.read_event_into(&mut buffer).map_err(invalid)? {
                Event::Start(start) => self.start(&start)?,
                Event::End(_) => {
                    if let Some(record) = self.end() {
                        return Ok(Some(record));
                    }
                }
                Event::Text(text) => self.text(&text.xml10_content())?,
                Event::CData(data) => self.text(&data.xml10_content())?,
                Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(invalid)? {
                    Some(character) => self.text(character.encode_utf8(&mut [0; 4]))?,
                    None => {
                        let text = self.entities.expand(&format!("&{};", &*reference))?;
                        self.text(&text)?;
                    }
                },
                Event::DocType(declarations) => self.entities.declare(&declarations)?,
                Event::Eof if self.depth > 0 => return Err("the XML is cut off before its end".into()),
                Event::Eof => return Ok(None),
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
            }
            self.entities.document_bytes = self.reader.buffer_position();
        }
    }

    fn text(&mut self, text: &str) -> Result<(), String> {
        match self.open.last_mut() {
            Some(element) => element.text.push_str(text),
            None if self.depth == 0 && !text.trim().is_empty() => {
                return Err(invalid("there is text outside the root element"));
            }
            None => {}
        }
        Ok(())
    }

    fn start(&mut self, start: &BytesStart) -> Result<(), String> {
        let name = start.name().0;
        let steps = self.search.path.len();
        if self.on_path == self.depth && self.depth < steps && self.search.follows(self.depth, name) {
            self.on_path += 1;
        }
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(format!("the XML is nested more than {MAX_NESTING} levels deep"));
        }
        if self.on_path < steps {
            return Ok(());
        }
        let mut element = Element { name: name.to_owned(), ..Element::default() };
        for attribute in start.attributes() {
            let attribute = attribute.map_err(invalid)?;
            let value = match attribute.normalized_value(XmlVersion::Implicit1_0) {
                Ok(value) => value,
                Err(_) => self.entities.expand(&attribute.value)?.into(),
            };
            match attribute.key.0 {
                "xsi:nil" if value == "true" => element.is_nil = true,
                key => json_string(&value, element.member(["@", key].concat())),
            }
        }
        self.open.push(element);
        Ok(())
    }

    /// Gives the record if this is its end.
    fn end(&mut self) -> Option<Vec<u8>> {
        self.depth = self.depth.saturating_sub(1);
        self.on_path = self.on_path.min(self.depth);
        let mut element = self.open.pop()?;
        let name = std::mem::take(&mut element.name);
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
            element.write(parent.member(name));
            return None;
        }
        if self.search.path.is_empty() {
            let mut document = Element::default();
            element.write(document.member(name));
            element = document;
        }
        let mut json = Vec::new();
        element.write(&mut json);
        Some(json)
    }
}

/// The entities that the document itself spells out. An external one is never fetched, so using it is an error.
#[derive(Default)]
struct Entities {
    texts: HashMap<String, String>,
    expanded_bytes: u64,
    document_bytes: u64,
}

impl Entities {
    fn declare(&mut self, declarations: &str) -> Result<(), String> {
        static INTERNAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"<!ENTITY\s+([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')\s*>"#).expect("the pattern is valid")
        });
        for (_, [name, text]) in INTERNAL.captures_iter(declarations).map(|found| found.extract()) {
            let text = self.expand(text)?;
            self.texts.entry(name.to_owned()).or_insert(text);
        }
        Ok(())
    }

    fn expand(&mut self, text: &str) -> Result<String, String> {
        let allowed = ENTITY_ALLOWANCE + 10 * self.document_bytes;
        let mut unknown = None;
        let expanded = unescape_with(text, |name| {
            let found = resolve_predefined_entity(name).or_else(|| self.texts.get(name).map(String::as_str));
            unknown = found.is_none().then(|| name.to_owned());
            self.expanded_bytes += found?.len() as u64;
            found.filter(|_| self.expanded_bytes <= allowed)
        });
        expanded.map(String::from).map_err(|error| match unknown {
            Some(name) => {
                format!("the entity &{name}; is not spelled out in the document, and external entities are never read")
            }
            None if self.expanded_bytes > allowed => {
                "the XML's entities expand to far more text than the document holds".into()
            }
            None => invalid(error),
        })
    }
}
