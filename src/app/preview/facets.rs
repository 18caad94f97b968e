//! The part of a column's profile in which values are ticked to keep, drop or replace them.

use egui::{Align, Layout, Ui, vec2};

use super::findings::Findings;
use crate::app::all_rows::AllRows;
use crate::app::value_list::{Listing, ValueList};
use crate::app::widgets::{self, Named};
use crate::nodes::kinds::clean::{Action, CellValue, Step};

#[derive(Default)]
pub struct Facets {
    /// The name of the column whose values are ticked.
    column: String,
    values: ValueList,
    ticked: Vec<CellValue>,
    replacement: String,
    findings: Findings,
}

impl Facets {
    pub fn is_working(&self) -> bool {
        self.values.is_working() || self.findings.is_working()
    }

    /// Forgets what belongs to another column, and takes any results that have arrived.
    pub fn follow(&mut self, name: &str) {
        if self.column != name {
            *self = Self { column: name.to_owned(), ..Self::default() };
        }
        self.values.poll();
        self.findings.poll();
    }

    /// Shows the steps that the values call for, and returns the one that the user asked for.
    pub fn show_findings(&mut self, ui: &mut Ui, rows: &AllRows) -> Option<Step> {
        self.findings.show(ui, rows, &self.column, self.values.final_counts())
    }

    /// Shows the values of the column, and returns the step that the user asked for. A step acts on all the node's rows, so
    /// those are counted even where the grid `may_hide_rows`.
    pub fn show_values(&mut self, ui: &mut Ui, rows: &AllRows, may_hide_rows: bool) -> Option<Step> {
        let mut action = None;
        ui.horizontal(|ui| {
            ui.set_height(22.0);
            widgets::caption(ui, if may_hide_rows { "Values in all rows" } else { "Most common values" });
            if !self.ticked.is_empty() {
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| action = self.filter_buttons(ui));
            }
        });
        let columns = std::slice::from_ref(&self.column);
        let listing = Listing { rows, columns, offers_null: true, verb: "Tick the value" };
        self.values.show(ui, egui::Id::new(("facets", &self.column)), &listing, &mut self.ticked);
        if self.ticked.is_empty() {
            widgets::hint(ui, "Tick values to keep, drop or replace them.");
        } else if !self.ticked.contains(&None) {
            action = self.replacement_field(ui).or(action);
        }
        let step = Step::new(action?, [&self.column]);
        self.ticked.clear();
        self.replacement.clear();
        Some(step)
    }

    fn filter_buttons(&self, ui: &mut Ui) -> Option<Action> {
        let mut action = None;
        if widgets::chip(ui, "Drop", "Drop the rows with these values").clicked() {
            action = Some(Action::DropValues { values: self.ticked.clone() });
        }
        if widgets::chip(ui, "Keep", "Keep the rows with these values").clicked() {
            action = Some(Action::KeepValues { values: self.ticked.clone() });
        }
        action
    }

    fn replacement_field(&mut self, ui: &mut Ui) -> Option<Action> {
        let row = vec2(ui.available_width(), 26.0);
        let is_asked = ui.allocate_ui_with_layout(row, Layout::right_to_left(Align::Center), |ui| {
            let button = widgets::chip(ui, "Replace", "Replace these values");
            let field = ui.add(widgets::text_field(&mut self.replacement, "with null, or type a value"));
            button.clicked() || widgets::is_submitted(&field.named("Replace with"))
        });
        if !is_asked.inner {
            return None;
        }
        let new = if self.replacement.is_empty() { None } else { Some(self.replacement.clone()) };
        Some(Action::ReplaceValues {
            values: self.ticked.iter().flatten().map(|old| (old.clone(), new.clone())).collect(),
        })
    }
}
