//! Where the canvas is looking: pan and zoom.

use egui::{Event, MouseWheelUnit, Pos2, Rect, Ui, Vec2, pos2, vec2};

use super::card::CARD_SIZE;
use crate::flow::Position;

const LEAST_ZOOM: f32 = 0.15;
const MAX_ZOOM: f32 = 2.0;
const MARGIN: f32 = 44.0;

pub struct View {
    /// The canvas's place on the screen.
    pub rect: Rect,
    /// From the canvas's corner to the flow's origin, in screen points.
    pub pan: Vec2,
    pub zoom: f32,
    wheel_zooms: bool,
}

impl Default for View {
    fn default() -> Self {
        Self { rect: Rect::ZERO, pan: vec2(MARGIN, MARGIN), zoom: 1.0, wheel_zooms: false }
    }
}

impl View {
    pub fn on_screen(&self, position: Position) -> Pos2 {
        self.rect.min + self.pan + vec2(position[0] as f32, position[1] as f32) * self.zoom
    }

    pub fn in_flow(&self, on_screen: Pos2) -> Position {
        let in_flow = (on_screen - self.rect.min - self.pan) / self.zoom;
        [in_flow.x, in_flow.y].map(snapped)
    }

    pub fn card(&self, position: Position) -> Rect {
        Rect::from_min_size(self.on_screen(position), CARD_SIZE * self.zoom)
    }

    pub fn zoom_by(&mut self, factor: f32, fixed_point: Pos2) {
        let zoom = (self.zoom * factor).clamp(LEAST_ZOOM, MAX_ZOOM);
        let fixed = fixed_point - self.rect.min;
        self.pan = fixed - (fixed - self.pan) * (zoom / self.zoom);
        self.zoom = zoom;
    }

    /// A trackpad pans. A mouse's wheel, a pinch or scrolling with Ctrl zooms about the pointer.
    pub fn steer(&mut self, ui: &Ui, pointer: Pos2) {
        let (scroll, pinch) = ui.input(|input| {
            for event in &input.events {
                if let Event::MouseWheel { unit, delta, modifiers, .. } = event {
                    self.wheel_zooms = *unit != MouseWheelUnit::Point
                        && delta.x == 0.0
                        && delta.y.fract() == 0.0
                        && modifiers.is_none();
                }
            }
            (input.smooth_scroll_delta, input.zoom_delta())
        });
        self.zoom_by(pinch * if self.wheel_zooms { (scroll.y * 0.003).exp() } else { 1.0 }, pointer);
        if !self.wheel_zooms {
            self.pan += scroll;
        }
    }

    pub fn fit(&mut self, positions: impl Iterator<Item = Position>) {
        let card = |[x, y]: Position| Rect::from_min_size(pos2(x as f32, y as f32), CARD_SIZE);
        let Some(bounds) = positions.map(card).reduce(Rect::union) else { return };
        self.zoom = (self.rect.shrink(MARGIN).size() / bounds.size()).min_elem().clamp(LEAST_ZOOM, 1.0);
        // A short flow stays at the left, where it has room to grow.
        self.pan = vec2(MARGIN - bounds.left() * self.zoom, self.rect.height() * 0.47 - bounds.center().y * self.zoom);
    }

    /// Brings a card into view: with all the others while they stay readable, else by panning as little as it takes.
    pub fn reveal(&mut self, position: Position, all: impl Iterator<Item = Position>) {
        const READABLE_ZOOM: f32 = 0.75;
        let (card, room) = (self.card(position), self.rect.shrink2(vec2(MARGIN, 12.0)));
        if room.contains_rect(card) {
            return;
        }
        let mut fitted = Self { ..*self };
        fitted.fit(all);
        if fitted.zoom >= READABLE_ZOOM {
            *self = fitted;
        } else {
            self.pan += (room.min - card.min).max(Vec2::ZERO) + (room.max - card.max).min(Vec2::ZERO);
        }
    }
}

/// Positions keep to a fine grid, so that nodes line up.
pub fn snapped(coordinate: f32) -> i32 {
    (coordinate / 10.0).round().clamp(-1e5, 1e5) as i32 * 10
}
