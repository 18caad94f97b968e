//! The keys that are not commands: they move between nodes, between the window's panes, and through menus.

use egui::{Context, FocusDirection, Id, Key, Modifiers, Order, Popup};

use super::{Action, App, layout};
use crate::authoring::navigation::{self, Direction};

/// A part of the window that the keyboard can be in.
#[derive(Clone, Copy, PartialEq)]
pub enum Pane {
    Canvas,
    Settings,
    Rows,
}

/// Makes menus work by keyboard. egui alone would move the focus to the nearest widget, also to one under the menu,
/// and would close a menu only for the pointer.
#[derive(Default)]
pub struct MenuKeys {
    /// The widget that had the focus before the menu opened.
    opener: Option<Id>,
    /// The item that an arrow key left in the last frame.
    left_item: Option<Id>,
    /// Whether Enter or Escape was pressed in a menu in this frame.
    is_leaving: bool,
}

fn is_in_menu(context: &Context, widget: Option<Id>) -> bool {
    let response = widget.and_then(|id| context.read_response(id));
    response.is_some_and(|response| response.layer_id.order == Order::Foreground)
}

impl MenuKeys {
    /// Call this before the panels are shown.
    pub fn steer(&mut self, context: &Context) {
        let mut focus = context.memory(|memory| memory.focused());
        let left_item = self.left_item.take();
        if !Popup::is_any_open(context) {
            self.opener = focus;
            return;
        }
        // The focus stops at a menu's first and last item.
        if let Some(item) = left_item
            && !is_in_menu(context, focus)
        {
            context.memory_mut(|memory| memory.request_focus(item));
            focus = Some(item);
        }
        let pressed = |key| context.input(|input| input.key_pressed(key));
        self.is_leaving = pressed(Key::Escape) || pressed(Key::Enter) && is_in_menu(context, focus);
        if focus.is_none() || context.text_edit_focused() {
            return;
        }
        for (key, direction) in [
            (Key::ArrowDown, FocusDirection::Next),
            (Key::ArrowUp, FocusDirection::Previous),
            (Key::ArrowLeft, FocusDirection::None),
            (Key::ArrowRight, FocusDirection::None),
        ] {
            if pressed(key) {
                context.memory_mut(|memory| memory.move_focus(direction));
                context.request_repaint();
                self.left_item = focus;
            }
        }
    }

    /// Call this after the panels are shown. If Enter chose an item that acted, it closes the menu.
    pub fn finish(&mut self, context: &Context, has_acted: bool) {
        if !std::mem::take(&mut self.is_leaving) {
            return;
        }
        if has_acted {
            Popup::close_all(context);
        }
        if !Popup::is_any_open(context) {
            context.memory_mut(|memory| match self.opener {
                Some(opener) => memory.request_focus(opener),
                None => memory.stop_text_input(),
            });
        }
    }
}

impl App {
    /// The pane that the keyboard is in.
    pub(super) fn pane(&self, context: &Context) -> Pane {
        let focus = context.memory(|memory| memory.focused()).and_then(|id| context.read_response(id));
        let Some(focus) = focus else { return if self.preview.has_focus() { Pane::Rows } else { Pane::Canvas } };
        let centre = focus.rect.center();
        // A setting may have been scrolled out of its panel, so only its x coordinate tells.
        if self.is_canvas_only {
            Pane::Canvas
        } else if layout::panel_rect(context, layout::SETTINGS).is_some_and(|rect| rect.x_range().contains(centre.x)) {
            Pane::Settings
        } else if layout::panel_rect(context, layout::PREVIEW).is_some_and(|rect| rect.contains(centre)) {
            Pane::Rows
        } else {
            Pane::Canvas
        }
    }

    /// Moves the keyboard to a pane, and returns whether that has anything to take it.
    pub(super) fn focus_pane(&mut self, context: &Context, pane: Pane) -> bool {
        context.memory_mut(|memory| memory.stop_text_input());
        self.preview.release_focus();
        let is_taken = match pane {
            Pane::Canvas => return true,
            Pane::Settings => !self.selection.is_empty(),
            Pane::Rows => self.selection.len() == 1 && self.preview.take_focus(),
        };
        self.settings.wants_focus = is_taken && pane == Pane::Settings;
        self.is_canvas_only &= !is_taken;
        is_taken
    }

    /// Moves the keyboard to the next pane that can take it, or to the previous one.
    pub(super) fn cycle_panes(&mut self, context: &Context, is_backwards: bool) {
        let mut panes = [Pane::Canvas, Pane::Settings, Pane::Rows];
        if is_backwards {
            panes.reverse();
        }
        let current = self.pane(context);
        for pane in panes.into_iter().cycle().skip_while(|pane| *pane != current).skip(1) {
            if self.focus_pane(context, pane) {
                return;
            }
        }
    }

    /// Handles the keys of the canvas, which has the keyboard whenever nothing else does.
    pub(super) fn handle_canvas_keys(&mut self, context: &Context, actions: &mut Vec<Action>) {
        // Escape has already taken the focus from a field, which is all that it should do.
        let has_focus = self.focus.is_some() || context.memory(|memory| memory.focused().is_some());
        if has_focus || Popup::is_any_open(context) || self.canvas.is_busy() {
            return;
        }
        if self.preview.has_focus() {
            if context.input(|input| input.key_pressed(Key::Escape)) {
                actions.push(Action::Focus(Pane::Canvas));
            }
            return;
        }
        let consume = |modifiers, key| context.input_mut(|input| input.consume_key(modifiers, key));
        if consume(Modifiers::NONE, Key::Enter) {
            actions.push(Action::Focus(Pane::Settings));
        }
        for (key, direction) in [
            (Key::ArrowLeft, Direction::Left),
            (Key::ArrowRight, Direction::Right),
            (Key::ArrowUp, Direction::Up),
            (Key::ArrowDown, Direction::Down),
        ] {
            if consume(Modifiers::SHIFT, key) {
                self.move_selection(direction, true);
            } else if consume(Modifiers::NONE, key) {
                self.move_selection(direction, false);
            }
        }
    }

    /// Selects the card next to the one that was selected last.
    fn move_selection(&mut self, direction: Direction, keeps_others: bool) {
        let from = self.selection.last().map(String::as_str);
        let Some(nodes) = navigation::neighbour(self.document.flow(), from, direction) else { return };
        self.selection.retain(|name| keeps_others && !nodes.contains(name));
        self.selection.extend_from_slice(nodes);
        self.canvas.reveal(&nodes[0]);
    }
}
