//! What each of ADF's options asks of a node. One that is not listed here stops the run, so none is passed over.

use super::{adf_passthrough, paths};
use crate::flow::Node;
use crate::nodes::connection::settings;

pub enum Role {
    /// It changes no row, whatever its value.
    Harmless,
    /// The import turns it into this setting, which is the user's from then on.
    Setting(&'static str),
    /// It is carried out only while the node and the value pass this test. With advice for when they do not.
    Needs(fn(&Node, &str) -> bool, &'static str),
    Unknown,
}

const HARMLESS: [&str; 5] = [
    // The store, for which the node's path stands in.
    "format store container fileSystem bucketName database databaseType resourceName entityPath local manifestName \
     manifestType corpusPath corpusStore adlsgen2_fileSystem subformat partitionPath umask",
    // Speed, and upkeep of the store.
    "broadcast partitionLevel isolationLevel staged stageInsert allowCopyCommand batchSize throughput timeout \
     requestInterval compressionLevel autoCompact optimizedWrite vacuum saveOrder stagingSchemaName partitionColumn \
     partitionKey pageSize preferredRegions containerThroughput writeThroughputBudget",
    // What Flowmill detects, and where it stops although ADF would go on.
    "documentForm singleDocument multiLineRow backslashEscape responseFormat ignoreNoFilesFound mergeSchema \
     maxColumns",
    // Hints about types and layout that leave the values as they are.
    "input useSchema preferredIntegralType preferredFractionalType lateral",
    // Details of another option, which stops the run.
    "skipInitialLoad transactionCommit reportSuccessOnError assertFailure_container assertFailure_fileSystem \
     assertFailure_folderPath rejectedData_container rejectedData_fileSystem rejectedData_folderPath",
];

/// Each setting, and the options that become it.
const SETTINGS: [(&str, &str); 20] = [
    ("path", "folderPath fileName wildcardPaths partitionFileNames filePattern entity"),
    ("table", "schemaName tableName qualifiedTableName"),
    ("keys", "keys"),
    ("columns", "allowSchemaDrift"),
    ("delimiter", "columnDelimiter"),
    ("header", "columnNamesAsHeader firstRowAsHeader"),
    ("quote", "quoteChar"),
    ("escape", "escapeChar"),
    ("quote_all", "quoteAll"),
    ("null_value", "nullValue"),
    ("encoding", "encodingName"),
    ("skip", "skipLines"),
    ("sheet", "sheetName sheetIndex"),
    ("range", "range"),
    ("lenient", "unquotedColumnNames asComments hasComments singleQuoted"),
    ("method", "httpMethod"),
    ("paging", "paginationRules"),
    ("body", "body"),
    ("marks", "errors"),
    ("headers", "headers additionalHeaders"),
];

pub fn role(name: &str) -> Role {
    let lists = |names: &str| names.split_whitespace().any(|listed| listed == name);
    if HARMLESS.into_iter().any(lists) {
        return Role::Harmless;
    } else if let Some((key, _)) = SETTINGS.iter().find(|(_, names)| lists(names)) {
        return Role::Setting(key);
    }
    match name {
        "truncate" => Role::Needs(
            |node, value| starts_afresh(node, value, &["replace", "recreate"]),
            "a table needs the mode replace, and no folder is ever cleared",
        ),
        "recreate" => {
            Role::Needs(|node, value| starts_afresh(node, value, &["recreate"]), "a table needs the mode recreate")
        }
        "deletable" | "updateable" | "upsertable" => Role::Needs(
            |node, value| value == "false" || value == "true" && has(node, "mode", "upsert"),
            "only a table with the mode upsert acts on marks",
        ),
        "insertable" => Role::Needs(
            |node, value| value == "true" || value == "false" && has(node, "mode", "upsert"),
            "only a table with the mode upsert leaves out inserts",
        ),
        "query" => Role::Needs(
            |node, value| is_off(value) || settings::DatabaseConfig::QUERY.get(node).is_some() && !is_a_file(node),
            "bind the source to a database and set query",
        ),
        "partitionBy" => Role::Needs(
            |node, value| node.kind != "sink" || !value.starts_with("'key'") || was_a_table(node),
            "no folder is made for each key. file_per writes a file for each",
        ),
        "partitionRootPath" => Role::Needs(starts_at, "the path must be that folder, or a pattern that starts there"),
        "rowDelimiter" => Role::Needs(
            |node, value| value == r"'\n'" || node.kind == "source" && [r"'\r\n'", r"'\r'"].contains(&value),
            "lines are read with LF, CRLF or CR, and written with LF",
        ),
        "compressionType" | "compressionCodec" => {
            Role::Needs(is_compressed_so, "a sink's path must end in .gz for gzip")
        }
        "dateFormats" | "timestampFormats" => {
            Role::Needs(|_, value| is_off(value), "give each column its pattern in schema, and then run without it")
        }
        "errorHandlingOption" => {
            Role::Needs(|_, value| value == "'stopOnFirstError'", "a load stops at its first error")
        }
        "saveMode" => Role::Needs(|_, value| value == "'overwrite'", "a file is always written anew"),
        "booleanFormat" => Role::Needs(
            |_, value| is_off(value) || value.replace(' ', "").eq_ignore_ascii_case("['true','false']"),
            "declare the column as a string, and convert it in a derive",
        ),
        "validationMode" => Role::Needs(|_, value| value == "'none'", "XML is not checked against a schema"),
        "namespaces" => Role::Needs(|_, value| value == "true", "names always go by their namespace"),
        "mode" => Role::Needs(|_, value| value == "'read'", "a source only reads"),
        _ => Role::Unknown,
    }
}

pub fn is_off(value: &str) -> bool {
    ["false", "''", "[]", "['']"].contains(&value)
}

fn has(node: &Node, key: &str, value: &str) -> bool {
    node.settings.get(key).is_some_and(|own| own == value)
}

fn is_a_file(node: &Node) -> bool {
    !paths::written(node).is_empty() && !settings::may_be_database(node)
}

fn was_a_table(node: &Node) -> bool {
    adf_passthrough::arguments(node)
        .any(|argument| matches!(adf_passthrough::option(argument), Some(("format", "'table'" | "'delta'"))))
}

/// A file that stands in for a table is written anew in every run.
fn starts_afresh(node: &Node, value: &str, modes: &[&str]) -> bool {
    let is_replaced = was_a_table(node) && is_a_file(node) || modes.iter().any(|mode| has(node, "mode", mode));
    value == "false" || value == "true" && is_replaced
}

/// The folders below a source's last plain one become columns.
fn starts_at(node: &Node, root: &str) -> bool {
    let folders = paths::written(node).split('/').take_while(|name| !name.contains(['*', '?', '[']));
    let folders: Vec<&str> = folders.filter(|name| !name.is_empty()).collect();
    let wanted: Vec<&str> = root.trim_matches('\'').split('/').filter(|name| !name.is_empty()).collect();
    folders.ends_with(&wanted)
}

/// A source that cannot be unpacked stops the run, and a Parquet file reads the same with any codec.
fn is_compressed_so(node: &Node, codec: &str) -> bool {
    let is_text = has(node, "format", "json") || has(node, "format", "delimited");
    let is_gzip = codec.eq_ignore_ascii_case("'gzip'") && paths::written(node).ends_with(".gz");
    node.kind == "source" || !is_text || is_gzip || ["''", "'none'"].contains(&codec)
}
