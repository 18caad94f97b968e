//! Finds the lists of records in a JSON or XML document, from what has been observed of it.

use super::infer::{ObservedObject, ObservedSchema};
use super::{Format, RecordsPath};

/// The names under which an API's reply describes itself.
const ENVELOPE_NAMES: [&str; 11] =
    ["meta", "metadata", "links", "link", "errors", "warnings", "messages", "paging", "pagination", "info", "facets"];

/// Returns the paths of the arrays of objects, and of the objects keyed by id, that are not inside another such list.
pub fn record_lists(document: &ObservedSchema) -> Vec<RecordsPath> {
    let mut lists = Vec::new();
    collect(document, &mut vec![], &mut lists);
    lists
}

fn collect(object: &ObservedSchema, path: &mut Vec<String>, lists: &mut Vec<RecordsPath>) {
    match &object.object {
        Some(ObservedObject::Fields(fields)) => {
            for (name, field) in fields {
                path.push(name.clone());
                if field.list.as_ref().is_some_and(|elements| elements.object.is_some()) {
                    lists.push(RecordsPath { names: path.clone(), entries: false });
                } else {
                    collect(field, path, lists);
                }
                path.pop();
            }
        }
        Some(ObservedObject::Keyed(_)) => lists.push(RecordsPath { names: path.clone(), entries: true }),
        None => {}
    }
}

/// A name in lower case, without a namespace prefix or a leading `@` or `_`.
fn bare(name: &str) -> String {
    name.rsplit(':').next().unwrap_or(name).trim_start_matches(['@', '_']).to_lowercase()
}

/// Whether a list describes the document, as the links of an API's reply do, and is not its data.
pub fn is_in_envelope(list: &RecordsPath) -> bool {
    list.names.iter().any(|name| ENVELOPE_NAMES.contains(&bare(name).as_str()))
}

/// Whether a document has an id. It is then a record itself, such as an invoice, and its lists are its details.
pub fn is_one_record(document: &ObservedSchema, format: Format) -> bool {
    let Some(ObservedObject::Fields(fields)) = &document.object else { return false };
    match fields.first() {
        Some((_, root)) if format == Format::Xml => is_one_record(root, Format::Json),
        _ => fields.keys().any(|name| bare(name) == "id"),
    }
}
