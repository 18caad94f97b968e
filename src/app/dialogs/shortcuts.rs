//! The list of keyboard shortcuts, which is drawn from the list of commands.

use egui::{Align, Layout, ScrollArea, Ui};

use super::{Answer, close_button};
use crate::app::commands::{Menu, shortcut_text};
use crate::app::widgets;

/// The keys that are not commands, each with what it does.
const OTHER_KEYS: &[(&str, &str)] = &[
    ("Go to another node", "Arrows"),
    ("Select several nodes", "Shift+arrows"),
    ("Go to the node's settings", "Enter"),
    ("Back to the canvas", "Esc"),
    ("Next setting", "Tab"),
    ("Tick a box, open a list", "Space"),
    ("Complete a name in an expression", "Tab"),
    ("Close a dialog", "Esc"),
];

pub(super) fn show(ui: &mut Ui) -> Option<Answer> {
    ui.heading("Keyboard shortcuts");
    let height = ui.ctx().content_rect().height() * 0.66;
    ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
        ui.spacing_mut().item_spacing = egui::vec2(28.0, 1.0);
        ui.spacing_mut().interact_size.y = 20.0;
        ui.columns_const(|[left, middle, right]| {
            show_menus(left, &[Menu::File, Menu::Flow]);
            show_menus(middle, &[Menu::Edit, Menu::Help]);
            show_menus(right, &[Menu::View]);
            show_caption(right, "Other keys");
            for (label, keys) in OTHER_KEYS {
                show_row(right, label, keys);
            }
        });
    });
    close_button(ui, "Close")
}

fn show_menus(ui: &mut Ui, menus: &[Menu]) {
    for menu in menus {
        show_caption(ui, menu.title());
        for (command, shortcut) in menu.shortcuts() {
            let keys = shortcut_text(ui.ctx(), shortcut);
            show_row(ui, command.label().trim_end_matches('…'), &keys);
        }
    }
}

fn show_caption(ui: &mut Ui, title: &str) {
    ui.add_space(10.0);
    widgets::caption(ui, title);
    ui.add_space(2.0);
}

fn show_row(ui: &mut Ui, label: &str, keys: &str) {
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.label(label);
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| widgets::muted(ui, keys));
    });
}
