//! What each node did in a run.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use indicatif::HumanCount;
use serde::Serialize;

use super::execute::Execution;
use super::{Checked, CheckedNode};
use crate::plan::RelationId;
use crate::tally::{Findings, Tally};
use crate::words;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub nodes: Vec<NodeReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NodeReport {
    pub name: String,
    /// `None` for a source.
    pub rows_in: Option<u64>,
    /// `None` for a node that did not run.
    pub rows_out: Option<u64>,
    #[serde(flatten)]
    pub findings: Findings,
    pub files: Vec<PathBuf>,
}

impl Report {
    pub(super) fn new(checked: &Checked, execution: &Execution) -> Self {
        let count = |rows: &RelationId| execution.counts.get(rows).map(|count| count.load(Ordering::Relaxed));
        let node = |(name, node): (&String, &CheckedNode)| {
            let tally = execution.tallies.get(name).cloned().unwrap_or_else(Tally::default);
            tally.add_notes(&node.findings);
            let rows_out = node.built.outputs.first().and_then(|(_, rows)| count(rows));
            NodeReport {
                name: name.clone(),
                rows_in: node.inputs.first().and_then(count),
                rows_out,
                findings: tally.findings(),
                files: vec![],
            }
        };
        Self { nodes: checked.nodes.iter().map(node).collect() }
    }

    pub fn node(&self, name: &str) -> Option<&NodeReport> {
        self.nodes.iter().find(|node| node.name == name)
    }
}

impl NodeReport {
    /// "3 in, 16 out, 1 had no topping"
    pub fn account(&self) -> Option<String> {
        let mut parts =
            vec![format!("{} in", HumanCount(self.rows_in?)), format!("{} out", HumanCount(self.rows_out?))];
        parts.extend(
            self.findings
                .without_elements
                .iter()
                .map(|(array, count)| format!("{} had no {array}", HumanCount(*count))),
        );
        Some(parts.join(", "))
    }

    pub fn summary(&self) -> String {
        let Some(rows) = self.rows_out.map(|rows| words::counted(rows, "row")) else {
            return "not run: it leads to no sink".into();
        };
        match self.files.as_slice() {
            [] => self.account().unwrap_or(format!("{rows} read")),
            [file] => {
                let here = std::env::current_dir().unwrap_or_default();
                format!("{rows} written to {}", file.strip_prefix(here).unwrap_or(file).display())
            }
            files => format!("{rows} written to {}", words::counted(files.len() as u64, "file")),
        }
    }

    /// Everything about this node that was not just as the input had it.
    pub fn remarks(&self) -> Vec<String> {
        let Findings { rejected, conversions_to_null, .. } = self.findings;
        let rejected = (rejected > 0).then(|| format!("{} rejected", words::counted(rejected, "record")));
        let nulls = (conversions_to_null > 0)
            .then(|| format!("{} gave null", words::counted(conversions_to_null, "conversion")));
        rejected.into_iter().chain(nulls).chain(self.findings.notes().map(|(_, note)| note.to_owned())).collect()
    }
}
