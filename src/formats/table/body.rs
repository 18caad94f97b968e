//! Judges each line below the header as it streams past.
//!
//! Nearly every line is an ordinary row and is taken at once. An odd one is held until the next ordinary row or the end
//! of the file, since the same line may be a row in the middle of a table and a footer below it.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::cell_type::CellType;
use super::footer::{self, FooterGuess, LineSignature};
use super::line::{Line, LineSummary};
use super::totals::{TotalDetector, TotalGuess};
use super::{Table, error_at_line, start, two_tables};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::infer::ReadError;
use crate::formats::io::input::Input;
use crate::formats::vocabulary::{self, FooterOpening};

/// A footer that is found without a setting has at most this many lines.
const MAX_FOOTER_LINES: usize = 200;

pub enum LineAction {
    Keep,
    Skip,
    /// A bad record.
    Reject(ReadError),
}

/// `T` is whatever the reader needs to act on a line's verdict.
pub struct BodyClassifier<T> {
    table: Arc<Table>,
    input: Input,
    /// The first filled cells of the titles and the header, by their length and first byte, for a quick test.
    top_cell_filter: [u64; 256],
    /// The columns' names in small letters.
    names: HashSet<String>,
    /// The column that rows usually start in, and whether that holds numbers or dates.
    first_column: (usize, bool),
    count: usize,
    follows_gap: bool,
    /// Since the last gap there has been no line with figures where the rows have them.
    is_detached: bool,
    /// The last lines, which may turn out to be the footer that the user has given the length of.
    delayed: VecDeque<PendingLine<T>>,
    delayed_filled: usize,
    irregular: Vec<PendingLine<T>>,
    decided: VecDeque<(T, LineAction)>,
    /// The kinds of odd line that were rows in the middle of the table, and so are rows at its end too.
    accepted_signatures: HashSet<LineSignature>,
    totals: TotalDetector,
    counts: SkipCounts,
}

struct PendingLine<T> {
    handle: T,
    /// In the body, counting every line.
    index: usize,
    /// `None` for an ordinary row.
    line: Option<Line>,
}

#[derive(Default)]
struct SkipCounts {
    empty: u64,
    repeated: u64,
    comments: u64,
    padded: u64,
}

impl<T> PendingLine<T> {
    fn is_filled(&self) -> bool {
        self.line.as_ref().is_none_or(|line| !line.is_empty())
    }
}

impl<T> BodyClassifier<T> {
    pub fn new(table: Arc<Table>, input: Input) -> Self {
        let mut top_cell_filter = [0; 256];
        let header_cells = table.top_lines.iter().filter(|line| table.header_lines.contains(&line.number));
        for cell in header_cells.flat_map(|line| &line.cells).chain(table.top_lines.iter().map(|line| &line.cells[0])) {
            let text = cell.text.trim().as_bytes();
            top_cell_filter[usize::from(text[0])] |= 1 << (text.len() % 64);
        }
        let first = table.profile.used_columns().next().unwrap_or(0);
        let column = table.profile.column(first);
        let starts_with_digits = (column.count(CellType::Number) + column.count(CellType::Date)) * 2 > column.filled;
        Self {
            names: table.header.names.iter().map(|name| name.to_lowercase()).collect(),
            table,
            input,
            top_cell_filter,
            first_column: (first, starts_with_digits),
            count: 0,
            follows_gap: false,
            is_detached: false,
            delayed: VecDeque::new(),
            delayed_filled: 0,
            irregular: vec![],
            decided: VecDeque::new(),
            accepted_signatures: HashSet::new(),
            totals: TotalDetector::default(),
            counts: SkipCounts::default(),
        }
    }

    /// Whether a line is like the table's rows in every way that can be seen without taking it apart.
    #[inline]
    fn is_regular(&self, summary: &LineSummary) -> bool {
        let Some((column, text @ [first_byte, ..])) = summary.first else { return false };
        let (first_column, starts_with_digits) = self.first_column;
        let table = &self.table;
        !self.is_detached
            && column == first_column
            && summary.width.is_none_or(|width| width >= table.ragged_rows.full_width)
            && summary.end_column <= table.header.names.len()
            && summary.filled >= table.profile.median_value_count.min(table.profile.median_value_count / 2 + 2)
            && self.top_cell_filter[usize::from(*first_byte)] >> (text.len() % 64) & 1 == 0
            && (first_byte.is_ascii_digit() || !starts_with_digits && !has_irregular_start(text))
    }

    /// Takes the next line. Gives true if it is a row and nothing is held before it; otherwise its verdict comes from
    /// [`Self::next_verdict`] in its turn.
    #[inline]
    pub fn push(&mut self, handle: T, summary: &LineSummary, line: impl FnOnce() -> Line) -> Result<bool> {
        let index = self.count;
        self.count += 1;
        let is_regular = self.is_regular(summary);
        let footer = self.input.options.table.footer.unwrap_or(0);
        if is_regular && footer == 0 && self.irregular.is_empty() {
            return Ok(true);
        }
        let line = (!is_regular).then(|| Line { follows_gap: self.follows_gap, ..line() });
        self.follows_gap = line.as_ref().is_some_and(Line::is_empty);
        self.is_detached =
            self.follows_gap || self.is_detached && line.as_ref().is_some_and(|it| !self.resumes_table(it));
        let pending = PendingLine { handle, index, line };
        self.delayed_filled += usize::from(pending.is_filled());
        self.delayed.push_back(pending);
        while self.delayed_filled > footer || footer == 0 {
            let Some(pending) = self.delayed.pop_front() else { break };
            self.delayed_filled -= usize::from(pending.is_filled());
            self.admit(pending)?;
        }
        Ok(false)
    }

    /// Whether a line after a gap shows that the table goes on.
    fn resumes_table(&self, line: &Line) -> bool {
        let profile = &self.table.profile;
        line.value_count() > 1 && (profile.agreement(line).matches > 0 || profile.typed_columns().next().is_none())
    }

    /// Counts a line that the reader knows to be a row.
    pub fn pass(&mut self) {
        self.count += 1;
    }

    pub fn has_pending_lines(&self) -> bool {
        !self.irregular.is_empty() || !self.delayed.is_empty()
    }

    pub fn next_action(&mut self) -> Option<(T, LineAction)> {
        self.decided.pop_front()
    }

    fn admit(&mut self, pending: PendingLine<T>) -> Result<()> {
        let Some(line) = &pending.line else {
            self.classify_irregular_lines(self.irregular.len(), false)?;
            self.decided.push_back((pending.handle, LineAction::Keep));
            return Ok(());
        };
        // A page of a printed report has its own footer, before the next page's titles.
        if self.is_repeated(line) {
            self.classify_irregular_lines(self.irregular.len(), true)?;
            self.counts.repeated += 1;
            self.decided.push_back((pending.handle, LineAction::Skip));
            return Ok(());
        }
        self.irregular.push(pending);
        if self.irregular.len() >= 2 * MAX_FOOTER_LINES {
            self.classify_irregular_lines(MAX_FOOTER_LINES, false)?;
        }
        Ok(())
    }

    /// In a single column of text, a value may well be the same word as the header.
    fn is_repeated(&self, line: &Line) -> bool {
        let table = &self.table;
        let is_distinguishable = table.header.names.len() > 1 || table.profile.column(0).is_typed();
        let is_title = |top: &Line| top.number < table.first_line;
        is_distinguishable
            && table
                .top_lines
                .iter()
                .any(|top| top.has_same_cells(line) || is_title(top) && top.is_same_page_title(line))
    }

    /// To be called after the last line.
    pub fn finish(&mut self) -> Result<()> {
        self.classify_irregular_lines(self.irregular.len(), true)?;
        let (input, counts) = (&self.input, &self.counts);
        let note = |kind, count: u64, text: &dyn Fn(String) -> String, noun: &str| {
            if count > 0 {
                input.note(kind, text(messages::counted(count, noun)));
            }
        };
        note(NoteKind::SkippedRows, self.delayed_filled as u64, &|it| format!("skipped {it} below the table"), "line");
        note(
            NoteKind::SkippedRows,
            counts.repeated,
            &|it| format!("skipped {it} repeating the header or a title"),
            "line",
        );
        note(NoteKind::SkippedRows, counts.comments, &|it| format!("skipped {it}"), "comment line");
        note(
            NoteKind::PaddedRows,
            counts.padded,
            &|it| format!("the last values of {it} are left out, and null"),
            "row",
        );
        if self.table.keeps_empty_rows {
            note(NoteKind::EmptyRows, counts.empty, &|it| format!("kept {it} in which every value is null"), "row");
        } else {
            note(NoteKind::SkippedRows, counts.empty, &|it| format!("skipped {it}"), "empty row");
        }
        self.decided.extend(self.delayed.drain(..).map(|pending| (pending.handle, LineAction::Skip)));
        Ok(())
    }

    /// Judges the first `count` of the odd lines. `are_last` says that they end the table.
    fn classify_irregular_lines(&mut self, count: usize, are_last: bool) -> Result<()> {
        let pending: Vec<PendingLine<T>> = self.irregular.drain(..count).collect();
        let lines: Vec<&Line> = pending.iter().flat_map(|it| &it.line).collect();
        let footer_guesses = if are_last { self.footer_guesses(&lines) } else { vec![FooterGuess::Row; lines.len()] };
        // The lines from the last one with figures on may be totals at the end, like that one.
        let last_typed_row = lines.iter().rposition(|line| self.is_typed_row(line)).unwrap_or(0);
        let mut actions = Vec::new();
        for (position, line) in lines.iter().enumerate() {
            let index = pending[position].index;
            let next_filled = lines[position + 1..].iter().position(|line| !line.is_empty());
            if self.starts_another_table(line, &lines[..position]) && (!are_last || next_filled.is_some()) {
                return Err(self.second_table(&lines[..position], index)?);
            }
            let is_last =
                are_last && (position >= last_typed_row || footer_guesses[position] == FooterGuess::Ambiguous);
            let action = match footer_guesses[position] {
                _ if line.is_empty() => {
                    let is_in_footer =
                        next_filled.is_some_and(|gap| footer_guesses[position + 1 + gap] == FooterGuess::Footer);
                    self.classify_empty(line, is_in_footer)
                }
                footer_guess => self.classify_filled(line, index, is_last, footer_guess, &lines[position..])?,
            };
            if !are_last && !line.is_empty() && matches!(action, LineAction::Keep) {
                self.accepted_signatures.insert(LineSignature::of(line));
            }
            actions.push(action);
        }
        self.decided.extend(pending.into_iter().map(|it| it.handle).zip(actions));
        Ok(())
    }

    fn is_typed_row(&self, line: &Line) -> bool {
        let profile = &self.table.profile;
        line.value_count() > 1
            && profile.agreement(line).matches > 0
            && footer::classify(&self.table, line) == FooterGuess::Row
    }

    /// For each of the table's last lines, whether it is in the footer, a row, or unclear.
    fn footer_guesses(&self, lines: &[&Line]) -> Vec<FooterGuess> {
        let mut footer_guesses = vec![FooterGuess::Row; lines.len()];
        if self.input.options.table.footer.is_some() || self.table.profile.used_columns().count() < 2 {
            return footer_guesses;
        }
        let decide = |line: &&Line| match line {
            _ if line.is_empty() => FooterGuess::Neutral,
            _ if self.accepted_signatures.contains(&LineSignature::of(line)) => FooterGuess::Row,
            _ => footer::classify(&self.table, line),
        };
        let own: Vec<FooterGuess> = lines.iter().map(decide).collect();
        let after_rows =
            own.iter().rposition(|footer_guess| *footer_guess == FooterGuess::Row).map_or(0, |last| last + 1);
        let mut is_in_footer = false;
        for position in after_rows..lines.len() {
            let next_filled = (position + 1..lines.len()).find(|next| !lines[*next].is_empty());
            let is_its_heading = lines[position].follows_gap
                && lines[position].value_count() == 1
                && next_filled.is_some_and(|next| own[next] == FooterGuess::Footer);
            is_in_footer |= own[position] == FooterGuess::Footer || is_its_heading;
            // A lone word right above a footer may as well be the footer's first.
            let may_open_it = lines[position].value_count() == 1
                && own.get(position + 1) == Some(&FooterGuess::Footer)
                && !self.table.profile.has_single_value_rows;
            footer_guesses[position] = match own[position] {
                _ if is_in_footer => FooterGuess::Footer,
                FooterGuess::Neutral if may_open_it => FooterGuess::Ambiguous,
                footer_guess => footer_guess,
            };
        }
        // Between a subtotal and the total, as on an invoice, a line without its key may be the tax.
        let is_total = |line: &&Line| line.total_label().is_some();
        if let Some((first, last)) = lines.iter().position(is_total).zip(lines.iter().rposition(is_total)) {
            for position in first + 1..last {
                let line = lines[position];
                if !line.is_empty() && !is_total(&line) && self.table.profile.lacks_a_key(line) {
                    footer_guesses[position] = FooterGuess::Ambiguous;
                }
            }
        }
        footer_guesses
    }

    fn classify_empty(&mut self, line: &Line, is_in_footer: bool) -> LineAction {
        let is_single_column = self.table.header.names.len() == 1;
        let is_blank_line = line.width.is_some_and(|width| width == 0 || width == 1 && !is_single_column);
        if is_blank_line || is_in_footer {
            return LineAction::Skip;
        }
        // The empty line of a single column is its null, which is nothing to report.
        self.counts.empty += u64::from(!(is_single_column && self.table.keeps_empty_rows));
        if self.table.keeps_empty_rows { LineAction::Keep } else { LineAction::Skip }
    }

    /// `rest` are the odd lines from this one on.
    fn classify_filled(
        &mut self,
        line: &Line,
        index: usize,
        is_last: bool,
        footer_guess: FooterGuess,
        rest: &[&Line],
    ) -> Result<LineAction> {
        let table = self.table.clone();
        let is_wide = table.header.names.len() > 1;
        let is_full = line.width.is_none_or(|width| width >= table.ragged_rows.full_width);
        let agreement = table.profile.agreement(line);
        let is_as_full_as_rows =
            line.value_count() >= table.profile.median_value_count && is_full && agreement.conflicts == 0;
        let is_comment = line.is_comment() || line.cells[0].text.starts_with('#') && !is_full && agreement.matches == 0;
        if is_comment && !is_as_full_as_rows && (is_wide || agreement.conflicts > 0) {
            self.counts.comments += 1;
            return Ok(LineAction::Skip);
        }
        if line.is_horizontal_rule()
            && (is_wide || index == 0)
            && (index == 0 || agreement.conflicts > 0 || !is_as_full_as_rows)
        {
            return Ok(LineAction::Skip);
        }
        if is_full && self.is_side_note(line) {
            return Ok(self.skip(line, "beside the table"));
        }
        let total_guess = match self.input.options.table.keep_totals {
            Some(true) if line.total_label().is_some() => return Ok(self.check_width(line, index, None)),
            Some(true) => TotalGuess::Row,
            Some(false) if line.total_label().is_some() => TotalGuess::Total,
            _ => self.totals.classify(&table, line, index, is_last)?,
        };
        let lines_left = is_last.then(|| rest.iter().filter(|line| !line.is_empty()).count());
        Ok(match (total_guess, footer_guess) {
            (TotalGuess::Total, _) => self.skip(line, "as a total"),
            (_, FooterGuess::Footer) => self.skip(line, "below the table"),
            (TotalGuess::Ambiguous, _) => LineAction::Reject(ReadError::new(
                "this could be a total of other rows, or a row of its own",
                [Fix::new("Leave out totals", "totals", "skip"), Fix::new("Keep totals as rows", "totals", "keep")],
            )),
            (TotalGuess::Unlabelled, _) => {
                let fixes = [skip_last_lines(lines_left.unwrap_or(1)), Fix::new("Keep it as a row", "totals", "keep")];
                LineAction::Reject(ReadError::new("this could be a total of other rows, or a row of its own", fixes))
            }
            (_, FooterGuess::Ambiguous) if is_full => {
                let fixes =
                    [skip_last_lines(lines_left.unwrap_or(1)), Fix::new("Read every line as a row", "footer", 0)];
                LineAction::Reject(ReadError::new("this could be a note below the table, or its last row", fixes))
            }
            _ => self.check_width(line, index, lines_left),
        })
    }

    /// Text on a line of its own, to the right of the table's columns.
    fn is_side_note(&self, line: &Line) -> bool {
        let table = &self.table;
        let is_in_table = |column: usize| table.header.is_named(column) || table.profile.is_usually_filled(column);
        let width = table.header.names.len();
        !table.header_lines.is_empty()
            && !line.has_typed_cell()
            && line.end_column() <= width
            && !(line.cells[0].column..width).any(is_in_table)
    }

    fn skip(&self, line: &Line, why: &str) -> LineAction {
        self.input.note(NoteKind::SkippedRows, format!("skipped {} {why}", line.quoted()));
        LineAction::Skip
    }

    /// `lines_left` counts the lines from this one on, if they are the last.
    fn check_width(&mut self, line: &Line, index: usize, lines_left: Option<usize>) -> LineAction {
        let table = &self.table;
        let Some(width) = line.width else { return LineAction::Keep };
        let mut fixes: Vec<Fix> = lines_left.filter(|_| index > 0).map(skip_last_lines).into_iter().collect();
        let is_in_preamble = |first: &u64| table.first_body_line + index as u64 <= *first;
        fixes.extend(table.ragged_rows.uniform_from.filter(is_in_preamble).map(start::skip_to));
        if line.end_column() > table.header.names.len() {
            if table.header.names.len() == 1 {
                fixes.push(Fix::new("Read each line as one value", "delimiter", "none"));
            }
            return LineAction::Reject(ReadError::new(table.wrong_width_message(width), fixes));
        }
        if width >= table.ragged_rows.full_width {
            return LineAction::Keep;
        }
        let pads = self.input.options.table.pad_short_rows;
        if pads.unwrap_or_else(|| table.ragged_rows.may_pad(line, &table.profile)) {
            self.counts.padded += 1;
            return LineAction::Keep;
        }
        fixes.push(Fix::new("Take the missing values to be the last ones", "short_rows", "pad"));
        LineAction::Reject(ReadError::new(table.wrong_width_message(width), fixes))
    }

    /// A header in the body: other names above columns of numbers, or the table's own in another order.
    fn starts_another_table(&self, line: &Line, irregular_before: &[&Line]) -> bool {
        let table = &self.table;
        if line.value_count() < 2
            || table.header_lines.is_empty()
            || line.has_typed_cell()
            || line.has_label()
            || line.is_comment()
            || line.footer_opening() == FooterOpening::Certain
        {
            return false;
        }
        let own_names = line.cells.iter().filter(|cell| self.names.contains(&cell.text.to_lowercase())).count();
        if own_names > 1 && own_names * 2 >= line.value_count() {
            return true;
        }
        let mut titles = irregular_before.iter().rev().take_while(|line| line.value_count() <= 1);
        if !line.follows_gap && !titles.any(|line| line.follows_gap) {
            return false;
        }
        let common_names = line.cells.iter().filter(|cell| vocabulary::is_column_name(&cell.text)).count();
        table.profile.agreement(line).conflicts > 1 || common_names > 1 && common_names * 2 >= line.value_count()
    }

    fn second_table(&self, irregular_before: &[&Line], index: usize) -> Result<Error> {
        let titles = irregular_before.iter().rev().take_while(|line| line.value_count() <= 1).count();
        let header = self.table.body_lines()?.nth(index).transpose()?.unwrap_or_default();
        let read_error = two_tables(&header, self.table.body_lines()?.skip(index - titles))?;
        Ok(error_at_line(&self.input, &header, read_error))
    }
}

/// Whether a first cell may be a comment, a rule, a label or a total's.
#[inline]
fn has_irregular_start(text: &[u8]) -> bool {
    const MAX_LABEL_BYTES: usize = 24;
    let start = &text[..text.len().min(MAX_LABEL_BYTES)];
    matches!(text, [b'#' | b'*' | b'%' | b'=' | b'_' | b'/', ..] | [b'-', b'-', ..] | [.., b':'])
        || memchr::memchr(b':', start).is_some_and(|colon| text.get(colon + 1) == Some(&b' '))
        || vocabulary::may_be_total_label(text)
}

fn skip_last_lines(lines: usize) -> Fix {
    let label = if lines == 1 { "Leave out the last line".into() } else { format!("Leave out the last {lines} lines") };
    Fix::new(label, "footer", lines)
}

impl Table {
    pub fn wrong_width_message(&self, width: usize) -> String {
        let others = if self.header_lines.is_empty() { "the others have" } else { "the header has" };
        format!("the row has {} and {others} {}", messages::counted(width as u64, "value"), self.header.names.len())
    }
}
