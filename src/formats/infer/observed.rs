//! What has been seen at one path of the input. Observations merge in input order, so chunks can be observed in
//! parallel.

use indexmap::IndexMap;

use super::scalars::{ObservedScalars, ScalarToken};
use crate::formats::MAX_COLUMNS;
use crate::value::Type;

/// An object below the row with more keys than this is keyed by data, such as ids, and is read as a map.
pub const MAX_FIELDS: usize = 5_000;

/// The scalars, arrays and objects seen at one path. Any combination of them is possible.
#[derive(Clone, Debug, Default)]
pub struct ObservedSchema {
    pub scalars: ObservedScalars,
    /// The elements of the arrays seen here.
    pub list: Option<Box<ObservedSchema>>,
    pub object: Option<ObservedObject>,
    /// The type that a file states for a whole column.
    pub stated: Option<Type>,
    /// Whether this is a column without a name in the header, which is dropped unless it ever has a value.
    pub is_unnamed: bool,
    /// Whether any row was seen. It is set only at the top level.
    pub has_rows: bool,
}

#[derive(Clone, Debug)]
pub enum ObservedObject {
    Fields(IndexMap<String, ObservedSchema, foldhash::fast::RandomState>),
    /// The values of all keys together.
    Keyed(Box<ObservedSchema>),
}

impl ObservedObject {
    /// Merges the values of all the keys.
    pub fn into_values(self) -> ObservedSchema {
        match self {
            Self::Keyed(values) => *values,
            Self::Fields(fields) => {
                let mut values = ObservedSchema::default();
                for field in fields.into_values() {
                    values.merge(field);
                }
                values
            }
        }
    }
}

impl ObservedSchema {
    pub fn is_empty(&self) -> bool {
        self.scalars.is_empty() && self.list.is_none() && self.object.is_none() && self.stated.is_none()
    }

    /// Returns whether lists were seen beside other values, here or among the elements of those lists.
    pub fn has_uneven_depth(&self) -> bool {
        let has_others = !self.scalars.is_empty() || self.object.is_some();
        self.list.as_ref().is_some_and(|elements| has_others || elements.has_uneven_depth())
    }

    pub fn observe(&mut self, token: ScalarToken) {
        self.scalars.observe(token);
    }

    /// Records the type that a file declares. Files that disagree get their common type, or else text.
    pub fn state(&mut self, ty: &Type) {
        self.stated = Some(match &self.stated {
            Some(earlier) => earlier.common(ty).unwrap_or(Type::String),
            None => ty.clone(),
        });
    }

    /// Records that an array was seen, and returns its elements.
    pub fn elements(&mut self) -> &mut Self {
        self.list.get_or_insert_default()
    }

    /// Records that an object was seen.
    pub fn open_object(&mut self) {
        self.object.get_or_insert_with(|| ObservedObject::Fields(IndexMap::default()));
    }

    /// Returns an object's field, adding it if it is new.
    pub fn field(&mut self, key: &str) -> &mut Self {
        self.child(key, MAX_FIELDS)
    }

    /// As [`Self::field`] at the top level, which may have more keys.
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
        let values = self.object.take().map(ObservedObject::into_values).unwrap_or_default();
        self.object = Some(ObservedObject::Keyed(Box::new(values)));
    }

    /// Adds what was seen later in the input.
    pub fn merge(&mut self, later: Self) {
        self.merge_within(later, MAX_FIELDS);
    }

    /// As [`Self::merge`] at the top level, which may have more keys.
    pub fn merge_rows(&mut self, later: Self) {
        self.merge_within(later, MAX_COLUMNS);
    }

    fn merge_within(&mut self, later: Self, max_keys: usize) {
        self.scalars.merge(&later.scalars);
        self.is_unnamed |= later.is_unnamed;
        self.has_rows |= later.has_rows;
        if let Some(ty) = &later.stated {
            self.state(ty);
        }
        if let Some(elements) = later.list {
            self.elements().merge(*elements);
        }
        match later.object {
            None => {}
            Some(ObservedObject::Fields(fields)) => {
                self.open_object();
                for (key, field) in fields {
                    self.child(&key, max_keys).merge(field);
                }
            }
            Some(ObservedObject::Keyed(values)) => {
                self.make_keyed();
                self.field("").merge(*values);
            }
        }
    }
}
