//! Prints rows as the XML of a sheet. A value that a cell cannot hold exactly is written as text.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Date32Type, TimestampMicrosecondType};

use crate::diagnostics::messages::{counted, quoted};
use crate::value::bytes::push_prefix;
use crate::value::digits::{self, SLOT_BYTES, Slot};
use crate::value::number::{DOUBLE_DIGITS, Number};
use crate::value::print::Printer;
use crate::value::{Fields, Type};

pub const MAX_SHEET_ROWS: u32 = 1_048_576;
const MAX_CELL_CHARACTERS: usize = 32_767;
const MILLIS_PER_DAY: i64 = 86_400_000;
const SERIAL_OF_1970: i64 = 25_569;
/// Excel's calendar is right only from March 1900 to the end of 9999.
const EXACT_SERIALS: RangeInclusive<i64> = 61..=2_958_465;
/// The XML is handed on in pieces of about this size, which stay in the core's cache.
const PIECE_BYTES: usize = 1 << 16;

pub struct RowPrinter {
    columns: Vec<SheetColumn>,
    /// The index of the next row, from 0.
    pub next_row: u32,
    /// Whether some row has values in at most half of its cells.
    pub has_sparse_row: bool,
}

struct SheetColumn {
    name: String,
    ty: Type,
    /// A cell's start tag up to its row number.
    opening: Markup,
    /// What lies between the row number and a numeric value.
    before_number: Markup,
}

/// A short text, padded so that it is copied as one block.
struct Markup {
    padded: [u8; 32],
    length: usize,
}

impl Markup {
    fn new(text: &str) -> Self {
        let mut padded = [0; 32];
        padded[..text.len()].copy_from_slice(text.as_bytes());
        Self { padded, length: text.len() }
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        push_prefix(out, &self.padded, self.length);
    }
}

impl RowPrinter {
    /// `styles` has the index of each column's cell format.
    pub fn new(columns: &Fields, styles: &[usize], first_row: u32) -> Self {
        let column = |((index, (name, ty)), style): ((u16, (&str, &Type)), &usize)| SheetColumn {
            name: name.to_owned(),
            ty: ty.clone(),
            opening: Markup::new(&format!("<c r=\"{}", rust_xlsxwriter::utility::column_number_to_name(index))),
            before_number: Markup::new(&if *style == 0 { "\"><v>".into() } else { format!("\" s=\"{style}\"><v>") }),
        };
        let columns = (0..).zip(columns.iter()).zip(styles).map(column).collect();
        Self { columns, next_row: first_row, has_sparse_row: false }
    }

    pub fn write(&mut self, rows: &RecordBatch, out: &mut impl Write) -> io::Result<()> {
        let printers: Vec<Printer> = rows.columns().iter().map(|column| Printer::new(column)).collect();
        let mut xml = Vec::with_capacity(2 * PIECE_BYTES);
        let mut text = Vec::new();
        for row in 0..rows.num_rows() {
            if self.next_row == MAX_SHEET_ROWS {
                let limit = counted(MAX_SHEET_ROWS.into(), "row");
                return Err(io::Error::other(format!("a sheet holds only {limit}; write CSV or Parquet")));
            }
            self.next_row += 1;
            let number = Markup::new(itoa::Buffer::new().format(self.next_row));
            let row_start = xml.len();
            xml.extend_from_slice(b"<row r=\"");
            number.write(&mut xml);
            xml.extend_from_slice(b"\">");
            let cells_start = xml.len();
            let mut filled = 0;
            for ((column, printer), array) in self.columns.iter().zip(&printers).zip(rows.columns()) {
                if printer.is_null(row) {
                    continue;
                }
                text.clear();
                let is_number = column.print_number(printer, array, row, &mut text);
                if text.is_empty() {
                    continue;
                }
                column.opening.write(&mut xml);
                number.write(&mut xml);
                if is_number {
                    column.before_number.write(&mut xml);
                    xml.extend_from_slice(&text);
                    xml.extend_from_slice(b"</v></c>");
                    filled += 1;
                } else {
                    filled += usize::from(column.write_other(&text, self.next_row, &mut xml)?);
                }
            }
            self.has_sparse_row |= filled * 2 <= self.columns.len();
            if xml.len() == cells_start {
                xml.truncate(row_start);
            } else {
                xml.extend_from_slice(b"</row>");
            }
            if xml.len() >= PIECE_BYTES {
                out.write_all(&xml)?;
                xml.clear();
            }
        }
        out.write_all(&xml)
    }
}

impl SheetColumn {
    /// Prints the number that a cell stores for a value and returns true, or else prints the value's text.
    fn print_number(&self, printer: &Printer, array: &ArrayRef, row: usize, text: &mut Vec<u8>) -> bool {
        let serial = match self.ty {
            Type::Date => serial_date(i64::from(array.as_primitive::<Date32Type>().value(row)) * MILLIS_PER_DAY),
            Type::Timestamp => match array.as_primitive::<TimestampMicrosecondType>().value(row) {
                // Excel counts whole milliseconds.
                micros if micros % 1000 == 0 => serial_date(micros / 1000),
                _ => None,
            },
            _ => None,
        };
        if let Some(serial) = serial {
            let mut slot: Slot = [0; SLOT_BYTES];
            let length = digits::double(serial, &mut slot);
            push_prefix(text, &slot, length);
        } else {
            printer.text(row, text);
        }
        let is_number = match self.ty {
            Type::Float | Type::Double => text.last().is_some_and(u8::is_ascii_digit),
            Type::Byte | Type::Short | Type::Integer | Type::Long | Type::Decimal(..) => fits_double(text),
            _ => serial.is_some(),
        };
        if is_number && text.ends_with(b".0") {
            text.truncate(text.len() - 2);
        }
        is_number
    }

    /// Writes the rest of a boolean's or a text's cell. Returns whether it has more than spaces.
    fn write_other(&self, printed: &[u8], row: u32, xml: &mut Vec<u8>) -> io::Result<bool> {
        if self.ty == Type::Boolean {
            xml.extend_from_slice(if printed == b"true" {
                b"\" t=\"b\"><v>1</v></c>"
            } else {
                b"\" t=\"b\"><v>0</v></c>"
            });
            return Ok(true);
        }
        let text = simdutf8::basic::from_utf8(printed).map_err(io::Error::other)?;
        if text.len() > MAX_CELL_CHARACTERS && text.encode_utf16().count() > MAX_CELL_CHARACTERS {
            let limit = counted(MAX_CELL_CHARACTERS as u64, "character");
            let (name, text) = (&self.name, quoted(text));
            return Err(io::Error::other(format!(
                "a cell holds only {limit}, and {name} has more in row {row}: {text}"
            )));
        }
        if printed.trim_ascii().len() < printed.len() {
            xml.extend_from_slice(b"\" t=\"inlineStr\"><is><t xml:space=\"preserve\">");
        } else {
            xml.extend_from_slice(b"\" t=\"inlineStr\"><is><t>");
        }
        escape(text, xml);
        xml.extend_from_slice(b"</t></is></c>");
        Ok(!text.trim_start().is_empty())
    }
}

/// The serial date of some milliseconds since 1970, if it is exact.
fn serial_date(millis: i64) -> Option<f64> {
    let millis = millis + SERIAL_OF_1970 * MILLIS_PER_DAY;
    EXACT_SERIALS.contains(&millis.div_euclid(MILLIS_PER_DAY)).then(|| millis as f64 / MILLIS_PER_DAY as f64)
}

/// Whether a double keeps all the digits of an exact number.
fn fits_double(printed: &[u8]) -> bool {
    let has_few_digits =
        |number: Number| number.significant_digits().max(number.integer_digits()) <= DOUBLE_DIGITS as i64;
    printed.len() <= DOUBLE_DIGITS || str::from_utf8(printed).ok().and_then(Number::parse).is_some_and(has_few_digits)
}

/// The characters that XML cannot hold, or would change. Excel writes each as `_xHHHH_`.
fn needs_code(ch: char) -> bool {
    matches!(ch, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}

fn escape(text: &str, xml: &mut Vec<u8>) {
    // There is no early exit, so that the loop is vectorised. 0xef starts U+FFFE and U+FFFF.
    if !text.bytes().fold(false, |found, byte| found | matches!(byte, ..b' ' | b'&' | b'<' | b'>' | b'_' | 0xef)) {
        return xml.extend_from_slice(text.as_bytes());
    }
    for (offset, ch) in text.char_indices() {
        match ch {
            '&' => xml.extend_from_slice(b"&amp;"),
            '<' => xml.extend_from_slice(b"&lt;"),
            '>' => xml.extend_from_slice(b"&gt;"),
            '_' if would_read_as_code(&text[offset..]) => xml.extend_from_slice(b"_x005F_"),
            _ if needs_code(ch) => xml.extend_from_slice(format!("_x{:04X}_", u32::from(ch)).as_bytes()),
            _ => xml.extend_from_slice(ch.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}

fn would_read_as_code(text: &str) -> bool {
    let Some((digits, rest)) = text.strip_prefix("_x").and_then(|rest| rest.split_at_checked(4)) else { return false };
    digits.bytes().all(|byte| byte.is_ascii_hexdigit()) && rest.starts_with(|next| next == '_' || needs_code(next))
}
