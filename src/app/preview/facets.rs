//! The part of a column's profile in which values are ticked to keep, drop or replace them, and spellings are merged.

use std::sync::Arc;

use egui::{Align, Label, Layout, Ui, vec2};

use crate::app::background::AsyncMemo;
use crate::app::value_list::{self, SummaryKey, ValueList};
use crate::app::widgets::{self, Named};
use crate::authoring::spellings::{self, Cluster};
use crate::engine::{Control, Summary};
use crate::nodes::kinds::clean::{Action, CellValue, Step};
use crate::value::Type;

const MAX_CLUSTERS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Facets {
    /// The name of the column whose values are ticked.
    column: String,
    ticked: Vec<CellValue>,
    replacement: String,
    clusters: AsyncMemo<(SummaryKey, usize), Vec<Cluster>>,
}

impl Facets {
    pub fn is_working(&self) -> bool {
        self.clusters.working().is_some()
    }

    /// Shows the values of a column, and returns the step that the user asked for.
    pub fn show(&mut self, ui: &mut Ui, summary: &Arc<Summary>, column: usize) -> Option<Step> {
        let (name, ty) = summary.columns.get_index(column)?;
        if self.column != name {
            *self = Self { column: name.to_owned(), ..Self::default() };
        }
        let mut action = None;
        ui.horizontal(|ui| {
            ui.set_height(22.0);
            widgets::caption(ui, "Most common values");
            if !self.ticked.is_empty() {
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| action = self.filter_buttons(ui));
            }
        });
        let list = ValueList { summary, columns: vec![column], offers_null: true, verb: "Tick the value" };
        list.show(ui, ui.id().with(name), &mut self.ticked);
        if self.ticked.is_empty() {
            widgets::hint(ui, "Tick values to keep, drop or replace them.");
        } else if !self.ticked.contains(&None) {
            action = self.replacement_field(ui).or(action);
        }
        if *ty == Type::String {
            action = self.show_clusters(ui, summary, column).or(action);
        }
        let step = Step::new(action?, [name]);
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

    fn show_clusters(&mut self, ui: &mut Ui, summary: &Arc<Summary>, column: usize) -> Option<Action> {
        self.clusters.follow(ui.ctx(), (SummaryKey(summary.clone()), column), || {
            let summary = summary.clone();
            move |_: &Control, _: &dyn Fn(Vec<Cluster>)| {
                let values = summary.profile.children[column].whole_values();
                Ok(spellings::clusters(values.iter().map(|(value, _)| value.as_str())))
            }
        });
        let clusters = self.clusters.fresh()?;
        let clusters = &clusters[..clusters.len().min(MAX_CLUSTERS_SHOWN)];
        if clusters.is_empty() {
            return None;
        }
        let mut merged: &[Cluster] = &[];
        ui.horizontal(|ui| {
            widgets::caption(ui, "Similar spellings");
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if clusters.len() > 1 && widgets::chip(ui, "Merge all", "Merge all these spellings").clicked() {
                    merged = clusters;
                }
            });
        });
        for cluster in clusters {
            let variants: Vec<String> = cluster.variants.iter().map(|it| value_list::display_text(Some(it))).collect();
            let value = value_list::display_text(Some(&cluster.value));
            ui.allocate_ui_with_layout(vec2(ui.available_width(), 19.0), Layout::right_to_left(Align::Min), |ui| {
                if widgets::chip(ui, "Merge", &format!("Merge into {value}")).clicked() {
                    merged = std::slice::from_ref(cluster);
                }
                ui.vertical(|ui| ui.add(Label::new(format!("{} → {value}", variants.join(", "))).wrap()));
            });
        }
        let mut values = Vec::new();
        for cluster in merged {
            values.extend(cluster.variants.iter().map(|variant| (variant.clone(), Some(cluster.value.clone()))));
        }
        if values.is_empty() { None } else { Some(Action::ReplaceValues { values }) }
    }
}
