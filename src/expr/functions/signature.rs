//! The parameters of a function: how many arguments it takes, and of which types.

use crate::value::Type;

/// What an argument may be, and the type to which it is coerced before a kernel gets it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Param {
    Any,
    Boolean,
    Text,
    /// Any integer, coerced to a long.
    Integer,
    /// Any number, rounded to the nearest double. It is for functions whose result is approximate anyway.
    Float,
    /// Any number, coerced to a double. It is an error if that loses digits.
    Double,
    /// Any number, coerced to a long, a double or a decimal.
    Number,
    /// A date or a timestamp, coerced to a timestamp.
    Timestamp,
    Array,
    /// Any value, coerced to the common type of all the call's `CommonType` arguments.
    CommonType,
    Binary,
    Map,
    /// An expression that is evaluated for each element.
    Lambda,
}

impl Param {
    /// The name in signatures and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Any | Self::CommonType => "any",
            Self::Boolean => "boolean",
            Self::Text => "string",
            Self::Integer => "integer",
            Self::Float | Self::Double | Self::Number => "number",
            Self::Timestamp => "datetime",
            Self::Array => "array",
            Self::Binary => "binary",
            Self::Map => "map",
            Self::Lambda => "expression",
        }
    }

    /// The type to which an argument of type `ty` is coerced, or `None` if the parameter does not accept it.
    pub fn coerced_type(self, ty: &Type, common: &Type) -> Option<Type> {
        let (is_accepted, coerced) = match (self, ty) {
            (Self::Any | Self::Lambda, _)
            | (Self::Map, Type::Map(_))
            | (Self::Array, Type::Array(_))
            | (Self::Number, Type::Decimal(..)) => (true, ty.clone()),
            (Self::CommonType, _) => (true, common.clone()),
            (Self::Map, _) => (false, Type::Map(Type::Null.into())),
            (Self::Array, _) => (false, Type::array(Type::Null)),
            (Self::Binary, _) => (*ty == Type::Binary, Type::Binary),
            (Self::Boolean, _) => (*ty == Type::Boolean, Type::Boolean),
            (Self::Text, _) => (*ty == Type::String, Type::String),
            (Self::Number, Type::Float | Type::Double) => (true, Type::Double),
            (Self::Integer | Self::Number, _) => (ty.is_integral(), Type::Long),
            (Self::Float | Self::Double, _) => (ty.is_number(), Type::Double),
            (Self::Timestamp, _) => (ty.is_datetime(), Type::Timestamp),
        };
        // Every parameter accepts a null.
        (is_accepted || *ty == Type::Null).then_some(coerced)
    }

    /// Advice for a user who passed a value of type `actual`, which the parameter does not accept.
    pub fn hint(self, actual: &Type) -> Option<&'static str> {
        match (self, actual) {
            (_, Type::Array(_)) => Some(FLATTEN_HINT),
            (Self::Text, _) => Some("Convert it with toString"),
            (Self::Integer, _) => Some("Convert it with toLong"),
            (Self::Float | Self::Double | Self::Number, Type::String) => Some("Convert it with toDouble or toLong"),
            (Self::Timestamp, Type::String) => Some("Convert it with toDate or toTimestamp"),
            _ => None,
        }
    }
}

pub(super) const FLATTEN_HINT: &str = "Flatten the array first";

#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub params: &'static [Param],
    /// How many of the parameters must be given. The rest are optional.
    pub required: usize,
    /// Whether the last parameter may be repeated.
    pub is_variadic: bool,
}

impl Signature {
    pub fn accepts_count(&self, count: usize) -> bool {
        count >= self.required && (count <= self.params.len() || self.is_variadic)
    }

    /// The parameter for the argument at `index`, which must be within the accepted count.
    pub fn param(&self, index: usize) -> Param {
        self.params[index.min(self.params.len() - 1)]
    }

    /// Whether the argument at `index` belongs to the repeated last parameter.
    pub fn is_repeated(&self, index: usize) -> bool {
        self.is_variadic && index + 1 >= self.params.len()
    }
}

/// Prints the parameters as in `string, integer, [integer]`.
impl std::fmt::Display for Signature {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut parts = Vec::new();
        for (index, param) in self.params.iter().enumerate() {
            parts.push(if index < self.required { param.name().to_owned() } else { format!("[{}]", param.name()) });
        }
        if self.is_variadic {
            parts.push("...".to_owned());
        }
        out.write_str(&parts.join(", "))
    }
}
