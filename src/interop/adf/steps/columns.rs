//! The steps that add, change or drop columns, a row at a time.

use super::{Step, export_on_error, step};
use crate::diagnostics::Result;
use crate::expr::syntax::{Line, parser};
use crate::formats::OnError;
use crate::interop::adf::arguments::{flag, integer};
use crate::interop::adf::export::{Exporter, cannot};
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping::{self, EVERYTHING};
use crate::interop::adf::printer::verbatim;
use crate::interop::adf::script::call;
use crate::nodes::kinds::cast::CastConfig;
use crate::nodes::kinds::derive::DeriveConfig;
use crate::nodes::kinds::select::SelectConfig;
use crate::nodes::kinds::surrogate_key::SurrogateKeyConfig;
use crate::nodes::{TypedSetting, kinds};
use crate::value::{Type, quote_name};

pub const STEPS: &[Step] = &[
    step("select", &kinds::select::KIND, read_select, write_select),
    step("derive", &kinds::derive::KIND, read_derive, write_derive),
    step("cast", &kinds::cast::KIND, read_cast, write_cast),
    step("keyGenerate", &kinds::surrogate_key::KIND, read_key, write_key),
];

fn read_select(importer: &mut Importer) -> Option<()> {
    mapping::read(importer, &SelectConfig::COLUMNS);
    Some(())
}

fn write_select(exporter: &mut Exporter) -> Result<()> {
    let SelectConfig { columns, duplicates } = SelectConfig::of(exporter.node);
    let lines = mapping::of_input(exporter, &columns, &duplicates, true)?.unwrap_or_else(|| vec![EVERYTHING.into()]);
    exporter.add_main("select", mapping::arguments(&duplicates, Some(lines)))
}

/// ADF declares local variables after the lines that read them, so they are moved to the front.
fn read_derive(importer: &mut Importer) -> Option<()> {
    let mut lines = importer.arguments.take_lines();
    lines.sort_by_cached_key(|line| !matches!(parser::line(line), Ok(Line::Local { .. })));
    importer.set(&DeriveConfig::COLUMNS, lines);
    Some(())
}

fn write_derive(exporter: &mut Exporter) -> Result<()> {
    let DeriveConfig { columns } = DeriveConfig::of(exporter.node);
    exporter.add_main("derive", exporter.print_lines(&columns)?)
}

/// Flowmill's cast always marks the rows that fail. So `errors: false` is carried out only if no step reads the marks.
fn read_cast(importer: &mut Importer) -> Option<()> {
    let reads_marks = |argument: &String| {
        ["iserror", "haserror", "asserterrormessages"].iter().any(|name| argument.to_lowercase().contains(name))
    };
    let are_marks_read = importer.script.statements.iter().flat_map(|it| &it.arguments).any(reads_marks);
    if importer.given("errors") != Some("false") || !are_marks_read {
        importer.option("errors", flag);
    }
    let columns = importer.arguments.take_clause("output");
    importer.set(&CastConfig::COLUMNS, columns);
    importer.set(&CastConfig::ON_ERROR, OnError::Null);
    Some(())
}

fn write_cast(exporter: &mut Exporter) -> Result<()> {
    let CastConfig { columns, on_error } = CastConfig::of(exporter.node);
    export_on_error(exporter, &CastConfig::ON_ERROR, on_error)?;
    let declarations: Vec<_> = columns.iter().flat_map(|line| parser::formatted_declaration(line)).collect();
    if declarations.iter().any(|(.., format)| format.len() > 1) {
        return Err(cannot(&CastConfig::COLUMNS, "cast with a locale or a zone").with_hint("Convert in a derive"));
    }
    let printer = exporter.input_printer(0);
    for (name, ty, format) in declarations {
        let Some((name, from)) = printer.columns().and_then(|columns| columns.find(&name).ok()?) else { continue };
        printer.path(&[name.to_owned()]).map_err(|error| columns.error(error))?;
        if ty == Type::Timestamp && *from == Type::String && format.is_empty() && !exporter.is_imported() {
            let what = format!("read {name} as a timestamp as Flowmill does, unless it is given a pattern");
            return Err(cannot(&CastConfig::COLUMNS, &what));
        }
    }
    let columns: Vec<String> = columns.iter().map(|line| verbatim(line)).collect();
    exporter.add_main("cast", vec![call("output", &columns), "errors: true".into()])
}

/// Sets the name of a new column from `output(name as long)`.
pub(super) fn read_new_column(importer: &mut Importer, setting: &TypedSetting<String>) -> Option<()> {
    let [declared] = <[String; 1]>::try_from(importer.arguments.take_clause("output")?).ok()?;
    importer.set(setting, parser::declaration(&declared).ok()?.0);
    Some(())
}

/// The `output(name as long)` clause of a new column, which gets a number if the input has its name already.
pub(super) fn new_column(exporter: &Exporter, wanted: &str) -> String {
    let name = exporter.input_printer(0).columns().map_or(wanted.to_owned(), |columns| columns.unused_name(wanted));
    format!("output({} as long)", quote_name(&name))
}

fn read_key(importer: &mut Importer) -> Option<()> {
    read_new_column(importer, &SurrogateKeyConfig::COLUMN)?;
    for (option, setting) in [("startAt", &SurrogateKeyConfig::START), ("stepValue", &SurrogateKeyConfig::STEP)] {
        let number = importer.arguments.take(option, integer);
        importer.set(setting, number.filter(|number| setting.default_value() != *number));
    }
    Some(())
}

fn write_key(exporter: &mut Exporter) -> Result<()> {
    let SurrogateKeyConfig { column, start, step } = SurrogateKeyConfig::of(exporter.node);
    let arguments = vec![new_column(exporter, &column), format!("startAt: {start}L"), format!("stepValue: {step}L")];
    exporter.add_main("keyGenerate", arguments)
}
