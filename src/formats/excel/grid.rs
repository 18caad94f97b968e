//! The filled cells of one sheet.

use std::collections::BTreeMap;

use chrono::{NaiveDateTime, NaiveTime};

use crate::formats::infer::ScalarKind;
use crate::value::time;

/// The row and the column, counted from 0.
pub type Position = (u32, u32);

#[derive(Clone)]
pub enum Cell {
    Value(ScalarKind, String),
    /// Text of a format that has no types.
    Untyped(String),
    /// Such as `#REF!`.
    Error(String),
    /// A formula whose result was never saved.
    UnsavedFormula(String),
}

/// A row's cells by column.
pub type Row = Vec<(u32, Cell)>;

/// Merged cells, from the first corner to the last.
pub struct MergedArea {
    pub start: Position,
    pub end: Position,
}

/// Only what is filled is held, so one stray cell far away costs nothing.
#[derive(Default)]
pub struct Grid {
    pub rows: BTreeMap<u32, Row>,
    pub merged: Vec<MergedArea>,
}

impl Grid {
    pub fn put(&mut self, (row, column): Position, cell: Cell) {
        put_in_row(self.rows.entry(row).or_default(), column, cell);
    }

    pub fn get_mut(&mut self, (row, column): Position) -> Option<&mut Cell> {
        let cells = self.rows.get_mut(&row)?;
        let index = cells.binary_search_by_key(&column, |(column, _)| *column).ok()?;
        Some(&mut cells[index].1)
    }
}

pub fn put_in_row(cells: &mut Row, column: u32, cell: Cell) {
    match cells.binary_search_by_key(&column, |(column, _)| *column) {
        Ok(index) => cells[index].1 = cell,
        Err(index) => cells.insert(index, (column, cell)),
    }
}

impl MergedArea {
    pub fn cells(&self) -> u64 {
        let length = |from: u32, to: u32| u64::from(to.saturating_sub(from)) + 1;
        length(self.start.0, self.end.0).saturating_mul(length(self.start.1, self.end.1))
    }
}

impl Cell {
    pub fn text(&self) -> &str {
        match self {
            Self::Value(_, text) | Self::Untyped(text) | Self::Error(text) | Self::UnsavedFormula(text) => text,
        }
    }

    pub fn string(text: String) -> Self {
        Self::Value(if text.trim().is_empty() { ScalarKind::Blank } else { ScalarKind::Text }, text)
    }

    pub fn number(value: f64) -> Self {
        if value.fract() == 0.0 && value.abs() < 1e18 {
            return Self::Value(ScalarKind::Number, value.to_string());
        }
        // The standard library picks the other of two equally short spellings, which would not count as surviving.
        Self::Value(ScalarKind::Number, zmij::Buffer::new().format(value).to_owned())
    }

    pub fn datetime(datetime: NaiveDateTime) -> Self {
        if datetime.time() == NaiveTime::MIN {
            Self::Value(ScalarKind::Date, datetime.date().to_string())
        } else {
            Self::Value(ScalarKind::Timestamp, time::datetime_text(datetime))
        }
    }

    /// A time of day or a length of time, which no type of ours holds, as `09:30:00`.
    pub fn duration(days: f64) -> Self {
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        let fraction = if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
        let sign = if days < 0.0 { "-" } else { "" };
        let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        Self::Value(ScalarKind::Text, format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}"))
    }

    /// A number whose format gives it leading zeros is a code, and becomes the text that is shown.
    pub fn apply_format(&mut self, format: &str) {
        if let Self::Value(ScalarKind::Number, digits) = self
            && let Some(code) = as_code(digits, format)
        {
            *self = Self::Value(ScalarKind::Text, code);
        }
    }
}

/// Whether a number format is a row of zeros, perhaps with dashes or spaces between them: `00000`, `000\-00\-0000`.
pub fn is_code_format(format: &str) -> bool {
    format.starts_with('0') && format.matches('0').count() > 1 && format.chars().all(|it| "0\\- \"".contains(it))
}

/// `None` where the format adds nothing to the digits.
fn as_code(digits: &str, format: &str) -> Option<String> {
    let width = format.matches('0').count();
    if !is_code_format(format) || digits.len() > width || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let padded = format!("{digits:0>width$}");
    let mut padded = padded.chars();
    let literal_format = format.chars().filter(|it| !matches!(it, '\\' | '"'));
    let code: String = literal_format.filter_map(|it| if it == '0' { padded.next() } else { Some(it) }).collect();
    (code != digits).then_some(code)
}
