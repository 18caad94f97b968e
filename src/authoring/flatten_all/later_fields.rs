//! The lines that keep what only a later file has from being lost: rules for new fields, and checks for empty lists.

use super::Table;
use crate::value::{quote_path, quote_text};

/// The rule for those fields of the object at `path` that are not `known`. An empty path stands for the columns.
pub fn rule(path: &[String], known: &[String], prefix: &str) -> String {
    let object = if path.is_empty() { String::new() } else { format!("{}, ", quote_path(path)) };
    let names: Vec<String> = known.iter().map(|name| quote_text(name)).collect();
    let naming = if prefix.is_empty() { String::new() } else { format!(", {} + $$ = $$", quote_text(prefix)) };
    format!("each({object}match(!in([{}], name)){naming})", names.join(", "))
}

/// The rule of an Assert that a table without rows, whose array is at `path`, still has none.
pub fn stays_empty(table: &Table, path: &[String]) -> String {
    let quoted = quote_path(path);
    // `byPath` lets a later file leave the array out, but it takes only plain names.
    let array = if quoted == path.join(".") { format!("byPath({})", quote_text(&quoted)) } else { quoted };
    let message = format!("{} now has rows, and no table is written for them. Flatten everything again", table.origin);
    format!("expectTrue(coalesce(size({array}), 0) == 0, false, null, null, {})", quote_text(&message))
}

/// The rule of an Assert that each row of a table that is not written still has a row in one of the `arrays` inside it.
pub fn has_children(table: &Table, arrays: &[Vec<String>]) -> String {
    // They are compared as text, since a later file may have a single value or an object in the place of an array.
    let is_filled = |path: &Vec<String>| format!("!in(['[]', '{{}}'], coalesce(toString({}), '[]'))", quote_path(path));
    let any_is_filled = arrays.iter().map(is_filled).collect::<Vec<_>>().join(" || ");
    let name = table.name.trim();
    let message = format!("a row of {name} has no rows inside it, so no table would hold it. Flatten everything again");
    format!("expectTrue({any_is_filled}, false, null, null, {})", quote_text(&message))
}
