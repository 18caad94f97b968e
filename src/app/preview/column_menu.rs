//! The menu in a column's header, which offers the next steps that suit the selected columns.

use egui::Ui;

use crate::app::step_menu::StepMenu;
use crate::app::widgets::{self, icon};
use crate::authoring::insert;
use crate::authoring::nest::NestRequest;
use crate::diagnostics::messages;
use crate::flow::Node;
use crate::nodes::kinds::clean::{Action, Step};
use crate::nodes::kinds::flatten;
use crate::nodes::kinds::parse::ParseFormat;
use crate::value::{Fields, Type};

pub enum Choice {
    Node(Node),
    Step(Step),
    Nest(NestRequest),
    /// To type a new name in the header.
    Rename,
}

/// Shows the menu for the `selected` among `columns`. `samples` are a few values of the one whose menu this is.
pub fn show(ui: &mut Ui, selected: &[(&str, &Type)], columns: &Fields, samples: &[String]) -> Option<Choice> {
    ui.set_width(210.0);
    ui.spacing_mut().item_spacing.y = 1.0;
    let mut chosen = None;
    if let [(name, ty)] = selected {
        chosen = node_items(ui, name, ty, samples).map(Choice::Node);
    } else {
        widgets::caption(ui, &messages::counted(selected.len() as u64, "column"));
    }
    chosen = nest_items(ui, selected).map(Choice::Nest).or(chosen);
    ui.separator();
    let menu = StepMenu { selected, columns, samples };
    let mut step = menu.show(ui);
    ui.separator();
    if selected.len() == 1 && item(ui, icon::PENCIL_SIMPLE, "Rename this column") {
        chosen = Some(Choice::Rename);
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

/// Shows the entries that add a node of another kind than Clean, and returns the node that was chosen.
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
    if item(ui, icon::SIGMA, "Group by this") {
        chosen = Some(insert::group_by(name));
    }
    chosen
}

fn nest_items(ui: &mut Ui, selected: &[(&str, &Type)]) -> Option<NestRequest> {
    let names = || selected.iter().map(|(name, _)| (*name).to_owned()).collect();
    let mut chosen = None;
    if item(ui, icon::BRACKETS_CURLY, "Nest into an object…") {
        chosen = Some(NestRequest::Object(names()));
    }
    if item(ui, icon::BRACKETS_SQUARE, "Nest into an array…") {
        chosen = Some(NestRequest::Array(names()));
    }
    chosen
}

/// Shows a menu item, and returns whether it was clicked.
fn item(ui: &mut Ui, icon: &str, label: &str) -> bool {
    widgets::button(ui, icon, label).clicked()
}
