//! Writes .xlsx workbooks.
//!
//! The library writes a draft with everything but the rows. Those are printed and compressed here, on all threads, and
//! are spliced into the draft's sheets at the end.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use arrow::array::{AsArray, RecordBatch};
use flate2::Compression;
use rust_xlsxwriter::utility::cell_range;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Table, TableColumn, TableStyle, Workbook, XlsxError};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::deflate::{ParallelDeflater, compress_block};
use super::package::{self, Part, read_part};
use super::sheet_rows::RowPrinter;
use super::tables::{TablePart, TakenNames, table_obstacle};
use super::{EncodedBatch, Encoder, Output, Writer};
use crate::diagnostics::messages::counted;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result, fail};
use crate::formats::io::panics;
use crate::formats::keys;
use crate::formats::table::CellType;
use crate::value::{Fields, Type, arrays};

/// The prefix of a defined name that records the range of a sheet's rows. A sheet gets one if it has a row with so few
/// values that a reader could take it for a gap or a footer.
pub const ROWS_NAME: &str = "Flowmill_rows_";
/// The prefix of a defined name that marks a sheet's header, if a reader could take that for a row. It starts with
/// [`ROWS_NAME`], so that both kinds of name are replaced with their sheet.
pub const HEADER_NAME: &str = "Flowmill_rows_header_";

const MAX_COLUMNS: usize = 16_384;
/// A sheet's XML is so repetitive that higher levels take twice the time to save a tenth.
const SHEET_COMPRESSION: Compression = Compression::new(2);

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

/// Reports empty text, which is written as an empty cell, as Excel saves it.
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
    /// The cell formats, by their index in the workbook.
    formats: Vec<Format>,
    sheets: Vec<SheetWriter>,
}

struct SheetWriter {
    name: String,
    columns: Fields,
    first_row: u32,
    has_table: bool,
    printer: RowPrinter,
    rows: ParallelDeflater<File>,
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
        Ok(Self { file, scratch: scratch.to_owned(), book, formats: vec![Format::new()], sheets: vec![] })
    }

    /// The index that a cell names to have this format.
    fn style(&mut self, format: Format) -> usize {
        self.formats.iter().position(|known| *known == format).unwrap_or_else(|| {
            self.book.register_format(&format);
            self.formats.push(format);
            self.formats.len() - 1
        })
    }

    /// Starts a sheet, which receives all the rows that follow.
    pub fn add_sheet(&mut self, writer: &Writer) -> io::Result<()> {
        let has_header = matches!(writer.encoder, Encoder::Excel { header: true, .. });
        let has_table = has_header && !writer.columns.is_empty() && table_obstacle(&writer.columns).is_none();
        // The library numbers the formats in the order in which it meets them, so it must meet none before we do.
        self.style(Format::new().set_bold());
        let styles: Vec<usize> = writer.columns.iter().map(|(_, ty)| self.style(cell_format(ty))).collect();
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
            Ok(worksheet.name())
        };
        let name = prepare().map_err(io_error)?;
        let first_row = has_header.into();
        self.sheets.push(SheetWriter {
            name,
            columns: writer.columns.clone(),
            first_row,
            has_table,
            printer: RowPrinter::new(&writer.columns, &styles, first_row),
            rows: ParallelDeflater::new(tempfile::tempfile_in(&self.scratch)?, SHEET_COMPRESSION, writer.threads),
        });
        Ok(())
    }

    fn define_row_names(&mut self) -> Result<(), XlsxError> {
        for (number, sheet) in (1..).zip(&self.sheets) {
            let name = sheet.name.replace('\'', "''");
            if sheet.printer.has_sparse_row {
                let rows = format!("='{name}'!${}:${}", sheet.first_row + 1, sheet.printer.next_row);
                self.book.define_name(format!("{ROWS_NAME}{number}"), &rows)?;
            }
            if sheet.has_unclear_header() {
                self.book.define_name(format!("{HEADER_NAME}{number}"), &format!("='{name}'!$1:$1"))?;
            }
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

impl SheetWriter {
    /// Whether the header has names that look like values, or too few rows below it to be told from them.
    fn has_unclear_header(&self) -> bool {
        let has_odd_name = self.columns.names().any(|name| CellType::of(name.trim()) != CellType::Text);
        self.first_row > 0 && (has_odd_name || !self.has_table || self.printer.next_row <= 2)
    }

    /// The range from the first cell to the last, such as `A1:C9`. It is at least `min_rows` high.
    fn range(&self, min_rows: u32) -> String {
        cell_range(0, 0, self.printer.next_row.max(min_rows) - 1, self.columns.len().saturating_sub(1) as u16)
    }

    /// Gives a table of the draft its name and its range. The library takes memory for every cell of a table, so it was
    /// given just one row.
    fn complete_table(&self, mut table: TablePart, names: &mut TakenNames) -> io::Result<Part> {
        // A table has at least one row below its header, even if that is blank.
        let range = self.range(2);
        table.rename(&names.claim(&self.name))?;
        table.set_attribute("ref", &range)?;
        table.0.set_attribute(&table.0.first(&["autoFilter"])?, "ref", &range);
        Ok(table.0)
    }

    /// Writes the draft of the sheet as the part `name`, with the rows inside it.
    #[expect(unsafe_code)]
    fn complete(self, mut draft: Part, name: String, out: &mut ZipWriter<impl Write + Seek>) -> io::Result<()> {
        draft.set_attribute(&draft.first(&["dimension"])?, "ref", &self.range(1));
        let xml = draft.xml.replace("<sheetData/>", "<sheetData></sheetData>");
        let (head, tail) = xml.split_at(xml.rfind("</sheetData>").ok_or_else(|| package::unexpected("sheetData"))?);
        let (head, mut checksum) = compress_block(head.as_bytes(), SHEET_COMPRESSION)?;
        let (mut rows, of_rows) = self.rows.finish()?;
        checksum.append(&of_rows);
        checksum.crc.update(tail.as_bytes());
        checksum.length += tail.len() as u64;

        out.start_file(name, package::options_for(checksum.length))?;
        // SAFETY: nothing here concerns memory. The library's own compressor has written nothing yet, so its output
        // follows our blocks and ends the stream.
        let stored = unsafe { out.get_mut() }.expect("a part has been started");
        stored.write_all(&head)?;
        rows.rewind()?;
        io::copy(&mut rows, stored)?;
        out.write_all(tail.as_bytes())?;
        // SAFETY: the checksum is that of the head, the rows and the tail.
        Ok(unsafe { out.set_file_metadata(checksum.length, checksum.crc.finalize()) }?)
    }
}

impl Output for WorkbookWriter {
    fn write(&mut self, batch: EncodedBatch) -> io::Result<()> {
        let EncodedBatch::Rows(rows) = batch else { unreachable!("a workbook takes rows") };
        let sheet = self.sheets.last_mut().expect("a sheet has been started");
        sheet.printer.write(&rows, &mut sheet.rows)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.define_row_names().map_err(io_error)?;
        let mut draft = tempfile::tempfile_in(&self.scratch)?;
        catching_panics(|| self.book.save_to_writer(&mut draft).map_err(io_error))?;
        let mut draft = ZipArchive::new(BufReader::new(draft))?;
        let mut out = ZipWriter::new(BufWriter::new(self.file));
        for index in 0..draft.len() {
            let part = draft.by_index_raw(index)?;
            if !["xl/worksheets/sheet", "xl/tables/"].iter().any(|start| part.name_raw().starts_with(start.as_bytes()))
            {
                out.raw_copy_file(part)?;
            }
        }
        let mut names = TakenNames::default();
        for (number, sheet) in (1..).zip(self.sheets.iter().filter(|sheet| sheet.has_table)) {
            let name = format!("xl/tables/table{number}.xml");
            let table = sheet.complete_table(TablePart(read_part(&mut draft, &name)?), &mut names)?;
            out.start_file(name, SimpleFileOptions::default())?;
            out.write_all(table.xml.as_bytes())?;
        }
        for (number, sheet) in (1..).zip(self.sheets) {
            let name = format!("xl/worksheets/sheet{number}.xml");
            sheet.complete(read_part(&mut draft, &name)?, name, &mut out)?;
        }
        out.finish()?.flush()
    }
}
