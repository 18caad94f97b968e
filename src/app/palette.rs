//! The kinds of node, to drag onto the canvas or to click.

use egui::{Align2, CursorIcon, DragAndDrop, Id, LayerId, Order, Painter, Rect, ScrollArea, Sense, Ui, vec2};

use super::theme::{self, Theme};
use super::{Action, widgets};
use crate::nodes::{GROUPS, Kind};

/// What is being dragged from the palette.
pub struct Dragged(pub &'static Kind);

pub fn show(ui: &mut Ui, actions: &mut Vec<Action>) {
    ScrollArea::vertical().show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for (title, kind) in GROUPS.iter().flat_map(|(title, kinds)| {
            kinds.iter().enumerate().map(move |(place, kind)| (Some(*title).filter(|_| place == 0), *kind))
        }) {
            if let Some(title) = title.filter(|title| !title.is_empty()) {
                egui::Frame::new()
                    .inner_margin(egui::Margin { left: 5, right: 0, top: 9, bottom: 2 })
                    .show(ui, |ui| widgets::hint(ui, title));
            }
            let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 29.0), Sense::click_and_drag());
            let theme = Theme::of(ui);
            if response.hovered() || response.has_focus() {
                ui.painter().rect_filled(rect, 6.0, theme.hover);
            }
            paint_entry(ui.painter(), theme, rect, kind);
            let help = format!("{}.\nDrag it to the canvas, or click to add it after the selected node.", kind.help);
            let response = widgets::as_button(response, format!("Add {}", kind.title))
                .on_hover_cursor(CursorIcon::Grab)
                .on_hover_text(help);
            response.dnd_set_drag_payload(Dragged(kind));
            if response.clicked() {
                actions.push(Action::Append(crate::authoring::insert::node(kind)));
            }
        }
    });
    if let (Some(dragged), Some(pointer)) = (DragAndDrop::payload::<Dragged>(ui.ctx()), ui.ctx().pointer_latest_pos()) {
        let (painter, theme) =
            (ui.ctx().layer_painter(LayerId::new(Order::Tooltip, Id::new("dragged kind"))), Theme::of(ui));
        let rect = Rect::from_center_size(pointer, vec2(128.0, 34.0));
        painter.rect(rect, 8.0, theme.raised, (1.5, theme.accent), egui::StrokeKind::Outside);
        paint_entry(&painter, theme, rect, dragged.0);
    }
}

fn paint_entry(painter: &Painter, theme: &Theme, rect: Rect, kind: &Kind) {
    widgets::paint_tile(
        painter,
        theme,
        Rect::from_center_size(rect.left_center() + vec2(17.0, 0.0), vec2(24.0, 24.0)),
        Some(kind),
    );
    painter.text(
        rect.left_center() + vec2(37.0, 0.0),
        Align2::LEFT_CENTER,
        kind.title,
        theme::regular(13.0),
        theme.text,
    );
}
