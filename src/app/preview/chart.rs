//! A column's values at a glance: a histogram, or its commonest values.

use egui::{Align2, Color32, Painter, Rect, Sense, Ui, pos2, vec2};
use indicatif::HumanCount;

use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, paint_line};
use crate::engine::{Histogram, Profile};
use crate::value::Type;

/// "0%" and "100%" are kept for none and all.
pub fn share(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        percent if part > 0 && percent < 1.0 => "<1%".into(),
        percent if part < whole && percent > 99.0 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

pub fn number(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(1e-3..1e15).contains(&size) => format!("{value:.3e}"),
        _ => ((value * 1000.0).round() / 1000.0).to_string(),
    }
}

/// A few values are clearer as themselves.
fn histogram_of(profile: &Profile) -> Option<&Histogram> {
    profile.histogram.as_ref().filter(|_| !(1..=3).contains(&profile.distinct()))
}

fn bars(histogram: &Histogram, rect: Rect) -> Vec<(Rect, f64, u64)> {
    let bins = histogram.bins();
    let (tallest, width) = (bins.iter().map(|bin| bin.1).max().unwrap_or(1), rect.width() / bins.len().max(6) as f32);
    let bar = |(place, (edge, count)): (usize, (f64, u64))| {
        let (left, height) = (
            rect.left() + place as f32 * width,
            (rect.height() * count as f32 / tallest as f32).max(count.min(1) as f32),
        );
        (
            Rect::from_min_max(pos2(left, rect.bottom() - height), pos2(left + (width - 1.0).max(1.0), rect.bottom())),
            edge,
            count,
        )
    };
    bins.into_iter().enumerate().map(bar).collect()
}

pub fn paint_small(
    painter: &Painter,
    theme: &Theme,
    rect: Rect,
    profile: &Profile,
    top: &[(String, u64)],
    colour: Color32,
) {
    if let Some(histogram) = histogram_of(profile) {
        return bars(histogram, rect)
            .into_iter()
            .for_each(|(bar, ..)| _ = painter.rect_filled(bar, 1.0, colour.gamma_multiply(0.6)));
    }
    let Some((value, count)) = top.first() else { return };
    let words = match () {
        () if profile.has_more_values => "many values".into(),
        () if *count == 1 && top.len() > 1 => "all different".into(),
        () => format!("{} “{value}”", share(*count, profile.count)),
    };
    paint_line(
        painter,
        rect.left_top() - vec2(0.0, 2.0),
        Align2::LEFT_TOP,
        &words,
        theme::regular(10.5),
        theme.muted,
        rect.width(),
    );
    let strip = Rect::from_min_max(rect.left_bottom() - vec2(0.0, 4.0), rect.right_bottom());
    painter.rect_filled(strip, 1.0, colour.gamma_multiply(0.15));
    let mut left = strip.left();
    for (place, (_, count)) in top.iter().enumerate() {
        let width = strip.width() * *count as f32 / profile.count as f32;
        let part = Rect::from_x_y_ranges(left..=left + (width - 1.0).max(0.0), strip.y_range());
        painter.rect_filled(part, 1.0, colour.gamma_multiply((0.75 - 0.12 * place as f32).max(0.3)));
        left += width;
    }
}

pub fn show_full(ui: &mut Ui, ty: &Type, profile: &Profile, top: &[(String, u64)]) {
    let (theme, is_array) = (Theme::of(ui), ty.is_nested());
    let mut facts = vec![
        ("Rows", HumanCount(profile.count).to_string()),
        ("Null", format!("{} ({})", HumanCount(profile.nulls), share(profile.nulls, profile.count))),
    ];
    if !is_array {
        facts.push((
            "Different",
            format!("{}{}", if profile.has_more_values { "over " } else { "" }, HumanCount(profile.distinct())),
        ));
    }
    if let Some(histogram) = &profile.histogram {
        let names = if is_array { ["Shortest", "Longest", "Mean length"] } else { ["Smallest", "Largest", "Mean"] };
        facts.extend(
            names.into_iter().zip([histogram.min, histogram.max, histogram.sum / histogram.count as f64].map(number)),
        );
    }
    if let Some(histogram) = histogram_of(profile) {
        plot(ui, histogram, theme.ty(ty));
    }
    egui::Grid::new("facts").spacing(vec2(16.0, 0.0)).min_row_height(19.0).show(ui, |ui| {
        for (name, value) in facts {
            widgets::muted(ui, name);
            ui.label(value);
            ui.end_row();
        }
    });
    if top.is_empty() || profile.has_more_values && profile.histogram.is_some() {
        return;
    }
    widgets::caption(
        ui,
        if profile.has_more_values { "Commonest of the first values seen" } else { "Commonest values" },
    );
    ui.spacing_mut().item_spacing.y = 2.0;
    for (value, count) in top {
        let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), 19.0), Sense::hover());
        ui.painter().rect_filled(
            rect.with_max_x(rect.left() + rect.width() * *count as f32 / top[0].1 as f32),
            3.0,
            theme.ty(ty).gamma_multiply(0.2),
        );
        let line = |at, anchor, text: &str, colour, width| {
            paint_line(ui.painter(), at, anchor, text, theme::regular(12.0), colour, width)
        };
        let figure = line(
            rect.right_center() - vec2(4.0, 0.0),
            Align2::RIGHT_CENTER,
            &HumanCount(*count).to_string(),
            theme.muted,
            90.0,
        );
        line(
            rect.left_center() + vec2(5.0, 0.0),
            Align2::LEFT_CENTER,
            if value.is_empty() { "\"\"" } else { value },
            theme.text,
            figure.left() - rect.left() - 12.0,
        );
    }
}

fn plot(ui: &mut Ui, histogram: &Histogram, colour: Color32) {
    let theme = Theme::of(ui);
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 92.0), Sense::hover());
    let bars = bars(histogram, rect.with_max_y(rect.bottom() - 17.0));
    let is_pointed_at = |bar: &Rect| response.hover_pos().is_some_and(|pointer| bar.x_range().contains(pointer.x));
    bars.iter().for_each(|(bar, ..)| {
        _ = ui.painter().rect_filled(*bar, 1.0, colour.gamma_multiply(if is_pointed_at(bar) { 1.0 } else { 0.6 }))
    });
    let right = bars.last().map_or(rect.right(), |(bar, ..)| bar.right().max(rect.left() + 40.0));
    for (x, anchor, value) in
        [(rect.left(), Align2::LEFT_BOTTOM, histogram.min), (right, Align2::RIGHT_BOTTOM, histogram.max)]
    {
        ui.painter().text(pos2(x, rect.bottom()), anchor, number(value), theme::regular(11.0), theme.muted);
    }
    if let Some((_, edge, count)) = bars.iter().find(|(bar, ..)| is_pointed_at(bar)) {
        response.on_hover_text_at_pointer(format!(
            "From {} to below {}: {}",
            number(*edge),
            number(edge + histogram.bin_width),
            HumanCount(*count)
        ));
    }
}
