//! Makes a column from examples: the user types its value in a few rows, and sees the formula and all that it gives.

mod rows;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use egui::{Align, Frame, Label, Layout, Margin, RichText, Ui, vec2};
use indexmap::IndexMap;
use indicatif::HumanCount;
use rows::{ExampleGrid, Line};

use super::Answer;
use crate::app::all_rows::AllRows;
use crate::app::background::{AsyncMemo, Publish};
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::authoring::examples::{self, Coverage, Example, Formula, Row, Table};
use crate::diagnostics::{Result, messages};
use crate::engine::Control;
use crate::flow::Port;
use crate::plan::Fingerprint;

/// The height of the formula and the line below it, which is fixed so that nothing moves while the user types.
const STATUS_HEIGHT: f32 = 64.0;

pub struct ExamplesDialog {
    port: Port,
    /// The columns that were selected.
    chosen: Vec<String>,
    name: String,
    /// What has been typed, by the index of its row, in the order of typing. An empty text is no example.
    typed: IndexMap<usize, Example>,
    first_rows: AsyncMemo<Fingerprint, Arc<Vec<Row>>>,
    found: AsyncMemo<Vec<(usize, String)>, Option<Found>>,
    coverage: AsyncMemo<Formula, Coverage>,
    shows_uncovered: bool,
    wants_focus: bool,
}

struct Found {
    formula: Formula,
    /// What it gives for the first rows.
    results: Vec<Option<String>>,
}

fn find(table: &Table, examples: &[Example], first_rows: &[Row], control: &Control) -> Result<Option<Found>> {
    let formula = examples::find(table, examples, first_rows, &|| control.check())?;
    control.check()?;
    formula.map(|formula| Ok(Found { results: table.results(&formula, first_rows)?, formula })).transpose()
}

impl ExamplesDialog {
    pub fn new(port: Port, chosen: Vec<String>, name: String) -> Self {
        Self {
            port,
            chosen,
            name,
            typed: IndexMap::new(),
            first_rows: AsyncMemo::default(),
            found: AsyncMemo::default(),
            coverage: AsyncMemo::default(),
            shows_uncovered: false,
            wants_focus: true,
        }
    }

    pub fn is_working(&self) -> bool {
        self.first_rows.working().or(self.found.working()).or(self.coverage.working()).is_some()
    }

    fn examples(&self) -> impl Iterator<Item = &Example> {
        self.typed.values().filter(|example| !example.wanted.is_empty())
    }

    /// The formula that gives the examples as they now are.
    fn formula(&self) -> Option<&Formula> {
        Some(&self.found.fresh()?.as_ref()?.formula)
    }

    /// Starts whichever work is due: reading the first rows, finding the formula, and trying it on all the rows.
    fn follow(&mut self, context: &egui::Context, rows: &AllRows, table: &Table) {
        let Some(key) = rows.key() else { return };
        self.first_rows.follow(context, key, || {
            let (rows, table) = (rows.clone(), table.clone());
            move |control: &Control, _: Publish<Arc<Vec<Row>>>| {
                table.first_rows(&|limit, visit| rows.read(limit, control, visit)).map(Arc::new)
            }
        });
        let Some(first_rows) = self.first_rows.fresh().cloned() else { return };
        let examples: Vec<Example> = self.examples().cloned().collect();
        let key = examples.iter().map(|example| (example.row.index, example.wanted.clone())).collect();
        self.found.follow(context, key, || {
            let table = table.clone();
            move |control: &Control, _: Publish<Option<Found>>| find(&table, &examples, &first_rows, control)
        });
        let Some(formula) = self.formula().cloned() else { return self.coverage.suspend() };
        self.coverage.follow(context, formula.clone(), || {
            let (rows, table) = (rows.clone(), table.clone());
            move |control: &Control, _: Publish<Coverage>| {
                table.coverage(&formula, &|limit, visit| rows.read(limit, control, visit))
            }
        });
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        ui.heading("Column from examples");
        let rows = AllRows::at(scene, &self.port);
        let table = rows.as_ref().map(|rows| Table::new(rows.columns(), &self.chosen));
        let Some((rows, table)) = rows.zip(table).filter(|(_, table)| !table.columns.is_empty()) else {
            widgets::muted(ui, "There are no plain columns here to make one from.");
            return super::close_button(ui, "Close");
        };
        self.follow(ui.ctx(), &rows, &table);
        self.show_bar(ui);
        self.show_rows(ui, &table);
        self.follow(ui.ctx(), &rows, &table);
        ui.allocate_ui(vec2(ui.available_width(), STATUS_HEIGHT), |ui| {
            ui.set_min_height(STATUS_HEIGHT);
            self.show_status(ui);
        });

        let is_taken = rows.columns().get(&self.name).is_some();
        let is_named = !is_taken && !self.name.trim().is_empty();
        let formula = self.formula().filter(|_| is_named && self.coverage.error().is_none());
        let mut answer = None;
        ui.allocate_ui_with_layout(vec2(ui.available_width(), 26.0), Layout::right_to_left(Align::Center), |ui| {
            let add =
                ui.add_enabled_ui(formula.is_some(), |ui| widgets::primary_button(ui, icon::PLUS, "Add the column"));
            if let Some(formula) = formula
                && add.inner.clicked()
            {
                let after = self.chosen.last().map_or("", String::as_str);
                actions.push(Action::Clean(self.port.clone(), formula.step(&self.name, after)));
                answer = Some(Answer::Close);
            }
            if ui.button("Cancel").clicked() {
                answer = Some(Answer::Close);
            }
            if !is_named {
                let text = if is_taken { "Another column has this name." } else { "Name the new column." };
                ui.colored_label(Theme::of(ui).problem, text);
            }
        });
        answer
    }

    fn show_bar(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            ui.set_height(26.0);
            ui.selectable_value(&mut self.shows_uncovered, false, "First rows");
            let count = self.coverage.fresh().map(|coverage| format!(" ({})", HumanCount(coverage.uncovered)));
            let label = format!("Not covered{}", count.unwrap_or_default());
            ui.selectable_value(&mut self.shows_uncovered, true, label).named("Show the rows that are not covered");
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.add(widgets::text_field(&mut self.name, "").desired_width(180.0)).named("Name of the new column");
                widgets::muted(ui, "Name");
            });
        });
    }

    fn show_rows(&mut self, ui: &mut Ui, table: &Table) {
        // The last results stay in view while the next are computed.
        let found = self.found.value().and_then(Option::as_ref);
        let listed = self.coverage.value().map_or(&[][..], |coverage| &coverage.listed);
        let uncovered: HashMap<usize, _> = listed.iter().map(|(row, result)| (row.index, result)).collect();
        let mut rows: BTreeMap<usize, &Row> = self.typed.values().map(|typed| (typed.row.index, &typed.row)).collect();
        if self.shows_uncovered {
            rows.extend(listed.iter().map(|(row, _)| (row.index, row)));
        } else {
            rows.extend(self.first_rows.value().into_iter().flat_map(|rows| rows.iter()).map(|row| (row.index, row)));
        }
        let mut lines = Vec::new();
        for (index, row) in rows {
            let result = found.and_then(|found| found.results.get(index).or(uncovered.get(&index).copied()));
            lines.push(Line {
                row,
                typed: self.typed.get(&index).map_or("", |example| &example.wanted),
                result: result.map(Option::as_deref),
                is_uncovered: found.is_some() && uncovered.contains_key(&index),
            });
        }
        let grid = ExampleGrid { table, name: &self.name, lines: &lines };
        if let Some(example) = grid.show(ui, self.shows_uncovered, &mut self.wants_focus) {
            self.typed.insert(example.row.index, example);
        }
    }

    fn show_status(&self, ui: &mut Ui) {
        let theme = Theme::of(ui);
        if let Some(error) = self.first_rows.error().or(self.found.error()).or(self.coverage.error()) {
            return widgets::problem(ui, error);
        }
        if self.examples().next().is_none() {
            let text = match self.first_rows.fresh() {
                None => "Reading the rows…",
                Some(rows) if rows.is_empty() => "There are no rows to give examples for.",
                Some(_) => "Type the value that you want in two or three rows. Enter goes to the next row.",
            };
            return widgets::callout(ui, icon::INFO, theme.accent, text);
        }
        let Some(found) = self.found.value().and_then(Option::as_ref) else {
            if self.found.fresh().is_none() {
                widgets::spinner(ui, 16.0);
            } else {
                widgets::warning(
                    ui,
                    "No expression gives all these examples. Check them for typos, or make the column in two steps.",
                );
            }
            return;
        };
        Frame::new().fill(theme.control).corner_radius(6).inner_margin(Margin::symmetric(9, 6)).show(ui, |ui| {
            ui.set_width(ui.available_width());
            egui::ScrollArea::vertical().id_salt("found formula").max_height(60.0).show(ui, |ui| {
                ui.add(Label::new(RichText::new(&found.formula.expression).monospace()).wrap().selectable(true));
            });
        });
        ui.horizontal(|ui| match self.coverage.fresh() {
            None => {
                widgets::spinner(ui, 14.0);
                widgets::muted(ui, "Trying it on all the rows");
            }
            Some(Coverage { rows, uncovered: 0, .. }) => {
                ui.colored_label(theme.success, format!("It covers all {}.", messages::counted(*rows, "row")));
            }
            Some(Coverage { rows, uncovered, .. }) => {
                let counts = format!("{} of {}", HumanCount(*uncovered), messages::counted(*rows, "row"));
                ui.colored_label(
                    theme.warning,
                    format!("It does not cover {counts}. Add an example under “Not covered”."),
                );
            }
        });
    }
}
