//! The preview cache, judged by the engine's counters and never by a clock.

use std::cell::RefCell;
use std::fmt::Write;

use flowmill::compile::Job;
use flowmill::engine::{Analysis, Control, Engine, Options, Preview, ScanMode, View, ViewState, WorkDone};
use flowmill::flow::{Flow, Port};
use flowmill::nodes::kinds::clean::{self, Changes, CleanConfig};
use flowmill::value::print::Printer;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::project::{Project, chained, source};
use crate::testing::check_property;

/// More than a sample of cached rows has.
const ROWS: usize = 12_000;

fn engine(preview_cache_bytes: usize) -> Engine {
    Engine::new(Options {
        threads: 3,
        chunk_bytes: 8 << 10,
        sample_bytes: 8 << 10,
        preview_cache_bytes,
        ..Options::interactive()
    })
    .unwrap()
}

/// `in.jsonl`, in which `n` counts up and `key` is a permutation of it.
fn project() -> Project {
    let project = Project::new();
    let line = |n: usize| format!("{}\n", json!({ "n": n, "key": n * 7 % ROWS }));
    project.write("in.jsonl", (0..ROWS).map(line).collect::<String>());
    project
}

fn job_of(project: &Project, flow: &Value) -> Job {
    Job { flow: Flow::from_text(&flow.to_string()).unwrap(), folder: project.path(""), ..Job::default() }
}

fn view(node: &str, start: usize) -> View {
    View { port: Port::parse(node), search: String::new(), rows: start..start + 20, wants_profile: true }
}

/// Analyses a chain of nodes with one of them in view.
fn analyze(engine: &Engine, project: &Project, steps: &[Value], viewed: &str) -> Analysis {
    engine.analyze(&job_of(project, &chained(steps)), &[view(viewed, 0)], &Control::default(), &|_| {}).unwrap()
}

fn page(state: &ViewState) -> &Preview {
    state.page.as_ref().unwrap().as_ref().unwrap()
}

fn texts(page: &Preview) -> Vec<String> {
    let of_batch = |batch| {
        let printer = Printer::of_rows(batch);
        (0..batch.num_rows()).map(move |row| printer.to_text(row).unwrap())
    };
    page.batches.iter().flat_map(of_batch).collect()
}

fn rows_out(analysis: &Analysis) -> Vec<Option<u64>> {
    analysis.dry_run.report.nodes.iter().map(|node| node.rows_out).collect()
}

fn sort() -> Value {
    json!({ "kind": "sort", "order": ["desc(key)"] })
}

fn derive(line: &str) -> Value {
    json!({ "kind": "derive", "columns": [line] })
}

#[test]
fn one_pass_gives_the_counts_the_page_and_the_profile() {
    let (project, engine) = (project(), engine(0));
    let job = job_of(&project, &chained(&[source("in.jsonl"), sort(), derive("x = 1")]));
    engine.check(&job, ScanMode::Full, &Control::default()).unwrap();
    let of_schema_scan = engine.take_work_done();

    let analysis = engine.analyze(&job, &[view("sort", 100)], &Control::default(), &|_| {}).unwrap();
    let work = engine.take_work_done();
    assert_eq!((work.source_bytes, work.rows_sorted), (of_schema_scan.source_bytes, ROWS as u64));
    assert_eq!(rows_out(&analysis), [Some(ROWS as u64); 3]);
    assert!(texts(page(&analysis.views[0]))[0].ends_with("\"key\":11899}"));
    assert_eq!(analysis.views[0].summary.as_ref().unwrap().profile.count, ROWS as u64);
}

#[test]
fn filling_down_carries_values_across_chunks() {
    let (project, engine) = (project(), engine(1 << 30));
    let text = "iif(n % 5000 == 7, concat('a text that is not short ', toString(n)))";
    let sparse = json!({ "kind": "derive", "columns": [format!("key = {text}"), "list = iif(n == 9, [n, 1])"] });
    let fill = json!({ "kind": "clean", "steps": [{ "do": "fill_down", "columns": ["key", "list"] }] });
    let job = job_of(&project, &chained(&[source("in.jsonl"), sparse, fill]));
    let all = View { rows: 0..ROWS, ..view("clean", 0) };
    let analysis = engine.analyze(&job, &[all], &Control::default(), &|_| {}).unwrap();
    let expected = (0..ROWS).map(|n| {
        let key = n.checked_sub(7).map(|since| format!("a text that is not short {}", since / 5000 * 5000 + 7));
        let mut row = json!({ "n": n, "key": key, "list": (n >= 9).then_some([9, 1]) });
        row.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        row.to_string()
    });
    assert!(texts(page(&analysis.views[0])).into_iter().eq(expected));
}

#[test]
fn a_step_that_needs_all_the_rows_shows_its_first_ones_before_it_has_them() {
    let (project, engine) = (project(), engine(1 << 30));
    for step in ["remove_duplicates", "fill_up", "fill_down"] {
        let clean = json!({ "kind": "clean", "steps": [{ "do": step, "columns": ["key"] }] });
        let job = job_of(&project, &chained(&[source("in.jsonl"), clean]));
        let first_page = RefCell::new(None);
        let publish = |analysis: &Analysis| {
            if analysis.views[0].page.is_some() {
                first_page.borrow_mut().get_or_insert_with(|| page(&analysis.views[0]).clone());
            }
        };
        let whole = engine.analyze(&job, &[view("clean", 0)], &Control::default(), &publish).unwrap();
        let first_page = first_page.take().unwrap();
        assert!(first_page.is_partial, "{step}");
        assert_eq!(texts(&first_page), texts(page(&whole.views[0])), "{step}");
    }
}

#[test]
fn a_clean_node_shows_the_rows_after_any_step_and_counts_each_step_once() {
    let (project, engine) = (project(), engine(1 << 30));
    let mut steps = vec![
        json!({ "do": "round", "columns": ["n"], "decimals": -1 }),
        json!({ "do": "remove_duplicates", "columns": ["n"] }),
        json!({ "do": "drop", "columns": ["n"] }),
    ];
    let flow = |steps: &[Value]| [source("in.jsonl"), json!({ "kind": "clean", "steps": steps })];
    let second_row_after = |steps: &[Value], index| {
        let analysis = analyze(&engine, &project, &flow(steps), &clean::port_after("clean", index).to_string());
        (texts(page(&analysis.views[0])).remove(1), analysis)
    };
    let (row, analysis) = second_row_after(&steps, 0);
    assert_eq!(row, r#"{"n":0,"key":7}"#);
    let job = job_of(&project, &chained(&flow(&steps)));
    let stats = &analysis.dry_run.report.node("clean").unwrap().stats;
    let config = CleanConfig::of(job.flow.node("clean").unwrap());
    let changes: Vec<_> = config.steps.iter().enumerate().map(|(index, step)| step.changes(index, stats)).collect();
    assert_eq!(changes, [Some(Changes::Cells(10_800)), Some(Changes::RowsRemoved(10_799)), None]);
    assert_eq!(second_row_after(&steps, 2).0, r#"{"key":35}"#);

    // A broken step leaves the earlier ones in view.
    steps.push(json!({ "do": "trim" }));
    assert_eq!(second_row_after(&steps, 1).0, r#"{"n":10,"key":35}"#);
}

#[test]
fn editing_the_last_node_reads_no_source_and_sorts_nothing() {
    let (project, engine) = (project(), engine(1 << 30));
    analyze(&engine, &project, &[source("in.jsonl"), sort(), derive("x = key + 1")], "derive");
    let first = engine.take_work_done();
    assert!(first.source_bytes > 0 && first.rows_sorted >= ROWS as u64, "{first:?}");

    let job = job_of(&project, &chained(&[source("in.jsonl"), sort(), derive("x = key + 2")]));
    let pages = RefCell::new(Vec::new());
    let note_page = |analysis: &Analysis| {
        if analysis.views[0].page.is_some() {
            pages.borrow_mut().push(texts(page(&analysis.views[0])).remove(0));
        }
    };
    let edited = engine.analyze(&job, &[view("derive", 0)], &Control::default(), &note_page).unwrap();
    let work = engine.take_work_done();
    assert_eq!((work.source_bytes, work.rows_sorted), (0, 0));
    assert_eq!(rows_out(&edited), [Some(ROWS as u64); 3]);
    // Even the first page, which comes from a sample, starts from all the sorted rows.
    assert!(pages.borrow()[0].ends_with("\"key\":11999,\"x\":12001}"), "{pages:?}");
}

#[test]
fn editing_a_note_or_a_name_runs_nothing() {
    let (project, engine) = (project(), engine(1 << 30));
    let before = analyze(&engine, &project, &[source("in.jsonl"), sort()], "sort");
    engine.take_work_done();
    let renamed_source = json!({ "kind": "source", "name": "orders", "path": "in.jsonl" });
    let noted_sort = json!({ "kind": "sort", "order": ["desc(key)"], "note": "Largest first" });
    let after = analyze(&engine, &project, &[renamed_source, noted_sort], "sort");
    assert_eq!(engine.take_work_done(), WorkDone::default());
    assert_eq!(describe(&after.views[0]), describe(&before.views[0]));
    assert_eq!(rows_out(&after), rows_out(&before));
}

#[test]
fn scrolling_a_sorted_preview_sorts_again_only_past_the_budget() {
    for (budget, rows_sorted) in [(1 << 30, 0), (50_000, ROWS as u64)] {
        let (project, engine) = (project(), engine(budget));
        let analysis = analyze(&engine, &project, &[source("in.jsonl"), sort()], "sort");
        engine.take_work_done();
        let scrolled = engine.view(&analysis.compiled, &view("sort", 11_990), &Control::default(), &|_| {}).unwrap();
        let rows = texts(page(&scrolled));
        assert_eq!((rows.len(), rows[9].as_str()), (10, "{\"n\":0,\"key\":0}"));
        assert_eq!(engine.take_work_done().rows_sorted, rows_sorted);
        assert!(engine.preview_cache_bytes() <= budget);
    }
}

#[test]
fn a_tight_budget_keeps_the_input_of_the_node_in_view() {
    let steps = |line| {
        let filter = json!({ "kind": "filter", "condition": "n > 0" });
        [source("in.jsonl"), filter, sort(), derive(line)]
    };
    let (project, roomy) = (project(), engine(1 << 30));
    analyze(&roomy, &project, &steps("x = 1"), "derive");
    let budget = roomy.preview_cache_bytes() * 3 / 4;
    let tight = engine(budget);
    analyze(&tight, &project, &steps("x = 1"), "derive");
    tight.take_work_done();
    analyze(&tight, &project, &steps("x = 2"), "derive");
    let work = tight.take_work_done();
    assert_eq!((work.source_bytes, work.rows_sorted), (0, 0));
    assert!(tight.preview_cache_bytes() <= budget);
}

#[test]
fn typing_does_not_fill_the_memory() {
    let (project, engine) = (project(), engine(1 << 30));
    let held_after = |keystrokes: std::ops::Range<usize>| {
        for keystroke in keystrokes {
            let steps = [source("in.jsonl"), derive(&format!("x = n + {keystroke}")), sort()];
            let job = job_of(&project, &chained(&steps));
            engine.analyze(&job, &[], &Control::default(), &|_| {}).unwrap();
        }
        engine.preview_cache_bytes()
    };
    let early = held_after(0..3);
    assert!(held_after(3..9) < early * 11 / 10);
}

#[test]
fn random_values_and_the_time_stay_while_later_nodes_are_edited() {
    let (project, engine) = (project(), engine(1 << 30));
    let first_row = |line: &str| {
        let volatile = json!({ "kind": "derive", "name": "ids", "columns": ["id = uuid()", "at = currentUTC()"] });
        let analysis = analyze(&engine, &project, &[source("in.jsonl"), volatile, derive(line)], "derive");
        texts(page(&analysis.views[0])).remove(0)
    };
    let before = first_row("x = 1");
    assert_eq!(first_row("x = 2").replace("\"x\":2", "\"x\":1"), before);
    engine.clear_preview_cache();
    assert_ne!(first_row("x = 1"), before);
}

#[test]
fn random_rows_are_those_that_were_counted_whatever_was_computed_before() {
    let steps = [source("in.jsonl"), json!({ "kind": "filter", "condition": "random() > 0.5" })];
    let viewed_early = |engine: &Engine, job: &Job| {
        let compiled = engine.check(job, ScanMode::Full, &Control::default()).unwrap();
        engine.view(&compiled, &view("filter", 0), &Control::default(), &|_| {}).unwrap();
    };
    let cancelled_late = |engine: &Engine, job: &Job| {
        let control = Control::default();
        let cancel_at_end = |analysis: &Analysis| {
            if analysis.views[0].summary.as_ref().is_some_and(|summary| !summary.is_partial) {
                control.cancel();
            }
        };
        assert!(engine.analyze(job, &[view("filter", 0)], &control, &cancel_at_end).is_err());
    };
    for earlier_work in [viewed_early, cancelled_late] {
        let (project, engine) = (project(), engine(1 << 30));
        earlier_work(&engine, &job_of(&project, &chained(&steps)));
        let analysis = analyze(&engine, &project, &steps, "filter");
        let later = engine.view(&analysis.compiled, &view("filter", 0), &Control::default(), &|_| {}).unwrap();
        assert_eq!(texts(page(&later)), texts(page(&analysis.views[0])));
        assert_eq!(Some(later.summary.unwrap().profile.count), rows_out(&analysis)[1]);
    }
}

/// A source, and two copies of `step` that both read it, named `a` and `b`.
fn with_twins(step: &Value) -> Vec<Value> {
    let mut steps = vec![source("in.jsonl")];
    for name in ["a", "b"] {
        let mut twin = step.clone();
        twin["name"] = json!(name);
        twin["inputs"] = json!(["source"]);
        steps.push(twin);
    }
    steps
}

#[test]
fn identical_nodes_draw_their_own_random_values() {
    let (project, engine) = (project(), engine(1 << 30));
    let mut steps = with_twins(&derive("id = uuid()"));
    analyze(&engine, &project, &steps, "a");
    steps.push(json!({ "kind": "join", "inputs": ["a", "b"], "keys": ["id"] }));
    assert_eq!(rows_out(&analyze(&engine, &project, &steps, "join"))[3], Some(0));
}

#[test]
fn identical_nodes_each_keep_their_problem() {
    let (project, engine) = (project(), engine(1 << 30));
    let steps = with_twins(&derive("x = n + 9223372036854775807"));
    for _ in 0..2 {
        let analysis = analyze(&engine, &project, &steps, "source");
        let nodes: Vec<_> = analysis.dry_run.problems.iter().map(|problem| problem.node.as_deref()).collect();
        assert_eq!(nodes, [Some("a"), Some("b")]);
    }
}

#[test]
fn a_change_in_the_middle_of_a_long_parameter_changes_a_pivots_columns() {
    let (project, engine) = (project(), engine(1 << 30));
    let last_column = |middle: &str| {
        let mut labels = vec!["other"; 41];
        labels[20] = middle;
        let pivot = json!({ "kind": "pivot", "key": "label", "columns": ["count = count()"] });
        let mut flow = chained(&[source("in.jsonl"), derive("label = $labels[21]"), pivot]);
        flow["parameters"] = json!({ "labels": { "type": "string[]", "default": labels } });
        let analysis = engine.analyze(&job_of(&project, &flow), &[], &Control::default(), &|_| {}).unwrap();
        analysis.compiled.columns(&Port::parse("pivot")).unwrap().names().last().unwrap().to_owned()
    };
    assert!(last_column("red").contains("red"));
    assert!(last_column("blue").contains("blue"));
}

#[test]
fn a_limit_stops_reading() {
    let (project, engine) = (project(), engine(0));
    project.write("in.jsonl", project.read("in.jsonl").replacen("{\"n\":20,", "{broken", 1));
    let limited = json!({ "kind": "source", "path": "in.jsonl", "limit": 10 });
    let analysis = analyze(&engine, &project, &[limited, sort()], "sort");
    assert_eq!((rows_out(&analysis), &analysis.dry_run.problems), (vec![Some(10); 2], &vec![]));
    assert!(engine.take_work_done().source_bytes <= 16 << 10);
}

#[test]
fn a_cancelled_schema_scan_goes_on_where_it_stopped() {
    let (project, uncancelled, engine) = (project(), engine(0), engine(0));
    project.write("in.jsonl", project.read("in.jsonl").repeat(20) + "{\"last\":true}\n");
    let job = job_of(&project, &chained(&[source("in.jsonl")]));
    let expected = uncancelled.check(&job, ScanMode::Full, &Control::default()).unwrap();

    let control = Control::default();
    std::thread::scope(|scope| {
        let scan = scope.spawn(|| engine.check(&job, ScanMode::Full, &control));
        // The reader looks at the first megabyte before it gives any chunk, so this is well past the sample.
        while control.progress().read_bytes < 2_000_000 && !scan.is_finished() {
            std::thread::yield_now();
        }
        control.cancel();
        assert!(scan.join().unwrap().is_err());
    });
    let resumed = engine.check(&job, ScanMode::Full, &Control::default()).unwrap();
    assert_eq!(resumed.plan.to_string(), expected.plan.to_string());
    assert_eq!(engine.take_work_done(), uncancelled.take_work_done());
}

/// All that a view shows.
fn describe(state: &ViewState) -> String {
    let mut text = match &state.page {
        Some(Ok(page)) => format!("{:?} more={} partial={}", texts(page), page.has_more, page.is_partial),
        other => return format!("{:?}", other.as_ref().map(|page| page.as_ref().err())),
    };
    // Where a later row fails, a profile of a sample stays, and samples differ.
    if let Some(summary) = state.summary.as_ref().filter(|summary| !summary.is_partial) {
        let nulls: Vec<u64> = summary.profile.children.iter().map(|column| column.nulls).collect();
        write!(text, " {} rows, nulls {nulls:?}, {:?}", summary.profile.count, summary.top_values).unwrap();
    }
    text
}

#[derive(Clone, Debug)]
enum Change {
    Insert(Index, Value),
    Replace(Index, Value),
    Remove(Index),
    Parameter(i64),
    /// Writes a file again with other values, and with the same size where the number of rows is the same.
    File(&'static str, usize, usize),
    RenameSource,
}

/// Each of these works on any of the others' rows, or has a problem that both engines must agree on.
fn nodes() -> Vec<Value> {
    vec![
        derive("n = n + $p"),
        derive("x = toInteger(tag) / (n % 3)"),
        derive("n = iif(n == 170, 9223372036854775807 + n, n)"),
        derive("price = prices#lookup(key).price"),
        derive("n = no_such_column"),
        json!({ "kind": "filter", "condition": "n % 4 != $p" }),
        json!({ "kind": "sort", "order": ["desc(key)"] }),
        json!({ "kind": "sort", "order": ["n"] }),
        json!({ "kind": "select", "columns": ["n", "key", "tag"] }),
        json!({ "kind": "aggregate", "group_by": ["key", "tag"], "columns": ["n = sum(n % 100)"] }),
        json!({ "kind": "pivot", "group_by": ["n", "key"], "key": "tag", "columns": ["c = count()"] }),
        json!({ "kind": "window", "order": ["n"], "columns": ["before = lag(n)"] }),
        json!({ "kind": "surrogate_key", "column": "n" }),
        json!({ "kind": "flatten", "unroll": ["items"] }),
        json!({ "kind": "parse", "columns": ["parsed = concat('{\"t', tag, '\":1}')"] }),
        json!({ "kind": "assert", "rules": ["expectTrue(n < 100)"] }),
        json!({ "kind": "join", "type": "left", "inputs": ["", "right"], "keys": ["key == key"] }),
        json!({ "kind": "union", "inputs": ["", "left"] }),
    ]
}

fn change() -> impl Strategy<Value = Change> {
    let rows = select(vec![0, 5, 200, 200]);
    prop_oneof![
        4 => (any::<Index>(), select(nodes())).prop_map(|(at, node)| Change::Insert(at, node)),
        3 => (any::<Index>(), select(nodes())).prop_map(|(at, node)| Change::Replace(at, node)),
        2 => any::<Index>().prop_map(Change::Remove),
        1 => (0..3_i64).prop_map(Change::Parameter),
        2 => (select(vec!["left", "right"]), rows, 0..3_usize).prop_map(|(name, rows, shift)| Change::File(name, rows, shift)),
        1 => Just(Change::RenameSource),
    ]
}

/// A flow under edit: two sources, a cache, and a chain of nodes after the first source.
struct Editing {
    project: Project,
    chain: Vec<Value>,
    parameter: i64,
    source_name: &'static str,
}

impl Editing {
    fn new() -> Self {
        let mut editing = Self { project: Project::new(), chain: vec![], parameter: 0, source_name: "orders" };
        editing.apply(Change::File("left", 200, 0));
        editing.apply(Change::File("right", 5, 0));
        editing
    }

    fn apply(&mut self, change: Change) {
        let length = self.chain.len();
        match change {
            Change::Insert(at, node) => self.chain.insert(at.index(length + 1), node),
            Change::Replace(..) | Change::Remove(_) if length == 0 => {}
            Change::Replace(at, node) => self.chain[at.index(length)] = node,
            Change::Remove(at) => _ = self.chain.remove(at.index(length)),
            Change::Parameter(value) => self.parameter = value,
            Change::RenameSource => self.source_name = if self.source_name == "orders" { "sales" } else { "orders" },
            Change::File(name, rows, shift) => {
                let row = |n: usize| match name {
                    "left" => {
                        json!({ "n": n, "key": (n + shift) % 7, "tag": (["1", "2", "a"][(n / 70 + shift) % 3]), "items": vec![n; n % 3] })
                    }
                    _ => json!({ "key": n, "price": (n + shift) % 10 }),
                };
                let text: String = (0..rows).map(|n| format!("{}\n", row(n))).collect();
                self.project.write(&format!("{name}.jsonl"), text);
            }
        }
    }

    fn job(&self) -> Job {
        let mut nodes = vec![
            json!({ "name": "right", "kind": "source", "path": "right.jsonl" }),
            json!({ "name": "prices", "kind": "cache", "inputs": ["right"], "keys": ["key"] }),
            json!({ "name": self.source_name, "kind": "source", "path": "left.jsonl" }),
        ];
        for (index, node) in self.chain.iter().enumerate() {
            let mut node = node.clone();
            let mut inputs = vec![nodes[nodes.len() - 1]["name"].clone()];
            match node["inputs"][1].as_str() {
                Some("left") => inputs.push(self.source_name.into()),
                Some(other) => inputs.push(other.into()),
                None => {}
            }
            node["inputs"] = inputs.into();
            node["name"] = format!("node{index}").into();
            nodes.push(node);
        }
        let parameters = json!({ "p": { "type": "long", "default": self.parameter } });
        job_of(&self.project, &json!({ "version": 1, "parameters": parameters, "nodes": nodes }))
    }
}

#[test]
fn every_node_of_the_random_edits_has_the_problem_that_it_is_meant_to() {
    let mut failing = Vec::new();
    for node in nodes() {
        let editing = Editing { chain: vec![node.clone()], ..Editing::new() };
        let analysis = engine(0).analyze(&editing.job(), &[], &Control::default(), &|_| {}).unwrap();
        if rows_out(&analysis).contains(&None) {
            failing.push((
                node["columns"][0].clone(),
                [analysis.compiled.problems(), analysis.dry_run.problems.clone()].concat(),
            ));
        }
    }
    let lines: Vec<_> = failing.iter().map(|(line, _)| line.as_str()).collect();
    assert_eq!(
        lines,
        [Some("n = iif(n == 170, 9223372036854775807 + n, n)"), Some("n = no_such_column")],
        "{failing:?}"
    );
}

#[test]
fn cached_and_uncached_previews_agree_after_random_changes() {
    let steps =
        prop::collection::vec((change(), any::<Index>(), select(vec![0, 0, 60]), select(vec!["", "", "7"])), 10);
    let budgets = select(vec![20_000, 200_000, 1 << 30]);
    check_property(12, (steps, budgets), |(steps, budget)| {
        let small = |preview_cache_bytes| {
            Engine::new(Options {
                threads: 2,
                chunk_bytes: 1500,
                sample_bytes: 1500,
                preview_cache_bytes,
                ..Options::interactive()
            })
            .unwrap()
        };
        let cached = small(budget);
        let mut editing = Editing::new();
        for (change, viewed, start, search) in steps {
            editing.apply(change);
            let job = editing.job();
            let view_of = |index: usize| View { search: search.into(), ..view(&job.flow.nodes[index].name, start) };
            let in_view = view_of(viewed.index(job.flow.nodes.len()));
            let selected_next = view_of(job.flow.nodes.len() - 1);
            let seen_by = |engine: &Engine| {
                let control = Control::default();
                let analysis = engine.analyze(&job, std::slice::from_ref(&in_view), &control, &|_| {}).unwrap();
                let next = engine.view(&analysis.compiled, &selected_next, &control, &|_| {}).unwrap();
                let problems = [analysis.compiled.problems(), analysis.dry_run.problems.clone()].concat();
                let report = serde_json::to_string(&analysis.dry_run.report).unwrap();
                (analysis.compiled.plan.to_string(), problems, report, describe(&analysis.views[0]), describe(&next))
            };
            assert_eq!(seen_by(&cached), seen_by(&small(0)));
            assert!(cached.preview_cache_bytes() <= budget);
        }
    });
}

#[test]
fn the_first_page_of_a_sort_comes_from_a_top_k_and_equals_that_of_the_full_sort() {
    let project = project();
    let engine = engine(64 << 20);
    let job = job_of(&project, &chained(&[source("in.jsonl"), json!({ "kind": "filter", "condition": "n > 0" })]));
    let analysis = engine.analyze(&job, &[], &Control::default(), &|_| {}).unwrap();
    // Most rows tie, and some keys are null.
    let mut sort = flowmill::flow::Node::new("sort", "sort");
    sort.settings.insert("order".into(), json!(["desc(iif(key % 5 > 0, key % 5 / 2))"]));
    let (compiled, port) = analysis.compiled.extended(&job, &Port::main("source"), &[sort]).unwrap();
    let exact_pages = RefCell::new(Vec::new());
    let record = |state: &ViewState| {
        if !page(state).is_partial {
            exact_pages.borrow_mut().push((texts(page(state)), engine.take_work_done().source_bytes));
        }
    };
    engine.take_work_done();
    let last = engine.view(&compiled, &View { port, ..view("", 0) }, &Control::default(), &record).unwrap();
    assert_eq!(texts(page(&last)).len(), 20);
    // The top-k's page, the full sort's, and that again with the profile.
    assert_eq!(exact_pages.into_inner(), vec![(texts(page(&last)), 0); 3]);
}
