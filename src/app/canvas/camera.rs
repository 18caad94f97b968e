//! The camera: which part of the flow the canvas shows, and how large.
//!
//! Zoomed out, cards are compact and their text keeps its size. A compact card needs much less height than width, so a
//! fit may then scale the flow's height down further than its width.

use egui::{Event, MouseWheelUnit, Pos2, Rect, Ui, Vec2, pos2, vec2};
use serde::{Deserialize, Serialize};

use super::card::{CARD_SIZE, FIRST_PORT_Y, PORT_SPACING};
use super::overview;
use crate::flow::{Flow, Position, ROW_STEP};

const MIN_ZOOM: f32 = 0.15;
/// Fitting a large flow may zoom out further than the user otherwise can, down to this.
const MIN_FITTED_ZOOM: f32 = 0.0001;
const MAX_ZOOM: f32 = 2.0;
/// Below this zoom a card's small text is illegible, so cards are compact.
const MIN_ZOOM_FOR_DETAIL: f32 = 0.75;
/// How many times larger the horizontal zoom may be than the vertical one.
const MAX_STRETCH: f32 = 7.0;
/// A compact card grows into the space below it to reach this height.
const COMPACT_HEIGHT: f32 = 22.0;
/// The smallest card that has room for a name.
const MIN_LEGIBLE_SIZE: Vec2 = vec2(56.0, 11.5);
/// The space that a fit leaves at the left and the top, and at the right and the bottom, where the controls are.
const MARGINS: [Vec2; 2] = [vec2(26.0, 26.0), vec2(34.0, 42.0)];

/// What a camera looks at, as it is remembered between starts.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct View {
    pan: [f32; 2],
    scale: [f32; 2],
}

#[derive(Clone, Copy)]
pub struct Camera {
    /// The canvas's area on the screen.
    pub rect: Rect,
    /// The offset from the canvas's corner to the flow's origin, in screen points.
    pub pan: Vec2,
    /// The vertical scale, which is also the horizontal one unless the cards are compact.
    pub zoom: f32,
    horizontal_zoom: f32,
    /// The view that the last fit gave.
    fitted: Option<View>,
    /// How far the user can zoom out, which is at least as far as the last fit did.
    min_zoom: f32,
    /// Whether the last scroll event came from a mouse wheel and not from a trackpad.
    is_mouse_wheel: bool,
}

impl Default for Camera {
    fn default() -> Self {
        Self {
            rect: Rect::ZERO,
            pan: Vec2::splat(44.0),
            zoom: 1.0,
            horizontal_zoom: 1.0,
            fitted: None,
            min_zoom: MIN_ZOOM,
            is_mouse_wheel: false,
        }
    }
}

/// The area of a card of the usual size, in the flow's coordinates.
pub fn card_in_flow([x, y]: Position) -> Rect {
    Rect::from_min_size(pos2(x as f32, y as f32), CARD_SIZE)
}

/// The area of all the cards, in the flow's coordinates.
pub fn bounds_of(flow: &Flow) -> Option<Rect> {
    flow.cards().into_iter().map(|(_, position)| card_in_flow(position)).reduce(Rect::union)
}

impl Camera {
    pub fn scale(self) -> Vec2 {
        vec2(self.horizontal_zoom, self.zoom)
    }

    pub fn view(self) -> View {
        View { pan: self.pan.into(), scale: self.scale().into() }
    }

    /// Takes a stored view, unless its scale is one that no camera has.
    pub fn set_view(&mut self, View { pan, scale: [x, y] }: View) {
        if (MIN_FITTED_ZOOM..=MAX_ZOOM).contains(&y) && (y..=y.max(MIN_ZOOM_FOR_DETAIL)).contains(&x) {
            self.pan = pan.into();
            self.horizontal_zoom = x;
            self.zoom = y;
            self.min_zoom = y.min(MIN_ZOOM);
        }
    }

    /// Whether it has not moved since the last fit.
    pub fn is_fitted(self) -> bool {
        self.fitted == Some(self.view())
    }

    pub fn is_compact(self) -> bool {
        self.zoom < MIN_ZOOM_FOR_DETAIL
    }

    /// Whether the cards are large enough to show their names.
    pub fn is_legible(self) -> bool {
        let size = self.card_rect([0, 0], CARD_SIZE).size();
        size.x >= MIN_LEGIBLE_SIZE.x && size.y >= MIN_LEGIBLE_SIZE.y
    }

    pub fn to_screen(self, [x, y]: Position) -> Pos2 {
        self.rect.min + self.pan + vec2(x as f32, y as f32) * self.scale()
    }

    /// The nearest grid position in the flow to a point on the screen.
    pub fn to_flow(self, point: Pos2) -> Position {
        let in_flow = (point - self.rect.min - self.pan) / self.scale();
        [in_flow.x, in_flow.y].map(snap_to_grid)
    }

    /// The part of the flow that is in view, in the flow's coordinates.
    pub fn visible_area(self) -> Rect {
        Rect::from_min_size((-self.pan / self.scale()).to_pos2(), self.rect.size() / self.scale())
    }

    /// The area on the screen of a card that has this position and size in the flow.
    pub fn card_rect(self, position: Position, size: Vec2) -> Rect {
        let min_height = COMPACT_HEIGHT.min(0.9 * ROW_STEP as f32 * self.zoom);
        Rect::from_min_size(self.to_screen(position), (size * self.scale()).max(vec2(0.0, min_height)))
    }

    /// The y coordinate on the screen of one of the `count` ports on a side of a card.
    pub fn port_y(self, card: Rect, index: usize, count: usize) -> f32 {
        if self.is_compact() {
            card.top() + card.height() * (index as f32 + 0.5) / count as f32
        } else {
            card.top() + (FIRST_PORT_Y + index as f32 * PORT_SPACING) * self.zoom
        }
    }

    pub fn zoom_by(&mut self, factor: f32, fixed_point: Pos2) {
        if factor == 1.0 {
            return;
        }
        let before = self.scale();
        self.zoom = (self.zoom * factor).clamp(self.min_zoom, MAX_ZOOM);
        // The horizontal zoom waits for the vertical one, so that they are equal once the cards show their details.
        self.horizontal_zoom = (before.x * self.zoom / before.y).clamp(self.zoom, self.zoom.max(MIN_ZOOM_FOR_DETAIL));
        let fixed = fixed_point - self.rect.min;
        self.pan = fixed - (fixed - self.pan) * (self.scale() / before);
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

    /// The area on the screen that a fit fills. In a small canvas the margins give way.
    pub fn room(self) -> Rect {
        let [before, after] = MARGINS.map(|margin| margin.min(self.rect.size() * 0.2));
        Rect::from_min_max(self.rect.min + before, self.rect.max - after)
    }

    /// Shows all the cards, at no more than their natural size.
    pub fn fit(&mut self, flow: &Flow) {
        let Some(bounds) = bounds_of(flow) else { return };
        let room = self.room();
        let largest = room.size() / bounds.size();
        self.zoom = largest.min_elem().clamp(MIN_FITTED_ZOOM, 1.0);
        self.horizontal_zoom = largest.x.min(self.zoom * MAX_STRETCH).min(MIN_ZOOM_FOR_DETAIL).max(self.zoom);
        self.min_zoom = self.zoom.min(MIN_ZOOM);
        // A short flow stays at the left, where it has room to grow.
        self.pan = pos2(room.left(), room.center().y) - self.rect.min - bounds.left_center().to_vec2() * self.scale();
        self.fitted = Some(self.view());
    }

    /// Puts a point of the flow in the middle of the canvas.
    pub fn centre_on(&mut self, point: Pos2) {
        self.pan = self.rect.size() / 2.0 - point.to_vec2() * self.scale();
    }

    /// Brings a card into view, at a size that can be read. It fits all the cards if they keep their details, and
    /// otherwise pans as little as it can.
    pub fn reveal(&mut self, position: Position, flow: &Flow) {
        if !self.is_legible() {
            self.zoom = MIN_ZOOM_FOR_DETAIL;
            self.horizontal_zoom = MIN_ZOOM_FOR_DETAIL;
            self.centre_on(card_in_flow(position).center());
        }
        let card = self.card_rect(position, CARD_SIZE);
        let has_overview = bounds_of(flow).is_some_and(|bounds| !self.visible_area().contains_rect(bounds));
        let corner = Rect::from_min_max(self.room().max - overview::SIZE, self.rect.max);
        if self.rect.shrink(12.0).contains_rect(card) && !(has_overview && corner.intersects(card)) {
            return;
        }
        let mut fitted = *self;
        fitted.fit(flow);
        if fitted.is_compact() {
            // The overview is at the right.
            let mut room = self.room();
            room.max.x = (room.right() - overview::SIZE.x).max(room.left() + card.width());
            self.pan += (room.min - card.min).max(Vec2::ZERO) + (room.max - card.max).min(Vec2::ZERO);
        } else {
            *self = fitted;
        }
    }
}

/// Rounds a coordinate to a fine grid, so that nodes line up.
pub fn snap_to_grid(coordinate: f32) -> i32 {
    (coordinate / 10.0).round().clamp(-1e5, 1e5) as i32 * 10
}
