//! `mapColumn(…)`, which only renames. Whatever a mapping computes goes into a derive before it.

use std::collections::HashSet;

use super::export::Exporter;
use super::import::Importer;
use super::printer::ExprPrinter;
use super::script::call;
use crate::diagnostics::{Error, Result, messages};
use crate::expr::syntax::{AstKind, Line, parser};
use crate::nodes::kinds::select::DuplicatesConfig;
use crate::value::{quote_name, quote_path};

pub const EVERYTHING: &str = "each(match(true()))";
const FLAGS: [(&str, &str); 2] =
    [("skipDuplicateMapInputs", "skip_duplicate_inputs"), ("skipDuplicateMapOutputs", "skip_duplicate_outputs")];

pub fn read(reading: &mut Importer) {
    let columns = reading.arguments.take_clause("mapColumn");
    reading.set("columns", columns);
    reading.take_flag(FLAGS[0].0, &DuplicatesConfig::SKIP_INPUTS);
    reading.take_flag(FLAGS[1].0, &DuplicatesConfig::SKIP_OUTPUTS);
}

pub fn only_renames(line: &str) -> bool {
    match parser::line(line) {
        Ok(Line::Column { value, .. }) => value
            .find(&|part| !matches!(part.kind, AstKind::Name(_) | AstKind::Field(..) | AstKind::Qualified { .. }))
            .is_none(),
        Ok(Line::Rule(rule)) => {
            rule.depth == 1 && rule.outputs.iter().all(|output| matches!(output.value.kind, AstKind::Matched))
        }
        _ => true,
    }
}

pub fn assignment(name: &str, value: &str) -> String {
    if quote_name(name) == value { value.to_owned() } else { format!("{} = {value}", quote_name(name)) }
}

/// Gives `_2` to the later of two lines with one name, as the engine does.
pub fn with_own_names(lines: &[&str]) -> Vec<String> {
    let mut taken = HashSet::new();
    let own = |line: &&str| match parser::line(line) {
        Ok(Line::Column { name, value, .. }) => {
            let free = messages::unused_name(&name, |name| taken.contains(name));
            taken.insert(free.clone());
            if free == name { (*line).to_owned() } else { assignment(&free, &line[value.span.start..]) }
        }
        _ => (*line).to_owned(),
    };
    lines.iter().map(own).collect()
}

/// The node's `columns`. Beside a computed line, a rule is replaced by the columns that it stands for.
pub fn lines(writing: &Exporter, spelling: &ExprPrinter) -> Result<Vec<String>> {
    let mut lines = vec![];
    let (written, keeps_rules) = (writing.lines("columns"), writing.lines("columns").into_iter().all(only_renames));
    for line in written {
        if keeps_rules || !matches!(parser::line(line), Ok(Line::Rule(_))) {
            lines.push(line.to_owned());
            continue;
        }
        let plain =
            |column: crate::expr::MappedColumn| Some(assignment(&column.name, &quote_path(&column.value.as_path()?)));
        let expanded =
            spelling.expand(line).and_then(|columns| columns.into_iter().map(plain).collect::<Option<Vec<_>>>());
        let refusal = || {
            Error::invalid("ADF cannot compute in a rule here. Move it to a derive").in_line(line).in_setting("columns")
        };
        lines.extend(expanded.ok_or_else(refusal)?);
    }
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    Ok(if writing.is_on(FLAGS[1].1) { lines.into_iter().map(str::to_owned).collect() } else { with_own_names(&lines) })
}

/// Every column that the node gives, by the path that it has in `spelling`'s rows.
pub fn in_full(writing: &Exporter, spelling: &ExprPrinter) -> Option<Result<Vec<String>>> {
    let (rows, given) = (writing.checked_node()?.plan.outputs.first()?.1, spelling.columns()?);
    let relation = &writing.compiled.plan[rows];
    let paths: Vec<(&str, Vec<String>)> = match &relation.operator {
        _ if given.open || given.is_empty() => return None,
        crate::plan::Operator::Project(values) if *relation.node == writing.node.name => {
            let shown = values.iter().take(relation.columns.len());
            shown.map(|(name, value)| Some((name.as_str(), value.as_path()?))).collect::<Option<_>>()?
        }
        _ => given.names().map(|name| (name, vec![name.to_owned()])).collect(),
    };
    Some(paths.into_iter().map(|(name, path)| Ok(assignment(name, &spelling.path(&path)?))).collect())
}

/// Spells `lines`, and writes the derive that their computed columns need. `taken` are the names in its input.
pub fn renames(
    writing: &mut Exporter,
    lines: &[String],
    spelling: &ExprPrinter,
    mut taken: Vec<String>,
) -> Result<Vec<String>> {
    let (mut computed, mut renames) = (vec![], vec![]);
    for line in lines {
        let spelled = spelling.line(line).map_err(|error| error.in_setting("columns"))?;
        match parser::line(&spelled) {
            Ok(Line::Column { name, value, .. }) if !only_renames(&spelled) => {
                let free =
                    messages::unused_name(&name, |name| taken.iter().any(|other| other.eq_ignore_ascii_case(name)));
                computed.push(assignment(&free, &spelled[value.span]));
                renames.push(assignment(&name, &quote_name(&free)));
                taken.push(free);
            }
            _ => renames.push(spelled),
        }
    }
    if !computed.is_empty() {
        writing.helper("derive", computed);
    }
    Ok(renames)
}

/// The node's mapping of its input. `None` is every column, whichever those are.
pub fn of_input(writing: &mut Exporter, spells_out: bool) -> Result<Option<Vec<String>>> {
    let spelling = writing.on_input(0);
    if writing.lines("columns").is_empty() {
        // A list of today's columns would leave out those of later data, so it is made only to tell twins apart.
        return if spells_out && spelling.has_twins() { in_full(writing, &spelling).transpose() } else { Ok(None) };
    }
    renames(writing, &lines(writing, &spelling)?, &spelling, spelling.names()).map(Some)
}

pub fn arguments(writing: &Exporter, lines: Option<Vec<String>>) -> Vec<String> {
    let flags = FLAGS.iter().map(|(option, key)| format!("{option}: {}", writing.is_on(key)));
    lines.map(|lines| call("mapColumn", &lines)).into_iter().chain(flags).collect()
}

/// The arguments of a mapping that an export adds, as they would be written for a node.
pub fn plain(lines: &[String]) -> Vec<String> {
    [call("mapColumn", lines)].into_iter().chain(FLAGS.map(|(option, _)| format!("{option}: false"))).collect()
}
