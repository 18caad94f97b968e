//! The canvas library's own graph, rebuilt from the flow every frame so that it cannot fall out of step.
//!
//! The library lays out the ports and turns the pointer into gestures. Its colours are fixed, so it is told to paint
//! nothing, and what it reports is taken only as a proposal. It puts outputs below inputs, so only the first of each
//! is mirrored, and those further down are added here.

use std::borrow::Cow;
use std::collections::HashMap;

use egui::{Color32, FontId, Pos2, Rect, Sense, TextStyle, Ui, UiBuilder, Vec2, vec2};
use egui_node_graph::{
    AnyParameterId, DataTypeTrait, Graph, GraphNodeWidget, InputParamKind, NodeDataTrait, NodeId, NodeRects,
    NodeResponse, PanZoom, PortLocations, UserResponseTrait, WidgetValueTrait,
};

use super::card::{self, CARD_SIZE, PORT_LEVEL, PORT_STEP};
use super::view::View;
use crate::flow::{Flow, Node, Port};
use crate::nodes;

/// Where a wire can end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Socket {
    Output(Port),
    Input { node: String, place: usize },
}

pub enum Gesture {
    Click(String),
    Drag(String, Vec2),
    /// A new wire is pulled from here.
    Pull(Socket),
    /// The wire at this input is taken by its end.
    Unplug {
        node: String,
        place: usize,
    },
}

#[derive(Default)]
pub struct Interaction {
    pub gestures: Vec<Gesture>,
    pub sockets: HashMap<Socket, Pos2>,
    /// Each node's draggable body.
    pub bodies: HashMap<String, egui::Id>,
}

pub fn interact(ui: &mut Ui, flow: &Flow, view: &View) -> Interaction {
    let (mut graph, sockets) = mirror(flow);
    let mut ui = ui.new_child(UiBuilder::new().max_rect(view.rect));
    ui.set_opacity(0.0);
    let style = ui.style_mut();
    (style.spacing.item_spacing, style.spacing.interact_size) = (Vec2::ZERO, Vec2::ZERO);
    style.text_styles.insert(TextStyle::Button, FontId::proportional(1.0));

    let pan_zoom = PanZoom { zoom: view.zoom, ..PanZoom::default() };
    let (mut ports, mut interaction) = (PortLocations::new(), Interaction::default());
    for (node, node_id) in flow.nodes.iter().zip(graph.iter_nodes().skip(1).collect::<Vec<_>>()) {
        let widget = GraphNodeWidget {
            position: &mut view.on_screen(flow.layout.get(&node.name).copied().unwrap_or_default()),
            graph: &mut graph,
            port_locations: &mut ports,
            node_rects: &mut NodeRects::new(),
            node_id,
            ongoing_drag: None,
            selected: false,
            pan: Vec2::ZERO,
        };
        let gestures =
            widget.show(&pan_zoom, &mut ui, &mut Zoom(view.zoom)).into_iter().filter_map(|response| match response {
                NodeResponse::SelectNode(_) => Some(Gesture::Click(node.name.clone())),
                NodeResponse::MoveNode { drag_delta, .. } => Some(Gesture::Drag(node.name.clone(), drag_delta)),
                NodeResponse::ConnectEventStarted(_, port) => Some(Gesture::Pull(sockets[&port].clone())),
                NodeResponse::DisconnectEvent { input, .. } => match sockets[&input.into()].clone() {
                    Socket::Input { node, place } => Some(Gesture::Unplug { node, place }),
                    Socket::Output(_) => None,
                },
                _ => None,
            });
        interaction.gestures.extend(gestures);
        interaction.bodies.insert(node.name.clone(), egui::Id::new((node_id, "window")));
    }
    interaction.sockets = ports.into_iter().map(|(port, at)| (sockets[&port].clone(), at)).collect();
    flow.nodes.iter().for_each(|node| add_further_ports(&ui, node, view.zoom, &mut interaction));
    interaction
}

/// A node's inputs and its outputs, from the top.
pub fn sockets_of(node: &Node) -> [Vec<Socket>; 2] {
    let inputs = nodes::kind(&node.kind).map_or(node.inputs.len(), |kind| kind.input_ports(node));
    [
        (0..inputs).map(|place| Socket::Input { node: node.name.clone(), place }).collect(),
        nodes::outputs(node)
            .into_iter()
            .map(|output| Socket::Output(Port { node: node.name.clone(), output }))
            .collect(),
    ]
}

fn add_further_ports(ui: &Ui, node: &Node, zoom: f32, interaction: &mut Interaction) {
    for side in sockets_of(node) {
        for (place, socket) in side.iter().enumerate().skip(1) {
            let at = interaction.sockets[&side[0]] + vec2(0.0, place as f32 * PORT_STEP * zoom);
            if ui
                .interact(Rect::from_center_size(at, Vec2::splat(12.0)), egui::Id::new(("port", socket)), Sense::drag())
                .drag_started()
            {
                let is_plugged = matches!(socket, Socket::Input { .. }) && node.input(place).is_some();
                interaction.gestures.push(if is_plugged {
                    Gesture::Unplug { node: node.name.clone(), place }
                } else {
                    Gesture::Pull(socket.clone())
                });
            }
            interaction.sockets.insert(socket.clone(), at);
        }
    }
}

/// The same flow gives the same ids, which is what carries a drag from frame to frame.
fn mirror(flow: &Flow) -> (Graph<Card, Rows, Wired>, HashMap<AnyParameterId, Socket>) {
    let (mut graph, mut sockets) = (Graph::new(), HashMap::new());
    // The library needs to know only that an input has a wire, not where from.
    let elsewhere = graph.add_node(String::new(), Card { height: 0.0 }, |_, _| {});
    let elsewhere = graph.add_output_param(elsewhere, String::new(), Rows);
    for node in &flow.nodes {
        let id = graph.add_node(String::new(), Card { height: card::size(node).y }, |_, _| {});
        let [input, output] = sockets_of(node).map(|side| side.into_iter().next());
        if let Some(socket) = input {
            let input = graph.add_input_param(id, String::new(), Rows, Wired, InputParamKind::ConnectionOnly, true);
            sockets.insert(input.into(), socket);
            node.input(0).inspect(|_| graph.add_connection(elsewhere, input));
        }
        sockets.extend(output.map(|socket| (graph.add_output_param(id, String::new(), Rows).into(), socket)));
    }
    (graph, sockets)
}

struct Zoom(f32);

struct Card {
    height: f32,
}

/// The one thing that wires carry.
#[derive(PartialEq, Eq)]
struct Rows;

#[derive(Default)]
struct Wired;

#[derive(Clone, Debug)]
enum Never {}

impl UserResponseTrait for Never {}

impl DataTypeTrait<Zoom> for Rows {
    fn data_type_color(&self, _: &mut Zoom) -> Color32 {
        Color32::TRANSPARENT
    }

    fn name(&self) -> Cow<'_, str> {
        "rows".into()
    }
}

impl WidgetValueTrait for Wired {
    type Response = Never;
    type UserState = Zoom;
    type NodeData = Card;

    fn value_widget(&mut self, _: &str, _: NodeId, _: &mut Ui, _: &mut Zoom, _: &Card) -> Vec<Never> {
        vec![]
    }

    fn value_widget_connected(&mut self, _: &str, _: NodeId, _: &mut Ui, _: &mut Zoom, _: &Card) -> Vec<Never> {
        vec![]
    }
}

/// What the library puts around a node's title row and contents.
const MARGIN: Vec2 = vec2(15.0, 5.0);
const CLOSE_BUTTON_WIDTH: f32 = 8.0;

type Responses = Vec<NodeResponse<Never, Card>>;
type Mirror = Graph<Card, Rows, Wired>;

/// A port sits in the middle of its row, so these make rows of the heights that put ports where a card has them.
impl NodeDataTrait for Card {
    type Response = Never;
    type UserState = Zoom;
    type DataType = Rows;
    type ValueType = Wired;

    fn top_bar_ui(&self, ui: &mut Ui, _: NodeId, _: &Mirror, zoom: &mut Zoom) -> Responses {
        ui.allocate_space((vec2(CARD_SIZE.x - CLOSE_BUTTON_WIDTH, PORT_LEVEL) - 2.0 * MARGIN) * zoom.0);
        vec![]
    }

    fn output_ui(&self, _: &mut Ui, _: NodeId, _: &Mirror, _: &mut Zoom, _: &str) -> Responses {
        vec![]
    }

    fn bottom_ui(&self, ui: &mut Ui, _: NodeId, _: &Mirror, zoom: &mut Zoom) -> Responses {
        ui.add_space((self.height - PORT_LEVEL - MARGIN.y) * zoom.0);
        vec![]
    }

    fn can_delete(&self, _: NodeId, _: &Mirror, _: &mut Zoom) -> bool {
        false
    }
}
