//! The data of bar, line and scatter charts, aggregated from all the rows at a port. It draws nothing, and has nothing to
//! do with the small histograms of a column's profile.

mod axis;
mod buckets;
mod build;
mod groups;
mod line;
pub mod numbers;
mod rows;
mod spec;
mod suggest;

use arrow::array::RecordBatch;
pub use axis::{Axis, Tick, Unit};
use buckets::Buckets;
use rows::{ChartInput, ChartRows};
pub use spec::{CategoryOrder, ChartKind, ChartSpec, Grouping, Measure, Period, is_chartable};

use super::{Control, Engine, ScanMode};
use crate::compile::CompiledFlow;
use crate::diagnostics::{Error, Result, messages};
use crate::flow::Port;

/// The label of the category or series that stands for all those that are not shown one by one.
const OTHER: &str = "Other";
/// So many cached rows are charted within a frame or two, and a sample before them would only flicker.
const MAX_QUICK_ROWS: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Chart {
    pub spec: ChartSpec,
    pub x: Axis,
    pub y: Axis,
    /// Empty if there is nothing to draw. A chart without a series column has one, which has no name.
    pub series: Vec<Series>,
    /// Whether the last category stands for several values.
    has_other_category: bool,
    /// How many rows it was made from, including those that the notes say are not shown.
    pub rows: u64,
    /// Sentences on what was left out or combined.
    pub notes: Vec<String>,
    /// Whether it was made from the start of the input only.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub name: String,
    /// Whether it stands for several values.
    pub is_other: bool,
    /// In order of `x`.
    pub points: Vec<Point>,
}

/// A bar, a point of a line, or a dot or a cell of a scatter chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub rows: u64,
}

impl Chart {
    pub fn title(&self) -> String {
        let spec = &self.spec;
        let title = match self.x.buckets {
            _ if spec.kind == ChartKind::Scatter => format!("{} against {}", self.y.title, spec.x),
            Some(Buckets::Periods(period)) => format!("{} by {}", self.y.title, period.name()),
            _ => format!("{} by {}", self.y.title, spec.x),
        };
        match &spec.series {
            Some(series) if spec.kind == ChartKind::Scatter => format!("{title}, by {series}"),
            Some(series) => format!("{title} and {series}"),
            None => title,
        }
    }

    /// Says which rows it was made from.
    pub fn subtitle(&self) -> String {
        let rows = messages::counted(self.rows, "row");
        match self.rows {
            _ if self.is_partial => format!("Partial: {rows} from the start of the input"),
            0 | 1 => rows,
            _ => format!("All {rows}"),
        }
    }

    /// Whether it is a scatter chart whose points are the cells of a grid.
    pub fn is_grid(&self) -> bool {
        self.y.buckets.is_some()
    }

    /// Whether a position on the x axis is that of the category that stands for several values.
    pub fn is_other_category(&self, x: f64) -> bool {
        self.has_other_category && matches!(&self.x.unit, Unit::Categories(labels) if x as usize + 1 == labels.len())
    }

    /// Whether the bars of its series add up to a total, and so stand on each other.
    pub fn is_stacked(&self) -> bool {
        matches!(self.spec.measure, Measure::Count | Measure::Sum)
    }

    /// The values of a point, each with its name.
    pub fn describe(&self, series: &Series, point: Point) -> Vec<(String, String)> {
        let count = |rows: u64| indicatif::HumanCount(rows).to_string();
        let mut lines = vec![(self.spec.x.clone(), self.x.text(point.x)), (self.y.title.clone(), self.y.text(point.y))];
        match &self.spec.series {
            Some(_) if self.is_grid() => {
                for series in &self.series {
                    let cell = series.points.iter().find(|other| other.x == point.x && other.y == point.y);
                    lines.extend(cell.map(|cell| (series.name.clone(), messages::counted(cell.rows, "row"))));
                }
                return lines;
            }
            Some(column) => lines.insert(1, (column.clone(), series.name.clone())),
            None => {}
        }
        if self.spec.needs_y() && (point.rows > 1 || self.is_grid()) {
            lines.push(("Rows".into(), count(point.rows)));
        }
        lines
    }
}

impl Engine {
    /// The chart of all the rows at a port. If those take a while, `publish` first gets the chart of a sample. The
    /// result is itself partial while `compiled` is not exact.
    pub fn chart(
        &self,
        compiled: &CompiledFlow,
        port: &Port,
        spec: &ChartSpec,
        control: &Control,
        publish: &dyn Fn(Chart),
    ) -> Result<Chart> {
        let relation = compiled.relation(port).ok_or_else(|| Error::unfinished("this node has no rows to chart"))?;
        let input = ChartInput::new(compiled, relation, spec)?;
        let chart = |mode| {
            let query = self.chart_query(&input, mode);
            let chart = self.runtime.block_on(async {
                let rows = ChartRows::read(self, &input, &query, control).await?;
                build::build(&rows, spec, query.mode == ScanMode::Sample).await
            });
            chart.map_err(|error| self.remote.redacted(error))
        };
        let plan = input.bound_plan();
        if !compiled.is_exact || plan.is_large_document(relation) {
            return chart(ScanMode::Sample);
        }
        let cached = self.chart_query(&input, ScanMode::Full).cached.remove(&input.relation);
        let is_quick =
            cached.is_some_and(|rows| rows.batches.iter().map(RecordBatch::num_rows).sum::<usize>() <= MAX_QUICK_ROWS);
        // A problem in the sample is left for all the rows to show.
        if !is_quick
            && !plan.is_small(relation)
            && let Ok(sample) = chart(ScanMode::Sample)
        {
            publish(sample);
        }
        chart(ScanMode::Full)
    }
}
