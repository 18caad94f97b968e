//! Finds the records in JSON of any form, without ever holding more than one of them.

use jiter::{JiterError, JsonErrorType};

use super::cursor::{explain, fix_for, is_cut_off, skip, syntax_error};
use super::lenient::Lenient;
use super::{Cursor, Dialect, Documents, Search, brackets, pieces};
use crate::diagnostics::{Error, Result};
use crate::formats::infer::Typing;
use crate::formats::io::buffer::{ReadBuffer, RecordBuffer, Splitter};
use crate::formats::io::chunk::Records;
use crate::formats::io::input::Input;
use crate::formats::{Chunks, MAX_NESTING, is_json_lines};

/// The form is told from this much of the start.
pub(super) const HEAD_BYTES: usize = 1 << 20;

pub fn chunks(input: Input) -> Result<Chunks> {
    if let Some(chunks) = pieces::chunks(&input)? {
        return Ok(chunks);
    }
    let path = input.options.records.clone();
    let (feed, walker) = open(input, &path)?;
    Ok(feed.chunks(walker))
}

pub(super) fn open(input: Input, path: &[String]) -> Result<(ReadBuffer, Walker)> {
    let mut text = input.text(input.bytes()?, None);
    if input.options.lenient {
        text = Box::new(Lenient::new(text));
    }
    let (head, text) = input.head(text, HEAD_BYTES)?;
    input.check_is_text(&head)?;
    if head.len() < HEAD_BYTES && head.trim_ascii().is_empty() {
        input.check_may_be_empty()?;
    }
    let dialect = Dialect { allow_nan: input.options.allow_nan, ..Dialect::of(Typing::Json) };
    let is_named_lines = is_json_lines(&input.file.path);
    let walker = Walker {
        dialect,
        by_line: has_a_document_a_line(&head, dialect, is_named_lines),
        spreads_lines: !is_named_lines,
        sets_aside: input.rejects(),
        stops_at_an_array: false,
        starts: 0,
        open: vec![],
        search: Search::new(path),
        document: None,
    };
    Ok((ReadBuffer::new(input, text), walker))
}

pub(super) fn has_a_document_a_line(head: &[u8], dialect: Dialect, is_named_lines: bool) -> bool {
    let is_one_document = |line: &[u8]| documents_in(line, dialect) == Some(1);
    let mut lines = head.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    match (lines.next(), lines.next()) {
        (Some(first), Some(_)) if is_one_document(first) => true,
        // The name promises lines, and the first is merely damaged or very long.
        (Some(first), Some(second)) => {
            let starts_whole = skip_value(head.trim_ascii_start(), dialect, 0).is_ok();
            is_named_lines && !starts_whole && first != b"[" && second.starts_with(b"{") && is_one_document(second)
        }
        (first, _) => is_named_lines && head.len() == HEAD_BYTES && first.is_some_and(|line| line.starts_with(b"{")),
    }
}

fn documents_in(line: &[u8], dialect: Dialect) -> Option<usize> {
    Some(Cursor::new(&String::from_utf8_lossy(line), dialect).documents().ok()?.len())
}

/// Whether a text starts as JSON does, as far as it goes.
pub fn starts_with_a_document(text: &str) -> bool {
    const ENOUGH_TO_TELL: usize = 16;
    match skip_value(text.as_bytes(), Dialect { allow_nan: true, ..Dialect::of(Typing::Json) }, 0) {
        Ok(end) => !text[end..].trim_start().starts_with(|next| next != '{' && next != '['),
        Err(error) => text.starts_with('{') || is_cut_off(&error) || error.index > ENOUGH_TO_TELL,
    }
}

/// The length of the value that `bytes` start with.
pub(super) fn skip_value(bytes: &[u8], dialect: Dialect, depth: usize) -> Result<usize, JiterError> {
    let mut jiter = dialect.tokenizer(bytes);
    let peek = jiter.peek()?;
    skip(&mut jiter, peek, depth).map(|()| jiter.current_index())
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// On the way to the records, below so many of the path's names.
    Search(usize),
    Record,
    Unwanted,
}

/// An array or object that the walk is inside.
struct Container {
    closer: u8,
    /// Of an array, the role of its elements. Of an object, its own.
    role: Role,
    expects: Expects,
}

#[derive(Clone, Copy, PartialEq)]
enum Expects {
    FirstMember,
    Member,
    Comma,
}

pub(super) struct Walker {
    pub dialect: Dialect,
    /// A broken line is one bad record, and reading goes on with the next.
    pub by_line: bool,
    /// An array on a line of its own is many rows, not one.
    spreads_lines: bool,
    /// Broken syntax in one document still ends the reading, so it must be found here and not when decoding.
    sets_aside: bool,
    /// The first array on the way to the records holds them, however much of the path is left.
    pub stops_at_an_array: bool,
    /// How many documents, arrays of records and lone records have begun. A lone record counts as two.
    pub starts: usize,
    open: Vec<Container>,
    pub search: Search,
    /// What the document that is being searched for `records` has shown so far.
    document: Option<Outcome>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    NoRecords,
    /// The records are there, or an empty array or null on the way shows that there are none.
    Accounted,
}

impl Splitter for Walker {
    fn split(&mut self, feed: &mut ReadBuffer) -> Result<()> {
        // An error this near the end of the window may only be a token cut in two.
        const LONGEST_TOKEN: usize = 16;
        loop {
            feed.advance(feed.rest().len() - feed.rest().trim_ascii_start().len());
            if feed.rest().is_empty() && feed.ended && self.open.is_empty() {
                return Ok(());
            }
            match self.step(feed) {
                Ok(()) if self.open.is_empty() && self.document.is_some() => self.end_document(feed)?,
                Ok(()) => {}
                Err(error)
                    if !feed.ended && (is_cut_off(&error) || error.index + LONGEST_TOKEN > feed.rest().len()) =>
                {
                    return Ok(());
                }
                Err(error) => {
                    let here = || {
                        feed.error(error.index, explain(&error, feed.rest())).with_fixes(fix_for(&error, feed.rest()))
                    };
                    return Err(self.in_earlier_record(feed).unwrap_or_else(here));
                }
            }
        }
    }

    fn records(&mut self, texts: RecordBuffer) -> Box<dyn Records> {
        Box::new(Documents { texts, dialect: self.dialect, originals: None, sets_aside: self.sets_aside })
    }
}

fn cut_off(at: usize) -> JiterError {
    syntax_error(JsonErrorType::EofWhileParsingValue, at)
}

impl Walker {
    fn end_document(&mut self, feed: &ReadBuffer) -> Result<()> {
        if self.document.take() == Some(Outcome::NoRecords) {
            self.search.missing(&feed.input, "key", || feed.line())?;
        }
        self.search.restart();
        Ok(())
    }

    fn account_for_document(&mut self) {
        self.document = self.document.and(Some(Outcome::Accounted));
    }

    /// A broken record whose brackets happened to match is the true cause of an error after it.
    fn in_earlier_record(&self, feed: &ReadBuffer) -> Option<Error> {
        let (window, _, records) = feed.window();
        records.iter().filter(|_| !self.by_line).find_map(|record| {
            let error = skip_value(&window[record.start..], self.dialect, 0).err()?;
            let text = &window[record.start..];
            Some(
                feed.error_in_window(record.start + error.index, explain(&error, text))
                    .with_fixes(fix_for(&error, text)),
            )
        })
    }

    /// Takes one comma, bracket, line or member. On an error nothing is taken, so the step can be tried again.
    fn step(&mut self, feed: &mut ReadBuffer) -> Result<(), JiterError> {
        let next = *feed.rest().first().ok_or(cut_off(0))?;
        let Some(container) = self.open.last_mut() else { return self.document(feed, next) };
        match container.expects {
            Expects::FirstMember if next == b']' && container.closer == b']' && container.role != Role::Unwanted => {
                self.open.pop();
                self.account_for_document();
            }
            Expects::FirstMember | Expects::Comma if next == container.closer => _ = self.open.pop(),
            Expects::Comma if next == b',' => container.expects = Expects::Member,
            Expects::Comma if container.closer == b']' => {
                return Err(syntax_error(JsonErrorType::ExpectedListCommaOrEnd, 0));
            }
            Expects::Comma => return Err(syntax_error(JsonErrorType::ExpectedObjectCommaOrEnd, 0)),
            Expects::Member if next == container.closer => return Err(syntax_error(JsonErrorType::TrailingComma, 0)),
            _ => return self.member(feed),
        }
        feed.advance(1);
        Ok(())
    }

    fn document(&mut self, feed: &mut ReadBuffer, first: u8) -> Result<(), JiterError> {
        if self.by_line {
            let rest = feed.rest();
            let end = memchr::memchr(b'\n', rest).or(feed.ended.then_some(rest.len())).ok_or(cut_off(0))?;
            let line = rest[..end].trim_ascii_end();
            let is_row = self.search.path.is_empty() && !(self.spreads_lines && first == b'[');
            if is_row || documents_in(line, self.dialect).is_none() {
                feed.take(line.len());
                return Ok(());
            }
        }
        self.document = (!feed.input.options.records.is_empty()).then_some(Outcome::NoRecords);
        self.value(feed, 0, Role::Search(0)).inspect(|()| self.starts += 1)
    }

    fn member(&mut self, feed: &mut ReadBuffer) -> Result<(), JiterError> {
        let innermost = self.open.len() - 1;
        let (mut start, mut role) = (0, self.open[innermost].role);
        if self.open[innermost].closer == b'}' {
            let rest = feed.rest();
            let mut jiter = self.dialect.tokenizer(rest);
            if rest[0] != b'"' {
                return Err(syntax_error(JsonErrorType::KeyMustBeAString, 0));
            }
            role = match (role, jiter.next_str()?) {
                (Role::Search(step), key) => {
                    let is_next = self.search.path[step] == key;
                    self.search.record(step, key, is_next);
                    if is_next { Role::Search(step + 1) } else { Role::Unwanted }
                }
                _ => Role::Unwanted,
            };
            let after_colon = rest[jiter.current_index()..].trim_ascii_start();
            let colon = rest.len() - after_colon.len();
            let value = after_colon.strip_prefix(b":").ok_or(syntax_error(JsonErrorType::ExpectedColon, colon))?;
            start = rest.len() - value.trim_ascii_start().len();
        }
        self.value(feed, start, role)?;
        self.open[innermost].expects = Expects::Comma;
        Ok(())
    }

    fn value(&mut self, feed: &mut ReadBuffer, start: usize, role: Role) -> Result<(), JiterError> {
        let rest = &feed.rest()[start..];
        let first = *rest.first().ok_or(cut_off(start))?;
        if let (Role::Search(step), b'[', true) = (role, first, self.stops_at_an_array) {
            self.search.path.truncate(step);
        }
        let is_there = role == Role::Search(self.search.path.len());
        match (role, first) {
            (Role::Search(_), b'[') => {
                self.starts += usize::from(is_there);
                if is_there {
                    self.account_for_document();
                }
                return self.enter(feed, start, if is_there { Role::Record } else { role });
            }
            (Role::Search(_), b'{') if !is_there => return self.enter(feed, start, role),
            _ => {}
        }
        // A record's syntax is checked when it is decoded, which is on any thread.
        let is_checked_later = (role == Role::Record || is_there) && !self.sets_aside && matches!(first, b'[' | b'{');
        let unchecked = is_checked_later.then(|| brackets::length(rest)).flatten();
        let length = match unchecked.map_or_else(|| skip_value(rest, self.dialect, self.open.len()), Ok) {
            // A number may go on past the window.
            Ok(length) if length == rest.len() && !feed.ended => return Err(cut_off(start + length)),
            Ok(length) => length,
            Err(error) if role == Role::Unwanted && is_cut_off(&error) && matches!(first, b'[' | b'{') => {
                return self.enter(feed, start, role);
            }
            Err(error) => return Err(JiterError { index: start + error.index, ..error }),
        };
        feed.advance(start);
        self.starts += 2 * usize::from(is_there);
        let is_missing_array = first == b'n' && !self.search.path.is_empty();
        // A lone text such as "denied" is no list of records, unless other elements of an array give theirs.
        let is_in_array = || self.open.iter().any(|container| container.closer == b']');
        let is_lone_value = is_there && self.document.is_some() && first != b'{' && !is_in_array();
        if is_there && !is_lone_value || is_missing_array && role != Role::Unwanted && role != Role::Search(0) {
            self.account_for_document();
        }
        if role == Role::Record || is_there && !is_missing_array && !is_lone_value {
            feed.take(length)
        } else {
            feed.advance(length)
        }
        Ok(())
    }

    fn enter(&mut self, feed: &mut ReadBuffer, start: usize, role: Role) -> Result<(), JiterError> {
        if self.open.len() >= MAX_NESTING {
            return Err(syntax_error(JsonErrorType::RecursionLimitExceeded, start));
        }
        let closer = if feed.rest()[start] == b'[' { b']' } else { b'}' };
        self.open.push(Container { closer, role, expects: Expects::FirstMember });
        feed.advance(start + 1);
        Ok(())
    }
}
