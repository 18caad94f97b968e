//! The types of columns and expressions, spelled as in ADF.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostics::{Result, fail, messages};

/// The most digits in a decimal.
pub const MAX_PRECISION: u8 = 38;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a value that is always null. It fits any argument and has every field, as null.
    Null,
    Boolean,
    Byte,
    Short,
    Integer,
    Long,
    Float,
    Double,
    /// A decimal with this precision and scale.
    Decimal(u8, u8),
    String,
    Date,
    /// Microseconds since 1970, in UTC.
    Timestamp,
    Binary,
    Array(Arc<Type>),
    /// A map from text keys to values of this type.
    Map(Arc<Type>),
    Struct(Fields),
}

impl Type {
    /// The types that take no parameters, in the order in which they are offered to the user.
    pub const SIMPLE: [Self; 11] = [
        Self::String,
        Self::Long,
        Self::Integer,
        Self::Short,
        Self::Byte,
        Self::Double,
        Self::Float,
        Self::Boolean,
        Self::Date,
        Self::Timestamp,
        Self::Binary,
    ];

    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    /// The type of one entry of a map whose values have this type.
    pub fn entry(&self) -> Self {
        Self::Struct([("key".to_owned(), Self::String), ("value".to_owned(), self.clone())].into_iter().collect())
    }

    /// The type that unrolling a value of this type gives.
    pub fn element(&self) -> Self {
        match self {
            Self::Array(element) => (**element).clone(),
            Self::Map(value) => value.entry(),
            single => single.clone(),
        }
    }

    /// The name that `type` has in the condition of a mapping rule.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Integer => "integer",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Decimal(..) => "decimal",
            Self::String => "string",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Binary => "binary",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Struct(_) => "complex",
        }
    }

    /// A name short enough for a column header. It leaves out nested fields.
    pub fn brief(&self) -> String {
        match self {
            Self::Array(element) => format!("{}[]", element.brief()),
            Self::Struct(_) => "struct".into(),
            other => other.name().into(),
        }
    }

    fn integral_bits(&self) -> Option<u8> {
        match self {
            Self::Byte => Some(8),
            Self::Short => Some(16),
            Self::Integer => Some(32),
            Self::Long => Some(64),
            _ => None,
        }
    }

    pub fn is_integral(&self) -> bool {
        self.integral_bits().is_some()
    }

    /// Whether this is an integer type whose range includes `value`.
    pub fn holds_integer(&self, value: i64) -> bool {
        self.integral_bits().is_some_and(|bits| matches!(value >> (bits - 1), 0 | -1))
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether this is an integer or a decimal type.
    pub fn is_exact(&self) -> bool {
        self.is_integral() || matches!(self, Self::Decimal(..))
    }

    pub fn is_number(&self) -> bool {
        self.is_exact() || self.is_floating()
    }

    pub fn is_datetime(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(_) | Self::Struct(_))
    }

    /// The number of digits after the point of a decimal, and 0 for any other type.
    pub fn scale(&self) -> u8 {
        if let Self::Decimal(_, scale) = self { *scale } else { 0 }
    }

    /// The element type below every level of array.
    pub fn innermost(&self) -> &Self {
        if let Self::Array(element) = self { element.innermost() } else { self }
    }

    /// The least common supertype of both, if there is one other than text.
    pub fn common(&self, other: &Self) -> Option<Self> {
        if self == other {
            return Some(self.clone());
        }
        Some(match (self, other) {
            (Self::Null, known) | (known, Self::Null) => known.clone(),
            (a, b) if a.is_integral() && b.is_integral() => {
                (if a.integral_bits() > b.integral_bits() { a } else { b }).clone()
            }
            (a, b) if a.is_number() && b.is_number() && (a.is_floating() || b.is_floating()) => Self::Double,
            (a, b) if a.is_number() && b.is_number() => Self::Decimal(MAX_PRECISION, a.scale().max(b.scale())),
            (a, b) if a.is_datetime() && b.is_datetime() => Self::Timestamp,
            (Self::Array(a), Self::Array(b)) => Self::array(a.common(b)?),
            (Self::Map(a), Self::Map(b)) => Self::Map(Arc::new(a.common(b)?)),
            (Self::Struct(a), Self::Struct(b)) => {
                let mut both: Fields = a.iter().map(|(name, ty)| (name.to_owned(), ty.clone())).collect();
                for (name, ty) in b.iter() {
                    both.set(name, a.get(name).unwrap_or(&Self::Null).common(ty)?);
                }
                Self::Struct(both)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(out, "decimal({precision},{scale})"),
            Self::Array(element) => write!(out, "{element}[]"),
            Self::Map(value) => write!(out, "[string,{value}]"),
            Self::Struct(fields) => {
                let members: Vec<String> =
                    fields.iter().map(|(name, ty)| format!("{} as {ty}", quote_name(name))).collect();
                write!(out, "({})", members.join(", "))
            }
            simple => out.write_str(simple.name()),
        }
    }
}

/// The columns of a table or the fields of a struct, in order, each name once.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    types: Arc<IndexMap<String, Type>>,
    /// Whether no row or field was ever seen, so that any name exists, as null.
    pub open: bool,
    pub origin: Option<Arc<Origin>>,
}

/// Where an inferred value was read, so that a later node can ask for it to be read as a map or as text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub node: String,
    pub path: Vec<String>,
}

impl Fields {
    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.types.iter().map(|(name, ty)| (name.as_str(), ty))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.types.get(name)
    }

    /// The stored copy of a name, which lives as long as these fields.
    pub fn name(&self, name: &str) -> Option<&str> {
        Some(self.types.get_key_value(name)?.0)
    }

    pub fn get_index(&self, index: usize) -> Option<(&str, &Type)> {
        self.types.get_index(index).map(|(name, ty)| (name.as_str(), ty))
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.types.get_index_of(name)
    }

    /// The type of the field at a path, looking through arrays on the way. It is `Null` if there is no such field.
    pub fn type_at(&self, path: &[String]) -> Type {
        match (self.get(&path[0]), &path[1..]) {
            (Some(ty), []) => ty.clone(),
            (ty, rest) => match ty.map(Type::innermost) {
                Some(Type::Struct(inner)) => inner.type_at(rest),
                _ => Type::Null,
            },
        }
    }

    /// Replaces a field and keeps its position, or appends a new one.
    pub fn set(&mut self, name: &str, ty: Type) {
        Arc::make_mut(&mut self.types).insert(name.to_owned(), ty);
    }

    /// `wanted`, with a number added if a field has that name already.
    pub fn unused_name(&self, wanted: &str) -> String {
        messages::unused_name(wanted, |name| self.types.contains_key(name))
    }

    /// Finds the field with exactly this name, or else the only one that matches ignoring case and surrounding spaces.
    pub fn find(&self, name: &str) -> Result<Option<(&str, &Type)>> {
        if let Some((exact, ty)) = self.types.get_key_value(name) {
            return Ok(Some((exact, ty)));
        }
        let lower = name.trim().to_lowercase();
        let mut matches = self.iter().filter(|(candidate, _)| candidate.trim().to_lowercase() == lower);
        match (matches.next(), matches.next()) {
            (Some((first, _)), Some((second, _))) => fail!("\"{name}\" could be \"{first}\" or \"{second}\""),
            (only, _) => Ok(only),
        }
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.types, &other.types) || self.iter().eq(other.iter())
    }
}

impl Eq for Fields {}

/// As in equality, only the names and types count, in order. `open` and `origin` guide checking and change no value.
impl Hash for Fields {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.types.as_slice().hash(state);
    }
}

impl FromIterator<(String, Type)> for Fields {
    fn from_iter<I: IntoIterator<Item = (String, Type)>>(fields: I) -> Self {
        Self { types: Arc::new(fields.into_iter().collect()), ..Self::default() }
    }
}

/// A name as it is written in an expression: bare if possible, and otherwise in braces.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let is_word = name.starts_with(|ch: char| ch.is_alphabetic() || ch == '_')
        && name.chars().all(|ch| ch.is_alphanumeric() || ch == '_');
    if is_word && !["true", "false", "null"].iter().any(|word| name.eq_ignore_ascii_case(word)) {
        return name.into();
    }
    format!("{{{}}}", name.replace('\\', "\\\\").replace('}', "\\}")).into()
}

pub fn quote_path(path: &[impl AsRef<str>]) -> String {
    path.iter().map(|name| quote_name(name.as_ref())).collect::<Vec<_>>().join(".")
}

/// Writes text as a literal of the expression language, which is also how ADF's script writes it.
pub fn quote_text(text: &str) -> String {
    let escapes = [('\\', "\\\\"), ('\'', "\\'"), ('\n', "\\n"), ('\r', "\\r"), ('\t', "\\t")];
    format!("'{}'", escapes.iter().fold(text.to_owned(), |text, (ch, escaped)| text.replace(*ch, escaped)))
}
