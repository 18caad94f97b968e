//! Selecting, adding up and copying cells.

use egui::{Key, Modifiers};

use super::driver::Window;
use crate::project::Project;

fn fruit() -> Project {
    let project = Project::new();
    project.write("in.csv", "name,n,kg\napple,11,0.25\npear,22,\nplum,33,1.5\n");
    project
}

/// More rows than the grid ever loads.
fn many_rows() -> Project {
    let project = Project::new();
    let rows: String = (1..=8000).map(|n| format!("row {n},{n}\n")).collect();
    project.write("in.csv", format!("name,n\n{rows}"));
    project
}

#[test]
fn a_drag_selects_cells_which_are_added_up_and_copied_with_or_without_headers() {
    let project = fruit();
    let mut window = Window::open(&project, Some("in.csv"));
    assert_eq!(window.drag("apple", "22").sees("4 cells, sum 33").copy(), "apple\t11\npear\t22");
    assert_eq!(window.hold(Modifiers::COMMAND | Modifiers::SHIFT).copy(), "name\tn\napple\t11\npear\t22");
    let quick = window.hold(Modifiers::NONE).copy_quickly(Modifiers::COMMAND | Modifiers::SHIFT);
    assert_eq!(quick, "name\tn\napple\t11\npear\t22");
    window.hold(Modifiers::NONE).drag("33", "0.25").sees("6 cells, 1 null, sum 67.75");
}

#[test]
fn arrows_move_and_extend_the_selection_and_scroll_to_it() {
    let project = many_rows();
    let mut window = Window::open(&project, Some("in.csv"));
    window.click("row 1").press(Modifiers::NONE, Key::ArrowUp).press(Modifiers::NONE, Key::ArrowDown);
    assert_eq!(window.copy(), "row 2");
    window.press(Modifiers::SHIFT, Key::ArrowRight).press(Modifiers::SHIFT, Key::ArrowDown);
    assert_eq!(window.copy(), "row 2\t2\nrow 3\t3");
    window.lacks("row 8000").press(Modifiers::COMMAND | Modifiers::SHIFT, Key::ArrowDown);
    window.sees("row 8000").sees("15,998 cells, sum 32003999");
}

#[test]
fn a_drag_past_the_top_scrolls_the_rows() {
    let project = many_rows();
    let mut window = Window::open(&project, Some("in.csv"));
    window.click("row 1").press(Modifiers::COMMAND, Key::ArrowDown).lacks("row 7980");
    let above = egui::pos2(window.centre("row 8000").x, 50.0);
    let copied = window.drag_to_point("row 8000", above).copy();
    assert!(copied.contains("row 7980\n") && copied.ends_with("row 8000"), "{copied}");
}

#[test]
fn select_all_takes_every_row_and_leaves_the_nodes_alone() {
    let project = many_rows();
    let mut window = Window::open(&project, Some("in.csv"));
    window.click("Add Sink").click("row 1").press(Modifiers::COMMAND, Key::A).sees("16,000 cells, sum 32004000");
    let expected: Vec<String> = (1..=8000).map(|n| format!("row {n}\t{n}")).collect();
    assert_eq!(window.copy(), expected.join("\n"));
    assert_eq!(window.press(Modifiers::NONE, Key::Delete).sees("Copied 8,000 rows").flow().nodes.len(), 2);

    let matching: u64 = (1..=8000_u64).filter(|n| n.to_string().contains('1')).sum();
    window.replace("Search the rows", "1").click("Column n").sees(&format!("sum {matching}"));
}

#[test]
fn headers_select_several_columns() {
    let project = fruit();
    let mut window = Window::open(&project, Some("in.csv"));
    window.hold(Modifiers::COMMAND).click("Column kg").click("Column name").hold(Modifiers::NONE);
    assert_eq!(window.copy(), "apple\t0.25\npear\t\nplum\t1.5");
    window.hold(Modifiers::SHIFT).click("Column n").hold(Modifiers::NONE);
    assert_eq!(window.copy(), "11\t0.25\n22\t\n33\t1.5");
}
