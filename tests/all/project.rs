//! A scratch folder, and the program run in it as a user's script would run it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

pub const FLOW: &str = "test.flow.json";

pub struct Project(tempfile::TempDir);

/// The exit status of a command, with its standard output in `out` and its standard error in `messages`.
#[derive(Debug)]
pub struct CommandResult {
    pub status: Option<i32>,
    pub out: String,
    pub messages: String,
}

impl CommandResult {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.messages);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, expected: &str) {
        assert_eq!(self.status, Some(status), "{}", self.messages);
        assert!(
            self.messages.contains(expected) && !self.messages.contains("panicked"),
            "expected {expected:?} in: {}",
            self.messages
        );
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A flow of these steps in a chain. Each is named after its kind unless it has a name, and is wired to the previous
/// one unless it has inputs.
pub fn chained(steps: &[Value]) -> Value {
    let mut nodes: Vec<Value> = Vec::new();
    for mut step in steps.iter().cloned() {
        if step["name"].is_null() {
            let is_taken = |name: &str| nodes.iter().any(|node| node["name"] == name);
            step["name"] =
                flowmill::diagnostics::messages::unused_name(step["kind"].as_str().unwrap(), is_taken).into();
        }
        if let Some(last) = nodes.last()
            && step["inputs"].is_null()
            && step["kind"] != "source"
        {
            step["inputs"] = json!([last["name"]]);
        }
        nodes.push(step);
    }
    json!({ "version": 1, "nodes": nodes })
}

pub fn source(path: &str) -> Value {
    json!({ "kind": "source", "path": path })
}

pub fn sink(path: &str) -> Value {
    json!({ "kind": "sink", "path": path })
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, hidden ones too.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().into_iter().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `text` with the scratch folder's path, which differs in each run, replaced by `PROJECT`.
    pub fn without_own_path(&self, text: &str) -> String {
        text.replace(self.0.path().canonicalize().unwrap().to_str().unwrap(), "PROJECT")
    }

    pub fn flow(&self, steps: &[Value]) -> &Self {
        self.write(FLOW, chained(steps).to_string())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flowmill"));
        command.args(arguments).current_dir(self.path("")).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }

    pub fn call(&self, arguments: &[&str]) -> CommandResult {
        command_result(self.command(arguments).output().unwrap())
    }

    pub fn run(&self) -> CommandResult {
        self.call(&["run", FLOW])
    }

    /// All of a data file's rows, as JSON Lines.
    #[track_caller]
    pub fn rows_of(&self, file: &str) -> String {
        self.call(&["preview", file, "--rows", "all", "--format", "jsonl"]).ok().out
    }
}

pub fn command_result(output: std::process::Output) -> CommandResult {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    CommandResult { status: output.status.code(), out: text(output.stdout), messages: text(output.stderr) }
}
