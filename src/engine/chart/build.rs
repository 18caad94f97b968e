//! Makes a chart from its rows: chooses its categories and buckets, has the points computed, and words its notes.

use indicatif::HumanCount;

use super::axis::{Axis, Unit};
use super::buckets::{Bins, Buckets};
use super::groups::{Categories, Key};
use super::rows::{ChartRows, UNPLACED_CAUSES};
use super::spec::{CategoryOrder, ChartKind, ChartSpec, Grouping, Measure, Period};
use super::{Chart, Series, line};
use crate::diagnostics::{Error, Result, messages};
use crate::value::Type;

const MAX_SERIES: usize = 6;
const MAX_BAR_CATEGORIES: usize = 24;
const MAX_LINE_CATEGORIES: usize = 200;
const MAX_BINS: usize = 40;
/// The most periods that are chosen automatically, for bars and for a line.
const MAX_AUTOMATIC_BARS: f64 = 62.0;
const MAX_AUTOMATIC_POINTS: f64 = 370.0;
const MAX_BARS: f64 = 5000.0;
/// A scatter chart of more rows than this counts them in the cells of a grid.
const MAX_DOTS: u64 = 5000;
const MAX_GRID_COLUMNS: usize = 250;
const MAX_GRID_ROWS: usize = 150;
/// A line is thinned out whenever it has this many points, which bounds its memory.
const MAX_POINTS_HELD: usize = 100_000;

pub async fn build(rows: &ChartRows<'_>, spec: &ChartSpec, is_partial: bool) -> Result<Chart> {
    let is_scatter = spec.kind == ChartKind::Scatter;
    let measure = if is_scatter { Measure::Count } else { spec.measure };
    let mut chart = Chart {
        spec: spec.clone(),
        x: x_axis(rows, spec)?,
        y: y_axis(rows, spec),
        series: vec![],
        has_other_category: false,
        rows: rows.survey.rows,
        notes: unplaced_notes(rows, spec),
        is_partial,
    };
    if rows.survey.drawn_rows == 0 {
        return Ok(chart);
    }

    let key_of = |axis: &Axis| axis.buckets.map_or(Key::Exact, Key::Bucket);
    let mut keys = Vec::new();
    if rows.types.has_categories {
        let limit = if spec.kind == ChartKind::Bar { MAX_BAR_CATEGORIES } else { MAX_LINE_CATEGORIES };
        let categories = rows.categories("x", measure, spec.order, limit).await?;
        chart.notes.extend(other_note(&categories, &spec.x));
        chart.has_other_category = categories.others > 0;
        chart.x.unit = Unit::Categories(categories.labels());
        keys.push(("x", Key::Category(categories)));
    } else {
        keys.push(("x", key_of(&chart.x)));
    }
    if is_scatter {
        keys.push(("y", key_of(&chart.y)));
    }
    if let Some(column) = &spec.series {
        let categories = rows.categories("series", Measure::Count, CategoryOrder::ByLabel, MAX_SERIES).await?;
        chart.notes.extend(other_note(&categories, column));
        for (index, name) in categories.labels().into_iter().enumerate() {
            chart.series.push(Series { name, is_other: index == MAX_SERIES, points: vec![] });
        }
        keys.push(("series", Key::Category(categories)));
    } else {
        chart.series.push(Series::default());
    }

    let range = rows.survey.x.range();
    let may_be_long = spec.kind == ChartKind::Line && chart.x.buckets.is_none();
    let mut is_thinned = false;
    rows.each_point(keys, measure, |series, point| {
        let points = &mut chart.series[series].points;
        points.push(point);
        if may_be_long && points.len() >= MAX_POINTS_HELD {
            line::thin_out(points, range);
            is_thinned = true;
        }
    })
    .await?;
    for Series { points, .. } in &mut chart.series {
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        if spec.kind != ChartKind::Line {
            continue;
        }
        if let (Measure::Count, Some(buckets)) = (measure, chart.x.buckets) {
            *points = line::with_zeros(points, buckets, range);
        }
        if points.len() > line::MAX_POINTS {
            line::thin_out(points, range);
            is_thinned = true;
        }
    }
    if is_thinned {
        let stretches = HumanCount(line::STRETCHES as u64);
        chart.notes.push(format!("The line is drawn through the highest and lowest points of {stretches} stretches."));
    }
    if chart.is_grid() {
        let colour = if spec.series.is_some() { ", in the colour of their commonest series" } else { "" };
        chart.notes.push(format!("The rows are counted in a grid. Stronger cells hold more of them{colour}."));
    }
    Ok(chart)
}

fn x_axis(rows: &ChartRows, spec: &ChartSpec) -> Result<Axis> {
    let range = rows.survey.x.range();
    let mut axis = Axis { title: spec.x.clone(), unit: Unit::of(&rows.types.x, range), buckets: None };
    let bins = |max_count| Some(Buckets::Bins(Bins::covering(range, max_count, axis.unit.resolution())));
    axis.buckets = match spec.kind {
        _ if rows.types.has_categories => None,
        ChartKind::Scatter if rows.survey.drawn_rows > MAX_DOTS => bins(MAX_GRID_COLUMNS),
        ChartKind::Scatter => None,
        _ if axis.is_time() => period(rows, spec)?.map(Buckets::Periods),
        ChartKind::Bar => bins(MAX_BINS),
        ChartKind::Line => None,
    };
    if let Some(Buckets::Periods(period)) = axis.buckets {
        axis.title = format!("{} ({})", spec.x, period.name());
    }
    Ok(axis)
}

/// The period that dates are grouped by, if they are.
fn period(rows: &ChartRows, spec: &ChartSpec) -> Result<Option<Period>> {
    let survey = &rows.survey;
    let (first, last) = survey.x.range();
    let count = |period: Period| (last - first) / period.days();
    let is_line = spec.kind == ChartKind::Line;
    let period = match spec.grouping {
        Grouping::EachValue => return Ok(None),
        Grouping::By(period) => period,
        Grouping::Automatic if is_line && rows.types.x == Type::Timestamp && count(Period::Hour) < 6.0 => {
            return Ok(None);
        }
        Grouping::Automatic => {
            let shortest = match (survey.has_days, survey.has_months) {
                (true, _) if rows.types.x == Type::Timestamp && count(Period::Day) < 3.0 => Period::Hour,
                (true, _) => Period::Day,
                (false, true) => Period::Month,
                (false, false) => Period::Year,
            };
            let max_count = if is_line { MAX_AUTOMATIC_POINTS } else { MAX_AUTOMATIC_BARS };
            // A few rows that are spread over many periods would leave most of those empty.
            let max_count = max_count.min((survey.drawn_rows as f64 * 1.5).max(MAX_AUTOMATIC_BARS));
            let suits = |period: &Period| *period >= shortest && count(*period) <= max_count;
            return Ok([Period::Hour, Period::Day, Period::Month].into_iter().find(suits).or(Some(Period::Year)));
        }
    };
    if !is_line && period != Period::Year && count(period) > MAX_BARS {
        let periods = messages::counted(count(period).round() as u64 + 1, period.name());
        let error = Error::invalid(format!("there are too many bars to draw: {} spans {periods}", spec.x));
        return Err(error.with_hint("choose a longer period, or a line chart"));
    }
    Ok(Some(period))
}

fn y_axis(rows: &ChartRows, spec: &ChartSpec) -> Axis {
    let (Some(name), Some(ty)) = (&spec.y, &rows.types.y) else {
        return Axis { title: "Number of rows".into(), unit: Unit::Integers, buckets: None };
    };
    if spec.kind != ChartKind::Scatter {
        let unit = if ty.is_integral() && spec.measure != Measure::Average { Unit::Integers } else { Unit::Numbers };
        return Axis { title: format!("{} of {name}", spec.measure.label()), unit, buckets: None };
    }
    let range = rows.survey.y.range();
    let mut axis = Axis { title: name.clone(), unit: Unit::of(ty, range), buckets: None };
    if rows.survey.drawn_rows > MAX_DOTS {
        axis.buckets = Some(Buckets::Bins(Bins::covering(range, MAX_GRID_ROWS, axis.unit.resolution())));
    }
    axis
}

/// Accounts for the rows that have no position. A row with two such values counts under the first.
fn unplaced_notes(rows: &ChartRows, spec: &ChartSpec) -> Vec<String> {
    let mut parts = Vec::new();
    for (name, extent) in [(Some(&spec.x), &rows.survey.x), (spec.y.as_ref(), &rows.survey.y)] {
        for (count, cause) in extent.unplaced.into_iter().zip(UNPLACED_CAUSES) {
            if let Some(name) = name
                && count > 0
            {
                parts.push(format!(
                    "{} where {} is {cause}",
                    messages::counted(count, "row"),
                    messages::one_line(name, 40)
                ));
            }
        }
    }
    if parts.is_empty() { vec![] } else { vec![format!("Not shown: {}.", parts.join(", "))] }
}

fn other_note(categories: &Categories, column: &str) -> Option<String> {
    if categories.others == 0 {
        return None;
    }
    let values = messages::counted(categories.others, "more value");
    Some(format!("“{}” combines {values} of {}.", categories.labels().pop()?, messages::one_line(column, 40)))
}
