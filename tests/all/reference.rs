//! The registries: every function's example is run, and the manual's reference pages are printed from them.

use std::fmt::Write;

use flowmill::expr::ExprContext;
use flowmill::expr::functions::{self, Function};
use flowmill::nodes::{self, Editor};
use serde_json::json;

use crate::project::{Project, repository, sink};

const EXAMPLE_ROWS: &str = "The examples run on a source `numbers`, whose column `n` holds 4, null, 1 and 4, and show the last row's value; a window's show \
    the last row's in order of `n`, with nulls last. The rows are in a cache `known` with the key `n`. They have been through a lookup, \
    `deleteIf(n == 4)` and `expectTrue(n < 4, true, 'small', null, \"{n} is too large\")`.";

pub const PLACES: [(ExprContext, &str); 4] = [
    (ExprContext::Row, "derive"),
    (ExprContext::Derive, "derive"),
    (ExprContext::Group, "aggregate"),
    (ExprContext::Window, "window"),
];

/// A flow that computes the examples of functions of one place, each in a column `the NAME`.
pub fn examples(functions: &[&Function], output: &str) -> Project {
    let project = Project::new();
    let place = functions[0].context;
    let lines: Vec<String> = functions.iter().map(|it| format!("{{the {}}} = {}", it.name, it.example.0)).collect();
    let mut computing = json!({ "kind": PLACES.iter().find(|it| it.0 == place).unwrap().1, "columns": lines });
    if place == ExprContext::Window {
        computing["order"] = json!(["n"]);
    }
    let flow = [
        json!({ "name": "numbers", "kind": "source", "path": "in.json" }),
        json!({ "name": "known", "kind": "cache", "keys": ["n"] }),
        json!({ "kind": "lookup", "inputs": ["numbers", "numbers"], "keys": ["n"] }),
        json!({ "kind": "select", "columns": ["n"] }),
        json!({ "kind": "alter_row", "rules": ["deleteIf(n == 4)"] }),
        json!({ "kind": "assert", "rules": ["expectTrue(n < 4, true, 'small', null, \"{n} is too large\")"] }),
        computing,
        sink(output),
    ];
    project.write("in.json", r#"[{"n":4},{"n":null},{"n":1},{"n":4}]"#).flow(&flow);
    project
}

#[test]
fn every_example_gives_its_value() {
    for (place, _) in PLACES {
        let functions = || functions::all().iter().filter(|function| function.context == place);
        let project = examples(&functions().collect::<Vec<_>>(), "out.jsonl");
        project.run().ok();
        let row = project.read("out.jsonl").lines().last().unwrap().strip_suffix('}').unwrap().to_owned() + ",";
        let is_wrong =
            |it: &&Function| it.help.is_empty() || !row.contains(&format!("\"the {}\":{},", it.name, it.example.1));
        assert_eq!(functions().filter(is_wrong).map(|it| it.name).collect::<Vec<_>>(), [""; 0], "in {row}");
    }
}

/// `UPDATE_DOCS=1 cargo test reference` rewrites the pages.
fn compare_with_manual(page: &str, printed: &str) {
    let path = repository().join("docs").join(page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, printed).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == printed,
        "docs/{page} is out of date: UPDATE_DOCS=1 cargo test reference"
    );
}

fn code(text: &str) -> String {
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}

fn row(cells: &[&str]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
}

#[test]
fn the_function_reference_is_current() {
    let mut page = "# Functions\n\nPrinted from the registry in `src/expr/functions`; the tests run every example. Names ignore case, and \
        arguments in square brackets are optional.\nUnless it says otherwise, a function gives null where an argument is null. \
        [Expressions](expressions.md) has the syntax and the patterns.\n\n"
        .to_owned() + EXAMPLE_ROWS + "\n";
    for family in functions::all().chunk_by(|a, b| a.family == b.family) {
        write!(page, "\n## {}\n\n| Function | Gives | Example | Result |\n|---|---|---|---|\n", family[0].family)
            .unwrap();
        page.extend(
            family.iter().map(|it| row(&[&code(&it.signature()), it.help, &code(it.example.0), &code(it.example.1)])),
        );
    }
    let on_spark = crate::spark::exportable_functions();
    let others = functions::all().iter().filter(|it| on_spark.iter().all(|other| other.name != it.name));
    let others: Vec<String> = others.map(|it| code(it.name)).collect();
    write!(
        page,
        "\n## Not on Spark\n\nAn export to [Spark](spark.md) refuses the examples of {}. Those that turn text into a long, a double, a date or bytes, and `toString`, work there without a number pattern, a locale or an encoding.\n",
        others.join(", ")
    )
    .unwrap();
    compare_with_manual("functions.md", &page);
}

#[test]
fn the_node_reference_is_current() {
    let mut page = "# Nodes\n\nPrinted from the declarations in `src/nodes`. Every node may also have a `note`, which the canvas shows under it, and `adf` and `adf_ignore`, for [what an import kept](adf.md#options).\n\
        [The flow file](flow-file.md) shows how settings are written, and [Expressions](expressions.md) what a line of `columns` can be.\n"
        .to_owned();
    for kind in nodes::kinds() {
        write!(page, "\n## {}\n\n{}.\n\n| Setting | Value | Meaning |\n|---|---|---|\n", kind.name, kind.help).unwrap();
        for setting in kind.settings {
            let listed =
                |options: &[(&str, &str)]| options.iter().map(|option| code(option.0)).collect::<Vec<_>>().join(", ");
            let value = match setting.editor {
                Editor::Count(_) | Editor::Integer(_) => "number".into(),
                Editor::Flag(default) => format!("boolean, `{default}` by default"),
                Editor::OptionalFlag { unset: "Detect", .. } => "boolean, detected by default".into(),
                Editor::OptionalFlag { .. } => "boolean".into(),
                Editor::Choice(options) => format!("{} (default), {}", code(options[0].0), listed(&options[1..])),
                Editor::DetectedChoice(options) => listed(options),
                Editor::Arrays | Editor::Lines(_) => "list".into(),
                Editor::Headers | Editor::ReadOnlyJson => "object".into(),
                _ => "text".into(),
            };
            page.push_str(&row(&[&code(setting.key), &value, setting.help]));
        }
    }
    compare_with_manual("nodes.md", &page);
}
