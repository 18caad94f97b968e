//! Dragging a step's card to another place in the list.

use egui::{CursorIcon, Rect, Ui, vec2};

use crate::app::theme::Theme;

/// The list scrolls while the pointer is this near its top or its bottom.
const SCROLL_MARGIN: f32 = 24.0;
const SCROLL_POINTS_PER_SECOND: f32 = 400.0;

/// The index that the step at `from` would have if it were released now, unless that is the one it has.
pub fn destination(ui: &Ui, cards: &[Rect], from: usize) -> Option<usize> {
    let pointer = ui.ctx().pointer_interact_pos()?;
    let to = if pointer.y < cards[from].top() {
        cards.iter().position(|card| pointer.y <= card.bottom())?
    } else {
        cards.iter().rposition(|card| pointer.y >= card.top())?
    };
    (to != from).then_some(to)
}

/// Marks the dragged card, and the gap into which it would go.
pub fn show(ui: &Ui, cards: &[Rect], from: usize) {
    let theme = Theme::of(ui);
    ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
    ui.painter().rect_filled(cards[from], 6.0, theme.accent.gamma_multiply(0.12));
    if let Some(to) = destination(ui, cards, from) {
        let half_gap = ui.spacing().item_spacing.y / 2.0;
        let y = if to < from { cards[to].top() - half_gap } else { cards[to].bottom() + half_gap };
        ui.painter().hline(cards[to].x_range(), y, (2.0, theme.accent));
    }
    let Some(pointer) = ui.ctx().pointer_interact_pos() else { return };
    let calm = ui.clip_rect().y_range().shrink(SCROLL_MARGIN);
    if !calm.contains(pointer.y) {
        let distance = SCROLL_POINTS_PER_SECOND * ui.input(|input| input.stable_dt);
        ui.scroll_with_delta(vec2(0.0, if pointer.y < calm.min { distance } else { -distance }));
        ui.ctx().request_repaint();
    }
}

/// Where the step at `index` is once another, or itself, has moved.
pub fn index_after_move(index: usize, from: usize, to: usize) -> usize {
    if index == from {
        return to;
    }
    let without_it = index - usize::from(from < index);
    without_it + usize::from(to <= without_it)
}
