//! Reads text that is already in a column, with the same readers as files.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};

use super::delimited::CsvDialect;
use super::infer::{ColumnBuilder, DecimalMark, DecodeState, ObservedSchema, ReadSchema, RecordError, Typing};
use super::io::chunk::Reject;
use super::json::{Cursor, Dialect};
use super::table::Header;
use super::{OnError, ParseOptions, xml};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::keys;
use crate::value::print::json_string;

/// Returns what the texts of a column hold, for schema inference.
pub fn observe(options: &ParseOptions, texts: &ArrayRef) -> Result<ObservedSchema> {
    let parser = TextParser::new(options);
    let mut observed = ObservedSchema::default();
    for text in texts.as_string_view().iter().flatten().filter(|text| !text.trim().is_empty()) {
        if let Err(error) = parser.observe(text, &mut observed)
            && options.on_error == OnError::Fail
        {
            return Err(bad_text_error(text, &error));
        }
    }
    Ok(observed)
}

/// Parses a column of texts, and returns the values and the rejected texts. A null, blank or rejected text gives null.
pub fn decode(
    options: &ParseOptions,
    texts: &ArrayRef,
    schema: &ReadSchema,
    stats: &StatsCollector,
) -> Result<(ArrayRef, Vec<Reject>)> {
    let parser = TextParser::new(options);
    let mut column = ColumnBuilder::new(schema);
    let mut state = DecodeState { mismatches_become_null: options.on_error == OnError::Null, ..DecodeState::default() };
    let mut rejects = Vec::new();
    let texts = texts.as_string_view();
    for row in 0..texts.len() {
        let text = if texts.is_valid(row) { texts.value(row) } else { "" };
        if text.trim_start().is_empty() {
            column.push_null();
            continue;
        }
        let Err(error) = parser.push(text, &mut column, &mut state, stats) else { continue };
        column.replace_with_null(row);
        match (error, options.on_error) {
            (RecordError::SchemaMismatch, _) => return Err(Error::schema_mismatch()),
            (error, OnError::Fail) => return Err(bad_text_error(text, &error)),
            (error, OnError::Reject) => {
                rejects.push(Reject { row, text: text.to_owned(), reason: error.to_string(), line: 0 })
            }
            (_, OnError::Null) => state.made_null += 1,
        }
    }
    state.report(stats);
    Ok((column.finish()?, rejects))
}

/// Parses a column of JSON texts, and fails at the first that does not fit the schema.
pub fn json_as(texts: &ArrayRef, schema: &ReadSchema) -> Result<ArrayRef> {
    let options = ParseOptions { typing: Typing::Json, delimiter: ",".into(), header: false, on_error: OnError::Fail };
    Ok(decode(&options, texts, schema, &StatsCollector::default())?.0)
}

/// Parses one text at a time. XML and delimited text are first rewritten as JSON.
struct TextParser<'a> {
    options: &'a ParseOptions,
    dialect: Dialect,
}

impl<'o> TextParser<'o> {
    fn new(options: &'o ParseOptions) -> Self {
        let has_decimal_commas = options.typing == Typing::Delimited && options.delimiter == ";";
        let mark = if has_decimal_commas { DecimalMark::Either } else { DecimalMark::Point };
        Self { options, dialect: Dialect { mark, ..Dialect::of(options.typing) } }
    }

    fn observe(&self, text: &str, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        let json = self.to_json(text, None, &StatsCollector::default())?;
        Cursor::new(&self.as_one_document(&json)?, self.dialect)
            .each_document(|cursor, peek| cursor.observe(peek, observed, 0))
    }

    /// Appends the value of one text.
    fn push(
        &self,
        text: &str,
        column: &mut ColumnBuilder,
        state: &mut DecodeState,
        stats: &StatsCollector,
    ) -> Result<(), RecordError> {
        let json = self.to_json(text, Some(column.schema), stats)?;
        let row = column.len();
        let made_null = state.made_null;
        let decode = |json: &str, column: &mut ColumnBuilder, state: &mut DecodeState| {
            Cursor::new(json, self.dialect).each_document(|cursor, peek| cursor.decode(peek, column, 0, state))
        };
        if decode(&json, column, state).is_ok() && column.len() == row + 1 {
            return Ok(());
        }
        // The text is broken, has several documents or does not fit. The slow path finds out which.
        column.truncate(row);
        state.made_null = made_null;
        decode(&self.as_one_document(&json)?, column, state)
    }

    /// Checks the syntax, and joins several documents into an array.
    fn as_one_document<'a>(&self, json: &'a str) -> Result<Cow<'a, str>, RecordError> {
        Ok(match Cursor::new(json, self.dialect).documents()?.as_slice() {
            [] => "null".into(),
            [only] => (*only).into(),
            several => format!("[{}]", several.join(",")).into(),
        })
    }

    fn to_json<'a>(
        &self,
        text: &'a str,
        schema: Option<&ReadSchema>,
        stats: &StatsCollector,
    ) -> Result<Cow<'a, str>, RecordError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        match self.options.typing {
            Typing::Xml => xml::to_json(text, stats).map(Cow::from),
            Typing::Delimited => {
                self.rows_as_json(text, schema.filter(|schema| schema.is_declared()), stats).map(Cow::from)
            }
            _ => Ok(text.into()),
        }
    }

    /// Converts delimited text to a JSON document for each row. A declared struct names the values, and any other
    /// declared type takes them one by one.
    fn rows_as_json(
        &self,
        text: &str,
        declared: Option<&ReadSchema>,
        stats: &StatsCollector,
    ) -> Result<String, RecordError> {
        let dialect = CsvDialect::new(&self.options.delimiter);
        let mut rows = Vec::new();
        for (cells, error) in dialect.rows(text) {
            if let Some(error) = error {
                return Err(RecordError::invalid(error.reason()));
            }
            if !matches!(cells[..], [None]) {
                rows.push(cells);
            }
        }
        let header = if self.options.header && !rows.is_empty() { Some(rows.remove(0)) } else { None };
        let filled_width = |row: &Vec<Option<_>>| row.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let width = rows.iter().map(filled_width).max().unwrap_or(0);
        if let Some(header) = &header
            && width > header.len()
        {
            return Err(RecordError::invalid(format!("a row has {width} values and the header has {}", header.len())));
        }
        let header =
            header.map(|cells| Header::new(cells.iter().map(|name| name.as_deref().unwrap_or("").trim())).names);
        let names = field_names(declared, header, rows.iter().map(Vec::len).max().unwrap_or(0))?;
        if let Some(names) = &names
            && width > names.len()
        {
            let note = format!("some texts hold more values than the {} that the type names", names.len());
            stats.note(NoteKind::UnreadValues, note);
        }
        let mut json = Vec::new();
        for row in &rows {
            write_row(row, names.as_deref(), &mut json);
        }
        Ok(String::from_utf8_lossy(&json).into_owned())
    }
}

/// Writes a row as an object with these names, or else as one document for each value.
fn write_row(cells: &[Option<impl AsRef<str>>], names: Option<&[String]>, json: &mut Vec<u8>) {
    for (index, cell) in cells.iter().enumerate().take(names.map_or(usize::MAX, <[String]>::len)) {
        if let Some(names) = names {
            json.push(if index == 0 { b'{' } else { b',' });
            json_string(&names[index], json);
            json.push(b':');
        }
        match cell {
            Some(text) => json_string(text.as_ref(), json),
            None => json.extend_from_slice(b"null "),
        }
    }
    if names.is_some_and(|names| !names.is_empty()) {
        json.push(b'}');
    }
}

/// Returns the names of a row's values, or `None` where the declared type is not a struct.
fn field_names(
    declared: Option<&ReadSchema>,
    header: Option<Vec<String>>,
    width: usize,
) -> Result<Option<Vec<String>>, RecordError> {
    let declared_row = match declared {
        Some(ReadSchema::List { element, .. }) => element,
        Some(schema) => schema,
        None => return Ok(Some(header.unwrap_or_else(|| Header::new(vec![""; width]).names))),
    };
    let ReadSchema::Struct(schema) = declared_row else { return Ok(None) };
    declared_names(schema.fields.keys().cloned().collect(), header).map(Some)
}

/// Matches a declared struct's fields with the header by name. Without a header, or where the header lacks some of them
/// and has the rest in the same positions, the fields name the values from the left.
fn declared_names(fields: Vec<String>, header: Option<Vec<String>>) -> Result<Vec<String>, RecordError> {
    let Some(header) = header else { return Ok(fields) };
    let position = |field: &String| header.iter().position(|name| name.eq_ignore_ascii_case(field));
    let Some(missing) = fields.iter().find(|field| position(field).is_none()) else { return Ok(header) };
    if fields.iter().enumerate().all(|(index, field)| position(field).is_none_or(|found| found == index)) {
        return Ok(fields);
    }
    let names = header.iter().map(String::as_str);
    Err(RecordError::invalid(format!("the header has {}", messages::unknown("name", missing, names))))
}

fn bad_text_error(text: &str, error: &RecordError) -> Error {
    let fixes = [
        Fix::new("Set bad texts aside and go on", keys::ON_ERROR, "reject"),
        Fix::new("Read them as null", keys::ON_ERROR, "null"),
    ];
    Error::new(format!("{error}. The text is {}", messages::quoted(text))).with_fixes(fixes)
}
