//! A closer look at one column, one value or one row's source record.

use egui::{Align, Layout, RichText, ScrollArea, Ui};

use super::chart;
use super::table::Table;
use crate::app::Scene;
use crate::app::background::AsyncMemo;
use crate::app::theme;
use crate::app::widgets::{self, icon};
use crate::engine::{Control, Record};
use crate::value::formulas::FormulaGuard;
use crate::value::print::{NullFields, Printer};

/// More than this is laid out too slowly to scroll. Copying still gives all of it.
const LONGEST_SHOWN: usize = 20_000;

pub enum Detail {
    Profile { column: usize },
    Text { title: String, text: String },
    Record { row: usize, found: AsyncMemo<u64, Option<Record>> },
}

impl Detail {
    pub fn of_value(table: &Table, row: usize, column: usize) -> Option<Self> {
        let rows = table.rows()?;
        let ((batch, place), (name, ty)) = (rows.locate(row)?, rows.columns.iter().nth(column)?);
        let printer = Printer::new(batch.column(column));
        let text = if ty.is_nested() {
            let mut json = Vec::new();
            printer.json(place, NullFields::Keep, &mut json);
            indented(&String::from_utf8_lossy(&json))
        } else {
            printer.to_text(place).unwrap_or_else(|| "null".into())
        };
        Some(Self::Text { title: format!("{name}, row {}", row + 1), text })
    }

    pub fn is_working(&self) -> bool {
        matches!(self, Self::Record { found, .. } if found.working().is_some())
    }

    /// Gives whether it stays open.
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, table: &Table, search: &str) -> bool {
        match self {
            Self::Profile { column } => {
                let Some((name, ty)) = table.rows().and_then(|rows| rows.columns.iter().nth(*column)) else {
                    return false;
                };
                framed(ui, name, None, |ui| {
                    widgets::hint(ui, crate::diagnostics::messages::one_line(&ty.to_string(), 200));
                    let Some(summary) = table.summary().filter(|summary| summary.profile.count > 0) else { return };
                    if summary.is_partial {
                        widgets::hint(ui, "From the start of the input");
                    }
                    chart::show_full(ui, ty, &summary.profile.children[*column], &summary.top_values[*column]);
                })
            }
            Self::Text { title, text } => framed(ui, title, Some(text), |_| {}),
            Self::Record { row, found } => {
                let known =
                    scene.analyzer.analysis().and_then(|it| Some((it, it.compiled.relation(table.port.as_ref()?)?)));
                let Some((analysis, rows)) = known else { return false };
                found.follow(ui.ctx(), analysis.serial, || {
                    let (engine, compiled, search, row) =
                        (scene.analyzer.engine.clone(), analysis.compiled.clone(), search.to_owned(), *row);
                    move |control: &Control, _: &dyn Fn(_)| engine.record_behind(&compiled, rows, &search, row, control)
                });
                let record = found.fresh().and_then(Option::as_ref);
                framed(ui, &format!("Source of row {}", *row + 1), record.map(|record| record.text.as_str()), |ui| {
                    match (record, found.error()) {
                        (Some(record), _) => _ = ui.label(format!("{}, line {}", record.file, record.line)),
                        (_, Some(problem)) => widgets::problem(ui, problem),
                        _ if found.working().is_some() => _ = widgets::spinner(ui, 16.0),
                        _ => {
                            _ = widgets::hint(
                                ui,
                                "This row has no one record behind it: it sums up a group, or comes from Parquet.",
                            )
                        }
                    }
                })
            }
        }
    }
}

fn framed(ui: &mut Ui, title: &str, text: Option<&str>, body: impl FnOnce(&mut Ui)) -> bool {
    let mut stays_open = true;
    ui.allocate_ui_with_layout(egui::vec2(ui.available_width(), 24.0), Layout::right_to_left(Align::Center), |ui| {
        stays_open = !widgets::icon_button(ui, icon::X, "Close the details").clicked();
        if let Some(text) = text.filter(|_| widgets::icon_button(ui, icon::COPY, "Copy the text").clicked()) {
            let apostrophe = if FormulaGuard::default().applies_to(text.as_bytes()) { "'" } else { "" };
            ui.ctx().copy_text(format!("{apostrophe}{text}"));
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(egui::Label::new(RichText::new(title).font(theme::strong(13.0))).truncate())
        });
    });
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        body(ui);
        if let Some(text) = text {
            let shown = &text[..text.floor_char_boundary(LONGEST_SHOWN)];
            ui.add(egui::Label::new(RichText::new(shown).monospace()).wrap().selectable(true));
            if shown.len() < text.len() {
                widgets::hint(ui, "The rest is not shown. Copying gives all of it.");
            }
        }
    });
    stays_open
}

/// Compact JSON with a line for each member. It is not parsed again, so that every digit stays as it is.
fn indented(json: &str) -> String {
    let (mut text, mut depth, mut in_string, mut is_escaped) = (String::new(), 0_usize, false, false);
    let mut characters = json.chars().peekable();
    while let Some(character) = characters.next() {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth));
        match character {
            _ if in_string => text.push(character),
            '{' | '[' if let Some(closer) = characters.next_if(|next| matches!(next, '}' | ']')) => {
                text.extend([character, closer])
            }
            '{' | '[' | ',' => {
                depth += usize::from(character != ',');
                text.push_str(&format!("{character}{}", new_line(depth)));
            }
            '}' | ']' => {
                depth -= 1;
                text.push_str(&format!("{}{character}", new_line(depth)));
            }
            ':' => text.push_str(": "),
            _ => text.push(character),
        }
    }
    text
}
