//! Reads workbooks (.xlsx, .xlsb, .xls, .ods and Excel 2003 XML) and the tables of HTML pages.
//!
//! Each format loads a sheet into a sparse [`Grid`]. From there on they are all read alike: [`choice`] picks the
//! sheets, and [`sheet`] finds the table on each and turns it into records.

mod cells;
mod choice;
mod grid;
mod html;
pub(super) mod markup;
mod ods;
mod range;
mod sheet;
mod workbook;
mod xlsx;
mod xml_2003;

use std::sync::Arc;

pub use cells::SheetCells;
pub use choice::{ALL_SHEETS, is_pattern};
use grid::Grid;
pub use range::{CellRange, column_letters};
use sheet::Sheet;
use workbook::Workbook;

use super::detected::DetectedOptions;
use super::io::input::Input;
use super::io::limit;
use super::parts::{Aside, Part, Survey};
use super::{Chunks, chunks_or_error};
use crate::diagnostics::Result;

pub(super) fn sheet_names(input: &Input) -> Result<Vec<String>> {
    Ok(Workbook::open(input)?.sheets.into_iter().map(|sheet| sheet.name).collect())
}

/// Loads the sheet that the settings name, or else the first one with a table. It is `None` for an empty file.
fn one_sheet(book: &mut Workbook, input: &Input) -> Result<Option<(usize, Grid)>> {
    match input.options.sheets.first().filter(|_| !book.sheets.is_empty()) {
        Some(wanted) => {
            let index = choice::named(book, input, wanted)?;
            Ok(Some((index, book.load(index, input)?)))
        }
        None => choice::default(book, input),
    }
}

/// Detects a sheet's table, unless a sink has recorded that the first row is its header and no setting says otherwise.
fn open_sheet(book: &Workbook, index: usize, grid: Grid, mut input: Input) -> Result<Option<Sheet>> {
    let table = &input.options.table;
    let is_left_open = table.header_rows.is_none() && table.skip.is_none() && input.options.range.is_none();
    let has_names = grid.rows.get(&0).is_some_and(|cells| cells.iter().any(|(_, cell)| !cell.text().trim().is_empty()));
    if is_left_open && has_names && book.has_written_header(index) {
        let table = &mut Arc::make_mut(&mut input.options).table;
        table.skip = Some(0);
        table.header_rows = Some(1);
    }
    Sheet::open(input, grid)
}

pub(super) fn detect_options(input: &Input) -> Result<DetectedOptions> {
    let mut book = Workbook::open(input)?;
    if input.options.stacks_sheets() {
        return detect_stacked(&mut book, input);
    }
    let Some((index, grid)) = one_sheet(&mut book, input)? else { return Ok(DetectedOptions::default()) };
    let sheet = (index > 0).then(|| book.sheets[index].name.clone());
    Ok(DetectedOptions { sheet, ..detect_sheet(&book, index, grid, input)? })
}

fn detect_sheet(book: &Workbook, index: usize, grid: Grid, input: &Input) -> Result<DetectedOptions> {
    let Some(sheet) = open_sheet(book, index, grid, input.clone())? else { return Ok(DetectedOptions::default()) };
    Ok(DetectedOptions { first_cell: Some(sheet.first_cell()), ..DetectedOptions::of_table(&sheet.table) })
}

/// The layout of stacked sheets, if all have the same. Otherwise no one value could be pinned for them.
fn detect_stacked(book: &mut Workbook, input: &Input) -> Result<DetectedOptions> {
    let chosen = choice::stacked(book, input)?;
    let mut shared: Option<DetectedOptions> = None;
    for &index in &chosen {
        let grid = book.load(index, input)?;
        if choice::should_skip(&grid, input, &book.sheets[index].name, chosen.len()) {
            continue;
        }
        let detected = detect_sheet(book, index, grid, input)?;
        match &shared {
            Some(first) if first.first_cell == detected.first_cell && first.header_rows == detected.header_rows => {}
            Some(_) => return Ok(DetectedOptions::default()),
            None => shared = Some(detected),
        }
    }
    Ok(shared.unwrap_or_default())
}

pub fn chunks(input: Input) -> Result<Chunks> {
    let mut book = Workbook::open(&input)?;
    if !input.options.stacks_sheets() {
        return match one_sheet(&mut book, &input)? {
            Some((index, grid)) => sheet_chunks(&book, index, grid, input),
            None => Ok(Box::new(std::iter::empty())),
        };
    }
    let chosen = choice::stacked(&book, &input)?;
    let count = chosen.len();
    Ok(limit::concat(chosen.into_iter(), input.limit, move |index, limit| {
        chunks_or_error(book.load(index, &input).and_then(|grid| -> Result<Chunks> {
            let name = &book.sheets[index].name;
            if choice::should_skip(&grid, &input, name, count) {
                return Ok(Box::new(std::iter::empty()));
            }
            let display_name = format!("{}, sheet {name}", input.display_name);
            sheet_chunks(&book, index, grid, Input { display_name, limit, ..input.clone() })
        }))
    }))
}

fn sheet_chunks(book: &Workbook, index: usize, grid: Grid, mut input: Input) -> Result<Chunks> {
    if let Some(column) = input.options.sheet_column.clone() {
        input.constants.push((column, Some(book.sheets[index].name.clone())));
    }
    match open_sheet(book, index, grid, input)? {
        Some(sheet) => sheet.chunks(book.written_rows(index)),
        None => Ok(Box::new(std::iter::empty())),
    }
}

/// Reads each sheet by itself. The workbook is opened only once, since that takes long for a large one.
pub(super) fn survey(input: &Input, survey: &mut Survey) -> Result<()> {
    let mut book = Workbook::open(input)?;
    let part = |sheet: &workbook::SheetInfo| Part::new(&sheet.name, (!sheet.is_visible).then_some(Aside::Hidden));
    survey.list(book.sheets.iter().map(part).collect())?;
    for index in 0..book.sheets.len() {
        let chunks = book.load(index, input).and_then(|grid| {
            let part = &mut survey.parts[index];
            if choice::is_empty(&grid) {
                part.aside = Some(Aside::Empty);
            } else if choice::is_cover(&part.name, &grid) {
                part.aside.get_or_insert(Aside::Cover);
            }
            sheet_chunks(&book, index, grid, Input { earlier: Arc::default(), ..input.clone() })
        });
        let mut chunks = chunks_or_error(chunks);
        let limited = |limit| {
            let input = Input { earlier: Arc::default(), limit: Some(limit), ..input.clone() };
            chunks_or_error(book.load(index, &input).and_then(|grid| sheet_chunks(&book, index, grid, input)))
        };
        if let Some(rows) = survey.sample(index, &mut chunks, input.format, limited)? {
            survey.count(index, rows, chunks)?;
        }
    }
    Ok(())
}
