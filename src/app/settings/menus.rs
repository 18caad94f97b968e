//! The buttons below a list of lines, and the menus from which a line is started.

use egui::{Popup, ScrollArea, Ui};

use super::Form;
use super::expression::Formula;
use super::lines::name_and_path;
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, icon};
use crate::authoring::insert;
use crate::nodes::{Lines, Menu};
use crate::value::{Fields, Type, quote_name, quote_path};

/// The label, the function, and which columns it suits.
type Measure = (&'static str, &'static str, fn(&Type) -> bool);

const MEASURES: [Measure; 8] = [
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
    pub(super) fn adders(&self, ui: &mut Ui, purpose: Lines, lines: &mut Vec<String>) {
        if let (Lines::Aggregates, Some(offered)) = (purpose, self.offered) {
            Popup::menu(&widgets::button(ui, icon::PLUS, "Aggregate")).show(|ui| self.measure_menu(ui, offered, lines));
        }
        if let (Lines::Declarations, Some(offered)) = (purpose, self.offered) {
            Popup::menu(&widgets::button(ui, icon::PLUS, "Column")).show(|ui| {
                lines.extend(column_menu(ui, offered, |branch| branch.path.len() == 1).map(|(path, ty)| {
                    format!("{} as {}", quote_path(&path), if ty == Type::Null { Type::String } else { ty })
                }));
            });
        }
        match (purpose, self.offered) {
            (Lines::Offered(menu), Some(offered)) => {
                _ = Popup::menu(&widgets::button(ui, icon::PLUS, menu.button))
                    .show(|ui| offers(ui, menu, offered, lines))
            }
            (Lines::Order(input), _) => self.add_sort_key(ui, input, lines),
            (Lines::Pairs, _) => self.add_pair(ui, lines),
            _ => {}
        }
        let label = match purpose {
            Lines::Declarations | Lines::Offered(_) => "Type one",
            Lines::Texts => "Value",
            _ => "Expression",
        };
        if widgets::button(ui, if label == "Type one" { icon::PENCIL_SIMPLE } else { icon::PLUS }, label)
            .on_hover_text("Add a line to type")
            .clicked()
        {
            Formula::focus_soon(ui, self.id().with(lines.len()));
            lines.push(String::new());
        }
    }

    fn measure_menu(&self, ui: &mut Ui, offered: &Fields, lines: &mut Vec<String>) {
        let keys = self.node.settings.get("group_by").and_then(|keys| keys.as_array()).into_iter().flatten();
        let keys: Vec<String> = keys.filter_map(|key| Some(name_and_path(key.as_str()?)?.0)).collect();
        let taken: Vec<String> =
            lines.iter().filter_map(|line| Some(name_and_path(line)?.0)).chain(keys.clone()).collect();
        let named = |wanted: &str, value: String| {
            format!(
                "{} = {value}",
                quote_name(&crate::diagnostics::messages::unused_name(wanted, |name| taken
                    .iter()
                    .any(|other| other == name)))
            )
        };
        if ui.button("Count of rows").clicked() {
            lines.push(named("rows", "count()".into()));
        }
        for (label, function, suits) in MEASURES {
            ui.menu_button(label, |ui| {
                let picked = column_menu(ui, offered, |branch| suits(branch.ty) && !branch.is_repeated);
                lines.extend(picked.map(|(path, _)| {
                    named(
                        &format!("{function}_{}", path[path.len() - 1].replace('.', "_")),
                        format!("{function}({})", quote_path(&path)),
                    )
                }));
            });
        }
        ui.separator();
        if ui.button("First of every other column").on_hover_text("One row for each key").clicked() {
            let tests: Vec<String> = keys.iter().map(|key| format!("name != {}", insert::text_literal(key))).collect();
            lines.push(format!(
                "each(match({}), $$ = first($$))",
                if tests.is_empty() { "true()".into() } else { tests.join(" && ") }
            ));
        }
    }
}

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
            picked = branches[visible]
                .iter()
                .filter(|branch| ui.button(branch.dotted()).clicked())
                .last()
                .map(|it| (it.path.clone(), it.ty.clone()));
        },
    );
    picked
}

fn offers(ui: &mut Ui, menu: &Menu, columns: &Fields, lines: &mut Vec<String>) {
    for (label, line) in menu.offers {
        if !line.contains('{') {
            lines.extend(ui.button(*label).clicked().then(|| (*line).to_owned()));
            continue;
        }
        ui.menu_button(*label, |ui| {
            let suits = |branch: &Branch| !branch.is_repeated && (line.contains("{column}") || branch.path.len() == 1);
            lines.extend(column_menu(ui, columns, suits).map(|(path, _)| filled_in(line, &path)));
        });
    }
}

/// A line that starts with a name such as `{sum_{name}}` keeps the outer braces only if it needs them.
fn filled_in(line: &str, path: &[String]) -> String {
    let (name, rest) = match line.strip_prefix('{').and_then(|line| line.split_once("{name}}")) {
        Some((prefix, rest)) => (quote_name(&format!("{prefix}{}", path.join("_"))).into_owned(), rest),
        None => (String::new(), line),
    };
    name + &rest.replace("{column}", &quote_path(path))
}
