//! Scrolls the grid by rows, with a scroll bar of its own. egui scrolls by `f32` pixels, which cannot address millions
//! of rows.

use egui::{Id, Key, Rect, Sense, Ui, pos2, vec2};

use super::{HEADER_HEIGHT, ROW_HEIGHT, SCROLL_BAR_WIDTH};
use crate::app::theme::Theme;
use crate::app::widgets::Named;

pub struct RowScroller {
    /// The area of the whole grid.
    pub rect: Rect,
    pub visible_rows: usize,
    pub row_count: usize,
}

impl RowScroller {
    fn max_first_row(&self) -> f64 {
        self.row_count.saturating_sub(self.visible_rows) as f64
    }

    pub fn show(&self, ui: &Ui, id: Id, first_row: &mut f64) {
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
