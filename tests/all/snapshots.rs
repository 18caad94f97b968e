//! Snapshots of what the gallery's flows compile and export to. `INSTA_UPDATE=always cargo test` rewrites them.

use flowmill::compile::Job;
use flowmill::engine::{Control, Engine, Options, ScanMode};
use flowmill::flow::Flow;
use flowmill::gallery::EXAMPLES;

use crate::gallery;
use crate::project::FLOW;

/// Compares `text` with `tests/snapshots/FOLDER/NAME.snap`.
#[track_caller]
pub fn assert_snapshot(folder: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(format!("../snapshots/{folder}"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

#[test]
fn plans() {
    let engine = Engine::new(Options::default()).unwrap();
    for example in EXAMPLES {
        let project = gallery::project(example);
        let job = Job { flow: Flow::load(&project.path(FLOW)).unwrap(), folder: project.path(""), ..Job::default() };
        let compiled = engine.check(&job, ScanMode::Full, &Control::default()).unwrap();
        assert_snapshot("plans", example.name, &compiled.plan.to_string());
    }
}

/// A flow that a target refuses has the refusal as its snapshot.
fn exports(target: &str) {
    for example in EXAMPLES {
        let project = gallery::project(example);
        let export = project.call(&["export", FLOW, "--to", target]);
        assert_snapshot(target, example.name, &project.without_own_path(&(export.messages + &export.out)));
    }
}

#[test]
fn adf_resources() {
    exports("adf");
}

#[test]
fn spark_scripts() {
    exports("spark");
}
