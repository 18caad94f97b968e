//! Makes a flow of a script: a node for each statement, under the same name.

use std::path::Path;

use serde_json::{Map, Value};

use super::arguments::{Arguments, flag, is_partitioning};
use super::resource::Resource;
use super::script::{Script, Statement};
use super::steps::{self, Step};
use super::{datasets, parameters};
use crate::error::{Error, Result};
use crate::flow::{Flow, MAX_NODES, Node, Port};
use crate::nodes::kept::{self, option};
use crate::words;

pub struct Import {
    pub flow: Flow,
    /// What will not be as in ADF, each starting with its node.
    pub remarks: Vec<String>,
}

/// One statement on its way to being a node.
pub struct Reading<'a> {
    pub statement: &'a Statement,
    pub arguments: Arguments,
    /// The options of a dataset that the step goes on referring to.
    pub dataset: Arguments,
    pub flow: &'a Flow,
    pub node: Node,
}

impl Reading<'_> {
    /// Nothing, false and an empty list are left unset.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !(value.is_null() || value == false || value == "" || value == Value::Array(vec![])) {
            self.node.settings.insert(key.into(), value);
        }
    }

    /// Turns an option into a flag.
    pub fn flag(&mut self, option: &str, key: &str) {
        let is_on = self.arguments.take(option, flag);
        self.set(key, is_on);
    }
}

/// `name` chooses among the flows of a template.
pub fn import(path: &Path, name: Option<&str>) -> Result<Import> {
    let resource = Resource::read(path, name)?;
    let script = Script::parse(&resource.script).map_err(|error| error.prefixed(path.display()))?;
    if script.statements.len() > MAX_NODES {
        return Err(Error::file(
            "import",
            path,
            format!("it has more than {}", words::counted(MAX_NODES as u64, "step")),
        ));
    }
    if script.statements.is_empty() && resource.properties.is_empty() {
        return Err(Error::file("import", path, "it holds no step of a data flow script"));
    }
    let parameters = script.parameters.iter().map(|written| parameters::read(written)).collect::<Result<_>>()?;
    let mut flow = Flow { parameters, adf: resource.properties.clone(), ..Flow::default() };
    for statement in &script.statements {
        flow.check_new_name(&statement.name).map_err(|error| error.prefixed(path.display()))?;
        flow.nodes.push(node(statement, &resource, &flow));
    }
    spell_inputs_as_their_nodes(&mut flow);
    flow.lay_out();
    let remarks =
        flow.nodes.iter().flat_map(|node| kept::remarks(node).into_iter().map(|it| format!("{}: {it}", node.name)));
    Ok(Import { remarks: remarks.collect(), flow })
}

fn node(statement: &Statement, resource: &Resource, flow: &Flow) -> Node {
    let mut entry = resource.entry(&statement.name);
    let note = entry.shift_remove("description").filter(|note| note.as_str().is_some_and(|text| !text.is_empty()));
    let mut arguments = Arguments(statement.arguments.clone());
    let dataset = take_in_dataset(&mut entry, &mut arguments, resource);
    let translate = |step: &Step| {
        let node = Node::new(&statement.name, step.kind);
        let mut reading = Reading { statement, arguments: arguments.clone(), dataset: dataset.clone(), flow, node };
        (step.read)(&mut reading)?;
        let is_harmless = |argument: &String| {
            is_partitioning(argument) || option(argument).is_some_and(|(key, value)| step.keeps(key, value))
        };
        (step.is_an_end() || reading.arguments.0.iter().all(is_harmless)).then_some((reading.node, reading.arguments.0))
    };
    let (mut node, left_over) =
        steps::all().filter(|step| step.verb == statement.verb).find_map(translate).unwrap_or_else(|| {
            let script = format!("{}({})", statement.verb, statement.arguments.join(",\n    "));
            let node = Node::new(&statement.name, "unsupported").with("script", script);
            (if statement.outputs.is_empty() { node } else { node.with("outputs", statement.outputs.clone()) }, vec![])
        });
    node.inputs = statement.inputs.iter().map(|input| Port::parse(input)).collect();
    node.settings.extend(note.map(|note| ("note".to_owned(), note)));
    entry.extend((!left_over.is_empty()).then(|| (kept::ARGUMENTS.to_owned(), left_over.into())));
    if !entry.is_empty() || ["source", "sink"].contains(&node.kind.as_str()) {
        node.settings.insert(kept::ADF.key.into(), entry.into());
    }
    node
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
