//! The data of charts, compared with sums that the tests work out themselves.

use std::cell::RefCell;
use std::collections::BTreeMap;

use flowmill::compile::Job;
use flowmill::diagnostics::Error;
use flowmill::engine::chart::{
    Axis, CategoryOrder, Chart, ChartKind, ChartSpec, Grouping, Measure, Period, Unit, numbers,
};
use flowmill::engine::{Control, Engine, Options, ScanMode};
use flowmill::flow::{Flow, Port};
use serde_json::{Value, json};

use crate::project::{Project, chained, source};

struct Charter {
    engine: Engine,
    job: Job,
    port: Port,
    /// The charts that were published before the last result.
    early: RefCell<Vec<Chart>>,
    project: Project,
}

impl Charter {
    /// Charts the last of `steps`, which follow a source that reads this CSV text in many small chunks.
    fn new(csv: &str, steps: &[Value]) -> Self {
        let project = Project::new();
        project.write("in.csv", csv);
        let flow = Flow::from_text(&chained(&[&[source("in.csv")], steps].concat()).to_string()).unwrap();
        let port = Port::main(&flow.nodes.last().unwrap().name);
        let options = Options { threads: 3, chunk_bytes: 16 << 10, sample_bytes: 16 << 10, ..Options::interactive() };
        let job = Job { flow, folder: project.path(""), ..Job::default() };
        Self { engine: Engine::new(options).unwrap(), job, port, early: RefCell::default(), project }
    }

    fn try_chart(&self, spec: &ChartSpec) -> Result<Chart, Error> {
        let compiled = self.engine.check(&self.job, ScanMode::Full, &Control::default())?;
        self.early.take();
        self.engine
            .chart(&compiled, &self.port, spec, &Control::default(), &|chart| self.early.borrow_mut().push(chart))
    }

    fn chart(&self, spec: &ChartSpec) -> Chart {
        self.try_chart(spec).unwrap()
    }

    fn suggested_title(&self, selected: &[usize]) -> String {
        let compiled = self.engine.check(&self.job, ScanMode::Full, &Control::default()).unwrap();
        let spec = ChartSpec::suggest(compiled.columns(&self.port).unwrap(), selected, None).unwrap();
        format!("{:?}: {}", spec.kind, self.chart(&spec).title())
    }
}

fn csv(header: &str, count: usize, line: impl Fn(usize) -> String) -> String {
    format!("{header}\n{}\n", (0..count).map(line).collect::<Vec<_>>().join("\n"))
}

fn bars(x: &str, measure: Measure, y: &str) -> ChartSpec {
    ChartSpec { x: x.into(), measure, y: Some(y.into()), ..ChartSpec::default() }
}

/// Each point as `x=y`, with the series apart.
fn points(chart: &Chart) -> String {
    let of_series = |series: &flowmill::engine::chart::Series| {
        let points: Vec<_> =
            series.points.iter().map(|it| format!("{}={}", chart.x.text(it.x), chart.y.text(it.y))).collect();
        format!("{} {}", series.name, points.join("; ")).trim().to_owned()
    };
    chart.series.iter().map(of_series).collect::<Vec<_>>().join(" | ")
}

fn derive(line: &str) -> Value {
    json!({ "kind": "derive", "columns": [line] })
}

#[test]
fn each_measure_and_order_gives_its_bars() {
    let charter = Charter::new("k,n\nb,1.5\na,-4\nb,2.5\n,7\nc,1000\na,1\n", &[derive("n = toDecimal(n, 9, 2)")]);
    let expected = [
        (Measure::Count, "b=2; a=2; (null)=1; c=1"),
        (Measure::Sum, "c=1,000; (null)=7; b=4; a=-3"),
        (Measure::Average, "c=1,000; (null)=7; b=2; a=-1.5"),
        (Measure::Minimum, "c=1,000; (null)=7; b=1.5; a=-4"),
        (Measure::Maximum, "c=1,000; (null)=7; b=2.5; a=1"),
    ];
    for (measure, expected) in expected {
        assert_eq!(points(&charter.chart(&bars("k", measure, "n"))), expected);
    }
    let in_order = |order| points(&charter.chart(&ChartSpec { order, ..bars("k", Measure::Sum, "n") }));
    assert_eq!(in_order(CategoryOrder::ByLabel), "a=-3; b=4; c=1,000; (null)=7");
    assert_eq!(in_order(CategoryOrder::AsInRows), "b=4; a=-3; (null)=7; c=1,000");
}

#[test]
fn a_sample_comes_first_and_another_measure_reads_no_file() {
    let charter = Charter::new(&csv("k,n", 20_000, |n| format!("k{},{n}", n % 2)), &[]);
    let compiled = charter.engine.check(&charter.job, ScanMode::Full, &Control::default()).unwrap();
    let chart = charter.chart(&bars("k", Measure::Sum, "n"));
    assert_eq!((points(&chart), chart.subtitle()), ("k1=100,000,000; k0=99,990,000".into(), "All 20,000 rows".into()));
    let [sample] = &charter.early.take()[..] else { panic!("no sample was shown") };
    assert!(sample.rows < 20_000 && sample.subtitle().starts_with("Partial"));

    std::fs::remove_file(charter.project.path("in.csv")).unwrap();
    let spec = bars("k", Measure::Maximum, "n");
    let chart = charter.engine.chart(&compiled, &charter.port, &spec, &Control::default(), &|_| panic!("a sample"));
    assert_eq!(points(&chart.unwrap()), "k1=19,999; k0=19,998");
}

#[test]
fn the_smallest_categories_and_series_are_combined_without_losing_a_row() {
    let charter = Charter::new(&csv("k,s,n", 9000, |n| format!("k{},s{},{}", n % 100, n % 9, n % 100)), &[]);
    let chart = charter.chart(&bars("k", Measure::Average, "n"));
    assert!(points(&chart).starts_with("k99=99; k98=98") && points(&chart).ends_with("k76=76; Other=37.5"));
    assert_eq!(chart.notes, ["“Other” combines 76 more values of k."]);

    let chart = charter.chart(&ChartSpec { series: Some("s".into()), ..bars("k", Measure::Sum, "n") });
    let totals: Vec<f64> = chart.series.iter().map(|series| series.points.iter().map(|it| it.y).sum()).collect();
    assert_eq!(totals, [[49_500.0; 6].as_slice(), &[148_500.0]].concat());
    assert_eq!(chart.notes[1], "“Other” combines 3 more values of s.");
}

#[test]
fn values_without_a_position_are_counted_and_named() {
    let steps =
        [json!({ "kind": "derive", "columns": ["x = toDouble(substring(x, 2))", "y = toDouble(substring(y, 2))"] })];
    let charter = Charter::new("x,y\n_1,_2\n_NaN,_2\n,_3\n_2,_Infinity\n_2,_-Infinity\n_3,\n", &steps);
    for kind in [ChartKind::Bar, ChartKind::Line, ChartKind::Scatter] {
        let chart = charter.chart(&bars("x", Measure::Sum, "y").with_kind(kind));
        let note = "Not shown: 1 row where x is null, 1 row where x is NaN, 1 row where y is null, 2 rows where y is infinite.";
        assert_eq!(chart.notes, [note]);
        assert_eq!(chart.series[0].points.iter().map(|it| (it.x, it.y, it.rows)).collect::<Vec<_>>(), [(1.0, 2.0, 1)]);
    }
}

#[test]
fn dates_go_into_periods_and_a_count_falls_to_zero_between_them() {
    let charter = Charter::new(
        "d,n\n1969-12-31T23:30:00Z,1\n1970-01-01T00:00:00Z,2\n1970-01-31T12:00:00Z,4\n1970-05-01T00:00:00Z,8\n",
        &[derive("d = toTimestamp(d)")],
    );
    let by = |period| ChartSpec { grouping: Grouping::By(period), ..bars("d", Measure::Sum, "n") };
    assert_eq!(points(&charter.chart(&by(Period::Year))), "1969=1; 1970=14");
    assert_eq!(points(&charter.chart(&by(Period::Month))), "Dec 1969=1; Jan 1970=6; May 1970=8");
    assert_eq!(points(&charter.chart(&by(Period::Day))), "31 Dec 1969=1; 1 Jan 1970=2; 31 Jan 1970=4; 1 May 1970=8");
    assert!(points(&charter.chart(&by(Period::Hour))).starts_with("31 Dec 1969, 23:00=1; 1 Jan 1970, 00:00=2"));
    let count = ChartSpec { measure: Measure::Count, ..by(Period::Month).with_kind(ChartKind::Line) };
    assert_eq!(points(&charter.chart(&count)), "Dec 1969=1; Jan 1970=2; Feb 1970=0; Apr 1970=0; May 1970=1");
}

#[test]
fn numbers_go_into_round_bins_with_each_edge_in_the_bin_above() {
    let charter = Charter::new("x,i,year\n0.3,-5,2019\n0.29,0,2020\n-0.1,4,2020\n2.9,150,2021\n", &[]);
    let of = |x: &str| points(&charter.chart(&bars(x, Measure::Count, "")));
    assert_eq!(of("x"), "-0.1 to below 0=1; 0.2 to below 0.3=1; 0.3 to below 0.4=1; 2.9 to below 3=1");
    assert_eq!(of("i"), "-5 to -1=1; 0 to 4=2; 150 to 154=1");
    assert_eq!(of("year"), "2019=1; 2020=2; 2021=1");
}

#[test]
fn a_long_line_keeps_its_extremes_and_a_large_scatter_counts_every_row() {
    const ROWS: usize = 110_000;
    let height = |n: usize| match n {
        33_333 => 5000,
        104_001 => -5000,
        _ => (n * 7 % 100) as i64,
    };
    let charter = Charter::new(&csv("x,y", ROWS, |n| format!("{n},{}", height(n))), &[]);
    let line = charter.chart(&bars("x", Measure::Sum, "y").with_kind(ChartKind::Line));
    let drawn = &line.series[0].points;
    assert!(drawn.len() <= 4000 && drawn.iter().all(|point| point.y == height(point.x as usize) as f64));
    for x in [0, 33_333, 104_001, ROWS - 1] {
        assert!(drawn.iter().any(|point| point.x == x as f64), "{x}");
    }

    let scatter = charter.chart(&bars("x", Measure::Sum, "y").with_kind(ChartKind::Scatter));
    let mut expected: BTreeMap<(i64, i64), u64> = BTreeMap::new();
    for n in 0..ROWS {
        *expected.entry((n as i64 / 500 * 500, height(n).div_euclid(100) * 100)).or_default() += 1;
    }
    assert_eq!(expected, scatter.series[0].points.iter().map(|it| ((it.x as i64, it.y as i64), it.rows)).collect());
}

#[test]
fn a_column_that_is_missing_or_does_not_suit_is_named() {
    let charter = Charter::new("city,n,d\nOslo,1,1990-01-01\nBern,2,2024-01-01\n", &[derive("d = toDate(d)")]);
    let error = |spec: ChartSpec| charter.try_chart(&spec).unwrap_err().text();
    assert!(error(bars("citty", Measure::Count, "")).contains("Did you mean \"city\"?"));
    assert!(error(bars("n", Measure::Sum, "city")).contains("the y axis needs numbers"));
    assert!(error(bars("city", Measure::Sum, "n").with_kind(ChartKind::Scatter)).contains("needs numbers or dates"));
    let daily = ChartSpec { grouping: Grouping::By(Period::Day), ..bars("d", Measure::Count, "") };
    assert!(error(daily).contains("d spans 12,419 days"));
}

#[test]
fn the_selected_columns_decide_the_suggested_chart() {
    let rows = "id,city,d,qty,price,kind\n1,Oslo,2024-01-01,1,2.5,a\n2,Bern,2024-03-01,2,3.5,b\n";
    let charter = Charter::new(rows, &[derive("d = toDate(d)")]);
    let cases: [(&[usize], &str); 8] = [
        (&[], "Bar: Sum of price by city"),
        (&[1], "Bar: Number of rows by city"),
        (&[4], "Bar: Number of rows by price"),
        (&[3, 1], "Bar: Sum of qty by city"),
        (&[1, 5], "Bar: Number of rows by city and kind"),
        (&[2, 4, 1], "Line: Sum of price by month and city"),
        (&[3, 4], "Scatter: price against qty"),
        (&[4, 0], "Bar: Sum of price by id"),
    ];
    for (selected, expected) in cases {
        assert_eq!(charter.suggested_title(selected), expected);
    }
}

#[test]
fn ticks_are_round_and_have_separators() {
    let ticks = |unit: Unit, range: (f64, f64)| {
        let axis = Axis { title: String::new(), unit, buckets: None };
        let labels: Vec<String> = axis.ticks(axis.rounded(range, 5), 6).into_iter().map(|tick| tick.label).collect();
        labels.join(" ")
    };
    assert_eq!(ticks(Unit::Numbers, (-1200.0, 2900.0)), "-2,000 -1,000 0 1,000 2,000 3,000");
    assert_eq!(ticks(Unit::Numbers, (0.11, 0.29)), "0.10 0.15 0.20 0.25 0.30");
    assert_eq!(ticks(Unit::Integers, (0.0, 2.0)), "0 1 2");
    assert_eq!(ticks(Unit::Years, (2001.0, 2019.0)), "2000 2005 2010 2015 2020");
    assert_eq!(ticks(Unit::Numbers, (f64::MIN, f64::MAX)), "-1e308 0 1e308");
    assert_eq!(ticks(Unit::Dates, (0.0, 364.0)), "Jan 1970 Mar 1970 May 1970 Jul 1970 Sep 1970 Nov 1970");
    assert_eq!(numbers::bar_labels(&[1234.5, 0.004, -3.0]), ["1,234.50", "0.004", "-3.00"]);
}
