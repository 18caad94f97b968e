//! What pressing, dragging and letting go on the canvas mean.

use egui::{DragAndDrop, PointerButton, Pos2, Rect, Response, Ui, Vec2, vec2};

use super::finder::Finder;
use super::mirror::{Gesture, Socket};
use super::view::snapped;
use super::wires::{self, Wire};
use super::{Canvas, Geometry, card};
use crate::app::palette::Dragged;
use crate::app::theme::Theme;
use crate::app::{Action, Scene};
use crate::authoring::insert::{self, InsertAt};
use crate::flow::{Edit, Node, Port, Position};
use crate::nodes;

/// How near a wire a node must be let go to land in it.
const SPLICE_DISTANCE: f32 = 26.0;

pub enum Holding {
    /// Let go over nothing, a new wire offers a node to end in, and an old one is gone.
    Wire {
        anchor: Socket,
        is_new: bool,
    },
    Nodes {
        starts: Vec<(String, Position)>,
        moved: Vec2,
    },
    SelectionBox {
        start: Pos2,
        before: Vec<String>,
    },
}

impl Holding {
    /// Where a held wire would end. Anywhere on a node will do.
    pub(super) fn target(&self, geometry: &Geometry) -> Option<Socket> {
        let Self::Wire { anchor, .. } = self else { return None };
        let pointer = geometry.pointer?;
        let under = geometry.card_at(pointer, 14.0)?;
        let fits = |socket: &Socket| match (anchor, socket) {
            (Socket::Output(from), Socket::Input { node, .. }) => node == under && from.node != under,
            (Socket::Input { node, .. }, Socket::Output(from)) => from.node == under && node != under,
            _ => false,
        };
        let fitting = geometry.interaction.sockets.iter().filter(|(socket, _)| fits(socket));
        // Away from the ports, a free input comes before one that has a wire.
        let is_taken = |socket: &Socket| {
            geometry
                .wires
                .iter()
                .any(|wire| matches!(socket, Socket::Input { node, place } if node == wire.to && *place == wire.place))
        };
        let remoteness = |(socket, at): &(&Socket, &Pos2)| {
            at.distance(pointer) + if at.distance(pointer) > 14.0 && is_taken(socket) { 1e4 } else { 0.0 }
        };
        fitting.min_by(|a, b| remoteness(a).total_cmp(&remoteness(b))).map(|(socket, _)| socket.clone())
    }
}

fn can_splice(node: &Node) -> bool {
    nodes::kind(&node.kind).is_ok_and(|kind| kind.takes_input() && !(kind.outputs)(node).is_empty())
}

impl Canvas {
    /// Gives the wire that letting go would splice a node into.
    pub(super) fn handle<'g, 'a>(
        &mut self,
        ui: &Ui,
        scene: &Scene,
        geometry: &'g Geometry<'a>,
        background: &Response,
        actions: &mut Vec<Action>,
    ) -> Option<&'g Wire<'a>> {
        geometry.interaction.gestures.iter().for_each(|gesture| self.begin(ui, scene, gesture, actions));
        self.handle_background(ui, scene, geometry, background, actions);
        let is_let_go = !ui.input(|input| input.pointer.any_down());
        if let (Some(dragged), Some(pointer)) = (DragAndDrop::payload::<Dragged>(ui.ctx()), geometry.pointer) {
            let (node, position) = (insert::node(dragged.0), self.position_around(pointer));
            let wire =
                wires::nearest(&geometry.wires, pointer, SPLICE_DISTANCE, self.view.zoom).filter(|_| can_splice(&node));
            if is_let_go {
                DragAndDrop::clear_payload(ui.ctx());
                actions.push(Action::Add(
                    node,
                    wire.map_or(InsertAt::At { position, from: None }, |wire| InsertAt::InWire {
                        position,
                        to: wire.to.into(),
                        input: wire.place,
                    }),
                ));
            }
            return wire;
        }
        let splice = self.splice(scene, geometry);
        if let Some(holding) = self.holding.take_if(|_| is_let_go) {
            actions.extend(
                splice
                    .iter()
                    .flat_map(|(node, wire)| insert::splice(scene.flow, node, wire.to, wire.place))
                    .map(Action::Edit),
            );
            self.let_go(&holding, geometry, actions);
        }
        splice.map(|(_, wire)| wire)
    }

    fn begin(&mut self, ui: &Ui, scene: &Scene, gesture: &Gesture, actions: &mut Vec<Action>) {
        let adds_to_selection = ui.input(|input| input.modifiers.shift || input.modifiers.command);
        match gesture {
            Gesture::Click(node) if adds_to_selection => {
                let others = scene.selection.iter().filter(|other| *other != node).cloned();
                actions.push(Action::Select(others.chain((!scene.is_selected(node)).then(|| node.clone())).collect()));
            }
            Gesture::Click(node) => actions.push(Action::Select(vec![node.clone()])),
            Gesture::Drag(_, delta) if ui.input(|input| input.pointer.middle_down()) => self.view.pan += *delta,
            Gesture::Drag(node, _) => {
                if !matches!(self.holding, Some(Holding::Nodes { .. })) {
                    let held = if scene.is_selected(node) { scene.selection.to_vec() } else { vec![node.clone()] };
                    let starts =
                        held.iter().filter_map(|name| Some((name.clone(), *scene.flow.layout.get(name)?))).collect();
                    self.holding = Some(Holding::Nodes { starts, moved: Vec2::ZERO });
                    actions.push(Action::Select(held));
                }
                let travelled = ui.input(|input| Some(input.pointer.latest_pos()? - input.pointer.press_origin()?));
                if let Some(Holding::Nodes { starts, moved }) = &mut self.holding {
                    *moved = travelled.map_or(*moved, |travelled| travelled / self.view.zoom);
                    let to = |[x, y]: Position| [snapped(x as f32 + moved.x), snapped(y as f32 + moved.y)];
                    actions
                        .extend(starts.iter().map(|(name, start)| Action::Edit(Edit::Move(name.clone(), to(*start)))));
                }
            }
            Gesture::Pull(socket) => self.holding = Some(Holding::Wire { anchor: socket.clone(), is_new: true }),
            Gesture::Unplug { node, place } => {
                let from = scene.flow.node(node).and_then(|node| node.input(*place));
                self.holding = from.map(|from| Holding::Wire { anchor: Socket::Output(from.clone()), is_new: false });
                actions.push(Action::Edit(Edit::Disconnect { to: node.clone(), input: *place }));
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
        let (is_boxing, origin) =
            ui.input(|input| (input.modifiers.shift || input.modifiers.command, input.pointer.press_origin()));
        if background.drag_started_by(PointerButton::Primary) && is_boxing {
            self.holding =
                Some(Holding::SelectionBox { start: origin.unwrap_or(pointer), before: scene.selection.to_vec() });
        }
        if let Some(Holding::SelectionBox { start, before }) = &self.holding {
            let is_caught = |name: &String| {
                before.contains(name) || geometry.cards[name.as_str()].intersects(Rect::from_two_pos(*start, pointer))
            };
            actions.push(Action::Select(scene.flow.layout.keys().filter(|name| is_caught(name)).cloned().collect()));
        } else if background.dragged() && !scene.flow.nodes.is_empty() {
            self.view.pan += background.drag_delta();
        } else if background.secondary_clicked() || background.double_clicked() {
            self.finder =
                Some(Finder::new(pointer, InsertAt::At { position: self.position_around(pointer), from: None }));
        } else if background.clicked() {
            actions.push(Action::Select(vec![]));
        }
    }

    /// A lone node without wires that is being held over a wire.
    fn splice<'g, 'a>(&self, scene: &Scene, geometry: &'g Geometry<'a>) -> Option<(String, &'g Wire<'a>)> {
        let Some(Holding::Nodes { starts, .. }) = &self.holding else { return None };
        let [(name, _)] = starts.as_slice() else { return None };
        let is_loose = geometry.wires.iter().all(|wire| wire.to != name && wire.from.node != *name);
        scene.flow.node(name).filter(|node| is_loose && can_splice(node))?;
        let level_with_ports =
            geometry.cards.get(name.as_str())?.center_top() + vec2(0.0, card::PORT_LEVEL * self.view.zoom);
        Some((name.clone(), wires::nearest(&geometry.wires, level_with_ports, SPLICE_DISTANCE, self.view.zoom)?))
    }

    fn let_go(&mut self, holding: &Holding, geometry: &Geometry, actions: &mut Vec<Action>) {
        let Holding::Wire { anchor, is_new } = holding else { return };
        let connect = |from: &Port, to: &str, input: usize| {
            Action::Edit(Edit::Connect { from: from.clone(), to: to.into(), input })
        };
        let on_nothing = geometry
            .pointer
            .filter(|pointer| self.view.rect.contains(*pointer) && geometry.card_at(*pointer, 14.0).is_none());
        match (anchor, &holding.target(geometry), on_nothing) {
            (Socket::Output(from), Some(Socket::Input { node, place }), _)
            | (Socket::Input { node, place }, Some(Socket::Output(from)), _) => {
                actions.push(connect(from, node, *place));
            }
            (Socket::Output(from), None, Some(pointer)) if *is_new => {
                let position = self.view.in_flow(pointer - vec2(0.0, card::PORT_LEVEL * self.view.zoom));
                self.finder = Some(Finder::new(pointer, InsertAt::At { position, from: Some(from.clone()) }));
            }
            _ => {}
        }
    }

    pub(super) fn paint_held(&self, ui: &Ui, geometry: &Geometry) {
        let (Some(holding), Some(pointer)) = (&self.holding, geometry.pointer) else { return };
        let (accent, sockets) = (Theme::of(ui).accent, &geometry.interaction.sockets);
        match holding {
            Holding::Wire { anchor, .. } => {
                let Some(start) = sockets.get(anchor).copied() else { return };
                let end = holding.target(geometry).map_or(pointer, |target| sockets[&target]);
                ui.painter().add(wires::curve(
                    if matches!(anchor, Socket::Output(_)) { [start, end] } else { [end, start] },
                    self.view.zoom,
                    accent,
                ));
            }
            Holding::SelectionBox { start, .. } => {
                ui.painter().rect(
                    Rect::from_two_pos(*start, pointer),
                    3.0,
                    accent.gamma_multiply(0.1),
                    (1.0, accent),
                    egui::StrokeKind::Inside,
                );
            }
            Holding::Nodes { .. } => {}
        }
    }
}
