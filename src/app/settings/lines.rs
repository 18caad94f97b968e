//! The editors of settings that are lists of lines. Pickers write the lines, and each line can then be edited.

use egui::{Align, Frame, Id, Layout, Ui, vec2};

use super::Form;
use super::expression::Formula;
use crate::app::theme::Theme;
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, Named, icon};
use crate::authoring::insert;
use crate::expr::ExprContext;
use crate::expr::syntax::{Line, parser};
use crate::nodes::{Editor, Lines};
use crate::plan::PlanLineage;
use crate::value::print::Printer;
use crate::value::{Fields, Type};

const PICKER_HEIGHT: f32 = 11.5 * tree::ROW_HEIGHT;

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
            (Lines::Pairs, _) => self.offer_pairs(ui, &mut lines),
            (Lines::Declarations | Lines::Texts, _) | (_, Some(_)) => {}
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
                if matches!(purpose, Lines::Order(_)) {
                    super::keys::direction(ui, &mut lines[place]);
                }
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
        let (place, columns) = match self.setting.editor {
            Editor::Lines(Lines::Aggregates) => (ExprContext::Group, self.offered),
            Editor::Lines(Lines::Computed) => (ExprContext::Derive, self.offered),
            Editor::Lines(Lines::Offered(menu)) => (menu.place, self.offered),
            Editor::Lines(Lines::Order(input)) => (ExprContext::Row, self.input_at(input)),
            _ => (ExprContext::Row, self.offered),
        };
        let around = self
            .scene
            .analyzer
            .compiled()
            .and_then(|it| Some(PlanLineage::new(&it.plan, it.relation(self.node.input(0)?)?)));
        Formula { id, name, hint, columns, flow: self.scene.flow, place, around, problem }
    }

    fn line(&self, ui: &mut Ui, purpose: Lines, place: usize, line: &mut String) {
        let hint = match purpose {
            Lines::Declarations => "id as long",
            Lines::Aggregates => "total = sum(amount)",
            Lines::Order(_) => "desc(amount)",
            Lines::Pairs if self.pick_pair(ui, place, line) => return,
            Lines::Pairs => "customer_id == id",
            Lines::Offered(menu) => menu.hint,
            Lines::Texts => {
                let field = ui.add(widgets::text_field(line, "A value").id(self.id().with(place)));
                return Formula::take_focus(ui, &field.named(format!("{} line {}", self.setting.label, place + 1)));
            }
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
        let text =
            |row| printer.to_text(row).map_or("null".into(), |text| crate::diagnostics::messages::one_line(&text, 24));
        Some((0..values.len().min(5)).map(text).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn condition(&mut self, ui: &mut Ui) {
        let mut text = self.stored_text();
        self.formula(
            self.id(),
            self.setting.label.into(),
            if self.node.inputs.len() > 1 { "Any further condition" } else { "qty > 0" },
            &text,
        )
        .show(ui, &mut text);
        if text != self.stored_text() {
            self.set(text);
        }
    }

    fn tick_columns(&self, ui: &mut Ui, purpose: Lines, offered: &Fields, lines: &mut Vec<String>) {
        let given: Vec<_> = lines.iter().map(|line| name_and_path(line)).collect();
        let (verb, suits): (_, fn(&Branch) -> bool) = match purpose {
            Lines::Keys => (self.setting.label, |_| true),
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
                (true, None, Lines::Stringified | Lines::Parsed) => lines.push(insert::in_place(&branch.path)),
                (true, None, _) => lines
                    .push(insert::mapping_line(&branch.path, |name| given.iter().flatten().any(|it| it.0 == name)).1),
            }
        });
    }
}
