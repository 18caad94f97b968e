//! What a node had in ADF and has no setting for. It is written back on export, and never acted on.

use serde_json::Value;

use super::{Editor, Setting};
use crate::flow::Node;

/// An object: the step's references to other resources, and its other arguments as script.
pub const ADF: Setting =
    Setting::new("adf", "Kept for ADF", Editor::Kept, "Written back on export, and never acted on")
        .when(|_| false)
        .advanced();
pub const ARGUMENTS: &str = "arguments";

/// The options that make ADF touch files, run commands, or read or write other rows.
const WITH_EFFECTS: [&str; 24] = [
    "truncate",
    "purgeFiles",
    "moveFiles",
    "preCommands",
    "postCommands",
    "preSQLs",
    "postSQLs",
    "recreate",
    "vacuum",
    "modifiedAfter",
    "modifiedBefore",
    "enableCdc",
    "fileList",
    "partitionRootPath",
    "rowDelimiter",
    "dateFormats",
    "timestampFormats",
    "namespacePrefixes",
    "validateSchema",
    "filePattern",
    "rowUrlColumn",
    "rowFolderUrlColumn",
    "outputAssertFailedRows",
    "ignoreAssertFailedRows",
];

/// The two sides of `key: value`.
pub fn option(argument: &str) -> Option<(&str, &str)> {
    let (key, value) = argument.split_once(':').filter(|(_, value)| !value.starts_with('='))?;
    let key = key.trim_end();
    (!key.is_empty() && key.chars().all(|sign| sign.is_alphanumeric() || sign == '_')).then(|| (key, value.trim()))
}

pub fn is_off(value: &str) -> bool {
    ["false", "''", "[]", "0"].contains(&value)
}

pub fn arguments(node: &Node) -> impl Iterator<Item = &str> {
    let arguments = node.settings.get(ADF.key).and_then(|kept| kept[ARGUMENTS].as_array());
    arguments.into_iter().flatten().filter_map(Value::as_str)
}

pub fn references(node: &Node) -> impl Iterator<Item = (&String, &Value)> {
    node.settings.get(ADF.key).and_then(Value::as_object).into_iter().flatten().filter(|(key, _)| *key != ARGUMENTS)
}

pub fn remarks(node: &Node) -> Vec<String> {
    let idle = arguments(node).filter_map(option).filter(|(key, value)| WITH_EFFECTS.contains(key) && !is_off(value));
    idle.map(|(key, _)| format!("{key} is kept for export, and not carried out")).collect()
}
