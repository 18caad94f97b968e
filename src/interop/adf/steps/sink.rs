//! Sink, and the sink that is a cache.

use super::{Step, places, step, tables};
use crate::connect::WriteMode;
use crate::diagnostics::{Error, Fix, Result};
use crate::expr::syntax::parser;
use crate::formats::{Format, extension};
use crate::interop::adf::arguments::{Arguments, flag, names, text};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping;
use crate::interop::adf::script::{Statement, quoted};
use crate::nodes::connection::settings;
use crate::nodes::kinds::select::SelectConfig;
use crate::plan::Target;
use crate::value::formulas::FormulaGuard;
use crate::value::{Fields, Type, quote_name};

pub const STEPS: &[Step] = &[step("sink", "cache", read_cache, write_cache), step("sink", "sink", read, write)];

/// The settings that describe what stands in for a sink from ADF, which goes back with its own place and format.
const OF_THE_STAND_IN: &str = "path table credentials endpoint timeout format delimiter header sheet quote escape \
    null_value quote_all form encoding spreadsheet file_per earlier_files";

const WITHOUT_SPACES: &str = r"each(match(true()), regexReplace($$, `\s`, '_') = $$)";

fn read_cache(reading: &mut Importer) -> Option<()> {
    reading.arguments.take("store", |store| (text(store)? == "cache").then_some(()))?;
    let keys = reading.arguments.take("keys", names);
    reading.set("keys", keys);
    read_columns(reading);
    Some(())
}

fn write_cache(writing: &mut Exporter) -> Result<()> {
    let name = |line: &&str| Some(quoted(&parser::path(line).ok()?.names.join(".")));
    let keys: Option<Vec<String>> = writing.lines("keys").iter().map(name).collect();
    writing.refuse("keys", keys.is_none(), "look up by a computed key. Make it a column first")?;
    let SelectConfig { columns, duplicates } = SelectConfig::of(writing.node);
    let lines = mapping::of_input(writing, &columns, &duplicates, false)?;
    let mut arguments = mapping::arguments(&duplicates, lines);
    arguments.push("store: 'cache'".into());
    arguments.extend(keys.filter(|keys| !keys.is_empty()).map(|keys| format!("keys: [{}]", keys.join(", "))));
    arguments.extend(["validateSchema: false", "format: 'inline'", "output: false", "saveOrder: 1"].map(str::to_owned));
    writing.main("sink", arguments)
}

fn read(reading: &mut Importer) -> Option<()> {
    let format = places::format(reading).filter(|it| [Format::Json, Format::Delimited, Format::Parquet].contains(it));
    if reading.given("format").is_none() || format.is_some() {
        let path = path(reading, format).and_then(|parts| places::below_the_flow(&parts, reading.flow));
        reading.set("path", path);
    }
    reading.set("format", format.map(Format::name));
    match format {
        Some(Format::Json) => reading.set("form", "lines"),
        Some(Format::Delimited) => places::read_dialect(reading),
        _ if reading.given("format") == Some("'table'") || reading.given("insertable").is_some() => {
            tables::read_table(reading);
            tables::read_mode(reading);
        }
        _ => {}
    }
    reading.set("quote_all", reading.option("quoteAll", flag));
    places::read_text_form(reading, format);
    read_columns(reading);
    Some(())
}

/// The folder and the file's name. A sink that leaves the name to ADF is named after its step.
fn path(reading: &Importer, format: Option<Format>) -> Option<Vec<String>> {
    let folder = reading.option_or("folderPath", String::new(), places::template);
    let given = match reading.given("partitionFileNames") {
        Some(_) => reading.option("partitionFileNames", |names| places::template(&places::only(names)?))?,
        None => reading.option_or("fileName", String::new(), places::template)?,
    };
    if reading.given("filePattern").is_some_and(|pattern| pattern != "''") {
        return None;
    } else if !given.is_empty() {
        return Some(vec![folder?, given]);
    }
    let format = format?;
    let is_packed = ["compressionType", "compressionCodec"]
        .iter()
        .any(|key| reading.given(key).is_some_and(|codec| codec.eq_ignore_ascii_case("'gzip'")));
    let extension = if format == Format::Json { "jsonl" } else { format.extensions()[0] };
    let ending = if is_packed && format != Format::Parquet { ".gz" } else { "" };
    Some(vec![folder?, format!("{}.{extension}{ending}", reading.node.name)])
}

/// Without drift and without a mapping, a sink writes only the columns that it declares, and never a drifted one.
fn read_columns(reading: &mut Importer) {
    mapping::read(reading, &SelectConfig::COLUMNS);
    let may_drift = |step: &Statement| {
        step.verb == "pivot"
            || step.verb == "source" && {
                let mut arguments = Arguments(step.arguments.clone());
                arguments.is_on("allowSchemaDrift") || arguments.take_clause("output").is_none()
            }
    };
    let declared = reading.arguments.clone().take_clause("input").unwrap_or_default();
    let name = |line: &String| Some(quote_name(&parser::formatted_declaration(line).ok()?.0).into_owned());
    let names: Option<Vec<String>> = declared.iter().map(name).collect();
    let is_settled = declared.is_empty() && !reading.script.statements.iter().any(may_drift);
    let is_carried_out = reading.option_or("allowSchemaDrift", (), |value| (flag(value)? || is_settled).then_some(()));
    if is_carried_out.is_none()
        && reading.given("allowSchemaDrift") == Some("false")
        && !reading.node.settings.contains_key("columns")
    {
        reading.set("columns", names);
    }
}

fn write(writing: &mut Exporter) -> Result<()> {
    let (path, is_own) = (writing.text("path").unwrap_or_default(), !places::has_format_in_adf(writing));
    let format = writing.text("format").and_then(Format::named).or_else(|| Format::of_path(path.as_ref()));
    let (format, is_table) = (format.filter(|_| is_own), is_own && settings::is_database(writing.node));
    let SelectConfig { columns, duplicates } = SelectConfig::of(writing.node);
    writing.accept(&SelectConfig::SETTINGS.iter().map(|setting| setting.key).collect::<Vec<_>>());
    let mut lines = mapping::of_input(writing, &columns, &duplicates, !writing.is_imported())?;
    let columns = writing.columns().cloned().unwrap_or_default();
    let target = writing.checked_node().and_then(|node| node.plan.writes.as_ref()).map(|write| &write.target);
    if is_table && matches!(target, Some(Target::Table(load)) if load.mode == WriteMode::Upsert && !load.is_marked) {
        writing.helper("alterRow", vec!["upsertIf(true())".into()]);
    }
    let mut preparations = vec![];
    let nested = columns.iter().filter(|(_, ty)| ty.is_nested());
    let texts: Vec<String> = nested.map(|(name, _)| format!("{0} = {0} ? string", quote_name(name))).collect();
    if (format == Some(Format::Delimited) || is_table) && !texts.is_empty() {
        preparations.push(("stringify", [texts, vec!["format: 'json'".into()]].concat()));
    }
    if format == Some(Format::Delimited) {
        preparations.extend(formula_guard(writing, &columns)?.map(|rule| ("derive", vec![rule])));
    }
    if let Some(lines) = lines.take_if(|_| !preparations.is_empty()) {
        writing.helper("select", mapping::arguments(&duplicates, Some(lines)));
    }
    preparations.into_iter().for_each(|(verb, arguments)| writing.helper(verb, arguments));
    let mut arguments = mapping::arguments(&duplicates, lines);
    arguments.extend(["allowSchemaDrift: true", "validateSchema: false"].map(str::to_owned));
    if !is_own {
        writing.accept(&OF_THE_STAND_IN.split_whitespace().collect::<Vec<_>>());
        arguments.extend(tables::changed_mode(writing)?);
    } else if is_table {
        arguments.extend(tables::table(writing)?);
    } else if let Some(format) = format {
        arguments.extend(inline(writing, format, &columns)?);
    }
    writing.main("sink", arguments)
}

/// The rule that puts an apostrophe before each text that a spreadsheet would run.
fn formula_guard(writing: &Exporter, columns: &Fields) -> Result<Option<String>> {
    writing.refuse("spreadsheet", writing.is_on("spreadsheet"), "start a file with a byte order mark")?;
    let guard = FormulaGuard::of(writing.flag("spreadsheet"));
    if let Some(name) = columns.names().find(|name| writing.is_on("header") && guard.applies_to(name.as_bytes())) {
        writing.refuse("spreadsheet", true, &format!("keep the name {name} from becoming a formula"))?;
    }
    let rule = |pattern| {
        format!(r"each(match(type == 'string'), $$ = iif(regexMatch($$, `^{pattern}(?s:.*)`), '\'' + $$, $$))")
    };
    Ok(guard.pattern().map(rule))
}

fn inline(writing: &mut Exporter, format: Format, columns: &Fields) -> Result<Vec<String>> {
    writing.refuse(
        "file_per",
        writing.text("file_per").is_some(),
        "name files by a value and keep them in their folder",
    )?;
    let (extension, _) = extension(writing.text("path").unwrap_or_default().as_ref());
    let mut options = vec![format!("format: {}", quoted(format.name()))];
    options.extend(places::container(writing)?);
    if let Some((folder, name)) = places::own_place(writing) {
        options.extend((!folder.is_empty()).then(|| format!("folderPath: {}", places::path_value(&folder))));
        options
            .extend([format!("partitionFileNames: [{}]", places::path_value(name)), "partitionBy('hash', 1)".into()]);
    }
    options.extend(places::compression(writing)?);
    options.extend(places::encoding(writing, writing.text("encoding"))?);
    match format {
        Format::Delimited => {
            let delimiter = writing.delimiter()?.unwrap_or_else(|| if extension == "tsv" { "\t" } else { "," }.into());
            options.extend(places::write_dialect(writing, &delimiter, writing.is_on("header")));
            options.extend(writing.is_on("quote_all").then(|| "quoteAll: true".into()));
        }
        Format::Json => {
            if writing.text("form").map_or(extension == "json", |form| form == "array") {
                let fix = Fix::new("Write a row on each line", "form", "lines");
                return Err(Error::invalid("ADF cannot write its rows as one array").with_fixes([fix]));
            }
        }
        Format::Parquet => {
            if let Some(name) = name_with_space(columns) {
                let message =
                    format!("ADF cannot write the name \"{name}\" to Parquet, since it has a space. Rename it");
                let fix = Fix::new("Write _ for each space in a name", "columns", vec![WITHOUT_SPACES]);
                let is_cured = writing.lines("columns").is_empty() && columns.get(name).is_some();
                return Err(Error::invalid(message).in_setting("columns").with_fixes(is_cured.then_some(fix)));
            }
        }
        Format::Excel | Format::Xml | Format::Html => {
            writing.refuse("path", true, &format!("write {}. Write delimited text, JSON or Parquet", format.name()))?;
        }
    }
    Ok(options)
}

fn name_with_space(fields: &Fields) -> Option<&str> {
    fields.iter().find_map(|(name, ty)| match ty.innermost() {
        _ if name.contains(char::is_whitespace) => Some(name),
        Type::Struct(inner) => name_with_space(inner),
        _ => None,
    })
}
