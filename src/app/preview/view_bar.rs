//! The bar above the rows that lists how they are filtered and sorted, and offers to keep that in the flow.

use egui::{Align, Align2, Layout, Rect, Response, Sense, Ui, vec2};

use super::column_name;
use super::forms::{FilterForm, Form};
use super::grid::GridRequest;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon};
use crate::authoring::view_steps::ViewSteps;
use crate::diagnostics::messages;
use crate::value::{Fields, Type};

const CHIP_HEIGHT: f32 = 22.0;
const ICON_WIDTH: f32 = 22.0;
const MAX_CHIP_CHARS: usize = 56;

/// Shows a chip for each filter and sort key of rows with these columns, after `caption`.
pub fn show(ui: &mut Ui, caption: &str, steps: &ViewSteps, columns: &Fields) -> Option<GridRequest> {
    let mut request = None;
    ui.allocate_ui_with_layout(vec2(ui.available_width(), 24.0), Layout::right_to_left(Align::Min), |ui| {
        let keep = widgets::primary_button(ui, icon::PLUS, "Keep as a step");
        if keep.on_hover_text("Puts this into the flow, so that the nodes after it get these rows").clicked() {
            request = Some(GridRequest::KeepView);
        }
        if ui.button("Clear").on_hover_text("Shows all the rows, in their own order").clicked() {
            request = Some(GridRequest::View(ViewSteps::default()));
        }
        ui.with_layout(Layout::left_to_right(Align::Min), |ui| {
            ui.horizontal_wrapped(|ui| {
                ui.spacing_mut().item_spacing.y = 3.0;
                widgets::caption(ui, caption);
                request = show_chips(ui, steps, columns).or(request.take());
            });
        });
    });
    request
}

fn show_chips(ui: &mut Ui, steps: &ViewSteps, columns: &Fields) -> Option<GridRequest> {
    let mut request = None;
    let mut changed = steps.clone();
    for (index, filter) in steps.filters.iter().enumerate() {
        let test = filter.description(columns.get(&filter.column).unwrap_or(&Type::Null));
        let (body, remove) = chip(ui, icon::FUNNEL, &format!("{} {test}", column_name::visible(&filter.column)));
        if remove.clicked() {
            changed.filters.remove(index);
        } else if body.clicked() {
            request = Some(GridRequest::Form(Box::new(Form::Filter(FilterForm::editing(filter))), body.rect));
        }
    }
    for (index, key) in steps.order.iter().enumerate() {
        let direction = if key.descending { "descending" } else { "ascending" };
        let then = if index > 0 { "then " } else { "" };
        let label = format!("{then}{} {direction}", column_name::visible(&key.column));
        let (body, remove) = chip(ui, sort_icon(key.descending), &label);
        if remove.clicked() {
            changed.order.remove(index);
        } else if body.on_hover_text("Click to reverse").clicked() {
            changed.order[index].descending = !key.descending;
        }
    }
    if changed == *steps { request } else { Some(GridRequest::View(changed)) }
}

pub fn sort_icon(descending: bool) -> &'static str {
    if descending { icon::ARROW_DOWN } else { icon::ARROW_UP }
}

/// Shows a chip, and returns the responses of its body and of the cross that removes it.
fn chip(ui: &mut Ui, glyph: &str, label: &str) -> (Response, Response) {
    let theme = Theme::of(ui);
    let text = ui.painter().layout_no_wrap(messages::one_line(label, MAX_CHIP_CHARS), theme::regular(12.0), theme.text);
    let (id, rect) = ui.allocate_space(vec2(text.size().x + 2.0 * ICON_WIDTH + 2.0, CHIP_HEIGHT));
    let cross = rect.with_min_x(rect.right() - ICON_WIDTH);
    let body = ui.interact(rect.with_max_x(cross.left()), id, Sense::click());
    let remove = ui.interact(cross, id.with("cross"), Sense::click());

    let painter = ui.painter();
    let is_highlighted = |response: &Response| response.hovered() || response.has_focus();
    let outline = if is_highlighted(&body) { theme.accent } else { theme.accent.gamma_multiply(0.3) };
    painter.rect(rect, CHIP_HEIGHT / 2.0, theme.tint(theme.accent), (1.0, outline), egui::StrokeKind::Inside);
    let start = Rect::from_min_size(rect.min + vec2(2.0, 0.0), vec2(ICON_WIDTH, CHIP_HEIGHT));
    painter.text(start.center(), Align2::CENTER_CENTER, glyph, theme::icons(13.0), theme.accent);
    painter.galley(start.right_center() - vec2(0.0, text.size().y / 2.0), text, theme.text);
    let cross_colour = if is_highlighted(&remove) { theme.text } else { theme.muted };
    painter.text(cross.center(), Align2::CENTER_CENTER, icon::X, theme::icons(12.0), cross_colour);
    (widgets::as_button(body, label), widgets::as_button(remove, format!("Remove {label}")))
}
