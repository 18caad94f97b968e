//! The bar along the top: menus, the flow's name, and running it.

use egui::{Align, Layout, MenuBar, ProgressBar, RichText, Ui};

use super::commands::{self, Command, MENUS};
use super::theme::{self, Theme};
use super::widgets::{self, icon};
use super::{Action, Scene};
use crate::engine::{Control, Phase};
use crate::flow::{Document, EXTENSION};

pub fn flow_name(document: &Document) -> String {
    let name = document.path().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    name.map_or("Untitled".into(), |name| name.strip_suffix(EXTENSION).unwrap_or(&name).to_owned())
}

pub fn show(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let usual = ui.style().clone();
    MenuBar::new().ui(ui, |ui| {
        ui.spacing_mut().button_padding = usual.spacing.button_padding;
        ui.spacing_mut().item_spacing.x = 2.0;
        for name in MENUS {
            ui.menu_button(name, |ui| commands::menu(ui, name, scene, actions));
        }
        ui.set_style(usual);
        ui.separator();
        for command in [Command::Undo, Command::Redo] {
            let button = ui.add_enabled_ui(command.is_enabled(scene), |ui| {
                widgets::icon_button(ui, command.icon(), command.label())
            });
            actions.extend(button.inner.clicked().then_some(Action::Command(command)));
        }
        ui.separator();
        let name = ui.label(RichText::new(flow_name(scene.document)).font(theme::strong(13.0)));
        scene.document.path().map(|path| name.on_hover_text(path.display().to_string()));
        if scene.document.is_modified() {
            widgets::muted(ui, "Not saved");
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| right_side(ui, scene, actions));
    });
}

fn right_side(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let mut on = |clicked: bool, command| actions.extend(clicked.then_some(Action::Command(command)));
    // Inside a right-to-left row, a button's icon would come after its label.
    let in_order = |ui: &mut Ui, width: f32, add: &dyn Fn(&mut Ui) -> bool| {
        ui.allocate_ui_with_layout(egui::vec2(width, 24.0), Layout::top_down_justified(Align::Center), add).inner
    };
    match scene.running {
        Some(run) => {
            on(in_order(ui, 84.0, &|ui| widgets::button(ui, icon::STOP, "Cancel").clicked()), Command::CancelRun);
            progress(ui, run, &run.progress().label());
        }
        None => {
            let run = |ui: &mut Ui| {
                ui.add_enabled_ui(Command::Run.is_enabled(scene), |ui| widgets::primary_button(ui, icon::PLAY, "Run"))
                    .inner
                    .clicked()
            };
            on(in_order(ui, 72.0, &run), Command::Run);
            for command in [Command::SwitchTheme, Command::Palette, Command::Parameters] {
                on(widgets::icon_button(ui, command.icon(), command.label()).clicked(), command);
            }
            if let Some(reading) = scene.analyzer.working().filter(|control| control.progress().total_bytes > 8 << 20) {
                progress(ui, reading, "Reading the whole input");
            } else if let Some(fetching) =
                scene.analyzer.working().filter(|control| control.progress().phase == Phase::Fetching)
            {
                progress(ui, fetching, &fetching.progress().label());
            }
        }
    }
}

fn progress(ui: &mut Ui, control: &Control, label: &str) {
    let progress = control.progress();
    let share = progress.read_bytes as f32 / progress.total_bytes.max(1) as f32;
    ui.scope(|ui| {
        ui.visuals_mut().extreme_bg_color = Theme::of(ui).hover;
        match (progress.total_bytes, progress.read_bytes) {
            (0, 0) => widgets::spinner(ui, 16.0),
            (0, bytes) => widgets::muted(ui, indicatif::DecimalBytes(bytes).to_string()),
            _ => ui.add(ProgressBar::new(share).desired_width(140.0).desired_height(7.0).fill(Theme::of(ui).accent)),
        }
    });
    widgets::muted(ui, label);
    ui.ctx().request_repaint_after(std::time::Duration::from_millis(100));
}
