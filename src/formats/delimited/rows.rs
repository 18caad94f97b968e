//! Reads a delimited file's rows one by one, for everything but the main pass: finding the table, its decimal marks
//! and the sums of its columns.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cells::{CsvDialect, Row, SyntaxError};
use super::sniff::SniffedDialect;
use crate::diagnostics::Result;
use crate::diagnostics::stats::NoteKind;
use crate::formats::io::buffer::count;
use crate::formats::io::input::{Input, Reader};
use crate::formats::table::{Cell, Line};
use crate::formats::{MAX_RECORD_BYTES, extension};

/// The dialect is told from this much of the start, or from more where lines are very long.
const HEAD_BYTES: usize = 1 << 18;
const MAX_HEAD_BYTES: usize = 1 << 24;

/// A file, its dialect, and its start in memory.
pub struct TextFile {
    input: Input,
    head: Arc<[u8]>,
    is_all_in_head: bool,
    skipped_lines: usize,
    /// The byte that ends a line: `\n`, or `\r` in a file that has only those.
    pub line_end: u8,
    pub has_carriage_returns: bool,
    sniffed: SniffedDialect,
    /// The syntax once the file's quotes have turned out to be part of its values.
    without_quotes: CsvDialect,
    is_quoting_disabled: AtomicBool,
}

impl TextFile {
    /// Also gives the reader for the main pass.
    pub fn open(input: &Input) -> Result<(Arc<Self>, RowReader)> {
        let skip = input.options.table.skip;
        let mut reader = input.text(input.bytes()?, None);
        let mut limit = HEAD_BYTES;
        let head = loop {
            let head;
            (head, reader) = input.head(reader, limit)?;
            let wanted_lines = skip.unwrap_or(0).saturating_add(10).saturating_mul(2);
            let has_enough_lines = memchr::memchr2_iter(b'\n', b'\r', &head).nth(wanted_lines).is_some();
            if head.len() < limit || limit >= MAX_HEAD_BYTES || has_enough_lines {
                break head;
            }
            limit *= 4;
        };
        input.check_is_text(&head)?;
        let is_all_in_head = head.len() < limit;
        let start = String::from_utf8_lossy(&head);
        let line_end = if start.contains('\r') && !start.contains('\n') { '\r' } else { '\n' };
        // Excel's own way to name the delimiter.
        let declared =
            start.strip_prefix("sep=").and_then(|rest| rest.split(['\r', '\n']).next()).filter(|it| it.len() == 1);
        let skipped_lines = skip.unwrap_or(usize::from(declared.is_some()));
        let mut table = start.splitn(skipped_lines.saturating_add(1), line_end).nth(skipped_lines).unwrap_or_default();
        if table.is_empty() && !is_all_in_head {
            return Err(input.file.unreadable("skip passes over too much of it to find the header"));
        } else if !is_all_in_head {
            table = table.rsplit_once(line_end).map_or(table, |(whole_lines, _)| whole_lines);
        }
        let sniffed = SniffedDialect::detect(table, declared, &extension(&input.file.path).0, &input.options);
        if sniffed.dialect.quoting.is_some() && input.options.quoting.is_none() {
            input.note(NoteKind::Dialect, "a backslash escapes the quotes inside its values");
        }
        let text = Arc::new(Self {
            input: input.unobserved(),
            is_all_in_head,
            skipped_lines,
            line_end: line_end as u8,
            has_carriage_returns: table.find(['\r', '\n']).is_some_and(|end| table.as_bytes()[end] == b'\r'),
            without_quotes: CsvDialect { has_quotes: false, ..sniffed.dialect.clone() },
            is_quoting_disabled: AtomicBool::new(false),
            sniffed,
            head: head.into(),
        });
        Ok((text.clone(), RowReader::new(text, reader)?))
    }

    #[inline]
    pub fn dialect(&self) -> &CsvDialect {
        if self.is_quoting_disabled.load(Ordering::Relaxed) { &self.without_quotes } else { &self.sniffed.dialect }
    }

    /// No earlier row may have had a quoted value, since those rows may be decoded after this.
    pub fn disable_quoting(&self) {
        self.is_quoting_disabled.store(true, Ordering::Relaxed);
    }

    /// The rows after the lines to skip. The file is opened again only if they are read past the head.
    pub fn rows(self: &Arc<Self>) -> Result<RowReader> {
        let head = Cursor::new(self.head.clone());
        let tail = Tail { text: self.clone(), reader: None };
        RowReader::new(self.clone(), if self.is_all_in_head { Box::new(head) } else { Box::new(head.chain(tail)) })
    }

    pub fn line(&self, row: &[u8], number: u64) -> Line {
        self.line_with(self.dialect(), row, number)
    }

    pub fn line_without_quotes(&self, row: &[u8]) -> Line {
        self.line_with(&self.without_quotes, row, 0)
    }

    fn line_with(&self, dialect: &CsvDialect, row: &[u8], number: u64) -> Line {
        let text = String::from_utf8_lossy(row);
        let mut cells = Vec::new();
        let (mut width, mut spaced) = (0, 0);
        let row = dialect.row(text.as_bytes(), |cell| {
            let value = cell.text(&text).unwrap_or_default();
            if let Some(mut filled) = Cell::new(width, &value) {
                spaced += usize::from(width > 0 && !cell.is_quoted && (dialect.is_spaced || value.starts_with(' ')));
                if cell.is_quoted {
                    filled.text = value.into_owned();
                }
                if self.input.options.formula_guard.unguarded(&filled.text).is_some() {
                    filled.text.remove(0);
                }
                cells.push(filled);
            }
            width += 1;
        });
        if row.error == Some(SyntaxError::AcrossColumns) {
            return Line {
                number,
                cells: Cell::new(0, &text).into_iter().collect(),
                width: Some(1),
                ..Line::default()
            };
        }
        if text.trim_matches([' ', '\0', '\u{1a}']).is_empty() && (width > 1 || text.contains(['\0', '\u{1a}'])) {
            width = 0;
        }
        let is_spaced = dialect.delimiter == "," && spaced > 0 && spaced + 1 == width;
        let is_prose = is_spaced && !self.sniffed.is_mostly_spaced && !cells[0].cell_type.is_typed();
        Line { number, cells, width: Some(width), is_spaced, is_prose, follows_gap: false }
    }
}

/// The text after the head.
struct Tail {
    text: Arc<TextFile>,
    reader: Option<Reader>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(reader) = &mut self.reader {
            return reader.read(buffer);
        }
        let input = &self.text.input;
        let mut reader = input.text(input.file.decompressed()?, None);
        io::copy(&mut reader.by_ref().take(self.text.head.len() as u64), &mut io::sink())?;
        self.reader.insert(reader).read(buffer)
    }
}

pub struct RowReader {
    text: Arc<TextFile>,
    reader: Reader,
    buffer: Vec<u8>,
    offset: usize,
    has_ended: bool,
    /// The number of the line at `offset`.
    pub line: u64,
}

impl RowReader {
    fn new(text: Arc<TextFile>, reader: Reader) -> Result<Self> {
        let mut rows = Self { text, reader, buffer: vec![], offset: 0, has_ended: false, line: 1 };
        for _ in 0..rows.text.skipped_lines {
            if rows.next_by(|_, rest| Row::of_line(rest))?.is_none() {
                break;
            }
        }
        Ok(rows)
    }

    /// The next row that is not a comment, and the number of its first line.
    pub fn next_row(&mut self) -> Result<Option<(&[u8], u64)>> {
        loop {
            let number = self.line;
            let Some(range) =
                self.next_by(|dialect, rest| dialect.comment_line(rest).unwrap_or_else(|| dialect.row(rest, |_| {})))?
            else {
                return Ok(None);
            };
            if self.text.dialect().comment_line(&self.buffer[range.clone()]).is_none() {
                return Ok(Some((&self.buffer[range], number)));
            }
        }
    }

    fn next_by(&mut self, find_end: impl Fn(&CsvDialect, &[u8]) -> Row) -> Result<Option<std::ops::Range<usize>>> {
        const BLOCK_BYTES: usize = 1 << 14;
        loop {
            let rest = &self.buffer[self.offset..];
            let row = find_end(self.text.dialect(), rest);
            if row.next < rest.len() || self.has_ended && !rest.is_empty() {
                self.line += count(self.text.line_end, &rest[..row.next]).max(1);
                self.offset += row.next;
                return Ok(Some(self.offset - row.next..self.offset - row.next + row.length));
            } else if self.has_ended {
                return Ok(None);
            } else if rest.len() > MAX_RECORD_BYTES {
                return Err(self.text.input.error_at(self.line, "one record is larger than 1 GB"));
            }
            self.buffer.drain(..std::mem::take(&mut self.offset));
            let wanted = BLOCK_BYTES.max(self.buffer.len());
            let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
            self.has_ended = read.map_err(|error| self.text.input.file.unreadable(error))? < wanted;
        }
    }

    /// Passes over the rows that start before a line. Gives whether any of them has a quoted value.
    pub fn skip_to(&mut self, line: u64) -> Result<bool> {
        let text = self.text.clone();
        let mut has_quotes = false;
        while self.line < line
            && let Some((row, _)) = self.next_row()?
        {
            text.dialect().row(row, |cell| has_quotes |= cell.is_quoted);
        }
        Ok(has_quotes)
    }

    /// All that has not been read.
    pub fn into_reader(mut self) -> Reader {
        self.buffer.drain(..self.offset);
        Box::new(Cursor::new(self.buffer).chain(self.reader))
    }
}

impl Iterator for RowReader {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Result<Line>> {
        let text = self.text.clone();
        self.next_row().transpose().map(|row| row.map(|(row, number)| text.line(row, number)))
    }
}
