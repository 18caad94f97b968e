//! The schema that a reader decodes into: a type, with what is needed to fill it and to verify it.

use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;

use super::LONE_VALUE;
use super::scalars::{ObservedScalars, Typing};
use crate::value::bytes::ShortPrefix;
use crate::value::print::json_key;
use crate::value::{Fields, Origin, Projection, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ReadSchema {
    /// A scalar type that was inferred. A value unlike those seen is a schema mismatch.
    Inferred {
        ty: Type,
        seen: ObservedScalars,
        typing: Typing,
    },
    /// A scalar type that the user declared. Any value that fits is converted to it.
    Declared(Type),
    /// The type that the files state, as Parquet does.
    Stated(StatedType),
    /// Any value, kept as JSON text.
    Json {
        /// Where no array was seen, a later one is a mismatch, since it would have made this a list.
        takes_arrays: bool,
    },
    /// An array. With `wraps`, a value that is not an array is read as an array of one.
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StatedType {
    /// What each file is verified against.
    pub whole: Type,
    /// The part of it that is read.
    pub used: Type,
}

#[derive(Clone, Debug)]
pub struct StructSchema {
    /// The fields, by their key in the input.
    pub fields: IndexMap<String, FieldSchema, foldhash::fast::RandomState>,
    pub is_declared: bool,
    /// Whether only the declared fields are wanted, so that any other key is skipped.
    pub is_closed: bool,
    /// Whether no field was ever seen, so that any name exists, as null.
    pub(super) open: bool,
    /// Where an inferred object is in the input, so that a later node can ask for it as a map.
    pub(super) origin: Option<Arc<Origin>>,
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
    /// The column's name, which may differ in case from its key.
    pub name: String,
    pub schema: ReadSchema,
    /// Whether anything reads the field. Otherwise its values are skipped.
    pub is_used: bool,
    /// Whether the flow names this column, so that each file must have it.
    pub is_required: bool,
    /// The key as JSON usually writes it, with its quotes and its colon, so that it can be matched without tokenizing.
    pub encoded_key: ShortPrefix,
}

impl ReadSchema {
    /// Returns the schema that reads exactly what `ty` names.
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
            Self::Inferred { ty, .. } | Self::Declared(ty) => ty.clone(),
            Self::Stated(stated) => stated.used.clone(),
            Self::Json { .. } => Type::String,
            Self::List { element, .. } => Type::array(element.ty()),
            Self::Map { value, .. } => Type::Map(Arc::new(value.ty())),
            Self::Struct(_) => Type::Struct(self.columns()),
        }
    }

    /// Returns the fields of a struct, or one column for anything else.
    pub fn columns(&self) -> Fields {
        let Self::Struct(schema) = self else { return [(LONE_VALUE.to_owned(), self.ty())].into_iter().collect() };
        let mut fields: Fields = schema.fields.values().map(|field| (field.name.clone(), field.schema.ty())).collect();
        fields.open = schema.open;
        fields.origin = schema.origin.clone();
        fields
    }

    /// Moves these columns to the front, in this order.
    pub fn arrange(&mut self, names: &[&str]) {
        let positions: HashMap<&str, usize> =
            names.iter().enumerate().rev().map(|(position, name)| (*name, position)).collect();
        if let Self::Struct(schema) = self {
            schema
                .fields
                .sort_by_cached_key(|_, field| positions.get(field.name.as_str()).copied().unwrap_or(usize::MAX));
        }
    }

    /// Makes every undeclared scalar column text.
    pub fn leave_untyped(&mut self) {
        let Self::Struct(schema) = self else { return };
        for field in schema.fields.values_mut() {
            if let Self::Inferred { ty, .. } = &mut field.schema {
                *ty = Type::String;
            }
        }
    }

    /// Marks the columns that each file must have.
    pub fn require(&mut self, is_required: impl Fn(&str) -> bool) {
        let Self::Struct(schema) = self else { return };
        for field in schema.fields.values_mut() {
            field.is_required = is_required(&field.name);
        }
    }

    /// Returns the keys of the columns that each file must have.
    pub fn required_keys(&self) -> Vec<String> {
        let Self::Struct(schema) = self else { return vec![] };
        schema.fields.iter().filter(|(_, field)| field.is_required).map(|(key, _)| key.clone()).collect()
    }

    /// Returns about how many values a row takes room for.
    pub fn width(&self) -> usize {
        match self {
            Self::List { element: inner, .. } | Self::Map { value: inner, .. } => inner.width(),
            Self::Struct(schema) => {
                let used = schema.fields.values().filter(|field| field.is_used);
                1 + used.map(|field| field.schema.width()).sum::<usize>()
            }
            _ => 1,
        }
    }

    /// Returns the keys of each struct on a path, with whether they are in use. It stops at any value that takes other
    /// keys too.
    pub(in crate::formats) fn keys_along(&self, path: &[String]) -> Vec<BTreeMap<String, bool>> {
        let mut levels = Vec::new();
        let mut current = Some(self);
        for key in path {
            let Some(Self::Struct(schema @ StructSchema { is_closed: false, .. })) = current else { break };
            levels.push(schema.fields.iter().map(|(key, field)| (key.clone(), field.is_used)).collect());
            current = schema.fields.get(key).map(|field| &field.schema);
        }
        levels
    }

    pub fn is_declared(&self) -> bool {
        match self {
            Self::Declared(_) => true,
            Self::List { element, .. } => element.is_declared(),
            Self::Map { is_declared, .. } | Self::Struct(StructSchema { is_declared, .. }) => *is_declared,
            _ => false,
        }
    }

    /// Makes the reader skip the fields outside `projection`. Declared fields stay, since they decide which records are
    /// bad.
    pub fn prune(&mut self, projection: &Projection) {
        match self {
            Self::List { element, .. } => element.prune(projection),
            Self::Stated(stated) => stated.used = used_part(&stated.whole, projection),
            Self::Struct(schema) => {
                for field in schema.fields.values_mut().filter(|field| !field.schema.is_declared()) {
                    match projection.field(&field.name) {
                        Some(inner) => field.schema.prune(inner),
                        None => field.is_used = false,
                    }
                }
            }
            _ => {}
        }
    }
}

/// A stated type without the fields outside `projection`. A struct keeps at least one, since only the leaves of a
/// columnar file tell which values are null and how long the arrays are.
fn used_part(ty: &Type, projection: &Projection) -> Type {
    match (ty, projection) {
        (Type::Array(element), Projection::Fields(_)) => Type::array(used_part(element, projection)),
        (Type::Struct(fields), Projection::Fields(used)) => {
            let part = |(name, ty): (&str, &Type)| Some((name.to_owned(), used_part(ty, used.get(name)?)));
            let mut parts: Fields = fields.iter().filter_map(part).collect();
            if parts.is_empty()
                && let Some((name, first)) = fields.get_index(0)
            {
                parts.set(name, used_part(first, &Projection::default()));
            }
            Type::Struct(parts)
        }
        _ => ty.clone(),
    }
}

impl FieldSchema {
    pub(super) fn new(key: &str, name: &str, schema: ReadSchema) -> Self {
        Self {
            name: name.to_owned(),
            schema,
            is_used: true,
            is_required: false,
            encoded_key: ShortPrefix::new(&json_key(key)),
        }
    }
}
