//! Lays out a chart: its title, its legend and its notes, with the axes and the data in the room that those leave.

use egui::epaint::text::FontsView;
use egui::{Align, Color32, Pos2, Rect, Vec2, pos2, vec2};

use super::drawing::{Drawing, Mark, TextStyle};
use super::{axes, data};
use crate::app::theme::Theme;
use crate::engine::chart::Chart;

pub const LINE_HEIGHT: f32 = 16.0;
const MAX_LEGEND_LABEL_WIDTH: f32 = 150.0;

/// A drawing in the making.
pub struct Layout<'a, 'f> {
    pub chart: &'a Chart,
    pub theme: &'a Theme,
    pub fonts: &'a mut FontsView<'f>,
    pub drawing: Drawing,
    /// The room that nothing has taken yet.
    pub free: Rect,
}

pub fn draw(chart: &Chart, size: Vec2, margin: f32, theme: &Theme, fonts: &mut FontsView) -> Drawing {
    let drawing = Drawing { size, background: theme.panel, marks: vec![], targets: vec![] };
    let mut layout =
        Layout { chart, theme, fonts, drawing, free: Rect::from_min_size(Pos2::ZERO, size).shrink(margin) };
    layout.heading();
    layout.notes();
    if chart.series.is_empty() {
        let text = if chart.rows == 0 { "There are no rows" } else { "No row can be drawn" };
        layout.drawing.text(
            text,
            layout.free.center(),
            Align::Center,
            TextStyle { size: 13.0, ..layout.label_style() },
        );
        return layout.drawing;
    }
    layout.legend();
    let bars = data::bars(chart);
    let plot = axes::draw(&mut layout, &bars);
    data::draw(&mut layout, &plot, &bars);
    layout.drawing
}

impl Layout<'_, '_> {
    pub fn label_style(&self) -> TextStyle {
        TextStyle { size: 11.0, is_strong: false, colour: self.theme.muted }
    }

    pub fn colour_of(&self, series: usize) -> Color32 {
        if self.chart.series[series].is_other { self.theme.faint } else { self.theme.series(series) }
    }

    /// Takes a line from the top of the free room, and returns the middle of its left edge.
    fn take_line(&mut self, height: f32) -> Pos2 {
        self.free.min.y += height;
        pos2(self.free.left(), self.free.top() - height / 2.0)
    }

    fn heading(&mut self) {
        let style = TextStyle { size: 14.5, is_strong: true, colour: self.theme.text };
        let title = style.truncate(self.fonts, &self.chart.title(), self.free.width());
        let at = self.take_line(19.0);
        self.drawing.text(title, at, Align::Min, style);
        let colour = if self.chart.is_partial { self.theme.warning } else { self.theme.muted };
        let at = self.take_line(LINE_HEIGHT);
        self.drawing.text(self.chart.subtitle(), at, Align::Min, TextStyle { colour, ..self.label_style() });
    }

    fn notes(&mut self) {
        if self.chart.notes.is_empty() {
            return;
        }
        let style = TextStyle { size: 10.5, ..self.label_style() };
        for line in style.wrap(self.fonts, &self.chart.notes.join(" "), self.free.width()).into_iter().rev() {
            self.free.max.y -= 14.0;
            self.drawing.text(line, self.free.left_bottom() + vec2(0.0, 7.0), Align::Min, style);
        }
        self.free.max.y -= 4.0;
    }

    fn legend(&mut self) {
        if self.chart.spec.series.is_none() {
            return;
        }
        let style = TextStyle { colour: self.theme.text, ..self.label_style() };
        self.take_line(3.0);
        let mut at = self.take_line(LINE_HEIGHT);
        for (index, series) in self.chart.series.iter().enumerate() {
            let name = style.truncate(self.fonts, &series.name, MAX_LEGEND_LABEL_WIDTH);
            let width = 13.0 + style.width(self.fonts, &name);
            if index > 0 && at.x + width > self.free.right() {
                at = self.take_line(LINE_HEIGHT);
            }
            self.drawing.marks.push(Mark::Dot {
                centre: at + vec2(4.5, 0.0),
                radius: 4.5,
                colour: self.colour_of(index),
            });
            self.drawing.text(name, at + vec2(13.0, 0.0), Align::Min, style);
            at.x += width + 14.0;
        }
    }
}
