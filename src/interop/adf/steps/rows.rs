//! The steps that keep, order or mark rows.

use super::{Step, step};
use crate::diagnostics::Result;
use crate::interop::adf::arguments::{MISSING, flag};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::names::identifier;
use crate::interop::adf::printer::verbatim;
use crate::interop::adf::script::{call, clause};
use crate::nodes::common::sort_keys;
use crate::nodes::kinds::alter_row::AlterRowConfig;
use crate::nodes::kinds::assert::{AssertConfig, OnFailure};
use crate::nodes::kinds::filter::FilterConfig;
use crate::nodes::kinds::sort::SortConfig;
use crate::nodes::{LineList, TypedSetting, kinds};
use crate::value::quote_text;

pub const STEPS: &[Step] = &[
    step("filter", &kinds::filter::KIND, read_filter, write_filter),
    step("sort", &kinds::sort::KIND, read_sort, write_sort),
    step("alterRow", &kinds::alter_row::KIND, read_alter_row, write_alter_row),
    step("assert", &kinds::assert::KIND, read_assert, write_assert),
];

pub(super) fn read_condition(importer: &mut Importer, setting: &TypedSetting<Option<String>>) {
    let mut lines = importer.arguments.take_lines().into_iter();
    importer.set(setting, lines.next().filter(|condition| condition != MISSING));
    // There is only one condition, so further lines go back to be named in the error.
    importer.arguments.0.extend(lines);
}

fn read_filter(importer: &mut Importer) -> Option<()> {
    read_condition(importer, &FilterConfig::CONDITION);
    Some(())
}

fn write_filter(exporter: &mut Exporter) -> Result<()> {
    let FilterConfig { condition } = FilterConfig::of(exporter.node);
    exporter.add_main("filter", vec![exporter.print_expression(&FilterConfig::CONDITION, condition.as_deref())?])
}

pub(super) fn read_order(importer: &mut Importer, setting: &TypedSetting<LineList>) {
    let keys = importer.arguments.take_calls(&["asc", "desc"]);
    importer.set(setting, keys);
}

/// Prints sort keys on the input at this index, each with its direction and the position of nulls written out.
pub(super) fn write_order(exporter: &Exporter, order: &LineList, input: usize) -> Result<Vec<String>> {
    let print = |line: &String| {
        let Ok(key) = sort_keys::parse(line) else { return Ok(verbatim(line)) };
        let nulls_first = key.nulls_first.and_then(|nulls| flag(&line[nulls.span])).unwrap_or(false);
        let value = exporter.input_printer(input).part(line, &key.value).map_err(|error| order.error(error))?;
        Ok(format!("{}({value}, {nulls_first})", if key.descending { "desc" } else { "asc" }))
    };
    order.iter().map(print).collect()
}

fn read_sort(importer: &mut Importer) -> Option<()> {
    read_order(importer, &SortConfig::ORDER);
    importer.take_flag("caseInsensitive", &SortConfig::IGNORE_CASE);
    Some(())
}

fn write_sort(exporter: &mut Exporter) -> Result<()> {
    let SortConfig { order, ignore_case } = SortConfig::of(exporter.node);
    let mut arguments = write_order(exporter, &order, 0)?;
    if ignore_case {
        arguments.push("caseInsensitive: true".into());
    }
    exporter.add_main("sort", arguments)
}

fn read_alter_row(importer: &mut Importer) -> Option<()> {
    let rules = importer.arguments.take_lines();
    importer.set(&AlterRowConfig::RULES, rules);
    Some(())
}

fn write_alter_row(exporter: &mut Exporter) -> Result<()> {
    let AlterRowConfig { rules } = AlterRowConfig::of(exporter.node);
    let arguments: Result<Vec<_>> = rules.iter().map(|rule| exporter.input_printer(0).expression(rule)).collect();
    exporter.add_main("alterRow", arguments.map_err(|error| rules.error(error))?)
}

fn read_assert(importer: &mut Importer) -> Option<()> {
    if importer.arguments.take("abort", flag) == Some(true) {
        importer.set(&AssertConfig::ON_FAILURE, OnFailure::Fail);
    }
    let rules = importer.arguments.take_lines();
    importer.set(&AssertConfig::RULES, rules);
    Some(())
}

fn write_assert(exporter: &mut Exporter) -> Result<()> {
    let AssertConfig { rules, on_failure } = AssertConfig::of(exporter.node);
    let mut arguments = Vec::new();
    for (index, line) in rules.iter().enumerate() {
        arguments.push(expectation(exporter, index, line).map_err(|error| rules.error(error))?);
    }
    if on_failure == OnFailure::Fail {
        arguments.push("abort: true".into());
    }
    exporter.add_main("assert", arguments)
}

/// Prints one expectation. ADF needs its flag for nulls as a bare word, and an id, which is made from `index` if need be.
fn expectation(exporter: &Exporter, index: usize, line: &str) -> Result<String> {
    let Some((function, given)) = clause(line.trim()).filter(|(_, given)| !given.is_empty()) else {
        return Ok(verbatim(line));
    };
    let is_null = |argument: &str| argument == "null" || argument == "null()";
    let printer =
        if function.eq_ignore_ascii_case("expectExists") { exporter.join_printer() } else { exporter.input_printer(0) };
    let nulls_pass = given.get(1).and_then(|argument| flag(argument)).unwrap_or(false);
    let id = match given.get(2) {
        Some(id) if !is_null(id) => id.clone(),
        _ => quote_text(&format!("{}{}", identifier(&exporter.node.name), index + 1)),
    };
    let mut arguments = vec![printer.expression(&given[0])?, nulls_pass.to_string(), id];
    for argument in given.iter().skip(3) {
        arguments.push(if is_null(argument) {
            "null".into()
        } else {
            exporter.input_printer(0).expression(argument)?
        });
    }
    Ok(call(function, &arguments))
}
