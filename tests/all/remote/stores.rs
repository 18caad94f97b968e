//! S3 and Azure Blob Storage.

use serde_json::{Value, json};

use super::servers::{Api, Daemon, failing_relay, reply};
use super::{run, run_with, with};
use crate::project::{Project, sink, source};

fn check_store(scheme: &str, server: &Daemon, account: &str, variables: &[(&str, &str)]) {
    let project = Project::new();
    let through = |port: u16, step: fn(&str) -> Value, key: &str| {
        with(
            step(&format!("{scheme}://lake/{key}")),
            json!({ "endpoint": format!("http://127.0.0.1:{port}{account}") }),
        )
    };
    let at = |step, key: &str| through(server.port, step, key);
    let run = |steps: &[Value]| run_with(&project, steps, json!({}), variables);
    let read = |key: &str| {
        run(&[at(source, key), sink("out.csv")]).ok();
        project.read("out.csv")
    };
    project.write("in.csv", "land,n\nNO,1\nDE,2\na b/../c,3\n");
    run(&[source("in.csv"), with(at(sink, "by land/*.csv.gz"), json!({ "file_per": "land" }))]).ok();
    run(&[source("in.csv"), at(sink, "deep/2026/all.parquet")]).ok();
    assert_eq!(read("by land"), "land,n\nDE,2\nNO,1\na b/../c,3\n");
    assert_eq!(read("by land/N*.gz"), "land,n\nNO,1\n");
    assert_eq!(read("deep/**/*.parquet"), project.read("in.csv"));
    run(&[at(source, "none/*.csv"), sink("out.csv")]).fails(1, "no file to read");
    run(&[at(source, "deep/**/*.parquet"), at(sink, "deep/x/y.parquet")]).fails(1, "may not write where it reads");
    run(&[source("in.csv"), json!({ "kind": "filter", "condition": "false" }), at(sink, "empty.jsonl")]).ok();
    assert_eq!(read("empty.jsonl"), "");

    let large = format!("id,text\n{}", format!("1,{}\n", "x".repeat(1000)).repeat(20_000));
    run(&[source("in.csv"), at(sink, "a.csv")]).ok();
    project.write("large.csv", &large);
    run(&[source("large.csv"), through(failing_relay(server.port, 3_000_000), sink, "a.csv")]).fails(1, "cannot write");
    assert_eq!(read("a.csv"), project.read("in.csv"));
    run(&[source("large.csv"), at(sink, "a.csv")]).ok();
    assert!(read("a.csv") == large);

    let wrong: Vec<_> = variables.iter().map(|(name, value)| (*name, value.replace(Daemon::KEY, "d3Jvbmc="))).collect();
    let wrong: Vec<_> = wrong.iter().map(|(name, value)| (*name, value.as_str())).collect();
    run_with(&project, &[at(source, "a.csv"), sink("out.csv")], json!({}), &wrong).fails(1, "403");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn s3_is_read_and_written() {
    check_store("s3", &Daemon::s3(), "", &[("AWS_ACCESS_KEY_ID", "miller"), ("AWS_SECRET_ACCESS_KEY", Daemon::KEY)]);
}

#[test]
#[ignore = "needs Azurite"]
fn azure_is_read_and_written() {
    let variables = [("AZURE_STORAGE_CONNECTION_STRING", &*format!("AccountName=miller;AccountKey={}", Daemon::KEY))];
    check_store("az", &Daemon::azurite(), "/miller", &variables);
}

#[test]
fn without_credentials_nothing_is_asked() {
    let server = Api::start(|_, _| reply(404, "", ""));
    let metadata = [
        ("AWS_METADATA_ENDPOINT", server.url.as_str()),
        ("AZURE_MSI_ENDPOINT", &server.url),
        ("AZURE_STORAGE_ACCOUNT_NAME", "miller"),
    ];
    for (scheme, variable) in [("s3", "AWS_ACCESS_KEY_ID"), ("az", "AZURE_STORAGE_CONNECTION_STRING")] {
        let reading = with(source(&format!("{scheme}://lake/a.csv")), json!({ "endpoint": server.url }));
        run_with(&Project::new(), &[reading, sink("out.csv")], json!({}), &metadata)
            .fails(1, &format!("no credentials for {scheme}://lake. Set {variable}"));
    }
    assert!(server.lines().is_empty());
    run(&Project::new(), &[source("ftp://127.0.0.1/a.csv"), sink("out.csv")]).fails(1, "an address starts with");
}
