//! The type that holds everything in a shape, with what a reader needs to fill and verify it.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;

use super::observed::{MAX_FIELDS, ObservedObject, ObservedSchema};
use super::scalars::{NameHint, ObservedScalars, Typing};
use super::{LONE_VALUE, XML_TEXT};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::formats::{MAX_COLUMNS, vocabulary};
use crate::value::{Fields, Origin, Projection, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ReadSchema {
    /// Holds only values like those seen.
    Inferred {
        ty: Type,
        seen: ObservedScalars,
        typing: Typing,
    },
    /// Converts whatever fits. The type is not nested.
    Declared(Type),
    /// The type that the files state.
    Stated(Type),
    /// Any value, as JSON text.
    Json,
    /// With `wraps`, a value that is not an array is an array of one.
    List {
        element: Box<ReadSchema>,
        wraps: bool,
    },
    Map {
        value: Box<ReadSchema>,
        is_declared: bool,
    },
    Struct(StructSchema),
}

#[derive(Clone, Debug)]
pub struct StructSchema {
    /// By the key in the input.
    pub fields: IndexMap<String, FieldSchema, foldhash::fast::RandomState>,
    pub is_declared: bool,
    /// Only the declared fields are wanted, so another key is no surprise.
    pub is_closed: bool,
    open: bool,
    origin: Option<Arc<Origin>>,
}

/// The order of the fields counts, since it is the order of the columns. `IndexMap`'s own equality ignores it.
impl PartialEq for StructSchema {
    fn eq(&self, other: &Self) -> bool {
        let Self { fields, is_declared, is_closed, open, origin } = self;
        fields.as_slice() == other.fields.as_slice()
            && *is_declared == other.is_declared
            && *is_closed == other.is_closed
            && *open == other.open
            && *origin == other.origin
    }
}

impl Eq for StructSchema {}

impl Hash for StructSchema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { fields, is_declared, is_closed, open, origin } = self;
        (fields.as_slice(), is_declared, is_closed, open, origin).hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldSchema {
    pub name: String,
    pub schema: ReadSchema,
    pub is_used: bool,
    /// The flow names this column, so each file must have it.
    pub is_required: bool,
    pub encoded_key: EncodedKey,
}

/// A key as JSON usually writes it, with its colon.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EncodedKey {
    bytes: Vec<u8>,
    /// A short one as a number, and the bits of it that count.
    word: Option<(u128, u128)>,
}

impl EncodedKey {
    fn new(key: &str) -> Self {
        let bytes = crate::value::print::json_key(key);
        let word =
            bytes.iter().rev().fold((0, 0), |(word, mask), byte| (word << 8 | u128::from(*byte), mask << 8 | 0xff));
        Self { word: (bytes.len() <= 16).then_some(word), bytes }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_prefix_of(&self, json: &[u8]) -> bool {
        match self.word.zip(json.first_chunk()) {
            Some(((word, mask), start)) => u128::from_le_bytes(*start) & mask == word,
            None => json.starts_with(&self.bytes),
        }
    }
}

impl ReadSchema {
    /// Reads just what `ty` names.
    pub fn declared(ty: &Type) -> Self {
        match ty {
            Type::Array(element) => Self::List { element: Box::new(Self::declared(element)), wraps: true },
            Type::Map(value) => Self::Map { value: Box::new(Self::declared(value)), is_declared: true },
            Type::Struct(fields) => {
                let fields =
                    fields.iter().map(|(name, ty)| (name.to_owned(), FieldSchema::new(name, name, Self::declared(ty))));
                Self::Struct(StructSchema {
                    fields: fields.collect(),
                    is_declared: true,
                    is_closed: true,
                    open: false,
                    origin: None,
                })
            }
            simple => Self::Declared(simple.clone()),
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Inferred { ty, .. } | Self::Declared(ty) | Self::Stated(ty) => ty.clone(),
            Self::Json => Type::String,
            Self::List { element, .. } => Type::array(element.ty()),
            Self::Map { value, .. } => Type::Map(Arc::new(value.ty())),
            Self::Struct(_) => Type::Struct(self.columns()),
        }
    }

    /// The fields of a struct, or the one column of anything else.
    pub fn columns(&self) -> Fields {
        let Self::Struct(schema) = self else { return [(LONE_VALUE.to_owned(), self.ty())].into_iter().collect() };
        let mut fields: Fields = schema.fields.values().map(|field| (field.name.clone(), field.schema.ty())).collect();
        (fields.open, fields.origin) = (schema.open, schema.origin.clone());
        fields
    }

    /// Puts these columns first, in this order.
    pub fn arrange(&mut self, names: &[&str]) {
        let positions: HashMap<&str, usize> =
            names.iter().enumerate().rev().map(|(position, name)| (*name, position)).collect();
        if let Self::Struct(schema) = self {
            schema
                .fields
                .sort_by_cached_key(|_, field| positions.get(field.name.as_str()).copied().unwrap_or(usize::MAX));
        }
    }

    /// Has every column that is not declared read as text.
    pub fn leave_untyped(&mut self) {
        let Self::Struct(schema) = self else { return };
        for field in schema.fields.values_mut() {
            if let Self::Inferred { ty, .. } = &mut field.schema {
                *ty = Type::String;
            }
        }
    }

    pub fn require(&mut self, is_required: impl Fn(&str) -> bool) {
        let Self::Struct(schema) = self else { return };
        for field in schema.fields.values_mut() {
            field.is_required = is_required(&field.name);
        }
    }

    /// About how many values a row has room for.
    pub fn width(&self) -> usize {
        match self {
            Self::List { element: inner, .. } | Self::Map { value: inner, .. } => inner.width(),
            Self::Struct(schema) => {
                1 + schema.fields.values().filter(|it| it.is_used).map(|it| it.schema.width()).sum::<usize>()
            }
            _ => 1,
        }
    }

    pub fn is_declared(&self) -> bool {
        match self {
            Self::Declared(_) => true,
            Self::List { element, .. } => element.is_declared(),
            Self::Map { is_declared, .. } | Self::Struct(StructSchema { is_declared, .. }) => *is_declared,
            _ => false,
        }
    }

    /// Has the reader pass over what is not needed. Declared fields stay, since they decide which records are bad.
    pub fn prune(&mut self, projection: &Projection) {
        match self {
            Self::List { element, .. } => element.prune(projection),
            Self::Struct(schema) => schema.fields.values_mut().filter(|field| !field.schema.is_declared()).for_each(
                |field| match projection.field(&field.name) {
                    Some(inner) => field.schema.prune(inner),
                    None => field.is_used = false,
                },
            ),
            _ => {}
        }
    }
}

impl FieldSchema {
    fn new(key: &str, name: &str, schema: ReadSchema) -> Self {
        Self { name: name.to_owned(), schema, is_used: true, is_required: false, encoded_key: EncodedKey::new(key) }
    }
}

/// How later nodes want parts of an input to be read.
#[derive(Default)]
pub struct ReadHints {
    /// Objects to read as maps.
    pub maps: HashSet<Origin>,
    /// Values of untyped text to leave as they are written, since a pattern says how to read them.
    pub texts: HashSet<Origin>,
}

impl ReadHints {
    pub fn count(&self) -> usize {
        self.maps.len() + self.texts.len()
    }
}

/// Turns shapes into layouts, noting each merge.
pub struct SchemaResolver<'a> {
    pub node: &'a str,
    pub typing: Typing,
    pub hints: &'a ReadHints,
    pub stats: &'a StatsCollector,
}

impl SchemaResolver<'_> {
    /// The declared columns come first, and the others follow.
    pub fn rows(&self, mut observed: ObservedSchema, declared: &Fields) -> Result<ReadSchema> {
        let has_rows = observed.has_rows;
        observed.open_object();
        let mut schema = match observed.object.take() {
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
        (schema.is_declared, schema.open) = (false, !has_rows);
        if let (1, Some(text)) =
            (schema.fields.len(), schema.fields.get_mut(XML_TEXT).filter(|_| self.typing == Typing::Xml))
        {
            text.name = LONE_VALUE.into();
        }
        Ok(ReadSchema::Struct(schema))
    }

    pub fn value(
        &self,
        mut observed: ObservedSchema,
        declared: Option<&Type>,
        path: &mut Vec<String>,
    ) -> Result<ReadSchema> {
        match declared {
            Some(Type::Array(_) | Type::Struct(_)) if observed.stated.is_none() => {}
            Some(ty) => return Ok(ReadSchema::declared(ty)),
            None => {}
        }
        if let Some(ty) = observed.stated {
            return Ok(ReadSchema::Stated(ty));
        }
        if let Some(Type::Array(element)) = declared {
            let mut elements = observed.list.take().unwrap_or_default();
            elements.merge(observed);
            return Ok(ReadSchema::List {
                element: Box::new(self.value(*elements, Some(element), path)?),
                wraps: true,
            });
        }
        if let Some(mut elements) = observed.list.take().filter(|_| declared.is_none()) {
            let wraps = !observed.is_empty();
            elements.merge(observed);
            // Wrapping the inner values would turn the point [4, 52] into the line [[4], [52]].
            if elements.has_uneven_depth() && self.typing == Typing::Json {
                self.note(path, "holds lists of different depths; it is read as JSON text");
                return Ok(ReadSchema::Json);
            }
            if wraps && self.typing == Typing::Json {
                self.note(path, "is sometimes a list and sometimes one value; it is read as a list");
            }
            return Ok(ReadSchema::List {
                element: Box::new(self.value(*elements, None, path)?),
                wraps: wraps || self.typing == Typing::Xml,
            });
        }
        if self.typing == Typing::Xml && (observed.object.is_some() || declared.is_some()) {
            let text = std::mem::take(&mut observed.scalars);
            if !text.is_blank() {
                observed.field(XML_TEXT).scalars.merge(&text);
            }
        }
        match (observed.object, declared) {
            (Some(ObservedObject::Fields(fields)), Some(Type::Struct(declared))) => {
                self.structure(fields, Some(declared), path).map(ReadSchema::Struct)
            }
            (None, Some(Type::Struct(declared))) => {
                self.structure(IndexMap::default(), Some(declared), path).map(ReadSchema::Struct)
            }
            (_, Some(ty)) => Ok(ReadSchema::declared(ty)),
            (None, None) => Ok(self.scalar(observed.scalars, path)),
            (Some(_), None) if !observed.scalars.is_empty() => {
                self.note(path, "holds both objects and plain values; it is read as JSON text");
                Ok(ReadSchema::Json)
            }
            (Some(ObservedObject::Fields(fields)), None) if !self.hints.maps.contains(&self.origin(path)) => {
                self.structure(fields, None, path).map(ReadSchema::Struct)
            }
            (Some(object), None) => {
                if !self.hints.maps.contains(&self.origin(path)) {
                    self.note(path, &format!("has more than {MAX_FIELDS} keys; it is read as a map"));
                }
                path.push("*".into());
                let value = self.value(object.into_values(), None, path)?;
                path.pop();
                Ok(ReadSchema::Map { value: Box::new(value), is_declared: false })
            }
        }
    }

    fn scalar(&self, mut seen: ObservedScalars, path: &[String]) -> ReadSchema {
        if self.typing.is_untyped() && self.hints.texts.contains(&self.origin(path)) {
            return ReadSchema::Inferred { ty: Type::String, seen, typing: self.typing };
        }
        if self.typing.is_untyped() {
            let name = path.iter().rev().find(|name| *name != XML_TEXT);
            seen.name_hint = name.map_or(NameHint::None, |name| vocabulary::name_hint(name));
        }
        let ty = seen.ty(self.typing);
        match seen.kind_names().as_slice() {
            _ if ty != Type::String => {}
            _ if seen.are_codes(self.typing) => self.note(
                path,
                "may hold codes, in which 1.10 is not 1.1, so it is read as text. If they are numbers, declare its type",
            ),
            ["numbers"] => self.note(path, "has more digits than any type of number keeps; it is read as text"),
            kinds @ [_, _, ..] if !self.typing.is_untyped() => {
                self.note(path, &format!("holds {}; it is read as text", kinds.join(" and ")));
            }
            _ => {}
        }
        ReadSchema::Inferred { ty, seen, typing: self.typing }
    }

    fn structure(
        &self,
        mut seen: IndexMap<String, ObservedSchema, foldhash::fast::RandomState>,
        declared: Option<&Fields>,
        path: &mut Vec<String>,
    ) -> Result<StructSchema> {
        seen.retain(|_, observed| !(observed.is_unnamed && observed.is_empty()));
        let wanted = declared.cloned().unwrap_or_default();
        let keys: Fields =
            seen.keys().filter(|key| wanted.get(key).is_none()).map(|key| (key.clone(), Type::Null)).collect();
        let mut fields = IndexMap::default();
        let mut add = |key: &str, name: &str, observed: ObservedSchema, ty: Option<&Type>| {
            path.push(name.to_owned());
            fields.insert(key.to_owned(), FieldSchema::new(key, name, self.value(observed, ty, path)?));
            path.pop();
            Ok::<(), Error>(())
        };
        for (name, ty) in wanted.iter() {
            let other_case = if seen.contains_key(name) {
                None
            } else {
                keys.find(name)?.filter(|(key, _)| seen.contains_key(*key))
            };
            let key = other_case.map_or(name, |(key, _)| key);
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
