//! The steps that add, change or drop columns, a row at a time.

use super::{Step, on_error, step};
use crate::diagnostics::Result;
use crate::expr::syntax::{Line, parser};
use crate::interop::adf::arguments::{flag, whole};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping::{self, EVERYTHING};
use crate::interop::adf::printer::verbatim;
use crate::interop::adf::script::call;
use crate::value::{Type, quote_name};

pub const STEPS: &[Step] = &[
    step("select", "select", read_select, write_select),
    step("derive", "derive", read_derive, |writing| writing.main("derive", writing.spelled("columns")?)),
    step("cast", "cast", read_cast, write_cast),
    step("keyGenerate", "surrogate_key", read_key, write_key),
];

fn read_select(reading: &mut Importer) -> Option<()> {
    mapping::read(reading);
    Some(())
}

fn write_select(writing: &mut Exporter) -> Result<()> {
    let lines = mapping::of_input(writing, true)?.unwrap_or_else(|| vec![EVERYTHING.into()]);
    writing.main("select", mapping::arguments(writing, Some(lines)))
}

/// ADF declares locals after the lines that read them.
fn read_derive(reading: &mut Importer) -> Option<()> {
    let mut lines = reading.arguments.take_lines();
    lines.sort_by_cached_key(|line| !matches!(parser::line(line), Ok(Line::Local { .. })));
    reading.set("columns", lines);
    Some(())
}

/// A cast here always marks the rows that fail, which shows where a later step reads the marks.
fn read_cast(reading: &mut Importer) -> Option<()> {
    let reads_marks = |argument: &String| {
        ["iserror", "haserror", "asserterrormessages"].iter().any(|name| argument.to_lowercase().contains(name))
    };
    let are_marks_read = reading.script.statements.iter().flat_map(|it| &it.arguments).any(reads_marks);
    if reading.given("errors") != Some("false") || !are_marks_read {
        reading.option("errors", flag);
    }
    let columns = reading.arguments.take_clause("output");
    reading.set("columns", columns);
    reading.set("on_error", "null");
    Some(())
}

fn write_cast(writing: &mut Exporter) -> Result<()> {
    on_error(writing)?;
    let has_locale = |line: &&str| parser::formatted_declaration(line).is_ok_and(|(.., format)| format.len() > 1);
    writing.refuse(
        "columns",
        writing.lines("columns").iter().any(has_locale),
        "cast with a locale or a zone. Convert in a derive",
    )?;
    let spelling = writing.on_input(0);
    for (name, ty, format) in writing.lines("columns").into_iter().flat_map(parser::formatted_declaration) {
        let Some((name, from)) = spelling.columns().and_then(|columns| columns.find(&name).ok()?) else { continue };
        spelling.path(&[name.to_owned()]).map_err(|error| error.in_setting("columns"))?;
        let lacks_pattern = ty == Type::Timestamp && *from == Type::String && format.is_empty();
        let what = format!("read {name} as a timestamp as Flowmill does, unless it is given a pattern");
        writing.refuse("columns", lacks_pattern && !writing.is_imported(), &what)?;
    }
    let columns: Vec<String> = writing.lines("columns").into_iter().map(verbatim).collect();
    writing.main("cast", vec![call("output", &columns), "errors: true".into()])
}

/// Sets `column` from `output(name as long)`.
pub fn read_new_column(reading: &mut Importer) -> Option<()> {
    let [declared] = <[String; 1]>::try_from(reading.arguments.take_clause("output")?).ok()?;
    reading.set("column", parser::declaration(&declared).ok()?.0);
    Some(())
}

pub fn new_column(writing: &Exporter) -> String {
    let wanted = writing.text("column").unwrap_or(if writing.node.kind == "rank" { "rank" } else { "key" });
    let name = writing.on_input(0).columns().map_or(wanted.to_owned(), |columns| columns.unused_name(wanted));
    format!("output({} as long)", quote_name(&name))
}

fn read_key(reading: &mut Importer) -> Option<()> {
    read_new_column(reading)?;
    for (option, key) in [("startAt", "start"), ("stepValue", "step")] {
        let number = reading.arguments.take(option, whole);
        reading.set(key, number.filter(|number| *number != 1));
    }
    Some(())
}

fn write_key(writing: &mut Exporter) -> Result<()> {
    let [start, step] = ["start", "step"].map(|key| writing.integer(key).unwrap_or(1));
    writing.main("keyGenerate", vec![new_column(writing), format!("startAt: {start}L"), format!("stepValue: {step}L")])
}
