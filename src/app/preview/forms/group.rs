//! The form that groups by the selected columns, with a count and totals of the number columns.

use egui::{Align, Label, Layout, ScrollArea, Ui, vec2};

use super::{Subject, option, submit, title, toggle};
use crate::app::preview::column_name;
use crate::app::widgets::{self, icon};
use crate::authoring::reshape::{self, Total};
use crate::flow::Node;

const ROW_HEIGHT: f32 = 24.0;
const MAX_LIST_HEIGHT: f32 = 240.0;

pub struct GroupForm {
    keys: Vec<String>,
    counts_rows: bool,
    /// In the order in which they were clicked, which becomes the order of the columns.
    totals: Vec<(String, Total)>,
}

impl GroupForm {
    pub fn new(keys: Vec<String>) -> Self {
        Self { keys, counts_rows: true, totals: vec![] }
    }

    /// Returns the node that groups, once the user asks for it.
    pub(super) fn show(&mut self, ui: &mut Ui, subject: &Subject) -> Option<Vec<Node>> {
        let keys: Vec<String> = self.keys.iter().map(|key| column_name::visible(key)).collect();
        title(ui, &format!("One row for each {}", keys.join(", ")));
        widgets::checkbox(ui, &mut self.counts_rows, "Count the rows");
        let mut numbers = Vec::new();
        for (name, ty) in subject.columns.iter() {
            if ty.is_number() && !self.keys.iter().any(|key| key == name) {
                numbers.push(name);
            }
        }
        if numbers.is_empty() {
            widgets::hint(ui, "No other column holds numbers. To add up a text column, change its type first.");
        } else {
            ScrollArea::vertical().max_height(MAX_LIST_HEIGHT).show_rows(ui, ROW_HEIGHT, numbers.len(), |ui, range| {
                for name in &numbers[range] {
                    self.show_totals(ui, name);
                }
            });
        }
        subject.show_filter_notice(ui);
        let is_asked = submit(ui, icon::SIGMA, "Group", true);
        is_asked.then(|| vec![reshape::group_by(&self.keys, self.counts_rows, &self.totals)])
    }

    fn show_totals(&mut self, ui: &mut Ui, column: &str) {
        let row = vec2(ui.available_width(), ROW_HEIGHT);
        ui.allocate_ui_with_layout(row, Layout::right_to_left(Align::Center), |ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            for total in Total::OF_NUMBERS.into_iter().rev() {
                let choice = (column.to_owned(), total);
                if option(ui, self.totals.contains(&choice), total.label(), &format!("{} of {column}", total.label())) {
                    toggle(&mut self.totals, choice);
                }
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(Label::new(column_name::visible(column)).truncate());
            });
        });
    }
}
