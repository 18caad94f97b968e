//! Preamble detection: finds the first line of a table, below any titles and metadata.
//!
//! Each line of the sample is tried as a candidate. It becomes the start if it is wider than the lines above it or
//! looks like a header, and if none of the lines that this would skip looks like a row.

use std::collections::HashSet;

use super::cell_type::CellType;
use super::header::{self, HeaderGuess};
use super::line::Line;
use super::profile::TableProfile;
use crate::diagnostics::Fix;
use crate::formats::infer::ReadError;
use crate::formats::keys;
use crate::formats::vocabulary::{self, FooterOpening};

/// A candidate is compared with the profile of this many lines below it.
const LINES_BELOW: usize = 40;

/// The fix that starts the table at a line number.
pub fn skip_to(line: u64) -> Fix {
    Fix::new(format!("Start the table at line {line}"), keys::SKIP, line - 1)
}

/// Why no start was found. Each variant has the index of the line in question.
pub enum StartError {
    /// A second table starts here.
    TwoTables(usize),
    /// This line could be a title or the header.
    Ambiguous(usize, ReadError),
}

/// The index of the table's first line. `lines` must have no empty lines and no comments.
pub fn find(lines: &[Line], earlier_names: &HashSet<String>) -> Result<usize, StartError> {
    let mut start = 0;
    for index in (1..lines.len()).filter(|index| !lines[0].is_same_page_title(&lines[*index])) {
        let candidate = Candidate {
            above: &lines[start..index],
            line: &lines[index],
            below: &lines[index + 1..lines.len().min(index + 1 + LINES_BELOW)],
        };
        if !candidate.is_plausible() {
            continue;
        }
        match candidate.decide(earlier_names) {
            Decision::NotAStart => {}
            Decision::Start => start = index,
            Decision::SecondTable => return Err(StartError::TwoTables(index)),
            Decision::TitleOrHeader => {
                return Err(StartError::Ambiguous(index - 1, title_or_header(&lines[index - 1..])));
            }
        }
    }
    Ok(start)
}

fn title_or_header(lines: &[Line]) -> ReadError {
    let reason = format!("{} could be a title, or a header that names only some columns", lines[0].quoted());
    ReadError::new(reason, [skip_to(lines[1].number), Fix::new("Use it as the header", keys::HEADER_ROWS, 1)])
}

enum Decision {
    NotAStart,
    /// The table starts here, and the lines above are its preamble.
    Start,
    SecondTable,
    TitleOrHeader,
}

/// A line that may start the table. `above` runs from the best start so far up to this line.
struct Candidate<'a> {
    above: &'a [Line],
    line: &'a Line,
    below: &'a [Line],
}

fn is_title_like(line: &Line) -> bool {
    line.value_count() == 1 || line.has_label()
}

impl Candidate<'_> {
    fn previous(&self) -> &Line {
        &self.above[self.above.len() - 1]
    }

    fn is_wider(&self) -> bool {
        self.above.iter().all(|line| line.value_count() < self.line.value_count())
    }

    /// Whether the number of written cells changes at this line and then stays the same.
    fn changes_width(&self) -> bool {
        let keeps_width = self.below.iter().take(2).all(|line| line.width == self.line.width);
        self.line.width != self.previous().width && keeps_width && !self.below.is_empty()
    }

    /// A cheap test that rules out the rows of an ordinary table before any profile is computed.
    fn is_plausible(&self) -> bool {
        let may_be_header = self.line.cells.iter().any(|cell| cell.cell_type == CellType::Text);
        let follows_titles = self.above.iter().all(|line| is_title_like(line) || line.has_typed_cell());
        let is_near_the_top = self.above.len() <= 10;
        self.is_wider()
            || may_be_header && (self.line.follows_gap || self.changes_width() || follows_titles && is_near_the_top)
    }

    fn decide(&self, earlier_names: &HashSet<String>) -> Decision {
        let profile = TableProfile::of(self.below);
        let used = profile.used_columns().count();
        if self.line.value_count() * 2 <= used
            || self.line.is_horizontal_rule()
            || self.line.footer_opening() == FooterOpening::Certain
        {
            return Decision::NotAStart;
        }
        let guess = header::classify(self.line, self.below, earlier_names);
        let widest_above = self.above.iter().map(Line::value_count).max().unwrap_or(0);
        // A remark beside one row makes that row wider, but not the table.
        let widens_the_table = self.is_wider() && (used > widest_above || self.below.is_empty());
        if guess == HeaderGuess::Header {
            self.decide_for_header(&profile, widens_the_table, earlier_names)
        } else if widens_the_table {
            self.decide_for_non_header(guess, &profile)
        } else {
            Decision::NotAStart
        }
    }

    /// A line that is clearly a header starts the table, unless that would skip lines that look like rows.
    fn decide_for_header(
        &self,
        profile: &TableProfile,
        widens_the_table: bool,
        earlier_names: &HashSet<String>,
    ) -> Decision {
        let is_apart = self.line.follows_gap || self.above[1..].iter().any(|line| line.follows_gap);
        let is_repeat = self.above.iter().any(|line| line.has_same_cells(self.line));
        let is_single_column = self.line.value_count() == 1;
        if is_repeat || is_single_column && !(self.line.follows_gap && self.above.len() <= 3 && profile.rows >= 3) {
            return Decision::NotAStart;
        }
        if self.below.is_empty() && !self.above.iter().all(is_title_like) {
            return Decision::NotAStart;
        }
        if holds_a_table(self.above)
            || self.above.iter().any(|line| looks_like_a_row(line, self.below, profile, earlier_names))
        {
            // Notes alone make no table, least of all below a total.
            let is_total = self.line.total_label().is_some();
            let has_rows = self.below.iter().any(|line| !is_title_like(line) && (!is_total || line.has_typed_cell()));
            let is_second_table = is_apart && self.line.value_count() > 1 && has_rows;
            return if is_second_table { Decision::SecondTable } else { Decision::NotAStart };
        }
        let has_common_names = self.line.cells.iter().filter(|cell| vocabulary::is_column_name(&cell.text)).count() * 2
            >= self.line.cells.len();
        if header::is_units(self.line, profile) && self.previous().value_count() > 1 && !self.changes_width()
            || header::repeats_one_placeholder(self.line, profile) && !widens_the_table
        {
            return Decision::NotAStart;
        }
        if self.above.iter().any(|line| header::names_every_column(line, profile)) && !self.changes_width() {
            let previous_has_names = self.previous().cells.iter().any(|cell| vocabulary::is_column_name(&cell.text));
            let is_better = has_common_names && (self.line.follows_gap || !previous_has_names || widens_the_table);
            return if is_better { Decision::Start } else { Decision::NotAStart };
        }
        let is_preamble = |line: &Line| {
            line.has_typed_cell() && (has_common_names || line.value_count() * 2 <= self.line.value_count())
        };
        let follows_titles = self.above.iter().all(|line| is_title_like(line) || is_preamble(line));
        if widens_the_table || is_apart || self.changes_width() || follows_titles {
            Decision::Start
        } else {
            Decision::NotAStart
        }
    }

    /// A line that is not clearly a header starts the table only below lines that are clearly titles.
    fn decide_for_non_header(&self, guess: HeaderGuess, profile: &TableProfile) -> Decision {
        let is_title = |line: &Line| {
            let agreement = profile.agreement(line);
            let is_sparse_row = agreement.matches > 0 && agreement.conflicts == 0 && !line.has_label();
            let is_narrow = line.value_count() * 2 <= self.line.value_count() || line.has_typed_cell();
            !is_sparse_row && (is_title_like(line) || is_narrow && self.line.follows_gap)
        };
        if !self.above.iter().all(is_title) || holds_a_table(self.above) {
            return Decision::NotAStart;
        }
        let previous = self.previous();
        if self.line.follows_gap || previous.has_label() && previous.value_count() <= 2 {
            return Decision::Start;
        }
        // The line above may be the header, of a table whose rows have too many values.
        let is_unpadded = previous.width.is_some() && previous.width < self.line.width;
        let is_phrase = previous.text().contains(' ');
        if self.below.is_empty() || previous.cells.len() * 2 > self.line.value_count() {
            return Decision::NotAStart;
        }
        if is_unpadded {
            let is_wide_enough =
                guess == HeaderGuess::Unknown || guess == HeaderGuess::Row && self.line.value_count() > 3;
            let follows_a_title = is_wide_enough && is_phrase && !self.line.is_spaced;
            return if follows_a_title { Decision::Start } else { Decision::NotAStart };
        }
        if self.line.value_count() > 2 {
            return Decision::Start;
        }
        match guess {
            HeaderGuess::Row if self.above.len() == 1 => Decision::NotAStart,
            HeaderGuess::Unknown if is_phrase && !vocabulary::is_column_name(&previous.text()) => Decision::Start,
            _ => Decision::TitleOrHeader,
        }
    }
}

fn looks_like_a_row(line: &Line, below: &[Line], profile: &TableProfile, earlier_names: &HashSet<String>) -> bool {
    let is_full = line.value_count() * 2 > profile.median_value_count && !line.has_label() && !line.is_prose;
    let is_as_wide = line.width.is_none() || below.iter().any(|other| other.width == line.width);
    let is_group_heading = || line.cells[0].column > 0 || profile.lacks_a_key(line);
    is_full && is_as_wide && header::classify(line, below, earlier_names) == HeaderGuess::Row && !is_group_heading()
}

/// Whether several consecutive lines have the same cell types in the same columns, which is rare in a preamble.
fn holds_a_table(lines: &[Line]) -> bool {
    let is_alike = |a: &Line, b: &Line| {
        !b.follows_gap
            && a.cells.len() == b.cells.len()
            && a.cells.iter().zip(&b.cells).all(|(a, b)| a.column == b.column && a.cell_type == b.cell_type)
    };
    let mut start = 0;
    for run in lines.chunk_by(is_alike) {
        let first = &run[0];
        let is_names = |line: &Line| {
            line.value_count() > 1 && line.cells.iter().all(|cell| vocabulary::is_column_name(&cell.text))
        };
        let has_header = is_names(first) || start > 0 && is_names(&lines[start - 1]) && !first.follows_gap;
        let min_rows = match (first.value_count(), first.has_typed_cell()) {
            (..=1, _) => usize::MAX,
            (_, true) if has_header => 1,
            (2, _) if !has_header => 6,
            _ => 3,
        };
        if run.len() >= min_rows && !run.iter().any(Line::has_label) {
            return true;
        }
        start += run.len();
    }
    false
}
