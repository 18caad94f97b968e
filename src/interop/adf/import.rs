//! Makes a flow of a script: a node for each statement, under the same name.
//!
//! A step takes or reads the arguments that it carries out. Each of the others is kept, and judged by `nodes::kept`.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value};

use super::arguments::{Arguments, flag};
use super::resource::Resource;
use super::script::{Script, Statement};
use super::steps::{self, Step};
use super::{datasets, parameters};
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Flow, MAX_NODES, Node, Port};
use crate::nodes::common::adf_passthrough::{self, option};
use crate::nodes::{self, SettingValue, TypedSetting};

/// One statement on its way to being a node.
pub struct Importer<'a> {
    pub script: &'a Script,
    pub statement: &'a Statement,
    pub arguments: Arguments,
    /// The options of a dataset that the step goes on referring to.
    dataset: &'a Arguments,
    /// The options that stay for the export although they have been carried out.
    mapped: RefCell<HashSet<String>>,
    pub flow: &'a Flow,
    pub node: Node,
}

impl Importer<'_> {
    /// Nothing, false and an empty list are left unset.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !(value.is_null() || value == false || value == "" || value == Value::Array(vec![])) {
            self.node.settings.insert(key.into(), value);
        }
    }

    /// Gives the node a setting. Settings are saved in the order of these calls. `None`, empty text, an empty list and
    /// a flag at its default are left unset.
    pub fn put<T: SettingValue>(&mut self, setting: &TypedSetting<T>, value: impl Into<Option<T::Input>>) {
        let value = value.into().map_or(Value::Null, T::to_json);
        let is_default_flag = value.is_boolean() && value == setting.default_value();
        if !is_default_flag && !nodes::is_empty_value(&value) {
            self.node.settings.insert(setting.key.to_string(), value);
        }
    }

    /// Takes an option out of the arguments, as the value of a flag.
    pub fn take_flag(&mut self, option: &str, setting: &TypedSetting<bool>) {
        let is_on = self.arguments.take(option, flag);
        self.put(setting, is_on);
    }

    /// Sets a flag whose default is not false.
    pub fn pin(&mut self, key: &str, flag: Option<bool>) {
        self.node.settings.extend(flag.map(|flag| (key.to_owned(), flag.into())));
    }

    /// Turns an option into a flag.
    pub fn flag(&mut self, option: &str, key: &str) {
        let is_on = self.arguments.take(option, flag);
        self.set(key, is_on);
    }

    /// The value of an option of the step or of its dataset. Looking at it does not carry it out.
    pub fn given(&self, key: &str) -> Option<&str> {
        self.arguments.value(key).or_else(|| self.dataset.value(key))
    }

    /// Reads an option that the caller carries out if it can be read, which a computed one cannot.
    pub fn option<T>(&self, key: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.given(key)?)?;
        self.mapped.borrow_mut().insert(key.into());
        Some(value)
    }

    /// As [`Self::option`], with ADF's default for one that is not given.
    pub fn option_or<T>(&self, key: &str, default: T, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if self.given(key).is_some() { self.option(key, read) } else { Some(default) }
    }

    /// The node with what it keeps, and the arguments that it does not carry out.
    fn finish(self) -> (Node, Vec<String>) {
        let (mapped, mut node) = (self.mapped.into_inner(), self.node);
        let own = self.arguments.0;
        node.settings.insert(
            adf_passthrough::ADF.key.into(),
            Map::from_iter([(adf_passthrough::ARGUMENTS.into(), own.clone().into())]).into(),
        );
        let is_idle = |argument: &&String| {
            adf_passthrough::obstacle(&node, argument, mapped.contains(adf_passthrough::named(argument).0)).is_some()
        };
        let idle = own.iter().chain(&self.dataset.0).filter(is_idle).cloned().collect();
        (node, idle)
    }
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
    spell_inputs_as_their_nodes(&mut flow);
    flow.lay_out();
    Ok(flow)
}

fn node(script: &Script, statement: &Statement, resource: &Resource, flow: &Flow) -> Node {
    let mut entry = resource.entry(&statement.name);
    let note = entry.shift_remove("description").filter(|note| note.as_str().is_some_and(|text| !text.is_empty()));
    let mut arguments = Arguments(statement.arguments.clone());
    let dataset = &take_in_dataset(&mut entry, &mut arguments, resource);
    let translate = |step: &Step| {
        let (arguments, node) = (arguments.clone(), Node::new(&statement.name, step.kind));
        let mut reading = Importer { script, statement, arguments, dataset, mapped: RefCell::default(), flow, node };
        (step.read)(&mut reading).map(|()| reading.finish())
    };
    let (mut node, mut unmapped) = match steps::all().filter(|step| step.verb == statement.verb).find_map(translate) {
        Some((node, idle))
            if !adf_passthrough::is_at_an_end(&node) && idle.iter().any(|it| is_another_operation(it)) =>
        {
            (unsupported(statement), idle)
        }
        Some(translated) => translated,
        None => (unsupported(statement), vec![]),
    };
    let left_over: Vec<String> = adf_passthrough::arguments(&node).map(str::to_owned).collect();
    // A kept argument that stops the run by itself needs no second mention.
    unmapped
        .retain(|argument| !left_over.contains(argument) || adf_passthrough::obstacle(&node, argument, true).is_none());
    for (key, list) in [(adf_passthrough::ARGUMENTS, left_over), (adf_passthrough::UNMAPPED, unmapped)] {
        entry.extend((!list.is_empty()).then(|| (key.to_owned(), list.into())));
    }
    node.inputs = statement.inputs.iter().map(|input| Port::parse(input)).collect();
    node.settings.shift_remove(adf_passthrough::ADF.key);
    node.settings.extend(note.map(|note| ("note".to_owned(), note)));
    node.settings.insert(adf_passthrough::ADF.key.into(), entry.into());
    node
}

/// An unknown clause or a fuzzy match is no option that a step could run without.
fn is_another_operation(argument: &str) -> bool {
    option(argument).is_none_or(|(key, _)| key == "matchType")
}

fn unsupported(statement: &Statement) -> Node {
    let script = format!("{}({})", statement.verb, statement.arguments.join(",\n    "));
    let node = Node::new(&statement.name, "unsupported").with("script", script);
    if statement.outputs.is_empty() { node } else { node.with("outputs", statement.outputs.clone()) }
}

/// Makes a step inline where its dataset says everything. Otherwise gives what the dataset does say.
fn take_in_dataset(entry: &mut Map<String, Value>, arguments: &mut Arguments, resource: &Resource) -> Arguments {
    let inline = entry
        .get("dataset")
        .and_then(|reference| datasets::inline(&resource.dataset(reference["referenceName"].as_str()?)?, reference));
    let Some(mut inline) = inline else { return Arguments::default() };
    inline.options.retain(|written| option(written).is_some_and(|(key, _)| arguments.value(key).is_none()));
    let Some(service) = inline.linked_service else { return Arguments(inline.options) };
    entry.shift_remove("dataset");
    entry.insert("linkedService".into(), service);
    arguments.0.extend(inline.options);
    Arguments::default()
}

/// ADF takes a stream's name in any case.
fn spell_inputs_as_their_nodes(flow: &mut Flow) {
    let names: Vec<String> = flow.nodes.iter().map(|node| node.name.clone()).collect();
    for input in flow.nodes.iter_mut().flat_map(|node| &mut node.inputs).filter(|input| !names.contains(&input.node)) {
        names.iter().find(|name| name.eq_ignore_ascii_case(&input.node)).inspect(|name| input.node.clone_from(name));
    }
}
