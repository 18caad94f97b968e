//! Ragged rows: decides whether a row with fewer values than the header may be padded with nulls.
//!
//! Some programs omit trailing empty values. In any other file, a short row has lost a value or is half of a broken
//! line, and padding would put the remaining values in the wrong columns.

use super::cell_type::CellType;
use super::line::{Cell, Line};
use super::names::Header;
use super::profile::{DistinctValues, TableProfile, most_frequent};

pub struct RaggedRows {
    /// A row with this many cells lacks no named column.
    full_width: usize,
    /// The number of the line that starts a long run of one width, if the few lines before it may be a preamble.
    pub uniform_from: Option<u64>,
    /// Whether so many of the sampled rows are short that this must be how the file is written.
    omits_trailing_values: bool,
    /// The values of the full rows, which show whether a short row's values have shifted.
    values: Option<DistinctValues>,
}

/// The width of a table without a header: that of at least 80% of the lines, or else that of the widest.
pub fn width_without_header(lines: &[Line]) -> usize {
    let widths = || lines.iter().filter_map(|line| line.width);
    match most_frequent(widths()) {
        Some((width, count)) if count * 5 >= lines.len() * 4 => width,
        _ => widths().max().unwrap_or(0),
    }
}

impl RaggedRows {
    pub fn of(body: &[Line], header: &Header, is_headerless: bool) -> Self {
        let last_named = (0..header.names.len()).rfind(|column| is_headerless || header.is_named(*column));
        let full_width = last_named.map_or(0, |last| last + 1);
        let is_short = |line: &&Line| line.width.is_some_and(|width| width < full_width);
        let short = body.iter().filter(is_short).filter(|line| line.value_count() > 1).count();
        let full = || body.iter().filter(|line| !is_short(line));
        // A file that writes an empty last value anywhere does not omit them.
        let writes_empty_ends = full().filter(|line| line.end_column() < full_width).count() > short;
        // The two halves of a line that was broken inside a value have one cell more than a complete line.
        let is_broken = |pair: &[Line]| {
            pair.iter().all(|line| is_short(&line))
                && pair.iter().filter_map(|line| line.width).sum::<usize>() == full_width + 1
        };
        let broken = body.windows(2).filter(|pair| is_broken(pair)).count();
        let omits_trailing_values =
            !writes_empty_ends && (short > broken * 2 || short > 3) && (short > 1 || body.len() <= 4);
        let longest_uniform_run = body.chunk_by(|a, b| a.width == b.width).rev().max_by_key(|run| run.len());
        let is_own_table = |run: &&[Line]| is_headerless || run[0].width != Some(header.names.len());
        let uniform_from =
            longest_uniform_run.filter(|run| run.len() * 2 > body.len()).filter(is_own_table).map(|run| run[0].number);
        Self {
            full_width,
            uniform_from,
            omits_trailing_values,
            values: omits_trailing_values.then(|| DistinctValues::of(full())),
        }
    }

    /// Whether a line of this [`Line::width`] ends before the last named column.
    #[inline]
    pub fn is_short(&self, width: Option<usize>) -> bool {
        width.is_some_and(|width| width < self.full_width)
    }

    /// Whether a short row most likely lacks only trailing values.
    pub fn may_pad(&self, line: &Line, profile: &TableProfile) -> bool {
        let Some(width) = line.width else { return true };
        let is_typed = |column: usize| profile.column(column).is_typed();
        let is_misplaced = |cell: &Cell| {
            let column = profile.column(cell.column);
            let is_new_type = cell.cell_type.is_typed() && column.filled > 0 && column.count(cell.cell_type) == 0;
            let later = cell.column + 1..=cell.column + self.full_width - width;
            let fits_later = |other: usize| {
                let has_value = |column| self.values.as_ref().is_some_and(|values| values.contains(column, &cell.text));
                is_new_type && profile.column(other).count(cell.cell_type) > 0
                    || cell.cell_type == CellType::Text && has_value(other) && !has_value(cell.column)
            };
            profile.conflicts(cell) && column.count(CellType::Text) == 0 || later.into_iter().any(fits_later)
        };
        // In a table of only a few rows, one that lacks a typed value was more likely cut off.
        let lacks_typed_value = profile.rows <= 3 && (width..self.full_width).any(is_typed);
        self.omits_trailing_values && !lacks_typed_value && !line.cells.iter().any(is_misplaced)
    }
}
