//! Draws a chart's axes, and settles where its values lie in the drawing.

use std::f32::consts::FRAC_PI_2;

use egui::{Align, Pos2, Rangef, Rect, pos2, vec2};

use super::data::{self, Bar};
use super::drawing::{Mark, Text, TextStyle};
use super::layout::{LINE_HEIGHT, Layout};
use crate::engine::chart::{Axis, Chart, ChartKind, Tick, Unit};

const GAP: f32 = 6.0;
const TITLE_ROOM: f32 = 20.0;
/// The least distance between labels that stand above each other.
const MIN_LABEL_PITCH: f32 = 12.5;
/// The angle of labels that are too wide to stand side by side, in radians.
const SLANT: f32 = 0.96;
const MIN_PLOT_SIDE: f32 = 30.0;

type Range = (f64, f64);

/// Maps the values of a chart to positions in its drawing.
pub struct Plot {
    pub rect: Rect,
    x: Range,
    y: Range,
    /// Whether the x axis runs down the left side, so that bars lie flat and their labels have room.
    pub is_horizontal: bool,
}

fn fraction(value: f64, (min, max): Range) -> f32 {
    // Halving first keeps the widest ranges finite.
    ((value / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0).max(f64::MIN_POSITIVE)) as f32
}

impl Plot {
    pub fn position(&self, x: f64, y: f64) -> Pos2 {
        let (x, y) = (fraction(x, self.x), fraction(y, self.y));
        self.rect.lerp_inside(if self.is_horizontal { vec2(y, x) } else { vec2(x, 1.0 - y) })
    }
}

/// The range of the values along x and along y that have to be in view.
fn extents(chart: &Chart, bars: &[Bar]) -> (Range, Range) {
    let widen = |(min, max): Range, (low, high): Range| (min.min(low), max.max(high));
    let mut x = (f64::MAX, f64::MIN);
    let mut y = x;
    for point in chart.series.iter().flat_map(|series| &series.points) {
        let has_width = chart.spec.kind == ChartKind::Bar || chart.is_grid();
        x = widen(x, if has_width { chart.x.span(point.x) } else { (point.x, point.x) });
        y = widen(y, if chart.is_grid() { chart.y.span(point.y) } else { (point.y, point.y) });
    }
    for bar in bars {
        y = widen(y, (bar.base.min(bar.tip), bar.base.max(bar.tip)));
    }
    // A line that comes near zero is easier to judge with zero in view.
    if chart.spec.kind == ChartKind::Line && y.0 > 0.0 && y.0 <= y.1 / 2.0 {
        y.0 = 0.0;
    }
    if chart.spec.kind != ChartKind::Scatter && y == (0.0, 0.0) {
        y.1 = 1.0;
    }
    if let Unit::Categories(labels) = &chart.x.unit {
        x = (-0.5, labels.len() as f64 - 0.5);
    }
    (x, y)
}

/// Draws the axes in the free room, and returns the plot between them.
pub fn draw(layout: &mut Layout, bars: &[Bar]) -> Plot {
    let chart = layout.chart;
    let (x, y) = extents(chart, bars);
    layout.free.min.y += GAP;
    layout.free.max.y -= TITLE_ROOM + LINE_HEIGHT;
    layout.free.min.x += TITLE_ROOM;
    let Unit::Categories(labels) = &chart.x.unit else { return upright(layout, x, y, None) };
    let widest = layout.widest(labels.iter());
    // The labels of the y axis are not known yet, and take about this much.
    let pitch = (layout.free.width() - 60.0) / labels.len() as f32;
    if widest + GAP <= pitch {
        upright(layout, x, y, None)
    } else if chart.spec.kind == ChartKind::Bar && layout.free.height() / labels.len() as f32 >= MIN_LABEL_PITCH {
        horizontal(layout, x, y, bars)
    } else {
        let width = widest.min(layout.free.height() * 0.42).min(110.0);
        upright(layout, x, y, Some(width))
    }
}

/// The axes with x along the bottom. With a `slanted_width`, its labels are slanted and cut to that width.
fn upright(layout: &mut Layout, x: Range, y: Range, slanted_width: Option<f32>) -> Plot {
    let chart = layout.chart;
    let outer = layout.free;
    let mut rect = outer;
    // This leaves room for the value above the highest bar.
    rect.min.y += if chart.spec.kind == ChartKind::Bar { 12.0 } else { GAP };
    rect.max.y -= slanted_width.map_or(0.0, |width| width * SLANT.sin());
    rect.max.y = rect.max.y.max(rect.min.y + MIN_PLOT_SIDE);
    let max_ticks = ((rect.height() / 30.0) as usize).clamp(3, 8);
    let (y, y_ticks) = rounded_ticks(&chart.y, y, max_ticks);
    rect.min.x += layout.widest(y_ticks.iter().map(|tick| &tick.label)) + GAP;
    if let Some(width) = slanted_width {
        rect.min.x = rect.min.x.max(outer.left() - TITLE_ROOM + width * SLANT.cos());
    }
    rect.max.x = (rect.max.x - GAP).max(rect.min.x + MIN_PLOT_SIDE);
    let is_rounded = chart.spec.kind == ChartKind::Scatter || x.0 == x.1;
    let (x, x_ticks) = layout.ticks_across(&chart.x, x, rect.width(), is_rounded);

    let plot = Plot { rect, x, y, is_horizontal: false };
    let style = layout.label_style();
    for tick in y_ticks {
        let at = pos2(rect.left(), plot.position(x.0, tick.position).y);
        layout.rule(rect.x_range(), Rangef::point(at.y), tick.position == 0.0);
        layout.drawing.text(tick.label, at - vec2(GAP, 0.0), Align::Max, style);
    }
    let is_continuous = !matches!(chart.x.unit, Unit::Categories(_));
    let stride = (MIN_LABEL_PITCH / SLANT.sin() * x_ticks.len() as f32 / rect.width()).ceil() as usize;
    let last = x_ticks.len().saturating_sub(1);
    for (index, tick) in x_ticks.into_iter().enumerate() {
        let at = pos2(plot.position(tick.position, y.0).x, rect.bottom());
        if is_continuous {
            let top = if chart.spec.kind == ChartKind::Scatter { rect.top() } else { at.y };
            layout.rule(Rangef::point(at.x), Rangef::new(top, at.y + 3.0), false);
        }
        let Some(width) = slanted_width else {
            layout.label_below(tick.label, at);
            continue;
        };
        // Counting from the end always labels the last category, which may be "Other".
        if (last - index).is_multiple_of(stride) {
            let text = style.truncate(layout.fonts, &tick.label, width);
            let at = at + vec2(2.0, 9.0);
            layout.drawing.marks.push(Mark::Text(Text { text, at, align: Align::Max, angle: -SLANT, style }));
        }
    }
    layout.titles(rect, &chart.x.title, &chart.y.title);
    plot
}

/// The axes with the categories down the left side.
fn horizontal(layout: &mut Layout, x: Range, y: Range, bars: &[Bar]) -> Plot {
    let chart = layout.chart;
    let style = TextStyle { colour: layout.theme.text, ..layout.label_style() };
    let categories = chart.x.ticks(x, 0);
    let mut rect = layout.free;
    let label_width = layout.widest(categories.iter().map(|tick| &tick.label)).min(rect.width() * 0.36);
    rect.min.x += label_width + GAP;
    rect.max.x -= layout.widest(data::totals(chart, bars).iter().map(|total| &total.label)) + GAP;
    rect.max.x = rect.max.x.max(rect.min.x + MIN_PLOT_SIDE);
    let (y, y_ticks) = layout.ticks_across(&chart.y, y, rect.width(), true);

    let plot = Plot { rect, x, y, is_horizontal: true };
    for tick in y_ticks {
        let at = plot.position(x.1, tick.position);
        layout.rule(Rangef::point(at.x), rect.y_range(), tick.position == 0.0);
        layout.label_below(tick.label, at);
    }
    for tick in categories {
        let text = style.truncate(layout.fonts, &tick.label, label_width);
        layout.drawing.text(text, plot.position(tick.position, y.0) - vec2(GAP, 0.0), Align::Max, style);
    }
    layout.titles(rect, &chart.y.title, &chart.x.title);
    plot
}

/// A range widened to round ticks, and those ticks.
fn rounded_ticks(axis: &Axis, range: Range, max_ticks: usize) -> (Range, Vec<Tick>) {
    let rounded = axis.rounded(range, max_ticks);
    // Rounding adds up to a step at each end, which must not make the step grow.
    let is_on_both_ends = |ticks: &Vec<Tick>| {
        ticks.first().is_some_and(|tick| tick.position == rounded.0)
            && ticks.last().is_some_and(|tick| tick.position == rounded.1)
    };
    let ticks = (max_ticks..=max_ticks + 2).map(|count| axis.ticks(rounded, count)).find(is_on_both_ends);
    (rounded, ticks.unwrap_or_else(|| axis.ticks(rounded, max_ticks)))
}

impl Layout<'_, '_> {
    pub fn widest<'t>(&mut self, texts: impl Iterator<Item = &'t String>) -> f32 {
        let style = self.label_style();
        texts.map(|text| style.width(self.fonts, text)).fold(0.0, f32::max)
    }

    /// The range of an axis that runs across the drawing, and as many ticks as have room for their labels.
    fn ticks_across(&mut self, axis: &Axis, range: Range, width: f32, is_rounded: bool) -> (Range, Vec<Tick>) {
        let mut max_ticks = ((width / 48.0) as usize).clamp(2, 14);
        loop {
            let (range, ticks) =
                if is_rounded { rounded_ticks(axis, range, max_ticks) } else { (range, axis.ticks(range, max_ticks)) };
            let [first, second, ..] = &ticks[..] else { return (range, ticks) };
            let pitch = (fraction(second.position, range) - fraction(first.position, range)) * width;
            if max_ticks == 2 || self.widest(ticks.iter().map(|tick| &tick.label)) + 2.0 * GAP <= pitch {
                return (range, ticks);
            }
            max_ticks -= 1;
        }
    }

    /// A thin line along an axis. The one at zero is stronger.
    fn rule(&mut self, x: Rangef, y: Rangef, is_zero: bool) {
        let colour = if is_zero { self.theme.faint } else { self.theme.grid_line() };
        self.drawing.marks.push(Mark::Rect { rect: Rect::from_x_y_ranges(x, y).expand(0.5), colour });
    }

    /// Centres a label below a tick, as far as the edges of the drawing allow.
    fn label_below(&mut self, text: String, tick: Pos2) {
        let style = self.label_style();
        let half = style.width(self.fonts, &text) / 2.0 + 2.0;
        let x = tick.x.min(self.drawing.size.x - half).max(half);
        self.drawing.text(text, pos2(x, tick.y + 12.0), Align::Center, style);
    }

    fn titles(&mut self, plot: Rect, bottom: &str, left: &str) {
        let style = TextStyle { is_strong: true, ..self.label_style() };
        let text = style.truncate(self.fonts, bottom, plot.width());
        let at = pos2(plot.center().x, self.free.bottom() + LINE_HEIGHT + TITLE_ROOM - 7.0);
        self.drawing.text(text, at, Align::Center, style);
        let text = style.truncate(self.fonts, left, plot.height() + LINE_HEIGHT);
        let at = pos2(self.free.left() - TITLE_ROOM + 6.0, plot.center().y);
        self.drawing.marks.push(Mark::Text(Text { text, at, align: Align::Center, angle: -FRAC_PI_2, style }));
    }
}
