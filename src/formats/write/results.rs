//! Invalidates the cached results that a workbook saves beside its formulas.
//!
//! Only Excel recalculates them on opening, so any result that may depend on a replaced sheet is removed. Dependencies
//! are found by searching the formulas' text for names, which can only find too many.

use std::collections::HashSet;
use std::io::{self, BufReader, BufWriter, Read, Write};

use quick_xml::events::Event;

/// A sheet or a defined name, with the formulas that it holds.
pub struct FormulaOwner {
    /// The texts by which formulas refer to it.
    mentions: Vec<String>,
    formulas: String,
    /// The sheet's part in the package. It is `None` for a defined name or a replaced sheet.
    part: Option<String>,
}

/// Lower-cases a text and removes the characters that XML or a formula can escape in several ways.
fn normalized(xml: &str) -> String {
    let text = quick_xml::escape::unescape(xml).unwrap_or(xml.into());
    text.to_lowercase().replace(['\'', '"', '&', '<', '>'], "")
}

impl FormulaOwner {
    pub fn sheet(name: &str, part: &str, xml: impl Read) -> io::Result<Self> {
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(xml));
        let mut buffer = Vec::new();
        let mut formulas = String::new();
        let mut is_in_formula = false;
        loop {
            match reader.read_event_into(&mut buffer).map_err(io::Error::other)? {
                Event::Start(tag) => is_in_formula = tag.local_name().into_inner() == "f",
                Event::End(_) => is_in_formula = false,
                Event::Text(text) if is_in_formula => formulas += &normalized(&text),
                Event::Eof => break,
                _ => {}
            }
            buffer.clear();
        }
        Ok(Self { formulas, part: Some(part.to_owned()), ..Self::replaced_sheet(name) })
    }

    /// A sheet that is being replaced. Its formulas disappear with its cells, so only its name matters.
    pub fn replaced_sheet(name: &str) -> Self {
        let name = normalized(name);
        Self { mentions: vec![format!("{name}!"), format!("{name}:")], formulas: String::new(), part: None }
    }

    /// Whether a formula may name a column of a table, or with `or_whole` the table itself.
    pub fn uses_table(&self, table: &str, or_whole: bool) -> bool {
        self.formulas.contains(&(normalized(table) + if or_whole { "" } else { "[" }))
    }

    pub fn defined_name(name: &str, xml: &str) -> Self {
        Self { mentions: vec![normalized(name)], formulas: normalized(xml), part: None }
    }
}

/// The parts of the sheets whose formulas may depend on one of `replaced`, directly or transitively.
pub fn outdated(mut replaced: Vec<FormulaOwner>, mut others: Vec<FormulaOwner>) -> HashSet<String> {
    let mut parts = HashSet::new();
    while let Some(changed) = replaced.pop() {
        let uses_it = |other: &mut FormulaOwner| {
            other.formulas.contains("indirect(") || changed.mentions.iter().any(|name| other.formulas.contains(name))
        };
        for dependent in others.extract_if(.., uses_it) {
            if let Some(part) = &dependent.part {
                parts.insert(part.clone());
            }
            replaced.push(dependent);
        }
    }
    parts
}

pub fn copy_without_results(sheet: impl Read, out: impl Write) -> io::Result<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(sheet));
    let mut writer = quick_xml::Writer::new(BufWriter::new(out));
    let mut buffer = Vec::new();
    let mut has_formula = false;
    loop {
        let event = reader.read_event_into(&mut buffer).map_err(io::Error::other)?;
        let name = match &event {
            Event::Eof => return writer.into_inner().flush(),
            Event::Start(tag) | Event::Empty(tag) => tag.local_name().into_inner(),
            _ => "",
        };
        has_formula = name == "f" || has_formula && name != "c";
        match &event {
            Event::Start(tag) if name == "v" && has_formula => {
                reader.read_to_end_into(tag.name(), &mut Vec::new()).map_err(io::Error::other)?;
            }
            _ => writer.write_event(event)?,
        }
        buffer.clear();
    }
}
