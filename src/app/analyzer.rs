//! Has the engine analyse the flow after each edit, and tells the panels what it has found.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::background::{AsyncMemo, Task};
use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, ErrorKind};
use crate::engine::{Analysis, Control, Engine, NodeReport, View};
use crate::flow::{Document, Flow, Port};
use crate::nodes::common::paths;
use crate::nodes::connection::{NetworkPolicy, named};
use crate::nodes::kinds::source::SourceConfig;
use crate::value::Fields;

#[derive(Clone)]
pub struct JobAnalysis {
    pub job: Arc<Job>,
    /// Differs for each compiled flow, and so is a key for whatever is derived from that.
    pub serial: u64,
    analysis: Analysis,
}

impl JobAnalysis {
    /// Whether the rows at a port depend on random values, and the analysis has yet to cache the ones that it counts.
    pub fn is_provisional(&self, compiled: &CompiledFlow, port: &Port) -> bool {
        let is_volatile = compiled.relation(port).is_some_and(|id| compiled.plan.fingerprint(id).is_volatile);
        is_volatile && !self.dry_run.is_complete
    }

    /// Whether a local source now has other files, or other versions of them. This lists each folder again.
    fn have_files_changed(&self) -> bool {
        self.compiled.sources.iter().any(|(name, bound)| {
            let files = &bound.source.files;
            let selection = self.compiled.nodes.get(&**name).and_then(|node| node.plan.reads.as_ref());
            let (Some(selection), Some(node)) = (selection, self.job.node(name)) else {
                return files.iter().any(|file| file.check_unchanged().is_err());
            };
            let listed = selection.list(SourceConfig::FORMAT.get(node), &StatsCollector::default());
            !listed.is_ok_and(|(now, _)| now == *files)
        })
    }
}

impl Deref for JobAnalysis {
    type Target = Analysis;

    fn deref(&self) -> &Analysis {
        &self.analysis
    }
}

pub struct Analyzer {
    pub engine: Arc<Engine>,
    job: Arc<Job>,
    /// The flow that `job` was made of, with its connections still by their names.
    written_flow: Flow,
    /// The environment whose named connections the flow uses.
    pub environment: Option<String>,
    /// Whether the connections, the flowlets and the libraries have to be loaded again.
    are_other_files_outdated: bool,
    /// See [`Job::caller`].
    pub caller: Option<(Arc<Job>, String)>,
    /// Goes up with each edit that can change rows.
    pub revision: u64,
    /// The last gesture that changed what the flow computes.
    pub last_edit: u64,
    /// The subset of a node's rows that is being looked at.
    pub opened: Option<Port>,
    /// Whether incremental sources also show what runs have read.
    pub previews_everything: bool,
    /// The revision of the document that `job` was last compared with.
    document_revision: u64,
    analysis: AsyncMemo<u64, JobAnalysis>,
    /// Tells whether the sources' files have changed since the analysis listed them.
    file_check: Option<Task<bool>>,
    pub network_policy: NetworkPolicy,
    /// Each node that would contact another machine, with that destination.
    destinations: Vec<(String, String)>,
}

pub enum Status<'a> {
    Working,
    /// A node before it has a problem.
    Waiting,
    Problem(&'a Error),
    Ready(&'a NodeReport),
}

impl Analyzer {
    pub fn new(engine: Arc<Engine>) -> Self {
        let network_policy = NetworkPolicy { allowed: Some(Default::default()), ..NetworkPolicy::default() };
        Self {
            engine,
            job: Arc::default(),
            written_flow: Flow::default(),
            environment: named::environment_of_process(),
            are_other_files_outdated: false,
            caller: None,
            revision: 0,
            last_edit: 0,
            opened: None,
            previews_everything: false,
            document_revision: 0,
            analysis: AsyncMemo::default(),
            file_check: None,
            network_policy,
            destinations: vec![],
        }
    }

    /// Takes the flow as it now is, without starting any work.
    pub fn take_in(&mut self, document: &Document) {
        let has_same_options = self.job.network_policy == self.network_policy
            && self.job.opened == self.opened
            && self.job.starts_over == self.previews_everything
            && !self.are_other_files_outdated;
        if self.document_revision == document.revision() && has_same_options {
            return;
        }
        self.document_revision = document.revision();
        let is_edited = !self.written_flow.computes_like(document.flow());
        if is_edited {
            self.last_edit = document.gesture();
        }
        if is_edited
            || self.job.folder != document.folder()
            || self.job.file.as_deref() != document.path()
            || !has_same_options
        {
            let job = Job {
                environment: self.environment.clone(),
                file: document.path().map(Into::into),
                folder: document.folder().into(),
                network_policy: self.network_policy.clone(),
                opened: self.opened.clone(),
                caller: self.caller.clone(),
                starts_over: self.previews_everything,
                ..Job::default()
            }
            .with_flow(document.flow().clone());
            self.written_flow = document.flow().clone();
            self.are_other_files_outdated = false;
            self.destinations = job.map_nodes(|id, resolver| {
                let connects = paths::has_path_or_address(resolver.node);
                Some((id.to_string(), connects.then(|| resolver.destination())??))
            });
            self.job = Arc::new(job);
            self.refresh();
        }
    }

    pub fn set_environment(&mut self, name: Option<String>) {
        self.environment = name;
        self.are_other_files_outdated = true;
    }

    pub fn load_other_files_again(&mut self) {
        self.are_other_files_outdated = true;
    }

    /// Notices if another program has changed a flowlet or a library.
    pub fn check_linked_files(&mut self, document: &Document) {
        let now = Job::clone(&self.job).with_flow(document.flow().clone());
        self.are_other_files_outdated |= !now.has_same_linked_files(&self.job);
    }

    pub fn destination(&self, node: &str) -> Option<&String> {
        self.destinations.iter().find(|(own, _)| own == node).map(|(_, destination)| destination)
    }

    /// The nodes whose destinations the user has not allowed.
    pub fn awaiting(&self) -> impl Iterator<Item = &(String, String)> {
        self.destinations
            .iter()
            .filter(|(_, destination)| self.network_policy.allowed.iter().any(|allowed| !allowed.contains(destination)))
    }

    /// The destinations of this flow that the user has allowed.
    pub fn allowed(&self) -> Vec<String> {
        let is_allowed =
            |destination: &&String| self.network_policy.allowed.iter().any(|allowed| allowed.contains(*destination));
        self.destinations.iter().map(|(_, destination)| destination).filter(is_allowed).cloned().collect()
    }

    pub fn allow(&mut self, destinations: Vec<String>) {
        self.network_policy.allowed.get_or_insert_default().extend(destinations);
    }

    /// Starts an analysis if the flow computes something else than before. Moving a node or editing a note starts none.
    /// `views` is what the preview panel shows, which the same pass over the data then gives.
    pub fn follow(&mut self, context: &egui::Context, document: &Document, views: impl FnOnce() -> Vec<View>) {
        self.take_in(document);
        if let Some(Ok(true)) = self.file_check.as_mut().and_then(Task::poll) {
            self.refresh();
        }
        self.file_check.take_if(|task| task.is_finished);
        self.analysis.follow(context, self.revision, || {
            let engine = self.engine.clone();
            let job = self.job.clone();
            let views = views();
            move |control: &Control, publish: &dyn Fn(JobAnalysis)| {
                static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
                let last: RefCell<Option<JobAnalysis>> = RefCell::default();
                let stamp = |analysis: &Analysis| {
                    let mut last = last.borrow_mut();
                    let serial = match &*last {
                        Some(last) if Arc::ptr_eq(&last.compiled, &analysis.compiled) => last.serial,
                        _ => NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
                    };
                    last.insert(JobAnalysis { job: job.clone(), serial, analysis: analysis.clone() }).clone()
                };
                Ok(stamp(&engine.analyze(&job, &views, control, &|analysis| publish(stamp(analysis)))?))
            }
        });
    }

    /// Gives a new analysis a moment to compute its pages.
    pub fn wait_for_pages(&mut self, deadline: Instant) {
        self.analysis.wait(deadline, |analysis| analysis.has_final_pages());
    }

    /// Analyses the flow again, for instance after a file has changed.
    pub fn refresh(&mut self) {
        self.revision += 1;
    }

    pub fn fetch_again(&mut self) {
        self.engine.clear_remote_cache();
        self.refresh();
    }

    /// Fetches and computes everything anew.
    pub fn start_over(&mut self) {
        self.are_other_files_outdated = true;
        self.engine.clear_preview_cache();
        self.fetch_again();
    }

    /// Looks again if a file may have been changed by something else.
    pub fn refresh_if_files_changed(&mut self, context: &egui::Context) {
        let Some(analysis) = self.analysis().cloned() else { return };
        let compiled = &analysis.compiled;
        let reads_sqlite = compiled.nodes.values().any(|node| node.plan.fetches.is_some() && node.plan.reads.is_some());
        if reads_sqlite
            || compiled.problems().iter().any(|problem| matches!(problem.kind, ErrorKind::Data | ErrorKind::Io))
        {
            self.refresh();
        } else {
            self.file_check = Some(Task::start(context, move |_, _| Ok(analysis.have_files_changed())));
        }
    }

    pub fn is_checking_files(&self) -> bool {
        self.file_check.is_some()
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub fn analysis(&self) -> Option<&JobAnalysis> {
        self.analysis.value()
    }

    pub fn compiled(&self) -> Option<&CompiledFlow> {
        Some(&self.analysis()?.compiled)
    }

    pub fn working(&self) -> Option<&Control> {
        self.analysis.working()
    }

    pub fn columns(&self, port: &Port) -> Option<&Fields> {
        self.compiled()?.columns(port)
    }

    /// Whether a remote node awaits a new analysis. Its old results are hidden meanwhile, since that may take minutes.
    fn is_being_fetched(&self, node: &str) -> bool {
        let is_outdated = self.analysis().is_some_and(|known| !Arc::ptr_eq(&known.job, &self.job));
        is_outdated && self.working().is_some() && self.destination(node).is_some()
    }

    /// A name that the sample lacks may yet turn up, so it is no problem until everything has been read.
    pub fn problems(&self, node: &str) -> Vec<&Error> {
        if let Some(error) = self.analysis.error() {
            return vec![error];
        }
        let Some(analysis) = self.current_analysis_of(node) else { return vec![] };
        let in_settings = analysis.compiled.nodes.get(node).into_iter().flat_map(|node| &node.problems);
        let in_settings = in_settings.filter(|problem| !analysis.compiled.may_be_sampling_error(problem));
        // A Flowlet node shows the problems of the nodes inside it.
        let is_here = |problem: &&Error| problem.node.as_deref().is_some_and(|id| Port::parse(id).node == node);
        let in_rows = analysis.dry_run.problems.iter().filter(is_here);
        in_settings.chain(in_rows).collect()
    }

    fn current_analysis_of(&self, node: &str) -> Option<&JobAnalysis> {
        if self.is_being_fetched(node) { None } else { self.analysis() }
    }

    /// A node's counts, or `None` while it is being counted.
    pub fn report(&self, node: &str) -> Option<&NodeReport> {
        let dry_run = &self.current_analysis_of(node)?.dry_run;
        dry_run.report.node(node).filter(|report| dry_run.is_complete || report.rows_out.is_some())
    }

    /// The nodes that have a problem, or that wait for one that has.
    pub fn nodes_without_rows(&self) -> impl Iterator<Item = &str> {
        let names = self.job.flow.nodes.iter().map(|node| node.name.as_str());
        names.filter(|name| self.report(name).is_some_and(|report| report.rows_out.is_none()))
    }

    pub fn status(&self, node: &str) -> Status<'_> {
        match (self.problems(node).first(), self.report(node)) {
            (Some(problem), _) => Status::Problem(problem),
            (None, Some(report)) if report.rows_out.is_some() => Status::Ready(report),
            (None, Some(_)) => Status::Waiting,
            (None, None) => Status::Working,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::Options;

    #[test]
    fn an_analysis_that_fails_is_the_problem_of_every_node() {
        let mut analyzer = Analyzer::new(Arc::new(Engine::new(Options::interactive()).unwrap()));
        let fail = |_: &Control, _: &dyn Fn(JobAnalysis)| Err(Error::internal("it stopped"));
        analyzer.analysis.follow(&egui::Context::default(), 0, || fail);
        analyzer.analysis.wait(Instant::now() + Duration::from_secs(60), |_| false);
        assert!(matches!(analyzer.status("source"), Status::Problem(error) if error.kind == ErrorKind::Internal));
    }
}
