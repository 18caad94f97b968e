//! The dialog of "Flatten everything", and the tables that its flows write.

use egui::{Key, Modifiers};
use serde_json::json;

use super::driver::Window;
use crate::project::{FLOW, Project};

const EXPORT: &str = r#"{"count":2,"orders":[
    {"id":7,"customer":{"id":1,"address":{"city":"Oslo"}},"tags":["a","b"],"notes":[],
     "lines":[{"id":1,"sku":"A","taxes":[{"rate":5},{"rate":6}]},{"id":2,"sku":"B","taxes":[]}]},
    {"id":9,"customer":{"id":1,"address":{"city":"Bern"}},"tags":[null],"notes":[],
     "lines":[{"id":1,"sku":"A","taxes":[{"rate":7}]}]}]}"#;

fn dialog_for(file: &str, content: &str) -> (Project, Window) {
    let project = Project::new();
    project.write(file, content);
    let mut window = Window::open(&project, Some(file));
    window.click("Flatten everything…");
    (project, window)
}

fn export_dialog() -> (Project, Window) {
    let project = Project::new();
    project.write("export.json", EXPORT);
    let mut window = Window::open(&project, Some("export.json"));
    window.click("Read the rows in orders").click("Flatten everything…");
    (project, window)
}

/// Each file of a folder, as its name on a line and then its content.
fn files(project: &Project, folder: &str) -> String {
    let mut names = project.list(folder);
    names.sort();
    names.iter().map(|name| format!("{name}\n{}", project.read(&format!("{folder}/{name}")))).collect()
}

fn with_defaults(file: &str, content: &str, folder: &str) -> String {
    let (project, mut window) = dialog_for(file, content);
    window.press(Modifiers::NONE, Key::Enter).sees("Done in");
    files(&project, folder)
}

/// Reads a sheet or a table back as CSV.
fn read_back(project: &Project, mut source: serde_json::Value) -> String {
    source["kind"] = "source".into();
    project.flow(&[source, crate::project::sink("back.csv")]).run().ok();
    project.read("back.csv")
}

#[test]
fn an_api_export_becomes_one_workbook_in_six_gestures() {
    let project = Project::new();
    project.write("export.json", EXPORT);
    let mut window = Window::open(&project, None);
    window.press(Modifiers::COMMAND, Key::I).click("export.json").click("Read the rows in orders");
    window.click("Flatten everything…").sees("4 of 5 tables").click("One workbook").click("Create and run");
    let sheet = |name: &str| read_back(&project, json!({ "path": "out/orders.xlsx", "sheet": name }));
    assert_eq!(sheet("orders"), "order_id,customer_id,customer_city\n7,1,Oslo\n9,1,Bern\n");
    assert_eq!(sheet("lines"), "order_id,line_id,sku\n7,1,A\n7,2,B\n9,1,A\n");
    assert_eq!(sheet("taxes"), "order_id,line_id,tax_position,rate\n7,1,1,5\n7,1,2,6\n9,1,1,7\n");
    assert_eq!(sheet("tags"), "order_id,tag_position,tag\n7,1,a\n7,2,b\n9,1,\n");
    assert_eq!(window.click("Close").click("Undo").flow().nodes.len(), 1);
}

#[test]
fn a_later_file_that_repeats_or_lacks_an_id_stops_the_run() {
    let (project, mut window) = export_dialog();
    window.click("Create").press(Modifiers::COMMAND, Key::S).replace("Path", FLOW).click("Save");
    assert!(project.list("out").is_empty());
    for (old, new, message) in [
        (r#""id":9"#, r#""id":7"#, "the key of orders is repeated"),
        (r#""id":9"#, r#""id":null"#, "the key of orders is missing"),
        (r#""id":2"#, r#""id":1"#, "the key of lines is repeated"),
    ] {
        project.write("export.json", EXPORT.replace(old, new)).run().fails(1, message);
    }
    project.write("export.json", EXPORT).run().ok();
    assert_eq!(project.list("out/orders").len(), 4);
}

#[test]
fn what_only_a_later_file_has_is_written_or_stops_the_run() {
    let (project, mut window) = export_dialog();
    window.click("Create").press(Modifiers::COMMAND, Key::S).replace("Path", FLOW).click("Save");
    let later = EXPORT
        .replace(r#""id":9"#, r#""id":9,"gifts":["pen"]"#)
        .replace(r#""Bern""#, r#""Bern","zip":"3001""#)
        .replace(r#""sku":"B""#, r#""sku":"B","order_id":70"#);
    project.write("export.json", later).run().ok();
    let orders =
        "order_id,customer_id,customer_city,gifts,customer_address_zip\n7,1,Oslo,,\n9,1,Bern,\"[\"\"pen\"\"]\",3001\n";
    assert_eq!(project.read("out/orders/orders.csv"), orders);
    assert_eq!(project.read("out/orders/lines.csv"), "order_id,line_id,sku,order_id_2\n7,1,A,\n7,2,B,70\n9,1,A,\n");
    project.write("export.json", EXPORT.replace(r#""notes":[],"#, "")).run().ok();
    let with_notes = EXPORT.replace(r#""notes":[]"#, r#""notes":["late"]"#);
    project.write("export.json", with_notes).run().fails(1, "orders.notes[] now has rows");
}

#[test]
fn a_new_field_of_a_table_that_held_only_keys_goes_to_the_tables_inside_it() {
    let (project, mut window) = dialog_for("shops.json", r#"[{"id":1,"sales":[{"n":5}]},{"id":2,"sales":[{"n":6}]}]"#);
    window.click("Create").press(Modifiers::COMMAND, Key::S).replace("Path", FLOW).click("Save");
    project.write("shops.json", r#"[{"id":1,"town":"Hull","sales":[{"n":5}]}]"#).run().ok();
    assert_eq!(files(&project, "out/shops"), "sales.csv\nshop_id,sale_position,n,shop_town\n1,1,5,Hull\n");
    for childless in [r#"{"id":2,"town":"York","sales":[]}"#, r#"{"id":2}"#] {
        let later = format!(r#"[{{"id":1,"sales":[{{"n":5}}]}},{childless}]"#);
        project.write("shops.json", later).run().fails(1, "a row of shops has no rows inside it");
    }
}

#[test]
fn tables_keys_names_and_the_format_can_be_chosen() {
    let (project, mut window) = export_dialog();
    window.click("Write tags").click("Write lines").click("Key of orders").click("Row number");
    window.click("Key of lines").click("sku").replace("Name of orders.lines[].taxes[]", "Orders");
    window.sees("two tables named").press(Modifiers::NONE, Key::Enter).sees("two tables named");
    window.replace("Name of orders.lines[].taxes[]", "vat").replace("Destination", "tables").click("JSONL");
    window.click("Create and run");
    assert_eq!(
        files(&project, "tables"),
        r#"orders.jsonl
{"order_row":1,"id":7,"customer_id":1,"customer_city":"Oslo"}
{"order_row":2,"id":9,"customer_id":1,"customer_city":"Bern"}
vat.jsonl
{"order_row":1,"line_sku":"A","vat_position":1,"rate":5}
{"order_row":1,"line_sku":"A","vat_position":2,"rate":6}
{"order_row":2,"line_sku":"A","vat_position":1,"rate":7}
"#
    );
}

#[test]
fn a_new_sqlite_file_can_be_written_again_and_an_existing_one_is_left_alone() {
    let (project, mut window) = export_dialog();
    window.click("One SQLite file").click("Create and run").click("Close").click("Run").sees("Done in");
    let lines = read_back(&project, json!({ "path": "out/orders.sqlite", "table": "lines" }));
    assert_eq!(lines, "order_id,line_id,sku\n7,1,A\n7,2,B\n9,1,A\n");
    window.click("Close").click("Undo").click("Flatten everything…").click("One SQLite file");
    window.sees("out/orders_2.sqlite").replace("Destination", "out/orders.sqlite").click("Create and run");
    window.sees("nothing was written").click("Close").click("Undo").click("Flatten everything…");
    window.click("One SQLite file").replace("Destination", "out/orders.sqlite");
    window.click("Replace the rows of tables that exist").click("Create and run").sees("Done in");
}

#[test]
fn the_sinks_of_a_database_share_one_secret() {
    let (_project, mut window) = export_dialog();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("postgres://ada:hunter2@{}/shop", server.local_addr().unwrap());
    window.click("A database").sees("Name a database").replace("Destination", &address).click("Create");
    let flow = window.flow();
    assert_eq!(flow.parameters.len(), 1);
    assert!(!flow.to_text().contains("hunter2"));
    let tables: Vec<_> = flow.nodes.iter().filter_map(|node| node.settings.get("table")?.as_str()).collect();
    assert_eq!(tables, ["orders", "tags", "lines", "taxes"]);
}

#[test]
fn an_id_that_repeats_far_down_a_file_is_not_the_key() {
    let line = |id: usize| format!("{{\"id\":{id},\"padding\":\"{}\",\"tags\":[{id}]}}\n", "x".repeat(200));
    let content: String = (1..=15_000).chain([3]).map(line).collect();
    let (project, mut window) = dialog_for("events.jsonl", &content);
    window.sees("15,001 rows").click("Key of events").sees("id is repeated").click("Row number");
    window.click("Create and run");
    assert!(project.read("out/events/tags.csv").ends_with("15000,1,15000\n15001,1,3\n"));
}

#[test]
fn an_invoice_in_xml_gets_names_that_say_what_they_hold() {
    let party = |role: &str, street: &str| {
        format!(
            "<cac:Accounting{role}Party><cac:Party><cac:PostalAddress><cbc:StreetName>{street}</cbc:StreetName>\
             </cac:PostalAddress></cac:Party></cac:Accounting{role}Party>"
        )
    };
    let line = |id: u32| {
        format!(
            r#"<cac:InvoiceLine><cbc:ID>{id}</cbc:ID><cbc:InvoicedQuantity unitCode="EA">{id}0</cbc:InvoicedQuantity>
            <cac:Price><cbc:PriceAmount currencyID="EUR">{id}5</cbc:PriceAmount></cac:Price></cac:InvoiceLine>"#
        )
    };
    let invoice = format!(
        r#"<Invoice xmlns="urn:i" xmlns:cac="urn:a" xmlns:cbc="urn:b" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
        xsi:schemaLocation="i.xsd"><cbc:ID>A-1</cbc:ID>{}{}{}{}</Invoice>"#,
        party("Supplier", "Mill Lane"),
        party("Customer", "High Street"),
        line(1),
        line(2)
    );
    assert_eq!(
        with_defaults("in.xml", &invoice, "out/invoice"),
        "invoice.csv\ninvoice_id,supplier_street_name,customer_street_name,schema_location\nA-1,Mill Lane,High Street,i.xsd\n\
         invoice_line.csv\ninvoice_id,invoice_line_id,invoiced_quantity_unit_code,invoiced_quantity,price_amount_currency_id,price_amount\n\
         A-1,1,EA,10,EUR,15\nA-1,2,EA,20,EUR,25\n"
    );
}

#[test]
fn a_mongo_export_links_by_its_object_id_and_skips_tables_of_keys_alone() {
    let export = r#"{"_id":{"$oid":"5a"},"founded":{"$date":{"$numberLong":"12"}},"image":{"available_sizes":[[[1,2],[3]]]},"history":["x"]}
{"_id":{"$oid":"5b"},"image":{"available_sizes":[[[4]]]}}"#;
    assert_eq!(
        with_defaults("companies.jsonl", export, "out/companies"),
        "available_sizes.csv\ncompany_id,available_sizes_list_position,available_sizes_lists_2_position,available_size_position,available_size\n\
         5a,1,1,1,1\n5a,1,1,2,2\n5a,1,2,1,3\n5b,1,1,1,4\n\
         companies.csv\ncompany_id,founded\n5a,12\n5b,\n\
         companies_history.csv\ncompany_id,companies_history_position,companies_history\n5a,1,x\n"
    );
}

#[test]
fn a_table_of_keys_stays_if_a_row_has_no_children() {
    assert_eq!(
        with_defaults("grids.jsonl", r#"{"id":1,"cells":[[],[5]]}"#, "out/grids"),
        "cells.csv\ngrid_id,cells_list_position,cell_position,cell\n1,2,1,5\n\
         cells_lists.csv\ngrid_id,cells_list_position\n1,1\n1,2\n"
    );
}

#[test]
fn objects_keyed_by_id_become_rows() {
    let users = r#"{"u1":{"name":"Ada","carts":{"c1":{"total":5},"c2":{"total":6}}},"u2":{"name":"Bo","carts":{"c3":{"total":7}}}}"#;
    let expected =
        "carts.csv\nuser_key,cart_key,total\nu1,c1,5\nu1,c2,6\nu2,c3,7\nusers.csv\nuser_key,name\nu1,Ada\nu2,Bo\n";
    assert_eq!(with_defaults("users.json", users, "out/users"), expected);
    assert_eq!(
        with_defaults("shop.json", &format!(r#"{{"id":"s","users":{users}}}"#), "out/shop"),
        "carts.csv\nshop_id,user_key,cart_key,total\ns,u1,c1,5\ns,u1,c2,6\ns,u2,c3,7\n\
         users.csv\nshop_id,user_key,name\ns,u1,Ada\ns,u2,Bo\n"
    );
}

#[test]
fn names_that_are_long_or_alike_stay_distinct() {
    let (project, mut window) = dialog_for(
        "posts.jsonl",
        r#"{"id":1,"_id":"a","post_id":5,"Name":"N","name":"n","billing":{"home":{"city":"Oslo"},"work":{"city":"Bern"}},
        "extraordinarily_long_first_list_of_measurements":[1],"extraordinarily_long_other_list_of_measurements":[2]}"#
            .replace('\n', "")
            .as_str(),
    );
    window.click("One workbook").click("Create and run");
    let sheet = |name: &str| read_back(&project, json!({ "path": "out/posts.xlsx", "sheet": name }));
    assert_eq!(
        sheet("posts"),
        "post_id,_id,post_id_2,Name,name_2,billing_home_city,billing_work_city\n1,a,5,N,n,Oslo,Bern\n"
    );
    assert!(sheet("long_first_list_of_measurements").ends_with("\n1,1,1\n"));
    assert!(sheet("long_other_list_of_measurements").ends_with("\n1,1,2\n"));
}

#[test]
fn odd_shapes_and_names_lose_no_value() {
    let content = r#"{"a}b":1,"null":true,"mixed":[1,{"x":2}],"blank":{},"it's":[{"":3,"%":4,"row":[5]}],"odd_row":"r"}
{"a}b":2}"#;
    assert_eq!(
        with_defaults("odd.jsonl", content, "out/odd"),
        "it_s.csv\nodd_row,it_s_position,it_s,%\n1,1,3,4\n\
         it_s_row.csv\nodd_row,it_s_position,it_s_row_position,it_s_row\n1,1,1,5\n\
         mixed.csv\nodd_row,mixed_position,mixed\n1,1,1\n1,2,\"{\"\"x\"\":2}\"\n\
         odd.csv\nodd_row,a}b,null,blank,odd_row_2\n1,1,true,{},r\n2,2,,,\n"
    );
}

#[test]
fn a_source_that_cannot_be_read_says_why_in_the_dialog() {
    let project = Project::new();
    project.flow(&[crate::project::source("gone.json")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("source node").click("Flow").click("Flatten everything…").sees("one for each list");
    window.lacks("Create and run").lacks("Reading all the rows").press(Modifiers::NONE, Key::Enter).click("Cancel");
    assert_eq!(window.flow().nodes.len(), 1);
}
