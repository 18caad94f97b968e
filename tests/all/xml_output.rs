//! XML that a sink writes reads back as the same rows.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::generated::{awkward_options, without_null_fields};
use crate::project::{FLOW, Project, sink, source};
use crate::properties::{project_with, result_with, run_with};
use crate::remote::with;
use crate::testing::check_property;

/// Text made of markup and white space. None of it looks like a number, which would be read back as one.
fn text(min_pieces: usize) -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "x", " ", "\n", "\r", "\t", "<", ">", "&", "\"", "'", "]]>", "&amp;", "<!--", "</order>", "é", "😀", "\u{85}",
    ];
    vec(select(PIECES), min_pieces..5).prop_map(|pieces| pieces.concat())
}

fn row() -> impl Strategy<Value = Value> {
    let price = (text(0), option::of(text(1))).prop_map(|(unit, text)| json!({ "@p:unit": unit, "_value_": text }));
    let item = (any::<i32>(), option::of(text(0))).prop_map(|(n, name)| json!({ "n": n, "p:name": name }));
    let tags = vec(option::of(text(0)), 2..4);
    (option::of(text(0)), option::of(text(0)), option::of(price), option::of(vec(item, 1..4)), option::of(tags))
        .prop_map(
            |(id, note, price, item, tag)| json!({ "@id": id, "note": note, "price": price, "item": item, "tag": tag }),
        )
}

fn parsed(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| without_null_fields(&serde_json::from_str(line).unwrap())).collect()
}

#[test]
fn what_is_written_reads_back_as_the_same_rows() {
    let encodings = select(&["utf-8", "utf-16le", "utf-16be"][..]);
    check_property(40, (vec(row(), 0..20), encodings, awkward_options()), |(mut rows, encoding, options)| {
        // An element is known to be an array only if it is repeated somewhere.
        rows.push(json!({ "item": [{ "n": 1 }, { "n": 2 }] }));
        let project = project_with(&rows);
        let settings = json!({ "records": "orders.order", "namespaces": ["urn:a", "p = urn:p"], "encoding": encoding });
        run_with(options.clone(), &project, &[source("in.jsonl"), with(sink("out.xml"), settings)]);
        let read = result_with(options, &project, &[with(source("out.xml"), json!({ "records": "orders.order" }))]);
        assert_eq!(parsed(&read), rows.iter().map(without_null_fields).collect::<Vec<_>>());
    });
}

#[test]
fn a_row_can_be_a_document_with_its_own_encoding_and_no_nulls() {
    let project = Project::new();
    let settings = json!({
        "records": "p:town", "namespaces": ["xmlns:p=\"urn:p?a=1&b\""], "file_per": "@id", "encoding": "latin1", "omit_nulls": true,
    });
    project.write("in.csv", "@id,name\n1,Zürich\n2,\n").flow(&[source("in.csv"), with(sink("out/*.xml"), settings)]);
    project.run().ok();
    assert_eq!(project.rows_of("out/1.xml"), "{\"p:town\":{\"@id\":1,\"name\":\"Zürich\"}}\n");
    let root = r#"<p:town xmlns:p="urn:p?a=1&amp;b" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" id="2"/>"#;
    assert_eq!(project.read("out/2.xml"), format!("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n{root}\n"));
}

#[test]
fn a_compressed_file_without_rows_reads_back_as_none() {
    let project = Project::new();
    project.write("in.csv", "a\n1\n");
    project.flow(&[source("in.csv"), json!({ "kind": "filter", "condition": "a > 1" }), sink("out.xml.gz")]).run().ok();
    project.flow(&[with(source("out.xml.gz"), json!({ "records": "rows.row" })), sink("back.jsonl")]).run().ok();
    assert_eq!(project.read("back.jsonl"), "");
}

#[test]
fn a_maps_keys_are_names_and_are_checked() {
    let project = Project::new();
    let steps = [source("in.csv"), with(sink("out.xml"), json!({ "columns": ["m = associate(key, 'x')"] }))];
    project.write("in.csv", "key\nsize\n@id\n").flow(&steps).run().ok();
    let written = project.read("out.xml");
    assert!(written.contains("<size>x</size>") && written.contains("<m id=\"x\"/>"), "{written}");
    project.write("in.csv", "key\na><b\n").run().fails(1, "a key of m: XML cannot hold the name \"a><b\"");
    assert_eq!(project.read("out.xml"), written);
}

#[test]
fn both_exports_refuse_it() {
    let project = Project::new();
    project.write("in.csv", "a\n1\n").flow(&[source("in.csv"), sink("out.xml")]);
    for (target, message) in [("adf", "ADF cannot write xml"), ("spark", "Spark cannot write XML")] {
        let result = project.call(&["export", FLOW, "--to", target]);
        assert!(result.status != Some(0) && result.messages.contains(message), "{result:?}");
    }
}

#[test]
fn adapted_names_keep_every_value_at_any_depth() {
    let project = Project::new();
    project.write(
        "in.jsonl",
        r#"{"a b":1,"a_b":2,"2nd":{"x/y":3},"boxes":[{"item ids":[4,5]},null]}
{"a b":6,"a_b":7}"#,
    );
    let sink = json!({ "kind": "sink", "path": "out.xml", "adapt_names": true, "omit_nulls": true });
    project.flow(&[source("in.jsonl"), sink]).run().ok();
    let xml: String = project.read("out.xml").lines().map(str::trim).collect();
    let rows = "<row><a_b_2>1</a_b_2><a_b>2</a_b><_2nd><x_y>3</x_y></_2nd><boxes>\
        <box><item_ids><item_id>4</item_id><item_id>5</item_id></item_ids></box><box xsi:nil=\"true\"/></boxes></row>\
        <row><a_b_2>6</a_b_2><a_b>7</a_b></row></rows>";
    assert!(xml.ends_with(rows), "{xml}");
}
