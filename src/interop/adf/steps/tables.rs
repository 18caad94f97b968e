//! Sources and sinks that are tables.

use super::places::{self, path_value, template};
use crate::connect::Location;
use crate::diagnostics::{Error, Fix, Result};
use crate::expr::syntax::parser;
use crate::interop::adf::arguments::{Arguments, names};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::script::{Code, quoted};
use crate::nodes::connection::{split_path, split_table_name};
use crate::value::quote_path;

/// Each mark of an alter row, and the option that lets a sink act on it.
const MARKS: [(&str, &str); 4] =
    [("delete", "deletable"), ("update", "updateable"), ("upsert", "upsertable"), ("insert", "insertable")];

/// Sets the table or the query, for when the node is bound to a database.
pub fn read_table(reading: &mut Importer) {
    let given = ["schemaName", "tableName"].into_iter().filter(|key| reading.given(key).is_some());
    let names: Vec<Option<String>> = given.map(|key| reading.option(key, template)).collect();
    if let Some(written) = reading.given("query").filter(|query| *query != "''") {
        return reading.set("query", query(written, reading));
    }
    reading.option("qualifiedTableName", |_| reading.given("tableName").map(drop));
    let names: Vec<String> = names.into_iter().collect::<Option<_>>().unwrap_or_default();
    // SQL Server's usual schema is no other database's.
    let names: Vec<String> = names.into_iter().skip_while(|name| name == "dbo" || name.is_empty()).collect();
    match names.iter().any(|name| name.contains("{$")) {
        _ if reading.given("tableName").is_none() => {}
        true => reading.set("table", names.join(".")),
        false => reading.set("table", quote_path(&names)),
    }
}

/// ADF pastes a parameter into the text, where Flowmill binds it. These agree for a number, and for a whole quoted text.
fn query(written: &str, reading: &Importer) -> Option<String> {
    let query = template(written)?;
    let check = |before: &str, name: &str| {
        let ty = reading.flow.parameters.get(name).and_then(|parameter| parser::ty(&parameter.ty).ok());
        let is_quoted = before.ends_with('\'') && query.contains(&format!("'{{${name}}}'"));
        if is_quoted || ty.is_some_and(|ty| ty.is_number()) { Ok("x".into()) } else { Err(Error::invalid(name)) }
    };
    crate::flow::template::fill(&query, check).is_ok().then_some(query)
}

/// How a sink loads its table, as Flowmill's settings say it.
#[derive(PartialEq)]
struct Loading {
    mode: String,
    keys: Vec<String>,
    ignored: Vec<String>,
}

impl Loading {
    fn of_options(options: &Arguments) -> Self {
        let acts_on_marks = MARKS[..3].iter().any(|(_, option)| options.is_on(option));
        let keys = options.value("keys").and_then(names).filter(|_| acts_on_marks).unwrap_or_default();
        let is_allowed = |option: &str| options.value(option).map_or(option == "insertable", |_| options.is_on(option));
        let ignored = MARKS.iter().filter(|(_, option)| acts_on_marks && !is_allowed(option));
        let mode = if acts_on_marks {
            "upsert"
        } else if options.is_on("recreate") {
            "recreate"
        } else if options.is_on("truncate") {
            "replace"
        } else {
            "append"
        };
        Self { mode: mode.into(), keys, ignored: ignored.map(|(mark, _)| (*mark).to_owned()).collect() }
    }

    fn of_node(writing: &Exporter) -> Self {
        let [keys, ignored] = ["keys", "ignore"].map(|key| writing.lines(key).into_iter().map(str::to_owned).collect());
        Self { mode: writing.text("mode").unwrap_or_default().into(), keys, ignored }
    }

    fn options(&self) -> Result<Vec<String>> {
        let is_ignored = |mark: &str| self.ignored.iter().any(|ignored| ignored.trim() == mark);
        let acts_on = |mark| (self.mode == "upsert" || mark == "insert") && !is_ignored(mark);
        let mut options = MARKS.map(|(mark, option)| format!("{option}: {}", acts_on(mark))).to_vec();
        let keys: Vec<String> = self.keys.iter().map(|key| quoted(&split_path(key).join("."))).collect();
        match self.mode.as_str() {
            "append" => {}
            "replace" => options.push("truncate: true".into()),
            "recreate" => options.push("recreate: true".into()),
            "upsert" => options.push(format!("keys: [{}]", keys.join(", "))),
            other => {
                let fixes = [("Add the rows", "append"), ("Replace its rows", "replace"), ("Make it anew", "recreate")];
                return Err(Error::invalid(format!("ADF cannot load a table in the mode {other}"))
                    .with_fixes(fixes.map(|(label, mode)| Fix::new(label, "mode", mode))));
            }
        }
        Ok(options)
    }
}

pub fn read_mode(reading: &mut Importer) {
    let Loading { mode, keys, ignored } = Loading::of_options(&reading.arguments);
    reading.option("keys", |value| (mode != "upsert" || names(value).is_some()).then_some(()));
    reading.set("mode", mode);
    reading.set("keys", keys);
    reading.set("ignore", ignored);
}

/// For a table from ADF: the options of a mode that has been changed since, in the place of those that were kept.
pub fn changed_mode(writing: &mut Exporter) -> Result<Vec<String>> {
    let loading = Loading::of_node(writing);
    let was_a_table = ["'table'", "'delta'", "'document'"].map(Some).contains(&writing.kept.value("format"));
    if !was_a_table || !writing.node.settings.contains_key("mode") || loading == Loading::of_options(&writing.kept) {
        return Ok(vec![]);
    }
    for option in MARKS.map(|(_, option)| option).into_iter().chain(["keys", "truncate", "recreate"]) {
        writing.kept.remove(option);
    }
    loading.options()
}

/// The options of a source or a sink on a database.
pub fn table(writing: &mut Exporter) -> Result<Vec<String>> {
    writing.refuse(
        "path",
        matches!(crate::nodes::common::paths::location(writing.node), Location::Sqlite(_)),
        "reach an SQLite file",
    )?;
    places::linked(writing, "the server and the credentials");
    let mut options = vec!["store: 'postgres'".to_owned()];
    if writing.node.kind == "source"
        && let Some(query) = writing.text("query")
    {
        writing.refuse("query", query.contains("{$"), "bind a parameter in a query")?;
        writing.refuse("query", is_ordered(query), "run a query that ends in ORDER BY. Use a sort node")?;
        let query = quoted(query.trim_end().trim_end_matches(';').trim_end());
        return Ok([options, vec!["format: 'query'".into(), format!("query: {query}")]].concat());
    }
    let mut names = split_table_name(writing.text("table").unwrap_or_default());
    let (table, schema) = (names.pop().unwrap_or_default(), names.pop().unwrap_or("public".into()));
    options.extend([
        "format: 'table'".into(),
        format!("schemaName: {}", path_value(&schema)),
        format!("tableName: {}", path_value(&table)),
    ]);
    if writing.node.kind == "sink" {
        let loading = Loading::of_node(writing);
        options.extend(loading.options()?);
        if loading.mode != "recreate" {
            writing.remark("in ADF the table must exist before the first run");
        }
    }
    Ok(options)
}

/// Whether a query has ORDER BY outside its brackets and quotes.
fn is_ordered(query: &str) -> bool {
    let outside: String = Code::of(query).filter(|(.., depth)| *depth == 0).map(|(_, sign, _)| sign).collect();
    let outside = outside.to_lowercase().replace(['(', ')'], " ");
    outside.split_whitespace().collect::<Vec<_>>().windows(2).any(|words| words == ["order", "by"])
}
