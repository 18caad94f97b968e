//! How values are stored in SQLite, so that its own SQL compares them correctly and no digit is lost.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ToSql, Value, ValueRef};

use crate::diagnostics::{Error, Result};
use crate::value::number::Number;
use crate::value::print::{NullFields, Printer};
use crate::value::{Type, time};

/// The hint for a decimal that SQLite cannot hold exactly.
pub const LONG_DECIMAL_HINT: &str = "Round the column, or write it as text with toString";

/// The SQL function for [`exact_number`].
const EXACT_NUMBER: &str = "flowmill_number";
/// The SQL function for [`nearest_number`].
const NEAREST_NUMBER: &str = "flowmill_nearest";
/// The SQL function for [`normalize_timestamp`].
const TIMESTAMP: &str = "flowmill_timestamp";

/// A column's type affinity: what it converts its values to. SQLite derives it from the name of the column's type.
#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    Text,
    Numeric,
    Real,
    None,
}

impl Affinity {
    pub fn of(declared: &str) -> Self {
        let declared = declared.to_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        if has(&["INT"]) {
            Self::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || declared.is_empty() {
            Self::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }
}

/// Registers the SQL functions that the conversions in this module call.
pub fn add_functions(database: &rusqlite::Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    database.create_scalar_function(EXACT_NUMBER, 1, flags, |call| {
        Ok(call.get_raw(0).as_str().map_or(Value::Null, exact_number))
    })?;
    database.create_scalar_function(NEAREST_NUMBER, 1, flags, |call| {
        Ok(call.get_raw(0).as_str().ok().and_then(nearest_number))
    })?;
    database.create_scalar_function(TIMESTAMP, 1, flags, |call| Ok(normalize_timestamp(call.get_raw(0))))
}

/// Returns the number that stands for a decimal. The mapping is monotonic: a greater decimal never gets a smaller
/// number.
fn nearest_number(text: &str) -> Option<Value> {
    const LAST_EXACT_DOUBLE: u64 = 1 << 53;
    let exact = exact_number(text);
    if !matches!(exact, Value::Text(_)) {
        return Some(exact);
    }
    // Beyond 2^53, integers are closer together than doubles.
    match text.split('.').next()?.parse::<i64>() {
        Ok(integer) if integer.unsigned_abs() >= LAST_EXACT_DOUBLE => Some(Value::Integer(integer)),
        _ => text.parse().ok().map(Value::Real),
    }
}

/// Converts a date with a time, in any ISO format, to the format of [`to_datetime_format`].
fn normalize_timestamp(value: ValueRef) -> Option<String> {
    let text = value.as_str().ok().filter(|text| text.contains(':'))?;
    Some(to_datetime_format(&time::datetime_text(time::parse_timestamp(text)?)))
}

/// Returns an integer or a double if one reproduces the digits, and otherwise the text. Returns null for text that is
/// not a number.
fn exact_number(text: &str) -> Value {
    let Some(number) = Number::parse(text) else { return Value::Null };
    match (number.to_long(), text.parse()) {
        (Some(integer), _) => Value::Integer(integer),
        (None, Ok(real)) if number.survives_double(text) => Value::Real(real),
        _ => Value::Text(text.to_owned()),
    }
}

/// Returns SQL that converts a staged decimal as [`exact_number`] does.
pub fn as_number(value: &str) -> String {
    format!("{EXACT_NUMBER}({value})")
}

/// Returns SQL that converts a decimal as [`nearest_number`] does, and leaves any other value as it is.
pub fn as_nearest_number(value: &str) -> String {
    format!("coalesce({NEAREST_NUMBER}({value}), {value})")
}

/// Returns SQL that formats a timestamp as `datetime()` does, with any fraction. It gives null for any other value.
pub fn as_timestamp(value: &str) -> String {
    format!("{TIMESTAMP}({value})")
}

/// Returns SQL that gives the same text for `9.5` and `9.50`.
pub fn without_trailing_zeros(value: &str) -> String {
    format!(
        "iif({value} GLOB '*.*' AND {value} NOT GLOB '*[eE]*', rtrim(rtrim({value}, '0'), '.'), CAST({value} AS TEXT))"
    )
}

/// Returns the condition that a decimal has more digits than SQLite's numbers hold.
pub fn is_too_long(value: &str) -> String {
    format!("typeof({}) = 'text'", as_number(value))
}

/// Converts an ISO timestamp to the format of `datetime()`. Without the `Z`, a fraction sorts after its whole second.
pub fn to_datetime_format(iso: &str) -> String {
    iso.trim_end_matches('Z').replacen('T', " ", 1)
}

/// A value to bind. Text that is stored as it is, is not copied.
pub enum Bound<'a> {
    Borrowed(ValueRef<'a>),
    Printed(String),
}

impl ToSql for Bound<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Borrowed(value) => value.to_sql(parameter),
            Self::Printed(text) => text.to_sql(parameter),
        }
    }
}

/// Returns a cell as an SQLite value. A decimal stays text, since what it becomes depends on its column.
pub fn value_at<'a>(column: &'a dyn Array, printer: &Printer, row: usize) -> Result<Bound<'a>> {
    if printer.is_null(row) {
        return Ok(Bound::Borrowed(ValueRef::Null));
    }
    let text = || printer.to_text(row).unwrap_or_default();
    let integer = |integer: i64| Bound::Borrowed(ValueRef::Integer(integer));
    let real = |real: f64| {
        if real.is_nan() {
            return Err(Error::data("SQLite would turn NaN into null"));
        }
        Ok(Bound::Borrowed(ValueRef::Real(real)))
    };
    Ok(match column.data_type() {
        DataType::Utf8View => Bound::Borrowed(column.as_string_view().value(row).into()),
        DataType::Binary => Bound::Borrowed(column.as_binary::<i32>().value(row).into()),
        DataType::Boolean => integer(column.as_boolean().value(row).into()),
        DataType::Int8 => integer(column.as_primitive::<Int8Type>().value(row).into()),
        DataType::Int16 => integer(column.as_primitive::<Int16Type>().value(row).into()),
        DataType::Int32 => integer(column.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => integer(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => real(column.as_primitive::<Float64Type>().value(row))?,
        // A float keeps the digits that it prints with, so that 0.1 stays 0.1.
        DataType::Float32 => real(text().parse().unwrap_or(f64::NAN))?,
        DataType::Timestamp(..) => Bound::Printed(to_datetime_format(&text())),
        nested if nested.is_nested() => {
            let mut json = vec![];
            printer.json(row, NullFields::Keep, &mut json);
            Bound::Printed(String::from_utf8_lossy(&json).into_owned())
        }
        _ => Bound::Printed(text()),
    })
}

/// Returns the condition under which a column would hold a different value from the staged one.
pub fn loss(value: &str, from: &Type, to: Affinity) -> Option<String> {
    let is_rounded = |integer: &str| format!("CAST(CAST({integer} AS REAL) AS INTEGER) <> {integer}");
    match (to, from) {
        (Affinity::None, _) => None,
        (Affinity::Text, _) => from.is_floating().then(|| format!("CAST(CAST({value} AS TEXT) AS REAL) <> {value}")),
        (_, Type::String) => {
            let stored = format!("CAST({value} AS {})", if to == Affinity::Real { "REAL" } else { "NUMERIC" });
            Some(format!("{value} = CAST({value} AS NUMERIC) AND CAST({stored} AS TEXT) <> {value}"))
        }
        (Affinity::Numeric, Type::Decimal(..)) => Some(is_too_long(value)),
        (Affinity::Real, Type::Decimal(..)) => {
            let number = as_number(value);
            Some(format!("({} OR typeof({number}) = 'integer' AND {})", is_too_long(value), is_rounded(&number)))
        }
        (Affinity::Real, _) => from.is_integral().then(|| is_rounded(value)),
        (Affinity::Numeric, _) => None,
    }
}

/// Returns a query for a decimal that is stored as text and sorts wrongly because of that. SQLite sorts text after
/// every number, which is harmless only for a value too large for its cents to fit in a double.
pub fn first_misordered(table: &str, column: &str) -> String {
    let pairs = format!("SELECT {column} AS own, lag({column}) OVER (ORDER BY {column}) AS earlier FROM {table}");
    let own = "CAST(own AS REAL)";
    let earlier = "CAST(earlier AS REAL)";
    let is_misordered = format!("{own} < 1e13 OR {own} < {earlier} OR {own} = {earlier} AND typeof(earlier) <> 'text'");
    format!("SELECT own FROM ({pairs}) WHERE {} AND ({is_misordered}) LIMIT 1", is_too_long("own"))
}
