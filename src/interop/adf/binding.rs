//! Points an imported source or sink at a file or an address.

use std::path::Path;

use serde_json::Value;

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::flow::{Edit, Flow, Node};
use crate::formats::Format;
use crate::nodes::connection::settings;
use crate::nodes::{self, Setting};

/// The edits that give a node this path. The settings that were for another format, or for a table, go.
pub fn bind(flow: &Flow, name: &str, path: &str) -> Result<Vec<Edit>> {
    let ends = || flow.nodes.iter().filter(|node| ["source", "sink"].contains(&node.kind.as_str()));
    let unknown = || Error::unknown(ErrorKind::Invalid, "source or sink", name, ends().map(|node| node.name.as_str()));
    let node = ends().find(|node| node.name == name).ok_or_else(unknown)?;
    let mut changes = vec![("path", Value::from(path))];
    let had = node.settings.get("format").and_then(Value::as_str).and_then(Format::named);
    let rebound = Node { settings: [("path".to_owned(), path.into())].into_iter().collect(), ..node.clone() };
    let is_other_format =
        had.zip(Format::of_path(Path::new(path))).is_some_and(|(had, has)| had != has && !path.ends_with(".txt"));
    let is_stale = |setting: &&&Setting| match setting.key {
        "format" | "header" => is_other_format || settings::is_database(&rebound),
        "keys" | "ignore" => !settings::may_be_database(&rebound),
        _ => !(setting.applies)(&rebound) && (is_other_format || had.is_none() || settings::is_database(&rebound)),
    };
    let settings = nodes::kind(&node.kind)?.settings.iter().filter(|setting| node.settings.contains_key(setting.key));
    changes.extend(settings.filter(is_stale).map(|setting| (setting.key, Value::Null)));
    Ok(changes
        .into_iter()
        .map(|(setting, value)| Edit::Configure { node: name.into(), setting: setting.into(), value })
        .collect())
}
