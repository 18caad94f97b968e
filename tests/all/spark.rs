//! Exports to Spark. The ignored tests run them, and need Python with pyspark, and Java.

mod files;
mod parity;
mod session;

use flowmill::expr::functions::{self, Function};
use serde_json::json;

use crate::project::{FLOW, Project, sink, source};
use crate::reference;

fn export(project: &Project) -> Result<(), String> {
    let export = project.call(&["export", FLOW, "--to", "spark", "-o", "flow.py"]);
    assert!(export.status == Some(0) || export.messages.contains("Spark cannot"), "{}", export.messages);
    if export.status == Some(0) { Ok(()) } else { Err(export.messages) }
}

pub fn exportable_functions() -> Vec<&'static Function> {
    functions::all()
        .iter()
        .filter(|function| export(&reference::examples(&[function], "out/rows.jsonl")).is_ok())
        .collect()
}

fn with_parameters() -> Project {
    let project = Project::new();
    let odd = "it's \"odd\" `{0}`\\\n\u{2028}\u{1f600}";
    let columns = [
        format!("{} = $tags[$n] + $name", flowmill::value::quote_name(odd)),
        "day = $day".into(),
        "picked = byName($column)".into(),
    ];
    let mut flow = crate::project::chained(&[
        source("{$name} [1].jsonl"),
        json!({ "name": "class", "kind": "derive", "columns": columns }),
        sink("out/{$name}.jsonl"),
    ]);
    flow["parameters"] = json!({
        "name": { "type": "string", "default": "one" },
        "n": { "type": "long", "default": 1 },
        "tags": { "type": "string[]", "default": ["x", odd] },
        "day": { "type": "date", "expression": "addDays(toDate('2026-01-01'), $n)" },
        "column": { "type": "string", "default": "a.b" },
    });
    project
        .write("one [1].jsonl", "{\"a.b\":1}\n")
        .write("two [1].jsonl", "{\"a.b\":2}\n")
        .write(FLOW, flow.to_string());
    project
}

#[test]
fn what_spark_cannot_compute_names_node_and_function() {
    let project = Project::new();
    let derive = json!({ "name": "near", "kind": "derive", "columns": ["b = jaroWinkler(a, 'x')"] });
    project.write("in.json", "{\"a\":\"y\"}").flow(&[source("in.json"), derive, sink("out.xlsx")]);
    project.call(&["export", FLOW, "--to", "spark"]).fails(1, "near: Spark cannot compute jaroWinkler");
    project.call(&["export", FLOW, "--to", "spark"]).fails(1, "sink: Spark cannot write Excel");
    project.write("in.csv", "a,b\r\n5\" nail,\"x\"\"\ny\"\r\n").flow(&[source("in.csv"), sink("out.csv")]);
    export(&project).unwrap();
    assert!(export(project.write("in.csv", "a,b\r\n1,\"x\"\"\r\ny\"\r\n")).unwrap_err().contains("CRLF"));
}

#[test]
fn an_address_that_jdbc_would_read_differently_is_refused() {
    let project = Project::new();
    let loading = |options: &str| {
        let table = json!({ "kind": "sink", "path": format!("postgres://127.0.0.1:1/a?{options}"), "table": "t" });
        export(project.write("in.csv", "n\n1\n").flow(&[source("in.csv"), table]))
    };
    loading("sslmode=disable").unwrap();
    assert!(loading("dbname=b").unwrap_err().contains("sink: Spark cannot take the option dbname"));
}

#[test]
fn a_parameter_that_shapes_the_plan_is_built_in_and_text_is_escaped() {
    let script = with_parameters().call(&["export", FLOW, "--to", "spark"]).ok().out;
    assert!(script.contains("built_in = [\"column\"]") && script.contains("class_2 = "), "{script}");
    assert!(script.contains(r#""it's \"odd\" `{0}`\\\n\u2028\U0001f600""#), "{script}");
}

#[test]
fn without_spark_the_run_says_what_to_install() {
    let project = with_parameters();
    let mut run = project.command(&["run", FLOW, "--engine", "spark"]);
    crate::project::command_result(run.env("SPARK_HOME", project.path("none")).output().unwrap())
        .fails(1, "pip install pyspark");
    project.call(&["run", FLOW, "--master", "local"]).fails(2, "--master needs --engine spark");
}
