//! Writes .xlsx workbooks. A value that a cell cannot hold exactly is written as text.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use arrow::array::{AsArray, RecordBatch};
use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};
use rust_xlsxwriter::{
    DocProperties, ExcelDateTime, Format, Table, TableColumn, TableStyle, Workbook, Worksheet, XlsxError,
};

use super::tables::{self, TableExtent, table_obstacle};
use super::{EncodedBatch, Encoder, Output, Writer};
use crate::diagnostics::messages::{counted, quoted};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result, fail};
use crate::formats::io::panics;
use crate::formats::keys;
use crate::formats::table::CellType;
use crate::value::number::{DOUBLE_DIGITS, Number};
use crate::value::print::Printer;
use crate::value::{Fields, Type, arrays, time};

/// The prefix of a defined name that records the range of a sheet's rows. A sheet gets one if it has a row with so few
/// values that a reader could take it for a gap or a footer.
pub const ROWS_NAME: &str = "Flowmill_rows_";
/// The prefix of a defined name that marks a sheet's header, if a reader could take that for a row. It starts with
/// [`ROWS_NAME`], so that both kinds of name are replaced with their sheet.
pub const HEADER_NAME: &str = "Flowmill_rows_header_";

pub const MAX_SHEET_ROWS: u32 = 1_048_576;
const MAX_COLUMNS: usize = 16_384;
const MAX_CELL_CHARACTERS: usize = 32_767;

/// Checks that the columns fit on a sheet and that its name is valid, and returns the name.
pub fn check(sheet: Option<String>, columns: &Fields) -> Result<Option<String>> {
    if columns.len() > MAX_COLUMNS {
        fail!("a sheet holds {}, and there are {}", counted(MAX_COLUMNS as u64, "column"), columns.len());
    }
    let Some(name) = &sheet else { return Ok(None) };
    let reason = match rust_xlsxwriter::utility::check_sheet_name(name) {
        Ok(()) if name.eq_ignore_ascii_case("history") => "Excel reserves the sheet name History",
        Ok(()) => return Ok(sheet),
        Err(_) => "a sheet's name has at most 31 characters, none of [ ] : * ? / \\, and no apostrophe at either end",
    };
    Err(Error::invalid(reason).in_setting(keys::SHEET))
}

/// Reports empty text, which the library can only write as an empty cell.
pub fn note_empty_texts(rows: &RecordBatch, stats: &StatsCollector) {
    for (name, column) in arrays::columns(rows) {
        if column.as_string_view_opt().is_some_and(|texts| texts.iter().any(|text| text == Some(""))) {
            stats.note(NoteKind::EmptyText, format!("empty text in {name} is written as an empty cell, like null"));
        }
    }
}

/// Writes a workbook, one sheet after another.
pub struct WorkbookWriter {
    file: File,
    scratch: PathBuf,
    book: Workbook,
    sheets: Vec<SheetWriter>,
}

struct SheetWriter {
    columns: Vec<(String, Type, Format)>,
    first_row: u32,
    next_row: u32,
    has_sparse_row: bool,
    has_table: bool,
}

fn io_error(error: XlsxError) -> io::Error {
    if let XlsxError::IoError(error) = error { error } else { io::Error::other(error) }
}

/// Turns a panic into an error, since the library panics when it cannot write its temporary files.
fn catching_panics(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    panics::quietly(write).map_err(|_| io::Error::other("a sheet could not be written; the disk may be full"))?
}

impl WorkbookWriter {
    /// `scratch` is a folder that holds the rows until the workbook is complete.
    pub fn new(file: File, scratch: &Path) -> io::Result<Self> {
        let mut book = Workbook::new();
        book.set_tempdir(scratch).map_err(io_error)?;
        // A fixed date, so that the same rows give the same bytes.
        let created = ExcelDateTime::from_ymd(2000, 1, 1).map_err(io_error)?;
        book.set_properties(&DocProperties::new().set_creation_datetime(&created));
        Ok(Self { file, scratch: scratch.to_owned(), book, sheets: vec![] })
    }

    /// Starts a sheet, which receives all the rows that follow.
    pub fn add_sheet(&mut self, writer: &Writer) -> io::Result<()> {
        let has_header = matches!(writer.encoder, Encoder::Excel { header: true, .. });
        let has_table = has_header && !writer.columns.is_empty() && table_obstacle(&writer.columns).is_none();
        let mut prepare = || {
            let worksheet = self.book.add_worksheet_with_constant_memory()?;
            if let Some(name) = writer.sheet() {
                worksheet.set_name(name)?;
            }
            for (index, (name, ty)) in (0..).zip(writer.columns.iter()) {
                let min_width = if *ty == Type::Timestamp { 22 } else { 12 };
                // The filter button covers about two characters of the header.
                worksheet.set_column_width(index, (name.chars().count() + 4).clamp(min_width, 60) as f64)?;
                if has_header {
                    worksheet
                        .write_string_with_format(0, index, name, &Format::new().set_bold())?
                        .set_freeze_panes(1, 0)?;
                }
            }
            if has_table {
                let column =
                    |name: &str| TableColumn::new().set_header(name).set_header_format(Format::new().set_bold());
                let columns: Vec<_> = writer.columns.names().map(column).collect();
                let table = Table::new().set_style(TableStyle::Medium2).set_columns(&columns);
                worksheet.add_table(0, 0, 1, columns.len() as u16 - 1, &table)?;
            }
            Ok(())
        };
        prepare().map_err(io_error)?;
        let columns = writer.columns.iter().map(|(name, ty)| (name.to_owned(), ty.clone(), cell_format(ty))).collect();
        let first_row = has_header.into();
        self.sheets.push(SheetWriter { columns, first_row, next_row: first_row, has_sparse_row: false, has_table });
        Ok(())
    }

    fn table_extents(&mut self) -> Result<Vec<TableExtent>, XlsxError> {
        let mut extents = Vec::new();
        for (index, sheet) in self.sheets.iter().enumerate().filter(|(_, sheet)| sheet.has_table) {
            // A table has at least one row below its header, even if that is blank.
            let last_row = (sheet.next_row - 1).max(1);
            let range = rust_xlsxwriter::utility::cell_range(0, 0, last_row, sheet.columns.len() as u16 - 1);
            extents.push(TableExtent { sheet: self.book.worksheet_from_index(index)?.name(), range });
        }
        Ok(extents)
    }

    fn define_row_names(&mut self) -> Result<(), XlsxError> {
        for (index, sheet) in self.sheets.iter().enumerate().filter(|(_, sheet)| sheet.has_sparse_row) {
            let name = self.book.worksheet_from_index(index)?.name().replace('\'', "''");
            let rows = format!("='{name}'!${}:${}", sheet.first_row + 1, sheet.next_row);
            self.book.define_name(format!("{ROWS_NAME}{}", index + 1), &rows)?;
        }
        for (index, _) in self.sheets.iter().enumerate().filter(|(_, sheet)| sheet.has_unclear_header()) {
            let name = self.book.worksheet_from_index(index)?.name().replace('\'', "''");
            self.book.define_name(format!("{HEADER_NAME}{}", index + 1), &format!("='{name}'!$1:$1"))?;
        }
        Ok(())
    }
}

fn cell_format(ty: &Type) -> Format {
    match ty {
        Type::Date => Format::new().set_num_format("yyyy-mm-dd"),
        Type::Timestamp => Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        Type::Decimal(_, scale @ 1..=30) => {
            Format::new().set_num_format(format!("0.{}", "0".repeat(usize::from(*scale))))
        }
        // The general format would show a long id as 1.23E+11.
        Type::Long | Type::Decimal(_, 0) => Format::new().set_num_format("0"),
        _ => Format::new(),
    }
}

/// The number to store for a printed value of this type, if a cell can hold it exactly.
fn as_number(text: &str, ty: &Type) -> Option<f64> {
    match ty {
        Type::Date | Type::Timestamp => serial_date(time::parse_timestamp(text)?),
        Type::Float | Type::Double => text.parse().ok().filter(|value: &f64| value.is_finite()),
        Type::Byte | Type::Short | Type::Integer | Type::Long | Type::Decimal(..) => {
            let number = Number::parse(text)?;
            if number.significant_digits().max(number.integer_digits()) > DOUBLE_DIGITS as i64 {
                return None;
            }
            text.parse().ok()
        }
        _ => None,
    }
}

/// The serial date, if it is exact. Excel counts whole milliseconds, and its calendar is right only from March 1900 to
/// the end of 9999.
fn serial_date(datetime: NaiveDateTime) -> Option<f64> {
    let millis = (datetime - NaiveDateTime::from(NaiveDate::from_ymd_opt(1899, 12, 30)?)).num_milliseconds();
    let is_exact = (datetime.year(), datetime.month()) >= (1900, 3)
        && datetime.year() <= 9999
        && datetime.nanosecond().is_multiple_of(1_000_000);
    is_exact.then_some(millis as f64 / 86_400_000.0)
}

impl SheetWriter {
    /// Whether the header has names that look like values, or too few rows below it to be told from them.
    fn has_unclear_header(&self) -> bool {
        let has_odd_name = self.columns.iter().any(|(name, ..)| CellType::of(name.trim()) != CellType::Text);
        self.first_row > 0 && (has_odd_name || !self.has_table || self.next_row <= 2)
    }

    fn write_rows(&mut self, worksheet: &mut Worksheet, rows: &RecordBatch) -> io::Result<()> {
        let printers: Vec<Printer> = rows.columns().iter().map(|column| Printer::new(column)).collect();
        for row in 0..rows.num_rows() {
            if self.next_row == MAX_SHEET_ROWS {
                return Err(io::Error::other(format!(
                    "a sheet holds only {}; write CSV or Parquet",
                    counted(MAX_SHEET_ROWS.into(), "row")
                )));
            }
            let mut filled = 0;
            for ((index, (name, ty, format)), printer) in (0..).zip(&self.columns).zip(&printers) {
                let Some(text) = printer.to_text(row) else { continue };
                filled += usize::from(!text.trim().is_empty());
                if text.len() > MAX_CELL_CHARACTERS && text.encode_utf16().count() > MAX_CELL_CHARACTERS {
                    let limit = counted(MAX_CELL_CHARACTERS as u64, "character");
                    let row = self.next_row + 1;
                    return Err(io::Error::other(format!(
                        "a cell holds only {limit}, and {name} has more in row {row}: {}",
                        quoted(&text)
                    )));
                }
                let written = match as_number(&text, ty) {
                    Some(number) => worksheet.write_number_with_format(self.next_row, index, number, format),
                    None if *ty == Type::Boolean => worksheet.write_boolean(self.next_row, index, text == "true"),
                    None => worksheet.write_string(self.next_row, index, text),
                };
                written.map_err(io_error)?;
            }
            self.has_sparse_row |= filled * 2 <= self.columns.len();
            self.next_row += 1;
        }
        Ok(())
    }
}

impl Output for WorkbookWriter {
    fn write(&mut self, batch: EncodedBatch) -> io::Result<()> {
        let EncodedBatch::Rows(rows) = batch else { unreachable!("a workbook takes rows") };
        let last = self.sheets.len() - 1;
        catching_panics(|| self.sheets[last].write_rows(self.book.worksheet_from_index(last).map_err(io_error)?, &rows))
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.define_row_names().map_err(io_error)?;
        let extents = self.table_extents().map_err(io_error)?;
        let mut draft = tempfile::tempfile_in(&self.scratch)?;
        catching_panics(|| self.book.save_to_writer(&mut draft).map_err(io_error))?;
        tables::copy_with_extents(draft, &extents, &mut self.file)
    }
}
