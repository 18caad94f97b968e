//! Sets `records` on a source whose file has just been chosen, if that file is one large JSON document.

use super::App;
use super::background::Task;
use crate::authoring::large_document;
use crate::flow::{Flow, Node};
use crate::nodes::kinds::source::{self, SourceConfig};

/// A look at a source's file, in the background.
pub(super) struct RecordsSearch {
    /// The source as it was when the search began.
    source: Node,
    task: Task<Option<String>>,
}

/// Returns whether no node reads from this one. Otherwise a change to its columns could break them.
fn is_unused(flow: &Flow, name: &str) -> bool {
    flow.nodes.iter().flat_map(|node| &node.inputs).all(|input| input.node != name)
}

impl App {
    pub(super) fn search_for_records(&mut self, context: &egui::Context, name: &str) {
        let Some(node) = self.document.flow().node(name) else { return };
        if node.kind != source::KIND.name {
            return;
        }
        let source = node.clone();
        let folder = self.document.folder().to_owned();
        let task = Task::start(context, move |_, _| Ok(large_document::suggested_records(&source, &folder)));
        self.records_searches.push(RecordsSearch { source: node.clone(), task });
    }

    /// Applies what the searches have found, each as an edit of its own. A source that has changed since is left alone.
    pub(super) fn poll_records_searches(&mut self, context: &egui::Context) {
        for mut search in std::mem::take(&mut self.records_searches) {
            let name = &search.source.name;
            let flow = self.document.flow();
            if let Some(Ok(Some(records))) = search.task.poll()
                && flow.node(name) == Some(&search.source)
                && is_unused(flow, name)
            {
                self.show_toast(context, format!("This is one large document, so its rows are read from {records}"));
                self.document.end_gesture();
                self.edit(context, SourceConfig::RECORDS.edit(name, records));
                self.document.end_gesture();
            }
            if !search.task.is_finished {
                self.records_searches.push(search);
            }
        }
    }
}
