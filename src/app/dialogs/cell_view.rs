//! A read-only view of cells for dialogs, with fixed headings. Only the cells in view are laid out.

use std::ops::{Range, RangeInclusive};

use egui::{
    Align2, Frame, Painter, Pos2, Rect, Response, ScrollArea, Sense, Ui, Vec2, WidgetInfo, WidgetType, pos2, vec2,
};

use crate::app::theme::{self, Theme};
use crate::app::widgets::paint_line;

const CELL: Vec2 = vec2(116.0, 22.0);
/// The width of the row numbers, and the height of the column headings.
const HEADINGS: Vec2 = vec2(54.0, 24.0);
const PADDING: f32 = 7.0;
/// Text runs on over at most this many empty cells, as a title does in a spreadsheet.
const MAX_OVERFLOW: u32 = 6;

pub enum CellText<'a> {
    Empty,
    Null,
    Text(&'a str),
    Number(&'a str),
}

pub struct CellView<'a> {
    pub rows: u32,
    pub columns: u32,
    pub heading: &'a dyn Fn(u32) -> String,
    /// Gives the cell in a row and a column.
    pub cell: &'a dyn Fn(u32, u32) -> CellText<'a>,
}

/// Where the cells are on the screen.
pub struct CellLayout {
    origin: Pos2,
    last: (u32, u32),
    /// The part of the view that the headings leave free.
    pub body: Rect,
}

impl CellLayout {
    fn cell(&self, row: u32, column: u32) -> Rect {
        Rect::from_min_size(self.origin + CELL * vec2(column as f32, row as f32), CELL)
    }

    /// The area of a range, as far as the view has its cells.
    pub fn area(&self, rows: &RangeInclusive<u32>, columns: &RangeInclusive<u32>) -> Rect {
        let last = self.cell(self.last.0.min(*rows.end()), self.last.1.min(*columns.end()));
        Rect::from_min_max(self.cell(*rows.start(), *columns.start()).min, last.max)
    }

    /// The row and the column of the cell that is nearest to a point.
    pub fn cell_at(&self, point: Pos2) -> (u32, u32) {
        let index = (point - self.origin) / CELL;
        ((index.y as u32).min(self.last.0), (index.x as u32).min(self.last.1))
    }
}

impl CellView<'_> {
    /// Fills the available space. `underlay` handles the pointer, and paints below the cells' text.
    pub fn show(&self, ui: &mut Ui, sense: Sense, underlay: impl FnOnce(&Ui, &Painter, &CellLayout, &Response)) {
        let theme = Theme::of(ui);
        Frame::new().fill(theme.field).stroke((1.0, theme.border)).show(ui, |ui| {
            ScrollArea::both().auto_shrink(false).show_viewport(ui, |ui, viewport| {
                let size = HEADINGS + CELL * vec2(self.columns as f32, self.rows as f32);
                let (content, response) = ui.allocate_exact_size(size, sense);
                let view = viewport.translate(content.min.to_vec2());
                let layout = CellLayout {
                    origin: content.min + HEADINGS,
                    last: (self.rows.saturating_sub(1), self.columns.saturating_sub(1)),
                    body: Rect::from_min_max(view.min + HEADINGS, view.max),
                };
                let (top, left) = layout.cell_at(layout.body.min);
                let (bottom, right) = layout.cell_at(layout.body.max);
                let rows = top..self.rows.min(bottom + 1);
                let columns = left..self.columns.min(right + 1);
                let painter = ui.painter().with_clip_rect(layout.body);
                let line = (1.0, theme.border.gamma_multiply(0.6));
                for row in rows.clone() {
                    painter.hline(content.x_range().intersection(view.x_range()), layout.cell(row, 0).bottom(), line);
                }
                for column in columns.clone() {
                    painter.vline(layout.cell(0, column).right(), content.y_range().intersection(view.y_range()), line);
                }
                underlay(ui, &painter, &layout, &response);
                for row in rows.clone() {
                    for column in columns.clone() {
                        self.paint_cell(ui, &painter, layout.cell(row, column), row, column);
                    }
                }
                self.paint_headings(ui, view, &layout, rows, columns);
            });
        });
    }

    fn paint_cell(&self, ui: &Ui, painter: &Painter, rect: Rect, row: u32, column: u32) {
        let theme = Theme::of(ui);
        let inner = rect.shrink2(vec2(PADDING, 0.0));
        let is_empty = |column: &u32| *column < self.columns && matches!((self.cell)(row, *column), CellText::Empty);
        let (text, colour, anchor, overflow) = match (self.cell)(row, column) {
            CellText::Empty => ("", theme.text, Align2::LEFT_CENTER, 0),
            CellText::Null => ("null", theme.faint, Align2::LEFT_CENTER, 0),
            CellText::Number(text) => (text, theme.text, Align2::RIGHT_CENTER, 0),
            CellText::Text(text) => {
                let overflow = (column + 1..=column + MAX_OVERFLOW).take_while(is_empty).count();
                (text, theme.text, Align2::LEFT_CENTER, overflow)
            }
        };
        if !text.is_empty() {
            let width = inner.width() + overflow as f32 * CELL.x;
            paint_line(painter, anchor.pos_in_rect(&inner), anchor, text, theme::regular(12.5), colour, width);
        }
        let name = || format!("{} {}: {text}", (self.heading)(column), row + 1);
        let response = ui.interact(rect, ui.id().with((row, column)), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(WidgetType::Other, true, name()));
    }

    fn paint_headings(&self, ui: &Ui, view: Rect, layout: &CellLayout, rows: Range<u32>, columns: Range<u32>) {
        let theme = Theme::of(ui);
        let body = layout.body;
        let painter = ui.painter();
        painter.rect_filled(view.with_max_y(body.top()), 0.0, theme.control);
        painter.rect_filled(view.with_max_x(body.left()), 0.0, theme.control);
        painter.hline(view.x_range(), body.top(), (1.0, theme.border));
        painter.vline(body.left(), view.y_range(), (1.0, theme.border));
        let across = painter.with_clip_rect(view.with_min_x(body.left()));
        for column in columns {
            let at = pos2(layout.cell(0, column).center().x, view.top() + HEADINGS.y / 2.0);
            let width = CELL.x - 2.0 * PADDING;
            paint_line(
                &across,
                at,
                Align2::CENTER_CENTER,
                &(self.heading)(column),
                theme::strong(12.0),
                theme.text,
                width,
            );
        }
        let down = painter.with_clip_rect(view.with_min_y(body.top()));
        for row in rows {
            let at = pos2(body.left() - PADDING, layout.cell(row, 0).center().y);
            down.text(at, Align2::RIGHT_CENTER, row + 1, theme::regular(11.0), theme.muted);
        }
    }
}

/// The height of a dialog's cells, which leaves `reserved` for the rest of the dialog even in a small window.
pub fn height(ui: &Ui, reserved: f32) -> f32 {
    (ui.ctx().content_rect().height() * 0.84 - reserved).clamp(150.0, 460.0)
}
