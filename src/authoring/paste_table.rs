//! Makes a source of a table on the clipboard.

use super::drawn_table;
use crate::diagnostics::Result;
use crate::flow::Node;
use crate::formats::Format;
use crate::nodes::common::pasted;
use crate::nodes::common::read_settings::ReadConfig;
use crate::nodes::kinds::source::{self, SourceConfig};

/// Returns a source that holds the text, or `None` if the text is a stray word or sentence and no table.
pub fn source(text: &str) -> Result<Option<Node>> {
    pasted::check_size(text)?;
    let mut node = source::KIND.node("pasted");
    if let Some(cells) = drawn_table::to_tab_separated(text) {
        SourceConfig::CONTENT.set(&mut node, cells);
        ReadConfig::DELIMITER.set(&mut node, "tab");
        ReadConfig::HEADER.set(&mut node, true);
        return Ok(Some(node));
    }
    SourceConfig::CONTENT.set(&mut node, text);
    let Ok(Some((_, format))) = SourceConfig::of(&node).pasted() else { return Ok(None) };
    if format != Format::Delimited {
        return Ok(Some(node));
    }
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    // A spreadsheet separates cells with tabs and quotes no comma, so commas must not be taken for the delimiter.
    let has_tabs = !lines.is_empty() && lines.iter().all(|line| line.trim_start_matches(' ').contains('\t'));
    if has_tabs {
        ReadConfig::DELIMITER.set(&mut node, "tab");
    }
    Ok((has_tabs || lines.len() > 1).then_some(node))
}
