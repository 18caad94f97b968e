//! Says what a dataset says, as the options of an inline source or sink.

use serde_json::Value;

use super::script::quoted;

const FORMATS: [(&str, &str); 5] =
    [("DelimitedText", "delimited"), ("Json", "json"), ("Xml", "xml"), ("Excel", "excel"), ("Parquet", "parquet")];
const PLACES: [&str; 4] = ["container", "fileSystem", "folderPath", "fileName"];
const DIALECT: [&str; 11] = [
    "columnDelimiter",
    "rowDelimiter",
    "quoteChar",
    "escapeChar",
    "firstRowAsHeader",
    "nullValue",
    "encodingName",
    "compressionCodec",
    "sheetName",
    "sheetIndex",
    "range",
];

pub struct Inline {
    pub options: Vec<String>,
    /// Where the options say everything, so that the dataset is no longer needed.
    pub linked_service: Option<Value>,
}

/// `None` for a dataset that is neither a file nor a table.
pub fn inline(dataset: &Value, reference: &Value) -> Option<Inline> {
    let properties = &dataset["typeProperties"];
    if dataset["type"].as_str()?.ends_with("Table") {
        let name = |(option, key)| {
            Some(format!("{option}: {}", quoted(resolved(&properties[key], dataset, reference)?.as_str()?)))
        };
        return Some(Inline {
            options: [("schemaName", "schema"), ("tableName", "table")].into_iter().filter_map(name).collect(),
            linked_service: None,
        });
    }
    let (_, format) = FORMATS.iter().find(|(ty, _)| dataset["type"] == *ty)?;
    let given = PLACES.iter().map(|key| (*key, &properties["location"][key]));
    let given = given.chain(DIALECT.iter().map(|key| (*key, &properties[key]))).filter(|(_, value)| !value.is_null());
    let (mut options, mut is_whole) = (vec![format!("format: {}", quoted(format))], true);
    for (key, value) in given {
        let key = if key == "firstRowAsHeader" && *format == "delimited" { "columnNamesAsHeader" } else { key };
        match resolved(value, dataset, reference) {
            Some(Value::String(text)) => options.push(format!("{key}: {}", quoted(text))),
            Some(plain) => options.push(format!("{key}: {plain}")),
            None => is_whole = false,
        }
    }
    let service = &dataset["linkedServiceName"];
    Some(Inline { options, linked_service: (is_whole && service.is_object()).then(|| service.clone()) })
}

/// A plain value, or that of the parameter in `@dataset().name`.
fn resolved<'a>(value: &'a Value, dataset: &'a Value, reference: &'a Value) -> Option<&'a Value> {
    let is_plain = |value: &&Value| match value {
        Value::String(text) => !(text.starts_with('@') || text.starts_with("[parameters(")),
        other => other.is_number() || other.is_boolean(),
    };
    Some(value).filter(is_plain).or_else(|| {
        let name = value["value"].as_str().or(value.as_str())?.trim().strip_prefix("@dataset().")?;
        let given = reference["parameters"].get(name);
        Some(given.unwrap_or(&dataset["parameters"][name]["defaultValue"])).filter(is_plain)
    })
}
