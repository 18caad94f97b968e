//! Decides from a whole file whether the point or the comma is its decimal mark.

use super::{DecimalMark, ScalarKind, ScalarToken, may_group_thousands};
use crate::diagnostics::stats::NoteKind;
use crate::formats::io::input::Input;

/// The file's field separator, which makes one decimal mark more likely.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    /// Spreadsheets separate fields with semicolons in locales where the comma is the decimal mark.
    Semicolons,
    /// A quoted `1,5` is more likely a list than a number.
    Commas,
    Other,
}

/// What one value shows about the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkHint {
    /// As in `9.99` or `1,234.50`.
    Point,
    /// As in `0,5`, `-2,5`, `2,05` or `1.234,50`.
    Comma,
    /// As in `2,5`, which cannot be thousands but could be a list.
    CommaOrList { decimals: usize },
    /// As in `1.234` or `1,234`.
    Ambiguous,
}

impl MarkHint {
    /// Returns `None` for a value that is not a number with a point or a comma.
    pub fn of(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        if !text.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            return None;
        }
        let (integer, fraction) = text.rsplit_once(['.', ','])?;
        let is_comma = text.as_bytes()[integer.len()] == b',';
        let certain = if is_comma { Self::Comma } else { Self::Point };
        if may_group_thousands(text) {
            return Some(Self::Ambiguous);
        }
        if ScalarToken::classify(text, DecimalMark::Either).kind != ScalarKind::Number {
            let is_grouped = has_groups(integer, if is_comma { ".' \u{a0}\u{202f}" } else { ",' \u{a0}\u{202f}" });
            return (is_grouped && is_digits(fraction)).then_some(certain);
        }
        let could_be_list = is_comma && !integer.starts_with(['-', '0']) && !fraction.starts_with('0');
        Some(if could_be_list { Self::CommaOrList { decimals: fraction.len() } } else { certain })
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns whether digits are in groups of three, separated by any of `separators`.
fn has_groups(integer: &str, separators: &str) -> bool {
    let groups: Vec<&str> = integer.trim_start_matches('-').split(|character| separators.contains(character)).collect();
    groups.len() > 1
        && groups.iter().all(|group| is_digits(group))
        && groups[0].len() <= 3
        && groups[1..].iter().all(|group| group.len() == 3)
}

#[derive(Clone, Copy, Default)]
struct ColumnHints {
    has_point: bool,
    has_comma: bool,
    /// How many values could be lists, and how many of those have the two decimals of an amount of money.
    lists: usize,
    amounts: usize,
    has_ambiguous: bool,
    has_ambiguous_point: bool,
    /// Whether there is an integer of two or three digits, as a number below a thousand would be written.
    has_small_integer: bool,
}

/// The hints seen so far in each column of a file.
pub struct MarkEvidence {
    convention: Convention,
    columns: Vec<ColumnHints>,
}

impl MarkEvidence {
    pub fn new(convention: Convention, width: usize) -> Self {
        Self { convention, columns: vec![ColumnHints::default(); width] }
    }

    /// Adds a value. Returns whether it distinguishes the two marks.
    pub fn add(&mut self, column: usize, text: &str) -> bool {
        let Some(hints) = self.columns.get_mut(column) else { return false };
        hints.has_small_integer |= (2..=3).contains(&text.len()) && is_digits(text);
        let Some(hint) = MarkHint::of(text) else { return false };
        match hint {
            MarkHint::Point => hints.has_point = true,
            MarkHint::Comma => hints.has_comma = true,
            MarkHint::CommaOrList { decimals } => {
                hints.lists += 1;
                hints.amounts += usize::from(decimals == 2);
            }
            MarkHint::Ambiguous => {
                hints.has_ambiguous = true;
                hints.has_ambiguous_point |= text.contains('.');
            }
        }
        hint != MarkHint::Ambiguous
    }

    fn shows_comma(&self, hints: &ColumnHints) -> bool {
        let are_amounts = hints.lists > 1 && hints.lists == hints.amounts;
        hints.has_comma || are_amounts || hints.lists > 0 && self.convention == Convention::Semicolons
    }

    /// Returns each column's mark. A column's own values decide, and the rest of the file does where they are
    /// ambiguous.
    fn marks(&self) -> Vec<DecimalMark> {
        let has_points = self.columns.iter().any(|hints| hints.has_point);
        let has_commas = self.columns.iter().any(|hints| self.shows_comma(hints));
        let has_lists = self.convention != Convention::Commas && self.columns.iter().any(|hints| hints.lists > 0);
        let of_file = match (has_points, has_commas) {
            (true, false) => DecimalMark::Point,
            (false, true) => DecimalMark::Comma,
            (false, false) if self.convention != Convention::Semicolons && !has_lists => DecimalMark::Point,
            _ => DecimalMark::Either,
        };
        let of_column = |hints: &ColumnHints| {
            if hints.has_point {
                DecimalMark::Point
            } else if self.shows_comma(hints) && (!has_points || self.convention == Convention::Semicolons) {
                DecimalMark::Comma
            } else if !has_points && !has_commas && hints.has_ambiguous_point && hints.has_small_integer {
                // Beside 950, 68.350 is more likely thousands than a fraction.
                DecimalMark::Either
            } else if of_file == DecimalMark::Either && (hints.has_comma || hints.lists > 0) {
                DecimalMark::Point
            } else {
                of_file
            }
        };
        self.columns.iter().map(of_column).collect()
    }

    /// Returns each column's mark, and reports the columns that are read as text only because their mark is unknown.
    pub fn decide(&self, input: &Input, names: &[String]) -> Vec<DecimalMark> {
        if let Some(mark) = input.options.decimal_mark {
            return vec![mark; self.columns.len()];
        }
        let marks = self.marks();
        for ((hints, mark), name) in self.columns.iter().zip(&marks).zip(names) {
            if hints.has_ambiguous && *mark == DecimalMark::Either {
                let reason = "nothing shows whether its marks are for decimals or for thousands; set `decimal`";
                input.note(NoteKind::Dialect, format!("{name} is read as text, since {reason}"));
            }
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::MarkHint;

    #[test]
    fn only_numbers_are_hints_of_a_decimal_mark() {
        let cases = [
            ("9.99", Some(MarkHint::Point)),
            ("0.125", Some(MarkHint::Point)),
            ("1,234.50", Some(MarkHint::Point)),
            ("1.234,5", Some(MarkHint::Comma)),
            ("1\u{a0}234,5", Some(MarkHint::Comma)),
            (" -2,5", Some(MarkHint::Comma)),
            ("12,50", Some(MarkHint::CommaOrList { decimals: 2 })),
            ("-1.234", Some(MarkHint::Ambiguous)),
            ("18.09.2017", None),
            ("192.168.100.1", None),
            ("1,2,3", None),
            ("12", None),
        ];
        for (text, hint) in cases {
            assert_eq!(MarkHint::of(text), hint, "{text}");
        }
    }
}
