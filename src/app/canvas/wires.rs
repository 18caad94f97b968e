//! The wires between nodes: their paths, and hit testing.
//!
//! A wire is a curve where that is easy to follow. One that goes backwards or would pass under a card runs through the
//! gaps between the cards, and so do all wires among compact cards.

use egui::epaint::CubicBezierShape;
use egui::{Color32, Pos2, Rect, Shape, Stroke, pos2, vec2};

use super::Geometry;
use super::camera::Camera;
use super::card::CARD_SIZE;
use super::ports::Socket;
use crate::flow::{Flow, Port, ROW_STEP};

const CURVE_SEGMENTS: u8 = 24;
const CORNER_RADIUS: f32 = 6.0;

pub struct Wire<'a> {
    pub from: &'a Port,
    pub to: &'a str,
    /// The index of the input of `to`.
    pub input: usize,
    /// Its start and its end on the screen.
    pub ends: [Pos2; 2],
    pub path: Vec<Pos2>,
}

/// The wires of a flow, except those inside a folded group and those that name a port that does not exist.
pub fn all<'a>(flow: &'a Flow, geometry: &Geometry, camera: Camera) -> Vec<Wire<'a>> {
    let obstacles: Vec<Rect> =
        geometry.cards.values().chain(geometry.folded.values()).map(|card| card.shrink(2.0)).collect();
    let end_at = |node: &str, socket: Socket| match geometry.folded.get(node) {
        Some(&card) => {
            let x = if matches!(socket, Socket::Output(_)) { card.right() } else { card.left() };
            Some((card, pos2(x, camera.port_y(card, 0, 1))))
        }
        None => Some((*geometry.cards.get(node)?, *geometry.interaction.sockets.get(&socket)?)),
    };
    let mut wires = Vec::new();
    for node in &flow.nodes {
        for (index, from) in node.inputs.iter().enumerate() {
            let start = end_at(&from.node, Socket::Output(from.clone()));
            let end = end_at(&node.name, Socket::Input { node: node.name.clone(), index });
            if let (Some((from_card, start)), Some((to_card, end))) = (start, end)
                && from_card != to_card
            {
                let path = route([start, end], from_card, &obstacles, camera);
                wires.push(Wire { from, to: &node.name, input: index, ends: [start, end], path });
            }
        }
    }
    wires
}

fn route([start, end]: [Pos2; 2], from_card: Rect, obstacles: &[Rect], camera: Camera) -> Vec<Pos2> {
    let scale = camera.scale();
    let is_backward = end.x < start.x;
    let is_to_next_row = (0.0..1.8 * ROW_STEP as f32 * scale.y).contains(&(end.y - start.y));
    // Wires of different sorts have different lanes in the gap between two columns, so that they do not seem joined.
    let lane = match (is_backward, is_to_next_row) {
        (true, true) => 14.0,
        (true, false) => 25.0,
        (false, _) => 35.0,
    };
    let entry = end.x - lane * scale.x;
    let exit = start.x + 14.0 * scale.x;
    if !is_backward {
        let direct = if camera.is_compact() {
            let x = entry.max(start.x.midpoint(end.x));
            rounded(&[start, pos2(x, start.y), pos2(x, end.y), end])
        } else {
            curve([start, end], camera.zoom)
        };
        let has_room_for_a_card = end.x - start.x > CARD_SIZE.x * scale.x;
        if !has_room_for_a_card || !crosses_any(&direct, obstacles) {
            return direct;
        }
    }
    let goes_below = is_backward && end.y > start.y;
    let y = if goes_below { from_card.bottom() + 16.0 * scale.y } else { from_card.top() - 16.0 * scale.y };
    rounded(&[start, pos2(exit, start.y), pos2(exit, y), pos2(entry, y), pos2(entry, end.y), end])
}

fn crosses_any(path: &[Pos2], obstacles: &[Rect]) -> bool {
    let bounds = Rect::from_points(path);
    let mut near = obstacles.iter().filter(|card| card.intersects(bounds));
    near.any(|card| path.windows(2).any(|segment| card.intersects(Rect::from_points(segment))))
}

/// A path through these points, with its corners rounded off.
fn rounded(points: &[Pos2]) -> Vec<Pos2> {
    let mut path = vec![points[0]];
    for corner in points.windows(3) {
        let [before, at, after] = [corner[0], corner[1], corner[2]];
        let radius = CORNER_RADIUS.min(at.distance(before) / 2.0).min(at.distance(after) / 2.0);
        let first = at + (before - at).normalized() * radius;
        let last = at + (after - at).normalized() * radius;
        path.extend([0.0, 0.25, 0.5, 0.75, 1.0].map(|t| first.lerp(at, t).lerp(at.lerp(last, t), t)));
    }
    path.extend(points.last());
    path.dedup_by(|a, b| a.distance(*b) < 0.1);
    path
}

/// A curve that leaves `start` and reaches `end` horizontally.
pub fn curve([start, end]: [Pos2; 2], zoom: f32) -> Vec<Pos2> {
    let tangent = vec2(((end.x - start.x).abs() / 2.0).clamp(30.0 * zoom, 160.0 * zoom), 0.0);
    let points = [start, start + tangent, end - tangent, end];
    let bezier = CubicBezierShape::from_points_stroke(points, false, Color32::TRANSPARENT, Stroke::NONE);
    (0..=CURVE_SEGMENTS).map(|step| bezier.sample(f32::from(step) / f32::from(CURVE_SEGMENTS))).collect()
}

pub fn shape(path: Vec<Pos2>, zoom: f32, colour: Color32) -> Shape {
    Shape::line(path, Stroke::new((2.0 * zoom).max(1.2), colour))
}

impl Wire<'_> {
    pub fn sockets(&self) -> [Socket; 2] {
        [Socket::Output(self.from.clone()), Socket::Input { node: self.to.into(), index: self.input }]
    }

    /// The point of its path that is nearest to halfway between its ends.
    pub fn middle(&self) -> Pos2 {
        self.nearest_point(self.ends[0].lerp(self.ends[1], 0.5))
    }

    /// The straight-line distance between its ends.
    pub fn length(&self) -> f32 {
        self.ends[0].distance(self.ends[1])
    }

    fn nearest_point(&self, point: Pos2) -> Pos2 {
        let on_segments = self.path.windows(2).map(|segment| {
            let along = segment[1] - segment[0];
            let share = (point - segment[0]).dot(along) / along.length_sq().max(f32::EPSILON);
            segment[0] + along * share.clamp(0.0, 1.0)
        });
        on_segments.min_by(|a, b| a.distance(point).total_cmp(&b.distance(point))).unwrap_or(self.ends[0])
    }
}

pub fn nearest<'w, 'a>(wires: &'w [Wire<'a>], point: Pos2, max_distance: f32) -> Option<&'w Wire<'a>> {
    let distances = wires.iter().map(|wire| (wire.nearest_point(point).distance(point), wire));
    let near = distances.filter(|(distance, _)| *distance <= max_distance);
    near.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, wire)| wire)
}
