//! Runs the cases in `tests/cases`. A case is a title line, `=== title`, and sections that start with `--- name`:
//!
//! - a file's name: its content
//! - `flow`: a step a line, chained after a source on the first file unless the first step is a source
//! - `values`: lines of `expression => JSON`, each for the first row of the first file
//! - `rows`: exactly what the last step gives as JSON Lines, in a run and in a preview
//! - `out/NAME`: exactly what a sink writes there
//! - `says`: lines that the report holds; `never`: lines that it does not
//! - `fails`: lines that the failed run's messages hold. The whole messages are in `tests/snapshots/errors`

use serde_json::{Value, json};

use crate::project::{FLOW, Project, chained, repository, sink, source};
use crate::snapshots::assert_snapshot;

pub struct Case {
    pub title: String,
    sections: Vec<(String, String)>,
}

impl Case {
    fn in_file(name: &str) -> Vec<Self> {
        let text = std::fs::read_to_string(repository().join(format!("tests/cases/{name}.txt"))).unwrap();
        let case = |text: &str| {
            let mut parts = text.trim_end_matches('\n').split("\n--- ");
            let section = |part: &str| {
                part.split_once('\n')
                    .map_or((part.into(), String::new()), |(name, text)| (name.into(), format!("{text}\n")))
            };
            Self { title: parts.next().unwrap().into(), sections: parts.map(section).collect() }
        };
        format!("\n{text}").split("\n=== ").skip(1).map(case).collect()
    }

    /// The cases whose run is expected to succeed.
    pub fn all_that_run() -> impl Iterator<Item = Self> {
        FILES.iter().flat_map(|name| Self::in_file(name)).filter(|case| case.section("fails").is_none())
    }

    pub fn all_that_fail() -> impl Iterator<Item = Self> {
        FILES.iter().flat_map(|name| Self::in_file(name)).filter(|case| case.section("fails").is_some())
    }

    fn section(&self, wanted: &str) -> Option<&str> {
        self.sections.iter().find(|(name, _)| name == wanted).map(|(_, text)| text.as_str())
    }

    fn files(&self) -> impl Iterator<Item = &(String, String)> {
        self.sections.iter().filter(|(name, _)| name.contains('.'))
    }

    fn inputs(&self) -> impl Iterator<Item = &(String, String)> {
        self.files().filter(|(name, _)| !name.starts_with("out/"))
    }

    fn outputs(&self) -> impl Iterator<Item = &(String, String)> {
        self.files().filter(|(name, _)| name.starts_with("out/"))
    }

    fn values(&self) -> Vec<(&str, &str)> {
        self.section("values").unwrap_or_default().lines().map(|line| line.rsplit_once(" => ").expect(line)).collect()
    }

    /// A folder with the inputs and the flow, and the name of the flow's last step before any added sink.
    pub fn project(&self) -> (Project, String) {
        let project = Project::new();
        let values = self.values();
        for (name, text) in self.inputs() {
            project.write(name, text);
        }
        let mut steps: Vec<Value> = self
            .section("flow")
            .unwrap_or_default()
            .lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect();
        if steps.first().is_none_or(|first| first["kind"] != "source") {
            steps.insert(0, source(&self.inputs().next().unwrap().0));
        }
        let named = values.iter().enumerate().map(|(index, (expression, _))| format!("v{index} = {expression}"));
        if !values.is_empty() {
            steps.push(json!({ "kind": "select", "columns": named.collect::<Vec<_>>() }));
        }
        let last = chained(&steps)["nodes"][steps.len() - 1]["name"].as_str().unwrap().to_owned();
        if steps[steps.len() - 1]["kind"] != "sink" {
            steps.push(sink("out/rows.jsonl"));
        }
        project.flow(&steps);
        (project, last)
    }
}

/// Adds a failing case's messages to `errors`.
fn run_case(case: &Case, errors: &mut String) -> Result<(), String> {
    let section = |name| case.section(name);
    let values = case.values();
    let outputs = Vec::from_iter(case.outputs());
    assert!(
        section("rows").or(section("fails")).is_some() || !values.is_empty() || !outputs.is_empty(),
        "the case expects nothing"
    );
    let (project, last) = case.project();
    let run = project.run();

    let require = |holds: bool, what: String| if holds { Ok(()) } else { Err(format!("{what}\n{}", run.messages)) };
    require(run.status == Some(section("fails").is_some().into()), format!("the run ended with {:?}", run.status))?;
    for line in [section("says"), section("fails")].into_iter().flatten().flat_map(str::lines) {
        require(run.messages.contains(line), format!("no message holds: {line}"))?;
    }
    for line in section("never").unwrap_or_default().lines().chain(["panicked"]) {
        require(!run.messages.contains(line), format!("a message holds: {line}"))?;
    }
    if section("fails").is_some() {
        *errors += &format!("=== {}\n{}\n", case.title, project.without_own_path(&run.messages));
        return require(project.list("out").is_empty(), "the failed run left files".into());
    }
    for (index, (expression, value)) in values.iter().enumerate() {
        let row = project.read("out/rows.jsonl").lines().next().unwrap_or_default().to_owned();
        let is_there = [",\"v", "}"].iter().any(|next| row.contains(&format!("\"v{index}\":{value}{next}")));
        require(is_there, format!("v{index}, {expression}, is not {value} in {row}"))?;
    }
    if let Some(rows) = section("rows") {
        require(project.read("out/rows.jsonl") == rows, format!("the run gave:\n{}", project.read("out/rows.jsonl")))?;
        let preview = project.call(&["preview", FLOW, &last, "--rows", "all", "--format", "jsonl"]);
        require(preview.out == rows, format!("the preview gave:\n{}{}", preview.out, preview.messages))?;
    }
    for (name, text) in outputs {
        require(project.read(name) == *text, format!("{name} holds:\n{}", project.read(name)))?;
    }
    Ok(())
}

fn run_file(name: &str) {
    let cases = Case::in_file(name);
    let mut errors = String::new();
    let failures: Vec<String> = cases
        .iter()
        .filter_map(|case| Some(format!("=== {}: {}", case.title, run_case(case, &mut errors).err()?)))
        .collect();
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
    if !errors.is_empty() {
        assert_snapshot("errors", name, &errors);
    }
}

macro_rules! files {
    ($($name:ident),*) => {
        const FILES: &[&str] = &[$(stringify!($name)),*];

        $(#[test]
        fn $name() {
            run_file(stringify!($name));
        })*
    };
}

files!(
    json, delimited, xml, flatten, parse, aggregate, columns, sinks, joins, streams, windows, pivots, marks, language,
    numbers, tables, folders, clean
);
