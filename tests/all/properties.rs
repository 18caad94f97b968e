//! The promise about values, on generated data.

use std::collections::BTreeMap;

use flowmill::compile::Job;
use flowmill::engine::{Control, Engine, Options};
use flowmill::flow::{Flow, Port};
use flowmill::value::print::{NullFields, Printer};
use proptest::array::{uniform3, uniform5};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::generated::{self, Conformance, Schema, awkward_options, lines, without_null_fields};
use crate::project::{Project, chained, sink, source};
use crate::testing::check_property;

const MAX_ROWS: usize = 60;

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
fn assert_gives(project: &Project, steps: &[Value], expected: &[Value]) {
    let result = result_with(Options::default(), project, steps);
    let rows: Vec<Value> =
        result.lines().map(|line| without_null_fields(&serde_json::from_str(line).unwrap())).collect();
    assert_eq!(rows, expected.iter().map(without_null_fields).collect::<Vec<_>>(), "{}", steps[0]);
}

/// A project with these rows in `in.jsonl`.
pub fn project_with(rows: &[Value]) -> Project {
    let project = Project::new();
    project.write("in.jsonl", lines(rows));
    project
}

#[test]
fn stringify_then_parse_is_the_identity() {
    let every_column = |kind| json!({ "kind": kind, "columns": ["each(match(true()))"] });
    let steps = [source("in.jsonl"), every_column("stringify"), every_column("parse")];
    check_property(40, generated::rows(3, Conformance::Strict, MAX_ROWS), |rows| {
        assert_gives(&project_with(&rows), &steps, &rows);
    });
}

/// Whether, at some path in `values`, there are objects and none of them has a field.
fn has_fieldless_struct(values: &[&Value]) -> bool {
    let elements: Vec<&Value> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
    if !elements.is_empty() {
        return has_fieldless_struct(&elements);
    }
    let mut fields: BTreeMap<&String, Vec<&Value>> = BTreeMap::new();
    for (name, field) in values.iter().filter_map(|value| value.as_object()).flatten() {
        fields.entry(name).or_default().push(field);
    }
    if fields.is_empty() {
        return values.iter().any(|value| value.is_object());
    }
    fields.values().any(|values| has_fieldless_struct(values))
}

#[test]
fn each_format_reads_back_what_it_wrote() {
    let formats = [(3, vec!["out.json", "out.jsonl.gz", "out.parquet"]), (0, vec!["out.csv", "out.tsv.zst"])];
    for (depth, names) in formats {
        check_property(40, generated::rows(depth, Conformance::Strict, MAX_ROWS), |rows| {
            let project = project_with(&rows);
            for name in &names {
                // Parquet has no such struct, so the sink writes it as JSON text.
                if name.ends_with(".parquet") && has_fieldless_struct(&[&json!(rows)]) {
                    continue;
                }
                run_with(Options::default(), &project, &[source("in.jsonl"), sink(name)]);
                assert_gives(&project, &[source(name)], &rows);
            }
        });
    }
}

#[test]
fn a_workbook_reads_back_what_it_wrote() {
    let schema =
        Schema::Object(vec![("n", Schema::Integer), ("x", Schema::Float), ("t", Schema::Text), ("b", Schema::Boolean)]);
    // Longs past Excel's fifteen digits are in text cells.
    let read_back = [json!({ "kind": "source", "path": "out.xlsx", "schema": ["n as long"] })];
    check_property(10, generated::rows_of(&schema, Conformance::Strict, MAX_ROWS), |rows| {
        let project = project_with(&rows);
        run_with(Options::default(), &project, &[source("in.jsonl"), sink("out.xlsx")]);
        assert_gives(&project, &read_back, &rows);
    });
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

/// Whether some row has a value at `path`, looking through arrays. A flow can only name a field that its input has.
fn has_path(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (Value::Array(elements), _) => elements.iter().any(|element| has_path(element, path)),
        (_, [name, rest @ ..]) => has_path(&value[name], rest),
        (_, []) => !value.is_null(),
    }
}

#[test]
fn flatten_agrees_with_a_naive_model() {
    let array = |element| Schema::Array(Box::new(element));
    let leg = Schema::Object(vec![("port", Schema::Text), ("crates", array(Schema::Integer))]);
    let schema = Schema::Object(vec![("legs", array(leg)), ("flags", array(Schema::Text))]);
    let rows = generated::rows_of(&schema, Conformance::Strict, MAX_ROWS).prop_filter("a field is missing", |rows| {
        let paths: [&[&str]; 3] = [&["legs", "port"], &["legs", "crates"], &["flags"]];
        paths.iter().all(|path| rows.iter().any(|row| has_path(row, path)))
    });
    // Each variant is the `root` setting, its number of levels, and a second array to unroll.
    let variants: [(&str, usize, &[&str]); 4] =
        [("", 0, &[]), ("legs", 1, &[]), ("legs.crates", 2, &[]), ("", 0, &["flags"])];
    check_property(40, (rows, select(variants.to_vec())), |(rows, (root, root_levels, second))| {
        let unroll = [&["legs.crates"], second].concat();
        let columns = ["id", "flags", "legs.port", "legs.crates"];
        let flatten = json!({ "kind": "flatten", "unroll": unroll, "root": root, "columns": columns });
        let mut expected = Vec::new();
        for row in rows.iter().flat_map(|row| naive_unroll(row, &["legs", "crates"], root_levels)) {
            for row in naive_unroll(&row, second, 0) {
                let leg = &row["legs"];
                expected.push(
                    json!({ "id": row["id"], "flags": row["flags"], "port": leg["port"], "crates": leg["crates"] }),
                );
            }
        }
        assert_gives(&project_with(&rows), &[source("in.jsonl"), flatten], &expected);
    });
}

/// Rows of mixed types that have the column `a`, and steps that work on it.
fn mixed_rows_and_steps() -> impl Strategy<Value = (Vec<Value>, Vec<Value>)> {
    let rows = generated::rows(3, Conformance::Loose, MAX_ROWS)
        .prop_filter("no row has the column", |rows| rows.iter().any(|row| row.get("a").is_some()));
    let steps = vec![
        vec![],
        vec![json!({ "kind": "flatten", "unroll": ["a"], "position": "at" })],
        vec![json!({ "kind": "select", "columns": ["id", "each(match(type == 'string' || type == 'array'))"] })],
        vec![
            json!({ "kind": "aggregate", "group_by": ["a"], "columns": ["ids = collect(id)", "x = sum(id / 7)", "l = last(a)"] }),
        ],
        vec![json!({ "kind": "stringify", "columns": ["a"] }), json!({ "kind": "parse", "columns": ["a"] })],
    ];
    (rows, select(steps))
}

#[test]
fn the_result_does_not_depend_on_sample_chunks_threads_or_json_form() {
    check_property(40, (mixed_rows_and_steps(), uniform5(awkward_options())), |((rows, steps), options)| {
        let project = project_with(&rows);
        let result = |options, source: Value| result_with(options, &project, &[&[source], &steps[..]].concat());
        let expected = result(Options::default(), source("in.jsonl"));
        let forms = [
            (lines(&rows), ""),
            (json!(rows).to_string(), ""),
            (format!("{:#}", json!(rows)), ""),
            (rows.iter().map(|row| format!("{row:#}")).collect(), ""),
            (json!({ "before": rows, "data": { "rows": rows }, "after": 1.5 }).to_string(), "data.rows"),
        ];
        for ((text, records), options) in forms.into_iter().zip(options) {
            project.write("in.json", &text);
            assert_eq!(result(options, json!({ "kind": "source", "path": "in.json", "records": records })), expected);
        }
    });
}

#[test]
fn delimited_text_and_xml_do_not_depend_on_sample_or_chunks() {
    const CELLS: &[&str] = &[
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
    // Each column repeats one cell, and has a different one now and then.
    let exceptions = vec(uniform3(option::weighted(1.0 / 15.0, select(CELLS))), 20);
    let table = (uniform3(select(CELLS)), exceptions).prop_map(|(defaults, exceptions)| {
        let row = |row: &[Option<&'static str>; 3]| [0, 1, 2].map(|column| row[column].unwrap_or(defaults[column]));
        exceptions.iter().map(row).collect::<Vec<_>>()
    });
    check_property(40, (table, awkward_options()), |(table, options)| {
        let project = Project::new();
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
                result_with(options.clone(), &project, &steps),
                result_with(Options::default(), &project, &steps),
            );
        }
    });
}

#[test]
fn the_preview_is_the_run() {
    check_property(40, (mixed_rows_and_steps(), awkward_options()), |((rows, steps), options)| {
        let project = project_with(&rows);
        let steps = [&[source("in.jsonl")], &steps[..]].concat();
        let job = job(&project, &steps);
        let port = Port::main(&job.flow.nodes[steps.len() - 1].name);
        let (preview, _) = Engine::new(options).unwrap().preview(&job, &port, usize::MAX, &Control::default()).unwrap();
        let mut previewed = Vec::new();
        for (batch, row) in (0..preview.rows()).filter_map(|row| preview.locate(row)) {
            Printer::of_rows(batch).json(row, NullFields::Keep, &mut previewed);
            previewed.push(b'\n');
        }
        assert!(!preview.is_partial);
        assert_eq!(String::from_utf8(previewed).unwrap(), result_with(Options::default(), &project, &steps));
    });
}
