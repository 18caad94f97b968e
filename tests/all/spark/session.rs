//! Runs exported flows, all in one Spark session, and compares their rows with those of Flowmill's own engine.

use std::process::Command;

use serde_json::{Value, json};

use super::export;
use crate::exceptions::{Exceptions, Outcome};
use crate::project::{FLOW, Project};

pub struct Trial {
    pub title: String,
    pub project: Project,
    pub arguments: Vec<&'static str>,
    /// Files that arrive after the export.
    pub later_files: &'static [(&'static str, &'static str)],
}

impl Trial {
    pub fn new(title: impl Into<String>, project: Project) -> Self {
        Self { title: title.into(), project, arguments: vec![], later_files: &[] }
    }

    fn rows(&self) -> Vec<Vec<String>> {
        rows(&self.project, self.project.read(FLOW).contains("\"kind\":\"sort\""))
    }

    /// What Spark's run left, beside the rows of the local one.
    fn outcome(&self, local: Vec<Vec<String>>) -> Outcome {
        if self.project.path("flow.py.failed").exists() {
            assert!(self.rows().concat().is_empty(), "{} failed and left rows", self.title);
            return Outcome::Stops(self.project.read("flow.py.failed"));
        }
        let on_spark = self.rows();
        if on_spark == local {
            return Outcome::Same;
        }
        let local = local.concat();
        let on_spark = on_spark.concat();
        let only_in = |own: &[String], other: &[String]| {
            own.iter().filter(|row| !other.contains(row)).take(3).cloned().collect::<Vec<_>>().join(" ")
        };
        Outcome::Differs(format!("local: {}\nSpark: {}", only_in(&local, &on_spark), only_in(&on_spark, &local)))
    }
}

const DRIVER: &str = r#"
import runpy, sys
from pyspark.sql import SparkSession
session = SparkSession.builder.master("local[2]").config(map={
    "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.sql.shuffle.partitions": "3",
    "spark.sql.adaptive.enabled": "false", "spark.python.sql.dataFrameDebugging.enabled": "false"}).getOrCreate()
session.sparkContext.setLogLevel("OFF")
for call in sys.argv[1:]:
    sys.argv = call.split("\t")
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except BaseException as error:
        lines = [line for line in str(error).splitlines() if not line.startswith("\t")]
        print(type(error).__name__, " ".join(lines)[:3000], file=open(sys.argv[0] + ".failed", "w"))
    session.catalog.clearCache()
"#;

/// Numbers by their value, since Spark spells some doubles differently.
fn canonical(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!(number.as_f64().unwrap() + 0.0),
        Value::Array(elements) => elements.into_iter().map(canonical).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, canonical(value))).collect(),
        other => other,
    }
}

/// The lines of each output, whether it is a file or a folder of parts.
fn rows(project: &Project, in_order: bool) -> Vec<Vec<String>> {
    let output = |name: String| {
        let parts = project.list(&format!("out/{name}")).into_iter().filter(|part| part.starts_with("part-"));
        let files: Vec<String> = parts
            .map(|part| format!("out/{name}/{part}"))
            .chain([format!("out/{name}")])
            .filter(|file| project.path(file).is_file())
            .collect();
        let mut lines: Vec<String> = vec![];
        for text in files.iter().map(|file| project.read(file)) {
            let repeats_header = name.ends_with("sv") && text.lines().next() == lines.first().map(String::as_str);
            let line = |line: &str| {
                serde_json::from_str(line.trim_end_matches(','))
                    .map_or(line.to_owned(), |row| canonical(row).to_string())
            };
            lines.extend(text.lines().skip(repeats_header.into()).filter(|line| !["[", "]"].contains(line)).map(line));
        }
        if !in_order {
            lines.sort();
        }
        lines
    };
    project.list("out").into_iter().map(output).collect()
}

/// The part of [`compare`] that needs no Spark.
pub fn check_refusals(trials: &[Trial], mut exceptions: Exceptions) {
    exceptions.keep_refusals();
    for trial in trials {
        exceptions.record(&trial.title, export(&trial.project).map_or_else(Outcome::Refused, |()| Outcome::Same));
    }
    exceptions.finish();
}

pub fn compare(trials: &[Trial], mut exceptions: Exceptions) {
    let mut exported = vec![];
    let mut calls = vec![];
    for trial in trials {
        let project = &trial.project;
        if let Err(refusal) = export(project) {
            exceptions.record(&trial.title, Outcome::Refused(refusal));
            continue;
        }
        for (name, text) in trial.later_files.iter() {
            project.write(name, text);
        }
        project.call(&[&["run", FLOW], &trial.arguments[..]].concat()).ok();
        exported.push((trial, trial.rows()));
        std::fs::remove_dir_all(project.path("out")).ok();
        calls.push([&[project.path("flow.py").to_str().unwrap()], &trial.arguments[..]].concat().join("\t"));
    }
    let scratch = Project::new();
    let mut driver = Command::new("python3");
    driver.args(["-c", DRIVER]).args(calls).env("SPARK_LOCAL_IP", "127.0.0.1").current_dir(scratch.path(""));
    let result = driver.output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    for (trial, local) in exported {
        exceptions.record(&trial.title, trial.outcome(local));
    }
    exceptions.finish();
}
