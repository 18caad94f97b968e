//! Runs the cases in `tests/cases`. A case is a title line, `=== title`, and sections that start with `--- name`:
//!
//! - a file's name: its content
//! - `flow`: a step a line, chained after a source on the first file unless the first step is a source
//! - `values`: lines of `expression => JSON`, each for the first row of the first file
//! - `rows`: exactly what the last step gives as JSON Lines, in a run and in a preview
//! - `out/NAME`: exactly what a sink writes there
//! - `says`: lines that the report holds; `never`: lines that it does not
//! - `fails`: lines that the failed run's messages hold

use serde_json::{Value, json};

use crate::project::{FLOW, Project, chained, repository, sink, source};

fn run_case(body: &str) -> Result<(), String> {
    let body = format!("\n{}", body.trim_end_matches('\n'));
    let sections: Vec<(&str, String)> = (body.split("\n--- ").skip(1))
        .map(|section| {
            section.split_once('\n').map_or((section, String::new()), |(name, text)| (name, format!("{text}\n")))
        })
        .collect();
    let section = |wanted: &str| sections.iter().find(|(name, _)| *name == wanted).map(|(_, text)| text.as_str());
    let (outputs, inputs): (Vec<_>, Vec<_>) =
        sections.iter().filter(|(name, _)| name.contains('.')).partition(|(name, _)| name.starts_with("out/"));
    let values: Vec<_> =
        section("values").unwrap_or_default().lines().map(|line| line.rsplit_once(" => ").expect(line)).collect();
    assert!(
        section("rows").or(section("fails")).is_some() || !values.is_empty() || !outputs.is_empty(),
        "the case expects nothing"
    );

    let project = Project::new();
    inputs.iter().for_each(|(name, text)| _ = project.write(name, text));
    let mut steps: Vec<Value> =
        section("flow").unwrap_or_default().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    if steps.first().is_none_or(|first| first["kind"] != "source") {
        steps.insert(0, source(inputs[0].0));
    }
    let named = values.iter().enumerate().map(|(place, (expression, _))| format!("v{place} = {expression}"));
    steps.extend((!values.is_empty()).then(|| json!({ "kind": "select", "columns": named.collect::<Vec<_>>() })));
    let last = chained(&steps)["nodes"][steps.len() - 1]["name"].as_str().unwrap().to_owned();
    steps.extend((steps[steps.len() - 1]["kind"] != "sink").then(|| sink("out/rows.jsonl")));
    let run = project.flow(&steps).run();

    let require = |holds: bool, what: String| if holds { Ok(()) } else { Err(format!("{what}\n{}", run.messages)) };
    require(run.status == Some(section("fails").is_some().into()), format!("the run ended with {:?}", run.status))?;
    for line in [section("says"), section("fails")].into_iter().flatten().flat_map(str::lines) {
        require(run.messages.contains(line), format!("no message holds: {line}"))?;
    }
    for line in section("never").unwrap_or_default().lines().chain(["panicked"]) {
        require(!run.messages.contains(line), format!("a message holds: {line}"))?;
    }
    if section("fails").is_some() {
        return require(project.list("out").is_empty(), "the failed run left files".into());
    }
    for (place, (expression, value)) in values.iter().enumerate() {
        let row = project.read("out/rows.jsonl").lines().next().unwrap_or_default().to_owned();
        let is_there = [",\"v", "}"].iter().any(|next| row.contains(&format!("\"v{place}\":{value}{next}")));
        require(is_there, format!("v{place}, {expression}, is not {value} in {row}"))?;
    }
    if let Some(rows) = section("rows") {
        require(project.read("out/rows.jsonl") == rows, format!("the run gave:\n{}", project.read("out/rows.jsonl")))?;
        let preview = project.call(&["preview", FLOW, &last, "--rows", "all", "--format", "jsonl"]);
        require(preview.out == rows, format!("the preview gave:\n{}{}", preview.out, preview.messages))?;
    }
    outputs.iter().try_for_each(|(name, text)| {
        require(project.read(name) == *text, format!("{name} holds:\n{}", project.read(name)))
    })
}

fn run_file(name: &str) {
    let text = std::fs::read_to_string(repository().join(format!("tests/cases/{name}.txt"))).unwrap();
    let text = format!("\n{text}");
    let cases: Vec<(&str, &str)> = text.split("\n=== ").skip(1).map(|case| case.split_once('\n').unwrap()).collect();
    let failures: Vec<String> =
        cases.iter().filter_map(|(title, body)| Some(format!("=== {title}: {}", run_case(body).err()?))).collect();
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! files {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            run_file(stringify!($name));
        })*
    };
}

files!(
    json, delimited, xml, flatten, parse, aggregate, columns, sinks, joins, streams, windows, pivots, marks, language
);
