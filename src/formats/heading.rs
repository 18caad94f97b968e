//! Finds the header of a table, in delimited text or on a sheet, and puts its rows' cells under it.

use std::collections::{HashMap, HashSet};

use super::MAX_COLUMNS;
use super::input::Input;
use super::schema::{Column, Fault, Kind, Shape, Token};
use crate::error::Result;
use crate::tally::NoteKind;
use crate::words;

/// The header is looked for in this many rows from the start.
pub const HEAD_ROWS: usize = 200;

pub type Cell = (Kind, String);

pub struct Heading {
    pub names: Vec<String>,
    is_unnamed: Vec<bool>,
    pub has_header: bool,
    /// How many rows, empty ones included, come before the data.
    pub rows_above: usize,
}

fn is_filled(cell: &Cell) -> bool {
    !cell.1.trim().is_empty()
}

fn filled(row: &[Cell]) -> usize {
    row.iter().filter(|cell| is_filled(cell)).count()
}

/// The commonest number of cells in a row, where that is more than one, and how many rows have it.
pub fn usual_width(widths: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = HashMap::new();
    widths.filter(|width| *width > 1).for_each(|width| *counts.entry(width).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(width, count)| (*count, *width))
}

/// Whether the first row's cells are of the same kinds as those below them, and not all text.
fn is_clearly_data(rows: &[Vec<Cell>]) -> bool {
    let is_year = |cell: &Cell| cell.1.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year));
    let mut matching = 0;
    for (place, cell) in rows[0].iter().enumerate().filter(|(_, cell)| is_filled(cell)) {
        let below: Vec<&Cell> =
            rows[1..].iter().filter_map(|row| row.get(place)).filter(|cell| is_filled(cell)).collect();
        if below.iter().any(|other| other.0 == Kind::Text) || below.is_empty() && cell.0 == Kind::Text {
            continue;
        }
        // Years head the columns of many a table of figures.
        if below.iter().any(|other| other.0 != cell.0) || is_year(cell) && !below.iter().any(|other| is_year(other)) {
            return false;
        }
        matching += 1;
    }
    matching > 0
}

/// The row that the table starts with.
fn start_of_table(rows: &[Vec<Cell>], first: usize, header: Option<bool>) -> usize {
    let most_filled = rows.iter().map(|row| filled(row)).max().unwrap_or(0);
    let width = usual_width(rows.iter().map(Vec::len)).map_or(1, |(usual, _)| usual.min(most_filled));
    let stands_apart = |place: usize| rows.get(place + 1).is_some_and(|next| filled(next) == 0);
    let is_full_width = |place: &usize| {
        let (row, count) = (&rows[*place], filled(&rows[*place]));
        let lacks_only_a_corner = count + 1 == row.len() && !is_filled(&row[0]);
        count >= width || row.len() >= width && (count * 2 > width || lacks_only_a_corner) && !stands_apart(*place)
    };
    let full = (first..rows.len()).find(is_full_width).unwrap_or(first);
    if full == first || header != Some(true) && !is_clearly_data(&rows[full..]) {
        return full;
    }
    // Data right below a narrow row makes that row the header, and the data too long for it.
    let touching = (first..full).rev().take_while(|place| filled(&rows[*place]) > 0);
    match touching.max_by_key(|place| filled(&rows[*place])) {
        Some(narrow) if is_clearly_data(&rows[full..]) => narrow,
        _ => full,
    }
}

impl Heading {
    /// `rows` are the first of the table. With `is_placed` the user has said where it starts, so there are no titles.
    pub fn find(input: &Input, rows: &[Vec<Cell>], is_placed: bool) -> Result<Self> {
        let header = input.options.header;
        let Some(first) = rows.iter().position(|row| filled(row) > 0) else { return Ok(Self::new([], 0)) };
        let start = if is_placed || header == Some(false) { first } else { start_of_table(rows, first, header) };
        for title in rows[first..start].iter().filter(|row| filled(row) > 0) {
            let cells: Vec<&str> = title.iter().filter(|cell| is_filled(cell)).map(|cell| cell.1.as_str()).collect();
            input.note(NoteKind::SkippedRows, format!("skipped the title {}", words::quoted(&cells.join(" "))));
        }
        let heading = if header.unwrap_or_else(|| !is_clearly_data(&rows[start..])) {
            Self { has_header: true, ..Self::new(rows[start].iter().map(|cell| cell.1.as_str()), start + 1) }
        } else {
            if header.is_none() {
                input.note(
                    NoteKind::NoHeader,
                    "the first row looks like data, so the columns are numbered; set header to overrule this",
                );
            }
            let width = rows[start..].iter().map(Vec::len).max().unwrap_or(0);
            let names = input.options.names.iter().map(String::as_str).chain(std::iter::repeat(""));
            Self::new(names.take(width), if width == 1 && start == first { 0 } else { start })
        };
        if heading.names.len() > MAX_COLUMNS {
            return Err(input.file.unreadable(format!("it has more than {MAX_COLUMNS} columns")));
        }
        Ok(heading)
    }

    pub fn new<'a>(written: impl IntoIterator<Item = &'a str>, rows_above: usize) -> Self {
        let written: Vec<&str> = written.into_iter().take(MAX_COLUMNS + 1).collect();
        // A number added to a repeated name must not take the name of a later column.
        let reserved: HashSet<&str> = written.iter().copied().collect();
        let (mut names, mut taken) = (Vec::new(), HashSet::new());
        for (place, own) in written.iter().enumerate() {
            let wanted = if own.trim().is_empty() { format!("Column_{}", place + 1) } else { (*own).to_owned() };
            let name =
                words::unused_name(&wanted, |name| taken.contains(name) || name != *own && reserved.contains(name));
            taken.insert(name.clone());
            names.push(name);
        }
        Self {
            names,
            has_header: false,
            is_unnamed: written.iter().map(|name| name.trim().is_empty()).collect(),
            rows_above,
        }
    }

    pub fn shape(&self) -> Shape {
        let mut shape = Shape::default();
        self.names
            .iter()
            .zip(&self.is_unnamed)
            .for_each(|(name, is_unnamed)| shape.column(name).is_unnamed = *is_unnamed);
        shape
    }

    /// Puts a cell in the last row. `token` is told whether any text will do, which spares it a closer look.
    #[inline]
    pub fn fill<'a>(
        &self,
        rows: &mut Column,
        place: usize,
        token: impl FnOnce(bool) -> Token<'a>,
    ) -> Result<(), Fault> {
        let Some(found) = rows.find(&self.names[place])? else { return Ok(()) };
        let (field, name, _) = rows.field(found);
        field.push(token(field.takes_any_text())).map_err(|fault| fault.in_field(name))
    }
}
