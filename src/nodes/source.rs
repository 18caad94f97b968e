//! Source: reads a file, a folder or a glob.

use std::sync::Arc;

use super::context::every_column;
use super::declared::Declared;
use super::{Built, Context, Editor, Kind, Lines, Role, Setting, flatten, kept, paths, quoting, rejected};
use crate::error::{Error, Result};
use crate::expr::{self, Expr, functions, parser};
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
        &OTHER_COLUMNS,
        &SKIP,
        &LIMIT,
        &QUOTE,
        &ESCAPE,
        &NULL_VALUE,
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
const SHEET: Setting = Setting::new(
    "sheet",
    "Sheet",
    Editor::Sheet,
    "The name of the sheet to read, or `#2` for the second. By default, the first",
)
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
    "Lines such as `id as long` or `day as date 'dd.MM.yyyy'`. These columns always exist, first and with these types. With `header` off they name the columns from the left",
)
.advanced();
const OTHER_COLUMNS: Setting = Setting::new(
    "other_columns",
    "Undeclared columns",
    Editor::Choice(&[
        ("typed", "Follow, with their types"),
        ("text", "Follow, as text in a CSV"),
        ("drop", "Are left out"),
    ]),
    "What becomes of the columns that `schema` does not name. `text` is for delimited files",
)
.advanced();
const LIMIT: Setting =
    Setting::new("limit", "At most", Editor::Integer("All rows"), "How many records to take from the start").advanced();
const QUOTE: Setting = quoting::QUOTE.when(|node| is(node, &[Format::Delimited]));
const ESCAPE: Setting = quoting::ESCAPE.when(|node| is(node, &[Format::Delimited]));
const NULL_VALUE: Setting = quoting::NULL_VALUE.when(|node| is(node, &[Format::Delimited]));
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
    let (node, declared) = (context.node, Declared::of(context, &SCHEMA)?);
    let chosen = FORMAT.text(node).and_then(Format::named);
    let found = paths::expanded(context, &PATH, "choose a file to read").and_then(|path| {
        let location = Location::new(context.folder, &path);
        Ok((location.list(chosen, &context.tally).map_err(|error| PATH.error(error))?, Some(location)))
    });
    let unbound = found.as_ref().err().map(|problem| problem.clone().in_node(&node.name));
    let ((files, format), location) = match found {
        Err(problem) if declared.columns.is_empty() && !node.settings.contains_key(kept::ADF.key) => {
            return Err(problem);
        }
        found => found.unwrap_or(((vec![], chosen.unwrap_or(Format::Json)), None)),
    };
    context.problems.extend(unbound.clone());
    let source = Arc::new(Source { files, format, options: options(node, &declared.columns)? });

    let survey = context.surveyor.source(&source, &flatten::first_unrolled(context.flow, &node.name))?;
    context.tally.add_notes(&survey.findings);
    if let Some((_, missing)) =
        survey.findings.notes().find(|(kind, _)| *kind == NoteKind::NoRecords && !survey.shape.is_filled)
    {
        return Err(RECORDS.error(Error::data(missing)));
    }
    let resolver = Resolver { node: &node.name, typing: format.typing(), maps: context.maps, tally: &context.tally };
    let mut layout = resolver.rows(survey.shape.clone(), &declared.columns)?;
    if OTHER_COLUMNS.text(node) == Some("text") && format == Format::Delimited {
        layout.leave_untyped();
    }

    let mut columns = layout.columns();
    columns.open &= unbound.is_none() || declared.columns.is_empty();
    let undeclared: Vec<String> = columns.names().skip(declared.columns.len()).map(str::to_owned).collect();
    context.offered = Some(columns.clone());
    let file_column =
        FILE_COLUMN.text(node).map(|name| columns.unused_name(name)).inspect(|name| columns.set(name, Type::String));
    let rejected_column = source.options.reject.then(|| rejected::add_column(&mut columns, true));
    let scan = Scan { source, survey, layout, file_column, rejected_column: rejected_column.clone(), unbound };
    let mut rows = context.add(None, Step::Scan(scan), columns.clone());
    if let Some(name) = ROW_COLUMN.text(node).map(|name| columns.unused_name(name)) {
        columns.set(&name, Type::Long);
        rows = context.add(Some(rows), Step::Number(name), columns);
    }
    if let Some(limit) = LIMIT.integer(node) {
        let number = Expr::new(expr::Kind::RowNumber, vec![], Type::Long);
        rows = context.filter(rows, functions::call("lesserOrEqual", vec![number, Expr::long(limit)])?);
    }
    rows = declared.read_patterns(context, rows, rejected_column.as_deref()).map_err(|error| SCHEMA.error(error))?;
    if OTHER_COLUMNS.text(node) == Some("drop") {
        let columns = context.columns(rows);
        rows = context.select(rows, every_column(&columns).filter(|(name, _)| !undeclared.contains(name)));
    }
    Ok(Built { reads: location, ..rejected::split(context, rows, rejected_column.as_deref())? })
}

fn options(node: &Node, declared: &Fields) -> Result<ReadOptions> {
    // Keys and element names are full of signs, and here they need no braces.
    let records = |written: &str| {
        parser::path(written).map_or_else(|_| written.split('.').map(str::to_owned).collect(), |path| path.names)
    };
    let encoding = |label: &str| {
        let unknown = || Error::invalid(format!("no encoding \"{label}\". Try utf-8, utf-16le or windows-1252"));
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| ENCODING.error(unknown()))
    };
    let names_by_place = HEADER.flag(node) == Some(false) && !declared.names().any(|name| name.starts_with("Column_"));
    Ok(ReadOptions {
        records: RECORDS.text(node).map(records).unwrap_or_default(),
        pieces: vec![],
        sheet: SHEET.text(node).map(str::to_owned),
        range: RANGE.text(node).map(CellRange::parse).transpose().map_err(|error| RANGE.error(error))?,
        fill_merged: FILL_MERGED.is_on(node),
        skip: SKIP.count(node).filter(|count| *count > 0),
        header: HEADER.flag(node),
        names: declared.names().map(str::to_owned).filter(|_| names_by_place).collect(),
        delimiter: DELIMITER.delimiter(node)?,
        quoting: quoting::of(node)?,
        encoding: ENCODING.text(node).map(encoding).transpose()?,
        lenient: LENIENT.is_on(node),
        allow_nan: ALLOW_NAN.is_on(node),
        reject: rejected::is_wanted(&ON_ERROR, node),
    })
}
