//! Moving, grouping, pivoting and unpivoting columns from the grid, and cleaning several at once.

use egui::{Key, Modifiers, pos2, vec2};
use serde_json::json;

use super::driver::Window;
use super::view::choose;
use crate::project::{FLOW, Project, sink, source};

const ORDERS: &str = "Region,Month,Unit price,n\nEast,2,10,1\nWest,10,20,2\nEast,2,30,3\nEast,,5,4\n";

/// Opens a flow that copies a CSV file through a Filter, which a new branch would not reach.
fn open(csv: &str) -> (Project, Window) {
    let project = Project::new();
    project.write("in.csv", csv);
    project.flow(&[source("in.csv"), json!({ "kind": "filter", "condition": "true()" }), sink("out.csv")]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("source node");
    (project, window)
}

fn output(window: &mut Window, project: &Project) -> String {
    window.click("Run").sees("written").click("Close");
    project.read("out.csv")
}

fn select<'a>(window: &'a mut Window, columns: &[&str]) -> &'a mut Window {
    window.hold(Modifiers::COMMAND);
    for column in columns {
        window.click(&format!("Column {column}"));
    }
    window.hold(Modifiers::NONE)
}

#[test]
fn dragged_headers_make_one_step_that_keeps_later_columns() {
    let (project, mut window) = open("a,b,c,d,e\n1,2,3,4,5\n");
    let before = window.flow();
    let beside_itself = window.area("Column b").right_center() + vec2(10.0, 0.0);
    assert_eq!(window.drag_to_point("Column b", beside_itself).flow(), before);
    let before_a = window.area("Column a").left_center();
    window.drag_and_hold("Column c", before_a).press(Modifiers::NONE, Key::Escape).let_go(before_a);
    assert_eq!(window.flow(), before);

    window.drag_to_point("Column c", before_a);
    assert_eq!(output(&mut window, &project), "c,a,b,d,e\n3,1,2,4,5\n");
    let after_d = window.area("Column d").right_center();
    select(&mut window, &["c", "b"]).drag_to_point("Column b", after_d);
    let steps = json!([{ "do": "reorder", "columns": ["a", "d", "c"] }]);
    assert_eq!(window.flow().node("clean").unwrap().settings["steps"], steps);
    project.write("in.csv", "new,a,b,c,d,e\n0,1,2,3,4,5\n");
    assert_eq!(output(&mut window, &project), "a,d,c,new,b,e\n1,4,3,0,2,5\n");
}

#[test]
fn a_header_held_at_the_side_scrolls_to_the_last_column() {
    let names: Vec<String> = (1..=25).map(|n| format!("c{n}")).collect();
    let (project, mut window) = open(&format!("{}\n{}\n", names.join(","), ["1"; 25].join(",")));
    let side = pos2(1100.0, window.centre("Column c1").y);
    // The grid stays where it has scrolled to, although a new node is selected.
    window.lacks("Column c25").drag_and_hold("Column c1", side).let_go(side).sees("Column c25");
    assert!(output(&mut window, &project).starts_with(&format!("{},c1\n", names[1..].join(","))));
}

#[test]
fn group_by_counts_and_totals_the_number_columns() {
    let (project, mut window) = open(ORDERS);
    choose(&mut window, "Region", &["Group by…", "Sum of Unit price", "Group"]);
    assert_eq!(output(&mut window, &project), "Region,rows,Unit price_sum\nEast,3,45\nWest,1,20\n");

    select(window.click("Undo").click("source node"), &["Region", "Month"]);
    choose(&mut window, "Month", &["Group by…", "Count the rows", "Max of n", "Average of n", "Min of n", "Group"]);
    let expected = "Region,Month,n_max,n_average,n_min\nEast,2,3,2.0,1\nWest,10,2,2.0,2\nEast,,4,4.0,4\n";
    assert_eq!(output(&mut window, &project), expected);
}

#[test]
fn a_pivot_says_what_it_combines_and_keeps_the_rows_without_a_key() {
    let (project, mut window) = open(ORDERS);
    choose(&mut window, "Month", &["Pivot or unpivot", "Pivot this column…", "Values from Unit price"]);
    window
        .sees("No cell has more than one row")
        .click("Leave out all these columns")
        .click("A row for each Region")
        .sees("Makes 3 columns, with (null)");
    let before = window.sees("combined in 1 cell").flow();
    assert_eq!(window.click("As it is").sees("1 cell would get several values").click("Pivot").flow(), before);
    window.click("Sum").click("Pivot");
    assert_eq!(output(&mut window, &project), "Region,2,10,(null)\nEast,40,,5\nWest,,20,\n");
}

#[test]
fn a_pivot_of_single_values_stops_when_a_cell_gets_two_or_a_key_is_null() {
    let rows = "id,trait,text\n1,colour,red\n1,size,L\n2,colour,blue\n";
    let (project, mut window) = open(rows);
    choose(&mut window, "trait", &["Pivot or unpivot", "Pivot this column…", "Values from text", "Pivot"]);
    assert_eq!(output(&mut window, &project), "id,colour,size\n1,red,L\n2,blue,\n");
    project.write("in.csv", format!("{rows}2,colour,green\n"));
    window.click("Run").sees("expectUnique([id, trait]) does not hold").click("Close");
    project.write("in.csv", format!("{rows}2,,green\n"));
    window.click("Run").sees("expectTrue(!isNull(trait)) does not hold");
    assert_eq!(project.read("out.csv"), "id,colour,size\n1,red,L\n2,blue,\n");
}

#[test]
fn unpivoting_keeps_nulls_and_later_columns() {
    let (project, mut window) = open("Sales rep,Jan,Feb\nAda,1,\n");
    choose(select(&mut window, &["Jan", "Feb"]), "Jan", &["Pivot or unpivot", "Unpivot these columns"]);
    assert_eq!(output(&mut window, &project), "Sales rep,name,value\nAda,Jan,1\nAda,Feb,\n");
    choose(window.click("Undo").click("source node"), "Sales rep", &["Pivot or unpivot", "Unpivot the others"]);
    project.write("in.csv", "Sales rep,Jan,Feb,Mar\nAda,1,2,3\n");
    assert_eq!(output(&mut window, &project), "Sales rep,name,value\nAda,Jan,1\nAda,Feb,2\nAda,Mar,3\n");
}

#[test]
fn headers_that_differ_only_in_spaces_look_different_and_are_told_apart() {
    let project = Project::new();
    project
        .write("in.json", json!([{ "a b": 1, "a b ": 2, "a  b": 3 }, { "a b": 4, "a b ": 0, "a  b": 5 }]).to_string());
    let mut window = Window::open(&project, Some("in.json"));
    window.sees("Column a b·").sees("Column a··b");
    choose(&mut window, "a b ", &["Sort ascending"]).sees("a b· ascending");
    assert_eq!(window.click("Column a b").copy(), "4\n1");
}

#[test]
fn the_schema_gives_way_to_a_wide_flat_table_until_it_is_asked_for() {
    let names: Vec<String> = (1..=12).map(|n| format!("c{n}")).collect();
    let (_project, mut window) = open(&format!("{}\n{}\n", names.join(","), ["1"; 12].join(",")));
    window.sees("Column c12").lacks("Tick c1").click("Schema").sees("Tick c1").lacks("Column c12");
}

#[test]
fn each_cleaning_action_takes_several_columns() {
    let (project, mut window) = open("a,b,x,y\nk-l,m-n,1.26,2.5\n,,,7.04\nk-l,m-n,3.5,\n");
    let before = window.flow();
    type Case<'a> = (&'a [&'a str], &'a [&'a str], &'a str);
    let cases: &[Case] = &[
        (&["a", "b"], &["Change case", "UPPER CASE"], "a,b,x,y K-L,M-N,1.26,2.5 ,,,7.04 K-L,M-N,3.5,"),
        (
            &["a", "y"],
            &["Fill empty cells", "From the cell above"],
            "a,b,x,y k-l,m-n,1.26,2.5 k-l,,,7.04 k-l,m-n,3.5,7.04",
        ),
        (
            &["b", "x"],
            &["Fill empty cells", "From the cell below"],
            "a,b,x,y k-l,m-n,1.26,2.5 ,m-n,3.5,7.04 k-l,m-n,3.5,",
        ),
        (&["x", "y"], &["Round", "To 1 decimal"], "a,b,x,y k-l,m-n,1.3,2.5 ,,,7.0 k-l,m-n,3.5,"),
        (
            &["a", "b"],
            &["Make columns", "Split at a separator…"],
            "a_part_1,a_part_2,b_part_1,b_part_2,x,y k,l,m,n,1.26,2.5 ,,,,,7.04 k,l,m,n,3.5,",
        ),
        (
            &["a", "b"],
            &["Make columns", "Extract part of the text…"],
            "a,a_extracted,b,b_extracted,x,y k-l,k,m-n,m,1.26,2.5 ,,,,,7.04 k-l,k,m-n,m,3.5,",
        ),
        (&["a", "b"], &["Remove rows", "Rows that repeat these columns"], "a,b,x,y k-l,m-n,1.26,2.5 ,,,7.04"),
        (&["a", "x"], &["Remove rows", "Rows where these columns are empty"], "a,b,x,y k-l,m-n,1.26,2.5 k-l,m-n,3.5,"),
        (&["b", "y"], &["Move to the front"], "b,y,a,x m-n,2.5,k-l,1.26 ,7.04,, m-n,,k-l,3.5"),
        (&["a", "x"], &["Drop these columns"], "b,y m-n,2.5 ,7.04 m-n,"),
    ];
    for (columns, path, expected) in cases {
        choose(select(&mut window, columns), columns[0], path);
        assert_eq!(output(&mut window, &project).trim_end().replace('\n', " "), *expected, "{path:?}");
        assert_eq!(window.click("Undo").click("source node").flow(), before, "{path:?}");
    }
}

#[test]
fn the_cleaning_actions_that_ask_something_take_several_columns() {
    let (project, mut window) = open("a,b,from,to\n\"p \",\"q \",2024-01-05,2025-02-06\nq,r,2024-03-07,\ns,t,,\n");
    choose(select(&mut window, &["a", "b"]), "a", &["Trim spaces"]);
    choose(&mut window, "a", &["Remove rows", "Keep only some values…", "Use the value q"]);
    assert_eq!(output(&mut window, &project), "a,b,from,to\np,q,2024-01-05,2025-02-06\nq,r,2024-03-07,\n");

    choose(&mut window, "a", &["Replace", "Whole values…", "Use the value q"]);
    window.replace("Replace q with", "z");
    choose(select(&mut window, &["from", "to"]), "to", &["Add part of the date", "Year"]);
    choose(select(&mut window, &["from", "to"]), "to", &["Drop these columns"]);
    choose(select(&mut window, &["from_year", "to_year"]), "to_year", &["Make columns", "From conditions…"]);
    window.replace("Result of condition 1", "open").replace("Otherwise", "set");
    choose(select(&mut window, &["a", "b"]), "a", &["Rename these columns…"]);
    window.replace("Rename a to", "x").replace("Rename b to", "y");
    let header = "x,y,from_year,from_year_category,to_year,to_year_category";
    assert_eq!(output(&mut window, &project), format!("{header}\np,z,2024,set,2025,set\nz,r,2024,set,,open\n"));
}
