//! On the command line, a secret or the machine's credentials go only to a host that the user has allowed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::project::{CommandResult, FLOW, Project, chained, command_result, sink, source};
use crate::remote::with;

const VARIABLES: [(&str, &str); 3] =
    [("KEY", "Hunter2"), ("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "key")];

/// A server that gives one row to anyone. Gives its address, and the head of each request.
fn listen() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            _ = sender.send(lines.collect::<Vec<_>>().join("\n"));
            _ = stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n[{\"n\":1}]",
            );
        }
    });
    (address, requests)
}

fn call(steps: &[Value], arguments: &[&str], variables: &[(&str, &str)]) -> CommandResult {
    let mut flow = chained(steps);
    flow["parameters"] = json!({ "KEY": { "type": "secret" } });
    let project = Project::new();
    let mut command = project.write("in.csv", "n\n1\n").write(FLOW, flow.to_string()).command(arguments);
    command_result(command.env_clear().envs(VARIABLES).envs(variables.iter().copied()).output().unwrap())
}

#[test]
fn no_command_sends_anything_to_a_host_that_is_not_allowed() {
    let (address, requests) = listen();
    let api = source(&format!("http://{address}/rows"));
    let table = with(sink(&format!("postgres://mill:{{$KEY}}@{address}/shop")), json!({ "table": "t" }));
    let flows = [
        [with(api.clone(), json!({ "token": "{$KEY}" })), sink("out.csv")],
        [with(api, json!({ "headers": { "X-Key": "{$KEY}" } })), sink("out.csv")],
        [source(&format!("http://{address}/rows?q={{$KEY}}")), sink("out.csv")],
        [with(source("s3://bucket/a.csv"), json!({ "endpoint": format!("http://{address}") })), sink("out.csv")],
        [source("in.csv"), table],
    ];
    for steps in &flows {
        for command in [&["run", FLOW][..], &["check", FLOW], &["export", FLOW, "--to", "spark"]] {
            call(steps, command, &[("FLOWMILL_ALLOW_HOSTS", "example.com")]).fails(1, "add --allow-host 127.0.0.1,");
        }
    }
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn an_option_or_a_variable_allows_a_host_and_so_does_a_secret_that_is_the_whole_address() {
    let (address, requests) = listen();
    let steps = [with(source(&format!("http://{address}/rows")), json!({ "token": "{$KEY}" })), sink("out.csv")];
    call(&steps, &["run", FLOW, "--allow-host", "127.0.0.1"], &[]).ok();
    call(&steps, &["run", FLOW], &[("FLOWMILL_ALLOW_HOSTS", &format!("example.com, {address}"))]).ok();
    assert_eq!(requests.try_iter().filter(|head| head.contains("Bearer Hunter2")).count(), 2);
    let url = format!("http://{address}/rows?key=abc");
    call(&[source("{$KEY}"), sink("out.csv")], &["run", FLOW], &[("KEY", &url)]).ok();
    call(&[source("{$KEY}&more"), sink("out.csv")], &["run", FLOW], &[("KEY", &url)]).fails(1, "--allow-host");
}

#[test]
fn a_secret_in_the_name_of_a_host_is_neither_looked_up_nor_shown() {
    let result = call(&[source("http://{$KEY}.localhost/rows"), sink("out.csv")], &["check", FLOW], &[]);
    assert!(!result.messages.to_lowercase().contains("hunter2"), "{}", result.messages);
    result.fails(1, "send the secret KEY to http://***.localhost");
}
