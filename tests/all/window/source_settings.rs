//! Which settings a source or a sink shows, and what it says was detected.

use egui::{Key, Modifiers};
use serde_json::json;

use super::driver::Window;
use super::opening::{rows, setting};
use crate::project::{FLOW, Project, sink, source};
use crate::remote::servers::{Api, json_reply};
use crate::sheets::{add_sheet, project_with};

/// The labels of settings that only some formats have.
const LABELS: [&str; 9] = [
    "Delimiter",
    "Quote",
    "Has a header",
    "Fill merged cells",
    "Rows are in",
    "Accept NaN",
    "Encoding",
    "Bearer token",
    "Or a query",
];

#[track_caller]
fn shows_only(window: &mut Window, wanted: &[&str]) {
    window.click("More settings");
    for label in LABELS {
        if wanted.contains(&label) {
            window.sees(label)
        } else {
            window.lacks(label)
        };
    }
}

#[test]
fn only_the_settings_of_the_format_that_is_read_are_shown() {
    let project = project_with(|book| _ = add_sheet(book, "Data", &[&["k", "v"], &["a", "1"]]));
    project.write("in.csv", "k,v\na,1\n").write("months/a.csv", "k,v\na,1\n").write("broken/a.csv", "k,v\na,\"1\n");
    project.write("in.json", "[{\"k\": 1}]").write("in.xml", "<a><k>1</k></a>").write("in.geojson", "{\"k\": 1}");
    let to_table = json!({ "kind": "sink", "path": "in.sqlite", "table": "t", "inputs": ["source"] });
    project.flow(&[source("in.csv"), sink("in.parquet"), to_table]).run().ok();
    let text = &["Delimiter", "Quote", "Has a header", "Encoding"][..];
    let json = &["Rows are in", "Accept NaN", "Encoding"][..];
    let cases = [
        ("in.csv", text),
        ("months", text),
        ("broken", text),
        ("in.xlsx", &["Has a header", "Fill merged cells"]),
        ("in.json", json),
        ("in.geojson", json),
        ("in.xml", &["Rows are in", "Encoding"]),
        ("in.parquet", &[]),
        ("in.sqlite", &["Or a query"]),
    ];
    for (path, wanted) in cases {
        shows_only(&mut Window::open(project.flow(&[source(path)]), Some(FLOW)), wanted);
    }
    for (path, wanted) in
        [("o.csv", &["Delimiter", "Quote", "Encoding"][..]), ("o.json", &["Encoding"]), ("o.xlsx", &[])]
    {
        let mut window = Window::open(project.flow(&[source("in.csv"), sink(path)]), Some(FLOW));
        shows_only(window.click("sink node"), wanted);
    }
}

#[test]
fn one_click_corrects_or_pins_what_was_detected() {
    let project = project_with(|book| {
        add_sheet(book, "Data", &[&["Prices in the shop"], &[], &["item", "price"], &["tea", "2"], &["jam", "3"]]);
    });
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.sees("Detected: Data.").click("Pin: Sheet").sees("Detected: from A3 on.").click("Pin: Range");
    assert_eq!([setting(&window, "in", "sheet"), setting(&window, "in", "range")], ["Data", "A3"]);
    assert_eq!(rows(&project, &window, "in"), "item,price\ntea,2\njam,3\n");

    let mut window = Window::open(project.write("in.csv", "a,b|c\né,e|f\n"), Some("in.csv"));
    window.sees("Detected: comma.").click("Use bar: Delimiter").click("It has none: Has a header");
    window.click("More settings").scroll_to("Use windows-1252: Encoding").click("Use windows-1252: Encoding");
    assert_eq!(rows(&project, &window, "in"), "Column_1,Column_2\n\"a,b\",c\n\"Ã©,e\",f\n");
}

#[test]
fn an_apis_records_and_paging_are_shown_and_pinned() {
    let api = Api::start(|request, _| match request.line.as_str() {
        "GET /orders" => json_reply(json!({ "data": [{ "id": 1 }], "links": { "next": "/2" } })),
        _ => json_reply(json!({ "data": [{ "id": 2 }], "links": { "next": null } })),
    });
    let project = Project::new();
    let mut window = Window::open(&project, None);
    window
        .click("Add Source")
        .replace("File or address", &format!("{}/orders", api.url))
        .press(Modifiers::NONE, Key::Enter);
    window.sees("Detected: a document with a list in data.").click("Use it: Rows are in");
    window.sees("Detected: 2 pages, linked by links.next.").click("Read only the first: Pages");
    assert_eq!(rows(&project, &window, "source"), "id\n1\n");
    window.press(Modifiers::COMMAND, Key::Z).click("Pin: Pages");
    assert_eq!(setting(&window, "source", "next"), "links.next");
    assert_eq!(rows(&project, &window, "source"), "id\n1\n2\n");
}

#[test]
fn a_path_in_another_tools_syntax_is_corrected_by_its_fix() {
    let cases = [
        ("in.json", "$.data['line items'][*]", "Change it to data.{line items}"),
        ("in.json", ".data.line items[]", "Change it to data.{line items}"),
        ("in.xml", "/a/b", "Change it to a.b"),
        ("list.json", "$[*]", "Read the whole file"),
    ];
    for (path, records, fix) in cases {
        let project = Project::new();
        project
            .write("in.json", r#"{"data": {"line items": [{"id": 1}]}}"#)
            .write("in.xml", "<a><b><id>1</id></b></a>");
        project.write("list.json", r#"[{"id": 1}]"#);
        project.flow(&[json!({ "kind": "source", "path": path, "records": records })]);
        let mut window = Window::open(&project, Some(FLOW));
        window.sees("is not a path here").click(fix);
        assert_eq!(rows(&project, &window, "source"), "id\n1\n");
    }
}

#[test]
fn a_nightly_load_is_set_up_and_started_over_by_clicks() {
    let project = Project::new();
    project.write("in/1.csv", "name\nfirst row\n").flow(&[source("in"), sink("out.csv")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("sink node").click_nth("If the file exists", 1).click("Add the rows");
    window
        .click("source node")
        .click("More settings")
        .scroll_to("Read only what is new")
        .click("Read only what is new");
    window
        .sees("No run has read anything yet")
        .click("Run")
        .click("Close")
        .sees("1 file read before, 0 files new")
        .lacks("first row");
    window.scroll_to("Preview everything").click("Preview everything").sees("first row").click("Run").click("Close");
    assert_eq!(project.read("out.csv"), "name\nfirst row\n");
    window.click("Preview everything").click("Start over…").click_in_dialog("Start over").click("Run");
    assert_eq!(project.read("out.csv"), "name\nfirst row\nfirst row\n");
}

#[test]
fn more_settings_opens_for_each_node_that_uses_one() {
    let project = Project::new();
    let mut other = source("in.csv");
    other["name"] = "other".into();
    other["encoding"] = "windows-1252".into();
    project.write("in.csv", "name\nAnn\n").flow(&[source("in.csv"), other]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("source node").lacks("Encoding");
    window.click("other node").sees("Encoding");
    window.click("source node").lacks("Encoding");
}
