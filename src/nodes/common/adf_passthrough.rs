//! What a node had in ADF and has no setting for. It is written back on export, and what would change the result stops
//! the run.

use serde_json::Value;

use super::adf_options::{self, Role};
use crate::diagnostics::{Error, Fix};
use crate::flow::Node;
use crate::nodes::{Editor, Lines, Setting};

/// An object: the step's references to other resources, and the lists [`ARGUMENTS`] and [`UNMAPPED`]. Every imported
/// node has one, even if it is empty.
pub const ADF: Setting =
    Setting::new("adf", "Kept for ADF", Editor::ReadOnlyJson, "Written back on export").when(|_| false).advanced();
pub const IGNORED: Setting = Setting::new(
    "adf_ignore",
    "Run without ADF's options",
    Editor::Lines(Lines::Texts),
    "The names of imported options that the run goes without. An export still has them",
)
.when(|_| false);

/// The step's other arguments, as script.
pub const ARGUMENTS: &str = "arguments";
/// The options of the step or of its dataset that the import could not turn into settings.
pub const UNMAPPED: &str = "unmapped";

pub fn is_imported(node: &Node) -> bool {
    node.settings.contains_key(ADF.key)
}

/// Whether the node is a source or a sink in ADF. Its columns are known even while an option stops the run.
pub fn is_at_an_end(node: &Node) -> bool {
    ["source", "sink", "cache"].contains(&node.kind.as_str())
}

/// The two sides of `key: value`.
pub fn option(argument: &str) -> Option<(&str, &str)> {
    let (key, value) = argument.split_once(':').filter(|(_, value)| !value.starts_with('='))?;
    let key = key.trim_end();
    (!key.is_empty() && key.chars().all(|sign| sign.is_alphanumeric() || sign == '_')).then(|| (key, value.trim()))
}

/// The name of an option or of a clause such as `partitionBy(…)`, and what follows it.
pub fn named(argument: &str) -> (&str, &str) {
    let (name, value) = option(argument).or_else(|| argument.split_once('(')).unwrap_or((argument, ""));
    (name.trim(), value.trim())
}

pub fn list<'a>(node: &'a Node, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = node.settings.get(ADF.key).and_then(|kept| kept[key].as_array());
    items.into_iter().flatten().filter_map(Value::as_str)
}

pub fn arguments(node: &Node) -> impl Iterator<Item = &str> {
    list(node, ARGUMENTS)
}

pub fn references(node: &Node) -> impl Iterator<Item = (&String, &Value)> {
    let entries = node.settings.get(ADF.key).and_then(Value::as_object).into_iter().flatten();
    entries.filter(|(key, _)| ![ARGUMENTS, UNMAPPED].contains(&key.as_str()))
}

/// What keeps an argument from being carried out, if anything. `is_mapped` says that the import read it.
pub fn obstacle(node: &Node, argument: &str, is_mapped: bool) -> Option<String> {
    let (name, value) = named(argument);
    match adf_options::role(name) {
        Role::Harmless => None,
        Role::Setting(key) if is_mapped || node.settings.contains_key(key) => None,
        Role::Setting(key) if has_setting(node, key) => Some(format!("its value cannot be taken over. Set {key}")),
        Role::Needs(is_met, _) if is_met(node, value) => None,
        Role::Needs(_, advice) => Some(advice.into()),
        Role::Unknown if adf_options::is_off(value) => None,
        Role::Setting(_) | Role::Unknown => Some("Flowmill has nothing like it".into()),
    }
}

fn has_setting(node: &Node, key: &str) -> bool {
    crate::nodes::kind(&node.kind).is_ok_and(|kind| kind.settings.iter().any(|setting| setting.key == key))
}

/// The name of each option that is not carried out, with the reason.
fn idle(node: &Node) -> Vec<(&str, String)> {
    let all = list(node, UNMAPPED).map(|it| (it, false)).chain(arguments(node).map(|it| (it, true)));
    let mut idle: Vec<(&str, String)> = vec![];
    for (argument, is_mapped) in all.filter(|_| node.kind != "unsupported") {
        let (name, _) = named(argument);
        if let Some(reason) = obstacle(node, argument, is_mapped)
            && idle.iter().all(|(known, _)| *known != name)
        {
            idle.push((name, reason));
        }
    }
    idle
}

/// The error that stops a run, unless every option is carried out or the user has chosen to go without it.
pub fn problem(node: &Node) -> Option<Error> {
    let ignored = IGNORED.lines(node);
    let (mut names, mut sentences) = (vec![], vec![]);
    for (name, reason) in idle(node).into_iter().filter(|(name, _)| !ignored.contains(name)) {
        names.push(name);
        sentences.push(format!("ADF's {name} is not carried out: {reason}"));
    }
    let fix = Fix::new(format!("Run without {}", names.join(", ")), IGNORED.key, [ignored, names].concat());
    let problem = Error::invalid(sentences.join(". ")).in_node(&node.name).in_setting(ADF.key).with_fixes([fix]);
    (!sentences.is_empty()).then_some(problem)
}

/// For the report of a run that goes without some options.
pub fn remarks(node: &Node) -> Vec<String> {
    let ignored = idle(node).into_iter().filter(|(name, _)| IGNORED.lines(node).contains(name));
    ignored.map(|(name, _)| format!("ADF's {name} is not carried out, as {} says", IGNORED.key)).collect()
}
