//! Cuts delimited text into rows and cells, by RFC 4180.
//!
//! The `csv` crate is not used because it hides three things that matter here: whether an empty cell was quoted,
//! empty lines, and a quote that is never closed.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr3};

#[derive(Clone, Debug)]
pub struct Syntax {
    pub delimiter: String,
    /// The space after each delimiter is not part of the value.
    pub is_spaced: bool,
}

/// A cell's place in its row, without its quotes.
pub struct Cell {
    range: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// `None` where there is nothing at all, not even quotes.
    pub fn text<'a>(&self, row: &'a str) -> Option<Cow<'a, str>> {
        let text = &row[self.range.clone()];
        (self.is_quoted || !text.is_empty())
            .then(|| if self.has_doubled_quotes { text.replace("\"\"", "\"").into() } else { text.into() })
    }
}

pub struct Row {
    /// Without the line end.
    pub length: usize,
    /// With it.
    pub next: usize,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    UnclosedQuote,
    TextAfterQuote,
}

impl Flaw {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnclosedQuote => "a quote is opened and never closed",
            Self::TextAfterQuote => "text follows a closing quote; a quote inside a quoted value must be doubled",
        }
    }
}

impl Syntax {
    pub fn new(delimiter: &str) -> Self {
        Self { delimiter: delimiter.to_owned(), is_spaced: false }
    }

    /// Visits the cells of the row that `bytes` start with.
    #[inline]
    pub fn row(&self, bytes: &[u8], mut visit: impl FnMut(Cell)) -> Row {
        let (mut start, mut flaw) = (0, None);
        loop {
            let end = if bytes.get(start) == Some(&b'"') {
                let Some((close, has_doubled_quotes)) = closing_quote(bytes, start + 1) else {
                    return Row { length: bytes.len(), next: bytes.len(), flaw: Some(Flaw::UnclosedQuote) };
                };
                visit(Cell { range: start + 1..close, is_quoted: true, has_doubled_quotes });
                let end = self.end_of_cell(bytes, close + 1);
                if !bytes[close + 1..end].trim_ascii().is_empty() {
                    flaw = Some(Flaw::TextAfterQuote);
                }
                end
            } else {
                let end = self.end_of_cell(bytes, start);
                visit(Cell { range: start..end, is_quoted: false, has_doubled_quotes: false });
                end
            };
            match bytes[end..] {
                [] => return Row { length: end, next: end, flaw },
                [b'\r', b'\n', ..] => return Row { length: end, next: end + 2, flaw },
                [b'\r' | b'\n', ..] => return Row { length: end, next: end + 1, flaw },
                _ => start = end + self.delimiter.len(),
            }
            start += usize::from(self.is_spaced && bytes.get(start) == Some(&b' '));
        }
    }

    #[inline]
    fn end_of_cell(&self, bytes: &[u8], mut place: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        while let Some(found) = memchr3(delimiter[0], b'\n', b'\r', &bytes[place..]) {
            place += found;
            if bytes[place] != delimiter[0] || delimiter.len() == 1 || bytes[place..].starts_with(delimiter) {
                return place;
            }
            place += 1;
        }
        bytes.len()
    }

    /// Every row of a whole text, as its cells and its flaw.
    pub fn rows<'a>(&self, mut text: &'a str) -> impl Iterator<Item = (Vec<Option<Cow<'a, str>>>, Option<Flaw>)> {
        std::iter::from_fn(move || {
            let mut cells = Vec::new();
            let row = (!text.is_empty()).then(|| self.row(text.as_bytes(), |cell| cells.push(cell.text(text))))?;
            text = &text[row.next..];
            Some((cells, row.flaw))
        })
    }
}

/// The quote that closes a value, and whether there are doubled ones before it.
#[inline]
fn closing_quote(bytes: &[u8], mut place: usize) -> Option<(usize, bool)> {
    let mut has_doubled = false;
    loop {
        place += memchr(b'"', &bytes[place..])?;
        if bytes.get(place + 1) != Some(&b'"') {
            return Some((place, has_doubled));
        }
        (place, has_doubled) = (place + 2, true);
    }
}
