//! Points an imported source or sink at a local file.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::flow::{Edit, Flow, Node};
use crate::formats::Format;
use crate::{nodes, words};

/// The edits that give a node this path. Where the file is of another format than the node had in ADF, that format's
/// settings go.
pub fn bind(flow: &Flow, name: &str, path: &str) -> Result<Vec<Edit>> {
    let ends = || flow.nodes.iter().filter(|node| ["source", "sink"].contains(&node.kind.as_str()));
    let unknown = || Error::invalid(words::unknown("source or sink", name, ends().map(|node| node.name.as_str())));
    let node = ends().find(|node| node.name == name).ok_or_else(unknown)?;
    let mut changes = vec![("path", Value::from(path))];
    let had = node.settings.get("format").and_then(Value::as_str).and_then(Format::named);
    if had.zip(Format::of_path(Path::new(path))).is_some_and(|(had, has)| had != has && !path.ends_with(".txt")) {
        let rebound = Node { settings: [("path".to_owned(), path.into())].into_iter().collect(), ..node.clone() };
        let settings =
            nodes::kind(&node.kind)?.settings.iter().filter(|setting| node.settings.contains_key(setting.key));
        let stale =
            settings.filter(|setting| ["format", "header"].contains(&setting.key) || !(setting.applies)(&rebound));
        changes.extend(stale.map(|setting| (setting.key, Value::Null)));
    }
    Ok(changes
        .into_iter()
        .map(|(setting, value)| Edit::Configure { node: name.into(), setting: setting.into(), value })
        .collect())
}
