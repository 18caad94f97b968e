//! Draws a chart's data: its bars, its lines, or its dots or cells.

use egui::{Align, Pos2, Rect, Vec2, vec2};
use indexmap::IndexMap;

use super::axes::Plot;
use super::drawing::{Mark, Target, TextStyle};
use super::layout::Layout;
use crate::engine::chart::{Chart, ChartKind, Point, numbers};

const MAX_BAR_THICKNESS: f32 = 64.0;
const MAX_BARS_WITH_VALUES: usize = 62;
/// A line with more points than this does not mark each with a dot.
const MAX_DOTTED_POINTS: usize = 40;
/// A cell is at least this large, so that one stray row can be seen.
const MIN_CELL_SIDE: f32 = 2.5;
const MAX_CELL_SIDE: f32 = 7.0;

/// A bar, or a part of a stack, with its ends along the y axis.
pub struct Bar {
    series: usize,
    point: Point,
    pub base: f64,
    pub tip: f64,
}

/// The number that is written at the end of a bar or a stack.
pub struct Total {
    x: f64,
    /// The highest end, which is zero if all its values are negative.
    top: f64,
    pub label: String,
}

/// The bars of a bar chart. In a stack, positive values pile up from zero and negative ones down.
pub fn bars(chart: &Chart) -> Vec<Bar> {
    let mut bars = Vec::new();
    if chart.spec.kind != ChartKind::Bar {
        return bars;
    }
    let mut ends: IndexMap<(u64, bool), f64> = IndexMap::new();
    for (index, series) in chart.series.iter().enumerate() {
        for &point in &series.points {
            let end = ends.entry((point.x.to_bits(), point.y < 0.0)).or_default();
            let base = if chart.is_stacked() { *end } else { 0.0 };
            *end = (base + point.y).clamp(f64::MIN, f64::MAX);
            bars.push(Bar { series: index, point, base, tip: *end });
        }
    }
    bars
}

/// The totals of the bars, unless there are too many or they stand side by side.
pub fn totals(chart: &Chart, bars: &[Bar]) -> Vec<Total> {
    let mut stacks: IndexMap<u64, (f64, f64)> = IndexMap::new();
    for bar in bars {
        let (sum, top) = stacks.entry(bar.point.x.to_bits()).or_default();
        *sum += bar.point.y;
        *top = top.max(bar.tip);
    }
    if stacks.len() > MAX_BARS_WITH_VALUES || (chart.series.len() > 1 && !chart.is_stacked()) {
        return vec![];
    }
    let sums: Vec<f64> = stacks.values().map(|(sum, _)| *sum).collect();
    let labelled = stacks.into_iter().zip(numbers::bar_labels(&sums));
    labelled.map(|((x, (_, top)), label)| Total { x: f64::from_bits(x), top, label }).collect()
}

pub fn draw(layout: &mut Layout, plot: &Plot, bars: &[Bar]) {
    match layout.chart.spec.kind {
        ChartKind::Bar => {
            draw_bars(layout, plot, bars);
            draw_totals(layout, plot, bars);
        }
        ChartKind::Line => draw_lines(layout, plot),
        ChartKind::Scatter if layout.chart.is_grid() => draw_cells(layout, plot),
        ChartKind::Scatter => draw_dots(layout, plot),
    }
}

fn draw_bars(layout: &mut Layout, plot: &Plot, bars: &[Bar]) {
    let chart = layout.chart;
    // The indexes of the drawing's two dimensions: the one that bars are lined up along, and the one that they grow in.
    let (along, up) = if plot.is_horizontal { (1, 0) } else { (0, 1) };
    let side_by_side = if chart.is_stacked() { 1.0 } else { chart.series.len() as f32 };
    for bar in bars {
        let (start, end) = chart.x.span(bar.point.x);
        let mut rect = Rect::from_two_pos(plot.position(start, bar.base), plot.position(end, bar.tip));
        let room = rect.size()[along];
        // The bars of a histogram touch, since their bins do.
        let group =
            if chart.x.ranges().is_some() { room - 1.0 } else { (room * 0.72).min(MAX_BAR_THICKNESS * side_by_side) };
        let thickness = group / side_by_side;
        let slot = if chart.is_stacked() { 0.0 } else { bar.series as f32 };
        rect.min[along] = rect.center()[along] - group / 2.0 + slot * thickness;
        rect.max[along] = rect.min[along] + thickness.max(1.0);
        // A small value must not look like none.
        if bar.point.y != 0.0 && rect.size()[up] < 1.0 {
            rect.min[up] = rect.center()[up] - 0.5;
            rect.max[up] = rect.min[up] + 1.0;
        }
        let is_other = chart.spec.series.is_none() && chart.is_other_category(bar.point.x);
        let colour = if is_other { layout.theme.faint } else { layout.colour_of(bar.series) };
        layout.drawing.marks.push(Mark::Rect { rect, colour });
        layout.drawing.targets.push(Target { rect, series: bar.series, point: bar.point });
    }
}

/// Writes the totals at the ends of the bars, if all of them have room.
fn draw_totals(layout: &mut Layout, plot: &Plot, bars: &[Bar]) {
    let totals = totals(layout.chart, bars);
    let widest = layout.widest(totals.iter().map(|total| &total.label));
    let style = TextStyle { colour: layout.theme.text, ..layout.label_style() };
    for total in totals {
        let (start, end) = layout.chart.x.span(total.x);
        let [start, end] = [start, end].map(|x| plot.position(x, total.top));
        if plot.is_horizontal {
            let at = start.lerp(end, 0.5) + vec2(5.0, 0.0);
            // This keeps the grid's lines from running through the digits.
            let rect =
                Rect::from_min_size(at - vec2(2.0, 6.0), vec2(style.width(layout.fonts, &total.label) + 4.0, 12.0));
            layout.drawing.marks.push(Mark::Rect { rect, colour: layout.theme.panel });
            layout.drawing.text(total.label, at, Align::Min, style);
        } else if widest + 3.0 <= end.x - start.x {
            layout.drawing.text(total.label, start.lerp(end, 0.5) - vec2(0.0, 9.0), Align::Center, style);
        }
    }
}

fn add_target(layout: &mut Layout, centre: Pos2, series: usize, point: Point) {
    layout.drawing.targets.push(Target { rect: Rect::from_center_size(centre, Vec2::ZERO), series, point });
}

fn draw_lines(layout: &mut Layout, plot: &Plot) {
    let chart = layout.chart;
    for (index, series) in chart.series.iter().enumerate() {
        let colour = layout.colour_of(index);
        // "Other" does not follow the categories before it, so the line does not lead there.
        let joined = series.points.iter().filter(|point| !chart.is_other_category(point.x));
        let points: Vec<Pos2> = joined.map(|point| plot.position(point.x, point.y)).collect();
        let width = if points.len() as f32 > plot.rect.width() / 3.0 { 1.2 } else { 2.0 };
        layout.drawing.marks.push(Mark::Line { points, width, colour });
        for &point in &series.points {
            let centre = plot.position(point.x, point.y);
            if series.points.len() <= MAX_DOTTED_POINTS || chart.is_other_category(point.x) {
                layout.drawing.marks.push(Mark::Dot { centre, radius: 3.0, colour });
            }
            add_target(layout, centre, index, point);
        }
    }
}

fn draw_dots(layout: &mut Layout, plot: &Plot) {
    let chart = layout.chart;
    let count: usize = chart.series.iter().map(|series| series.points.len()).sum();
    let (radius, opacity): (f32, f32) = if count > 400 { (2.2, 0.55) } else { (3.5, 0.75) };
    for (index, series) in chart.series.iter().enumerate() {
        for &point in &series.points {
            let centre = plot.position(point.x, point.y);
            // Equal rows give one dot, as strong as their dots would be on top of each other.
            let colour = layout.colour_of(index).gamma_multiply(1.0 - (1.0 - opacity).powi(point.rows as i32));
            layout.drawing.marks.push(Mark::Dot { centre, radius, colour });
            add_target(layout, centre, index, point);
        }
    }
}

fn draw_cells(layout: &mut Layout, plot: &Plot) {
    struct Cell {
        rows: u64,
        /// The series that has the most of its rows, and that series' point.
        series: usize,
        point: Point,
    }
    let chart = layout.chart;
    let mut cells: IndexMap<_, Cell> = IndexMap::new();
    for (index, series) in chart.series.iter().enumerate() {
        for &point in &series.points {
            let cell =
                cells.entry((point.x.to_bits(), point.y.to_bits())).or_insert(Cell { rows: 0, series: index, point });
            cell.rows += point.rows;
            if point.rows > cell.point.rows {
                cell.series = index;
                cell.point = point;
            }
        }
    }
    // Where cells overlap, the fuller one is in front.
    let mut cells: Vec<Cell> = cells.into_values().collect();
    cells.sort_by_key(|cell| cell.rows);
    let most = cells.last().map_or(1, |cell| cell.rows) as f32;
    for Cell { rows, series, point } in cells {
        let (left, right) = chart.x.span(point.x);
        let (bottom, top) = chart.y.span(point.y);
        let exact = Rect::from_two_pos(plot.position(left, bottom), plot.position(right, top));
        let size = exact.size().clamp(Vec2::splat(MIN_CELL_SIDE), Vec2::splat(MAX_CELL_SIDE));
        let strength = if most > 1.0 { (rows as f32).ln() / most.ln() } else { 1.0 };
        let colour = layout.theme.panel.lerp_to_gamma(layout.colour_of(series), 0.38 + 0.62 * strength);
        layout.drawing.marks.push(Mark::Rect { rect: Rect::from_center_size(exact.center(), size), colour });
        layout.drawing.targets.push(Target { rect: exact, series, point });
    }
}
