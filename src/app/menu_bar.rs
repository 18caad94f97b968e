//! The bar along the top: the menus, the flow's name, the Run button and progress.

use egui::{Align, Id, Key, Layout, MenuBar, Modifiers, Popup, ProgressBar, RichText, Ui, Vec2};

use super::commands::{Command, Menu};
use super::theme::{self, Theme};
use super::widgets::{self, icon};
use super::{Action, Scene};
use crate::diagnostics::messages;
use crate::engine::{Control, Phase};
use crate::flow::{Document, EXTENSION};

/// A smaller input is read too quickly to need a progress bar.
const MIN_BYTES_FOR_PROGRESS: u64 = 8 << 20;

/// The name of the flow's file, without its extension.
pub fn flow_name(document: &Document) -> String {
    let Some(name) = document.path().and_then(|path| path.file_name()) else { return "Untitled".into() };
    let name = name.to_string_lossy();
    name.strip_suffix(EXTENSION).unwrap_or(&name).to_owned()
}

pub fn show(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let default_style = ui.style().clone();
    MenuBar::new().ui(ui, |ui| {
        ui.spacing_mut().button_padding = default_style.spacing.button_padding;
        ui.spacing_mut().item_spacing.x = 2.0;
        show_menus(ui, scene, actions);
        ui.set_style(default_style);
        ui.separator();
        for command in [Command::Undo, Command::Redo] {
            ui.add_enabled_ui(command.is_enabled(scene), |ui| command.icon_button(ui, actions));
        }
        ui.separator();
        if let Some(caller) = scene.callers.last() {
            let back = widgets::button(ui, icon::ARROW_LEFT, &flow_name(&caller.document));
            if back.on_hover_text(Command::LeaveFlowlet.label()).clicked() {
                actions.push(Action::Command(Command::LeaveFlowlet));
            }
            widgets::muted(ui, "/");
        }
        let name = ui.label(RichText::new(flow_name(scene.document)).font(theme::strong(13.0)));
        if let Some(path) = scene.document.path() {
            name.on_hover_text(path.display().to_string());
        }
        if scene.document.is_modified() {
            widgets::muted(ui, "Not saved");
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| match scene.running {
            Some(run) => show_while_running(ui, run, actions),
            None => show_while_editing(ui, scene, actions),
        });
    });
}

fn show_menus(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let menus = Menu::ALL.map(|menu| ui.menu_button(menu.title(), |ui| menu.show(ui, scene, actions)));
    if menus.iter().all(|menu| menu.inner.is_none()) {
        return;
    }
    // The key that has closed a menu must not close something in a panel too.
    ui.input_mut(|input| input.consume_key(Modifiers::NONE, Key::Escape));
    // While one menu is open, the pointer opens the one that it moves to.
    if ui.input(|input| input.pointer.delta() != Vec2::ZERO)
        && let Some(menu) = menus.iter().find(|menu| menu.response.hovered() && menu.inner.is_none())
    {
        Popup::open_id(ui.ctx(), Popup::default_response_id(&menu.response));
        ui.ctx().request_repaint();
    }
}

fn show_while_running(ui: &mut Ui, run: &Control, actions: &mut Vec<Action>) {
    if left_to_right(ui, 84.0, |ui| widgets::button(ui, icon::STOP, "Cancel")).clicked() {
        actions.push(Action::Command(Command::CancelRun));
    }
    if widgets::is_slow(ui, Id::new("run")) {
        show_progress(ui, run, &run.progress().label());
    }
}

fn show_while_editing(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let run_button = left_to_right(ui, 72.0, |ui| {
        ui.add_enabled_ui(Command::Run.is_enabled(scene), |ui| widgets::primary_button(ui, icon::PLAY, "Run")).inner
    });
    if run_button.clicked() {
        actions.push(Action::Command(Command::Run));
    }
    for command in [Command::SwitchTheme, Command::OpenPalette, Command::Parameters] {
        command.icon_button(ui, actions);
    }
    show_tests(ui, scene, actions);
    if let Some(control) = scene.analyzer.working()
        && widgets::is_slow(ui, Id::new("analysis"))
    {
        let progress = control.progress();
        if progress.total_bytes > MIN_BYTES_FOR_PROGRESS {
            show_progress(ui, control, "Reading the whole input");
        } else if progress.phase == Phase::Fetching {
            show_progress(ui, control, &progress.label());
        }
    }
}

/// Says how the flow's tests stand, if it has any.
fn show_tests(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let outcomes = scene.tests.outcomes();
    let (count, verb, colour) = match (outcomes.len(), outcomes.iter().filter(|it| !it.passes()).count()) {
        (0, _) => return,
        (all, 0) => (all, ["passes", "pass"], theme.success),
        (_, failing) => (failing, ["fails", "fail"], theme.problem),
    };
    let label = format!("{} {}", messages::counted(count as u64, "test"), verb[usize::from(count > 1)]);
    if widgets::chip_in(ui, colour, &label, &label).clicked() {
        actions.push(Action::Command(Command::ShowTests));
    }
}

/// Adds a button to a right-to-left row, where its icon would otherwise come after its label.
fn left_to_right<R>(ui: &mut Ui, width: f32, add_button: impl FnOnce(&mut Ui) -> R) -> R {
    ui.allocate_ui_with_layout(egui::vec2(width, 24.0), Layout::top_down_justified(Align::Center), add_button).inner
}

pub fn show_progress(ui: &mut Ui, control: &Control, label: &str) {
    let progress = control.progress();
    let theme = Theme::of(ui);
    ui.scope(|ui| {
        ui.visuals_mut().extreme_bg_color = theme.hover;
        if progress.total_bytes > 0 {
            let fraction = progress.read_bytes as f32 / progress.total_bytes as f32;
            ui.add(ProgressBar::new(fraction).desired_width(140.0).desired_height(7.0).fill(theme.accent));
        } else if progress.read_bytes > 0 {
            widgets::muted(ui, indicatif::DecimalBytes(progress.read_bytes).to_string());
        } else {
            widgets::spinner(ui, 16.0);
        }
    });
    widgets::muted(ui, label);
}
