//! Everything seen so far in one place of the input.

use indexmap::IndexMap;

use super::scalars::{ObservedScalars, Token};
use crate::formats::MAX_COLUMNS;
use crate::value::Type;

/// An object below the row with more keys than this is keyed by data, such as ids, and is read as a map.
pub const MAX_FIELDS: usize = 5_000;

#[derive(Clone, Debug, Default)]
pub struct ObservedSchema {
    pub scalars: ObservedScalars,
    /// The elements of the arrays seen here.
    pub list: Option<Box<ObservedSchema>>,
    pub object: Option<ObservedObject>,
    /// The type that a file states for a whole column.
    pub stated: Option<Type>,
    /// A column without a heading, which is left out unless it is ever filled.
    pub is_unnamed: bool,
    /// Of the shape of rows: there was one.
    pub has_rows: bool,
}

#[derive(Clone, Debug)]
pub enum ObservedObject {
    Fields(IndexMap<String, ObservedSchema, foldhash::fast::RandomState>),
    /// The values of all keys together.
    Keyed(Box<ObservedSchema>),
}

impl ObservedObject {
    pub fn into_values(self) -> ObservedSchema {
        match self {
            Self::Keyed(values) => *values,
            Self::Fields(fields) => fields.into_values().fold(ObservedSchema::default(), |mut all, one| {
                all.merge(one);
                all
            }),
        }
    }
}

impl ObservedSchema {
    pub fn is_empty(&self) -> bool {
        self.scalars.is_empty() && self.list.is_none() && self.object.is_none() && self.stated.is_none()
    }

    /// Whether lists were seen beside other values, here or among the elements of those lists.
    pub fn has_uneven_depth(&self) -> bool {
        let has_others = !self.scalars.is_empty() || self.object.is_some();
        self.list.as_ref().is_some_and(|elements| has_others || elements.has_uneven_depth())
    }

    pub fn observe(&mut self, token: Token) {
        self.scalars.observe(token);
    }

    pub fn state(&mut self, ty: &Type) {
        self.stated =
            Some(self.stated.as_ref().map_or_else(|| ty.clone(), |earlier| earlier.common(ty).unwrap_or(Type::String)));
    }

    pub fn elements(&mut self) -> &mut Self {
        self.list.get_or_insert_default()
    }

    pub fn open_object(&mut self) {
        self.object.get_or_insert_with(|| ObservedObject::Fields(IndexMap::default()));
    }

    pub fn field(&mut self, key: &str) -> &mut Self {
        self.child(key, MAX_FIELDS)
    }

    /// As [`Self::field`], on the shape of rows.
    pub fn column(&mut self, key: &str) -> &mut Self {
        self.child(key, MAX_COLUMNS)
    }

    fn child(&mut self, key: &str, max_keys: usize) -> &mut Self {
        if matches!(&self.object, Some(ObservedObject::Fields(fields)) if fields.len() >= max_keys && !fields.contains_key(key))
        {
            self.make_keyed();
        }
        match self.object.get_or_insert_with(|| ObservedObject::Fields(IndexMap::default())) {
            ObservedObject::Keyed(values) => values,
            ObservedObject::Fields(fields) => {
                let index =
                    fields.get_index_of(key).unwrap_or_else(|| fields.insert_full(key.to_owned(), Self::default()).0);
                &mut fields[index]
            }
        }
    }

    fn make_keyed(&mut self) {
        self.object = Some(ObservedObject::Keyed(Box::new(
            self.object.take().map(ObservedObject::into_values).unwrap_or_default(),
        )));
    }

    /// Adds what was seen later in the input.
    pub fn merge(&mut self, later: Self) {
        self.merge_within(later, MAX_FIELDS);
    }

    /// As [`Self::merge`], on the shape of rows.
    pub fn merge_rows(&mut self, later: Self) {
        self.merge_within(later, MAX_COLUMNS);
    }

    fn merge_within(&mut self, later: Self, max_keys: usize) {
        self.scalars.merge(&later.scalars);
        self.is_unnamed |= later.is_unnamed;
        self.has_rows |= later.has_rows;
        later.stated.inspect(|ty| self.state(ty));
        if let Some(elements) = later.list {
            self.elements().merge(*elements);
        }
        match later.object {
            None => {}
            Some(ObservedObject::Fields(fields)) => {
                self.open_object();
                fields.into_iter().for_each(|(key, field)| self.child(&key, max_keys).merge(field));
            }
            Some(ObservedObject::Keyed(values)) => {
                self.make_keyed();
                self.field("").merge(*values);
            }
        }
    }
}
