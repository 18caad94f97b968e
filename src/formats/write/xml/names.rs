//! The names that XML can hold, and the namespaces that their prefixes stand for.

use crate::diagnostics::messages::quoted;
use crate::diagnostics::{Error, Result};
use crate::formats::infer::XML_TEXT;
use crate::formats::keys;
use crate::formats::xml::SCHEMA_INSTANCE;

/// What a column or a field becomes in the element that holds it.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Attribute,
    Text,
    Child,
}

/// The namespaces that the root element declares, each as its prefix and its URI. The default one has an empty prefix.
#[derive(Clone, Debug)]
pub struct Namespaces(Vec<(String, String)>);

impl Namespaces {
    /// Parses lines of the form `prefix = URI`. A URI alone is the default namespace.
    pub fn parse(lines: &[String]) -> Result<Self> {
        let mut namespaces = Self(vec![]);
        for line in lines {
            namespaces.declare(line).map_err(|error| error.in_setting(keys::NAMESPACES).in_line(line))?;
        }
        if namespaces.uri_of("xsi").is_none() {
            namespaces.0.push(("xsi".into(), SCHEMA_INSTANCE.into()));
        }
        Ok(namespaces)
    }

    fn declare(&mut self, line: &str) -> Result<()> {
        // A URI can have an equals sign of its own, but only after the colon of its scheme.
        let (prefix, uri) = match line.split_once('=') {
            Some((prefix, uri)) if !prefix.contains(':') || prefix.trim().starts_with("xmlns:") => (prefix.trim(), uri),
            _ => ("", line),
        };
        let prefix = if prefix == "xmlns" { "" } else { prefix.trim_start_matches("xmlns:") };
        let uri = uri.trim().trim_matches(['"', '\'']);
        let is_uri = !uri.is_empty() && uri.chars().all(|ch| !ch.is_whitespace() && super::is_allowed(ch));
        if !is_uri || !(prefix.is_empty() || is_local_name(prefix)) {
            let error = Error::invalid("this is not a namespace");
            return Err(error.with_hint("Write prefix = URI, or a URI alone for the names without a prefix"));
        }
        let is_reserved_uri = ["http://www.w3.org/XML/1998/namespace", "http://www.w3.org/2000/xmlns/"].contains(&uri);
        if is_reserved_uri || matches!(prefix, "xml" | "xmlns") || (prefix == "xsi") != (uri == SCHEMA_INSTANCE) {
            let error = Error::invalid("the prefixes xml, xmlns and xsi and their namespaces are fixed");
            return Err(error.with_hint("Remove this line"));
        }
        if self.0.iter().any(|(other_prefix, other_uri)| other_prefix == prefix || other_uri == uri) {
            return Err(Error::invalid("another line has the same prefix or the same URI").with_hint("Remove one"));
        }
        self.0.push((prefix.into(), uri.into()));
        Ok(())
    }

    fn uri_of(&self, prefix: &str) -> Option<&str> {
        self.iter().find(|(own, _)| *own == prefix).map(|(_, uri)| uri)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(prefix, uri)| (prefix.as_str(), uri.as_str()))
    }

    /// Checks the name of a column, a field or a map's key, and returns what it becomes.
    pub fn role_of(&self, name: &str) -> Result<Role> {
        if name == XML_TEXT {
            return Ok(Role::Text);
        }
        let Some(attribute) = name.strip_prefix('@') else { return self.check(name).map(|()| Role::Child) };
        if matches!(attribute, "xmlns" | "xsi:nil") || attribute.starts_with("xmlns:") {
            let error = Error::invalid(format!("the attribute {} is part of XML's own syntax", quoted(name)));
            return Err(error.with_hint("Drop or rename it. A namespace is declared in `namespaces`"));
        }
        self.check(attribute).map(|()| Role::Attribute)
    }

    /// Checks that a name is well formed, and that its prefix is declared.
    pub fn check(&self, name: &str) -> Result<()> {
        if !is_qualified_name(name) {
            return Err(Error::invalid(format!("XML cannot hold the name {}", quoted(name))).with_hint(
                "Rename it. A name has letters, digits, underscores, hyphens and dots, and starts with a letter or an underscore",
            ));
        }
        if let Some((prefix, _)) = name.split_once(':')
            && prefix != "xml"
            && self.uri_of(prefix).is_none()
        {
            let error = Error::invalid(format!("the prefix of {} has no namespace", quoted(name)));
            let hint = format!("Add the line {prefix} = URI, with the URI that xmlns:{prefix} has in the original");
            return Err(error.with_hint(hint).in_setting(keys::NAMESPACES));
        }
        Ok(())
    }
}

/// Whether a column of this name can be an element or an attribute, once its prefix is declared.
pub fn is_xml_name(column: &str) -> bool {
    is_qualified_name(column.strip_prefix('@').unwrap_or(column))
}

fn is_qualified_name(name: &str) -> bool {
    name.splitn(2, ':').all(is_local_name)
}

/// The production NCName of "Namespaces in XML 1.0".
fn is_local_name(name: &str) -> bool {
    let may_follow = |ch| {
        may_start(ch)
            || matches!(ch, '-' | '.' | '0'..='9' | '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}' | '\u{2040}')
    };
    name.starts_with(may_start) && name.chars().all(may_follow)
}

fn may_start(ch: char) -> bool {
    matches!(ch,
        'A'..='Z' | '_' | 'a'..='z' | '\u{c0}'..='\u{d6}' | '\u{d8}'..='\u{f6}' | '\u{f8}'..='\u{2ff}'
        | '\u{370}'..='\u{37d}' | '\u{37f}'..='\u{1fff}' | '\u{200c}' | '\u{200d}' | '\u{2070}'..='\u{218f}'
        | '\u{2c00}'..='\u{2fef}' | '\u{3001}'..='\u{d7ff}' | '\u{f900}'..='\u{fdcf}' | '\u{fdf0}'..='\u{fffd}'
        | '\u{10000}'..='\u{effff}')
}
