//! The overview: a small map of a flow that is not all in view, which moves the view where it is clicked or dragged.

use egui::emath::RectTransform;
use egui::{CursorIcon, Id, Rect, Sense, StrokeKind, Ui, Vec2, vec2};

use super::Canvas;
use super::camera::{bounds_of, card_in_flow};
use crate::app::Scene;
use crate::app::analyzer::Status;
use crate::app::theme::Theme;
use crate::app::widgets;
use crate::diagnostics::ErrorKind;

pub const SIZE: Vec2 = vec2(134.0, 76.0);

impl Canvas {
    /// Shows the overview above `controls`, unless the whole flow is in view.
    pub(super) fn show_overview(&mut self, ui: &Ui, scene: &Scene, controls: Rect) {
        let Some(bounds) = bounds_of(scene.flow) else { return };
        let id = Id::new("overview");
        let visible = self.camera.visible_area();
        let has_room = self.camera.rect.height() > 2.0 * SIZE.y;
        if !has_room || visible.contains_rect(bounds) && !ui.ctx().is_being_dragged(id) {
            return;
        }
        let theme = Theme::of(ui);
        let rect = Rect::from_min_size(controls.right_top() - SIZE - vec2(0.0, 6.0), SIZE);
        let response = widgets::as_button(ui.interact(rect, id, Sense::click_and_drag()), "Overview");
        let inner = rect.shrink(7.0);
        // The map keeps the flow's proportions, except that a long and thin flow is widened to be seen.
        let shown = bounds.size() * self.camera.scale();
        let size = (shown * (inner.size() / shown).min_elem()).max(inner.size() * 0.15);
        let map_from_flow = RectTransform::from_to(bounds, Rect::from_center_size(inner.center(), size));
        if let Some(pointer) = response.on_hover_cursor(CursorIcon::Move).interact_pointer_pos() {
            self.camera.centre_on(bounds.clamp(map_from_flow.inverse() * pointer));
            ui.ctx().request_repaint();
        }

        ui.painter().rect(rect, 7.0, theme.raised, (1.0, theme.border), StrokeKind::Outside);
        let painter = ui.painter().with_clip_rect(rect.shrink(2.0));
        let has_error = |node: &String| matches!(scene.analyzer.status(node), Status::Problem(it) if it.kind != ErrorKind::Unfinished);
        for (nodes, position) in scene.flow.cards() {
            let colour = if nodes.iter().any(has_error) {
                theme.problem
            } else if scene.is_selected(&nodes[0]) {
                theme.accent
            } else {
                theme.wire
            };
            let card = map_from_flow.transform_rect(card_in_flow(position));
            painter.rect_filled(Rect::from_min_size(card.min, card.size().max(Vec2::splat(1.5))), 1.0, colour);
        }
        let view = map_from_flow.transform_rect(visible).intersect(rect.shrink(2.0));
        if view.is_positive() {
            painter.rect(view, 3.0, theme.accent.gamma_multiply(0.1), (1.0, theme.accent), StrokeKind::Inside);
        }
    }
}
