//! Opens the dialog that nests rows, and applies what "Flatten everything" has made.

use super::commands::Command;
use super::dialogs::{Dialog, NestDialog};
use super::{Action, App};
use crate::authoring::insert::InsertAt;
use crate::authoring::nest::NestRequest;
use crate::flow::{Edit, Port};
use crate::nodes::kinds::sink;

impl App {
    pub(super) fn create_tables(&mut self, context: &egui::Context, edits: Vec<Edit>, runs: bool) {
        let known_nodes = self.document.flow().nodes.len();
        self.document.end_gesture();
        self.edit_all(context, edits);
        self.extract_secrets(context);
        // The user has typed the destination, which is consent to connect to it. All the new sinks share it.
        if let Some(sink) = self.document.flow().nodes[known_nodes..].iter().find(|node| sink::KIND.matches(node)) {
            self.allow_node(&sink.name.clone());
        }
        self.tidy(context);
        if runs {
            self.dispatch(context, Action::Command(Command::Run));
        }
    }

    /// Opens the dialog for the rows that a node in this place would get.
    pub(super) fn nest_at(&mut self, context: &egui::Context, at: InsertAt) {
        let port = match at {
            InsertAt::After(port) | InsertAt::Branch(port) => Some(port),
            InsertAt::At { from, .. } => from,
            InsertAt::InWire { to, input, .. } => {
                self.document.flow().node(&to).and_then(|it| it.input(input)).cloned()
            }
            InsertAt::Free => None,
        };
        // Such a node goes after a Clean node's last step, whichever one is open.
        self.open_step = None;
        match port {
            Some(port) => self.start_nesting(context, port, NestRequest::Rows),
            None => self.show_toast(context, "Select the node whose rows to nest"),
        }
    }

    pub(super) fn start_nesting(&mut self, context: &egui::Context, port: Port, request: NestRequest) {
        match NestDialog::new(context, &self.scene(), port, request) {
            Some(dialog) => self.dialog = Some(Dialog::Nest(Box::new(dialog))),
            None => self.show_toast(context, "This node has no rows to nest yet"),
        }
    }
}
