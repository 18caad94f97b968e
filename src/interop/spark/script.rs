//! Puts the script together: its parameters, a DataFrame for each node that leads to a sink, and the writing.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::expressions::ExprEmitter;
use super::locations::LocationPrinter;
use super::operators::{InputFrame, RelationEmitter, needs_order};
use super::python::{self, OPENING, Variables, listed, text};
use super::{conversions, reading, refuse, writing};
use crate::compile::{CompiledFlow, Job};
use crate::connect::{Connection, Database};
use crate::diagnostics::{Error, Result};
use crate::expr::{Expr, ExprKind, ParameterBinding};
use crate::expr::{Scope, StartTime};
use crate::formats::Format;
use crate::nodes::BoundScan;
use crate::nodes::Setting;
use crate::nodes::common::dialect_parameters;
use crate::plan::optimize::{Root, Subplan, prune_columns};
use crate::plan::{Operator, RelationId, Target, Write};
use crate::value::print::Printer;
use crate::value::{Fields, Projection};

const IMPORTS: &str = "import argparse\nimport fnmatch\nimport os\nimport re\nimport sys\nimport time\nimport urllib.parse\n\nfrom pyspark.sql import Column, SparkSession, Window\nfrom pyspark.sql import functions as F\nfrom pyspark.sql.types import DataType";

/// A DataFrame as code: a variable or a call, and the method calls that follow it.
#[derive(Clone, Default)]
struct DataFrame {
    receiver: String,
    calls: Vec<String>,
    columns: Vec<String>,
}

enum SinkCode {
    /// An entry for the helper `write`, which commits all the files together.
    FileEntry(String),
    TableStatement(String),
}

struct ScriptBuilder<'a> {
    job: &'a Job,
    compiled: &'a CompiledFlow,
    /// The columns that are needed of each relation that leads to a sink.
    projections: BTreeMap<RelationId, Projection>,
    /// Whether each relation's rows must carry their order.
    in_order: HashMap<RelationId, bool>,
    /// For each relation, the node of each of its readers. It is empty for a reader that has it as a later input, so
    /// that such a relation always gets a variable.
    readers: HashMap<RelationId, Vec<&'a str>>,
    expr_emitter: ExprEmitter,
    variables: Variables,
    frames: HashMap<RelationId, DataFrame>,
    statements: Vec<String>,
}

/// The flow's parameters as the script declares them.
#[derive(Default)]
struct ParameterCode {
    /// The entries of the dictionary `parameters`.
    defaults: Vec<String>,
    /// The statements that compute the defaults that are expressions.
    computed: Vec<String>,
    /// The names of those whose values are built into the script.
    inlined: Vec<String>,
}

/// Returns the script, or every problem that prevents it. `compiled` must have the types of the whole input.
pub fn export(job: &Job, compiled: &CompiledFlow) -> Result<String, Vec<Error>> {
    let mut problems = compiled.problems();
    for node in &job.flow.nodes {
        let refusal = |setting: &Setting| setting.error(super::cannot("take a parameter here")).in_node(&node.name);
        problems.extend(dialect_parameters::settings_with_parameters(node).map(refusal));
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let sinks = compiled.sinks().map_err(|problem| vec![problem])?;
    let mut script = ScriptBuilder::new(job, compiled, &sinks);
    for (id, relation) in compiled.plan.relations() {
        if let Err(problem) = script.add_relation(id) {
            problems.push(problem.in_node(&relation.node));
            script.frames.insert(id, DataFrame::default());
        }
    }
    let mut files = Vec::new();
    let mut tables = Vec::new();
    for (name, write) in sinks {
        match script.add_sink(name, write) {
            Ok(SinkCode::FileEntry(entry)) => files.push(entry),
            Ok(SinkCode::TableStatement(statement)) => tables.push(statement),
            Err(problem) => problems.push(problem.in_node(name)),
        }
    }
    if !files.is_empty() {
        script.statements.push(listed("write({", &files, "})"));
    }
    script.statements.extend(tables);
    match script.finish() {
        Ok(code) if problems.is_empty() => return Ok(code),
        Ok(_) => {}
        Err(problem) => problems.push(problem),
    }
    Err(problems)
}

impl<'a> ScriptBuilder<'a> {
    fn new(job: &'a Job, compiled: &'a CompiledFlow, sinks: &[(&'a str, &Write)]) -> Self {
        let plan = &compiled.plan;
        let roots = sinks.iter().map(|(_, write)| Root::rows(write.rows)).collect();
        let projections = prune_columns(&Subplan::new(plan, roots));
        let mut in_order: HashMap<RelationId, bool> = HashMap::new();
        let mut readers: HashMap<RelationId, Vec<&str>> = HashMap::new();
        for (name, write) in sinks {
            *in_order.entry(write.rows).or_default() |= is_sorted(compiled, write.rows);
            readers.entry(write.rows).or_default().push(*name);
        }
        for (id, relation) in plan.relations().rev().filter(|(id, _)| projections.contains_key(id)) {
            for (index, input) in relation.inputs.iter().enumerate() {
                let is_ordered = needs_order(&relation.operator, index, in_order[&id]);
                *in_order.entry(*input).or_default() |= is_ordered;
                readers.entry(*input).or_default().push(if index == 0 { &relation.node } else { "" });
            }
        }
        Self {
            job,
            compiled,
            projections,
            in_order,
            readers,
            expr_emitter: ExprEmitter { started: plan.started / 1000 * 1000, ..ExprEmitter::default() },
            variables: Variables::default(),
            frames: HashMap::new(),
            statements: Vec::new(),
        }
    }

    /// Assigns a DataFrame to a new variable with a name like `name`, and returns that variable as a DataFrame.
    fn assign(&mut self, name: &str, frame: DataFrame) -> DataFrame {
        let variable = self.variables.claim(name);
        let calls: Vec<&String> = frame.calls.iter().filter(|call| !call.is_empty()).collect();
        self.statements.push(match &calls[..] {
            [] => format!("{variable} = {}", frame.receiver),
            [only] if !frame.receiver.contains('\n') => format!("{variable} = {}{only}", frame.receiver),
            _ => {
                let lines = [&frame.receiver].into_iter().chain(calls);
                let lines: String = lines.map(|line| format!("    {}\n", line.replace('\n', "\n    "))).collect();
                format!("{variable} = (\n{lines})")
            }
        });
        DataFrame { receiver: variable, calls: vec![], ..frame }
    }

    /// Adds the code for a relation, if it leads to a sink. Within a node, the calls are chained without a variable.
    fn add_relation(&mut self, id: RelationId) -> Result<()> {
        if !self.projections.contains_key(&id) {
            return Ok(());
        }
        let plan = &self.compiled.plan;
        let relation = &plan[id];
        let mut frame = self.lower(id)?;
        if let Some((cache, _)) = plan.caches.values().find(|(_, rows)| *rows == id) {
            frame = self.assign(&relation.node, frame);
            // The helper takes the rows first and the keys after them.
            let mut columns: Vec<String> = relation.columns.names().map(python::column).collect();
            columns.rotate_right(1);
            let receiver = format!("held({}, {})", frame.receiver, columns.join(", "));
            let held = self.assign(&format!("{}_held", relation.node), DataFrame { receiver, ..DataFrame::default() });
            self.expr_emitter.caches.insert(cache.number, held.receiver);
        } else if self.readers[&id] != [&*relation.node] {
            // Computed twice, a branch could give each reader other rows.
            if self.readers[&id].len() > 1 {
                frame.calls.push(".persist()".into());
            }
            let port = self.compiled.nodes[&*relation.node].plan.outputs.iter().find(|(_, rows)| *rows == id);
            let name = match port.map(|(output, _)| output.as_str()) {
                Some("") => relation.node.to_string(),
                output => format!("{}_{}", relation.node, output.unwrap_or("input")),
            };
            frame = self.assign(&name, frame);
        }
        self.frames.insert(id, frame);
        Ok(())
    }

    /// A relation's DataFrame: its reader or its first input's DataFrame, followed by its operator's calls.
    fn lower(&self, id: RelationId) -> Result<DataFrame> {
        let plan = &self.compiled.plan;
        let relation = &plan[id];
        let in_order = self.in_order[&id];
        let mut frame = match self.compiled.bound_plan().scan(id) {
            Some(scan) => self.read(id, &scan)?,
            None => self.frames[&relation.inputs[0]].clone(),
        };
        let input = |id: &RelationId| InputFrame {
            relation: &plan[*id],
            variable: self.frames[id].receiver.clone(),
            columns: &self.frames[id].columns,
            in_order: self.in_order[id],
        };
        let mut emitter = RelationEmitter {
            expr_emitter: &self.expr_emitter,
            relation,
            projection: &self.projections[&id],
            inputs: relation.inputs.iter().map(input).collect(),
            in_order,
            columns: frame.columns,
        };
        frame.calls.extend(emitter.calls()?);
        frame.columns = emitter.columns;
        let inherits_order = !matches!(relation.operator, Operator::Aggregate(_))
            && relation.inputs.first().is_some_and(|input| self.in_order[input]);
        if inherits_order && !in_order {
            frame.calls.push(".drop(ORDER)".into());
        }
        Ok(frame)
    }

    fn read(&self, id: RelationId, scan: &BoundScan) -> Result<DataFrame> {
        let relation = &self.compiled.plan[id];
        let in_order = self.in_order[&id];
        let location = LocationPrinter::new(self.job, &relation.node)?;
        let node = &self.compiled.nodes[&*relation.node].plan;
        let (receiver, calls) = match node.fetches.as_ref() {
            _ if node.reads_delta => return super::needs_package(Format::Delta),
            Some(Connection::Database(connection)) if connection.database != Database::Sqlite => reading::table(
                scan,
                connection.database,
                &location.database(connection)?,
                &location.query(connection)?,
                in_order,
            )?,
            connection => reading::files(scan, &location.files(connection)?, in_order)?,
        };
        Ok(DataFrame { receiver, calls, columns: relation.columns.names().map(str::to_owned).collect() })
    }

    fn add_sink(&mut self, sink: &str, write: &Write) -> Result<SinkCode> {
        let location = LocationPrinter::new(self.job, sink)?;
        let mut frame = self.frames[&write.rows].clone();
        match (&write.target, self.compiled.sink_connection(sink)) {
            (Target::Files(files), connection) => {
                let (select, format_and_options) = writing::files(files)?;
                let path = location.files(connection)?;
                if is_sorted(self.compiled, write.rows) {
                    frame.calls.push(".orderBy(ORDER)".into());
                }
                frame.calls.push(select);
                let rows = self.assign(sink, frame).receiver;
                Ok(SinkCode::FileEntry(format!("{path}: ({rows}, {format_and_options})")))
            }
            (Target::Table(load), Some(Connection::Database(connection)))
                if connection.database != Database::Sqlite =>
            {
                let (select, mode) = writing::table(load)?;
                frame.calls.push(select);
                let address = location.database(connection)?;
                let table = location.table(connection)?;
                let rows = self.assign(sink, frame).receiver;
                Ok(SinkCode::TableStatement(format!("write_table({rows}, {address}, {table}, \"{mode}\")")))
            }
            (Target::Table(_), _) => refuse("reach an SQLite file"),
        }
    }

    fn parameters(&self) -> Result<ParameterCode> {
        let mut code = ParameterCode::default();
        for (name, parameter) in self.job.flow.parameters.iter().filter(|(_, parameter)| !parameter.is_secret()) {
            let key = text(name);
            let ParameterBinding::Value(Expr { kind: ExprKind::Parameter(argument), .. }) =
                &self.compiled.parameters.parameters[name]
            else {
                code.defaults.push(format!("{key}: None"));
                continue;
            };
            let is_given =
                self.job.arguments.contains_key(name) || parameter.default.is_some() || argument.is_inlined();
            let default = match Printer::new(&argument.value).to_text(0) {
                Some(value) if is_given => text(&value),
                _ => "None".into(),
            };
            code.defaults.push(format!("{key}: {default}"));
            if !is_given && let Some(expression) = &parameter.expression {
                let value = self.computed_default(name, expression)?;
                code.computed.push(format!("if parameters[{key}] is None:\n    parameters[{key}] = value_of({value})"));
            }
            if argument.is_inlined() {
                code.inlined.push(key);
            }
        }
        Ok(code)
    }

    /// The column that computes a parameter's default as text.
    fn computed_default(&self, name: &str, expression: &str) -> Result<String> {
        let columns = Fields::default();
        let started = StartTime(self.expr_emitter.started);
        let mut scope = Scope::new(&columns, &self.compiled.parameters);
        scope.lineage = &started;
        let value = scope.expression(expression)?;
        let code = self.expr_emitter.column(&value).and_then(|code| conversions::as_text(&code, &value.ty));
        code.map_err(|error| error.prefixed(format!("parameter {name}")))
    }

    fn finish(self) -> Result<String> {
        let ParameterCode { defaults, computed, inlined } = self.parameters()?;
        let body = [computed, self.statements].concat().join("\n\n");
        let folder = std::path::absolute(Path::new(&self.job.folder).join(".")).unwrap_or_default();
        let settings = [
            format!("folder = {}", text(&folder.to_string_lossy())),
            listed("parameters = {", &defaults, "}"),
            listed("built_in = [", &inlined, "]"),
        ];
        let head = format!(
            "\"\"\"A Flowmill flow for Spark 4. It runs under python or spark-submit.\"\"\"\n\n{IMPORTS}\n\n{}\n\n{}",
            settings.join("\n"),
            OPENING.trim_end()
        );
        Ok([vec![head.as_str()], python::helpers_for(&body), vec![&body]].concat().join("\n\n\n") + "\n")
    }
}

/// Whether there is a sort among a relation and its chain of first inputs, and so its rows' order matters.
fn is_sorted(compiled: &CompiledFlow, rows: RelationId) -> bool {
    let plan = &compiled.plan;
    std::iter::successors(Some(&plan[rows]), |relation| Some(&plan[*relation.inputs.first()?]))
        .any(|relation| matches!(relation.operator, Operator::Sort(_)))
}
