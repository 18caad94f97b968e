//! The columns, and the fields nested in them, that something uses.

use std::collections::HashMap;

/// A tree of the fields in use. Arrays are transparent: the projection of an array is that of its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Projection {
    /// The value is used with everything in it.
    All,
    /// Only these fields are used. If there are none, all that matters is whether the value is null and how many
    /// elements it has.
    Fields(HashMap<String, Projection>),
}

impl Default for Projection {
    fn default() -> Self {
        Self::Fields(HashMap::new())
    }
}

impl Projection {
    /// The projection of one field, or `None` if that field is not used.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => fields.get(name),
        }
    }

    /// The projection of a parent that uses this much of its field `name`, and nothing else.
    pub fn within(self, name: &str) -> Self {
        Self::Fields([(name.to_owned(), self)].into())
    }

    /// Makes this the union of both projections.
    pub fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Fields(ours), Self::Fields(theirs)) => {
                for (name, projection) in theirs {
                    ours.entry(name).or_default().add(projection);
                }
            }
            (this, _) => *this = Self::All,
        }
    }

    /// A copy without these fields. [`Self::All`] stays as it is, since it does not list its fields.
    pub fn without<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut rest = self.clone();
        if let Self::Fields(fields) = &mut rest {
            for name in names {
                fields.remove(name);
            }
        }
        rest
    }

    /// The projection that uses all of each of these columns.
    pub fn of_columns<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self::Fields(names.map(|name| (name.to_owned(), Self::All)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::Projection;

    /// The union of dotted paths, each of which is used with everything in it.
    fn paths(paths: &[&str]) -> Projection {
        let mut union = Projection::default();
        for path in paths {
            union.add(path.rsplit('.').fold(Projection::All, Projection::within));
        }
        union
    }

    #[test]
    fn a_union_merges_nested_fields() {
        let projection = paths(&["a.x", "a.y.z", "b"]);
        assert_eq!(projection.field("a"), Some(&paths(&["x", "y.z"])));
        assert_eq!(projection.field("b"), Some(&Projection::All));
        assert_eq!(projection.field("c"), None);
    }

    #[test]
    fn using_all_of_a_value_absorbs_its_fields_in_either_order() {
        let all_of_a = Projection::of_columns(["a"].into_iter());
        assert_eq!(paths(&["a.x", "a"]), all_of_a);
        assert_eq!(paths(&["a", "a.x"]), all_of_a);
        assert_eq!(Projection::All.field("any"), Some(&Projection::All));
    }

    #[test]
    fn a_value_can_be_used_without_any_of_its_fields() {
        let mut projection = Projection::default().within("a");
        assert_eq!(projection.field("a"), Some(&Projection::default()));
        projection.add(paths(&["a.x"]));
        assert_eq!(projection, paths(&["a.x"]));
    }

    #[test]
    fn only_listed_fields_can_be_removed() {
        let names = ["a".to_owned()];
        assert_eq!(paths(&["a.x", "b.a"]).without(&names), paths(&["b.a"]));
        assert_eq!(Projection::All.without(&names), Projection::All);
    }
}
