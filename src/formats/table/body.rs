//! Judges each line below the header as it streams past.
//!
//! Nearly every line is an ordinary row and is taken at once. An odd one is held until the next ordinary row or the end
//! of the file, since the same line may be a row in the middle of a table and a footer below it.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::footer::{self, Ending, Likeness};
use super::line::{Line, Outline};
use super::look::Look;
use super::totals::{Finding, Totals};
use super::{Table, start, stop, two_tables};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::infer::ReadError;
use crate::formats::io::input::Input;
use crate::formats::vocabulary::{self, FooterOpening};

/// A footer that is found without a setting has at most this many lines.
const MAX_FOOTER_LINES: usize = 200;

pub enum Verdict {
    Row,
    Skip,
    /// A bad record.
    Bad(ReadError),
}

/// `T` is whatever the reader needs to act on a line's verdict.
pub struct Body<T> {
    table: Arc<Table>,
    input: Input,
    /// The first filled cells of the titles and the header, by their length and first byte, for a quick test.
    top_starts: [u64; 256],
    /// The columns' names in small letters.
    names: HashSet<String>,
    /// The column that rows usually start in, and whether that holds numbers or dates.
    first_column: (usize, bool),
    count: usize,
    follows_gap: bool,
    /// Since the last gap there has been no line with figures where the rows have them.
    is_adrift: bool,
    /// The last lines, which may turn out to be the footer that the user has given the length of.
    delayed: VecDeque<Held<T>>,
    delayed_filled: usize,
    odd: Vec<Held<T>>,
    judged: VecDeque<(T, Verdict)>,
    /// The kinds of odd line that were rows in the middle of the table, and so are rows at its end too.
    odd_rows: HashSet<Likeness>,
    totals: Totals,
    counts: Counts,
}

struct Held<T> {
    ticket: T,
    /// In the body, counting every line.
    index: usize,
    /// `None` for an ordinary row.
    line: Option<Line>,
}

#[derive(Default)]
struct Counts {
    empty: u64,
    repeated: u64,
    comments: u64,
    padded: u64,
}

impl<T> Held<T> {
    fn is_filled(&self) -> bool {
        self.line.as_ref().is_none_or(|line| !line.is_empty())
    }
}

impl<T> Body<T> {
    pub fn new(table: Arc<Table>, input: Input) -> Self {
        let mut top_starts = [0; 256];
        let header_cells = table.top.iter().filter(|line| table.header_lines.contains(&line.number));
        for cell in header_cells.flat_map(|line| &line.cells).chain(table.top.iter().map(|line| &line.cells[0])) {
            let text = cell.text.trim().as_bytes();
            top_starts[usize::from(text[0])] |= 1 << (text.len() % 64);
        }
        let first = table.profile.used_columns().next().unwrap_or(0);
        let column = table.profile.column(first);
        let starts_with_digits = (column.count(Look::Number) + column.count(Look::Date)) * 2 > column.filled;
        Self {
            names: table.header.names.iter().map(|name| name.to_lowercase()).collect(),
            table,
            input,
            top_starts,
            first_column: (first, starts_with_digits),
            count: 0,
            follows_gap: false,
            is_adrift: false,
            delayed: VecDeque::new(),
            delayed_filled: 0,
            odd: vec![],
            judged: VecDeque::new(),
            odd_rows: HashSet::new(),
            totals: Totals::default(),
            counts: Counts::default(),
        }
    }

    /// Whether a line is like the table's rows in every way that can be seen without taking it apart.
    #[inline]
    fn is_ordinary(&self, outline: &Outline) -> bool {
        let Some((column, text @ [first_byte, ..])) = outline.first else { return false };
        let (first_column, starts_with_digits) = self.first_column;
        let table = &self.table;
        !self.is_adrift
            && column == first_column
            && outline.width.is_none_or(|width| width >= table.raggedness.full_width)
            && outline.extent <= table.header.names.len()
            && outline.filled >= table.profile.usual_size.min(table.profile.usual_size / 2 + 2)
            && self.top_starts[usize::from(*first_byte)] >> (text.len() % 64) & 1 == 0
            && (first_byte.is_ascii_digit() || !starts_with_digits && !is_odd_start(text))
    }

    /// Takes the next line. Gives true if it is a row and nothing is held before it; otherwise its verdict comes from
    /// [`Self::next_verdict`] in its turn.
    #[inline]
    pub fn push(&mut self, ticket: T, outline: &Outline, line: impl FnOnce() -> Line) -> Result<bool> {
        let index = self.count;
        self.count += 1;
        let is_ordinary = self.is_ordinary(outline);
        let footer = self.input.options.table.footer.unwrap_or(0);
        if is_ordinary && footer == 0 && self.odd.is_empty() {
            return Ok(true);
        }
        let line = (!is_ordinary).then(|| Line { follows_gap: self.follows_gap, ..line() });
        self.follows_gap = line.as_ref().is_some_and(Line::is_empty);
        self.is_adrift = self.follows_gap || self.is_adrift && line.as_ref().is_some_and(|it| !self.is_anchor(it));
        let held = Held { ticket, index, line };
        self.delayed_filled += usize::from(held.is_filled());
        self.delayed.push_back(held);
        while self.delayed_filled > footer || footer == 0 {
            let Some(held) = self.delayed.pop_front() else { break };
            self.delayed_filled -= usize::from(held.is_filled());
            self.admit(held)?;
        }
        Ok(false)
    }

    /// Whether a line after a gap shows that the table goes on.
    fn is_anchor(&self, line: &Line) -> bool {
        let profile = &self.table.profile;
        line.size() > 1 && (profile.fit(line).matches > 0 || profile.typed_columns().next().is_none())
    }

    /// Counts a line that the reader knows to be a row.
    pub fn pass(&mut self) {
        self.count += 1;
    }

    pub fn holds_lines(&self) -> bool {
        !self.odd.is_empty() || !self.delayed.is_empty()
    }

    pub fn next_verdict(&mut self) -> Option<(T, Verdict)> {
        self.judged.pop_front()
    }

    fn admit(&mut self, held: Held<T>) -> Result<()> {
        let Some(line) = &held.line else {
            self.judge_odd_lines(self.odd.len(), false)?;
            self.judged.push_back((held.ticket, Verdict::Row));
            return Ok(());
        };
        // A page of a printed report has its own footer, before the next page's titles.
        if self.is_repeated(line) {
            self.judge_odd_lines(self.odd.len(), true)?;
            self.counts.repeated += 1;
            self.judged.push_back((held.ticket, Verdict::Skip));
            return Ok(());
        }
        self.odd.push(held);
        if self.odd.len() >= 2 * MAX_FOOTER_LINES {
            self.judge_odd_lines(MAX_FOOTER_LINES, false)?;
        }
        Ok(())
    }

    /// In a single column of text, a value may well be the same word as the header.
    fn is_repeated(&self, line: &Line) -> bool {
        let table = &self.table;
        let can_be_told = table.header.names.len() > 1 || table.profile.column(0).is_typed();
        let is_title = |top: &Line| top.number < table.first_line;
        can_be_told
            && table.top.iter().any(|top| top.has_same_cells(line) || is_title(top) && top.is_same_page_title(line))
    }

    /// To be called after the last line.
    pub fn finish(&mut self) -> Result<()> {
        self.judge_odd_lines(self.odd.len(), true)?;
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
        self.judged.extend(self.delayed.drain(..).map(|held| (held.ticket, Verdict::Skip)));
        Ok(())
    }

    /// Judges the first `count` of the odd lines. `are_last` says that they end the table.
    fn judge_odd_lines(&mut self, count: usize, are_last: bool) -> Result<()> {
        let held: Vec<Held<T>> = self.odd.drain(..count).collect();
        let lines: Vec<&Line> = held.iter().flat_map(|it| &it.line).collect();
        let endings = if are_last { self.endings(&lines) } else { vec![Ending::Row; lines.len()] };
        // The lines from the last one with figures on may be totals at the end, like that one.
        let last_with_figures = lines.iter().rposition(|line| self.is_row_with_figures(line)).unwrap_or(0);
        let mut verdicts = Vec::new();
        for (position, line) in lines.iter().enumerate() {
            let index = held[position].index;
            let next_filled = lines[position + 1..].iter().position(|line| !line.is_empty());
            if self.starts_another_table(line, &lines[..position]) && (!are_last || next_filled.is_some()) {
                return Err(self.second_table(&lines[..position], index)?);
            }
            let is_last = are_last && (position >= last_with_figures || endings[position] == Ending::Unclear);
            let verdict = match endings[position] {
                _ if line.is_empty() => {
                    let is_in_footer = next_filled.is_some_and(|gap| endings[position + 1 + gap] == Ending::Footer);
                    self.judge_empty(line, is_in_footer)
                }
                ending => self.judge_filled(line, index, is_last, ending, &lines[position..])?,
            };
            if !are_last && !line.is_empty() && matches!(verdict, Verdict::Row) {
                self.odd_rows.insert(Likeness::of(line));
            }
            verdicts.push(verdict);
        }
        self.judged.extend(held.into_iter().map(|it| it.ticket).zip(verdicts));
        Ok(())
    }

    fn is_row_with_figures(&self, line: &Line) -> bool {
        let profile = &self.table.profile;
        line.size() > 1 && profile.fit(line).matches > 0 && footer::judge(&self.table, line) == Ending::Row
    }

    /// For each of the table's last lines, whether it is in the footer, a row, or unclear.
    fn endings(&self, lines: &[&Line]) -> Vec<Ending> {
        let mut endings = vec![Ending::Row; lines.len()];
        if self.input.options.table.footer.is_some() || self.table.profile.used_columns().count() < 2 {
            return endings;
        }
        let judge = |line: &&Line| match line {
            _ if line.is_empty() => Ending::Either,
            _ if self.odd_rows.contains(&Likeness::of(line)) => Ending::Row,
            _ => footer::judge(&self.table, line),
        };
        let own: Vec<Ending> = lines.iter().map(judge).collect();
        let after_rows = own.iter().rposition(|ending| *ending == Ending::Row).map_or(0, |last| last + 1);
        let mut is_in_footer = false;
        for position in after_rows..lines.len() {
            let next_filled = (position + 1..lines.len()).find(|next| !lines[*next].is_empty());
            let is_its_heading = lines[position].follows_gap
                && lines[position].size() == 1
                && next_filled.is_some_and(|next| own[next] == Ending::Footer);
            is_in_footer |= own[position] == Ending::Footer || is_its_heading;
            // A lone word right above a footer may as well be the footer's first.
            let may_open_it = lines[position].size() == 1
                && own.get(position + 1) == Some(&Ending::Footer)
                && !self.table.profile.has_lone_cells;
            endings[position] = match own[position] {
                _ if is_in_footer => Ending::Footer,
                Ending::Either if may_open_it => Ending::Unclear,
                ending => ending,
            };
        }
        // Between a subtotal and the total, as on an invoice, a line without its key may be the tax.
        let is_total = |line: &&Line| line.total_label().is_some();
        if let Some((first, last)) = lines.iter().position(is_total).zip(lines.iter().rposition(is_total)) {
            for position in first + 1..last {
                let line = lines[position];
                if !line.is_empty() && !is_total(&line) && self.table.profile.lacks_a_key(line) {
                    endings[position] = Ending::Unclear;
                }
            }
        }
        endings
    }

    fn judge_empty(&mut self, line: &Line, is_in_footer: bool) -> Verdict {
        let is_single_column = self.table.header.names.len() == 1;
        let is_blank_line = line.width.is_some_and(|width| width == 0 || width == 1 && !is_single_column);
        if is_blank_line || is_in_footer {
            return Verdict::Skip;
        }
        // The empty line of a single column is its null, which is nothing to report.
        self.counts.empty += u64::from(!(is_single_column && self.table.keeps_empty_rows));
        if self.table.keeps_empty_rows { Verdict::Row } else { Verdict::Skip }
    }

    /// `rest` are the odd lines from this one on.
    fn judge_filled(
        &mut self,
        line: &Line,
        index: usize,
        is_last: bool,
        ending: Ending,
        rest: &[&Line],
    ) -> Result<Verdict> {
        let table = self.table.clone();
        let is_wide = table.header.names.len() > 1;
        let is_full = line.width.is_none_or(|width| width >= table.raggedness.full_width);
        let fit = table.profile.fit(line);
        let is_as_full_as_rows = line.size() >= table.profile.usual_size && is_full && fit.conflicts == 0;
        let is_comment = line.is_comment() || line.cells[0].text.starts_with('#') && !is_full && fit.matches == 0;
        if is_comment && !is_as_full_as_rows && (is_wide || fit.conflicts > 0) {
            self.counts.comments += 1;
            return Ok(Verdict::Skip);
        }
        if line.is_rule() && (is_wide || index == 0) && (index == 0 || fit.conflicts > 0 || !is_as_full_as_rows) {
            return Ok(Verdict::Skip);
        }
        if is_full && self.is_side_note(line) {
            return Ok(self.skip(line, "beside the table"));
        }
        let finding = match self.input.options.table.keep_totals {
            Some(true) if line.total_label().is_some() => return Ok(self.judge_width(line, index, None)),
            Some(true) => Finding::Row,
            Some(false) if line.total_label().is_some() => Finding::Total,
            _ => self.totals.judge(&table, line, index, is_last)?,
        };
        let lines_left = is_last.then(|| rest.iter().filter(|line| !line.is_empty()).count());
        Ok(match (finding, ending) {
            (Finding::Total, _) => self.skip(line, "as a total"),
            (_, Ending::Footer) => self.skip(line, "below the table"),
            (Finding::Unclear, _) => Verdict::Bad(ReadError::new(
                "this could be a total of other rows, or a row of its own",
                [Fix::new("Leave out totals", "totals", "skip"), Fix::new("Keep totals as rows", "totals", "keep")],
            )),
            (Finding::Unlabelled, _) => {
                let fixes = [leave_out(lines_left.unwrap_or(1)), Fix::new("Keep it as a row", "totals", "keep")];
                Verdict::Bad(ReadError::new("this could be a total of other rows, or a row of its own", fixes))
            }
            (_, Ending::Unclear) if is_full => {
                let fixes = [leave_out(lines_left.unwrap_or(1)), Fix::new("Read every line as a row", "footer", 0)];
                Verdict::Bad(ReadError::new("this could be a note below the table, or its last row", fixes))
            }
            _ => self.judge_width(line, index, lines_left),
        })
    }

    /// Text on a line of its own, to the right of the table's columns.
    fn is_side_note(&self, line: &Line) -> bool {
        let table = &self.table;
        let is_in_table = |column: usize| table.header.is_named(column) || table.profile.is_usually_filled(column);
        let width = table.header.names.len();
        !table.header_lines.is_empty()
            && !line.has_typed_cell()
            && line.extent() <= width
            && !(line.cells[0].column..width).any(is_in_table)
    }

    fn skip(&self, line: &Line, why: &str) -> Verdict {
        self.input.note(NoteKind::SkippedRows, format!("skipped {} {why}", line.quoted()));
        Verdict::Skip
    }

    /// `lines_left` counts the lines from this one on, if they are the last.
    fn judge_width(&mut self, line: &Line, index: usize, lines_left: Option<usize>) -> Verdict {
        let table = &self.table;
        let Some(width) = line.width else { return Verdict::Row };
        let mut fixes: Vec<Fix> = lines_left.filter(|_| index > 0).map(leave_out).into_iter().collect();
        let is_in_preamble = |first: &u64| table.first_body_line + index as u64 <= *first;
        fixes.extend(table.raggedness.even_from.filter(is_in_preamble).map(start::skip_to));
        if line.extent() > table.header.names.len() {
            if table.header.names.len() == 1 {
                fixes.push(Fix::new("Read each line as one value", "delimiter", "none"));
            }
            return Verdict::Bad(ReadError::new(table.wrong_width(width), fixes));
        }
        if width >= table.raggedness.full_width {
            return Verdict::Row;
        }
        let pads = self.input.options.table.pad_short_rows;
        if pads.unwrap_or_else(|| table.raggedness.may_pad(line, &table.profile)) {
            self.counts.padded += 1;
            return Verdict::Row;
        }
        fixes.push(Fix::new("Take the missing values to be the last ones", "short_rows", "pad"));
        Verdict::Bad(ReadError::new(table.wrong_width(width), fixes))
    }

    /// A header in the body: other names above columns of numbers, or the table's own in another order.
    fn starts_another_table(&self, line: &Line, odd_before: &[&Line]) -> bool {
        let table = &self.table;
        if line.size() < 2
            || table.header_lines.is_empty()
            || line.has_typed_cell()
            || line.has_label()
            || line.is_comment()
            || line.footer_opening() == FooterOpening::Plain
        {
            return false;
        }
        let own_names = line.cells.iter().filter(|cell| self.names.contains(&cell.text.to_lowercase())).count();
        if own_names > 1 && own_names * 2 >= line.size() {
            return true;
        }
        let mut titles = odd_before.iter().rev().take_while(|line| line.size() <= 1);
        if !line.follows_gap && !titles.any(|line| line.follows_gap) {
            return false;
        }
        let usual_names = line.cells.iter().filter(|cell| vocabulary::is_column_name(&cell.text)).count();
        table.profile.fit(line).conflicts > 1 || usual_names > 1 && usual_names * 2 >= line.size()
    }

    fn second_table(&self, odd_before: &[&Line], index: usize) -> Result<Error> {
        let titles = odd_before.iter().rev().take_while(|line| line.size() <= 1).count();
        let header = self.table.body_lines()?.nth(index).transpose()?.unwrap_or_default();
        let doubt = two_tables(&header, self.table.body_lines()?.skip(index - titles))?;
        Ok(stop(&self.input, &header, doubt))
    }
}

/// Whether a first cell may be a comment, a rule, a label or a total's.
#[inline]
fn is_odd_start(text: &[u8]) -> bool {
    const LONGEST_LABEL: usize = 24;
    let start = &text[..text.len().min(LONGEST_LABEL)];
    matches!(text, [b'#' | b'*' | b'%' | b'=' | b'_' | b'/', ..] | [b'-', b'-', ..] | [.., b':'])
        || memchr::memchr(b':', start).is_some_and(|colon| text.get(colon + 1) == Some(&b' '))
        || vocabulary::may_be_total_label(text)
}

fn leave_out(lines: usize) -> Fix {
    let label = if lines == 1 { "Leave out the last line".into() } else { format!("Leave out the last {lines} lines") };
    Fix::new(label, "footer", lines)
}

impl Table {
    pub fn wrong_width(&self, width: usize) -> String {
        let others = if self.header_lines.is_empty() { "the others have" } else { "the header has" };
        format!("the row has {} and {others} {}", messages::counted(width as u64, "value"), self.header.names.len())
    }
}
