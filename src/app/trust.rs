//! Keeps secrets out of the flow, and keeps a flow from elsewhere from contacting anything unasked.

use super::App;
use super::dialogs::Dialog;
use crate::nodes::connection::secrets;

impl App {
    /// Must come before the flow is put by or becomes an undo step.
    pub(super) fn lift_secrets(&mut self, context: &egui::Context) {
        let (edits, values) = secrets::extract(self.document.flow());
        edits.into_iter().for_each(|edit| _ = self.document.apply(edit));
        if let Some((name, _)) = values.first() {
            self.say(
                context,
                format!("Moved into the secret {name}, which is never saved. Next time, set that environment variable"),
            );
        }
        self.analyzer.network_policy.secrets.extend(values);
    }

    /// Whether a change to a node's setting leaves it leading only where the user meant it to.
    pub(super) fn is_own_choice(&mut self, node: &str, setting: &str) -> bool {
        self.analyzer.take_in(&self.document);
        let was_allowed =
            self.analyzer.destination(node).is_some() && self.analyzer.awaiting().all(|(own, _)| own != node);
        let others = self
            .document
            .flow()
            .node(node)
            .into_iter()
            .flat_map(|node| &node.settings)
            .filter(|(key, _)| *key != "path");
        was_allowed
            || setting == "path"
                && !others.into_iter().any(|(key, value)| key == "endpoint" || value.to_string().contains("{$"))
    }

    pub(super) fn allow_node(&mut self, node: &str) {
        self.analyzer.take_in(&self.document);
        self.analyzer.allow(self.analyzer.destination(node).cloned().into_iter().collect());
    }

    /// For a flow that was just opened: what was allowed for this file before still is.
    pub(super) fn ask_to_allow(&mut self) {
        let before = self.document.path().and_then(|path| self.store.preferences.allowed.get(path));
        self.analyzer.allow(before.cloned().unwrap_or_default());
        self.analyzer.take_in(&self.document);
        if self.analyzer.awaiting().next().is_some() {
            self.dialog.get_or_insert(Dialog::Allow);
        }
    }

    pub(super) fn remember_allowed(&mut self) {
        self.analyzer.take_in(&self.document);
        let (path, allowed) = (self.document.path(), self.analyzer.allowed());
        if let Some(path) = path.filter(|_| !allowed.is_empty()) {
            self.store.update(|preferences| _ = preferences.allowed.insert(path.to_owned(), allowed));
        }
    }
}
