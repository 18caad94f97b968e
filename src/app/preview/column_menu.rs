//! The menu in a column's header, which offers the next steps that suit the column.

use egui::Ui;

use crate::app::widgets::{self, Named, icon};
use crate::authoring::insert;
use crate::flow::Node;
use crate::nodes::kinds::flatten;
use crate::nodes::kinds::parse::ParseFormat;
use crate::value::Type;

/// Shows the menu, and returns the node for the step that was chosen. `samples` are a few of the column's values.
pub fn show(ui: &mut Ui, name: &str, ty: &Type, samples: &[String]) -> Option<Node> {
    ui.set_width(190.0);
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
    if item(ui, icon::TRASH, "Drop this column") {
        chosen = Some(insert::drop_column(name));
    }
    ui.separator();
    let id = ui.id().with(name);
    let mut new_name: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let field = ui.add(widgets::text_field(&mut new_name, "Rename to…")).named("Rename to");
    if widgets::is_submitted(&field) && !new_name.is_empty() {
        chosen = Some(insert::rename(name, &std::mem::take(&mut new_name)));
    }
    ui.data_mut(|data| data.insert_temp(id, new_name));
    if chosen.is_some() {
        ui.close();
    }
    chosen
}

/// Shows a menu item, and returns whether it was clicked.
fn item(ui: &mut Ui, icon: &str, label: &str) -> bool {
    widgets::button(ui, icon, label).clicked()
}
