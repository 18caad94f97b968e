//! Cleaning by clicks: the header's menu, the list of steps, and the values of a profile.

use egui::{Key, Modifiers};
use flowmill::flow::Port;
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project};

/// A flow that copies rows of JSON to a CSV file, through a Clean node if there are any `steps`.
pub fn project_with(rows: Value, steps: Value) -> Project {
    let project = Project::new();
    project.write("in.json", rows.to_string());
    let mut nodes = vec![crate::project::source("in.json")];
    if !steps.is_null() {
        nodes.push(json!({ "kind": "clean", "steps": steps }));
    }
    nodes.push(crate::project::sink("out.csv"));
    project.flow(&nodes);
    project
}

pub fn column(name: &str, values: Value) -> Value {
    values.as_array().unwrap().iter().map(|value| json!({ name: value })).collect()
}

pub fn open(project: &Project, node: &str) -> Window {
    let mut window = Window::open(project, Some(FLOW));
    window.click(&format!("{node} node"));
    window
}

pub fn output(window: &mut Window, project: &Project) -> String {
    window.click("Run").sees("written").click("Close");
    project.read("out.csv")
}

pub fn choose(window: &mut Window, column: &str, path: &[&str]) {
    window.click(&format!("Next step for {column}"));
    for entry in path {
        window.click(entry);
    }
}

#[test]
fn each_entry_of_the_menu_that_asks_nothing_cleans_the_rows_in_one_undo_step() {
    let rows =
        json!([{ "a": " x Y", "n": 1.26 }, { "a": null, "n": null }, { "a": "z", "n": 2.0 }, { "a": "z", "n": 2.0 }]);
    let project = project_with(rows, Value::Null);
    let mut window = open(&project, "source");
    let before = window.flow();
    let cases: &[(&str, &[&str], &str)] = &[
        ("a", &["Trim spaces"], "x Y|1.26;|;z|2;z|2"),
        ("a", &["Change case", "lower case"], " x y|1.26;|;z|2;z|2"),
        ("a", &["Change case", "UPPER CASE"], " X Y|1.26;|;Z|2;Z|2"),
        ("a", &["Change case", "Title Case"], " X Y|1.26;|;Z|2;Z|2"),
        ("a", &["Fill empty cells", "From the cell above"], " x Y|1.26; x Y|;z|2;z|2"),
        ("a", &["Fill empty cells", "From the cell below"], " x Y|1.26;z|;z|2;z|2"),
        ("n", &["Round", "To 1 decimal"], " x Y|1.3;|;z|2;z|2"),
        ("a", &["Remove rows", "Duplicate rows"], " x Y|1.26;|;z|2"),
        ("a", &["Remove rows", "Rows that repeat this column"], " x Y|1.26;|;z|2"),
        ("a", &["Remove rows", "Empty rows"], " x Y|1.26;z|2;z|2"),
        ("a", &["Remove rows", "Rows where this column is empty"], " x Y|1.26;z|2;z|2"),
        ("n", &["Move to the front"], "1.26| x Y;|;2|z;2|z"),
        ("n", &["Drop this column"], " x Y;;z;z"),
    ];
    for (column, path, expected) in cases {
        choose(&mut window, column, path);
        let cells = window.press(Modifiers::COMMAND, Key::A).copy();
        assert_eq!(cells.replace(".0", "").replace('\t', "|").replace('\n', ";"), *expected, "{path:?}");
        assert_eq!(window.click("Undo").click("source node").flow(), before, "{path:?}");
    }
}

#[test]
fn the_first_step_is_inserted_before_every_consumer_and_the_next_joins_it() {
    let project = Project::new();
    project.write("in.csv", "city,n\nOslo,1\n");
    let nodes = json!([
        { "name": "source", "kind": "source", "path": "in.csv" },
        { "name": "twice", "kind": "union", "inputs": ["source", "source"] },
        { "name": "sink", "kind": "sink", "path": "out.csv", "inputs": ["source"] },
    ]);
    project.flow(nodes.as_array().unwrap());
    let mut window = open(&project, "source");
    window.click("Next step for n").lacks("Trim spaces").press(Modifiers::NONE, Key::Escape);
    choose(&mut window, "city", &["Change case", "UPPER CASE"]);
    window.double_click("Column city").type_text("town").press(Modifiers::NONE, Key::Enter);
    window.double_click("Column n").type_text("never").press(Modifiers::NONE, Key::Escape);
    let flow = window.flow();
    assert_eq!(flow.nodes.len(), 4);
    assert_eq!(flow.node("twice").unwrap().inputs, [Port::main("clean"), Port::main("clean")]);
    assert_eq!(output(&mut window, &project), "town,n\nOSLO,1\n");
}

#[test]
fn a_step_on_a_node_without_outputs_cleans_only_what_goes_into_it() {
    let project = Project::new();
    project.write("in.csv", "city,n\nOslo,1\n");
    let nodes = json!([
        { "name": "source", "kind": "source", "path": "in.csv" },
        { "name": "cache", "kind": "cache", "inputs": ["source"] },
        { "name": "sink", "kind": "sink", "path": "out.csv", "inputs": ["source"] },
    ]);
    project.flow(nodes.as_array().unwrap());
    let mut window = open(&project, "cache");
    choose(&mut window, "city", &["Change case", "UPPER CASE"]);
    assert_eq!(window.sees("OSLO").flow().node("cache").unwrap().inputs, [Port::main("clean")]);
    assert_eq!(output(&mut window, &project), "city,n\nOslo,1\n");
}

#[test]
fn a_double_click_renames_a_header_that_its_first_click_covers_with_the_profile() {
    let project = project_with(json!([{ "a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6 }]), Value::Null);
    let mut window = open(&project, "source");
    window.double_click("Column f").type_text("last").press(Modifiers::NONE, Key::Enter);
    assert_eq!(output(&mut window, &project), "a,b,c,d,e,last\n1,2,3,4,5,6\n");
}

#[test]
fn a_step_acts_on_the_selected_columns_that_it_suits() {
    let project = project_with(json!([{ "a": "x", "n": 1, "b": "y", "c": "z" }]), Value::Null);
    let mut window = open(&project, "sink");
    window.click("Column a").hold(Modifiers::SHIFT).click("Column b").hold(Modifiers::NONE);
    choose(&mut window, "a", &["Change case", "UPPER CASE"]);
    // The columns stay selected, so these clicks leave b and c.
    window.sees("2 cells changed").hold(Modifiers::COMMAND).click("Column a").click("Column n").click("Column c");
    window.hold(Modifiers::NONE);
    choose(&mut window, "b", &["Make columns", "Merge into one column…"]);
    window.replace("Separator", "-").replace("New name", "both");
    assert_eq!(output(&mut window, &project), "a,n,both\nX,1,Y-z\n");
}

#[test]
fn steps_are_previewed_moved_switched_off_and_removed() {
    let steps = json!([{ "do": "lower_case", "columns": ["a"] }, { "do": "remove_duplicates" }]);
    let project = project_with(column("a", json!(["Oak", "oak", "ELM"])), steps);
    let mut window = open(&project, "clean");
    window.sees("2 cells changed").sees("1 row removed").click("Step 1").sees("the rows after step 1");
    assert_eq!(window.click("Column a").copy(), "oak\noak\nelm");
    assert_eq!(output(&mut window, &project), "a\noak\nelm\n");

    window.click("Move step 1 down").sees("0 rows removed").lacks("the rows after step");
    assert_eq!(output(&mut window, &project), "a\noak\noak\nelm\n");
    window.click("Apply step 2").sees("Switched off");
    assert_eq!(output(&mut window, &project), "a\nOak\noak\nELM\n");

    window.click("Step 1");
    choose(&mut window, "a", &["Trim spaces"]);
    window.sees("2. Trim a").click("Show the final rows").click("Remove step 1");
    let expected = json!([{ "do": "trim", "columns": ["a"] }, { "do": "lower_case", "columns": ["a"], "off": true }]);
    assert_eq!(window.flow().node("clean").unwrap().settings["steps"], expected);
}

#[test]
fn a_step_is_added_in_the_settings_and_offers_the_columns_that_reach_it() {
    let project = project_with(column("a", json!(["1-2"])), json!([{ "do": "rename", "names": { "a": "b" } }]));
    let mut window = open(&project, "clean");
    window.click("Add a step").click("Replace").click("Part of the text…").click("Choose the columns");
    window.lacks("Use a").click("Use b").press(Modifiers::NONE, Key::Escape);
    window.replace("Find", "-").replace("Replace by", " to ");
    assert_eq!(output(&mut window, &project), "b\n1 to 2\n");
}

#[test]
fn the_steps_that_make_columns_are_edited_with_controls() {
    let project = project_with(column("a", json!(["Elm St, Oslo", "Oak Rd, Kiel"])), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "a", &["Make columns", "Split at a separator…"]);
    window.replace("Part 1", "street").replace("Part 2", "town");
    choose(&mut window, "street", &["Make columns", "Extract part of the text…"]);
    window.click("Choose: Take").click("The text after").replace("New name", "kind");
    choose(&mut window, "town", &["Make columns", "From conditions…"]);
    window.click("Choose: condition 1").click("starts with").replace("Value of condition 1", "O");
    window.replace("Result of condition 1", "NO").replace("Otherwise", "DE");
    window.click("Next step for town").click("Move to the front");
    assert_eq!(output(&mut window, &project), "town,street,kind,category\nOslo,Elm St,St,NO\nKiel,Oak Rd,Rd,DE\n");
}

#[test]
fn values_are_ticked_in_a_step_to_replace_and_to_drop_them() {
    let project = project_with(column("a", json!(["x", "y", null, "z"])), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "a", &["Replace", "Whole values…"]);
    window.click("Use the value x").replace("Replace x with", "w");
    choose(&mut window, "a", &["Fill empty cells", "With a value…"]);
    window.replace("Fill with", "none");
    choose(&mut window, "a", &["Remove rows", "Drop some values…"]);
    window.click("Use the value y");
    assert_eq!(output(&mut window, &project), "a\nw\nnone\nz\n");
}

#[test]
fn a_profile_merges_spellings_and_keeps_drops_and_replaces_values() {
    let values = json!(["Shipped", "Shipped", "shipped", "Shiped", "Open", "Lost", null]);
    let project = project_with(column("a", values), Value::Null);
    let mut window = open(&project, "source");
    window.click("Column a").scroll_to("Merge into Shipped").click("Merge into Shipped").sees("2 cells changed");
    window.click("Tick the value null").click("Drop the rows with these values");
    window.click("Tick the value Lost").replace("Replace with", "Open").press(Modifiers::NONE, Key::Enter);
    assert_eq!(output(&mut window, &project), "a\nShipped\nShipped\nShipped\nShipped\nOpen\nOpen\n");
    window.click("Tick the value Open").click("Keep the rows with these values");
    assert_eq!(output(&mut window, &project), "a\nOpen\nOpen\n");
}

#[test]
fn change_type_counts_all_the_values_that_each_pattern_fits() {
    let mut days = vec!["01/02/2024"; 20_000];
    days.push("13/02/2024");
    let project = project_with(column("day", json!(days)), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "day", &["Change type…"]);
    window.sees("Fits 20,000 of 20,001, but not \"13/02/2024\"").click("Change to Date, day first: 31/12/2024");
    choose(&mut window, "day", &["Add part of the date", "Month"]);
    let written = output(&mut window, &project);
    assert!(written.starts_with("day,day_month\n2024-02-01,2\n") && written.ends_with("2024-02-13,2\n"));
}
