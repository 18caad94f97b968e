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
