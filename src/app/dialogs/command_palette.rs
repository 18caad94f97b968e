//! The command palette, which finds a command by words of its label.

use egui::{ScrollArea, Ui, vec2};

use super::Answer;
use crate::app::commands::Command;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};

const LIST_HEIGHT: f32 = 330.0;

#[derive(Default)]
pub struct CommandPalette {
    query: String,
    /// The index of the command that Enter would run.
    highlighted: usize,
}

impl CommandPalette {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        let commands = self.matching_commands(scene);
        let highlighted_before = self.highlighted;
        let mut chosen = None;
        if widgets::steer_list(ui, &mut self.highlighted, commands.len()) {
            chosen = commands.get(self.highlighted);
        }
        let field =
            widgets::text_field(&mut self.query, "Type a command").prefix(widgets::glyph(icon::MAGNIFYING_GLASS));
        let field = ui.add(field).named("Type a command");
        field.request_focus();
        if field.changed() {
            self.highlighted = 0;
        }
        ScrollArea::vertical().max_height(LIST_HEIGHT).min_scrolled_height(LIST_HEIGHT).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            for (index, command) in commands.iter().enumerate() {
                let is_highlighted = index == self.highlighted;
                let button = command.button(ui).selected(is_highlighted).frame_when_inactive(is_highlighted);
                let response = ui.add(button.min_size(vec2(ui.available_width(), 28.0))).named(command.label());
                if is_highlighted && self.highlighted != highlighted_before {
                    response.scroll_to_me(None);
                }
                if response.clicked() {
                    chosen = Some(command);
                }
            }
        });
        actions.push(Action::Command(*chosen?));
        Some(Answer::Close)
    }

    fn matching_commands(&self, scene: &Scene) -> Vec<Command> {
        let query = self.query.to_lowercase();
        let matches = |command: &Command| {
            let label = command.label().to_lowercase();
            query.split_whitespace().all(|word| label.contains(word))
        };
        let available = Command::all().filter(|command| command.is_enabled(scene) && *command != Command::Search);
        available.filter(matches).collect()
    }
}
