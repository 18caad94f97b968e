//! Times the designer in a real window: from a keystroke or a click to its new rows, and from a dropped file to its first records.
//!
//! It needs a display. On a server, use `xvfb-run -s "-screen 0 1440x900x24" cargo bench --bench window`.
//! The arguments `edits`, `actions` and `opening` choose among its parts, and an action's name chooses that one.

mod actions;
mod driver;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use actions::ACTIONS;
use driver::Input;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 1_000_000;
const CUSTOMERS: usize = 50_000;
const JSON_BYTES: usize = 268_000_000;
const KEYSTROKES: usize = 15;

/// An edit of the last node of a flow.
struct Edit {
    name: &'static str,
    /// The node, with an expression in it.
    node: fn(&str) -> Value,
    /// For each keystroke, the expression and a cell that only its rows have.
    keystroke: fn(usize) -> (String, String),
}

fn aggregate(line: &str) -> Value {
    json!({ "kind": "aggregate", "group_by": ["city"], "columns": [line] })
}

fn sort(key: &str) -> Value {
    json!({ "kind": "sort", "order": [key] })
}

const EDITS: &[Edit] = &[
    Edit {
        name: "Derive",
        node: |line| json!({ "kind": "derive", "columns": [line] }),
        keystroke: |number| (format!("mark = concat('key', toString({number} + id * 0))"), format!("key{number}")),
    },
    Edit {
        name: "Filter that keeps one row",
        node: |condition| json!({ "kind": "filter", "condition": condition }),
        keystroke: |number| (format!("id == {}", 500_000 + number), format!("order {}", 500_000 + number)),
    },
    Edit {
        name: "Aggregate, from a sample",
        node: aggregate,
        keystroke: |number| (format!("mark = concat('key', toString({number} + sum(id) * 0))"), format!("key{number}")),
    },
    Edit {
        name: "Aggregate, exact",
        node: aggregate,
        keystroke: |number| {
            (format!("mark = concat('key{number} ', toString(count()))"), format!("key{number} {}", ROWS / 20))
        },
    },
    Edit {
        name: "Sort, from a sample",
        node: sort,
        keystroke: |number| {
            // The sample holds the 10,000 largest amounts.
            let id = (0..ROWS).find(|id| cents(*id) == 99_500 - 10 * number).unwrap();
            (format!("abs(id - {id})"), format!("order {id}"))
        },
    },
    Edit {
        name: "Sort, exact",
        node: sort,
        keystroke: |number| {
            (format!("abs(id - {})", 500_000 + 100 * number), format!("order {}", 500_000 + 100 * number))
        },
    },
];

/// Each JSON file's name, and what stands before its records, between them and after them.
const JSON_FILES: &[(&str, [&str; 3])] = &[
    ("lines.jsonl", ["", "\n", "\n"]),
    ("array.json", ["[", ",", "]"]),
    ("meta_and_data.json", [r#"{"meta":{"page":1},"data":["#, ",", "]}"]),
    ("nested.json", [r#"{"links":[1,2],"result":{"items":["#, ",", r#"],"count":1},"ok":true}"#]),
];

fn cents(id: usize) -> usize {
    id * 7919 % 100_000
}

fn order(id: usize) -> Value {
    let amount = cents(id) as f64 / 100.0;
    let items = json!([{ "sku": format!("SKU-{:04}", id % 2000), "qty": id % 9 }]);
    json!({ "label": format!("order {id}"), "id": id, "customer": id * 31 % CUSTOMERS, "amount": amount, "items": items })
}

fn write_orders(folder: &Path) -> std::io::Result<()> {
    let create = |name: &str| File::create(folder.join(name)).map(BufWriter::new);
    let mut orders = create("orders.jsonl")?;
    for id in 0..ROWS {
        writeln!(orders, "{}", order(id))?;
    }
    orders.flush()?;
    let mut customers = create("customers.csv")?;
    writeln!(customers, "number,name,city")?;
    for number in 0..CUSTOMERS {
        writeln!(customers, "{number},Customer {number},Town {}", number % 20)?;
    }
    customers.flush()
}

fn write_json_files(folder: &Path) -> std::io::Result<()> {
    for (name, [before, between, after]) in JSON_FILES {
        let mut text = format!("{before}{}", order(0));
        let mut id = 1;
        while text.len() < JSON_BYTES {
            text += between;
            text += &order(id).to_string();
            id += 1;
        }
        std::fs::write(folder.join(name), text + after)?;
    }
    Ok(())
}

fn time_edit(folder: &Path, edit: &'static Edit) {
    let (first_line, _) = (edit.keystroke)(0);
    let mut last = (edit.node)(&first_line);
    last["name"] = "edited".into();
    last["inputs"] = json!(["sorted"]);
    let nodes = json!([
        { "name": "orders", "kind": "source", "path": "orders.jsonl" },
        { "name": "customers", "kind": "source", "path": "customers.csv" },
        { "name": "joined", "kind": "join", "inputs": ["orders", "customers"], "keys": ["customer == number"] },
        { "name": "sorted", "kind": "sort", "inputs": ["joined"], "order": ["desc(amount)"] },
        last,
        { "name": "out", "kind": "sink", "inputs": ["edited"], "path": "out.csv" },
    ]);
    let file = folder.join("edit.flow.json");
    std::fs::write(&file, json!({ "version": 1, "nodes": nodes }).to_string()).unwrap();
    driver::run(folder, Some(file), move |window| {
        window.settle();
        window.give(Input::Click("edited"));
        window.give(Input::Click(&first_line));
        let mut times = Vec::new();
        let mut frames = Vec::new();
        for number in 1..=KEYSTROKES {
            let (line, cell) = (edit.keystroke)(number);
            times.push(window.time_typing(&line, &cell));
            window.settle();
            frames.push(window.time_frame(&cell));
            // A frame is followed by others, which the next keystroke would have to wait for.
            window.settle();
        }
        times.sort();
        frames.sort();
        let [median, worst, frame] = [times[KEYSTROKES / 2], times[KEYSTROKES - 1], frames[KEYSTROKES / 2]].map(millis);
        println!("{:28} median {median:>7}, worst {worst:>7}, an idle frame {frame:>6}", edit.name);
    });
}

fn time_opening(folder: &Path, name: &'static str) {
    let file = folder.join(name);
    driver::run(folder, None, move |window| {
        window.settle();
        let empty = peak_memory();
        let time = millis(window.time_drop(file, "order 3"));
        let at_first_records = peak_memory();
        window.settle();
        println!(
            "{name:28} {time:>7}; peak memory {empty} empty, {at_first_records} by then, {} once all is counted",
            peak_memory()
        );
    });
}

fn millis(time: Duration) -> String {
    format!("{} ms", time.as_millis())
}

/// The largest resident size of this process so far, which only Linux tells here.
fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.map_or("unknown".into(), |kibibytes| format!("{} MB", kibibytes * 1024 / 1_000_000))
}

/// A process can open only one event loop, so this one starts itself again for each measurement.
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [folder, name] = &arguments[..]
        && Path::new(folder).is_absolute()
    {
        if let Some(edit) = EDITS.iter().find(|edit| edit.name == name) {
            time_edit(Path::new(folder), edit);
        } else if let Some(action) = ACTIONS.iter().find(|action| action.name == name) {
            actions::time_action(Path::new(folder), action);
        } else if let Some((name, _)) = JSON_FILES.iter().find(|(file, _)| file == name) {
            time_opening(Path::new(folder), name);
        }
        return;
    }
    let is_wanted = |part: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == part);
    let folder = tempfile::tempdir().unwrap();
    let measure = |name: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.arg(folder.path()).arg(name).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{name} failed");
        String::from_utf8(output.stdout).unwrap()
    };
    if is_wanted("edits") {
        write_orders(folder.path()).unwrap();
        println!("From a keystroke in the node after a join and a sort of {ROWS} rows to its new rows:");
        for edit in EDITS {
            print!("{}", measure(edit.name));
        }
    }
    let actions: Vec<_> = ACTIONS.iter().filter(|action| is_wanted("actions") || is_wanted(action.name)).collect();
    if !actions.is_empty() {
        actions::write_data(folder.path()).unwrap();
        println!("From a click on {} rows of a CSV file to the first rows of its result:", actions::row_count());
        for action in actions {
            actions::report(action, || measure(action.name));
        }
    }
    if is_wanted("opening") {
        write_json_files(folder.path()).unwrap();
        println!("From dropping a JSON file of {} MB to its first records:", JSON_BYTES / 1_000_000);
        for (name, _) in JSON_FILES {
            print!("{}", measure(name));
        }
    }
}
