//! The camera: which part of the flow the canvas shows, and how large.

use egui::{Event, MouseWheelUnit, Pos2, Rect, Ui, Vec2, pos2, vec2};

use super::card::CARD_SIZE;
use crate::flow::Position;

const MIN_ZOOM: f32 = 0.15;
/// Fitting a large flow may zoom out further than the user otherwise can, down to this.
const MIN_FITTED_ZOOM: f32 = 0.0001;
const MAX_ZOOM: f32 = 2.0;
const MIN_READABLE_ZOOM: f32 = 0.75;
const MARGIN: f32 = 44.0;

#[derive(Clone, Copy)]
pub struct Camera {
    /// The canvas's area on the screen.
    pub rect: Rect,
    /// The offset from the canvas's corner to the flow's origin, in screen points.
    pub pan: Vec2,
    pub zoom: f32,
    /// How far the user can zoom out, which is at least as far as the last fit did.
    min_zoom: f32,
    /// Whether the last scroll event came from a mouse wheel and not from a trackpad.
    is_mouse_wheel: bool,
}

impl Default for Camera {
    fn default() -> Self {
        Self { rect: Rect::ZERO, pan: vec2(MARGIN, MARGIN), zoom: 1.0, min_zoom: MIN_ZOOM, is_mouse_wheel: false }
    }
}

impl Camera {
    pub fn to_screen(self, [x, y]: Position) -> Pos2 {
        self.rect.min + self.pan + vec2(x as f32, y as f32) * self.zoom
    }

    /// The nearest grid position in the flow to a point on the screen.
    pub fn to_flow(self, point: Pos2) -> Position {
        let in_flow = (point - self.rect.min - self.pan) / self.zoom;
        [in_flow.x, in_flow.y].map(snap_to_grid)
    }

    pub fn zoom_by(&mut self, factor: f32, fixed_point: Pos2) {
        let zoom = (self.zoom * factor).clamp(self.min_zoom, MAX_ZOOM);
        let fixed = fixed_point - self.rect.min;
        self.pan = fixed - (fixed - self.pan) * (zoom / self.zoom);
        self.zoom = zoom;
    }

    /// A trackpad pans. A mouse wheel, a pinch or scrolling with Ctrl zooms about the pointer.
    pub fn handle_scroll(&mut self, ui: &Ui, pointer: Pos2) {
        ui.input(|input| {
            for event in &input.events {
                if let Event::MouseWheel { unit, delta, modifiers, .. } = event {
                    let is_whole_steps = *unit != MouseWheelUnit::Point && delta.x == 0.0 && delta.y.fract() == 0.0;
                    self.is_mouse_wheel = is_whole_steps && modifiers.is_none();
                }
            }
            self.zoom_by(input.zoom_delta(), pointer);
            if self.is_mouse_wheel {
                self.zoom_by((input.smooth_scroll_delta.y * 0.003).exp(), pointer);
            } else {
                self.pan += input.smooth_scroll_delta;
            }
        });
    }

    /// Shows the cards at all of these positions, at no more than their natural size.
    pub fn fit(&mut self, positions: impl Iterator<Item = Position>) {
        let card = |[x, y]: Position| Rect::from_min_size(pos2(x as f32, y as f32), CARD_SIZE);
        let Some(bounds) = positions.map(card).reduce(Rect::union) else { return };
        // In a small canvas the margins give way.
        let room = self.rect.shrink(MARGIN).size().max(self.rect.size() * 0.6);
        self.zoom = (room / bounds.size()).min_elem().clamp(MIN_FITTED_ZOOM, 1.0);
        self.min_zoom = self.zoom.min(MIN_ZOOM);
        // A short flow stays at the left, where it has room to grow.
        self.pan = vec2(MARGIN - bounds.left() * self.zoom, self.rect.height() * 0.47 - bounds.center().y * self.zoom);
    }

    /// Brings a card into view. It fits all the cards if they stay readable, and otherwise pans as little as it can.
    pub fn reveal(&mut self, position: Position, all_positions: impl Iterator<Item = Position>) {
        let card = Rect::from_min_size(self.to_screen(position), CARD_SIZE * self.zoom);
        let visible = self.rect.shrink2(vec2(MARGIN, 12.0));
        if visible.contains_rect(card) {
            return;
        }
        let mut fitted = *self;
        fitted.fit(all_positions);
        if fitted.zoom >= MIN_READABLE_ZOOM {
            *self = fitted;
        } else {
            self.pan += (visible.min - card.min).max(Vec2::ZERO) + (visible.max - card.max).min(Vec2::ZERO);
        }
    }
}

/// Rounds a coordinate to a fine grid, so that nodes line up.
pub fn snap_to_grid(coordinate: f32) -> i32 {
    (coordinate / 10.0).round().clamp(-1e5, 1e5) as i32 * 10
}
