//! The gallery, the cases and the functions' examples, on Spark and in Flowmill's own engine.

use flowmill::gallery::EXAMPLES;
use serde_json::{Value, json};

use super::session::{self, Trial};
use super::{export, exportable_functions, with_parameters};
use crate::cases::Case;
use crate::exceptions::Exceptions;
use crate::project::{Project, sink, source};
use crate::{gallery, reference};

/// Where engines tend to disagree: nulls, empty texts, negative places, halves, and very large and small doubles.
fn with_awkward_values() -> Vec<Trial> {
    let texts = json!([
        null,
        "",
        " 12.50\t",
        "-7",
        "1e2",
        "Åre ö\tb",
        "a,b,,",
        "2026-3-1",
        "2026-02-28 23:59:59.5",
        "1.3.69",
        "YES",
        "1,5",
        "a$\r7\n"
    ]);
    let numbers = json!([null, 0, -2, 1, 3, 40, -40]);
    let doubles = json!([null, 2.675, -0.5, 1e7, 1e16, 0.00012, 1.5e-7, 2.5]);
    let pick = |values: &Value, row: usize| values[row % values.as_array().unwrap().len()].clone();
    let rows: Value = (0..84)
        .map(|row| json!({ "t": pick(&texts, row), "n": pick(&numbers, row), "d": pick(&doubles, row) }))
        .collect();
    let groups = [
        "left(t, n); right(t, n); dropLeft(t, n); dropRight(t, n); substring(t, n); substring(t, n, 2); substring(t, 2, n); lpad(t, n, 'xy'); rpad(t, n, ''); \
         locate(',', t, n); instr(t, ''); trim(t); rtrim(t, ',0'); initCap(t); split(t, ','); split(t, ''); split(t, '.'); concatWS(t, 'a', t); replace(t, ''); \
         substringIndex(t, ',', n); translate(t, 'aÅ', 'x'); like(t, '%._%'); regexExtract(t, `(\\w+)`); regexReplace(t, `\\s`, '_'); regexSplit(t, `,`); soundex(t); ascii(t); \
         fromBase64(toBase64(t)); fromBase64(t); hex(unhex(t)); decode(unhex(hex(encode(t)))); decode(unhex(toString(n * n + 80))); char(n + 30); \
         regexMatch(t, `7$`); regexMatch(t, `(?m)7$`); regexExtract(t, `[$](.*)`); regexReplace(t, `\\$|^a|\\d$`, '_'); decode(unhex('efbbbf41')); decode(unhex('fffe4100'))",
        "toLong(t); toInteger(t); toDouble(t); toDecimal(t, 9, 1); toBoolean(t); toBoolean(n); isInteger(t); isDouble(t); isDate(t); toDate(t); toTimestamp(t); \
         toDate(t, 'd.M.yy'); toDate(t, 'yyyy-MM-dd'); toTimestamp(t, 'yyyy-MM-dd HH:mm:ss.SSS', 'Europe/Oslo'); toString(d); toString(-d); toLong(d); \"{n}{t}\"",
        "n / n; n % 3; 7 % n; d % 2; pMod(n, 3); round(d, 2); round(d); round(d, 0, 7); round(n, -1); ceil(d); floor(d); power(d, 0.5); log(d); sqrt(n); \
         round(toDecimal(d / 1e9, 20, 3) * n, 1); greatest(n, d); compare(n, 0); between(n, 0, 3); n === null; md5(n, t); sha2(256, t, n > 0); crc32(t)",
        "[1, 2, 3][n]; slice([1, 2, 3], n); slice([1, 2, 3], 2, n); in([1, null], n); distinct([n, null, n]); except([n, 1], [1]); ['a' -> n][t]; toJson(@(a = t, b = [n])); \
         addMonths(toDate(t), n); addDays(toTimestamp(t), n, 'Europe/Oslo'); toTimestamp(t) + n; toDate(t) - toDate('2026-01-01'); weekOfYear(toDate(t)); \
         toString(toTimestamp(t), 'EEE d MMM yy, h:mm a'); monthsBetween(toTimestamp(t), toDate('2025-12-31')); reduce(split(t, ','), '', #acc + #item + toString(#index), #result)",
    ];
    let project = |expression: &str| {
        let project = Project::new();
        let lines = expression.split("; ").map(|it| format!("{} = {it}", flowmill::value::quote_name(it)));
        let derive = json!({ "kind": "derive", "columns": lines.collect::<Vec<_>>() });
        project.write("in.json", rows.to_string()).flow(&[source("in.json"), derive, sink("out/rows.jsonl")]);
        export(&project).unwrap();
        Trial::new(format!("awkward values from {}", &expression[..10]), project)
    };
    groups.into_iter().map(project).collect()
}

fn flows() -> Vec<Trial> {
    let examples = EXAMPLES.iter().map(|example| Trial::new(example.name, gallery::project(example)));
    examples.chain(Case::all_that_run().map(|case| Trial::new(&case.title, case.project().0))).collect()
}

#[test]
fn only_the_listed_flows_are_refused() {
    session::check_refusals(&flows(), Exceptions::read("spark"));
}

#[test]
#[ignore = "needs pyspark and Java"]
fn spark_gives_the_rows_of_the_local_engine() {
    let exportable = exportable_functions();
    assert!(exportable.len() >= 200, "only {} functions", exportable.len());
    let mut trials = flows();
    for some in exportable.chunk_by(|a, b| a.context == b.context && a.family == b.family) {
        let project = reference::examples(some, "out/rows.jsonl");
        trials.push(Trial::new(format!("the examples from {}", some[0].name), project));
    }
    trials.extend(with_awkward_values());
    let arguments = vec!["--param", "name=two", "--param", "n=2"];
    trials.push(Trial { arguments, ..Trial::new("parameters", with_parameters()) });
    session::compare(&trials, Exceptions::read("spark"));
}
