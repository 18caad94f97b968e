//! Reads workbooks (.xlsx, .xlsb, .xls, .ods and Excel 2003 XML) and the tables of HTML pages.
//!
//! Each format loads a sheet into a sparse [`Grid`]. From there on they are all read alike: [`choice`] picks the
//! sheets, and [`sheet`] finds the table on each and turns it into records.

mod choice;
mod grid;
mod html;
pub(super) mod markup;
mod ods;
mod range;
mod sheet;
mod workbook;
mod xml_2003;

pub use choice::is_pattern;
use grid::Grid;
pub use range::CellRange;
use sheet::Sheet;
use workbook::Workbook;

use super::detected::DetectedOptions;
use super::io::input::Input;
use super::io::limit;
use super::{Chunks, chunks_or_error};
use crate::diagnostics::Result;

pub(super) fn sheet_names(input: &Input) -> Result<Vec<String>> {
    Ok(Workbook::open(input)?.sheets.into_iter().map(|sheet| sheet.name).collect())
}

/// Loads the sheet that the settings name, or else the first one with a table. It is `None` for an empty file.
fn one_sheet(book: &mut Workbook, input: &Input) -> Result<Option<(usize, Grid)>> {
    match input.options.sheet.as_deref().filter(|sheet| !is_pattern(sheet) && !book.sheets.is_empty()) {
        Some(wanted) => {
            let index = choice::named(book, input, wanted)?;
            Ok(Some((index, book.load(index, input)?)))
        }
        None => choice::default(book, input),
    }
}

pub(super) fn detect_options(input: &Input) -> Result<DetectedOptions> {
    let mut book = Workbook::open(input)?;
    if input.options.sheet.as_deref().is_some_and(is_pattern) {
        return Ok(DetectedOptions::default());
    }
    let Some((index, grid)) = one_sheet(&mut book, input)? else { return Ok(DetectedOptions::default()) };
    let Some(sheet) = Sheet::open(input.clone(), grid)? else { return Ok(DetectedOptions::default()) };
    Ok(DetectedOptions {
        sheet: (index > 0).then(|| book.sheets[index].name.clone()),
        first_cell: (sheet.table.first_line > 1).then(|| sheet.first_cell()),
        ..DetectedOptions::of_table(&sheet.table)
    })
}

pub fn chunks(input: Input) -> Result<Chunks> {
    let mut book = Workbook::open(&input)?;
    let Some(pattern) = input.options.sheet.as_deref().filter(|sheet| is_pattern(sheet)) else {
        return match one_sheet(&mut book, &input)? {
            Some((index, grid)) => sheet_chunks(&book, index, grid, input),
            None => Ok(Box::new(std::iter::empty())),
        };
    };
    let chosen = choice::matching(&book, &input, pattern)?;
    let is_everything = pattern == "*" && chosen.len() > 1;
    Ok(limit::concat(chosen.into_iter(), input.limit, move |index, limit| {
        chunks_or_error(book.load(index, &input).and_then(|grid| -> Result<Chunks> {
            let name = &book.sheets[index].name;
            if is_everything && choice::should_skip(&grid, &input, name) {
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
    match Sheet::open(input, grid)? {
        Some(sheet) => sheet.chunks(book.written_rows(index)),
        None => Ok(Box::new(std::iter::empty())),
    }
}
