//! Columns from examples: each task of `tests/from_examples.txt` is solved as a user would, with at most three.

use flowmill::authoring::examples::{self, Example, Table};
use flowmill::compile::Job;
use flowmill::engine::{Control, Engine, Options, ScanMode};
use flowmill::flow::{Flow, Port};
use serde_json::{Map, Value};

use crate::project::{Project, chained, repository, source};

const MAX_EXAMPLES: usize = 3;

/// A cell is JSON, or else plain text.
fn cell(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// Types the first two rows' values, and then that of the first row which is wrong. Returns the expression that gives all.
fn solve(engine: &Engine, lines: &[&str]) -> Result<String, String> {
    let names: Vec<&str> = lines[0].split(" | ").collect();
    let mut input = String::new();
    let mut wanted = Vec::new();
    for line in &lines[1..] {
        let (cells, value) = line.rsplit_once(" => ").unwrap();
        let row: Map<_, _> = names.iter().map(|name| name.to_string()).zip(cells.split(" | ").map(cell)).collect();
        input += &format!("{}\n", Value::Object(row));
        wanted.push(value);
    }
    let project = Project::new();
    project.write("in.jsonl", input);
    let flow = Flow::from_text(&chained(&[source("in.jsonl")]).to_string()).unwrap();
    let job = Job { flow, folder: project.path(""), ..Job::default() };
    let control = Control::default();
    let compiled = engine.check(&job, ScanMode::Full, &control).unwrap();
    let port = Port::main("source");
    let table = Table::new(compiled.columns(&port).unwrap(), &[names[0].to_owned()]);
    let relation = compiled.relation(&port).unwrap();
    let rows = table.first_rows(&|_, visit| engine.each_batch(&compiled, relation, &control, visit)).unwrap();

    let example = |index: usize| Example { row: rows[index].clone(), wanted: wanted[index].to_owned() };
    let mut given = vec![example(0), example(1)];
    loop {
        let formula = examples::find(&table, &given, &rows, &|| Ok(())).unwrap().ok_or("none fits")?;
        let results = table.results(&formula, &rows).unwrap();
        let is_right = |index: &usize| {
            results[*index]
                .as_deref()
                .is_some_and(|it| it == wanted[*index] || it.strip_suffix(".0") == Some(wanted[*index]))
        };
        let Some(wrong) = (0..rows.len()).find(|index| !is_right(index)) else { return Ok(formula.expression) };
        if given.len() == MAX_EXAMPLES {
            return Err(format!("{} gives {:?} for {}", formula.expression, results[wrong], lines[wrong + 1]));
        }
        given.push(example(wrong));
    }
}

#[test]
fn each_task_is_solved_by_a_readable_expression() {
    let engine = Engine::new(Options::interactive()).unwrap();
    let tasks = std::fs::read_to_string(repository().join("tests/from_examples.txt")).unwrap();
    let mut found = String::new();
    let mut failures = Vec::new();
    for task in tasks.split("=== ").skip(1) {
        let lines: Vec<&str> = task.lines().filter(|line| !line.is_empty()).collect();
        match solve(&engine, &lines[1..]) {
            Ok(expression) => found += &format!("{}: {expression}\n", lines[0]),
            Err(reason) => failures.push(format!("{}: {reason}", lines[0])),
        }
    }
    assert!(failures.is_empty(), "{}\n\nThe others gave:\n{found}", failures.join("\n"));
    crate::snapshots::assert_snapshot("", "from_examples", &found);
}

#[test]
fn unrelated_values_have_no_expression() {
    let engine = Engine::new(Options::interactive()).unwrap();
    let task = ["country", "Norway => Oslo", "Peru => Lima", "Japan => Tokyo"];
    assert_eq!(solve(&engine, &task), Err("none fits".into()));
}
