//! Shows a chart's drawing in the window, with the values of whatever the pointer is near.

use std::sync::Arc;

use egui::emath::GuiRounding;
use egui::{Grid, RichText, ScrollArea, Sense, StrokeKind, Ui, Vec2, WidgetInfo, WidgetType, vec2};

use super::drawing::{Drawing, Target};
use super::layout;
use crate::app::memo::Memo;
use crate::app::theme::{self, Theme};
use crate::app::widgets;
use crate::diagnostics::messages;
use crate::engine::chart::Chart;

const MARGIN: f32 = 10.0;
/// In less room than this the chart scrolls.
const MIN_SIZE: Vec2 = vec2(260.0, 230.0);
const HOVER_REACH: f32 = 24.0;
/// Screen readers are given each value of a chart that has no more than this many.
const MAX_NAMED_TARGETS: usize = 100;

/// Compares charts by identity.
struct ChartKey(Arc<Chart>);

impl PartialEq for ChartKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Default)]
pub struct ChartView {
    /// The drawing, by its chart, its size and whether it is dark.
    drawing: Memo<(ChartKey, Vec2, bool), Drawing>,
}

impl ChartView {
    pub fn show(&mut self, ui: &mut Ui, chart: &Arc<Chart>) {
        let size = ui.available_size().floor().max(MIN_SIZE);
        ScrollArea::both().id_salt("chart").auto_shrink(false).show(ui, |ui| {
            let theme = Theme::of(ui);
            let drawing = self.drawing.get((ChartKey(chart.clone()), size, ui.visuals().dark_mode), || {
                ui.fonts_mut(|fonts| layout::draw(chart, size, MARGIN, theme, fonts))
            });
            paint(ui, chart, drawing);
        });
    }
}

fn paint(ui: &mut Ui, chart: &Chart, drawing: &Drawing) {
    let (rect, response) = ui.allocate_exact_size(drawing.size, Sense::hover());
    let pixels_per_point = ui.pixels_per_point();
    let offset = rect.min.to_vec2().round_to_pixels(pixels_per_point);
    let shapes = ui.fonts_mut(|fonts| drawing.shapes(fonts, offset, pixels_per_point));
    ui.painter().extend(shapes);

    let describe = |target: &Target| chart.describe(&chart.series[target.series], target.point);
    let summary = || format!("{}. {}. {}", chart.title(), chart.subtitle(), chart.notes.join(" "));
    response.widget_info(|| WidgetInfo::labeled(WidgetType::Image, true, summary().trim_end()));
    if drawing.targets.len() <= MAX_NAMED_TARGETS {
        for (index, target) in drawing.targets.iter().enumerate() {
            let area = ui.interact(target.rect.translate(offset), response.id.with(("target", index)), Sense::hover());
            area.widget_info(|| {
                let values: Vec<String> =
                    describe(target).into_iter().map(|(name, value)| format!("{name} {value}")).collect();
                WidgetInfo::labeled(WidgetType::Other, true, values.join(", "))
            });
        }
    }

    if response.contains_pointer()
        && !egui::Popup::is_any_open(ui.ctx())
        && let Some(pointer) = ui.ctx().pointer_hover_pos()
        && let Some(target) = drawing.target_near(pointer - offset, HOVER_REACH)
    {
        let outline = target.rect.translate(offset);
        let stroke = (1.5, Theme::of(ui).text);
        if outline.size().max_elem() < 8.0 {
            ui.painter().circle_stroke(outline.center(), 5.0, stroke);
        } else {
            ui.painter().rect_stroke(outline, 0.0, stroke, StrokeKind::Outside);
        }
        let tooltip =
            egui::Tooltip::always_open(ui.ctx().clone(), ui.layer_id(), response.id, egui::PopupAnchor::Pointer);
        tooltip.gap(14.0).show(|ui| show_values(ui, describe(target)));
    }
}

fn show_values(ui: &mut Ui, values: Vec<(String, String)>) {
    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
    Grid::new("chart values").spacing(vec2(14.0, 0.0)).min_row_height(19.0).show(ui, |ui| {
        for (name, value) in values {
            widgets::muted(ui, messages::one_line(&name, 40));
            ui.label(RichText::new(messages::one_line(&value, 100)).font(theme::strong(13.0)));
            ui.end_row();
        }
    });
}
