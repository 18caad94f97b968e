//! The settings that say how a source's files are read.

use serde_json::Value;

use super::{paths, quoting, rejected};
use crate::diagnostics::{Error, Result, messages};
use crate::flow::Node;
use crate::formats::delimited::NO_DELIMITER;
use crate::formats::detected::DetectedOptions;
use crate::formats::excel::CellRange;
use crate::formats::infer::DecimalMark;
use crate::formats::{Format, ReadOptions, TableOptions, encoding_named};
use crate::nodes::connection::{names_of, settings};
use crate::nodes::{Editor, Setting};
use crate::value::Fields;
use crate::value::cells::Quoting;
use crate::value::formulas::FormulaGuard;

const FORMATS: &[(&str, &str)] = &[
    ("json", "JSON"),
    ("delimited", "Delimited text"),
    ("xml", "XML"),
    ("excel", "Excel"),
    ("html", "HTML table"),
    ("parquet", "Parquet"),
];

pub const PATH: Setting = Setting::new(
    "path",
    "File or address",
    Editor::InputPath,
    "A file, a folder, a zip archive or a pattern such as `data/*.json`, read in name order. Or an SQLite file, or an address: `https://`, `postgres://`, `s3://` or `az://`",
);
pub const FORMAT: Setting = Setting::new(
    "format",
    "Format",
    Editor::DetectedChoice(FORMATS),
    "By default, what the file's extension, its content or the server says",
)
.when(|node| !settings::is_database(node));
pub const RECORDS: Setting = Setting::new(
    "records",
    "Rows are in",
    Editor::Records,
    "The path to the array or the XML elements that are the rows",
)
.when(|node| is(node, &[Format::Json, Format::Xml]));
pub const SHEET: Setting = Setting::new(
    "sheet",
    "Sheet",
    Editor::Sheet,
    "A sheet's name, or `#2` for the second. `*` or a pattern such as `2024-*` stacks sheets. By default, the first with a table",
)
.when(is_workbook);
pub const RANGE: Setting = Setting::new(
    "range",
    "Range",
    Editor::Text("All cells"),
    "The cells to read: `B2:D9`, or `B2` for all right of and below it",
)
.when(is_workbook);
pub const HEADER: Setting = Setting::new(
    "header",
    "Has a header",
    Editor::OptionalFlag { unset: "Detect", on: "Yes", off: "No" },
    "Whether the first row names the columns",
)
.when(is_table);
pub const DELIMITER: Setting = Setting::new(
    "delimiter",
    "Delimiter",
    Editor::Delimiter("Detect"),
    "The field separator, or `none` to read each line as one value",
)
.when(is_delimited);
pub const ON_ERROR: Setting = Setting::new(
    "on_error",
    "On a bad record",
    Editor::Choice(&[
        ("fail", "Stop the run"),
        ("reject", "Send it to the rejected port"),
        ("null", "Make a bad value null"),
    ]),
    "What to do with broken syntax, an error cell, or a value that does not fit its declared type. With `null`, broken syntax still stops the run",
);
pub const MISSING_COLUMNS: Setting = Setting::new(
    "missing_columns",
    "If a file lacks a column",
    Editor::Choice(&[("fail", "Stop the run"), ("null", "Read it as null")]),
    "For a column that the flow names, where a folder, a pattern or a stack of sheets is read",
)
.when(|node| is(node, &[Format::Delimited, Format::Excel, Format::Html, Format::Parquet]))
.advanced();
pub const SKIP: Setting =
    Setting::new("skip", "Lines above the table", Editor::Count("Detect"), "How many lines to pass over at the start")
        .when(is_table)
        .advanced();
pub const HEADER_ROWS: Setting = Setting::new(
    "header_rows",
    "Header rows",
    Editor::Count("Detect"),
    "How many rows name the columns. A column's name is its cells joined from the top",
)
.when(is_table)
.advanced();
pub const SUBHEADER_ROWS: Setting = Setting::new(
    "subheader_rows",
    "Lines below the header",
    Editor::Count("Detect"),
    "How many lines to leave out between the header and the rows, such as units or a survey's questions",
)
.when(is_table)
.advanced();
pub const FOOTER: Setting = Setting::new(
    "footer",
    "Lines below the table",
    Editor::Count("Detect"),
    "How many lines to leave out at the end, not counting empty ones",
)
.when(is_table)
.advanced();
pub const COMMENT: Setting = Setting::new(
    "comment",
    "Comments start with",
    Editor::Text("Detect"),
    "Lines that start with this text, such as `#`, are left out",
)
.when(is_table)
.advanced();
pub const TOTALS: Setting = Setting::new(
    "totals",
    "Totals",
    Editor::Choice(&[("detect", "Detect"), ("skip", "Leave them out"), ("keep", "Keep them as rows")]),
    "What to do with lines that are labelled as totals or subtotals",
)
.when(is_table)
.advanced();
pub const EMPTY_ROWS: Setting = Setting::new(
    "empty_rows",
    "Empty rows",
    Editor::Choice(&[("detect", "Detect"), ("skip", "Leave them out"), ("keep", "Keep them as nulls")]),
    "What to do with a row in which every cell is empty",
)
.when(is_table)
.advanced();
pub const SHORT_ROWS: Setting = Setting::new(
    "short_rows",
    "Rows with too few values",
    Editor::Choice(&[("detect", "Detect"), ("pad", "End in nulls"), ("fail", "Are bad records")]),
    "By default they end in nulls only where the file often leaves out its last values",
)
.when(is_delimited)
.advanced();
pub const WIDTHS: Setting = Setting::new(
    "widths",
    "Fixed widths",
    Editor::Text("Detect"),
    "For fixed-width text: each column's width in characters, such as `10, 4, 25`",
)
.when(is_delimited)
.advanced();
pub const DECIMAL: Setting = Setting::new(
    "decimal",
    "Decimal mark",
    Editor::Choice(&[("detect", "Detect"), (".", "Point, as in 1.5"), (",", "Comma, as in 1,5")]),
    "The mark before the decimals of a number",
)
.when(|node| is(node, &[Format::Delimited, Format::Html]))
.advanced();
pub const QUOTE: Setting = quoting::QUOTE.when(is_delimited);
pub const ESCAPE: Setting = quoting::ESCAPE.when(is_delimited);
pub const NULL_VALUE: Setting = quoting::NULL_VALUE.when(is_delimited);
pub const SPREADSHEET: Setting = Setting::new(
    "spreadsheet",
    "Apostrophe is taken off",
    quoting::FORMULA_GUARD,
    "Takes off the apostrophe that a sink with the same setting puts before text. `false` leaves every apostrophe",
)
.when(is_delimited)
.advanced();
pub const ENCODING: Setting =
    Setting::new("encoding", "Encoding", Editor::Text("Detect"), "Such as `utf-8`, `utf-16le` or `windows-1252`")
        .when(|node| is(node, &[Format::Json, Format::Delimited, Format::Xml, Format::Html]))
        .advanced();
pub const FILL_MERGED: Setting = Setting::new(
    "fill_merged",
    "Fill merged cells",
    Editor::Flag(false),
    "Repeats a merged area's value in each of its cells",
)
.when(is_workbook)
.advanced();
pub const LENIENT: Setting = Setting::new(
    "lenient",
    "Accept loose syntax",
    Editor::Flag(false),
    "In JSON: comments, single quotes, bare keys and trailing commas. In XML: HTML entities and a bare `&`",
)
.when(|node| is(node, &[Format::Json, Format::Xml]))
.advanced();
pub const ALLOW_NAN: Setting =
    Setting::new("allow_nan", "Accept NaN", Editor::Flag(false), "Accepts `NaN` and `Infinity` as numbers")
        .when(|node| is(node, &[Format::Json]))
        .advanced();
pub const ALLOW_EMPTY: Setting = Setting::new(
    "allow_empty",
    "Accept empty files",
    Editor::Flag(false),
    "Takes a file with nothing in it, or a document without the `records` path, as having no rows",
)
.when(|node| !settings::is_database(node))
.advanced();
pub const SHEET_COLUMN: Setting = Setting::new(
    "sheet_column",
    "Sheet name column",
    Editor::Text("None"),
    "Adds a column of this name with each row's sheet",
)
.when(is_workbook)
.advanced();

/// The format of a folder, an archive or an `.xls` file is not known from its name, so every setting may apply.
fn is(node: &Node, formats: &[Format]) -> bool {
    let of_an_api = paths::location(node).is_api().then_some(Format::Json);
    let may_be_text = FORMAT.text(node).is_none() && paths::written(node).to_lowercase().ends_with(".xls");
    let format = paths::format(node, &FORMAT, &PATH).or(of_an_api);
    !settings::is_database(node)
        && (format.map_or(PATH.text(node).is_some(), |format| formats.contains(&format))
            || may_be_text && formats.contains(&Format::Delimited))
}

fn is_delimited(node: &Node) -> bool {
    is(node, &[Format::Delimited])
}

fn is_workbook(node: &Node) -> bool {
    is(node, &[Format::Excel, Format::Html])
}

fn is_table(node: &Node) -> bool {
    is_delimited(node) || is_workbook(node)
}

/// `declared` are the columns of `schema`.
pub fn options(node: &Node, declared: &Fields) -> Result<ReadOptions> {
    let text = |setting: &Setting| setting.text(node).map(str::to_owned);
    let quoting = quoting::of(node)?;
    Ok(ReadOptions {
        records: RECORDS.text(node).map(names_of).unwrap_or_default(),
        pieces: vec![],
        sheet: text(&SHEET),
        sheet_column: text(&SHEET_COLUMN),
        range: RANGE.text(node).map(CellRange::parse).transpose().map_err(|error| RANGE.error(error))?,
        fill_merged: FILL_MERGED.is_on(node),
        table: table_options(node, declared),
        delimiter: DELIMITER.delimiter(node)?.map(|it| if it == "none" { NO_DELIMITER.into() } else { it }),
        widths: WIDTHS.text(node).map_or(Ok(vec![]), widths)?,
        // Giving the usual quote says that the file has quoting.
        quoting: quoting.or_else(|| QUOTE.text(node).map(|_| Quoting::default())),
        decimal_mark: match DECIMAL.text(node) {
            Some(".") => Some(DecimalMark::Point),
            Some(",") => Some(DecimalMark::Comma),
            _ => None,
        },
        encoding: ENCODING.text(node).map(encoding_named).transpose().map_err(|error| ENCODING.error(error))?,
        formula_guard: FormulaGuard::of(SPREADSHEET.flag(node)),
        lenient: LENIENT.is_on(node),
        allow_nan: ALLOW_NAN.is_on(node),
        allow_empty: ALLOW_EMPTY.is_on(node),
        allow_missing_columns: MISSING_COLUMNS.text(node) == Some("null"),
        on_error: rejected::on_error(&ON_ERROR, node),
    })
}

fn table_options(node: &Node, declared: &Fields) -> TableOptions {
    let chosen = |setting: &Setting, yes: &str| setting.text(node).filter(|it| *it != "detect").map(|it| it == yes);
    let header_rows = if HEADER.flag(node) == Some(false) { Some(0) } else { HEADER_ROWS.count(node) };
    let names_by_position = header_rows == Some(0) && !declared.names().any(|name| name.starts_with("Column_"));
    TableOptions {
        skip: SKIP.count(node).filter(|count| *count > 0),
        header_rows,
        has_header: HEADER.is_on(node),
        names: if names_by_position { declared.names().map(str::to_owned).collect() } else { vec![] },
        subheader_rows: SUBHEADER_ROWS.count(node),
        footer: FOOTER.count(node),
        comment: COMMENT.text(node).map(str::to_owned),
        keep_totals: chosen(&TOTALS, "keep"),
        keep_empty_rows: chosen(&EMPTY_ROWS, "keep"),
        pad_short_rows: chosen(&SHORT_ROWS, "pad"),
    }
}

fn widths(written: &str) -> Result<Vec<usize>> {
    let parts = written.split([',', ' ']).filter(|part| !part.is_empty());
    let widths: Option<Vec<usize>> = parts.map(|part| part.parse().ok().filter(|width| *width > 0)).collect();
    widths.ok_or_else(|| WIDTHS.error(Error::invalid("this must be numbers with commas between them, like 10, 4, 25")))
}

/// What a reader worked out for a setting that is not set.
#[derive(Clone, Debug, PartialEq)]
pub struct Detected {
    pub setting: &'static str,
    /// The value that would pin it.
    pub value: Value,
    pub label: String,
}

pub fn detected(format: Format, habits: &DetectedOptions) -> Vec<Detected> {
    let mut all = Vec::new();
    let mut add = |setting: &Setting, value: Value, label: &str| {
        all.push(Detected { setting: setting.key, value, label: label.to_owned() });
    };
    let format_label = FORMATS.iter().find(|(name, _)| *name == format.name()).map_or("", |(_, label)| label);
    add(&FORMAT, format.name().into(), format_label);
    if !matches!(format, Format::Excel | Format::Parquet) {
        let encoding = habits.encoding.unwrap_or(encoding_rs::UTF_8).name().to_lowercase();
        add(&ENCODING, encoding.as_str().into(), &encoding);
    }
    if let Some(sheet) = &habits.sheet {
        add(&SHEET, sheet.as_str().into(), sheet);
    }
    if habits.names.is_empty() {
        return all;
    }
    let header = format!("yes, on line {}", habits.rows_above + 1);
    add(&HEADER, (habits.header_rows > 0).into(), if habits.header_rows > 0 { &header } else { "no" });
    if habits.header_rows > 0 {
        add(&HEADER_ROWS, habits.header_rows.into(), &habits.header_rows.to_string());
    }
    if habits.rows_above > 0 {
        add(&SKIP, habits.rows_above.into(), &messages::counted(habits.rows_above as u64, "line"));
    }
    if let Some(widths) = &habits.widths {
        let widths: Vec<String> = widths.iter().map(usize::to_string).collect();
        add(&WIDTHS, widths.join(", ").into(), &widths.join(", "));
    } else if format == Format::Delimited {
        let (value, label) = match habits.delimiter.as_str() {
            "," => (",", "comma"),
            ";" => (";", "semicolon"),
            "\t" => ("tab", "tab"),
            "|" => ("|", "bar"),
            other => (other, other),
        };
        add(&DELIMITER, value.into(), label);
    }
    if habits.has_decimal_commas {
        add(&DECIMAL, ",".into(), "comma");
    }
    all
}
