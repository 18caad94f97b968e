//! Parses and verifies untyped text in one pass, for the usual spellings of a column's type.
//!
//! Whatever is accepted here, [`super::ScalarToken::classify`] and the builder's checks would accept with the same
//! value. Anything else is left to them.

use super::read_schema::ReadSchema;
use super::scalars::{DecimalMark, ScalarKind};
use crate::value::number::{DOUBLE_DIGITS, ShortNumber};
use crate::value::{Type, time};

/// The values that a column takes without being classified.
#[derive(Clone, Copy)]
pub enum PlainForm {
    None,
    Text,
    Long,
    /// With `may_be_codes`, a trailing zero could show that the column is not one of numbers.
    Double {
        mark: Option<u8>,
        may_be_codes: bool,
    },
    Decimal {
        mark: Option<u8>,
        min_scale: usize,
        scale: usize,
        max_integer_digits: usize,
    },
    Boolean,
    Date,
    Timestamp,
}

impl PlainForm {
    /// `mark` is the column's decimal mark, if that is known yet.
    pub fn of(schema: &ReadSchema, mark: Option<DecimalMark>) -> Self {
        let mark = match mark {
            Some(DecimalMark::Point) => Some(b'.'),
            Some(DecimalMark::Comma) => Some(b','),
            Some(DecimalMark::Either) | None => None,
        };
        let (ty, seen, may_be_codes) = match schema {
            ReadSchema::Inferred { ty, seen, typing } => (ty, Some(seen), seen.may_be_codes(*typing)),
            ReadSchema::Declared(ty) => (ty, None, false),
            _ => return Self::None,
        };
        match *ty {
            Type::String if seen.is_none_or(|seen| seen.has(ScalarKind::Text)) => Self::Text,
            Type::Long => Self::Long,
            Type::Double if may_be_codes && seen.is_some_and(|seen| seen.has_trailing_zero()) => Self::None,
            Type::Double => Self::Double { mark, may_be_codes },
            Type::Decimal(precision, scale) if seen.is_none_or(|seen| seen.has_one_scale()) => Self::Decimal {
                mark,
                min_scale: if seen.is_some() { scale.into() } else { 0 },
                scale: scale.into(),
                max_integer_digits: precision.saturating_sub(scale).into(),
            },
            Type::Boolean => Self::Boolean,
            Type::Date => Self::Date,
            Type::Timestamp => Self::Timestamp,
            _ => Self::None,
        }
    }

    /// The value of a long, a boolean, a date or a timestamp. Here and below, the text is the first `length` bytes of
    /// `rest`, and the bytes after it allow a load of a fixed size.
    #[inline(always)]
    pub fn integer(self, rest: &str, length: usize) -> Option<i64> {
        match self {
            Self::Long => Some(ShortNumber::whole_text(rest.as_bytes(), length, None)?.digits),
            Self::Boolean => match &rest[..length] {
                "true" | "True" | "TRUE" => Some(1),
                "false" | "False" | "FALSE" => Some(0),
                _ => None,
            },
            Self::Date => time::parse_date(&rest[..length]).map(i64::from),
            Self::Timestamp => printed_timestamp(&rest[..length]),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn double(self, rest: &[u8], length: usize) -> Option<f64> {
        let Self::Double { mark, may_be_codes } = self else { return None };
        if length > DOUBLE_DIGITS {
            return if mark == Some(b'.') && !may_be_codes { printed_double(&rest[..length]) } else { None };
        }
        let number = ShortNumber::whole_text(rest, length, mark)?;
        (!may_be_codes || rest[length - 1] != b'0').then(|| number.to_double())
    }

    #[inline(always)]
    pub fn decimal(self, rest: &[u8], length: usize) -> Option<i128> {
        let Self::Decimal { mark, min_scale, scale, max_integer_digits } = self else { return None };
        let number = ShortNumber::whole_text(rest, length, mark)?;
        let fits = (min_scale..=scale).contains(&number.scale) && number.integer_digits() <= max_integer_digits;
        fits.then(|| i128::from(number.digits) * 10_i128.pow((scale - number.scale) as u32))
    }
}

/// Parses a double that has no exponent and is spelled as it would be printed, which proves that no digit is lost.
fn printed_double(text: &[u8]) -> Option<f64> {
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    (zmij::Buffer::new().format(value).as_bytes() == text && !text.contains(&b'e')).then_some(value)
}

/// Parses a timestamp that is spelled as [`time::timestamp_text`] prints it.
fn printed_timestamp(text: &str) -> Option<i64> {
    let is_printed = matches!(text.len(), 20 | 24 | 27) && text.as_bytes()[10] == b'T' && text.ends_with('Z');
    if is_printed && !text.ends_with("000Z") { time::parse_usual_timestamp(text) } else { None }
}
