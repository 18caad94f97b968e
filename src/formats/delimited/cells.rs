//! Cuts delimited text into rows and cells, by RFC 4180.
//!
//! The `csv` crate is not used because it hides three things that matter here: whether an empty cell was quoted,
//! empty lines, and a quote that is never closed.

use std::borrow::Cow;
use std::ops::Range;

use super::fixed::FixedColumns;
use crate::value::bytes::{Block, for_each_match, prefix_xor, push_prefix, set_bits};
use crate::value::cells::Quoting;

#[derive(Clone, Debug)]
pub struct CsvDialect {
    pub delimiter: String,
    /// The space after each delimiter is not part of the value.
    pub is_spaced: bool,
    /// A quote at the start of a cell opens a quoted value.
    pub has_quotes: bool,
    /// For any other way of quoting than RFC 4180's or none.
    pub quoting: Option<Quoting>,
    /// For fixed-width text, which has no delimiter.
    pub columns: Option<FixedColumns>,
    /// What comment lines start with.
    pub comment: Option<String>,
}

/// A cell's place in its row, without its quotes.
pub struct Cell {
    range: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
    /// Its text, where escapes make that differ from what is written.
    unescaped: Option<Vec<u8>>,
}

impl Cell {
    #[inline]
    pub fn plain(range: Range<usize>) -> Self {
        Self { range, is_quoted: false, has_doubled_quotes: false, unescaped: None }
    }

    /// As it is written, between any quotes.
    #[inline]
    pub fn bytes<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        &row[self.range.clone()]
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// `None` where there is nothing at all, not even quotes.
    #[inline]
    pub fn text<'a>(&self, row: &'a str) -> Option<Cow<'a, str>> {
        if let Some(bytes) = &self.unescaped {
            return Some(String::from_utf8_lossy(bytes).into_owned().into());
        }
        let text = &row[self.range.clone()];
        (self.is_quoted || !text.is_empty())
            .then(|| if self.has_doubled_quotes { undouble_quotes(text).into() } else { text.into() })
    }
}

fn undouble_quotes(doubled: &str) -> String {
    let (bytes, mut copied) = (doubled.as_bytes(), 0);
    let mut single = Vec::with_capacity(bytes.len() + 32);
    for_each_match(bytes, bytes.len(), b'"', |place| {
        if place >= copied {
            push_prefix(&mut single, &bytes[copied..], place + 1 - copied);
            copied = place + 2;
        }
    });
    single.extend_from_slice(&bytes[copied..]);
    // SAFETY: this is a `str` without some of its quotes.
    unsafe { String::from_utf8_unchecked(single) }
}

pub struct Row {
    /// Without the line end.
    pub length: usize,
    /// With it.
    pub next: usize,
    pub error: Option<SyntaxError>,
}

impl Row {
    /// The line that `bytes` start with, whatever is in it.
    pub fn of_line(bytes: &[u8]) -> Self {
        let length = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let line_end = if bytes[length..].starts_with(b"\r\n") { 2 } else { usize::from(length < bytes.len()) };
        Self { length, next: length + line_end, error: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SyntaxError {
    UnclosedQuote,
    TextAfterQuote,
    AcrossColumns,
}

impl SyntaxError {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnclosedQuote => "a quote is opened and never closed",
            Self::TextAfterQuote => "text follows a closing quote; a quote inside a quoted value must be doubled",
            Self::AcrossColumns => "a value runs across the edge of a fixed-width column; set widths",
        }
    }
}

impl CsvDialect {
    pub fn new(delimiter: &str) -> Self {
        Self {
            delimiter: delimiter.to_owned(),
            is_spaced: false,
            has_quotes: true,
            quoting: None,
            columns: None,
            comment: None,
        }
    }

    pub fn with_quoting(self, quoting: Option<&Quoting>) -> Self {
        let Some(quoting) = quoting else { return self };
        let is_standard =
            quoting.escape.is_none() && quoting.null.is_empty() && matches!(quoting.quote, None | Some(b'"'));
        Self { has_quotes: quoting.quote.is_some(), quoting: (!is_standard).then(|| quoting.clone()), ..self }
    }

    /// The line that `bytes` start with, if it is a comment.
    #[inline]
    pub fn comment_line(&self, bytes: &[u8]) -> Option<Row> {
        bytes.starts_with(self.comment.as_ref()?.as_bytes()).then(|| Row::of_line(bytes))
    }

    /// Visits the cells of the row that `bytes` start with.
    #[inline]
    pub fn row(&self, bytes: &[u8], mut visit: impl FnMut(Cell)) -> Row {
        if let Some(columns) = &self.columns {
            return columns.row(bytes, &mut visit);
        }
        let (mut start, mut error) = (0, None);
        loop {
            let end = if let Some(quoting) = &self.quoting {
                let Some((cell, end, has_trailing_text)) = self.custom_quoted_cell(quoting, bytes, start) else {
                    return Row { length: bytes.len(), next: bytes.len(), error: Some(SyntaxError::UnclosedQuote) };
                };
                visit(cell);
                error = error.or(has_trailing_text.then_some(SyntaxError::TextAfterQuote));
                end
            } else if bytes.get(start) == Some(&b'"') && self.has_quotes {
                let Some((close, has_doubled_quotes)) = closing_quote(bytes, start + 1) else {
                    return Row { length: bytes.len(), next: bytes.len(), error: Some(SyntaxError::UnclosedQuote) };
                };
                visit(Cell { range: start + 1..close, is_quoted: true, has_doubled_quotes, unescaped: None });
                let end = self.end_of_cell(bytes, close + 1);
                if !bytes[close + 1..end].trim_ascii().is_empty() {
                    error = Some(SyntaxError::TextAfterQuote);
                }
                end
            } else {
                let end = self.end_of_cell(bytes, start);
                visit(Cell::plain(start..end));
                end
            };
            match bytes[end..] {
                [] => return Row { length: end, next: end, error },
                [b'\r', b'\n', ..] => return Row { length: end, next: end + 2, error },
                [b'\r' | b'\n', ..] => return Row { length: end, next: end + 1, error },
                _ => start = end + self.delimiter.len(),
            }
            start += usize::from(self.is_spaced && bytes.get(start) == Some(&b' '));
        }
    }

    /// The cell at `start`, its end, and whether text follows its closing quote. `None` if there is no closing quote.
    #[cold]
    fn custom_quoted_cell(&self, quoting: &Quoting, bytes: &[u8], start: usize) -> Option<(Cell, usize, bool)> {
        let quote = quoting.quote.filter(|quote| bytes.get(start) == Some(quote));
        let escape = quoting.escape.filter(|_| quote.is_some() || quoting.quote.is_none());
        let (first, mut text) = (start + usize::from(quote.is_some()), Vec::new());
        let is_end = |rest: &[u8]| match quote {
            Some(quote) => rest.first() == Some(&quote),
            None => matches!(rest, [] | [b'\r' | b'\n', ..]) || rest.starts_with(self.delimiter.as_bytes()),
        };
        let mut place = first;
        loop {
            let (byte, rest) = (bytes.get(place).copied(), bytes.get(place + 1..).unwrap_or_default());
            let is_escape = match rest.first() {
                Some(next) if byte == escape => is_end(rest) || Some(*next) == escape,
                next => quote.is_some() && byte == quote && next.copied() == quote,
            };
            if !is_escape && is_end(&bytes[place..]) {
                break;
            }
            text.push(*bytes.get(place + usize::from(is_escape))?);
            place += 1 + usize::from(is_escape);
        }
        let end = if quote.is_some() { self.end_of_cell(bytes, place + 1) } else { place };
        let is_null = quote.is_none() && bytes[first..place] == *quoting.null.as_bytes();
        let (range, unescaped) = if is_null { (first..first, None) } else { (first..place, Some(text)) };
        let cell = Cell { range, is_quoted: quote.is_some(), has_doubled_quotes: false, unescaped };
        Some((cell, end, quote.is_some() && !bytes[place + 1..end].trim_ascii().is_empty()))
    }

    #[inline]
    fn end_of_cell(&self, bytes: &[u8], place: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        let is_end = |place: &usize| {
            delimiter.len() == 1 || bytes[*place] != delimiter[0] || bytes[*place..].starts_with(delimiter)
        };
        let in_block = |start: usize| {
            let block = Block::<16>::at(bytes, start);
            set_bits(block.find(delimiter[0]) | block.find(b'\n') | block.find(b'\r'))
                .map(|place| start + place)
                .take_while(|place| *place < bytes.len())
                .find(is_end)
        };
        (place..bytes.len()).step_by(16).find_map(in_block).unwrap_or(bytes.len())
    }

    /// Every row of a whole text, as its cells and its flaw.
    pub fn rows<'a>(
        &self,
        mut text: &'a str,
    ) -> impl Iterator<Item = (Vec<Option<Cow<'a, str>>>, Option<SyntaxError>)> {
        std::iter::from_fn(move || {
            let mut cells = Vec::new();
            let row = (!text.is_empty()).then(|| self.row(text.as_bytes(), |cell| cells.push(cell.text(text))))?;
            text = &text[row.next..];
            Some((cells, row.error))
        })
    }
}

/// The quote that closes a value, and whether there are doubled ones before it.
#[inline]
fn closing_quote(bytes: &[u8], place: usize) -> Option<(usize, bool)> {
    let (mut was_odd, mut has_doubled) = (0, false);
    for start in (place..bytes.len()).step_by(64) {
        let quotes = Block::<64>::at(bytes, start).find(b'"');
        let (odd, before_a_quote) =
            (prefix_xor(quotes) ^ was_odd, quotes >> 1 | u64::from(bytes.get(start + 64) == Some(&b'"')) << 63);
        if let Some(close) = set_bits(quotes & odd & !before_a_quote).next() {
            return Some((start + close, has_doubled || (quotes.trailing_zeros() as usize) < close));
        }
        (was_odd, has_doubled) = ((odd as i64 >> 63) as u64, has_doubled || quotes != 0);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::CsvDialect;

    /// The `csv` crate passes over empty lines, so they are left out of the comparison.
    #[test]
    fn the_splitter_agrees_with_the_csv_crate_on_well_formed_text() {
        const PIECES: [&str; 12] =
            ["a", "12", " ", "\"", ",", ";", "\t", "|", "\n", "\r\n", "é配", "0123456789abcdefghijklmnopqrstuv"];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let delimiter = random.choice([",", ";", "\t", "|"]).unwrap();
            let mut text = String::new();
            for _ in 0..random.usize(1..6) {
                let cells: Vec<String> = (0..random.usize(1..5))
                    .map(|_| {
                        let value: String = (0..random.usize(..7)).map(|_| random.choice(PIECES).unwrap()).collect();
                        let needs_quotes = value.contains(['"', '\r', '\n']) || value.contains(delimiter);
                        if needs_quotes || random.bool() {
                            format!("\"{}\"", value.replace('"', "\"\""))
                        } else {
                            value
                        }
                    })
                    .collect();
                text += &cells.join(delimiter);
                text += random.choice(["\n", "\r\n", "\r"]).unwrap();
            }
            let text = if random.bool() { text.trim_end_matches(['\r', '\n']) } else { &text };

            let mut reader = csv::ReaderBuilder::new();
            let reader = reader.has_headers(false).flexible(true).delimiter(delimiter.as_bytes()[0]);
            let records = reader.from_reader(text.as_bytes()).into_records();
            let theirs: Vec<Vec<String>> =
                records.map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect();
            let mut ours: Vec<Vec<String>> = Vec::new();
            for (cells, error) in CsvDialect::new(delimiter).rows(text) {
                assert!(error.is_none(), "{text:?}");
                if cells != [None] {
                    ours.push(cells.into_iter().map(|cell| cell.unwrap_or_default().into_owned()).collect());
                }
            }
            assert_eq!(ours, theirs, "{text:?}");
        }
    }
}
