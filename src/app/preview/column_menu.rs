//! The menu in a column's header, which offers the next steps that suit the selected columns.
//!
//! Its sections are the view, the steps that clean values, the nodes that reshape the table, and the column itself.

use egui::Ui;

use super::forms::{FilterForm, Form, GroupForm, PivotForm};
use crate::app::step_menu::{StepMenu, submenu};
use crate::app::widgets::{self, icon};
use crate::authoring::nest::NestRequest;
use crate::authoring::view_filter::has_comparable_values;
use crate::authoring::view_steps::ViewSteps;
use crate::authoring::{insert, reshape};
use crate::diagnostics::messages;
use crate::flow::Node;
use crate::nodes::kinds::clean::{Action, Step};
use crate::nodes::kinds::flatten;
use crate::nodes::kinds::parse::ParseFormat;
use crate::value::{Fields, Type};

pub enum Choice {
    Node(Node),
    /// A node that takes over all the consumers of the rows.
    InlineNode(Node),
    Step(Step),
    Nest(NestRequest),
    /// To sort and filter the grid like this.
    View(ViewSteps),
    Form(Box<Form>),
    Profile,
    /// To type a new name in the header.
    Rename,
}

/// The column whose menu it is.
pub struct Clicked<'a> {
    pub name: &'a str,
    pub ty: &'a Type,
    /// A few of its values.
    pub samples: &'a [String],
}

/// Shows the menu for the `selected` among `columns`, in a grid that is sorted and filtered by `view`.
pub fn show(
    ui: &mut Ui,
    clicked: &Clicked,
    selected: &[(&str, &Type)],
    columns: &Fields,
    view: &ViewSteps,
) -> Option<Choice> {
    let samples = clicked.samples;
    ui.set_width(210.0);
    ui.spacing_mut().item_spacing.y = 0.0;
    ui.spacing_mut().button_padding.y = 3.0;
    ui.spacing_mut().interact_size.y = 22.0;
    if selected.len() > 1 {
        widgets::caption(ui, &messages::counted(selected.len() as u64, "column"));
        ui.add_space(3.0);
    }
    let mut chosen = sort_items(ui, selected, view).map(Choice::View);
    if selected.len() == 1 && item(ui, icon::FUNNEL, "Filter…") {
        chosen = Some(form(Form::Filter(FilterForm::of_column(view, clicked.name, clicked.ty))));
    }
    if matches!(selected, [(_, Type::String)]) && item(ui, icon::LIST_CHECKS, "Values and similar spellings") {
        chosen = Some(Choice::Profile);
    }
    ui.separator();
    let menu = StepMenu { selected, columns, samples };
    let mut step = menu.show(ui);
    ui.separator();
    if let [(name, ty)] = selected {
        chosen = node_items(ui, name, ty, samples).map(Choice::Node).or(chosen);
    }
    chosen = reshape_items(ui, clicked, selected, columns).or(chosen);
    chosen = nest_items(ui, selected).map(Choice::Nest).or(chosen);
    ui.separator();
    if selected.len() == 1 && item(ui, icon::PENCIL_SIMPLE, "Rename this column") {
        chosen = Some(Choice::Rename);
    }
    if selected.len() > 1 && item(ui, icon::PENCIL_SIMPLE, "Rename these columns…") {
        let names = selected.iter().map(|(name, _)| ((*name).to_owned(), (*name).to_owned())).collect();
        step = Some(Step { action: Action::Rename { names }, columns: vec![], off: false });
    }
    step = menu.item(ui, icon::ARROW_LINE_LEFT, "Move to the front", Action::Reorder).or(step);
    let drop = if selected.len() == 1 { "Drop this column" } else { "Drop these columns" };
    step = menu.item(ui, icon::TRASH, drop, Action::Drop).or(step);
    let chosen = step.map(Choice::Step).or(chosen);
    if chosen.is_some() {
        ui.close();
    }
    chosen
}

fn form(form: Form) -> Choice {
    Choice::Form(Box::new(form))
}

/// Shows the entries that sort by the selected columns from left to right, and returns the view that was chosen.
fn sort_items(ui: &mut Ui, selected: &[(&str, &Type)], view: &ViewSteps) -> Option<ViewSteps> {
    if !selected.iter().all(|(_, ty)| has_comparable_values(ty)) {
        return None;
    }
    let then_sorted = |mut view: ViewSteps, descending| {
        for (name, _) in selected {
            view.then_sort_by(name, descending);
        }
        view
    };
    let unsorted = || ViewSteps { order: vec![], ..view.clone() };
    let mut chosen = None;
    if item(ui, icon::ARROW_UP, "Sort ascending") {
        chosen = Some(then_sorted(unsorted(), false));
    }
    if item(ui, icon::ARROW_DOWN, "Sort descending") {
        chosen = Some(then_sorted(unsorted(), true));
    }
    let is_selected = |column: &str| selected.iter().any(|(name, _)| *name == column);
    if view.order.first().is_some_and(|key| !is_selected(&key.column)) {
        let directions = vec![("Ascending", false), ("Descending", true)];
        if let Some(descending) = submenu(ui, icon::ARROWS_DOWN_UP, "Then sort", directions) {
            chosen = Some(then_sorted(view.clone(), descending));
        }
    }
    chosen
}

/// Shows the entries that group, pivot and unpivot.
fn reshape_items(ui: &mut Ui, clicked: &Clicked, selected: &[(&str, &Type)], columns: &Fields) -> Option<Choice> {
    let names: Vec<String> = selected.iter().map(|(name, _)| (*name).to_owned()).collect();
    let mut chosen = None;
    if item(ui, icon::SIGMA, "Group by…") {
        chosen = Some(form(Form::Group(GroupForm::new(names.clone()))));
    }
    let mut entries = Vec::new();
    if selected.len() <= 2
        && has_comparable_values(clicked.ty)
        && let Some(pivot) = PivotForm::new(clicked.name, selected, columns)
    {
        entries.push(("Pivot this column…", form(Form::Pivot(pivot))));
    }
    let others: Vec<String> = columns.names().map(str::to_owned).filter(|name| !names.contains(name)).collect();
    let these = if selected.len() == 1 { "Unpivot this column" } else { "Unpivot these columns" };
    entries.push((these, Choice::InlineNode(reshape::unpivot(&others))));
    if !others.is_empty() {
        entries.push(("Unpivot the others", Choice::InlineNode(reshape::unpivot(&names))));
    }
    submenu(ui, icon::ARROW_BEND_UP_RIGHT, "Pivot or unpivot", entries).or(chosen)
}

/// Shows the entries that take a nested or encoded value apart, and returns the node that was chosen.
fn node_items(ui: &mut Ui, name: &str, ty: &Type, samples: &[String]) -> Option<Node> {
    let path = [name.to_owned()];
    let mut chosen = None;
    if matches!(ty, Type::Array(_) | Type::Map(_)) && item(ui, icon::TREE_STRUCTURE, "Flatten into rows") {
        chosen = Some(insert::flatten(&path, ty));
    }
    if matches!(ty, Type::Struct(_)) && item(ui, icon::TREE_STRUCTURE, "Spread structs into columns") {
        chosen = Some(insert::node(&flatten::KIND));
    }
    if *ty == Type::String && item(ui, icon::BRACKETS_CURLY, "Parse this text") {
        chosen = Some(insert::parse(&path, insert::format_of_texts(samples).unwrap_or(ParseFormat::Delimited)));
    }
    if ty.is_nested() && item(ui, icon::QUOTES, "Turn into text") {
        chosen = Some(insert::stringify(&path));
    }
    chosen
}

fn nest_items(ui: &mut Ui, selected: &[(&str, &Type)]) -> Option<NestRequest> {
    let names = || selected.iter().map(|(name, _)| (*name).to_owned()).collect();
    let entries =
        vec![("Into an array…", NestRequest::Array(names())), ("Into an object…", NestRequest::Object(names()))];
    submenu(ui, icon::BRACKETS_CURLY, "Nest", entries)
}

/// Shows a menu item, and returns whether it was clicked.
fn item(ui: &mut Ui, icon: &str, label: &str) -> bool {
    widgets::button(ui, icon, label).clicked()
}
