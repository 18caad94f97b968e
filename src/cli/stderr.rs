//! What the command line says on standard error.

use std::fmt::Arguments;
use std::io::{IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::diagnostics::{Error, ErrorKind};
use crate::engine::Report;

/// Unlike `eprintln`, this does not panic when no one is listening.
pub fn say(line: Arguments) {
    _ = writeln!(std::io::stderr(), "{line}");
}

pub fn problem(problem: &Error) {
    if problem.kind == ErrorKind::Cancelled {
        return say(format_args!("Cancelled. Nothing was written"));
    }
    let mut group = Group::with_title(Level::ERROR.primary_title(problem.to_string()));
    if let Some(line) = &problem.line {
        let span = problem.span.clone().filter(|span| line.get(span.clone()).is_some()).unwrap_or(0..line.len());
        group = group.element(Snippet::source(line).annotation(AnnotationKind::Primary.span(span)));
    }
    for fix in &problem.fixes {
        group = group.element(Level::HELP.message(format!("{}: set \"{}\": {}", fix.label, fix.setting, fix.value)));
    }
    let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    say(format_args!("{}", if has_colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])));
}

pub fn remarks(report: &Report) {
    for node in &report.nodes {
        node.remarks().iter().for_each(|remark| say(format_args!("note: {}: {remark}", node.name)));
    }
}

pub fn report(report: &Report, seconds: f64) {
    let width = report.nodes.iter().map(|node| node.name.chars().count()).max().unwrap_or(0);
    for node in &report.nodes {
        say(format_args!("{:width$}  {}", node.name, node.summary()));
    }
    remarks(report);
    say(format_args!("Done in {seconds:.2} s"));
}
