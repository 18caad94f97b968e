//! Tells the lines below a table, such as sources, notes and end marks, from its last rows.

use super::Table;
use super::line::Line;
use crate::formats::vocabulary::FooterOpening;

#[derive(Clone, Copy, PartialEq)]
pub enum FooterGuess {
    Row,
    /// It cannot be a row, so the footer starts here or earlier.
    Footer,
    /// It passes for a footer below one, and for a row otherwise.
    Neutral,
    /// As `Either`, but it would be an odd row.
    Ambiguous,
}

/// What odd lines have in common with others of their kind.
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

/// Whether a line starts as a note does.
fn starts_like_note(line: &Line) -> bool {
    line.footer_opening() != FooterOpening::None || line.has_label() || line.is_comment()
}

/// What a line is, given that no ordinary row follows it.
pub fn classify(table: &Table, line: &Line) -> FooterGuess {
    let profile = &table.profile;
    let agreement = profile.agreement(line);
    let first = &line.cells[0];
    let column = profile.column(first.column);
    let is_short = line.width.is_some_and(|width| width < table.ragged_rows.full_width);
    let starts_like_note = starts_like_note(line);
    let has_typed_columns = profile.typed_columns().any(|column| profile.is_usually_filled(column));
    // A footer starts at the left. Further right, text among texts is a row with few answers.
    if !starts_like_note && !is_short && !has_typed_columns && profile.used_columns().next() < Some(first.column) {
        return FooterGuess::Row;
    }
    if line.value_count() == 1 {
        let words = line.text().split_whitespace().count();
        let extra_words = words.saturating_sub(column.max_words);
        let is_apart = line.follows_gap || is_short;
        let is_misplaced = profile.conflicts(first) && (words > 1 || is_apart);
        return match () {
            () if profile.matches(first) && !line.follows_gap => FooterGuess::Row,
            () if is_misplaced || line.footer_opening() == FooterOpening::Certain || line.is_comment() => {
                FooterGuess::Footer
            }
            () if is_apart && (starts_like_note || extra_words >= 2) => FooterGuess::Footer,
            // Right below the rows, it may as well be one of them. A program writes no footer with all its separators.
            () if (starts_like_note || extra_words >= 4) && !table.keeps_empty_rows => FooterGuess::Ambiguous,
            () if line.follows_gap && profile.median_value_count > 1 && !profile.has_single_value_rows => {
                FooterGuess::Ambiguous
            }
            () => FooterGuess::Neutral,
        };
    }
    let is_incomplete = is_short || profile.lacks_a_key(line);
    let is_sparse = line.value_count() * 2 <= profile.median_value_count;
    match () {
        () if starts_like_note && is_incomplete && agreement.matches > 3 => FooterGuess::Ambiguous,
        () if starts_like_note && (is_incomplete || agreement.conflicts > 0 && agreement.matches == 0) => {
            FooterGuess::Footer
        }
        () if profile.matches(first) && agreement.conflicts == 0 => FooterGuess::Row,
        () if is_incomplete && agreement.conflicts > 0 && line.follows_gap => FooterGuess::Footer,
        () if is_incomplete && profile.conflicts(first) => FooterGuess::Ambiguous,
        () if is_sparse && agreement.matches == 0 && line.follows_gap => FooterGuess::Ambiguous,
        () if agreement.conflicts > 1 && agreement.matches == 0 => FooterGuess::Ambiguous,
        () if is_incomplete || agreement.conflicts > 0 || agreement.matches == 0 && has_typed_columns => {
            FooterGuess::Neutral
        }
        () => FooterGuess::Row,
    }
}
