//! A line of delimited text or a row of a sheet, and the features by which it is classified.

use super::cell_type::CellType;
use crate::diagnostics::messages;
use crate::formats::vocabulary::{self, FooterOpening, TotalLabel};

/// A filled cell.
#[derive(Clone, Debug)]
pub struct Cell {
    pub column: usize,
    /// The text without surrounding spaces, unless those were in quotes.
    pub text: String,
    pub cell_type: CellType,
    /// The number of columns that the cell is merged across.
    pub span: usize,
}

impl Cell {
    /// Returns `None` if the text is blank.
    pub fn new(column: usize, text: &str) -> Option<Self> {
        let text = text.trim_matches(is_padding);
        (!text.is_empty()).then(|| Self { column, text: text.to_owned(), cell_type: CellType::of(text), span: 1 })
    }
}

/// Old programs end a file with Ctrl-Z, or fill its last block with NULs.
fn is_padding(ch: char) -> bool {
    ch.is_whitespace() || matches!(ch, '\0' | '\u{1a}' | '\u{feff}')
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The line number, counted from 1.
    pub number: u64,
    /// The filled cells, from left to right.
    pub cells: Vec<Cell>,
    /// The number of cells written, filled or not. It is `None` on a sheet, whose rows have no end.
    pub width: Option<usize>,
    /// Whether a space follows each separator.
    pub is_spaced: bool,
    /// Whether the line is spaced in a file that is not, so that its separators may be the commas of a sentence.
    pub is_prose: bool,
    /// Whether the line above is empty.
    pub follows_gap: bool,
}

/// The features of a line that are cheap enough to compute for every line, without building a [`Line`].
pub struct LineSummary<'a> {
    pub width: Option<usize>,
    /// The number of filled cells.
    pub filled: usize,
    /// The column after the last filled one.
    pub end_column: usize,
    /// The first filled cell's column and text.
    pub first: Option<(usize, &'a [u8])>,
}

impl Line {
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The number of values in the line. A sentence counts as one, whatever commas it has.
    pub fn value_count(&self) -> usize {
        if self.is_prose { 1 } else { self.cells.len() }
    }

    pub fn cell(&self, column: usize) -> Option<&Cell> {
        let index = self.cells.binary_search_by_key(&column, |cell| cell.column).ok()?;
        Some(&self.cells[index])
    }

    /// The column after its last filled one.
    pub fn end_column(&self) -> usize {
        self.cells.last().map_or(0, |last| last.column + 1)
    }

    pub fn text(&self) -> String {
        self.cells.iter().map(|cell| cell.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn quoted(&self) -> String {
        messages::quoted(&self.text())
    }

    fn first_text(&self) -> &str {
        self.cells.first().map_or("", |first| &first.text)
    }

    pub fn has_typed_cell(&self) -> bool {
        self.cells.iter().any(|cell| cell.cell_type.is_typed())
    }

    /// Whether the line starts with a common comment marker. `#1`, `#ff0000` and a lone `#` are values or names.
    pub fn is_comment(&self) -> bool {
        let first = self.first_text();
        let is_alone = self.value_count() == 1 && self.width.is_some_and(|width| width == 1 || self.is_prose);
        ["# ", "## ", "// ", "% ", "/*"].iter().any(|start| first.starts_with(start))
            || is_alone && first.starts_with('#') && !first[1..].starts_with(char::is_alphanumeric)
    }

    /// Whether the line starts with a label and a colon, as in `Account:,12345` or `Source: ERP`.
    pub fn has_label(&self) -> bool {
        let first = self.first_text();
        self.cells.first().is_some_and(|cell| matches!(cell.cell_type, CellType::Text | CellType::Code))
            && (first.ends_with(':') || first.contains(": "))
    }

    /// Whether the line is drawn with characters such as `-----` or `=====`.
    pub fn is_horizontal_rule(&self) -> bool {
        let is_drawn = |cell: &Cell| cell.text.chars().all(|ch| "-=_+:| ".contains(ch));
        self.cells.iter().all(is_drawn) && self.cells.iter().any(|cell| cell.text.len() >= 3)
    }

    pub fn footer_opening(&self) -> FooterOpening {
        match self.cells.first() {
            Some(first) if matches!(first.cell_type, CellType::Text | CellType::Code) => {
                vocabulary::footer_opening(&first.text)
            }
            _ => FooterOpening::None,
        }
    }

    /// Whether two lines differ only in their page number.
    pub fn is_same_page_title(&self, other: &Self) -> bool {
        let letters = |line: &Self| line.text().chars().filter(|ch| ch.is_alphabetic()).collect::<String>();
        let ends_with_page = |text: &str| {
            let before_number = text.trim_end_matches(|ch: char| !ch.is_alphabetic()).to_lowercase();
            before_number.len() < text.len() && ["page", "seite"].iter().any(|word| before_number.ends_with(word))
        };
        ends_with_page(self.text().split(" of ").next().unwrap_or_default()) && letters(self) == letters(other)
    }

    pub fn total_label(&self) -> Option<TotalLabel> {
        vocabulary::total_label(self.first_text())
    }

    pub fn has_same_cells(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Cell, &Cell)| a.column == b.column && a.text == b.text;
        self.cells.len() == other.cells.len() && self.cells.iter().zip(&other.cells).all(is_same)
    }
}
