//! The navigator and the range picker.

use std::io::Write;

use egui::{Key, Modifiers};
use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project, sink};
use crate::sheets::{add_sheet, project_with};

const NAVIGATOR: &str = "Choose what to read";

fn add_months(book: &mut Workbook, months: &[&str]) {
    add_sheet(book, "Cover", &[&["Sales report for the year"], &["Prepared by the finance team"]]);
    for (index, month) in months.iter().enumerate() {
        let [east, west] = [1, 2].map(|row| (index * 10 + row).to_string());
        add_sheet(book, month, &[&["Sales by region"], &[], &["Region", "Amount"], &["East", &east], &["West", &west]]);
    }
}

fn with_archive(members: &[(&str, &str)]) -> Project {
    let project = Project::new();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(project.path("in.zip")).unwrap());
    for (name, content) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    project
}

/// The rows of one of the window's nodes as CSV, from a run on the command line.
#[track_caller]
pub fn rows(project: &Project, window: &Window, node: &str) -> String {
    project.write(FLOW, window.flow().to_text());
    project.call(&["preview", FLOW, node, "--rows", "all", "--format", "csv"]).ok().out
}

pub fn setting(window: &Window, node: &str, key: &str) -> Value {
    window.flow().node(node).unwrap().settings.get(key).cloned().unwrap_or_default()
}

#[test]
fn like_sheets_behind_a_cover_are_stacked_in_one_click_which_one_undo_takes_back() {
    let project = project_with(|book| {
        add_months(book, &["Jan", "Feb", "Mar"]);
        add_sheet(book, "Staff", &[&["name", "age"], &["Ada", "36"]]);
    });
    let mut window = Window::open(&project, None);
    window
        .drop_file("in.xlsx")
        .sees("Cover: Looks like a cover sheet")
        .sees("3 sheets ticked, 6 rows.")
        .sees("Amount 2: 2");
    window.click("Staff: 1 row, 2 columns").sees("name 1: Ada").click("Stack 3 sheets").lacks(NAVIGATOR).sees("6 rows");
    assert_eq!(rows(&project, &window, "in"), "Region,Amount\nEast,1\nWest,2\nEast,11\nWest,12\nEast,21\nWest,22\n");

    window
        .click("Choose sheets…")
        .click("Tick Feb")
        .click("Add a column with each row's sheet")
        .click("Stack 2 sheets");
    assert_eq!(
        rows(&project, &window, "in"),
        "Region,Amount,Sheet\nEast,1,Jan\nWest,2,Jan\nEast,21,Mar\nWest,22,Mar\n"
    );
    window.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(setting(&window, "in", "sheet"), json!(["Jan", "Feb", "Mar"]));
    assert_eq!(setting(&window, "in", "sheet_column"), Value::Null);

    window.click("Choose sheets…").click("Tick Staff").sees("The columns differ: Jan lacks name, age.").click("Cancel");
    window.click("Clear: Sheet");
    assert_eq!(rows(&project, &window, "in"), "Region,Amount\nEast,1\nWest,2\n");
}

#[test]
fn a_stack_can_include_the_sheets_of_later_months() {
    let project = project_with(|book| add_months(book, &["Jan", "Feb"]));
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.click("Include sheets that are added later").click("Stack 2 sheets");
    let mut longer = Workbook::new();
    add_months(&mut longer, &["Jan", "Feb", "Mar"]);
    longer.save(project.path("in.xlsx")).unwrap();
    assert!(rows(&project, &window, "in").ends_with("West,12\nEast,21\nWest,22\n"));
}

#[test]
fn unlike_sheets_become_a_source_each_by_keyboard() {
    let project = project_with(|book| {
        add_sheet(book, "Orders", &[&["order", "total"], &["1", "9.5"]]);
        add_sheet(book, "Our staff", &[&["name", "age"], &["Ada", "36"]]);
    });
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.sees("Read Orders").press(Modifiers::NONE, Key::ArrowDown).press(Modifiers::NONE, Key::Space);
    window.sees("Make 2 sources").press(Modifiers::NONE, Key::Enter);
    assert_eq!(rows(&project, &window, "Orders"), "order,total\n1,9.5\n");
    assert_eq!(rows(&project, &window, "Our_staff"), "name,age\nAda,36\n");
}

#[test]
fn a_file_with_one_part_or_an_obvious_one_opens_without_a_dialog() {
    let project = project_with(|book| {
        add_sheet(book, "Sheet1", &[&["name", "age"], &["Ada", "36"]]);
        add_sheet(book, "Sheet2", &[]);
        add_sheet(book, "Lookup", &[&["code", "value"], &["a", "1"]]).set_hidden(true);
    });
    std::fs::copy(
        with_archive(&[("a.csv", "k\n1\n"), ("README.txt", "Hello")]).path("in.zip"),
        project.path("one.zip"),
    )
    .unwrap();
    project.write("api.json", r#"{"meta": {"notes": [{"a": 1}]}, "links": [{"rel": "self"}], "data": [{"id": 1}]}"#);
    project.write("donut.json", r#"{"id": 1, "batters": [{"id": 1}, {"id": 2}], "toppings": [{"id": 3}, {"id": 4}]}"#);
    project.write("lines.jsonl", "{\"a\": [{\"x\": 1}], \"b\": [{\"y\": 1}]}\n".repeat(2));
    let mut window = Window::open(&project, None);
    for file in ["in.xlsx", "one.zip", "api.json", "donut.json", "lines.jsonl"] {
        window.drop_file(file).lacks(NAVIGATOR);
    }
    assert_eq!(window.flow().nodes.len(), 5);
}

#[test]
fn an_archives_members_are_stacked_or_read_one_by_one() {
    let members = [
        ("2024/a[1].csv", "k,v\na,1\n"),
        ("2024/a1.csv", "k,v\nb,2\nc,3\n"),
        ("b.csv", "k,v\nd,4\n"),
        ("shops.json", r#"[{"shop": "Oslo"}]"#),
        ("README", "Some words"),
    ];
    let project = with_archive(&members);
    let mut window = Window::open(&project, Some("in.zip"));
    window.sees("2024/a1.csv: 2 rows, 2 columns").sees("README: Not a data file").sees("3 files ticked, 4 rows.");
    window.click("Tick 2024/a1.csv").click("Add a column with each row's file").click("Stack 2 files");
    assert_eq!(rows(&project, &window, "in"), "k,v,File\na,1,in.zip/2024/a[1].csv\nd,4,in.zip/b.csv\n");
    window.sees("in.zip/2024/a1.csv was not read").sees("Delimiter").lacks("Pick on the cells");

    window.click("Choose files…").click("Tick 2024/a[1].csv").click("Tick shops.json");
    window.sees("Files of different formats cannot be stacked.").click("Make 2 sources").lacks("was not read");
    assert_eq!(rows(&project, &window, "b"), "k,v,File\nd,4,in.zip/b.csv\n");
    assert_eq!(rows(&project, &window, "shops"), "shop,File\nOslo,in.zip/shops.json\n");

    let naming = |path: &str| [json!({ "kind": "source", "path": path, "members": ["c.csv"] }), sink("out.csv")];
    project.flow(&naming("in.zip")).run().fails(1, "in.zip has no file \"c.csv\"");
    project.write("c.csv", "k\n1\n").flow(&naming("c.csv")).run().fails(1, "only a path that ends at a zip archive");
}

#[test]
fn a_documents_lists_become_a_source_each() {
    let project = Project::new();
    project.write(
        "db.json",
        r#"{"links": [{"rel": "self"}], "shop": {"users": [{"id": 1}, {"id": 2}]}, "posts": [{"by": 2}]}"#,
    );
    project.write(
        "db.xml",
        "<db><a><n>1</n></a><a><n>2</n></a><bs><b><m>3</m></b><b><m>4</m></b><b><m>5</m></b></bs></db>",
    );
    let mut window = Window::open(&project, Some("db.json"));
    window.sees("shop.users: 2 rows, 1 column").sees("links: Metadata").click("Make 2 sources");
    assert_eq!(rows(&project, &window, "users"), "id\n1\n2\n");
    assert_eq!(rows(&project, &window, "posts"), "by\n2\n");

    window.drop_file("db.xml").sees("db.bs.b: 3 rows").click("Keep the whole document");
    assert_eq!(setting(&window, "db", "records"), Value::Null);
    window.click("Choose lists…").click("Tick db.a").click("Read db.bs.b");
    assert_eq!(rows(&project, &window, "db"), "m\n3\n4\n5\n");
}

fn with_two_tables(second: &[&[&str]]) -> Workbook {
    let first: [&[&str]; 6] =
        [&["name", "age"], &["Ada", "36"], &["Bo", "41"], &["Cy", "29"], &[], &["", "item", "price", "remark"]];
    let mut book = Workbook::new();
    add_sheet(&mut book, "Data", &[&first, second].concat());
    book
}

#[test]
fn a_range_is_dragged_on_the_cells_and_goes_on_to_the_last_row() {
    let project = Project::new();
    let items: [&[&str]; 3] = [&["", "tea", "2", "old"], &["", "jam", "3", "new"], &["", "oil", "4", "new"]];
    with_two_tables(&items[..2]).save(project.path("in.xlsx")).unwrap();
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.click("Pick on the cells…").drag("B 3: 41", "A 1: name").sees("2 rows, 2 columns: name, age");
    window.click("Use this range");
    assert_eq!(setting(&window, "in", "range"), "A1:B3");
    assert_eq!(rows(&project, &window, "in"), "name,age\nAda,36\nBo,41\n");

    window.click("Pick on the cells…").click("B 6: item").hold(Modifiers::SHIFT).click("C 8: 3").hold(Modifiers::NONE);
    window.sees("2 rows, 2 columns: item, price").click("Use this range");
    assert_eq!(setting(&window, "in", "range"), "B6:C");
    with_two_tables(&items).save(project.path("in.xlsx")).unwrap();
    assert_eq!(rows(&project, &window, "in"), "item,price\ntea,2\njam,3\noil,4\n");

    window.click("Pick on the cells…").click("To the last row").click("Use this range");
    assert_eq!(setting(&window, "in", "range"), "B6:C9");
    window.click("Pick on the cells…").replace("Picked range", "9B").sees("is not a range of cells").click("Cancel");
    assert_eq!(setting(&window, "in", "range"), "B6:C9");
}

#[test]
fn a_range_is_shown_on_every_stacked_sheet() {
    let project = project_with(|book| add_months(book, &["Jan", "Feb"]));
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.click("Stack 2 sheets").click("Pick on the cells…").sees("the table that was detected, A3:B5");
    window.click("Sheet in view").click("Feb").drag("B 3: Amount", "B 4: 11").sees("2 rows, 1 column: Amount");
    window.click("To the last row").sees("4 rows, 1 column: Amount").click("Use this range");
    assert_eq!(rows(&project, &window, "in"), "Amount\n1\n2\n11\n12\n");
}

#[test]
fn a_sheet_with_a_problem_further_down_is_still_stacked_with_its_like() {
    let project = project_with(|book| {
        add_months(book, &["Jan", "Feb"]);
        let top: [&[&str]; 5] = [&["Region", "Amount"], &["East", "21"], &["West", "22"], &["North", "23"], &[]];
        add_sheet(book, "Mar", &[&top[..], &[&["name", "age"], &["Ada", "36"], &["Bo", "41"]]].concat());
    });
    let mut window = Window::open(&project, Some("in.xlsx"));
    window.click("Mar: Cannot be read as it is").sees("Amount 1: 21").click("Stack 3 sheets");
    assert_eq!(setting(&window, "in", "sheet"), json!(["Jan", "Feb", "Mar"]));
}
