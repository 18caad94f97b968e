//! Workbooks: .xlsx, .xls and .ods.

mod range;
mod sheet;

use std::sync::Arc;

pub use range::CellRange;
pub(super) use sheet::names as sheet_names;
use sheet::{Cell, Grid};

use super::Chunks;
use super::chunk::{Chunk, Records};
use super::habits::Habits;
use super::heading::{self, HEAD_ROWS, Heading};
use super::input::Input;
use super::schema::{Column, Decoding, Fault, Kind, Shape, Token};
use crate::error::Result;

const CHUNK_ROWS: usize = 8192;

/// The sheet, its first column, the numbers of its first rows, and its heading.
fn open(input: &Input) -> Result<(Grid, u32, Vec<u32>, Arc<Heading>)> {
    let grid = sheet::load(input)?.split_off(&input.options.skip.map_or(0, |skip| skip.try_into().unwrap_or(u32::MAX)));
    let columns = || grid.values().flatten().map(|(column, _)| *column);
    let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
    let (numbers, head) = head(&grid, left, right);
    let heading = Heading::find(input, &head, input.options.skip.is_some() || input.options.range.is_some())?;
    Ok((grid, left, numbers, Arc::new(heading)))
}

pub(super) fn habits(input: &Input) -> Result<Habits> {
    let (_, left, numbers, heading) = open(input)?;
    let rows_above = heading.rows_above - usize::from(heading.has_header);
    let first = numbers.get(rows_above).filter(|_| rows_above > 0 || input.options.skip.is_some());
    let corner = first.map(|row| rust_xlsxwriter::utility::row_col_to_cell(*row, left as u16));
    Ok(Habits { has_header: heading.has_header, names: heading.names.clone(), rows_above, corner, ..Habits::default() })
}

pub fn chunks(input: Input) -> Result<Chunks> {
    let (mut grid, left, numbers, heading) = open(&input)?;
    let first_data = heading.rows_above.checked_sub(1).map_or(0, |last_above| numbers[last_above] + 1);

    let mut rows = grid
        .split_off(&first_data)
        .into_iter()
        .filter(|(_, cells)| cells.iter().any(|(_, cell)| !cell.text.is_empty()))
        .peekable();
    let mut has_ended = false;
    Ok(Box::new(std::iter::from_fn(move || {
        let some = Rows {
            rows: (!has_ended).then(|| rows.by_ref().take(CHUNK_ROWS).collect())?,
            left,
            heading: heading.clone(),
        };
        has_ended = rows.peek().is_none();
        // The sheet is in memory already, so a sample may as well have all of it.
        let size = if has_ended { input.file.bytes as usize } else { 0 };
        Some(Ok(Chunk::of_records(&input, size, Box::new(some))))
    })))
}

/// The first rows at full width, with one empty row for each gap, and their numbers.
fn head(grid: &Grid, left: u32, right: u32) -> (Vec<u32>, Vec<Vec<heading::Cell>>) {
    let (mut numbers, mut rows): (Vec<u32>, Vec<_>) = Default::default();
    for (number, cells) in grid.iter().take(HEAD_ROWS) {
        if numbers.last().is_some_and(|last| last + 1 < *number) {
            numbers.push(number - 1);
            rows.push(vec![]);
        }
        let mut row = vec![(Kind::Null, String::new()); (right - left + 1).min(super::MAX_COLUMNS as u32 + 1) as usize];
        for (column, cell) in cells {
            row.get_mut((column - left) as usize)
                .into_iter()
                .for_each(|slot| *slot = (cell.kind.unwrap_or(Kind::Null), cell.text.clone()));
        }
        numbers.push(*number);
        rows.push(row);
    }
    (numbers, rows)
}

struct Rows {
    rows: Vec<(u32, Vec<(u32, Cell)>)>,
    left: u32,
    heading: Arc<Heading>,
}

impl Rows {
    /// Each cell's place under the heading and its value, unless one of them is an error.
    fn tokens(&self, record: usize) -> Result<Vec<(usize, Token<'_>)>, Fault> {
        let (row, cells) = &self.rows[record];
        let tokens = cells.iter().filter_map(|(column, cell)| {
            let place = (column - self.left) as usize;
            let name = self.heading.names.get(place)?;
            let address = || rust_xlsxwriter::utility::row_col_to_cell(*row, *column as u16);
            let error = || Fault::broken(format!("the cell {} in {name} holds {}", address(), cell.text));
            Some(cell.kind.map(|kind| (place, Token { kind, text: &cell.text })).ok_or_else(error))
        });
        tokens.collect()
    }
}

impl Records for Rows {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn heading(&self) -> Shape {
        self.heading.shape()
    }

    fn observe(&self, record: usize, shape: &mut Shape) -> Result<(), Fault> {
        self.tokens(record)?
            .into_iter()
            .for_each(|(place, token)| shape.column(&self.heading.names[place]).observe(token));
        Ok(())
    }

    fn decode(&self, record: usize, rows: &mut Column, _: &mut Decoding) -> Result<(), Fault> {
        rows.push_struct();
        self.tokens(record)?.into_iter().try_for_each(|(place, token)| self.heading.fill(rows, place, |_| token))
    }

    fn locate(&self, record: usize) -> (u64, String) {
        let (row, cells) = &self.rows[record];
        let mut texts = vec![""; cells.last().map_or(0, |(column, _)| (column - self.left + 1) as usize)];
        cells.iter().for_each(|(column, cell)| texts[(column - self.left) as usize] = &cell.text);
        (u64::from(*row) + 1, texts.join(" | "))
    }
}
