//! Hides the node graph library. Its graph is rebuilt from the flow in every frame, so the two cannot disagree.
//!
//! The library lays out the ports and turns the pointer into gestures, which are taken only as proposals. Its colours
//! are fixed, so it is made to paint nothing. It would put outputs below inputs, so only the first of each is mirrored,
//! and the other ports are added here, as are all the ports of compact cards.

use std::borrow::Cow;
use std::collections::HashMap;

use egui::{Color32, FontId, Pos2, Rect, Sense, TextStyle, Ui, UiBuilder, Vec2, pos2, vec2};
use egui_node_graph::{
    AnyParameterId, DataTypeTrait, Graph, GraphNodeWidget, InputParamKind, NodeDataTrait, NodeId, NodeRects,
    NodeResponse, PanZoom, PortLocations, UserResponseTrait, WidgetValueTrait,
};

use super::camera::Camera;
use super::card::{CardLayout, FIRST_PORT_Y};
use super::ports::Socket;
use crate::flow::{Flow, Node};

pub enum Gesture {
    /// The card of a node, or the card or the title of a group of nodes, is clicked.
    Click(Vec<String>),
    /// The same is dragged, by this much since the last frame.
    Drag(Vec<String>, Vec2),
    /// A new wire is pulled out of a socket.
    StartWire(Socket),
    /// The wire at an input is picked up by its end.
    Unplug { node: String, input: usize },
}

/// What the library reports for one frame.
#[derive(Default)]
pub struct Interaction {
    pub gestures: Vec<Gesture>,
    /// The centre of each socket on the screen.
    pub sockets: HashMap<Socket, Pos2>,
    /// The id of each node's draggable body.
    pub bodies: HashMap<String, egui::Id>,
}

/// Runs the library's widgets, invisibly. `layouts` has an entry for each of the flow's nodes, and `cards` for each that
/// is shown.
pub fn interact(
    ui: &mut Ui,
    flow: &Flow,
    layouts: &[CardLayout],
    cards: &HashMap<&str, Rect>,
    camera: Camera,
) -> Interaction {
    let Mirror { mut graph, node_ids, sockets } = Mirror::of(flow, layouts, !camera.is_compact());
    let mut ui = ui.new_child(UiBuilder::new().max_rect(camera.rect));
    ui.set_opacity(0.0);
    let style = ui.style_mut();
    style.spacing.item_spacing = Vec2::ZERO;
    style.spacing.interact_size = Vec2::ZERO;
    style.text_styles.insert(TextStyle::Button, FontId::proportional(1.0));

    let pan_zoom = PanZoom { zoom: camera.zoom, ..PanZoom::default() };
    let mut port_locations = PortLocations::new();
    let mut interaction = Interaction::default();
    for (node, node_id) in flow.nodes.iter().zip(node_ids) {
        let Some(mut card) = cards.get(node.name.as_str()).copied() else { continue };
        let mut size = CardSize { size: card.size(), zoom: camera.zoom };
        let widget = GraphNodeWidget {
            position: &mut card.min,
            graph: &mut graph,
            port_locations: &mut port_locations,
            node_rects: &mut NodeRects::new(),
            node_id,
            ongoing_drag: None,
            selected: false,
            pan: Vec2::ZERO,
        };
        for response in widget.show(&pan_zoom, &mut ui, &mut size) {
            interaction.gestures.push(match response {
                NodeResponse::SelectNode(_) => Gesture::Click(vec![node.name.clone()]),
                NodeResponse::MoveNode { drag_delta, .. } => Gesture::Drag(vec![node.name.clone()], drag_delta),
                NodeResponse::ConnectEventStarted(_, port) => Gesture::StartWire(sockets[&port].clone()),
                NodeResponse::DisconnectEvent { .. } => Gesture::Unplug { node: node.name.clone(), input: 0 },
                _ => continue,
            });
        }
        interaction.bodies.insert(node.name.clone(), egui::Id::new((node_id, "window")));
    }
    for (node, layout) in flow.nodes.iter().zip(layouts) {
        if let Some(&card) = cards.get(node.name.as_str()) {
            add_ports(&ui, node, &layout.inputs, card, camera, &mut interaction);
            add_ports(&ui, node, &layout.outputs, card, camera, &mut interaction);
        }
    }
    interaction
}

/// Places the sockets on one side of a card, and handles those that the library does not.
fn add_ports(ui: &Ui, node: &Node, sockets: &[Socket], card: Rect, camera: Camera, interaction: &mut Interaction) {
    for (index, socket) in sockets.iter().enumerate() {
        let x = if matches!(socket, Socket::Input { .. }) { card.left() } else { card.right() };
        let centre = pos2(x, camera.port_y(card, index, sockets.len()));
        interaction.sockets.insert(socket.clone(), centre);
        if index == 0 && !camera.is_compact() || !camera.is_legible() {
            continue;
        }
        let rect = Rect::from_center_size(centre, Vec2::splat(12.0));
        if !ui.interact(rect, egui::Id::new(("port", socket)), Sense::drag()).drag_started() {
            continue;
        }
        if matches!(socket, Socket::Input { .. }) && node.input(index).is_some() {
            interaction.gestures.push(Gesture::Unplug { node: node.name.clone(), input: index });
        } else {
            interaction.gestures.push(Gesture::StartWire(socket.clone()));
        }
    }
}

/// The library's graph for a flow. The same flow gives the same ids, which is what carries a drag from frame to frame.
struct Mirror<'a> {
    graph: MirrorGraph,
    /// The id of each of the flow's nodes, in order.
    node_ids: Vec<NodeId>,
    sockets: HashMap<AnyParameterId, &'a Socket>,
}

impl<'a> Mirror<'a> {
    fn of(flow: &Flow, layouts: &'a [CardLayout], has_ports: bool) -> Self {
        let mut graph = Graph::new();
        let mut node_ids = Vec::new();
        let mut sockets = HashMap::new();
        // The library needs to know only that an input has a wire, so all wires come from one dummy node.
        let dummy = graph.add_node(String::new(), MirrorNode, |_, _| {});
        let dummy_output = graph.add_output_param(dummy, String::new(), WireType);
        for (node, layout) in flow.nodes.iter().zip(layouts) {
            let id = graph.add_node(String::new(), MirrorNode, |_, _| {});
            node_ids.push(id);
            if !has_ports {
                continue;
            }
            if let Some(socket) = layout.inputs.first() {
                let input =
                    graph.add_input_param(id, String::new(), WireType, NoValue, InputParamKind::ConnectionOnly, true);
                sockets.insert(input.into(), socket);
                if node.input(0).is_some() {
                    graph.add_connection(dummy_output, input);
                }
            }
            if let Some(socket) = layout.outputs.first() {
                sockets.insert(graph.add_output_param(id, String::new(), WireType).into(), socket);
            }
        }
        Self { graph, node_ids, sockets }
    }
}

/// The size on the screen of the card that the library is laying out.
struct CardSize {
    size: Vec2,
    zoom: f32,
}

struct MirrorNode;

/// The data type of every wire, since all of them carry rows.
#[derive(PartialEq, Eq)]
struct WireType;

/// The value of an input, which here can only be wired.
#[derive(Default)]
struct NoValue;

#[derive(Clone, Debug)]
enum Never {}

impl UserResponseTrait for Never {}

impl DataTypeTrait<CardSize> for WireType {
    fn data_type_color(&self, _: &mut CardSize) -> Color32 {
        Color32::TRANSPARENT
    }

    fn name(&self) -> Cow<'_, str> {
        "rows".into()
    }
}

impl WidgetValueTrait for NoValue {
    type Response = Never;
    type UserState = CardSize;
    type NodeData = MirrorNode;

    fn value_widget(&mut self, _: &str, _: NodeId, _: &mut Ui, _: &mut CardSize, _: &MirrorNode) -> Vec<Never> {
        vec![]
    }

    fn value_widget_connected(
        &mut self,
        _: &str,
        _: NodeId,
        _: &mut Ui,
        _: &mut CardSize,
        _: &MirrorNode,
    ) -> Vec<Never> {
        vec![]
    }
}

/// The margin that the library puts around a node's title row and contents.
const MARGIN: Vec2 = vec2(15.0, 5.0);
const CLOSE_BUTTON_WIDTH: f32 = 8.0;

type Responses = Vec<NodeResponse<Never, MirrorNode>>;
type MirrorGraph = Graph<MirrorNode, WireType, NoValue>;

/// A port sits in the middle of its row, so the rows are given heights that put the ports where a card has them.
impl NodeDataTrait for MirrorNode {
    type Response = Never;
    type UserState = CardSize;
    type DataType = WireType;
    type ValueType = NoValue;

    fn top_bar_ui(&self, ui: &mut Ui, _: NodeId, _: &MirrorGraph, card: &mut CardSize) -> Responses {
        let title = (vec2(-CLOSE_BUTTON_WIDTH, FIRST_PORT_Y) - 2.0 * MARGIN) * card.zoom;
        ui.allocate_space(title + vec2(card.size.x, 0.0));
        vec![]
    }

    fn output_ui(&self, _: &mut Ui, _: NodeId, _: &MirrorGraph, _: &mut CardSize, _: &str) -> Responses {
        vec![]
    }

    fn bottom_ui(&self, ui: &mut Ui, _: NodeId, _: &MirrorGraph, card: &mut CardSize) -> Responses {
        ui.add_space(card.size.y - (FIRST_PORT_Y + MARGIN.y) * card.zoom);
        vec![]
    }

    fn can_delete(&self, _: NodeId, _: &MirrorGraph, _: &mut CardSize) -> bool {
        false
    }
}
