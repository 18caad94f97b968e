//! Resolves what was observed, with what the user declared, into the schema to read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::observed::{MAX_FIELDS, ObservedObject, ObservedSchema};
use super::read_schema::{FieldSchema, ReadSchema, StatedType, StructSchema};
use super::scalars::{NameHint, ObservedScalars, Typing};
use super::{LONE_VALUE, XML_TEXT};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::formats::{MAX_COLUMNS, vocabulary};
use crate::value::{Fields, Origin, Type};

/// How later nodes want parts of an input to be read.
#[derive(Default)]
pub struct ReadHints {
    /// The objects to read as maps.
    pub maps: HashSet<Origin>,
    /// The values of untyped text to leave as they are written, since a pattern says how to read them.
    pub texts: HashSet<Origin>,
    /// The values whose written text a node works on, each with that node's name. The compiler moves them to `texts`.
    pub edited: HashMap<Origin, String>,
}

impl ReadHints {
    pub fn count(&self) -> usize {
        self.maps.len() + self.texts.len()
    }
}

/// Turns observed schemas into read schemas, and adds a note wherever unlike values had to be merged.
pub struct SchemaResolver<'a> {
    pub node: &'a str,
    pub typing: Typing,
    pub hints: &'a ReadHints,
    pub stats: &'a StatsCollector,
}

impl SchemaResolver<'_> {
    /// Resolves the schema of a source's rows. The declared columns come first, and the others follow.
    pub fn rows(&self, mut observed: ObservedSchema, declared: &Fields) -> Result<ReadSchema> {
        observed.open_object();
        let mut schema = match observed.object {
            Some(ObservedObject::Fields(fields)) => self.structure(fields, Some(declared), &mut vec![])?,
            Some(keyed) if self.typing == Typing::Json && declared.is_empty() => {
                let note =
                    format!("the rows have more than {MAX_COLUMNS} keys, so each is one map; flatten {LONE_VALUE}.*");
                self.stats.note(NoteKind::MergedShape, note);
                let value = self.value(keyed.into_values(), None, &mut vec![LONE_VALUE.to_owned()])?;
                return Ok(ReadSchema::Map { value: Box::new(value), is_declared: false });
            }
            _ => return Err(Error::data(format!("the input has more than {MAX_COLUMNS} columns"))),
        };
        schema.is_declared = false;
        schema.open = !observed.has_rows;
        // XML records that hold nothing but text get the same column as JSON records that are not objects.
        if self.typing == Typing::Xml
            && schema.fields.len() == 1
            && let Some(text) = schema.fields.get_mut(XML_TEXT)
        {
            text.name = LONE_VALUE.into();
        }
        Ok(ReadSchema::Struct(schema))
    }

    /// Resolves the schema of the values at `path`. A declared array or struct keeps the undeclared fields inside it.
    pub fn value(
        &self,
        mut observed: ObservedSchema,
        declared: Option<&Type>,
        path: &mut Vec<String>,
    ) -> Result<ReadSchema> {
        match (declared, observed.stated.take()) {
            (Some(Type::Array(element)), None) => {
                let mut elements = observed.list.take().unwrap_or_default();
                elements.merge(observed);
                Ok(ReadSchema::List { element: Box::new(self.value(*elements, Some(element), path)?), wraps: true })
            }
            (Some(ty @ Type::Struct(declared)), None) => {
                self.move_text_into_field(&mut observed);
                let fields = match observed.object {
                    Some(ObservedObject::Fields(fields)) => fields,
                    Some(ObservedObject::Keyed(_)) => return Ok(ReadSchema::declared(ty)),
                    None => IndexMap::default(),
                };
                self.structure(fields, Some(declared), path).map(ReadSchema::Struct)
            }
            (Some(ty), _) => Ok(ReadSchema::declared(ty)),
            (None, Some(stated)) => Ok(ReadSchema::Stated(StatedType { used: stated.clone(), whole: stated })),
            (None, None) => self.inferred(observed, path),
        }
    }

    fn inferred(&self, mut observed: ObservedSchema, path: &mut Vec<String>) -> Result<ReadSchema> {
        if let Some(elements) = observed.list.take() {
            return self.list(*elements, observed, path);
        }
        if observed.object.is_some() {
            self.move_text_into_field(&mut observed);
        }
        let Some(object) = observed.object else { return Ok(self.scalar(observed.scalars, path)) };
        if !observed.scalars.is_empty() {
            self.note(path, "holds both objects and plain values; it is read as JSON text");
            return Ok(ReadSchema::Json { takes_arrays: false });
        }
        if !self.hints.maps.contains(&self.origin(path)) {
            if let ObservedObject::Fields(fields) = object {
                return self.structure(fields, None, path).map(ReadSchema::Struct);
            }
            self.note(path, &format!("has more than {MAX_FIELDS} keys; it is read as a map"));
        }
        path.push("*".into());
        let value = self.value(object.into_values(), None, path)?;
        path.pop();
        Ok(ReadSchema::Map { value: Box::new(value), is_declared: false })
    }

    /// Resolves a list. `others` are the values at the same path that were not lists, and become lists of one.
    fn list(&self, mut elements: ObservedSchema, others: ObservedSchema, path: &mut Vec<String>) -> Result<ReadSchema> {
        let wraps = !others.is_empty();
        elements.merge(others);
        if self.typing == Typing::Json {
            // Wrapping the inner values would turn the point [4, 52] into the line [[4], [52]].
            if elements.has_uneven_depth() {
                self.note(path, "holds lists of different depths; it is read as JSON text");
                return Ok(ReadSchema::Json { takes_arrays: true });
            }
            if wraps {
                self.note(path, "is sometimes a list and sometimes one value; it is read as a list");
            }
        }
        let element = Box::new(self.value(elements, None, path)?);
        Ok(ReadSchema::List { element, wraps: wraps || self.typing == Typing::Xml })
    }

    /// In XML, an element with only text is a struct with only that field, where others like it have more.
    fn move_text_into_field(&self, observed: &mut ObservedSchema) {
        if self.typing != Typing::Xml {
            return;
        }
        let text = std::mem::take(&mut observed.scalars);
        if !text.is_blank() {
            observed.field(XML_TEXT).scalars.merge(&text);
        }
    }

    fn scalar(&self, mut seen: ObservedScalars, path: &[String]) -> ReadSchema {
        if self.typing.is_untyped() {
            if self.hints.texts.contains(&self.origin(path)) {
                return ReadSchema::Inferred { ty: Type::String, seen, typing: self.typing };
            }
            let name = path.iter().rev().find(|name| *name != XML_TEXT);
            seen.name_hint = name.map_or(NameHint::None, |name| vocabulary::name_hint(name));
        }
        let ty = seen.ty(self.typing);
        if ty == Type::String {
            self.note_why_text(&seen, path);
        }
        ReadSchema::Inferred { ty, seen, typing: self.typing }
    }

    fn note_why_text(&self, seen: &ObservedScalars, path: &[String]) {
        let kinds = seen.kind_names();
        if seen.are_codes(self.typing) {
            self.note(
                path,
                "may hold codes, in which 1.10 is not 1.1, so it is read as text. If they are numbers, declare its type",
            );
        } else if kinds == ["numbers"] {
            self.note(path, "has more digits than any type of number keeps; it is read as text");
        } else if kinds.len() > 1 && !self.typing.is_untyped() {
            self.note(path, &format!("holds {}; it is read as text", kinds.join(" and ")));
        }
    }

    /// Resolves an object's fields, the declared ones first. A declared name also matches a key in another case.
    fn structure(
        &self,
        mut seen: IndexMap<String, ObservedSchema, foldhash::fast::RandomState>,
        declared: Option<&Fields>,
        path: &mut Vec<String>,
    ) -> Result<StructSchema> {
        seen.retain(|_, observed| !(observed.is_unnamed && observed.is_empty()));
        let wanted = declared.cloned().unwrap_or_default();
        let undeclared_keys: Fields =
            seen.keys().filter(|key| wanted.get(key).is_none()).map(|key| (key.clone(), Type::Null)).collect();
        let mut fields = IndexMap::default();
        let mut add = |key: &str, name: &str, observed: ObservedSchema, ty: Option<&Type>| -> Result<()> {
            path.push(name.to_owned());
            fields.insert(key.to_owned(), FieldSchema::new(key, name, self.value(observed, ty, path)?));
            path.pop();
            Ok(())
        };
        for (name, ty) in wanted.iter() {
            let mut key = name;
            if !seen.contains_key(name)
                && let Some((other_case, _)) = undeclared_keys.find(name)?
                && seen.contains_key(other_case)
            {
                key = other_case;
            }
            add(key, name, seen.shift_remove(key).unwrap_or_default(), Some(ty))?;
        }
        for (key, observed) in seen {
            add(&key, &key, observed, None)?;
        }
        let origin = declared.is_none().then(|| Arc::new(self.origin(path)));
        Ok(StructSchema { open: fields.is_empty(), fields, is_declared: declared.is_some(), is_closed: false, origin })
    }

    fn origin(&self, path: &[String]) -> Origin {
        Origin { node: self.node.to_owned(), path: path.to_vec() }
    }

    fn note(&self, path: &[String], what: &str) {
        self.stats.note(NoteKind::MergedShape, format!("{} {what}", path.join(".")));
    }
}
