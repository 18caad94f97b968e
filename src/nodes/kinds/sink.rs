//! Sink: writes a file or a table.

use std::path::{Path, PathBuf};

use super::select::{self, DuplicatesConfig};
use crate::connect::{self, Connection, Location, WriteMode};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, ErrorKind, Fix, Result, messages};
use crate::expr::Expr;
use crate::expr::functions::{self, Func};
use crate::flow::{Node, template};
use crate::formats::Format;
use crate::formats::keys;
use crate::formats::write::{Charset, WriteOptions, Writer, XmlOptions, is_xml_name, table_obstacle};
use crate::nodes::common::quoting::{self, QuotingConfig};
use crate::nodes::common::table_sink::{self, TableConfig};
use crate::nodes::common::{delta_sink, dialect_parameters, paths, xml_names};
use crate::nodes::connection::OAuthConfig;
use crate::nodes::connection::settings::{self, LoadConfig, StoreConfig};
use crate::nodes::connection::split_path;
use crate::nodes::context::every_column;
use crate::nodes::incremental;
use crate::nodes::{
    BuildContext, Category, Delimiter, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, choice,
    config,
};
use crate::plan::{Counter, Destination, Files, Operator, RelationId, SortKey, Target, Write};
use crate::value::{Fields, Type};

pub const KIND: Kind = Kind {
    name: "sink",
    title: "Sink",
    help: "Writes a file or a database table",
    search_words: &["output", "save", "export", "destination", "load", "csv", "excel", "json", "xml", "parquet"],
    category: Category::Write,
    icon: "FLOPPY_DISK",
    inputs: 1..=1,
    outputs: |_| vec![],
    settings: SinkConfig::SETTINGS,
    summary: paths::summary,
    build: |context| {
        let config = SinkConfig::of(&dialect_parameters::filled(context)?);
        build(context, &config)
    },
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"note":"a, b"}"#, r#"{"id":2,"note":null}"#]],
        settings: r#"{"path": "out/notes.csv"}"#,
        followed_by: None,
        outputs: &[&["id,note", r#"1,"a, b""#, "2,"]],
    }),
};

/// A mapping rule that puts `_` for each character that a name in XML cannot have, and before one that cannot start it.
const XML_NAMES: &str =
    r"each(match(true()), regexReplace(regexReplace($$, `[^\p{L}0-9_.:@-]`, '_'), `^(@?)([0-9.-])`, '$1_$2') = $$)";

config! {
    pub struct SinkConfig {
        path: Option<String> => PATH = Setting::new(
            paths::KEY.as_str(),
            "File or address",
            Editor::OutputPath,
            "The file to write. `.json` is one array and `.jsonl` has a row on each line; `.gz` and `.zst` compress text. Missing folders are created. Or an SQLite file, or an address: `sqlserver://`, `postgres://`, `mysql://`, `s3://` or `az://`",
        ),
        table: Option<String> => TABLE = settings::TABLE,
        load: LoadConfig,
        table_load: TableConfig,
        oauth: OAuthConfig,
        store: StoreConfig,
        timeout: i64 => TIMEOUT = settings::TIMEOUT,
        format: Option<Format> => FORMAT = Setting::new(
            keys::FORMAT.as_str(),
            "Format",
            Editor::DetectedChoice(&[
                ("json", "JSON"),
                ("delimited", "Delimited text"),
                ("xml", "XML"),
                ("excel", "Excel"),
                ("parquet", "Parquet"),
                ("avro", "Avro"),
                ("delta", "Delta table"),
            ]),
            "By default, the format that the file's extension indicates",
        )
        .when(|node| !settings::is_database(node)),
        columns: LineList => COLUMNS = Setting::new(
            connect::keys::COLUMNS.as_str(),
            "Columns",
            Editor::Lines(LinePurpose::Mapping),
            "The columns to write. With none, all are written",
        ),
        failed_rows: FailedRows => FAILED_ROWS = Setting::new(
            "failed_rows",
            "Rows that failed an assertion",
            Editor::Choice(FailedRows::CHOICES),
            "Whether the rows that an Assert has marked are written. Those that are left out are counted",
        )
        .advanced(),
        failed_path: Option<String> => FAILED_PATH = Setting::new(
            "failed_path",
            "Also write those rows to",
            Editor::Text("Nowhere"),
            "A second file, for just the rows that failed an assertion",
        )
        .advanced(),
        write: WriteConfig,
        duplicates: DuplicatesConfig,
    }
}

choice! {
    pub enum FailedRows {
        Keep = ("keep", "Write them too"),
        Drop = ("drop", "Leave them out"),
        Only = ("only", "Write only them"),
    }
}

choice! {
    pub enum JsonLayout {
        Array = ("array", "In one array"),
        Lines = ("lines", "One on each line"),
    }
}

choice! {
    /// What happens to the files that an earlier run wrote for values that are now gone.
    pub enum EarlierFilePolicy {
        Remove = ("remove", "Remove them"),
        Keep = ("keep", "Keep them"),
    }
}

config! {
    /// How a sink writes files.
    pub struct WriteConfig {
        delimiter: Delimiter => DELIMITER = Setting::new(
            keys::DELIMITER.as_str(),
            "Delimiter",
            Editor::Delimiter("By extension"),
            "The field separator: a comma by default, and a tab for `.tsv`",
        )
        .when(is_delimited)
        .advanced(),
        header: bool => HEADER =
            Setting::new(keys::HEADER.as_str(), "Write a header", Editor::Flag(true), "Whether the first row names the columns")
                .when(|node| has_format(node, &[Format::Delimited, Format::Excel]))
                .advanced(),
        header_lines: LineList => HEADER_LINES = Setting::new(
            "header_lines",
            "Lines above the header",
            Editor::Lines(LinePurpose::Texts),
            "Text that the file starts with. It may have parameters",
        )
        .when(is_delimited)
        .advanced(),
        row_delimiter: Option<String> => ROW_DELIMITER = Setting::new(
            "row_delimiter",
            "Rows end with",
            Editor::Text("\\n"),
            "What ends each row, such as `\\r\\n`",
        )
        .when(is_delimited)
        .advanced(),
        date_format: Option<String> => DATE_FORMAT =
            Setting::new("date_format", "Dates as", Editor::Text("yyyy-MM-dd"), "The pattern of the dates, which become text")
                .when(|node| has_format(node, &[Format::Delimited, Format::Json, Format::Xml]))
                .advanced(),
        timestamp_format: Option<String> => TIMESTAMP_FORMAT =
            Setting::new("timestamp_format", "Timestamps as", Editor::Text("ISO 8601"), "The pattern of the timestamps, which become text")
                .when(|node| has_format(node, &[Format::Delimited, Format::Json, Format::Xml]))
                .advanced(),
        sheet: Option<String> => SHEET = Setting::new(
            keys::SHEET.as_str(),
            "Sheet",
            Editor::Text("Sheet1"),
            "The sheet to add or replace. A workbook's other sheets are kept, and several sinks may write one workbook",
        )
        .when(|node| has_format(node, &[Format::Excel])),
        records: Option<String> => RECORDS = Setting::new(
            keys::RECORDS.as_str(),
            "Rows go in",
            Editor::Text("rows.row"),
            "The XML elements from the root down to the one that is written for each row, as in `orders.order`",
        )
        .when(is_xml),
        namespaces: LineList => NAMESPACES = Setting::new(
            keys::NAMESPACES.as_str(),
            "Namespaces",
            Editor::Lines(LinePurpose::Texts),
            "A line `prefix = URI` for each prefix in the names. A URI alone is the default namespace",
        )
        .when(is_xml),
        omit_nulls: bool => OMIT_NULLS = Setting::new(
            "omit_nulls",
            "Leave out null elements",
            Editor::Flag(false),
            "Writes no XML element for a null, in place of one with `xsi:nil`",
        )
        .when(is_xml),
        adapt_names: bool => ADAPT_NAMES = Setting::new(
            "adapt_names",
            "Adapt names to XML",
            Editor::Flag(false),
            "Writes `Order ID` as `Order_ID` at any depth, and an array with a plural name, such as `lines`, as one element that holds a `line` for each item",
        )
        .when(is_xml),
        quoting: QuotingConfig,
        quote_all: bool => QUOTE_ALL = Setting::new(
            "quote_all",
            "Quote every value",
            Editor::Flag(false),
            "Quotes every value, and not only those that need it",
        )
        .when(is_delimited)
        .advanced(),
        form: Option<JsonLayout> => FORM = Setting::new(
            "form",
            "Rows are",
            Editor::DetectedChoice(JsonLayout::CHOICES),
            "How JSON is laid out. By default, as the file's extension indicates",
        )
        .when(|node| has_format(node, &[Format::Json]))
        .advanced(),
        encoding: Option<String> => ENCODING = Setting::new(
            keys::ENCODING.as_str(),
            "Encoding",
            Editor::Text("utf-8"),
            "The character encoding, such as `windows-1252` or `utf-16le`. A character that it lacks stops the run",
        )
        .when(|node| has_format(node, &[Format::Delimited, Format::Json, Format::Xml]))
        .advanced(),
        spreadsheet: Option<bool> => SPREADSHEET = Setting::new(
            "spreadsheet",
            "Apostrophe before",
            quoting::FORMULA_GUARD,
            "By default an apostrophe goes before text that a spreadsheet would run as a formula. `false` writes such text unchanged. `true` also guards all text that starts with `+`, `-` or `@`, and starts the file with a byte order mark",
        )
        .when(is_delimited)
        .advanced(),
        file_per: Option<String> => FILE_PER = Setting::new(
            "file_per",
            "A file for each",
            Editor::Column,
            "Writes a file for each value of this column. The value replaces the `*` in the file's name",
        )
        .when(|node| !settings::is_database(node))
        .advanced(),
        values_are_paths: bool => VALUES_ARE_PATHS = Setting::new(
            "values_are_paths",
            "Its values are paths",
            Editor::Flag(false),
            "With `file_per`: a `/` in a value makes a folder, and the column itself is not written. Files of earlier runs stay",
        )
        .when(|node| WriteConfig::FILE_PER.is_set(node) && matches!(paths::location(node), Location::Local(_)))
        .advanced(),
        partition_by: LineList => PARTITION_BY = Setting::new(
            "partition_by",
            "Partition by",
            Editor::Lines(LinePurpose::Keys),
            "Writes the file once for each combination of these columns' values, in folders such as `year=2024`, or partitions a new Delta table",
        )
        .when(|node| matches!(paths::location(node), Location::Local(_)) && !has_format(node, &[Format::Excel]))
        .advanced(),
        clear_folder: bool => CLEAR_FOLDER = Setting::new(
            "clear_folder",
            "Clear the folder",
            Editor::Flag(false),
            "Deletes every other file with the same extension in the file's folder, whoever wrote it, unless this flow reads or writes it",
        )
        .when(|node| matches!(paths::location(node), Location::Local(_)) && !WriteConfig::PARTITION_BY.is_set(node))
        .advanced(),
        earlier_files: EarlierFilePolicy => EARLIER_FILES = Setting::new(
            "earlier_files",
            "Files of earlier runs",
            Editor::Choice(EarlierFilePolicy::CHOICES),
            "With `file_per` or `partition_by`: what happens to the files that this sink wrote for values that are now gone. No other file is removed",
        )
        .when(writes_several_files)
        .advanced(),
    }
}

fn has_format(node: &Node, formats: &[Format]) -> bool {
    paths::format(SinkConfig::FORMAT.get(node), paths::written(node)).is_some_and(|format| formats.contains(&format))
}

pub(in crate::nodes) fn is_delimited(node: &Node) -> bool {
    has_format(node, &[Format::Delimited])
}

fn is_xml(node: &Node) -> bool {
    has_format(node, &[Format::Xml])
}

fn writes_several_files(node: &Node) -> bool {
    WriteConfig::FILE_PER.get(node).is_some()
        || WriteConfig::PARTITION_BY.is_set(node) && !has_format(node, &[Format::Delta])
}

impl SinkConfig {
    fn write_options(&self, context: &BuildContext, path: &Path) -> Result<WriteOptions> {
        let config = &self.write;
        let delimiter = config.delimiter.resolve()?;
        let mut quoting = config.quoting.resolve()?;
        if config.quote_all {
            quoting.get_or_insert_default().quotes_all = true;
        }
        let charset = config.encoding.as_deref().map_or(Ok(None), Charset::named);
        Ok(WriteOptions {
            format: self.format.or_else(|| Format::of_path(path)),
            delimiter,
            header: Some(config.header),
            header_lines: config
                .header_lines
                .iter()
                .map(|line| context.connection_resolver().text(line))
                .collect::<Result<_>>()?,
            row_delimiter: config.row_delimiter.as_deref().map(quoting::with_line_breaks),
            sheet: config.sheet.clone(),
            for_spreadsheet: config.spreadsheet,
            quoting,
            as_lines: config.form.map(|form| form == JsonLayout::Lines),
            charset: charset.map_err(|error| WriteConfig::ENCODING.error(error))?,
            xml: XmlOptions {
                records: config.records.as_deref().map(split_path).unwrap_or_default(),
                namespaces: config.namespaces.to_vec(),
                omits_nulls: config.omit_nulls,
            },
        })
    }
}

fn build(context: &mut BuildContext, config: &SinkConfig) -> Result<NodePlan> {
    let mut rows = by_assertions(context, config.failed_rows)?;
    rows = select::mapped(context, &config.columns, &config.duplicates, rows)?;
    rows = with_formatted_times(context, &config.write, rows)?;
    if config.write.adapt_names && is_xml(context.node) {
        rows = xml_names::adapt(context, rows).map_err(|error| WriteConfig::ADAPT_NAMES.error(error))?;
    }
    let mut plan = NodePlan::from(rows);
    match plan_write(context, config, rows) {
        Ok((write, connection)) => {
            plan.writes = Some(write);
            plan.writes_through = connection;
        }
        // The rows can be previewed before there is anywhere to write them.
        Err(error) => context.problems.push(paths::error(error)),
    }
    Ok(plan)
}

/// The second sink that `failed_path` stands for.
pub fn for_failed_rows(node: &Node) -> Option<Node> {
    let path = SinkConfig::FAILED_PATH.get(node).filter(|_| KIND.matches(node))?;
    let mut second = Node { inputs: node.inputs.clone(), ..KIND.node("failed rows") };
    SinkConfig::PATH.set(&mut second, path);
    SinkConfig::FAILED_ROWS.set(&mut second, FailedRows::Only);
    Some(second)
}

fn by_assertions(context: &mut BuildContext, failed_rows: FailedRows) -> Result<RelationId> {
    let mut rows = context.inputs[0];
    if failed_rows == FailedRows::Keep {
        return Ok(rows);
    }
    let mut is_written = context.expression("isError()", rows)?;
    if failed_rows == FailedRows::Drop {
        rows = context.count(rows, [(Counter::Rows("left out for a failed assertion".into()), is_written.clone())]);
        is_written = functions::call(Func::Not, vec![is_written])?;
    }
    Ok(context.filter(rows, is_written))
}

fn with_formatted_times(context: &mut BuildContext, config: &WriteConfig, rows: RelationId) -> Result<RelationId> {
    let mut changed = Vec::new();
    for (name, value) in every_column(&context.columns(rows)) {
        let (setting, pattern) = match (&value.ty, &config.date_format, &config.timestamp_format) {
            (Type::Date, Some(pattern), _) => (&WriteConfig::DATE_FORMAT, pattern),
            (Type::Timestamp, _, Some(pattern)) => (&WriteConfig::TIMESTAMP_FORMAT, pattern),
            _ => continue,
        };
        let text = functions::call(Func::ToString, vec![value, Expr::text(pattern)]);
        changed.push((name, text.map_err(|error| setting.error(error))?));
    }
    Ok(if changed.is_empty() { rows } else { context.derive(rows, changed) })
}

fn plan_write(
    context: &mut BuildContext,
    config: &SinkConfig,
    rows: RelationId,
) -> Result<(Write, Option<Connection>)> {
    let resolver = context.connection_resolver();
    let connection = resolver.connection()?;
    let write = match &connection {
        None => {
            let unnamed = || Error::unfinished("name a file to write, such as out/result.csv");
            let path = context.folder.join(resolver.local_path()?.ok_or_else(unnamed)?);
            if config.format == Some(Format::Delta) {
                delta_sink::plan(context, config, rows, path)?
            } else {
                plan_files(context, config, rows, path.clone(), Destination::Local(path))?
            }
        }
        Some(Connection::Store(store)) => {
            if config.format == Some(Format::Delta) || !config.write.partition_by.is_empty() {
                return Err(Error::invalid("Delta tables and partition folders are written only on this machine"));
            }
            let name = store.uri().object_name();
            if name.is_empty() {
                return Err(Error::unfinished("end the address in the name of a file"));
            }
            plan_files(context, config, rows, name.into(), Destination::Remote(store.info.display_address.clone()))?
        }
        Some(Connection::Database(database)) => table_sink::plan(context, config, rows, database)?,
        Some(Connection::Http(_)) => return Err(Error::invalid("an API can be read but not written")),
    };
    Ok((write, connection))
}

fn plan_files(
    context: &mut BuildContext,
    config: &SinkConfig,
    mut rows: RelationId,
    path: PathBuf,
    destination: Destination,
) -> Result<Write> {
    let appends = config.load.mode == WriteMode::Append;
    let mode_for_tables = (!appends && config.load.mode != WriteMode::Replace).then_some(&*LoadConfig::MODE);
    let mut database_settings =
        [&*SinkConfig::TABLE, &*LoadConfig::KEYS, &*TableConfig::SQL_BEFORE, &*TableConfig::SQL_AFTER]
            .into_iter()
            .chain(mode_for_tables);
    if let Some(setting) = database_settings.find(|setting| setting.is_written(context.node)) {
        let fix = Fix::removal("Remove it", setting.key);
        return Err(Error::invalid("this is for a database, and the path leads to a file").with_fixes([fix]));
    }
    let columns = context.columns(rows);
    let file_per = config.write.file_per.as_ref().map(|name| file_per_column(&columns, name)).transpose();
    let file_per = file_per.map_err(|error| WriteConfig::FILE_PER.error(error))?;
    let stars = path.file_name().unwrap_or_default().to_string_lossy().matches('*').count();
    if stars != usize::from(file_per.is_some()) {
        return Err(Error::invalid(
            "the file's name must have one * where `file_per` is set, as in out/*.csv, and none otherwise",
        ));
    }
    let partition_by = partition_columns(context, config, &columns)?;
    if !partition_by.is_empty() && (file_per.is_some() || has_format(context.node, &[Format::Excel])) {
        return Err(WriteConfig::PARTITION_BY
            .error(Error::invalid("partition folders go neither with `file_per` nor with a workbook")));
    }
    rows = sorted_by_file(context, rows, file_per.iter().chain(&partition_by));
    let options = config.write_options(context, &path)?;
    let nested: Vec<&str> = columns.iter().filter(|(_, ty)| ty.is_nested()).map(|(name, _)| name).collect();
    if !nested.is_empty() && has_format(context.node, &[Format::Delimited, Format::Excel]) {
        let names = messages::one_line(&nested.join(", "), 120);
        let note = format!("written as JSON text, unless a flatten takes it apart first: {names}");
        context.stats.note(NoteKind::NestedAsText, note);
    }
    if options.format == Some(Format::Excel)
        && config.write.header
        && let Some(obstacle) = table_obstacle(&columns)
    {
        let note = format!("written as plain cells and not as an Excel table, since {obstacle}");
        context.stats.note(NoteKind::NotCarriedOut, note);
    }
    // The engine makes its own writer. This one only checks the options.
    let writer = Writer::new(&path, options.clone(), columns.clone());
    let writer = writer.map_err(|error| with_renaming_fix(error, config, &options, &columns))?;
    if appends && !(writer.can_append() && matches!(destination, Destination::Local(_))) {
        let error =
            Error::invalid("rows can be added only to a table, or to delimited text or JSON Lines on this machine");
        return Err(LoadConfig::MODE.error(error).with_fixes([Fix::removal("Replace the file", LoadConfig::MODE.key)]));
    }
    let values_are_paths = config.write.values_are_paths && file_per.is_some();
    if values_are_paths && !matches!(destination, Destination::Local(_)) {
        return Err(WriteConfig::VALUES_ARE_PATHS.error(Error::invalid("folders are made only on this machine")));
    }
    let has_one_name = !template::has_parameters(paths::written(context.node));
    let gets_only_new_rows = incremental::feeds(context) && (file_per.is_some() || !partition_by.is_empty());
    if gets_only_new_rows && !appends && has_one_name && !values_are_paths {
        let error =
            Error::invalid("each run has only the new rows, which would replace the earlier ones in their files");
        let fixes = writer.can_append().then(|| LoadConfig::MODE.fix("Add the rows", WriteMode::Append));
        let hint = "Add the rows, or give each run's files a name of their own with a parameter";
        return Err(error.with_hint(hint).with_fixes(fixes));
    }
    let keeps_earlier_files =
        appends || gets_only_new_rows || values_are_paths || config.write.earlier_files == EarlierFilePolicy::Keep;
    let clears_folder = config.write.clear_folder;
    if clears_folder && (!partition_by.is_empty() || !matches!(destination, Destination::Local(_))) {
        let error = Error::invalid("only a folder on this machine is cleared, and not with `partition_by`");
        return Err(WriteConfig::CLEAR_FOLDER
            .error(error)
            .with_fixes([Fix::removal("Remove it", WriteConfig::CLEAR_FOLDER.key)]));
    }
    let files = Files {
        values_are_paths,
        clears_folder,
        file_per,
        keeps_earlier_files,
        appends,
        partition_by,
        ..Files::new(path, options, columns)
    };
    Ok(Write { rows, target: Target::Files(files), destination })
}

/// The columns of `partition_by`, as the input spells them.
pub(in crate::nodes) fn partition_columns(
    context: &mut BuildContext,
    config: &SinkConfig,
    columns: &Fields,
) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    context.each_line(&config.write.partition_by, |_, line| {
        let written = split_path(line).join(".");
        match columns.find(&written)? {
            Some((name, ty)) if ty.is_nested() || names.iter().any(|other| other == name) => {
                return Err(Error::invalid(format!("{name} is nested, or is named twice")));
            }
            Some((name, _)) => names.push(name.to_owned()),
            None if columns.open => {}
            None => return Err(Error::unknown(ErrorKind::Flow, "column", &written, columns.names())),
        }
        Ok(())
    })?;
    if !names.is_empty() && names.len() == columns.len() {
        return Err(config.write.partition_by.error(Error::invalid("no column is left for the files")));
    }
    Ok(names)
}

/// Sorted rows let the engine keep one file open at a time.
pub(in crate::nodes) fn sorted_by_file<'a>(
    context: &mut BuildContext,
    rows: RelationId,
    keys: impl Iterator<Item = &'a String>,
) -> RelationId {
    let columns = context.columns(rows);
    let present = keys.filter_map(|key| columns.find(key).ok().flatten());
    let order: Vec<_> =
        present.map(|(name, ty)| SortKey::ascending(Expr::column(name, ty).widened(&Type::String))).collect();
    if order.is_empty() { rows } else { context.pass(rows, Operator::Sort(order)) }
}

/// Offers to rename the columns whose names XML cannot hold, unless that would replace a mapping that is already there.
fn with_renaming_fix(error: Error, config: &SinkConfig, options: &WriteOptions, columns: &Fields) -> Error {
    let is_about_columns = options.format == Some(Format::Xml) && error.setting.is_none();
    if !is_about_columns || !config.columns.is_empty() || columns.names().all(is_xml_name) {
        return error;
    }
    error.with_fixes([
        SinkConfig::COLUMNS.fix("Write _ for what XML does not allow in a name", vec![XML_NAMES.to_owned()])
    ])
}

/// The column's name as the input spells it. An input without rows may lack the column.
fn file_per_column(columns: &Fields, name: &str) -> Result<String> {
    match columns.find(name)? {
        Some((name, _)) => Ok(name.to_owned()),
        None if columns.open => Ok(name.to_owned()),
        None => {
            let error = Error::unknown(ErrorKind::Flow, "column", name, columns.names());
            Err(error.with_nearest_fix(WriteConfig::FILE_PER.key, name, &Vec::from_iter(columns.names())))
        }
    }
}
