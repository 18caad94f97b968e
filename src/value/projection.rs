//! Which columns, and which fields inside them, are in use.

use std::collections::HashMap;

/// Arrays are looked through: the need of an array is that of its elements.
#[derive(Clone, Debug)]
pub enum Projection {
    All,
    /// With no fields, only whether the value is there and how many elements it has.
    Fields(HashMap<String, Projection>),
}

impl Default for Projection {
    fn default() -> Self {
        Self::Fields(HashMap::new())
    }
}

impl Projection {
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => fields.get(name),
        }
    }

    pub fn within(self, name: &str) -> Self {
        Self::Fields([(name.to_owned(), self)].into())
    }

    pub fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Fields(ours), Self::Fields(theirs)) => {
                theirs.into_iter().for_each(|(name, need)| ours.entry(name).or_default().add(need))
            }
            (this, _) => *this = Self::All,
        }
    }

    pub fn without<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut rest = self.clone();
        if let Self::Fields(fields) = &mut rest {
            names.into_iter().for_each(|name| _ = fields.remove(name));
        }
        rest
    }

    pub fn of_columns<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self::Fields(names.map(|name| (name.to_owned(), Self::All)).collect())
    }
}
