//! The canvas library's own graph, rebuilt from the flow every frame so that it cannot fall out of step.
//!
//! The library lays out the ports and turns the pointer into gestures. Its colours are fixed, so it is told to paint
//! nothing, and what it reports is taken only as a proposal.

use std::borrow::Cow;
use std::collections::HashMap;

use egui::{Color32, FontId, Pos2, TextStyle, Ui, UiBuilder, Vec2, vec2};
use egui_node_graph::{
    AnyParameterId, DataTypeTrait, Graph, GraphNodeWidget, InputParamKind, NodeDataTrait, NodeId, NodeRects,
    NodeResponse, PanZoom, PortLocations, UserResponseTrait, WidgetValueTrait,
};

use super::card::{CARD_SIZE, PORT_LEVEL, PORT_STEP};
use super::view::View;
use crate::flow::{Flow, Port};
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
    for (node, node_id) in flow.nodes.iter().zip(graph.iter_nodes().collect::<Vec<_>>()) {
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
    interaction
}

/// The same flow gives the same ids, which is what carries a drag from frame to frame.
fn mirror(flow: &Flow) -> (Graph<Card, Rows, Wired>, HashMap<AnyParameterId, Socket>) {
    let (mut graph, mut sockets, mut outputs, mut wires) = (Graph::new(), HashMap::new(), HashMap::new(), Vec::new());
    for node in &flow.nodes {
        let kind = nodes::kind(&node.kind).ok();
        let names = kind.map_or(vec![""], |kind| (kind.outputs)(node));
        let id = graph.add_node(String::new(), Card { side_outputs: names.len().saturating_sub(1) }, |_, _| {});
        for place in 0..kind.map_or(node.inputs.len(), |kind| kind.inputs) {
            let input = graph.add_input_param(id, String::new(), Rows, Wired, InputParamKind::ConnectionOnly, true);
            sockets.insert(input.into(), Socket::Input { node: node.name.clone(), place });
            wires.extend(node.inputs.get(place).map(|from| (from, input)));
        }
        for name in names {
            let (output, port) =
                (graph.add_output_param(id, name.into(), Rows), Port { node: node.name.clone(), output: name.into() });
            sockets.insert(output.into(), Socket::Output(port.clone()));
            outputs.insert(port, output);
        }
    }
    wires
        .into_iter()
        .filter_map(|(from, input)| Some((*outputs.get(from)?, input)))
        .for_each(|(output, input)| graph.add_connection(output, input));
    (graph, sockets)
}

struct Zoom(f32);

struct Card {
    side_outputs: usize,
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

    fn output_ui(&self, ui: &mut Ui, _: NodeId, _: &Mirror, zoom: &mut Zoom, name: &str) -> Responses {
        if !name.is_empty() {
            ui.add_space(2.0 * PORT_STEP * zoom.0);
        }
        vec![]
    }

    fn bottom_ui(&self, ui: &mut Ui, _: NodeId, _: &Mirror, zoom: &mut Zoom) -> Responses {
        ui.add_space(
            (CARD_SIZE.y - PORT_LEVEL - MARGIN.y - 2.0 * PORT_STEP * self.side_outputs as f32).max(0.0) * zoom.0,
        );
        vec![]
    }

    fn can_delete(&self, _: NodeId, _: &Mirror, _: &mut Zoom) -> bool {
        false
    }
}
