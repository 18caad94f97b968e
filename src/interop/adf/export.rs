//! Makes a script and a resource of a flow. A node may take several statements, and the last has its name.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::arguments::{Arguments, MISSING};
use super::names::{Names, identifier};
use super::printer::ExprPrinter;
use super::resource::LISTS;
use super::script::{Script, Statement, clause};
use super::{parameters, steps};
use crate::compile::{CompiledFlow, CompiledNode};
use crate::diagnostics::{Error, Result};
use crate::flow::{Flow, Node, Port};
use crate::nodes::common::adf_passthrough;
use crate::nodes::{self, Kind, LineList, Setting};
use crate::plan::{Operator, Relation, RelationId};
use crate::value::Fields;

/// What the editor's user points at their own storage.
const LINKED_SERVICE: &str = "FlowmillStorage";

pub struct Export {
    pub script: String,
    pub resource: String,
    /// Where ADF will behave differently, each starting with its node.
    pub remarks: Vec<String>,
}

/// The error for a setting whose value ADF has no way to express: "ADF cannot …".
pub fn cannot(setting: &Setting, what: &str) -> Error {
    setting.error(Error::invalid(format!("ADF cannot {what}")))
}

/// One node on its way to being statements.
pub struct Exporter<'a> {
    pub flow: &'a Flow,
    pub compiled: &'a CompiledFlow,
    pub node: &'a Node,
    pub names: &'a Names,
    /// The settings that the step has looked at or accepted. Any other that is set refuses the export.
    accounted: RefCell<HashSet<String>>,
    /// What the node had in ADF and has no setting for.
    pub kept: Arguments,
    pub outputs: Vec<String>,
    statements: Vec<Statement>,
    /// The statement that is the node's own, and not a helper's.
    main: usize,
    remarks: Vec<String>,
}

impl<'a> Exporter<'a> {
    fn setting(&self, key: &str) -> &'static Setting {
        self.accept(&[key]);
        let kind = nodes::kind(&self.node.kind).expect("only known kinds are written");
        kind.all_settings().find(|setting| setting.key == key).expect("a step names its kind's settings")
    }

    /// Says that ADF gets the meaning of these settings by another way, or does not need it.
    pub fn accept(&self, keys: &[&str]) {
        self.accounted.borrow_mut().extend(keys.iter().map(|key| (*key).to_owned()));
    }

    /// Refuses a setting that has a bearing on the node, and that its step has passed over.
    pub fn refuse_unread(&self, kind: &Kind) -> Result<()> {
        let unread = kind.settings.iter().filter(|setting| !self.accounted.borrow().contains(setting.key));
        self.refuse_changed(&unread.copied().collect::<Vec<_>>())
    }

    /// Refuses the first of these settings that applies to the node and is not at its default.
    pub fn refuse_changed(&self, settings: &[&Setting]) -> Result<()> {
        match settings.iter().find(|setting| setting.is_changed(self.node) && (setting.applies)(self.node)) {
            Some(setting) => Err(cannot(setting, "do what this setting says")),
            None => Ok(()),
        }
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.setting(key).text(self.node)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.setting(key).flag(self.node)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    pub fn integer(&self, key: &str) -> Option<i64> {
        self.setting(key).integer(self.node)
    }

    pub fn lines(&self, key: &str) -> Vec<&'a str> {
        self.setting(key).lines(self.node)
    }

    pub fn delimiter(&self) -> Result<Option<String>> {
        self.setting("delimiter").delimiter(self.node)
    }

    /// ADF has taken such a node's expressions and joins as they are.
    pub fn is_imported(&self) -> bool {
        adf_passthrough::is_imported(self.node)
    }

    pub fn checked_node(&self) -> Option<&'a CompiledNode> {
        self.compiled.nodes.get(&self.node.name)
    }

    /// The node's own steps in the plan. There are none where it could not be checked.
    pub fn relations(&self) -> impl DoubleEndedIterator<Item = (RelationId, &'a Relation)> + use<'a> {
        let name = &self.node.name;
        self.compiled.plan.relations_of(name)
    }

    pub fn step<T>(&self, find: impl Fn(&'a Operator) -> Option<T>) -> Option<T> {
        self.relations().find_map(|(_, relation)| find(&relation.operator))
    }

    pub fn columns(&self) -> Option<&'a Fields> {
        self.compiled.columns(&Port::main(&self.node.name))
    }

    pub fn on(&self, rows: Option<RelationId>) -> ExprPrinter<'a> {
        ExprPrinter::on(self, rows)
    }

    pub fn on_input(&self, place: usize) -> ExprPrinter<'a> {
        self.on(self.node.input(place).and_then(|input| self.compiled.relation(input)))
    }

    /// A printer for expressions on both inputs of the node's join.
    pub fn on_join(&self) -> ExprPrinter<'a> {
        let join = self.relations().find(|(_, relation)| matches!(relation.operator, Operator::Join(_)));
        self.on(join.map(|(rows, _)| rows))
    }

    /// Prints a setting's lines, which read the first input.
    pub fn print_lines(&self, lines: &LineList) -> Result<Vec<String>> {
        self.on_input(0).lines(lines).map_err(|error| lines.error(error))
    }

    /// Prints a setting's expression, which reads the first input, or ADF's placeholder if it is missing.
    pub fn print_expression(&self, setting: &Setting, written: Option<&str>) -> Result<String> {
        let Some(written) = written else { return Ok(MISSING.into()) };
        self.on_input(0).expression(written).map_err(|error| setting.error(error))
    }

    /// An error if a setting has a value that ADF has no words for.
    pub fn refuse(&self, key: &str, is_refused: bool, what: &str) -> Result<()> {
        if is_refused { Err(Error::invalid(format!("ADF cannot {what}")).in_setting(key)) } else { Ok(()) }
    }

    pub fn remark(&mut self, text: impl std::fmt::Display) {
        self.remarks.push(format!("{}: {text}", self.node.name));
    }

    pub fn helper(&mut self, verb: &str, arguments: Vec<String>) {
        self.statements.push(Statement { verb: verb.into(), arguments, ..Statement::default() });
    }

    /// The node's own statement. An option that was kept wins over one that is made here.
    pub fn main(&mut self, verb: &str, mut arguments: Vec<String>) -> Result<()> {
        let key = |argument: &str| match clause(argument) {
            Some((name @ "partitionBy", _)) => Some(name.to_owned()),
            _ => adf_passthrough::option(argument).map(|(key, _)| key.to_owned()),
        };
        let kept: HashSet<String> = self.kept.0.iter().filter_map(|argument| key(argument)).collect();
        arguments.retain(|argument| key(argument).is_none_or(|key| !kept.contains(&key)));
        self.main = self.statements.len();
        self.helper(verb, [arguments, self.kept.0.clone()].concat());
        Ok(())
    }

    /// Names the statements, and has each read the one before.
    fn chain(&mut self) {
        let (names, node, count) = (self.names, &self.node.name, self.statements.len());
        let mut inputs = self.node.inputs.iter().filter(|it| it.is_wired()).map(|it| names.stream(it)).collect();
        for (place, statement) in self.statements.iter_mut().enumerate() {
            statement.name = if place + 1 == count { names.node(node) } else { names.added(node, &statement.verb) };
            statement.inputs = std::mem::replace(&mut inputs, vec![statement.name.clone()]);
            statement.arguments.iter_mut().for_each(|argument| *argument = names.renamed_in(argument));
        }
        self.statements[count - 1].outputs = self.outputs.iter().map(|output| names.output(node, output)).collect();
    }
}

/// `checked` supplies the types and columns that the flow leaves unsaid. `name` is for a flow that had none in ADF.
pub fn export(flow: &Flow, compiled: &CompiledFlow, name: &str) -> Result<Export, Vec<Error>> {
    let mut problems = compiled.problems();
    problems.retain(|problem| would_fail_in_adf(flow, problem));
    if !problems.is_empty() {
        return Err(problems);
    }
    let (mut script, mut remarks) = (Script::default(), vec![]);
    for (name, parameter) in flow.parameters.iter().filter(|(_, parameter)| !parameter.is_secret()) {
        let written = parameters::write(name, parameter)
            .map_err(|error| problems.push(error.prefixed(format!("parameter {name}"))));
        script.parameters.extend(written.ok());
    }
    let names = &Names::of(flow);
    let mut lists: [Vec<Value>; 3] = Default::default();
    for node in &flow.nodes {
        let kept = Arguments(adf_passthrough::arguments(node).map(str::to_owned).collect());
        let (accounted, outputs, statements, main, own_remarks) = Default::default();
        let mut writing =
            Exporter { flow, compiled, node, names, accounted, kept, outputs, statements, main, remarks: own_remarks };
        if let Err(problem) = steps::write(&mut writing) {
            problems.push(problem.in_node(&node.name));
            continue;
        }
        let is_unchecked = node.inputs.iter().any(|input| input.is_wired() && compiled.relation(input).is_none());
        if is_unchecked && !writing.is_imported() && !["sink", "unsupported"].contains(&node.kind.as_str()) {
            writing.remark("is exported unchecked, since the columns of its input are not known");
        }
        writing.chain();
        for (place, statement) in writing.statements.into_iter().enumerate() {
            let list = match statement.verb.as_str() {
                "source" | "input" => 0,
                "sink" | "output" => 1,
                _ => 2,
            };
            lists[list].push(if place == writing.main {
                entry(node, &statement)
            } else {
                json!({ "name": statement.name })
            });
            script.statements.push(statement);
        }
        remarks.extend(writing.remarks);
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let script = script.to_string();
    Ok(Export { resource: format!("{:#}\n", resource(flow, name, lists, &script)), script, remarks })
}

/// An imported node may use what only ADF has, and a source or a sink may be out of reach only from here.
fn would_fail_in_adf(flow: &Flow, problem: &Error) -> bool {
    let Some(node) = problem.node.as_deref().and_then(|name| flow.node(name)) else { return false };
    match node.kind.as_str() {
        _ if adf_passthrough::is_imported(node) => false,
        "unsupported" => false,
        "source" | "sink" => matches!(problem.setting.as_deref(), Some("inputs" | "schema" | "columns" | "keys")),
        _ => true,
    }
}

fn entry(node: &Node, statement: &Statement) -> Value {
    let mut entry = Map::from_iter([("name".to_owned(), statement.name.as_str().into())]);
    entry.extend(nodes::NOTE.text(node).map(|note| ("description".to_owned(), note.into())));
    entry.extend(adf_passthrough::references(node).map(|(key, value)| (key.clone(), value.clone())));
    if ["source", "sink"].contains(&node.kind.as_str()) && adf_passthrough::references(node).next().is_none() {
        entry.insert(
            "linkedService".into(),
            json!({ "referenceName": LINKED_SERVICE, "type": "LinkedServiceReference" }),
        );
    }
    entry.into()
}

fn resource(flow: &Flow, name: &str, lists: [Vec<Value>; 3], script: &str) -> Value {
    let mut properties = Map::from_iter([("type".to_owned(), "MappingDataFlow".into())]);
    properties.extend(flow.adf.clone());
    let name = properties.shift_remove("name").unwrap_or_else(|| identifier(name).into());
    let mut steps: Map<_, _> = LISTS.into_iter().map(str::to_owned).zip(lists.map(Value::from)).collect();
    steps.extend(
        properties.shift_remove("typeProperties").and_then(|kept| kept.as_object().cloned()).unwrap_or_default(),
    );
    steps.insert("scriptLines".into(), script.lines().collect());
    properties.insert("typeProperties".into(), steps.into());
    json!({ "name": name, "properties": properties })
}
