//! Times what a click does to a million rows: the steps of Clean, a facet, a chart, and sorting and filtering the view.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use egui::Key;
use serde_json::json;

use crate::driver::Input::{Click, Press, Type};
use crate::driver::{self, Driver, Input};
use crate::{ROWS, millis};

const REPEATS: usize = 5;
const REGIONS: [&str; 5] = ["North", "East", "South", "West", "Central"];
const STATUSES: [&str; 3] = ["Open", "Shipped", "Lost"];

pub struct Action {
    pub name: &'static str,
    /// What the user does. Only the last input is timed.
    inputs: &'static [Input<'static>],
    /// What is on the screen once the first rows are, and not before.
    result: Shown,
}

enum Shown {
    Text(&'static str),
    /// A text that is there more often than it was.
    OneMore(&'static str),
    /// Rows that no longer have this text.
    Gone(&'static str),
    /// A chart that says that it is of all the rows.
    WholeChart,
}

const SORT: &[Input] = &[Click("Next step for amount"), Click("Sort descending")];

pub const ACTIONS: &[Action] = &[
    Action {
        name: "Trim",
        inputs: &[Click("Next step for label"), Click("Trim spaces")],
        result: Shown::Text("order 3"),
    },
    Action {
        name: "Change case",
        inputs: &[Click("Next step for status"), Click("Change case"), Click("UPPER CASE")],
        result: Shown::Text("SHIPPED"),
    },
    Action {
        name: "Fill down",
        inputs: &[Click("Next step for region"), Click("Fill empty cells"), Click("From the cell above")],
        result: Shown::OneMore("West"),
    },
    Action {
        name: "Split",
        inputs: &[Click("Next step for customer"), Click("Make columns"), Click("Split at a separator…")],
        result: Shown::Text("Surname3"),
    },
    Action {
        name: "Remove duplicates",
        inputs: &[Click("Next step for label"), Click("Remove rows"), Click("Duplicate rows")],
        result: Shown::Text(" order 101 "),
    },
    Action {
        name: "Keep values",
        inputs: &[Click("Column status"), Click("Tick the value Lost"), Click("Keep the rows with these values")],
        result: Shown::Text(" order 101 "),
    },
    Action {
        name: "Change type",
        inputs: &[Click("Next step for price"), Click("Change type…"), Click("Change to Amount, like $1,234.50")],
        result: Shown::OneMore("237.57"),
    },
    Action {
        name: "Rename",
        inputs: &[Click("Next step for label"), Click("Rename this column"), Type("title"), Press(Key::Enter)],
        result: Shown::Text("Column title"),
    },
    Action { name: "Open a facet", inputs: &[Click("Column status")], result: Shown::Text("Tick the value Lost") },
    Action { name: "Chart, from a sample", inputs: &[Click("Chart")], result: Shown::Text("Sum of amount") },
    Action { name: "Chart, exact", inputs: &[Click("Chart")], result: Shown::WholeChart },
    Action {
        name: "Chart, another aggregate",
        inputs: &[Click("Chart"), Click("Choose: Y axis"), Click("Y axis: Average")],
        result: Shown::Text("Average of amount"),
    },
    Action { name: "Sort the view, first rows", inputs: SORT, result: Shown::Gone(" order 3 ") },
    Action { name: "Sort the view, exact", inputs: SORT, result: Shown::Text("999.99") },
    Action {
        name: "Filter the view",
        inputs: &[Click("Next step for status"), Click("Filter…"), Click("Filter by Lost")],
        result: Shown::Text(" order 101 "),
    },
];

fn number_from_environment(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// With fewer than 100,000 rows the largest amount, which a sort is timed by, may be missing.
pub fn row_count() -> usize {
    number_from_environment("ROWS", ROWS).max(100_000)
}

/// Writes a messy list of orders. Its first ones repeat, so that removing rows brings order 101 into view.
pub fn write_data(folder: &Path) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(folder.join("sales.csv"))?);
    writeln!(file, "label,status,region,customer,price,amount")?;
    for row in 0..row_count() {
        let id = if row < 100 { [0, 1, 3, 4][row % 4] } else { row };
        let region = if id % 2 == 1 { REGIONS[id % 5] } else { "" };
        let amount = crate::cents(id) as f64 / 100.0;
        let customer = id % 5000;
        let status = STATUSES[id % 3];
        writeln!(
            file,
            "\" order {id} \",{status},{region},\"Surname{customer}, Name{customer}\",${amount:.2},{amount}"
        )?;
    }
    file.flush()
}

/// Times an action once. Each repeat has a process of its own, so that nothing is left in the cache from the last.
pub fn time_action(folder: &Path, action: &'static Action) {
    let nodes = json!([
        { "name": "sales", "kind": "source", "path": "sales.csv" },
        { "name": "out", "kind": "sink", "inputs": ["sales"], "path": "out.csv" },
    ]);
    let file = folder.join("action.flow.json");
    std::fs::write(&file, json!({ "version": 1, "nodes": nodes }).to_string()).unwrap();
    driver::run(folder, Some(file), move |window| {
        let (time, frame) = perform(window, action);
        println!("{} {}", time.as_micros(), frame.as_micros());
    });
}

/// Returns the time to the first rows, and the longest frame until all the work has ended.
fn perform(window: &Driver, action: &Action) -> (Duration, Duration) {
    window.enable_names();
    window.settle();
    // Without the schema, all the columns are in view.
    if window.count("6 columns") > 0 {
        window.give(Click("Schema"));
    }
    let (last, earlier) = action.inputs.split_last().unwrap();
    for input in earlier {
        window.give(*input);
    }
    let whole_chart = format!("All {} rows", indicatif::HumanCount(row_count() as u64));
    let (text, counts) = match action.result {
        Shown::Text(text) => (text, 1..usize::MAX),
        Shown::OneMore(text) => (text, window.count(text) + 1..usize::MAX),
        Shown::Gone(text) => (text, 0..1),
        Shown::WholeChart => (whole_chart.as_str(), 1..usize::MAX),
    };
    assert!(!counts.contains(&window.count(text)), "the result of {} is there before it", action.name);
    let time = window.time_input(*last, text, counts);
    window.settle();
    (time, window.longest_frame())
}

/// Prints the median and the worst of some runs. `run` gives what one run of [`time_action`] has printed.
pub fn report(action: &Action, run: impl Fn() -> String) {
    let repeats = number_from_environment("REPEATS", REPEATS);
    let mut times = Vec::new();
    let mut longest_frame = Duration::ZERO;
    for _ in 0..repeats {
        let printed = run();
        let mut figures = printed.split_whitespace().map(|micros| Duration::from_micros(micros.parse().unwrap()));
        times.push(figures.next().unwrap());
        longest_frame = longest_frame.max(figures.next().unwrap());
    }
    times.sort();
    let [median, worst, frame] = [times[repeats / 2], times[repeats - 1], longest_frame].map(millis);
    println!("{:28} median {median:>7}, worst {worst:>7}, longest frame {frame:>6}", action.name);
}
