//! A range of cells in A1 notation: `B2:D9`, `B:D`, or `B2` for everything to the right of and below that cell.

use std::fmt;
use std::ops::RangeInclusive;

use super::grid::CellPosition;
use crate::diagnostics::{Error, Result};

/// A rectangle of cells. Rows and columns are counted from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellRange {
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
}

impl CellRange {
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_a1(text)
            .ok_or_else(|| Error::invalid(format!("\"{text}\" is not a range of cells, such as B2:D9 or B2")))
    }

    /// Whether it has no last row.
    pub fn is_open_below(&self) -> bool {
        *self.rows.end() == u32::MAX
    }

    fn from_a1(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':').unwrap_or((text, ""));
        let first = Corner::parse(first)?;
        let last = Corner::parse(last)?;
        let rows = first.row.unwrap_or(0)..=last.row.unwrap_or(u32::MAX);
        let columns = first.column.unwrap_or(0)..=last.column.unwrap_or(u32::MAX);
        if rows.is_empty() || columns.is_empty() {
            return None;
        }
        Some(Self { rows, columns })
    }
}

/// Prints the range as it is written, without the bounds that are open.
impl fmt::Display for CellRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&address((*self.rows.start(), *self.columns.start())))?;
        match (*self.rows.end(), *self.columns.end()) {
            (u32::MAX, u32::MAX) => Ok(()),
            (u32::MAX, column) => write!(out, ":{}", column_letters(column)),
            (row, u32::MAX) => write!(out, ":{}", row + 1),
            corner => write!(out, ":{}", address(corner)),
        }
    }
}

pub fn column_letters(column: u32) -> String {
    rust_xlsxwriter::utility::column_number_to_name(column.min(16_383) as u16)
}

pub fn address((row, column): CellPosition) -> String {
    format!("{}{}", column_letters(column), u64::from(row) + 1)
}

/// One end of a range, in which the column, the row or both may be omitted.
struct Corner {
    column: Option<u32>,
    row: Option<u32>,
}

impl Corner {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().replace('$', "").to_ascii_uppercase();
        let (letters, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
        // Column letters are a number in bijective base 26: A is 1, Z is 26 and AA is 27.
        let mut column = 0_u32;
        for letter in letters.bytes() {
            column = column.checked_mul(26)?.checked_add(u32::from(letter - b'A') + 1)?;
        }
        let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
        Some(Self { column: column.checked_sub(1), row })
    }
}

#[cfg(test)]
mod tests {
    use super::CellRange;

    #[test]
    fn an_omitted_bound_is_open() {
        const END: u32 = u32::MAX;
        let cases = [
            ("B2:D9", 1..=8, 1..=3),
            ("B2", 1..=END, 1..=END),
            ("B:D", 0..=END, 1..=3),
            ("$2:$9", 1..=8, 0..=END),
            ("B2:D", 1..=END, 1..=3),
            (" $z$1 : aa1 ", 0..=0, 25..=26),
            ("XFD1048576", 1_048_575..=END, 16_383..=END),
        ];
        for (text, rows, columns) in cases {
            assert_eq!(CellRange::parse(text), Ok(CellRange { rows, columns }), "{text}");
        }
    }

    #[test]
    fn a_reversed_or_malformed_range_is_refused() {
        for text in ["D2:B9", "B9:D2", "A0", "2B", "A1:B2:C3", "Sheet1!A1", "AAAAAAAA1", "A99999999999", "É1"] {
            assert!(CellRange::parse(text).is_err(), "{text}");
        }
    }
}
