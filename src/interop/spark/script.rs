//! Puts the script together: its parameters, a DataFrame for each node that leads to a sink, and the writing.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::expressions::Lowering;
use super::locations::Place;
use super::operators::{Input, RelationEmitter, needs_order};
use super::python::{self, OPENING, Variables, listed, text};
use super::{conversions, reading, refuse, writing};
use crate::compile::{CompiledFlow, Job};
use crate::connect::{Connection, Database};
use crate::diagnostics::{Error, Result};
use crate::expr::{Scope, StartTime};
use crate::nodes::BoundScan;
use crate::plan::optimize::{Root, Subplan, prune_columns};
use crate::plan::{Operator, RelationId, Target};
use crate::value::print::Printer;
use crate::value::{Fields, Projection};

const IMPORTS: &str = "import argparse\nimport fnmatch\nimport os\nimport re\nimport sys\nimport time\nimport urllib.parse\n\nfrom pyspark.sql import Column, SparkSession, Window\nfrom pyspark.sql import functions as F\nfrom pyspark.sql.types import DataType";

/// A DataFrame as code: a variable or a call, and the calls on it.
#[derive(Clone, Default)]
struct Frame {
    start: String,
    calls: Vec<String>,
    present: Vec<String>,
}

struct Script<'a> {
    job: &'a Job,
    compiled: &'a CompiledFlow,
    needs: BTreeMap<RelationId, Projection>,
    in_order: HashMap<RelationId, bool>,
    /// For each relation, the node of each of its readers.
    readers: HashMap<RelationId, Vec<&'a str>>,
    lowering: Lowering,
    variables: Variables,
    frames: HashMap<RelationId, Frame>,
    statements: Vec<String>,
}

/// `checked` must be of the whole input.
pub fn export(job: &Job, compiled: &CompiledFlow) -> Result<String, Vec<Error>> {
    let mut problems = compiled.problems();
    if !problems.is_empty() {
        return Err(problems);
    }
    let sinks = compiled.sinks().map_err(|problem| vec![problem])?;
    let mut script =
        Script::new(job, compiled, &sinks.iter().map(|(name, write)| (*name, write.rows)).collect::<Vec<_>>());
    for (id, relation) in compiled.plan.relations() {
        if let Err(problem) = script.relation(id) {
            problems.push(problem.in_node(&relation.node));
            script.frames.insert(id, Frame::default());
        }
    }
    let outputs =
        sinks.iter().map(|(name, _)| script.output(name).map_err(|problem| problems.push(problem.in_node(name))));
    let (files, tables): (Vec<_>, Vec<_>) = outputs.flatten().partition(|(is_file, _)| *is_file);
    let files: Vec<String> = files.into_iter().map(|(_, entry)| entry).collect();
    script.statements.extend(
        (!files.is_empty())
            .then(|| listed("write({", &files, "})"))
            .into_iter()
            .chain(tables.into_iter().map(|(_, code)| code)),
    );
    let whole = script.finish().map_err(|problem| problems.push(problem));
    whole.ok().filter(|_| problems.is_empty()).ok_or(problems)
}

impl<'a> Script<'a> {
    fn new(job: &'a Job, compiled: &'a CompiledFlow, sinks: &[(&'a str, RelationId)]) -> Self {
        let plan = &compiled.plan;
        let needs = prune_columns(&Subplan::new(plan, sinks.iter().map(|(_, rows)| Root::rows(*rows)).collect()));
        let mut in_order: HashMap<RelationId, bool> = HashMap::new();
        let mut readers: HashMap<RelationId, Vec<&str>> = HashMap::new();
        for (name, rows) in sinks {
            *in_order.entry(*rows).or_default() |= is_sorted(compiled, *rows);
            readers.entry(*rows).or_default().push(*name);
        }
        for (id, relation) in plan.relations().rev().filter(|(id, _)| needs.contains_key(id)) {
            for (place, input) in relation.inputs.iter().enumerate() {
                let is_ordered = needs_order(&relation.operator, place, in_order[&id]);
                *in_order.entry(*input).or_default() |= is_ordered;
                readers.entry(*input).or_default().push(if place == 0 { &relation.node } else { "" });
            }
        }
        let lowering = Lowering { started: plan.started / 1000 * 1000, ..Lowering::default() };
        let (variables, frames, statements) = Default::default();
        Self { job, compiled, needs, in_order, readers, lowering, variables, frames, statements }
    }

    fn assign(&mut self, wanted: &str, frame: Frame) -> Frame {
        let variable = self.variables.claim(wanted);
        let calls: Vec<&String> = frame.calls.iter().filter(|call| !call.is_empty()).collect();
        self.statements.push(match &calls[..] {
            [] => format!("{variable} = {}", frame.start),
            [only] if !frame.start.contains('\n') => format!("{variable} = {}{only}", frame.start),
            _ => {
                let lines = [&frame.start]
                    .into_iter()
                    .chain(calls)
                    .map(|line| format!("    {}\n", line.replace('\n', "\n    ")));
                format!("{variable} = (\n{})", lines.collect::<String>())
            }
        });
        Frame { start: variable, calls: vec![], ..frame }
    }

    fn relation(&mut self, id: RelationId) -> Result<()> {
        let (plan, Some(need)) = (&self.compiled.plan, self.needs.get(&id)) else { return Ok(()) };
        let relation = &plan[id];
        let mut frame = match self.compiled.bound_plan().scan(id) {
            Some(scan) => self.source(id, &scan)?,
            None => self.frames[&relation.inputs[0]].clone(),
        };
        let input = |id: &RelationId| Input {
            relation: &plan[*id],
            variable: self.frames[id].start.clone(),
            present: &self.frames[id].present,
            in_order: self.in_order[id],
        };
        let (inputs, in_order) = (relation.inputs.iter().map(input).collect(), self.in_order[&id]);
        let mut stepping =
            RelationEmitter { lowering: &self.lowering, relation, need, inputs, in_order, present: frame.present };
        frame.calls.extend(stepping.calls()?);
        frame.present = stepping.present;
        let passes_order_on = !matches!(relation.operator, Operator::Aggregate(_))
            && relation.inputs.first().is_some_and(|input| self.in_order[input]);
        frame.calls.extend((passes_order_on && !in_order).then(|| ".drop(ORDER)".into()));

        if let Some((cache, _)) = plan.caches.values().find(|(_, rows)| *rows == id) {
            let (rows, mut columns) =
                (self.assign(&relation.node, frame), relation.columns.names().map(python::column).collect::<Vec<_>>());
            columns.rotate_right(1);
            let held = Frame { start: format!("held({}, {})", rows.start, columns.join(", ")), ..Frame::default() };
            let held = self.assign(&format!("{}_held", relation.node), held);
            self.lowering.caches.insert(cache.number, held.start);
            frame = rows;
        } else if self.readers[&id] != [&*relation.node] {
            // Computed twice, a branch could give each reader other rows.
            frame.calls.extend((self.readers[&id].len() > 1).then(|| ".persist()".into()));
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

    fn source(&self, id: RelationId, scan: &BoundScan) -> Result<Frame> {
        let (relation, in_order) = (&self.compiled.plan[id], self.in_order[&id]);
        let (plan, place) = (&self.compiled.nodes[&*relation.node].plan, Place::of(self.job, &relation.node));
        let (start, calls) = match &plan.fetches {
            Some(Connection::Database(connection)) if connection.database == Database::Postgres => {
                reading::table(scan, &place.database(connection)?, &place.query(connection)?, in_order)?
            }
            Some(connection) => reading::source(scan, &place.object(connection)?, in_order)?,
            None => reading::source(scan, &place.file(), in_order)?,
        };
        Ok(Frame { start, calls, present: relation.columns.names().map(str::to_owned).collect() })
    }

    /// Gives a file's entry for `write`, or else the statement that writes a table.
    fn output(&mut self, sink: &str) -> Result<(bool, String)> {
        let (write, place) =
            (self.compiled.nodes[sink].plan.writes.as_ref().expect("this is a sink"), Place::of(self.job, sink));
        let mut frame = self.frames[&write.rows].clone();
        match (&write.target, self.compiled.sink_connection(sink)) {
            (Target::Files(files), connection) => {
                let (columns, how) = writing::sink(files, &self.compiled.plan[write.rows].columns)?;
                let path =
                    connection.as_ref().map_or_else(|| Ok(place.file()), |connection| place.object(connection))?;
                frame.calls.extend(
                    is_sorted(self.compiled, write.rows).then(|| ".orderBy(ORDER)".into()).into_iter().chain([columns]),
                );
                Ok((true, format!("{path}: ({}, {how})", self.assign(sink, frame).start)))
            }
            (Target::Table(load), Some(Connection::Database(connection)))
                if connection.database == Database::Postgres =>
            {
                let (columns, mode) = writing::table(load)?;
                frame.calls.push(columns);
                let (address, table) = (place.database(connection)?, place.table(connection)?);
                Ok((false, format!("write_table({}, {address}, {table}, \"{mode}\")", self.assign(sink, frame).start)))
            }
            _ => refuse("reach an SQLite file"),
        }
    }

    fn finish(self) -> Result<String> {
        let (mut defaults, mut computed, mut built_in) = (vec![], vec![], vec![]);
        for (name, parameter) in self.job.flow.parameters.iter().filter(|(_, parameter)| !parameter.is_secret()) {
            let (Some(argument), key) = (&self.compiled.parameters[name].1, text(name)) else {
                defaults.push(format!("{}: None", text(name)));
                continue;
            };
            let is_given =
                self.job.arguments.contains_key(name) || parameter.default.is_some() || argument.is_inlined();
            let value = Printer::new(&argument.value).to_text(0).filter(|_| is_given);
            defaults.push(format!("{key}: {}", value.map_or("None".into(), |value| text(&value))));
            built_in.extend(argument.is_inlined().then(|| key.clone()));
            if let Some(expression) = parameter.expression.as_ref().filter(|_| !is_given) {
                let (columns, started) = (Fields::default(), StartTime(self.lowering.started));
                let mut scope = Scope::new(&columns, &self.compiled.parameters);
                scope.lineage = &started;
                let value = scope.expression(expression)?;
                let value = self.lowering.column(&value).and_then(|code| conversions::as_text(&code, &value.ty));
                let value = value.map_err(|error| error.prefixed(format!("parameter {name}")))?;
                computed.push(format!("if parameters[{key}] is None:\n    parameters[{key}] = value_of({value})"));
            }
        }
        let body = [computed, self.statements].concat().join("\n\n");
        let folder = std::path::absolute(Path::new(&self.job.folder).join(".")).unwrap_or_default();
        let settings = [
            format!("folder = {}", text(&folder.to_string_lossy())),
            listed("parameters = {", &defaults, "}"),
            listed("built_in = [", &built_in, "]"),
        ];
        let head = format!(
            "\"\"\"A Flowmill flow for Spark 4. It runs under python or spark-submit.\"\"\"\n\n{IMPORTS}\n\n{}\n\n{}",
            settings.join("\n"),
            OPENING.trim_end()
        );
        Ok([vec![head.as_str()], python::helpers_for(&body), vec![&body]].concat().join("\n\n\n") + "\n")
    }
}

/// Whether a sort node has a say in the order of some rows.
fn is_sorted(compiled: &CompiledFlow, rows: RelationId) -> bool {
    let relations = &compiled.plan;
    std::iter::successors(Some(&relations[rows]), |relation| Some(&relations[*relation.inputs.first()?]))
        .any(|it| matches!(it.operator, Operator::Sort(_)))
}
