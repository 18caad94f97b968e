//! Small edits to the XML parts of a workbook, which leave every other byte as it is.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use quick_xml::events::{BytesStart, Event};
use zip::write::SimpleFileOptions;

use crate::formats::excel::markup;

pub const RELATIONSHIP_KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

const MAX_PART_BYTES: u64 = 256 << 20;

pub type Archive = zip::ZipArchive<BufReader<File>>;

/// One XML file in a workbook's zip archive.
pub struct Part {
    pub xml: String,
}

pub struct Element {
    pub span: Range<usize>,
    /// The offset at which the start tag ends. For an empty element, that is the end of the element.
    start_end: usize,
    tag: BytesStart<'static>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<String> {
        markup::attribute(&self.tag, name)
    }

    fn name(&self) -> &str {
        self.tag.name().into_inner()
    }
}

pub fn unexpected(what: &str) -> io::Error {
    io::Error::other(format!("it has no {what} in the expected form"))
}

/// The options for a part of this size.
pub fn options_for(bytes: u64) -> SimpleFileOptions {
    SimpleFileOptions::default().large_file(bytes > u64::from(u32::MAX / 2))
}

pub fn read_part(zip: &mut Archive, name: &str) -> io::Result<Part> {
    let mut xml = String::new();
    zip.by_name(name).map_err(|_| unexpected(name))?.take(MAX_PART_BYTES).read_to_string(&mut xml)?;
    if xml.len() as u64 == MAX_PART_BYTES {
        return Err(io::Error::other(format!("its {name} is larger than 256 MB")));
    }
    Ok(Part { xml: xml.trim_start_matches('\u{feff}').to_owned() })
}

/// The name of the part that lists a sheet's attachments.
pub fn attachments_part(sheet_part: &str) -> String {
    let (folder, file) = sheet_part.rsplit_once('/').unwrap_or_default();
    format!("{folder}/_rels/{file}.rels")
}

/// The name of the part that one of a sheet's attachments leads to.
pub fn target_part(attachment: &Element) -> String {
    attachment.attribute("Target").unwrap_or_default().replace("../", "xl/").trim_start_matches('/').to_owned()
}

impl Part {
    /// The elements at a path of names below the root, where `*` is any name. An empty path gives the root.
    pub fn elements(&self, path: &[&str]) -> io::Result<Vec<Element>> {
        let mut reader = quick_xml::Reader::from_str(&self.xml);
        let mut open: Vec<Element> = Vec::new();
        let mut found = Vec::new();
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(io::Error::other)?;
            let end = reader.buffer_position() as usize;
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                open.push(Element { span: start..end, start_end: end, tag: tag.to_owned() });
            }
            if matches!(event, Event::End(_) | Event::Empty(_)) {
                let is_step = |(element, step): (&Element, &&str)| *step == "*" || element.name() == *step;
                let is_wanted = open.len() == path.len() + 1 && open[1..].iter().zip(path).all(is_step);
                if let Some(element) = open.pop()
                    && is_wanted
                {
                    found.push(Element { span: element.span.start..end, ..element });
                }
            } else if event == Event::Eof {
                return Ok(found);
            }
        }
    }

    pub fn first(&self, path: &[&str]) -> io::Result<Element> {
        self.elements(path)?.into_iter().next().ok_or_else(|| unexpected(path.last().unwrap_or(&"root")))
    }

    pub fn text(&self, element: &Element) -> &str {
        &self.xml[element.span.clone()]
    }

    pub fn remove(&mut self, path: &[&str], is_unwanted: impl Fn(&Element, &str) -> bool) -> io::Result<()> {
        for element in self.elements(path)?.into_iter().rev() {
            if is_unwanted(&element, self.text(&element)) {
                self.xml.replace_range(element.span, "");
            }
        }
        Ok(())
    }

    pub fn set_attribute(&mut self, element: &Element, name: &str, value: &str) {
        let mut tag = BytesStart::new(element.name());
        tag.extend_attributes(element.tag.attributes().flatten().filter(|attribute| attribute.key.0 != name));
        tag.push_attribute((name, value));
        let end = if element.start_end == element.span.end { "/>" } else { ">" };
        self.xml.replace_range(element.span.start..element.start_end, &format!("<{}{end}", &*tag));
    }

    /// Appends a child to the element at `path`, unless it has an identical one. Returns the child's index.
    pub fn append(&mut self, path: &[&str], child: &str) -> io::Result<usize> {
        let children = self.elements(&[path, &["*"]].concat())?;
        if let Some(index) = children.iter().position(|element| self.text(element) == child) {
            return Ok(index);
        }
        let parent = self.first(path)?;
        if parent.start_end == parent.span.end {
            self.xml
                .replace_range(parent.span.end - "/>".len()..parent.span.end, &format!(">{child}</{}>", parent.name()));
        } else {
            let end_tag = self.xml[..parent.span.end].rfind('<').expect("an element with a start tag has an end tag");
            self.xml.insert_str(end_tag, child);
        }
        if parent.attribute("count").is_some() {
            self.set_attribute(&self.first(path)?, "count", &(children.len() + 1).to_string());
        }
        Ok(children.len())
    }

    /// Adds an empty child `name` to the root if it has none, right after the last of its `predecessors`.
    pub fn ensure_child(&mut self, name: &str, predecessors: &[&str]) -> io::Result<()> {
        let children = self.elements(&["*"])?;
        if children.iter().all(|child| child.name() != name) {
            let previous = children.iter().rfind(|child| predecessors.contains(&child.name()));
            let position = previous.map_or(self.first(&[])?.start_end, |child| child.span.end);
            self.xml.insert_str(position, &format!("<{name}/>"));
        }
        Ok(())
    }
}
