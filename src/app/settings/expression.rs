//! The editor of one expression: highlighting, completion, help, and its problem underlined in place.

use egui::text::{CCursor, CCursorRange, LayoutJob};
use egui::{
    Area, Button, Frame, Id, Key, Margin, Modifiers, Order, Rect, RichText, Stroke, TextBuffer, TextEdit, TextFormat,
    TextStyle, Ui, vec2,
};

use super::completion::{self, Offer};
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named};
use crate::diagnostics::Error;
use crate::expr::syntax::lexer::{Token, tokens};
use crate::expr::syntax::{Line, parser};
use crate::expr::{ExprContext, Parameters, Scope};
use crate::flow::Flow;
use crate::plan::PlanLineage;
use crate::value::{Fields, Type};

pub struct Formula<'a> {
    pub id: Id,
    pub name: String,
    pub hint: &'a str,
    pub columns: Option<&'a Fields>,
    pub flow: &'a Flow,
    pub place: ExprContext,
    /// Where the columns come from, once the flow has been checked.
    pub around: Option<PlanLineage<'a>>,
    pub problem: Option<&'a Error>,
}

/// The offers on show, from the last frame.
#[derive(Clone, Default)]
struct Menu {
    offers: Vec<Offer>,
    replaced: std::ops::Range<usize>,
    chosen: usize,
    rect: Option<Rect>,
}

impl Formula<'_> {
    /// For a line that is not drawn until the next frame.
    pub fn focus_soon(ui: &Ui, id: Id) {
        ui.data_mut(|data| data.insert_temp(Id::new("formula to focus"), id));
    }

    pub fn take_focus(ui: &Ui, field: &egui::Response) {
        if ui.data(|data| data.get_temp(Id::new("formula to focus"))) == Some(field.id) {
            ui.data_mut(|data| data.remove::<Id>(Id::new("formula to focus")));
            field.request_focus();
            field.scroll_to_me(None);
        }
    }

    /// Gives whether it has the keyboard.
    pub fn show(&self, ui: &mut Ui, text: &mut String) -> bool {
        let mut menu: Menu = ui.data(|data| data.get_temp(self.id)).unwrap_or_default();
        let had_offers = !menu.offers.is_empty();
        if had_offers {
            let is_entered = widgets::steer_list(ui, &mut menu.chosen, menu.offers.len());
            if is_entered || ui.input_mut(|input| input.consume_key(Modifiers::NONE, Key::Tab)) {
                self.accept(ui, text, &std::mem::take(&mut menu));
            }
        }

        let mut layouter = |ui: &Ui, text: &dyn TextBuffer, width: f32| {
            let mut job = self.highlighted(ui, text.as_str());
            job.wrap.max_width = width;
            ui.painter().layout_job(job)
        };
        let field = TextEdit::multiline(text)
            .id(self.id)
            .font(TextStyle::Monospace)
            .hint_text(self.hint.to_owned())
            .layouter(&mut layouter);
        let output = field
            .desired_rows(1)
            .desired_width(f32::INFINITY)
            .margin(Margin::symmetric(7, 5))
            .return_key(None)
            .lock_focus(had_offers)
            .show(ui);
        let response = output.response.response.clone().named(&self.name);
        Self::take_focus(ui, &response);
        if response.has_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
            response.surrender_focus();
        }

        let cursor = output.cursor_range.map_or(0, |range| range.primary.index.into());
        let before_cursor = &text[..text.char_indices().nth(cursor).map_or(text.len(), |(place, _)| place)];
        let is_pointed_at =
            menu.rect.zip(ui.ctx().pointer_latest_pos()).is_some_and(|(rect, pointer)| rect.contains(pointer));
        if response.changed() {
            let (replaced, offers) = completion::offers(before_cursor, self.columns, self.flow, self.place);
            menu = Menu { offers, replaced, ..Menu::default() };
        } else if if response.has_focus() { menu.replaced.end != before_cursor.len() } else { !is_pointed_at } {
            menu = Menu::default();
        }
        if response.has_focus()
            && let Some(function) = completion::enclosing_function(before_cursor).filter(|_| menu.offers.is_empty())
        {
            ui.add(
                egui::Label::new(RichText::new(function.signature()).monospace().color(Theme::of(ui).function()))
                    .wrap(),
            );
            widgets::hint(ui, function.help.replace('`', ""));
        }
        if let Some(matched) = self.matched_columns(text) {
            widgets::hint(ui, matched);
        }
        if !menu.offers.is_empty() && self.show_menu(ui, response.rect, &mut menu) {
            self.accept(ui, text, &std::mem::take(&mut menu));
        }
        ui.data_mut(|data| data.insert_temp(self.id, menu));
        response.has_focus()
    }

    fn accept(&self, ui: &Ui, text: &mut String, menu: &Menu) {
        let (Some(offer), Some(_)) = (menu.offers.get(menu.chosen), text.get(menu.replaced.clone())) else { return };
        text.replace_range(menu.replaced.clone(), &offer.inserted);
        let mut state = TextEdit::load_state(ui.ctx(), self.id).unwrap_or_default();
        state.cursor.set_char_range(Some(CCursorRange::one(CCursor::new(
            text[..menu.replaced.start + offer.inserted.len()].chars().count(),
        ))));
        state.store(ui.ctx(), self.id);
        ui.memory_mut(|memory| memory.request_focus(self.id));
    }

    /// Gives whether an offer was clicked.
    fn show_menu(&self, ui: &Ui, below: Rect, menu: &mut Menu) -> bool {
        let mut clicked = None;
        let area = Area::new(self.id.with("offers"))
            .order(Order::Foreground)
            .fixed_pos(below.left_bottom() + vec2(0.0, 2.0))
            .fade_in(false);
        let shown = area.show(ui.ctx(), |ui| {
            Frame::popup(ui.style()).inner_margin(4).show(ui, |ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for (place, offer) in menu.offers.iter().enumerate() {
                    let button = Button::selectable(place == menu.chosen, RichText::new(&offer.label).monospace());
                    let button = button
                        .right_text(RichText::new(&offer.detail).small().weak())
                        .min_size(vec2(below.width() - 10.0, 0.0));
                    clicked =
                        clicked.or(ui.add(button).named(format!("Insert {}", offer.label)).clicked().then_some(place));
                }
            });
        });
        (menu.rect, menu.chosen) = (Some(shown.response.rect), clicked.unwrap_or(menu.chosen));
        clicked.is_some()
    }

    fn matched_columns(&self, text: &str) -> Option<String> {
        const MAX_NAMED: usize = 12;
        let Line::Rule(rule) = parser::line(text).ok()? else { return None };
        let parameters = Parameters::new();
        let mut scope = Scope::new(self.columns?, &parameters);
        scope.lineage = self.around.as_ref()?;
        let matched = scope.matched_by(&rule).ok()?;
        Some(match matched.len() {
            0 => "Matches no column".into(),
            1..=MAX_NAMED => format!("Matches {}", matched.join(", ")),
            count => format!("Matches {} and {} more", matched[..MAX_NAMED].join(", "), count - MAX_NAMED),
        })
    }

    fn highlighted(&self, ui: &Ui, text: &str) -> LayoutJob {
        let (theme, tokens) = (Theme::of(ui), tokens(text).unwrap_or_default());
        let mut colours = vec![theme.text; text.len()];
        for (place, (token, span)) in tokens.iter().enumerate() {
            colours[span.clone()].fill(match token {
                Token::Word(_) if tokens[place + 1].0 == Token::Symbol("(") => theme.function(),
                Token::Word(word) if word == "as" => theme.muted,
                Token::Number(_) => theme.ty(&Type::Long),
                Token::Text(_) | Token::TextBeforeHole(_) => theme.ty(&Type::String),
                Token::Dollar(_) => theme.ty(&Type::Date),
                Token::Symbol(_) => theme.muted,
                _ => theme.text,
            });
        }
        // A problem at the very end is shown on the last character.
        let wrong = self
            .problem
            .filter(|it| it.line.as_deref() == Some(text))
            .map(|it| it.span.clone().unwrap_or(0..text.len()));
        let wrong = wrong.map(|span| span.start.min(text.len().saturating_sub(1))..span.end).unwrap_or_default();
        let mut job = LayoutJob::default();
        let plain = TextFormat::simple(TextStyle::Monospace.resolve(ui.style()), theme.text);
        let characters: Vec<(usize, char)> = text.char_indices().collect();
        for run in
            characters.chunk_by(|a, b| colours[a.0] == colours[b.0] && wrong.contains(&a.0) == wrong.contains(&b.0))
        {
            let underline = if wrong.contains(&run[0].0) { Stroke::new(1.5, theme.problem) } else { Stroke::NONE };
            job.append(
                &run.iter().map(|(_, character)| character).collect::<String>(),
                0.0,
                TextFormat { color: colours[run[0].0], underline, ..plain.clone() },
            );
        }
        if text.is_empty() {
            job.append("", 0.0, plain);
        }
        job
    }
}
