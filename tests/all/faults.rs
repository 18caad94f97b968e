//! Whatever goes wrong in mid-run, earlier outputs stay as they were.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::project::{FLOW, Project, command_result, sink, source};

const EARLIER: &str = "earlier\n";

/// A flow that writes for far longer than any test waits: every pairing of two long arrays, in an input past the sample.
fn endless() -> Project {
    let project = Project::new();
    let numbers = json!((0..30_000).collect::<Vec<_>>());
    project
        .write("in.jsonl", format!("{}\n", json!({ "a": numbers, "b": numbers })).repeat(40))
        .write("out/a.csv", EARLIER);
    project.flow(&[source("in.jsonl"), json!({ "kind": "flatten", "unroll": ["a", "b"] }), sink("out/a.csv")]);
    project
}

fn start_writing(project: &Project) -> Child {
    let mut child = project.command(&["run", FLOW, "--threads", "1"]).stderr(Stdio::piped()).spawn().unwrap();
    while !project.list("out").iter().any(|name| project.path(&format!("out/{name}/0")).exists()) {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it wrote");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

#[track_caller]
fn assert_untouched(project: &Project) {
    assert_eq!((project.list("out"), project.read("out/a.csv")), (vec!["a.csv".to_owned()], EARLIER.to_owned()));
}

#[test]
fn ctrl_c_cancels_and_leaves_nothing_behind() {
    let project = endless();
    let child = start_writing(&project);
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap();
    command_result(child.wait_with_output().unwrap()).fails(1, "Cancelled");
    assert_untouched(&project);
}

#[test]
fn the_next_run_clears_what_a_killed_one_left_but_not_what_a_living_one_holds() {
    let project = endless();
    let mut child = start_writing(&project);
    project.write("small.csv", EARLIER).flow(&[source("small.csv"), sink("out/a.csv")]).run().ok();
    let while_alive = project.list("out").len();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((while_alive, project.read("out/a.csv")), (2, EARLIER.to_owned()));
    project.run().ok();
    assert_untouched(&project);
}

#[test]
fn a_disk_that_fills_up_is_an_error() {
    let project = endless();
    // A limit on the size of files fails a write just as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" run {FLOW}");
    let output =
        Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_flowmill")]).current_dir(project.path("")).output();
    command_result(output.unwrap()).fails(1, "sink: cannot write");
    assert_untouched(&project);
}

#[test]
fn a_disk_that_fills_up_under_a_workbook_is_an_error_too() {
    let project = Project::new();
    project.write("in.csv", format!("k,v\n{}", "a,1\n".repeat(20_000))).flow(&[source("in.csv"), sink("out.xlsx")]);
    let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" run {FLOW}");
    let output =
        Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_flowmill")]).current_dir(project.path("")).output();
    command_result(output.unwrap()).fails(1, "out.xlsx: File too large");
    assert_eq!(project.list(""), ["in.csv", FLOW]);
}

#[test]
fn a_kill_while_files_are_moved_is_settled_by_the_next_run_in_that_folder() {
    let project = Project::new();
    let keys = Vec::from_iter((0..1000).map(|key| format!("k{key:04}")));
    for key in keys.iter() {
        project.write(&format!("out/{key}.csv"), EARLIER);
    }
    project.write("in.csv", format!("k\n{}\n", keys.join("\n")));
    project.flow(&[source("in.csv"), json!({ "kind": "sink", "path": "out/*.csv", "file_per": "k" })]);
    let mut child = project.command(&["run", FLOW]).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() && project.read("out/k0000.csv") == EARLIER {}
    child.kill().unwrap();
    child.wait().unwrap();
    let count_new = || keys.iter().filter(|key| project.read(&format!("out/{key}.csv")) != EARLIER).count();
    let was_cut_short = count_new() < keys.len();
    let messages = project.flow(&[source("in.csv"), sink("out/other.jsonl")]).run().ok().messages;
    assert_eq!(count_new(), if was_cut_short { 0 } else { keys.len() });
    assert!(!was_cut_short || messages.contains("The files from before it are back"), "{messages}");
    assert_eq!(project.list("out").len(), keys.len() + 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_run_leaves_no_spilled_rows() {
    let project = Project::new();
    let rows: String =
        (0..400_000_u64).map(|row| format!("{},a{row:064}\n", row * 2_654_435_761 % (1 << 32))).collect();
    project.write("in.csv", format!("n,s\n{rows}")).write("tmp/.keep", "");
    project.flow(&[source("in.csv"), json!({ "kind": "sort", "order": ["n"] }), sink("out.csv")]);
    let folder = project.path("tmp").canonicalize().unwrap();
    let mut child = project.command(&["run", FLOW, "--memory", "32MB"]).env("TMPDIR", &folder).spawn().unwrap();
    let open_files = format!("/proc/{}/fd/*", child.id());
    let is_spill_file = |file: std::path::PathBuf| file.read_link().is_ok_and(|path| path.starts_with(&folder));
    let has_spilled = || glob::glob(&open_files).unwrap().flatten().any(is_spill_file);
    while !has_spilled() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it spilled");
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(project.list("tmp"), [".keep"]);
}

#[test]
fn a_source_that_changes_or_vanishes_fails_the_run() {
    let changes: [(fn(&Project), _); 2] = [
        (
            |project| {
                std::io::Write::write_all(
                    &mut std::fs::File::options().append(true).open(project.path("in.jsonl")).unwrap(),
                    b"{}\n",
                )
                .unwrap()
            },
            "it changed while",
        ),
        (|project| std::fs::remove_file(project.path("in.jsonl")).unwrap(), "it vanished while"),
    ];
    for (change, says) in changes {
        let project = Project::new();
        project.write("in.jsonl", "{\"a\":[1,2,3,4,5,6,7,8]}\n".repeat(400_000)).write("out/a.csv", EARLIER);
        project.flow(&[source("in.jsonl"), json!({ "kind": "flatten", "unroll": ["a"] }), sink("out/a.csv")]);
        let child = start_writing(&project);
        let signal =
            |name: &str| Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id())).status().unwrap();
        signal("STOP");
        change(&project);
        signal("CONT");
        command_result(child.wait_with_output().unwrap()).fails(1, says);
        assert_untouched(&project);
    }
}

#[test]
fn a_sink_that_cannot_be_put_in_place_undoes_the_others() {
    let project = Project::new();
    project.write("in.csv", "a\n1\n").write("out/a.csv", EARLIER);
    let second = |path: &str| json!({ "kind": "sink", "inputs": ["source"], "path": path });
    // Only once the first file is in place does it turn out to stand where the second needs a folder.
    project
        .flow(&[source("in.csv"), sink("out/a.csv"), second("out/b.csv"), second("out/b.csv/c.csv")])
        .run()
        .fails(1, "cannot write");
    assert_untouched(&project);
    project.flow(&[source("in.csv"), sink("out/a.csv"), second("out/a.csv/c.csv")]).run().fails(1, "cannot write");
    assert_untouched(&project);
}

#[test]
fn an_output_keeps_its_permissions_and_its_link_and_a_read_only_one_is_left_alone() {
    let project = Project::new();
    project.write("in.csv", "a\n1\n").write("out/a.csv", EARLIER).flow(&[source("in.csv"), sink("link.csv")]);
    std::os::unix::fs::symlink("out/a.csv", project.path("link.csv")).unwrap();
    let set_mode =
        |mode| std::fs::set_permissions(project.path("out/a.csv"), std::fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o444);
    project.run().fails(1, "read-only");
    assert_untouched(&project);
    set_mode(0o600);
    project.run().ok();
    assert_eq!(
        (project.read("out/a.csv"), project.path("out/a.csv").metadata().unwrap().permissions().mode() & 0o777),
        ("a\n1\n".into(), 0o600)
    );
    project.flow(&[source("out/a.csv"), sink("link.csv")]).run().fails(1, "may not write where it reads");
}
