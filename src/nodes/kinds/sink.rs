//! Sink: writes a file or a table.

use std::path::PathBuf;

use super::select;
use crate::connect::Connection;
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, ErrorKind, Result, messages};
use crate::expr::Expr;
use crate::flow::Node;
use crate::formats::Format;
use crate::formats::write::{Charset, WriteOptions, Writer};
use crate::nodes::common::{paths, quoting};
use crate::nodes::connection::database::{self, IGNORE, KEYS, MODE};
use crate::nodes::connection::settings;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Destination, Files, Operator, RelationId, SortKey, Target, Write};
use crate::value::Type;
use crate::value::cells::Quoting;

pub const KIND: Kind = Kind {
    name: "sink",
    title: "Sink",
    help: "Writes a file or a database table",
    role: Role::Write,
    icon: "FLOPPY_DISK",
    inputs: 1..=1,
    outputs: |_| vec![],
    settings: &[
        &PATH,
        &settings::TABLE,
        &MODE,
        &KEYS,
        &IGNORE,
        &settings::CREDENTIALS,
        &settings::ENDPOINT,
        &settings::TIMEOUT,
        &FORMAT,
        &COLUMNS,
        &DELIMITER,
        &HEADER,
        &SHEET,
        &QUOTE,
        &ESCAPE,
        &NULL_VALUE,
        &QUOTE_ALL,
        &FORM,
        &ENCODING,
        &SPREADSHEET,
        &FILE_PER,
        &EARLIER_FILES,
        &select::DuplicatesConfig::SKIP_INPUTS.setting,
        &select::DuplicatesConfig::SKIP_OUTPUTS.setting,
    ],
    summary: |node| paths::file_name(node, &PATH).unwrap_or_default(),
    build,
};

const FORMATS: &[(&str, &str)] =
    &[("json", "JSON"), ("delimited", "Delimited text"), ("excel", "Excel"), ("parquet", "Parquet")];

const PATH: Setting = Setting::new(
    "path",
    "File or address",
    Editor::OutputPath,
    "`.json` is an array and `.jsonl` a row a line; `.gz` and `.zst` compress text. Missing folders are created. Or an SQLite file, or an address: `postgres://`, `s3://` or `az://`",
);
const FORMAT: Setting =
    Setting::new("format", "Format", Editor::DetectedChoice(FORMATS), "By default, what the file's extension says")
        .when(|node| !settings::is_database(node));
pub const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Mapping),
    "The columns to write. With none, all are written",
);
const DELIMITER: Setting = Setting::new(
    "delimiter",
    "Delimiter",
    Editor::Delimiter("By extension"),
    "A comma by default, and a tab for `.tsv`",
)
.when(|node| is(node, &[Format::Delimited]))
.advanced();
const HEADER: Setting =
    Setting::new("header", "Write a header", Editor::Flag(true), "Whether the first row names the columns")
        .when(|node| is(node, &[Format::Delimited, Format::Excel]))
        .advanced();
const SHEET: Setting = Setting::new(
    "sheet",
    "Sheet",
    Editor::Text("Sheet1"),
    "The sheet to add or replace. A workbook's other sheets are kept, and several sinks may write one workbook",
)
.when(|node| is(node, &[Format::Excel]));
const ENCODING: Setting = Setting::new(
    "encoding",
    "Encoding",
    Editor::Text("utf-8"),
    "Such as `windows-1252` or `utf-16le`. A character that it lacks stops the run",
)
.when(|node| is(node, &[Format::Delimited, Format::Json]))
.advanced();
const QUOTE: Setting = quoting::QUOTE.when(|node| is(node, &[Format::Delimited]));
const ESCAPE: Setting = quoting::ESCAPE.when(|node| is(node, &[Format::Delimited]));
const NULL_VALUE: Setting = quoting::NULL_VALUE.when(|node| is(node, &[Format::Delimited]));
const QUOTE_ALL: Setting =
    Setting::new("quote_all", "Quote every value", Editor::Flag(false), "Otherwise only those that need it are quoted")
        .when(|node| is(node, &[Format::Delimited]))
        .advanced();
const FORM: Setting = Setting::new(
    "form",
    "Rows are",
    Editor::DetectedChoice(&[("array", "In one array"), ("lines", "One on each line")]),
    "For JSON. By default, what the file's extension says",
)
.when(|node| is(node, &[Format::Json]))
.advanced();
const SPREADSHEET: Setting = Setting::new(
    "spreadsheet",
    "Apostrophe before",
    quoting::FORMULA_GUARD,
    "By default an apostrophe goes before text that a spreadsheet would run as a formula. `false` writes it bare. `true` guards all text that starts with `+`, `-` or `@` too, and starts the file with a byte order mark",
)
.when(|node| is(node, &[Format::Delimited]))
.advanced();
const FILE_PER: Setting = Setting::new(
    "file_per",
    "A file for each",
    Editor::Column,
    "Writes a file for each value of this column, in place of the `*` in the file's name",
)
.when(|node| !settings::is_database(node))
.advanced();
const EARLIER_FILES: Setting = Setting::new(
    "earlier_files",
    "Files of earlier runs",
    Editor::Choice(&[("remove", "Remove them"), ("keep", "Keep them")]),
    "With `file_per`: what becomes of the files that this sink wrote for values that are now gone. No other file is removed",
)
.when(|node| FILE_PER.text(node).is_some())
.advanced();

fn is(node: &Node, formats: &[Format]) -> bool {
    paths::format(node, &FORMAT, &PATH).is_some_and(|format| formats.contains(&format))
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let rows = select::mapped(
        context,
        &COLUMNS.line_list(context.node),
        &select::DuplicatesConfig::of(context.node),
        context.inputs[0],
    )?;
    // The rows can be previewed before there is anywhere to write them.
    let mut plan = NodePlan::from(rows);
    match write(context, rows) {
        Ok((write, connection)) => {
            plan.writes = Some(write);
            plan.writes_through = connection;
        }
        Err(error) => context.problems.push(PATH.error(error)),
    }
    Ok(plan)
}

fn write(context: &mut BuildContext, rows: RelationId) -> Result<(Write, Option<Connection>)> {
    let connection = context.connection_resolver().connection()?;
    let path = match &connection {
        None => {
            context.folder.join(context.connection_resolver().path("name a file to write, such as out/result.csv")?)
        }
        Some(Connection::Database(database)) => return Ok((database::write(context, rows, database)?, connection)),
        Some(Connection::Http(_)) => return Err(Error::invalid("an API can be read but not written")),
        Some(Connection::Store(store)) => match store.uri().object_name() {
            "" => return Err(Error::unfinished("end the address in the name of a file")),
            name => name.into(),
        },
    };
    if let Some(setting) =
        [&settings::TABLE, &MODE, &KEYS].into_iter().find(|it| context.node.settings.contains_key(it.key))
    {
        return Err(setting.error(Error::invalid("this is for a database, and the path leads to a file")));
    }
    let destination = match &connection {
        Some(store) => Destination::Remote(store.display_name()),
        None => Destination::Local(path.clone()),
    };
    let (rows, files) = files(context, rows, path)?;
    Ok((Write { rows, target: Target::Files(files), destination }, connection))
}

fn files(context: &mut BuildContext, mut rows: RelationId, path: PathBuf) -> Result<(RelationId, Files)> {
    let (node, columns) = (context.node, context.columns(rows));
    let file_per = FILE_PER.text(node).map(|name| match columns.find(name)? {
        Some((name, _)) => Ok(name.to_owned()),
        None if columns.open => Ok(name.to_owned()),
        None => Err(Error::unknown(ErrorKind::Flow, "column", name, columns.names())),
    });
    let file_per = file_per.transpose().map_err(|error| FILE_PER.error(error))?;
    if path.file_name().unwrap_or_default().to_string_lossy().matches('*').count() != usize::from(file_per.is_some()) {
        return Err(Error::invalid(
            "the file's name must have one * where file_per is set, as in out/*.csv, and none otherwise",
        ));
    }
    if let Some(column) = file_per.as_ref().filter(|_| !columns.open) {
        let name = Expr::column(column, &columns.type_at(std::slice::from_ref(column))).widened(&Type::String);
        rows = context.pass(rows, Operator::Sort(vec![SortKey::ascending(name)]));
    }
    let options = WriteOptions {
        format: FORMAT.text(node).and_then(Format::named).or_else(|| Format::of_path(&path)),
        delimiter: DELIMITER.delimiter(node)?,
        header: HEADER.flag(node),
        sheet: SHEET.text(node).map(str::to_owned),
        for_spreadsheet: SPREADSHEET.flag(node),
        quoting: match (quoting::of(node)?, QUOTE_ALL.is_on(node)) {
            (quoting, true) => Some(Quoting { quotes_all: true, ..quoting.unwrap_or_default() }),
            (quoting, false) => quoting,
        },
        as_lines: FORM.text(node).map(|form| form == "lines"),
        charset: ENCODING.text(node).map_or(Ok(None), Charset::named).map_err(|error| ENCODING.error(error))?,
    };
    let nested: Vec<&str> = columns.iter().filter(|(_, ty)| ty.is_nested()).map(|(name, _)| name).collect();
    if !nested.is_empty() && is(node, &[Format::Delimited, Format::Excel]) {
        let note = format!(
            "written as JSON text, unless a flatten takes it apart first: {}",
            messages::one_line(&nested.join(", "), 120)
        );
        context.stats.note(NoteKind::NestedAsText, note);
    }
    let keeps_earlier_files = EARLIER_FILES.text(node) == Some("keep");
    // The engine makes its own writer. This one only checks the options.
    Writer::new(&path, options.clone(), columns.clone())?;
    Ok((rows, Files { path, options, columns, file_per, keeps_earlier_files }))
}
