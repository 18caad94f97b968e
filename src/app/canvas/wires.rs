//! The wires between nodes: their Bézier curves, and hit testing.

use egui::epaint::CubicBezierShape;
use egui::{Color32, Pos2, Rect, Stroke, vec2};

use super::mirror::Interaction;
use super::ports::Socket;
use crate::flow::{Flow, Port};

pub struct Wire<'a> {
    pub from: &'a Port,
    pub to: &'a str,
    /// The index of the input of `to`.
    pub input: usize,
    /// Its start and its end on the screen.
    pub ends: [Pos2; 2],
}

/// The wires of a flow, except those that name an output or an input that does not exist.
pub fn all<'a>(flow: &'a Flow, interaction: &Interaction) -> Vec<Wire<'a>> {
    let mut wires = Vec::new();
    for node in &flow.nodes {
        for (index, from) in node.inputs.iter().enumerate() {
            let start = interaction.sockets.get(&Socket::Output(from.clone()));
            let end = interaction.sockets.get(&Socket::Input { node: node.name.clone(), index });
            if let (Some(&start), Some(&end)) = (start, end) {
                wires.push(Wire { from, to: &node.name, input: index, ends: [start, end] });
            }
        }
    }
    wires
}

/// A curve that leaves `start` and reaches `end` horizontally.
pub fn curve([start, end]: [Pos2; 2], zoom: f32, colour: Color32) -> CubicBezierShape {
    let tangent = vec2(((end.x - start.x).abs() / 2.0).clamp(30.0 * zoom, 160.0 * zoom), 0.0);
    let stroke = Stroke::new((2.0 * zoom).max(1.2), colour);
    CubicBezierShape::from_points_stroke(
        [start, start + tangent, end - tangent, end],
        false,
        Color32::TRANSPARENT,
        stroke,
    )
}

impl Wire<'_> {
    pub fn sockets(&self) -> [Socket; 2] {
        [Socket::Output(self.from.clone()), Socket::Input { node: self.to.into(), index: self.input }]
    }

    pub fn middle(&self) -> Pos2 {
        self.ends[0].lerp(self.ends[1], 0.5)
    }

    /// The straight-line distance between its ends.
    pub fn length(&self) -> f32 {
        self.ends[0].distance(self.ends[1])
    }

    /// The distance to the nearest of some points along the curve.
    fn distance_to(&self, point: Pos2, zoom: f32) -> f32 {
        let curve = curve(self.ends, zoom, Color32::TRANSPARENT);
        let steps = (self.length() / 6.0).clamp(8.0, 200.0) as u16;
        let samples = (0..=steps).map(|step| curve.sample(f32::from(step) / f32::from(steps)));
        samples.map(|sample| sample.distance(point)).fold(f32::INFINITY, f32::min)
    }
}

pub fn nearest<'w, 'a>(wires: &'w [Wire<'a>], point: Pos2, max_distance: f32, zoom: f32) -> Option<&'w Wire<'a>> {
    let mut nearest: Option<(f32, &Wire)> = None;
    for wire in wires {
        if !Rect::from_points(&wire.ends).expand(max_distance + 60.0 * zoom).contains(point) {
            continue;
        }
        let distance = wire.distance_to(point, zoom);
        if distance <= max_distance && nearest.is_none_or(|(best, _)| distance < best) {
            nearest = Some((distance, wire));
        }
    }
    nearest.map(|(_, wire)| wire)
}
