//! What a document's own DOCTYPE declares: entities and the defaults of attributes. Nothing external is ever fetched.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use regex::{Captures, Regex};

use super::invalid;
use crate::diagnostics::Fix;
use crate::formats::infer::ReadError;
use crate::formats::keys;

/// The guard against the billion laughs attack: entities may add this much text, plus ten times the document's own
/// size.
const ENTITY_ALLOWANCE: u64 = 10 << 20;
const MAX_ENTITY_DEPTH: usize = 32;

#[derive(Default)]
pub struct Dtd {
    /// The replacement text of each entity, in which references to others are still to be expanded.
    entities: HashMap<String, String>,
    /// For each element, the attributes that have a default, with that default as it is written.
    defaults: HashMap<String, Vec<(String, String)>>,
    /// Whether HTML's entities count as declared.
    pub is_lenient: bool,
    /// How much of the document has been read.
    pub document_bytes: u64,
    expanded_bytes: u64,
}

pub enum Entity {
    Text(String),
    /// Replacement text that has to be parsed as content.
    Markup(String),
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

fn quoted<'a>(found: &Captures<'a>, group: &str) -> Option<&'a str> {
    found.name(group).map(|literal| &literal.as_str()[1..literal.len() - 1])
}

impl Dtd {
    /// Takes in the declarations of a DOCTYPE.
    pub fn declare(&mut self, doctype: &str) -> Result<(), ReadError> {
        // Comments and instructions are matched so that their content is skipped.
        static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?s)<!--.*?-->|<\?.*?\?>|<!(?<kind>[A-Z]+)\s+(?<name>[^\s>]+)(?<rest>(?:[^>"']|"[^"]*"|'[^']*')*)>"#,
            )
        });
        static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\A\s*(?<value>"[^"]*"|'[^']*')\s*\z"#));
        static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?<name>\S+)\s+(?:(?:NOTATION\s+)?\([^)]*\)|\w+)\s*(?:#REQUIRED|#IMPLIED|(?:#FIXED\s+)?(?<value>"[^"]*"|'[^']*'))"#,
            )
        });
        static CHARACTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"&#\w+;"));
        for found in DECLARATION.captures_iter(doctype).filter(|found| found.name("kind").is_some()) {
            let name = &found["name"];
            let rest = &found["rest"];
            if &found["kind"] == "ATTLIST" {
                let defaults = self.defaults.entry(name.to_owned()).or_default();
                for attribute in ATTRIBUTE.captures_iter(rest) {
                    if let Some(value) = quoted(&attribute, "value") {
                        defaults.push((attribute["name"].to_owned(), value.to_owned()));
                    }
                }
            } else if let Some(value) = VALUE.captures(rest).and_then(|found| quoted(&found, "value"))
                && &found["kind"] == "ENTITY"
            {
                // Character references are replaced where an entity is declared, and all others where it is used.
                let mut text = String::new();
                let mut copied = 0;
                for reference in CHARACTER.find_iter(value) {
                    text += &value[copied..reference.start()];
                    text += &unescape(reference.as_str()).map_err(invalid)?;
                    copied = reference.end();
                }
                self.entities.entry(name.to_owned()).or_insert(text + &value[copied..]);
            }
        }
        Ok(())
    }

    /// Returns an element's default attributes. They count towards the same limit as entities.
    pub fn defaults_of(&mut self, element: &str) -> Result<Vec<(String, String)>, ReadError> {
        let defaults = self.defaults.get(element).cloned().unwrap_or_default();
        self.count_expansion(defaults.iter().map(|(_, value)| value.len() / 8 + 1).sum())?;
        Ok(defaults)
    }

    pub fn has_defaults(&self) -> bool {
        !self.defaults.is_empty()
    }

    fn count_expansion(&mut self, bytes: usize) -> Result<(), ReadError> {
        self.expanded_bytes += bytes as u64;
        if self.expanded_bytes > ENTITY_ALLOWANCE + 10 * self.document_bytes {
            return Err(ReadError::new("the XML's entities expand to far more text than the document holds", []));
        }
        Ok(())
    }

    /// Resolves a reference. `depth` is how many entities the reference is inside.
    pub fn entity(&mut self, name: &str, depth: usize) -> Result<Entity, ReadError> {
        // An entity costs something even if it is empty, or a tree of them would run for ever.
        const MIN_COST: usize = 16;
        let reference = || format!("&{name};");
        if let Some(text) = resolve_predefined_entity(name) {
            return Ok(Entity::Text(text.to_owned()));
        }
        if name.starts_with('#') {
            return Ok(Entity::Text(unescape(&reference()).map_err(invalid)?.into_owned()));
        }
        if depth > MAX_ENTITY_DEPTH {
            return Err(invalid(format!("the entity &{name}; refers to itself")));
        }
        if let Some(text) = self.entities.get(name).cloned() {
            self.count_expansion(if depth > 0 { text.len().max(MIN_COST) } else { text.len() })?;
            return Ok(if text.contains(['<', '&']) { Entity::Markup(text) } else { Entity::Text(text) });
        }
        let in_html = html_escape::decode_html_entities(&reference()).into_owned();
        let is_html = in_html != reference();
        if is_html && self.is_lenient {
            return Ok(Entity::Text(in_html));
        }
        let reason =
            format!("the entity &{name}; is not spelled out in the document, and external entities are never read");
        Err(ReadError::new(reason, Vec::from_iter(is_html.then(accept_html))))
    }

    /// Normalizes an attribute's value as XML requires: it expands references, and puts a space for each tab or line
    /// end.
    pub fn attribute_value<'a>(&mut self, written: &'a str, depth: usize) -> Result<Cow<'a, str>, ReadError> {
        if !written.bytes().any(|byte| matches!(byte, b'&' | b'\t' | b'\n' | b'\r')) {
            return Ok(written.into());
        }
        let spaced = written.replace("\r\n", " ").replace(['\t', '\n', '\r'], " ");
        let mut pieces = spaced.split('&');
        let mut value = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once(';').filter(|(name, _)| !name.contains([' ', '='])) {
                Some((name, rest)) => {
                    match self.entity(name, depth)? {
                        Entity::Text(text) => value += &text,
                        Entity::Markup(text) => value += &self.attribute_value(&text, depth + 1)?,
                    }
                    value += rest;
                }
                None if self.is_lenient => value += &format!("&{piece}"),
                None => return Err(bare_ampersand()),
            }
        }
        Ok(value.into())
    }
}

pub fn bare_ampersand() -> ReadError {
    ReadError { fixes: vec![accept_html()], ..invalid("an & starts no entity") }
}

fn accept_html() -> Fix {
    Fix::new("Accept HTML entities and a bare &", keys::LENIENT, true)
}
