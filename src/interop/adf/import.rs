//! Imports a script as a flow, with a node of the same name for each statement.
//!
//! A step takes or reads the arguments that it carries out. The others are kept, and `adf_passthrough` decides whether
//! the node can run without them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value};

use super::arguments::{StepArguments, flag};
use super::resource::Resource;
use super::script::{Script, Statement};
use super::steps::{self, Step};
use super::{datasets, parameters};
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Flow, MAX_NODES, Node, Port};
use crate::nodes::common::adf_passthrough::{self, option};
use crate::nodes::kinds::unsupported::{self, UnsupportedConfig};
use crate::nodes::{self, SettingValue, TypedSetting};

/// Builds the node of one statement.
pub struct Importer<'a> {
    pub script: &'a Script,
    pub statement: &'a Statement,
    pub arguments: StepArguments,
    /// The options of a dataset that the step still refers to.
    dataset: &'a StepArguments,
    /// The options that stay for the export although they have been carried out.
    mapped: RefCell<HashSet<String>>,
    pub flow: &'a Flow,
    pub node: Node,
}

impl Importer<'_> {
    /// Gives the node a setting. Settings are saved in the order of these calls. `None`, empty text, an empty list and
    /// a flag at its default are left unset.
    pub fn set<T: SettingValue>(&mut self, setting: &TypedSetting<T>, value: impl Into<Option<T::Input>>) {
        let value = value.into().map_or(Value::Null, T::to_json);
        let is_default_flag = value.is_boolean() && value == setting.default_value();
        if !is_default_flag && !nodes::is_empty_value(&value) {
            self.node.settings.insert(setting.key.to_string(), value);
        }
    }

    /// Takes an option out of the arguments, as the value of a flag.
    pub fn take_flag(&mut self, option: &str, setting: &TypedSetting<bool>) {
        let is_on = self.arguments.take(option, flag);
        self.set(setting, is_on);
    }

    /// The value of an option of the step or of its dataset. Looking at it does not carry it out.
    pub fn given(&self, key: &str) -> Option<&str> {
        self.arguments.value(key).or_else(|| self.dataset.value(key))
    }

    /// Reads an option and records it as carried out, unless `read` cannot read it, as with a computed value.
    pub fn option<T>(&self, key: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.given(key)?)?;
        self.mapped.borrow_mut().insert(key.into());
        Some(value)
    }

    /// As [`Self::option`], with ADF's default for one that is not given.
    pub fn option_or<T>(&self, key: &str, default: T, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if self.given(key).is_some() { self.option(key, read) } else { Some(default) }
    }

    fn finish(self) -> Translation {
        let mapped = self.mapped.into_inner();
        let kept = self.arguments.0;
        // Whether an option is carried out may depend on the others, which are looked up in the node.
        let mut probe = self.node.clone();
        set_passthrough(&mut probe, Map::from_iter([(adf_passthrough::ARGUMENTS.into(), kept.clone().into())]));
        let is_unmet = |argument: &&String| {
            let is_mapped = mapped.contains(adf_passthrough::named(argument).0);
            adf_passthrough::obstacle(&probe, argument, is_mapped).is_some()
        };
        let mut unmapped: Vec<String> = kept.iter().chain(&self.dataset.0).filter(is_unmet).cloned().collect();
        if !adf_passthrough::is_at_an_end(&probe) && unmapped.iter().any(|argument| is_another_operation(argument)) {
            return Translation { unmapped, ..Translation::unsupported(self.statement) };
        }
        // A kept argument that stops the run by itself needs no second mention.
        unmapped
            .retain(|argument| !kept.contains(argument) || adf_passthrough::obstacle(&probe, argument, true).is_none());
        Translation { node: self.node, kept, unmapped }
    }
}

/// The node for a statement, and the arguments that did not become its settings.
struct Translation {
    node: Node,
    /// The arguments that an export writes back.
    kept: Vec<String>,
    /// The options of the step or its dataset that are not carried out.
    unmapped: Vec<String>,
}

impl Translation {
    fn unsupported(statement: &Statement) -> Self {
        let mut node = unsupported::KIND.node(&statement.name);
        UnsupportedConfig::SCRIPT
            .set(&mut node, format!("{}({})", statement.verb, statement.arguments.join(",\n    ")));
        if !statement.outputs.is_empty() {
            UnsupportedConfig::OUTPUTS.set(&mut node, statement.outputs.clone());
        }
        Self { node, kept: vec![], unmapped: vec![] }
    }
}

fn set_passthrough(node: &mut Node, object: Map<String, Value>) {
    node.settings.insert(adf_passthrough::ADF.key.to_string(), object.into());
}

/// `name` chooses among the flows of a template.
pub fn import(path: &Path, name: Option<&str>) -> Result<Flow> {
    let resource = Resource::read(path, name)?;
    let script = Script::parse(&resource.script).map_err(|error| error.prefixed(path.display()))?;
    if script.statements.len() > MAX_NODES {
        return Err(Error::file(
            "import",
            path,
            format!("it has more than {}", messages::counted(MAX_NODES as u64, "step")),
        ));
    }
    if script.statements.is_empty() && resource.properties.is_empty() {
        return Err(Error::file("import", path, "it holds no step of a data flow script"));
    }
    let parameters = script.parameters.iter().map(|written| parameters::read(written)).collect::<Result<_>>()?;
    let mut flow = Flow { parameters, adf: resource.properties.clone(), ..Flow::default() };
    for statement in &script.statements {
        flow.check_new_name(&statement.name).map_err(|error| error.prefixed(path.display()))?;
        flow.nodes.push(node(&script, statement, &resource, &flow));
    }
    normalize_input_case(&mut flow);
    flow.lay_out();
    Ok(flow)
}

fn node(script: &Script, statement: &Statement, resource: &Resource, flow: &Flow) -> Node {
    let mut entry = resource.entry(&statement.name);
    let description = entry.shift_remove("description").unwrap_or_default();
    let mut arguments = StepArguments(statement.arguments.clone());
    let dataset = &inline_dataset(&mut entry, &mut arguments, resource);
    let translate = |step: &Step| {
        let node = step.kind.node(&statement.name);
        let mut importer = Importer {
            script,
            statement,
            arguments: arguments.clone(),
            dataset,
            mapped: RefCell::default(),
            flow,
            node,
        };
        (step.read)(&mut importer)?;
        Some(importer.finish())
    };
    let translation = steps::all().filter(|step| step.verb == statement.verb).find_map(translate);
    let Translation { mut node, kept, unmapped } = translation.unwrap_or_else(|| Translation::unsupported(statement));
    for (key, list) in [(adf_passthrough::ARGUMENTS, kept), (adf_passthrough::UNMAPPED, unmapped)] {
        if !list.is_empty() {
            entry.insert(key.into(), list.into());
        }
    }
    node.inputs = statement.inputs.iter().map(|input| Port::parse(input)).collect();
    if let Some(note) = description.as_str().filter(|text| !text.is_empty()) {
        nodes::NOTE.set(&mut node, note);
    }
    set_passthrough(&mut node, entry);
    node
}

/// Whether an argument makes the step a different operation, as an unknown clause or a fuzzy match does.
fn is_another_operation(argument: &str) -> bool {
    option(argument).is_none_or(|(key, _)| key == "matchType")
}

/// Moves a dataset's options into the step's arguments if they say everything. Otherwise the step keeps referring to the
/// dataset, and this returns the options that are known.
fn inline_dataset(entry: &mut Map<String, Value>, arguments: &mut StepArguments, resource: &Resource) -> StepArguments {
    let inline = entry
        .get("dataset")
        .and_then(|reference| datasets::inline(&resource.dataset(reference["referenceName"].as_str()?)?, reference));
    let Some(mut inline) = inline else { return StepArguments::default() };
    inline.options.retain(|written| option(written).is_some_and(|(key, _)| arguments.value(key).is_none()));
    let Some(service) = inline.linked_service else { return StepArguments(inline.options) };
    entry.shift_remove("dataset");
    entry.insert("linkedService".into(), service);
    arguments.0.extend(inline.options);
    StepArguments::default()
}

/// Spells each input as its node's name is spelled, since ADF ignores case.
fn normalize_input_case(flow: &mut Flow) {
    let names: Vec<String> = flow.nodes.iter().map(|node| node.name.clone()).collect();
    for input in flow.nodes.iter_mut().flat_map(|node| &mut node.inputs).filter(|input| !names.contains(&input.node)) {
        if let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(&input.node)) {
            input.node.clone_from(name);
        }
    }
}
