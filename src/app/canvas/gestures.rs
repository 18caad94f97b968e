//! Turns clicking, dragging and dropping on the canvas into actions.

use egui::{DragAndDrop, PointerButton, Pos2, Rect, Response, StrokeKind, Ui, Vec2, pos2, vec2};

use super::camera::snap_to_grid;
use super::mirror::Gesture;
use super::node_picker::NodePicker;
use super::ports::Socket;
use super::wires::{self, Wire};
use super::{Canvas, Geometry, card};
use crate::app::palette::DraggedKind;
use crate::app::theme::Theme;
use crate::app::{Action, Scene};
use crate::authoring::insert::{self, InsertAt};
use crate::flow::{Edit, Node, Position};
use crate::nodes::{self, Kind};

/// A node that is dropped this near to a wire is spliced into it.
const SPLICE_DISTANCE: f32 = 26.0;
/// A wire that is dropped this near to a card or a port ends there.
const SNAP_DISTANCE: f32 = 14.0;

/// What is being dragged.
pub enum Drag {
    /// A wire that is attached at `anchor`. Dropped on the background, a new wire opens the node picker, and a wire that
    /// was unplugged disappears.
    Wire { anchor: Socket, is_new: bool },
    /// Nodes, each with its position when the drag began, and how far they have moved in the flow since.
    Nodes { origins: Vec<(String, Position)>, offset: Vec2 },
    /// A rubber band that adds to the selection.
    SelectionBox { start: Pos2, selected_before: Vec<String> },
}

impl Drag {
    /// The socket that a dragged wire would connect to. It may be dropped anywhere on a card.
    pub(super) fn target_socket(&self, geometry: &Geometry) -> Option<Socket> {
        let Self::Wire { anchor, .. } = self else { return None };
        let pointer = geometry.pointer?;
        let hovered = geometry.card_at(pointer, SNAP_DISTANCE)?;
        let can_connect = |socket: &Socket| match (anchor, socket) {
            (Socket::Output(from), Socket::Input { node, .. }) => node == hovered && from.node != hovered,
            (Socket::Input { node, .. }, Socket::Output(from)) => from.node == hovered && node != hovered,
            _ => false,
        };
        let is_wired_input = |socket: &Socket| match socket {
            Socket::Input { node, index } => geometry.wires.iter().any(|wire| wire.to == node && wire.input == *index),
            Socket::Output(_) => false,
        };
        // A free input is preferred to a nearer one that has a wire, unless the pointer is right on that one.
        let cost = |socket: &Socket, centre: Pos2| {
            let distance = centre.distance(pointer);
            if distance > SNAP_DISTANCE && is_wired_input(socket) { distance + 1e4 } else { distance }
        };
        let candidates = geometry.interaction.sockets.iter().filter(|(socket, _)| can_connect(socket));
        let costs = candidates.map(|(socket, centre)| (cost(socket, *centre), socket));
        costs.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, socket)| socket.clone())
    }
}

fn can_splice(node: &Node) -> bool {
    nodes::kind(&node.kind).is_ok_and(|kind| kind.takes_input()) && !nodes::outputs(node).is_empty()
}

fn is_released(ui: &Ui) -> bool {
    !ui.input(|input| input.pointer.any_down())
}

fn is_extending_selection(ui: &Ui) -> bool {
    ui.input(|input| input.modifiers.shift || input.modifiers.command)
}

impl Canvas {
    /// Handles this frame's input, and returns the wire that dropping now would splice a node into.
    pub(super) fn handle_gestures<'g, 'a>(
        &mut self,
        ui: &Ui,
        scene: &Scene,
        geometry: &'g Geometry<'a>,
        background: &Response,
        actions: &mut Vec<Action>,
    ) -> Option<&'g Wire<'a>> {
        for gesture in &geometry.interaction.gestures {
            self.handle_node_gesture(ui, scene, gesture, actions);
        }
        self.handle_background(ui, scene, geometry, background, actions);
        if let Some(dragged) = DragAndDrop::payload::<DraggedKind>(ui.ctx())
            && let Some(pointer) = geometry.pointer
        {
            return self.handle_palette_drag(ui, dragged.0, pointer, geometry, actions);
        }
        let splice = self.pending_splice(scene, geometry);
        if is_released(ui) {
            if let Some((node, wire)) = &splice {
                actions.extend(insert::splice(scene.flow, node, wire.to, wire.input).into_iter().map(Action::Edit));
            }
            self.drop_wire(geometry, actions);
            self.drag = None;
        }
        splice.map(|(_, wire)| wire)
    }

    /// Adds a node when a kind from the palette is dropped. Returns the wire that it would be spliced into.
    fn handle_palette_drag<'g, 'a>(
        &self,
        ui: &Ui,
        kind: &Kind,
        pointer: Pos2,
        geometry: &'g Geometry<'a>,
        actions: &mut Vec<Action>,
    ) -> Option<&'g Wire<'a>> {
        let node = insert::node(kind);
        let mut wire = None;
        if can_splice(&node) {
            wire = wires::nearest(&geometry.wires, pointer, SPLICE_DISTANCE);
        }
        if is_released(ui) {
            DragAndDrop::clear_payload(ui.ctx());
            let position = self.position_around(pointer);
            let insert_at = match wire {
                Some(wire) => InsertAt::InWire { position, to: wire.to.into(), input: wire.input },
                None => InsertAt::At { position, from: None },
            };
            actions.push(Action::Add(node, insert_at));
        }
        wire
    }

    fn handle_node_gesture(&mut self, ui: &Ui, scene: &Scene, gesture: &Gesture, actions: &mut Vec<Action>) {
        match gesture {
            Gesture::Click(nodes) => {
                let mut selection = Vec::new();
                if is_extending_selection(ui) {
                    selection = scene.selection.to_vec();
                }
                let were_selected = nodes.iter().all(|node| selection.contains(node));
                selection.retain(|name| !nodes.contains(name));
                if !were_selected {
                    selection.extend_from_slice(nodes);
                }
                actions.push(Action::Select(selection));
            }
            Gesture::Drag(nodes, delta) => {
                if ui.input(|input| input.pointer.middle_down()) {
                    self.camera.pan += *delta;
                } else {
                    self.drag_nodes(ui, scene, nodes, actions);
                }
            }
            Gesture::StartWire(socket) => self.drag = Some(Drag::Wire { anchor: socket.clone(), is_new: true }),
            Gesture::Unplug { node, input } => {
                let from = scene.flow.node(node).and_then(|node| node.input(*input));
                self.drag = from.map(|from| Drag::Wire { anchor: Socket::Output(from.clone()), is_new: false });
                actions.push(Action::Edit(Edit::Disconnect { to: node.clone(), input: *input }));
            }
        }
    }

    /// Moves `nodes` with the pointer, and with them the rest of the selection if they are selected.
    fn drag_nodes(&mut self, ui: &Ui, scene: &Scene, nodes: &[String], actions: &mut Vec<Action>) {
        if !matches!(self.drag, Some(Drag::Nodes { .. })) {
            let are_selected = nodes.iter().all(|node| scene.is_selected(node));
            let names = if are_selected { scene.selection } else { nodes }.to_vec();
            let origins = names.iter().filter_map(|name| Some((name.clone(), *scene.flow.layout.get(name)?))).collect();
            self.drag = Some(Drag::Nodes { origins, offset: Vec2::ZERO });
            actions.push(Action::Select(names));
        }
        let Some(Drag::Nodes { origins, offset }) = &mut self.drag else { return };
        if let Some(travelled) = ui.input(|input| Some(input.pointer.latest_pos()? - input.pointer.press_origin()?)) {
            *offset = travelled / self.camera.scale();
        }
        for (name, [x, y]) in origins {
            let position = [snap_to_grid(*x as f32 + offset.x), snap_to_grid(*y as f32 + offset.y)];
            if scene.flow.layout.get(name) != Some(&position) {
                actions.push(Action::Edit(Edit::Move(name.clone(), position)));
            }
        }
    }

    fn handle_background(
        &mut self,
        ui: &Ui,
        scene: &Scene,
        geometry: &Geometry,
        background: &Response,
        actions: &mut Vec<Action>,
    ) {
        let Some(pointer) = geometry.pointer else { return };
        if background.drag_started_by(PointerButton::Primary) && is_extending_selection(ui) {
            let start = ui.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            self.drag = Some(Drag::SelectionBox { start, selected_before: scene.selection.to_vec() });
        }
        if let Some(Drag::SelectionBox { start, selected_before }) = &self.drag {
            let area = Rect::from_two_pos(*start, pointer);
            let is_selected = |name: &&String| {
                selected_before.contains(name) || geometry.card_of(name).is_some_and(|card| card.intersects(area))
            };
            actions.push(Action::Select(scene.flow.layout.keys().filter(is_selected).cloned().collect()));
        } else if background.dragged() && !scene.flow.nodes.is_empty() {
            self.camera.pan += background.drag_delta();
        } else if background.secondary_clicked() || background.double_clicked() {
            let insert_at = InsertAt::At { position: self.position_around(pointer), from: None };
            self.node_picker = Some(NodePicker::new(pointer, insert_at));
        } else if background.clicked() {
            actions.push(Action::Select(vec![]));
        }
    }

    /// If a single node without wires is being dragged over a wire, returns both.
    fn pending_splice<'g, 'a>(&self, scene: &Scene, geometry: &'g Geometry<'a>) -> Option<(String, &'g Wire<'a>)> {
        let Some(Drag::Nodes { origins, .. }) = &self.drag else { return None };
        let [(name, _)] = origins.as_slice() else { return None };
        let has_wires = geometry.wires.iter().any(|wire| wire.to == name || wire.from.node == *name);
        if has_wires || !can_splice(scene.flow.node(name)?) {
            return None;
        }
        let card = *geometry.cards.get(name.as_str())?;
        let between_ports = pos2(card.center().x, self.camera.port_y(card, 0, 1));
        Some((name.clone(), wires::nearest(&geometry.wires, between_ports, SPLICE_DISTANCE)?))
    }

    /// Connects the wire that is being dragged, or offers a new node for it to end in.
    fn drop_wire(&mut self, geometry: &Geometry, actions: &mut Vec<Action>) {
        let Some(drag @ Drag::Wire { anchor, is_new }) = &self.drag else { return };
        let Some(pointer) = geometry.pointer else { return };
        let is_on_background = self.camera.rect.contains(pointer) && geometry.card_at(pointer, SNAP_DISTANCE).is_none();
        match (anchor, &drag.target_socket(geometry)) {
            (Socket::Output(from), Some(Socket::Input { node, index }))
            | (Socket::Input { node, index }, Some(Socket::Output(from))) => {
                actions.push(Action::Edit(Edit::Connect { from: from.clone(), to: node.clone(), input: *index }));
            }
            (Socket::Output(from), None) if *is_new && is_on_background => {
                let position = self.camera.to_flow(pointer - vec2(0.0, card::FIRST_PORT_Y * self.camera.zoom));
                self.node_picker = Some(NodePicker::new(pointer, InsertAt::At { position, from: Some(from.clone()) }));
            }
            _ => {}
        }
    }

    pub(super) fn paint_drag(&self, ui: &Ui, geometry: &Geometry) {
        let (Some(drag), Some(pointer)) = (&self.drag, geometry.pointer) else { return };
        let accent = Theme::of(ui).accent;
        match drag {
            Drag::Wire { anchor, .. } => {
                let sockets = &geometry.interaction.sockets;
                let Some(&fixed_end) = sockets.get(anchor) else { return };
                let loose_end = drag.target_socket(geometry).map_or(pointer, |target| sockets[&target]);
                let ends = match anchor {
                    Socket::Output(_) => [fixed_end, loose_end],
                    Socket::Input { .. } => [loose_end, fixed_end],
                };
                ui.painter().add(wires::shape(wires::curve(ends, self.camera.zoom), self.camera.zoom, accent));
            }
            Drag::SelectionBox { start, .. } => {
                let area = Rect::from_two_pos(*start, pointer);
                ui.painter().rect(area, 3.0, accent.gamma_multiply(0.1), (1.0, accent), StrokeKind::Inside);
            }
            Drag::Nodes { .. } => {}
        }
    }
}
