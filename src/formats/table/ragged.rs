//! Rows with fewer values than the header. Some programs leave out the empty ones at the end; otherwise a value is
//! lost or a line is broken, and padding would put the rest in the wrong columns.

use super::cell_type::CellType;
use super::line::{Cell, Line};
use super::names::Header;
use super::profile::{DistinctValues, TableProfile, most_frequent};

pub struct RaggedRows {
    /// A row with this many cells lacks no named column.
    pub full_width: usize,
    /// The number of the line from which all have one width, where the few before it do not and may be a preamble.
    pub uniform_from: Option<u64>,
    /// Enough of the first rows are short for that to be how the file is written.
    omits_trailing_values: bool,
    /// Those of the full rows.
    values: Option<DistinctValues>,
}

/// The width of nearly all lines, or else that of the widest.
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
        // A file that writes an empty last value anywhere does not leave them out.
        let writes_empty_ends = full().filter(|line| line.end_column() < full_width).count() > short;
        // The two halves of a line that was broken inside a value have one cell more than a whole one.
        let is_broken = |pair: &[Line]| {
            pair.iter().all(|line| is_short(&line))
                && pair.iter().filter_map(|it| it.width).sum::<usize>() == full_width + 1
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

    /// Whether a short row is sure enough to lack only values at its end.
    pub fn may_pad(&self, line: &Line, profile: &TableProfile) -> bool {
        let Some(width) = line.width else { return true };
        let is_typed = |column: usize| profile.column(column).is_typed();
        let is_misplaced = |cell: &Cell| {
            let column = profile.column(cell.column);
            let is_new_type = cell.cell_type.is_typed() && column.filled > 0 && column.count(cell.cell_type) == 0;
            let later = cell.column + 1..=cell.column + self.full_width - width;
            let fits_later = |other: usize| {
                let has_value = |column| self.values.as_ref().is_some_and(|it| it.contains(column, &cell.text));
                is_new_type && profile.column(other).count(cell.cell_type) > 0
                    || cell.cell_type == CellType::Text && has_value(other) && !has_value(cell.column)
            };
            profile.conflicts(cell) && column.count(CellType::Text) == 0 || later.into_iter().any(fits_later)
        };
        // In a few lines, one row without its number is more likely cut off.
        let lacks_typed_value = profile.rows <= 3 && (width..self.full_width).any(is_typed);
        self.omits_trailing_values && !lacks_typed_value && !line.cells.iter().any(is_misplaced)
    }
}
