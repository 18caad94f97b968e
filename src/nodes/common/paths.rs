//! The paths of sources and sinks, and keeping them right when a flow moves.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::connect::Location;
use crate::diagnostics::Error;
use crate::disk::paths::real_path;
use crate::flow::{Flow, Node, template};
use crate::formats::Format;
use crate::nodes::connection::settings::DatabaseConfig;
use crate::nodes::kinds::{sink, source};

/// The key of the setting that holds a source's or a sink's path or address.
pub const KEY: &str = "path";

/// Whether a node is a source or a sink.
pub fn is_source_or_sink(node: &Node) -> bool {
    source::KIND.matches(node) || sink::KIND.matches(node)
}

/// A source's or a sink's path or address, with its parameters still in it. It is empty if it is not set.
pub fn written(node: &Node) -> &str {
    node.settings.get(KEY).and_then(Value::as_str).unwrap_or_default()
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

/// The chosen format, or else the one that the path's extension stands for.
pub fn format(chosen: Option<Format>, path: &str) -> Option<Format> {
    chosen.or_else(|| Format::of_path(Path::new(path)))
}

/// The summary of a source or a sink: its file's name, and its table if it has one.
pub fn summary(node: &Node) -> String {
    match (location(node).file_name(), DatabaseConfig::TABLE.get(node)) {
        (Some(name), Some(table)) => format!("{table} in {name}"),
        (name, _) => name.unwrap_or_default().to_owned(),
    }
}

/// How a flow in `folder` should name `path`. It is relative if the two are near each other, so that they can move
/// together.
pub fn as_written(path: &Path, folder: &Path) -> String {
    const MAX_STEPS_UP: usize = 2;
    let mut path = real_path(path);
    let folder = real_path(folder);
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let steps_up = folder.components().count() - shared;
    let shares_more_than_root = folder.components().take(shared).any(|part| matches!(part, Component::Normal(_)));
    if steps_up == 0 || steps_up <= MAX_STEPS_UP && shares_more_than_root {
        path = std::iter::repeat_n(Component::ParentDir, steps_up)
            .chain(path.components().skip(shared))
            .collect::<PathBuf>();
    }
    let written = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    if written.is_empty() { ".".into() } else { written }
}

/// Rewrites the relative paths of a flow that moves from one folder to another, so that they lead where they did.
pub fn relocate(flow: &mut Flow, from: &Path, to: &Path) {
    if real_path(from) == real_path(to) {
        return;
    }
    rewrite(
        flow,
        |path| if Path::new(path).is_relative() { as_written(&from.join(path), to) } else { path.to_owned() },
    );
}

/// Changes every path that is not [independent of the folder](is_independent_of_folder).
pub fn rewrite(flow: &mut Flow, change: impl Fn(&str) -> String) {
    for node in flow.nodes.iter_mut().filter(|node| is_source_or_sink(node)) {
        let path = written(node);
        if !path.is_empty() && !is_independent_of_folder(path) {
            let changed = change(path);
            node.settings.insert(KEY.to_owned(), changed.into());
        }
    }
}
