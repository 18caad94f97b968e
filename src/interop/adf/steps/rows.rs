//! The steps that keep, order or mark rows.

use super::{Step, step};
use crate::diagnostics::Result;
use crate::interop::adf::arguments::{MISSING, flag};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::names::identifier;
use crate::interop::adf::printer::verbatim;
use crate::interop::adf::script::{call, clause, quoted};
use crate::nodes::common::sort_keys;
use crate::plan;

pub const STEPS: &[Step] = &[
    step("filter", "filter", read_condition, |writing| writing.main("filter", vec![writing.expression("condition")?])),
    step("sort", "sort", read_sort, write_sort),
    step("alterRow", "alter_row", read_rules, write_alter_row),
    step("assert", "assert", read_assert, write_assert),
];

pub fn read_condition(reading: &mut Importer) -> Option<()> {
    let mut lines = reading.arguments.take_lines().into_iter();
    reading.set("condition", lines.next().filter(|condition| condition != MISSING));
    // There is only one condition, so further lines go back to be named in the error.
    reading.arguments.0.extend(lines);
    Some(())
}

pub fn read_order(reading: &mut Importer) {
    let keys = reading.arguments.take_calls(&["asc", "desc"]);
    reading.set("order", keys);
}

pub fn write_order(writing: &Exporter, input: usize) -> Result<Vec<String>> {
    let key = |line: &str| {
        let Ok(sort_keys::ParsedSortKey { value, descending: descends, nulls_first: nulls }) = sort_keys::parse(line)
        else {
            return Ok(verbatim(line));
        };
        let nulls_first = nulls.and_then(|nulls| flag(&line[nulls.span])).unwrap_or(false);
        let value = writing.on_input(input).part(line, &value).map_err(|error| error.in_setting("order"))?;
        Ok(format!("{}({value}, {nulls_first})", if descends { "desc" } else { "asc" }))
    };
    writing.lines("order").into_iter().map(key).collect()
}

fn read_sort(reading: &mut Importer) -> Option<()> {
    read_order(reading);
    reading.flag("caseInsensitive", "ignore_case");
    Some(())
}

fn write_sort(writing: &mut Exporter) -> Result<()> {
    let ignores_case = writing.is_on("ignore_case").then(|| "caseInsensitive: true".to_owned());
    writing.main("sort", write_order(writing, 0)?.into_iter().chain(ignores_case).collect())
}

fn read_rules(reading: &mut Importer) -> Option<()> {
    let rules = reading.arguments.take_lines();
    reading.set("rules", rules);
    Some(())
}

fn write_alter_row(writing: &mut Exporter) -> Result<()> {
    let rules = writing.lines("rules").into_iter().map(|rule| writing.on_input(0).expression(rule));
    writing.main("alterRow", rules.collect::<Result<_>>().map_err(|error| error.in_setting("rules"))?)
}

fn read_assert(reading: &mut Importer) -> Option<()> {
    let aborts = reading.arguments.take("abort", flag) == Some(true);
    reading.set("on_failure", aborts.then_some("fail"));
    read_rules(reading)
}

/// ADF wants each expectation's flag as a bare word, and an id.
fn write_assert(writing: &mut Exporter) -> Result<()> {
    let joined = writing
        .relations()
        .find(|(_, relation)| matches!(relation.operator, plan::Operator::Join(_)))
        .map(|(rows, _)| rows);
    let expectation = |(place, line): (usize, &str)| {
        let Some((kind, given)) = clause(line.trim()).filter(|(_, given)| !given.is_empty()) else {
            return Ok(verbatim(line));
        };
        let subject = if kind.eq_ignore_ascii_case("expectExists") { writing.on(joined) } else { writing.on_input(0) };
        let is_set = |given: &&String| !["null", "null()"].contains(&given.as_str());
        let id = given
            .get(2)
            .filter(is_set)
            .cloned()
            .unwrap_or_else(|| quoted(&format!("{}{}", identifier(&writing.node.name), place + 1)));
        let ignores_nulls = given.get(1).and_then(|given| flag(given)).unwrap_or(false);
        let rest = given
            .iter()
            .skip(3)
            .map(|text| if is_set(&text) { writing.on_input(0).expression(text) } else { Ok("null".into()) });
        let arguments = [subject.expression(&given[0]), Ok(ignores_nulls.to_string()), Ok(id)].into_iter().chain(rest);
        Ok(call(kind, &arguments.collect::<Result<Vec<_>>>().map_err(|error| error.in_setting("rules"))?))
    };
    let mut arguments = writing.lines("rules").into_iter().enumerate().map(expectation).collect::<Result<Vec<_>>>()?;
    arguments.extend((writing.text("on_failure") == Some("fail")).then(|| "abort: true".into()));
    writing.main("assert", arguments)
}
