//! The gallery and the cases, exported and imported again.

use flowmill::gallery::EXAMPLES;
use serde_json::Value;

use crate::cases::Case;
use crate::exceptions::{Exceptions, Outcome};
use crate::gallery;
use crate::project::{FLOW, Project};

fn outputs(project: &Project) -> Vec<String> {
    let files = glob::glob(project.path("out/**/*.*").to_str().unwrap()).unwrap();
    let written: Vec<String> = files.map(|file| std::fs::read_to_string(file.unwrap()).unwrap()).collect();
    assert!(!written.is_empty());
    std::fs::remove_dir_all(project.path("out")).unwrap();
    written
}

/// Compares the files, and the script of a second export with that of the first.
fn trip(project: &Project) -> Outcome {
    let export = || project.call(&["export", FLOW, "--to", "adf", "-o", "adf.json"]);
    let script = || {
        let resource: Value = serde_json::from_str(&project.read("adf.json")).unwrap();
        format!("{:#}", resource["properties"]["typeProperties"]["scriptLines"])
    };
    let first = export();
    if first.status != Some(0) {
        return Outcome::Refused(first.messages);
    }
    project.run().ok();
    let before = outputs(project);
    let first_script = script();
    project.call(&["import", "adf.json", "-o", FLOW]).ok();
    export().ok();
    if script() != first_script {
        return Outcome::Differs(format!("the script:\n{first_script}\n{}", script()));
    }
    let run = project.run();
    if run.status != Some(0) {
        return Outcome::Stops(run.messages);
    }
    let after = outputs(project);
    if after == before { Outcome::Same } else { Outcome::Differs(format!("{}{before:?}\n{after:?}", first.messages)) }
}

#[test]
fn a_trip_gives_the_same_rows_and_the_same_script() {
    let mut exceptions = Exceptions::read("adf");
    for example in EXAMPLES {
        exceptions.record(example.name, trip(&gallery::project(example)));
    }
    for case in Case::all_that_run() {
        exceptions.record(&case.title, trip(&case.project().0));
    }
    exceptions.finish();
}
