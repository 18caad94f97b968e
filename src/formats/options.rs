//! What a user can say about how files are read. What is `None` is detected.

use super::excel::CellRange;
use super::infer::{DecimalMark, Typing};
use crate::value::cells::Quoting;
use crate::value::formulas::FormulaGuard;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReadOptions {
    pub records: Vec<String>,
    /// A huge document may come as several, each with part of the first array on this path.
    pub pieces: Vec<String>,
    /// A name, a number such as `#2`, or a pattern.
    pub sheet: Option<String>,
    /// Adds a column of this name with each row's sheet.
    pub sheet_column: Option<String>,
    pub range: Option<CellRange>,
    pub fill_merged: bool,
    pub table: TableOptions,
    /// Empty for text of one column.
    pub delimiter: Option<String>,
    /// The widths of the columns of fixed-width text, in characters.
    pub widths: Vec<usize>,
    pub quoting: Option<Quoting>,
    pub decimal_mark: Option<DecimalMark>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub formula_guard: FormulaGuard,
    pub lenient: bool,
    pub allow_nan: bool,
    /// A file without content, or a document without the `records` path, has no rows and is no error.
    pub allow_empty: bool,
    /// A file's missing columns are null, even where it has none in common with the first file.
    pub allow_missing_columns: bool,
    pub on_error: OnError,
}

/// Where the table lies among the lines of delimited text or the rows of a sheet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TableOptions {
    /// How many lines come before the table.
    pub skip: Option<usize>,
    /// How many lines name the columns. It is 0 for a table without a header.
    pub header_rows: Option<usize>,
    /// There is a header, of however many lines.
    pub has_header: bool,
    /// How many lines lie between the header and the rows, not counting empty ones.
    pub subheader_rows: Option<usize>,
    /// The columns of a table without a header, from the left.
    pub names: Vec<String>,
    /// How many lines come after the table, not counting empty ones.
    pub footer: Option<usize>,
    /// What comment lines start with.
    pub comment: Option<String>,
    pub keep_totals: Option<bool>,
    pub keep_empty_rows: Option<bool>,
    pub pad_short_rows: Option<bool>,
}

/// How to parse text that is already in a column. The code that does it is in [`super::parse`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParseOptions {
    /// The format of the text: JSON, XML or delimited.
    pub typing: Typing,
    /// The field separator of delimited text.
    pub delimiter: String,
    /// Whether the first line of each delimited text names its fields.
    pub header: bool,
    pub on_error: OnError,
}

/// What happens to a record that cannot be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OnError {
    #[default]
    Fail,
    /// Bad records are set aside and do not stop the reading.
    Reject,
    /// ADF's way: what cannot be read is null.
    Null,
}
