//! Aggregates and joins give the rows of a naive model, with any threads and however much of them spills.

use flowmill::engine::Options;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::generated::lines;
use crate::models::cramped;
use crate::project::source;
use crate::properties::{project_with, result_with};

fn within(memory: u64, threads: usize) -> Options {
    Options { memory: Some(memory), threads, ..Options::default() }
}

/// Rows with a long text key `k`, of which there are `keys`, and with nulls in every column but `n`.
fn random_rows(count: usize, keys: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let row = |n| {
        let mut draw = |limit: usize| (random.u8(..6) > 0).then(|| random.usize(..limit));
        let key = draw(keys).map(|key| format!("a key that is long {key}"));
        json!({ "n": n, "k": key, "b": draw(2).map(|it| it == 0), "x": draw(50), "t": draw(900).map(|it| format!("t{it}")) })
    };
    (0..count).map(row).collect()
}

fn naive_groups(rows: &[Value]) -> Vec<Value> {
    let mut groups = IndexMap::<_, Vec<&Value>>::new();
    for row in rows {
        groups.entry((&row["k"], &row["b"])).or_default().push(row);
    }
    let group = |((k, b), rows): ((&Value, &Value), Vec<&Value>)| {
        let xs: Vec<i64> = rows.iter().filter_map(|row| row["x"].as_i64()).collect();
        let texts: IndexSet<&str> = rows.iter().filter_map(|row| row["t"].as_str()).collect();
        let last = rows[rows.len() - 1];
        json!({
            "k": k, "b": b, "first_t": rows[0]["t"], "count": xs.len(), "first_x": rows[0]["x"],
            "sum": xs.iter().copied().reduce(|a, b| a + b), "texts": texts.len(), "low": texts.iter().min(),
            "high": xs.iter().max(), "last_x": xs.last(), "last_t": last["t"], "all": xs,
            "numbers": xs.iter().collect::<IndexSet<_>>().len(),
        })
    };
    groups.into_iter().map(group).collect()
}

#[test]
fn an_aggregate_agrees_with_a_naive_model() {
    let aggregate = json!({ "kind": "aggregate", "group_by": ["k", "b"], "columns": [
        "first_t = first(t)", "count = count(x)", "first_x = first(x)", "sum = sum(x)", "texts = countDistinct(t)",
        "low = min(t)", "high = max(x)", "last_x = last(x, true)", "last_t = last(t)", "all = collect(x)",
        "numbers = countDistinct(x)",
    ] });
    let steps = [source("in.jsonl"), aggregate];
    for (count, keys, options) in [
        (600, 5, cramped()),
        (600, 400, cramped()),
        (30_000, 20_000, Options::default()),
        (30_000, 20_000, within(1 << 20, 3)),
        (30_000, 30, within(1 << 20, 1)),
    ] {
        let mut rows = random_rows(count, keys);
        if keys == 5 || keys == 30 {
            // Runs of rows with one key take a shortcut. A short text is in its view, where equal texts are seen as such.
            rows.iter_mut().for_each(|row| row["k"] = row["k"].as_str().map(|key| key[19..].to_owned()).into());
            rows.chunks_mut(count / 3)
                .for_each(|part| part.sort_by_key(|row| (row["k"].to_string(), row["b"].as_bool())));
        }
        let is_right = result_with(options.clone(), &project_with(&rows), &steps) == lines(&naive_groups(&rows));
        assert!(is_right, "{count} rows, {keys} keys, {options:?}");
    }
}

#[test]
fn a_pivot_agrees_with_a_naive_model() {
    let rows = random_rows(20_000, 9000);
    let mut groups = IndexMap::<_, [Option<Vec<&Value>>; 2]>::new();
    for row in &rows {
        let cells = groups.entry(&row["k"]).or_default();
        if let Some(flag) = row["b"].as_bool() {
            cells[usize::from(flag)].get_or_insert_default().push(&row["n"]);
        }
    }
    let expected: Vec<Value> =
        groups.into_iter().map(|(k, [no, yes])| json!({ "k": k, "false": no, "true": yes })).collect();
    let pivot = json!({ "kind": "pivot", "key": "b", "group_by": ["k"], "columns": ["all = collect(n)"] });
    let (project, steps) = (project_with(&rows), [source("in.jsonl"), pivot]);
    for options in [Options::default(), within(64 << 20, 2), within(1 << 20, 3)] {
        assert!(result_with(options.clone(), &project, &steps) == lines(&expected), "{options:?}");
    }
}

#[test]
fn integers_in_a_narrow_range_are_grouped_in_order_of_their_first_rows() {
    // The range has gaps, and its least key first comes in a late chunk.
    let key = |n: i64| (n % 17 != 5).then_some(if n == 4321 { -40 } else { (n * n) % 23 - 9 });
    let rows: Vec<Value> = (0..6000).map(|n| json!({ "k": key(n), "n": n })).collect();
    let mut sums = IndexMap::<Option<i64>, i64>::new();
    (0..6000).for_each(|n| *sums.entry(key(n)).or_default() += n);
    let expected: Vec<Value> = sums.into_iter().map(|(k, sum)| json!({ "k": k, "n": sum })).collect();
    let steps = [source("in.jsonl"), json!({ "kind": "aggregate", "group_by": ["k"], "columns": ["n = sum(n)"] })];
    let options = Options { chunk_bytes: 1 << 14, threads: 3, ..Options::default() };
    assert_eq!(result_with(options, &project_with(&rows), &steps), lines(&expected));
}

#[test]
fn a_sum_of_doubles_is_exact_whatever_spills() {
    // Each group's large values cancel, which leaves what a running sum would have rounded away.
    let mut rows = Vec::new();
    for x in [1e40, 0.25, 1e-20, 3e19, -1e40, 2.0, -3e19, -1e-20] {
        rows.extend((0..4000).map(|k| json!({ "k": k, "x": x })));
    }
    let project = project_with(&rows);
    let sum = json!({ "kind": "aggregate", "group_by": ["k"], "columns": ["x = sum(x)"] });
    let steps =
        [source("in.jsonl"), sum, json!({ "kind": "aggregate", "group_by": ["x"], "columns": ["n = count()"] })];
    for options in [Options::default(), within(1 << 20, 1), within(1 << 20, 4)] {
        assert_eq!(result_with(options, &project, &steps), "{\"x\":2.25,\"n\":4000}\n");
    }
}

#[test]
fn a_variance_loses_no_digits_to_a_large_mean() {
    let rows: Vec<Value> = [4, 7, 13, 16].iter().map(|x| json!({ "x": 900_000_000_000_000_i64 + x })).collect();
    let steps = [source("in.jsonl"), json!({ "kind": "aggregate", "columns": ["v = variance(x)"] })];
    assert_eq!(result_with(cramped(), &project_with(&rows), &steps), "{\"v\":30.0}\n");
}

#[test]
fn a_join_spills_the_rows_that_share_one_key() {
    let count = 30_000;
    let project = project_with(&(0..count).map(|n| json!({ "k": i32::from(n > 1), "m": n })).collect::<Vec<_>>());
    project.write("left.jsonl", "{\"k\":1,\"n\":29990}\n{\"k\":2,\"n\":0}\n{\"k\":1,\"n\":30000}\n{\"k\":1,\"n\":1}\n");
    let joined = |mut join: Value, options: Options| {
        join["inputs"] = json!(["left", "source"]);
        let left = json!({ "kind": "source", "name": "left", "path": "left.jsonl" });
        result_with(
            options,
            &project,
            &[source("in.jsonl"), left, join, json!({ "kind": "select", "columns": ["n", "m"] })],
        )
    };
    let lookup = json!({ "kind": "lookup", "keys": ["k"], "condition": "m > n" });
    let first_matches = [(29990, Some(29991)), (0, None), (30000, None), (1, Some(2))];
    assert_eq!(joined(lookup, within(1 << 20, 2)), lines(&first_matches.map(|(n, m)| json!({ "n": n, "m": m }))));

    for keys in [json!(["k"]), json!([])] {
        let join = json!({ "kind": "join", "type": "full", "keys": keys, "condition": "m > n && m % 7 == 0" });
        assert!(joined(join.clone(), within(1 << 20, 2)) == joined(join, Options::default()), "with the keys {keys}");
    }
}

#[test]
fn close_integer_keys_join_as_scattered_ones_do() {
    let probes = [Some(i64::MIN), Some(-4), Some(-3), None, Some(0), Some(1), Some(5), Some(6), Some(i64::MAX)];
    for far in [5, 1 << 40, i64::MAX] {
        let keys = [Some(-3), Some(1), None, Some(far), Some(1), Some(2)];
        let project = project_with(&(0..).zip(keys).map(|(m, k)| json!({ "k": k, "m": m })).collect::<Vec<_>>());
        project.write("left.jsonl", lines(&probes.map(|k| json!({ "n": k }))));
        let steps = [
            source("in.jsonl"),
            json!({ "kind": "source", "name": "left", "path": "left.jsonl" }),
            json!({ "kind": "join", "inputs": ["left", "source"], "keys": ["n == k"] }),
            json!({ "kind": "select", "columns": ["n", "m"] }),
        ];
        let mut expected = Vec::new();
        for n in probes.into_iter().flatten() {
            expected.extend((0..).zip(keys).filter(|(_, k)| *k == Some(n)).map(|(m, _)| json!({ "n": n, "m": m })));
        }
        assert_eq!(result_with(Options::default(), &project, &steps), lines(&expected), "with the key {far}");
    }
}

#[test]
fn a_cache_spills_its_rows() {
    let row = |k: usize| json!({ "k": k % 3000, "v": { "text": format!("{k:0300}"), "list": vec![k; k % 3] } });
    let project = project_with(&(0..4000).map(row).collect::<Vec<_>>());
    project.write("left.jsonl", "{\"n\":2999}\n{\"n\":-1}\n{\"n\":7}\n{\"n\":null}\n");
    let steps = [
        source("in.jsonl"),
        json!({ "kind": "cache", "keys": ["k"] }),
        json!({ "kind": "source", "name": "left", "path": "left.jsonl" }),
        json!({ "kind": "select", "columns": ["one = cache#lookup(n)", "all = cache#mlookup(n)"] }),
    ];
    let expected = lines(&[
        json!({ "one": row(2999), "all": [row(2999)] }),
        json!({ "one": null, "all": [] }),
        json!({ "one": row(7), "all": [row(7), row(3007)] }),
        json!({ "one": null, "all": [] }),
    ]);
    for options in [Options::default(), within(1 << 20, 2)] {
        assert_eq!(result_with(options, &project, &steps), expected);
    }
}
