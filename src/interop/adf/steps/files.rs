//! How a source's files are read, and what of that ADF cannot do.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::places;
use super::source::has_inside;
use crate::diagnostics::Result;
use crate::diagnostics::stats::NoteKind;
use crate::expr::syntax::parser;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::ReadSchema;
use crate::formats::{Format, Source};
use crate::interop::adf::arguments::{flag, text, whole};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::script::quoted;
use crate::nodes::BoundScan;
use crate::value::Type;

const LENIENCIES: [&str; 4] = ["unquotedColumnNames", "asComments", "singleQuoted", "hasComments"];

pub fn read(reading: &mut Importer, format: Option<Format>) {
    match format {
        Some(Format::Delimited) => {
            places::read_dialect(reading);
            reading.set("short_rows", "pad");
            reading.set("empty_rows", "keep");
        }
        Some(Format::Excel) => {
            reading.pin("header", reading.option_or("firstRowAsHeader", false, flag));
            let number = reading.option("sheetIndex", |index| whole(index)?.checked_add(1));
            reading.set("sheet", reading.option("sheetName", text).or(number.map(|number| format!("#{number}"))));
            reading.set("range", reading.option("range", text));
        }
        Some(Format::Json) | None => {
            let leniencies = LENIENCIES.map(|option| reading.option(option, flag));
            reading.set("lenient", leniencies.contains(&Some(true)));
        }
        _ => {}
    }
    if matches!(format, Some(Format::Delimited) | None) {
        reading.set("skip", reading.option("skipLines", whole).filter(|count| *count > 0));
    }
    // ADF takes every line as a row and every file as it comes.
    if matches!(format, Some(Format::Delimited | Format::Excel)) {
        reading.set("subheader_rows", 0);
        reading.set("footer", 0);
        reading.set("totals", "keep");
    }
    reading.set("missing_columns", format.is_none_or(Format::is_tabular).then_some("null"));
    places::read_text_form(reading, format);
}

/// Refuses files of which ADF would make other rows.
pub fn check(writing: &Exporter, scan: Option<&BoundScan>, habits: &DetectedOptions) -> Result<()> {
    // These values say what ADF does anyway, or only make Flowmill stop where ADF goes on.
    let as_in_adf = json!({
        "header_rows": [0, 1], "subheader_rows": [0], "footer": [0], "totals": ["keep"], "empty_rows": ["keep"],
        "short_rows": ["pad", "fail"], "decimal": ["."], "spreadsheet": [false], "missing_columns": ["null"],
        "allow_empty": [true],
    });
    for (key, values) in as_in_adf.as_object().into_iter().flatten() {
        let value = writing.node.settings.get(key);
        if values.as_array().into_iter().flatten().any(|same| Some(same) == value) {
            writing.accept(&[key]);
        }
    }
    let Some(scan) = scan else { return Ok(()) };
    let source = &scan.source;
    if let Some(what) = source.unportable_feature(habits) {
        return writing.refuse("path", true, what);
    }
    for (kind, note) in writing.checked_node().into_iter().flat_map(|node| node.stats.notes()) {
        let is_unlike_adf = match kind {
            NoteKind::SkippedRows | NoteKind::Dialect | NoteKind::UnreadFile => true,
            NoteKind::EmptyRows => source.options.table.keep_empty_rows != Some(true) && note.contains("skipped"),
            _ => false,
        };
        writing.refuse("path", is_unlike_adf, &format!("read this as Flowmill did: {note}"))?;
    }
    writing.refuse("decimal", habits.has_decimal_commas, "read 1,5 as a number")?;
    writing.refuse("delimiter", habits.is_spaced, "drop the space after each delimiter")?;
    let is_json = source.format == Format::Json;
    writing.refuse("path", is_json && wraps_values(&scan.schema), "read what is sometimes a list and sometimes not")?;
    if is_json && let Some(file) = source.first_irregular_json_file(&scan.schema, habits)? {
        let what = format!("read a row that is no object, or a lone value for an array, as in {file}");
        return writing.refuse("path", true, &what);
    }
    let guard = source.options.formula_guard;
    let mut is_guarded = false;
    if source.format == Format::Delimited && guard.pattern().is_some() {
        each_line(source, |line| {
            let starts_a_value = |before: &str| {
                let before = before.trim_end_matches(['"', ' ']);
                before.is_empty() || before.ends_with(&habits.delimiter)
            };
            let mut apostrophes = line.match_indices('\'').map(|(index, _)| line.split_at(index));
            is_guarded |= apostrophes.any(|(before, rest)| starts_a_value(before) && guard.unguarded(rest).is_some());
        })?;
    }
    writing.refuse("spreadsheet", is_guarded, "take the apostrophe off a formula. With false it stays here too")
}

fn wraps_values(layout: &ReadSchema) -> bool {
    match layout {
        ReadSchema::List { wraps: true, .. } if !layout.is_declared() => true,
        ReadSchema::List { element: inner, .. } | ReadSchema::Map { value: inner, .. } => wraps_values(inner),
        ReadSchema::Struct(rows) => rows.fields.values().any(|field| wraps_values(&field.schema)),
        _ => false,
    }
}

fn each_line(source: &Source, mut look: impl FnMut(&str)) -> Result<()> {
    for opened in source.texts() {
        let (file, text) = opened?;
        for line in text.lines() {
            look(&line.map_err(|error| file.unreadable(error))?);
        }
    }
    Ok(())
}

/// Without a pattern ADF reads only a date, a space and a time. So each timestamp of the schema's `lines` gets the
/// pattern of the ISO form that the files have.
pub fn add_timestamp_patterns(writing: &Exporter, scan: Option<&BoundScan>, lines: &mut [String]) -> Result<()> {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?").expect("the pattern is valid")
    });
    let types: Vec<_> = lines.iter().map(|line| parser::declaration(line).map_or(Type::Null, |(_, ty)| ty)).collect();
    let is_nested = types.iter().any(|ty| has_inside(ty, &Type::Timestamp));
    let is_text = |scan: &&BoundScan| matches!(scan.source.format, Format::Delimited | Format::Xml | Format::Json);
    let is_table = crate::nodes::connection::settings::is_database(writing.node);
    let Some(scan) = scan.filter(is_text) else { return Ok(()) };
    if writing.is_imported() || is_table || !is_nested && !types.contains(&Type::Timestamp) {
        return Ok(());
    }
    let (mut patterns, mut is_usual) = (BTreeSet::new(), true);
    each_line(&scan.source, |line| {
        for parts in MOMENT.captures_iter(line) {
            let [between, seconds, fraction, zone] =
                [1, 2, 3, 4].map(|part| parts.get(part).map_or("", |it| it.as_str()));
            is_usual &= between == " " && !seconds.is_empty() && zone.is_empty();
            patterns.insert(format!(
                "yyyy-MM-dd{}HH:mm{}{}{}",
                if between == "T" { "'T'" } else { " " },
                if seconds.is_empty() { "" } else { ":ss" },
                fraction.replace(|digit: char| digit != '.', "S"),
                if zone.is_empty() {
                    ""
                } else if zone.len() == 5 {
                    "XX"
                } else {
                    "XXX"
                },
            ));
        }
    })?;
    let Some(pattern) = patterns.first().filter(|_| !is_usual) else { return Ok(()) };
    // Java reads the decimals as a count of milliseconds, however many they are.
    let fits = patterns.len() == 1 && [0, 3].contains(&pattern.matches('S').count());
    let has_records = !scan.source.options.records.is_empty();
    writing.refuse(
        "schema",
        !fits || is_nested || has_records,
        "read these timestamps. Declare them as string, and convert them with a pattern",
    )?;
    let bare = lines.iter_mut().zip(types).filter(|(_, ty)| *ty == Type::Timestamp);
    bare.for_each(|(line, _)| *line += &format!(" {}", quoted(pattern)));
    Ok(())
}

/// The format, the place and the dialect, with all that was detected spelled out.
pub fn options(writing: &mut Exporter, scan: Option<&BoundScan>, habits: &DetectedOptions) -> Result<Vec<String>> {
    let path = writing.text("path").unwrap_or_default();
    let named = writing.text("format").and_then(Format::named).or_else(|| Format::of_path(path.as_ref()));
    let scan = scan.filter(|scan| !scan.source.files.is_empty());
    let Some(format) = scan.map(|scan| scan.source.format).or(named) else { return Ok(vec![]) };
    let mut options = vec![format!("format: {}", quoted(format.name()))];
    options.extend(places::container(writing)?);
    if let Some((folder, name)) = places::own_place(writing) {
        let whole = [folder.as_str(), name].join("/").trim_start_matches('/').to_owned();
        let is_folder =
            scan.is_some_and(|scan| !path.contains("{$") && !scan.source.files[0].display_name.ends_with(name));
        options.extend(match whole.contains(['*', '?', '[']) {
            true => vec![format!("wildcardPaths: [{}]", places::path_value(&whole))],
            false if is_folder => vec![format!("folderPath: {}", places::path_value(&whole))],
            false => [("folderPath", folder.as_str()), ("fileName", name)]
                .into_iter()
                .filter(|(_, part)| !part.is_empty())
                .map(|(option, part)| format!("{option}: {}", places::path_value(part)))
                .collect(),
        });
    }
    options.extend(places::compression(writing)?);
    options.extend(places::encoding(writing, habits.encoding.map(|it| it.name()).or(writing.text("encoding")))?);
    let has_header = scan.map(|_| habits.header_rows > 0).or(writing.flag("header")).unwrap_or(true);
    match format {
        Format::Json => {
            let form = match habits.json {
                JsonForm::Lines => "documentPerLine",
                JsonForm::Array => "arrayOfDocuments",
                JsonForm::Document => "singleDocument",
                JsonForm::Several => {
                    return writing
                        .refuse("path", true, "read several documents unless each has its own line")
                        .map(|()| vec![]);
                }
            };
            options.push(format!("documentForm: '{form}'"));
            if writing.is_on("lenient") {
                options.extend(LENIENCIES[..3].iter().map(|option| format!("{option}: true")));
            }
        }
        Format::Delimited => {
            let delimiter =
                scan.map(|_| habits.delimiter.clone()).or(writing.delimiter()?).unwrap_or_else(|| ",".into());
            options.extend(places::write_dialect(writing, &delimiter, has_header));
            options.push("multiLineRow: true".into());
            let skipped = scan.map(|_| habits.rows_above as i64).or(writing.integer("skip")).filter(|count| *count > 0);
            options.extend(skipped.map(|count| format!("skipLines: {count}")));
        }
        Format::Excel => {
            let name = writing.text("sheet").or(habits.sheet.as_deref()).unwrap_or("#1");
            let number = name.strip_prefix('#').and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
            let sheet =
                number.map_or_else(|| format!("sheetName: {}", quoted(name)), |index| format!("sheetIndex: {index}"));
            let range = writing.text("range").map(str::to_owned).or_else(|| habits.first_cell.clone());
            options.extend([sheet, format!("firstRowAsHeader: {has_header}")]);
            options.extend(range.map(|range| format!("range: {}", quoted(&range))));
        }
        Format::Xml => writing.refuse("lenient", writing.is_on("lenient"), "read XML that is not well formed")?,
        Format::Html | Format::Parquet => {}
    }
    Ok(options)
}
