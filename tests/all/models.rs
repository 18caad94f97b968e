//! Joins, windows and pivots agree with naive models, however the input is cut and however little memory there is.

use fastrand::Rng;
use flowmill::engine::Options;
use serde_json::{Value, json};

use crate::generated::lines;
use crate::project::{Project, source};
use crate::properties::result_with;

pub fn cramped() -> Options {
    Options { threads: 3, chunk_bytes: 700, sample_bytes: 700, ..Options::default() }
}

/// Rows that count from 0 in `n`, with small numbers and nulls in `k` and `x`.
fn numbers(random: &mut Rng, rows: usize, keys: i64) -> Vec<Value> {
    let mut small = |most| Some(random.i64(0..most)).filter(|_| random.usize(..6) > 0);
    (0..rows).map(|n| json!({ "n": n, "k": small(keys), "x": small(9) })).collect()
}

fn project_with(rows: &[Value]) -> Project {
    let project = Project::new();
    project.write("in.jsonl", lines(rows));
    project
}

fn joined(left: &[Value], right: &[Value], ty: &str) -> Vec<Value> {
    let mut by_key = std::collections::HashMap::<_, Vec<_>>::new();
    right.iter().filter(|row| !row["k"].is_null()).for_each(|row| by_key.entry(&row["k"]).or_default().push(row));
    let (mut pairs, mut matched) = (Vec::new(), std::collections::HashSet::new());
    for ours in left {
        let is_partner = |theirs: &&&Value| ours["x"].as_i64().zip(theirs["x"].as_i64()).is_some_and(|(a, b)| a <= b);
        let partners: Vec<_> =
            by_key.get(&ours["k"]).into_iter().flatten().filter(is_partner).map(|theirs| &theirs["n"]).collect();
        pairs.extend(partners.iter().map(|theirs| json!({ "n": ours["n"], "n_2": theirs })));
        pairs.extend(
            (partners.is_empty() && matches!(ty, "left" | "full")).then(|| json!({ "n": ours["n"], "n_2": null })),
        );
        matched.extend(partners);
    }
    let left_over = right.iter().filter(|row| matches!(ty, "right" | "full") && !matched.contains(&row["n"]));
    pairs.into_iter().chain(left_over.map(|theirs| json!({ "n": null, "n_2": theirs["n"] }))).collect()
}

/// Both sides come from one source, which must not wait on itself.
fn self_join(ty: &str) -> [Value; 4] {
    [
        source("in.jsonl"),
        json!({ "kind": "filter", "condition": "n % 3 > 0" }),
        json!({ "kind": "join", "inputs": ["source", "filter"], "type": ty, "keys": ["k"], "condition": "source@x <= filter@x" }),
        json!({ "kind": "select", "columns": ["n", "n_2"] }),
    ]
}

fn assert_joins(options: Options, rows: &[Value], ty: &str) {
    let right: Vec<Value> = rows.iter().filter(|row| row["n"].as_u64().unwrap() % 3 > 0).cloned().collect();
    assert!(
        result_with(options, &project_with(rows), &self_join(ty)) == lines(&joined(rows, &right, ty)),
        "{ty}, {} rows",
        rows.len()
    );
}

#[test]
fn a_join_agrees_with_a_naive_model() {
    for (seed, ty) in (0..12).zip(["inner", "left", "right", "full"].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let (count, keys) = (random.usize(1..500), random.i64(1..60));
        assert_joins(cramped(), &numbers(&mut random, count, keys), ty);
    }
}

#[test]
fn a_join_that_outgrows_the_memory_limit_gives_the_same_rows() {
    let options = Options { memory: Some(16 << 20), chunk_bytes: 1 << 16, ..Options::default() };
    assert_joins(options, &numbers(&mut Rng::with_seed(1), 90_000, 50_000), "full");
}

#[test]
fn a_window_agrees_with_a_naive_model() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let rows = numbers(&mut random, 120, 4);
        let (from, to) = (random.i64(-4..3), random.i64(0..4));
        let (from, to) = (Some(from).filter(|_| seed % 3 > 0), Some(from + to).filter(|_| seed % 4 > 0));
        let by_values = seed % 2 == 1;
        let expected = rows.iter().map(|row| {
            let mut partition: Vec<&Value> = rows.iter().filter(|other| other["k"] == row["k"]).collect();
            partition.sort_by_key(|other| other["n"].as_i64().unwrap() % 7);
            let measure = |other: &Value| {
                if by_values {
                    other["n"].as_i64().unwrap() % 7
                } else {
                    partition.iter().position(|it| *it == other).unwrap() as i64
                }
            };
            let is_in_frame = |other: &&&Value| {
                (from.unwrap_or(i64::MIN)..=to.unwrap_or(i64::MAX)).contains(&(measure(other) - measure(row)))
            };
            let values: Vec<i64> =
                partition.iter().filter(is_in_frame).filter_map(|other| other["x"].as_i64()).collect();
            let (sum, distinct) =
                (values.iter().copied().reduce(|a, b| a + b), std::collections::HashSet::<_>::from_iter(&values).len());
            json!({ "r": { "sum": sum, "min": values.iter().min(), "last": values.last(), "distinct": distinct } })
        });
        let window = json!({
            "kind": "window", "over": ["k"], "order": ["n % 7"], "frame": if by_values { "values" } else { "rows" }, "from": from, "to": to,
            "columns": ["r = @(sum = sum(x), min = min(x), last = last(x, true), distinct = countDistinct(x))"],
        });
        let steps = [source("in.jsonl"), window, json!({ "kind": "select", "columns": ["r"] })];
        assert_eq!(
            result_with(cramped(), &project_with(&rows), &steps),
            lines(&expected.collect::<Vec<_>>()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_pivot_finds_a_value_and_a_late_bound_name_finds_a_field_that_only_the_last_row_has() {
    let mut rows = vec![json!({ "k": "early", "s": { "a": 1 } }); 200];
    rows.push(json!({ "k": "late", "s": { "b": 2 } }));
    let pivot = json!({ "kind": "pivot", "key": "k", "columns": ["n = count()"] });
    assert_eq!(
        result_with(cramped(), &project_with(&rows), &[source("in.jsonl"), pivot]),
        "{\"early\":200,\"late\":1}\n"
    );
    let late = json!({ "kind": "aggregate", "columns": ["b = max(byPath('s.b'))"] });
    assert_eq!(result_with(cramped(), &project_with(&rows), &[source("in.jsonl"), late]), "{\"b\":2}\n");
}

#[test]
fn sorting_with_a_lambda_is_a_stable_sort() {
    let mut random = Rng::with_seed(3);
    let mut arrays: Vec<Vec<u8>> = (0..60).map(|length| (0..length).map(|_| random.u8(..)).collect()).collect();
    let as_rows = |arrays: &[Vec<u8>]| arrays.iter().map(|array| json!({ "a": array })).collect::<Vec<_>>();
    let (project, sort) = (
        project_with(&as_rows(&arrays)),
        json!({ "kind": "derive", "columns": ["a = sort(a, #item1 % 5 - #item2 % 5)"] }),
    );
    arrays.iter_mut().for_each(|array| array.sort_by_key(|item| item % 5));
    assert_eq!(result_with(cramped(), &project, &[source("in.jsonl"), sort]), lines(&as_rows(&arrays)));
}
