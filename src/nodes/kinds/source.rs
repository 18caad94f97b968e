//! Source: reads files, wherever they are, or a copy of an API's pages or of a table.

use std::sync::Arc;

use super::flatten;
use crate::connect::{Connection, Snapshot};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, Result};
use crate::expr::functions::Func;
use crate::expr::{self, Expr, functions};
use crate::formats::infer::SchemaResolver;
use crate::formats::io::files::InputFile;
use crate::formats::io::location::{self, FileSelection};
use crate::formats::{Format, OnError, Source, excel};
use crate::nodes::common::declared_schema::Declared;
use crate::nodes::common::read_settings::{FORMAT, ON_ERROR, PATH, RECORDS};
use crate::nodes::common::{adf_passthrough, paths, read_settings as read, references, rejected};
use crate::nodes::connection::settings;
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, Scan};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "source",
    title: "Source",
    help: "Reads files, an API or a database",
    role: Role::Read,
    icon: "FILE_ARROW_DOWN",
    inputs: 0..=0,
    outputs: |node| rejected::outputs(rejected::on_error(&ON_ERROR, node)),
    settings: &[
        &PATH,
        &settings::TABLE,
        &settings::QUERY,
        &settings::TOKEN,
        &settings::CREDENTIALS,
        &FORMAT,
        &RECORDS,
        &settings::PAGING,
        &settings::NEXT,
        &settings::CURSOR,
        &settings::CURSOR_HEADER,
        &settings::CURSOR_PARAMETER,
        &settings::CURSOR_ADDRESS,
        &settings::PAGE_PARAMETER,
        &settings::OFFSET_PARAMETER,
        &settings::EMPTY_PAGES,
        &settings::ALLOW_PARTIAL,
        &settings::ERRORS_AS_DATA,
        &settings::METHOD,
        &settings::BODY,
        &settings::HEADERS,
        &settings::ENDPOINT,
        &settings::TIMEOUT,
        &read::SHEET,
        &read::RANGE,
        &read::HEADER,
        &read::DELIMITER,
        &ON_ERROR,
        &SCHEMA,
        &OTHER_COLUMNS,
        &read::MISSING_COLUMNS,
        &read::SKIP,
        &read::HEADER_ROWS,
        &read::SUBHEADER_ROWS,
        &read::FOOTER,
        &read::COMMENT,
        &read::TOTALS,
        &read::EMPTY_ROWS,
        &read::SHORT_ROWS,
        &LIMIT,
        &read::WIDTHS,
        &read::DECIMAL,
        &read::QUOTE,
        &read::ESCAPE,
        &read::NULL_VALUE,
        &read::SPREADSHEET,
        &read::ENCODING,
        &read::FILL_MERGED,
        &read::LENIENT,
        &read::ALLOW_NAN,
        &read::ALLOW_EMPTY,
        &FILE_COLUMN,
        &read::SHEET_COLUMN,
        &ROW_COLUMN,
        &NEST_IN,
    ],
    summary: |node| paths::file_name(node, &PATH).unwrap_or_default(),
    build,
};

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
pub const LIMIT: Setting =
    Setting::new("limit", "At most", Editor::Integer("All rows"), "How many records to take from the start").advanced();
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

const NEST_IN: Setting = Setting::new(
    "nest_in",
    "Nest in a column",
    Editor::Text("None"),
    "Puts each record in one struct of this name, as ADF does with the `body` of a reply",
)
.advanced();

/// The files that a source reads, and what is known of them before they are opened.
#[derive(Default)]
struct Found {
    files: Vec<Arc<InputFile>>,
    format: Option<Format>,
    copy: Option<Arc<Snapshot>>,
    reads: Option<FileSelection>,
    fetches: Option<Connection>,
}

fn find(context: &mut BuildContext) -> Result<Found> {
    let (connection_resolver, chosen) =
        (context.connection_resolver(), FORMAT.text(context.node).and_then(Format::named));
    let Some(connection) = connection_resolver.connection()? else {
        let location = FileSelection::new(context.folder, &connection_resolver.path("choose a file to read")?);
        let (files, format) = location.list(chosen, &context.stats)?;
        return Ok(Found { files, format: Some(format), reads: Some(location), ..Found::default() });
    };
    let copy = context.schemas.copy(&connection)?;
    copy.notes.iter().for_each(|note| context.stats.note(NoteKind::PartialReply, note.clone()));
    context.stats.add_notes(&copy.stats);
    let files = match copy.format {
        Some(_) => copy.files.clone(),
        None => location::unpack(copy.files.clone(), None, chosen, &context.stats)?,
    };
    let format = copy.format.or(chosen).map_or_else(|| location::format_of(&files), Ok)?;
    let reads = connection.local_file().map(|file| FileSelection::new(context.folder, &file.to_string_lossy()));
    Ok(Found { files, format: Some(format), copy: Some(copy), reads, fetches: Some(connection) })
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, declared) = (context.node, Declared::of(context, &SCHEMA)?);
    let found = find(context).map_err(|problem| PATH.error(problem).in_node(&node.name));
    let unbound = found.as_ref().err().cloned();
    let Found { files, format, copy, reads, fetches } = match found {
        Err(problem) if declared.columns.is_empty() && !node.settings.contains_key(adf_passthrough::ADF.key) => {
            return Err(problem);
        }
        found => found.unwrap_or_default(),
    };
    context.problems.extend(unbound.clone());
    let (format, mut options) = (format.unwrap_or(Format::Json), read::options(node, &declared.columns)?);
    options.encoding = options.encoding.or(copy.as_ref().and_then(|copy| copy.encoding));
    // A table without rows is copied as an empty file, and an API's pages were checked as they came.
    options.allow_empty |= matches!(fetches, Some(Connection::Database(_) | Connection::Http(_)));
    let source = Arc::new(Source { files, format, options });

    let survey = context.schemas.source(&source, &flatten::first_unrolled(context.flow, &node.name))?;
    context.stats.add_notes(&survey.stats);
    if let Some((_, missing)) = survey.stats.notes().find(|(kind, _)| *kind == NoteKind::NoRecords)
        && !survey.shape.has_rows
        && !read::ALLOW_EMPTY.is_on(node)
    {
        return Err(RECORDS.error(Error::data(missing)));
    }
    let resolver =
        SchemaResolver { node: &node.name, typing: format.typing(), hints: context.hints, stats: &context.stats };
    let stated = copy.as_ref().map_or(&[][..], |copy| &copy.columns);
    let mut layout = resolver.rows(survey.shape.clone(), &declared.with_stated(stated))?;
    layout.arrange(&declared.columns.names().chain(stated.iter().map(|(name, _)| name.as_str())).collect::<Vec<_>>());
    if OTHER_COLUMNS.text(node) == Some("text") && format == Format::Delimited {
        layout.leave_untyped();
    }
    let may_have_several_tables = source.files.len() > 1
        || reads.as_ref().is_some_and(|location| location.is_folder() || location.is_pattern())
        || copy.as_ref().is_some_and(|copy| copy.is_folder_or_pattern)
        || source.options.sheet.as_deref().is_some_and(excel::is_pattern);
    if format.is_tabular() && may_have_several_tables {
        let named = references::columns_named_after(context.flow, &node.name);
        layout.require(|name| declared.columns.get(name).is_some() || named.contains(&name.trim().to_lowercase()));
    }

    let mut columns = layout.columns();
    columns.open &= unbound.is_none() || declared.columns.is_empty();
    let undeclared: Vec<String> = columns.names().skip(declared.columns.len()).map(str::to_owned).collect();
    context.offered = Some(columns.clone());
    let file_column =
        FILE_COLUMN.text(node).map(|name| columns.unused_name(name)).inspect(|name| columns.set(name, Type::String));
    let on_error = source.options.on_error;
    let rejected_column = (on_error == OnError::Reject).then(|| rejected::add_column(&mut columns, true));
    // The rows would not be those that ADF reads, so no preview shows them.
    let unbound = unbound.or_else(|| adf_passthrough::problem(node));
    let scan = Scan { source, survey, layout, file_column, rejected_column: rejected_column.clone(), unbound };
    let mut rows = context.add(None, Operator::Scan(scan), columns.clone());
    if let Some(name) = ROW_COLUMN.text(node).map(|name| columns.unused_name(name)) {
        columns.set(&name, Type::Long);
        rows = context.add(Some(rows), Operator::RowNumber(name), columns);
    }
    if let Some(limit) = LIMIT.integer(node) {
        let number = Expr::new(expr::ExprKind::RowNumber, vec![], Type::Long);
        rows = context.filter(rows, functions::call(Func::LesserOrEqual, vec![number, Expr::long(limit)])?);
    }
    rows = declared
        .read_patterns(context, rows, on_error, rejected_column.as_deref())
        .map_err(|error| SCHEMA.error(error))?;
    if OTHER_COLUMNS.text(node) == Some("drop") {
        let columns = context.columns(rows);
        rows = context.select(rows, every_column(&columns).filter(|(name, _)| !undeclared.contains(name)));
    }
    if let Some(name) = NEST_IN.text(node) {
        let is_added = |column: &(String, Expr)| {
            [rejected_column.as_deref(), FILE_COLUMN.text(node), ROW_COLUMN.text(node)].contains(&Some(&column.0))
        };
        let (added, own): (Vec<_>, Vec<_>) = every_column(&context.columns(rows)).partition(is_added);
        rows = context.select(rows, [(name.to_owned(), Expr::structure(own))].into_iter().chain(added));
    }
    Ok(NodePlan { reads, fetches, ..rejected::split(context, rows, rejected_column.as_deref())? })
}
