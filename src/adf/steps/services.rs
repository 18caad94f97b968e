//! Sources and sinks that are tables or APIs. Their addresses and credentials belong to a linked service there.

use super::places::{path_value, template};
use crate::adf::arguments::{Arguments, names};
use crate::adf::export::Writing;
use crate::adf::import::Reading;
use crate::adf::script::quoted;
use crate::connect::Service;
use crate::error::Result;
use crate::expr::parser;
use crate::nodes::reaching::{names_of, table_names};
use crate::nodes::{connection, secrets};
use crate::value::{Type, quote_name, quote_path};

/// Each mark of an alter row, and the option that lets a sink act on it.
const MARKS: [(&str, &str); 4] =
    [("delete", "deletable"), ("update", "updateable"), ("upsert", "upsertable"), ("insert", "insertable")];

/// Sets the table or the query, for when the node is bound to a database.
pub fn read_table(reading: &mut Reading, options: &Arguments) {
    let names: Option<Vec<String>> =
        ["schemaName", "tableName"].iter().filter_map(|key| options.value(key)).map(template).collect();
    // SQL Server's usual schema is no other database's.
    let names: Vec<String> =
        names.unwrap_or_default().into_iter().skip_while(|name| name == "dbo" || name.is_empty()).collect();
    match options.text("query").filter(|_| reading.node.kind == "source") {
        Some(query) => reading.set("query", query),
        None if names.iter().any(|name| name.contains("{$")) => reading.set("table", names.join(".")),
        None => reading.set("table", quote_path(&names)),
    }
}

/// `truncate` and `recreate` are never carried out, so the mode is never `replace`.
pub fn read_mode(reading: &mut Reading, options: &Arguments) {
    let keys = options
        .value("keys")
        .and_then(names)
        .filter(|_| ["updateable", "upsertable", "deletable"].iter().any(|key| options.is_on(key)));
    reading.set("mode", if keys.is_some() { "upsert" } else { "append" });
    let is_allowed = |option: &str| options.value(option).map_or(option == "insertable", |_| options.is_on(option));
    let ignored = MARKS.iter().filter(|(_, option)| keys.is_some() && !is_allowed(option));
    reading.set("ignore", ignored.map(|(mark, _)| *mark).collect::<Vec<_>>());
    reading.set("keys", keys);
}

/// ADF gives each reply as the struct `body`, so its fields are what the source declares.
pub fn read_api(reading: &mut Reading, options: &Arguments, schema: &mut Vec<String>) {
    let body = schema.iter().filter_map(|line| parser::declaration(line).ok()).find(|(name, _)| name == "body");
    *schema = match body {
        Some((_, Type::Struct(fields))) => {
            fields.iter().map(|(name, ty)| format!("{} as {ty}", quote_name(name))).collect()
        }
        _ => vec![],
    };
    reading.set("nest_in", "body");
    reading.set("method", options.text("httpMethod").filter(|method| method == "POST"));
}

fn linked(writing: &mut Writing, what: &str) {
    let address = secrets::masked(writing.text("path").unwrap_or_default());
    writing.remark(format!("give its linked service {what} of {}", address.split('?').next().unwrap_or_default()));
}

/// The options of a source or a sink on a database.
pub fn table(writing: &mut Writing) -> Result<Vec<String>> {
    writing.refuse("path", connection::service(writing.node) == Some(Service::Sqlite), "reach an SQLite file")?;
    linked(writing, "the server and the credentials");
    let mut options = vec!["store: 'postgres'".to_owned()];
    if let Some(query) = connection::QUERY.text(writing.node) {
        writing.refuse("query", query.contains("{$"), "bind a parameter in a query")?;
        return Ok([options, vec!["format: 'query'".into(), format!("query: {}", quoted(query))]].concat());
    }
    let mut names = table_names(writing.text("table").unwrap_or_default());
    let (table, schema) = (names.pop().unwrap_or_default(), names.pop().unwrap_or("public".into()));
    options.extend([
        "format: 'table'".into(),
        format!("schemaName: {}", path_value(&schema)),
        format!("tableName: {}", path_value(&table)),
    ]);
    if writing.node.kind == "sink" {
        let mode = writing.text("mode").unwrap_or_default();
        let acts_on = |mark| (mode == "upsert" || mark == "insert") && !writing.lines("ignore").contains(&mark);
        options.extend(MARKS.map(|(mark, option)| format!("{option}: {}", acts_on(mark))));
        options.extend((mode == "replace").then(|| "truncate: true".into()));
        let keys: Vec<String> = writing.lines("keys").iter().map(|key| quoted(&names_of(key).join("."))).collect();
        options.extend((!keys.is_empty()).then(|| format!("keys: [{}]", keys.join(", "))));
        if mode == "create" {
            writing.remark("if the table exists, ADF does not stop but adds the rows");
        }
    }
    Ok(options)
}

pub fn api(writing: &mut Writing, is_array: bool) -> Result<Vec<String>> {
    for key in ["page_parameter", "offset_parameter"] {
        writing.refuse(key, writing.text(key).is_some(), "be told in a script to count until a page is empty")?;
    }
    writing.refuse("body", writing.text("body").is_some(), "be given this body in a script")?;
    linked(writing, "the host, the headers and the credentials");
    let address = writing.text("path").unwrap_or_default();
    let below_host = address.splitn(4, '/').nth(3).unwrap_or_default();
    let (entity, query) = below_host.split_once('?').unwrap_or((below_host, ""));
    let holds_a_secret = |pair: &&str| {
        !writing.flow.secrets_in(pair).is_empty() || !secrets::in_address(&format!("https://host/?{pair}")).is_empty()
    };
    writing.refuse("path", holds_a_secret(&entity), "have a secret in the path of an address")?;
    let query = query.split('&').filter(|pair| !pair.is_empty() && !holds_a_secret(pair)).collect::<Vec<_>>().join("&");
    let in_body = |path: &str| quoted(&format!("body.{}", quote_path(&names_of(path))));
    let paging = match (writing.text("next"), writing.text("cursor")) {
        (Some(next), _) => format!("'AbsoluteUrl' -> {}", in_body(next)),
        (_, Some(cursor)) => format!(
            "{} -> {}",
            quoted(&format!("QueryParameters.{}", writing.text("cursor_parameter").unwrap_or("cursor"))),
            in_body(cursor)
        ),
        _ => "'supportRFC5988' -> 'true'".into(),
    };
    Ok(vec![
        "format: 'rest'".into(),
        format!("entity: {}", path_value([entity, &query].join("?").trim_end_matches('?'))),
        format!("httpMethod: {}", quoted(writing.text("method").unwrap_or_default())),
        format!("timeout: {}", writing.integer("timeout").unwrap_or(60)),
        format!("paginationRules: [{paging}]"),
        format!(
            "responseFormat: ['type' -> 'json', 'documentForm' -> '{}']",
            if is_array { "arrayOfDocuments" } else { "singleDocument" }
        ),
    ])
}

/// The bucket or the container of an object store's address.
pub fn container(writing: &mut Writing) -> Result<Option<String>> {
    let name =
        writing.text("path").and_then(|address| address.split('/').nth(2)?.split('@').next()).unwrap_or_default();
    let option = match connection::service(writing.node) {
        Some(Service::S3) => {
            writing.refuse("path", writing.node.kind == "sink", "write to S3").map(|()| "bucketName")?
        }
        Some(Service::Azure) if writing.text("path").is_some_and(|address| address.starts_with("abfs")) => "fileSystem",
        Some(Service::Azure) => "container",
        _ => return Ok(None),
    };
    linked(writing, "the account and the credentials");
    Ok(Some(format!("{option}: {}", path_value(name))))
}
