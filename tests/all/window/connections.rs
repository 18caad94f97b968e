//! APIs, databases and secrets in the designer.

use egui::{Key, Modifiers};
use serde_json::json;

use super::driver::Window;
use crate::project::{FLOW, Project, sink};
use crate::remote::servers::{Api, Daemon, json_reply, reply};

fn paged_api() -> Api {
    Api::start(|request, _| match request.line.as_str() {
        "GET /orders" => json_reply(json!({ "data": [{ "id": 1, "items": ["a", "b"] }], "next": "/2" })),
        _ => json_reply(json!({ "data": [{ "id": 2, "items": ["c"] }] })),
    })
}

fn enter(window: &mut Window, field: &str, text: &str) {
    window.replace(field, text).press(Modifiers::NONE, Key::Enter);
}

fn saved_anywhere(project: &Project, text: &str) -> bool {
    let files = glob::glob(project.path("**/*").to_str().unwrap()).unwrap().flatten();
    files.filter_map(|file| std::fs::read_to_string(file).ok()).any(|content| content.contains(text))
}

/// Gives the project, in which the flow is saved.
fn flatten_an_api_into(database: &str) -> Project {
    let project = Project::new();
    let api = paged_api();
    let mut window = Window::open(&project, None);
    window.click("Add Source").replace("File or address", &format!("{}/orders", api.url));
    assert!(api.lines().is_empty());
    window.press(Modifiers::NONE, Key::Enter);
    enter(&mut window, "Bearer token", "open-sesame");
    window.click("Read the rows in data");
    let fetched = api.lines().len();
    window.click("Flatten items").sees("2 in, 3 out");
    assert!(api.lines().len() == fetched && api.requests()[fetched - 1].head.contains("bearer open-sesame"));
    window.click("Add Sink");
    enter(&mut window, "File or address", database);
    window.replace("Table", "lines").click("Run").sees("3 rows written to lines in").click("Close");
    assert_eq!(api.lines().len(), fetched + 2);
    window.click("Test the connection").sees("Connected: 1 table");
    assert!(!saved_anywhere(&project, "sesame"));
    window.press(Modifiers::COMMAND, Key::S).click("Save");
    assert!(saved_anywhere(&project, "{$SOURCE_TOKEN}") && !saved_anywhere(&project, "sesame"));
    project
}

#[test]
fn a_paged_api_is_fetched_once_and_its_token_is_never_saved() {
    assert!(flatten_an_api_into("mill.sqlite").path("mill.sqlite").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paged_api_is_flattened_into_postgres_with_a_pasted_password() {
    let server = Daemon::postgres();
    let project = flatten_an_api_into(&server.database().replace("{$PASSWORD}", Daemon::PASSWORD));
    assert_eq!(server.sql("select * from lines"), "1|a\n1|b\n2|c");
    assert!(saved_anywhere(&project, "{$SINK_PASSWORD}") && !saved_anywhere(&project, Daemon::PASSWORD));
}

#[test]
fn a_flow_from_elsewhere_contacts_nothing_until_it_is_allowed() {
    let project = Project::new();
    let api = paged_api();
    let reading = json!({ "kind": "source", "path": format!("{}/orders", api.url), "token": "{$CARGO_PKG_NAME}" });
    let mut flow = crate::project::chained(&[reading, sink("out.csv")]);
    flow["parameters"] = json!({ "CARGO_PKG_NAME": { "type": "secret" } });
    let mut window = Window::open(project.write(FLOW, flow.to_string()), Some(FLOW));
    window.sees(&format!("{}, with the secret CARGO_PKG_NAME", api.url)).click("Not now");
    enter(&mut window, "File or address", &format!("{}/orders", api.url));
    window.click("Run").click("Not now");
    assert!(api.lines().is_empty());
    window.click("Allow…").click("Allow").sees("2 rows").click("Fetch again");
    assert!(api.lines().len() == 4 && api.requests()[0].head.contains("bearer flowmill"));
    drop(window);
    std::fs::remove_dir_all(project.path(".store/unsaved")).unwrap();
    Window::open(&project, Some(FLOW)).lacks("Allow this flow").sees("2 rows");
}

#[test]
fn a_button_pages_an_api_that_shows_a_sign_of_more() {
    let api = Api::start(|request, _| match request.query("pageToken") {
        None => json_reply(json!({ "files": [{ "id": 1 }, { "id": 2 }], "nextPageToken": "t" })),
        Some(_) => json_reply(json!({ "files": [{ "id": 3 }] })),
    });
    let project = Project::new();
    project.flow(&[json!({ "kind": "source", "path": api.url, "records": "files" })]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("Allow").sees("only one page").click("Send the cursor as pageToken").sees("3 rows");
}

#[test]
fn a_run_shows_that_it_waits_for_a_rate_limit_and_can_be_cancelled() {
    let api =
        Api::start(|_, count| if count == 0 { json_reply("[1]") } else { reply(429, "Retry-After: 600\r\n", "") });
    let project = Project::new();
    project.flow(&[json!({ "kind": "source", "path": api.url }), sink("out.csv")]);
    Window::open(&project, Some(FLOW)).click("Allow").sees("1 row");
    let mut window = Window::open_busy(&project, FLOW);
    window.waits_for("Waiting 10 min for the API's rate limit").click("Run");
    window
        .waits_for("Cancel")
        .waits_for("Waiting 10 min for the API's rate limit")
        .click("Cancel")
        .waits_for("cancelled");
    assert!(!project.path("out.csv").exists());
}
