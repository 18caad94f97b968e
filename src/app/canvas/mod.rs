//! The canvas. It draws the flow as it is each frame, and answers gestures with actions.

mod card;
mod finder;
mod gestures;
mod mirror;
mod view;
mod wires;

use std::collections::{HashMap, HashSet};

use card::Card;
use egui::{Align2, Id, Mesh, Pos2, Rect, Response, Sense, Shape, Ui, UiBuilder, Vec2, vec2};
use finder::Finder;
use gestures::Holding;
use mirror::{Interaction, Socket};
use view::View;
use wires::Wire;

use super::analyzer::Status;
use super::commands::Command;
use super::theme::{self, Theme};
use super::widgets::{self, icon};
use super::{Action, Scene};
use crate::authoring::insert::InsertAt;
use crate::diagnostics::ErrorKind;
use crate::flow::{Edit, Port, Position};
use crate::nodes;

#[derive(Default)]
pub struct Canvas {
    view: View,
    holding: Option<Holding>,
    finder: Option<Finder>,
    /// Where to look once the flow and the canvas's size are known.
    wish: Option<Wish>,
}

enum Wish {
    Fit,
    Reveal(String),
}

/// What one frame knows of where things are.
struct Geometry<'a> {
    interaction: Interaction,
    cards: HashMap<&'a str, Rect>,
    wires: Vec<Wire<'a>>,
    /// Only while it is over the canvas, or dragging something from it.
    pointer: Option<Pos2>,
}

impl Geometry<'_> {
    fn card_at(&self, point: Pos2, margin: f32) -> Option<&str> {
        let near = self.cards.iter().filter(|(_, rect)| rect.expand(margin).contains(point));
        near.min_by(|a, b| a.1.center().distance(point).total_cmp(&b.1.center().distance(point))).map(|(name, _)| *name)
    }
}

impl Canvas {
    pub fn fit(&mut self) {
        self.wish = Some(Wish::Fit);
    }

    pub fn reveal(&mut self, node: &str) {
        self.wish = Some(Wish::Reveal(node.to_owned()));
    }

    pub fn zoom_by(&mut self, factor: f32) {
        self.view.zoom_by(factor, self.view.rect.center());
    }

    pub fn find_node(&mut self, place: InsertAt) {
        self.finder = Some(Finder::new(self.view.rect.center_top() + vec2(-160.0, 16.0), place));
    }

    /// Where a card goes to be centred on a point.
    fn position_around(&self, on_screen: Pos2) -> Position {
        self.view.in_flow(on_screen - vec2(card::CARD_SIZE.x / 2.0, card::PORT_LEVEL) * self.view.zoom)
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        self.view.rect = ui.max_rect();
        ui.set_clip_rect(self.view.rect);
        match self.wish.take() {
            Some(Wish::Fit) => self.view.fit(scene.flow.layout.values().copied()),
            Some(Wish::Reveal(node)) => scene
                .flow
                .layout
                .get(&node)
                .into_iter()
                .for_each(|position| self.view.reveal(*position, scene.flow.layout.values().copied())),
            None => {}
        }
        let background = ui.interact(self.view.rect, Id::new("canvas"), Sense::click_and_drag());
        background.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, "Canvas"));
        let is_over = ui.rect_contains_pointer(self.view.rect);
        let pointer = ui.ctx().pointer_latest_pos().filter(|_| is_over || self.holding.is_some());
        if let Some(pointer) = pointer.filter(|_| !scene.flow.nodes.is_empty()) {
            self.view.steer(ui, pointer);
        }
        self.paint_dots(ui);

        let interaction = mirror::interact(ui, scene.flow, &self.view);
        let placed = scene.flow.nodes.iter().filter_map(|node| Some((node, *scene.flow.layout.get(&node.name)?)));
        let cards = placed
            .map(|(node, position)| {
                (
                    node.name.as_str(),
                    Rect::from_min_size(self.view.on_screen(position), card::size(node) * self.view.zoom),
                )
            })
            .collect();
        let geometry = Geometry { wires: wires::all(scene.flow, &interaction), interaction, cards, pointer };
        let lit_wire = self.handle(ui, scene, &geometry, &background, actions);
        self.paint_wires(ui, scene, &geometry, lit_wire);
        self.show_cards(ui, scene, &geometry, actions);
        self.show_ports(ui, scene, &geometry, actions);
        self.show_wire_button(ui, &geometry, actions);
        self.paint_held(ui, &geometry);
        if !scene.flow.nodes.is_empty() {
            self.show_controls(ui, actions);
        }
        self.finder.take_if(|finder| !finder.show(ui, actions));
    }

    fn paint_dots(&self, ui: &Ui) {
        let (theme, rect) = (Theme::of(ui), self.view.rect);
        ui.painter().rect_filled(rect, 0.0, theme.canvas);
        let step = 20.0 * self.view.zoom * (0.8 / self.view.zoom).log2().ceil().max(0.0).exp2();
        let places = |start: f32, pan: f32, length: f32| {
            (0..=(length / step) as u32).map(move |count| start + pan.rem_euclid(step) + count as f32 * step)
        };
        let mut dots = Mesh::default();
        for x in places(rect.left(), self.view.pan.x, rect.width()) {
            places(rect.top(), self.view.pan.y, rect.height()).for_each(|y| {
                dots.add_colored_rect(Rect::from_min_size(Pos2::new(x, y).round(), Vec2::splat(1.5)), theme.canvas_dots)
            });
        }
        ui.painter().add(Shape::mesh(dots));
    }

    fn paint_wires(&self, ui: &Ui, scene: &Scene, geometry: &Geometry, lit: Option<&Wire>) {
        let theme = Theme::of(ui);
        for wire in &geometry.wires {
            let is_lit = lit.is_some_and(|lit| std::ptr::eq(lit, wire));
            let colour = if is_lit {
                theme.accent
            } else if wire.from.output != nodes::REJECTED {
                theme.wire
            } else {
                theme.warning
            };
            let touches_selection = scene.is_selected(wire.to) || scene.is_selected(&wire.from.node);
            let colour = if touches_selection && colour == theme.wire {
                theme.wire.lerp_to_gamma(theme.accent, 0.5)
            } else {
                colour
            };
            ui.painter().add(wires::curve(wire.ends, self.view.zoom * if is_lit { 1.6 } else { 1.0 }, colour));
        }
    }

    fn show_cards(&self, ui: &mut Ui, scene: &Scene, geometry: &Geometry, actions: &mut Vec<Action>) {
        for node in &scene.flow.nodes {
            let Some(rect) =
                geometry.cards.get(node.name.as_str()).copied().filter(|rect| ui.is_rect_visible(rect.expand(60.0)))
            else {
                continue;
            };
            let body = ui.ctx().read_response(geometry.interaction.bodies[&node.name]);
            let card = Card {
                node,
                rect,
                status: scene.analyzer.status(&node.name),
                live_rows: scene.running.and_then(|run| run.rows(&node.name)),
                is_selected: scene.is_selected(&node.name),
                is_hovered: body.as_ref().is_some_and(Response::hovered),
            };
            card.paint(ui.painter(), Theme::of(ui), self.view.zoom);
            let Some(mut body) = body else { continue };
            ui.ctx().accesskit_node_builder(body.id, |it| it.set_description(card.footer(Theme::of(ui)).2));
            body = widgets::as_button(body, format!("{} node", node.name));
            match &card.status {
                Status::Problem(problem) if body.hovered() && problem.kind != ErrorKind::Unfinished => {
                    body = body.on_hover_text(widgets::sentence(&problem.text()))
                }
                Status::Ready(report) if body.hovered() && !report.remarks().is_empty() => {
                    body = body.on_hover_text(report.remarks().join("\n"))
                }
                _ => {}
            }
            if body.secondary_clicked() && !card.is_selected {
                actions.push(Action::Select(vec![node.name.clone()]));
            }
            if body.double_clicked() {
                actions.push(Action::Command(Command::Rename));
            }
            body.context_menu(|ui| {
                [Command::Rename, Command::Note, Command::Copy, Command::Duplicate, Command::Delete]
                    .iter()
                    .for_each(|it| it.menu_item(ui, scene, actions));
            });
        }
    }

    fn show_ports(&mut self, ui: &mut Ui, scene: &Scene, geometry: &Geometry, actions: &mut Vec<Action>) {
        let (theme, zoom) = (Theme::of(ui), self.view.zoom);
        let ends = |wire: &Wire| {
            [Socket::Output(wire.from.clone()), Socket::Input { node: wire.to.into(), place: wire.place }]
        };
        let wired: HashSet<Socket> = geometry.wires.iter().flat_map(ends).collect();
        let target = self.holding.as_ref().and_then(|holding| holding.target(geometry));
        for (socket, at) in geometry
            .interaction
            .sockets
            .iter()
            .filter(|(_, at)| self.view.rect.expand(40.0).contains(**at))
            .collect::<Vec<_>>()
        {
            let is_near = geometry.pointer.is_some_and(|pointer| pointer.distance(*at) < 11.0);
            let is_lit = target.as_ref() == Some(socket) || self.holding.is_none() && is_near;
            card::paint_port(ui.painter(), theme, *at, zoom, wired.contains(socket), is_lit);
            let name = match socket {
                Socket::Output(port) => format!("{port} output"),
                Socket::Input { node, place: 0 } => format!("{node} input"),
                Socket::Input { node, place } => format!("{node} input {}", place + 1),
            };
            widgets::as_button(
                ui.interact(Rect::from_center_size(*at, Vec2::splat(10.0)), Id::new(socket), Sense::hover()),
                name,
            );
            if let Some(label) = port_label(scene, socket).filter(|_| zoom > 0.5) {
                // Just above its own wire.
                let (side, anchor) = if matches!(socket, Socket::Output(_)) {
                    (1.0, Align2::LEFT_BOTTOM)
                } else {
                    (-1.0, Align2::RIGHT_BOTTOM)
                };
                let colour = if label == nodes::REJECTED { theme.warning } else { theme.muted };
                widgets::paint_line(
                    ui.painter(),
                    *at + vec2(7.0 * side, -2.0) * zoom,
                    anchor,
                    label,
                    theme::regular((11.0 * zoom).clamp(9.0, 14.0).round()),
                    colour,
                    110.0 * zoom,
                );
            }
            let Socket::Output(port) = socket else { continue };
            // The plus would cover a port's name, so there it shows only at the pointer's level.
            let is_named = !port.output.is_empty();
            let has_focus = geometry
                .pointer
                .filter(|pointer| !is_named || (pointer.y - at.y).abs() < 11.0)
                .is_some_and(|pointer| geometry.cards[port.node.as_str()].expand2(vec2(36.0, 0.0)).contains(pointer));
            if self.holding.is_none()
                && zoom > 0.3
                && (has_focus || !is_named && !wired.contains(socket) && scene.is_selected(&port.node))
            {
                self.show_plus(ui, port, *at + vec2(11.0 + 10.0 * zoom, 0.0), actions);
            }
        }
    }

    fn show_plus(&mut self, ui: &Ui, port: &Port, at: Pos2, actions: &mut Vec<Action>) {
        let response = round_button(
            ui,
            Id::new(("plus", port)),
            at,
            icon::PLUS,
            &format!("Add a node after {port}"),
            Sense::click_and_drag(),
        );
        if response.clicked() {
            actions.push(Action::Select(vec![port.node.clone()]));
            self.finder = Some(Finder::new(at + vec2(14.0, -14.0), InsertAt::Branch(port.clone())));
        } else if response.drag_started() {
            self.holding = Some(Holding::Wire { anchor: Socket::Output(port.clone()), is_new: true });
        }
    }

    fn show_wire_button(&self, ui: &Ui, geometry: &Geometry, actions: &mut Vec<Action>) {
        let is_free = |pointer: &Pos2| {
            self.holding.is_none()
                && geometry.card_at(*pointer, 0.0).is_none()
                && !egui::DragAndDrop::has_any_payload(ui.ctx())
        };
        let Some(wire) = geometry
            .pointer
            .filter(is_free)
            .and_then(|pointer| wires::nearest(&geometry.wires, pointer, 22.0, self.view.zoom))
        else {
            return;
        };
        // Below a short wire, where the plus is not.
        let at = wire.middle() + vec2(10.0, 14.0) * f32::from(u8::from(wire.ends[0].distance(wire.ends[1]) < 110.0));
        if round_button(
            ui,
            Id::new("remove wire"),
            at,
            icon::X,
            &format!("Remove the wire into {}", wire.to),
            Sense::click(),
        )
        .clicked()
        {
            actions.push(Action::Edit(Edit::Disconnect { to: wire.to.into(), input: wire.place }));
        }
    }

    fn show_controls(&self, ui: &mut Ui, actions: &mut Vec<Action>) {
        let rect = Rect::from_min_size(self.view.rect.right_bottom() - vec2(118.0, 40.0), vec2(108.0, 30.0));
        let theme = Theme::of(ui);
        ui.painter().rect(rect, 7.0, theme.raised, (1.0, theme.border), egui::StrokeKind::Outside);
        let mut ui = ui.new_child(
            UiBuilder::new().max_rect(rect.shrink(3.0)).layout(egui::Layout::left_to_right(egui::Align::Center)),
        );
        ui.spacing_mut().item_spacing.x = 2.0;
        for command in [Command::ZoomOut, Command::ZoomIn, Command::Fit, Command::Tidy] {
            if widgets::icon_button(&mut ui, command.icon(), command.label()).clicked() {
                actions.push(Action::Command(command));
            }
        }
    }
}

fn port_label<'a>(scene: &Scene, socket: &'a Socket) -> Option<&'a str> {
    match socket {
        Socket::Output(port) => Some(port.output.as_str()).filter(|name| !name.is_empty()),
        Socket::Input { node, place } => {
            (nodes::kind(&scene.flow.node(node)?.kind).ok()?.inputs == (2..=2)).then(|| ["left", "right"][*place])
        }
    }
}

fn round_button(ui: &Ui, id: Id, at: Pos2, icon: &str, name: &str, sense: Sense) -> Response {
    let (theme, response) = (Theme::of(ui), ui.interact(Rect::from_center_size(at, Vec2::splat(18.0)), id, sense));
    let (fill, ink) = if response.hovered() { (theme.accent, theme.on_accent) } else { (theme.raised, theme.muted) };
    ui.painter().circle(at, 9.0, fill, (1.0, theme.wire));
    ui.painter().text(at, Align2::CENTER_CENTER, icon, theme::icons(12.0), ink);
    widgets::as_button(response, name).on_hover_text(name)
}
