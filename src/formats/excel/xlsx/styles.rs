//! What a workbook's styles make of a number.

use std::io::{Cursor, Write};

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, Reader, Xlsx};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{SHARED_STRINGS, Zip, read_part, tags_named};
use crate::formats::excel::grid::Cell;
use crate::formats::excel::workbook::{code_format, serial_cell};

pub enum NumberStyle {
    Plain,
    /// A format such as `00000`.
    Code(String),
    Time {
        ty: ExcelDateTimeType,
        is_1904: bool,
    },
}

impl NumberStyle {
    #[inline]
    pub fn cell(&self, number: f64) -> Cell {
        match self {
            Self::Plain => Cell::number(number),
            Self::Code(format) => {
                let mut cell = Cell::number(number);
                cell.apply_format(format);
                cell
            }
            Self::Time { ty, is_1904 } => serial_cell(ExcelDateTime::new(number, *ty, *is_1904)),
        }
    }
}

/// Calamine does not tell which formats it takes for dates. So that both paths agree, it is given a copy of the workbook
/// in which the sheet has one number in each style.
pub fn read(zip: &mut Zip, sheet: &str, path: &str) -> Option<Vec<NumberStyle>> {
    // This also counts the named styles, which does no harm.
    let count = read_part(zip, "xl/styles.xml").map_or(Some(0), |xml| Some(tags_named(&xml, "xf")?.len()))?.max(1);
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..zip.len() {
        let part = zip.by_index_raw(index).ok()?;
        let name = part.name_raw();
        let is_data =
            name == path.as_bytes() || name == SHARED_STRINGS.as_bytes() || name.starts_with(b"xl/worksheets/");
        if !is_data && (name.ends_with(b".xml") || name.ends_with(b".rels")) {
            copy.raw_copy_file(part).ok()?;
        }
    }
    copy.start_file(path, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).ok()?;
    let rows: String = (0..count).map(|style| format!("<row><c s=\"{style}\"><v>1</v></c></row>")).collect();
    write!(copy, "<worksheet><sheetData>{rows}</sheetData></worksheet>").ok()?;

    let mut book = Xlsx::new(Cursor::new(copy.finish().ok()?.into_inner())).ok()?;
    let is_1904 = book.has_1904_epoch();
    let mut cells = book.worksheet_cells_reader(sheet).ok()?;
    let mut styles = Vec::new();
    for index in 0..count {
        let code = cells.styles().get(index).filter(|_| index > 0).and_then(code_format);
        styles.push(match cells.next_cell().ok()??.get_value() {
            DataRef::DateTime(serial) if serial.is_duration() => {
                NumberStyle::Time { ty: ExcelDateTimeType::TimeDelta, is_1904 }
            }
            DataRef::DateTime(_) => NumberStyle::Time { ty: ExcelDateTimeType::DateTime, is_1904 },
            _ => code.map_or(NumberStyle::Plain, NumberStyle::Code),
        });
    }
    Some(styles)
}
