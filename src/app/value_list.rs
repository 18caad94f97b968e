//! A column's distinct values with their counts, as a list in which they are ticked.

use std::sync::Arc;

use egui::{Align, Align2, Color32, Id, Layout, Rect, ScrollArea, Sense, Ui, UiBuilder, vec2};
use indicatif::HumanCount;

use super::memo::memoised;
use super::theme::{self, Theme};
use super::widgets::{self, Named, paint_line};
use crate::engine::Summary;
use crate::nodes::kinds::clean::CellValue;

const ROW_HEIGHT: f32 = 21.0;
const MAX_ROWS_IN_VIEW: f32 = 8.5;

pub struct ValueList<'a> {
    pub summary: &'a Arc<Summary>,
    /// The indexes of the columns whose values are listed together.
    pub columns: Vec<usize>,
    pub offers_null: bool,
    /// What comes before a value in the accessible name of its checkbox.
    pub verb: &'a str,
}

/// Compares by address, and keeps the summary alive so that no other can take that address.
#[derive(Clone)]
pub struct SummaryKey(pub Arc<Summary>);

impl PartialEq for SummaryKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A value as a list shows it. Quotes make spaces at its ends visible, and tell the text `null` from a null.
pub fn display_text(value: Option<&str>) -> String {
    match value {
        None => "null".into(),
        Some(text) if text.is_empty() || text.trim() != text || text == "null" => format!("\"{text}\""),
        Some(text) => text.to_owned(),
    }
}

impl ValueList<'_> {
    /// The values with their counts, the most common first.
    fn counted_values(&self) -> Vec<(CellValue, u64)> {
        let mut counts: indexmap::IndexMap<CellValue, u64> = Default::default();
        for profile in self.columns.iter().filter_map(|column| self.summary.profile.children.get(*column)) {
            for (value, count) in profile.whole_values() {
                *counts.entry(Some(value)).or_default() += count;
            }
            if self.offers_null && profile.nulls > 0 {
                *counts.entry(None).or_default() += profile.nulls;
            }
        }
        counts.sort_by(|_, first, _, second| second.cmp(first));
        counts.into_iter().collect()
    }

    fn is_complete(&self) -> bool {
        let mut profiles = self.columns.iter().filter_map(|column| self.summary.profile.children.get(*column));
        !self.summary.is_partial && profiles.all(|profile| profile.has_only_whole_values())
    }

    pub fn show(&self, ui: &mut Ui, id: Id, ticked: &mut Vec<CellValue>) {
        let key = (SummaryKey(self.summary.clone()), self.columns.clone(), self.offers_null);
        let values = memoised(ui, id.with("counted values"), key, || Arc::new(self.counted_values()));
        let is_complete = self.is_complete();
        let mut search: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
        if values.len() as f32 > MAX_ROWS_IN_VIEW || !is_complete || !search.is_empty() {
            ui.add(widgets::text_field(&mut search, "Find a value").id(id.with("search"))).named("Find a value");
            ui.data_mut(|data| data.insert_temp(id, search.clone()));
        }
        // A ticked value that the rows do not have is listed too, so that it can be unticked. So is a typed one, where
        // the rows may have it although the profile does not.
        let mut unlisted = ticked.clone();
        if !is_complete && !search.is_empty() && !unlisted.contains(&Some(search.clone())) {
            unlisted.push(Some(search.clone()));
        }
        unlisted.retain(|value| values.iter().all(|(listed, _)| listed != value));
        let mut rows: Vec<(&CellValue, Option<u64>)> = unlisted.iter().map(|value| (value, None)).collect();
        rows.extend(values.iter().map(|(value, count)| (value, Some(*count))));
        if !search.is_empty() {
            let wanted = search.to_lowercase();
            rows.retain(|(value, _)| display_text(value.as_deref()).to_lowercase().contains(&wanted));
        }

        let max_count = values.first().map_or(1, |(_, count)| *count);
        let colour = self.columns.first().and_then(|column| self.summary.columns.get_index(*column));
        let colour = colour.map_or(Theme::of(ui).accent, |(_, ty)| Theme::of(ui).ty(ty));
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            let height = (ROW_HEIGHT + 1.0) * MAX_ROWS_IN_VIEW.min(rows.len() as f32);
            let area = ScrollArea::vertical().id_salt(id).max_height(height).min_scrolled_height(height);
            area.show_rows(ui, ROW_HEIGHT, rows.len(), |ui, range| {
                for (value, count) in &rows[range] {
                    show_row(ui, self.verb, value, count.map(|count| (count, max_count)), colour, ticked);
                }
            });
        });
        if !is_complete {
            widgets::hint(ui, "There may be more values. Type one to tick it.");
        }
    }
}

/// Shows one value. `counts` are its own and the largest of any value, which set the length of its bar.
fn show_row(
    ui: &mut Ui,
    verb: &str,
    value: &CellValue,
    counts: Option<(u64, u64)>,
    colour: Color32,
    ticked: &mut Vec<CellValue>,
) {
    let theme = Theme::of(ui);
    let text = display_text(value.as_deref());
    let (rect, row) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::click());
    let track = rect.with_min_x(rect.left() + 22.0);
    if row.hovered() {
        ui.painter().rect_filled(track, 3.0, theme.stripe);
    }
    let font = theme::regular(12.0);
    let mut room = track.width() - 10.0;
    if let Some((count, max_count)) = counts {
        let bar = track.with_max_x(track.left() + track.width() * count as f32 / max_count as f32);
        ui.painter().rect_filled(bar, 3.0, colour.gamma_multiply(0.2));
        let end = track.right_center() - vec2(4.0, 0.0);
        let count = HumanCount(count).to_string();
        room -=
            paint_line(ui.painter(), end, Align2::RIGHT_CENTER, &count, font.clone(), theme.muted, 90.0).width() + 6.0;
    }
    let text_colour = if value.is_some() { theme.text } else { theme.faint };
    paint_line(ui.painter(), track.left_center() + vec2(5.0, 0.0), Align2::LEFT_CENTER, &text, font, text_colour, room);

    let was_ticked = ticked.contains(value);
    let corner = Rect::from_min_size(rect.min, vec2(20.0, ROW_HEIGHT));
    let mut corner = ui.new_child(UiBuilder::new().max_rect(corner).layout(Layout::left_to_right(Align::Center)));
    corner.spacing_mut().interact_size = vec2(18.0, 18.0);
    let checkbox = widgets::checkbox(&mut corner, &mut { was_ticked }, "").named(format!("{verb} {text}"));
    if checkbox.clicked() || row.clicked() {
        if was_ticked {
            ticked.retain(|other| other != value);
        } else {
            ticked.push(value.clone());
        }
    }
}
