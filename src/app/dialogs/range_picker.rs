//! Shows a sheet's cells as they stand, and sets a source's range to those that the user drags over.

use egui::{Align, Layout, Painter, Response, RichText, Sense, Shape, Stroke, StrokeKind, Ui, vec2};

use super::cell_view::{self, CellLayout, CellText, CellView};
use super::{Answer, buttons_enabled, close_button};
use crate::app::Action;
use crate::app::background::AsyncMemo;
use crate::app::problems;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named};
use crate::authoring::parts::SourceFiles;
use crate::diagnostics::messages;
use crate::engine::Control;
use crate::formats::excel::{CellRange, SheetCells, column_letters};
use crate::formats::sample::Sample;
use crate::nodes::common::read_settings::ReadConfig;

/// The view has this many empty rows and columns beyond the filled ones, and is never smaller than a screenful.
const MARGIN: u32 = 2;
const MIN_SIZE: (u32, u32) = (24, 8);

pub struct RangePicker {
    files: SourceFiles,
    /// The sheet in view, once the user has chosen among stacked ones.
    sheet: Option<String>,
    cells: AsyncMemo<Option<String>, SheetCells>,
    /// The range as it is typed or picked.
    text: String,
    /// The cell at which the last drag or click started.
    anchor: Option<(u32, u32)>,
    /// The user's own choice of "To the last row", which then holds for further drags.
    wants_open_end: Option<bool>,
    /// The first rows and the count of all of them, under a range.
    outcome: AsyncMemo<String, (Sample, u64)>,
}

impl RangePicker {
    pub fn new(mut files: SourceFiles) -> Self {
        let text = ReadConfig::RANGE.get(&files.node).unwrap_or_default();
        // The cells must show even if the range is not valid.
        files.node.settings.shift_remove(ReadConfig::RANGE.key.as_str());
        Self {
            files,
            sheet: None,
            cells: AsyncMemo::default(),
            text,
            anchor: None,
            wants_open_end: None,
            outcome: AsyncMemo::default(),
        }
    }

    pub fn is_working(&self) -> bool {
        self.cells.working().is_some() || self.outcome.working().is_some()
    }

    /// The range in the text field. It is `None` if that is empty or not a range.
    fn range(&self) -> Option<CellRange> {
        if self.text.trim().is_empty() { None } else { CellRange::parse(&self.text).ok() }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, actions: &mut Vec<Action>) -> Option<Answer> {
        self.cells.follow(ui.ctx(), self.sheet.clone(), || {
            let files = self.files.clone();
            let sheet = self.sheet.clone();
            move |_: &Control, _: &dyn Fn(SheetCells)| SheetCells::load(&files.source()?, sheet.as_deref())
        });
        ui.horizontal(|ui| {
            ui.heading("Pick the cells to read");
            if self.cells.working().is_some() {
                widgets::spinner(ui, 16.0);
            }
        });
        if let Some(problem) = self.cells.error() {
            problems::show_for_file(ui, problem, None);
            return close_button(ui, "Close");
        }
        let memo = std::mem::take(&mut self.cells);
        if let Some(cells) = memo.value() {
            self.show_sheet(ui, cells);
        }
        self.cells = memo;

        let is_valid = self.range().is_some() || self.text.trim().is_empty();
        let label = if self.text.trim().is_empty() { "Detect the table" } else { "Use this range" };
        if buttons_enabled(ui, is_valid, &[(label, true), ("Cancel", false)])? {
            let node = &self.files.node.name;
            actions.push(Action::Edit(match self.range() {
                Some(range) => ReadConfig::RANGE.edit(node, range.to_string()),
                None => ReadConfig::RANGE.removal(node),
            }));
        }
        Some(Answer::Close)
    }

    fn show_sheet(&mut self, ui: &mut Ui, cells: &SheetCells) {
        ui.horizontal(|ui| {
            let table = match &cells.table {
                Some(table) => format!("The dashed line is around the table that was detected, {table}."),
                None => "No one table was detected.".into(),
            };
            widgets::muted(ui, format!("Drag over the header and the rows. {table}"));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| self.show_sheet_choice(ui, cells));
        });
        let view = CellView {
            rows: cells.size.0.saturating_add(MARGIN).max(MIN_SIZE.0),
            columns: cells.size.1.saturating_add(MARGIN).max(MIN_SIZE.1),
            heading: &column_letters,
            cell: &|row, column| match cells.get(row, column) {
                None => CellText::Empty,
                Some((text, true)) => CellText::Number(text),
                Some((text, false)) => CellText::Text(text),
            },
        };
        ui.allocate_ui(vec2(ui.available_width(), cell_view::height(ui, 232.0)), |ui| {
            view.show(ui, Sense::click_and_drag(), |ui, painter, layout, response| {
                self.follow_pointer(ui, cells, layout, response);
                paint_ranges(Theme::of(ui), painter, layout, cells.table.as_ref(), self.range().as_ref());
            });
        });
        ui.add_space(4.0);
        ui.horizontal(|ui| self.show_range_fields(ui, cells));
        ui.horizontal(|ui| self.show_outcome(ui));
    }

    /// One range holds for all the stacked sheets, so each of them can be looked at.
    fn show_sheet_choice(&mut self, ui: &mut Ui, cells: &SheetCells) {
        if cells.read_sheets.len() < 2 {
            ui.label(messages::one_line(&cells.name, 31));
            return;
        }
        let combo = egui::ComboBox::from_id_salt("sheet in view").selected_text(&cells.name).icon(widgets::caret);
        let shown = combo.show_ui(ui, |ui| {
            for name in &cells.read_sheets {
                if ui.selectable_label(*name == cells.name, name).clicked() {
                    self.sheet = Some(name.clone());
                }
            }
        });
        shown.response.named("Sheet in view");
    }

    fn follow_pointer(&mut self, ui: &Ui, cells: &SheetCells, layout: &CellLayout, response: &Response) {
        let Some(pointer) = response.interact_pointer_pos() else { return };
        let (origin, extends) = ui.input(|input| (input.pointer.press_origin(), input.modifiers.shift));
        if response.drag_started() || response.clicked() {
            let start = origin.unwrap_or(pointer);
            if !layout.body.contains(start) {
                self.anchor = None;
            } else if !extends || self.anchor.is_none() {
                self.anchor = Some(layout.cell_at(start));
            }
        } else if !response.dragged() && !response.drag_stopped() {
            return;
        }
        let Some(anchor) = self.anchor else { return };
        let beyond = layout.body.clamp(pointer) - pointer;
        if response.dragged() && beyond != egui::Vec2::ZERO {
            ui.scroll_with_delta_animation(beyond * 0.5, egui::style::ScrollAnimation::none());
            ui.ctx().request_repaint();
        }
        let (row, column) = layout.cell_at(layout.body.clamp(pointer));
        let mut range = CellRange {
            rows: anchor.0.min(row)..=anchor.0.max(row),
            columns: anchor.1.min(column)..=anchor.1.max(column),
        };
        // A drag that takes in the table's last row means the whole table, however long that is next time.
        let reaches_the_end = cells.table.as_ref().is_some_and(|table| range.rows.contains(table.rows.end()));
        if self.wants_open_end.unwrap_or_else(|| reaches_the_end || !cells.has_cells_below(&range)) {
            range.rows = *range.rows.start()..=u32::MAX;
        }
        self.text = range.to_string();
    }

    fn show_range_fields(&mut self, ui: &mut Ui, cells: &SheetCells) {
        widgets::caption(ui, "Range");
        ui.add(widgets::text_field(&mut self.text, "Detect").desired_width(110.0)).named("Picked range");
        ui.add_space(6.0);
        let range = self.range();
        let mut is_open = range.as_ref().is_some_and(CellRange::is_open_below);
        let tick =
            ui.add_enabled_ui(range.is_some(), |ui| widgets::checkbox(ui, &mut is_open, "To the last row")).inner;
        if tick.on_hover_text("Also reads the rows that the sheet gains later").changed()
            && let Some(mut range) = range
        {
            let top = *range.rows.start();
            let last_filled = cells.table.as_ref().map_or(cells.size.0.saturating_sub(1), |table| *table.rows.end());
            range.rows = top..=if is_open { u32::MAX } else { last_filled.max(top) };
            self.wants_open_end = Some(is_open);
            self.text = range.to_string();
        }
    }

    /// Says what the source would read, from all its sheets and files.
    fn show_outcome(&mut self, ui: &mut Ui) {
        if !ui.input(|input| input.pointer.any_down()) {
            self.outcome.follow(ui.ctx(), self.text.clone(), || {
                let mut files = self.files.clone();
                ReadConfig::RANGE.set(&mut files.node, self.text.trim());
                move |control: &Control, _: &dyn Fn((Sample, u64))| files.source()?.measure(|| control.check())
            });
        }
        let theme = Theme::of(ui);
        let (text, colour) = match (self.outcome.fresh(), self.outcome.error()) {
            (Some((sample, rows)), _) => {
                let names: Vec<&str> = sample.columns.names().take(30).collect();
                let columns = messages::counted(sample.columns.len() as u64, "column");
                (format!("{}, {columns}: {}", messages::counted(*rows, "row"), names.join(", ")), theme.muted)
            }
            (None, Some(problem)) => (widgets::sentence(&problem.message), theme.problem),
            (None, None) => {
                widgets::spinner(ui, 14.0);
                return;
            }
        };
        ui.add(egui::Label::new(RichText::new(text).color(colour)).truncate());
    }
}

fn paint_ranges(
    theme: &Theme,
    painter: &Painter,
    layout: &CellLayout,
    table: Option<&CellRange>,
    picked: Option<&CellRange>,
) {
    // Only the part in view is drawn, since the dashes around a million rows would be as many shapes.
    let area = |range: &CellRange| layout.area(&range.rows, &range.columns).intersect(layout.body.expand(8.0));
    if let Some(area) = picked.map(area).filter(egui::Rect::is_positive) {
        painter.rect(area, 0.0, theme.accent.gamma_multiply(0.12), (2.0, theme.accent), StrokeKind::Inside);
    }
    if let Some(area) = table.map(area).filter(egui::Rect::is_positive) {
        let area = area.shrink(1.0);
        let corners = [area.left_top(), area.right_top(), area.right_bottom(), area.left_bottom(), area.left_top()];
        painter.extend(Shape::dashed_line(&corners, Stroke::new(1.5, theme.success), 5.0, 4.0));
    }
}
