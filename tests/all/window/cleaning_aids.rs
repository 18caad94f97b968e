//! What helps with cleaning: columns from examples, the findings and values of a profile, and dragging steps.

use egui::{Key, Modifiers};
use serde_json::{Value, json};

use super::cleaning::{choose, column, open, output, project_with};
use super::driver::Window;
use crate::project::Project;

#[test]
fn examples_give_a_column_and_a_late_row_that_is_not_covered_takes_another() {
    let mut emails: Vec<String> = (0..5_000).map(|number| format!("user{number}@host{number}.org")).collect();
    emails[0] = "ada@mill.org".into();
    emails[1] = "bo.li@pond.co.uk".into();
    emails.extend(["none".into(), "none".into()]);
    let project = project_with(column("email", json!(emails)), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "email", &["Column from examples…"]);
    window.type_text("mill.org").press(Modifiers::NONE, Key::Enter).type_text("pond.co.uk");
    window.sees("split(email, '@')[2]").sees("It does not cover 2 of 5,002 rows");
    window.click("Show the rows that are not covered").replace("Example for row 5,001", "unknown");
    window.sees("It covers all 5,002 rows").replace("Name of the new column", "email").sees("Another column has");
    window.replace("Name of the new column", "host").click("Add the column").sees("5,002 cells changed");
    let written = output(&mut window, &project);
    assert!(written.starts_with("email,host\nada@mill.org,mill.org\n"), "{written}");
    assert!(written.ends_with("user4999@host4999.org,host4999.org\nnone,unknown\nnone,unknown\n"));

    window.replace("Expression", "left(email, 2)");
    assert!(output(&mut window, &project).starts_with("email,host\nada@mill.org,ad\n"));
}

#[test]
fn examples_that_nothing_fits_say_so_and_add_nothing() {
    let project = project_with(column("land", json!(["Norway", "Peru", "Japan"])), Value::Null);
    let mut window = open(&project, "source");
    let before = window.flow();
    choose(&mut window, "land", &["Column from examples…"]);
    window.replace("Example for row 1", "Oslo").replace("Example for row 2", "Lima");
    window.sees("No expression gives all these examples").click("Add the column").click("Cancel");
    assert_eq!(window.flow(), before);
}

#[test]
fn a_profile_finds_values_and_spellings_that_come_after_thousands_of_others() {
    let mut values: Vec<String> = (0..12_000).map(|number| format!("item {number}")).collect();
    values.extend(["Delivered", "Delivered", "Deliverd", "a late one"].map(String::from));
    let project = project_with(column("a", json!(values)), Value::Null);
    let mut window = open(&project, "source");
    window.click("Column a").sees("Tick the value Delivered").click("Merge into Delivered").sees("1 cell changed");
    window.click("Step 1").replace("Find a value", "LATE").click("Tick the value a late one");
    window.replace("Find a value", "deliv").click("Tick the value Delivered").click("Keep the rows with these values");
    assert_eq!(output(&mut window, &project), "a\nDelivered\nDelivered\nDelivered\na late one\n");
}

#[test]
fn a_profile_offers_the_evident_steps_and_stays_open_as_they_are_taken() {
    let rows = json!([
        { "area": "East ", "amount": "$1,200.50" },
        { "area": null, "amount": "$7.00" },
        { "area": null, "amount": "$7.00" },
        { "area": "West", "amount": "$30.25" },
    ]);
    let project = project_with(rows, Value::Null);
    let mut window = open(&project, "source");
    window.click("Column area").click("Trim: Stray spaces in 1 cell").lacks("Stray spaces");
    window.click("Fill down: 2 of 4 cells are empty").click("Remove: 1 duplicate row in the table");
    window.click("Column amount").click("Convert: All are numbers: $1,200.50 → 1200.50");
    window.sees("4 in, 3 out, 6 cells changed");
    assert_eq!(output(&mut window, &project), "area,amount\nEast,1200.50\nEast,7.00\nWest,30.25\n");
}

#[test]
fn a_profile_converts_neither_codes_nor_dates_that_can_be_read_in_two_ways() {
    let project = project_with(
        json!([{ "zip": "0150", "day": "01/02/2024" }, { "zip": "5003", "day": "03/04/2024" }]),
        Value::Null,
    );
    let mut window = open(&project, "source");
    window.click("Column zip").sees("Tick the value 0150").lacks("are numbers");
    window.click("Column day").click("Change type…: These are dates that can be read in several ways");
    window.click("Change to Date, month first: 12/31/2024");
    assert_eq!(output(&mut window, &project), "zip,day\n0150,2024-01-02\n5003,2024-03-04\n");
}

#[test]
fn a_step_is_dragged_to_another_place_in_one_undo_step() {
    let steps = ["lower_case", "title_case", "upper_case"].map(|name| json!({ "do": name, "columns": ["a"] }));
    let project = project_with(column("a", json!(["oAk"])), json!(steps));
    let mut window = open(&project, "clean");
    window.drag("Step 1", "Step 3").sees("1. Change a to title case");
    assert_eq!(output(&mut window, &project), "a\noak\n");
    window.drag("Step 3", "Step 2");
    assert_eq!(output(&mut window, &project), "a\nOAK\n");
    assert_eq!(output(window.click("Undo"), &project), "a\noak\n");
}

#[test]
fn a_columns_menu_leads_to_its_spellings_and_the_profile_does_not_cover_the_column() {
    let project = Project::new();
    let wide = "a rather long text that fills a column";
    let rows = ["Shipped", "Shipped", "Shiped"].map(|status| format!("{wide},{wide},{wide},{status}\n"));
    project.write("orders.csv", format!("first,second,third,status\n{}", rows.concat()));
    let mut window = Window::open_sized(&project, Some("orders.csv"), [1280.0, 720.0]);
    let before = window.centre("Next step for status").x;
    window.click("Next step for status").click("Values and similar spellings").sees("Shiped → Shipped");
    window.comes_to_rest();
    let profile = window.centre("Similar spellings").x - 50.0;
    assert!(before > profile && window.centre("Next step for status").x < profile);
    window.click("Merge into Shipped").sees("1 cell changed");
}

#[test]
fn a_step_that_needs_a_text_takes_it_at_once_and_undoing_it_shows_the_rows_before() {
    let project = project_with(column("land", json!(["Norway", "Peru"])), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "land", &["Replace", "Part of the text…"]);
    window.type_text("way").sees("1 cell changed");
    window.click("Undo").click("Undo").lacks("Step 1").sees("Norway");
}

#[test]
fn the_click_that_closes_a_menu_does_nothing_else() {
    let project = project_with(column("land", json!([" Norway", "Peru"])), Value::Null);
    let mut window = open(&project, "source");
    choose(&mut window, "land", &["Trim spaces"]);
    let with_step = window.flow();
    window.click("Next step for land").sees("Change case").click("Remove step 1").lacks("Change case");
    assert_eq!(window.flow(), with_step);
    assert_ne!(window.click("Remove step 1").flow(), with_step);
}

#[test]
fn an_open_menu_of_the_bar_follows_the_pointer_and_escape_closes_only_that() {
    let project = project_with(column("land", json!(["Norway", "Peru"])), Value::Null);
    let mut window = open(&project, "source");
    let help = window.click("Column land").click("File").sees("New flow").centre("Help");
    window.event(egui::Event::PointerMoved(help)).sees("Keyboard shortcuts").lacks("New flow");
    window.press(Modifiers::NONE, Key::Escape).lacks("Keyboard shortcuts").sees("Most common values");
}
