//! What follows once a source has new data: the navigator if there is a choice to make, and `records` for a large
//! document. It also makes a source of pasted text.

use super::background::Task;
use super::dialogs::{Dialog, Navigator, RangePicker};
use super::{App, Scene};
use crate::authoring::insert::InsertAt;
use crate::authoring::parts::SourceFiles;
use crate::authoring::{large_document, paste_table};
use crate::flow::{Flow, Node};
use crate::formats::parts::PartKind;
use crate::nodes::kinds::source::{self, SourceConfig};

/// A look at a source's new file, in the background.
pub(super) struct Inspection {
    /// The source as it was when the inspection began.
    source: Node,
    records: Task<Option<String>>,
    /// It is not shown until it has found a choice to make.
    navigator: Option<Navigator>,
}

/// Returns whether no node reads from this one. Otherwise a change to its columns could break them.
fn is_unused(flow: &Flow, name: &str) -> bool {
    flow.nodes.iter().flat_map(|node| &node.inputs).all(|input| input.node != name)
}

impl Scene<'_> {
    pub(super) fn source_files(&self, node: &Node) -> SourceFiles {
        let is_remote = self.analyzer.destination(&node.name).is_some();
        let scan = self.analyzer.compiled().filter(|_| is_remote).and_then(|it| it.bound_plan().scan_of(&node.name));
        SourceFiles { job: self.analyzer.job().clone(), node: node.clone(), fetched: scan.map(|it| it.source.clone()) }
    }
}

impl App {
    fn source_files(&mut self, name: &str) -> Option<SourceFiles> {
        self.analyzer.take_in(&self.document);
        let node = self.document.flow().node(name).filter(|node| source::KIND.matches(node))?;
        Some(self.scene().source_files(node))
    }

    pub(super) fn inspect_source(&mut self, context: &egui::Context, name: &str) {
        let Some(files) = self.source_files(name) else { return };
        let source = files.node.clone();
        let records = Task::start(context, {
            let files = files.clone();
            move |_, _| Ok(large_document::suggested_records(&files.node, &files.job.folder))
        });
        self.inspections.push(Inspection { source, records, navigator: Some(Navigator::new(context, files, None)) });
    }

    /// Acts on what the inspections have found. A source that has changed since, or feeds other nodes, is left alone.
    pub(super) fn poll_inspections(&mut self, context: &egui::Context) {
        for mut inspection in std::mem::take(&mut self.inspections) {
            let name = &inspection.source.name;
            let flow = self.document.flow();
            if flow.node(name) != Some(&inspection.source) || !is_unused(flow, name) {
                continue;
            }
            if let Some(Ok(Some(records))) = inspection.records.poll() {
                self.show_toast(context, format!("This is one large document, so its rows are read from {records}"));
                self.document.end_gesture();
                self.edit(context, SourceConfig::RECORDS.edit(name, records));
                self.document.end_gesture();
                continue;
            }
            if let Some(mut navigator) = inspection.navigator.take() {
                navigator.poll();
                if navigator.has_a_choice() && self.dialog.is_none() {
                    context.memory_mut(|memory| memory.stop_text_input());
                    self.dialog = Some(Dialog::Navigator(Box::new(navigator)));
                } else if navigator.has_a_choice() || navigator.is_working() {
                    inspection.navigator = Some(navigator);
                }
            }
            if !inspection.records.is_finished || inspection.navigator.is_some() {
                self.inspections.push(inspection);
            }
        }
    }

    /// Whether a file is being read for an inspection or a dialog.
    pub(super) fn is_inspecting(&self) -> bool {
        let is_working = |inspection: &Inspection| {
            !inspection.records.is_finished || inspection.navigator.as_ref().is_some_and(Navigator::is_working)
        };
        match &self.dialog {
            Some(Dialog::Navigator(navigator)) if navigator.is_working() => true,
            Some(Dialog::PickRange(picker)) if picker.is_working() => true,
            _ => self.inspections.iter().any(is_working),
        }
    }

    pub(super) fn open_navigator(&mut self, context: &egui::Context, name: &str, kind: PartKind) {
        if let Some(files) = self.source_files(name) {
            self.dialog = Some(Dialog::Navigator(Box::new(Navigator::new(context, files, Some(kind)))));
        }
    }

    pub(super) fn open_range_picker(&mut self, name: &str) {
        if let Some(files) = self.source_files(name) {
            self.dialog = Some(Dialog::PickRange(Box::new(RangePicker::new(files))));
        }
    }

    pub(super) fn paste_table(&mut self, context: &egui::Context, text: &str) {
        match self.ok_or_show_error("The table could not be pasted", paste_table::source(text)) {
            Some(Some(node)) => {
                self.add(node, InsertAt::Free);
                if let Some(added) = self.selection.first().cloned() {
                    self.inspect_source(context, &added);
                }
            }
            Some(None) => self.show_toast(context, "The clipboard holds no nodes and no table"),
            None => {}
        }
    }
}
