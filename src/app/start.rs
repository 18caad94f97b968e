//! What an empty canvas shows: a place to drop files, recent flows and the examples.

use std::path::PathBuf;

use egui::{Align2, Frame, Painter, Rect, RichText, ScrollArea, Ui, UiBuilder, vec2};

use super::Action;
use super::commands::Command;
use super::theme::{self, Theme};
use super::widgets::{self, icon};
use crate::gallery::EXAMPLES;

pub fn show(ui: &mut Ui, canvas: Rect, recent: &[PathBuf], actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let rect = Rect::from_center_size(canvas.center(), vec2(720.0, 610.0).min(canvas.size() - vec2(32.0, 24.0)));
    let mut ui = ui.new_child(UiBuilder::new().max_rect(rect));
    ScrollArea::vertical().show(&mut ui, |ui| {
        let card = Frame::new().fill(theme.raised).stroke((1.0, theme.border)).corner_radius(12).inner_margin(20);
        card.show(ui, |ui| {
            ui.vertical_centered(|ui| {
                ui.label(RichText::new(icon::TRAY_ARROW_DOWN).font(theme::icons(36.0)).color(theme.accent));
                ui.label(RichText::new("Drop a file here to see its rows").font(theme::strong(19.0)));
                widgets::muted(ui, "JSON, XML, Excel, CSV or Parquet. Or drag a Source from the left.");
                ui.add_space(6.0);
                ui.horizontal(|ui| {
                    ui.add_space((ui.available_width() - 278.0).max(0.0) / 2.0);
                    let (add, open) = (Command::AddData, Command::Open);
                    actions.extend(
                        widgets::primary_button(ui, add.icon(), add.label()).clicked().then_some(Action::Command(add)),
                    );
                    actions.extend(
                        widgets::button(ui, open.icon(), open.label()).clicked().then_some(Action::Command(open)),
                    );
                });
            });
        });
        ui.add_space(8.0);
        card.inner_margin(14).show(ui, |ui| {
            ui.columns_const(|[examples, flows]| {
                list(
                    examples,
                    "Examples",
                    EXAMPLES.iter().map(|it| (it.title.into(), it.about.into(), Action::OpenExample(it))),
                    icon::FLASK,
                    actions,
                );
                let named = |path: &PathBuf| {
                    (
                        crate::authoring::insert::name_from(path),
                        path.parent().unwrap_or(path).display().to_string(),
                        Action::OpenFile(path.clone()),
                    )
                };
                list(
                    flows,
                    "Recent flows",
                    recent.iter().take(EXAMPLES.len()).map(named),
                    icon::CLOCK_COUNTER_CLOCKWISE,
                    actions,
                );
                if recent.is_empty() {
                    widgets::hint(flows, "The flows that you save or open will be listed here.");
                }
            });
        });
    });
}

fn list(
    ui: &mut Ui,
    title: &str,
    entries: impl Iterator<Item = (String, String, Action)>,
    glyph: &str,
    actions: &mut Vec<Action>,
) {
    let theme = Theme::of(ui);
    widgets::caption(ui, title);
    ui.spacing_mut().item_spacing.y = 0.0;
    let paint = |painter: &Painter, rect: Rect| {
        _ = painter.text(rect.center(), Align2::CENTER_CENTER, glyph, theme::icons(18.0), theme.faint)
    };
    actions.extend(
        entries
            .filter(|(title, detail, _)| widgets::list_row(ui, title, detail, false, paint).clicked())
            .map(|(.., action)| action),
    );
}
