//! Files that cannot be written down in a text case: other encodings, compression, workbooks, Parquet, and the limits.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, TimestampNanosecondArray, UInt64Array,
};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use serde_json::json;

use crate::project::{FLOW, Project, repository, sink, source};

const TOWNS: &str = "{\"town\":\"Mühlhausen über Köln\",\"n\":1}\n{\"town\":\"Größe\",\"n\":2}\n";

#[test]
fn text_is_the_same_however_it_was_saved() {
    let texts = [
        ("in.csv", "town,n\nMühlhausen über Köln,1\nGröße,2\n"),
        ("in.jsonl", TOWNS),
        ("in.xml", "<r>\n<o><town>Mühlhausen über Köln</town><n>1</n></o>\n<o><town>Größe</town><n>2</n></o>\n</r>"),
    ];
    for (name, text) in texts {
        let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>()
        };
        let mut gzip = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let saved: [(&str, Vec<u8>); 9] = [
            ("", format!("\u{feff}{text}").into()),
            ("", text.replace('\n', "\r\n").into()),
            ("", text.replace('\n', "\r").into()),
            ("", text.trim_end().into()),
            ("", utf16(u16::to_le_bytes)),
            ("", utf16(u16::to_be_bytes)),
            ("", encoding_rs::WINDOWS_1252.encode(text).0.into()),
            (".gz", gzip.finish().unwrap()),
            (".zst", zstd::encode_all(text.as_bytes(), 0).unwrap()),
        ];
        for (index, (suffix, bytes)) in saved.into_iter().enumerate() {
            let project = Project::new();
            let name = format!("{name}{suffix}");
            let records = if name.contains("xml") { "r.o" } else { "" };
            project
                .write(&name, bytes)
                .flow(&[json!({ "kind": "source", "path": name, "records": records }), sink("out.jsonl")])
                .run()
                .ok();
            assert_eq!(project.read("out.jsonl"), TOWNS, "{name}, form {index}");
        }
    }
}

#[test]
fn an_accent_far_into_a_windows_file_is_read_and_a_damaged_byte_in_utf8_is_a_bad_record() {
    let project = Project::new();
    project.write("late.csv", [b"t\n".as_slice(), &b"plain text\n".repeat(300_000), b"caf\xe9 cr\xe8me\n"].concat());
    project
        .flow(&[source("late.csv"), json!({ "kind": "aggregate", "columns": ["t = last(t)"] }), sink("out.csv")])
        .run()
        .ok();
    assert_eq!(project.read("out.csv"), "t\ncafé crème\n");
    project.write("damaged.csv", ["t\nÅre\nKöln\n".as_bytes(), b"a\xffb\n"].concat());
    project.call(&["preview", "damaged.csv"]).fails(1, "damaged.csv, line 4: some bytes here are not text");
}

#[test]
fn a_cut_off_archive_is_an_error() {
    let project = Project::new();
    let complete = zstd::encode_all(TOWNS.repeat(50).as_bytes(), 0).unwrap();
    project
        .write("in.jsonl.zst", &complete[..complete.len() - 4])
        .call(&["preview", "in.jsonl.zst"])
        .fails(1, "cannot read in.jsonl.zst");
}

fn workbook(project: &Project, fill: impl FnOnce(&mut Worksheet)) {
    let mut book = Workbook::new();
    fill(book.add_worksheet().set_name("Stock").unwrap());
    book.add_worksheet().set_name("Notes").unwrap().write_column(0, 0, ["note", "hello"]).unwrap();
    book.save(project.path("in.xlsx")).unwrap();
}

fn read_workbook(project: &Project, mut settings: serde_json::Value) -> (String, String) {
    (settings["kind"], settings["path"]) = ("source".into(), "in.xlsx".into());
    let messages = project.flow(&[settings, sink("out.jsonl")]).run().ok().messages;
    (project.read("out.jsonl"), messages)
}

#[test]
fn a_sheet_keeps_its_types_under_a_title_and_away_from_the_corner() {
    let project = Project::new();
    workbook(&project, |sheet| {
        let when =
            |text, pattern| (ExcelDateTime::parse_from_str(text).unwrap(), Format::new().set_num_format(pattern));
        sheet.write(0, 0, "Stock on hand").unwrap().write_row(2, 2, ["code", "n", "day", "at", "time", "ok"]).unwrap();
        sheet.write(3, 2, "007").unwrap().write(3, 3, 2).unwrap().write(3, 7, true).unwrap();
        sheet.write(5, 2, "12").unwrap().write_formula(5, 3, Formula::new("1+1.5").set_result("2.5")).unwrap();
        let datetimes = [
            (3, 4, when("2024-03-01", "dd/mm/yy")),
            (3, 5, when("2024-03-01", "dd/mm/yy")),
            (5, 5, when("2024-03-01T09:30:00", "d/m/yy h:mm")),
            (3, 6, when("09:30:00", "h:mm")),
        ];
        for (row, column, (datetime, format)) in datetimes.iter() {
            sheet.write_with_format(*row, *column, datetime, format).unwrap();
        }
    });
    let (rows, messages) = read_workbook(&project, json!({}));
    let expected = r#"{"code":"007","n":2.0,"day":"2024-03-01","at":"2024-03-01T00:00:00Z","time":"09:30:00","ok":true}
{"code":"12","n":2.5,"day":null,"at":"2024-03-01T09:30:00Z","time":null,"ok":null}
"#;
    assert_eq!(rows, expected);
    assert!(
        messages.contains("skipped the title \"Stock on hand\"")
            && messages.contains("the sheet \"Notes\" was not read"),
        "{messages}"
    );
    assert_eq!(read_workbook(&project, json!({ "sheet": "notes" })).0, "{\"note\":\"hello\"}\n");
    assert_eq!(read_workbook(&project, json!({ "range": "C3:D4" })).0, "{\"code\":\"007\",\"n\":2}\n");
    project
        .flow(&[json!({ "kind": "source", "path": "in.xlsx", "sheet": "Stok" })])
        .call(&["check", FLOW])
        .fails(1, "Did you mean \"Stock\"?");
}

#[test]
fn merged_cells_are_reported_or_filled_and_an_error_cell_is_a_bad_record() {
    let project = Project::new();
    workbook(&project, |sheet| {
        sheet.write_row(0, 0, ["shop", "n"]).unwrap().merge_range(1, 0, 2, 0, "west", &Format::new()).unwrap();
        sheet
            .write_column(1, 1, [1, 2])
            .unwrap()
            .write_formula(3, 1, Formula::new("1/0").set_result("#DIV/0!"))
            .unwrap();
    });
    project.call(&["preview", "in.xlsx"]).fails(1, "in.xlsx, line 4: the cell B4 in n holds the error #DIV/0!");
    let (rows, messages) = read_workbook(&project, json!({ "on_error": "reject" }));
    assert_eq!(rows, "{\"shop\":\"west\",\"n\":1}\n{\"shop\":null,\"n\":2}\n");
    assert!(messages.contains("1 merged area") && messages.contains("1 record rejected"), "{messages}");
    assert_eq!(
        read_workbook(&project, json!({ "on_error": "reject", "fill_merged": true })).0,
        rows.replace("null", "\"west\"")
    );
}

#[test]
fn old_and_open_workbooks_and_the_1904_date_system_give_the_same_rows() {
    for name in ["parts.xls", "parts.ods", "parts-1904.xlsx"] {
        let expected = r#"{"code":"007","n":2.0,"due":"2024-03-01","at":"2024-03-01T09:30:00Z"}
{"code":"Åre","n":2.5,"due":"1999-12-31","at":"2024-03-02T00:00:00Z"}
"#;
        assert_eq!(
            Project::new().rows_of(repository().join("tests/files").join(name).to_str().unwrap()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn what_a_cell_cannot_hold_is_written_as_text_or_refused() {
    let project = Project::new();
    project.write(
        "in.csv",
        "formula,id,n,price,old,day,control\n=1+1,4100000000000077,3,19.90,1850-01-01,2024-03-01,a\u{1}_x0041_\n",
    );
    project.flow(&[source("in.csv"), sink("out.xlsx")]).run().ok();
    let expected = r#"{"formula":"=1+1","id":"4100000000000077","n":3,"price":19.9,"old":"1850-01-01","day":"2024-03-01","control":"a\u0001_x0041_"}"#;
    assert_eq!(project.rows_of("out.xlsx").trim_end(), expected);
    project
        .write("in.csv", format!("essay\n{}\n", "x".repeat(32_768)))
        .run()
        .fails(1, "a cell holds only 32,767 characters, and essay has more in row 2");
}

fn parquet(project: &Project, name: &str, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(vec![], batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    project.write(name, writer.into_inner().unwrap());
}

#[test]
fn parquet_files_that_differ_are_merged_without_loss() {
    let project = Project::new();
    let at = |nanos| Arc::new(TimestampNanosecondArray::from(vec![nanos])) as ArrayRef;
    parquet(
        &project,
        "in/1.parquet",
        vec![("n", Arc::new(Int32Array::from(vec![1]))), ("round", at(1000)), ("fine", at(1000))],
    );
    parquet(
        &project,
        "in/2.parquet",
        vec![
            ("big", Arc::new(UInt64Array::from(vec![u64::MAX]))),
            ("n", Arc::new(Float64Array::from(vec![2.5]))),
            ("fine", at(1)),
        ],
    );
    let expected = r#"{"n":1.0,"round":"1970-01-01T00:00:00.000001Z","fine":"1970-01-01T00:00:00.000001Z","big":null}
{"n":2.5,"round":null,"fine":"1970-01-01T00:00:00.000000001Z","big":18446744073709551615}
"#;
    assert_eq!(project.rows_of("in"), expected);
    parquet(&project, "in/3.parquet", vec![("n", Arc::new(Int64Array::from(vec![(1 << 53) + 1])))]);
    project.call(&["preview", "in"]).fails(1, "would lose digits");
    project.flow(&[
        json!({ "kind": "source", "path": "in", "schema": ["n as decimal(20,1)"] }),
        json!({ "kind": "sink", "path": "out.csv", "columns": ["n"] }),
    ]);
    project.run().ok();
    assert_eq!(project.read("out.csv"), "n\n1.0\n2.5\n9007199254740993.0\n");
}

#[test]
fn parquet_keeps_dates_decimals_maps_and_empty_objects() {
    let project = Project::new();
    project.write(
        "in.json",
        r#"{"day":"2024-03-01","at":["2024-03-01T09:00:00.250Z"],"price":"19.90","m":{"a":1},"e":{},"never":null}"#,
    );
    let schema = ["day as date", "at as timestamp[]", "price as decimal(6,2)", "m as [string,long]"];
    project.flow(&[json!({ "kind": "source", "path": "in.json", "schema": schema }), sink("out.parquet")]).run().ok();
    let expected =
        r#"{"day":"2024-03-01","at":["2024-03-01T09:00:00.250Z"],"price":19.90,"m":{"a":1},"e":"{}","never":null}"#;
    assert_eq!(project.rows_of("out.parquet").trim_end(), expected);
}

#[test]
fn a_file_that_is_not_what_its_name_says_is_refused() {
    let project = Project::new();
    for name in ["a.xlsx", "a.ods", "a.parquet", "a.json", "a.xml", "a.csv.gz"] {
        project.write(name, "plain words\n").call(&["preview", name]).fails(1, name);
    }
}

#[test]
fn nesting_is_read_up_to_its_limit_and_refused_past_it() {
    let project = Project::new();
    let nested = |depth: usize| format!("{}1{}\n", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert_eq!(project.write("in.json", nested(256)).rows_of("in.json"), nested(256));
    project.write("in.json", nested(257)).call(&["preview", "in.json"]).fails(1, "nested more than 256 levels");
    project.write("in.xml", "<a>".repeat(100_000)).call(&["preview", "in.xml"]).fails(1, "nested more than 256 levels");
    project.call(&["eval", &"(".repeat(10_000)]).fails(1, "nested more than 100 levels");
    project.call(&["eval", &vec!["1"; 10_000].join("+")]).fails(1, "chains more than 1000 operations");
    assert_eq!(project.call(&["eval", &vec!["1"; 1000].join("+")]).ok().out, "1000\n");
}

#[test]
fn too_many_columns_are_refused_and_an_object_keyed_by_id_is_not_columns() {
    let project = Project::new();
    let names = |count| (0..count).map(|index| format!("k{index}")).collect::<Vec<_>>();
    project
        .write("wide.csv", names(20_001).join(","))
        .call(&["preview", "wide.csv"])
        .fails(1, "more than 20000 columns");
    let stock: serde_json::Map<_, _> = names(50_000).into_iter().map(|key| (key, json!({ "n": 1 }))).collect();
    let totals = json!({ "kind": "aggregate", "columns": ["keys = countDistinct(key)", "n = sum(n)"] });
    for (document, path) in [(json!({ "stock": stock }), "stock"), (json!(stock), "value")] {
        let flatten = json!({ "kind": "flatten", "unroll": [format!("{path}.*")], "columns": [format!("{path}.key"), format!("{path}.value.n")] });
        project
            .write("in.json", document.to_string())
            .flow(&[source("in.json"), flatten, totals.clone(), sink("out.csv")])
            .run()
            .ok();
        assert_eq!(project.read("out.csv"), "keys,n\n50000,50000\n");
    }
}

#[test]
fn groups_that_outgrow_the_memory_limit_spill_and_keep_their_order() {
    let project = Project::new();
    const KEYS: usize = 100_000;
    let key = |row: usize| format!("key number {}", (row * 7919) % KEYS);
    project.write(
        "in.csv",
        "k,n\n".to_owned() + &(0..2 * KEYS).map(|row| format!("{},{row}\n", key(row))).collect::<String>(),
    );
    let groups = json!({ "kind": "aggregate", "group_by": ["k"], "columns": ["first = first(n)", "last = last(n)", "all = collect(n)"] });
    project.flow(&[source("in.csv"), groups, sink("out.tsv")]).call(&["run", FLOW, "--memory", "24MB"]).ok();
    let expected = (0..KEYS).map(|row| format!("{}\t{row}\t{1}\t[{row},{1}]\n", key(row), row + KEYS));
    assert!(project.read("out.tsv") == "k\tfirst\tlast\tall\n".to_owned() + &expected.collect::<String>());
}
