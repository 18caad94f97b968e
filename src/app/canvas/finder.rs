//! The menu that adds a node by its name.

use egui::{Area, Frame, Id, Key, Order, Pos2, Ui};

use crate::app::Action;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named};
use crate::authoring::insert::{self, InsertAt};
use crate::nodes;

pub struct Finder {
    at: Pos2,
    place: InsertAt,
    typed: String,
    chosen: usize,
    /// The click that opened it must not close it.
    is_new: bool,
}

impl Finder {
    pub fn new(at: Pos2, place: InsertAt) -> Self {
        Self { at, place, typed: String::new(), chosen: 0, is_new: true }
    }

    /// Gives whether it stays open.
    pub fn show(&mut self, ui: &Ui, actions: &mut Vec<Action>) -> bool {
        let is_wired = !matches!(self.place, InsertAt::At { from: None, .. } | InsertAt::Free);
        let typed = self.typed.to_lowercase();
        let mut kinds: Vec<_> = nodes::kinds()
            .filter(|kind| {
                (kind.takes_input() || !is_wired)
                    && (kind.title.to_lowercase().contains(&typed) || kind.help.to_lowercase().contains(&typed))
            })
            .collect();
        kinds.sort_by_key(|kind| !kind.title.to_lowercase().starts_with(&typed));
        let chosen_before = self.chosen;
        let is_entered = widgets::steer_list(ui, &mut self.chosen, kinds.len());
        let mut picked = kinds.get(self.chosen).filter(|_| is_entered);
        let area = Area::new(Id::new("finder"))
            .order(Order::Foreground)
            .fixed_pos(self.at)
            .constrain(true)
            .fade_in(false)
            .show(ui.ctx(), |ui| {
                Frame::popup(ui.style()).show(ui, |ui| {
                    ui.set_width(340.0);
                    let field = ui.add(widgets::text_field(&mut self.typed, "Type a node's name")).named("Find a node");
                    field.request_focus();
                    self.chosen *= usize::from(!field.changed());
                    ui.spacing_mut().item_spacing.y = 0.0;
                    egui::ScrollArea::vertical().max_height(6.5 * 42.0).min_scrolled_height(6.5 * 42.0).show(
                        ui,
                        |ui| {
                            for (place, kind) in kinds.iter().enumerate() {
                                let theme = Theme::of(ui);
                                let tile = |painter: &egui::Painter, rect| {
                                    widgets::paint_tile(painter, theme, rect, Some(kind))
                                };
                                let row = widgets::list_row(ui, kind.title, kind.help, place == self.chosen, tile);
                                if place == self.chosen && (self.chosen != chosen_before || field.changed()) {
                                    row.scroll_to_me(None);
                                }
                                picked = picked.or(row.clicked().then_some(kind));
                            }
                        },
                    );
                    if kinds.is_empty() {
                        widgets::muted(ui, "No node has that name");
                    }
                });
            });
        actions.extend(picked.map(|kind| Action::Add(insert::node(kind), self.place.clone())));
        let is_dismissed = !std::mem::take(&mut self.is_new) && area.response.clicked_elsewhere()
            || ui.input(|input| input.key_pressed(Key::Escape));
        picked.is_none() && !is_dismissed
    }
}
