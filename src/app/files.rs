//! Opening and saving flows, and taking in data files.

use std::path::{Path, PathBuf};

use super::analyzer::Analyzer;
use super::dialogs::{Chooser, Dialog, Purpose};
use super::store::Unsaved;
use super::{Action, App, bar};
use crate::authoring::insert::{self, InsertAt};
use crate::authoring::relocate;
use crate::compile::{CompiledFlow, OutputGuard};
use crate::diagnostics::Result;
use crate::disk::commit::write_atomically;
use crate::flow::{Document, EXTENSION, Edit, Flow, Node, is_flow_file};
use crate::interop::adf;

impl App {
    /// Shows a failure in a dialog.
    pub(super) fn attempt<T>(&mut self, title: &'static str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|problem| self.dialog = Some(Dialog::Problem(title, problem))).ok()
    }

    pub(super) fn adopt(&mut self, context: &egui::Context, document: Document) {
        document.path().inspect(|path| self.store.remember(path));
        self.selection =
            document.flow().topological_order().0.first().map(|node| node.name.clone()).into_iter().collect();
        (self.document, self.analyzer) = (document, Analyzer::new(self.analyzer.engine.clone()));
        (self.canvas, self.settings, self.preview, self.run, self.outcome) = Default::default();
        self.records_searches.clear();
        self.canvas.fit();
        self.analyzer.engine.clear_remote_cache();
        self.lift_secrets(context);
        self.ask_to_allow();
    }

    pub(super) fn open_flow(&mut self, context: &egui::Context, path: &Path) {
        self.attempt("The flow could not be opened", Document::open(path))
            .into_iter()
            .for_each(|document| self.adopt(context, document));
    }

    pub(super) fn add_data(&mut self, context: &egui::Context, path: &Path) {
        let written = self.as_written(path);
        self.add(Node::new(&insert::name_from(path), "source").with("path", written), InsertAt::Free);
        if let [added] = &self.selection.clone()[..] {
            self.search_for_records(context, added);
        }
    }

    fn as_written(&mut self, data: &Path) -> String {
        let data = std::path::absolute(data).unwrap_or_else(|_| data.to_owned());
        self.document.adopt_folder(data.parent().unwrap_or(&data));
        relocate::as_written(&data, self.document.folder())
    }

    pub(super) fn choose(&mut self, context: &egui::Context, purpose: Purpose) {
        let first_node = self.document.flow().nodes.first().map_or("untitled".into(), |node| node.name.clone());
        let stem = if self.document.path().is_some() { bar::flow_name(&self.document) } else { first_node };
        let name = match &purpose {
            Purpose::Setting { .. } => format!("{stem}.csv"),
            Purpose::Bind { node, .. } => format!("{node}.csv"),
            Purpose::SaveText { name, .. } => name.clone(),
            _ => format!("{stem}{EXTENSION}"),
        };
        self.dialog = Some(Dialog::Choose(Chooser::new(
            context,
            purpose,
            self.document.folder(),
            &name,
            self.has_system_dialogs,
        )));
    }

    pub(super) fn chosen(&mut self, context: &egui::Context, purpose: Purpose, path: PathBuf) {
        match purpose {
            Purpose::Open => self.act(context, Action::OpenFile(path)),
            Purpose::AddData => self.add_data(context, &path),
            Purpose::SaveAs { then } => self.save_as(context, &path, then),
            Purpose::Export => {
                let mut copy = self.document.flow().clone();
                relocate::relocate(&mut copy, self.document.folder(), path.parent().unwrap_or(&path));
                self.save_copy(context, &path, &copy.to_text());
            }
            Purpose::SaveText { text, .. } => self.save_copy(context, &path, &text),
            Purpose::Import => match adf::flow_names(&path) {
                several if several.len() > 1 => self.dialog = Some(Dialog::ChooseFlow(path, several)),
                _ => self.act(context, Action::Import(path, None)),
            },
            Purpose::Bind { node, .. } => {
                let path = self.as_written(&path);
                self.act(context, Action::Bind { node, path });
                self.dialog = Some(Dialog::Bind(Default::default()));
            }
            Purpose::Setting { node, setting } => {
                let value = self.as_written(&path).into();
                self.edit(context, Edit::Configure { node: node.clone(), setting: setting.key.into(), value });
                self.search_for_records(context, &node);
            }
        }
    }

    fn save_copy(&mut self, context: &egui::Context, path: &Path, text: &str) {
        let unchecked = CompiledFlow::default();
        let compiled = self.analyzer.compiled().unwrap_or(&unchecked);
        // The chooser has asked before a copy of the flow replaces another flow.
        let guarded = if is_flow_file(path) {
            Ok(())
        } else {
            OutputGuard::check_other_output(self.analyzer.job(), compiled, path)
        };
        let saved = guarded.and_then(|()| write_atomically(path, text.as_bytes()));
        if self.attempt("The copy could not be saved", saved).is_some() {
            self.say(context, format!("Saved a copy as {}", path.display()));
        }
    }

    pub(super) fn import(&mut self, context: &egui::Context, file: &Path, name: Option<&str>) {
        let Some(imported) = self.attempt("The data flow could not be imported", adf::import(file, name)) else {
            return;
        };
        let mut document = Document::new(Flow::default(), file.parent().unwrap_or(file).to_owned());
        document.restore(imported);
        self.adopt(context, document);
        self.dialog = Some(Dialog::Bind(Default::default()));
    }

    pub(super) fn save(&mut self, context: &egui::Context, then: Option<Box<Action>>) {
        match self.document.path().map(Path::to_owned) {
            None => self.choose(context, Purpose::SaveAs { then }),
            Some(_) if self.document.is_changed_on_disk() => self.dialog = Some(Dialog::ChangedOnDisk),
            Some(path) => self.save_as(context, &path, then),
        }
    }

    pub(super) fn save_as(&mut self, context: &egui::Context, path: &Path, then: Option<Box<Action>>) {
        let saved = self.document.save_as(path, relocate::relocate);
        if self.attempt("The flow could not be saved", saved).is_some() {
            self.store.remember(path);
            self.remember_allowed();
            self.say(context, format!("Saved {}", path.display()));
            then.into_iter().for_each(|next| self.act(context, *next));
        }
    }

    /// A flow without changes here simply follows its file.
    pub(super) fn notice_changes_on_disk(&mut self, context: &egui::Context) {
        self.analyzer.refresh_if_files_changed();
        match (self.dialog.is_none() && self.document.is_changed_on_disk(), self.document.is_modified()) {
            (true, true) => self.dialog = Some(Dialog::ChangedOnDisk),
            (true, false) => self.reload(context),
            (false, _) => {}
        }
    }

    pub(super) fn reload(&mut self, context: &egui::Context) {
        let reloaded = self.document.reload();
        if self.attempt("The flow's file has changed and cannot be read", reloaded).is_some() {
            self.say(context, "The flow changed on disk and was loaded again");
        }
    }

    /// The copy is removed only once this window has one of its own, or the user has no use for it.
    pub(super) fn recover(&mut self, context: &egui::Context, work: Option<Unsaved>, copy: &Path) {
        if let Some(work) = work {
            let Some(flow) = self.attempt("The unsaved work could not be read", Flow::from_text(&work.flow)) else {
                return;
            };
            let opened = work.path.and_then(|path| Document::open(&path).ok());
            let mut document = opened.unwrap_or_else(|| Document::new(Flow::default(), work.folder));
            document.restore(flow);
            self.adopt(context, document);
            self.store.keep(Some(&self.document));
        }
        _ = std::fs::remove_dir_all(copy);
    }
}

/// Whether a file is a flow rather than data. One may be named anything.
pub fn is_flow(path: &Path) -> bool {
    const LARGEST_FLOW: u64 = 1 << 20;
    is_flow_file(path)
        || path.metadata().is_ok_and(|facts| facts.len() < LARGEST_FLOW)
            && Flow::load(path).is_ok_and(|flow| !flow.nodes.is_empty())
}
