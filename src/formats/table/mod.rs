//! Finds the table in delimited text or on a sheet, and accounts for every line around it.
//!
//! A line is a header, a row, or a line that cannot be a row. One that looks like its neighbours is never skipped, and
//! where two readings are plausible the reading stops and names the settings that settle it. [`Table::find`] looks at
//! the first lines for titles and the header, and a [`Body`] then judges each later line as it streams past.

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

/// The header is looked for in this many lines, not counting empty ones and comments.
pub const SAMPLE_LINES: usize = 200;

pub type Lines = Box<dyn Iterator<Item = Result<Line>> + Send>;

/// Gives a file's lines after those to skip, as often as it is asked. Only an odd line makes a reader ask again.
pub type LineSource = Arc<dyn Fn() -> Result<Lines> + Send + Sync>;

/// What a reader knows of a file before the table is found.
pub struct TableInput {
    pub lines: LineSource,
    /// The user has said where the table starts.
    pub has_explicit_start: bool,
    /// The columns of a sheet, from its first filled one to its last.
    pub width: Option<usize>,
    /// A program writes a row of nulls as bare separators, and a spreadsheet writes any empty row so.
    pub is_from_spreadsheet: bool,
}

pub struct Table {
    pub header: Header,
    /// The numbers of the lines that name the columns.
    pub header_lines: Vec<u64>,
    /// The number of the line that the table starts with.
    pub first_line: u64,
    /// The lines before this one are titles, the header or its subheader.
    pub first_body_line: u64,
    pub keeps_empty_rows: bool,
    /// Those lines, which a printed report repeats on each page.
    top_lines: Vec<Line>,
    profile: TableProfile,
    ragged_rows: RaggedRows,
    source: LineSource,
}

/// The first lines that are not empty.
#[derive(Default)]
struct Sample {
    lines: Vec<Line>,
    comments: Vec<Line>,
}

impl Sample {
    fn read(lines: Lines, options: &TableOptions) -> Result<Self> {
        const MAX_COMMENTS: usize = 100_000;
        const MAX_CELLS: usize = 200_000;
        let mut sample = Self::default();
        let footer = options.footer.unwrap_or(0);
        let (mut follows_gap, mut cells) = (false, 0);
        for line in lines {
            let line = Line { follows_gap, ..line? };
            follows_gap = line.is_empty() || line.is_horizontal_rule() && follows_gap;
            cells += line.cells.len();
            if line.is_empty() || line.is_horizontal_rule() {
                continue;
            } else if line.is_comment() && sample.lines.is_empty() && sample.comments.len() < MAX_COMMENTS {
                sample.comments.push(line);
                continue;
            }
            sample.lines.push(line);
            let enough = if cells > MAX_CELLS { 20 } else { SAMPLE_LINES };
            if sample.lines.len() >= enough.saturating_add(footer) {
                break;
            }
        }
        sample.lines.truncate(sample.lines.len().saturating_sub(footer));
        sample.recover_commented_header();
        Ok(sample)
    }

    /// A header may start like a comment, as `# of items` does. In a file of nothing but comments, they are the lines.
    fn recover_commented_header(&mut self) {
        let Some(first) = self.lines.first() else { return self.lines.append(&mut self.comments) };
        let Some(last) = self.comments.last() else { return };
        let is_as_wide = last.width <= first.width && last.end_column() >= first.end_column() && last.cells.len() > 1;
        let guess = header::classify(first, &self.lines[1..], &HashSet::new());
        if is_as_wide && (guess == HeaderGuess::Row || guess != HeaderGuess::Header && !last.is_prose) {
            self.lines.splice(..0, self.comments.pop());
        }
    }
}

impl Table {
    /// `None` for a file without any filled line.
    pub fn find(input: &Input, table_input: TableInput) -> Result<Option<Self>> {
        let options = &input.options.table;
        let Sample { mut lines, comments } = Sample::read((table_input.lines)()?, options)?;
        if lines.is_empty() {
            return Ok(None);
        }
        if lines.iter().any(|line| line.end_column() > MAX_COLUMNS) {
            return Err(input.file.unreadable(format!("it has more than {MAX_COLUMNS} columns")));
        }
        let HeaderLocation { header, subheader_rows } = locate::find(input, &table_input, &lines)?;
        let first_line = lines[header.start].number;
        let body = lines.split_off(header.end + subheader_rows);
        let has_titles = header.start > 0 || !comments.is_empty();
        note_skipped_lines(input, &comments, &lines[..header.start], &lines[header.end..]);

        let names = column_names(input, &table_input, &lines[header.clone()], &body)?;
        let heading = Header::new(names.iter().map(String::as_str));
        if heading.names.len() > MAX_COLUMNS {
            return Err(input.file.unreadable(format!("it has more than {MAX_COLUMNS} columns")));
        }
        let looks_hand_written = has_titles || header.len() > 1 || !header.is_empty() && names.contains(&String::new());
        let first = input.earlier.first_table.get_or_init(|| FirstTable {
            display_name: input.display_name.clone(),
            names: heading.names.clone(),
            has_header: !header.is_empty(),
            keeps_empty_rows: !table_input.is_from_spreadsheet && !looks_hand_written,
        });
        let is_single_column = heading.names.len() == 1 && table_input.width.is_none();
        let starts_the_file = header.is_empty() && !has_titles && is_single_column;
        Ok(Some(Self {
            header_lines: lines[header.clone()].iter().map(|line| line.number).collect(),
            first_line,
            first_body_line: match lines.last().filter(|_| !header.is_empty() || subheader_rows > 0) {
                Some(last) => last.number + 1,
                None if starts_the_file => 0,
                None => first_line,
            },
            keeps_empty_rows: options.keep_empty_rows.unwrap_or(is_single_column || first.keeps_empty_rows),
            profile: TableProfile::of(&body),
            ragged_rows: RaggedRows::of(&body, &heading, header.is_empty()),
            header: heading,
            top_lines: lines,
            source: table_input.lines,
        }))
    }

    /// The lines of the body, read anew.
    pub fn body_lines(&self) -> Result<Lines> {
        let first = self.first_body_line;
        Ok(Box::new((self.source)()?.skip_while(move |line| line.as_ref().is_ok_and(|line| line.number < first))))
    }

    /// Whether some cells would pass for a row of this table. `None` if it has no typed columns to tell by.
    pub fn fits(&self, line: &Line) -> Option<bool> {
        let agreement = self.profile.agreement(line);
        (agreement.matches + agreement.conflicts > 0).then_some(agreement.conflicts == 0)
    }
}

fn error_at_line(input: &Input, line: &Line, read_error: ReadError) -> Error {
    input.error_at(line.number, read_error.reason).with_fixes(read_error.fixes)
}

/// `lines` go from the start of the second table to the end of the file.
fn two_tables(second: &Line, lines: impl Iterator<Item = Result<Line>>) -> Result<ReadError> {
    let mut count = 0;
    for line in lines {
        count += usize::from(!line?.is_empty());
    }
    let reason = format!("a second table seems to start here, with the header {}", second.quoted());
    Ok(ReadError::new(reason, [Fix::new("Read only the table above", "footer", count), start::skip_to(second.number)]))
}

fn note_skipped_lines(input: &Input, comments: &[Line], titles: &[Line], subheader: &[Line]) {
    if let Some(first) = comments.first() {
        let count = messages::counted(comments.len() as u64, "comment line");
        input.note(NoteKind::SkippedTitle, format!("skipped {count} above the table, from {} on", first.quoted()));
    }
    for title in titles {
        input.note(NoteKind::SkippedTitle, format!("skipped the title {}", title.quoted()));
    }
    for line in subheader {
        input.note(NoteKind::SkippedRows, format!("skipped {} below the header", line.quoted()));
    }
}

/// As they are written, and blank where they are not. They are spelled as in the source's first file.
fn column_names(input: &Input, table_input: &TableInput, header: &[Line], body: &[Line]) -> Result<Vec<String>> {
    let options = &input.options.table;
    let earlier = input.earlier.first_table.get();
    if header.is_empty() {
        let width = table_input.width.unwrap_or_else(|| ragged::width_without_header(body));
        let mut names = options.names.clone();
        match earlier.filter(|earlier| earlier.has_header) {
            Some(earlier) if earlier.names.len() == width => {
                input.note(
                    NoteKind::NoHeader,
                    format!("it has no header, so it takes that of {}", earlier.display_name),
                );
                names.clone_from(&earlier.names);
            }
            Some(earlier) => return Err(mismatch_error(input, earlier, "has no header, and not as many columns as")),
            None if options.header_rows.is_none() => input.note(
                NoteKind::NoHeader,
                "the first row looks like data, so the columns are numbered; set header to overrule this",
            ),
            None => {}
        }
        names.resize(width, String::new());
        return Ok(names);
    }
    let mut names = names::join(header, header.len() > 1 || input.options.fill_merged);
    // R writes each row's number before its values, and no name above those numbers.
    let is_numbered = |(line, number): (&Line, usize)| {
        line.width == Some(names.len() + 1) && line.cell(0).is_some_and(|cell| cell.text == number.to_string())
    };
    if header[0].width == Some(names.len())
        && names.len() > 1
        && body.len() > 1
        && body.iter().zip(1..).all(is_numbered)
    {
        names.insert(0, String::new());
    }
    let written_width = header.iter().filter_map(|line| line.width).max();
    names.resize(table_input.width.or(written_width).unwrap_or(0).max(names.len()), String::new());
    let Some(earlier) = earlier else { return Ok(names) };
    let own: HashSet<String> = names.iter().cloned().collect();
    let spellings: HashMap<String, &String> =
        earlier.names.iter().filter(|name| !own.contains(*name)).map(|name| (name.to_lowercase(), name)).collect();
    let earlier_names: HashSet<&String> = earlier.names.iter().collect();
    for name in names.iter_mut().filter(|name| !earlier_names.contains(&**name)) {
        if let Some(spelling) = spellings.get(&name.to_lowercase()) {
            name.clone_from(spelling);
        }
    }
    if !input.options.allow_missing_columns
        && !body.is_empty()
        && !names.iter().any(|name| earlier_names.contains(name))
    {
        return Err(
            mismatch_error(input, earlier, "has no column in common with").with_fixes([drift::allow_missing_columns()])
        );
    }
    Ok(names)
}

fn mismatch_error(input: &Input, first: &FirstTable, how: &str) -> Error {
    let setting = if input.display_name == input.file.display_name { "path" } else { "sheet" };
    let message =
        format!("{} {how} {}. To read only one of them, narrow the {setting}", input.display_name, first.display_name);
    Error::data(message).in_setting(setting)
}
