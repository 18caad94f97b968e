//! A column's distinct values with their counts, as a list in which they are ticked.

use egui::{Align, Align2, Color32, Id, Layout, Rect, ScrollArea, Sense, Ui, UiBuilder, vec2};
use indicatif::HumanCount;

use super::all_rows::{AllRows, CountedValues, SharedCounts};
use super::background::{AsyncMemo, Publish};
use super::theme::{self, Theme};
use super::widgets::{self, Named, paint_line};
use crate::diagnostics::messages;
use crate::engine::{Control, ValueCounts};
use crate::nodes::kinds::clean::CellValue;

const ROW_HEIGHT: f32 = 21.0;
const MAX_ROWS_IN_VIEW: f32 = 8.5;
/// No one scrolls further than this. The search finds the other values.
const MAX_ROWS: usize = 10_000;

#[derive(Default)]
pub struct ValueList {
    counts: CountedValues,
    search: String,
    /// The counts that were searched, and the indexes of their values that match.
    matches: AsyncMemo<(SharedCounts, String), (SharedCounts, Vec<usize>)>,
}

/// What a list shows.
pub struct Listing<'a> {
    pub rows: &'a AllRows,
    /// The columns whose values are listed together.
    pub columns: &'a [String],
    pub offers_null: bool,
    /// What comes before a value in the accessible name of its checkbox.
    pub verb: &'a str,
}

/// A value as a list shows it. Quotes make spaces at its ends visible, and tell the text `null` from a null.
pub fn display_text(value: Option<&str>) -> String {
    match value {
        None => "null".into(),
        Some(text) if text.is_empty() || text.trim() != text || text == "null" => format!("\"{text}\""),
        Some(text) => text.to_owned(),
    }
}

impl ValueList {
    pub fn is_working(&self) -> bool {
        self.counts.working().or(self.matches.working()).is_some()
    }

    /// Takes any results that have arrived, in a frame that may not show the list.
    pub fn poll(&mut self) {
        self.counts.poll();
        self.matches.poll();
    }

    /// The counts of all the rows, once they are known.
    pub fn final_counts(&self) -> Option<&SharedCounts> {
        self.counts.fresh().filter(|counts| !counts.0.is_partial)
    }

    pub fn show(&mut self, ui: &mut Ui, id: Id, listing: &Listing, ticked: &mut Vec<CellValue>) {
        self.counts.count(ui.ctx(), listing.rows, listing.columns);
        if let Some(error) = self.counts.error() {
            return widgets::problem(ui, error);
        }
        let Some(mut shown) = self.counts.value().cloned() else {
            widgets::spinner(ui, 14.0);
            return;
        };
        if shown.0.values.len() as f32 > MAX_ROWS_IN_VIEW || !self.search.is_empty() {
            let hint = format!("Find among {}", messages::counted(shown.0.values.len() as u64, "value"));
            ui.add(widgets::text_field(&mut self.search, &hint).id(id.with("search"))).named("Find a value");
        }
        let mut total = shown.0.values.len();
        let mut indexes: Vec<usize> = (0..total.min(MAX_ROWS)).collect();
        if let Some((searched, found)) = self.search_results(ui.ctx(), &shown) {
            shown = searched.clone();
            total = found.len();
            indexes = found[..total.min(MAX_ROWS)].to_vec();
        }
        let counts = &*shown.0;
        let first_rows = self.rows_without_index(counts, listing.offers_null, ticked);
        let row_count = first_rows.len() + indexes.len();
        let max_count = counts.values.first().map_or(1, |(_, count)| *count).max(counts.nulls);
        let ty = listing.columns.first().and_then(|name| listing.rows.columns().get(name));
        let colour = ty.map_or(Theme::of(ui).accent, |ty| Theme::of(ui).ty(ty));
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            let height = (ROW_HEIGHT + 1.0) * MAX_ROWS_IN_VIEW.min(row_count as f32);
            let area = ScrollArea::vertical().id_salt(id).max_height(height).min_scrolled_height(height);
            area.show_rows(ui, ROW_HEIGHT, row_count, |ui, range| {
                for row in range {
                    let (value, count) = first_rows.get(row).cloned().unwrap_or_else(|| {
                        let (text, count) =
                            counts.values.get_index(indexes[row - first_rows.len()]).expect("it is listed");
                        (Some(text.clone()), Some(*count))
                    });
                    show_row(ui, listing.verb, &value, count.map(|count| (count, max_count)), colour, ticked);
                }
            });
        });
        if counts.is_partial {
            widgets::hint(ui, "These are from the first rows. The others are being counted.");
        } else if counts.unlisted > 0 {
            let cells = messages::counted(counts.unlisted, "cell");
            widgets::hint(ui, format!("There is no room to list the values of {cells}. Type one to tick it."));
        } else if total > MAX_ROWS {
            widgets::hint(ui, format!("Search to find the other {}.", HumanCount((total - MAX_ROWS) as u64)));
        } else if row_count == 0 && !self.search.is_empty() {
            widgets::hint(ui, "No value has this text.");
        }
    }

    /// The newest results of the search, or `None` if all the values are to be shown.
    fn search_results(
        &mut self,
        context: &egui::Context,
        counts: &SharedCounts,
    ) -> Option<&(SharedCounts, Vec<usize>)> {
        if self.search.is_empty() {
            self.matches = AsyncMemo::default();
            return None;
        }
        self.matches.follow(context, (counts.clone(), self.search.clone()), || {
            let counts = counts.clone();
            let search = self.search.to_lowercase();
            move |control: &Control, _: Publish<(SharedCounts, Vec<usize>)>| {
                let mut found = Vec::new();
                for (index, text) in counts.0.values.keys().enumerate() {
                    control.check()?;
                    if text.to_lowercase().contains(&search) {
                        found.push(index);
                    }
                }
                Ok((counts, found))
            }
        });
        self.matches.value()
    }

    /// The rows above the counted values, with their counts. A ticked value that the rows do not have is among them, so
    /// that it can be unticked. So is a typed one, where the rows may have it although the list does not.
    fn rows_without_index(
        &self,
        counts: &ValueCounts,
        offers_null: bool,
        ticked: &[CellValue],
    ) -> Vec<(CellValue, Option<u64>)> {
        let mut texts: Vec<&String> = ticked.iter().flatten().collect();
        if counts.unlisted > 0 && !self.search.is_empty() && !texts.contains(&&self.search) {
            texts.push(&self.search);
        }
        texts.retain(|text| !counts.values.contains_key(*text));
        let mut rows: Vec<_> = texts.into_iter().map(|text| (Some(text.clone()), None)).collect();
        if offers_null && counts.nulls > 0 || ticked.contains(&None) {
            rows.push((None, Some(counts.nulls)));
        }
        let search = self.search.to_lowercase();
        rows.retain(|(value, _)| display_text(value.as_deref()).to_lowercase().contains(&search));
        rows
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
