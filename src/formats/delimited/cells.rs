//! The CSV tokenizer: splits delimited text into rows and cells, by RFC 4180.
//!
//! The `csv` crate is not used because it hides three things that matter here: whether an empty cell was quoted, empty
//! lines, and a quote that is never closed. A differential test checks that the two otherwise agree.

use std::borrow::Cow;
use std::ops::Range;

use super::fixed::FixedColumns;
use crate::value::bytes::{Block, prefix_xor, push_prefix, set_bits};
use crate::value::cells::Quoting;

/// How a text separates, quotes and escapes its values.
#[derive(Clone, Debug)]
pub struct CsvDialect {
    pub delimiter: String,
    /// Whether the space after each delimiter is dropped.
    pub is_spaced: bool,
    /// Whether a quote at the start of a cell opens a quoted value.
    pub has_quotes: bool,
    /// Any quoting other than RFC 4180's or none. It takes a slower path.
    pub quoting: Option<Quoting>,
    /// The columns of fixed-width text, which has no delimiter.
    pub columns: Option<FixedColumns>,
    /// The marker that comment lines start with.
    pub comment: Option<String>,
}

pub struct Cell {
    /// Its bytes in the row, without the quotes around it.
    range: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
    /// Its text without escape characters, in a dialect that has custom quoting.
    unescaped: Option<Vec<u8>>,
}

impl Cell {
    #[inline]
    pub fn plain(range: Range<usize>) -> Self {
        Self { range, is_quoted: false, has_doubled_quotes: false, unescaped: None }
    }

    /// The cell's bytes as written, without the quotes around them.
    #[inline]
    pub fn bytes<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        &row[self.range.clone()]
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The cell's value. It is `None`, meaning null, if the cell is empty and not quoted.
    #[inline]
    pub fn text<'a>(&self, row: &'a str) -> Option<Cow<'a, str>> {
        if let Some(bytes) = &self.unescaped {
            return Some(String::from_utf8_lossy(bytes).into_owned().into());
        }
        let text = &row[self.range.clone()];
        if !self.is_quoted && text.is_empty() {
            return None;
        }
        Some(if self.has_doubled_quotes { undouble_quotes(text).into() } else { text.into() })
    }
}

/// Leaves out every second quote.
#[expect(unsafe_code)]
pub fn undouble_quotes(doubled: &str) -> String {
    let bytes = doubled.as_bytes();
    let mut copied = 0;
    let mut single = Vec::with_capacity(bytes.len() + 32);
    // All bits are set if the blocks so far hold an odd number of quotes.
    let mut carry = 0;
    for start in (0..bytes.len()).step_by(64) {
        let quotes = Block::<64>::at(bytes, start).find(b'"');
        let odd = prefix_xor(quotes) ^ carry;
        carry = (odd as i64 >> 63) as u64;
        for offset in set_bits(quotes & !odd) {
            push_prefix(&mut single, &bytes[copied..], start + offset - copied);
            copied = start + offset + 1;
        }
    }
    single.extend_from_slice(&bytes[copied..]);
    // SAFETY: this is a `str` without some of its quotes.
    unsafe { String::from_utf8_unchecked(single) }
}

/// Where a row ends, and what is wrong with it.
pub struct Row {
    /// The row's length in bytes, without its line end.
    pub length: usize,
    /// The offset of the next row.
    pub next: usize,
    pub error: Option<SyntaxError>,
}

impl Row {
    /// The first line of `bytes`, ignoring any quotes in it.
    pub fn of_line(bytes: &[u8]) -> Self {
        let length = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let line_end = if bytes[length..].starts_with(b"\r\n") { 2 } else { usize::from(length < bytes.len()) };
        Self { length, next: length + line_end, error: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyntaxError {
    UnclosedQuote,
    TextAfterQuote,
    /// A word lies across the boundary between two detected fixed-width columns.
    AcrossColumns,
}

impl SyntaxError {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnclosedQuote => "a quote is opened and never closed",
            Self::TextAfterQuote => "text follows a closing quote; a quote inside a quoted value must be doubled",
            Self::AcrossColumns => "a value runs across the edge of a fixed-width column; set `widths`",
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
        let mut start = 0;
        let mut error = None;
        loop {
            let end = if let Some(quoting) = &self.quoting {
                let Some((cell, end, has_trailing_text)) = self.custom_quoted_cell(quoting, bytes, start) else {
                    return Row { length: bytes.len(), next: bytes.len(), error: Some(SyntaxError::UnclosedQuote) };
                };
                visit(cell);
                if has_trailing_text {
                    error = Some(SyntaxError::TextAfterQuote);
                }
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

    /// Returns the cell at `start`, its end, and whether text follows its closing quote. It is `None` if the quote is
    /// never closed.
    #[cold]
    fn custom_quoted_cell(&self, quoting: &Quoting, bytes: &[u8], start: usize) -> Option<(Cell, usize, bool)> {
        let quote = quoting.quote.filter(|quote| bytes.get(start) == Some(quote));
        // If the dialect has quotes, escapes apply only inside them.
        let escape = if quote.is_some() || quoting.quote.is_none() { quoting.escape } else { None };
        let first = start + usize::from(quote.is_some());
        let mut text = Vec::new();
        let is_end = |rest: &[u8]| match quote {
            Some(quote) => rest.first() == Some(&quote),
            None => matches!(rest, [] | [b'\r' | b'\n', ..]) || rest.starts_with(self.delimiter.as_bytes()),
        };
        let mut offset = first;
        loop {
            let byte = bytes.get(offset).copied();
            let rest = bytes.get(offset + 1..).unwrap_or_default();
            let is_escape = match rest.first() {
                Some(next) if byte == escape => is_end(rest) || Some(*next) == escape,
                next => quote.is_some() && byte == quote && next.copied() == quote,
            };
            if !is_escape && is_end(&bytes[offset..]) {
                break;
            }
            text.push(*bytes.get(offset + usize::from(is_escape))?);
            offset += 1 + usize::from(is_escape);
        }
        let end = if quote.is_some() { self.end_of_cell(bytes, offset + 1) } else { offset };
        let is_null = quote.is_none() && bytes[first..offset] == *quoting.null.as_bytes();
        let cell = if is_null {
            Cell::plain(first..first)
        } else {
            Cell { range: first..offset, is_quoted: quote.is_some(), has_doubled_quotes: false, unescaped: Some(text) }
        };
        Some((cell, end, quote.is_some() && !bytes[offset + 1..end].trim_ascii().is_empty()))
    }

    /// The offset of the first delimiter or line end from `offset` on.
    #[inline]
    fn end_of_cell(&self, bytes: &[u8], offset: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        let mut start = offset;
        while start < bytes.len() {
            let block = Block::<16>::at(bytes, start);
            for found in set_bits(block.find(delimiter[0]) | block.find(b'\n') | block.find(b'\r')) {
                let end = (start + found).min(bytes.len());
                if delimiter.len() == 1 || bytes.get(end) != Some(&delimiter[0]) || bytes[end..].starts_with(delimiter)
                {
                    return end;
                }
            }
            start += 16;
        }
        bytes.len()
    }

    /// Splits a complete text into rows, each with its values and any error.
    pub fn rows<'a>(
        &self,
        mut text: &'a str,
    ) -> impl Iterator<Item = (Vec<Option<Cow<'a, str>>>, Option<SyntaxError>)> {
        std::iter::from_fn(move || {
            if text.is_empty() {
                return None;
            }
            let mut cells = Vec::new();
            let row = self.row(text.as_bytes(), |cell| cells.push(cell.text(text)));
            text = &text[row.next..];
            Some((cells, row.error))
        })
    }
}

/// Returns the offset of the quote that closes a value whose text starts at `first`, and whether the value contains
/// doubled quotes.
///
/// The closing quote is the first one that makes the count of quotes odd and is not followed by another. A prefix XOR
/// gives that parity for 64 bytes at once, as in simdjson.
#[inline]
fn closing_quote(bytes: &[u8], first: usize) -> Option<(usize, bool)> {
    // All bits are set if the blocks so far hold an odd number of quotes.
    let mut carry = 0;
    let mut has_doubled = false;
    for start in (first..bytes.len()).step_by(64) {
        let quotes = Block::<64>::at(bytes, start).find(b'"');
        let odd = prefix_xor(quotes) ^ carry;
        let before_a_quote = quotes >> 1 | u64::from(bytes.get(start + 64) == Some(&b'"')) << 63;
        if let Some(close) = set_bits(quotes & odd & !before_a_quote).next() {
            return Some((start + close, has_doubled || (quotes.trailing_zeros() as usize) < close));
        }
        carry = (odd as i64 >> 63) as u64;
        has_doubled |= quotes != 0;
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::{CsvDialect, SyntaxError};
    use crate::testing::check_property;

    /// A delimiter, and well-formed text with any mix of quoting and line ends.
    fn well_formed_text() -> impl Strategy<Value = (&'static str, String)> {
        const FRAGMENTS: &[&str] =
            &["a", "12", " ", "\"", ",", ";", "\t", "|", "\n", "\r\n", "é配", "0123456789abcdefghijklmnopqrstuv"];
        let cell = (vec(select(FRAGMENTS), 0..7), any::<bool>());
        let row = (vec(cell, 1..5), select(vec!["\n", "\r\n", "\r"]));
        let parts = (select(vec![",", ";", "\t", "|"]), vec(row, 1..6), any::<bool>());
        parts.prop_map(|(delimiter, rows, omits_last_line_end)| {
            let write = |(fragments, is_always_quoted): (Vec<&str>, bool)| {
                let value = fragments.concat();
                let is_quoted = is_always_quoted || value.contains(['"', '\r', '\n']) || value.contains(delimiter);
                if is_quoted { format!("\"{}\"", value.replace('"', "\"\"")) } else { value }
            };
            let mut text = String::new();
            for (cells, line_end) in rows {
                text += &cells.into_iter().map(write).collect::<Vec<_>>().join(delimiter);
                text += line_end;
            }
            if omits_last_line_end {
                text.truncate(text.trim_end_matches(['\r', '\n']).len());
            }
            (delimiter, text)
        })
    }

    /// The `csv` crate skips empty lines, so they are left out of the comparison.
    #[test]
    fn the_splitter_agrees_with_the_csv_crate_on_well_formed_text() {
        check_property(2000, well_formed_text(), |(delimiter, text)| {
            let mut reader = csv::ReaderBuilder::new();
            let reader = reader.has_headers(false).flexible(true).delimiter(delimiter.as_bytes()[0]);
            let records = reader.from_reader(text.as_bytes()).into_records();
            let expected: Vec<Vec<String>> =
                records.map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect();
            let mut rows: Vec<Vec<String>> = Vec::new();
            for (cells, error) in CsvDialect::new(delimiter).rows(&text) {
                assert_eq!(error, None);
                if cells != [None] {
                    rows.push(cells.into_iter().map(|cell| cell.unwrap_or_default().into_owned()).collect());
                }
            }
            assert_eq!(rows, expected);
        });
    }

    #[test]
    fn what_the_csv_crate_hides_is_reported() {
        let first_row = |text| CsvDialect::new(",").rows(text).next().unwrap();
        assert_eq!(first_row(",\"\""), (vec![None, Some("".into())], None));
        assert_eq!(first_row("\na"), (vec![None], None));
        assert_eq!(first_row("a,\"b\nc").1, Some(SyntaxError::UnclosedQuote));
        assert_eq!(first_row("\"a\"b,c").1, Some(SyntaxError::TextAfterQuote));
    }
}
