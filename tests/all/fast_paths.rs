//! The shortcuts that make large inputs quick give what the long way gives.

use fastrand::Rng;
use flowmill::engine::{Control, Engine, Options, ScanMode};
use serde_json::{Value, json};

use crate::generated::{self, lines};
use crate::models::cramped;
use crate::project::{Project, sink, source};
use crate::properties::{job, result_with};

#[test]
fn numbers_are_read_and_written_as_the_standard_library_does() {
    let mut random = Rng::with_seed(1);
    let mut row = |_| {
        let whole = random.i64(..) >> random.u32(..64);
        let fraction = (random.i64(..) >> random.u32(14..64)) as f64 / 10_f64.powi(random.i32(0..9));
        json!({ "whole": whole, "fraction": if fraction == 0.0 { -0.0 } else { fraction } })
    };
    let text = lines(&(0..20_000).map(&mut row).collect::<Vec<_>>());
    let project = Project::new();
    let result = result_with(Options::default(), project.write("in.jsonl", &text), &[source("in.jsonl")]);
    result.lines().zip(text.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(result.len(), text.len());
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
    for seed in 0..30 {
        let (mut random, project) = (Rng::with_seed(seed), Project::new());
        let form = generated::object_form(&mut random, 2);
        let mut elements: Vec<Value> = (0..8).flat_map(|_| generated::rows(&mut random, &form, true)).collect();
        elements.push(json!({ "only last": [1, 2] }));
        let document = json!({ "before": "]\"", "page": { "rows": elements, "count": 7 }, "after": [1, 2] });
        project.write("in.json", if seed % 2 == 0 { format!("{document:#}") } else { document.to_string() });
        let flatten = match seed % 5 {
            0 => json!({ "kind": "flatten", "unroll": ["page.rows"], "position": "place" }),
            1 => json!({ "kind": "flatten", "unroll": ["after", "page.rows"] }),
            2 => json!({ "kind": "flatten", "unroll": ["page.rows.{only last}", "after"] }),
            _ => json!({ "kind": "flatten", "unroll": ["page.rows"] }),
        };
        let steps = [source("in.json"), flatten, sink("out.jsonl")];
        let whole = result_with(Options::default(), &project, &steps[..2]);
        let report = Engine::new(cramped()).unwrap().run(&job(&project, &steps), &Control::default()).unwrap();
        assert_eq!((report.nodes[0].rows_out, project.read("out.jsonl")), (Some(1), whole), "seed {seed}");
    }
}

#[test]
fn an_engine_that_keeps_rows_does_not_read_the_source_again() {
    let (project, control) = (Project::new(), Control::default());
    project.write("in.jsonl", "{\"n\":1}\n".repeat(500) + "{broken\n");
    let engine = Engine::new(Options { keeps_rows: true, ..cramped() }).unwrap();
    let compiled = |condition: &str| {
        let steps = [
            json!({ "kind": "source", "path": "in.jsonl", "on_error": "reject" }),
            json!({ "kind": "filter", "condition": condition }),
        ];
        engine.check(&job(&project, &steps), ScanMode::Full, &control).unwrap()
    };
    let (first, edited) = (compiled("n == 2"), compiled("n == 1"));
    engine.dry_run(&first, &control).unwrap();
    std::fs::remove_file(project.path("in.jsonl")).unwrap();
    let (report, problems) = engine.dry_run(&edited, &control).unwrap();
    assert_eq!((problems, report.nodes[0].stats.rejected, report.nodes[1].rows_out), (vec![], 1, Some(500)));
}
