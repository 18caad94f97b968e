//! The paths of sources and sinks, and keeping them right when a flow moves.

use std::path::{Component, Path, PathBuf};

use crate::connect::Location;
use crate::disk::paths::real_path;
use crate::flow::{Flow, Node, template};
use crate::formats::Format;
use crate::nodes::connection::settings;
use crate::nodes::{Editor, Setting};

/// A source's or a sink's path or address, with its parameters still in it.
pub fn written(node: &Node) -> &str {
    node.settings.get("path").and_then(|path| path.as_str()).unwrap_or_default()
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

/// The format that is chosen, else the one that the path's extension stands for.
pub fn format(node: &Node, chosen: &Setting, path: &Setting) -> Option<Format> {
    chosen.text(node).and_then(Format::named).or_else(|| Format::of_path(Path::new(path.text(node)?)))
}

pub fn file_name(node: &Node, path: &Setting) -> Option<String> {
    let name = Location::parse(path.text(node)?).file_name()?;
    Some(settings::TABLE.text(node).map_or_else(|| name.to_owned(), |table| format!("{table} in {name}")))
}

/// How a flow in `folder` should name `path`: relative where the two are near each other, so that they can move together.
pub fn as_written(path: &Path, folder: &Path) -> String {
    const MAX_STEPS_UP: usize = 2;
    let (path, folder) = (real_path(path), real_path(folder));
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let steps_up = folder.components().count() - shared;
    let is_near = steps_up == 0
        || steps_up <= MAX_STEPS_UP && folder.components().take(shared).any(|it| matches!(it, Component::Normal(_)));
    let written = match is_near {
        true => std::iter::repeat_n(Component::ParentDir, steps_up)
            .chain(path.components().skip(shared))
            .collect::<PathBuf>(),
        false => path,
    };
    let written = written.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    if written.is_empty() { ".".into() } else { written }
}

/// Rewrites the relative paths of a flow that moves from one folder to another, so that they lead where they did.
pub fn relocate(flow: &mut Flow, from: &Path, to: &Path) {
    if real_path(from) != real_path(to) {
        rewrite(
            flow,
            |path| if Path::new(path).is_relative() { as_written(&from.join(path), to) } else { path.to_owned() },
        );
    }
}

/// Changes every path but addresses, and those that start with `~` or with a parameter, which may hold a whole path.
pub fn rewrite(flow: &mut Flow, change: impl Fn(&str) -> String) {
    for node in &mut flow.nodes {
        let settings = crate::nodes::kind(&node.kind).map_or(&[][..], |kind| kind.settings);
        for setting in
            settings.iter().filter(|setting| matches!(setting.editor, Editor::InputPath | Editor::OutputPath))
        {
            if let Some(changed) = setting.text(node).filter(|path| !is_independent_of_folder(path)).map(&change) {
                node.settings.insert(setting.key.to_owned(), changed.into());
            }
        }
    }
}
