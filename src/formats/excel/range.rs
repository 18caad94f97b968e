//! A block of cells, written `B2:D9`, `B:D` or, for everything right of and below a cell, `B2`.

use std::ops::RangeInclusive;

use crate::diagnostics::{Error, Result};

/// Counted from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellRange {
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
}

impl CellRange {
    pub fn parse(written: &str) -> Result<Self> {
        let parse = || {
            let (first, last) = written.split_once(':').unwrap_or((written, ""));
            let ((left, top), (right, bottom)) = (corner(first)?, corner(last)?);
            let range = Self {
                rows: top.unwrap_or(0)..=bottom.unwrap_or(u32::MAX),
                columns: left.unwrap_or(0)..=right.unwrap_or(u32::MAX),
            };
            (!range.rows.is_empty() && !range.columns.is_empty()).then_some(range)
        };
        parse().ok_or_else(|| Error::new(format!("\"{written}\" is not a range of cells, such as B2:D9 or B2")))
    }
}

/// The column and the row, each where it is given.
fn corner(written: &str) -> Option<(Option<u32>, Option<u32>)> {
    let written = written.trim().replace('$', "").to_ascii_uppercase();
    let (letters, digits) = written.split_at(written.bytes().take_while(u8::is_ascii_uppercase).count());
    let column = letters
        .bytes()
        .try_fold(0_u32, |so_far, letter| so_far.checked_mul(26)?.checked_add(u32::from(letter - b'A') + 1))?;
    let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
    Some((column.checked_sub(1), row))
}
