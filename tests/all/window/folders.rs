//! Opening folders and several files, comparing a source's files, and the buttons that fix a stop.

use egui::Modifiers;
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project, sink, source};

const MAP_QTY: &str = "Read \"Qty\" as \"Quantity Ordered\"";

/// A folder in which April gains a column, and May renames one.
fn months() -> Project {
    let project = Project::new();
    project.write("monthly/1_feb.csv", "Item,Quantity Ordered\nnut,1\nnut,2\n");
    project.write("monthly/2_mar.csv", "Item,Quantity Ordered\npin,10\n");
    project.write("monthly/3_apr.csv", "Item,Quantity Ordered,Store\npin,100,Hull\n");
    project.write("monthly/4_may.csv", "Item,Qty\nbolt,1000\nbolt,2000\nnut,4000\n");
    project
}

fn totalled_months() -> Project {
    let project = months();
    let total = json!({ "kind": "aggregate", "columns": ["total = sum({Quantity Ordered})"] });
    project.flow(&[source("monthly"), total, sink("out/total.csv")]);
    project
}

fn settings(window: &Window) -> Vec<Value> {
    window.flow().nodes.iter().map(|node| Value::Object(node.settings.clone())).collect()
}

#[test]
fn a_renamed_column_is_mapped_from_the_report_in_two_gestures() {
    let project = totalled_months();
    let mut window = Window::open(&project, Some(FLOW));
    window.click("Run").sees("The run stopped");
    window.click_in_dialog(MAP_QTY).click("Run").sees("Done in");
    assert_eq!(project.read("out/total.csv"), "total\n7113\n");
}

#[test]
fn a_renamed_column_is_mapped_wherever_its_stop_is_shown() {
    let ways: [fn(&mut Window); 4] = [
        |window| _ = window.click_nth(MAP_QTY, 0),
        |window| _ = window.click("aggregate node").click(MAP_QTY),
        |window| _ = window.click("sink node").right_click_nth("source node", 0).click_in_dialog(MAP_QTY),
        |window| {
            window.click("Compare the 4 files…").click(&format!("4_may.csv: {MAP_QTY}"));
            window.lacks("Missing:").sees("1 differs from the others").click("Close");
        },
    ];
    for way in ways {
        let project = totalled_months();
        let mut window = Window::open(&project, Some(FLOW));
        way(&mut window);
        window.lacks("which the flow uses").click("Run").sees("Done in");
        assert_eq!(project.read("out/total.csv"), "total\n7113\n");
    }
}

#[test]
fn a_name_is_typed_and_removed_in_the_settings() {
    let project = months();
    project.flow(&[source("monthly"), sink("out/rows.csv")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("More settings").scroll_to("Add the name");
    window.replace("Name in a file", "qty").replace("Read as", "Quantity Ordered").click("Add the name").click("Run");
    assert!(project.read("out/rows.csv").ends_with("pin,100,Hull\nbolt,1000,\nbolt,2000,\nnut,4000,\n"));
    window.click("Close").click("Remove qty");
    assert_eq!(settings(&window)[0], json!({ "path": "monthly" }));
}

#[test]
fn the_files_are_listed_with_their_rows_and_differences() {
    let project = months();
    project.flow(&[source("monthly"), sink("out/rows.csv")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("Compare the 4 files…").sees("4 files with 7 rows. 2 differ from the others.");
    window.sees("Rows of 1_feb.csv: 2").sees("Rows of 4_may.csv: 3");
    window.sees("New: Store").sees("Missing: Quantity Ordered   New: Qty");
    window.click("Only those that differ").lacks("1_feb.csv").sees("3_apr.csv");
    window.replace("Find a file or a column", "qty").lacks("3_apr.csv").sees("4_may.csv");
    window.click("Add a file name column").click("Run");
    assert!(
        project.read("out/rows.csv").starts_with("Item,Quantity Ordered,Store,Qty,File\nnut,1,,,monthly/1_feb.csv\n")
    );
}

#[test]
fn a_broken_file_does_not_hide_the_others() {
    let project = Project::new();
    project
        .write("in/a.jsonl", "{\"n\":1} {\"n\":2}\n")
        .write("in/b.jsonl", "{\"n\":\n")
        .write("in/c.jsonl", "{\"n\":3}\n");
    let mut window = Window::open(&project, Some("in"));
    window
        .click("Compare the 3 files…")
        .sees("Rows of a.jsonl: 2")
        .sees("Rows of b.jsonl: ?")
        .sees("Rows of c.jsonl: 1");
}

#[test]
fn stacked_sheets_are_compared_like_files() {
    let project = Project::new();
    let mut book = rust_xlsxwriter::Workbook::new();
    for (name, column) in [("Jan", "Quantity Ordered"), ("Feb", "Qty")] {
        let sheet = book.add_worksheet().set_name(name).unwrap();
        sheet.write_row(0, 0, ["Item", column]).unwrap().write(1, 0, "nut").unwrap().write(1, 1, 4).unwrap();
    }
    book.save(project.path("in.xlsx")).unwrap();
    project.flow(&[json!({ "kind": "source", "path": "in.xlsx", "sheet": "*" }), sink("out/rows.csv")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("Compare the sheets…").sees("2 sheets with 2 rows").click(&format!("in.xlsx, sheet Feb: {MAP_QTY}"));
    window.sees("All have the same columns").click("Add a sheet name column").click("Run");
    assert_eq!(project.read("out/rows.csv"), "Item,Quantity Ordered,Sheet name\nnut,4,Jan\nnut,4,Feb\n");
}

#[test]
fn hundreds_of_files_are_counted_and_only_those_in_view_are_drawn() {
    let project = Project::new();
    for number in 0..600 {
        project.write(&format!("in/{number:03}.csv"), if number == 500 { "id,m\n1,2\n" } else { "id,n\n1,2\n3,4\n" });
    }
    let mut window = Window::open(&project, Some("in"));
    window.click("Compare the 600 files…").sees("600 files with 1,199 rows. 1 differs").lacks("500.csv");
    window.click("Only those that differ").sees("Rows of 500.csv: 1");
}

#[test]
fn a_folder_is_chosen_from_the_start_screen_or_for_a_source() {
    let project = months();
    project.write("other/a.csv", "n\n1\n2\n");
    let mut window = Window::open(&project, None);
    window.click("Add a folder…").click("monthly").click("Choose this folder").sees("7 rows");
    assert_eq!(settings(&window), [json!({ "path": "monthly" })]);
    window.click("Choose a folder…").click("other").click("Choose this folder").sees("2 rows");
    assert_eq!(settings(&window), [json!({ "path": "other" })]);
}

#[test]
fn ticked_files_become_one_source() {
    let project = months();
    let mut window = Window::open(&project, None);
    window.click("Add data files…").click("monthly").click("Tick 1_feb.csv").click("4_may.csv").click("Choose 2 files");
    window.sees("5 rows");
    assert_eq!(settings(&window), [json!({ "path": "{1_feb.csv,4_may.csv}" })]);
    window.click("Browse…").click("Tick 1_feb.csv").hold(Modifiers::SHIFT).click("3_apr.csv").hold(Modifiers::NONE);
    window.click("Choose 3 files").sees("4 rows");
    assert_eq!(settings(&window), [json!({ "path": "{1_feb.csv,2_mar.csv,3_apr.csv}" })]);
}

#[test]
fn unlike_files_become_a_source_each() {
    let project = Project::new();
    project
        .write("in/sales, jan.csv", "id,item,n\n1,nut,4\n")
        .write("in/sales, jun.csv", "id,item,n\n2,pin,5\n3,pin,6\n");
    project.write("in/staff.csv", "id,name\n1,Ada\n").write("in/towns.json", "[{\"id\":1,\"name\":\"Hull\"}]");
    let list = "{sales%2C jan.csv,sales%2C jun.csv}";

    let mut window = Window::open(&project, None);
    window.drop_files(&["in/towns.json", "in/sales, jun.csv", "in/staff.csv", "in/sales, jan.csv"]).sees("3 rows");
    assert_eq!(settings(&window), [list, "staff.csv", "towns.json"].map(|path| json!({ "path": path })));
    assert_eq!(window.flow().nodes[0].name, "sales");
    assert!(window.press(Modifiers::COMMAND, egui::Key::Z).flow().nodes.is_empty());

    project.write("in/villages.json", "[{\"id\":2,\"name\":\"Wye\"}]");
    let mut window = Window::open(&project, None);
    window.drop_file("in").click("in node").sees("Wye");
    assert_eq!(settings(&window)[2], json!({ "path": "in", "format": "json" }));
}

#[test]
fn a_misfit_in_a_step_and_a_name_in_xml_have_buttons_in_the_settings() {
    let project = Project::new();
    project.write("in.csv", "unit price\n2\nfree\n");
    let steps = json!([{ "do": "trim", "columns": ["unit price"] }, { "do": "change_type", "columns": ["unit price"], "to": "long" }]);
    project.flow(&[source("in.csv"), json!({ "kind": "clean", "steps": steps }), sink("out/a.xml")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("clean node").click_nth("Make such values null", 0).lacks("does not fit");
    assert_eq!(settings(&window)[1]["steps"][0], steps[0]);
    window.click("sink node").click_nth("Write _ for what XML does not allow in a name", 0).click("Run");
    let written = project.read("out/a.xml");
    assert!(written.contains("<unit_price>2</unit_price>") && !written.contains("free"), "{written}");
}

#[test]
fn a_hint_names_the_control_and_its_button_leads_there() {
    let project = Project::new();
    project.write("in.xml", b"<?xml version=\"1.0\" encoding=\"IBM850\"?><a><b>Z\xfcrich</b></a>");
    project.flow(&[source("in.xml"), sink("out/a.jsonl")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("sink node").click("Run").sees("Set “Encoding”").lacks("`encoding`");
    window.click_in_dialog("Edit “Encoding”").type_text("windows-1252").click("Run");
    assert!(project.read("out/a.jsonl").contains("Zürich"));
}

#[test]
fn a_summary_and_a_table_that_shares_only_an_id_are_not_stacked() {
    let project = Project::new();
    project.write("a.csv", "day,shop,item,total\n1,x,pen,2\n").write("b.csv", "Day,shop,item,sum\n2,y,ink,3\n");
    project.write("summary.csv", "shop,total\nx,2\n");
    project.write("towns.csv", "id,town\n1,Hull\n").write("users.csv", "id,name\n1,Ada\n");
    let mut window = Window::open(&project, None);
    window.drop_files(&["a.csv", "b.csv", "summary.csv", "towns.csv", "users.csv"]);
    let paths: Vec<_> = window.flow().nodes.iter().map(|node| node.settings["path"].clone()).collect();
    assert_eq!(paths, ["{a.csv,b.csv}", "summary.csv", "towns.csv", "users.csv"]);
}
