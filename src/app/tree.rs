//! Shows columns and the fields inside them as a tree.
//!
//! The schema is walked only when it, the filter or the expanded rows change, and only the rows in view are laid out.

use std::collections::HashSet;
use std::sync::Arc;

use egui::{Align, Align2, Id, Layout, ScrollArea, Sense, Ui, UiBuilder, vec2};

use super::memo::memoised;
use super::theme::{self, Theme};
use super::widgets::{self, Named, icon};
use crate::diagnostics::messages;
use crate::value::{Fields, Type};

pub const ROW_HEIGHT: f32 = 24.0;
/// How many levels are visible at first.
const VISIBLE_LEVELS: usize = 3;
/// A tree with more rows than this gets a filter field.
const MAX_ROWS_WITHOUT_FILTER: usize = 30;

/// A column, or a field at any depth inside one.
#[derive(Clone)]
pub struct Branch<'a> {
    pub path: Vec<String>,
    pub ty: &'a Type,
    /// The index of each name of the path among its siblings.
    pub indices: Vec<usize>,
    /// Whether it lies inside an array.
    pub is_repeated: bool,
}

impl<'a> Branch<'a> {
    fn new(parent: Option<&Self>, index: usize, name: &str, ty: &'a Type) -> Self {
        let Some(parent) = parent else {
            return Self { path: vec![name.to_owned()], ty, indices: vec![index], is_repeated: false };
        };
        let mut branch = parent.clone();
        branch.path.push(name.to_owned());
        branch.indices.push(index);
        branch.is_repeated |= matches!(parent.ty, Type::Array(_));
        branch.ty = ty;
        branch
    }

    fn at(columns: &'a Fields, indices: &[usize]) -> Option<Self> {
        let mut branch: Option<Self> = None;
        for &index in indices {
            let siblings = match &branch {
                Some(parent) => parent.children()?,
                None => columns,
            };
            let (name, ty) = siblings.get_index(index)?;
            branch = Some(Self::new(branch.as_ref(), index, name, ty));
        }
        branch
    }

    pub fn dotted(&self) -> String {
        self.path.join(".")
    }

    fn children(&self) -> Option<&'a Fields> {
        match self.ty.innermost() {
            Type::Struct(fields) if !fields.is_empty() => Some(fields),
            _ => None,
        }
    }
}

/// Lists the branches depth first, leaving out the children of those that are not expanded.
pub fn branches<'a>(columns: &'a Fields, is_expanded: &dyn Fn(&Branch) -> bool) -> Vec<Branch<'a>> {
    fn visit<'a>(
        fields: &'a Fields,
        parent: Option<&Branch<'a>>,
        is_expanded: &dyn Fn(&Branch) -> bool,
        list: &mut Vec<Branch<'a>>,
    ) {
        for (index, (name, ty)) in fields.iter().enumerate() {
            let branch = Branch::new(parent, index, name, ty);
            match branch.children() {
                Some(children) if is_expanded(&branch) => {
                    list.push(branch.clone());
                    visit(children, Some(&branch), is_expanded, list);
                }
                _ => list.push(branch),
            }
        }
    }
    let mut list = Vec::new();
    visit(columns, None, is_expanded, &mut list);
    list
}

/// What the user has done to a tree. It is kept in egui's memory.
#[derive(Clone, Default, PartialEq)]
struct TreeState {
    /// The paths that are expanded although they start collapsed, or the other way round.
    toggled: HashSet<Vec<String>>,
    filter: String,
}

struct TreeRows {
    /// The [`Branch::indices`] of each row.
    indices: Vec<Vec<usize>>,
    has_nesting: bool,
}

impl TreeState {
    fn is_expanded(&self, branch: &Branch) -> bool {
        let starts_expanded = branch.path.len() < VISIBLE_LEVELS;
        !self.filter.is_empty() || starts_expanded != self.toggled.contains(&branch.path)
    }

    /// With a filter, the rows are the branches that match it and their ancestors.
    fn rows(&self, columns: &Fields) -> TreeRows {
        let mut rows = branches(columns, &|branch| self.is_expanded(branch));
        if !self.filter.is_empty() {
            let filter = self.filter.to_lowercase();
            let mut kept = HashSet::new();
            for branch in rows.iter().filter(|branch| branch.dotted().to_lowercase().contains(&filter)) {
                kept.extend((1..=branch.indices.len()).map(|depth| branch.indices[..depth].to_vec()));
            }
            rows.retain(|branch| kept.contains(&branch.indices));
        }
        let has_nesting = rows.iter().any(|branch| branch.children().is_some());
        TreeRows { indices: rows.into_iter().map(|branch| branch.indices).collect(), has_nesting }
    }
}

/// Shows the tree. `show_row` fills in each row after its indentation and its expander.
pub fn show(ui: &mut Ui, id: Id, columns: &Fields, max_height: f32, mut show_row: impl FnMut(&mut Ui, &Branch)) {
    let mut state: TreeState = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let rows = memoised(ui, id, (columns.clone(), state.clone()), || Arc::new(state.rows(columns)));
    let row_count = rows.indices.len();
    if row_count > MAX_ROWS_WITHOUT_FILTER || !state.filter.is_empty() {
        let field = ui.add(widgets::text_field(&mut state.filter, "Find a field")).named("Find a field");
        if field.changed() {
            ui.ctx().request_repaint();
        }
    }
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let scroll = ScrollArea::vertical().id_salt(id).max_height(max_height).auto_shrink([false, true]);
        let scroll = scroll.min_scrolled_height((row_count as f32 * ROW_HEIGHT).min(max_height).min(240.0));
        scroll.show_rows(ui, ROW_HEIGHT, row_count, |ui, visible| {
            for branch in rows.indices[visible].iter().filter_map(|indices| Branch::at(columns, indices)) {
                let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
                let layout = Layout::left_to_right(Align::Center);
                let mut ui = ui.new_child(UiBuilder::new().id_salt(&branch.indices).max_rect(rect).layout(layout));
                ui.spacing_mut().item_spacing.x = 4.0;
                ui.add_space(12.0 * (branch.path.len() - 1).min(10) as f32);
                if rows.has_nesting {
                    show_expander(&mut ui, &branch, &mut state);
                }
                show_row(&mut ui, &branch);
            }
        });
    });
    ui.data_mut(|data| data.insert_temp(id, state));
}

/// Shows the arrow that expands or collapses a branch, or leaves room for one if the branch has no children.
fn show_expander(ui: &mut Ui, branch: &Branch, state: &mut TreeState) {
    let size = vec2(12.0, ROW_HEIGHT);
    if branch.children().is_none() {
        ui.allocate_exact_size(size, Sense::hover());
        return;
    }
    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
    let (arrow, verb) =
        if state.is_expanded(branch) { (icon::CARET_DOWN, "Collapse") } else { (icon::CARET_RIGHT, "Expand") };
    ui.painter().text(rect.center(), Align2::CENTER_CENTER, arrow, theme::icons(12.0), Theme::of(ui).muted);
    if widgets::as_button(response, format!("{verb} {}", branch.dotted())).clicked() {
        let was_toggled = state.toggled.remove(&branch.path);
        if !was_toggled {
            state.toggled.insert(branch.path.clone());
        }
    }
}

/// Shows a branch's checkbox, name and type, and returns whether it was clicked. `verb` starts its accessible name.
pub fn tick(ui: &mut Ui, branch: &Branch, mut is_ticked: bool, verb: &str) -> bool {
    let label = messages::one_line(&branch.path[branch.path.len() - 1], 28);
    let checkbox = widgets::checkbox(ui, &mut is_ticked, &label).named(format!("{verb} {}", branch.dotted()));
    type_label(ui, branch.ty);
    checkbox.clicked()
}

pub fn type_label(ui: &mut Ui, ty: &Type) {
    ui.label(egui::RichText::new(ty.brief()).small().color(Theme::of(ui).ty(ty)));
}
