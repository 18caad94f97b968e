//! How wide the grid's columns start out: as narrow as their names and first values allow, so that many are in view.

use std::sync::Arc;

use egui::{FontId, Id, Ui};
use egui_table::Column;
use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

use super::{CELL_PADDING, SCROLL_BAR_WIDTH};
use crate::app::memo::memoised;
use crate::app::preview::column_name;
use crate::app::theme;
use crate::diagnostics::messages;
use crate::engine::Preview;
use crate::value::Type;
use crate::value::print::Printer;

/// In a wider table, columns are sized by the lengths of their names, since measuring would delay each new page.
const MAX_COLUMNS_MEASURED: usize = 100;
const ROWS_MEASURED: usize = 50;
const MIN_WIDTH: f32 = 76.0;
const MAX_WIDTH: f32 = 220.0;
/// What a header needs besides its name: the padding, and the button of its menu.
const HEADER_EXTRA: f32 = 2.0 * CELL_PADDING + 18.0;

/// The width of the column of row numbers.
pub fn gutter(row_count: usize) -> f32 {
    22.0 + 7.5 * HumanCount(row_count as u64).to_string().len() as f32
}

/// The width that a grid needs to show all its columns.
pub fn total(ui: &Ui, id: Id, rows: &Preview, row_count: usize) -> f32 {
    let data: f32 = data_columns(ui, id, rows).iter().map(|column| column.current).sum();
    gutter(row_count) + data + SCROLL_BAR_WIDTH
}

pub fn data_columns(ui: &Ui, id: Id, rows: &Preview) -> Arc<[Column]> {
    // The address of the first array identifies a page well enough for its column widths.
    let first_array = rows.batches.first().and_then(|batch| batch.columns().first());
    let page_key = (rows.columns.clone(), first_array.map(|array| Arc::as_ptr(array).addr()));
    memoised(ui, id, page_key, || {
        let column = |(index, (name, ty)): (usize, (&str, &Type))| {
            let width = width_of(ui, rows, index, name).clamp(MIN_WIDTH, MAX_WIDTH);
            Column::new(width).range(56.0..=900.0).id(Id::new((name, ty.name())))
        };
        rows.columns.iter().enumerate().map(column).collect()
    })
}

fn width_of(ui: &Ui, rows: &Preview, index: usize, name: &str) -> f32 {
    if rows.columns.len() > MAX_COLUMNS_MEASURED {
        return name.width() as f32 * 7.6 + HEADER_EXTRA;
    }
    let measure = |text: &str, font: FontId| {
        ui.painter().layout_no_wrap(messages::one_line(text, 60), font, egui::Color32::PLACEHOLDER).size().x
    };
    let mut header = measure(&column_name::visible(name), theme::strong(12.5)) + HEADER_EXTRA;
    let (Some(batch), Some((_, ty))) = (rows.batches.first(), rows.columns.get_index(index)) else { return header };
    if rows.batches.iter().any(|batch| batch.column(index).logical_null_count() > 0) {
        header = header.max(measure(&format!("{}  25% null", ty.brief()), theme::regular(11.0)) + 2.0 * CELL_PADDING);
    }
    let printer = Printer::new(batch.column(index));
    let row_count = if ty.is_nested() { 1 } else { ROWS_MEASURED };
    let texts = (0..batch.num_rows().min(row_count)).filter_map(|row| printer.to_text(row));
    let longest = texts.max_by_key(|text| text.width()).unwrap_or_default();
    // Another text of that length may have wider letters.
    header.max(measure(&longest, theme::regular(12.5)) * 1.06 + 2.0 * CELL_PADDING + 2.0)
}
