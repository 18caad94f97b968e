//! Joins, windows, pivots, equality and patterns agree with naive models, however the input is cut and however little memory there is.

use fastrand::Rng;
use flowmill::engine::Options;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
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
    let arrays: Vec<_> = (0..60).map(|length| proptest::collection::vec(0..=u8::MAX, length)).collect();
    crate::testing::check_property(1, arrays, |mut arrays| {
        let as_rows = |arrays: &[Vec<u8>]| arrays.iter().map(|array| json!({ "a": array })).collect::<Vec<_>>();
        let (project, sort) = (
            project_with(&as_rows(&arrays)),
            json!({ "kind": "derive", "columns": ["a = sort(a, #item1 % 5 - #item2 % 5)"] }),
        );
        arrays.iter_mut().for_each(|array| array.sort_by_key(|item| item % 5));
        assert_eq!(result_with(cramped(), &project, &[source("in.jsonl"), sort]), lines(&as_rows(&arrays)));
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

/// Texts of numbers. Those in one group are equal, and the first three groups are whole numbers.
const EQUAL_NUMBERS: [&[&str]; 6] =
    [&["0", "-0.0", "0.00"], &["1", "1.0"], &["-7"], &["0.1"], &["NaN", "-NaN"], &["Infinity"]];

#[test]
fn every_node_and_function_agrees_on_which_values_are_equal() {
    for (seed, [left, right]) in (0..).zip(KEY_FORMS) {
        let mut random = Rng::with_seed(seed);
        let kinds = if left.contains("toLong") || right.contains("toLong") { 3 } else { EQUAL_NUMBERS.len() };
        let groups: Vec<usize> = (0..40).map(|_| random.usize(..kinds)).collect();
        let rows: Vec<Value> =
            (0..).zip(&groups).map(|(n, group)| json!({ "n": n, "t": random.choice(EQUAL_NUMBERS[*group]) })).collect();
        let project = project_with(&rows);
        let sizes: Vec<usize> = groups.iter().map(|own| groups.iter().filter(|other| *other == own).count()).collect();
        let pairs: usize = sizes.iter().sum();
        let distinct = std::collections::HashSet::<_>::from_iter(&groups).len();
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
        assert_total(
            &[json!({ "kind": "lookup", "inputs": both, "keys": ["a == b"], "pick": "all" })],
            "count()",
            pairs,
        );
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
