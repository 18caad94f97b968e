//! The command palette, which finds a command or a node by typing. It also finds the node to wire into another.

use egui::{Painter, Response, ScrollArea, Ui, vec2};

use super::Answer;
use crate::app::commands::Command;
use crate::app::keyboard::Pane;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::authoring::navigation::{self, Found};
use crate::flow::{Edit, Node};
use crate::nodes;

const LIST_HEIGHT: f32 = 330.0;
const MAX_ENTRIES: usize = 100;

/// What the palette lists.
pub enum Scope {
    CommandsAndNodes,
    Nodes,
    /// The outputs that could be wired into the selected node.
    Inputs,
}

pub struct CommandPalette {
    scope: Scope,
    query: String,
    /// The index of the entry that Enter would choose.
    highlighted: usize,
}

enum Entry<'a> {
    Command(Command),
    Node { node: &'a Node, title: String, detail: String, action: Box<Action> },
}

impl CommandPalette {
    pub fn new(scope: Scope) -> Self {
        Self { scope, query: String::new(), highlighted: 0 }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        let (name, hint) = match self.scope {
            Scope::CommandsAndNodes => ("Type a command", "Type a command or a node"),
            Scope::Nodes => ("Search the nodes", "A node's name, kind, file, note or column"),
            Scope::Inputs => ("Take rows from", "The node to take rows from"),
        };
        let highlighted_before = self.highlighted;
        let mut entries = self.entries(scene);
        let is_entered = widgets::steer_list(ui, &mut self.highlighted, entries.len());
        let field = widgets::text_field(&mut self.query, hint).prefix(widgets::glyph(icon::MAGNIFYING_GLASS));
        let field = ui.add(field).named(name);
        field.request_focus();
        if field.changed() {
            self.highlighted = 0;
            entries = self.entries(scene);
        }
        let mut chosen = (is_entered && !entries.is_empty()).then_some(self.highlighted);
        ScrollArea::vertical().max_height(LIST_HEIGHT).min_scrolled_height(LIST_HEIGHT).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            for (index, entry) in entries.iter().enumerate() {
                let is_highlighted = index == self.highlighted;
                let response = entry.show(ui, is_highlighted);
                if is_highlighted && self.highlighted != highlighted_before {
                    response.scroll_to_me(None);
                }
                if response.clicked() {
                    chosen = Some(index);
                }
            }
            if entries.is_empty() {
                widgets::muted(ui, "Nothing matches");
            }
        });
        match entries.swap_remove(chosen?) {
            Entry::Command(command) => actions.push(Action::Command(command)),
            Entry::Node { action, .. } => actions.extend([*action, Action::Focus(Pane::Canvas)]),
        }
        field.surrender_focus();
        Some(Answer::Close)
    }

    fn entries<'a>(&self, scene: &Scene<'a>) -> Vec<Entry<'a>> {
        let nodes = || navigation::search(scene.flow, &self.query).into_iter().take(MAX_ENTRIES).map(Entry::found);
        match self.scope {
            Scope::CommandsAndNodes => self.commands(scene).into_iter().map(Entry::Command).chain(nodes()).collect(),
            Scope::Nodes => nodes().collect(),
            Scope::Inputs => scene.selected_node().map(|to| self.inputs(scene, to)).unwrap_or_default(),
        }
    }

    fn commands(&self, scene: &Scene) -> Vec<Command> {
        let query = self.query.to_lowercase();
        let matches = |command: &Command| {
            let label = command.label().to_lowercase();
            query.split_whitespace().all(|word| label.contains(word))
        };
        let available = Command::all().filter(|command| command.is_enabled(scene) && *command != Command::OpenPalette);
        available.filter(matches).collect()
    }

    fn inputs<'a>(&self, scene: &Scene<'a>, to: &Node) -> Vec<Entry<'a>> {
        let inputs = navigation::inputs_to_connect(to);
        let kind = nodes::kind(&to.kind).ok();
        let mut entries = Vec::new();
        for (node, from) in navigation::possible_inputs(scene.flow, to, &self.query).into_iter().take(MAX_ENTRIES) {
            for &input in inputs.iter().filter(|input| to.input(**input) != Some(&from)) {
                let mut detail = match kind.and_then(|kind| kind.input_label(input)) {
                    Some(side) => format!("As the {side} input of {}", to.name),
                    None => format!("As input {} of {}", input + 1, to.name),
                };
                if let Some(old) = to.input(input) {
                    detail += &format!(", in place of {old}");
                }
                let action = Action::Edit(Edit::Connect { from: from.clone(), to: to.name.clone(), input });
                entries.push(Entry::Node { node, title: from.to_string(), detail, action: Box::new(action) });
            }
        }
        entries
    }
}

impl<'a> Entry<'a> {
    fn found(Found { node, reason }: Found<'a>) -> Self {
        let summary = || match nodes::kind(&node.kind) {
            Ok(kind) => format!("{} · {}", kind.title, (kind.summary)(node)).trim_end_matches([' ', '·']).to_owned(),
            Err(_) => node.kind.clone(),
        };
        let action = Box::new(Action::Reveal(node.name.clone()));
        Self::Node { node, title: node.name.clone(), detail: reason.unwrap_or_else(summary), action }
    }

    fn show(&self, ui: &mut Ui, is_highlighted: bool) -> Response {
        match self {
            Self::Command(command) => {
                let button = command.button(ui).selected(is_highlighted).frame_when_inactive(is_highlighted);
                ui.add(button.min_size(vec2(ui.available_width(), 28.0))).named(command.label())
            }
            Self::Node { node, title, detail, .. } => {
                let theme = Theme::of(ui);
                let kind = nodes::kind(&node.kind).ok();
                let paint_icon = |painter: &Painter, rect| widgets::paint_tile(painter, theme, rect, kind);
                widgets::list_row(ui, title, detail, is_highlighted, paint_icon).named(format!("{title}, {detail}"))
            }
        }
    }
}
