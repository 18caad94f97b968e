//! Footer detection: distinguishes the lines below a table, such as sources, notes and end marks, from its last rows.

use super::Table;
use super::line::Line;
use super::profile::TypeAgreement;
use crate::formats::vocabulary::FooterOpening;

#[derive(Clone, Copy, PartialEq)]
pub enum FooterGuess {
    Row,
    /// The line cannot be a row, so the footer starts here or earlier.
    Footer,
    /// The line is part of the footer if it is below a footer line, and a row otherwise.
    Neutral,
    /// The line is part of the footer if it is below a footer line. Otherwise the user has to decide.
    Ambiguous,
}

/// The features by which two irregular lines count as the same kind of line.
#[derive(PartialEq, Eq, Hash)]
pub struct LineSignature {
    first_column: usize,
    size: usize,
    starts_like_note: bool,
    follows_gap: bool,
}

impl LineSignature {
    pub fn of(line: &Line) -> Self {
        let first_column = line.cells[0].column;
        Self {
            first_column,
            size: line.value_count(),
            starts_like_note: starts_like_note(line),
            follows_gap: line.follows_gap,
        }
    }
}

/// Whether a line starts with a footer's word, a label or a comment marker.
fn starts_like_note(line: &Line) -> bool {
    line.footer_opening() != FooterOpening::None || line.has_label() || line.is_comment()
}

/// Classifies a line after which no regular row follows.
pub fn classify(table: &Table, line: &Line) -> FooterGuess {
    let profile = &table.profile;
    let is_short = table.ragged_rows.is_short(line.width);
    let has_typed_columns = profile.typed_columns().any(|column| profile.is_usually_filled(column));
    let is_indented = profile.used_columns().next() < Some(line.cells[0].column);
    // A footer starts at the left. Further right, text in a table of texts is a row with few values.
    if is_indented && !starts_like_note(line) && !is_short && !has_typed_columns {
        FooterGuess::Row
    } else if line.value_count() == 1 {
        classify_single_value(table, line)
    } else {
        classify_several_values(table, line, has_typed_columns)
    }
}

fn classify_single_value(table: &Table, line: &Line) -> FooterGuess {
    let profile = &table.profile;
    let cell = &line.cells[0];
    if profile.matches(cell) && !line.follows_gap {
        return FooterGuess::Row;
    }
    let is_note = starts_like_note(line);
    let words = line.text().split_whitespace().count();
    let extra_words = words.saturating_sub(profile.column(cell.column).max_words);
    let is_apart = line.follows_gap || table.ragged_rows.is_short(line.width);
    let is_misplaced = profile.conflicts(cell) && (words > 1 || is_apart);
    let has_footer_marker = line.footer_opening() == FooterOpening::Certain || line.is_comment();
    if is_misplaced || has_footer_marker || is_apart && (is_note || extra_words >= 2) {
        return FooterGuess::Footer;
    }
    // Right below the rows, a note may as well be one of them. A program writes no footer with all its separators.
    let may_be_note = (is_note || extra_words >= 4) && !table.keeps_empty_rows;
    let is_isolated = line.follows_gap && profile.median_value_count > 1 && !profile.has_single_value_rows;
    if may_be_note || is_isolated { FooterGuess::Ambiguous } else { FooterGuess::Neutral }
}

fn classify_several_values(table: &Table, line: &Line, has_typed_columns: bool) -> FooterGuess {
    let profile = &table.profile;
    let TypeAgreement { matches, conflicts } = profile.agreement(line);
    let first = &line.cells[0];
    let is_incomplete = table.ragged_rows.is_short(line.width) || profile.lacks_a_key(line);
    if starts_like_note(line) {
        if is_incomplete && matches > 3 {
            return FooterGuess::Ambiguous;
        }
        if is_incomplete || conflicts > 0 && matches == 0 {
            return FooterGuess::Footer;
        }
    }
    let is_sparse = line.value_count() * 2 <= profile.median_value_count;
    let is_unlike_rows = matches == 0 && (conflicts > 1 || is_sparse && line.follows_gap);
    if profile.matches(first) && conflicts == 0 {
        FooterGuess::Row
    } else if is_incomplete && conflicts > 0 && line.follows_gap {
        FooterGuess::Footer
    } else if is_incomplete && profile.conflicts(first) || is_unlike_rows {
        FooterGuess::Ambiguous
    } else if is_incomplete || conflicts > 0 || matches == 0 && has_typed_columns {
        FooterGuess::Neutral
    } else {
        FooterGuess::Row
    }
}
