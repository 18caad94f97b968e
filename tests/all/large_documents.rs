//! A JSON document that is too large to be one row is read in parts, with the results that the whole would give.

use std::io::Write;

use flowmill::diagnostics::stats::StatsCollector;
use flowmill::engine::{Control, Engine, Options};
use flowmill::formats::infer::{ReadHints, SchemaResolver, Typing};
use flowmill::formats::io::location::FileSelection;
use flowmill::formats::{ByteCounter, ReadOptions, Source};
use flowmill::value::{Fields, Projection};
use serde_json::{Map, Value, json};

use crate::models::cramped;
use crate::project::{Project, sink, source};
use crate::properties::{job, result_with};

fn rows(count: usize) -> Vec<Value> {
    let mut rows: Vec<Value> = (0..count).map(|id| json!({ "id": id, "tags": ["a\"]", id.to_string()] })).collect();
    rows.push(json!({ "id": 0.5, "only last": true }));
    rows
}

/// Documents of every shape, each with the array that it is split along.
fn shapes() -> Vec<(Value, Option<&'static str>)> {
    let keyed: Map<String, Value> = (0..900).map(|id| (format!("id{id}"), json!({ "n": id }))).collect();
    vec![
        (json!({ "meta": { "page": 1 }, "data": rows(900) }), Some("data")),
        (json!({ "data": rows(900), "meta": { "page": 1 } }), Some("data")),
        (json!({ "result": { "items": rows(900), "count": 9 }, "ok": true }), Some("result.items")),
        (json!({ "included": rows(20), "data": rows(900) }), Some("data")),
        (json!({ "first": rows(900), "data": rows(900) }), Some("first")),
        (json!([{ "data": rows(900), "meta": 1 }]), Some("data")),
        (json!([{ "data": rows(900) }, { "data": rows(2) }, { "other": 1 }]), Some("data")),
        (json!({ "pages": [{ "data": rows(900) }, { "data": rows(900), "last": true }] }), None),
        (json!([{ "page": 1 }, rows(900)]), None),
        (json!({ "users": keyed, "after": [] }), None),
    ]
}

/// A document of 9 MB, which is over the fixed threshold for suggesting `records`. `shape` wraps its rows.
pub fn over_the_threshold(shape: impl FnOnce(Vec<Value>) -> Value) -> String {
    shape((0..900).map(|id| json!({ "id": id, "text": "x".repeat(10_000) })).collect()).to_string()
}

fn listed(project: &Project, name: &str) -> Source {
    let (files, format) = FileSelection::new(&project.path(""), name).list(None, &StatsCollector::default()).unwrap();
    Source { files, format, options: ReadOptions::default(), limit: None }
}

#[test]
fn no_chunk_of_a_large_document_is_large_and_the_first_comes_without_reading_on() {
    const CHUNK_BYTES: usize = 700;
    for (document, path) in shapes() {
        let text = format!("\u{feff}{document}");
        let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        let project = Project::new();
        project.write("in.json", &text).write("in.json.gz", encoder.finish().unwrap());
        for name in ["in.json", "in.json.gz"] {
            let split = listed(&project, name).split_large_documents(CHUNK_BYTES).unwrap();
            assert_eq!(split.split_path().map(|path| path.join(".")).as_deref(), path);
            for source in [split.in_fragments(), split] {
                let chunks = source.chunks(CHUNK_BYTES, StatsCollector::default(), ByteCounter::default());
                let chunks: Vec<_> = chunks.map(Result::unwrap).collect();
                assert!(chunks.iter().all(|chunk| chunk.size <= 2 * CHUNK_BYTES), "{path:?}");
                let records: usize = chunks.iter().map(|chunk| chunk.record_count()).sum();
                assert_eq!(records, document.as_array().map_or(1, Vec::len), "{path:?}");
            }
        }
    }
    // The end of this one is missing, which only a reader that went there would notice.
    let project = Project::new();
    project.write("in.json", &json!({ "data": rows(900) }).to_string()[..20_000]);
    let fragments = listed(&project, "in.json").in_fragments();
    let mut chunks = fragments.chunks(CHUNK_BYTES, StatsCollector::default(), ByteCounter::default());
    assert!(chunks.next().unwrap().unwrap().observe().unwrap().has_rows);
    assert!(chunks.last().unwrap().is_err());
}

#[test]
fn every_shape_gives_the_rows_and_types_of_the_whole_document() {
    for (document, _) in shapes() {
        for text in [document.to_string(), format!("{document:#}")] {
            let project = Project::new();
            project.write("in.json", &text);
            let mut flows = vec![
                vec![source("in.json")],
                vec![json!({ "kind": "source", "path": "in.json", "limit": 1 })],
                vec![json!({ "kind": "source", "path": "in.json", "records": "result", "allow_empty": true })],
            ];
            if document.get("result").is_none() {
                flows.pop();
            }
            if document.get(0).unwrap_or(&document).get("data").is_some() {
                let flatten = json!({ "kind": "flatten", "unroll": ["data"], "columns": ["data.id"] });
                flows.push(vec![source("in.json"), flatten]);
            }
            for steps in flows {
                let whole = result_with(Options::default(), &project, &steps);
                // The window's engine takes its samples from fragments.
                for options in [cramped(), Options { preview_cache_bytes: 1 << 20, ..cramped() }] {
                    assert!(result_with(options, &project, &steps) == whole, "{steps:?} on {}", &text[..60]);
                }
            }
        }
    }
}

#[test]
fn either_of_two_large_arrays_is_flattened_in_pieces_when_the_other_is_not_used() {
    let project = Project::new();
    let document = json!({ "a": rows(900), "page": { "b": rows(900), "c": { "d": rows(900) } }, "count": 7 });
    project.write("in.json", document.to_string());
    let no_hints = ReadHints::default();
    let stats = StatsCollector::default();
    let whole = listed(&project, "in.json");
    let observed = whole.chunks(1 << 20, stats.clone(), ByteCounter::default()).next().unwrap().unwrap().observe();
    let resolver = SchemaResolver { node: "source", typing: Typing::Json, hints: &no_hints, stats: &stats };
    let schema = resolver.rows(observed.unwrap(), &Fields::default()).unwrap();
    for written in ["a", "page.b", "page.c.d"] {
        let path: Vec<String> = written.split('.').map(str::to_owned).collect();
        let projection = path.iter().rev().fold(Projection::All, |inner, name| inner.within(name));
        let mut pruned = schema.clone();
        pruned.prune(&projection);
        let pieces = whole.split_along(&path, &pruned).unwrap().chunks(700, stats.clone(), ByteCounter::default());
        assert!(pieces.map(|piece| piece.unwrap().size).max().unwrap() <= 1400, "{written}");

        let flatten = json!({ "kind": "flatten", "unroll": [written], "columns": [format!("{written}.id"), "count"] });
        let steps = [source("in.json"), flatten];
        assert_eq!(result_with(cramped(), &project, &steps), result_with(Options::default(), &project, &steps));
    }
}

#[test]
fn a_syntax_error_in_a_large_document_has_its_line() {
    let entries = |count| "\"k\": {\"n\": 1},\n".repeat(count);
    for damaged in [r#""k": {"n": 01},"#, r#""k": {"n": "a},"#, r#""k" 1,"#, r#""k": [1,],"#, ","] {
        for before in [0, 20, 600] {
            let project = Project::new();
            project.write("in.json", format!("{{\"a\": {{{}{damaged}\n{}\"z\": 1}}}}", entries(before), entries(600)));
            let job = job(&project, &[source("in.json"), sink("out.jsonl")]);
            let problems = Engine::new(cramped()).unwrap().run(&job, &Control::default()).unwrap_err();
            let expected = format!("in.json, line {}: not valid JSON", before + 1);
            assert!(problems[0].text().starts_with(&expected), "{damaged} after {before}: {}", problems[0]);
        }
    }
}

#[test]
fn previewing_a_file_shows_its_records_and_a_flow_without_records_still_gives_one_row() {
    let project = Project::new();
    let keyed = |rows: Vec<Value>| rows.into_iter().map(|row| (format!("u{}", row["id"]), row)).collect::<Value>();
    project.write("in.json", over_the_threshold(|rows| json!({ "meta": 1, "result": { "items": rows } })));
    project.write("keyed.json", over_the_threshold(keyed));
    project.write("small.json", json!({ "data": rows(2) }).to_string());
    let first_row = |file: &str| -> Value {
        let output = project.command(&["preview", file, "--rows", "1", "--format", "jsonl"]).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    };
    assert_eq!(first_row("in.json")["id"], 0);
    assert_eq!(first_row("keyed.json")["key"], "u0");
    assert_eq!(first_row("small.json")["data"].as_array().unwrap().len(), 3);

    let count = json!({ "kind": "select", "columns": ["meta", "count = size(result.items)"] });
    project.flow(&[source("in.json"), count, sink("out.csv")]).run().ok();
    assert_eq!(project.read("out.csv"), "meta,count\n1,900\n");
}
