//! Moves columns by dragging a header.

use egui::style::ScrollAnimation;
use egui::{Align2, CursorIcon, Id, Key, LayerId, Order, Pos2, Rangef, Rect, Ui, vec2};

use crate::app::preview::column_name;
use crate::app::theme::{self, Theme};
use crate::authoring::reshape;
use crate::diagnostics::messages;
use crate::nodes::kinds::clean::Step;
use crate::value::Fields;

/// Within this distance of either side, a drag scrolls the columns.
const EDGE_WIDTH: f32 = 36.0;
/// The points scrolled in a second, for each point by which the pointer is past the start of an edge.
const SCROLL_SPEED: f32 = 20.0;
/// Letting go further than this above or below the grid moves nothing.
const MAX_DISTANCE: f32 = 60.0;

/// The columns that are being dragged, from left to right.
#[derive(Clone)]
pub struct ColumnDrag(pub Vec<usize>);

impl ColumnDrag {
    /// Whether the drag goes on, or ends in this frame with a drop. Escape cancels it.
    pub fn is_alive(ui: &Ui) -> bool {
        ui.input(|input| {
            (input.pointer.primary_down() || input.pointer.primary_released()) && !input.key_pressed(Key::Escape)
        })
    }

    /// Scrolls the next table that is shown while the pointer is near a side of `area`.
    pub fn scroll_at_edges(ui: &Ui, area: Rect) {
        let Some(pointer) = ui.input(|input| input.pointer.latest_pos()) else { return };
        let overshoot = pointer.x - area.x_range().shrink(EDGE_WIDTH.min(area.width() / 4.0)).clamp(pointer.x);
        if overshoot != 0.0 {
            let distance = overshoot * SCROLL_SPEED * ui.input(|input| input.stable_dt).min(0.1);
            ui.scroll_with_delta_animation(vec2(-distance, 0.0), ScrollAnimation::none());
            ui.ctx().request_repaint();
        }
    }

    /// Marks where the columns would go, and returns the step that moves them once they are dropped. `headers` are the
    /// columns that are drawn in `area`, with their extents.
    pub fn show(&self, ui: &Ui, area: Rect, headers: &[(usize, Rangef)], columns: &Fields) -> Option<Step> {
        let pointer = ui.input(|input| input.pointer.latest_pos())?;
        ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
        self.paint_label(ui, pointer, columns);
        if !area.y_range().expand(MAX_DISTANCE).contains(pointer.y) {
            return None;
        }
        let x = area.x_range().clamp(pointer.x);
        let gaps = headers.iter().flat_map(|(column, extent)| [(*column, extent.min), (column + 1, extent.max)]);
        let (gap, gap_x) = gaps.min_by(|(_, first), (_, second)| (first - x).abs().total_cmp(&(second - x).abs()))?;
        let step = reshape::reorder_step(columns, &self.0, gap)?;
        let marker_x = area.x_range().shrink(1.5).clamp(gap_x);
        ui.painter().vline(marker_x, area.y_range(), (3.0, Theme::of(ui).accent));
        ui.input(|input| input.pointer.primary_released()).then_some(step)
    }

    fn paint_label(&self, ui: &Ui, pointer: Pos2, columns: &Fields) {
        let theme = Theme::of(ui);
        let label = match (self.0.as_slice(), self.0.first().and_then(|index| columns.get_index(*index))) {
            ([_], Some((name, _))) => messages::one_line(&column_name::visible(name), 40),
            _ => messages::counted(self.0.len() as u64, "column"),
        };
        let painter = ui.ctx().layer_painter(LayerId::new(Order::Tooltip, Id::new("dragged columns")));
        let text = painter.layout_no_wrap(label, theme::strong(12.5), theme.on_accent);
        let rect = Align2::LEFT_TOP.anchor_size(pointer + vec2(18.0, 14.0), text.size());
        painter.rect_filled(rect.expand2(vec2(8.0, 4.0)), 5.0, theme.accent);
        painter.galley(rect.min, text, theme.on_accent);
    }
}
