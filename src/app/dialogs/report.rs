//! How a run ended.

use egui::{Align, Grid, Layout, RichText, ScrollArea, Ui};

use super::buttons;
use crate::app::Action;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon};
use crate::diagnostics::{Error, messages};
use crate::engine::Report;

const MAX_FILES_LISTED: usize = 12;

pub struct Outcome {
    pub result: Result<Report, Vec<Error>>,
    /// What was done about runs that had been cut short.
    pub recovered: Vec<String>,
    pub seconds: f64,
}

impl Outcome {
    pub fn show(&self, ui: &mut Ui, actions: &mut Vec<Action>) -> Option<usize> {
        let theme = Theme::of(ui);
        let (glyph, colour, title) = match &self.result {
            Ok(_) => (icon::CHECK_CIRCLE, theme.success, format!("Done in {:.2} s", self.seconds)),
            Err(_) => (icon::WARNING_CIRCLE, theme.problem, "The run stopped, and nothing was written".into()),
        };
        ui.horizontal(|ui| {
            ui.label(RichText::new(glyph).font(theme::icons(22.0)).color(colour));
            ui.heading(title);
        });
        for note in &self.recovered {
            widgets::hint(ui, format!("Before this, {note}."));
        }
        let height = ui.ctx().content_rect().height() - 260.0;
        let scrolled =
            ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| match &self.result {
                Ok(report) => {
                    show_report(ui, report, actions);
                    false
                }
                Err(problems) => problems.iter().filter(|problem| show_problem(ui, problem, actions)).count() > 0,
            });
        buttons(ui, &["Close"]).or(scrolled.inner.then_some(0))
    }
}

/// Gives whether the user chose a fix, or asked to be taken to the problem.
fn show_problem(ui: &mut Ui, problem: &Error, actions: &mut Vec<Action>) -> bool {
    widgets::problem(ui, problem);
    let lacks_sink = problem.node.is_none() && problem.kind == crate::diagnostics::ErrorKind::Unfinished;
    if lacks_sink && widgets::button(ui, icon::PLUS, "Add a sink").clicked() {
        actions.push(Action::AddSink);
        return true;
    }
    let actions_before = actions.len();
    widgets::fixes(ui, problem, actions);
    let is_fixed = actions.len() > actions_before;
    let node = problem
        .node
        .as_ref()
        .filter(|node| widgets::button(ui, icon::ARROW_RIGHT, &format!("Go to {node}")).clicked() || is_fixed);
    node.inspect(|node| actions.push(Action::Reveal((*node).clone()))).is_some()
}

fn show_report(ui: &mut Ui, report: &Report, actions: &mut Vec<Action>) {
    for file in report.nodes.iter().flat_map(|node| &node.files).take(MAX_FILES_LISTED) {
        ui.allocate_ui_with_layout(
            egui::vec2(ui.available_width(), 26.0),
            Layout::right_to_left(Align::Center),
            |ui| {
                actions.extend(
                    ui.button("Show the folder")
                        .clicked()
                        .then(|| Action::Launch(file.parent().unwrap_or(file).to_owned())),
                );
                actions.extend(ui.button("Open").clicked().then(|| Action::Launch(file.clone())));
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.label(widgets::glyph(icon::FILE));
                    ui.add(egui::Label::new(file.display().to_string()).truncate().selectable(true));
                });
            },
        );
    }
    ui.separator();
    Grid::new("report").spacing(egui::vec2(18.0, 0.0)).min_row_height(22.0).show(ui, |ui| {
        for node in &report.nodes {
            ui.label(RichText::new(messages::one_line(&node.name, 28)).font(theme::strong(13.0)));
            let written = node
                .rows_out
                .filter(|_| !node.files.is_empty())
                .map(|rows| format!("{} written", messages::counted(rows, "row")));
            widgets::muted(ui, messages::one_line(&written.unwrap_or_else(|| node.summary()), 60))
                .on_hover_text(node.summary());
            ui.end_row();
        }
    });
    for node in &report.nodes {
        node.remarks().iter().for_each(|remark| {
            widgets::callout(ui, icon::WARNING, Theme::of(ui).warning, &format!("{}: {remark}", node.name))
        });
    }
}
