//! Draws the cards' input and output ports, their labels, and the plus button that adds a node after an output.

use std::collections::HashSet;

use egui::{Align2, Id, Pos2, Rect, Sense, Ui, Vec2, vec2};

use super::gestures::Drag;
use super::node_picker::NodePicker;
use super::{Canvas, Geometry, round_button};
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon};
use crate::app::{Action, Scene};
use crate::authoring::insert::InsertAt;
use crate::flow::{Flow, Port};
use crate::nodes;

const HOVER_DISTANCE: f32 = 11.0;

/// An input or an output of a node, where a wire can end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Socket {
    Output(Port),
    Input { node: String, index: usize },
}

impl Socket {
    fn accessible_name(&self) -> String {
        match self {
            Self::Output(port) => format!("{port} output"),
            Self::Input { node, index: 0 } => format!("{node} input"),
            Self::Input { node, index } => format!("{node} input {}", index + 1),
        }
    }

    /// Only named outputs, and the inputs of a node that takes exactly two, have a label.
    fn label(&self, flow: &Flow) -> Option<&str> {
        match self {
            Self::Output(port) if port.output.is_empty() => None,
            Self::Output(port) => Some(&port.output),
            Self::Input { node, index } => nodes::kind(&flow.node(node)?.kind).ok()?.input_label(*index),
        }
    }
}

impl Canvas {
    pub(super) fn show_ports(&mut self, ui: &Ui, scene: &Scene, geometry: &Geometry, actions: &mut Vec<Action>) {
        let theme = Theme::of(ui);
        let zoom = self.camera.zoom;
        let wired: HashSet<Socket> = geometry.wires.iter().flat_map(|wire| wire.sockets()).collect();
        let drop_target = self.drag.as_ref().and_then(|drag| drag.target_socket(geometry));
        for (socket, &centre) in &geometry.interaction.sockets {
            if !self.camera.rect.expand(40.0).contains(centre) {
                continue;
            }
            let is_wired = wired.contains(socket);
            let is_hovered = geometry.pointer.is_some_and(|pointer| pointer.distance(centre) < HOVER_DISTANCE);
            let is_highlighted = if self.drag.is_some() { drop_target.as_ref() == Some(socket) } else { is_hovered };
            let colour = if is_highlighted { theme.accent } else { theme.wire };
            let radius = if is_highlighted { 6.5 } else { 5.0 };
            let fill = if is_wired || is_highlighted { colour } else { theme.raised };
            if self.camera.is_legible() {
                ui.painter().circle(centre, radius * zoom.clamp(0.35, 1.3), fill, (1.5, colour));
            }

            let rect = Rect::from_center_size(centre, Vec2::splat(10.0));
            widgets::as_button(ui.interact(rect, Id::new(socket), Sense::hover()), socket.accessible_name());
            if !self.camera.is_compact()
                && let Some(label) = socket.label(scene.flow)
            {
                paint_label(ui, socket, label, centre, zoom);
            }
            if let Socket::Output(port) = socket
                && self.drag.is_none()
                && self.camera.is_legible()
            {
                let is_loose_end = port.output.is_empty() && !is_wired && scene.is_selected(&port.node);
                if is_loose_end || is_pointer_near(geometry, port, centre) {
                    self.show_plus_button(ui, port, centre + vec2(11.0 + 10.0 * zoom, 0.0), actions);
                }
            }
        }
    }

    fn show_plus_button(&mut self, ui: &Ui, port: &Port, centre: Pos2, actions: &mut Vec<Action>) {
        let name = format!("Add a node after {port}");
        let response = round_button(ui, Id::new(("plus", port)), centre, icon::PLUS, &name, Sense::click_and_drag());
        if response.clicked() {
            actions.push(Action::Select(vec![port.node.clone()]));
            self.node_picker = Some(NodePicker::new(centre + vec2(14.0, -14.0), InsertAt::Branch(port.clone())));
        } else if response.drag_started() {
            self.drag = Some(Drag::Wire { anchor: Socket::Output(port.clone()), is_new: true });
        }
    }
}

/// Whether the pointer is near enough to an output to show its plus button. The button covers the label of a named
/// output, so there the pointer must also be level with it.
fn is_pointer_near(geometry: &Geometry, port: &Port, centre: Pos2) -> bool {
    let Some(pointer) = geometry.pointer else { return false };
    let is_level = (pointer.y - centre.y).abs() < HOVER_DISTANCE;
    let around_card = geometry.cards[port.node.as_str()].expand2(vec2(36.0, 0.0));
    around_card.contains(pointer) && (port.output.is_empty() || is_level)
}

/// Paints a label outside the card, just above the socket's wire.
fn paint_label(ui: &Ui, socket: &Socket, label: &str, centre: Pos2, zoom: f32) {
    let theme = Theme::of(ui);
    let (offset, anchor) = match socket {
        Socket::Output(_) => (vec2(7.0, -2.0), Align2::LEFT_BOTTOM),
        Socket::Input { .. } => (vec2(-7.0, -2.0), Align2::RIGHT_BOTTOM),
    };
    let colour = if label == nodes::REJECTED { theme.warning } else { theme.muted };
    let font = theme::regular((11.0 * zoom).clamp(9.0, 14.0).round());
    widgets::paint_line(ui.painter(), centre + offset * zoom, anchor, label, font, colour, 110.0 * zoom);
}
