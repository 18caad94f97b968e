//! Flatten, parse and stringify.

use super::{Step, on_error, step};
use crate::diagnostics::{Error, Result};
use crate::expr::syntax::{Line, parser};
use crate::interop::adf::arguments::{flag, text};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping::{self, EVERYTHING};
use crate::interop::adf::printer::{ExprPrinter, verbatim};
use crate::interop::adf::script::{call, quoted};
use crate::plan;
use crate::value::{Type, quote_name};

pub const STEPS: &[Step] = &[
    step("foldDown", "flatten", read_flatten, write_flatten),
    step("parse", "parse", read_text, write_parse),
    step("stringify", "stringify", read_text, write_stringify),
];

fn read_flatten(reading: &mut Importer) -> Option<()> {
    let mut paths = reading.arguments.take_clause("unroll").unwrap_or_default();
    let root = if paths.len() == 2 { paths.pop() } else { None };
    paths.extend(reading.arguments.take_clause("unrollMultiple").unwrap_or_default());
    paths.iter().chain(&root).all(|path| parser::path(path).is_ok()).then_some(())?;
    reading.set("unroll", paths);
    reading.set("root", root);
    mapping::read(reading);
    reading.node.settings.entry("columns").or_insert_with(|| vec![EVERYTHING].into());
    Some(())
}

fn write_flatten(writing: &mut Exporter) -> Result<()> {
    let (paths, root) = (writing.lines("unroll"), writing.text("root"));
    let has_entries = paths.iter().any(|path| parser::path(path).is_ok_and(|path| path.entries));
    writing.refuse("unroll", has_entries, "unroll the entries of an object")?;
    writing.refuse(
        "combine",
        writing.text("combine") == Some("zip") && paths.len() > 1,
        "unroll arrays side by side",
    )?;
    writing.refuse("root", paths.len() > 1 && root.is_some(), "have a root for several arrays")?;
    writing.refuse("position", writing.text("position").is_some(), "give an element's place")?;
    let spelled =
        paths.iter().chain(&root).map(|path| writing.on_input(0).expression(path)).collect::<Result<Vec<_>>>()?;
    let (verb, unroll) = match paths.len() {
        0 => ("select", None),
        1 => ("foldDown", Some(call("unroll", &spelled))),
        _ => ("foldDown", Some(call("unrollMultiple", &spelled))),
    };
    let unrolled = writing
        .relations()
        .rfind(|(_, relation)| matches!(relation.operator, plan::Operator::Unnest(_)))
        .map(|(rows, _)| rows);
    let spelling = if paths.is_empty() { writing.on_input(0) } else { writing.on(unrolled) };
    let main = |writing: &mut Exporter, lines: Vec<String>| {
        writing.main(verb, unroll.iter().cloned().chain(mapping::arguments(writing, Some(lines))).collect())
    };
    let lines = mapping::lines(writing, &spelling)?;
    if lines.is_empty() {
        let what = "spread structs whose fields are not known here. List the columns";
        writing.refuse("columns", spelling.columns().is_none(), what)?;
        let spread = mapping::in_full(writing, &spelling).transpose()?;
        return main(writing, spread.unwrap_or_else(|| vec![EVERYTHING.into()]));
    } else if lines.iter().all(|line| mapping::only_renames(line)) {
        return main(writing, spelling.lines(&lines)?);
    }
    let spelling = spelling.lifting();
    let (lines, lifted) = (spelling.lines(&lines).map_err(|error| error.in_setting("columns"))?, spelling.lifted());
    main(writing, lifted.iter().map(|(name, path)| mapping::assignment(name, path)).collect())?;
    let renames = mapping::renames(writing, &lines, &ExprPrinter::default(), lifted.into_keys().collect())?;
    writing.helper("select", mapping::arguments(writing, Some(renames)));
    Ok(())
}

fn read_text(reading: &mut Importer) -> Option<()> {
    let format = reading.arguments.take("format", text).map_or("json".into(), |format| format.to_lowercase());
    let (columns, delimiter) = (reading.arguments.take_lines(), reading.arguments.take("columnDelimiter", text));
    (["json", "delimited"].contains(&format.as_str()) || format == "xml" && reading.node.kind == "parse")
        .then_some(())?;
    // What is parsed or stringified here has no word for null, and doubles its quotes.
    for (option, usual) in [("nullValue", ""), ("quoteChar", "\""), ("escapeChar", "\"")] {
        reading.option(option, |value| text(value).filter(|given| given == usual || format != "delimited"));
    }
    reading.option("columnNamesAsHeader", |value| flag(value).filter(|is_on| !is_on));
    reading.set("format", format);
    reading.set("delimiter", delimiter);
    reading.set("columns", columns);
    if reading.node.kind == "parse" {
        reading.flag("columnNamesAsHeader", "header");
        reading.set("on_error", "null");
    }
    Some(())
}

/// Each line as `name = value ? type`, and the format.
fn typed_lines(writing: &Exporter, type_of: impl Fn(&str) -> Option<Type>) -> Result<Vec<String>> {
    let (spelling, format) = (writing.on_input(0), writing.text("format").unwrap_or_default());
    let typed = |line: &str| match parser::line(line) {
        Ok(Line::Column { name, value, declared }) => {
            let unknown = || Error::invalid("ADF needs the type, which is not known here. Add ? and the type");
            let ty =
                declared.or_else(|| type_of(&name)).ok_or_else(|| unknown().in_setting("columns").in_line(line))?;
            Ok(format!("{} = {} ? {}", quote_name(&name), spelling.part(line, &value)?, super::source::filled(&ty)))
        }
        Ok(_) => writing.refuse("columns", true, "have a rule here").map(|()| String::new()),
        Err(_) => Ok(verbatim(line)),
    };
    let mut arguments = writing.lines("columns").into_iter().map(typed).collect::<Result<Vec<_>>>()?;
    arguments.push(format!("format: {}", quoted(format)));
    if format == "delimited" {
        arguments.push(format!("columnDelimiter: {}", quoted(writing.delimiter()?.as_deref().unwrap_or(","))));
    }
    Ok(arguments)
}

fn write_parse(writing: &mut Exporter) -> Result<()> {
    on_error(writing)?;
    let inferred = |name: &str| Some(writing.columns()?.find(name).ok()??.1.clone());
    let mut arguments = typed_lines(writing, |name| inferred(name).or(writing.is_imported().then_some(Type::String)))?;
    match writing.text("format") {
        Some("delimited") => arguments.push(format!("columnNamesAsHeader: {}", writing.is_on("header"))),
        Some("json") if arguments.iter().any(|line| line.ends_with("[]")) => {
            arguments.push("documentForm: 'arrayOfDocuments'".into())
        }
        Some("json") => arguments.push("documentForm: 'singleDocument'".into()),
        _ => {}
    }
    writing.main("parse", arguments)
}

fn write_stringify(writing: &mut Exporter) -> Result<()> {
    writing.main("stringify", typed_lines(writing, |_| Some(Type::String))?)
}
