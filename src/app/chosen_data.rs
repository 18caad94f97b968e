//! Adds sources for a folder or for several files, once the background has found which of the files are alike.

use std::path::PathBuf;

use super::background::Task;
use super::{Action, App, widgets};
use crate::authoring::insert::InsertAt;
use crate::authoring::like_files::{self, PlannedSource};
use crate::diagnostics::messages;
use crate::flow::is_flow_file;
use crate::nodes::kinds::source::{self, SourceConfig};

/// A look at the chosen files, in the background.
pub(super) struct Grouping {
    /// The source that is to read them, if they were chosen for one.
    node: Option<String>,
    task: Task<Vec<PlannedSource>>,
}

/// The actions for the files and folders that were dropped on the window together.
pub(super) fn actions_for_drop(paths: Vec<PathBuf>) -> Vec<Action> {
    if paths.len() < 2 {
        return paths.into_iter().map(Action::OpenFile).collect();
    }
    // Opening a flow would close the one that the data is added to, so a flow among data is left out.
    let (flows, data): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_flow_file(path));
    if data.is_empty() {
        return flows.into_iter().take(1).map(Action::OpenFile).collect();
    }
    vec![Action::AddData { paths: data, node: None }]
}

impl App {
    pub(super) fn add_data(&mut self, context: &egui::Context, paths: Vec<PathBuf>, node: Option<String>) {
        let paths = paths.into_iter().map(|path| std::path::absolute(&path).unwrap_or(path)).collect();
        let task = Task::start(context, move |control, _| like_files::plan_sources(paths, &|| control.check()));
        self.groupings.push(Grouping { node, task });
    }

    pub(super) fn poll_groupings(&mut self, ui: &egui::Ui) {
        let context = ui.ctx();
        for mut grouping in std::mem::take(&mut self.groupings) {
            let Some(planned) = grouping.task.poll() else {
                if widgets::is_slow(ui, egui::Id::new("grouping")) {
                    self.show_toast(context, "Comparing the files…");
                }
                self.groupings.push(grouping);
                continue;
            };
            self.toast = None;
            if let Some(planned) = self.ok_or_show_error("The files could not be added", planned) {
                self.document.end_gesture();
                self.add_planned(context, &planned, grouping.node);
                self.document.end_gesture();
            }
        }
    }

    /// The first of the sources takes the place of `node`'s files, and the others are added.
    fn add_planned(&mut self, context: &egui::Context, planned: &[PlannedSource], mut node: Option<String>) {
        node.take_if(|name| self.document.flow().node(name).is_none());
        // A new flow lies beside a folder that it reads, so that its results do not go into that folder.
        let whole_folder = planned.iter().find(|source| source.format.is_some());
        if let Some(source) = whole_folder.or(planned.first()) {
            let parent = source.path.parent().filter(|_| source.list.is_none());
            self.document.adopt_folder(parent.unwrap_or(&source.path));
        }
        let mut names = Vec::new();
        for source in planned {
            let path = source.written(self.document.folder());
            if let Some(name) = node.take() {
                self.edit(context, SourceConfig::PATH.edit(&name, path));
                names.push(name);
                continue;
            }
            let mut added = source::KIND.node(&source.name);
            SourceConfig::PATH.set(&mut added, path);
            if let Some(format) = source.format {
                SourceConfig::FORMAT.set(&mut added, format);
            }
            self.add(added, InsertAt::Free);
            names.extend(self.selection.first().cloned());
        }
        // Several sources would each open a navigator, one after the other.
        if let [name] = names.as_slice() {
            self.inspect_source(context, name);
        } else if names.len() > 1 {
            self.selection = vec![names[0].clone()];
            self.canvas.fit();
            let sources = messages::counted(names.len() as u64, "source");
            self.show_toast(context, format!("The files differ in format or columns, so they became {sources}"));
        }
    }
}
