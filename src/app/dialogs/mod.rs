//! The dialogs. Each answers with actions, and says whether it stays open.

mod binding;
mod chooser;
mod export;
mod parameters;
mod report;

use std::path::{Path, PathBuf};

pub use chooser::{Chooser, Purpose};
use egui::{Align, Frame, Id, Layout, Modal, RichText, ScrollArea, Ui};
pub use parameters::ParameterRows;
pub use report::Outcome;

use super::commands::Command;
use super::store::Unsaved;
use super::widgets::{self, Named, icon};
use super::{Action, Scene, bar};
use crate::diagnostics::Error;

pub enum Dialog {
    /// Asked before something that would throw away unsaved work.
    Unsaved(Box<Action>),
    Recover(Unsaved, PathBuf),
    ChangedOnDisk,
    /// Asked before a flow from elsewhere contacts anything.
    Allow,
    Problem(&'static str, Error),
    Choose(Chooser),
    Export(export::Exporter),
    /// A template, and the data flows in it.
    ChooseFlow(PathBuf, Vec<String>),
    Bind(binding::Binder),
    Parameters(ParameterRows),
    Report,
    Commands {
        typed: String,
        chosen: usize,
    },
}

/// A row of buttons at the right, the first of them the main one. Gives the place of the one clicked.
fn buttons(ui: &mut Ui, labels: &[&str]) -> Option<usize> {
    ui.add_space(8.0);
    let row = ui.allocate_ui_with_layout(
        egui::vec2(ui.available_width(), 26.0),
        Layout::right_to_left(Align::Center),
        |ui| {
            let theme = super::theme::Theme::of(ui);
            let clicks = labels.iter().enumerate().map(|(place, label)| {
                let main =
                    egui::Button::new(RichText::new(*label).font(super::theme::strong(13.0)).color(theme.on_accent))
                        .fill(theme.accent)
                        .stroke((1.0, theme.accent));
                ui.spacing_mut().button_padding.x = 14.0;
                ui.add(if place == 0 { main } else { egui::Button::new(*label) }).clicked()
            });
            clicks.collect::<Vec<_>>().into_iter().position(|clicked| clicked)
        },
    );
    row.inner
}

impl Dialog {
    /// Gives the dialog back if it stays open.
    pub fn show(
        mut self,
        context: &egui::Context,
        scene: &Scene,
        outcome: Option<&Outcome>,
        actions: &mut Vec<Action>,
    ) -> Option<Self> {
        if let Self::Choose(chooser) = &mut self
            && let Some(is_open) = chooser.follow_system_dialog(actions)
        {
            return is_open.then_some(self);
        }
        let id = Id::new(("dialog", std::mem::discriminant(&self)));
        let frame = Frame::window(&context.global_style()).inner_margin(18);
        let area = Modal::default_area(id)
            .anchor(egui::Align2::CENTER_TOP, egui::vec2(0.0, context.content_rect().height() * 0.13));
        let shown = Modal::new(id).area(area).frame(frame).show(context, |ui| {
            ui.set_width(match self {
                Self::Unsaved(_)
                | Self::ChangedOnDisk
                | Self::Recover(..)
                | Self::Commands { .. }
                | Self::ChooseFlow(..) => 420.0,
                Self::Export(_) => 720.0,
                _ => 560.0,
            });
            self.content(ui, scene, outcome, actions)
        });
        let is_dismissed = shown.should_close();
        match (self, shown.inner) {
            (Self::Unsaved(next), Some(0)) => actions.push(Action::Save { then: Some(next) }),
            (Self::Unsaved(next), Some(1)) => actions.push(Action::Discarding(next)),
            (Self::Recover(work, folder), Some(answer @ (0 | 1))) => {
                actions.push(Action::Recover((answer == 0).then_some(work), folder))
            }
            (Self::ChangedOnDisk, Some(0)) => actions.push(Action::Reload),
            (Self::ChangedOnDisk, Some(1)) => actions.push(Action::Overwrite),
            (dialog, None) if !is_dismissed => return Some(dialog),
            _ => {}
        }
        None
    }

    /// Gives the button that closed it.
    fn content(
        &mut self,
        ui: &mut Ui,
        scene: &Scene,
        outcome: Option<&Outcome>,
        actions: &mut Vec<Action>,
    ) -> Option<usize> {
        let name = bar::flow_name(scene.document);
        let ask = |ui: &mut Ui, title: &str, text: &str, answers: &[&str]| {
            ui.heading(title);
            widgets::muted(ui, text);
            buttons(ui, answers)
        };
        match self {
            Self::Unsaved(_) => ask(
                ui,
                &format!("Save the changes to {name}?"),
                "They will be lost otherwise.",
                &["Save", "Don't save", "Cancel"],
            ),
            Self::Recover(work, _) => {
                let first = crate::flow::Flow::from_text(&work.flow)
                    .ok()
                    .and_then(|flow| Some(flow.nodes.first()?.name.clone()));
                let unnamed =
                    || first.map_or("a new flow".into(), |node| format!("the new flow that starts with {node}"));
                let name = work.path.as_ref().map_or_else(unnamed, |path| path.display().to_string());
                ask(
                    ui,
                    "Bring back unsaved work?",
                    &format!("Flowmill closed before the changes to {name} were saved."),
                    &["Bring it back", "Throw it away", "Later"],
                )
            }
            Self::ChangedOnDisk => {
                let text =
                    "Something else has written this flow's file since it was opened here. Loading it can be undone.";
                ask(ui, &format!("{name} has changed on disk"), text, &["Load the file", "Save mine over it", "Cancel"])
            }
            Self::Allow => allow(ui, scene, actions),
            Self::Problem(title, problem) => {
                ui.heading(*title);
                widgets::problem(ui, problem);
                buttons(ui, &["Close"])
            }
            Self::Choose(chooser) => chooser.show(ui, actions),
            Self::Export(exporter) => exporter.show(ui, scene, actions),
            Self::ChooseFlow(file, names) => choose_flow(ui, file, names, actions),
            Self::Bind(binder) => binder.show(ui, scene, actions),
            Self::Parameters(rows) => rows.show(ui, scene, actions),
            Self::Report => outcome.map_or(Some(0), |outcome| outcome.show(ui, actions)),
            Self::Commands { typed, chosen } => {
                find_command(ui, typed, chosen, scene).map(|command| actions.push(Action::Command(command))).map(|()| 0)
            }
        }
    }
}

fn allow(ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<usize> {
    ui.heading("Allow this flow to connect?");
    widgets::muted(
        ui,
        "Nothing has been contacted, and no secret has been read. Allow only what you trust with the secrets named.",
    );
    ui.add_space(4.0);
    ScrollArea::vertical().max_height(300.0).show(ui, |ui| {
        for (node, destination) in scene.analyzer.awaiting() {
            widgets::callout(
                ui,
                icon::GLOBE,
                super::theme::Theme::of(ui).accent,
                &format!("{destination}\nFor the node {}", crate::diagnostics::messages::one_line(node, 40)),
            );
        }
    });
    let destinations = || scene.analyzer.awaiting().map(|(_, destination)| destination.clone()).collect();
    buttons(ui, &["Allow", "Not now"])
        .inspect(|answer| actions.extend((*answer == 0).then(|| Action::Allow(destinations()))))
}

fn choose_flow(ui: &mut Ui, file: &Path, names: &[String], actions: &mut Vec<Action>) -> Option<usize> {
    ui.heading("Which data flow?");
    let list = ScrollArea::vertical().max_height(330.0).show(ui, |ui| {
        let button = |name: &String| egui::Button::new((name.as_str(), egui::Atom::grow())).frame_when_inactive(false);
        let size = egui::vec2(ui.available_width(), 26.0);
        names.iter().filter(|name| ui.add(button(name).min_size(size)).clicked()).collect::<Vec<_>>().pop().cloned()
    });
    let is_chosen = list.inner.is_some();
    actions.extend(list.inner.map(|name| Action::Import(file.to_owned(), Some(name))));
    buttons(ui, &["Cancel"]).or(is_chosen.then_some(0))
}

fn find_command(ui: &mut Ui, typed: &mut String, chosen: &mut usize, scene: &Scene) -> Option<Command> {
    let matches = |command: &Command| {
        typed.to_lowercase().split_whitespace().all(|word| command.label().to_lowercase().contains(word))
    };
    let commands: Vec<Command> = Command::all()
        .filter(|command| command.is_enabled(scene) && *command != Command::Palette)
        .filter(matches)
        .collect();
    let before = *chosen;
    let is_entered = widgets::steer_list(ui, chosen, commands.len());
    let mut picked = commands.get(*chosen).copied().filter(|_| is_entered);
    let field = ui
        .add(widgets::text_field(typed, "Type a command").prefix(widgets::glyph(icon::MAGNIFYING_GLASS)))
        .named("Type a command");
    field.request_focus();
    *chosen *= usize::from(!field.changed());
    ScrollArea::vertical().max_height(330.0).min_scrolled_height(330.0).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for (place, command) in commands.iter().enumerate() {
            let button = command
                .button(ui)
                .selected(place == *chosen)
                .frame_when_inactive(place == *chosen)
                .min_size(egui::vec2(ui.available_width(), 28.0));
            let response = ui.add(button).named(command.label());
            if place == *chosen && before != *chosen {
                response.scroll_to_me(None);
            }
            picked = picked.or(response.clicked().then_some(*command));
        }
    });
    picked
}
