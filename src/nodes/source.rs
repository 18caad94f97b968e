//! Source: reads a file, a folder or a glob.

use std::sync::Arc;

use super::{Built, Context, Editor, Kind, Lines, Role, Setting, flatten, paths, rejected};
use crate::error::{Error, Result};
use crate::expr::parser;
use crate::flow::Node;
use crate::formats::excel::CellRange;
use crate::formats::files::Location;
use crate::formats::schema::Resolver;
use crate::formats::{Format, ReadOptions, Source};
use crate::plan::{Scan, Step};
use crate::tally::NoteKind;
use crate::value::{Fields, Type};

pub const KIND: Kind = Kind {
    name: "source",
    title: "Source",
    help: "Reads JSON, CSV, XML, Excel or Parquet",
    role: Role::Read,
    icon: "FILE_ARROW_DOWN",
    inputs: 0..=0,
    outputs: |node| rejected::outputs(&ON_ERROR, node),
    settings: &[
        &PATH,
        &FORMAT,
        &RECORDS,
        &SHEET,
        &RANGE,
        &HEADER,
        &DELIMITER,
        &ON_ERROR,
        &SCHEMA,
        &SKIP,
        &ENCODING,
        &FILL_MERGED,
        &LENIENT,
        &ALLOW_NAN,
        &FILE_COLUMN,
        &ROW_COLUMN,
    ],
    summary: |node| paths::file_name(node, &PATH).unwrap_or_default(),
    build,
};

const FORMATS: &[(&str, &str)] =
    &[("json", "JSON"), ("delimited", "Delimited text"), ("xml", "XML"), ("excel", "Excel"), ("parquet", "Parquet")];

const PATH: Setting = Setting::new(
    "path",
    "File",
    Editor::InputPath,
    "A file, a folder or a pattern such as `data/*.json`, read in name order",
);
const FORMAT: Setting =
    Setting::new("format", "Format", Editor::DetectedChoice(FORMATS), "By default, what the file's extension says");
const RECORDS: Setting = Setting::new(
    "records",
    "Rows are in",
    Editor::Records,
    "The path to the array or the XML elements that are the rows",
)
.when(|node| is(node, &[Format::Json, Format::Xml]));
const SHEET: Setting =
    Setting::new("sheet", "Sheet", Editor::Sheet, "The name of the sheet to read. By default, the first")
        .when(|node| is(node, &[Format::Excel]));
const RANGE: Setting = Setting::new(
    "range",
    "Range",
    Editor::Text("All cells"),
    "The cells to read: `B2:D9`, or `B2` for all right of and below it",
)
.when(|node| is(node, &[Format::Excel]));
const HEADER: Setting =
    Setting::new("header", "Has a header", Editor::DetectedFlag, "Whether the first row names the columns")
        .when(is_table);
const DELIMITER: Setting =
    Setting::new("delimiter", "Delimiter", Editor::Delimiter("Detect"), "What parts the values of a row")
        .when(|node| is(node, &[Format::Delimited]));
const ON_ERROR: Setting = Setting::new(
    "on_error",
    "On a bad record",
    Editor::Choice(&[("fail", "Stop the run"), ("reject", "Send it to the rejected port")]),
    "What to do with broken syntax, or a value that does not fit its declared type",
);
const SCHEMA: Setting = Setting::new(
    "schema",
    "Declared columns",
    Editor::Lines(Lines::Declarations),
    "Lines such as `id as long`. These columns always exist, first and with these types; the others still follow",
)
.advanced();
const SKIP: Setting = Setting::new("skip", "Skip lines", Editor::Count, "How many lines to pass over at the start")
    .when(is_table)
    .advanced();
const ENCODING: Setting =
    Setting::new("encoding", "Encoding", Editor::Text("Detect"), "Such as `utf-8`, `utf-16le` or `windows-1252`")
        .when(|node| is(node, &[Format::Json, Format::Delimited, Format::Xml]))
        .advanced();
const FILL_MERGED: Setting = Setting::new(
    "fill_merged",
    "Fill merged cells",
    Editor::Flag(false),
    "Repeats a merged area's value in each of its cells",
)
.when(|node| is(node, &[Format::Excel]))
.advanced();
const LENIENT: Setting = Setting::new(
    "lenient",
    "Accept loose JSON",
    Editor::Flag(false),
    "Accepts comments, single quotes, bare keys and trailing commas",
)
.when(|node| is(node, &[Format::Json]))
.advanced();
const ALLOW_NAN: Setting =
    Setting::new("allow_nan", "Accept NaN", Editor::Flag(false), "Accepts `NaN` and `Infinity` as numbers")
        .when(|node| is(node, &[Format::Json]))
        .advanced();
const FILE_COLUMN: Setting = Setting::new(
    "file_column",
    "File name column",
    Editor::Text("None"),
    "Adds a column of this name with each row's file",
)
.advanced();
const ROW_COLUMN: Setting = Setting::new(
    "row_column",
    "Row number column",
    Editor::Text("None"),
    "Adds a column of this name that counts the records from 1",
)
.advanced();

/// A folder's format is not known from its name, so every setting may apply.
fn is(node: &Node, formats: &[Format]) -> bool {
    paths::format(node, &FORMAT, &PATH).map_or(PATH.text(node).is_some(), |format| formats.contains(&format))
}

fn is_table(node: &Node) -> bool {
    is(node, &[Format::Delimited, Format::Excel])
}

fn build(context: &mut Context) -> Result<Built> {
    let node = context.node;
    let location = Location::new(context.folder, &paths::expanded(context, &PATH, "choose a file to read")?);
    let declared = declared_columns(context)?;
    let (files, format) =
        location.list(FORMAT.text(node).and_then(Format::named), &context.tally).map_err(|error| PATH.error(error))?;
    let source = Arc::new(Source { files, format, options: options(node)? });

    let survey = context.surveyor.source(&source, &flatten::first_unrolled(context.flow, &node.name))?;
    context.tally.add_notes(&survey.findings);
    if let Some((_, missing)) =
        survey.findings.notes().find(|(kind, _)| *kind == NoteKind::NoRecords && !survey.shape.is_filled)
    {
        return Err(RECORDS.error(Error::data(missing)));
    }
    let resolver = Resolver { node: &node.name, typing: format.typing(), maps: context.maps, tally: &context.tally };
    let layout = resolver.rows(survey.shape.clone(), &declared)?;

    let mut columns = layout.columns();
    context.offered = Some(columns.clone());
    let file_column =
        FILE_COLUMN.text(node).map(|name| columns.unused_name(name)).inspect(|name| columns.set(name, Type::String));
    let rejected_column = source.options.reject.then(|| rejected::add_column(&mut columns, true));
    let scan = Scan { source, survey, layout, file_column, rejected_column: rejected_column.clone() };
    let mut rows = context.add(None, Step::Scan(scan), columns.clone());
    if let Some(name) = ROW_COLUMN.text(node).map(|name| columns.unused_name(name)) {
        columns.set(&name, Type::Long);
        rows = context.add(Some(rows), Step::Number(name), columns);
    }
    Ok(Built { reads: Some(location), ..rejected::split(context, rows, rejected_column.as_deref())? })
}

fn declared_columns(context: &mut Context) -> Result<Fields> {
    let mut declared = Fields::default();
    context.each_line(&SCHEMA, |_, line| match parser::declaration(line)? {
        (name, _) if declared.get(&name).is_some() => Err(Error::invalid(format!("\"{name}\" is declared twice"))),
        (name, ty) => {
            declared.set(&name, ty);
            Ok(())
        }
    })?;
    Ok(declared)
}

fn options(node: &Node) -> Result<ReadOptions> {
    // Keys and element names are full of signs, and here they need no braces.
    let records = |written: &str| {
        parser::path(written).map_or_else(|_| written.split('.').map(str::to_owned).collect(), |path| path.names)
    };
    let encoding = |label: &str| {
        let unknown = || Error::invalid(format!("no encoding \"{label}\". Try utf-8, utf-16le or windows-1252"));
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| ENCODING.error(unknown()))
    };
    Ok(ReadOptions {
        records: RECORDS.text(node).map(records).unwrap_or_default(),
        pieces: vec![],
        sheet: SHEET.text(node).map(str::to_owned),
        range: RANGE.text(node).map(CellRange::parse).transpose().map_err(|error| RANGE.error(error))?,
        fill_merged: FILL_MERGED.is_on(node),
        skip: SKIP.count(node).filter(|count| *count > 0),
        header: HEADER.flag(node),
        delimiter: DELIMITER.delimiter(node)?,
        encoding: ENCODING.text(node).map(encoding).transpose()?,
        lenient: LENIENT.is_on(node),
        allow_nan: ALLOW_NAN.is_on(node),
        reject: rejected::is_wanted(&ON_ERROR, node),
    })
}
