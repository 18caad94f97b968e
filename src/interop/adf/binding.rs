//! Points an imported source or sink at a file or an address.

use std::path::Path;

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::flow::{Edit, Flow, Node};
use crate::formats::Format;
use crate::nodes::common::paths;
use crate::nodes::common::read_settings::ReadConfig;
use crate::nodes::connection::settings::{self, LoadConfig};
use crate::nodes::kinds::source::SourceConfig;
use crate::nodes::{self, Setting};

/// The edits that give a node this path. They also remove the settings that were for another format, or for a table.
pub fn bind(flow: &Flow, name: &str, path: &str) -> Result<Vec<Edit>> {
    let ends = || flow.nodes.iter().filter(|node| paths::is_source_or_sink(node));
    let unknown = || Error::unknown(ErrorKind::Invalid, "source or sink", name, ends().map(|node| node.name.as_str()));
    let node = ends().find(|node| node.name == name).ok_or_else(unknown)?;

    // A sink's path, format and header have the same keys as a source's.
    let mut rebound = Node::new(name, &node.kind);
    SourceConfig::PATH.set(&mut rebound, path);
    let old_format = SourceConfig::FORMAT.get(node);
    let is_other_format = old_format.zip(Format::of_path(Path::new(path))).is_some_and(|(old, new)| old != new);
    let is_read_differently = is_other_format && !path.ends_with(".txt") || settings::is_database(&rebound);
    let is_stale = |setting: &Setting| {
        if [SourceConfig::FORMAT.key, ReadConfig::HEADER.key].contains(&setting.key) {
            is_read_differently
        } else if setting.key == SourceConfig::CONTENT.key {
            true
        } else if [LoadConfig::KEYS.key, LoadConfig::IGNORE.key].contains(&setting.key) {
            !settings::may_be_database(&rebound)
        } else {
            !(setting.applies)(&rebound) && (is_read_differently || old_format.is_none())
        }
    };
    let mut edits = vec![SourceConfig::PATH.edit(name, path)];
    for setting in nodes::kind(&node.kind)?.settings {
        if setting.is_written(node) && is_stale(setting) {
            edits.push(setting.removal(name));
        }
    }
    Ok(edits)
}
