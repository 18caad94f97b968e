//! The dialog that shows a run's report, or the problems that stopped it.

use std::collections::HashSet;
use std::path::Path;

use egui::{Align, Grid, Layout, RichText, ScrollArea, Ui, vec2};

use super::{Answer, close_button};
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon};
use crate::app::{Action, Scene, problems};
use crate::diagnostics::{Error, ErrorKind, messages};
use crate::engine::Report;

const MAX_FILES_LISTED: usize = 12;

pub struct RunOutcome {
    pub result: Result<Report, Vec<Error>>,
    /// What was done beforehand about earlier runs that had been interrupted.
    pub recovery_notes: Vec<String>,
    pub seconds: f64,
}

impl RunOutcome {
    pub(super) fn show(&self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        let theme = Theme::of(ui);
        let (icon, colour, title) = match &self.result {
            Ok(_) => (icon::CHECK_CIRCLE, theme.success, format!("Done in {:.2} s", self.seconds)),
            Err(_) => (icon::WARNING_CIRCLE, theme.problem, "The run stopped, and nothing was written".into()),
        };
        ui.horizontal(|ui| {
            ui.label(RichText::new(icon).font(theme::icons(22.0)).color(colour));
            ui.heading(title);
        });
        for note in &self.recovery_notes {
            widgets::hint(ui, format!("Before this, {note}."));
        }
        let mut answer = None;
        let height = ui.ctx().content_rect().height() - 260.0;
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| match &self.result {
            Ok(report) => show_report(ui, scene, report, actions),
            Err(problems) => {
                for problem in problems {
                    answer = answer.or(show_problem(ui, scene, problem, actions));
                }
            }
        });
        close_button(ui, "Close").or(answer)
    }
}

/// Shows a problem with the buttons that fix it or lead to it. Each of them closes the dialog.
fn show_problem(ui: &mut Ui, scene: &Scene, problem: &Error, actions: &mut Vec<Action>) -> Option<Answer> {
    let is_fixed = problems::show(ui, scene, problem, actions);
    let Some(node) = &problem.node else {
        // The only thing that a flow as a whole can lack is a sink.
        if problem.kind == ErrorKind::Unfinished && widgets::button(ui, icon::PLUS, "Add a sink").clicked() {
            actions.push(Action::AddSink);
            return Some(Answer::Close);
        }
        return None;
    };
    if widgets::button(ui, icon::ARROW_RIGHT, &format!("Go to {node}")).clicked() || is_fixed {
        actions.push(Action::Reveal(node.clone()));
        return Some(Answer::Close);
    }
    None
}

fn show_report(ui: &mut Ui, scene: &Scene, report: &Report, actions: &mut Vec<Action>) {
    // Several sinks may write one workbook.
    let mut seen = HashSet::new();
    for file in
        report.nodes.iter().flat_map(|node| &node.files).filter(|file| seen.insert(*file)).take(MAX_FILES_LISTED)
    {
        show_file(ui, file, actions);
    }
    ui.separator();
    Grid::new("report").spacing(vec2(18.0, 0.0)).min_row_height(22.0).show(ui, |ui| {
        for node in &report.nodes {
            ui.label(RichText::new(messages::one_line(&node.name, 28)).font(theme::strong(13.0)));
            let summary = match node.rows_out {
                Some(rows) if !node.files.is_empty() => format!("{} written", messages::counted(rows, "row")),
                _ => node.summary(),
            };
            widgets::muted(ui, messages::one_line(&summary, 60)).on_hover_text(node.summary());
            ui.end_row();
        }
    });
    for node in &report.nodes {
        for warning in node.warnings() {
            let labelled = scene.flow.node(&node.name).map(|node| problems::with_labels(node, &warning));
            widgets::warning(ui, &format!("{}: {}", node.name, labelled.unwrap_or(warning)));
        }
    }
}

fn show_file(ui: &mut Ui, file: &Path, actions: &mut Vec<Action>) {
    ui.allocate_ui_with_layout(vec2(ui.available_width(), 26.0), Layout::right_to_left(Align::Center), |ui| {
        if ui.button("Show the folder").clicked() {
            actions.push(Action::OpenExternally(file.parent().unwrap_or(file).to_owned()));
        }
        if ui.button("Open").clicked() {
            actions.push(Action::OpenExternally(file.to_owned()));
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.label(widgets::glyph(icon::FILE));
            ui.add(egui::Label::new(file.display().to_string()).truncate().selectable(true));
        });
    });
}
