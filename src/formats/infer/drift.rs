//! Schema drift: a file of a folder that lacks a column which the flow uses.

use std::collections::HashSet;

use super::ReadSchema;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::io::input::Input;
use crate::formats::survey::Layout;
use crate::formats::{keys, renames};

fn allow_missing_columns() -> Fix {
    Fix::new("Read a missing column as null", keys::MISSING_COLUMNS, "null")
}

/// Fails or adds a note if a file lacks a required column. `names` are the columns of `input`, and `layout` finds their
/// types.
pub fn check(
    schema: &ReadSchema,
    input: &Input,
    names: &[String],
    layout: impl FnOnce() -> Layout,
    stats: &StatsCollector,
) -> Result<()> {
    let required = schema.required_keys();
    if required.is_empty() {
        return Ok(());
    }
    let present: HashSet<&String> = names.iter().chain(input.constants.iter().map(|(name, _)| name)).collect();
    let missing: Vec<&str> = required.iter().filter(|key| !present.contains(key)).map(String::as_str).collect();
    let message =
        |name: &str| format!("{} has no column {}, which the flow uses", input.display_name, messages::quoted(name));
    if input.options.allow_missing_columns {
        for name in missing {
            stats.note(NoteKind::MissingColumn, format!("{}; it is null in that file's rows", message(name)));
        }
        return Ok(());
    }
    let Some(first_missing) = missing.first() else { return Ok(()) };
    let others: Vec<&Layout> = input.earlier.sample_tables().iter().map(|table| &table.columns).collect();
    let proposals = renames::propose(&layout(), &missing, &others, &required);
    let error = Error::data(message(first_missing)).with_hint(describe_columns(input, names, first_missing));
    let fixes = proposals.iter().map(|renames| input.options.aliases.fix(renames));
    Err(error.in_setting(keys::PATH).with_fixes(fixes.chain([allow_missing_columns()])))
}

/// Lists a file's columns. Those that a file with the missing column lacks are preferred, since one of them is likely
/// that column under a new name.
fn describe_columns(input: &Input, names: &[String], missing: &str) -> String {
    let listed = |names: Vec<&String>| {
        let quoted: Vec<String> = names.into_iter().map(|name| messages::quoted(name)).collect();
        messages::one_line(&quoted.join(", "), 200)
    };
    if let Some(holder) = input.earlier.sample_tables().iter().find(|table| table.columns.contains_key(missing)) {
        let new: Vec<&String> = names.iter().filter(|name| !holder.columns.contains_key(*name)).collect();
        if !new.is_empty() {
            return format!("It has {}, which {} does not", listed(new), holder.name);
        }
    }
    format!("It has {}", listed(names.iter().collect()))
}

/// The fixes for a table that has none of the `first` table's names. If all its columns look renamed, either table's
/// names may be the ones that the flow uses.
pub fn fixes_without_common_column(input: &Input, names: &[String], first: &[String]) -> Vec<Fix> {
    let pairs: Vec<(String, String)> = names.iter().cloned().zip(first.iter().cloned()).collect();
    let are_similar = pairs.len() == 1 || pairs.iter().all(|(a, b)| renames::name_similarity(a, b) > 0.0);
    let mut fixes = Vec::new();
    if names.len() == first.len() && are_similar {
        let reversed: Vec<(String, String)> = pairs.iter().cloned().map(|(a, b)| (b, a)).collect();
        fixes.extend([input.options.aliases.fix(&pairs), input.options.aliases.fix(&reversed)]);
    }
    fixes.push(allow_missing_columns());
    fixes
}
