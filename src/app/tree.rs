//! Columns and the fields inside them, as a tree that lays out only the rows in view.

use std::collections::HashSet;
use std::sync::Arc;

use egui::{Align, Align2, Id, Layout, ScrollArea, Sense, Ui, UiBuilder, vec2};

use super::theme::{self, Theme};
use super::widgets::{self, Named, icon};
use crate::value::{Fields, Type};

pub const ROW_HEIGHT: f32 = 24.0;
/// Deeper levels start closed.
const OPEN_LEVELS: usize = 3;

pub struct Branch<'a> {
    pub path: Vec<String>,
    pub ty: &'a Type,
    /// Each name's place among its siblings.
    pub places: Vec<usize>,
    /// It lies inside an array.
    pub is_repeated: bool,
}

impl Branch<'_> {
    pub fn dotted(&self) -> String {
        self.path.join(".")
    }

    fn fields(&self) -> Option<&Fields> {
        if let Type::Struct(fields) = self.ty.innermost() {
            Some(fields).filter(|fields| !fields.is_empty())
        } else {
            None
        }
    }
}

/// Every path in the columns, each before those inside it.
pub fn branches<'a>(columns: &'a Fields, enters: &dyn Fn(&Branch) -> bool) -> Vec<Branch<'a>> {
    fn gather<'a>(
        fields: &'a Fields,
        parent: Option<&Branch>,
        enters: &dyn Fn(&Branch) -> bool,
        all: &mut Vec<Branch<'a>>,
    ) {
        for (place, (name, ty)) in fields.iter().enumerate() {
            let make = || Branch {
                path: parent.iter().flat_map(|it| it.path.clone()).chain([name.to_owned()]).collect(),
                places: parent.iter().flat_map(|it| it.places.clone()).chain([place]).collect(),
                is_repeated: parent.is_some_and(|it| it.is_repeated || matches!(it.ty, Type::Array(_))),
                ty,
            };
            all.push(make());
            if let (Type::Struct(inner), true) = (ty.innermost(), enters(&all[all.len() - 1])) {
                gather(inner, Some(&make()), enters, all);
            }
        }
    }
    let mut all = Vec::new();
    gather(columns, None, enters, &mut all);
    all
}

/// `row` fills in each row after its indentation and its arrow.
pub fn show(ui: &mut Ui, id: Id, columns: &Fields, max_height: f32, mut row: impl FnMut(&mut Ui, &Branch)) {
    const WORTH_A_FILTER: usize = 30;
    let toggled: Arc<HashSet<Vec<String>>> = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let is_open = |branch: &Branch| (branch.path.len() < OPEN_LEVELS) != toggled.contains(&branch.path);
    let mut shown = branches(columns, &is_open);
    let mut filter: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    if shown.len() > WORTH_A_FILTER || !filter.is_empty() {
        ui.add(widgets::text_field(&mut filter, "Find a field")).named("Find a field");
        ui.data_mut(|data| data.insert_temp(id, filter.clone()));
    }
    if !filter.is_empty() {
        let wanted = filter.to_lowercase();
        shown = branches(columns, &|_| true);
        let found: HashSet<Vec<usize>> =
            (shown.iter().filter(|branch| branch.dotted().to_lowercase().contains(&wanted)))
                .flat_map(|branch| (1..=branch.places.len()).map(|length| branch.places[..length].to_vec()))
                .collect();
        shown.retain(|branch| found.contains(&branch.places));
    }
    let has_nesting = shown.iter().any(|branch| branch.fields().is_some());
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let scroll = ScrollArea::vertical().id_salt(id).max_height(max_height).auto_shrink([false, true]);
        let scroll = scroll.min_scrolled_height((shown.len() as f32 * ROW_HEIGHT).min(max_height).min(240.0));
        scroll.show_rows(ui, ROW_HEIGHT, shown.len(), |ui, visible| {
            for branch in &shown[visible] {
                let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
                let mut ui = ui.new_child(
                    UiBuilder::new()
                        .id_salt(&branch.places)
                        .max_rect(rect)
                        .layout(Layout::left_to_right(Align::Center)),
                );
                ui.spacing_mut().item_spacing.x = 4.0;
                ui.add_space(12.0 * (branch.path.len() - 1).min(10) as f32);
                if has_nesting && arrow(&mut ui, branch, is_open(branch) || !filter.is_empty()) {
                    let flipped = &*toggled ^ &HashSet::from([branch.path.clone()]);
                    ui.data_mut(|data| data.insert_temp(id, Arc::new(flipped)));
                }
                row(&mut ui, branch);
            }
        });
    });
}

fn arrow(ui: &mut Ui, branch: &Branch, is_open: bool) -> bool {
    let sense = if branch.fields().is_some() { Sense::click() } else { Sense::hover() };
    let (rect, response) = ui.allocate_exact_size(vec2(12.0, ROW_HEIGHT), sense);
    if branch.fields().is_none() {
        return false;
    }
    let (glyph, verb) = if is_open { (icon::CARET_DOWN, "Close") } else { (icon::CARET_RIGHT, "Open") };
    ui.painter().text(rect.center(), Align2::CENTER_CENTER, glyph, theme::icons(12.0), Theme::of(ui).muted);
    widgets::as_button(response, format!("{verb} {}", branch.dotted())).clicked()
}

/// A row's box, name and type. Gives whether it was clicked.
pub fn tick(ui: &mut Ui, branch: &Branch, mut is_ticked: bool, verb: &str) -> bool {
    let label = crate::diagnostics::messages::one_line(&branch.path[branch.path.len() - 1], 28);
    let was_clicked =
        widgets::checkbox(ui, &mut is_ticked, &label).named(format!("{verb} {}", branch.dotted())).clicked();
    type_label(ui, branch.ty);
    was_clicked
}

pub fn type_label(ui: &mut Ui, ty: &Type) {
    ui.label(egui::RichText::new(ty.brief()).small().color(Theme::of(ui).ty(ty)));
}
