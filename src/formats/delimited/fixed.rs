//! Fixed-width text. Its columns are detected from a vertical projection of the lines: the character positions that are
//! blank in every line are the gaps between columns.

use std::ops::Range;

use super::cells::{Cell, Row, SyntaxError};
use crate::formats::table::{self, CellType, Line};

#[derive(Clone, Debug)]
pub struct FixedColumns {
    /// Where each column but the first starts, in characters. The last runs to the end of the line.
    boundaries: Vec<usize>,
    last_width: usize,
    /// Whether the boundaries were detected, in which case a word that lies across one shows that they are wrong.
    is_detected: bool,
}

/// For each character position, whether any line has something other than a space there.
#[derive(Clone, Default)]
struct Occupancy(Vec<bool>);

impl Occupancy {
    fn add(&mut self, line: &str) {
        for (position, ch) in line.chars().enumerate() {
            if position == self.0.len() {
                self.0.push(false);
            }
            self.0[position] |= ch != ' ';
        }
    }

    /// The runs of occupied positions.
    fn spans(&self) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut start = 0;
        for run in self.0.chunk_by(|a, b| a == b) {
            if run[0] {
                spans.push(start..start + run.len());
            }
            start += run.len();
        }
        spans
    }
}

/// Drops the lines that repeat the first one except for its page number.
fn without_page_titles<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let as_line = |text: &str| Line { cells: table::Cell::new(0, text).into_iter().collect(), ..Line::default() };
    let Some((first, later)) = lines.split_first() else { return vec![] };
    let title = as_line(first);
    let kept = later.iter().filter(|line| !title.is_same_page_title(&as_line(line)));
    std::iter::once(first).chain(kept).copied().collect()
}

/// Returns the lines that share their columns, with the positions that they occupy.
///
/// A title may be padded too, and a row with the longest values may not be. So the columns are first taken from the
/// second half of the padded lines, and then widened by every line that leaves their gaps open.
fn aligned_lines<'a>(lines: &[&'a str], padded: &[&str]) -> (Occupancy, Vec<&'a str>) {
    let mut occupancy = Occupancy::default();
    for line in &padded[padded.len() / 2..(padded.len() * 9).div_ceil(10)] {
        occupancy.add(line);
    }
    let mut aligned = Vec::new();
    for line in lines {
        let spans = occupancy.spans();
        let mut with_line = occupancy.clone();
        with_line.add(line);
        let closes_a_gap = with_line.spans().len() < spans.len();
        let closes_a_wide_gap = spans.windows(2).any(|pair| {
            let gap = &with_line.0[pair[0].end..pair[1].start];
            gap.len() > 1 && !gap.contains(&false)
        });
        if (!closes_a_gap || is_padded(line)) && !closes_a_wide_gap {
            occupancy = with_line;
            aligned.push(*line);
        }
    }
    (occupancy, aligned)
}

fn is_padded(line: &str) -> bool {
    line.trim_end().contains("  ")
}

fn slice(line: &str, span: &Range<usize>) -> String {
    line.chars().skip(span.start).take(span.len()).collect()
}

impl FixedColumns {
    pub fn of_widths(widths: &[usize]) -> Self {
        let mut boundaries = Vec::new();
        let mut end: usize = 0;
        for width in widths {
            end = end.saturating_add(*width);
            boundaries.push(end);
        }
        // The last column takes the rest of the line, so that nothing is lost.
        boundaries.pop();
        Self { boundaries, last_width: widths.last().copied().unwrap_or(1), is_detected: false }
    }

    pub fn widths(&self) -> Vec<usize> {
        let starts = std::iter::once(&0).chain(&self.boundaries);
        self.boundaries.iter().zip(starts).map(|(end, start)| end - start).chain([self.last_width]).collect()
    }

    /// Detects the columns. It is `None` unless most lines are padded with spaces into at least two columns.
    pub fn detect(lines: &[&str]) -> Option<Self> {
        const MAX_LINE_BYTES: usize = 10_000;
        if lines.iter().any(|line| line.len() > MAX_LINE_BYTES || line.contains('\t')) {
            return None;
        }
        let lines = &without_page_titles(lines);
        let padded: Vec<&str> = lines.iter().copied().filter(|line| is_padded(line)).collect();
        if padded.len() < 2 || padded.len() * 2 < lines.len() {
            return None;
        }
        let (occupancy, table) = aligned_lines(lines, &padded);
        let spans = join_words(occupancy.spans(), &table);
        if spans.len() < 2 || table.len() < 3 || table.len() * 3 < lines.len() * 2 {
            return None;
        }
        let boundaries = spans.windows(2).map(|pair| {
            let is_flush_left = table.iter().all(|line| {
                let value = slice(line, &pair[1]);
                value.trim().is_empty() || !value.starts_with(' ')
            });
            let holds_numbers =
                |span| table.iter().skip(1).all(|line| CellType::of(slice(line, span).trim()) == CellType::Number);
            // The gap goes to the column whose values would grow into it, and numbers grow to the left.
            if is_flush_left && !pair.iter().all(holds_numbers) { pair[1].start } else { pair[0].end + 1 }
        });
        let boundaries: Vec<usize> = boundaries.collect();
        Some(Self { last_width: occupancy.0.len() - boundaries[boundaries.len() - 1], boundaries, is_detected: true })
    }

    /// Visits the trimmed cells of the line that `bytes` start with.
    #[cold]
    pub fn row(&self, bytes: &[u8], visit: &mut dyn FnMut(Cell)) -> Row {
        let mut row = Row::of_line(bytes);
        let line = &bytes[..row.length];
        if line.trim_ascii().is_empty() {
            visit(Cell::plain(0..0));
            return row;
        }
        let is_character_start = |offset: &usize| line[*offset] & 0xc0 != 0x80;
        let mut offsets = (0..line.len()).filter(is_character_start);
        let mut start = 0;
        let mut position = 0;
        for boundary in self.boundaries.iter().map(Some).chain([None]) {
            let end = boundary.and_then(|boundary| offsets.nth(boundary - position)).unwrap_or(line.len());
            position = boundary.map_or(0, |boundary| boundary.saturating_add(1));
            if self.is_detected && end > 0 && end < line.len() && line[end - 1] != b' ' && line[end] != b' ' {
                row.error = Some(SyntaxError::AcrossColumns);
            }
            let value = line[start..end].trim_ascii();
            let value_start = end - line[start..end].trim_ascii_start().len();
            visit(Cell::plain(value_start..value_start + value.len()));
            start = end;
        }
        row
    }
}

/// Joins spans that are words of one column. A single blank position may be the space inside a name, so it separates
/// two columns only if the first line and most others have a value on both sides, and those values are padded or typed.
fn join_words(spans: Vec<Range<usize>>, lines: &[&str]) -> Vec<Range<usize>> {
    let below_titles = lines.iter().copied().skip_while(|line| !is_padded(line));
    let (rows, rules): (Vec<&str>, Vec<&str>) = below_titles.partition(|line| line.contains(char::is_alphanumeric));
    let has_rule = rules.iter().any(|line| line.split_whitespace().count() > 1);
    let mut columns: Vec<Range<usize>> = Vec::new();
    for span in spans {
        let Some(previous) = columns.last_mut().filter(|previous| span.start - previous.end == 1 && !has_rule) else {
            columns.push(span);
            continue;
        };
        let values = |span| rows.iter().map(|line| slice(line, span)).collect::<Vec<_>>();
        let left = values(&*previous);
        let right = values(&span);
        let is_filled = |value: &&String| !value.trim().is_empty();
        let has_values = |values: &[String]| {
            values.first().is_some_and(|first| is_filled(&first))
                && values.iter().filter(is_filled).count() * 2 > values.len()
        };
        let is_padded = left.iter().filter(is_filled).any(|value| value.ends_with(' '))
            && left.iter().skip(1).any(|value| !value.ends_with(' '))
            || right.iter().filter(is_filled).any(|value| value.starts_with(' '));
        let is_typed = |values: &[String]| {
            values.iter().skip(1).filter(is_filled).all(|value| CellType::of(value.trim()).is_typed())
        };
        if has_values(&left) && has_values(&right) && (is_padded || is_typed(&left) || is_typed(&right)) {
            columns.push(span);
        } else {
            previous.end = span.end;
        }
    }
    columns
}
