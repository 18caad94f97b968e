//! Schema drift: a file of a folder that lacks a column which the flow uses.

use std::collections::HashSet;

use super::ReadSchema;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::io::input::Input;
use crate::formats::keys;

pub fn allow_missing_columns() -> Fix {
    Fix::new("Read a missing column as null", keys::MISSING_COLUMNS, "null")
}

/// Fails or adds a note if a file lacks a required column. `names` are the columns of `input`.
pub fn check(schema: &ReadSchema, input: &Input, names: &[String], stats: &StatsCollector) -> Result<()> {
    let ReadSchema::Struct(schema) = schema else { return Ok(()) };
    let mut required = schema.fields.iter().filter(|(_, field)| field.is_required).map(|(key, _)| key).peekable();
    if required.peek().is_none() {
        return Ok(());
    }
    let present: HashSet<&String> = names.iter().chain(input.constants.iter().map(|(name, _)| name)).collect();
    for missing in required.filter(|key| !present.contains(key)) {
        let message =
            format!("{} has no column {}, which the flow uses", input.display_name, messages::quoted(missing));
        if !input.options.allow_missing_columns {
            let error = Error::data(message).with_hint(describe_columns(input, names));
            return Err(error.with_fixes([allow_missing_columns()]));
        }
        stats.note(NoteKind::MissingColumn, format!("{message}; it is null in that file's rows"));
    }
    Ok(())
}

/// Lists a file's columns. Those that the first file lacks are preferred, since one of them is likely the missing
/// column under a new name.
fn describe_columns(input: &Input, names: &[String]) -> String {
    let listed = |names: Vec<&String>| {
        let quoted: Vec<String> = names.into_iter().map(|name| messages::quoted(name)).collect();
        messages::one_line(&quoted.join(", "), 200)
    };
    if let Some(first) = input.earlier.first_table.get() {
        let known: HashSet<&String> = first.names.iter().collect();
        let new: Vec<&String> = names.iter().filter(|name| !known.contains(name)).collect();
        if !new.is_empty() {
            return format!("It has {}, which {} does not", listed(new), first.display_name);
        }
    }
    format!("It has {}", listed(names.iter().collect()))
}
