//! What the engine has found out about the flow being edited: first from samples, then from everything.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::background::AsyncMemo;
use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::{Error, ErrorKind};
use crate::engine::{Control, Engine, NodeReport, Report, ScanMode};
use crate::flow::{Document, Port};
use crate::nodes::connection::NetworkPolicy;
use crate::plan::Operator;
use crate::value::Fields;

#[derive(Clone)]
pub struct Analysis {
    pub job: Arc<Job>,
    pub compiled: Arc<CompiledFlow>,
    /// Differs for each `checked`, for whatever is derived from it.
    pub serial: u64,
    /// The counts, and the problems that only rows can show.
    dry_run: Option<Arc<(Report, Vec<Error>)>>,
}

pub struct Analyzer {
    pub engine: Arc<Engine>,
    job: Arc<Job>,
    /// Goes up with each edit that can change rows.
    pub revision: u64,
    /// The revision of the document that `job` was last compared with.
    document_revision: u64,
    analysis: AsyncMemo<u64, Analysis>,
    pub network_policy: NetworkPolicy,
    /// Each node that leads to another machine, and to which.
    contacts: Vec<(String, String)>,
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
            revision: 0,
            document_revision: 0,
            analysis: AsyncMemo::default(),
            network_policy,
            contacts: vec![],
        }
    }

    /// Notes the flow as it now is, without starting any work.
    pub fn take_in(&mut self, document: &Document) {
        if self.document_revision == document.revision() && self.job.network_policy == self.network_policy {
            return;
        }
        self.document_revision = document.revision();
        if !self.job.flow.computes_like(document.flow())
            || self.job.folder != document.folder()
            || self.job.file.as_deref() != document.path()
            || self.job.network_policy != self.network_policy
        {
            let job = Job {
                flow: document.flow().clone(),
                file: document.path().map(Into::into),
                folder: document.folder().into(),
                network_policy: self.network_policy.clone(),
                ..Job::default()
            };
            let with_paths = job.flow.nodes.iter().filter(|node| node.settings.contains_key("path"));
            self.contacts = with_paths
                .filter_map(|node| Some((node.name.clone(), job.connection_resolver(node, |it| it.destination())?)))
                .collect();
            self.job = Arc::new(job);
            self.refresh();
        }
    }

    pub fn contact(&self, node: &str) -> Option<&String> {
        self.contacts.iter().find(|(own, _)| own == node).map(|(_, contact)| contact)
    }

    /// The contacts that the user has not agreed to.
    pub fn awaiting(&self) -> impl Iterator<Item = &(String, String)> {
        self.contacts
            .iter()
            .filter(|(_, contact)| self.network_policy.allowed.iter().any(|allowed| !allowed.contains(contact)))
    }

    pub fn allowed(&self) -> Vec<String> {
        let is_allowed =
            |contact: &&String| self.network_policy.allowed.iter().any(|allowed| allowed.contains(*contact));
        self.contacts.iter().map(|(_, contact)| contact).filter(is_allowed).cloned().collect()
    }

    pub fn allow(&mut self, contacts: Vec<String>) {
        self.network_policy.allowed.get_or_insert_default().extend(contacts);
    }

    /// Moving a node changes nothing that is computed, so it starts no work.
    pub fn follow(&mut self, context: &egui::Context, document: &Document) {
        self.take_in(document);
        self.analysis.follow(context, self.revision, || {
            let (engine, job) = (self.engine.clone(), self.job.clone());
            move |control: &Control, publish: &dyn Fn(Analysis)| {
                static SERIAL: AtomicU64 = AtomicU64::new(0);
                let check = |mode| {
                    let (compiled, serial) =
                        (Arc::new(engine.check(&job, mode, control)?), SERIAL.fetch_add(1, Ordering::Relaxed));
                    Ok::<_, Error>(Analysis { job: job.clone(), compiled, serial, dry_run: None })
                        .inspect(|early| publish(early.clone()))
                };
                let mut analysis = check(ScanMode::Sample)?;
                if !analysis.compiled.is_exact {
                    analysis = check(ScanMode::Full)?;
                }
                Ok(Analysis { dry_run: Some(Arc::new(engine.dry_run(&analysis.compiled, control)?)), ..analysis })
            }
        });
    }

    pub fn refresh(&mut self) {
        self.revision += 1;
    }

    pub fn fetch_again(&mut self) {
        self.engine.clear_remote_cache();
        self.refresh();
    }

    /// Looks again if a file may have been changed by something else.
    pub fn refresh_if_files_changed(&mut self) {
        const MAX_LOOKED_AT: usize = 200;
        let Some(compiled) = self.compiled() else { return };
        let scans = compiled
            .plan
            .relations()
            .filter_map(|(_, it)| if let Operator::Scan(scan) = &it.operator { Some(scan) } else { None });
        let has_changed =
            scans.flat_map(|scan| &scan.source.files).take(MAX_LOOKED_AT).any(|file| file.check_unchanged().is_err());
        let reads_sqlite = compiled.nodes.values().any(|node| node.plan.fetches.is_some() && node.plan.reads.is_some());
        if has_changed
            || reads_sqlite
            || compiled.problems().iter().any(|problem| matches!(problem.kind, ErrorKind::Data | ErrorKind::Io))
        {
            self.refresh();
        }
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub fn analysis(&self) -> Option<&Analysis> {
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

    /// What is known of a node stays in view until the next check ends, but that may take minutes for a remote one.
    fn is_being_fetched(&self, node: &str) -> bool {
        let is_outdated = self.analysis().is_some_and(|known| !Arc::ptr_eq(&known.job, &self.job));
        is_outdated && self.working().is_some() && self.contact(node).is_some()
    }

    /// A name that the sample lacks may yet turn up, so it is no problem until everything has been read.
    pub fn problems(&self, node: &str) -> Vec<&Error> {
        let Some(Analysis { compiled, dry_run, .. }) = self.analysis().filter(|_| !self.is_being_fetched(node)) else {
            return vec![];
        };
        let in_settings = compiled
            .nodes
            .get(node)
            .into_iter()
            .flat_map(|node| &node.problems)
            .filter(|problem| !compiled.may_be_sampling_error(problem));
        let in_rows = dry_run.iter().flat_map(|it| &it.1).filter(|problem| problem.node.as_deref() == Some(node));
        in_settings.chain(in_rows).chain(self.analysis.error()).collect()
    }

    pub fn report(&self, node: &str) -> Option<&NodeReport> {
        self.analysis()?.dry_run.as_ref()?.0.node(node)
    }

    pub fn status(&self, node: &str) -> Status<'_> {
        match (self.problems(node).first(), self.report(node).filter(|_| !self.is_being_fetched(node))) {
            (Some(problem), _) => Status::Problem(problem),
            (None, Some(report)) if report.rows_out.is_some() => Status::Ready(report),
            (None, Some(_)) => Status::Waiting,
            (None, None) => Status::Working,
        }
    }
}
