//! Tells a total from a row by its label, its blanks and whether it adds up.

use std::collections::HashSet;

use super::line::{Cell, Line};
use super::look::{Look, values_of};
use super::{Lines, Table};
use crate::diagnostics::Result;
use crate::formats::vocabulary::TotalLabel;

/// Further down, a line that only has a label in common with totals is not worth a second reading of the file.
const LINES_ALWAYS_ADDED: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    Row,
    Total,
    Unclear,
    /// As `Unclear`, for a last line that nothing but its sum marks as a total.
    Unlabelled,
}

/// One column's sum if its decimal mark is the point, and if it is the comma.
#[derive(Clone, Copy, Default)]
struct Sum {
    values: [f64; 2],
    terms: usize,
}

/// Adds up the columns by a second reading, which goes only as far as a line that may be a total.
#[derive(Default)]
pub struct Totals {
    lines: Option<Lines>,
    /// The index in the body of the line that comes next.
    next: usize,
    overall: Vec<Sum>,
    since_last: Vec<Sum>,
    /// The first cell of each total so far.
    labels: HashSet<String>,
}

impl Totals {
    /// `index` counts the body's lines. `is_last` says that no row follows.
    pub fn judge(&mut self, table: &Table, line: &Line, index: usize, is_last: bool) -> Result<Finding> {
        let profile = &table.profile;
        let label = line.total_label();
        let numbers = line.cells.iter().filter(|cell| cell.look == Look::Number).count();
        let has_misplaced_label = line.cells.first().is_some_and(|it| it.look == Look::Text && profile.conflicts(it));
        let is_unlike_rows = has_misplaced_label || profile.lacks_a_key(line);
        let placeholders = line.cells.iter().filter(|cell| cell.look == Look::Missing).count();
        let has_only_numbers = numbers + placeholders + 1 >= line.cells.len();
        let is_candidate = match label {
            Some(_) => is_unlike_rows || is_last || index < LINES_ALWAYS_ADDED,
            None => is_unlike_rows && is_last && has_only_numbers,
        };
        if is_candidate && (numbers == 0 || index == 0) {
            // There is nothing to add up: durations, formulas without a result, or a month without rows.
            let has_blanks = is_unlike_rows || line.cells.len() < table.header.names.len();
            return Ok(match label {
                Some(TotalLabel::Bare) if is_last && has_blanks && has_only_numbers && numbers + placeholders > 0 => {
                    Finding::Total
                }
                Some(TotalLabel::Bare) if is_last && index > 0 && line.has_typed_cell() => Finding::Unclear,
                _ => Finding::Row,
            });
        } else if !is_candidate {
            return Ok(Finding::Row);
        }
        let (sums, terms) = self.count_sums(table, line, index)?;
        let adds_up = sums > 0 && (terms > 1 || label.is_some());
        let has_found_one = !self.labels.is_empty();
        let has_a_rows_label = line.cells[0].look != Look::Number && !profile.conflicts(&line.cells[0]);
        let is_small_count = |cell: &Cell| cell.look != Look::Number || cell.text.len() <= 2;
        let finding = match (label, is_unlike_rows) {
            // Small counts add up by chance.
            (None, _) if has_a_rows_label && sums < 2 && line.cells.iter().all(is_small_count) => Finding::Row,
            (None, _) if has_a_rows_label && adds_up => Finding::Unlabelled,
            (_, true) if adds_up => Finding::Total,
            (Some(TotalLabel::Bare), true) => Finding::Total,
            (Some(_), true) if self.labels.contains(&line.cells[0].text) => Finding::Total,
            (Some(_), true) if has_only_numbers && (is_last || has_found_one) => Finding::Unclear,
            (None, _) | (_, true) => Finding::Row,
            // Where "Total" is one value of a category, it comes again and again and may well be wanted.
            (Some(TotalLabel::Bare), false) if adds_up && !is_last => Finding::Unclear,
            (Some(TotalLabel::Bare), false) if adds_up => Finding::Total,
            (Some(TotalLabel::Bare), false) if is_last || has_found_one => Finding::Unclear,
            (Some(_), false) if adds_up && has_only_numbers && (terms > 1 || has_found_one) => Finding::Total,
            (Some(_), false) if self.labels.contains(&line.cells[0].text) => Finding::Unclear,
            (Some(_), false) if has_found_one && is_last && has_only_numbers => Finding::Unclear,
            (Some(_), false) => Finding::Row,
        };
        if finding != Finding::Row {
            self.labels.insert(line.cells[0].text.clone());
            self.pass_over()?;
        }
        Ok(finding)
    }

    /// How many of a line's numbers are the sum of those above them, and the most terms that such a sum has.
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
        let (mut sums, mut terms) = (0, 0);
        for cell in line.cells.iter().filter(|cell| cell.look == Look::Number && cell.column < self.overall.len()) {
            let Some(stated) = values_of(&cell.text) else { continue };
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
        for cell in line.cells.iter().filter(|cell| cell.look == Look::Number) {
            let Some(values) = values_of(&cell.text) else { continue };
            for sum in [self.overall.get_mut(cell.column), self.since_last.get_mut(cell.column)].into_iter().flatten() {
                sum.values = [sum.values[0] + values[0], sum.values[1] + values[1]];
                sum.terms += usize::from(values[0] != 0.0);
            }
        }
    }

    /// Leaves the next line, a total, out of the sums.
    fn pass_over(&mut self) -> Result<()> {
        self.since_last.fill(Sum::default());
        self.next_line().map(drop)
    }
}

impl Sum {
    /// To the cent, since a total may be rounded.
    fn equals(&self, stated: [f64; 2]) -> bool {
        let is_near = |(sum, stated): (f64, f64)| stated != 0.0 && (sum - stated).abs() <= 0.0051 + stated.abs() * 1e-9;
        self.values.into_iter().zip(stated).any(is_near)
    }
}
