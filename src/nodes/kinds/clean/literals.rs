//! Writes a step's columns and values as expressions, quoted so that none of their text is ever read as code.

use arrow::datatypes::{Decimal128Type, DecimalType};

use crate::diagnostics::messages::quoted;
use crate::diagnostics::{Error, Result};
use crate::expr::{Expr, functions};
use crate::value::number::Number;
use crate::value::{MAX_PRECISION, Type, quote_name, quote_text};

/// A column that a step acts on, under its exact name.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
}

impl Column {
    pub fn value(&self) -> String {
        quote_name(&self.name).into_owned()
    }

    /// The column's value as text.
    pub fn text(&self) -> Result<String> {
        self.require_single_values()?;
        Ok(if self.ty == Type::String { self.value() } else { format!("toString({})", self.value()) })
    }

    /// A condition that holds for null and for blank text, and is never null itself.
    pub fn is_empty(&self) -> String {
        let value = self.value();
        if self.ty == Type::String {
            format!("(isNull({value}) || trim({value}) == '')")
        } else {
            format!("isNull({value})")
        }
    }

    /// A literal that can be compared with the column, or `None` if no value of its type is written like this.
    pub fn literal(&self, text: &str) -> Result<Option<String>> {
        self.require_single_values()?;
        let convert = match self.ty {
            Type::String | Type::Null => return Ok(Some(quote_text(text))),
            Type::Double => "toDouble",
            Type::Float => "toFloat",
            Type::Boolean => "toBoolean",
            Type::Date => "toDate",
            Type::Timestamp => "toTimestamp",
            // The number keeps its own digits, so that a column of integers can be compared with 2.5.
            _ => return Ok(plain_number(text.trim())),
        };
        let mut value = functions::cast_or_null(Expr::text(text), &self.ty, &[])?.constant_text()?;
        if self.ty == Type::Timestamp && !value.is_empty() {
            // ADF reads only this form without a pattern.
            value = value.trim_end_matches('Z').replacen('T', " ", 1);
        }
        Ok((!value.is_empty()).then(|| format!("{convert}({})", quote_text(&value))))
    }

    /// As [`Self::literal`], for a value that has to fit.
    pub fn required_literal(&self, text: &str) -> Result<String> {
        self.literal(text)?.ok_or_else(|| self.misfit(text))
    }

    /// As [`Self::required_literal`], for a value that goes into the cells. A number would lose the start of a code.
    pub fn written_literal(&self, text: &str) -> Result<String> {
        if is_code(text) && self.ty.is_number() { Err(self.misfit(text)) } else { self.required_literal(text) }
    }

    fn misfit(&self, text: &str) -> Error {
        Error::new(format!("{} does not fit {}, which is a {}", quoted(text), quoted(&self.name), self.ty.brief()))
            .with_hint("Correct the value, or change the column's type to string in an earlier step")
    }

    /// Fails unless the column's type passes `test`, or the column holds only nulls.
    pub fn require(&self, test: fn(&Type) -> bool, wanted: &str) -> Result<()> {
        if test(&self.ty) || self.ty == Type::Null {
            return Ok(());
        }
        Err(Error::new(format!("{} is a {}, not {wanted}", quoted(&self.name), self.ty.brief()))
            .with_hint("Change its type in an earlier step"))
    }

    pub fn require_single_values(&self) -> Result<()> {
        if !self.ty.is_nested() && self.ty != Type::Binary {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} is a {}, which this step cannot change or test",
            quoted(&self.name),
            self.ty.brief()
        ))
        .with_hint("Flatten it first, or change its type to string"))
    }
}

/// Whether a text starts in a way that a number would not keep, as `007` and `+47` do.
pub fn is_code(text: &str) -> bool {
    matches!(text.trim().as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..])
}

/// A number such as `1e-6`, `+5` or `.5` in plain digits, which an expression reads exactly.
fn plain_number(text: &str) -> Option<String> {
    let number = Number::parse(text).filter(|_| !text.contains(','))?;
    let scale = u8::try_from(number.scale).ok().filter(|scale| *scale <= MAX_PRECISION)?;
    let units = number.to_decimal(MAX_PRECISION, scale)?;
    Some(Decimal128Type::format_decimal(units, MAX_PRECISION, scale as i8))
}
