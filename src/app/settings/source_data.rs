//! The editors of the settings that say which data a source reads: its sheets, members, range, records or pasted text.

use egui::{Align, Layout, ScrollArea, TextEdit, Ui, vec2};

use super::Form;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, tree};
use crate::diagnostics::messages;
use crate::formats::parts::PartKind;
use crate::value::{Type, quote_path};

impl Form<'_> {
    fn navigator_button(&mut self, ui: &mut Ui, kind: PartKind, name: &str) {
        if ui.button("Choose…").named(name).clicked() {
            self.actions.push(Action::Navigate(self.node.name.clone(), kind));
        }
    }

    /// One name can be typed. A list of them is changed in the navigator, since a name may hold any separator.
    fn names(&mut self, ui: &mut Ui, hint: &str, kind: PartKind, button: &str) {
        if !self.setting.raw(self.node).is_array() {
            return self.text_with(ui, hint, |form, ui| form.navigator_button(ui, kind, button));
        }
        ui.allocate_ui_with_layout(vec2(ui.available_width(), 26.0), Layout::right_to_left(Align::Center), |ui| {
            self.navigator_button(ui, kind, button);
            if widgets::icon_button(ui, icon::X, &format!("Clear: {}", self.setting.label)).clicked() {
                self.set("");
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(egui::Label::new(messages::one_line(&self.lines().join(", "), 400)).truncate());
            });
        });
    }

    pub(super) fn sheet(&mut self, ui: &mut Ui) {
        self.names(ui, "The first with a table", PartKind::Sheet, "Choose sheets…");
    }

    pub(super) fn members(&mut self, ui: &mut Ui) {
        self.names(ui, "All its data files", PartKind::Member, "Choose files…");
    }

    pub(super) fn range(&mut self, ui: &mut Ui) {
        self.text_with(ui, "Detect", |form, ui| {
            if ui.button("Pick…").named("Pick on the cells…").clicked() {
                form.actions.push(Action::PickRange(form.node.name.clone()));
            }
        });
    }

    pub(super) fn records(&mut self, ui: &mut Ui) {
        const HINT: &str = "The whole file";
        let written = self.stored_text();
        let offered = self.offered;
        let inner_paths = || {
            let branches = offered.map(|columns| tree::branches(columns, &|_| true)).unwrap_or_default();
            let holding_rows = branches.iter().filter(|branch| matches!(branch.ty, Type::Array(_) | Type::Struct(_)));
            let path_of = |branch: &tree::Branch| {
                [written.as_str(), &quote_path(&branch.path)].join(".").trim_start_matches('.').to_owned()
            };
            holding_rows.take(200).map(path_of).map(|path| (path.clone().into(), path)).collect()
        };
        self.text_with(ui, HINT, |form, ui| {
            form.navigator_button(ui, PartKind::List, "Choose lists…");
            form.pick_menu(ui, HINT, inner_paths);
        });
    }

    /// Lines are not wrapped, so that each is one row. The Tab key types a tab, which separates a spreadsheet's cells.
    pub(super) fn content(&mut self, ui: &mut Ui) {
        let mut text = self.stored_text();
        let is_empty = text.is_empty();
        let mut unwrapped = |ui: &Ui, text: &dyn egui::TextBuffer, _| {
            let font = egui::TextStyle::Monospace.resolve(ui.style());
            ui.painter().layout_no_wrap(text.as_str().to_owned(), font, ui.visuals().text_color())
        };
        let field = TextEdit::multiline(&mut text).id(self.id()).font(egui::TextStyle::Monospace).lock_focus(!is_empty);
        let field = field.hint_text("Or paste a table here").desired_rows(2).desired_width(ui.available_width() - 8.0);
        let response = ScrollArea::both().max_height(170.0).show(ui, |ui| ui.add(field.layouter(&mut unwrapped))).inner;
        if !is_empty {
            widgets::hint(ui, "It is saved in the flow, which holds up to 250 kB of it.");
        }
        if response.named(self.setting.label).changed() {
            self.set(text);
        }
    }
}
