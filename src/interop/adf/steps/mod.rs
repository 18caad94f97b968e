//! Pairs each of ADF's steps with the kind of node that means the same, and imports and exports it.

mod api;
mod call;
mod clean;
mod columns;
mod files;
mod flowlets;
mod groups;
mod nested;
mod rows;
mod sink;
mod source;
mod storage;
mod streams;
mod tables;

pub(super) use storage::{path_below_flow, to_template};

use super::export::{Exporter, cannot};
use super::import::Importer;
use super::script::clause;
use crate::diagnostics::{Error, Result};
use crate::formats::OnError;
use crate::nodes::kinds::unsupported::{self, UnsupportedConfig};
use crate::nodes::{self, Kind, Setting};

pub struct Step {
    pub verb: &'static str,
    pub kind: &'static Kind,
    /// Sets the node's settings. Returns `None` if the kind cannot carry out the statement.
    pub read: fn(&mut Importer) -> Option<()>,
    write: fn(&mut Exporter) -> Result<()>,
}

const fn step(
    verb: &'static str,
    kind: &'static Kind,
    read: fn(&mut Importer) -> Option<()>,
    write: fn(&mut Exporter) -> Result<()>,
) -> Step {
    Step { verb, kind, read, write }
}

pub fn all() -> impl Iterator<Item = &'static Step> {
    [
        source::STEPS,
        nested::STEPS,
        columns::STEPS,
        groups::STEPS,
        rows::STEPS,
        streams::STEPS,
        sink::STEPS,
        flowlets::STEPS,
        call::STEPS,
    ]
    .into_iter()
    .flatten()
}

/// Adds the statements of the exporter's node.
pub fn write(exporter: &mut Exporter) -> Result<()> {
    let node = exporter.node;
    if let Some(error) = nodes::kind(&node.kind)?.check_settings(node).into_iter().next() {
        return Err(error);
    }
    if unsupported::KIND.matches(node) {
        return write_unsupported(exporter);
    }
    if nodes::kinds::clean::KIND.matches(node) {
        return clean::write(exporter);
    }
    let step = all().find(|step| step.kind.matches(node));
    let step = step.ok_or_else(|| Error::invalid(format!("ADF has no step like a {}", node.kind)))?;
    (step.write)(exporter)
}

fn write_unsupported(exporter: &mut Exporter) -> Result<()> {
    let UnsupportedConfig { script, outputs } = UnsupportedConfig::of(exporter.node);
    let Some((verb, arguments)) = clause(script.as_deref().unwrap_or_default().trim()) else {
        return Err(UnsupportedConfig::SCRIPT.error(Error::invalid("a step is written verb(arguments)")));
    };
    exporter.outputs = outputs.to_vec();
    exporter.add_main(verb, arguments)
}

/// ADF has no rejected port, and it makes null of a value that does not fit.
fn export_on_error(exporter: &mut Exporter, setting: &Setting, on_error: OnError) -> Result<()> {
    match on_error {
        OnError::Reject => return Err(cannot(setting, "send bad records to a port of their own")),
        OnError::Fail => exporter.warn("in ADF, a value that does not fit becomes null and the run goes on"),
        OnError::Null => {}
    }
    Ok(())
}
