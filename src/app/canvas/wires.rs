//! The wires' curves, and finding the one under the pointer.

use egui::epaint::CubicBezierShape;
use egui::{Color32, Pos2, Stroke, vec2};

use super::mirror::{Interaction, Socket};
use crate::flow::{Flow, Port};

pub struct Wire<'a> {
    pub from: &'a Port,
    pub to: &'a str,
    pub place: usize,
    pub ends: [Pos2; 2],
}

pub fn all<'a>(flow: &'a Flow, interaction: &Interaction) -> Vec<Wire<'a>> {
    let inputs =
        flow.nodes.iter().flat_map(|node| node.inputs.iter().enumerate().map(move |(place, from)| (node, place, from)));
    let wires = inputs.filter_map(|(node, place, from)| {
        let at = |socket| interaction.sockets.get(&socket).copied();
        Some(Wire {
            from,
            to: &node.name,
            place,
            ends: [at(Socket::Output(from.clone()))?, at(Socket::Input { node: node.name.clone(), place })?],
        })
    });
    wires.collect()
}

pub fn curve([from, to]: [Pos2; 2], zoom: f32, colour: Color32) -> CubicBezierShape {
    let mode = vec2(((to.x - from.x).abs() / 2.0).clamp(30.0 * zoom, 160.0 * zoom), 0.0);
    CubicBezierShape::from_points_stroke(
        [from, from + mode, to - mode, to],
        false,
        Color32::TRANSPARENT,
        Stroke::new((2.0 * zoom).max(1.2), colour),
    )
}

impl Wire<'_> {
    pub fn middle(&self) -> Pos2 {
        self.ends[0].lerp(self.ends[1], 0.5)
    }

    fn distance(&self, point: Pos2, zoom: f32) -> f32 {
        let curve = curve(self.ends, zoom, Color32::TRANSPARENT);
        let steps = (self.ends[0].distance(self.ends[1]) / 6.0).clamp(8.0, 200.0) as u16;
        (0..=steps)
            .map(|step| curve.sample(f32::from(step) / f32::from(steps)).distance(point))
            .fold(f32::INFINITY, f32::min)
    }
}

pub fn nearest<'w, 'a>(wires: &'w [Wire<'a>], point: Pos2, within: f32, zoom: f32) -> Option<&'w Wire<'a>> {
    let could_be_near = |wire: &&Wire| egui::Rect::from_points(&wire.ends).expand(within + 60.0 * zoom).contains(point);
    let distances = wires.iter().filter(could_be_near).map(|wire| (wire.distance(point, zoom), wire));
    distances.filter(|(distance, _)| *distance <= within).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, wire)| wire)
}
