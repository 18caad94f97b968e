//! The paths of sources and sinks.

use crate::diagnostics::{SettingKey, messages};
use crate::formats::io::file_list;
use crate::formats::keys;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::pasted;
use crate::connect::Location;
use crate::diagnostics::Error;
use crate::flow::{Node, template};
use crate::formats::Format;
use crate::nodes::connection::settings::DatabaseConfig;
use crate::nodes::kinds::{call, sink, source};

/// The key of the setting that holds a source's or a sink's path or address.
pub const KEY: SettingKey = keys::PATH;

pub fn is_source_or_sink(node: &Node) -> bool {
    source::KIND.matches(node) || sink::KIND.matches(node)
}

/// These are the nodes that `--bind` and named connections apply to.
pub fn has_path_or_address(node: &Node) -> bool {
    is_source_or_sink(node) || call::KIND.matches(node)
}

/// A source's or a sink's path or address, with its parameters still in it. It is empty if it is not set.
pub fn written(node: &Node) -> &str {
    node.settings.get(KEY.as_str()).and_then(Value::as_str).unwrap_or_default()
}

/// Attributes an error to the path, unless it already names a setting.
pub fn error(error: Error) -> Error {
    error.in_setting(KEY)
}

/// Where a source or a sink leads, as far as its path tells without the parameters' values.
pub fn location(node: &Node) -> Location<'_> {
    Location::parse(written(node))
}

/// Whether a path means the same from any folder: it is an address, or starts with `~` or with a parameter, which may
/// hold a whole path.
pub fn is_independent_of_folder(path: &str) -> bool {
    template::starts_with_parameter(path) || path.starts_with("~/") || !Location::parse(path).is_on_disk()
}

/// The path with the user's home folder in place of a leading `~`.
pub fn with_home(path: &str) -> String {
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(relative), Some(home)) => format!("{}/{relative}", home.display()),
        _ => path.to_owned(),
    }
}

/// The file that a path names, unless it is an address or depends on a parameter.
pub fn on_disk(folder: &Path, path: &str) -> Option<PathBuf> {
    (Location::parse(path).is_on_disk() && !template::has_parameters(path)).then(|| folder.join(with_home(path)))
}

/// The chosen format, or else the one that the path's extension stands for.
pub fn format(chosen: Option<Format>, path: &str) -> Option<Format> {
    chosen.or_else(|| Format::of_path(Path::new(path)))
}

/// The summary of a source or a sink: its file's name, and its table if it has one.
pub fn summary(node: &Node) -> String {
    if let Some(names) = file_list::at_end_of(written(node)) {
        return messages::counted(names.len() as u64, "file");
    }
    match (location(node).file_name(), DatabaseConfig::TABLE.get(node)) {
        (Some(name), Some(table)) => format!("{table} in {name}"),
        _ if source::SourceConfig::CONTENT.is_set(node) => pasted::NAME.to_owned(),
        (name, _) => name.unwrap_or_default().to_owned(),
    }
}
