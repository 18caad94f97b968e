//! The SQL that converts staged text to a column's type. An explicit cast truncates and rounds silently, so each comes
//! with a condition that detects this.

use crate::value::Type;

/// Returns the PostgreSQL type for a new column.
pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Decimal(precision, scale) => return format!("numeric({precision},{scale})"),
        Type::Boolean | Type::Date | Type::Integer => ty.name(),
        Type::Byte | Type::Short => "smallint",
        Type::Long => "bigint",
        Type::Float => "real",
        Type::Double => "double precision",
        Type::Timestamp => "timestamp with time zone",
        Type::Binary => "bytea",
        Type::String | Type::Null => "text",
        Type::Array(_) | Type::Map(_) | Type::Struct(_) => "jsonb",
    }
    .into()
}

/// Returns SQL that converts the staged text `value` to the type `to`.
pub fn cast(value: &str, from: &Type, to: &str) -> String {
    match (from, to) {
        (Type::Array(inner), _) if let Some(element) = to.strip_suffix("[]") => {
            let each = format!("SELECT {} FROM json_array_elements_text({value}::json) e", cast("e", inner, element));
            format!("CASE WHEN {value} IS NOT NULL THEN ARRAY({each}) END")
        }
        // Text is treated as JSON only if Stringify could have made it.
        (Type::String | Type::Date | Type::Timestamp | Type::Binary, "json" | "jsonb") => {
            format!(r"CASE WHEN {value} ~ '^\s*[[{{]' THEN {value}::{to} ELSE to_{to}({value}) END")
        }
        // An integer may be written `270.0`.
        (_, "smallint" | "integer" | "bigint") => format!("{value}::numeric::{to}"),
        // As text, the amount would be parsed in the server's locale.
        (_, "money") if from.is_number() => format!("{value}::numeric::money"),
        _ => format!("{value}::{to}"),
    }
}

/// Returns the condition under which [`cast`] gives a different value from the staged one.
pub fn loss(value: &str, from: &Type, to: &str) -> Option<String> {
    if let Some(element) = to.strip_suffix("[]") {
        let (elements, loss) = match from {
            Type::Array(inner) => (format!("json_array_elements_text({value}::json)"), loss("e", inner, element)?),
            _ => (format!("unnest({value}::text[])"), loss("e", &Type::String, element)?),
        };
        return Some(format!("EXISTS (SELECT FROM {elements} e WHERE {loss})"));
    }
    let stored = cast(value, from, to);
    // The value is compared with its cast to the widest type of the family. `ambiguous` tests for text that the type
    // would have to guess at or reformat, such as `01/02/2024` and `007`.
    let (widest, ambiguous) = match to.split([' ', '(']).next()? {
        "smallint" | "integer" | "bigint" | "numeric" | "real" | "double" => {
            ("text::numeric", Some(r"~ '^\s*([+]|-?0\d)'"))
        }
        "money" if from.is_number() => ("numeric", None),
        "money" => {
            return Some(format!("abs({stored}::numeric) <> regexp_replace({value}, '[^0-9.]', '', 'g')::numeric"));
        }
        "date" | "timestamp" => ("timestamptz", Some(r"!~ '^\s*(\d{4}-?\d|-?infinity)'")),
        "time" => ("timetz", Some(r"~ '\d[-/.]\d+[-/.]\d+[ T]'")),
        "interval" => ("interval", None),
        "character" | "name" | "\"char\"" => ("text", None),
        "bit" => ("varbit", None),
        _ => return None,
    };
    let mut differs = format!("{stored}::{widest} <> {value}::{widest}");
    // Even the widest of these types rounds to microseconds, so only the text shows a seventh decimal.
    if matches!(widest, "timestamptz" | "timetz" | "interval") {
        differs = format!(r"({value} ~ '\.\d{{6}}\d*[1-9]' OR {differs})");
    }
    Some(ambiguous.map_or(differs.clone(), |test| format!("CASE WHEN {value} {test} THEN true ELSE {differs} END")))
}
