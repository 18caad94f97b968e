//! Resolves names by namespace. A namespace keeps the prefix that it first has in the source, whatever later files or
//! elements call it.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use quick_xml::events::BytesStart;
use quick_xml::name::{NamespaceResolver, QName, ResolveResult};

use super::invalid;
use crate::formats::infer::ReadError;
use crate::formats::io::input::EarlierFiles;

pub const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// The prefix of each namespace. Attributes are kept apart, since only elements can use the default namespace.
#[derive(Default)]
pub struct Prefixes {
    of_elements: HashMap<String, String>,
    of_attributes: HashMap<String, String>,
}

pub struct ElementName {
    pub text: String,
    /// A number that identifies the namespace within one file. It is 0 for none.
    pub namespace: usize,
}

/// The namespaces in scope while one file is read.
pub struct Namespaces {
    resolver: NamespaceResolver,
    earlier: Arc<EarlierFiles>,
    /// The number and the prefix of each namespace that an element has had.
    known: HashMap<String, (usize, String), foldhash::fast::RandomState>,
    /// The first element that is read with another prefix than it is written with: its written name and the name that
    /// it gets.
    pub first_renamed: Option<(String, String)>,
}

fn prefix_of(name: QName<'_>) -> &str {
    name.prefix().map_or("", |prefix| prefix.into_inner())
}

fn qualified(prefix: &str, name: QName) -> String {
    let local = name.local_name().into_inner();
    if prefix.is_empty() { local.to_owned() } else { [prefix, ":", local].concat() }
}

impl Namespaces {
    pub fn new(earlier: Arc<EarlierFiles>) -> Self {
        const MAX_BINDINGS: usize = 4096;
        let mut resolver = NamespaceResolver::default();
        resolver.set_max_namespace_bindings(MAX_BINDINGS);
        Self { resolver, earlier, known: HashMap::default(), first_renamed: None }
    }

    /// Applies an element's namespace declarations, and returns its name.
    pub fn enter(&mut self, start: &BytesStart) -> Result<ElementName, ReadError> {
        self.resolver.push(start).map_err(invalid)?;
        let name = start.name();
        let ResolveResult::Bound(uri) = self.resolver.resolve_element(name).0 else {
            return Ok(ElementName { text: name.0.to_owned(), namespace: 0 });
        };
        if !self.known.contains_key(uri.0) {
            let mut prefixes = self.earlier.xml_prefixes.lock().unwrap_or_else(PoisonError::into_inner);
            let prefix = prefixes.of_elements.entry(uri.0.to_owned()).or_insert_with(|| prefix_of(name).to_owned());
            self.known.insert(uri.0.to_owned(), (self.known.len() + 1, prefix.clone()));
        }
        let (namespace, prefix) = &self.known[uri.0];
        let text = qualified(prefix, name);
        if self.first_renamed.is_none() && text != name.0 {
            self.first_renamed = Some((name.0.to_owned(), text.clone()));
        }
        Ok(ElementName { text, namespace: *namespace })
    }

    /// Returns an element's name in the current scope, unless [`Self::enter`] would have something to remember about it.
    pub fn known_element(&self, name: QName) -> Option<ElementName> {
        let ResolveResult::Bound(uri) = self.resolver.resolve_element(name).0 else {
            return Some(ElementName { text: name.0.to_owned(), namespace: 0 });
        };
        let (namespace, prefix) = self.known.get(uri.0)?;
        let text = qualified(prefix, name);
        (text == name.0 || self.first_renamed.is_some()).then_some(ElementName { text, namespace: *namespace })
    }

    /// As [`Self::of_attribute`], unless the attribute's namespace has no prefix yet.
    pub fn known_attribute(&self, name: QName) -> Option<String> {
        if let ResolveResult::Bound(uri) = self.resolver.resolve_attribute(name).0 {
            self.earlier.xml_prefixes.lock().unwrap_or_else(PoisonError::into_inner).of_attributes.get(uri.0)?;
        }
        Some(self.of_attribute(name))
    }

    /// Returns the prefixes in scope, each with its namespace.
    pub fn bindings(&self) -> Vec<(String, String)> {
        self.resolver.bindings().map(|(prefix, uri)| (format!("{prefix:?}"), uri.0.to_owned())).collect()
    }

    pub fn leave(&mut self) {
        self.resolver.pop();
    }

    /// Returns an attribute's key, such as `@xml:lang`.
    pub fn of_attribute(&self, name: QName) -> String {
        let ResolveResult::Bound(uri) = self.resolver.resolve_attribute(name).0 else { return ["@", name.0].concat() };
        let mut prefixes = self.earlier.xml_prefixes.lock().unwrap_or_else(PoisonError::into_inner);
        let prefix = prefixes.of_attributes.entry(uri.0.to_owned()).or_insert_with(|| prefix_of(name).to_owned());
        format!("@{}", qualified(prefix, name))
    }

    /// Returns whether an attribute is `xsi:nil`. That prefix is often used without being declared.
    pub fn is_nil(&self, attribute: QName) -> bool {
        attribute.0.ends_with(":nil")
            && match self.resolver.resolve_attribute(attribute).0 {
                ResolveResult::Bound(uri) => uri.0 == SCHEMA_INSTANCE,
                _ => attribute.0 == "xsi:nil",
            }
    }

    /// Returns whether a step of the path to the records matches the element that was just entered. A step without a
    /// prefix, or with one that this file does not have, also matches an element in the namespace of its parent.
    pub fn matches_step(&self, step: &str, written: QName, name: &ElementName, parent: Option<usize>) -> bool {
        let step = QName(step);
        if step.local_name() != written.local_name() {
            return false;
        }
        let is_like_parent = parent.is_none_or(|parent| parent == name.namespace);
        if step == written || step.0 == name.text {
            return true;
        }
        match self.resolver.resolve_element(step).0 {
            ResolveResult::Bound(uri) if step.prefix().is_some() => {
                self.resolver.resolve_element(written).0 == ResolveResult::Bound(uri)
            }
            _ => is_like_parent && name.namespace > 0,
        }
    }
}
