//! Joins, windows, pivots, equality and patterns agree with naive models, however the input is cut and however little memory there is.

use std::collections::{HashMap, HashSet};

use flowmill::engine::Options;
use proptest::collection::{SizeRange, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::{Value, json};

use crate::generated::lines;
use crate::project::{Project, source};
use crate::properties::{project_with, result_with};
use crate::testing::check_property;

/// Options with several threads, and with chunks and a sample of a few rows each.
pub fn cramped() -> Options {
    Options { threads: 3, chunk_bytes: 700, sample_bytes: 700, ..Options::default() }
}

/// Rows that count from 0 in `n`, with small numbers and nulls in `k` and `x`.
fn numbered_rows(count: impl Into<SizeRange>, keys: i64) -> BoxedStrategy<Vec<Value>> {
    // One draw for each cell keeps large inputs quick to generate. One in six is negative, which stands for null.
    let small = |limit: i64| (-limit..5 * limit).prop_map(move |draw| (draw >= 0).then_some(draw % limit));
    let row = |(n, (k, x))| json!({ "n": n, "k": k, "x": x });
    vec((small(keys), small(9)), count).prop_map(move |cells| cells.into_iter().enumerate().map(row).collect()).boxed()
}

/// The pairs of rows with equal `k` and ordered `x`, and the unmatched rows that the join type keeps.
fn naive_join(left: &[Value], right: &[Value], ty: &str) -> Vec<Value> {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    for row in right.iter().filter(|row| !row["k"].is_null()) {
        by_key.entry(&row["k"]).or_default().push(row);
    }
    let mut pairs = Vec::new();
    let mut matched = HashSet::new();
    for left_row in left {
        let pairs_before = pairs.len();
        for right_row in by_key.get(&left_row["k"]).into_iter().flatten() {
            if left_row["x"].as_i64().zip(right_row["x"].as_i64()).is_some_and(|(a, b)| a <= b) {
                pairs.push(json!({ "n": left_row["n"], "n_2": right_row["n"] }));
                matched.insert(&right_row["n"]);
            }
        }
        if pairs.len() == pairs_before && matches!(ty, "left" | "full") {
            pairs.push(json!({ "n": left_row["n"], "n_2": null }));
        }
    }
    if matches!(ty, "right" | "full") {
        let unmatched = right.iter().filter(|row| !matched.contains(&row["n"]));
        pairs.extend(unmatched.map(|row| json!({ "n": null, "n_2": row["n"] })));
    }
    pairs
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
        result_with(options, &project_with(rows), &self_join(ty)) == lines(&naive_join(rows, &right, ty)),
        "{ty}, {} rows",
        rows.len()
    );
}

#[test]
fn a_join_agrees_with_a_naive_model() {
    for ty in ["inner", "left", "right", "full"] {
        let rows = (1..60_i64).prop_flat_map(|keys| numbered_rows(1..500, keys));
        check_property(3, rows, |rows| assert_joins(cramped(), &rows, ty));
    }
}

#[test]
fn a_join_that_outgrows_the_memory_limit_gives_the_same_rows() {
    let options = Options { memory: Some(16 << 20), chunk_bytes: 1 << 16, ..Options::default() };
    // There is one case and no shrinking, since a smaller input would not spill.
    let rows = numbered_rows(90_000, 50_000).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    assert_joins(options, &rows, "full");
}

/// The values of `x` in the frame of `row`, where the partition is by `k` and the order by `n % 7`.
fn naive_frame(rows: &[Value], row: &Value, frame: &str, from: Option<i64>, to: Option<i64>) -> Vec<i64> {
    let order_key = |row: &Value| row["n"].as_i64().unwrap() % 7;
    let mut partition: Vec<&Value> = rows.iter().filter(|other| other["k"] == row["k"]).collect();
    partition.sort_by_key(|other| order_key(other));
    let position = |row: &Value| match frame {
        "values" => order_key(row),
        _ => partition.iter().position(|other| *other == row).unwrap() as i64,
    };
    let offsets = from.unwrap_or(i64::MIN)..=to.unwrap_or(i64::MAX);
    let in_frame = partition.iter().filter(|other| offsets.contains(&(position(other) - position(row))));
    in_frame.filter_map(|other| other["x"].as_i64()).collect()
}

#[test]
fn a_window_agrees_with_a_naive_model() {
    let bounds = (-4..3_i64, 0..4_i64).prop_flat_map(|(from, length)| {
        (option::weighted(0.67, Just(from)), option::weighted(0.75, Just(from + length)))
    });
    let cases = (numbered_rows(20..160, 4), select(&["rows", "values"][..]), bounds);
    check_property(24, cases, |(rows, frame, (from, to))| {
        let mut expected = Vec::new();
        for row in &rows {
            let values = naive_frame(&rows, row, frame, from, to);
            let sum = values.iter().copied().reduce(|a, b| a + b);
            let distinct = values.iter().collect::<HashSet<_>>().len();
            expected.push(
                json!({ "r": { "sum": sum, "min": values.iter().min(), "last": values.last(), "distinct": distinct } }),
            );
        }
        let window = json!({
            "kind": "window", "over": ["k"], "order": ["n % 7"], "frame": frame, "from": from, "to": to,
            "columns": ["r = @(sum = sum(x), min = min(x), last = last(x, true), distinct = countDistinct(x))"],
        });
        let steps = [source("in.jsonl"), window, json!({ "kind": "select", "columns": ["r"] })];
        assert_eq!(result_with(cramped(), &project_with(&rows), &steps), lines(&expected));
    });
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
    let as_rows = |arrays: &[Vec<u8>]| arrays.iter().map(|array| json!({ "a": array })).collect::<Vec<_>>();
    let sort = json!({ "kind": "derive", "columns": ["a = sort(a, #item1 % 5 - #item2 % 5)"] });
    let steps = [source("in.jsonl"), sort];
    let one_of_each_length: Vec<_> = (0..60).map(|length| vec(any::<u8>(), length)).collect();
    check_property(1, one_of_each_length, |mut arrays| {
        let project = project_with(&as_rows(&arrays));
        for array in &mut arrays {
            array.sort_by_key(|item| item % 5);
        }
        assert_eq!(result_with(cramped(), &project, &steps), lines(&as_rows(&arrays)));
    });
}

/// Ways to make a key of the text `t`, for the two sides of a comparison.
const KEY_FORMS: [[&str; 2]; 7] = [
    ["toDouble(t)", "toDouble(t)"],
    ["toFloat(t)", "toDouble(t)"],
    ["[toDouble(t), 1.5]", "[toDouble(t), 1.5]"],
    ["@(a = [toFloat(t)])", "@(a = [toFloat(t)])"],
    ["['a' -> toDouble(t)]", "['a' -> toDouble(t)]"],
    ["toLong(t)", "toDouble(t)"],
    ["toDecimal(t, 9, 2)", "toLong(t)"],
];

/// Texts of numbers. Those in one group are equal, and the first three groups are integers.
const EQUAL_NUMBERS: [&[&str]; 6] =
    [&["0", "-0.0", "0.00"], &["1", "1.0"], &["-7"], &["0.1"], &["NaN", "-NaN"], &["Infinity"]];

#[test]
fn every_node_and_function_agrees_on_which_values_are_equal() {
    for [left, right] in KEY_FORMS {
        let group_count = if left.contains("toLong") || right.contains("toLong") { 3 } else { EQUAL_NUMBERS.len() };
        let number = (0..group_count).prop_flat_map(|group| (Just(group), select(EQUAL_NUMBERS[group])));
        check_property(1, vec(number, 40), |numbers| assert_equality_agrees(left, right, &numbers));
    }
}

/// Each of `numbers` is the index of a group in [`EQUAL_NUMBERS`] and one of its texts.
fn assert_equality_agrees(left: &str, right: &str, numbers: &[(usize, &str)]) {
    let groups: Vec<usize> = numbers.iter().map(|(group, _)| *group).collect();
    let rows: Vec<Value> = numbers.iter().enumerate().map(|(n, (_, text))| json!({ "n": n, "t": text })).collect();
    let project = project_with(&rows);
    let sizes: Vec<usize> = groups.iter().map(|own| groups.iter().filter(|other| *other == own).count()).collect();
    let pairs: usize = sizes.iter().sum();
    let distinct = groups.iter().collect::<HashSet<_>>().len();
    let unique = sizes.iter().filter(|size| **size == 1).count();

    let assert_total = |steps: &[Value], total: &str, expected: usize| {
        let keys =
            json!({ "name": "keys", "kind": "derive", "columns": [format!("a = {left}"), format!("b = {right}")] });
        let sum = json!({ "kind": "aggregate", "columns": [format!("total = {total}")] });
        let flow = [&[source("in.jsonl"), keys], steps, &[sum]].concat();
        let result = result_with(cramped(), &project, &flow);
        assert_eq!(result, format!("{{\"total\":{expected}}}\n"), "{total} after {steps:?}, on {left} and {right}");
    };
    let both = ["keys", "keys"];
    let every_pair = [json!({ "kind": "join", "inputs": both, "type": "cross" })];
    for test in ["a == b_2", "a === b_2", "a <= b_2 && a >= b_2", "compare(a, b_2) == 0", "in([a], b_2)"] {
        assert_total(&every_pair, &format!("countIf({test})"), pairs);
    }
    assert_total(&every_pair, "sum(size(intersect([a], [b_2])))", pairs);
    assert_total(&[json!({ "kind": "join", "inputs": both, "keys": ["a == b"] })], "count()", pairs);
    assert_total(&[json!({ "kind": "lookup", "inputs": both, "keys": ["a == b"], "pick": "all" })], "count()", pairs);
    let cache = json!({ "name": "held", "kind": "cache", "keys": ["a"] });
    let look_up = json!({ "kind": "derive", "inputs": ["keys"], "columns": ["found = size(held#mlookup(b))"] });
    assert_total(&[cache, look_up], "sum(found)", pairs);
    assert_total(&[json!({ "kind": "window", "over": ["a"], "columns": ["ties = count()"] })], "sum(ties)", pairs);
    assert_total(&[json!({ "kind": "window", "columns": ["d = countDistinct(a)"] })], "max(d)", distinct);
    assert_total(&[json!({ "kind": "aggregate", "group_by": ["a"] })], "count()", distinct);
    assert_total(&[], "countDistinct(a)", distinct);
    assert_total(&[], "size(collectUnique(a))", distinct);
    assert_total(&[json!({ "kind": "assert", "rules": ["expectUnique(a)"] })], "countIf(!isError())", unique);
    if left.starts_with("to") {
        assert_total(&[json!({ "kind": "rank", "order": ["a"], "dense": true })], "max(rank)", distinct);
        let pivot =
            [json!({ "kind": "pivot", "key": "a", "columns": ["rows = count()"] }), json!({ "kind": "unpivot" })];
        assert_total(&pivot, "sum(value * value)", pairs);
    }
}

#[test]
fn a_zone_takes_a_spreadsheets_time_as_wall_clock_time_and_its_dates_and_numbers_stay() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let time = ExcelDateTime::parse_from_str("2024-03-01T09:00:00").unwrap();
    let day = ExcelDateTime::from_ymd(2024, 3, 1).unwrap();
    sheet.write_row(0, 0, ["at", "day", "price"]).unwrap();
    sheet.write_with_format(1, 0, &time, &Format::new().set_num_format("dd.mm.yyyy hh:mm")).unwrap();
    sheet.write_with_format(1, 1, &day, &Format::new().set_num_format("dd.mm.yyyy")).unwrap();
    sheet.write(1, 2, 1.125).unwrap();
    let project = Project::new();
    book.save(project.path("in.xlsx")).unwrap();

    let columns = [
        "at as timestamp 'dd.MM.yyyy HH:mm' 'Europe/Oslo'",
        "day as date 'dd.MM.yyyy'",
        "price as double '#,##0.00' 'de'",
    ];
    let cast = [source("in.xlsx"), json!({ "kind": "cast", "columns": columns })];
    let declared = [json!({ "kind": "source", "path": "in.xlsx", "schema": columns })];
    for flow in [&cast[..], &declared] {
        let expected = json!({ "at": "2024-03-01T08:00:00Z", "day": "2024-03-01", "price": 1.125 });
        assert_eq!(result_with(Options::default(), &project, flow), lines(&[expected]));
    }
}

#[test]
fn a_pattern_reads_the_same_whatever_type_the_first_rows_suggest() {
    for last in ["7", "1.234.567", "12,5"] {
        let project = Project::new();
        project.write("in.csv", format!("item|n\n{}b|{last}\n", "a|1.250\n".repeat(300)));
        let first = json!({ "kind": "aggregate", "columns": ["n = first(toDouble(n, '#,##0.#', 'de'))"] });
        assert_eq!(result_with(cramped(), &project, &[source("in.csv"), first]), "{\"n\":1250.0}\n", "{last}");
    }
}
