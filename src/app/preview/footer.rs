//! The line below a grid, which gives the totals of the selected cells and the outcome of copying them.

use egui::{Align, Frame, Id, Label, Layout, Margin, Panel, RichText, Ui};

use super::selected_cells::{Copied, SelectedCells};
use super::selection::Selection;
use super::table::Table;
use crate::app::analyzer::Analyzer;
use crate::app::background::{AsyncMemo, Task};
use crate::app::theme::Theme;
use crate::app::widgets;
use crate::authoring::view_steps::ViewSteps;
use crate::diagnostics::{Result, messages};
use crate::engine::Control;
use crate::flow::Port;

/// What the totals are of.
#[derive(PartialEq)]
struct TotalsKey {
    /// The serial of the analysis.
    serial: u64,
    port: Option<Port>,
    search: String,
    steps: ViewSteps,
    /// Whether the page is partial, once that analysis has given one.
    is_partial: Option<bool>,
    selection: Selection,
}

#[derive(Default)]
pub struct Footer {
    totals: AsyncMemo<TotalsKey, String>,
    /// A copy of rows that are not loaded. It goes on when the user selects something else.
    copying: Option<Task<Copied>>,
    /// What the last copy did, until the selection changes.
    copy_outcome: Option<Result<String>>,
    selection: Option<Selection>,
}

impl Footer {
    pub fn is_working(&self) -> bool {
        self.copying.is_some() || self.totals.working().is_some()
    }

    /// Copies the table's selected cells: at once if they are loaded, and otherwise in the background.
    pub fn copy(&mut self, context: &egui::Context, table: &Table, analyzer: &Analyzer, has_headers: bool) {
        let Some(selection) = &table.selection else { return };
        self.selection = Some(selection.clone());
        self.copying = None;
        self.copy_outcome = None;
        match SelectedCells::of(table, selection, analyzer) {
            Ok(cells) if cells.is_loaded() => self.finish_copy(context, cells.copy(has_headers, &Control::default())),
            Ok(cells) => self.copying = Some(Task::start(context, move |control, _| cells.copy(has_headers, control))),
            Err(error) => self.copy_outcome = Some(Err(error)),
        }
    }

    /// Puts the result of a background copy on the clipboard, once there is one.
    pub fn poll(&mut self, context: &egui::Context) {
        if let Some(copied) = self.copying.as_mut().and_then(Task::poll) {
            self.copying = None;
            self.finish_copy(context, copied);
        }
    }

    fn finish_copy(&mut self, context: &egui::Context, copied: Result<Copied>) {
        self.copy_outcome = Some(copied.map(|copied| {
            context.copy_text(copied.text);
            format!("Copied {}", messages::counted(copied.rows, "row"))
        }));
    }

    /// Stops adding up, for a grid that is out of view.
    pub fn suspend(&mut self) {
        self.totals.suspend();
    }

    pub fn show(&mut self, ui: &mut Ui, id: Id, table: &Table, analyzer: &Analyzer) {
        if self.selection != table.selection {
            self.selection.clone_from(&table.selection);
            self.copy_outcome = None;
        }
        let selection = table.selection.as_ref().filter(|selection| !selection.is_one_cell());
        match selection {
            Some(selection) => self.follow_totals(ui, table, selection, analyzer),
            None if self.copying.is_none() && !matches!(self.copy_outcome, Some(Err(_))) => return self.suspend(),
            None => self.suspend(),
        }
        let theme = Theme::of(ui);
        let frame = Frame::new().inner_margin(Margin::symmetric(12, 0));
        Panel::bottom(id.with("selection footer")).frame(frame).exact_size(22.0).resizable(false).show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let label = |ui: &mut Ui, text: &str, colour| {
                    ui.add(Label::new(RichText::new(text).size(12.0).color(colour)).truncate());
                };
                if let Some(Err(error)) = &self.copy_outcome {
                    return label(ui, &format!("Nothing was copied. {}", error.message), theme.problem);
                }
                if let Some(totals) = self.totals.fresh() {
                    label(ui, totals, theme.text);
                } else if let Some(error) = self.totals.error() {
                    label(ui, &error.message, theme.warning);
                }
                if self.is_working() {
                    widgets::spinner(ui, 13.0);
                }
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    if self.copying.is_some() {
                        label(ui, "Copying…", theme.muted);
                    } else if let Some(Ok(outcome)) = &self.copy_outcome {
                        label(ui, outcome, theme.muted);
                    }
                });
            });
        });
    }

    fn follow_totals(&mut self, ui: &Ui, table: &Table, selection: &Selection, analyzer: &Analyzer) {
        let serial = analyzer.analysis().map_or(0, |analysis| analysis.serial);
        let key = TotalsKey {
            serial,
            port: table.port.clone(),
            search: table.search.clone(),
            steps: table.steps().clone(),
            is_partial: table.fresh_rows().map(|page| page.is_partial),
            selection: selection.clone(),
        };
        self.totals.follow(ui.ctx(), key, || {
            let cells = SelectedCells::of(table, selection, analyzer);
            move |control: &Control, _: &dyn Fn(String)| cells?.totals(control)
        });
    }
}
