//! A flow under edit: its file, and its history.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Edit, Flow};
use crate::diagnostics::Result;
use crate::disk::commit::write_atomically;

const MAX_UNDO_STEPS: usize = 500;

pub struct Document {
    flow: Flow,
    path: Option<PathBuf>,
    /// Where relative paths start.
    folder: PathBuf,
    /// The flow as it was opened or last saved.
    saved: Flow,
    /// The file's text then, so that an unchanged flow saves to the same bytes however it was typed.
    saved_text: Option<String>,
    undo: Vec<Flow>,
    redo: Vec<Flow>,
    /// The flow before the gesture that is under way.
    before_gesture: Option<Flow>,
    revision: u64,
    /// Whether `flow` differs from `saved`. It is stored because the window asks in every frame.
    is_modified: bool,
}

fn next_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Document {
    /// A flow without a file yet.
    pub fn new(mut flow: Flow, folder: PathBuf) -> Self {
        flow.lay_out();
        Self {
            saved: flow.clone(),
            flow,
            path: None,
            folder,
            saved_text: None,
            undo: vec![],
            redo: vec![],
            before_gesture: None,
            revision: next_revision(),
            is_modified: false,
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let (flow, text) = Flow::load_with_text(path)?;
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self { saved_text: Some(text), path: Some(path.clone()), ..Self::new(flow, folder_of(&path)) })
    }

    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A number that changes whenever the flow, its path or its folder may have. It is never 0, and no two documents
    /// share one, so whatever is derived from a document can be cached on it.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    fn mark_changed(&mut self) {
        self.revision = next_revision();
        self.is_modified = self.flow != self.saved;
    }

    /// A flow that has no file and no nodes yet starts its paths wherever its first data is.
    pub fn adopt_folder(&mut self, folder: &Path) {
        if self.path.is_none() && self.flow.nodes.iter().all(|node| node.settings.is_empty()) && self.redo.is_empty() {
            self.folder = folder.to_owned();
            self.mark_changed();
        }
    }

    /// Puts back work that was never saved, as one step that can be undone.
    pub fn restore(&mut self, flow: Flow) {
        self.end_gesture();
        self.undo.push(std::mem::replace(&mut self.flow, flow));
        self.flow.lay_out();
        self.mark_changed();
    }

    pub fn is_modified(&self) -> bool {
        self.is_modified
    }

    /// Edits are one undo step until [`Self::end_gesture`].
    pub fn apply(&mut self, edit: Edit) -> Result<()> {
        self.before_gesture.get_or_insert_with(|| self.flow.clone());
        let result = self.flow.apply(edit);
        self.mark_changed();
        result
    }

    pub fn end_gesture(&mut self) {
        if let Some(before) = self.before_gesture.take().filter(|before| *before != self.flow) {
            self.undo.drain(..self.undo.len().saturating_sub(MAX_UNDO_STEPS));
            self.undo.push(before);
            self.redo.clear();
        }
    }

    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty() || self.before_gesture.as_ref().is_some_and(|before| *before != self.flow)
    }

    pub fn can_redo(&self) -> bool {
        !self.redo.is_empty()
    }

    pub fn undo(&mut self) {
        self.end_gesture();
        if let Some(earlier) = self.undo.pop() {
            self.redo.push(std::mem::replace(&mut self.flow, earlier));
            self.mark_changed();
        }
    }

    pub fn redo(&mut self) {
        self.end_gesture();
        if let Some(later) = self.redo.pop() {
            self.undo.push(std::mem::replace(&mut self.flow, later));
            self.mark_changed();
        }
    }

    /// Whether something else has written the file since it was opened or saved.
    pub fn is_changed_on_disk(&self) -> bool {
        let on_disk = self.path.as_ref().and_then(|path| std::fs::read(path).ok());
        on_disk
            .zip(self.saved_text.as_ref())
            .is_some_and(|(bytes, text)| encoding_rs::UTF_8.decode(&bytes).0 != text.as_str())
    }

    /// Takes the flow from its file again, as one step that can be undone.
    pub fn reload(&mut self) -> Result<()> {
        let Some(opened) = self.path.as_deref().map(Self::open).transpose()? else { return Ok(()) };
        self.restore(opened.flow);
        (self.saved, self.saved_text) = (opened.saved, opened.saved_text);
        self.mark_changed();
        Ok(())
    }

    /// `relocate` rewrites a flow's paths from the old folder to the new. The history is rewritten too.
    pub fn save_as(&mut self, path: &Path, relocate: impl Fn(&mut Flow, &Path, &Path)) -> Result<()> {
        self.end_gesture();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let (folder, mut flow) = (folder_of(&path), self.flow.clone());
        relocate(&mut flow, &self.folder, &folder);
        let text = self.saved_text.clone().filter(|_| flow == self.saved).unwrap_or_else(|| flow.to_text());
        write_atomically(&path, text.as_bytes())?;
        self.undo.iter_mut().chain(&mut self.redo).for_each(|step| relocate(step, &self.folder, &folder));
        (self.saved, self.flow, self.saved_text, self.path, self.folder) =
            (flow.clone(), flow, Some(text), Some(path), folder);
        self.mark_changed();
        Ok(())
    }
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_gives_a_new_revision_and_updates_is_modified() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.flow.json");
        std::fs::write(&path, r#"{ "version": 1, "nodes": [{ "name": "a", "kind": "source" }] }"#).unwrap();
        let mut document = Document::open(&path).unwrap();
        let mut revisions = vec![Document::open(&path).unwrap().revision(), document.revision()];
        let mut step = |change: &dyn Fn(&mut Document), is_modified: bool| {
            change(&mut document);
            assert_eq!(document.is_modified(), is_modified);
            revisions.push(document.revision());
        };
        step(&|document| document.apply(Edit::Move("a".into(), [500, 500])).unwrap(), true);
        step(&Document::undo, false);
        step(&Document::redo, true);
        step(&|document| document.save_as(&path, |_, _, _| {}).unwrap(), false);
        step(&|document| document.restore(Flow::default()), true);
        step(&|document| document.reload().unwrap(), false);
        assert_eq!(revisions.iter().collect::<std::collections::HashSet<_>>().len(), revisions.len());
    }
}
