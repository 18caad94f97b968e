//! The rows in which examples are typed. The new column stands after the chosen ones, and the others follow.

use egui::{Align2, Id, Margin, Rect, RichText, ScrollArea, Sense, TextEdit, Ui, UiBuilder, vec2};
use indicatif::HumanCount;

use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, paint_line};
use crate::authoring::examples::{Example, Row, Table};

const ROW_HEIGHT: f32 = 26.0;
const NUMBER_WIDTH: f32 = 64.0;
const FIELD_WIDTH: f32 = 230.0;
const CHOSEN_WIDTH: f32 = 300.0;
const OTHER_WIDTH: f32 = 130.0;
const PADDING: f32 = 8.0;

pub struct Line<'a> {
    pub row: &'a Row,
    pub typed: &'a str,
    /// What the formula gives, if there is one. It may give null.
    pub result: Option<Option<&'a str>>,
    pub is_uncovered: bool,
}

pub struct ExampleGrid<'a> {
    pub table: &'a Table,
    /// The name of the new column.
    pub name: &'a str,
    pub lines: &'a [Line<'a>],
}

fn field_id(row: &Row) -> Id {
    Id::new(("example", row.index))
}

impl ExampleGrid<'_> {
    /// Returns the example that was edited. Each `list` keeps its own scroll position.
    pub fn show(&self, ui: &mut Ui, list: bool, wants_focus: &mut bool) -> Option<Example> {
        let theme = Theme::of(ui);
        let height = (ui.ctx().content_rect().height() * 0.87 - 290.0).clamp(3.0 * ROW_HEIGHT, 14.0 * ROW_HEIGHT);
        if let Some(first) = self.lines.first()
            && !ui.is_sizing_pass()
            && std::mem::take(wants_focus)
        {
            ui.memory_mut(|memory| memory.request_focus(field_id(first.row)));
        }
        let mut edited = None;
        egui::Frame::new().stroke((1.0, theme.border)).corner_radius(6).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            ScrollArea::horizontal().auto_shrink([false, true]).show(ui, |ui| {
                let width = ui.available_width().max(self.left_of(self.table.columns.len()));
                self.show_header(ui, width);
                let area = ScrollArea::vertical().id_salt(list).auto_shrink([true, false]);
                area.max_height(height).min_scrolled_height(height).show(ui, |ui| {
                    for index in 0..self.lines.len() {
                        edited = self.show_line(ui, index, width).or(edited.take());
                    }
                });
            });
        });
        edited
    }

    fn width_of(&self, column: usize) -> f32 {
        if column < self.table.chosen {
            (CHOSEN_WIDTH / self.table.chosen as f32).max(OTHER_WIDTH)
        } else {
            OTHER_WIDTH
        }
    }

    /// Where a column starts.
    fn left_of(&self, column: usize) -> f32 {
        let field = if column >= self.table.chosen { FIELD_WIDTH } else { 0.0 };
        NUMBER_WIDTH + field + (0..column).map(|before| self.width_of(before)).sum::<f32>()
    }

    fn field_rect(&self, line: Rect) -> Rect {
        let left = self.left_of(self.table.chosen) - FIELD_WIDTH;
        Rect::from_min_size(line.min + vec2(left, 0.0), vec2(FIELD_WIDTH, line.height()))
    }

    fn paint_cell(&self, ui: &Ui, line: Rect, column: usize, text: &str, font: egui::FontId, colour: egui::Color32) {
        let start = line.left_center() + vec2(self.left_of(column) + PADDING, 0.0);
        paint_line(ui.painter(), start, Align2::LEFT_CENTER, text, font, colour, self.width_of(column) - 2.0 * PADDING);
    }

    fn show_header(&self, ui: &mut Ui, width: f32) {
        let theme = Theme::of(ui);
        let (rect, _) = ui.allocate_exact_size(vec2(width, ROW_HEIGHT + 2.0), Sense::hover());
        ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, (1.0, theme.border));
        for (column, name) in self.table.columns.names().enumerate() {
            let colour = if column < self.table.chosen { theme.text } else { theme.muted };
            self.paint_cell(ui, rect, column, name, theme::strong(12.5), colour);
        }
        let start = self.field_rect(rect).left_center() + vec2(PADDING, 0.0);
        let room = FIELD_WIDTH - 2.0 * PADDING;
        paint_line(ui.painter(), start, Align2::LEFT_CENTER, self.name, theme::strong(12.5), theme.accent, room);
    }

    fn show_line(&self, ui: &mut Ui, index: usize, width: f32) -> Option<Example> {
        let theme = Theme::of(ui);
        let line = &self.lines[index];
        let id = field_id(line.row);
        let (rect, _) = ui.allocate_exact_size(vec2(width, ROW_HEIGHT), Sense::hover());
        // The rows next to those in view have their fields too, so that Tab and Enter can reach them.
        let is_near = ui.is_rect_visible(rect.expand(2.0 * ROW_HEIGHT));
        if !is_near && !ui.memory(|memory| memory.has_focus(id)) {
            return None;
        }
        if line.is_uncovered {
            ui.painter().rect_filled(rect, 0.0, theme.tint(theme.warning));
        } else if index % 2 == 1 {
            ui.painter().rect_filled(rect, 0.0, theme.stripe);
        }
        let number = HumanCount(line.row.index as u64 + 1).to_string();
        let end = rect.left_center() + vec2(NUMBER_WIDTH - 4.0, 0.0);
        paint_line(ui.painter(), end, Align2::RIGHT_CENTER, &number, theme::regular(11.0), theme.faint, NUMBER_WIDTH);
        for (column, text) in line.row.texts.iter().enumerate() {
            let colour = match text {
                None => theme.faint,
                Some(_) if column < self.table.chosen => theme.text,
                Some(_) => theme.muted,
            };
            self.paint_cell(ui, rect, column, text.as_deref().unwrap_or("null"), theme::regular(12.5), colour);
        }

        let hint = match line.result {
            Some(Some(result)) => {
                RichText::new(crate::diagnostics::messages::one_line(result, 100)).color(theme.accent)
            }
            Some(None) => RichText::new("null").color(theme.faint),
            None => RichText::new(""),
        };
        let mut wanted = line.typed.to_owned();
        let mut cell = ui.new_child(UiBuilder::new().max_rect(self.field_rect(rect).shrink2(vec2(1.0, 2.0))));
        let field = TextEdit::singleline(&mut wanted).id(id).hint_text(hint).margin(Margin::symmetric(7, 3));
        let field = cell.add(field.desired_width(f32::INFINITY)).named(format!("Example for row {number}"));
        if widgets::is_submitted(&field)
            && let Some(next) = self.lines.get(index + 1)
        {
            // The next field is laid out in this frame, and must not take the same key press.
            ui.input_mut(|input| input.consume_key(egui::Modifiers::NONE, egui::Key::Enter));
            ui.memory_mut(|memory| memory.request_focus(field_id(next.row)));
            ui.scroll_to_rect(field.rect.translate(vec2(0.0, ROW_HEIGHT)), None);
        } else if field.gained_focus() {
            field.scroll_to_me(None);
        }
        field.changed().then(|| Example { row: line.row.clone(), wanted })
    }
}
