//! Table detection: finds the table in delimited text or on a sheet, and classifies every line around it.
//!
//! The method is heuristic, and rests on type agreement, as header detection does in Python's `csv.Sniffer` and in
//! DuckDB. Each cell gets a loose [`CellType`], each column is profiled from the lines below, and a line is classified
//! by whether its cells match or conflict with that profile. Blank lines, row widths and a small vocabulary break ties.
//!
//! 1. [`Table::find`] samples the first lines. [`start`] skips the preamble (titles and metadata), [`header`] decides
//!    whether there is a header and how many lines it has, and [`names`] joins those into column names.
//! 2. [`BodyClassifier`] then classifies each later line as it streams past: a row, a total ([`totals`]), a footer
//!    ([`footer`]), a short row ([`ragged`]), a comment or a repeated header.
//!
//! A line that looks like its neighbours is never skipped. Where two interpretations are plausible, reading stops with
//! an error whose fixes are the settings that choose between them. This module knows no file syntax: it sees only
//! [`Line`]s.

mod body;
mod cell_type;
mod footer;
mod header;
mod line;
mod locate;
mod names;
mod profile;
mod ragged;
mod start;
mod totals;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use body::{BodyClassifier, LineAction};
pub use cell_type::CellType;
use header::HeaderGuess;
pub use line::{Cell, Line, LineSummary};
use locate::HeaderLocation;
pub use names::Header;
use profile::TableProfile;
pub use profile::most_frequent;
use ragged::RaggedRows;

use super::infer::{ReadError, drift};
use super::io::input::{FirstTable, Input};
use super::{MAX_COLUMNS, TableOptions};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::keys;

/// The header is looked for in this many lines, not counting empty ones and comments.
pub const SAMPLE_LINES: usize = 200;

pub type Lines = Box<dyn Iterator<Item = Result<Line>> + Send>;

/// Opens a file's lines from the start, after those that `skip` names. It is called again only to check an irregular
/// line.
pub type LineSource = Arc<dyn Fn() -> Result<Lines> + Send + Sync>;

/// A file's lines, and what its reader knows about them before the table is found.
pub struct TableInput {
    pub lines: LineSource,
    /// Whether the settings say where the table starts.
    pub has_explicit_start: bool,
    /// The number of columns of a sheet, from its first filled one to its last.
    pub width: Option<usize>,
    /// Whether a spreadsheet saved the file. A program writes bare separators for a row of nulls, but a spreadsheet
    /// writes them for any empty row.
    pub is_from_spreadsheet: bool,
}

/// A detected table: where it starts, what its columns are called and what they hold.
pub struct Table {
    pub header: Header,
    /// The line numbers of the header.
    pub header_lines: Vec<u64>,
    /// The number of the line that the table starts with.
    pub first_line: u64,
    /// The number of the first line after the titles, the header and the subheader.
    pub first_body_line: u64,
    pub keeps_empty_rows: bool,
    /// The titles, the header and the subheader, which a printed report repeats on each page.
    top_lines: Vec<Line>,
    profile: TableProfile,
    ragged_rows: RaggedRows,
    source: LineSource,
}

/// The first lines of a file that are not empty, and the comments above them.
#[derive(Default)]
struct Sample {
    lines: Vec<Line>,
    comments: Vec<Line>,
}

impl Sample {
    fn read(lines: Lines, options: &TableOptions) -> Result<Self> {
        const MAX_COMMENTS: usize = 100_000;
        const MAX_CELLS: usize = 200_000;
        /// The sample stops here once it has more than `MAX_CELLS`.
        const WIDE_SAMPLE_LINES: usize = 20;
        let mut sample = Self::default();
        let footer = options.footer.unwrap_or(0);
        let mut follows_gap = false;
        let mut cells = 0;
        for line in lines {
            let line = Line { follows_gap, ..line? };
            follows_gap = line.is_empty() || line.is_horizontal_rule() && follows_gap;
            cells += line.cells.len();
            if line.is_empty() || line.is_horizontal_rule() {
                continue;
            }
            if line.is_comment() && sample.lines.is_empty() && sample.comments.len() < MAX_COMMENTS {
                sample.comments.push(line);
                continue;
            }
            sample.lines.push(line);
            let max_lines = if cells > MAX_CELLS { WIDE_SAMPLE_LINES } else { SAMPLE_LINES };
            if sample.lines.len() >= max_lines.saturating_add(footer) {
                break;
            }
        }
        sample.lines.truncate(sample.lines.len().saturating_sub(footer));
        sample.recover_commented_header();
        Ok(sample)
    }

    /// Moves the last comment back to the lines if it is a header that only starts like a comment, as `# of items`
    /// does. If a file has nothing but comments, they are all its lines.
    fn recover_commented_header(&mut self) {
        let Some(first) = self.lines.first() else { return self.lines.append(&mut self.comments) };
        let Some(last) = self.comments.last() else { return };
        let is_as_wide = last.width <= first.width && last.end_column() >= first.end_column() && last.cells.len() > 1;
        let guess = header::classify(first, &self.lines[1..], &HashSet::new());
        if is_as_wide && (guess == HeaderGuess::Row || guess != HeaderGuess::Header && !last.is_prose) {
            let header = self.comments.remove(self.comments.len() - 1);
            self.lines.insert(0, header);
        }
    }
}

impl Table {
    /// Detects the table. It is `None` if the file has no filled line.
    pub fn find(input: &Input, table_input: TableInput) -> Result<Option<Self>> {
        let options = &input.options.table;
        let Sample { mut lines, comments } = Sample::read((table_input.lines)()?, options)?;
        if lines.is_empty() {
            return Ok(None);
        }
        if lines.iter().any(|line| line.end_column() > MAX_COLUMNS) {
            return Err(too_many_columns(input));
        }
        let HeaderLocation { header, subheader_rows } = locate::find(input, &table_input, &mut lines)?;
        let first_line = lines[header.start].number;
        let body = lines.split_off(header.end + subheader_rows);
        let has_titles = header.start > 0 || !comments.is_empty();
        note_skipped_lines(input, &comments, &lines[..header.start], &lines[header.end..]);

        let names = if header.is_empty() {
            names_without_header(input, &table_input, &body)?
        } else {
            column_names(input, &table_input, &lines[header.clone()], &body)?
        };
        let columns = Header::new(names.iter().map(String::as_str));
        if columns.names.len() > MAX_COLUMNS {
            return Err(too_many_columns(input));
        }
        let looks_hand_written = has_titles || header.len() > 1 || !header.is_empty() && names.contains(&String::new());
        let first = input.earlier.first_table.get_or_init(|| FirstTable {
            display_name: input.display_name.clone(),
            names: columns.names.clone(),
            has_header: !header.is_empty(),
            keeps_empty_rows: !table_input.is_from_spreadsheet && !looks_hand_written,
        });
        let is_single_column = columns.names.len() == 1 && table_input.width.is_none();
        let starts_the_file = header.is_empty() && !has_titles && is_single_column;
        let first_body_line = if let Some(last) = lines.last()
            && (!header.is_empty() || subheader_rows > 0)
        {
            last.number + 1
        } else if starts_the_file {
            // In a single column, empty lines before the first value are nulls.
            0
        } else {
            first_line
        };
        Ok(Some(Self {
            header_lines: lines[header.clone()].iter().map(|line| line.number).collect(),
            first_line,
            first_body_line,
            keeps_empty_rows: options.keep_empty_rows.unwrap_or(is_single_column || first.keeps_empty_rows),
            profile: TableProfile::of(&body),
            ragged_rows: RaggedRows::of(&body, &columns, header.is_empty()),
            header: columns,
            top_lines: lines,
            source: table_input.lines,
        }))
    }

    /// Reads the lines of the body again.
    pub fn body_lines(&self) -> Result<Lines> {
        let first = self.first_body_line;
        Ok(Box::new((self.source)()?.skip_while(move |line| line.as_ref().is_ok_and(|line| line.number < first))))
    }

    /// Whether a line's types agree with those of the rows. It is `None` if no typed column gives any evidence.
    pub fn fits(&self, line: &Line) -> Option<bool> {
        let agreement = self.profile.agreement(line);
        (agreement.matches + agreement.conflicts > 0).then_some(agreement.conflicts == 0)
    }
}

pub fn too_many_columns(input: &Input) -> Error {
    input.file.unreadable(format!("it has more than {MAX_COLUMNS} columns"))
}

fn error_at_line(input: &Input, line: &Line, read_error: ReadError) -> Error {
    input.error_at(line.number, read_error.reason).with_fixes(read_error.fixes)
}

/// The problem to report for a second table whose header is `second`. `lines` run from that table's first title to the
/// end of the file.
fn two_tables(second: &Line, lines: impl Iterator<Item = Result<Line>>) -> Result<ReadError> {
    let mut count = 0;
    for line in lines {
        count += usize::from(!line?.is_empty());
    }
    let reason = format!("a second table seems to start here, with the header {}", second.quoted());
    Ok(ReadError::new(
        reason,
        [Fix::new("Read only the table above", keys::FOOTER, count), start::skip_to(second.number)],
    ))
}

fn note_skipped_lines(input: &Input, comments: &[Line], titles: &[Line], subheader: &[Line]) {
    if let Some(first) = comments.first() {
        let count = messages::counted(comments.len() as u64, "comment line");
        let message = format!("skipped {count} above the table, starting with {}", first.quoted());
        input.note(NoteKind::SkippedTitle, message);
    }
    for title in titles {
        input.note(NoteKind::SkippedTitle, format!("skipped the title {}", title.quoted()));
    }
    for line in subheader {
        input.note(NoteKind::SkippedRows, format!("skipped {} below the header", line.quoted()));
    }
}

/// The names in a header, with blanks for the columns that have none. Their case follows the source's first file.
fn column_names(input: &Input, table_input: &TableInput, header: &[Line], body: &[Line]) -> Result<Vec<String>> {
    let mut names = names::join(header, header.len() > 1 || input.options.fill_merged);
    if header[0].width == Some(names.len()) && has_row_numbers(body, names.len()) {
        names.insert(0, String::new());
    }
    let written_width = header.iter().filter_map(|line| line.width).max();
    names.resize(table_input.width.or(written_width).unwrap_or(0).max(names.len()), String::new());
    input.options.aliases.apply(input, &mut names)?;
    if let Some(earlier) = input.earlier.first_table.get() {
        let shares_a_column = match_spelling(&mut names, &earlier.names);
        if !shares_a_column && !input.options.allow_missing_columns && !body.is_empty() {
            let error = incompatible_tables(input, earlier, "has no column in common with");
            return Err(error.with_fixes(drift::fixes_without_common_column(input, &names, &earlier.names)));
        }
    }
    Ok(names)
}

/// Whether each row starts with its number, in a column that the header leaves out. R writes files this way.
fn has_row_numbers(body: &[Line], header_width: usize) -> bool {
    let is_numbered = |(line, number): (&Line, usize)| {
        line.width == Some(header_width + 1) && line.cell(0).is_some_and(|cell| cell.text == number.to_string())
    };
    header_width > 1 && body.len() > 1 && body.iter().zip(1..).all(is_numbered)
}

/// Respells each name that differs only in case from one in `earlier`. Returns whether the lists then share a name.
fn match_spelling(names: &mut [String], earlier: &[String]) -> bool {
    let written: HashSet<String> = names.iter().cloned().collect();
    let spellings: HashMap<String, &String> =
        earlier.iter().filter(|name| !written.contains(*name)).map(|name| (name.to_lowercase(), name)).collect();
    let earlier: HashSet<&String> = earlier.iter().collect();
    for name in names.iter_mut().filter(|name| !earlier.contains(&**name)) {
        if let Some(spelling) = spellings.get(&name.to_lowercase()) {
            name.clone_from(spelling);
        }
    }
    names.iter().any(|name| earlier.contains(name))
}

/// The names of a table without a header: those of the source's first file, those in the settings, or blanks.
fn names_without_header(input: &Input, table_input: &TableInput, body: &[Line]) -> Result<Vec<String>> {
    let options = &input.options.table;
    let earlier = input.earlier.first_table.get();
    let width = table_input.width.unwrap_or_else(|| ragged::width_without_header(body));
    let mut names = options.names.clone();
    match earlier.filter(|earlier| earlier.has_header) {
        Some(earlier) if earlier.names.len() == width => {
            input.note(
                NoteKind::NoHeader,
                format!("it has no header, so it uses the header of {}", earlier.display_name),
            );
            names.clone_from(&earlier.names);
        }
        Some(earlier) => {
            return Err(incompatible_tables(input, earlier, "has no header, and a different number of columns than"));
        }
        None if options.header_rows.is_none() => input.note(
            NoteKind::NoHeader,
            "the first row looks like data, so the columns are numbered; set `header` to override this",
        ),
        None => {}
    }
    names.resize(width, String::new());
    Ok(names)
}

fn incompatible_tables(input: &Input, first: &FirstTable, how: &str) -> Error {
    let setting = if input.display_name == input.file.display_name { keys::PATH } else { keys::SHEET };
    let message = format!("{} {how} {}", input.display_name, first.display_name);
    Error::data(message).with_hint(format!("To read only one of them, narrow `{setting}`")).in_setting(setting)
}
