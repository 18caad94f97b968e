//! Changes to several nodes at once.

use egui::{Key, Modifiers};
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project};

const LONG_NAME: &str = "a_name_that_is_too_long_for_one_sheet";
const SHORT_NAME: &str = "a_name_is_too_for_one_sheet";

/// Three sinks, of which two have files of the same name. All the nodes are selected.
fn three_sinks() -> (Project, Window) {
    let project = Project::new();
    let nodes = json!([
        { "name": "in", "kind": "source", "path": "in.csv" },
        { "name": "ids", "kind": "sink", "inputs": ["in"], "path": "a/part.csv", "columns": ["id"], "delimiter": ";" },
        { "name": "names", "kind": "sink", "inputs": ["in"], "path": "b/part.csv", "columns": ["name"], "quote_all": true },
        { "name": "all", "kind": "sink", "inputs": ["in"], "path": format!("a/{LONG_NAME}.csv") },
    ]);
    project.write("in.csv", "id,name\n1,Ada\n").write(FLOW, json!({ "version": 1, "nodes": nodes }).to_string());
    let mut window = Window::open(&project, Some(FLOW));
    window.press(Modifiers::COMMAND, Key::A);
    (project, window)
}

fn setting(window: &Window, key: &str) -> Value {
    window.flow().nodes[1..].iter().map(|node| node.settings.get(key).cloned().unwrap_or_default()).collect()
}

#[test]
fn sinks_change_their_format_and_folder_together_and_never_share_a_file_by_accident() {
    let (project, mut window) = three_sinks();
    let before = window.flow();
    let as_json = window.click("The sinks write").click("JSON Lines files").flow();
    window.replace("Folder", "new").press(Modifiers::COMMAND, Key::R).click("Close");
    assert_eq!(project.read("new/part.jsonl"), "{\"id\":1}\n");
    assert_eq!(project.read("new/part_2.jsonl"), "{\"name\":\"Ada\"}\n");
    assert_eq!(project.read(&format!("new/{LONG_NAME}.jsonl")), "{\"id\":1,\"name\":\"Ada\"}\n");
    assert_eq!(window.click("Undo").flow(), as_json);
    assert_eq!(window.click("Undo").flow(), before);
}

#[test]
fn sinks_go_to_one_workbook_then_to_one_database_and_back_to_files() {
    let (project, mut window) = three_sinks();
    let read = |path: &str, key: &str, name: &str| {
        let flow = json!({ "version": 1, "nodes": [{ "name": "it", "kind": "source", "path": path, key: name }] });
        project.write("read.flow.json", flow.to_string());
        project.call(&["preview", "read.flow.json", "it", "--format", "jsonl"]).ok().out
    };
    window.click("The sinks write").click("One workbook");
    assert_eq!(setting(&window, "sheet"), json!(["part", "part_2", SHORT_NAME]));
    window.replace("Workbook", "book.txt").press(Modifiers::NONE, Key::Enter).sees("Nothing was changed");
    window.replace("Workbook", "book.xlsx").press(Modifiers::NONE, Key::Enter).click("Run").click("Close");
    assert_eq!(read("book.xlsx", "sheet", SHORT_NAME), "{\"id\":1,\"name\":\"Ada\"}\n");
    assert_eq!(read("book.xlsx", "sheet", "part"), "{\"id\":1}\n");

    window.click("The sinks write").click("One database").click("Run").click("Close");
    assert_eq!(read("in.sqlite", "table", "part_2"), "{\"name\":\"Ada\"}\n");
    window.click("The sinks write").click("CSV files").click("Run");
    assert_eq!(project.read("part_2.csv"), "name\nAda\n");
}

#[test]
fn shared_settings_are_marked_where_they_differ_and_change_in_one_step() {
    let (project, mut window) = three_sinks();
    window.lacks("Delimiter").click("Select only the Sink nodes").sees("3 nodes selected");
    window.click("Columns (mixed)").click("As in names");
    assert_eq!(setting(&window, "columns"), json!([["name"], ["name"], ["name"]]));
    window.click("Undo");
    let before = window.flow();
    window.click("Delimiter (mixed) field").type_text("t").type_text("ab").press(Modifiers::NONE, Key::Enter);
    assert_eq!(setting(&window, "delimiter"), json!(["tab", "tab", "tab"]));
    assert_eq!(window.click("Undo").flow(), before);
    window.click("Redo").click("Write a header");
    window.scroll_to("Quote every value (mixed)").click("Quote every value (mixed)").click("Run");
    assert_eq!(project.read(&format!("a/{LONG_NAME}.csv")), "\"1\"\t\"Ada\"\n");
    assert_eq!(project.read("b/part.csv"), "\"Ada\"\n");
}
