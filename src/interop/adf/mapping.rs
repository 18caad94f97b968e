//! `mapColumn(…)`, which only renames. Whatever a mapping computes goes into a derive before it.

use std::collections::HashSet;

use super::export::Exporter;
use super::import::Importer;
use super::printer::ExprPrinter;
use super::script::call;
use crate::diagnostics::{Error, Result, messages};
use crate::expr::MappedColumn;
use crate::expr::syntax::{AstKind, Line, parser};
use crate::nodes::kinds::select::DuplicatesConfig;
use crate::nodes::{LineList, TypedSetting};
use crate::plan::Operator;
use crate::value::{quote_name, quote_path};

/// The rule that keeps every column.
pub const EVERYTHING: &str = "each(match(true()))";
const SKIP_INPUTS: &str = "skipDuplicateMapInputs";
const SKIP_OUTPUTS: &str = "skipDuplicateMapOutputs";

/// Imports the mapping into the setting `columns`, and its options into those of [`DuplicatesConfig`].
pub fn read(importer: &mut Importer, columns: &TypedSetting<LineList>) {
    let lines = importer.arguments.take_clause("mapColumn");
    importer.set(columns, lines);
    importer.take_flag(SKIP_INPUTS, &DuplicatesConfig::SKIP_INPUTS);
    importer.take_flag(SKIP_OUTPUTS, &DuplicatesConfig::SKIP_OUTPUTS);
}

/// Whether a line computes nothing, so that it can stand in `mapColumn`.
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

/// `name = value`, or just the name where the two are the same.
pub fn assignment(name: &str, value: &str) -> String {
    if quote_name(name) == value { value.to_owned() } else { format!("{} = {value}", quote_name(name)) }
}

/// Gives `_2` to the later of two lines with one name, as the engine does.
pub fn with_unique_names(lines: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let renamed = |line: &String| {
        let Ok(Line::Column { name, value, .. }) = parser::line(line) else { return line.clone() };
        let free = messages::unused_name(&name, |name| taken.contains(name));
        taken.insert(free.clone());
        if free == name { line.clone() } else { assignment(&free, &line[value.span.start..]) }
    };
    lines.iter().map(renamed).collect()
}

/// The lines to export for `columns`. If any line computes, each rule is replaced by the columns that it stands for.
pub fn lines(columns: &LineList, duplicates: &DuplicatesConfig, printer: &ExprPrinter) -> Result<Vec<String>> {
    let keeps_rules = columns.iter().all(|line| only_renames(line));
    let mut lines = vec![];
    for line in columns.iter() {
        if keeps_rules || !matches!(parser::line(line), Ok(Line::Rule(_))) {
            lines.push(line.clone());
            continue;
        }
        let as_line = |column: MappedColumn| Some(assignment(&column.name, &quote_path(&column.value.as_path()?)));
        let expanded: Option<Vec<String>> = printer.expand(line).and_then(|all| all.into_iter().map(as_line).collect());
        let Some(expanded) = expanded else {
            let error = Error::invalid("ADF cannot compute in a rule here").with_hint("Move it to a derive");
            return Err(columns.error(error.in_line(line)));
        };
        lines.extend(expanded);
    }
    Ok(if duplicates.skip_outputs { lines } else { with_unique_names(&lines) })
}

/// A line for every column of the node's output, with its path in `printer`'s rows. `None` if they are not all known.
pub fn in_full(exporter: &Exporter, printer: &ExprPrinter) -> Option<Result<Vec<String>>> {
    let rows = exporter.compiled_node()?.plan.outputs.first()?.1;
    let input = printer.columns()?;
    if input.open || input.is_empty() {
        return None;
    }
    let relation = &exporter.compiled.plan[rows];
    let paths: Vec<(&str, Vec<String>)> = match &relation.operator {
        Operator::Project(values) if *relation.node == exporter.node.name => {
            let visible = values.iter().take(relation.columns.len());
            visible.map(|(name, value)| Some((name.as_str(), value.as_path()?))).collect::<Option<_>>()?
        }
        _ => input.names().map(|name| (name, vec![name.to_owned()])).collect(),
    };
    Some(paths.into_iter().map(|(name, path)| Ok(assignment(name, &printer.path(&path)?))).collect())
}

/// Prints `lines` as pure renames, after adding a derive for the columns that they compute. `taken` are the names in
/// that derive's input.
pub fn renames(
    exporter: &mut Exporter,
    lines: &[String],
    printer: &ExprPrinter,
    mut taken: Vec<String>,
) -> Result<Vec<String>> {
    let mut computed = vec![];
    let mut renames = vec![];
    for line in lines {
        let printed = printer.line(line)?;
        match parser::line(&printed) {
            Ok(Line::Column { name, value, .. }) if !only_renames(&printed) => {
                let free =
                    messages::unused_name(&name, |name| taken.iter().any(|other| other.eq_ignore_ascii_case(name)));
                computed.push(assignment(&free, &printed[value.span]));
                renames.push(assignment(&name, &quote_name(&free)));
                taken.push(free);
            }
            _ => renames.push(printed),
        }
    }
    if !computed.is_empty() {
        exporter.add_helper("derive", computed);
    }
    Ok(renames)
}

/// Prints a mapping of the node's input. `None` stands for every column, whichever those are. With `lists_duplicates`,
/// an empty mapping becomes a full list if two columns would have the same name in ADF.
pub fn of_input(
    exporter: &mut Exporter,
    columns: &LineList,
    duplicates: &DuplicatesConfig,
    lists_duplicates: bool,
) -> Result<Option<Vec<String>>> {
    let printer = exporter.input_printer(0);
    if !columns.is_empty() {
        let lines = lines(columns, duplicates, &printer)?;
        return renames(exporter, &lines, &printer, printer.names()).map(Some).map_err(|error| columns.error(error));
    }
    // A list of today's columns would leave out those of later data, so it is made only when it is needed.
    if lists_duplicates && printer.has_duplicate_names() { in_full(exporter, &printer).transpose() } else { Ok(None) }
}

/// The `mapColumn` clause, if there are lines, and the options for duplicates.
pub fn arguments(duplicates: &DuplicatesConfig, lines: Option<Vec<String>>) -> Vec<String> {
    let DuplicatesConfig { skip_inputs, skip_outputs } = duplicates;
    let mut arguments: Vec<String> = lines.iter().map(|lines| call("mapColumn", lines)).collect();
    arguments.extend([format!("{SKIP_INPUTS}: {skip_inputs}"), format!("{SKIP_OUTPUTS}: {skip_outputs}")]);
    arguments
}

/// The arguments of a mapping that the export adds, which skips nothing.
pub fn plain(lines: &[String]) -> Vec<String> {
    arguments(&DuplicatesConfig { skip_inputs: false, skip_outputs: false }, Some(lines.to_vec()))
}
