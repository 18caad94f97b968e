//! The promise about values, on generated data.

use fastrand::Rng;
use flowmill::compile::Job;
use flowmill::engine::{Control, Engine, Options};
use flowmill::flow::{Flow, Port};
use flowmill::value::print::{NullFields, Printer};
use serde_json::{Value, json};

use crate::generated::{self, Form, lines, without_null_fields};
use crate::project::{Project, chained, sink, source};

/// `SEEDS=5000 cargo test` makes a longer search of each property.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(usual, |count| count.parse().unwrap())
}

pub fn job(project: &Project, steps: &[Value]) -> Job {
    Job { flow: Flow::from_text(&chained(steps).to_string()).unwrap(), folder: project.path(""), ..Job::default() }
}

#[track_caller]
pub fn run_with(options: Options, project: &Project, steps: &[Value]) {
    Engine::new(options).unwrap().run(&job(project, steps), &Control::default()).unwrap();
}

#[track_caller]
pub fn result_with(options: Options, project: &Project, steps: &[Value]) -> String {
    run_with(options, project, &[steps, &[sink("result.jsonl")]].concat());
    project.read("result.jsonl")
}

#[track_caller]
fn assert_gives(project: &Project, steps: &[Value], expected: &[Value], seed: u64) {
    let result = result_with(Options::default(), project, steps);
    let rows: Vec<Value> =
        result.lines().map(|line| without_null_fields(&serde_json::from_str(line).unwrap())).collect();
    assert_eq!(rows, expected.iter().map(without_null_fields).collect::<Vec<_>>(), "seed {seed}, {}", steps[0]);
}

fn tidy(seed: u64, depth: usize) -> (Project, Vec<Value>) {
    let (mut random, project) = (Rng::with_seed(seed), Project::new());
    let form = generated::object_form(&mut random, depth);
    let rows = generated::rows(&mut random, &form, false);
    project.write("in.jsonl", lines(&rows));
    (project, rows)
}

#[test]
fn stringify_then_parse_is_the_identity() {
    for seed in seeds(40) {
        let (project, rows) = tidy(seed, 3);
        let every_column = |kind| json!({ "kind": kind, "columns": ["each(match(true()))"] });
        assert_gives(&project, &[source("in.jsonl"), every_column("stringify"), every_column("parse")], &rows, seed);
    }
}

#[test]
fn each_format_reads_back_what_it_wrote() {
    for seed in seeds(40) {
        let formats = [(3, vec!["out.json", "out.jsonl.gz", "out.parquet"]), (0, vec!["out.csv", "out.tsv.zst"])];
        for (depth, names) in formats {
            let (project, rows) = tidy(seed, depth);
            for name in names {
                run_with(Options::default(), &project, &[source("in.jsonl"), sink(name)]);
                assert_gives(&project, &[source(name)], &rows, seed);
            }
        }
    }
}

#[test]
fn a_workbook_reads_back_what_it_wrote() {
    let form = Form::Object(vec![
        ("n".into(), Form::Whole),
        ("x".into(), Form::Fraction),
        ("t".into(), Form::Text),
        ("b".into(), Form::Boolean),
    ]);
    for seed in seeds(10) {
        let (project, rows) = (Project::new(), generated::rows(&mut Rng::with_seed(seed), &form, false));
        run_with(Options::default(), project.write("in.jsonl", lines(&rows)), &[source("in.jsonl"), sink("out.xlsx")]);
        // Longs past Excel's fifteen digits are in text cells.
        assert_gives(
            &project,
            &[json!({ "kind": "source", "path": "out.xlsx", "schema": ["n as long"] })],
            &rows,
            seed,
        );
    }
}

/// Unrolling as the manual words it: from the outside in, keeping a row without elements unless it is under the root.
fn naive_unroll(row: &Value, path: &[&str], root_levels: usize) -> Vec<Value> {
    let Some((name, rest)) = path.split_first() else { return vec![row.clone()] };
    let elements = row[name].as_array().filter(|elements| !elements.is_empty()).cloned();
    let elements = elements.unwrap_or(if root_levels == 0 { vec![Value::Null] } else { vec![] });
    let with = |element: Value| {
        let mut copy = row.clone();
        copy[name] = element;
        copy
    };
    elements.iter().flat_map(|element| naive_unroll(element, rest, root_levels.saturating_sub(1))).map(with).collect()
}

#[test]
fn flatten_agrees_with_a_naive_model() {
    let array = |form| Form::Array(Box::new(form));
    let leg = Form::Object(vec![("port".into(), Form::Text), ("crates".into(), array(Form::Whole))]);
    let form = Form::Object(vec![("legs".into(), array(leg)), ("flags".into(), array(Form::Text))]);
    for seed in seeds(40) {
        let (project, rows) = (Project::new(), generated::rows(&mut Rng::with_seed(seed), &form, false));
        let (root, root_levels, also_flags) =
            [("", 0, false), ("legs", 1, false), ("legs.crates", 2, false), ("", 0, true)][seed as usize % 4];
        let unroll = &["legs.crates", "flags"][..1 + usize::from(also_flags)];
        let flatten = json!({ "kind": "flatten", "unroll": unroll, "root": root, "columns": ["id", "flags", "legs.port", "legs.crates"] });
        let expected: Vec<Value> = (rows.iter().flat_map(|row| naive_unroll(row, &["legs", "crates"], root_levels)))
            .flat_map(|row| naive_unroll(&row, &["flags"][..also_flags.into()], 0))
            .map(|row| json!({ "id": row["id"], "flags": row["flags"], "port": row["legs"]["port"], "crates": row["legs"]["crates"] }))
            .collect();
        assert_gives(project.write("in.jsonl", lines(&rows)), &[source("in.jsonl"), flatten], &expected, seed);
    }
}

pub fn awkward_options(random: &mut Rng) -> Options {
    Options {
        keeps_rows: false,
        threads: random.usize(1..5),
        chunk_bytes: random.usize(1..200),
        sample_bytes: random.usize(1..400),
        memory: None,
    }
}

fn messy(seed: u64) -> (Rng, Vec<Value>, Vec<Value>) {
    let mut random = Rng::with_seed(seed);
    let form = generated::object_form(&mut random, 3);
    let rows = generated::rows(&mut random, &form, true);
    let steps = match seed % 5 {
        0 => vec![],
        1 => vec![json!({ "kind": "flatten", "unroll": ["a"], "position": "at" })],
        2 => vec![json!({ "kind": "select", "columns": ["id", "each(match(type == 'string' || type == 'array'))"] })],
        3 => vec![
            json!({ "kind": "aggregate", "group_by": ["a"], "columns": ["ids = collect(id)", "x = sum(id / 7)", "l = last(a)"] }),
        ],
        _ => vec![json!({ "kind": "stringify", "columns": ["a"] }), json!({ "kind": "parse", "columns": ["a"] })],
    };
    (random, rows, steps)
}

#[test]
fn the_result_does_not_depend_on_sample_chunks_threads_or_json_form() {
    for seed in seeds(40) {
        let ((mut random, rows, steps), project) = (messy(seed), Project::new());
        let result = |options, source: Value| result_with(options, &project, &[&[source], &steps[..]].concat());
        project.write("in.jsonl", lines(&rows));
        let expected = result(Options::default(), source("in.jsonl"));
        let forms = [
            (lines(&rows), ""),
            (json!(rows).to_string(), ""),
            (format!("{:#}", json!(rows)), ""),
            (rows.iter().map(|row| format!("{row:#}")).collect(), ""),
            (json!({ "before": rows, "data": { "rows": rows }, "after": 1.5 }).to_string(), "data.rows"),
        ];
        for (text, records) in forms {
            project.write("in.json", &text);
            assert_eq!(
                result(
                    awkward_options(&mut random),
                    json!({ "kind": "source", "path": "in.json", "records": records })
                ),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn delimited_text_and_xml_do_not_depend_on_sample_or_chunks() {
    const CELLS: [&str; 12] = [
        "1",
        "-20",
        "1.5",
        "19.90",
        "99999999999999999999",
        "0.12345678901234567891",
        "007",
        "true",
        "2024-03-01",
        "",
        "\"\"",
        "\"a\r\n\"\"b\"",
    ];
    for seed in seeds(40) {
        let (mut random, project) = (Rng::with_seed(seed), Project::new());
        let usual = [(); 3].map(|()| random.usize(..CELLS.len()));
        let table: Vec<[&str; 3]> = (0..20)
            .map(|_| usual.map(|cell| CELLS[if random.usize(..15) == 0 { random.usize(..CELLS.len()) } else { cell }]))
            .collect();
        project.write(
            "in.csv",
            "a,b,c\r\n".to_owned() + &table.iter().map(|row| row.join(",") + "\r\n").collect::<String>(),
        );
        let element = |[a, b, c]: &[&str; 3]| {
            format!(
                "<o><a>{a}</a>{}</o>",
                if b.len() == c.len() { format!("<b k='{b}'>{c}</b>") } else { format!("<b>{b}</b>") }
            )
        };
        project.write("in.xml", format!("<r>{}</r>", table.iter().map(element).collect::<String>()));
        for steps in [[source("in.csv")], [json!({ "kind": "source", "path": "in.xml", "records": "r.o" })]] {
            assert_eq!(
                result_with(awkward_options(&mut random), &project, &steps),
                result_with(Options::default(), &project, &steps),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_preview_is_the_run() {
    for seed in seeds(40) {
        let ((mut random, rows, steps), project) = (messy(seed), Project::new());
        let steps = [&[source("in.jsonl")], &steps[..]].concat();
        let job = job(project.write("in.jsonl", lines(&rows)), &steps);
        let port = Port::main(&job.flow.nodes[steps.len() - 1].name);
        let preview = Engine::new(awkward_options(&mut random))
            .unwrap()
            .preview(&job, &port, usize::MAX, &Control::default())
            .unwrap();
        let mut shown = Vec::new();
        for (batch, row) in (0..preview.rows()).filter_map(|row| preview.locate(row)) {
            Printer::of_rows(batch).json(row, NullFields::Keep, &mut shown);
            shown.push(b'\n');
        }
        assert!(!preview.is_partial);
        assert_eq!(String::from_utf8(shown).unwrap(), result_with(Options::default(), &project, &steps), "seed {seed}");
    }
}
