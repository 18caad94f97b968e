//! The buttons below a list of lines, and the menus from which a line is started.

use egui::{Popup, ScrollArea, Ui};

use super::Form;
use super::expression::ExprEditor;
use super::lines::name_and_path;
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, icon};
use crate::diagnostics::messages;
use crate::nodes::kinds::aggregate::AggregateConfig;
use crate::nodes::{LinePurpose, TemplateMenu};
use crate::value::{Fields, Type, quote_name, quote_path, quote_text};

/// An aggregate in the menu: its label, its function, and which types of column it suits.
type AggregateChoice = (&'static str, &'static str, fn(&Type) -> bool);

const AGGREGATES: [AggregateChoice; 8] = [
    ("Sum", "sum", Type::is_number),
    ("Average", "avg", Type::is_number),
    ("Smallest", "min", |ty| !ty.is_nested()),
    ("Largest", "max", |ty| !ty.is_nested()),
    ("Count of different values", "countDistinct", |_| true),
    ("First", "first", |_| true),
    ("Last", "last", |_| true),
    ("Collect into an array", "collect", |_| true),
];

impl Form<'_> {
    pub(super) fn adders(&self, ui: &mut Ui, purpose: LinePurpose, lines: &mut Vec<String>) {
        match (purpose, self.offered) {
            (LinePurpose::Aggregates, Some(offered)) => {
                Popup::menu(&widgets::button(ui, icon::PLUS, "Aggregate"))
                    .show(|ui| self.aggregate_menu(ui, offered, lines));
            }
            (LinePurpose::Declarations, Some(offered)) => {
                Popup::menu(&widgets::button(ui, icon::PLUS, "Column")).show(|ui| {
                    if let Some((path, ty)) = column_menu(ui, offered, |branch| branch.path.len() == 1) {
                        let ty = if ty == Type::Null { Type::String } else { ty };
                        lines.push(format!("{} as {ty}", quote_path(&path)));
                    }
                });
            }
            (LinePurpose::Offered(menu), Some(offered)) => {
                Popup::menu(&widgets::button(ui, icon::PLUS, menu.button))
                    .show(|ui| template_menu(ui, menu, offered, lines));
            }
            (LinePurpose::Order(input), _) => self.add_sort_key(ui, input, lines),
            (LinePurpose::Pairs, _) => self.add_pair(ui, lines),
            _ => {}
        }
        let (glyph, label) = match purpose {
            LinePurpose::Declarations | LinePurpose::Offered(_) => (icon::PENCIL_SIMPLE, "Type one"),
            LinePurpose::Texts => (icon::PLUS, "Value"),
            _ => (icon::PLUS, "Expression"),
        };
        if widgets::button(ui, glyph, label).on_hover_text("Add a line to type").clicked() {
            ExprEditor::focus_soon(ui, self.id().with(lines.len()));
            lines.push(String::new());
        }
    }

    fn aggregate_menu(&self, ui: &mut Ui, offered: &Fields, lines: &mut Vec<String>) {
        let group_by = AggregateConfig::GROUP_BY.get(self.node);
        let keys: Vec<String> = group_by.iter().filter_map(|line| Some(name_and_path(line)?.0)).collect();
        let taken: Vec<String> =
            lines.iter().filter_map(|line| Some(name_and_path(line)?.0)).chain(keys.clone()).collect();
        let named = |wanted: &str, value: String| {
            let name = messages::unused_name(wanted, |name| taken.iter().any(|other| other == name));
            format!("{} = {value}", quote_name(&name))
        };
        if ui.button("Count of rows").clicked() {
            lines.push(named("rows", "count()".into()));
        }
        for (label, function, suits) in AGGREGATES {
            ui.menu_button(label, |ui| {
                if let Some((path, _)) = column_menu(ui, offered, |branch| suits(branch.ty) && !branch.is_repeated) {
                    let name = format!("{function}_{}", path[path.len() - 1].replace('.', "_"));
                    lines.push(named(&name, format!("{function}({})", quote_path(&path))));
                }
            });
        }
        ui.separator();
        if ui.button("First of every other column").on_hover_text("One row for each key").clicked() {
            let tests: Vec<String> = keys.iter().map(|key| format!("name != {}", quote_text(key))).collect();
            lines.push(format!(
                "each(match({}), $$ = first($$))",
                if tests.is_empty() { "true()".into() } else { tests.join(" && ") }
            ));
        }
    }
}

/// Lists the columns and fields that suit. Returns the path and the type of the one that was clicked.
pub(super) fn column_menu(
    ui: &mut Ui,
    columns: &Fields,
    suits: impl Fn(&Branch) -> bool,
) -> Option<(Vec<String>, Type)> {
    let branches: Vec<Branch> = tree::branches(columns, &|_| true).into_iter().filter(suits).collect();
    if branches.is_empty() {
        widgets::muted(ui, "No column suits this");
    }
    let mut picked = None;
    ScrollArea::vertical().max_height(320.0).show_rows(
        ui,
        ui.spacing().interact_size.y,
        branches.len(),
        |ui, visible| {
            for branch in &branches[visible] {
                if ui.button(branch.dotted()).clicked() {
                    picked = Some((branch.path.clone(), branch.ty.clone()));
                }
            }
        },
    );
    picked
}

fn template_menu(ui: &mut Ui, menu: &TemplateMenu, columns: &Fields, lines: &mut Vec<String>) {
    for (label, line) in menu.templates {
        if !line.contains('{') {
            if ui.button(*label).clicked() {
                lines.push((*line).to_owned());
            }
            continue;
        }
        ui.menu_button(*label, |ui| {
            let suits = |branch: &Branch| !branch.is_repeated && (line.contains("{column}") || branch.path.len() == 1);
            lines.extend(column_menu(ui, columns, suits).map(|(path, _)| filled_in(line, &path)));
        });
    }
}

/// Fills a template in for a column. A name such as `{sum_{name}}` keeps its outer braces only if it needs them.
fn filled_in(line: &str, path: &[String]) -> String {
    let (name, rest) = match line.strip_prefix('{').and_then(|line| line.split_once("{name}}")) {
        Some((prefix, rest)) => (quote_name(&format!("{prefix}{}", path.join("_"))).into_owned(), rest),
        None => (String::new(), line),
    };
    name + &rest.replace("{column}", &quote_path(path))
}
