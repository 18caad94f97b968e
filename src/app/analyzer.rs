//! What the engine has found out about the flow being edited: first from samples, then from everything.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::background::Derived;
use crate::compile::{Checked, Job};
use crate::diagnostics::{Cause, Error};
use crate::engine::{Control, Engine, NodeReport, Reach, Report};
use crate::flow::{Document, Port};
use crate::nodes::connection::Access;
use crate::plan::Step;
use crate::value::Fields;

#[derive(Clone)]
pub struct Knowledge {
    pub job: Arc<Job>,
    pub checked: Arc<Checked>,
    /// Differs for each `checked`, for whatever is derived from it.
    pub serial: u64,
    /// The counts, and the problems that only rows can show.
    rehearsal: Option<Arc<(Report, Vec<Error>)>>,
}

pub struct Insight {
    pub engine: Arc<Engine>,
    job: Arc<Job>,
    /// Goes up with each edit that can change rows.
    pub revision: u64,
    knowledge: Derived<u64, Knowledge>,
    pub access: Access,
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

impl Insight {
    pub fn new(engine: Arc<Engine>) -> Self {
        let access = Access { allowed: Some(Default::default()), ..Access::default() };
        Self { engine, job: Arc::default(), revision: 0, knowledge: Derived::default(), access, contacts: vec![] }
    }

    /// Notes the flow as it now is, without starting any work.
    pub fn take_in(&mut self, document: &Document) {
        if !self.job.flow.computes_like(document.flow())
            || self.job.folder != document.folder()
            || self.job.file.as_deref() != document.path()
            || self.job.access != self.access
        {
            let job = Job {
                flow: document.flow().clone(),
                file: document.path().map(Into::into),
                folder: document.folder().into(),
                access: self.access.clone(),
                ..Job::default()
            };
            let with_paths = job.flow.nodes.iter().filter(|node| node.settings.contains_key("path"));
            self.contacts = with_paths
                .filter_map(|node| Some((node.name.clone(), job.reaching(node, |it| it.contact())?)))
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
        self.contacts.iter().filter(|(_, contact)| self.access.allowed.iter().any(|allowed| !allowed.contains(contact)))
    }

    pub fn allowed(&self) -> Vec<String> {
        let is_allowed = |contact: &&String| self.access.allowed.iter().any(|allowed| allowed.contains(*contact));
        self.contacts.iter().map(|(_, contact)| contact).filter(is_allowed).cloned().collect()
    }

    pub fn allow(&mut self, contacts: Vec<String>) {
        self.access.allowed.get_or_insert_default().extend(contacts);
    }

    /// Moving a node changes nothing that is computed, so it starts no work.
    pub fn follow(&mut self, context: &egui::Context, document: &Document) {
        self.take_in(document);
        self.knowledge.follow(context, self.revision, || {
            let (engine, job) = (self.engine.clone(), self.job.clone());
            move |control: &Control, publish: &dyn Fn(Knowledge)| {
                static SERIAL: AtomicU64 = AtomicU64::new(0);
                let check = |reach| {
                    let (checked, serial) =
                        (Arc::new(engine.check(&job, reach, control)?), SERIAL.fetch_add(1, Ordering::Relaxed));
                    Ok::<_, Error>(Knowledge { job: job.clone(), checked, serial, rehearsal: None })
                        .inspect(|early| publish(early.clone()))
                };
                let mut knowledge = check(Reach::Sample)?;
                if !knowledge.checked.is_exact {
                    knowledge = check(Reach::Whole)?;
                }
                Ok(Knowledge { rehearsal: Some(Arc::new(engine.rehearse(&knowledge.checked, control)?)), ..knowledge })
            }
        });
    }

    pub fn refresh(&mut self) {
        self.revision += 1;
    }

    pub fn fetch_again(&mut self) {
        self.engine.forget_copies();
        self.refresh();
    }

    /// Looks again if a file may have been changed by something else.
    pub fn refresh_if_files_changed(&mut self) {
        const MOST_LOOKED_AT: usize = 200;
        let Some(checked) = self.checked() else { return };
        let scans = checked
            .plan
            .relations
            .iter()
            .filter_map(|it| if let Step::Scan(scan) = &it.step { Some(scan) } else { None });
        let has_changed =
            scans.flat_map(|scan| &scan.source.files).take(MOST_LOOKED_AT).any(|file| file.check_unchanged().is_err());
        let reads_sqlite =
            checked.nodes.values().any(|node| node.built.fetches.is_some() && node.built.reads.is_some());
        if has_changed || reads_sqlite || checked.problems().iter().any(|problem| problem.cause == Cause::Data) {
            self.refresh();
        }
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub fn knowledge(&self) -> Option<&Knowledge> {
        self.knowledge.value()
    }

    pub fn checked(&self) -> Option<&Checked> {
        Some(&self.knowledge()?.checked)
    }

    pub fn working(&self) -> Option<&Control> {
        self.knowledge.working()
    }

    pub fn columns(&self, port: &Port) -> Option<&Fields> {
        self.checked()?.columns(port)
    }

    /// What is known of a node stays in view until the next check ends, but that may take minutes for a remote one.
    fn is_being_fetched(&self, node: &str) -> bool {
        let is_outdated = self.knowledge().is_some_and(|known| !Arc::ptr_eq(&known.job, &self.job));
        is_outdated && self.working().is_some() && self.contact(node).is_some()
    }

    /// A name that the sample lacks may yet turn up, so it is no problem until everything has been read.
    pub fn problems(&self, node: &str) -> Vec<&Error> {
        let Some(Knowledge { checked, rehearsal, .. }) = self.knowledge().filter(|_| !self.is_being_fetched(node))
        else {
            return vec![];
        };
        let in_settings = checked
            .nodes
            .get(node)
            .into_iter()
            .flat_map(|node| &node.problems)
            .filter(|problem| !checked.doubts(problem));
        let in_rows = rehearsal.iter().flat_map(|it| &it.1).filter(|problem| problem.node.as_deref() == Some(node));
        in_settings.chain(in_rows).chain(self.knowledge.error()).collect()
    }

    pub fn report(&self, node: &str) -> Option<&NodeReport> {
        self.knowledge()?.rehearsal.as_ref()?.0.node(node)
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
