//! Source.

use std::sync::Arc;

use super::{Step, api, files, on_error, places, step, tables};
use crate::connect::Location;
use crate::diagnostics::Result;
use crate::expr::syntax::parser;
use crate::formats::Format;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::ReadSchema;
use crate::interop::adf::arguments::{flag, text, texts, whole};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping::{self, assignment};
use crate::interop::adf::printer::verbatim;
use crate::interop::adf::script::{call, quoted};
use crate::nodes::BoundScan;
use crate::nodes::common::{paths, references};
use crate::value::{Fields, Type, quote_name, quote_path};

pub const STEPS: &[Step] = &[step("source", "source", read, write)];

/// The settings that describe what stands in for a source from ADF, which goes back with its own place and format.
const OF_THE_STAND_IN: &str = "path table query token credentials format paging next cursor cursor_header \
    cursor_parameter cursor_address page_parameter offset_parameter empty_pages allow_partial errors_as_data \
    method body headers endpoint timeout sheet \
    range header delimiter missing_columns skip header_rows subheader_rows footer comment totals empty_rows short_rows \
    widths decimal quote escape null_value spreadsheet encoding fill_merged lenient allow_nan allow_empty";

fn read(reading: &mut Importer) -> Option<()> {
    let format = places::format(reading);
    if reading.given("format").is_none() || format.is_some() {
        let path = path(reading).and_then(|parts| places::below_the_flow(&parts, reading.flow));
        reading.set("path", path);
    }
    reading.set("format", format.map(Format::name));
    files::read(reading, format);
    let mut schema = reading.arguments.take_clause("output").unwrap_or_default();
    if reading.given("httpMethod").is_some() || reading.given("format") == Some("'rest'") {
        api::read(reading, &mut schema);
    } else if format.is_none() {
        tables::read_table(reading);
    }
    let [drifts, infers] = ["allowSchemaDrift", "inferDriftedColumnTypes"]
        .map(|option| reading.arguments.take(option, flag) == Some(true));
    let others = if !drifts && !schema.is_empty() { Some("drop") } else { (!infers).then_some("text") };
    if others.is_some() {
        read_default_patterns(reading, &mut schema);
    }
    let (file_column, limit) = (reading.arguments.take("rowUrlColumn", text), reading.arguments.take("limit", whole));
    reading.set("schema", schema);
    reading.set("other_columns", others);
    reading.set("file_column", file_column);
    reading.set("limit", limit);
    Some(())
}

fn path(reading: &Importer) -> Option<Vec<String>> {
    if reading.given("wildcardPaths").is_some() {
        return Some(vec![reading.option("wildcardPaths", |paths| places::template(&places::only(paths)?))?]);
    }
    let given = ["folderPath", "fileName"].into_iter().filter(|key| reading.given(key).is_some());
    given.map(|key| reading.option(key, places::template)).collect::<Vec<_>>().into_iter().collect()
}

/// Gives the source's one default pattern to each declared date or timestamp that has none.
fn read_default_patterns(reading: &mut Importer, schema: &mut [String]) {
    for (option, ty) in [("dateFormats", Type::Date), ("timestampFormats", Type::Timestamp)] {
        let is_bare = |line: &String| parser::declaration(line).is_ok_and(|(_, own)| own == ty);
        if let Some([only]) = reading.arguments.value(option).and_then(texts).as_deref()
            && !schema.iter().any(|line| parser::declaration(line).is_ok_and(|(_, own)| has_inside(&own, &ty)))
        {
            schema.iter_mut().filter(|line| is_bare(line)).for_each(|line| *line += &format!(" {}", quoted(only)));
            reading.arguments.remove(option);
        }
    }
}

/// Whether a nested type holds values of the type `wanted`.
pub fn has_inside(ty: &Type, wanted: &Type) -> bool {
    let holds = |inner: &Type| inner == wanted || has_inside(inner, wanted);
    match ty {
        Type::Array(inner) | Type::Map(inner) => holds(inner),
        Type::Struct(fields) => fields.iter().any(|(_, inner)| holds(inner)),
        _ => false,
    }
}

/// ADF has no type for what was never filled.
pub fn filled(ty: &Type) -> Type {
    match ty {
        Type::Null => Type::String,
        Type::Struct(fields) if fields.is_empty() => Type::String,
        Type::Array(element) => Type::array(filled(element)),
        Type::Map(value) => Type::Map(Arc::new(filled(value))),
        Type::Struct(fields) => Type::Struct(fields.iter().map(|(name, ty)| (name.to_owned(), filled(ty))).collect()),
        plain => plain.clone(),
    }
}

fn has_empty_struct(ty: &Type) -> bool {
    let empty = Type::Struct(Fields::default());
    *ty == empty || has_inside(ty, &empty)
}

/// The declared columns, and those found in the data. A source from ADF leaves them to drift unless they are named.
fn schema(writing: &Exporter, scan: Option<&BoundScan>) -> Vec<(String, String)> {
    let declared =
        |line: &str| (parser::formatted_declaration(line).map(|(name, ..)| name).unwrap_or_default(), verbatim(line));
    let mut schema: Vec<_> = writing.lines("schema").into_iter().map(declared).collect();
    let found = scan
        .filter(|_| writing.text("other_columns") != Some("drop"))
        .map(|scan| scan.schema.columns())
        .unwrap_or_default();
    let named = writing.is_imported().then(|| references::columns_named_after(writing.flow, &writing.node.name));
    for (name, ty) in
        found.iter().filter(|(name, _)| named.as_ref().is_none_or(|named| named.contains(&name.to_lowercase())))
    {
        if schema.iter().all(|(known, _)| known != name) {
            schema.push((name.to_owned(), format!("{} as {}", quote_name(name), filled(ty))));
        }
    }
    schema
}

fn write(writing: &mut Exporter) -> Result<()> {
    on_error(writing)?;
    let scan = writing.compiled.bound_plan().scan_of(&writing.node.name);
    let scan = scan.as_ref();
    let habits = scan
        .map(|scan| scan.source.detect(&scan.inferred.stats))
        .transpose()?
        .unwrap_or(Some(DetectedOptions::default()));
    let is_own = !places::has_format_in_adf(writing);
    writing.refuse("path", is_own && habits.is_none(), "read files that differ in layout or header as one source")?;
    let habits = habits.unwrap_or_default();
    let (columns, mut lines): (Vec<String>, Vec<String>) = schema(writing, scan).into_iter().unzip();
    if is_own {
        files::check(writing, scan, &habits)?;
        files::add_timestamp_patterns(writing, scan, &mut lines)?;
    } else {
        writing.accept(&OF_THE_STAND_IN.split_whitespace().collect::<Vec<_>>());
    }
    let mut records = scan.map(|scan| scan.source.options.records.clone()).unwrap_or_default();
    let (service, nest) = (Some(paths::location(writing.node)).filter(|_| is_own), writing.text("nest_in"));
    writing.refuse("nest_in", nest.is_some() && !records.is_empty(), "nest what is found by records")?;
    writing.refuse(
        "nest_in",
        is_own && nest.is_some_and(|name| name != "body" || !service.is_some_and(Location::is_api)),
        "nest anything but a reply's body",
    )?;
    let unread = writing.checked_node().and_then(|node| node.problems.first()).filter(|_| is_own);
    let cause = unread.map(|problem| format!(" ({})", problem.text())).unwrap_or_default();
    let lacks_type = writing.text("records").is_some() && records.is_empty();
    writing.refuse("records", lacks_type, &format!("be told the rows' type until the source can be read{cause}"))?;
    writing.refuse(
        "limit",
        !records.is_empty() && writing.integer("limit").is_some(),
        "limit what is found by records",
    )?;
    if unread.is_some() && !writing.is_imported() {
        // A step there can name only the columns that its source declares.
        let are_named = !references::columns_named_after(writing.flow, &writing.node.name).is_empty();
        let what = format!("be told the columns until the source can be read{cause}, or they are declared here");
        writing.refuse("schema", lines.is_empty() && are_named, &what)?;
        writing.remark(format!("the export lacks what the data would show, such as its columns{cause}"));
    }
    let mut arrays = habits.arrays_on_path.clone();
    // Any XML element may repeat, except the root.
    if scan.is_some_and(|scan| scan.source.format == Format::Xml) {
        arrays = vec![false];
    }
    arrays.resize(records.len(), true);
    if nest.is_some() {
        lines = Vec::from_iter((!lines.is_empty()).then(|| format!("body as ({})", lines.join(", "))));
    } else if service.is_some_and(Location::is_api) && !lines.is_empty() {
        records.insert(0, "body".into());
        arrays.insert(0, false);
    }
    let is_array = |place: usize| arrays[place];
    for (place, name) in records.iter().enumerate().rev() {
        lines =
            vec![format!("{} as ({}){}", quote_name(name), lines.join(", "), if is_array(place) { "[]" } else { "" })];
    }
    let others = writing.text("other_columns");
    let mut arguments: Vec<String> = (!lines.is_empty()).then(|| call("output", &lines)).into_iter().collect();
    arguments.push(format!("allowSchemaDrift: {}", others != Some("drop")));
    arguments.extend((others == Some("typed")).then(|| "inferDriftedColumnTypes: true".into()));
    arguments.extend(writing.text("file_column").map(|name| format!("rowUrlColumn: {}", quoted(name))));
    arguments.extend(writing.integer("limit").map(|limit| format!("limit: {limit}")));
    arguments.push("validateSchema: false".into());
    arguments.extend(match service {
        Some(Location::Http(_)) => {
            writing.refuse(
                "path",
                scan.is_some_and(|scan| scan.source.format != Format::Json),
                "read a reply that is not JSON here",
            )?;
            api::write(writing, scan, habits.json == JsonForm::Array)?
        }
        Some(database) if database.is_database() => tables::table(writing)?,
        _ if is_own => files::options(writing, scan, &habits)?,
        _ => vec![],
    });
    writing.main("source", arguments)?;

    if !records.is_empty() {
        let path = quote_path(&records);
        let key = |name: &String| match scan.map(|scan| &scan.schema) {
            Some(ReadSchema::Struct(rows)) => {
                rows.fields.iter().find(|(_, field)| field.name == *name).map(|(key, _)| key.clone())
            }
            _ => None,
        };
        writing.refuse(
            "records",
            columns.iter().any(|name| key(name).as_ref() != Some(name)),
            "make rows of plain values",
        )?;
        let fields = columns.iter().map(|name| assignment(name, &format!("{path}.{}", quote_name(name))));
        let mapping: Vec<String> =
            fields.chain(writing.text("file_column").map(|name| quote_name(name).into())).collect();
        match (0..records.len()).rfind(|place| is_array(*place)).map(|last| quote_path(&records[..=last])) {
            Some(array) => writing
                .helper("foldDown", [vec![format!("unroll({array}, {array})")], mapping::plain(&mapping)].concat()),
            None => writing.helper("select", mapping::plain(&mapping)),
        }
    }
    if let Some(name) = writing.text("row_column") {
        let output = format!("output({} as long)", quote_name(name));
        writing.helper("keyGenerate", vec![output, "startAt: 1L".into(), "stepValue: 1L".into()]);
    }
    let found = scan
        .filter(|scan| !writing.is_imported() && scan.problem.is_none())
        .map(|scan| scan.schema.columns())
        .unwrap_or_default();
    if let Some((name, _)) = found.iter().find(|(_, ty)| has_empty_struct(ty)) {
        let what = format!("be told the type of {name}, which has an object without fields. Declare it");
        writing.refuse("schema", true, &what)?;
    }
    let never_filled: Vec<&str> = found.iter().filter(|(_, ty)| filled(ty) != **ty).map(|(name, _)| name).collect();
    if found.open {
        writing.remark("there are no rows, so ADF does not get the columns");
    } else if !never_filled.is_empty() {
        writing.remark(format!(
            "ADF does not have a type for what is never filled, so that is text in {}",
            never_filled.join(", ")
        ));
    }
    Ok(())
}
