//! The controls of the open step. Except in a formula, every name and value in them is taken literally.

use egui::{Align, ComboBox, DragValue, Label, Layout, Popup, ScrollArea, Ui, vec2};

use super::input::StepLookups;
use super::types;
use crate::app::step_menu;
use crate::app::value_list;
use crate::app::widgets::{self, Named, icon};
use crate::nodes::Choice;
use crate::nodes::kinds::clean::{Action, Case, CellValue, DatePart, OnMisfit, Step, Test, TextPart};

const LABEL_WIDTH: f32 = 74.0;
const ROW_HEIGHT: f32 = 26.0;

pub struct StepEditor<'a> {
    pub lookups: &'a mut StepLookups,
}

impl StepEditor<'_> {
    pub fn show(&mut self, ui: &mut Ui, step: &mut Step) {
        ui.spacing_mut().item_spacing.y = 4.0;
        if step.action.takes_columns() {
            let hint = if step.action.needs_columns() { "Choose…" } else { "All" };
            self.column_picker(ui, &step.action, &mut step.columns, hint);
        }
        match &mut step.action {
            Action::Trim
            | Action::LowerCase
            | Action::UpperCase
            | Action::TitleCase
            | Action::FillDown
            | Action::FillUp
            | Action::RemoveDuplicates
            | Action::RemoveEmptyRows
            | Action::Reorder
            | Action::Drop
            | Action::Unreadable { .. } => {}
            Action::ReplaceValues { values } => self.replacements(ui, &step.columns, values),
            Action::ReplaceText { find, with } => {
                self.first_text_row(ui, "Find", find);
                text_row(ui, "Replace by", with, "Nothing");
            }
            Action::FillEmpty { with } => self.first_text_row(ui, "Fill with", with),
            Action::Split { at, into } => {
                separator_row(ui, at);
                part_names(ui, into);
            }
            Action::Merge { separator, into } => {
                separator_row(ui, separator);
                text_row(ui, "New name", into, "");
            }
            Action::Extract { part, into } => {
                text_part(ui, part);
                text_row(ui, "New name", into, "Replace the column");
            }
            Action::KeepValues { values } | Action::DropValues { values } => {
                self.lookups.tick_values(ui, &step.columns, values, true);
            }
            Action::Round { decimals } => {
                labelled(ui, "Decimals", |ui| ui.add(DragValue::new(decimals).speed(0.05)).named("Decimals"));
            }
            Action::DatePart { part, into } => {
                labelled(ui, "Part", |ui| choice(ui, "Part", part, DatePart::CHOICES));
                text_row(ui, "New name", into, "Named after the column");
            }
            Action::Conditional { cases, otherwise, into } => {
                conditions(ui, cases);
                labelled(ui, "Otherwise", |ui| cell_field(ui, "Otherwise", otherwise));
                text_row(ui, "New name", into, "");
            }
            Action::Formula { expression, into, .. } => {
                let field = egui::TextEdit::multiline(expression).code_editor().lock_focus(false).desired_rows(2);
                ui.add(field.margin(egui::Margin::symmetric(7, 5)).desired_width(f32::INFINITY)).named("Expression");
                text_row(ui, "New name", into, "");
            }
            Action::ChangeType { to, or_plain, on_error } => {
                self.type_proposals(ui, &step.columns, to, or_plain);
                text_row(ui, "Type", to, "Or one like date 'd MMM yy'");
                if to.contains('\'') {
                    let label = "Also read plain values";
                    widgets::checkbox(ui, or_plain, label)
                        .on_hover_text("Such as 1234.5 and 2024-12-31, beside those that fit the pattern");
                }
                labelled(ui, "On a misfit", |ui| choice(ui, "On a misfit", on_error, OnMisfit::CHOICES));
            }
            Action::Rename { names } => self.new_names(ui, names),
        }
    }

    /// The field that a step is waiting for. It has the focus when the step is opened without it.
    fn first_text_row(&mut self, ui: &mut Ui, label: &str, text: &mut String) {
        let field = labelled(ui, label, |ui| ui.add(widgets::text_field(text, "")).named(label));
        if !std::mem::replace(&mut self.lookups.has_offered_focus, true) && text.is_empty() {
            field.request_focus();
        }
    }

    /// A button that names the chosen columns, and opens a list in which they are ticked.
    fn column_picker(&self, ui: &mut Ui, action: &Action, chosen: &mut Vec<String>, hint: &str) {
        let text = if chosen.is_empty() { hint.to_owned() } else { chosen.join(", ") };
        let button = labelled(ui, "Columns", |ui| {
            let arrow = egui::RichText::new(icon::CARET_DOWN).font(crate::app::theme::icons(14.0));
            let size = vec2(ui.available_width(), ROW_HEIGHT);
            ui.add(egui::Button::new(text).right_text(arrow).truncate().min_size(size)).named("Choose the columns")
        });
        Popup::menu(&button).close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
            ui.set_min_width(button.rect.width() - 12.0);
            let columns = self.lookups.columns().cloned().unwrap_or_default();
            // A chosen column that the input has lost is listed too, so that it can be unticked.
            let mut names: Vec<String> = chosen.iter().filter(|name| columns.get(name).is_none()).cloned().collect();
            for (name, ty) in columns.iter() {
                if step_menu::suits(action, ty) || chosen.iter().any(|other| other == name) {
                    names.push(name.to_owned());
                }
            }
            if names.is_empty() {
                widgets::hint(ui, "No column suits this step.");
            }
            ScrollArea::vertical().max_height(300.0).show(ui, |ui| {
                for name in names {
                    let mut is_ticked = chosen.contains(&name);
                    if widgets::checkbox(ui, &mut is_ticked, &name).named(format!("Use {name}")).changed() {
                        chosen.retain(|other| *other != name);
                        if is_ticked {
                            chosen.push(name);
                        }
                    }
                }
            });
        });
    }

    fn replacements(&mut self, ui: &mut Ui, columns: &[String], values: &mut Vec<(String, CellValue)>) {
        let mut ticked: Vec<CellValue> = values.iter().map(|(old, _)| Some(old.clone())).collect();
        self.lookups.tick_values(ui, columns, &mut ticked, false);
        follow_ticks(values, ticked.into_iter().flatten().collect(), |old| Some(old.to_owned()));
        for (old, new) in values {
            let old = value_list::display_text(Some(old));
            labelled(ui, &old, |ui| cell_field(ui, &format!("Replace {old} with"), new));
        }
    }

    fn new_names(&self, ui: &mut Ui, names: &mut Vec<(String, String)>) {
        let mut ticked: Vec<String> = names.iter().map(|(old, _)| old.clone()).collect();
        self.column_picker(ui, &Action::Rename { names: vec![] }, &mut ticked, "Choose…");
        follow_ticks(names, ticked, str::to_owned);
        for (old, new) in names {
            labelled(ui, old, |ui| ui.add(widgets::text_field(new, "")).named(format!("Rename {old} to")));
        }
    }

    fn type_proposals(&mut self, ui: &mut Ui, columns: &[String], to: &mut String, or_plain: &mut bool) {
        if columns.is_empty() {
            return;
        }
        match self.lookups.type_fits(ui.ctx(), columns) {
            Some(Ok(fits)) => types::show(ui, fits, to, or_plain),
            Some(Err(error)) => widgets::problem(ui, error),
            None => {}
        }
        if self.lookups.is_working() {
            ui.horizontal(|ui| {
                widgets::spinner(ui, 14.0);
                widgets::hint(ui, "Trying each type on all the values");
            });
        }
    }
}

/// Gives `pairs` one entry for each ticked key. A new entry maps its key to itself, and so changes nothing yet.
fn follow_ticks<T>(pairs: &mut Vec<(String, T)>, ticked: Vec<String>, unchanged: impl Fn(&str) -> T) {
    pairs.retain(|(key, _)| ticked.contains(key));
    for key in ticked {
        if pairs.iter().all(|(other, _)| *other != key) {
            let value = unchanged(&key);
            pairs.push((key, value));
        }
    }
}

/// Shows a row with a label at its left.
fn labelled<R>(ui: &mut Ui, label: &str, show_control: impl FnOnce(&mut Ui) -> R) -> R {
    let layout = Layout::left_to_right(Align::Center);
    // The row's id does not depend on what is above it, so a field keeps the focus when a list above it loads.
    let builder = egui::UiBuilder::new().id(ui.id().with(label));
    let row = ui.scope_builder(builder, |ui| {
        let row = ui.allocate_ui_with_layout(vec2(ui.available_width(), ROW_HEIGHT), layout, |ui| {
            ui.allocate_ui_with_layout(vec2(LABEL_WIDTH, ROW_HEIGHT), layout, |ui| {
                ui.set_min_width(LABEL_WIDTH);
                let text = egui::RichText::new(label).color(crate::app::theme::Theme::of(ui).muted);
                ui.add(Label::new(text).truncate());
            });
            show_control(ui)
        });
        row.inner
    });
    row.inner
}

fn text_row(ui: &mut Ui, label: &str, text: &mut String, hint: &str) {
    labelled(ui, label, |ui| ui.add(widgets::text_field(text, hint)).named(label));
}

/// A field for a value. Emptying it makes the value null.
fn cell_field(ui: &mut Ui, name: &str, cell: &mut CellValue) {
    let hint = if cell.is_none() { "null" } else { "Empty text" };
    let mut text = cell.clone().unwrap_or_default();
    if ui.add(widgets::text_field(&mut text, hint)).named(name).changed() {
        *cell = if text.is_empty() { None } else { Some(text) };
    }
}

/// A drop-down list of `labels`. Returns the index of the one that is selected afterwards.
fn drop_down(ui: &mut Ui, name: &str, mut selected: usize, labels: &[&str]) -> usize {
    let combo = ComboBox::from_id_salt(name).width(ui.available_width()).height(320.0).truncate().icon(widgets::caret);
    let combo = combo.selected_text(labels[selected]).show_ui(ui, |ui| {
        for (index, label) in labels.iter().enumerate() {
            ui.selectable_value(&mut selected, index, *label);
        }
    });
    combo.response.named(format!("Choose: {name}"));
    selected
}

fn choice<T: Choice + Copy + PartialEq>(ui: &mut Ui, name: &str, value: &mut T, choices: &[(&str, &str)]) {
    let labels: Vec<&str> = choices.iter().map(|(_, label)| *label).collect();
    let selected = T::VARIANTS.iter().position(|variant| variant == value).unwrap_or(0);
    *value = T::VARIANTS[drop_down(ui, name, selected, &labels)];
}

/// A field for a separator, with a menu of those that are hard to see or to type.
fn separator_row(ui: &mut Ui, separator: &mut String) {
    const NAMED: [(&str, &str); 5] =
        [(" ", "Space"), (", ", "Comma and space"), (",", "Comma"), ("\t", "Tab"), ("\n", "New line")];
    labelled(ui, "Separator", |ui| {
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let button = widgets::icon_button(ui, icon::CARET_DOWN, "Choose: Separator");
            Popup::menu(&button).show(|ui| {
                for (text, name) in NAMED {
                    if ui.button(name).clicked() {
                        text.clone_into(separator);
                    }
                }
            });
            let name = NAMED.iter().find(|(text, _)| text == separator).map_or("", |(_, name)| *name);
            widgets::hint(ui, name);
            ui.add(widgets::text_field(separator, "").id(ui.id().with("separator"))).named("Separator");
        });
    });
}

/// Shows a control with a button at its right that removes it, and returns whether that was clicked.
fn removable(ui: &mut Ui, name: &str, is_enabled: bool, show_control: impl FnOnce(&mut Ui)) -> bool {
    let row = ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        let button = ui.add_enabled_ui(is_enabled, |ui| widgets::icon_button(ui, icon::X, &format!("Remove {name}")));
        show_control(ui);
        button.inner.clicked()
    });
    row.inner
}

fn part_names(ui: &mut Ui, names: &mut Vec<String>) {
    let may_remove = names.len() > 2;
    let mut removed = None;
    for (index, name) in names.iter_mut().enumerate() {
        let label = format!("Part {}", index + 1);
        let field = |ui: &mut Ui| _ = ui.add(widgets::text_field(name, "Its name")).named(&label);
        if labelled(ui, &label, |ui| removable(ui, &label.to_lowercase(), may_remove, field)) {
            removed = Some(index);
        }
    }
    if let Some(index) = removed {
        names.remove(index);
    }
    if widgets::button(ui, icon::PLUS, "Add a part").clicked() {
        let wanted = format!("part_{}", names.len() + 1);
        names.push(crate::diagnostics::messages::unused_name(&wanted, |name| names.iter().any(|other| other == name)));
    }
}

fn text_part(ui: &mut Ui, part: &mut TextPart) {
    let text = match &*part {
        TextPart::Before(text) | TextPart::After(text) | TextPart::Between(text, _) => text.clone(),
        _ => String::new(),
    };
    let kinds = [
        ("The text before", TextPart::Before(text.clone())),
        ("The text after", TextPart::After(text.clone())),
        ("The text between", TextPart::Between(text.clone(), text)),
        ("The first characters", TextPart::First(1)),
        ("The last characters", TextPart::Last(1)),
        ("A regular expression's match", TextPart::Pattern(String::new())),
    ];
    let is_same_kind = |(_, kind): &(&str, TextPart)| std::mem::discriminant(kind) == std::mem::discriminant(part);
    let selected = kinds.iter().position(is_same_kind).unwrap_or(0);
    let labels = kinds.each_ref().map(|(label, _)| *label);
    let chosen = labelled(ui, "Take", |ui| drop_down(ui, "Take", selected, &labels));
    if chosen != selected {
        *part = kinds[chosen].1.clone();
    }
    match part {
        TextPart::Before(text) | TextPart::After(text) => separator_row(ui, text),
        TextPart::Between(after, before) => {
            text_row(ui, "After", after, "");
            text_row(ui, "Before", before, "");
        }
        TextPart::First(count) | TextPart::Last(count) => {
            labelled(ui, "How many", |ui| ui.add(DragValue::new(count).speed(0.05)).named("How many"));
        }
        TextPart::Pattern(pattern) => text_row(ui, "Pattern", pattern, "[0-9]+"),
    }
}

fn conditions(ui: &mut Ui, cases: &mut Vec<Case>) {
    let may_remove = cases.len() > 1;
    let mut removed = None;
    for (index, case) in cases.iter_mut().enumerate() {
        let name = format!("condition {}", index + 1);
        ui.push_id(index, |ui| {
            let test = |ui: &mut Ui| choice(ui, &name, &mut case.test, Test::CHOICES);
            if labelled(ui, if index == 0 { "If it" } else { "Else if it" }, |ui| {
                removable(ui, &name, may_remove, test)
            }) {
                removed = Some(index);
            }
            if case.test != Test::IsEmpty {
                labelled(ui, "", |ui| {
                    ui.add(widgets::text_field(&mut case.value, "A value")).named(format!("Value of {name}"))
                });
            }
            labelled(ui, "Then", |ui| cell_field(ui, &format!("Result of {name}"), &mut case.then));
        });
    }
    if let Some(index) = removed {
        cases.remove(index);
    }
    if widgets::button(ui, icon::PLUS, "Add a condition").clicked() {
        cases.push(Case { test: Test::Equals, value: String::new(), then: None });
    }
}
