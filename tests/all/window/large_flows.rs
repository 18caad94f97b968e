//! Large flows: legibility, groups, the node search, the overview and the remembered layout.

use egui::{Key, Modifiers, Rect, vec2};
use flowmill::flow::Flow;
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project, chained, sink, source};

const SMALL: [f32; 2] = [1280.0, 720.0];
const NONE: Modifiers = Modifiers::NONE;
const CTRL: Modifiers = Modifiers::COMMAND;

fn node(name: &str, kind: &str, inputs: &[&str], mut settings: Value) -> Value {
    settings["name"] = name.into();
    settings["kind"] = kind.into();
    settings["inputs"] = json!(inputs);
    settings
}

/// A project whose flow has all its nodes in one row, which is far too wide to read.
fn in_one_row(nodes: Vec<Value>) -> Project {
    let position =
        |(index, node): (usize, &Value)| (node["name"].as_str().unwrap().to_owned(), json!([index * 260, 0]));
    let layout: serde_json::Map<_, _> = nodes.iter().enumerate().map(position).collect();
    let project = Project::new();
    project.write("in.json", r#"[{"id":1,"tags":["a","b"]},{"id":2,"tags":["c"]}]"#);
    project.write(FLOW, json!({ "version": 1, "nodes": nodes, "layout": layout }).to_string());
    project
}

/// A source and filters that are named `{prefix}_1` and so on.
fn chain(prefix: &str, length: usize) -> Vec<Value> {
    let mut nodes = vec![node(&format!("{prefix}_0"), "source", &[], json!({ "path": "in.json" }))];
    for index in 1..length {
        let settings = json!({ "condition": format!("id < {}", 100 + index) });
        nodes.push(node(&format!("{prefix}_{index}"), "filter", &[&format!("{prefix}_{}", index - 1)], settings));
    }
    nodes
}

fn pairs(from: &str, count: usize) -> Vec<Value> {
    let mut nodes = Vec::new();
    for index in 1..=count {
        let name = format!("tags_{index}");
        nodes.push(node(&name, "flatten", &[from], json!({ "unroll": ["tags"] })));
        nodes.push(node(&format!("out_{index}"), "sink", &[&name], json!({ "path": format!("out/{index}.csv") })));
    }
    nodes
}

/// Checks that every card is in view, apart from the others, and has its whole name on it at 10 points or more.
#[track_caller]
fn assert_legible(window: &Window) {
    let canvas = window.area("Canvas");
    let painted = window.painted_texts();
    let mut cards: Vec<Rect> = Vec::new();
    for node in window.flow().nodes {
        let card = window.area(&format!("{} node", node.name));
        assert!(canvas.contains_rect(card), "{} is cut off", node.name);
        assert!(cards.iter().all(|other| !other.intersects(card)), "{} covers another card", node.name);
        let is_its_name = |(text, size, rect): &(String, f32, Rect)| {
            *text == node.name && *size >= 10.0 && card.expand(1.0).contains_rect(*rect)
        };
        assert!(painted.iter().any(is_its_name), "{} cannot be read in {card:?}", node.name);
        cards.push(card);
    }
}

#[test]
fn forty_nodes_are_legible_in_a_small_window_whatever_their_shape() {
    let join = node("both", "join", &["step_11", "side_6"], json!({ "keys": ["id"] }));
    let mixed = [chain("step", 12), chain("side", 7), vec![join], pairs("step_11", 10)].concat();
    for nodes in [[chain("step", 1), pairs("step_0", 20)].concat(), chain("step", 40), mixed] {
        let project = in_one_row(nodes);
        let mut window = Window::open_sized(&project, Some(FLOW), SMALL);
        let before = window.flow();
        window.click("Tidy the layout to make the cards larger").lacks("make the cards larger").lacks("Overview");
        assert_legible(&window);
        assert_eq!(window.flow().nodes, before.nodes);

        let small_card = window.area("step_0 node");
        window.press(NONE, Key::F11).lacks("Add Filter");
        assert!(window.area("Canvas").width() > 1250.0 && window.area("step_0 node").area() > small_card.area());
        assert_legible(&window);
        assert_eq!(window.press(NONE, Key::F11).area("step_0 node"), small_card);
        assert_eq!(window.press(CTRL, Key::Z).flow(), before);
    }
}

#[test]
fn the_whole_palette_is_in_view_in_a_small_window() {
    let project = in_one_row(chain("step", 2));
    let window = Window::open_sized(&project, Some(FLOW), SMALL);
    let bottom = window.area("Canvas").bottom();
    for kind in flowmill::nodes::kinds() {
        assert!(window.area(&format!("Add {}", kind.title)).bottom() <= bottom, "{}", kind.title);
    }
}

fn groups(window: &Window) -> Vec<(String, String, bool)> {
    window.flow().groups.into_iter().map(|group| (group.name, group.nodes.join(" "), group.is_folded)).collect()
}

fn group(name: &str, nodes: &str, is_folded: bool) -> (String, String, bool) {
    (name.into(), nodes.into(), is_folded)
}

/// A source, three filters and a sink, with the first two filters in the group Checks.
fn grouped() -> (Project, Window) {
    let last = node("out", "sink", &["step_3"], json!({ "path": "out.csv", "columns": ["id"] }));
    let project = in_one_row([chain("step", 4), vec![last]].concat());
    let mut window = Window::open(&project, Some(FLOW));
    window.click("step_1 node").press(Modifiers::SHIFT, Key::ArrowRight).press(CTRL, Key::G);
    window.type_text("Checks").press(NONE, Key::Enter);
    assert_eq!(groups(&window), [group("Checks", "step_1 step_2", false)]);
    (project, window)
}

#[test]
fn a_group_is_folded_moved_saved_and_dissolved_and_changes_no_result() {
    let (project, mut window) = grouped();
    window.click("Fold Checks").lacks("step_1 node").sees("2 nodes · 2 rows");
    let on_wire = window.centre("step_3 input") - vec2(60.0, 0.0);
    window.event(egui::Event::PointerMoved(on_wire)).sees("Remove the wire into step_3");

    let before = window.flow().layout;
    let below = window.centre("Checks group") + vec2(0.0, 80.0);
    let after = window.drag_to_point("Checks group", below).flow().layout;
    assert!(after["step_1"][1] > 80 && after["step_1"][1] == after["step_2"][1] && after["step_3"] == before["step_3"]);

    window.press(CTRL, Key::S);
    let saved: Value = serde_json::from_str(&project.read(FLOW)).unwrap();
    assert_eq!(saved["groups"], json!({ "Checks": { "nodes": ["step_1", "step_2"], "folded": true } }));
    assert_eq!(Flow::load(&project.path(FLOW)).unwrap(), window.flow());
    project.run().ok();
    assert_eq!(project.read("out.csv"), "id\n1\n2\n");

    window.press(NONE, Key::F2).type_text("Rules").press(NONE, Key::Enter).press(NONE, Key::F).sees("step_1 node");
    assert_eq!(groups(&window), [group("Rules", "step_1 step_2", false)]);
    assert_eq!(groups(window.press(CTRL | Modifiers::SHIFT, Key::G)), []);
    assert_eq!(groups(window.press(CTRL, Key::Z)), [group("Rules", "step_1 step_2", false)]);
}

#[test]
fn a_folded_group_shows_the_error_inside_it() {
    let (_project, mut window) = grouped();
    window.click("step_1 node").press(NONE, Key::Enter).type_text("x").press(NONE, Key::Escape).press(NONE, Key::F);
    window.lacks("step_1 node").sees("2 nodes · step_1: ");
}

#[test]
fn groups_follow_renaming_deleting_pasting_and_tidying() {
    let (_project, mut window) = grouped();
    window.click("step_2 node").press(NONE, Key::F2).type_text("last").press(NONE, Key::Enter);
    assert_eq!(groups(&window), [group("Checks", "step_1 last", false)]);
    let on_wire = window.centre("step_1 output").lerp(window.centre("last input"), 0.5);
    window.drag_to_point("Add Sort", on_wire);
    assert_eq!(groups(&window), [group("Checks", "step_1 last sort", false)]);
    window.press(NONE, Key::Delete).press(CTRL, Key::Num0);

    let copied = window.click("Checks group").copy();
    window.event(egui::Event::Paste(copied));
    assert_eq!(groups(&window)[1], group("Checks_2", "step_1_2 last_2", false));
    window.press(NONE, Key::F2).type_text("Checks").press(NONE, Key::Enter).sees("already a group named");
    assert_eq!(groups(window.press(NONE, Key::Delete)), [group("Checks", "step_1 last", false)]);

    // Tidying gives a folded group the room of one node, and the others make way when it is unfolded.
    let layout = window.click("Fold Checks").press(CTRL, Key::L).flow().layout;
    assert_eq!(["step_0", "step_1", "step_3", "out"].map(|name| layout[name][0]), [0, 260, 520, 780]);
    let layout = window.click("Unfold Checks").flow().layout;
    assert_eq!(["step_1", "last", "step_3", "out"].map(|name| layout[name][0]), [260, 520, 780, 1040]);
}

#[test]
fn bad_groups_in_a_file_are_explained() {
    let read = |groups: Value| {
        let mut flow = chained(&[source("in.csv"), sink("out.csv")]);
        flow["groups"] = groups;
        Flow::from_text(&flow.to_string()).map_err(|error| error.message.clone())
    };
    let twice = read(json!({ "a": { "nodes": ["sink"] }, "b": { "nodes": ["sink"] } }));
    assert!(twice.unwrap_err().contains("\"sink\" twice"));
    assert!(read(json!({ "a": { "nodes": "sink" } })).unwrap_err().contains("must be a list"));
    assert!(read(json!({ "a": { "nodes": [], "folded": 1 } })).unwrap_err().contains("true or false"));
    assert!(!read(json!({ "a": { "nodes": ["gone"] } })).unwrap().to_text().contains("groups"));
}

#[test]
fn a_node_is_found_by_what_it_mentions_and_brought_into_view() {
    let mut nodes = [chain("step", 30), pairs("step_29", 2)].concat();
    nodes[12]["note"] = "Ask Finance".into();
    let project = in_one_row(nodes);
    let mut window = Window::open(&project, Some(FLOW));
    let searches = [
        (Key::F, "finance", "step_12"),
        (Key::K, "filter 127", "step_27"),
        (Key::F, "2.csv", "out_2"),
        (Key::K, "tags_1", "tags_1"),
    ];
    for (key, query, name) in searches {
        window.press(CTRL, key).type_text(query).press(NONE, Key::Enter);
        let card = window.area(&format!("{name} node"));
        assert!(window.area("Canvas").contains_rect(card) && card.width() > 100.0, "{query}");
        assert!(!window.area("Overview").intersects(card), "{query}");
        assert_eq!(Flow::from_text(&window.copy()).unwrap().nodes[0].name, name);
    }
    window.press(CTRL, Key::G).press(NONE, Key::Enter).press(NONE, Key::F).lacks("tags_1 node");
    window
        .press(CTRL, Key::F)
        .type_text("flatten tags")
        .sees("tags_2, Flatten")
        .press(NONE, Key::Enter)
        .sees("tags_1 node");
    window
        .press(CTRL, Key::F)
        .type_text("offices")
        .sees("Nothing matches")
        .press(NONE, Key::Enter)
        .press(NONE, Key::Escape);
    window.click("a").press(CTRL, Key::F).type_text("b").sees("1 matching row");
}

#[test]
fn the_overview_moves_the_view_and_the_layout_is_remembered() {
    let project = in_one_row(chain("step", 20));
    let mut window = Window::open(&project, Some(FLOW));
    window.lacks("Overview").press(CTRL, Key::F).type_text("step_0").press(NONE, Key::Enter).click("Overview");
    let is_in_view = |window: &Window, node: &str| window.area("Canvas").contains(window.centre(node));
    assert!(is_in_view(&window, "step_10 node"));
    let right = window.area("Overview").right_center() - vec2(8.0, 0.0);
    assert!(is_in_view(window.drag_to_point("Overview", right), "step_19 node"));

    let default_canvas = window.area("Canvas");
    let line = default_canvas.center_bottom() + vec2(0.0, 2.0);
    window.drag_between(line, line + vec2(0.0, 90.0)).click("Schema").click("View").click("Show or hide the palette");
    let before = [window.area("Canvas"), window.area("step_19 node")];
    assert!(before[0].height() > default_canvas.height() + 70.0 && before[0].left() == 0.0);
    drop(window);
    let mut window = Window::open(&project, Some(FLOW));
    assert_eq!([window.area("Canvas"), window.area("step_19 node")], before);
    window.lacks("Tick id");
    drop(window);
    let stored: Value = serde_json::from_str(&project.read(".store/layout.json")).unwrap();
    assert_eq!((&stored["version"], &stored["size"]), (&json!(1), &json!([1360.0, 860.0])));

    for damaged in ["{\"version\": 1, \"pan", r#"{"version": 9, "hides_palette": true}"#] {
        project.write(".store/layout.json", damaged);
        assert_eq!(Window::open(&project, Some(FLOW)).area("Canvas"), default_canvas);
    }
    let view = json!([project.path(FLOW), { "pan": [1e9, 0], "scale": [1, 1] }]);
    let huge = json!({ "version": 1, "panels": { "settings": [1e30, -5], "preview": [0, 1e30] }, "views": [view] });
    project.write(".store/layout.json", huge.to_string());
    let window = Window::open(&project, Some(FLOW));
    assert!(window.area("Canvas").size().min_elem() > 100.0 && is_in_view(&window, "step_19 node"));
}
