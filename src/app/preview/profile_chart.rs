//! The small charts of a column's profile: a histogram, or the most common values. A node's chart is in `app/charts`.

use egui::{Align2, Color32, Painter, Rect, Sense, Ui, pos2, vec2};
use indicatif::HumanCount;

use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, paint_line};
use crate::engine::{Histogram, Profile};
use crate::value::Type;

/// What the charts of one column are drawn from.
#[derive(Clone, Copy)]
pub struct ColumnChart<'a> {
    pub ty: &'a Type,
    pub profile: &'a Profile,
    /// The most common values with their counts, the most common first.
    pub top_values: &'a [(String, u64)],
}

struct Bar {
    rect: Rect,
    lower_edge: f64,
    count: u64,
}

/// Formats a percentage. Rounding never gives "0%" or "100%", which mean none and all.
pub fn percentage(part: u64, total: u64) -> String {
    let percent = part as f64 * 100.0 / total.max(1) as f64;
    if part > 0 && percent < 1.0 {
        "<1%".into()
    } else if part < total && percent > 99.0 {
        ">99%".into()
    } else {
        format!("{percent:.0}%")
    }
}

/// Formats a number with at most three decimals, or with an exponent if it is very large or very small.
pub fn short_number(value: f64) -> String {
    if value != 0.0 && !(1e-3..1e15).contains(&value.abs()) {
        format!("{value:.3e}")
    } else {
        ((value * 1000.0).round() / 1000.0).to_string()
    }
}

impl ColumnChart<'_> {
    /// The histogram, unless there are so few distinct values that listing them is clearer.
    fn histogram(&self) -> Option<&Histogram> {
        if (1..=3).contains(&self.profile.distinct()) { None } else { self.profile.histogram.as_ref() }
    }

    /// Paints the small chart in a column's header.
    pub fn paint_small(&self, painter: &Painter, theme: &Theme, rect: Rect) {
        let colour = theme.ty(self.ty);
        if let Some(histogram) = self.histogram() {
            for bar in bars(histogram, rect) {
                painter.rect_filled(bar.rect, 1.0, colour.gamma_multiply(0.6));
            }
            return;
        }
        let Some((value, count)) = self.top_values.first() else { return };
        let caption = if self.profile.has_more_values {
            "many values".into()
        } else if *count == 1 && self.top_values.len() > 1 {
            "all different".into()
        } else {
            format!("{} “{value}”", percentage(*count, self.profile.count))
        };
        let corner = rect.left_top() - vec2(0.0, 2.0);
        paint_line(painter, corner, Align2::LEFT_TOP, &caption, theme::regular(10.5), theme.muted, rect.width());

        let strip = rect.with_min_y(rect.bottom() - 4.0);
        painter.rect_filled(strip, 1.0, colour.gamma_multiply(0.15));
        let mut left = strip.left();
        for (rank, (_, count)) in self.top_values.iter().enumerate() {
            let width = strip.width() * *count as f32 / self.profile.count as f32;
            let segment = Rect::from_x_y_ranges(left..=left + (width - 1.0).max(0.0), strip.y_range());
            painter.rect_filled(segment, 1.0, colour.gamma_multiply((0.75 - 0.12 * rank as f32).max(0.3)));
            left += width;
        }
    }

    /// Shows the histogram and the statistics.
    pub fn show_full(&self, ui: &mut Ui) {
        if let Some(histogram) = self.histogram() {
            show_histogram(ui, histogram, Theme::of(ui).ty(self.ty));
        }
        egui::Grid::new("statistics").spacing(vec2(16.0, 0.0)).min_row_height(19.0).show(ui, |ui| {
            for (name, value) in self.statistics() {
                widgets::muted(ui, name);
                ui.label(value);
                ui.end_row();
            }
        });
    }

    fn statistics(&self) -> Vec<(&'static str, String)> {
        let profile = self.profile;
        let mut statistics = vec![
            ("Rows", HumanCount(profile.count).to_string()),
            ("Null", format!("{} ({})", HumanCount(profile.nulls), percentage(profile.nulls, profile.count))),
        ];
        let mut names = ["Shortest", "Longest", "Mean length"];
        if !self.ty.is_nested() {
            let over = if profile.has_more_values { "over " } else { "" };
            statistics.push(("Distinct", format!("{over}{}", HumanCount(profile.distinct()))));
            names = ["Minimum", "Maximum", "Mean"];
        }
        if let Some(histogram) = &profile.histogram {
            let values = [histogram.min, histogram.max, histogram.sum / histogram.count as f64];
            statistics.extend(names.into_iter().zip(values.map(short_number)));
        }
        statistics
    }
}

/// Lays out a histogram's bars in `area`. A bin that is not empty is at least one point high.
fn bars(histogram: &Histogram, area: Rect) -> Vec<Bar> {
    let bins = histogram.bins();
    let max_count = bins.iter().map(|(_, count)| *count).max().unwrap_or(1);
    let spacing = area.width() / bins.len().max(6) as f32;
    let mut bars = Vec::new();
    for (index, (lower_edge, count)) in bins.into_iter().enumerate() {
        let height = if count == 0 { 0.0 } else { (area.height() * count as f32 / max_count as f32).max(1.0) };
        let corner = pos2(area.left() + index as f32 * spacing, area.bottom() - height);
        bars.push(Bar { rect: Rect::from_min_size(corner, vec2((spacing - 1.0).max(1.0), height)), lower_edge, count });
    }
    bars
}

fn show_histogram(ui: &mut Ui, histogram: &Histogram, colour: Color32) {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 92.0), Sense::hover());
    let bars = bars(histogram, rect.with_max_y(rect.bottom() - 17.0));
    let pointer = response.hover_pos();
    let is_hovered = |bar: &Bar| pointer.is_some_and(|pointer| bar.rect.x_range().contains(pointer.x));
    for bar in &bars {
        ui.painter().rect_filled(bar.rect, 1.0, colour.gamma_multiply(if is_hovered(bar) { 1.0 } else { 0.6 }));
    }
    let right = bars.last().map_or(rect.right(), |bar| bar.rect.right().max(rect.left() + 40.0));
    let axis_label = |x: f32, anchor: Align2, value: f64| {
        ui.painter().text(
            pos2(x, rect.bottom()),
            anchor,
            short_number(value),
            theme::regular(11.0),
            Theme::of(ui).muted,
        );
    };
    axis_label(rect.left(), Align2::LEFT_BOTTOM, histogram.min);
    axis_label(right, Align2::RIGHT_BOTTOM, histogram.max);
    if let Some(bar) = bars.iter().find(|bar| is_hovered(bar)) {
        let from = short_number(bar.lower_edge);
        let to = short_number(bar.lower_edge + histogram.bin_width);
        response.on_hover_text_at_pointer(format!("From {from} to below {to}: {}", HumanCount(bar.count)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_none_and_all_are_0_and_100_percent() {
        assert_eq!([0, 1, 500, 999, 1000].map(|part| percentage(part, 1000)), ["0%", "<1%", "50%", ">99%", "100%"]);
    }
}
