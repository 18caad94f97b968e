//! The dialog that nests rows, and the buttons that choose a sink's format.

use egui::{Key, Modifiers};
use serde_json::{Value, json};

use super::driver::Window;
use crate::project::{FLOW, Project, sink, source};

const LINES: &str = "Order ID,customer_id,customer_city,Product,Unit price\n\
    1,c1,Oslo,Pen,2\n1,c1,Oslo,Ink,\n2,c2,Bern,Pen,2\n3,c1,Oslo,Pad,4\n";

fn with_lines(content: &str) -> Project {
    let project = Project::new();
    project.write("sales.csv", content);
    project
}

fn search_for_nest(window: &mut Window) -> &mut Window {
    window.press(Modifiers::NONE, Key::A).type_text("nest").press(Modifiers::NONE, Key::Enter)
}

fn written(project: &Project, window: &mut Window) -> Value {
    window.click("Add Sink").click("Run");
    serde_json::from_str(&project.read("out/sales.json")).unwrap()
}

#[test]
fn order_lines_become_nested_json_in_eight_gestures() {
    let project = with_lines(LINES);
    let mut window = Window::open(&project, None);
    window.press(Modifiers::COMMAND, Key::I).click("sales.csv");
    search_for_nest(&mut window).sees("3 records from 4 rows").sees("\"Product\": \"Ink\"");
    window.press(Modifiers::NONE, Key::Enter);
    let order = |id: u32, customer: &str, city: &str, lines: Value| json!({ "Order ID": id, "customer_id": customer, "customer_city": city, "lines": lines });
    let line = |product: &str, price: Option<u32>| json!({ "Product": product, "Unit price": price });
    assert_eq!(
        written(&project, &mut window),
        json!([
            order(1, "c1", "Oslo", json!([line("Pen", Some(2)), line("Ink", None)])),
            order(2, "c2", "Bern", json!([line("Pen", Some(2))])),
            order(3, "c1", "Oslo", json!([line("Pad", Some(4))])),
        ])
    );
}

#[test]
fn order_lines_become_xml_with_valid_and_singular_names() {
    let project = with_lines("Order ID,Product,Price (€)\n1,Pen,2\n1,Ink,3\n2,Pad,4\n");
    let mut window = Window::open(&project, Some("sales.csv"));
    search_for_nest(&mut window).click("Nest").click("Add Sink").click("Write XML").click("Run").click("Close");
    let xml: String = project.read("out/sales.xml").lines().map(str::trim).collect();
    let line =
        |product: &str, price: u32| format!("<line><Product>{product}</Product><Price_€>{price}</Price_€></line>");
    let orders = format!(
        "<order><Order_ID>1</Order_ID><lines>{}{}</lines></order><order><Order_ID>2</Order_ID><lines>{}</lines></order></orders>",
        line("Pen", 2),
        line("Ink", 3),
        line("Pad", 4)
    );
    assert!(xml.ends_with(&orders), "{xml}");

    // The settings for XML go with the format, and a file that exists is not chosen.
    project.write("out/sales.jsonl", "mine");
    let flow = window.click("Write JSONL").flow();
    assert_eq!(json!(flow.nodes[2].settings), json!({ "path": "out/sales_2.jsonl" }));
}

#[test]
fn a_second_level_is_proposed_and_columns_can_be_moved() {
    let project = with_lines(LINES);
    let mut window = Window::open(&project, Some("sales.csv"));
    search_for_nest(&mut window).click("Add a level").sees("2 records from 4 rows");
    window.replace("Name of array 2", "goods").click("Put customer_city in orders").click("Nest");
    assert_eq!(
        written(&project, &mut window)[0],
        json!({ "customer_id": "c1", "orders": [
            { "Order ID": 1, "customer_city": "Oslo",
              "goods": [{ "Product": "Pen", "Unit price": 2 }, { "Product": "Ink", "Unit price": null }] },
            { "Order ID": 3, "customer_city": "Oslo", "goods": [{ "Product": "Pad", "Unit price": 4 }] },
        ]})
    );
    assert_eq!(window.click("Close").click("Undo").click("Undo").flow().nodes.len(), 1);
}

#[test]
fn a_column_that_differs_far_down_goes_in_the_array_and_is_never_lost() {
    let rows: String = (0..30_000).map(|row| format!("{},open,{row}\n", row / 2)).collect();
    let project = with_lines(&format!("order_no,status,qty\n{rows}14999,late,0\n"));
    let mut window = Window::open(&project, Some("sales.csv"));
    search_for_nest(&mut window).sees("15,000 records from 30,001 rows").lacks("differs within");
    window.click("Put status in Record").sees("\"status\" differs within one \"order_no\"").sees("15,001 records");
    window.click("Nest");
    let records = written(&project, &mut window);
    assert_eq!(records[15_000], json!({ "order_no": 14_999, "status": "late", "lines": [{ "qty": 0 }] }));
}

#[test]
fn selected_columns_become_an_object_on_the_way_to_every_consumer() {
    let project = with_lines(LINES);
    project.flow(&[source("sales.csv"), json!({ "kind": "filter", "condition": "{Order ID} == 2" }), sink("a.jsonl")]);
    let mut window = Window::open(&project, Some(FLOW));
    window
        .click("source node")
        .hold(Modifiers::COMMAND)
        .click("Column customer_id")
        .click("Column customer_city")
        .hold(Modifiers::NONE);
    window.click("Next step for customer_city").click("Nest").click("Into an object…").sees("\"city\": \"Oslo\"");
    window.replace("Name of object 1", "Product").sees("is used twice").replace("Name of object 1", "customer");
    window.press(Modifiers::NONE, Key::Enter).click("Run");
    let expected = r#"{"Order ID":2,"customer":{"id":"c2","city":"Bern"},"Product":"Pen","Unit price":2}"#;
    assert_eq!(project.read("a.jsonl").trim(), expected);
}

#[test]
fn one_column_becomes_an_array_of_values_before_a_sink() {
    let project = with_lines("post,author_name,author_age,tag\na,Ada,36,x\nb,Bo,20,y\na,Ada,36,z\n");
    project.flow(&[source("sales.csv"), sink("a.jsonl")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("sink node").click("Next step for tag").click("Nest").click("Into an array…").click("Add an object");
    window.sees("Choose the columns that go in details").replace("Name of object 1", "author");
    window.click("Put author_name in author").click("Put author_age in author").click("Nest").click("Run");
    assert_eq!(
        project.read("a.jsonl"),
        r#"{"post":"a","author":{"name":"Ada","age":36},"tags":["x","z"]}
{"post":"b","author":{"name":"Bo","age":20},"tags":["y"]}
"#
    );
}

#[test]
fn another_key_places_the_columns_anew() {
    let project = with_lines(LINES);
    let mut window = Window::open(&project, Some("sales.csv"));
    search_for_nest(&mut window).click("Add a level").click("Remove the array orders").sees("3 records from 4 rows");
    window.click("Key of lines").click_nth("customer_city", 0).sees("2 records from 4 rows").click("Nest");
    assert_eq!(
        written(&project, &mut window)[1],
        json!({ "customer_id": "c2", "customer_city": "Bern", "items": [{ "Order ID": 2, "Product": "Pen", "Unit price": 2 }] })
    );
}

#[test]
fn nesting_from_the_records_id_takes_it_as_the_key() {
    let project = with_lines("order_id,day,product\n1,mon,Pen\n1,mon,Ink\n2,mon,Pen\n3,tue,Pad\n");
    let mut window = Window::open(&project, None);
    window.drop_file("sales.csv").right_click_nth("Next step for order_id", 0).click("Nest").click("Into an array…");
    window.sees("3 records from 4 rows").sees("\"order_id\": 1,\n  \"day\": \"mon\"");
}
