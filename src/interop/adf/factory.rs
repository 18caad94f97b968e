//! A factory's resources, from a repository's folder, an ARM template, or the surroundings of one data flow's file.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::diagnostics::{Error, ErrorKind, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// The folders of a repository, which are also the types of a template's resources, apart from a plural's `s`.
const FOLDERS: [&str; 5] = ["dataflow", "dataset", "linkedservice", "pipeline", "trigger"];

#[derive(Clone, Copy, PartialEq)]
pub enum ResourceKind {
    DataFlow,
    Dataset,
    LinkedService,
    Pipeline,
    Trigger,
}

const KINDS: [ResourceKind; 5] = [
    ResourceKind::DataFlow,
    ResourceKind::Dataset,
    ResourceKind::LinkedService,
    ResourceKind::Pipeline,
    ResourceKind::Trigger,
];

#[derive(Default)]
pub struct Factory {
    resources: Vec<(ResourceKind, Value)>,
    /// The files of a repository that could not be read.
    pub unread: Vec<Error>,
}

pub fn read_text(path: &Path) -> Result<String> {
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES || !metadata.is_file()) {
        return Err(Error::file("read", path, "it is not an ordinary file of at most 256 MB"));
    }
    let bytes = std::fs::read(path).map_err(|error| Error::file("read", path, error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::file("read", path, "it is not UTF-8 text")),
    }
}

/// A resource's name, which a template writes as `[concat(parameters('factoryName'), '/Orders')]`.
pub fn name_of(resource: &Value) -> &str {
    let written = resource["name"].as_str().unwrap_or_default();
    written.rsplit('/').next().and_then(|last| last.split('\'').next()).unwrap_or_default()
}

fn kind_of(resource: &Value) -> Option<ResourceKind> {
    let properties = &resource["properties"];
    let has_script = ["script", "scriptLines"].iter().any(|key| !properties["typeProperties"][key].is_null());
    if ["MappingDataFlow", "Flowlet", "WranglingDataFlow", "UDFLibrary"].iter().any(|ty| properties["type"] == *ty)
        || has_script
    {
        return Some(ResourceKind::DataFlow);
    }
    if properties["linkedServiceName"].is_object() && properties["type"].is_string() {
        return Some(ResourceKind::Dataset);
    }
    let ty = resource["type"].as_str()?.rsplit('/').next()?;
    kind_named(ty.strip_suffix('s')?)
}

fn kind_named(name: &str) -> Option<ResourceKind> {
    Some(KINDS[FOLDERS.iter().position(|folder| folder.eq_ignore_ascii_case(name))?])
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listed.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

impl Factory {
    /// The resources in one file's text.
    pub fn of_json(path: &Path, text: &str) -> Result<Self> {
        let mut factory = Self::default();
        factory.add_json(path, text, None)?;
        Ok(factory)
    }

    /// A repository, which may be one folder further down, or a template.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::of_json(path, &read_text(path)?);
        }
        let has_flows = |folder: &PathBuf| folder.join(FOLDERS[0]).is_dir();
        let roots: Vec<PathBuf> = [path.to_owned()].into_iter().chain(entries(path)).filter(has_flows).collect();
        let mut factory = Self::default();
        match &roots[..] {
            [] => return Err(Error::file("import", path, "it has no folder dataflow, as a factory's repository does")),
            [root] | [root, ..] if roots.len() == 1 || root == path => factory.add_repository(root),
            _ => {
                return Err(
                    Error::file("import", path, "it holds several factories").with_hint("Choose one of its folders")
                );
            }
        }
        Ok(factory)
    }

    /// Adds what a single data flow may refer to: the files beside it, and those of its repository.
    pub fn add_surroundings(&mut self, file: &Path) {
        let folder = crate::disk::paths::real_path(file).with_file_name("");
        self.add_repository(&folder);
        if let Some(root) = folder.parent() {
            self.add_repository(root);
        }
        self.add_folder(&folder, None);
    }

    fn add_repository(&mut self, root: &Path) {
        for folder in entries(root) {
            if let Some(kind) = kind_named(&crate::disk::paths::name_of(&folder)) {
                self.add_folder(&folder, Some(kind));
            }
        }
    }

    /// Without a `kind` the folder may also hold large data files, which are left unread.
    fn add_folder(&mut self, folder: &Path, kind: Option<ResourceKind>) {
        const MAX_STRAY_BYTES: u64 = 1 << 20;
        for path in entries(folder).iter().filter(|path| path.extension().is_some_and(|it| it == "json")) {
            if kind.is_some() || path.metadata().is_ok_and(|metadata| metadata.len() < MAX_STRAY_BYTES) {
                let added = read_text(path).and_then(|text| self.add_json(path, &text, kind));
                self.unread.extend(added.err());
            }
        }
    }

    fn add_json(&mut self, path: &Path, text: &str, of_folder: Option<ResourceKind>) -> Result<()> {
        let file: Value = serde_json::from_str(text)
            .map_err(|error| Error::file("read", path, format!("not valid JSON: {error}")))?;
        let defaults = file["parameters"].as_object().cloned().unwrap_or_default();
        let mut pending = vec![file];
        while let Some(mut resource) = pending.pop() {
            if let Some(Value::Array(inner)) = resource.as_object_mut().and_then(|it| it.shift_remove("resources")) {
                pending.extend(inner.into_iter().rev());
            }
            let Some(kind) = kind_of(&resource).or(of_folder).filter(|_| resource["properties"].is_object()) else {
                continue;
            };
            fill_in_defaults(&mut resource["properties"], &defaults);
            if resource["name"].is_null() && kind != ResourceKind::DataFlow {
                resource["name"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
            }
            if self.find(kind, name_of(&resource)).is_none() {
                self.resources.push((kind, resource));
            }
        }
        Ok(())
    }

    pub fn all(&self, kind: ResourceKind) -> impl Iterator<Item = &Value> {
        self.resources.iter().filter(move |(own, _)| *own == kind).map(|(_, resource)| resource)
    }

    pub fn find(&self, kind: ResourceKind, name: &str) -> Option<&Value> {
        self.all(kind).find(|resource| name_of(resource).eq_ignore_ascii_case(name))
    }

    /// The data flow that is asked for, or else the only one. Flowlets and libraries count only if there is no other.
    pub fn choose(&self, path: &Path, wanted: Option<&str>) -> Result<&Value> {
        let names = self.flow_names();
        let name = match (wanted, &names[..]) {
            (_, []) => return Err(Error::file("import", path, "it holds no data flow of ADF's")),
            (Some(name), _) | (None, &[name]) => name,
            (None, _) => {
                let error = Error::file("import", path, format!("it holds {} data flows", names.len()));
                return Err(error.with_hint(format!(
                    "Choose one with --name: {}. With a folder as the output, all are imported",
                    names.join(", ")
                )));
            }
        };
        self.find(ResourceKind::DataFlow, name)
            .ok_or_else(|| Error::unknown(ErrorKind::Invalid, "data flow", name, names))
    }

    pub fn flow_names(&self) -> Vec<&str> {
        let (parts, flows): (Vec<_>, Vec<_>) = self.all(ResourceKind::DataFlow).partition(|flow| is_part(flow));
        if flows.is_empty() { parts } else { flows }.into_iter().map(name_of).collect()
    }

    /// What the pipelines that run a data flow give to the parameters of a step's dataset. Where they differ, the value is an
    /// expression.
    pub fn dataset_arguments(&self, flow: &str, step: &str) -> Value {
        let mut arguments = Map::new();
        let mut pending: Vec<&Value> = self.all(ResourceKind::Pipeline).collect();
        while let Some(value) = pending.pop() {
            if value["referenceName"] == flow {
                for (name, given) in value["datasetParameters"][step].as_object().into_iter().flatten() {
                    let known = arguments.entry(name).or_insert_with(|| given.clone());
                    if known != given {
                        *known = "@differs".into();
                    }
                }
            }
            pending.extend(
                value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values)),
            );
        }
        arguments.into()
    }
}

/// Whether a data flow is a flowlet or a library, which other flows use.
pub fn is_part(flow: &Value) -> bool {
    ["Flowlet", super::libraries::RESOURCE_TYPE].iter().any(|ty| flow["properties"]["type"] == *ty)
}

/// The name in a template's `[parameters('name')]`.
pub fn parameter_name(text: &str) -> Option<&str> {
    text.strip_prefix("[parameters('")?.strip_suffix("')]")
}

/// Replaces each `[parameters('name')]` of a template by that parameter's default.
fn fill_in_defaults(value: &mut Value, defaults: &Map<String, Value>) {
    match value {
        Value::String(text) => {
            if let Some(default) = parameter_name(text).and_then(|name| defaults.get(name)?.get("defaultValue")) {
                *value = default.clone();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in_defaults(item, defaults)),
        Value::Object(members) => members.values_mut().for_each(|member| fill_in_defaults(member, defaults)),
        _ => {}
    }
}
