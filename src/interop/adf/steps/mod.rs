//! Each of ADF's steps beside the kind of node that means the same, with the way in and the way out.

mod api;
mod columns;
mod files;
mod groups;
mod nested;
mod rows;
mod sink;
mod source;
mod storage;
mod streams;
mod tables;

use super::export::{Exporter, cannot};
use super::import::Importer;
use super::script::clause;
use crate::diagnostics::{Error, Result};
use crate::formats::OnError;
use crate::nodes;
use crate::nodes::Setting;

pub struct Step {
    pub verb: &'static str,
    pub kind: &'static str,
    /// `None` where the statement is not one that the kind can carry out.
    pub read: fn(&mut Importer) -> Option<()>,
    write: fn(&mut Exporter) -> Result<()>,
}

const fn step(
    verb: &'static str,
    kind: &'static str,
    read: fn(&mut Importer) -> Option<()>,
    write: fn(&mut Exporter) -> Result<()>,
) -> Step {
    Step { verb, kind, read, write }
}

pub fn all() -> impl Iterator<Item = &'static Step> {
    [source::STEPS, nested::STEPS, columns::STEPS, groups::STEPS, rows::STEPS, streams::STEPS, sink::STEPS]
        .into_iter()
        .flatten()
}

pub fn write(writing: &mut Exporter) -> Result<()> {
    let kind = nodes::kind(&writing.node.kind)?;
    kind.check_settings(writing.node).into_iter().next().map_or(Ok(()), Err)?;
    match all().find(|step| step.kind == kind.name) {
        Some(step) => (step.write)(writing),
        None if kind.name == "unsupported" => {
            let unreadable = || Error::invalid("a step is written verb(arguments)").in_setting("script");
            let (verb, arguments) = clause(writing.text("script").unwrap_or_default().trim()).ok_or_else(unreadable)?;
            writing.outputs = writing.lines("outputs").into_iter().map(str::to_owned).collect();
            writing.main(verb, arguments)
        }
        None => Err(Error::invalid(format!("ADF has no step like a {}", kind.name))),
    }
}

/// ADF has no rejected port, and it makes null of a value that does not fit.
fn export_on_error(exporter: &mut Exporter, setting: &Setting, on_error: OnError) -> Result<()> {
    match on_error {
        OnError::Reject => return Err(cannot(setting, "send bad records to a port of their own")),
        OnError::Fail => exporter.remark("in ADF, a value that does not fit becomes null and the run goes on"),
        OnError::Null => {}
    }
    Ok(())
}
