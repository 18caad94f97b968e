//! Imports a whole factory into a folder of flows, with a named connection for each linked service, and says which flows
//! are ready to run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::adf::{self, Factory, ResourceKind};
use crate::compile::Job;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::disk::commit::write_atomically;
use crate::engine::{Control, Engine, ScanMode};
use crate::flow::{Flow, Parameter, Settings};
use crate::nodes::common::paths;
use crate::nodes::connection::named::{self, Connections};
use crate::nodes::connection::secrets;
use crate::nodes::kinds::{input, source};

pub struct Migration {
    /// Each data flow's name, and its flow or why there is none.
    flows: Vec<(String, Result<Flow>)>,
    /// The names of the flowlets and the libraries among them.
    parts: BTreeSet<String>,
    /// The connection of each linked service that a flow uses, with the service's type.
    pub services: IndexMap<String, String>,
    /// The names of all its linked services, used or not.
    all_services: Vec<String>,
    pub pipelines: Vec<String>,
    pub triggers: Vec<String>,
    /// The files that could not be read.
    pub unread: Vec<Error>,
}

pub struct FlowStatus {
    pub name: String,
    pub file: PathBuf,
    pub readiness: Readiness,
    /// Whether an earlier file with other content was left in place.
    pub is_kept: bool,
}

pub enum Readiness {
    Ready,
    /// It is a flowlet or a library, which runs only in other flows.
    Part,
    /// It lacks only these connections, and values for these parameters.
    Needs {
        connections: Vec<String>,
        parameters: Vec<String>,
    },
    Stopped(Error),
}

impl FlowStatus {
    pub fn describe(&self) -> String {
        let text = match &self.readiness {
            Readiness::Ready => "ready".to_owned(),
            Readiness::Part => "for other flows to use".to_owned(),
            Readiness::Needs { connections, parameters } => {
                let lists = [("a connection for", connections), ("a value for", parameters)];
                let needs = lists.iter().filter(|(_, names)| !names.is_empty());
                format!(
                    "needs {}",
                    needs
                        .map(|(what, names)| format!("{what} {}", names.join(", ")))
                        .collect::<Vec<_>>()
                        .join(", and ")
                )
            }
            Readiness::Stopped(error) => {
                format!(
                    "stops{}: {}",
                    error.node.as_ref().map(|node| format!(" at {node}")).unwrap_or_default(),
                    error.text()
                )
            }
        };
        if self.is_kept { format!("{text} (its earlier file differs, and was kept)") } else { text }
    }
}

impl Migration {
    /// `path` is a repository's folder or an ARM template.
    pub fn read(path: &Path) -> Result<Self> {
        let factory = Factory::read(path)?;
        let names = |kind| factory.all(kind).map(|resource| adf::name_of(resource).to_owned()).collect();
        let mut migration = Self {
            flows: vec![],
            parts: BTreeSet::new(),
            services: IndexMap::new(),
            all_services: names(ResourceKind::LinkedService),
            pipelines: names(ResourceKind::Pipeline),
            triggers: names(ResourceKind::Trigger),
            unread: factory.unread.clone(),
        };
        for resource in factory.all(ResourceKind::DataFlow) {
            let name = adf::name_of(resource).to_owned();
            let mut flow = adf::import_resource(&factory, resource);
            if let Ok(flow) = &mut flow {
                migration.services.extend(adf::use_connections(flow, &factory));
            }
            if adf::is_part(resource) {
                migration.parts.insert(name.clone());
            }
            migration.flows.push((name, flow));
        }
        if migration.flows.is_empty() {
            return Err(Error::file("import", path, "it holds no data flow of ADF's"));
        }
        migration.services.sort_keys();
        Ok(migration)
    }

    /// The connections of the flows in a folder.
    pub fn connections(folder: &Path) -> Result<Connections> {
        Connections::load(folder.join(named::FILE_NAME))
    }

    /// Writes the flows that `folder` does not have yet, and maps services to paths or addresses in one environment. A relative
    /// path starts at `folder`.
    pub fn write(
        &self,
        folder: &Path,
        mapped: &[(String, String)],
        environment: Option<&str>,
        engine: &Engine,
        control: &Control,
    ) -> Result<Vec<FlowStatus>> {
        let mut connections = Self::connections(folder)?;
        for (service, path) in mapped {
            let name = adf::connection_name(service);
            if !self.services.contains_key(&name) && !self.all_services.contains(service) {
                return Err(Error::unknown(
                    ErrorKind::Invalid,
                    "linked service",
                    service,
                    self.services.keys().map(String::as_str),
                ));
            }
            if !secrets::find_in_address(path).is_empty() {
                let error = Error::invalid(format!("the address for {service} holds a secret, which would be saved"));
                return Err(error.with_hint("Write {$PASSWORD} in its place, and set that environment variable"));
            }
            let settings = connections.of_mut(environment).entry(name).or_insert_with(Settings::new);
            settings.insert(paths::KEY.to_string(), path.as_str().into());
        }
        connections.save()?;
        let mut statuses = Vec::new();
        for (name, flow) in &self.flows {
            let file = folder.join(adf::file_name(name));
            let (readiness, is_kept) = match flow {
                Ok(flow) => (Readiness::Part, write_if_new(&file, flow)?),
                Err(error) => (Readiness::Stopped(error.clone()), false),
            };
            statuses.push(FlowStatus { name: name.clone(), file, readiness, is_kept });
        }
        let known = connections.of(environment).cloned().unwrap_or_default();
        let is_unchecked = |status: &&mut FlowStatus| {
            matches!(status.readiness, Readiness::Part) && !self.parts.contains(&status.name)
        };
        for status in statuses.iter_mut().filter(is_unchecked) {
            let job = Job {
                file: Some(status.file.clone()),
                folder: folder.to_owned(),
                environment: environment.map(Into::into),
                skips_data: true,
                ..Job::default()
            };
            let checked = Flow::load(&status.file)
                .and_then(|flow| readiness(job, flow, |name| known.contains_key(name), engine, control));
            control.check()?;
            status.readiness = checked.unwrap_or_else(Readiness::Stopped);
        }
        Ok(statuses)
    }
}

/// Returns whether another flow is there already. It may have been edited, and so is kept.
pub fn write_if_new(file: &Path, flow: &Flow) -> Result<bool> {
    if file.exists() {
        return Ok(!Flow::load(file).is_ok_and(|earlier| earlier.computes_like(flow)));
    }
    write_atomically(file, flow.to_text().as_bytes()).map(|()| false)
}

/// Checks a flow by its declared columns, and contacts no host.
fn readiness(
    job: Job,
    flow: Flow,
    is_mapped: impl Fn(&str) -> bool,
    engine: &Engine,
    control: &Control,
) -> Result<Readiness> {
    let is_unset =
        |it: &Parameter| it.default.is_none() && it.expression.is_none() && !it.is_connection() && !it.is_secret();
    let text = flow.to_text();
    let unset = flow.parameters.iter().filter(|(name, it)| is_unset(it) && text.contains(&format!("${name}")));
    let parameters: Vec<String> = unset.map(|(name, _)| name.clone()).collect();
    let mut connections = BTreeSet::new();
    let mut job = job.with_flow(flow.clone());
    detach(&mut job, &flow, &is_mapped, &mut connections);
    let compiled = engine.check(&job, ScanMode::Full, control)?;
    let is_about_place = |problem: &Error| {
        problem.is_about(paths::KEY)
            && job.node(problem.node.as_deref().unwrap_or_default()).is_some_and(paths::has_path_or_address)
    };
    let is_expected = |problem: &Error| {
        [source::data_not_read(), input::has_no_caller()].iter().any(|it| it.message == problem.message)
            || problem.kind == ErrorKind::Unfinished && (!parameters.is_empty() || is_about_place(problem))
    };
    if let Some(problem) = compiled.problems().into_iter().find(|problem| !is_expected(problem)) {
        return Err(problem);
    }
    if connections.is_empty() && parameters.is_empty() {
        return Ok(Readiness::Ready);
    }
    Ok(Readiness::Needs { connections: connections.into_iter().collect(), parameters })
}

/// Takes the paths off the nodes whose connections are missing, so that the rest is checked, and lists those connections. No
/// other connection may be opened either.
fn detach(job: &mut Job, written: &Flow, is_mapped: &impl Fn(&str) -> bool, missing: &mut BTreeSet<String>) {
    job.network_policy.allowed = Some(Default::default());
    job.missing_connections.clear();
    for (node, as_written) in job.flow.nodes.iter_mut().zip(&written.nodes) {
        if let Some((name, _)) = named::used_by(written, as_written).filter(|(name, _)| !is_mapped(name)) {
            missing.insert(name.to_owned());
            node.settings.shift_remove(paths::KEY.as_str());
        }
    }
    for flowlet in job.flowlets.values_mut().flatten() {
        if let Some(Ok(written)) = flowlet.file.as_deref().map(Flow::load) {
            detach(flowlet, &written, is_mapped, missing);
        }
    }
}
