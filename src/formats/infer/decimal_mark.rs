//! Decides from a whole file whether the point or the comma is its decimal mark.

use super::{DecimalMark, ScalarKind, Token, may_group_thousands};
use crate::diagnostics::stats::NoteKind;
use crate::formats::io::input::Input;

/// How the file's separator bears on the question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    /// Spreadsheets separate with semicolons where the comma is taken for decimals.
    Semicolons,
    /// A quoted `1,5` is more likely a list than a number.
    Commas,
    Other,
}

/// What one value shows.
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
        if Token::classify(text, DecimalMark::Either).kind != ScalarKind::Number {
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

/// Whether digits stand in groups of three, between any of `separators`.
fn has_groups(integer: &str, separators: &str) -> bool {
    let groups: Vec<&str> = integer.trim_start_matches('-').split(|character| separators.contains(character)).collect();
    groups.len() > 1
        && groups.iter().all(|group| is_digits(group))
        && groups[0].len() <= 3
        && groups[1..].iter().all(|group| group.len() == 3)
}

#[derive(Clone, Copy, Default)]
struct ColumnHints {
    point: bool,
    comma: bool,
    /// How many values could be lists, and how many of those have the two decimals of an amount of money.
    lists: usize,
    amounts: usize,
    ambiguous: bool,
    ambiguous_point: bool,
    /// A number below a thousand has no mark.
    has_small_integer: bool,
}

/// The signs seen so far in each column of a file.
pub struct MarkEvidence {
    convention: Convention,
    columns: Vec<ColumnHints>,
}

impl MarkEvidence {
    pub fn new(convention: Convention, width: usize) -> Self {
        Self { convention, columns: vec![ColumnHints::default(); width] }
    }

    /// Gives whether the value tells the two marks apart.
    pub fn add(&mut self, column: usize, text: &str) -> bool {
        let Some(hints) = self.columns.get_mut(column) else { return false };
        hints.has_small_integer |= (2..=3).contains(&text.len()) && is_digits(text);
        let Some(hint) = MarkHint::of(text) else { return false };
        match hint {
            MarkHint::Point => hints.point = true,
            MarkHint::Comma => hints.comma = true,
            MarkHint::CommaOrList { decimals } => {
                hints.lists += 1;
                hints.amounts += usize::from(decimals == 2);
            }
            MarkHint::Ambiguous => {
                hints.ambiguous = true;
                hints.ambiguous_point |= text.contains('.');
            }
        }
        hint != MarkHint::Ambiguous
    }

    fn shows_comma(&self, hints: &ColumnHints) -> bool {
        let are_amounts = hints.lists > 1 && hints.lists == hints.amounts;
        hints.comma || are_amounts || hints.lists > 0 && self.convention == Convention::Semicolons
    }

    /// A column goes by its own values, and where those do not tell, by the file's.
    fn marks(&self) -> Vec<DecimalMark> {
        let has_points = self.columns.iter().any(|hints| hints.point);
        let has_commas = self.columns.iter().any(|hints| self.shows_comma(hints));
        let has_lists = self.convention != Convention::Commas && self.columns.iter().any(|hints| hints.lists > 0);
        let of_file = match (has_points, has_commas) {
            (true, false) => DecimalMark::Point,
            (false, true) => DecimalMark::Comma,
            (false, false) if self.convention != Convention::Semicolons && !has_lists => DecimalMark::Point,
            _ => DecimalMark::Either,
        };
        let of_column = |hints: &ColumnHints| {
            if hints.point {
                DecimalMark::Point
            } else if self.shows_comma(hints) && (!has_points || self.convention == Convention::Semicolons) {
                DecimalMark::Comma
            } else if !has_points && !has_commas && hints.ambiguous_point && hints.has_small_integer {
                // Beside 950, 68.350 is more likely thousands than a fraction.
                DecimalMark::Either
            } else if of_file == DecimalMark::Either && (hints.comma || hints.lists > 0) {
                DecimalMark::Point
            } else {
                of_file
            }
        };
        self.columns.iter().map(of_column).collect()
    }

    /// Each column's mark. One that is read as text only because its mark is not known is reported.
    pub fn decide(&self, input: &Input, names: &[String]) -> Vec<DecimalMark> {
        if let Some(mark) = input.options.decimal_mark {
            return vec![mark; self.columns.len()];
        }
        let marks = self.marks();
        for ((hints, mark), name) in self.columns.iter().zip(&marks).zip(names) {
            if hints.ambiguous && *mark == DecimalMark::Either {
                let reason = "nothing shows whether its marks are for decimals or for thousands; set decimal";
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
