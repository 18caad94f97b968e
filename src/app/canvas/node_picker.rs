//! The popup that finds a kind of node by its name or its job, and adds it.

use egui::{Area, Frame, Id, Key, Order, Painter, Pos2, ScrollArea, Ui};

use crate::app::Action;
use crate::app::keyboard::Pane;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named};
use crate::authoring::insert::{self, InsertAt};
use crate::nodes::kinds::aggregate;
use crate::nodes::{self, Kind};

/// Half of a row is cut off, to show that the list scrolls.
const LIST_HEIGHT: f32 = 6.5 * widgets::LIST_ROW_HEIGHT;

const NEST_WORDS: [&str; 6] = ["nest", "nested", "hierarchy", "unflatten", "array", "object"];

#[derive(Clone, Copy)]
enum Entry {
    Kind(&'static Kind),
    /// The dialog that nests rows, which makes nodes of several kinds.
    Nest,
}

pub struct NodePicker {
    /// The popup's top left corner on the screen.
    corner: Pos2,
    insert_at: InsertAt,
    query: String,
    /// The index of the kind that Enter would add.
    highlighted: usize,
    /// Whether this is its first frame, in which the click that opened it must not close it.
    is_new: bool,
}

impl NodePicker {
    pub fn new(corner: Pos2, insert_at: InsertAt) -> Self {
        Self { corner, insert_at, query: String::new(), highlighted: 0, is_new: true }
    }

    /// Shows the picker for one frame, and returns it if it stays open.
    pub fn show(mut self, ui: &Ui, actions: &mut Vec<Action>) -> Option<Self> {
        let area = Area::new(Id::new("node picker")).order(Order::Foreground).fixed_pos(self.corner);
        let popup = area
            .constrain(true)
            .fade_in(false)
            .show(ui.ctx(), |ui| Frame::popup(ui.style()).show(ui, |ui| self.show_list(ui)).inner);
        if let Some(Entry::Nest) = popup.inner {
            actions.push(Action::NestAt(self.insert_at));
            return None;
        }
        if let Some(Entry::Kind(kind)) = popup.inner {
            actions.push(Action::Add(insert::node(kind), self.insert_at));
            if !ui.input(|input| input.pointer.any_click()) {
                actions.push(Action::Focus(Pane::Settings));
            }
            return None;
        }
        let is_clicked_away = !self.is_new && popup.response.clicked_elsewhere();
        if is_clicked_away || ui.input(|input| input.key_pressed(Key::Escape)) {
            return None;
        }
        self.is_new = false;
        Some(self)
    }

    /// Returns the entry that the user chose.
    fn show_list(&mut self, ui: &mut Ui) -> Option<Entry> {
        let entries = self.matching_entries();
        let highlighted_before = self.highlighted;
        let mut chosen = None;
        if widgets::steer_list(ui, &mut self.highlighted, entries.len()) {
            chosen = entries.get(self.highlighted).copied();
        }
        ui.set_width(340.0);
        let field =
            ui.add(widgets::text_field(&mut self.query, "A node's name, or what it should do")).named("Find a node");
        field.request_focus();
        if field.changed() {
            self.highlighted = 0;
        }
        let has_moved = self.highlighted != highlighted_before || field.changed();
        let theme = Theme::of(ui);
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().max_height(LIST_HEIGHT).min_scrolled_height(LIST_HEIGHT).show(ui, |ui| {
            for (index, &entry) in entries.iter().enumerate() {
                let is_highlighted = index == self.highlighted;
                let (kind, title, help) = match entry {
                    Entry::Kind(kind) => (kind, kind.title, kind.help),
                    Entry::Nest => (&aggregate::KIND, "Nest…", "Puts flat rows into arrays and objects"),
                };
                let paint_icon = |painter: &Painter, rect| widgets::paint_tile(painter, theme, rect, Some(kind));
                let row = widgets::list_row(ui, title, help, is_highlighted, paint_icon);
                if is_highlighted && has_moved {
                    row.scroll_to_me(None);
                }
                if row.clicked() {
                    chosen = Some(entry);
                }
            }
        });
        if entries.is_empty() {
            widgets::muted(ui, "No node matches");
        }
        chosen
    }

    /// The entries that can go in this place and match the query, best first.
    fn matching_entries(&self) -> Vec<Entry> {
        let gets_input = !matches!(self.insert_at, InsertAt::At { from: None, .. } | InsertAt::Free);
        // A source cannot follow the selected node, but can be added beside it.
        let needs_input = gets_input && !matches!(self.insert_at, InsertAt::After(_));
        let mut kinds: Vec<_> = nodes::kinds().filter(|kind| kind.takes_input() || !needs_input).collect();
        kinds.retain(|kind| kind.search_rank(&self.query).is_some());
        kinds.sort_by_cached_key(|kind| (kind.search_rank(&self.query), gets_input && !kind.takes_input()));
        let mut entries: Vec<Entry> = kinds.into_iter().map(Entry::Kind).collect();
        let query = self.query.trim().to_lowercase();
        let typed = query.split(' ').next().unwrap_or_default();
        if gets_input && NEST_WORDS.iter().any(|word| word.starts_with(typed)) {
            let is_named = !typed.is_empty() && NEST_WORDS[1].starts_with(typed);
            entries.insert(if is_named { 0 } else { entries.len() }, Entry::Nest);
        }
        entries
    }
}
