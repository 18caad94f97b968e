//! The shortcuts that make large inputs quick give what the long way gives.

use flowmill::engine::{Control, Engine, Options};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::generated::{self, Conformance, lines};
use crate::models::cramped;
use crate::project::{Project, sink, source};
use crate::properties::{job, project_with, result_with};
use crate::testing::check_property;

#[test]
fn numbers_are_read_and_written_as_the_standard_library_does() {
    let float = (any::<i64>(), 14..64_u32, 0..9).prop_map(|(bits, shift, scale)| match bits >> shift {
        0 => -0.0,
        digits => digits as f64 / 10_f64.powi(scale),
    });
    let row = (generated::integer(), float).prop_map(|(integer, float)| json!({ "integer": integer, "float": float }));
    check_property(10, vec(row, 1..4000), |rows| {
        let text = lines(&rows);
        let result = result_with(Options::default(), &project_with(&rows), &[source("in.jsonl")]);
        for (actual, expected) in result.lines().zip(text.lines()) {
            assert_eq!(actual, expected);
        }
        assert_eq!(result.len(), text.len());
    });
}

#[test]
fn what_is_almost_json_is_refused_far_past_the_sample_with_its_line() {
    let good = "{\"n\":1.5,\"t\":\"a\"},\n".repeat(300);
    let damaged = [
        r#"{"n":01}"#,
        r#"{"n":1.}"#,
        r#"{"n":.5}"#,
        r#"{"n":-}"#,
        r#"{"n":1,}"#,
        r#"{"n":1 "t":"a"}"#,
        "{\"t\":\"a\tb\"}",
        r#"{"t":"a}"#,
        r#"{"n":1]"#,
        r#"{"n":[1}"#,
    ];
    for record in damaged {
        let project = Project::new();
        project.write("in.json", format!("[{good}{},\n{good}{{}}]", record.replacen('{', "{\n", 1)));
        let problems = Engine::new(cramped())
            .unwrap()
            .run(&job(&project, &[source("in.json"), sink("out.csv")]), &Control::default())
            .unwrap_err();
        assert!(problems[0].text().starts_with("in.json, line 302: not valid JSON"), "{record}: {}", problems[0]);
    }
}

#[test]
fn a_huge_document_gives_the_same_rows_in_pieces() {
    let flattens = vec![
        json!({ "kind": "flatten", "unroll": ["page.rows"] }),
        json!({ "kind": "flatten", "unroll": ["page.rows"], "position": "index" }),
        json!({ "kind": "flatten", "unroll": ["after", "page.rows"] }),
        json!({ "kind": "flatten", "unroll": ["page.rows.{only last}", "after"] }),
    ];
    let cases = (generated::rows(2, Conformance::Loose, 480), any::<bool>(), select(flattens));
    check_property(30, cases, |(mut elements, is_indented, flatten)| {
        let project = Project::new();
        elements.push(json!({ "only last": [1, 2] }));
        let document = json!({ "before": "]\"", "page": { "rows": elements, "count": 7 }, "after": [1, 2] });
        project.write("in.json", if is_indented { format!("{document:#}") } else { document.to_string() });
        let steps = [source("in.json"), flatten, sink("out.jsonl")];
        let unsplit = result_with(Options::default(), &project, &steps[..2]);
        let report = Engine::new(cramped()).unwrap().run(&job(&project, &steps), &Control::default()).unwrap();
        assert_eq!((report.nodes[0].rows_out, project.read("out.jsonl")), (Some(1), unsplit));
    });
}

#[test]
fn an_array_after_the_sample_makes_a_list_of_objects_and_plain_values() {
    let project = Project::new();
    project.write("in.jsonl", format!("{{\"b\":{{\"a\":1}}}}\n{}{{\"b\":[]}}\n", "{\"b\":1}\n".repeat(2000)));
    let rows = result_with(cramped(), &project, &[source("in.jsonl")]);
    assert_eq!(rows.lines().nth(1), Some("{\"b\":[\"1\"]}"));
}

#[test]
fn texts_of_any_length_are_written_as_the_libraries_write_them() {
    let mut random = fastrand::Rng::with_seed(7);
    // Short columns have a way of their own, and the number of columns sets how many rows are printed at once.
    for (width, max_length) in [(2, 12), (3, 70), (90, 40)] {
        let mut text = || {
            let mut text = "k".repeat(random.usize(1..=max_length - 2));
            if random.u8(..4) == 0 {
                text.insert(random.usize(1..=text.len()), random.choice([',', '"', '\n', '\\', '\u{1}', 'é']).unwrap());
            }
            (random.u8(..9) > 0).then_some(text)
        };
        let names: Vec<String> = (0..width).map(|column| format!("column_{}", "c".repeat(column))).collect();
        let cells: Vec<Vec<Option<String>>> = (0..300).map(|_| (0..width).map(|_| text()).collect()).collect();
        let object = |row: &Vec<_>| names.iter().cloned().zip(row.iter().map(|cell| json!(cell))).collect();
        let rows: Vec<serde_json::Value> = cells.iter().map(object).collect();
        let project = project_with(&rows);
        assert_eq!(result_with(Options::default(), &project, &[source("in.jsonl")]), lines(&rows));

        let mut expected = csv::Writer::from_writer(Vec::new());
        expected.write_record(&names).unwrap();
        for row in &cells {
            expected.write_record(row.iter().map(|cell| cell.as_deref().unwrap_or_default())).unwrap();
        }
        project.flow(&[source("in.jsonl"), sink("out.csv")]).run().ok();
        let written = project.read("out.csv");
        assert_eq!(written.trim_start_matches('\u{feff}'), String::from_utf8(expected.into_inner().unwrap()).unwrap());
    }
}

#[test]
fn a_record_that_a_declared_type_rejects_gives_the_same_types_anywhere_in_the_file() {
    let rows = format!("id,size\n{}x,large\n1,2\n", "1,2\n".repeat(1000));
    let project = Project::new();
    project.write("in.csv", rows);
    let steps = [json!({ "kind": "source", "path": "in.csv", "schema": ["id as long"], "on_error": "reject" })];
    assert_eq!(result_with(cramped(), &project, &steps), result_with(Options::default(), &project, &steps));
}
