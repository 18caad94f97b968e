//! Detects total and subtotal rows by three kinds of evidence: a label such as "Total", blanks in the columns that
//! identify a row, and numbers that equal the sum of those above them.

use std::collections::HashSet;

use super::cell_type::{CellType, numeric_values};
use super::line::{Cell, Line};
use super::{Lines, Table};
use crate::diagnostics::Result;
use crate::formats::vocabulary::TotalLabel;

/// Past this many lines into the body, a label alone does not justify reading the file again to check a sum.
const ALWAYS_SUMMED_LINES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum TotalGuess {
    Row,
    Total,
    /// The line could be a total or a row, and the user has to decide.
    Ambiguous,
    /// The same, for a last line whose only evidence is that it adds up.
    Unlabelled,
}

/// The sum of one column, computed twice: with the point as the decimal mark, and with the comma.
#[derive(Clone, Copy, Default)]
struct Sum {
    values: [f64; 2],
    terms: usize,
}

/// Sums the columns in a second, lazy pass over the file, which goes only as far as the last candidate for a total.
#[derive(Default)]
pub struct TotalDetector {
    lines: Option<Lines>,
    /// The index in the body of the next line to add.
    next: usize,
    overall: Vec<Sum>,
    /// The sums since the last total, which a subtotal would equal.
    since_last: Vec<Sum>,
    /// The first cell of each total so far.
    labels: HashSet<String>,
}

impl TotalDetector {
    /// Classifies the line at `index` in the body. `is_last` says that no row follows it.
    pub fn classify(&mut self, table: &Table, line: &Line, index: usize, is_last: bool) -> Result<TotalGuess> {
        let profile = &table.profile;
        let label = line.total_label();
        let numbers = line.cells.iter().filter(|cell| cell.cell_type == CellType::Number).count();
        let has_misplaced_label =
            line.cells.first().is_some_and(|cell| cell.cell_type == CellType::Text && profile.conflicts(cell));
        let is_unlike_rows = has_misplaced_label || profile.lacks_a_key(line);
        let placeholders = line.cells.iter().filter(|cell| cell.cell_type == CellType::Missing).count();
        let has_only_numbers = numbers + placeholders + 1 >= line.cells.len();
        let is_candidate = match label {
            Some(_) => is_unlike_rows || is_last || index < ALWAYS_SUMMED_LINES,
            None => is_unlike_rows && is_last && has_only_numbers,
        };
        if !is_candidate {
            return Ok(TotalGuess::Row);
        }
        if numbers == 0 || index == 0 {
            // There is nothing to add up: durations, formulas without a result, or a month without rows.
            let has_blanks = is_unlike_rows || line.cells.len() < table.header.names.len();
            return Ok(match label {
                Some(TotalLabel::Bare) if is_last && has_blanks && has_only_numbers && numbers + placeholders > 0 => {
                    TotalGuess::Total
                }
                Some(TotalLabel::Bare) if is_last && index > 0 && line.has_typed_cell() => TotalGuess::Ambiguous,
                _ => TotalGuess::Row,
            });
        }
        let (sums, terms) = self.count_sums(table, line, index)?;
        let adds_up = sums > 0 && (terms > 1 || label.is_some());
        let has_found_one = !self.labels.is_empty();
        let has_a_rows_label = line.cells[0].cell_type != CellType::Number && !profile.conflicts(&line.cells[0]);
        let is_small_count = |cell: &Cell| cell.cell_type != CellType::Number || cell.text.len() <= 2;
        let total_guess = match (label, is_unlike_rows) {
            // Small counts add up by chance.
            (None, _) if has_a_rows_label && sums < 2 && line.cells.iter().all(is_small_count) => TotalGuess::Row,
            (None, _) if has_a_rows_label && adds_up => TotalGuess::Unlabelled,
            (_, true) if adds_up => TotalGuess::Total,
            (Some(TotalLabel::Bare), true) => TotalGuess::Total,
            (Some(_), true) if self.labels.contains(&line.cells[0].text) => TotalGuess::Total,
            (Some(_), true) if has_only_numbers && (is_last || has_found_one) => TotalGuess::Ambiguous,
            (None, _) | (_, true) => TotalGuess::Row,
            // Where "Total" is one value of a category, it comes again and again and may well be wanted.
            (Some(TotalLabel::Bare), false) if adds_up && !is_last => TotalGuess::Ambiguous,
            (Some(TotalLabel::Bare), false) if adds_up => TotalGuess::Total,
            (Some(TotalLabel::Bare), false) if is_last || has_found_one => TotalGuess::Ambiguous,
            (Some(_), false) if adds_up && has_only_numbers && (terms > 1 || has_found_one) => TotalGuess::Total,
            (Some(_), false) if self.labels.contains(&line.cells[0].text) => TotalGuess::Ambiguous,
            (Some(_), false) if has_found_one && is_last && has_only_numbers => TotalGuess::Ambiguous,
            (Some(_), false) => TotalGuess::Row,
        };
        if total_guess != TotalGuess::Row {
            self.labels.insert(line.cells[0].text.clone());
            self.skip_total()?;
        }
        Ok(total_guess)
    }

    /// Returns how many of a line's numbers equal the sum of those above them, and the most terms in any such sum.
    fn count_sums(&mut self, table: &Table, line: &Line, index: usize) -> Result<(usize, usize)> {
        if self.lines.is_none() {
            self.lines = Some(table.body_lines()?);
            self.overall = vec![Sum::default(); table.header.names.len()];
            self.since_last = self.overall.clone();
        }
        while self.next < index {
            let Some(earlier) = self.next_line()? else { break };
            self.add(&earlier);
        }
        let mut sums = 0;
        let mut terms = 0;
        for cell in
            line.cells.iter().filter(|cell| cell.cell_type == CellType::Number && cell.column < self.overall.len())
        {
            let Some(stated) = numeric_values(&cell.text) else { continue };
            let candidates = [self.overall[cell.column], self.since_last[cell.column]];
            if let Some(sum) = candidates.iter().find(|sum| sum.equals(stated)) {
                sums += 1;
                terms = terms.max(sum.terms);
            }
        }
        Ok((sums, terms))
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        self.next += 1;
        self.lines.as_mut().and_then(Iterator::next).transpose()
    }

    fn add(&mut self, line: &Line) {
        for cell in line.cells.iter().filter(|cell| cell.cell_type == CellType::Number) {
            let Some(values) = numeric_values(&cell.text) else { continue };
            for sum in [self.overall.get_mut(cell.column), self.since_last.get_mut(cell.column)].into_iter().flatten() {
                sum.values = [sum.values[0] + values[0], sum.values[1] + values[1]];
                sum.terms += usize::from(values[0] != 0.0);
            }
        }
    }

    /// Skips the next line, which is a total, and starts a new subtotal.
    fn skip_total(&mut self) -> Result<()> {
        self.since_last.fill(Sum::default());
        self.next_line().map(drop)
    }
}

impl Sum {
    /// Compares to within half a cent, since a total may be rounded.
    fn equals(&self, stated: [f64; 2]) -> bool {
        let is_near = |(sum, stated): (f64, f64)| stated != 0.0 && (sum - stated).abs() <= 0.0051 + stated.abs() * 1e-9;
        self.values.into_iter().zip(stated).any(is_near)
    }
}
