//! A source's `limit` stops the readers: nothing after its last record is read, and nothing there matters.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use flowmill::diagnostics::stats::StatsCollector;
use flowmill::engine::Options;
use flowmill::formats::io::location::FileSelection;
use flowmill::formats::{ByteCounter, ReadOptions, Source};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::project::Project;
use crate::properties::result_with;

const CHUNK_SIZES: [usize; 4] = [16, 100, 4096, 1 << 20];

fn repeated(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(row).collect()
}

/// For each text format: a file name, its `records`, and so many rows of `n` followed by `tail`.
fn text_files(rows: usize, tails: [&str; 4]) -> [(&'static str, &'static str, String); 4] {
    let [lines, document, delimited, xml] = tails;
    [
        ("in.jsonl", "", repeated(rows, |n| format!("{{\"n\":{n}}}\n")) + lines),
        ("in.json", "data", format!("{{\"data\":[{}{document}", repeated(rows, |n| format!("{{\"n\":{n}}},\n")))),
        ("in.csv", "", format!("n\n{}{delimited}", repeated(rows, |n| format!("{n}\n")))),
        ("in.xml", "a.b", format!("<a>{}{xml}", repeated(rows, |n| format!("<b><n>{n}</n></b>\n")))),
    ]
}

#[track_caller]
fn assert_first_rows(project: &Project, mut source: Value, limit: usize) {
    source["kind"] = "source".into();
    source["limit"] = limit.into();
    for chunk_bytes in CHUNK_SIZES {
        let options = Options { chunk_bytes, sample_bytes: chunk_bytes, ..Options::default() };
        let rows = result_with(options, project, std::slice::from_ref(&source));
        assert_eq!(rows, repeated(limit, |n| format!("{{\"n\":{n}}}\n")), "{source} in chunks of {chunk_bytes}");
    }
}

#[test]
fn what_follows_the_last_record_neither_fails_the_read_nor_changes_a_type() {
    let broken = ["{broken\n", "{\"n\":1} oops", "\"never closed\n1\n", "<b><n>1</b>"];
    let wider = ["{\"n\":\"x\",\"m\":1}\n", "{\"n\":\"x\",\"m\":1}]}", "x\n", "<b><n>x</n><m/></b></a>"];
    for (name, records, text) in [text_files(20, broken), text_files(20, wider)].concat() {
        let project = Project::new();
        project.write(name, text);
        for limit in [0, 1, 10, 20] {
            assert_first_rows(&project, json!({ "path": name, "records": records }), limit);
        }
    }
}

#[test]
fn a_compressed_file_may_be_cut_off_after_the_last_record() {
    for (name, records, text) in text_files(3000, [""; 4]) {
        let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        let compressed = encoder.finish().unwrap();
        let name = format!("{name}.gz");
        let project = Project::new();
        project.write(&name, &compressed[..compressed.len() / 2]);
        assert_first_rows(&project, json!({ "path": name, "records": records }), 10);
        let source = json!({ "kind": "source", "path": name, "records": records, "limit": 2900 });
        project.flow(&[source, crate::project::sink("out.csv")]).run().fails(1, &format!("cannot read {name}"));
    }
}

#[test]
fn reading_stops_at_the_limit() {
    for (name, records, text) in text_files(600_000, [""; 4]) {
        let project = Project::new();
        project.write(&format!("a.{name}"), &text).write(&format!("b.{name}"), "");
        let (files, format) =
            FileSelection::new(&project.path(""), ".").list(None, &StatsCollector::default()).unwrap();
        // Opening the second file would now be an error.
        std::fs::remove_file(project.path(&format!("b.{name}"))).unwrap();
        let records = records.split_terminator('.').map(str::to_owned).collect();
        let source = Source { files, format, options: ReadOptions { records, ..Default::default() }, limit: Some(10) };
        for chunk_bytes in CHUNK_SIZES {
            let counter = ByteCounter::default();
            let chunks = source.chunks(chunk_bytes, StatsCollector::default(), counter.clone());
            assert_eq!(chunks.map(|chunk| chunk.unwrap().record_count()).sum::<usize>(), 10);
            // A reader looks at up to a megabyte to detect the form of a file.
            assert!((1..=1_200_000).contains(&counter.bytes()), "{name}: {} of {} bytes", counter.bytes(), text.len());
        }
    }
}

#[test]
fn a_limit_ends_inside_any_row_group_of_any_parquet_file() {
    let project = Project::new();
    for (name, first) in [("in/a.parquet", 0), ("in/b.parquet", 25)] {
        let column: ArrayRef = Arc::new(Int64Array::from_iter_values(first..first + 25));
        let batch = RecordBatch::try_from_iter([("n", column)]).unwrap();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(10)).build();
        let mut writer = ArrowWriter::try_new(vec![], batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        project.write(name, writer.into_inner().unwrap());
    }
    project.write("in/c.parquet", "damaged");
    for limit in [0, 3, 10, 14, 25, 37, 50] {
        assert_first_rows(&project, json!({ "path": "in" }), limit);
    }
}

#[test]
fn a_limit_runs_on_through_stacked_sheets() {
    let mut book = rust_xlsxwriter::Workbook::new();
    for first in [0, 5] {
        book.add_worksheet().write(0, 0, "n").unwrap().write_column(1, 0, first..first + 5).unwrap();
    }
    book.worksheet_from_index(1).unwrap().write(6, 0, "a text").unwrap();
    book.add_worksheet().write_column(0, 0, ["other", "columns"]).unwrap();
    let project = Project::new();
    project.write("in.xlsx", book.save_to_buffer().unwrap());
    for limit in [0, 2, 5, 7, 10] {
        assert_first_rows(&project, json!({ "path": "in.xlsx", "sheet": "*" }), limit);
    }
}
