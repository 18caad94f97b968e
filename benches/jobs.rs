//! Times the program on generated orders, beside DuckDB and Polars where Python has them.
//!
//! `ORDERS=5000000 cargo bench --bench jobs` sets the size.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

const RUNS: usize = 5;

fn order(random: &mut fastrand::Rng, id: usize) -> Value {
    let mut item = |_| {
        let tags: Vec<&str> =
            (0..random.usize(..4)).map(|_| random.choice(["gift", "fragile", "express", "café"]).unwrap()).collect();
        json!({ "sku": format!("SKU-{:04}", random.u32(..2000)), "qty": random.u32(1..10), "price": f64::from(random.u32(1..50_000)) / 100.0, "tags": tags })
    };
    let items: Vec<Value> = (0..id * 7 % 11).map(&mut item).collect();
    let (number, city) = (random.u32(..100_000), format!("Town {}", random.u32(..30)));
    let address =
        json!({ "street": format!("{} Mill Lane", random.u32(1..999)), "zip": format!("{:05}", random.u32(..99_999)) });
    let customer = json!({ "id": number, "name": format!("Customer {number}"), "city": city, "address": address });
    json!({ "id": id, "placed": format!("2026-{:02}-13T20:03:00Z", random.u32(1..13)), "customer": customer, "items": items, "note": "Leave at the door" })
}

fn write_data(folder: &Path, count: usize) -> std::io::Result<()> {
    let create = |name: &str| File::create(folder.join(name)).map(BufWriter::new);
    let (mut lines, mut array, mut document, mut table) =
        (create("orders.jsonl")?, create("orders.json")?, create("reply.json")?, create("customers.csv")?);
    write!(array, "[")?;
    write!(document, r#"{{"count":{count},"data":["#)?;
    writeln!(table, "id,customer")?;
    let mut random = fastrand::Rng::with_seed(1);
    for id in 0..count {
        let order = order(&mut random, id);
        writeln!(lines, "{order}")?;
        for file in [&mut array, &mut document] {
            write!(file, "{}{order}", if id == 0 { "" } else { "," })?;
        }
        writeln!(table, "{id},\"{}\"", order["customer"].to_string().replace('"', "\"\""))?;
    }
    write!(document, "]}}")?;
    write!(array, "]")?;
    [lines, array, document, table].iter_mut().try_for_each(Write::flush)
}

/// Each job's name and its steps. `peers.py` has the same jobs.
fn jobs() -> Vec<(&'static str, Value)> {
    let orders = json!({ "kind": "source", "path": "orders.jsonl" });
    let flatten = json!({ "kind": "flatten", "unroll": ["items"], "columns": ["id", "customer.city", "items.sku", "items.qty", "items.price"] });
    vec![
        ("flatten", json!([orders, flatten])),
        (
            "aggregate",
            json!([orders, flatten, { "kind": "aggregate", "group_by": ["city", "sku"], "columns": ["units = sum(qty)"] }]),
        ),
        (
            "stringify",
            json!([orders, { "kind": "stringify", "columns": ["items"] }, { "kind": "select", "columns": ["id", "items"] }]),
        ),
        ("array", json!([{ "kind": "source", "path": "orders.json" }, flatten])),
        ("one document", json!([{ "kind": "source", "path": "reply.json", "records": "data" }, flatten])),
        (
            "parse",
            json!([
                { "kind": "source", "path": "customers.csv" },
                { "kind": "parse", "columns": ["c = customer ? (name as string, city as string)"] },
                { "kind": "select", "columns": ["id", "c.name", "c.city"] },
            ]),
        ),
    ]
}

fn flow(steps: &Value) -> Value {
    let steps = steps.as_array().unwrap().iter().cloned().chain([json!({ "kind": "sink", "path": "out.csv" })]);
    let wired = steps.enumerate().map(|(place, mut step)| {
        step["name"] = place.to_string().into();
        step["inputs"] = place.checked_sub(1).iter().map(usize::to_string).collect();
        step
    });
    json!({ "version": 1, "nodes": wired.collect::<Value>() })
}

/// The median of the seconds that a program prints, else of its whole times. `None` if it fails.
fn time(program: &str, arguments: &[&str], folder: &Path) -> Option<f64> {
    let once = |_| {
        _ = std::fs::remove_file(folder.join("out.csv"));
        let start = Instant::now();
        let output =
            Command::new(program).args(arguments).current_dir(folder).output().ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or(start.elapsed().as_secs_f64()))
    };
    let mut seconds: Vec<f64> = (0..RUNS).map(once).collect::<Option<_>>()?;
    seconds.sort_by(f64::total_cmp);
    Some(seconds[RUNS / 2])
}

fn main() -> std::io::Result<()> {
    let count = std::env::var("ORDERS").map_or(500_000, |count| count.parse().expect("ORDERS is a number"));
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    write_data(folder, count)?;
    println!("{count} orders, {} MB as JSON Lines", folder.join("orders.jsonl").metadata()?.len() / 1_000_000);
    for (name, steps) in jobs() {
        std::fs::write(folder.join("job.flow.json"), flow(&steps).to_string())?;
        let ours = time(env!("CARGO_BIN_EXE_flowmill"), &["run", "job.flow.json"], folder).expect("the job runs");
        let peers = ["duckdb", "polars"].map(|peer| {
            let theirs = time("python3", &["-c", include_str!("peers.py"), peer, name], folder);
            theirs.map(|theirs| format!(", {peer} {theirs:.2} s ({:.1}x)", theirs / ours)).unwrap_or_default()
        });
        println!("{name:<14}flowmill {ours:.2} s{}", peers.concat());
    }
    Ok(())
}
