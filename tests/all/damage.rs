//! Every reader, on good files with random damage, gives rows or an error that names the file.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use crate::containers::zip_of;
use crate::project::{FLOW, Project, repository, sink, source};
use crate::testing::check_property;

/// Pieces of syntax, which random bytes would rarely spell.
const SYNTAX_FRAGMENTS: &[&str] = &[
    "\"",
    "\\",
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "  ",
    "#",
    "Total",
    "1,5",
    "é",
    "\u{feff}",
    "{",
    "]",
    "<",
    "</",
    ">",
    "&",
    "<![CDATA[",
    "<!--",
    "=\"",
    "99999999999999999999",
];

#[derive(Clone, Debug)]
enum Mutation {
    SetByte(u8),
    FlipBit(u8),
    /// Overwrites up to four bytes with this one.
    Fill(u8),
    Truncate,
    Delete,
    Duplicate,
    Insert(&'static str),
}

/// One mutation, and the bytes that it applies to.
#[derive(Clone, Debug)]
struct Damage {
    mutation: Mutation,
    start: Index,
    length: usize,
}

/// Mutations that keep the length. Moving the bytes of a binary file would only ever break its first offset.
fn binary_mutation() -> impl Strategy<Value = Mutation> {
    prop_oneof![
        any::<u8>().prop_map(Mutation::SetByte),
        (0..8_u8).prop_map(Mutation::FlipBit),
        select(&[0, 0x7f, 0xff][..]).prop_map(Mutation::Fill),
    ]
}

fn text_mutation() -> impl Strategy<Value = Mutation> {
    prop_oneof![
        3 => binary_mutation(),
        3 => select(vec![Mutation::Truncate, Mutation::Delete, Mutation::Duplicate]),
        2 => select(SYNTAX_FRAGMENTS).prop_map(Mutation::Insert),
    ]
}

fn damages(mutation: impl Strategy<Value = Mutation>) -> impl Strategy<Value = Vec<Damage>> {
    let damage = (mutation, any::<Index>(), 1..40_usize);
    vec(damage.prop_map(|(mutation, start, length)| Damage { mutation, start, length }), 1..5)
}

fn damaged(original: &[u8], damages: &[Damage]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for damage in damages {
        let start = damage.start.index(bytes.len());
        let end = bytes.len().min(start + damage.length);
        match damage.mutation {
            Mutation::SetByte(byte) => bytes[start] = byte,
            Mutation::FlipBit(bit) => bytes[start] ^= 1 << bit,
            Mutation::Fill(byte) => bytes[start..end.min(start + 4)].fill(byte),
            Mutation::Truncate => bytes.truncate(start + 1),
            // The first byte stays, so that the file is never empty.
            Mutation::Delete => _ = bytes.drain(start.max(1)..end),
            Mutation::Duplicate => _ = bytes.splice(start..start, bytes[start..end].to_vec()),
            Mutation::Insert(text) => _ = bytes.splice(start..start, text.bytes()),
        }
    }
    bytes
}

/// Reads the files that `make_file` gives for values of `damages`.
fn check<S: Strategy>(name: &str, records: &str, damages: S, make_file: impl Fn(S::Value) -> Vec<u8>) {
    let project = Project::new();
    check_property(15, (damages, proptest::bool::weighted(0.25)), |(damages, is_lenient)| {
        let source = json!({ "kind": "source", "path": name, "records": records, "lenient": is_lenient });
        project.write(name, make_file(damages)).flow(&[source, sink("out.jsonl")]);
        let result = project.call(&["run", FLOW]);
        let outcome = format!("{name}: {:?} {}", result.status, result.messages);
        assert!(!result.messages.contains("panicked"), "{outcome}");
        if result.status != Some(0) {
            assert!(result.status == Some(1) && result.messages.contains(name), "{outcome}");
            // Only a binary format's library may panic, which is then reported as damage.
            assert!(is_binary(name) || !result.messages.contains("gave up"), "{outcome}");
        }
    });
}

fn is_binary(name: &str) -> bool {
    [".xlsx", ".ods", ".parquet", ".zip", "parts.xls"].iter().any(|end| name.ends_with(end))
}

#[test]
fn damaged_text() {
    let report = "Stock, by site\r\n\r\n;2023;;2024;\r\nitem;n;price;n;price\r\n\"nut; \"\"M4\"\"\";1;2,50;3;1.200,00\r\n\
        # checked\r\nbolt;4;0,75;;\r\n\"two\r\nlines\";5;1,00;6;2,00\r\nTotal;10;4,25;9;\r\n\r\nSource: ERP\r\n";
    let aligned = "name      town      age\n--------  --------  ---\nAda       Hull       31\nde Witt   New York\nÅberg     Åre         7\n";
    let json =
        r#"{"n":2,"data":[{"id":1,"at":[[4.5,52],[5,53]],"t":"a\"\u00e9"},{"id":2e3,"o":{"k":null}}],"next":true}"#;
    let xml = "<?xml version=\"1.0\" encoding=\"utf-8\"?><!DOCTYPE r [<!ENTITY e \"x&#65;\"><!ATTLIST o k CDATA \"d\">]>\
        <r xmlns:a=\"urn:a\"><!-- c --><o a:id='1'>one <b>two</b>&e;</o><o><![CDATA[<3]]><a:n>1.10</a:n><a:n/></o></r>";
    let html =
        "<html><table><tr><th colspan=2>a<th>b<tr><td rowspan=\"2\">1<td>x &amp; y<td>2,5<tr><td>z<br>w<td>3</table>";
    let xml_2003 = "<?xml version=\"1.0\"?><Workbook xmlns=\"urn:schemas-microsoft-com:office:spreadsheet\" \
        xmlns:ss=\"urn:schemas-microsoft-com:office:spreadsheet\"><Worksheet ss:Name=\"S\"><Table><Row>\
        <Cell ss:MergeAcross=\"1\"><Data ss:Type=\"String\">a</Data></Cell></Row><Row ss:Index=\"3\"><Cell ss:Index=\"2\">\
        <Data ss:Type=\"Number\">1.5</Data></Cell></Row></Table></Worksheet></Workbook>";
    let texts = [
        ("in.csv", "", report),
        ("in.txt", "", aligned),
        ("in.json", "data", json),
        ("in.jsonl", "", &format!("{json}\n{json}\n")),
        ("in.xml", "r.o", xml),
        ("in.html", "", html),
        ("in.xls", "", xml_2003),
    ];
    for (name, records, text) in texts {
        check(name, records, damages(text_mutation()), |damages| damaged(text.as_bytes(), &damages));
    }
}

#[test]
fn damaged_binary_files() {
    let project = Project::new();
    project.write("in.jsonl", r#"{"id":1,"t":"nut","tags":["a"],"o":{"x":1.5}}"#.repeat(20));
    project.flow(&[source("in.jsonl"), sink("in.parquet")]).run().ok();
    let files = [
        ("in.parquet", std::fs::read(project.path("in.parquet")).unwrap()),
        ("parts.xls", std::fs::read(repository().join("tests/files/parts.xls")).unwrap()),
        ("in.zip", zip_of(&[("a.csv", b"item,n\nnut,1\n"), ("b.csv", b"item,n\nbolt,2\n")])),
    ];
    for (name, bytes) in files {
        check(name, "", damages(binary_mutation()), |damages| damaged(&bytes, &damages));
    }
}

/// The damage is done before packing, since a checksum would catch any other.
#[test]
fn damaged_parts_of_a_workbook() {
    for name in ["parts-1904.xlsx", "parts.ods"] {
        let file = std::fs::File::open(repository().join("tests/files").join(name)).unwrap();
        let mut zip = zip::ZipArchive::new(file).unwrap();
        let mut parts = Vec::new();
        for index in 0..zip.len() {
            let mut part = zip.by_index(index).unwrap();
            let mut bytes = Vec::new();
            std::io::copy(&mut part, &mut bytes).unwrap();
            parts.push((part.name().unwrap().to_string(), bytes));
        }
        check(name, "", vec(damages(text_mutation()), 3), |damages| {
            let mut parts = parts.clone();
            let is_read =
                |name: &str| ["sheet1.xml", "Strings.xml", "content.xml"].iter().any(|end| name.ends_with(end));
            for ((_, bytes), damages) in parts.iter_mut().filter(|(name, _)| is_read(name)).zip(&damages) {
                *bytes = damaged(bytes, damages);
            }
            zip_of(&parts.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect::<Vec<_>>())
        });
    }
}
