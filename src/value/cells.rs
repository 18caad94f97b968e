//! Values as the cells of delimited text. Null is nothing, and empty text is `""`.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::bytes::{for_each_match, push_prefix};
use super::formulas::FormulaGuard;
use super::print::Printer;

/// Of two that fit a file equally well a reader takes the later, since commas also turn up inside numbers and names.
pub const COMMON_DELIMITERS: [&str; 4] = ["|", ",", ";", "\t"];

/// How values are marked off where that is not by RFC 4180.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quoting {
    pub quote: Option<u8>,
    /// Goes before a quote or itself, and without quotes before a delimiter or a line end. `None` doubles the quote.
    pub escape: Option<u8>,
    /// Stands for null unless it is quoted.
    pub null: String,
    pub quotes_all: bool,
}

impl Default for Quoting {
    fn default() -> Self {
        Self { quote: Some(b'"'), escape: None, null: String::new(), quotes_all: false }
    }
}

impl Quoting {
    /// Marks off what follows `start`.
    fn apply(&self, delimiter: &str, out: &mut Vec<u8>, start: usize, is_padded: bool) {
        let text = out.split_off(start);
        let parts = |byte: &u8| [delimiter.as_bytes()[0], b'\r', b'\n'].contains(byte);
        let needs_quotes = self.quotes_all
            || is_padded
            || text == self.null.as_bytes()
            || text.iter().any(|byte| parts(byte) || Some(*byte) == self.quote);
        let quote = self.quote.filter(|_| needs_quotes);
        out.extend(quote);
        for byte in text {
            let is_special = if self.quote.is_some() {
                quote.is_some() && [quote, self.escape].contains(&Some(byte))
            } else {
                parts(&byte) || Some(byte) == self.escape
            };
            out.extend(self.escape.or(quote).filter(|_| is_special));
            out.push(byte);
        }
        out.extend(quote);
    }
}

/// Prints cells, quoting those that need it.
pub struct CellWriter<'a> {
    delimiter: &'a str,
    pub formula_guard: FormulaGuard,
    /// How many texts the guard has applied to.
    pub guarded: AtomicU64,
    /// Quotes text that starts or ends with a space, which a reader takes off the names in a header.
    pub quotes_padding: bool,
    pub quoting: Option<&'a Quoting>,
    needs_quotes: [bool; 256],
}

pub struct CellColumn<'a> {
    printer: Printer<'a>,
    is_text: bool,
    may_need_quotes: bool,
}

impl<'a> CellWriter<'a> {
    /// With `guards_detection`, any usual delimiter is quoted, or a reader could take it for this file's.
    pub fn new(delimiter: &'a str, guards_detection: bool) -> Self {
        let others = COMMON_DELIMITERS.iter().filter(|_| guards_detection).flat_map(|other| other.bytes());
        let mut needs_quotes = [false; 256];
        others
            .chain(delimiter.bytes().take(1))
            .chain(*b"\"\r\n")
            .for_each(|byte| needs_quotes[usize::from(byte)] = true);
        Self {
            delimiter,
            formula_guard: FormulaGuard::Off,
            guarded: AtomicU64::new(0),
            quotes_padding: false,
            quoting: None,
            needs_quotes,
        }
    }

    pub fn column<'c>(&self, array: &'c dyn Array) -> CellColumn<'c> {
        let is_plain_number = array.data_type().is_numeric() && COMMON_DELIMITERS.contains(&self.delimiter);
        CellColumn {
            printer: Printer::new(array),
            is_text: *array.data_type() == DataType::Utf8View,
            may_need_quotes: !is_plain_number,
        }
    }

    #[inline]
    pub fn row<'c>(&self, cells: impl Iterator<Item = (&'c CellColumn<'c>, usize)>, out: &mut Vec<u8>) {
        for (place, (column, row)) in cells.enumerate() {
            match self.delimiter.as_bytes() {
                _ if place == 0 => {}
                [byte] => out.push(*byte),
                several => out.extend_from_slice(several),
            }
            if column.printer.is_null(row) {
                self.quoting.inspect(|quoting| out.extend_from_slice(quoting.null.as_bytes()));
                continue;
            }
            let start = out.len();
            column.printer.text(row, out);
            if column.is_text && self.formula_guard.applies_to(&out[start..]) {
                out.insert(start, b'\'');
                self.guarded.fetch_add(1, Ordering::Relaxed);
            }
            let is_padded = self.quotes_padding && out[start..].trim_ascii().len() < out.len() - start;
            if let Some(quoting) = self.quoting {
                quoting.apply(self.delimiter, out, start, is_padded);
            } else if is_padded
                || column.may_need_quotes
                    && (out.len() == start || out[start..].iter().any(|byte| self.needs_quotes[usize::from(*byte)]))
            {
                quote(out, start);
            }
        }
    }
}

/// Puts what follows `start` in quotes.
fn quote(out: &mut Vec<u8>, start: usize) {
    const SLACK: [u8; 64] = [0; 64];
    let length = out.len() - start;
    out.extend_from_slice(&SLACK);
    let (text, mut copied) = (out[start..].to_vec(), 0);
    out.truncate(start);
    out.push(b'"');
    // Each stretch ends with a quote, and the next starts with the same one.
    for_each_match(&text, length, b'"', |place| {
        push_prefix(out, &text[copied..], place + 1 - std::mem::replace(&mut copied, place))
    });
    push_prefix(out, &text[copied..], length - copied);
    out.push(b'"');
}

/// Each struct's fields, or each array's elements, as one line of delimited text.
pub fn as_lines(values: &ArrayRef, delimiter: &str) -> ArrayRef {
    let cells = CellWriter::new(delimiter, false);
    if let Some(lists) = values.as_list_opt::<i32>() {
        let (elements, offsets) = (cells.column(lists.values()), lists.value_offsets());
        return Printer::map(values, |_, row, out| {
            cells.row((offsets[row]..offsets[row + 1]).map(|it| (&elements, it as usize)), out)
        });
    }
    let fields = values.as_struct_opt().map_or(std::slice::from_ref(values), |structs| structs.columns());
    let fields: Vec<_> = fields.iter().map(|field| cells.column(field)).collect();
    Printer::map(values, |_, row, out| cells.row(fields.iter().map(|field| (field, row)), out))
}
