//! A file for each kind of node: its settings, its checks and its plan. Knows no window and runs nothing.

mod aggregate;
mod context;
mod derive;
mod filter;
mod flatten;
mod parse;
pub mod paths;
mod rejected;
mod select;
mod setting;
mod sink;
mod source;
mod stringify;

pub use context::{Built, Context, Surveyor};
pub use setting::{Editor, Lines, Setting};

use crate::error::{Error, Result};
use crate::flow::Node;
use crate::words;

/// In the order of the palette.
pub const KINDS: &[&Kind] = &[
    &source::KIND,
    &flatten::KIND,
    &parse::KIND,
    &stringify::KIND,
    &aggregate::KIND,
    &sink::KIND,
    &select::KIND,
    &derive::KIND,
    &filter::KIND,
];

/// Every node may have one.
pub const NOTE: Setting =
    Setting::new("note", "Note", Editor::Text("None"), "Shown under the node on the canvas").advanced();

/// The one declaration of a kind, from which come its checks, its palette entry and its settings panel.
pub struct Kind {
    /// As in the flow file.
    pub name: &'static str,
    pub title: &'static str,
    pub help: &'static str,
    pub role: Role,
    /// The name of a Phosphor icon.
    pub icon: &'static str,
    pub inputs: usize,
    /// The names of the ports that wires can leave from. The main one's is empty.
    pub outputs: fn(&Node) -> Vec<&'static str>,
    pub settings: &'static [&'static Setting],
    /// One line on what this node does.
    pub summary: fn(&Node) -> String,
    pub build: fn(&mut Context) -> Result<Built>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Read,
    Reshape,
    Convert,
    Summarise,
    Write,
}

pub fn kind(name: &str) -> Result<&'static Kind> {
    let unknown =
        || Error::invalid(words::unknown("kind of node", name, KINDS.iter().map(|kind| kind.name))).in_setting("kind");
    KINDS.iter().copied().find(|kind| kind.name == name).ok_or_else(unknown)
}

impl Kind {
    pub fn all_settings(&self) -> impl Iterator<Item = &'static Setting> {
        self.settings.iter().copied().chain([&NOTE])
    }

    /// Every setting that is unknown or has the wrong form.
    pub fn check_settings(&self, node: &Node) -> Vec<Error> {
        let known = || self.all_settings().map(|setting| setting.key).chain(["inputs"]);
        let check = |(key, value): (&String, _)| match self.all_settings().find(|setting| setting.key == key) {
            Some(setting) => setting.check(value).err(),
            None => Some(Error::invalid(words::unknown("setting", key, known())).in_setting(key)),
        };
        node.settings.iter().filter_map(check).collect()
    }
}

fn one_output(_: &Node) -> Vec<&'static str> {
    vec![""]
}

/// The names that a `columns` setting gives, for a summary.
fn names_in(lines: &[&str]) -> String {
    let name = |line: &&str| match crate::expr::parser::line(line) {
        Ok(crate::expr::syntax::Line::Column { name, .. }) => name,
        Ok(_) => "each(…)".into(),
        Err(_) => "…".into(),
    };
    lines.iter().map(name).collect::<Vec<_>>().join(", ")
}
