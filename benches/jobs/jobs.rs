//! The benchmark's jobs, as flows. `peers.py` has the same jobs under the same names.

use serde_json::{Value, json};

pub struct Job {
    pub name: &'static str,
    /// Each step reads the one before. A step with two inputs also reads the accounts.
    steps: Value,
    pub output: &'static str,
}

impl Job {
    pub fn flow(&self) -> Value {
        let sink = json!({ "kind": "sink", "path": self.output });
        let mut nodes: Vec<Value> = self.steps.as_array().unwrap().iter().cloned().chain([sink]).collect();
        let mut reads_accounts = false;
        for (index, node) in nodes.iter_mut().enumerate() {
            let mut inputs: Vec<String> = index.checked_sub(1).iter().map(usize::to_string).collect();
            if node.get("keys").is_some() {
                inputs.push("accounts".into());
                reads_accounts = true;
            }
            node["name"] = index.to_string().into();
            node["inputs"] = inputs.into();
        }
        if reads_accounts {
            nodes.push(json!({ "name": "accounts", "kind": "source", "path": "accounts.csv" }));
        }
        json!({ "version": 1, "nodes": nodes })
    }
}

fn source(path: &str) -> Value {
    json!({ "kind": "source", "path": path })
}

fn select(columns: &[&str]) -> Value {
    json!({ "kind": "select", "columns": columns })
}

fn aggregate(keys: &[&str], columns: &[&str]) -> Value {
    json!({ "kind": "aggregate", "group_by": keys, "columns": columns })
}

/// Makes the typed table that most jobs read.
pub fn visits_to_parquet() -> Job {
    let cast = json!({ "kind": "cast", "columns": ["seen as timestamp", "paid as decimal(10,2)"] });
    Job { name: "visits", steps: json!([source("visits.csv"), cast]), output: "visits.parquet" }
}

pub fn all() -> Vec<Job> {
    let job = |name, steps| Job { name, steps, output: "out.csv" };
    let orders = source("orders.jsonl");
    let visits = source("visits.parquet");
    let fields = ["id", "customer.city", "items.sku", "items.qty", "items.price"];
    let flatten = json!({ "kind": "flatten", "unroll": ["items"], "columns": fields });
    let document = json!({ "kind": "source", "path": "reply.json", "records": "data" });
    let stringify = json!({ "kind": "stringify", "columns": ["items"] });
    let parse = json!({ "kind": "parse", "columns": ["c = customer ? (name as string, city as string)"] });
    let filter = json!({ "kind": "filter", "condition": "id >= 100000 && id < 150000 && device == 'phone'" });
    let unmatched = json!({ "kind": "exists", "keep": "unmatched", "keys": ["email"] });
    let running = json!({ "kind": "window", "over": ["email"], "order": ["id"], "columns": ["total = sum(paid)"] });
    let pivot = json!({ "kind": "pivot", "key": "device", "group_by": ["email"], "columns": ["paid = sum(paid)"] });
    let clean = json!({ "kind": "clean", "steps": [
        { "do": "trim", "columns": ["email"] },
        { "do": "lower_case", "columns": ["country"] },
        { "do": "fill_down", "columns": ["seconds"] },
    ] });
    vec![
        job("Flatten JSON Lines", json!([orders, flatten])),
        job("Flatten and aggregate", json!([orders, flatten, aggregate(&["city", "sku"], &["units = sum(qty)"])])),
        job("Stringify an array", json!([orders, stringify, select(&["id", "items"])])),
        job("Flatten a JSON array", json!([source("orders.json"), flatten])),
        job("Flatten one document", json!([document, flatten])),
        job("Parse a JSON column", json!([source("customers.csv"), parse, select(&["id", "c.name", "c.city"])])),
        Job { name: "CSV to Parquet", steps: json!([source("visits.csv")]), output: "out.parquet" },
        job("Parquet to CSV", json!([visits])),
        Job { name: "Parquet to JSON Lines", steps: json!([visits]), output: "out.jsonl" },
        job("Filter", json!([visits, filter])),
        job("Few groups, from CSV", json!([source("visits.csv"), aggregate(&["country"], &["time = sum(seconds)"])])),
        job("Many groups", json!([visits, aggregate(&["email"], &["paid = sum(paid)", "seen = max(seen)"])])),
        job("Count distinct", json!([visits, aggregate(&["country"], &["people = countDistinct(email)"])])),
        job("Join", json!([visits, { "kind": "join", "keys": ["email"] }, select(&["id", "plan"])])),
        job("Anti join", json!([visits, unmatched, select(&["id", "paid"])])),
        job("Sort", json!([visits, { "kind": "sort", "order": ["email", "desc(paid)"] }])),
        job("Rank", json!([visits, { "kind": "rank", "order": ["paid"] }, select(&["id", "rank"])])),
        job("Running total", json!([visits, running, select(&["id", "total"])])),
        job("Pivot", json!([visits, pivot])),
        job("Text functions", json!([visits, select(&["a = upper(email)", "b = concat(country, ': ', device)"])])),
        job("Regular expression", json!([visits, select(&["a = regexExtract(email, `@([a-z0-9]+)`, 1)"])])),
        job("Dates", json!([visits, select(&["a = toString(seen, 'dd/MM/yyyy')", "b = month(seen)"])])),
        job("Decimal arithmetic", json!([visits, select(&["a = round(paid * 1.19, 2)"])])),
        job("Cleaning steps", json!([visits, clean, select(&["email", "country", "seconds"])])),
    ]
}
