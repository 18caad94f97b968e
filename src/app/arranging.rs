//! The commands that arrange the canvas: tidying, and making, folding and naming groups.

use super::App;
use crate::authoring::grouping;
use crate::flow::Edit;

impl App {
    /// Lays the flow out anew, to suit the canvas's shape.
    pub(super) fn tidy(&mut self, context: &egui::Context) {
        let layout = self.document.flow().tidy_layout_within(self.canvas.room());
        self.edit_all(context, layout.into_iter().map(|(name, position)| Edit::Move(name, position)));
        self.canvas.fit();
    }

    pub(super) fn group_selection(&mut self, context: &egui::Context) {
        self.edit_all(context, grouping::set_folded(self.document.flow(), &self.selection, false));
        let (edit, name) = grouping::group(self.document.flow(), &self.selection);
        self.edit(context, edit);
        self.canvas.rename_group(&name);
    }

    pub(super) fn ungroup_selection(&mut self, context: &egui::Context) {
        self.edit_all(context, grouping::ungroup(self.document.flow(), &self.selection));
    }

    /// Folds the groups of the selected nodes, or unfolds them if all are folded.
    pub(super) fn toggle_folding(&mut self, context: &egui::Context) {
        let flow = self.document.flow();
        let groups = flow.groups.iter().filter(|group| self.selection.iter().any(|node| group.contains(node)));
        let folds = groups.clone().any(|group| !group.is_folded);
        self.selection = groups.flat_map(|group| group.nodes.clone()).collect();
        let edits = grouping::set_folded(flow, &self.selection, folds);
        self.edit_all(context, edits);
        if !folds && self.canvas.chosen_view().is_none() {
            self.canvas.fit();
        }
    }

    /// Starts renaming the selected group or node.
    pub(super) fn rename_selection(&mut self) {
        match self.document.flow().group_with(&self.selection) {
            Some(group) if group.is_folded || group.nodes.len() > 1 => self.canvas.rename_group(&group.name),
            _ => {
                self.settings.wants_rename = true;
                self.is_canvas_only = false;
            }
        }
    }

    /// Selects a node and brings it into view, unfolding its group.
    pub(super) fn reveal(&mut self, name: String) {
        self.canvas.reveal(&name);
        self.selection = vec![name];
        if !self.document.flow().hidden_nodes().contains(self.selection[0].as_str()) {
            return;
        }
        for edit in grouping::set_folded(self.document.flow(), &self.selection, false) {
            _ = self.document.apply(edit);
        }
    }

    /// If that removes the selected node, the node that it was added to is selected, so that rows stay in view.
    pub(super) fn undo(&mut self) {
        let before = self.document.flow().clone();
        self.document.undo();
        let selected = super::selected_node(&before, &self.selection);
        let upstream = std::iter::successors(selected, |node| before.node(&node.input(0)?.node));
        // A flow that was written by hand may have a cycle.
        if let Some(node) =
            upstream.take(before.nodes.len()).find(|node| self.document.flow().node(&node.name).is_some())
        {
            self.selection = vec![node.name.clone()];
        }
    }
}
