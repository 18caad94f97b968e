//! Delimited text: CSV, TSV and their kin.

mod cells;
mod dialect;

use std::io::Read;
use std::sync::Arc;

pub use cells::Syntax;
use dialect::Dialect;

use super::Chunks;
use super::chunk::Records;
use super::feed::{Feed, Splitter, Texts};
use super::habits::Habits;
use super::heading::{Cell, HEAD_ROWS, Heading};
use super::input::Input;
use super::schema::{Column, DecimalMark, Decoding, Fault, Kind, Shape};
use crate::error::Result;
use crate::tally::NoteKind;
use crate::words;

/// The dialect and the header are told from this much of the start, or from more where rows are very long.
const HEAD_BYTES: usize = 1 << 18;
const LONGEST_HEAD: usize = 1 << 24;

pub fn chunks(input: Input) -> Result<Chunks> {
    let (splitter, text, line_end) = open(&input)?;
    let mut feed = Feed::new(input, text);
    feed.line_end = line_end;
    Ok(feed.chunks(splitter))
}

pub(super) fn habits(input: &Input) -> Result<Habits> {
    let RowSplitter { table, lines_to_skip, rows_to_skip, .. } = open(input)?.0;
    Ok(Habits {
        delimiter: table.dialect.syntax.delimiter.clone(),
        has_decimal_commas: table.dialect.mark == DecimalMark::Comma,
        is_spaced: table.dialect.syntax.is_spaced,
        has_header: table.heading.has_header,
        names: table.heading.names.clone(),
        rows_above: lines_to_skip + rows_to_skip - usize::from(table.heading.has_header),
        ..Habits::default()
    })
}

/// What cuts the file into rows, its text, and the byte that ends its lines.
fn open(input: &Input) -> Result<(RowSplitter, Box<dyn Read + Send>, u8)> {
    let (head, text) = head_of_whole_lines(input)?;
    let head = String::from_utf8_lossy(&head);
    if head.bytes().take(8).any(|byte| byte == 0) {
        return Err(input.file.unreadable("it does not look like text. If it is UTF-16, set encoding"));
    }
    let line_end = if head.contains('\r') && !head.contains('\n') { '\r' } else { '\n' };
    // Excel's own way to name the delimiter.
    let named = head.strip_prefix("sep=").and_then(|rest| rest.split(['\r', '\n']).next()).filter(|it| it.len() == 1);
    let skipped_lines = input.options.skip.unwrap_or(usize::from(named.is_some()));
    let table = head.splitn(skipped_lines.saturating_add(1), line_end).nth(skipped_lines).unwrap_or_default();
    if table.is_empty() && head.len() >= HEAD_BYTES {
        return Err(input.file.unreadable("skip passes over too much of it to find the header"));
    }

    let is_tsv = super::extension(&input.file.path).0 == "tsv" && (table.contains('\t') || !table.contains(['|', ';']));
    let dialect = Dialect::detect(
        table,
        input.options.delimiter.as_deref().or(named).or(is_tsv.then_some("\t")),
        input.options.quoting.clone(),
    );
    let cell = |text: Option<std::borrow::Cow<str>>| {
        text.map_or((Kind::Null, String::new()), |it| (dialect.token(&it, false).kind, it.into()))
    };
    let rows: Vec<Vec<Cell>> =
        dialect.syntax.rows(table).take(HEAD_ROWS).map(|(cells, _)| cells.into_iter().map(cell).collect()).collect();
    let heading = Heading::find(input, &rows, input.options.skip.is_some())?;

    let first_line_end = table.find(['\r', '\n']).map(|place| table.as_bytes()[place]);
    let splitter = RowSplitter {
        lines_to_skip: skipped_lines,
        rows_to_skip: heading.rows_above,
        is_from_spreadsheet: first_line_end == Some(b'\r') || heading.rows_above > 1,
        empty_rows: 0,
        table: Arc::new(Table { dialect, heading }),
    };
    Ok((splitter, text, line_end as u8))
}

fn head_of_whole_lines(input: &Input) -> Result<(Vec<u8>, Box<dyn Read + Send>)> {
    let (mut text, mut limit) = (input.text(input.bytes()?, None), HEAD_BYTES);
    loop {
        let (head, again) = input.head(text, limit)?;
        let lines = memchr::memchr2_iter(b'\n', b'\r', &head).count();
        if head.len() < limit
            || limit >= LONGEST_HEAD
            || lines > input.options.skip.unwrap_or(0).saturating_add(10).saturating_mul(2)
        {
            return Ok((head, again));
        }
        (text, limit) = (again, limit * 4);
    }
}

struct Table {
    dialect: Dialect,
    heading: Heading,
}

struct RowSplitter {
    table: Arc<Table>,
    lines_to_skip: usize,
    rows_to_skip: usize,
    /// A spreadsheet saves an empty row as bare delimiters. From a program, that is a row of nulls.
    is_from_spreadsheet: bool,
    empty_rows: u64,
}

impl Splitter for RowSplitter {
    fn split(&mut self, feed: &mut Feed) -> Result<()> {
        while self.lines_to_skip > 0 {
            let Some(end) = memchr::memchr(feed.line_end, feed.rest()) else { return Ok(()) };
            feed.advance(end + 1);
            self.lines_to_skip -= 1;
        }
        while !feed.rest().is_empty() {
            let mut is_empty = true;
            let row = self.table.dialect.syntax.row(feed.rest(), |cell| is_empty &= cell.is_empty());
            if row.next == feed.rest().len() && !feed.ended {
                return Ok(());
            }
            // With an unclosed quote there is no telling where the next record starts.
            if let Some(flaw) = row.flaw.filter(|flaw| *flaw == cells::Flaw::UnclosedQuote) {
                return Err(feed.error(0, flaw.reason()));
            }
            // Where there is one column, an empty line is its null.
            let is_wide = self.table.heading.names.len() != 1;
            let is_blank_line = feed.rest()[..row.length].iter().all(|byte| *byte == b' ');
            if self.rows_to_skip > 0 || is_wide && is_blank_line {
                self.rows_to_skip = self.rows_to_skip.saturating_sub(1);
                feed.advance(row.next);
            } else if is_wide && is_empty && self.is_from_spreadsheet {
                self.empty_rows += 1;
                feed.advance(row.next);
            } else {
                self.empty_rows += u64::from(is_wide && is_empty);
                feed.take(row.length);
                feed.advance(row.next - row.length);
            }
        }
        if feed.ended && self.empty_rows > 0 {
            let rows = words::counted(self.empty_rows, "empty row");
            match self.is_from_spreadsheet {
                true => feed.input.note(NoteKind::SkippedRows, format!("skipped {rows}")),
                false => feed
                    .input
                    .note(NoteKind::EmptyRows, format!("kept {rows}, since a program writes a row of nulls so")),
            }
        }
        Ok(())
    }

    fn records(&self, texts: Texts) -> Box<dyn Records> {
        Box::new(Rows { texts, table: self.table.clone() })
    }
}

struct Rows {
    texts: Texts,
    table: Arc<Table>,
}

impl Rows {
    /// Visits each cell that is not null. A broken row is reported as that, whatever `visit` found.
    #[inline]
    fn cells(&self, record: usize, mut visit: impl FnMut(usize, &str) -> Result<(), Fault>) -> Result<(), Fault> {
        let text = self.texts.text(record)?;
        let width = self.table.heading.names.len();
        let (mut place, mut is_too_long, mut visited) = (0, false, Ok(()));
        let row = self.table.dialect.syntax.row(text.as_bytes(), |cell| {
            if place >= width {
                is_too_long |= !cell.is_empty();
            } else if let (Ok(()), Some(value)) = (&visited, cell.text(text)) {
                visited = visit(place, &value);
            }
            place += 1;
        });
        match row.flaw {
            Some(flaw) => Err(Fault::broken(flaw.reason())),
            None if is_too_long => Err(Fault::broken(format!("the row has {place} values and the header has {width}"))),
            None => visited,
        }
    }
}

impl Records for Rows {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn heading(&self) -> Shape {
        self.table.heading.shape()
    }

    fn observe(&self, record: usize, shape: &mut Shape) -> Result<(), Fault> {
        self.cells(record, |_, _| Ok(()))?;
        self.cells(record, |place, text| {
            shape.column(&self.table.heading.names[place]).observe(self.table.dialect.token(text, false));
            Ok(())
        })
    }

    fn decode(&self, record: usize, rows: &mut Column, _: &mut Decoding) -> Result<(), Fault> {
        rows.push_struct();
        self.cells(record, |place, text| {
            self.table.heading.fill(rows, place, |is_any_fine| self.table.dialect.token(text, is_any_fine))
        })
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.texts.locate(record)
    }
}
