//! Folders and files that Spark, left to itself, would list or read in another way than Flowmill.

use std::sync::Arc;

use arrow::array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow::array::*;
use serde_json::{Value, json};

use super::session::{self, Trial};
use crate::exceptions::Exceptions;
use crate::project::{Project, sink, source};

const ONE: &str = "n\n1\n";
const TWO: &str = "n\n2\n";
const THREE: &str = "n\n3\n";

fn copying(title: &str, path: &str, settings: Value, files: &[(&str, impl AsRef<[u8]>)]) -> Trial {
    let project = Project::new();
    let mut node = source(path);
    node.as_object_mut().unwrap().extend(settings.as_object().cloned().unwrap_or_default());
    for (name, content) in files.iter() {
        project.write(name, content);
    }
    project.flow(&[node, sink("out/rows.jsonl")]);
    Trial::new(title, project)
}

fn folders() -> Vec<Trial> {
    let listing = |title, path, files: &[(&str, &str)]| copying(title, path, json!({ "file_column": "file" }), files);
    let growing = |title, later_files| Trial { later_files, ..listing(title, "in", &[("in/a.csv", "n,m\n1,2\n")]) };
    let nested =
        [("in/a.csv", ONE), ("in/old/b.csv", TWO), ("in/old/older/c.csv", THREE), ("in/_temporary/d.csv", ONE)];
    vec![
        listing("a folder with subfolders", "in", &nested),
        listing("a star beside a subfolder", "in/*", &nested),
        listing("a star for a folder", "in/*/*.csv", &nested),
        listing("folders of any depth", "in/**/*.csv", &nested),
        listing("an extension in capitals", "in", &[("in/a.csv", ONE), ("in/B.CSV", TWO), ("in/notes.md", "x")]),
        listing(
            "a pattern in another case",
            "in/[!c]?.csv",
            &[("in/a1.csv", ONE), ("in/B2.CSV", TWO), ("in/c3.csv", THREE)],
        ),
        listing("signs in names", "in {x}", &[("in {x}/a [1].csv", ONE), ("in {x}/b+%20{c,d}.csv", TWO)]),
        listing("a partition folder", "in", &[("in/a.csv", ONE), ("in/y=1/b.csv", TWO)]),
        listing("a path through a partition folder", "y=1/in", &[("y=1/in/a.csv", ONE)]),
        listing("a name with an underscore", "in/*.csv", &[("in/a.csv", ONE), ("in/_b.csv", TWO)]),
        growing("a later file", &[("in/B.CSV", "n,m\n3,4\n"), ("in/README.txt", "About")]),
        Trial {
            later_files: &[("in/b.csv", "")],
            ..copying("a later empty file that is allowed", "in", json!({ "allow_empty": true }), &[("in/a.csv", ONE)])
        },
        growing("a later file with an underscore", &[("in/_b.csv", "n,m\n3,4\n")]),
        growing("a later file with its columns in another order", &[("in/b.csv", "m,n\n3,4\n")]),
        Trial {
            later_files: &[("in.csv", "m ,n \n3,4\n")],
            ..listing("a padded header that changes", "in.csv", &[("in.csv", "n ,m \n1,2\n")])
        },
        copying(
            "files in two encodings",
            "in",
            json!({}),
            &[("in/a.csv", "t\ncafé\n".as_bytes()), ("in/b.csv", b"t\ncaf\xe9\n")],
        ),
    ]
}

fn texts() -> Vec<Trial> {
    let file = |title, name, settings, content: &[u8]| copying(title, name, settings, &[(name, content)]);
    let csv = |title, content: &str| file(title, "in.csv", json!({}), content.as_bytes());
    let escaped = |title, content: &str| file(title, "in.csv", json!({ "escape": "\\" }), content.as_bytes());
    let json = |title, content: &str| file(title, "in.jsonl", json!({}), content.as_bytes());
    let xml = |title, content: &str| file(title, "in.xml", json!({ "records": "r.o" }), content.as_bytes());
    vec![
        csv("CRLF throughout", "\u{feff}a,b\r\n1,x\r\n\r\n2,\"y\nz\"\r\n3,w"),
        csv("CR throughout", "a,b\r1,x\r2,y\r"),
        csv("LF over CRLF", "a,b\n1,x\r\n2,y\r\n"),
        csv("CRLF over LF", "a,b\r\n1,x\n2,y\n"),
        csv("CRLF in quotes among LF", "a,b\n1,\"x\r\ny\"\n2,\"x\ry\"\n"),
        file("a short row", "in.csv", json!({ "short_rows": "pad" }), b"a,b,c\n1,x,y\n2,x\n"),
        csv("an empty value too many", "a,b\n1,x\n2,y,\n3,z\n"),
        csv("odd names", "a ,,a\n1,x,y\n2,z,w\n"),
        csv("spaces and signs in values", "a,b,c\n1, x ,\"y\" \n2,#z,\\\n3,\" \",a\"b\"\n4, \"q\",\"\"\"\"\n"),
        csv("a space after each delimiter", "a, b\n1, x \n2, \"y, z\"\n"),
        csv("further spaces after a delimiter", "a, b\n1,   x\n2, y\n3, z\n"),
        escaped("escapes", "a,b\n1,\"x\\\"y\"\n2,\"c:\\\\d\\e\"\n3,f\\\\g\\h\n"),
        escaped("a doubled quote beside escapes", "a,b\n1,\"x\"\"y\"\n"),
        json("numbers among texts", "{\"a\":\"x\"}\n{\"a\":1.10}\n{\"a\":1e2}\n{\"a\":true}\n"),
        json("a mark, CRLF and a repeated key", "\u{feff}{\"a\":1,\"a\":2}\r\n\r\n{\"a\":3,\"A\":4}\r\n"),
        xml("spaces in XML", "<r>\n <o k=\" a \">\n  <t> x </t>\n  <n> 1 </n>\n </o>\n <o k=\"\"><t> </t><n/></o></r>"),
        xml("spaces beside an attribute", "<r><o><p u=\"k\"> x </p></o><o><p u=\"k\"/></o></r>"),
        xml("only a space beside an attribute", "<r><o><p u=\"k\"> </p></o></r>"),
        xml("an empty parent", "<r><o><p><t>x</t></p></o><o><p/></o><o><p></p><q/></o></r>"),
        xml("an element with only a line end", "<r><o><t>x</t></o><o><t>\n </t></o></r>"),
        xml(
            "text in pieces",
            "<r><o><t>a &amp; <![CDATA[<b>]]> c<!-- no --> d&#229;</t><u k=\"1\">a &lt; b</u></o></r>",
        ),
        xml("the root's name further down", "<r><o><r>1</r><t>x</t></o><o><r>2</r></o></r>"),
        file(
            "XML that declares its encoding",
            "in.xml",
            json!({}),
            b"<?xml version=\"1.0\" encoding=\"ISO-8859-2\"?><r><t>\xb3\xf3d\xbc</t></r>",
        ),
    ]
}

/// The apostrophe that keeps text from being a formula, on the way in and on the way out.
fn formulas() -> Vec<Trial> {
    let texts = "n,'=t\n1,=1+1\n2,'=A1\n3,''@SUM(A1)\n4,'+44 20\n5,- item (big)\n6,'tis\n-7,-Data!A1\n8,' +é2(x)\n9,\n";
    let trial = |title, reads: Value, writes: Value| {
        let project = Project::new();
        let reading = json!({ "kind": "source", "path": "in.csv", "header": true, "spreadsheet": reads });
        let writing = json!({ "kind": "sink", "path": "out/rows.csv", "spreadsheet": writes });
        project.write("in.csv", texts).flow(&[reading, writing]);
        Trial::new(title, project)
    };
    vec![
        trial("apostrophes are taken off", Value::Null, false.into()),
        trial("all apostrophes before signs are taken off", true.into(), false.into()),
        trial("apostrophes are added", false.into(), Value::Null),
    ]
}

fn parsed() -> Trial {
    let project = Project::new();
    let texts = [r#"{"n":2,"s":{"Note":"N"}}"#, r#"{"n":[1,2.5]}"#, r#"{"n":null}"#].map(|text| json!({ "t": text }));
    let parse = json!({ "kind": "parse", "columns": ["t = t ? (n as double[], s as (Note as string))"] });
    project.write("in.json", json!(texts).to_string()).flow(&[source("in.json"), parse, sink("out/rows.jsonl")]);
    Trial::new("a lone value for a parsed array", project)
}

fn parquet(title: &str, settings: Value, columns: Vec<ArrayRef>) -> Trial {
    let named = columns.into_iter().enumerate().map(|(index, column)| (format!("c{index}"), column, true));
    let batch = RecordBatch::try_from_iter_with_nullable(named).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(vec![], batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    copying(title, "in.parquet", settings, &[("in.parquet", writer.into_inner().unwrap())])
}

fn parquet_files() -> Vec<Trial> {
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(1);
    map.values().append_value("x");
    map.append(true).unwrap();
    let one = |title, column: ArrayRef| parquet(title, json!({}), vec![column]);
    let common: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from(vec![-7])),
        Arc::new(UInt8Array::from(vec![200])),
        Arc::new(UInt32Array::from(vec![u32::MAX])),
        Arc::new(UInt64Array::from(vec![u64::MAX])),
        Arc::new(TimestampMillisecondArray::from(vec![1_500])),
        Arc::new(TimestampMicrosecondArray::from(vec![1_000_001]).with_timezone("+00:00")),
        Arc::new(Date32Array::from(vec![-200_000])),
        Arc::new(StringArray::from(vec![" x "])),
    ];
    vec![
        parquet("usual Parquet types", json!({}), common.clone()),
        parquet("declared Parquet columns", json!({ "schema": ["c0 as long", "c7 as string"] }), common),
        one("nanoseconds", Arc::new(TimestampNanosecondArray::from(vec![1_000]))),
        one("a time of day", Arc::new(Time64MicrosecondArray::from(vec![1_000_000]))),
        one("a column of nulls", Arc::new(NullArray::new(1))),
        one("numbers as keys", Arc::new(map.finish())),
    ]
}

fn trials() -> Vec<Trial> {
    [folders(), texts(), formulas(), vec![parsed()], parquet_files()].into_iter().flatten().collect()
}

#[test]
fn only_the_listed_files_are_refused() {
    session::check_refusals(&trials(), Exceptions::read("spark-files"));
}

#[test]
#[ignore = "needs pyspark and Java"]
fn spark_reads_the_same_files_and_values() {
    session::compare(&trials(), Exceptions::read("spark-files"));
}
