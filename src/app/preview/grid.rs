//! The grid of rows. It is virtualised: only the cells in view are laid out, however many rows and columns there are.

use std::sync::Arc;

use egui::{Align2, Color32, Id, Key, Popup, Rect, Response, Sense, Ui, UiBuilder, pos2, vec2};
use egui_table::{CellInfo, Column, HeaderCellInfo, HeaderRow, TableDelegate};
use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

use super::chart::{ColumnChart, percentage};
use super::column_menu;
use super::table::{Cells, Table};
use crate::app::memo::memoised;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, icon, paint_line};
use crate::engine::{Preview, Summary};
use crate::flow::Node;
use crate::value::Type;
use crate::value::cells::CellWriter;
use crate::value::formulas::FormulaGuard;
use crate::value::print::Printer;

const ROW_HEIGHT: f32 = 23.0;
const HEADER_HEIGHT: f32 = 64.0;
const SCROLL_BAR_WIDTH: f32 = 11.0;
const CELL_PADDING: f32 = 8.0;
/// In a wider table, columns are sized by their names alone, since measuring values would delay each new page.
const MAX_COLUMNS_MEASURED: usize = 100;
const ROWS_MEASURED: usize = 12;

/// What the user asked for in the grid.
pub enum GridRequest {
    /// To see a column's profile.
    Profile { column: usize },
    /// To see the whole value of a cell.
    Value { row: usize, column: usize },
    /// To see the source record of a row.
    Record { row: usize },
    /// To add a node that processes these rows.
    Step(Node),
}

pub fn show(ui: &mut Ui, id: Id, table: &mut Table) -> Vec<GridRequest> {
    let rect = ui.available_rect_before_wrap();
    let (row_count, _) = table.count();
    let visible_rows = ((rect.height() - HEADER_HEIGHT - SCROLL_BAR_WIDTH) / ROW_HEIGHT).floor().max(1.0) as usize;
    RowScroller { rect, visible_rows, row_count }.show(ui, id, &mut table.first_row);
    let first_row = table.first_row as usize;
    let matching_column = table.take_match();
    let Some(rows) = table.rows() else { return vec![] };

    // The address of the first array identifies a page well enough for its column widths.
    let first_array = rows.batches.first().and_then(|batch| batch.columns().first());
    let page_key = (rows.columns.clone(), first_array.map(|array| Arc::as_ptr(array).addr()));
    let data_columns = memoised(ui, id, page_key, || Arc::<[Column]>::from(data_columns(rows)));
    let gutter_width = 22.0 + 7.5 * HumanCount(row_count as u64).to_string().len() as f32;
    let mut columns = vec![Column::new(gutter_width).resizable(false).range(gutter_width..=gutter_width)];
    columns.extend_from_slice(&data_columns);

    let mut grid = Grid {
        rows,
        widths: columns.iter().map(|column| column.current).collect(),
        summary: table.summary(),
        first_row,
        search: table.search.to_lowercase(),
        selected: table.selected,
        requests: vec![],
    };
    let mut widget = egui_table::Table::new()
        .id_salt((id, &table.port))
        .columns(columns)
        .num_sticky_cols(1)
        .headers([HeaderRow::new(HEADER_HEIGHT)])
        .num_rows(visible_rows.min(row_count.saturating_sub(first_row)) as u64);
    if let Some(column) = matching_column {
        widget = widget.scroll_to_column(column + 1, None);
    }
    let mut inner = ui.new_child(UiBuilder::new().max_rect(rect.with_max_x(rect.right() - SCROLL_BAR_WIDTH)));
    inner.visuals_mut().widgets.noninteractive.bg_stroke.color = Theme::of(ui).border.gamma_multiply(0.6);
    widget.show(&mut inner, &mut grid);
    let Grid { selected, requests, .. } = grid;
    table.selected = selected;
    requests
}

/// Makes each column wide enough for its name and its first few values.
fn data_columns(rows: &Preview) -> Vec<Column> {
    let measured_batch = rows.batches.first().filter(|batch| batch.num_columns() <= MAX_COLUMNS_MEASURED);
    let mut columns = Vec::new();
    for (index, (name, ty)) in rows.columns.iter().enumerate() {
        let mut width = name.chars().count() as f32 * 7.6 + 44.0;
        if let Some(batch) = measured_batch {
            let printer = Printer::new(batch.column(index));
            let row_count = if ty.is_nested() { 1 } else { ROWS_MEASURED };
            for text in (0..batch.num_rows().min(row_count)).filter_map(|row| printer.to_text(row)) {
                width = width.max(text.width() as f32 * 7.0 + 22.0);
            }
        }
        columns.push(Column::new(width.clamp(96.0, 240.0)).range(56.0..=900.0).id(Id::new((name, ty.name()))));
    }
    columns
}

/// Scrolls the grid by rows, with a scroll bar of its own. egui scrolls by `f32` pixels, which cannot address millions
/// of rows.
struct RowScroller {
    /// The area of the whole grid.
    rect: Rect,
    visible_rows: usize,
    row_count: usize,
}

impl RowScroller {
    fn max_first_row(&self) -> f64 {
        self.row_count.saturating_sub(self.visible_rows) as f64
    }

    fn show(&self, ui: &Ui, id: Id, first_row: &mut f64) {
        if ui.rect_contains_pointer(self.rect) {
            *first_row -=
                f64::from(ui.input_mut(|input| std::mem::take(&mut input.smooth_scroll_delta.y)) / ROW_HEIGHT);
            if !ui.ctx().egui_wants_keyboard_input() {
                self.handle_keys(ui, first_row);
            }
        }
        self.show_bar(ui, id, first_row);
        *first_row = first_row.clamp(0.0, self.max_first_row());
    }

    fn handle_keys(&self, ui: &Ui, first_row: &mut f64) {
        let page = self.visible_rows as f64;
        let all = self.max_first_row();
        for (key, rows) in [(Key::PageDown, page), (Key::PageUp, -page), (Key::End, all), (Key::Home, -all)] {
            if ui.input(|input| input.key_pressed(key)) {
                *first_row += rows;
            }
        }
    }

    fn show_bar(&self, ui: &Ui, id: Id, first_row: &mut f64) {
        let corner = pos2(self.rect.right() - SCROLL_BAR_WIDTH, self.rect.top() + HEADER_HEIGHT);
        let track = Rect::from_min_max(corner, self.rect.max);
        if self.row_count <= self.visible_rows || track.height() <= 30.0 {
            return;
        }
        let response = ui.interact(track, id.with("rows"), Sense::click_and_drag()).named("Scroll the rows");
        let thumb_height = (track.height() * self.visible_rows as f32 / self.row_count as f32).max(24.0);
        let travel = track.height() - thumb_height;
        if let Some(pointer) = response.interact_pointer_pos() {
            *first_row = f64::from((pointer.y - track.top() - thumb_height / 2.0) / travel) * self.max_first_row();
        }
        let thumb_top = track.top() + travel * (*first_row / self.max_first_row()).clamp(0.0, 1.0) as f32;
        let thumb = Rect::from_min_size(pos2(track.left(), thumb_top), vec2(SCROLL_BAR_WIDTH, thumb_height));
        let theme = Theme::of(ui);
        let colour = if response.hovered() || response.dragged() { theme.faint } else { theme.border };
        ui.painter().rect_filled(thumb.shrink(2.0), 4.0, colour);
    }
}

/// The selected cells as tab-separated text for a spreadsheet, guarded so that no text becomes a formula there.
pub fn selected_text(rows: &Preview, cells: Cells) -> String {
    let mut writer = CellWriter::new("\t", false);
    writer.formula_guard = FormulaGuard::default();
    let mut text = Vec::new();
    for (batch, row) in cells.rows().filter_map(|row| rows.locate(row)) {
        let arrays = cells.columns().filter_map(|column| batch.columns().get(column));
        let columns: Vec<_> = arrays.map(|array| writer.column(array)).collect();
        writer.row(columns.iter().map(|column| (column, row)), &mut text);
        text.push(b'\n');
    }
    text.pop();
    String::from_utf8_lossy(&text).into_owned()
}

/// Draws the cells for `egui_table`. Its first column is the gutter of row numbers, and the data's columns follow.
struct Grid<'a> {
    rows: &'a Preview,
    /// The initial width of each column, including the gutter.
    widths: Vec<f32>,
    summary: Option<&'a Summary>,
    first_row: usize,
    /// The text to highlight, in lower case.
    search: String,
    selected: Option<Cells>,
    requests: Vec<GridRequest>,
}

impl TableDelegate for Grid<'_> {
    fn default_row_height(&self) -> f32 {
        ROW_HEIGHT
    }

    fn header_cell_ui(&mut self, ui: &mut Ui, cell: &HeaderCellInfo) {
        let rect = ui.max_rect();
        ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, (1.0, Theme::of(ui).border));
        // The table fits a column to the size that its cells ask for, but ours are only painted and ask for none.
        if ui.is_sizing_pass() {
            return ui.set_min_width(self.widths[cell.col_range.start]);
        }
        if let Some(column) = cell.col_range.start.checked_sub(1)
            && ui.is_rect_visible(rect)
        {
            self.show_header(ui, column);
        }
    }

    fn cell_ui(&mut self, ui: &mut Ui, cell: &CellInfo) {
        let rect = ui.max_rect();
        if ui.is_sizing_pass() || !ui.is_rect_visible(rect) {
            return;
        }
        let theme = Theme::of(ui);
        let row = self.first_row + cell.row_nr as usize;
        let column = cell.col_nr.checked_sub(1);
        let background = if self.is_selected(row, column) {
            ui.visuals().selection.bg_fill
        } else if row % 2 == 1 {
            theme.stripe
        } else {
            theme.panel
        };
        ui.painter().rect_filled(rect, 0.0, background);
        let text = match column {
            Some(column) => self.paint_value(ui, row, column),
            None => {
                paint_cell_text(ui, &HumanCount(row as u64 + 1).to_string(), theme.faint, Align2::RIGHT_CENTER);
                None
            }
        };
        let response = ui.interact(rect, ui.id().with("cell"), Sense::click());
        let accessible_text = text.unwrap_or_default();
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Label, true, &accessible_text));
        self.handle_clicks(ui, &response, row, column);
        response.context_menu(|ui| self.show_cell_menu(ui, row, column));
    }
}

impl<'a> Grid<'a> {
    fn column(&self, index: usize) -> (&'a str, &'a Type) {
        self.rows.columns.get_index(index).expect("the grid has one column for each of the page's")
    }

    /// In this and the following methods, a `column` of `None` is the gutter.
    fn is_selected(&self, row: usize, column: Option<usize>) -> bool {
        let (Some(cells), Some(column)) = (self.selected, column) else { return false };
        cells.rows().contains(&row) && cells.columns().contains(&column)
    }

    fn show_header(&mut self, ui: &mut Ui, column: usize) {
        let rect = ui.max_rect();
        let (name, ty) = self.column(column);
        let chart = self.summary.and_then(|summary| {
            let profile = summary.profile.children.get(column)?;
            Some(ColumnChart { ty, profile, top_values: summary.top_values.get(column)? })
        });
        let header = ui.interact(rect.shrink2(vec2(3.0, 0.0)), ui.id().with("header"), Sense::click());
        let header = widgets::as_button(header, format!("Column {name}"));
        if header.hovered() {
            ui.painter().rect_filled(rect.with_max_y(rect.bottom() - 1.0), 0.0, Theme::of(ui).stripe);
        }
        paint_header(ui, name, ty, chart);
        if header.clicked() {
            self.requests.push(GridRequest::Profile { column });
        }

        let corner = Rect::from_min_size(rect.right_top() + vec2(-28.0, 1.0), vec2(24.0, 24.0));
        let mut corner_ui = ui.new_child(UiBuilder::new().max_rect(corner));
        let menu_button = widgets::icon_button(&mut corner_ui, icon::CARET_DOWN, &format!("Next step for {name}"));
        let samples = chart.map_or(&[][..], |chart| &chart.profile.samples);
        for popup in [Popup::menu(&menu_button), Popup::context_menu(&header)] {
            popup.close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
                if let Some(node) = column_menu::show(ui, name, ty, samples) {
                    self.requests.push(GridRequest::Step(node));
                }
            });
        }
    }

    /// Paints a cell's value, and returns its text unless it is null or its page has not arrived.
    fn paint_value(&self, ui: &Ui, row: usize, column: usize) -> Option<String> {
        let theme = Theme::of(ui);
        let Some((batch, row_in_batch)) = self.rows.locate(row) else {
            paint_cell_text(ui, "…", theme.faint, Align2::LEFT_CENTER);
            return None;
        };
        let (_, ty) = self.column(column);
        let align = if ty.is_number() { Align2::RIGHT_CENTER } else { Align2::LEFT_CENTER };
        let Some(text) = Printer::new(batch.column(column)).to_text(row_in_batch) else {
            paint_cell_text(ui, "null", theme.faint, align);
            return None;
        };
        if !self.search.is_empty() && text.to_lowercase().contains(&self.search) {
            ui.painter().rect_filled(ui.max_rect().shrink(1.0), 3.0, theme.warning.gamma_multiply(0.2));
        }
        if text.is_empty() {
            paint_cell_text(ui, "\"\"", theme.muted, align);
        } else {
            paint_cell_text(ui, &text, if ty.is_nested() { theme.ty(ty) } else { theme.text }, align);
        }
        Some(text)
    }

    fn handle_clicks(&mut self, ui: &Ui, response: &Response, row: usize, column: Option<usize>) {
        if response.clicked() || (response.secondary_clicked() && !self.is_selected(row, column)) {
            // A click in the gutter selects the whole row.
            let head = (row, column.unwrap_or(self.rows.columns.len() - 1));
            let anchor = match self.selected {
                Some(cells) if ui.input(|input| input.modifiers.shift) => cells.anchor,
                _ => (row, column.unwrap_or(0)),
            };
            self.selected = Some(Cells { anchor, head });
        }
        if let Some(column) = column {
            let (_, ty) = self.column(column);
            if response.double_clicked() || (response.clicked() && ty.is_nested()) {
                self.requests.push(GridRequest::Value { row, column });
            }
        } else if response.double_clicked() {
            self.requests.push(GridRequest::Record { row });
        }
    }

    fn show_cell_menu(&mut self, ui: &mut Ui, row: usize, column: Option<usize>) {
        if let Some(cells) = self.selected
            && ui.button("Copy").clicked()
        {
            ui.ctx().copy_text(selected_text(self.rows, cells));
        }
        if let Some(column) = column
            && ui.button("Show the whole value").clicked()
        {
            self.requests.push(GridRequest::Value { row, column });
        }
        if ui.button("Show the source record").clicked() {
            self.requests.push(GridRequest::Record { row });
        }
    }
}

/// Paints a column's name, its type, its share of nulls and its small chart.
fn paint_header(ui: &Ui, name: &str, ty: &Type, chart: Option<ColumnChart>) {
    let theme = Theme::of(ui);
    let painter = ui.painter();
    let rect = ui.max_rect().shrink2(vec2(CELL_PADDING, 5.0));
    paint_line(painter, rect.left_top(), Align2::LEFT_TOP, name, theme::strong(12.5), theme.text, rect.width() - 16.0);
    let second_line = rect.with_min_y(rect.top() + 17.0);
    let font = theme::regular(11.0);
    let type_rect = paint_line(
        painter,
        second_line.left_top(),
        Align2::LEFT_TOP,
        &ty.brief(),
        font.clone(),
        theme.ty(ty),
        rect.width(),
    );
    let Some(chart) = chart else { return };
    chart.paint_small(painter, theme, rect.with_min_y(rect.bottom() - 18.0));
    if chart.profile.nulls > 0 {
        let nulls = format!("{} null", percentage(chart.profile.nulls, chart.profile.count));
        let room = rect.right() - type_rect.right() - 2.0;
        paint_line(painter, second_line.right_top(), Align2::RIGHT_TOP, &nulls, font, theme.faint, room);
    }
}

fn paint_cell_text(ui: &Ui, text: &str, colour: Color32, align: Align2) {
    let rect = ui.max_rect().shrink2(vec2(CELL_PADDING, 0.0));
    paint_line(ui.painter(), align.pos_in_rect(&rect), align, text, theme::regular(12.5), colour, rect.width());
}
