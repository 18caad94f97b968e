//! How values are stored in SQLite, so that its own SQL compares them rightly and no digit is lost.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value, ValueRef};

use crate::diagnostics::{Error, Result};
use crate::value::number::Number;
use crate::value::print::{NullFields, Printer};
use crate::value::{Type, time};

/// The SQL function for [`exact_number`].
const EXACT_NUMBER: &str = "flowmill_number";
/// The SQL function for [`nearest_number`].
const NEAREST_NUMBER: &str = "flowmill_nearest";
/// The SQL function for [`respelled_timestamp`].
const TIMESTAMP: &str = "flowmill_timestamp";

/// What a column turns its values into, which SQLite tells from the name of its type.
#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    Text,
    Numeric,
    Real,
    None,
}

impl Affinity {
    pub fn of(declared: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| declared.to_uppercase().contains(word));
        match () {
            () if has(&["INT"]) => Self::Numeric,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Self::Text,
            () if has(&["BLOB"]) || declared.is_empty() => Self::None,
            () if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            () => Self::Numeric,
        }
    }
}

pub fn add_functions(database: &rusqlite::Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    database.create_scalar_function(EXACT_NUMBER, 1, flags, |call| {
        Ok(call.get_raw(0).as_str().map_or(Value::Null, exact_number))
    })?;
    database.create_scalar_function(NEAREST_NUMBER, 1, flags, |call| {
        Ok(call.get_raw(0).as_str().ok().and_then(nearest_number))
    })?;
    database.create_scalar_function(TIMESTAMP, 1, flags, |call| Ok(respelled_timestamp(call.get_raw(0))))
}

/// The number that stands for a decimal. A greater decimal never gets a smaller one.
fn nearest_number(text: &str) -> Option<Value> {
    const LAST_EXACT_DOUBLE: u64 = 1 << 53;
    let exact = exact_number(text);
    if !matches!(exact, Value::Text(_)) {
        return Some(exact);
    }
    // Up there, integers lie closer together than doubles.
    match text.split('.').next()?.parse::<i64>() {
        Ok(whole) if whole.unsigned_abs() >= LAST_EXACT_DOUBLE => Some(Value::Integer(whole)),
        _ => text.parse().ok().map(Value::Real),
    }
}

/// Text that is a date with a time, in any ISO spelling, as [`datetime_spelling`] gives it.
fn respelled_timestamp(value: ValueRef) -> Option<String> {
    let text = value.as_str().ok().filter(|text| text.contains(':'))?;
    Some(time::parse_timestamp(text)?.format("%Y-%m-%d %H:%M:%S%.f").to_string())
}

/// An integer or a double where one gives the same digits back, and else the text. Null for what is no number.
fn exact_number(text: &str) -> Value {
    let Some(number) = Number::parse(text) else { return Value::Null };
    match (number.to_long(), text.parse()) {
        (Some(whole), _) => Value::Integer(whole),
        (None, Ok(real)) if number.survives_double(text) => Value::Real(real),
        _ => Value::Text(text.to_owned()),
    }
}

/// SQL that gives a staged decimal as [`exact_number`] does.
pub fn as_number(value: &str) -> String {
    format!("{EXACT_NUMBER}({value})")
}

/// SQL that gives a decimal as [`nearest_number`] does, and any other value as it is.
pub fn as_nearest_number(value: &str) -> String {
    format!("coalesce({NEAREST_NUMBER}({value}), {value})")
}

/// SQL that gives a timestamp as `datetime()` spells it, with any fraction. Null for what is no timestamp.
pub fn as_timestamp(value: &str) -> String {
    format!("{TIMESTAMP}({value})")
}

/// SQL that gives the one text that `9.5` and `9.50` have in common.
pub fn without_trailing_zeros(value: &str) -> String {
    format!(
        "iif({value} GLOB '*.*' AND {value} NOT GLOB '*[eE]*', rtrim(rtrim({value}, '0'), '.'), CAST({value} AS TEXT))"
    )
}

/// The condition that a decimal has more digits than SQLite's numbers hold.
pub fn is_too_long(value: &str) -> String {
    format!("typeof({}) = 'text'", as_number(value))
}

/// An ISO timestamp as `datetime()` spells it. Without the `Z`, a fraction sorts after its whole second.
pub fn datetime_spelling(iso: &str) -> String {
    iso.trim_end_matches('Z').replacen('T', " ", 1)
}

/// A decimal is given as text, since what it becomes depends on its column.
pub fn value_at(column: &dyn Array, printer: &Printer, row: usize) -> Result<Value> {
    let text = || printer.to_text(row).unwrap_or_default();
    Ok(match column.data_type() {
        _ if printer.is_null(row) => Value::Null,
        DataType::Boolean => column.as_boolean().value(row).into(),
        DataType::Binary => column.as_binary::<i32>().value(row).to_vec().into(),
        DataType::Timestamp(..) => datetime_spelling(&text()).into(),
        whole if whole.is_integer() => text().parse().map_or(Value::Null, Value::Integer),
        real if real.is_floating() => Value::Real(
            text()
                .parse()
                .ok()
                .filter(|it: &f64| !it.is_nan())
                .ok_or_else(|| Error::data("SQLite would turn NaN into null"))?,
        ),
        nested if nested.is_nested() => {
            let mut json = vec![];
            printer.json(row, NullFields::Keep, &mut json);
            String::from_utf8_lossy(&json).into_owned().into()
        }
        _ => text().into(),
    })
}

/// The condition on which a column would hold another value than the staged one.
pub fn loss(value: &str, from: &Type, to: Affinity) -> Option<String> {
    let is_rounded = |whole: &str| format!("CAST(CAST({whole} AS REAL) AS INTEGER) <> {whole}");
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

/// A query for a decimal that is stored as text and is out of order there. SQLite takes text for greater than any
/// number, which is harmless only for a value that is too large for its cents to fit in a double.
pub fn first_misordered(table: &str, column: &str) -> String {
    let pairs = format!("SELECT {column} AS own, lag({column}) OVER (ORDER BY {column}) AS earlier FROM {table}");
    let (own, earlier) = ("CAST(own AS REAL)", "CAST(earlier AS REAL)");
    let is_misordered = format!("{own} < 1e13 OR {own} < {earlier} OR {own} = {earlier} AND typeof(earlier) <> 'text'");
    format!("SELECT own FROM ({pairs}) WHERE {} AND ({is_misordered}) LIMIT 1", is_too_long("own"))
}
