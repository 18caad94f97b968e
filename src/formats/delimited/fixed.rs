//! Fixed-width text, whose columns are told by the character positions that every line leaves blank.

use super::cells::{Cell, Row, SyntaxError};
use crate::formats::table::{self, CellType, Line};

#[derive(Clone, Debug)]
pub struct FixedColumns {
    /// Where each column but the first starts, in characters. The last runs to the end of the line.
    boundaries: Vec<usize>,
    last_width: usize,
    /// The cuts were detected, so a word that lies across one shows them to be wrong.
    is_detected: bool,
}

/// The character positions that hold something in any of some lines.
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

    fn spans(&self) -> Vec<std::ops::Range<usize>> {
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

/// Leaves out the later lines that repeat the first but for its page number.
fn without_page_titles<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let as_line = |text: &str| Line { cells: table::Cell::new(0, text).into_iter().collect(), ..Line::default() };
    let Some((first, later)) = lines.split_first() else { return vec![] };
    let title = as_line(first);
    let kept = later.iter().filter(|line| !title.is_same_page_title(&as_line(line)));
    std::iter::once(first).chain(kept).copied().collect()
}

fn is_padded(line: &str) -> bool {
    line.trim_end().contains("  ")
}

fn slice(line: &str, span: &std::ops::Range<usize>) -> String {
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

    /// `None` unless most lines are padded with spaces into at least two columns.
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
        // A title may be padded too, and a row with the longest values may not. So the second half of the padded lines
        // gives the columns, and every line that leaves their gaps open then widens them.
        let mut occupancy = Occupancy::default();
        let middle = &padded[padded.len() / 2..(padded.len() * 9).div_ceil(10)];
        middle.iter().for_each(|line| occupancy.add(line));
        let mut table = Vec::new();
        for line in lines {
            let mut with_line = occupancy.clone();
            with_line.add(line);
            let closed_gaps = occupancy.spans().len().saturating_sub(with_line.spans().len());
            let closes_a_wide_gap = |pair: &[std::ops::Range<usize>]| {
                pair[1].start - pair[0].end > 1 && with_line.0[pair[0].end..pair[1].start].iter().all(|it| *it)
            };
            if (closed_gaps == 0 || is_padded(line)) && !occupancy.spans().windows(2).any(closes_a_wide_gap) {
                occupancy = with_line;
                table.push(*line);
            }
        }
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
        let (mut start, mut position) = (0, 0);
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

/// A single blank position may be the space inside a name. It parts two columns only where the first line and most
/// others have a value on both sides, and those are not simply more words.
fn join_words(spans: Vec<std::ops::Range<usize>>, lines: &[&str]) -> Vec<std::ops::Range<usize>> {
    let below_titles = lines.iter().copied().skip_while(|line| !is_padded(line));
    let (rows, rules): (Vec<&str>, Vec<&str>) = below_titles.partition(|line| line.contains(char::is_alphanumeric));
    let has_rule = rules.iter().any(|line| line.split_whitespace().count() > 1);
    let mut columns: Vec<std::ops::Range<usize>> = Vec::new();
    for span in spans {
        let Some(previous) = columns.last_mut().filter(|previous| span.start - previous.end == 1 && !has_rule) else {
            columns.push(span);
            continue;
        };
        let values = |span| rows.iter().map(|line| slice(line, span)).collect::<Vec<_>>();
        let (left, right) = (values(&*previous), values(&span));
        let is_filled = |value: &&String| !value.trim().is_empty();
        let has_values = |values: &[String]| {
            values.first().is_some_and(|first| is_filled(&first))
                && values.iter().filter(is_filled).count() * 2 > values.len()
        };
        let is_padded = left.iter().filter(is_filled).any(|it| it.ends_with(' '))
            && left.iter().skip(1).any(|it| !it.ends_with(' '))
            || right.iter().filter(is_filled).any(|it| it.starts_with(' '));
        let is_typed =
            |values: &[String]| values.iter().skip(1).filter(is_filled).all(|it| CellType::of(it.trim()).is_typed());
        if has_values(&left) && has_values(&right) && (is_padded || is_typed(&left) || is_typed(&right)) {
            columns.push(span);
        } else {
            previous.end = span.end;
        }
    }
    columns
}
