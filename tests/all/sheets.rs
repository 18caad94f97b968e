//! Workbooks as people keep them.

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use serde_json::{Value, json};

use crate::project::{CommandResult, FLOW, Project, sink, source};

pub fn project_with(fill: impl FnOnce(&mut Workbook)) -> Project {
    let project = Project::new();
    let mut book = Workbook::new();
    fill(&mut book);
    book.save(project.path("in.xlsx")).unwrap();
    project
}

/// A cell that reads as a number is one, and an empty one is left out.
pub fn add_sheet<'a>(book: &'a mut Workbook, name: &str, rows: &[&[&str]]) -> &'a mut Worksheet {
    let sheet = book.add_worksheet().set_name(name).unwrap();
    for (row, cells) in (0..).zip(rows) {
        for (column, text) in (0..).zip(*cells) {
            match text.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number).unwrap(),
                Err(_) => sheet.write(row, column, *text).unwrap(),
            };
        }
    }
    sheet
}

fn as_csv(project: &Project, mut settings: Value) -> CommandResult {
    settings["kind"] = "source".into();
    settings["path"] = "in.xlsx".into();
    let result = project.flow(&[settings, sink("out.csv")]).run();
    CommandResult { out: std::fs::read_to_string(project.path("out.csv")).unwrap_or_default(), ..result }
}

#[test]
fn a_remark_beside_one_row_costs_no_row() {
    let project = project_with(|book| {
        let sheet = add_sheet(book, "Contacts", &[&["name", "town"]]);
        for row in 1..=32 {
            sheet.write_row(row, 0, [format!("Person {row}"), "Hull".into()]).unwrap();
        }
        sheet.write_row(31, 3, ["call back", "on Monday"]).unwrap();
    });
    let rows = as_csv(&project, json!({})).ok().out;
    assert_eq!(rows.lines().count(), 33);
    assert!(rows.starts_with("name,town,Column_4,Column_5\nPerson 1,Hull,,\n"), "{rows}");
    assert!(rows.contains("Person 31,Hull,call back,on Monday\n"), "{rows}");
}

#[test]
fn merged_groups_name_the_columns_below_them() {
    let project = project_with(|book| {
        let rows: [&[&str]; 4] = [
            &[],
            &["", "plan", "actual", "plan", "actual"],
            &["north", "1", "2", "3", "4"],
            &["south", "5", "6", "7", "8"],
        ];
        let sheet = add_sheet(book, "Budget", &rows);
        sheet.merge_range(0, 0, 1, 0, "region", &Format::new()).unwrap();
        sheet.merge_range(0, 1, 0, 2, "Spring", &Format::new()).unwrap();
        sheet.merge_range(0, 3, 0, 4, "Autumn", &Format::new()).unwrap();
    });
    let expected = "region,Spring plan,Spring actual,Autumn plan,Autumn actual\nnorth,1,2,3,4\nsouth,5,6,7,8\n";
    assert_eq!(as_csv(&project, json!({})).ok().out, expected);
}

#[test]
fn an_empty_sheet_and_a_cover_are_passed_over() {
    let project = project_with(|book| {
        add_sheet(book, "Sheet1", &[]);
        add_sheet(book, "Cover", &[&["Stock report for the board"], &["Prepared by the finance team"]]);
        add_sheet(book, "Data", &[&["item", "n"], &["nut", "1"]]);
    });
    let result = as_csv(&project, json!({})).ok();
    assert_eq!(result.out, "item,n\nnut,1\n");
    assert!(result.messages.contains("the sheet \"Cover\" was not read"), "{}", result.messages);
}

fn months() -> Project {
    project_with(|book| {
        add_sheet(book, "2024-01", &[&["item", "n"], &["nut", "1"], &["bolt", "2"], &["Total", "3"]]);
        add_sheet(book, "2024-02", &[&["February"], &[], &["N", "item"], &["4", "pin"]]);
        add_sheet(book, "2025-01", &[&["item", "count"], &["nut", "5"]]);
    })
}

#[test]
fn sheets_are_stacked_by_their_column_names() {
    let rows = as_csv(&months(), json!({ "sheet": "2024-*", "sheet_column": "month" })).ok().out;
    assert_eq!(rows, "item,n,month\nnut,1,2024-01\nbolt,2,2024-01\npin,4,2024-02\n");
}

#[test]
fn a_stacked_sheet_that_lacks_a_column_in_use_stops_the_run() {
    let all = json!({ "kind": "source", "path": "in.xlsx", "sheet": "*" });
    let sum = json!({ "kind": "aggregate", "columns": ["n = sum(n)"] });
    months().flow(&[all, sum, sink("out.csv")]).run().fails(1, "in.xlsx, sheet 2025-01 has no column \"n\"");
}

#[test]
fn an_error_cell_can_be_null_and_costs_nothing_in_an_unused_column() {
    let project = project_with(|book| {
        let sheet = add_sheet(book, "Stock", &[&["item", "share"], &["nut", "0.5"], &["bolt"]]);
        sheet.write_formula(2, 1, Formula::new("1/0").set_result("#DIV/0!")).unwrap();
    });
    as_csv(&project, json!({})).fails(1, "set \"on_error\": \"null\"");
    let result = as_csv(&project, json!({ "on_error": "null" })).ok();
    assert_eq!(result.out, "item,share\nnut,0.5\nbolt,\n");
    assert!(result.messages.contains("#DIV/0! in share was read as null"), "{}", result.messages);
    project.flow(&[source("in.xlsx"), json!({ "kind": "select", "columns": ["item"] }), sink("out.csv")]).run().ok();
    assert_eq!(project.read("out.csv"), "item\nnut\nbolt\n");
}

#[test]
fn a_number_shown_with_leading_zeros_keeps_them() {
    let project = project_with(|book| {
        let sheet = add_sheet(book, "Sites", &[&["zip", "n"], &["", "1"], &["", "2"]]);
        sheet.write_column_with_format(1, 0, [2134, 90210], &Format::new().set_num_format("00000")).unwrap();
    });
    assert_eq!(project.rows_of("in.xlsx"), "{\"zip\":\"02134\",\"n\":1}\n{\"zip\":\"90210\",\"n\":2}\n");
}

#[test]
fn a_number_outside_the_calendar_stays_a_number_whatever_its_format() {
    let project = project_with(|book| {
        let sheet = add_sheet(book, "Odd", &[&["day"]]);
        sheet.write_with_format(1, 0, -1e12, &Format::new().set_num_format("yyyy-mm-dd")).unwrap();
    });
    assert_eq!(project.rows_of("in.xlsx"), "{\"day\":-1000000000000}\n");
}

#[test]
fn several_sinks_write_the_sheets_of_one_workbook() {
    let project = Project::new();
    let sheet =
        |name: &str, input: &str| json!({ "kind": "sink", "inputs": [input], "path": "in.xlsx", "sheet": name });
    let count = json!({ "kind": "aggregate", "columns": ["items = count()"] });
    project.write("in.csv", "item\nnut\nbolt\n");
    project.flow(&[source("in.csv"), count.clone(), sheet("Items", "source"), sheet("Count", "aggregate")]).run().ok();
    assert_eq!(as_csv(&project, json!({ "sheet": "#1" })).ok().out, "item\nnut\nbolt\n");
    assert_eq!(as_csv(&project, json!({ "sheet": "Count" })).ok().out, "items\n2\n");
    project
        .flow(&[source("in.csv"), count, sheet("Items", "source"), sheet("items", "aggregate")])
        .run()
        .fails(1, "writes the same file");
}

#[test]
fn a_list_stacks_just_those_sheets_in_its_order() {
    let project = project_with(|book| {
        for (name, amount) in [("Jan", "1"), ("Feb", "2"), ("Q1, all", "3"), ("Mar", "4")] {
            add_sheet(book, name, &[&["item", "amount"], &["tea", amount]]);
        }
    });
    let result = as_csv(&project, json!({ "sheet": ["q1, all", "#1", "J*", "Mar"], "sheet_column": "from" })).ok();
    assert_eq!(result.out, "item,amount,from\ntea,3,\"Q1, all\"\ntea,1,Jan\ntea,4,Mar\n");
    assert!(result.messages.contains("the sheet \"Feb\" was not read"), "{result:?}");
    project.call(&["export", FLOW, "--to", "adf"]).fails(1, "ADF cannot stack sheets");
    as_csv(&project, json!({ "sheet": ["Jan", "Apr"] })).fails(1, "has no sheet \"Apr\"");
    as_csv(&project, json!({ "sheet": ["Feb"] })).ok();
    assert!(project.call(&["export", FLOW, "--to", "script"]).ok().out.contains("sheetName: 'Feb'"));
    as_csv(&project, json!({ "range": "A1:B" })).ok();
    project.call(&["export", FLOW, "--to", "adf"]).fails(1, "a last column and no last row");
}

#[test]
fn a_written_header_reads_back_however_much_it_looks_like_a_row() {
    let rows = [
        r#"{"1":5,"x":"a"}"#,
        r#"{"1.5":2.5,"true":true}"#,
        r#"{"SKU-001":"SKU-002","a@b.c":"d@e.f"}"#,
        r#"{"2024-01-01":"soon","p":"p"}"#,
        r#"{"7":8,"8":null,"9":null}"#,
    ];
    let project = project_with(|book| _ = add_sheet(book, "Notes", &[&["kept"]]));
    for row in rows {
        let rows = format!("{row}\n");
        let into_other = json!({ "kind": "sink", "path": "in.xlsx", "sheet": "New", "inputs": ["source"] });
        project.write("in.jsonl", &rows).flow(&[source("in.jsonl"), sink("new.xlsx"), into_other]).run().ok();
        assert_eq!(project.rows_of("new.xlsx"), rows);
        let read_back = json!({ "kind": "source", "path": "in.xlsx", "sheet": "New" });
        project.flow(&[read_back, sink("back.jsonl")]).run().ok();
        assert_eq!(project.read("back.jsonl"), rows);
    }
    assert_eq!(as_csv(&project, json!({ "sheet": "New", "header": false })).ok().out.lines().count(), 3);
    let no_rows = json!({ "kind": "filter", "condition": "false()" });
    project.flow(&[source("in.jsonl"), no_rows, sink("new.xlsx")]).run().ok();
    assert_eq!(project.rows_of("new.xlsx"), "");
}
