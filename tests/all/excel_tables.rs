//! A written sheet is an Excel table, in a new workbook and in one that has other sheets.

use rust_xlsxwriter::{Table, TableColumn, TableStyle, Workbook};
use serde_json::{Value, json};

use crate::project::{CommandResult, FLOW, Project, sink, source};
use crate::remote::with;

fn part(project: &Project, name: &str) -> Option<String> {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(project.path("book.xlsx")).unwrap()).unwrap();
    let text = std::io::read_to_string(zip.by_name(name).ok()?).unwrap();
    Some(text)
}

fn attribute<'a>(xml: &'a str, name: &str) -> &'a str {
    xml.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap()
}

/// The id, the name and the range of the table on a sheet, found the way that Excel finds it.
fn table_on(project: &Project, sheet: usize) -> Option<String> {
    let cells = part(project, &format!("xl/worksheets/sheet{sheet}.xml")).unwrap();
    let links = part(project, &format!("xl/worksheets/_rels/sheet{sheet}.xml.rels"));
    assert_eq!(cells.contains("<tablePart r:id=\"rId1\"/>"), links.is_some());
    let name = attribute(&links?, "Target").replace("..", "/xl");
    assert_eq!(part(project, "[Content_Types].xml").unwrap().matches(&name).count(), 1);
    let table = part(project, &name[1..]).unwrap();
    assert!(table.contains(&format!("<autoFilter ref=\"{}\"/>", attribute(&table, "ref"))), "{table}");
    Some(["id", "displayName", "ref"].map(|name| attribute(&table, name)).join(" "))
}

fn write(project: &Project, rows: &str, settings: Value) -> CommandResult {
    project.write("in.csv", rows).flow(&[source("in.csv"), with(sink("book.xlsx"), settings)]).run()
}

#[test]
fn each_sheet_has_a_table_of_its_own_over_all_its_rows() {
    let project = Project::new();
    let to_sheet = |name: &str, input: &str| with(sink("book.xlsx"), json!({ "sheet": name, "inputs": [input] }));
    let none = json!({ "kind": "filter", "condition": "v > 9" });
    project.write("in.csv", "k,v\na,1\nb,2\nc,3\n");
    project.flow(&[source("in.csv"), none, to_sheet("R&D", "source"), to_sheet("r d", "filter")]).run().ok();
    assert_eq!(table_on(&project, 1).unwrap(), "1 R_D A1:B4");
    assert_eq!(table_on(&project, 2).unwrap(), "2 r_d_2 A1:B2");

    write(&project, "x\n1\n2\n", json!({ "sheet": "R-D" })).ok();
    write(&project, "a,b,c\n1,2,3\n", json!({ "sheet": "R&D" })).ok();
    write(&project, "k\n1\n", json!({ "sheet": "r d", "header": false })).ok();
    assert_eq!(table_on(&project, 1).unwrap(), "1 R_D A1:C2");
    assert_eq!(table_on(&project, 2), None);
    assert_eq!(table_on(&project, 3).unwrap(), "3 R_D_3 A1:A3");
    assert!(!part(&project, "[Content_Types].xml").unwrap().contains("table2.xml"));
    assert_eq!(part(&project, "xl/tables/table2.xml"), None);
}

#[test]
fn names_that_a_table_cannot_have_are_kept_in_plain_cells() {
    let project = Project::new();
    let rows = "{\"id\":1,\"ID\":2}\n";
    let result = project.write("in.jsonl", rows).flow(&[source("in.jsonl"), sink("book.xlsx")]).run().ok();
    assert!(result.messages.contains("not as an Excel table, since the name \"ID\" differs"), "{result:?}");
    assert_eq!(table_on(&project, 1), None);
}

fn workbook_with(table: Table) -> Project {
    let project = Project::new();
    let mut book = Workbook::new();
    let table = table.set_name("Sales").set_columns(&[TableColumn::new().set_header("amount")]);
    book.add_worksheet().set_name("Data").unwrap().add_table(0, 0, 2, 0, &table).unwrap();
    let board = book.add_worksheet().set_name("Board").unwrap();
    board.write_formula(0, 0, "=SUM(Sales[amount])").unwrap().set_formula_result(0, 0, "77");
    book.save(project.path("book.xlsx")).unwrap();
    project
}

#[test]
fn a_replaced_table_keeps_its_name_and_style_and_the_columns_that_formulas_use() {
    let project = workbook_with(Table::new().set_style(TableStyle::Dark3));
    write(&project, "price\n1\n", json!({ "sheet": "Data" })).fails(1, "a formula may use its table Sales");
    write(&project, "k,amount\na,1\nb,2\nc,3\n", json!({ "sheet": "Data" })).ok();
    assert_eq!(table_on(&project, 1).unwrap(), "1 Sales A1:B4");
    assert!(part(&project, "xl/tables/table1.xml").unwrap().contains("TableStyleDark3"));
    let board = part(&project, "xl/worksheets/sheet2.xml").unwrap();
    assert!(board.contains("SUM(Sales[amount])") && !board.contains("<v>77"), "{board}");
}

#[test]
fn a_table_with_totals_is_not_replaced() {
    let project = workbook_with(Table::new().set_total_row(true));
    write(&project, "amount\n1\n", json!({ "sheet": "Data" })).fails(1, "has a table with formulas, totals or a query");
}

#[test]
fn a_long_sheet_is_whole_keeps_its_formats_and_has_the_same_bytes_for_any_threads() {
    let row = |n: usize| format!("{n},2024-03-{:02},{n}.50,<{n}> & co\n", n % 28 + 1);
    let rows = format!("id,day,price,name\n{}", (0..20_000).map(row).collect::<String>());
    let project = Project::new();
    write(&project, &rows, json!({})).ok();
    let book = std::fs::read(project.path("book.xlsx")).unwrap();
    project.call(&["run", FLOW, "--threads", "5"]).ok();
    assert!(book == std::fs::read(project.path("book.xlsx")).unwrap());

    // Reading a part to its end checks its CRC.
    let cells = part(&project, "xl/worksheets/sheet1.xml").unwrap();
    assert!(cells.len() > 2 << 20 && cells.ends_with("</worksheet>"));
    let styles = part(&project, "xl/styles.xml").unwrap();
    let format_of = |cell: &str| {
        let style: usize = attribute(cells.split(&format!("<c r=\"{cell}\"")).nth(1).unwrap(), "s").parse().unwrap();
        let entry = styles.split("<cellXfs").nth(1).unwrap().split("<xf").nth(style + 1).unwrap();
        let id = format!("<numFmt numFmtId=\"{}\"", attribute(entry, "numFmtId"));
        attribute(styles.split(&id).nth(1).unwrap(), "formatCode")
    };
    assert_eq!(format_of("B20001"), "yyyy-mm-dd");
    let last = r#"{"id":19999,"day":"2024-03-08","price":19999.5,"name":"<19999> & co"}"#;
    assert_eq!(project.rows_of("book.xlsx").lines().enumerate().last(), Some((19_999, last)));
}
