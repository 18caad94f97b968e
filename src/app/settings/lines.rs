//! The editors of settings that are lists of lines. Pickers write the lines, and each line can then be edited.

use egui::{Align, Frame, Id, Layout, Popup, ScrollArea, Ui, vec2};

use super::Form;
use super::expression::Formula;
use crate::app::steps;
use crate::app::theme::Theme;
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, icon};
use crate::expr::parser;
use crate::expr::syntax::Line;
use crate::nodes::Lines;
use crate::value::print::Printer;
use crate::value::{Fields, Type, quote_name, quote_path};

const PICKER_HEIGHT: f32 = 11.5 * tree::ROW_HEIGHT;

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

/// The name that a line gives, and the path that it reads if it is no more than that.
pub fn name_and_path(line: &str) -> Option<(String, Option<Vec<String>>)> {
    let Line::Column { name, value, .. } = parser::line(line).ok()? else { return None };
    Some((name, value.as_path().map(|path| path.into_iter().map(str::to_owned).collect())))
}

/// A tree in a box.
pub fn picker(ui: &mut Ui, id: Id, columns: &Fields, row: impl FnMut(&mut Ui, &Branch)) {
    let frame =
        Frame::new().stroke((1.0, Theme::of(ui).border)).corner_radius(6).inner_margin(egui::Margin::symmetric(7, 3));
    frame.show(ui, |ui| tree::show(ui, id, columns, PICKER_HEIGHT, row));
}

impl Form<'_> {
    pub(super) fn list(&mut self, ui: &mut Ui, purpose: Lines) {
        let mut lines = self.lines();
        let before = lines.clone();
        match (purpose, self.offered) {
            (Lines::Mapping | Lines::Keys | Lines::Stringified | Lines::Parsed, Some(offered)) => {
                self.tick_columns(ui, purpose, offered, &mut lines)
            }
            (Lines::Declarations, _) | (_, Some(_)) => {}
            (_, None) => _ = widgets::hint(ui, "The input's columns will be listed here."),
        }
        if lines.is_empty() && purpose == Lines::Mapping && self.offered.is_some() {
            widgets::hint(ui, "With nothing ticked, every column is kept.");
        }
        let (mut removed, mut raised) = (None, None);
        // The pickers' changes show from the next frame, so that rows keep their ids within one.
        for (place, line) in before.iter().enumerate().filter(|_| lines == before).collect::<Vec<_>>() {
            if purpose == Lines::Parsed {
                self.parsed_fields(ui, place, &mut lines[place]);
            }
            ui.allocate_ui_with_layout(vec2(ui.available_width(), 26.0), Layout::right_to_left(Align::Min), |ui| {
                ui.spacing_mut().item_spacing.x = 0.0;
                removed =
                    removed.or(widgets::icon_button(ui, icon::X, &format!("Remove {line}")).clicked().then_some(place));
                let raise = ui.add_enabled_ui(place > 0, |ui| {
                    widgets::icon_button(ui, icon::ARROW_UP, &format!("Move up {line}"))
                });
                raised = raised.or(raise.inner.clicked().then_some(place));
                ui.vertical(|ui| self.line(ui, purpose, place, &mut lines[place]));
            });
        }
        removed.map(|place| lines.remove(place));
        raised.inspect(|place| lines.swap(place - 1, *place));
        ui.horizontal(|ui| self.adders(ui, purpose, &mut lines));
        if lines != before {
            self.set(lines);
        }
    }

    fn formula<'f>(&'f self, id: Id, name: String, hint: &'f str, text: &str) -> Formula<'f> {
        let problem = self.problems.iter().copied().find(|problem| problem.line.as_deref() == Some(text));
        let allows_aggregates = self.setting.editor == crate::nodes::Editor::Lines(Lines::Aggregates);
        Formula { id, name, hint, columns: self.offered, flow: self.scene.flow, allows_aggregates, problem }
    }

    fn line(&self, ui: &mut Ui, purpose: Lines, place: usize, line: &mut String) {
        let hint = match purpose {
            Lines::Declarations => "id as long",
            Lines::Aggregates => "total = sum(amount)",
            _ => "name = expression",
        };
        let has_focus = self
            .formula(self.id().with(place), format!("{} line {}", self.setting.label, place + 1), hint, line)
            .show(ui, line);
        if let Some(values) = name_and_path(line).filter(|_| has_focus).and_then(|(name, _)| self.first_values(&name)) {
            ui.add_space(-3.0);
            ui.add(
                egui::Label::new(egui::RichText::new(format!("= {values}")).small().color(Theme::of(ui).muted))
                    .truncate(),
            );
        }
    }

    fn first_values(&self, column: &str) -> Option<String> {
        let values = self.rows?.batches.first()?.column_by_name(column)?;
        let printer = Printer::new(values);
        let text = |row| printer.to_text(row).map_or("null".into(), |text| crate::words::one_line(&text, 24));
        Some((0..values.len().min(5)).map(text).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn condition(&mut self, ui: &mut Ui) {
        let mut text = self.stored_text();
        self.formula(self.id(), self.setting.label.into(), "qty > 0", &text).show(ui, &mut text);
        if text != self.stored_text() {
            self.set(text);
        }
    }

    fn tick_columns(&self, ui: &mut Ui, purpose: Lines, offered: &Fields, lines: &mut Vec<String>) {
        let given: Vec<_> = lines.iter().map(|line| name_and_path(line)).collect();
        let (verb, suits): (_, fn(&Branch) -> bool) = match purpose {
            Lines::Keys => ("Group by", |_| true),
            Lines::Stringified => ("Stringify", |branch| branch.ty.is_nested()),
            Lines::Parsed => ("Parse", |branch| *branch.ty == Type::String && !branch.is_repeated),
            _ => ("Keep", |_| true),
        };
        picker(ui, self.id().with("picker"), offered, |ui, branch| {
            let reads_it = |path: &Vec<String>| {
                *path == branch.path
                    || !offered.names().any(|name| name == path[0]) && path.join(".") == branch.dotted()
            };
            let place = given.iter().position(|line| matches!(line, Some((_, Some(path))) if reads_it(path)));
            if !suits(branch) && place.is_none() {
                ui.disable();
            }
            match (tree::tick(ui, branch, place.is_some(), verb), place, purpose) {
                (false, ..) => {}
                (true, Some(place), _) => _ = lines.remove(place),
                (true, None, Lines::Stringified | Lines::Parsed) => lines.push(steps::in_place(&branch.path)),
                (true, None, _) => lines
                    .push(steps::mapping_line(&branch.path, |name| given.iter().flatten().any(|it| it.0 == name)).1),
            }
        });
    }

    fn adders(&self, ui: &mut Ui, purpose: Lines, lines: &mut Vec<String>) {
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
        let label = if purpose == Lines::Declarations { "Line" } else { "Expression" };
        if widgets::button(ui, icon::PLUS, label).on_hover_text("Add a line to type").clicked() {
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
                quote_name(&crate::words::unused_name(wanted, |name| taken.iter().any(|other| other == name)))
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
            let tests: Vec<String> = keys.iter().map(|key| format!("name != {}", steps::text_literal(key))).collect();
            lines.push(format!(
                "each(match({}), $$ = first($$))",
                if tests.is_empty() { "true()".into() } else { tests.join(" && ") }
            ));
        }
    }
}

fn column_menu(ui: &mut Ui, columns: &Fields, suits: impl Fn(&Branch) -> bool) -> Option<(Vec<String>, Type)> {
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
