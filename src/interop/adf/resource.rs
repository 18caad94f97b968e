//! Finds the data flow in a file: a bare script, a resource, or an ARM template.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::diagnostics::{Error, ErrorKind, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// The keys under which a data flow lists its steps.
pub const LISTS: [&str; 3] = ["sources", "sinks", "transformations"];

/// A data flow as ADF stores it.
#[derive(Default)]
pub struct Resource {
    pub script: String,
    /// The flow's name, and its properties other than its steps.
    pub properties: Map<String, Value>,
    /// Each step's name, description and references.
    entries: Vec<Value>,
    /// The other resources of a template.
    others: Vec<Value>,
    folder: PathBuf,
}

fn read_text(path: &Path) -> Result<String> {
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES || !metadata.is_file()) {
        return Err(Error::file("read", path, "it is not an ordinary file of at most 256 MB"));
    }
    let bytes = std::fs::read(path).map_err(|error| Error::file("read", path, error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::file("read", path, "it is not UTF-8 text")),
    }
}

fn resources_in(template: &Value) -> Vec<&Value> {
    let inner = template["resources"].as_array().into_iter().flatten();
    [template].into_iter().chain(inner.flat_map(resources_in)).collect()
}

fn is_data_flow(resource: &Value) -> bool {
    ["MappingDataFlow", "Flowlet", "WranglingDataFlow"].iter().any(|ty| resource["properties"]["type"] == *ty)
        || ["script", "scriptLines"].iter().any(|key| !resource["properties"]["typeProperties"][key].is_null())
}

/// A resource's name, which a template writes as `[concat(parameters('factoryName'), '/Orders')]`.
fn name_of(resource: &Value) -> &str {
    let written = resource["name"].as_str().unwrap_or_default();
    written.rsplit('/').next().and_then(|last| last.split('\'').next()).unwrap_or_default()
}

/// The data flows in a template, for the user to choose from.
pub fn flow_names(path: &Path) -> Vec<String> {
    let file = read_text(path).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    resources_in(&file).into_iter().filter(|it| is_data_flow(it)).map(|flow| name_of(flow).to_owned()).collect()
}

impl Resource {
    pub fn read(path: &Path, wanted: Option<&str>) -> Result<Self> {
        let text = read_text(path)?;
        let folder = path.parent().unwrap_or(path).to_owned();
        if !text.trim_start().starts_with(['{', '[']) {
            return Ok(Self { script: text, folder, ..Self::default() });
        }
        let file = serde_json::from_str(&text)
            .map_err(|error| Error::file("read", path, format!("not valid JSON: {error}")))?;
        let (flows, others): (Vec<_>, Vec<_>) = resources_in(&file).into_iter().partition(|it| is_data_flow(it));
        let names: Vec<&str> = flows.iter().map(|flow| name_of(flow)).collect();
        let flow = match (wanted, &flows[..]) {
            (_, []) => return Err(Error::file("import", path, "it holds no data flow of ADF's")),
            (None, [only]) => *only,
            (None, _) => {
                let error = Error::file("import", path, format!("it holds {} data flows", names.len()));
                return Err(error.with_hint(format!("Choose one with --name: {}", names.join(", "))));
            }
            (Some(wanted), _) => *flows
                .iter()
                .find(|flow| name_of(flow) == wanted)
                .ok_or_else(|| Error::unknown(ErrorKind::Invalid, "data flow", wanted, names.iter().copied()))?,
        };
        let resource = Self::of(flow).map_err(|reason| Error::file("import", path, reason))?;
        Ok(Self {
            others: others.into_iter().filter(|it| it["resources"].is_null()).cloned().collect(),
            folder,
            ..resource
        })
    }

    fn of(flow: &Value) -> Result<Self, &'static str> {
        let mut properties = Map::from_iter([("name".to_owned(), name_of(flow).into())]);
        properties.extend(flow["properties"].as_object().cloned().unwrap_or_default());
        if properties.get("type").is_some_and(|ty| ty == "WranglingDataFlow") {
            return Err("it is a Power Query flow, which is another language");
        }
        let mut steps =
            properties.shift_remove("typeProperties").and_then(|it| it.as_object().cloned()).unwrap_or_default();
        let script = match (steps.shift_remove("scriptLines"), steps.shift_remove("script")) {
            (Some(Value::Array(lines)), _) if !lines.is_empty() => lines
                .iter()
                .map(Value::as_str)
                .collect::<Option<Vec<_>>>()
                .ok_or("its script lines are not all text")?
                .join("\n"),
            (_, script) => script.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
        };
        if script.starts_with('[') {
            return Err("its script is computed by the template. Deploy that, and import the flow's own JSON");
        }
        let lists = LISTS.into_iter().filter_map(|list| steps.shift_remove(list));
        let entries = lists.flat_map(|list| list.as_array().cloned().unwrap_or_default()).collect();
        properties.retain(|_, value| value != "MappingDataFlow" && value != "" && *value != Value::Array(vec![]));
        if !steps.is_empty() {
            properties.insert("typeProperties".to_owned(), steps.into());
        }
        Ok(Self { script, properties, entries, ..Self::default() })
    }

    /// A step's description and references.
    pub fn entry(&self, step: &str) -> Map<String, Value> {
        let mut entry = self
            .entries
            .iter()
            .find(|entry| entry["name"] == step)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        entry.shift_remove("name");
        entry
    }

    /// The properties of a dataset in the template, in the factory's `dataset` folder, or beside the flow.
    pub fn dataset(&self, name: &str) -> Option<Value> {
        let is_dataset =
            |resource: &Value| name_of(resource) == name && resource["properties"]["linkedServiceName"].is_object();
        // A name with a separator could lead out of these folders.
        let folders: &[&str] = if name.contains(['/', '\\']) { &[] } else { &["../dataset", "dataset", "."] };
        let files = folders.iter().map(|folder| self.folder.join(folder).join(format!("{name}.json")));
        let in_files = files.filter_map(|path| serde_json::from_str::<Value>(&read_text(&path).ok()?).ok());
        let mut candidates = self.others.iter().filter(|it| is_dataset(it)).cloned().chain(in_files);
        candidates
            .find(|it| it["properties"]["type"].is_string() && !is_data_flow(it))
            .map(|mut it| it["properties"].take())
    }
}
