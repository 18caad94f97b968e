//! Sources, as calls of Spark's readers.

use super::decoding::{Decoder, XML_OPTIONS};
use super::expressions::{at_path, field};
use super::python::{self, flag, listed, text};
use super::{inspection, refuse};
use crate::diagnostics::Result;
use crate::diagnostics::stats::NoteKind;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::{FieldSchema, ReadSchema, Typing};
use crate::formats::{Format, OnError, ReadOptions, Source, TableOptions};
use crate::nodes::BoundScan;
use crate::value::Type;

/// The dialect of a source's files, unless Spark cannot be told to read them as Flowmill did.
fn readable_habits(scan: &BoundScan) -> Result<DetectedOptions> {
    let source = &scan.source;
    let Some(habits) = source.detect(&scan.inferred.stats)? else {
        return refuse("read files that differ in layout, header or encoding as one source");
    };
    if let Some(what) = refused_option(&source.options).or_else(|| source.unportable_feature(&habits)) {
        return refuse(what);
    }
    let is_in_the_way = |kind: &NoteKind| {
        use NoteKind::*;
        matches!(kind, SkippedTitle | SkippedRows | EmptyRows | PaddedRows | Dialect | MissingColumn)
    };
    if let Some((_, note)) = scan.inferred.stats.notes().find(|(kind, _)| is_in_the_way(kind)) {
        return refuse(format!("read this as Flowmill did: {note}"));
    }
    if let Some(file) = source.files.iter().find(|file| is_hidden_from_spark(&file.display_name)) {
        return refuse(format!("read {}, since it skips names that start with _ or a dot", file.display_name));
    }
    Ok(habits)
}

/// Every option is named here, so that a new one does not compile until the export deals with it.
fn refused_option(options: &ReadOptions) -> Option<&'static str> {
    #[rustfmt::skip]
    let ReadOptions {
        on_error, table,
        // The script carries these out, as they are or through the habits that follow from them.
        records: _, delimiter: _, quoting: _, decimal_mark: _, encoding: _, formula_guard: _, lenient: _, allow_nan: _,
        allow_empty: _,
        // These are refused with their format.
        sheet: _, sheet_column: _, range: _, fill_merged: _, widths: _,
        // A file that lacks a column stops the script, and pieces change no row.
        allow_missing_columns: _, split: _, records_are_entries: _,
    } = options;
    #[rustfmt::skip]
    let TableOptions {
        keep_empty_rows,
        // These show in the habits.
        skip: _, header_rows: _, has_header: _, names: _,
        // Lines that are left out are beyond other engines, and a short row stops the script.
        subheader_rows: _, footer: _, comment: _, keep_totals: _, pad_short_rows: _,
    } = table;
    match on_error {
        OnError::Reject => Some("send bad records to a rejected port"),
        OnError::Null => Some("count the values that it reads as null"),
        OnError::Fail => (*keep_empty_rows == Some(false)).then_some("leave out empty rows"),
    }
}

fn is_hidden_from_spark(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

fn delimited_options(source: &Source, habits: &DetectedOptions) -> Result<Vec<String>> {
    let quoting = source.options.quoting.clone().unwrap_or_default();
    let Some(quote) = quoting.quote.filter(|_| quoting.null.is_empty() && habits.rows_above == 0) else {
        return refuse("read this with skip, null_value or no quote");
    };
    let first_row = inspection::delimited(source, habits)?;
    let [quote, escape] = [quote, quoting.escape.unwrap_or(quote)].map(|sign| text(&char::from(sign).to_string()));
    // Spark takes `""` for null unless something else stands for it.
    let mut options = vec![format!(
        "sep={}, quote={quote}, escape={escape}, nullValue=\"\\u0000\", multiLine=True",
        text(&habits.delimiter)
    )];
    if habits.is_spaced {
        options.push("ignoreLeadingWhiteSpace=True".into());
    }
    // Spark reads columns by position, so every header is checked. Spark does that itself if it has the schema's names.
    if habits.header_rows > 0 && first_row.is_as_named {
        options.push("header=True, enforceSchema=False".into());
    } else if habits.header_rows > 0 {
        let cells: Vec<String> = first_row.cells.iter().map(|cell| text(cell.trim())).collect();
        options.push(listed("heading=[", &cells, "]"));
    }
    Ok(options)
}

/// The call that reads a source, and the steps that make its columns. `path` is code.
pub fn source(scan: &BoundScan, path: &str, in_order: bool) -> Result<(String, Vec<String>)> {
    let (source, habits) = (&scan.source, readable_habits(scan)?);
    let ReadSchema::Struct(rows) = &scan.schema else { return refuse("read rows that are not objects") };
    let decoder =
        Decoder { typing: source.format.typing(), is_strict: true, has_decimal_commas: habits.has_decimal_commas };
    let (mut schema, mut steps, records) = (decoder.raw(&scan.schema), vec![], &source.options.records);
    let mut options: Vec<String> =
        habits.encoding.map(|it| format!("encoding={}", text(it.name()))).into_iter().collect();
    let mut value_at: Box<dyn Fn(&str) -> String> = Box::new(python::column);
    let mut way: Vec<(&String, bool)> = records.iter().zip(habits.arrays_on_path.clone()).collect();
    let form = match source.format {
        Format::Excel | Format::Html => return refuse("read Excel. Save the sheet as CSV or Parquet"),
        Format::Parquet => {
            let columns = rows.fields.iter().map(|(key, own)| (key.clone(), own.schema.ty())).collect();
            inspection::parquet(source, &columns)?;
            schema = python::ddl(&Type::Struct(columns));
            "parquet"
        }
        Format::Json if habits.json == JsonForm::Several => {
            return refuse("read several documents unless each has its own line");
        }
        Format::Json => {
            if let Some(file) = source.first_irregular_json_file(&scan.schema, &habits)? {
                return refuse(format!("read a row that is no object, or a lone value for an array, as in {file}"));
            }
            if source.options.lenient {
                inspection::lenient_json(source)?;
            }
            options.extend((habits.json != JsonForm::Lines).then(|| "multiLine=True".into()));
            let is_lenient = flag(source.options.lenient);
            options.push(format!(
                "allowSingleQuotes={is_lenient}, allowNonNumericNumbers={}",
                flag(source.options.allow_nan)
            ));
            options.extend(source.options.lenient.then(|| "allowComments=True, allowUnquotedFieldNames=True".into()));
            "json"
        }
        Format::Xml => {
            inspection::xml(source)?;
            // Spark takes an element of the row's name at any depth, so the root is its row.
            let root = match (records.first(), rows.fields.first()) {
                (Some(root), _) => root,
                (None, Some((root, only)))
                    if rows.fields.len() == 1
                        && let ReadSchema::Struct(inner) = &only.schema =>
                {
                    schema = decoder.raw(&only.schema);
                    let fields: Vec<String> = inner.fields.keys().map(|key| python::column(key)).collect();
                    value_at = Box::new(move |_| format!("F.struct({})", fields.join(", ")));
                    root
                }
                _ => return refuse("read this XML unless records is set"),
            };
            way = records.iter().skip(1).map(|name| (name, true)).collect();
            options.push(format!("rowTag={}, {XML_OPTIONS}", text(root)));
            "xml"
        }
        Format::Delimited => {
            options.extend(delimited_options(source, &habits)?);
            schema = python::structure(habits.names.iter().map(|name| (name.as_str(), "string".to_owned())));
            let names = habits.names;
            value_at = Box::new(move |key| {
                if names.iter().any(|name| name == key) { python::column(key) } else { "null(\"string\")".into() }
            });
            "csv"
        }
    };
    let mut path_so_far = vec![];
    for (name, is_array) in &way {
        path_so_far.push((*name).clone());
        let (key, array) =
            (path_so_far.iter().map(|name| text(name)).collect::<Vec<_>>().join(", "), at_path(&path_so_far));
        steps.push(match is_array {
            true => format!(".transform(unroll, {{({key},): {array}}}, keep_empty=False)"),
            false => format!(".filter({array}.isNotNull())"),
        });
    }
    for (name, is_array) in way.iter().rev() {
        schema = python::structure(
            [(name.as_str(), if *is_array { format!("array<{schema}>") } else { schema })].into_iter(),
        );
    }
    if !way.is_empty() {
        value_at = Box::new(move |key| field(&at_path(&path_so_far), key));
    }
    options.extend(scan.file_column.iter().map(|name| format!("file_column={}", text(name))));
    options.extend(in_order.then(|| "in_order=True".into()));
    let mut columns = vec![];
    for (key, own) in &rows.fields {
        let mut value = value_at(key);
        if let Some(formula) = python::formula(source.options.formula_guard)
            && source.format == Format::Delimited
            && own.schema.ty() == Type::String
        {
            value = format!("unguarded({value}, {formula})");
        }
        let value = if source.format == Format::Parquet { value } else { decoder.decoded(&value, &own.schema)? };
        columns.push(python::aliased(&value, &own.name));
    }
    if rows.fields.keys().zip(&columns).any(|(key, code)| *code != python::column(key)) {
        columns
            .extend(scan.file_column.iter().map(|name| python::column(name)).chain(in_order.then(|| "ORDER".into())));
        steps.push(listed(".select(", &columns, ")"));
    }
    let extensions = text(&source.format.extensions().join(" "));
    let files = format!("data_files({path}, {extensions}, allow_empty={})", flag(source.options.allow_empty));
    Ok((listed("read(", &[vec![files, text(&schema), text(form)], options].concat(), ")"), steps))
}

/// As [`source`], for PostgreSQL. `address` and `query` are code.
pub fn table(scan: &BoundScan, address: &str, query: &str, in_order: bool) -> Result<(String, Vec<String>)> {
    let decoder = Decoder { typing: Typing::Json, is_strict: true, has_decimal_commas: false };
    let ReadSchema::Struct(rows) = &scan.schema else { return refuse("read rows that are not objects") };
    if scan.source.options.on_error != OnError::Fail
        || scan.file_column.is_some()
        || scan.schema.columns().iter().any(|(_, ty)| *ty == Type::Binary)
    {
        return refuse("read a table with bytes in it, a file_column or a rejected port");
    }
    let column = |(key, own): (&String, &FieldSchema)| {
        Ok(python::aliased(&decoder.decoded(&python::column(key), &own.schema)?, &own.name))
    };
    let columns: Vec<String> =
        rows.fields.iter().map(column).chain(in_order.then(|| Ok("ORDER".into()))).collect::<Result<_>>()?;
    let arguments = [
        address.to_owned(),
        query.to_owned(),
        text(&decoder.raw(&scan.schema)),
        format!("in_order={}", flag(in_order)),
    ];
    Ok((listed("read_table(", &arguments, ")"), vec![listed(".select(", &columns, ")")]))
}
