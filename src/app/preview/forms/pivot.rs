//! The form that pivots a column. It counts on all the rows which cells would combine several values.

use egui::{ScrollArea, Ui};

use super::{Subject, SummaryLookup, option, options, submit, title, toggle};
use crate::app::preview::column_name;
use crate::app::widgets::{self, icon};
use crate::authoring::reshape::{NULL_KEY_COLUMN, Pivot, Total};
use crate::diagnostics::messages::{self, counted};
use crate::engine::Summary;
use crate::flow::Node;
use crate::value::{Fields, Type};

const MAX_LIST_HEIGHT: f32 = 94.0;
const MAX_NAME_CHARS: usize = 36;

pub struct PivotForm {
    key: String,
    value: String,
    total: Total,
    /// The columns that neither identify a row nor go into the result.
    left_out: Vec<String>,
    pub(super) lookup: SummaryLookup,
}

/// What a pivot would make of all the rows.
struct Effect {
    /// The new columns, in words.
    columns: String,
    /// How many cells get more than one row.
    combined_cells: u64,
    has_null_keys: bool,
}

impl Effect {
    /// Reads the profile of [`Pivot::rows_per_cell`].
    fn of(summary: &Summary) -> Option<Self> {
        let [keys, row_counts] = summary.profile.children.last_chunk()?;
        let single_cells =
            row_counts.top_values(usize::MAX).into_iter().find(|(rows, _)| rows == "1").map_or(0, |it| it.1);
        let has_null_keys = keys.nulls > 0;
        let columns = counted(keys.distinct() + u64::from(has_null_keys), "column");
        Some(Self {
            columns: if keys.has_more_values { format!("more than {columns}") } else { columns },
            combined_cells: summary.profile.count - single_cells,
            has_null_keys,
        })
    }
}

impl PivotForm {
    /// The values come from the other one of two `selected` columns, or else from the last column of numbers. There is
    /// no form if the key is the only column.
    pub fn new(key: &str, selected: &[(&str, &Type)], columns: &Fields) -> Option<Self> {
        let is_other = |(name, _): &(&str, &Type)| *name != key;
        let last_number = || columns.iter().filter(is_other).filter(|(_, ty)| ty.is_number()).last();
        let last = || columns.iter().filter(is_other).last();
        let (value, ty) = selected.iter().copied().find(is_other).or_else(last_number).or_else(last)?;
        Some(Self {
            key: key.to_owned(),
            value: value.to_owned(),
            total: Total::for_pivot(ty)[0],
            left_out: vec![],
            lookup: SummaryLookup::default(),
        })
    }

    /// Returns the nodes that pivot, once the user asks for them.
    pub(super) fn show(&mut self, ui: &mut Ui, subject: &Subject) -> Option<Vec<Node>> {
        title(ui, &format!("A column for each {}", column_name::visible(&self.key)));
        self.show_value_choice(ui, subject.columns);
        let groups = self.show_group_choice(ui, subject.columns);
        let pivot = Pivot { key: self.key.clone(), value: self.value.clone(), total: self.total, groups };

        let summary = self.lookup.follow(ui, subject, vec![pivot.rows_per_cell()]);
        if summary.as_ref().is_some_and(|summary| summary.is_partial) {
            widgets::hint(ui, "Counting all the rows…");
        }
        let effect = summary.filter(|summary| !summary.is_partial).and_then(|summary| Effect::of(&summary));
        let is_possible = effect.as_ref().is_some_and(|effect| self.show_effect(ui, effect));
        subject.show_filter_notice(ui);
        let is_asked = submit(ui, icon::ARROW_BEND_UP_RIGHT, "Pivot", is_possible);
        if is_asked { Some(pivot.nodes(effect?.has_null_keys)) } else { None }
    }

    fn show_value_choice(&mut self, ui: &mut Ui, columns: &Fields) {
        widgets::caption(ui, "Fill the cells from");
        column_list(ui, "value columns", |ui| {
            for (name, ty) in columns.iter().filter(|(name, _)| *name != self.key) {
                if option(ui, self.value == name, &short_name(name), &format!("Values from {name}")) {
                    self.value = name.to_owned();
                    self.total = Total::for_pivot(ty)[0];
                }
            }
        });
        widgets::caption(ui, "Each cell holds");
        options(ui, |ui| {
            for total in Total::for_pivot(columns.get(&self.value).unwrap_or(&Type::Null)) {
                if option(ui, self.total == total, total.label(), total.label()) {
                    self.total = total;
                }
            }
        });
    }

    /// Returns the columns that identify a row of the result.
    fn show_group_choice(&mut self, ui: &mut Ui, columns: &Fields) -> Vec<String> {
        let others: Vec<&str> = columns.names().filter(|name| *name != self.key && *name != self.value).collect();
        let mut groups = Vec::new();
        if others.is_empty() {
            return groups;
        }
        ui.horizontal(|ui| {
            widgets::caption(ui, "One row for each");
            if self.left_out.is_empty() {
                if widgets::chip(ui, "Select none", "Leave out all these columns").clicked() {
                    self.left_out = others.iter().map(|name| (*name).to_owned()).collect();
                }
            } else if widgets::chip(ui, "Select all", "Take all these columns").clicked() {
                self.left_out.clear();
            }
        });
        column_list(ui, "group columns", |ui| {
            for name in others {
                let is_group = !self.left_out.iter().any(|other| other == name);
                if option(ui, is_group, &short_name(name), &format!("A row for each {name}")) {
                    toggle(&mut self.left_out, name.to_owned());
                }
                if is_group {
                    groups.push(name.to_owned());
                }
            }
        });
        groups
    }

    /// Says what the pivot does to the rows, and returns whether it can be made.
    fn show_effect(&self, ui: &mut Ui, effect: &Effect) -> bool {
        let cells = counted(effect.combined_cells, "cell");
        if effect.combined_cells > 0 && self.total == Total::Single {
            widgets::warning(ui, &format!("{cells} would get several values. Choose how to combine them."));
            return false;
        }
        let mut text = format!("Makes {}", effect.columns);
        if effect.has_null_keys {
            text += &format!(", with {NULL_KEY_COLUMN} for the rows that have no {}", column_name::visible(&self.key));
        }
        if effect.combined_cells > 0 {
            text += &format!(". Several rows are combined in {cells}.");
        } else {
            text += ". No cell has more than one row.";
        }
        widgets::hint(ui, text);
        true
    }
}

fn short_name(name: &str) -> String {
    messages::one_line(&column_name::visible(name), MAX_NAME_CHARS)
}

fn column_list(ui: &mut Ui, id: &str, add_options: impl FnOnce(&mut Ui)) {
    ScrollArea::vertical()
        .id_salt(id)
        .auto_shrink([false, true])
        .max_height(MAX_LIST_HEIGHT)
        .show(ui, |ui| options(ui, add_options));
}
