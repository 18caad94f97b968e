//! Finding nodes, functions and shortcuts, and keeping a large flow in view.

use egui::{Key, Modifiers};
use serde_json::json;

use super::donut_flow;
use super::driver::Window;
use crate::project::{FLOW, Project, chained, sink, source};
use crate::remote::with;

#[test]
fn the_node_search_knows_the_words_of_other_tools() {
    let project = donut_flow();
    let mut window = Window::open(&project, Some(FLOW));
    let words = [
        ("VLOOKUP", "lookup"),
        ("merge", "join"),
        ("append rows", "union"),
        ("total", "aggregate"),
        ("trim", "clean"),
        ("duplicate", "clean"),
        ("fill", "clean"),
    ];
    for (word, kind) in words {
        window.click("source node").press(Modifiers::NONE, Key::A).type_text(word).press(Modifiers::NONE, Key::Enter);
        assert!(window.flow().nodes.iter().any(|node| node.kind == kind), "{word}");
        window.press(Modifiers::COMMAND, Key::Z);
    }
    window.click("source node").press(Modifiers::NONE, Key::A).type_text("zebra").sees("No node matches");
}

#[test]
fn the_function_browser_finds_a_function_by_excels_name_or_by_its_job() {
    let project = Project::new();
    let mut window = Window::open(&project, None);
    window.click("Help").click("Functions…").type_text("=PROPER(");
    window.sees("initCap(string)").sees("Capitalises each word").sees("initCap('old MILL')").sees("\"Old Mill\"");
    window.replace("Find a function", "len").sees("length(string)");
    window.replace("Find a function", "vlookup").sees("A Lookup node");
    window.replace("Find a function", "trim").press(Modifiers::NONE, Key::ArrowDown).sees("ltrim(string");
    window.click("Function rtrim").sees("rtrim(string");
    window.replace("Find a function", "week sunday").sees("dayOfWeek(datetime");
    window.replace("Find a function", "zebra").sees("No function matches").click("Close").lacks("No function matches");
}

#[test]
fn an_unknown_function_with_excels_name_leads_to_ours() {
    let project = Project::new();
    project.call(&["eval", "proper('a')"]).fails(1, "Did you mean \"initCap\"? It does the job of Excel's PROPER");
    project.call(&["eval", "VLOOKUP(1)"]).fails(1, "A Lookup node");
}

#[test]
fn the_shortcuts_are_listed() {
    let project = Project::new();
    let mut window = Window::open(&project, None);
    window.click("Help").click("Keyboard shortcuts").sees("Tidy the layout").sees("Ctrl+L");
    window.sees("Ctrl+/").sees("Ctrl+=").sees("Ctrl+.").lacks("Slash").lacks("Equals").lacks("Minus").lacks("Period");
    window.press(Modifiers::NONE, Key::Escape).lacks("Ctrl+L").press(Modifiers::NONE, Key::F1).sees("Copy the example");
}

#[test]
fn a_name_that_xml_cannot_hold_is_fixed_in_one_click() {
    let project = Project::new();
    project.write("in.csv", "Order ID,2024\nA,x\n");
    project.flow(&[with(source("in.csv"), json!({ "header": true })), sink("out.xml")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("Run").click("Write _ for what XML does not allow in a name").click("Run");
    assert_eq!(project.rows_of("out.xml"), "{\"rows\":{\"row\":{\"Order_ID\":\"A\",\"_2024\":\"x\"}}}\n");
}

#[test]
fn fit_to_view_shows_every_node_of_a_very_large_flow() {
    let project = donut_flow();
    let mut flow = chained(&[source("donuts.json"), sink("out.csv")]);
    flow["layout"] = json!({ "source": [0, -9000], "sink": [30000, 9000] });
    let mut window = Window::open(project.write(FLOW, flow.to_string()), Some(FLOW));
    window.press(Modifiers::COMMAND, Key::Num0);
    let canvas = window.area("Canvas");
    assert!(canvas.contains_rect(window.area("source node")) && canvas.contains_rect(window.area("sink node")));
}

#[test]
fn the_divider_above_the_rows_is_dragged_by_its_line() {
    let project = donut_flow();
    let mut window = Window::open(&project, Some(FLOW));
    let before = window.area("Canvas");
    let line = before.center_bottom() + egui::vec2(0.0, 2.0);
    window.drag_between(line, line - egui::vec2(0.0, 100.0));
    assert!(window.area("Canvas").height() < before.height() - 80.0);
}

#[test]
fn help_shows_the_version() {
    Window::open(&Project::new(), None).click("Help").click("Show the version").sees(env!("CARGO_PKG_VERSION"));
}
