//! What each node did in a run.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use indicatif::HumanCount;
use serde::Serialize;

use super::exec::Execution;
use crate::compile::{CompiledFlow, CompiledNode};
use crate::diagnostics::messages;
use crate::diagnostics::stats::{NodeStats, NullCause, StatsCollector};
use crate::plan::RelationId;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub nodes: Vec<NodeReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NodeReport {
    pub name: String,
    /// Of all its inputs. `None` for a source.
    pub rows_in: Option<u64>,
    #[serde(skip)]
    rows_of_each_input: Vec<u64>,
    /// `None` for a node that did not run.
    pub rows_out: Option<u64>,
    #[serde(flatten)]
    pub stats: NodeStats,
    pub files: Vec<PathBuf>,
    /// The table or the object that a sink wrote.
    pub place: Option<String>,
}

impl Report {
    pub(super) fn new(compiled: &CompiledFlow, execution: &Execution) -> Self {
        let count = |rows: &RelationId| execution.counts.get(rows).map(|count| count.load(Ordering::Relaxed));
        let node = |(name, node): (&String, &CompiledNode)| {
            let stats = execution.stats_by_node.get(name).cloned().unwrap_or_else(StatsCollector::default);
            stats.add_notes(&node.stats);
            let main = node.plan.outputs.iter().filter(|(name, _)| name.is_empty()).collect::<Vec<_>>();
            let outputs = if main.is_empty() { node.plan.outputs.iter().collect() } else { main };
            let rows_out = outputs.into_iter().filter_map(|(_, rows)| count(rows)).reduce(|a, b| a + b);
            let rows_of_each_input: Vec<u64> = node.inputs.iter().filter_map(count).collect();
            NodeReport {
                name: name.clone(),
                rows_in: rows_of_each_input.iter().copied().reduce(|a, b| a + b),
                rows_of_each_input,
                rows_out,
                stats: stats.snapshot(),
                files: vec![],
                place: None,
            }
        };
        Self { nodes: compiled.nodes.iter().map(node).collect() }
    }

    pub fn node(&self, name: &str) -> Option<&NodeReport> {
        self.nodes.iter().find(|node| node.name == name)
    }
}

impl NodeReport {
    /// "3 in, 16 out, 1 had no topping"
    pub fn account(&self) -> Option<String> {
        let inputs: Vec<String> = self.rows_of_each_input.iter().map(|rows| HumanCount(*rows).to_string()).collect();
        let mut parts = vec![
            format!("{} in", self.rows_in.map(|_| inputs.join(" and "))?),
            format!("{} out", HumanCount(self.rows_out?)),
        ];
        parts.extend(self.stats.counts.iter().map(|(what, count)| format!("{} {what}", HumanCount(*count))));
        parts.extend(
            self.stats.without_elements.iter().map(|(array, count)| format!("{} had no {array}", HumanCount(*count))),
        );
        Some(parts.join(", "))
    }

    pub fn summary(&self) -> String {
        let Some(rows) = self.rows_out.map(|rows| messages::counted(rows, "row")) else {
            return "not run: it leads to no sink".into();
        };
        match self.files.as_slice() {
            _ if let Some(place) = &self.place => {
                let counts = self.stats.counts.iter().map(|(what, count)| format!(", {} {what}", HumanCount(*count)));
                format!("{rows} written to {place}{}", counts.collect::<String>())
            }
            [] => self.account().unwrap_or(format!("{rows} read")),
            [file] => {
                let here = std::env::current_dir().unwrap_or_default();
                format!("{rows} written to {}", file.strip_prefix(here).unwrap_or(file).display())
            }
            files => format!("{rows} written to {}", messages::counted(files.len() as u64, "file")),
        }
    }

    /// Everything about this node that was not just as the input had it.
    pub fn remarks(&self) -> Vec<String> {
        let stats = &self.stats;
        let mut remarks = Vec::new();
        if stats.rejected > 0 {
            remarks.push(format!("{} rejected", messages::counted(stats.rejected, "record")));
        }
        // Readers count the conversions that gave null without naming a column.
        let mut other_conversions = stats.conversions_to_null;
        for (source, count) in &stats.nulls_made {
            remarks.push(nulls_remark(*count, source.cause, source.column.as_deref()));
            if source.cause == NullCause::Conversion {
                other_conversions -= count;
            }
        }
        if other_conversions > 0 {
            remarks.push(nulls_remark(other_conversions, NullCause::Conversion, None));
        }
        if stats.guarded_formulas > 0 {
            let count = messages::counted(stats.guarded_formulas, "text");
            remarks.push(format!("put an apostrophe before {count} that a spreadsheet would take for a formula"));
        }
        for (id, count) in &stats.failures {
            remarks.push(format!("{} failed {id}", messages::counted(*count, "row")));
        }
        remarks.extend(stats.notes().map(|(_, note)| note.to_owned()));
        remarks
    }
}

/// "2 divisions by zero gave null in share"
fn nulls_remark(count: u64, cause: NullCause, column: Option<&str>) -> String {
    let subject = match cause {
        NullCause::Conversion => messages::counted(count, "conversion"),
        NullCause::DivisionByZero => format!("{} by zero", messages::counted(count, "division")),
        NullCause::Undefined => format!("{} without a defined result", messages::counted(count, "calculation")),
    };
    match column {
        Some(column) => format!("{subject} gave null in {column}"),
        None => format!("{subject} gave null"),
    }
}
