//! Shows a node's problem with the buttons that solve it. A message names a setting by its key in backticks, and the
//! window shows the label that the setting's control has.

use egui::{Button, Ui};

use super::widgets::{self, Named, icon};
use super::{Action, Scene};
use crate::diagnostics::{Error, Fix};
use crate::flow::{Edit, Node};
use crate::nodes::kinds::source;
use crate::nodes::{self, Kind, Setting};

fn settings_of(node: &Node) -> impl Iterator<Item = &'static Setting> {
    nodes::kind(&node.kind).into_iter().flat_map(Kind::all_settings)
}

fn mention(setting: &Setting) -> String {
    format!("`{}`", setting.key)
}

/// A message about a node, with a label for each key.
pub fn with_labels(node: &Node, message: &str) -> String {
    let mut text = message.to_owned();
    if message.contains('`') {
        for setting in settings_of(node) {
            text = text.replace(&mention(setting), &format!("“{}”", setting.label));
        }
    }
    text
}

/// Shows a problem and its buttons. Returns whether one was clicked.
pub fn show(ui: &mut Ui, scene: &Scene, problem: &Error, actions: &mut Vec<Action>) -> bool {
    show_with_note(ui, scene, problem, None, actions)
}

/// As [`show`], with `note` as the last line of the message.
pub fn show_with_note(
    ui: &mut Ui,
    scene: &Scene,
    problem: &Error,
    note: Option<&str>,
    actions: &mut Vec<Action>,
) -> bool {
    let Some(node) = problem.node.as_deref().and_then(|name| scene.flow.node(name)) else {
        widgets::problem_with_note(ui, problem, note);
        return false;
    };
    widgets::problem_with_note(ui, &problem.clone().rewritten(|text| with_labels(node, text)), note);
    if problem.fixes.is_empty() && settings_to_fill(node, problem).is_empty() {
        return false;
    }
    ui.horizontal_wrapped(|ui| buttons(ui, node, problem, actions)).inner
}

/// Shows the problem of a file that no source reads in this way yet, so that there is nothing for a button to change.
pub fn show_for_file(ui: &mut Ui, problem: &Error, note: Option<&str>) {
    let node = source::KIND.node("");
    widgets::problem_with_note(ui, &problem.clone().rewritten(|text| with_labels(&node, text)), note);
}

/// The settings that a problem names and no fix sets, since only the user knows the value.
fn settings_to_fill(node: &Node, problem: &Error) -> Vec<&'static Setting> {
    let text = problem.text();
    let has_fix = |setting: &Setting| problem.fixes.iter().any(|fix| fix.setting == setting.key);
    settings_of(node).filter(|it| text.contains(&mention(it)) && !has_fix(it) && (it.applies)(node)).collect()
}

/// Shows a button for each fix, and one that leads to each setting that is left to fill. Returns whether one was clicked.
pub fn buttons(ui: &mut Ui, node: &Node, problem: &Error, actions: &mut Vec<Action>) -> bool {
    let action_count = actions.len();
    for fix in &problem.fixes {
        let changed = settings_of(node).find(|setting| setting.key == fix.setting).map_or("", |setting| setting.label);
        let help = format!("Changes “{changed}” in {}", node.name);
        if button(ui, icon::WRENCH, &fix.label).on_hover_text(help).clicked() {
            apply(node, fix, actions);
        }
    }
    for setting in settings_to_fill(node, problem) {
        if button(ui, icon::PENCIL_SIMPLE, &format!("Edit “{}”", setting.label)).clicked() {
            actions.push(Action::ShowSetting { node: node.name.clone(), setting: setting.key });
        }
    }
    actions.len() > action_count
}

/// A button that starts a new row if it does not fit this one, and wraps its label if it fits none.
fn button(ui: &mut Ui, icon: &str, label: &str) -> egui::Response {
    const ICON_AND_PADDING: f32 = 44.0;
    let font = egui::TextStyle::Button.resolve(ui.style());
    let width = ui.painter().layout_no_wrap(label.to_owned(), font, egui::Color32::PLACEHOLDER).size().x;
    let is_too_wide = ui.layout().main_wrap && width + ICON_AND_PADDING > ui.max_rect().width();
    let wrap_mode = if is_too_wide { egui::TextWrapMode::Wrap } else { egui::TextWrapMode::Extend };
    ui.add(Button::new((widgets::glyph(icon), label)).wrap_mode(wrap_mode)).named(label)
}

pub fn apply(node: &Node, fix: &Fix, actions: &mut Vec<Action>) {
    let current = node.settings.get(fix.setting.as_str()).unwrap_or_default();
    for (setting, value) in fix.changes(current) {
        actions.push(Action::Edit(Edit::Configure { node: node.name.clone(), setting: setting.to_string(), value }));
    }
}

/// The first problem with a fix among the nodes that lead to this one.
pub fn fixable_upstream<'a>(scene: &Scene<'a>, node: &str) -> Option<&'a Error> {
    let upstream = scene.flow.upstream(node);
    let nodes = scene.flow.nodes.iter().filter(|node| upstream.contains(node.name.as_str()));
    nodes.flat_map(|node| scene.analyzer.problems(&node.name)).find(|problem| !problem.fixes.is_empty())
}
