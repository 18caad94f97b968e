//! Translates a dataset into the options of an inline source or sink.

use serde_json::Value;

use crate::diagnostics::messages;
use crate::value::quote_text;

const FORMATS: [(&str, &str); 5] =
    [("DelimitedText", "delimited"), ("Json", "json"), ("Xml", "xml"), ("Excel", "excel"), ("Parquet", "parquet")];
/// The properties that a script has as options too.
const INLINE: &str = "container fileSystem bucketName folderPath fileName columnDelimiter rowDelimiter quoteChar \
    escapeChar firstRowAsHeader columnNamesAsHeader nullValue encodingName compressionCodec compressionLevel sheetName \
    sheetIndex range";

pub struct InlineDataset {
    /// An option for each of the dataset's properties. A value that is not plain is an expression, which no step reads.
    pub options: Vec<String>,
    /// The dataset's linked service. It is set only if the options say everything, so that the dataset is not needed.
    pub linked_service: Option<Value>,
}

/// Returns `None` for a dataset that is neither a file nor a table.
pub fn inline(dataset: &Value, reference: &Value) -> Option<InlineDataset> {
    let format = FORMATS.iter().find(|(ty, _)| dataset["type"] == *ty).map(|(_, format)| *format);
    if format.is_none() && !dataset["type"].as_str()?.ends_with("Table") {
        return None;
    }
    let mut options: Vec<String> = format.iter().map(|format| format!("format: {}", quote_text(format))).collect();
    let mut is_complete = format.is_some();
    for (key, value) in properties(dataset) {
        let key = match key {
            "firstRowAsHeader" if format == Some("delimited") => "columnNamesAsHeader",
            "schema" => "schemaName",
            "table" => "tableName",
            same => same,
        };
        let plain = resolved(value, dataset, reference);
        is_complete &= plain.is_some() && INLINE.split_whitespace().any(|known| known == key);
        options.push(match plain {
            Some(Value::String(text)) => format!("{key}: {}", quote_text(text)),
            Some(plain) => format!("{key}: {plain}"),
            None => {
                format!("{key}: (dataset({}))", quote_text(&messages::unquoted(value.get("value").unwrap_or(value))))
            }
        });
    }
    let service = &dataset["linkedServiceName"];
    Some(InlineDataset { options, linked_service: (is_complete && service.is_object()).then(|| service.clone()) })
}

/// Every property, with those of the location and the compression among them.
fn properties(dataset: &Value) -> Vec<(&str, &Value)> {
    let mut all = vec![];
    for (key, value) in dataset["typeProperties"].as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("location", Value::Object(location)) => {
                all.extend(location.iter().filter(|(key, _)| *key != "type").map(|(key, value)| (key.as_str(), value)));
            }
            ("compression", _) => {
                all.extend([("compressionCodec", &value["type"]), ("compressionLevel", &value["level"])])
            }
            // The older form has the schema and the name in one text, with SQL Server's brackets.
            ("tableName", _) => all.push(("qualifiedTableName", value)),
            (key, _) => all.push((key, value)),
        }
    }
    all.retain(|(_, value)| !value.is_null());
    all
}

/// Resolves a property to a plain value: itself, or the value of the parameter in `@dataset().name`.
fn resolved<'a>(value: &'a Value, dataset: &'a Value, reference: &'a Value) -> Option<&'a Value> {
    let is_plain = |value: &Value| match value {
        Value::String(text) => !(text.starts_with('@') || text.starts_with("[parameters(")),
        other => other.is_number() || other.is_boolean(),
    };
    if is_plain(value) {
        return Some(value);
    }
    let name = value["value"].as_str().or(value.as_str())?.trim().strip_prefix("@dataset().")?;
    let argument = reference["parameters"].get(name).unwrap_or(&dataset["parameters"][name]["defaultValue"]);
    is_plain(argument).then_some(argument)
}
