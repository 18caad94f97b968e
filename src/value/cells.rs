//! Writes values as the cells of delimited text. Null is an empty cell, and empty text is `""`.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::bytes::{Block, for_each_match, push_prefix};
use super::digits::Slot;
use super::formulas::FormulaGuard;
use super::print::Printer;
use super::tiles::{self, Piece, Style};

/// The delimiters that a reader detects. A tie goes to the later one, since commas also occur inside numbers and names.
pub const COMMON_DELIMITERS: [&str; 4] = ["|", ",", ";", "\t"];

/// How values are quoted and escaped. The default is RFC 4180.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quoting {
    pub quote: Option<u8>,
    /// The character that escapes a quote or itself. Without a quote character it escapes delimiters and line ends. If
    /// it is `None`, quotes are doubled.
    pub escape: Option<u8>,
    /// The text that stands for null, unless it is quoted.
    pub null: String,
    pub quotes_all: bool,
}

impl Default for Quoting {
    fn default() -> Self {
        Self { quote: Some(b'"'), escape: None, null: String::new(), quotes_all: false }
    }
}

impl Quoting {
    /// Quotes and escapes the text that `out` holds from `start` on.
    fn apply(&self, delimiter: &str, out: &mut Vec<u8>, start: usize, is_padded: bool) {
        let text = &out[start..];
        let ends_cell = |byte: u8| [delimiter.as_bytes()[0], b'\r', b'\n'].contains(&byte);
        let Some(quote) = self.quote else {
            if let Some(escape) = self.escape {
                for byte in out.split_off(start) {
                    if ends_cell(byte) || byte == escape {
                        out.push(escape);
                    }
                    out.push(byte);
                }
            }
            return;
        };
        let needs_quotes = self.quotes_all
            || is_padded
            || text == self.null.as_bytes()
            || text.iter().any(|byte| ends_cell(*byte) || *byte == quote);
        if !needs_quotes {
            return;
        }
        let escape = self.escape.unwrap_or(quote);
        let text = out.split_off(start);
        out.push(quote);
        for byte in text {
            if byte == quote || byte == escape {
                out.push(escape);
            }
            out.push(byte);
        }
        out.push(quote);
    }
}

/// Prints cells, quoting those that need it.
pub struct CellWriter<'a> {
    delimiter: &'a str,
    pub formula_guard: FormulaGuard,
    /// The number of texts that the formula guard has changed.
    pub guarded: AtomicU64,
    /// Whether to quote text that starts or ends with a space, which a reader trims from the names in a header.
    pub quotes_padding: bool,
    pub quoting: Option<&'a Quoting>,
    /// A cell that contains any of these, or a line end, must be quoted.
    special_bytes: Vec<u8>,
    row_delimiter: &'a str,
}

/// One array, prepared for a [`CellWriter`].
pub struct CellColumn<'a> {
    printer: Printer<'a>,
    is_text: bool,
    may_need_quotes: bool,
}

impl<'a> CellWriter<'a> {
    /// With `quotes_any_delimiter`, text that contains any of [`COMMON_DELIMITERS`] is quoted, so that a reader cannot
    /// detect the wrong one.
    pub fn new(delimiter: &'a str, quotes_any_delimiter: bool) -> Self {
        let mut special_bytes: Vec<u8> = delimiter.bytes().take(1).chain([b'"']).collect();
        if quotes_any_delimiter {
            special_bytes.extend(COMMON_DELIMITERS.into_iter().flat_map(str::bytes));
        }
        Self {
            delimiter,
            formula_guard: FormulaGuard::Off,
            guarded: AtomicU64::new(0),
            quotes_padding: false,
            quoting: None,
            special_bytes,
            row_delimiter: "\n",
        }
    }

    pub fn ending_rows_with(mut self, row_delimiter: &'a str) -> Self {
        self.special_bytes.extend(row_delimiter.bytes().take(1).filter(|byte| !matches!(byte, b'\n' | b'\r')));
        Self { row_delimiter, ..self }
    }

    pub fn column<'c>(&self, array: &'c dyn Array) -> CellColumn<'c> {
        let is_plain_number = array.data_type().is_numeric() && COMMON_DELIMITERS.contains(&self.delimiter);
        CellColumn {
            printer: Printer::new(array),
            is_text: *array.data_type() == DataType::Utf8View,
            may_need_quotes: !is_plain_number,
        }
    }

    /// Writes the first `count` rows of these columns, each with its line end.
    pub fn lines(&self, columns: &[CellColumn], count: usize) -> Vec<u8> {
        let is_standard = self.quoting.is_none() && !self.quotes_padding && COMMON_DELIMITERS.contains(&self.delimiter);
        if !is_standard || self.row_delimiter != "\n" || columns.is_empty() {
            let mut out = Vec::new();
            for row in 0..count {
                self.row(columns.iter().map(|column| (column, row)), &mut out);
                out.extend(self.row_delimiter.bytes());
            }
            return out;
        }
        let delimiter = self.delimiter.as_bytes()[0];
        let terminators = std::iter::repeat_n(delimiter, columns.len() - 1).chain([b'\n']);
        let pieces: Vec<_> =
            columns.iter().zip(terminators).map(|(it, after)| Piece::Value(&it.printer, after)).collect();
        let style =
            CellStyle { delimiter, quotes_any_delimiter: self.special_bytes.len() > 2, guard: self.formula_guard };
        tiles::print_rows(&pieces, count, style, |column, row, out| self.cell(&columns[column], row, out))
    }

    /// Writes one row without its line end. Each cell is given as a column and a row index in it.
    pub fn row<'c>(&self, cells: impl Iterator<Item = (&'c CellColumn<'c>, usize)>, out: &mut Vec<u8>) {
        for (index, (column, row)) in cells.enumerate() {
            if index > 0 {
                out.extend_from_slice(self.delimiter.as_bytes());
            }
            if !column.printer.is_null(row) {
                self.cell(column, row, out);
            } else if let Some(quoting) = self.quoting {
                out.extend_from_slice(quoting.null.as_bytes());
            }
        }
    }

    /// Writes a value that is not null.
    #[inline(never)]
    fn cell(&self, column: &CellColumn, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        column.printer.text(row, out);
        if column.is_text && self.formula_guard.applies_to(&out[start..]) {
            out.insert(start, b'\'');
            self.guarded.fetch_add(1, Ordering::Relaxed);
        }
        let is_padded = self.quotes_padding && out[start..].trim_ascii().len() < out.len() - start;
        if let Some(quoting) = self.quoting {
            quoting.apply(self.delimiter, out, start, is_padded);
        } else if is_padded || column.may_need_quotes && self.must_quote(&out[start..]) {
            quote(out, start);
        }
    }

    fn must_quote(&self, text: &[u8]) -> bool {
        let has_either = |pair: &[u8]| memchr::memchr2(pair[0], pair[pair.len() - 1], text).is_some();
        text.is_empty() || self.special_bytes.chunks(2).any(has_either) || has_either(b"\r\n")
    }
}

/// The cells of RFC 4180, with one of [`COMMON_DELIMITERS`].
#[derive(Clone, Copy)]
struct CellStyle {
    delimiter: u8,
    quotes_any_delimiter: bool,
    guard: FormulaGuard,
}

impl Style for CellStyle {
    const TAKES_ANY_FLOAT: bool = true;

    #[inline(always)]
    fn null(self, _: &mut Slot) -> usize {
        0
    }

    #[inline(always)]
    fn time(self, length: usize, _: &mut Slot) -> usize {
        length
    }

    #[inline(always)]
    fn text<const N: usize>(self, padded: &[u8; N], length: usize, slot: &mut Slot) -> Option<usize> {
        let block = Block::<N>::at(padded, 0);
        let within = (1 << length) - 1;
        let quotes = block.find(b'"');
        let mut special = quotes | block.find(self.delimiter) | block.find(b'\n') | block.find(b'\r');
        if self.quotes_any_delimiter {
            special |= block.find(b'|') | block.find(b',') | block.find(b';') | block.find(b'\t');
        }
        if self.guard.applies_to(&padded[..length]) {
            return None;
        }
        if quotes & within != 0 {
            return put_with_doubled_quotes(&padded[..length], (quotes & within).count_ones() as usize, slot);
        }
        if special & within != 0 || length == 0 {
            return Some(tiles::put_quoted(padded, length, slot));
        }
        slot[..N].copy_from_slice(padded);
        Some(length)
    }
}

/// Quotes a text and doubles its `quotes` quotation marks, if the slot has room.
fn put_with_doubled_quotes(text: &[u8], quotes: usize, slot: &mut Slot) -> Option<usize> {
    if text.len() + quotes > tiles::MAX_TEXT_BYTES {
        return None;
    }
    // The slot starts full of quotes, so skipping a byte after each quote doubles it.
    slot.fill(b'"');
    let mut end = 1;
    for byte in text {
        slot[end] = *byte;
        end += 1 + usize::from(*byte == b'"');
    }
    Some(end + 1)
}

/// Quotes the text that `out` holds from `start` on, by RFC 4180.
fn quote(out: &mut Vec<u8>, start: usize) {
    // Padding lets the search and the copies work in blocks of a fixed size.
    const SLACK: [u8; 64] = [0; 64];
    let length = out.len() - start;
    out.extend_from_slice(&SLACK);
    let text = out[start..].to_vec();
    let mut copied = 0;
    out.truncate(start);
    out.push(b'"');
    // Each stretch ends with a quote and the next starts with the same one, which doubles it.
    for_each_match(&text, length, b'"', |index| {
        push_prefix(out, &text[copied..], index + 1 - copied);
        copied = index;
    });
    push_prefix(out, &text[copied..], length - copied);
    out.push(b'"');
}

/// Prints each struct's fields, or each array's elements, as one line of delimited text.
pub fn as_lines(values: &ArrayRef, delimiter: &str) -> ArrayRef {
    let cells = CellWriter::new(delimiter, false);
    if let Some(lists) = values.as_list_opt::<i32>() {
        let elements = cells.column(lists.values());
        let offsets = lists.value_offsets();
        return Printer::map(values, |_, row, out| {
            cells.row((offsets[row]..offsets[row + 1]).map(|element| (&elements, element as usize)), out)
        });
    }
    let fields = values.as_struct_opt().map_or(std::slice::from_ref(values), |structs| structs.columns());
    let fields: Vec<_> = fields.iter().map(|field| cells.column(field)).collect();
    Printer::map(values, |_, row, out| cells.row(fields.iter().map(|field| (field, row)), out))
}
