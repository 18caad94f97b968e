//! The function browser: a search over all functions, with the signature, the help and the example of one.

use egui::{Align, Button, Frame, Label, Layout, RichText, ScrollArea, Ui, vec2};

use super::{Answer, close_button};
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, icon};
use crate::expr::ExprContext;
use crate::expr::functions::{self, Function};

const HEIGHT: f32 = 340.0;
const LIST_WIDTH: f32 = 230.0;

#[derive(Default)]
pub struct FunctionBrowser {
    query: String,
    /// The index, among the matches, of the function that is described.
    highlighted: usize,
}

impl FunctionBrowser {
    pub(super) fn show(&mut self, ui: &mut Ui) -> Option<Answer> {
        ui.heading("Functions");
        let field = widgets::text_field(&mut self.query, "A name, Excel's name, or what it should do");
        let field = ui.add(field.prefix(widgets::glyph(icon::MAGNIFYING_GLASS))).named("Find a function");
        field.request_focus();
        if field.changed() {
            self.highlighted = 0;
        }
        let matches = matching_functions(&self.query);
        let highlighted_before = self.highlighted;
        widgets::steer_list(ui, &mut self.highlighted, matches.len());
        let has_moved = field.changed() || self.highlighted != highlighted_before;
        ui.add_space(4.0);
        ui.allocate_ui_with_layout(vec2(ui.available_width(), HEIGHT), Layout::left_to_right(Align::Min), |ui| {
            ui.set_height(HEIGHT);
            if matches.is_empty() {
                widgets::muted(ui, "No function matches");
                return;
            }
            ui.vertical(|ui| self.show_list(ui, &matches, has_moved));
            ui.separator();
            ui.vertical(|ui| describe(ui, matches[self.highlighted]));
        });
        close_button(ui, "Close")
    }

    fn show_list(&mut self, ui: &mut Ui, matches: &[&Function], has_moved: bool) {
        ui.set_width(LIST_WIDTH);
        // Matches are ranked, and so are no longer grouped by family.
        let is_grouped = self.query.trim().is_empty();
        ScrollArea::vertical().max_height(HEIGHT).auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            for (index, function) in matches.iter().enumerate() {
                if is_grouped && (index == 0 || matches[index - 1].family != function.family) {
                    ui.add_space(if index == 0 { 0.0 } else { 8.0 });
                    widgets::caption(ui, &function.family.to_string());
                }
                let is_highlighted = index == self.highlighted;
                let button = Button::selectable(is_highlighted, (function.name, egui::Atom::grow()));
                let row = ui.add(button.min_size(vec2(ui.available_width(), 24.0)));
                let row = row.named(format!("Function {}", function.name));
                if is_highlighted && has_moved {
                    row.scroll_to_me(None);
                }
                if row.clicked() {
                    self.highlighted = index;
                }
            }
        });
    }
}

fn describe(ui: &mut Ui, function: &Function) {
    let theme = Theme::of(ui);
    ui.add(Label::new(RichText::new(function.signature()).font(theme::strong(15.0)).color(theme.function())).wrap());
    let place = match function.context {
        ExprContext::Row => "",
        ExprContext::Derive => " · in a Derive node",
        ExprContext::Group => " · over a group or a window of rows",
        ExprContext::Window => " · in a Window node",
    };
    widgets::hint(ui, format!("{}{place}", function.family));
    ui.add_space(4.0);
    // The help is written for the manual, where backticks mark code.
    ui.add(Label::new(format!("{}.", function.help.replace('`', ""))).wrap());

    let (example, result) = function.example;
    ui.add_space(8.0);
    widgets::caption(ui, "Example");
    Frame::new().fill(theme.hover).corner_radius(6.0).inner_margin(10).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.add(Label::new(RichText::new(example).monospace()).wrap());
        ui.add(Label::new(RichText::new(format!("→ {result}")).monospace().color(theme.muted)).wrap());
    });
    if example.split(|ch: char| !ch.is_alphanumeric() && ch != '\'').any(|word| word == "n") {
        widgets::hint(ui, "The column n holds 4, null, 1 and 4.");
    }
    if widgets::button(ui, icon::COPY, "Copy the example").clicked() {
        ui.ctx().copy_text(example.to_owned());
    }

    let excel_names: Vec<&str> = function.excel_names().collect();
    if !excel_names.is_empty() {
        ui.add_space(8.0);
        widgets::caption(ui, "In Excel");
        ui.label(excel_names.join(", "));
        widgets::hint(ui, format!("{}.", function.excel_advice().unwrap_or("The arguments may differ")));
    }
}

/// The functions that match the query, best first. Without a query, all of them in the order of the manual.
fn matching_functions(query: &str) -> Vec<&'static Function> {
    let query = query.trim().trim_start_matches('=').trim_end_matches(['(', ')']).to_lowercase();
    let rank = |function: &Function| {
        let name = function.name.to_lowercase();
        let text = format!("{name} {} {}", function.help, function.family).to_lowercase();
        let tests = [
            name == query,
            function.excel_names().any(|name| name.eq_ignore_ascii_case(&query)),
            name.starts_with(&query),
            function.excel_names().any(|name| name.to_lowercase().starts_with(&query)),
            name.contains(&query),
            query.split_whitespace().all(|word| text.contains(word)),
        ];
        tests.iter().position(|passes| *passes)
    };
    let mut matches: Vec<_> = functions::all().iter().filter(|function| rank(function).is_some()).collect();
    matches.sort_by_cached_key(|function| rank(function));
    matches
}
