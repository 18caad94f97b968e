//! The palette: a list of the kinds of node, which can be clicked or dragged onto the canvas.

use egui::{Align2, CursorIcon, DragAndDrop, Id, LayerId, Order, Painter, Rect, ScrollArea, Sense, Ui, vec2};

use super::Action;
use super::theme::{self, Theme};
use super::widgets;
use crate::authoring::insert;
use crate::nodes::{GROUPS, Kind};

/// The drag-and-drop payload while a kind is dragged from the palette.
pub struct DraggedKind(pub &'static Kind);

pub fn show(ui: &mut Ui, actions: &mut Vec<Action>) {
    ScrollArea::vertical().show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for (title, kinds) in GROUPS.iter() {
            if !title.is_empty() {
                let margin = egui::Margin { left: 5, right: 0, top: 9, bottom: 2 };
                egui::Frame::new().inner_margin(margin).show(ui, |ui| widgets::hint(ui, *title));
            }
            for kind in kinds.iter() {
                show_entry(ui, kind, actions);
            }
        }
    });
    paint_dragged_entry(ui);
}

fn show_entry(ui: &mut Ui, kind: &'static Kind, actions: &mut Vec<Action>) {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 29.0), Sense::click_and_drag());
    let theme = Theme::of(ui);
    if response.hovered() || response.has_focus() {
        ui.painter().rect_filled(rect, 6.0, theme.hover);
    }
    paint_entry(ui.painter(), theme, rect, kind);
    let help = format!("{}.\nDrag it to the canvas, or click to add it after the selected node.", kind.help);
    let response = widgets::as_button(response, format!("Add {}", kind.title));
    let response = response.on_hover_cursor(CursorIcon::Grab).on_hover_text(help);
    response.dnd_set_drag_payload(DraggedKind(kind));
    if response.clicked() {
        actions.push(Action::Append(insert::node(kind)));
    }
}

fn paint_dragged_entry(ui: &Ui) {
    let Some(dragged) = DragAndDrop::payload::<DraggedKind>(ui.ctx()) else { return };
    let Some(pointer) = ui.ctx().pointer_latest_pos() else { return };
    let theme = Theme::of(ui);
    let painter = ui.ctx().layer_painter(LayerId::new(Order::Tooltip, Id::new("dragged kind")));
    let rect = Rect::from_center_size(pointer, vec2(128.0, 34.0));
    painter.rect(rect, 8.0, theme.raised, (1.5, theme.accent), egui::StrokeKind::Outside);
    paint_entry(&painter, theme, rect, dragged.0);
}

fn paint_entry(painter: &Painter, theme: &Theme, rect: Rect, kind: &Kind) {
    let tile = Rect::from_center_size(rect.left_center() + vec2(17.0, 0.0), vec2(24.0, 24.0));
    widgets::paint_tile(painter, theme, tile, Some(kind));
    let title_start = rect.left_center() + vec2(37.0, 0.0);
    painter.text(title_start, Align2::LEFT_CENTER, kind.title, theme::regular(13.0), theme.text);
}
