//! Sorts and windows agree with naive models, on any threads and in any memory.

use std::cmp::Ordering;

use flowmill::engine::Options;
use serde_json::{Value, json};

use crate::project::{Project, source};
use crate::properties::result_with;

/// Enough rows for the phases of a sort to run on several threads.
const MANY_ROWS: usize = 70_000;

fn with_memory(memory: Option<u64>) -> Options {
    Options { threads: 3, memory, chunk_bytes: 1 << 16, ..Options::default() }
}

/// The expression of a key, and each row's value as the model compares it.
type Key = (&'static str, Vec<Option<(i128, String)>>);

/// Writes rows with a number `n` and keys of every layout.
fn write_keys(project: &Project, row_count: usize) -> Vec<Key> {
    let mut random = fastrand::Rng::with_seed(row_count as u64);
    let mut keys: Vec<Key> =
        ["few", "skewed", "huge", "toDouble(few) / 7", "city", "url"].map(|it| (it, vec![])).into();
    let mut text = String::new();
    for n in 0..row_count {
        let few = random.i64(-4..5);
        let skewed = random.i64(..) >> [0, 50, 62][random.usize(..3)];
        let huge = random.i128(-3..3) * 10_i128.pow(30) + random.i128(0..900);
        let city = ["", "a", "a\0", "Zürich", "Newcastle upon Tyne", "Newcastle-under-Lyme"][random.usize(..6)];
        let url = format!("{}{}", "long/".repeat([0, 1, 17, 17, 17][random.usize(..5)]), random.usize(..row_count));
        let [has_few, has_huge, has_city, has_url] = [(); 4].map(|()| random.usize(..9) > 0);
        let row = json!({
            "n": n, "few": has_few.then_some(few), "skewed": skewed, "city": has_city.then_some(city),
            "url": has_url.then_some(&url), "nested": { "list": [city] },
        });
        let huge_text = if has_huge { huge.to_string() } else { "null".into() };
        text += &format!("{{\"huge\":{huge_text},{}\n", &row.to_string()[1..]);
        let number = |is_valid: bool, value: i128| is_valid.then_some((value, String::new()));
        let values = [
            number(has_few, few.into()),
            number(true, skewed.into()),
            number(has_huge, huge),
            number(has_few, few.into()),
            has_city.then(|| (0, city.to_owned())),
            has_url.then_some((0, url)),
        ];
        for (key, value) in keys.iter_mut().zip(values) {
            key.1.push(value);
        }
    }
    project.write("in.jsonl", text);
    keys
}

/// Each of `order` is a key's index, whether it descends, and whether its nulls come first.
fn assert_sorts_and_ranks(options: Options, project: &Project, keys: &[Key], order: &[(usize, bool, bool)]) {
    let compare = |a: usize, b: usize| {
        let by_key = |&(key, descending, nulls_first): &(usize, bool, bool)| match (&keys[key].1[a], &keys[key].1[b]) {
            (Some(a), Some(b)) if descending => b.cmp(a),
            (Some(a), Some(b)) => a.cmp(b),
            (a, b) => (a.is_some() == nulls_first).cmp(&(b.is_some() == nulls_first)),
        };
        order.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let mut rows: Vec<usize> = (0..keys[0].1.len()).collect();
    rows.sort_by(|a, b| compare(*a, *b));
    let mut expected = String::new();
    let mut rank = 1;
    for (position, row) in rows.iter().enumerate() {
        if position > 0 && compare(rows[position - 1], *row).is_ne() {
            rank = position + 1;
        }
        let city = json!(keys[4].1[*row].as_ref().map(|(_, city)| city));
        expected += &format!("{{\"n\":{row},\"rank\":{rank},\"city\":{city}}}\n");
    }

    let line = |&(key, descending, nulls_first): &(usize, bool, bool)| {
        format!("{}({}, {nulls_first})", if descending { "desc" } else { "asc" }, keys[key].0)
    };
    let order: Vec<String> = order.iter().map(line).collect();
    let steps = [
        source("in.jsonl"),
        json!({ "kind": "rank", "order": order }),
        json!({ "kind": "sort", "order": order }),
        json!({ "kind": "select", "columns": ["n", "rank", "city = iif(!isNull(city), nested.list[1])"] }),
    ];
    assert!(result_with(options.clone(), project, &steps) == expected, "{order:?} with {options:?}");
}

#[test]
fn sorts_and_ranks_by_any_keys_agree_with_a_naive_model() {
    let mut random = fastrand::Rng::with_seed(1);
    for row_count in [20, 700] {
        let project = Project::new();
        let keys = write_keys(&project, row_count);
        for _ in 0..12 {
            let order: Vec<_> =
                (0..random.usize(1..5)).map(|_| (random.usize(..keys.len()), random.bool(), random.bool())).collect();
            assert_sorts_and_ranks(with_memory(None), &project, &keys, &order);
        }
    }
}

#[test]
fn a_large_sort_is_the_same_in_memory_and_in_runs_that_take_several_merges() {
    let project = Project::new();
    let keys = write_keys(&project, MANY_ROWS);
    assert_sorts_and_ranks(with_memory(None), &project, &keys, &[(5, true, true), (1, false, false)]);
    assert_sorts_and_ranks(with_memory(None), &project, &keys, &[(1, true, false), (4, false, true), (2, true, false)]);
    assert_sorts_and_ranks(with_memory(Some(16 << 20)), &project, &keys, &[(4, true, false), (3, false, true)]);

    let keys = write_keys(&project, MANY_ROWS / 7);
    assert_sorts_and_ranks(with_memory(Some(200_000)), &project, &keys, &[(0, false, false), (5, false, false)]);
}

#[test]
fn a_long_chain_of_sorts_and_aggregates_ends() {
    let project = Project::new();
    project.write("in.csv", "a,b\n1,2\n2,1\n");
    let mut steps = vec![source("in.csv")];
    for index in 0..150 {
        steps.push(
            json!({ "name": format!("sum{index}"), "kind": "aggregate", "group_by": ["a"], "columns": ["b = sum(b)"] }),
        );
        steps.push(json!({ "name": format!("sort{index}"), "kind": "sort", "order": [(["a", "b"][index % 2])] }));
    }
    let expected: [Value; 2] = [json!({ "a": 2, "b": 1 }), json!({ "a": 1, "b": 2 })];
    assert_eq!(result_with(Options::default(), &project, &steps), crate::generated::lines(&expected));
}
