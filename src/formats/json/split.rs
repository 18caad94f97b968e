//! Finds the records in JSON of any form, without ever holding more than one of them.
//!
//! The splitter is a pushdown automaton that can stop at the end of any window and resume in the next. It enters the
//! containers on the path to the records, and skips over each record by matching its brackets.

use jiter::{JiterError, JsonErrorType};

use super::cursor::{explain, is_cut_off, syntax_error, value_length};
use super::form::{HEAD_BYTES, count_documents, has_one_document_per_line};
use super::fragments::Fragmenter;
use super::{Dialect, Documents, PathSearch, brackets, strict_text};
use crate::diagnostics::{Error, Result};
use crate::formats::io::buffer::{ReadBuffer, RecordBuffer, Splitter};
use crate::formats::io::chunk::Records;
use crate::formats::io::input::Input;
use crate::formats::{MAX_NESTING, is_json_lines};

/// Opens a file, and returns its buffer and a splitter for the records at `path`.
pub(super) fn open(input: Input, path: &[String]) -> Result<(ReadBuffer, JsonSplitter)> {
    let (head, text) = input.head(strict_text(&input)?, HEAD_BYTES)?;
    input.check_is_text(&head)?;
    if head.len() < HEAD_BYTES && head.trim_ascii().is_empty() {
        input.check_may_be_empty()?;
    }
    let dialect = Dialect::json(input.options.allow_nan);
    let has_lines_extension = is_json_lines(&input.file.path);
    let splitter = JsonSplitter {
        dialect,
        by_line: has_one_document_per_line(&head, dialect, has_lines_extension),
        arrays_are_rows: has_lines_extension,
        rejects: input.rejects(),
        stops_at_first_array: false,
        stack: vec![],
        search: PathSearch::new(path),
        lacks_records: None,
        entry_keys: input.options.records_are_entries.then(Vec::new),
        fragmenter: None,
        counts: Counts::default(),
        large_siblings: vec![],
    };
    Ok((ReadBuffer::new(input, text), splitter))
}

pub(super) struct JsonSplitter {
    pub dialect: Dialect,
    /// Whether the file is JSON Lines. A broken line is then one bad record, and reading goes on with the next.
    by_line: bool,
    /// Whether an array on a line of its own is one row, and not a row for each element.
    arrays_are_rows: bool,
    /// Whether bad records are set aside. Broken syntax inside one document still ends the reading, so it must then be
    /// found here and not when decoding.
    rejects: bool,
    stops_at_first_array: bool,
    /// The containers that the splitter is inside, outermost first.
    stack: Vec<Container>,
    search: PathSearch,
    /// While a document is searched for `records`: whether it has yet to show them, or an empty array or a null in
    /// their place.
    lacks_records: Option<bool>,
    /// Where the records are the entries of an object: the key of each one in the window, as it is written.
    entry_keys: Option<Vec<Vec<u8>>>,
    /// Present where large records are cut into fragments.
    fragmenter: Option<Fragmenter>,
    counts: Counts,
    /// The large siblings in the current window. They are noted only after [`Self::stop_at_first_array`].
    large_siblings: Vec<LargeSibling>,
}

/// An array or an object beside the path to the records that runs past a window.
#[derive(Clone)]
pub(super) struct LargeSibling {
    /// How many names of the path lead to the object that it is in.
    pub step: usize,
    pub key: String,
    /// Where its content starts in the window.
    pub start: usize,
    /// Where its content ends, if that is in the window.
    pub end: Option<usize>,
    /// How many containers it is inside.
    depth: usize,
}

/// What a value is to the splitter.
#[derive(Clone, Copy, PartialEq)]
enum ValueRole {
    /// It is on the path to the records, below this many of the path's names.
    OnPath(usize),
    Record,
    /// It is inside a record that is being cut into fragments.
    InFragment,
    Ignored,
}

/// An array or an object that the splitter is inside.
struct Container {
    closer: u8,
    /// The role of its members. In an object on the path, each member's key decides its role.
    role: ValueRole,
    expects: Expects,
}

#[derive(Clone, Copy, PartialEq)]
enum Expects {
    FirstMember,
    Member,
    Comma,
}

/// How many of each thing have begun so far.
#[derive(Default)]
struct Counts {
    top_level_values: usize,
    /// The documents, including the elements of a top-level array that are searched for the path.
    documents: usize,
    record_arrays: usize,
    /// The values at the end of the path that are not arrays.
    lone_records: usize,
}

impl Splitter for JsonSplitter {
    fn split(&mut self, buffer: &mut ReadBuffer) -> Result<()> {
        // An error this near the end of the window may only be a token that is cut in two.
        const MAX_TOKEN_BYTES: usize = 16;
        while !buffer.is_full() {
            buffer.advance(buffer.rest().len() - buffer.rest().trim_ascii_start().len());
            if buffer.rest().is_empty() && buffer.ended && self.stack.is_empty() {
                break;
            }
            if let Err(error) = self.step(buffer) {
                if let Some(fragmenter) = &mut self.fragmenter {
                    fragmenter.end_window(buffer);
                }
                let may_be_cut_off = is_cut_off(&error) || error.index + MAX_TOKEN_BYTES > buffer.rest().len();
                return if may_be_cut_off && !buffer.ended { Ok(()) } else { Err(self.locate(buffer, &error)) };
            }
            if self.stack.is_empty() && self.lacks_records.is_some() {
                self.end_document(buffer)?;
            }
        }
        Ok(())
    }

    fn records(&mut self, mut texts: RecordBuffer) -> Box<dyn Records> {
        if let Some(fragmenter) = &mut self.fragmenter {
            texts = fragmenter.complete(texts);
        }
        if let Some(keys) = &mut self.entry_keys {
            texts = entries(&std::mem::take(keys), &texts);
        }
        Box::new(Documents { texts, dialect: self.dialect, rejects: self.rejects })
    }
}

/// Makes a record with the columns `key` and `value` of each entry. An empty key marks a broken line or an
/// element of an array, which stays as it is.
fn entries(keys: &[Vec<u8>], values: &RecordBuffer) -> RecordBuffer {
    let mut rows = RecordBuffer::default();
    for (record, key) in keys.iter().enumerate().take(values.records.len()) {
        let value = values.record_bytes(record);
        if key.is_empty() {
            rows.push(&[value], values.line(record));
        } else {
            rows.push(&[b"{\"key\":", key, b",\"value\":", value, b"}"], values.line(record));
        }
    }
    rows
}

fn cut_off(offset: usize) -> JiterError {
    syntax_error(JsonErrorType::EofWhileParsingValue, offset)
}

impl JsonSplitter {
    /// Makes the splitter take the first array inside a document for the records, however much of the path is left.
    pub fn stop_at_first_array(&mut self) {
        self.stops_at_first_array = true;
    }

    /// Makes the splitter cut a record into fragments if it is longer than a window.
    pub fn cut_large_records(&mut self) {
        self.fragmenter = Some(Fragmenter::default());
    }

    /// Returns the path to the records, which [`Self::stop_at_first_array`] may have shortened.
    pub fn path(&self) -> &[String] {
        &self.search.path
    }

    /// Returns the large siblings in the window that has just been split. One that has not ended comes again next time.
    pub fn take_large_siblings(&mut self) -> Vec<LargeSibling> {
        let siblings = std::mem::take(&mut self.large_siblings);
        if let Some(last @ LargeSibling { end: None, .. }) = siblings.last() {
            self.large_siblings.push(LargeSibling { start: 0, ..last.clone() });
        }
        siblings
    }

    /// Returns whether the input so far is one document whose records, if it has any, are all in one array.
    pub fn has_at_most_one_array(&self) -> bool {
        let Counts { top_level_values, documents, record_arrays, lone_records } = self.counts;
        let is_one_document = !self.by_line && top_level_values <= 1 && documents <= 1;
        is_one_document && !self.path().is_empty() && record_arrays <= 1 && lone_records == 0
    }

    fn end_document(&mut self, buffer: &ReadBuffer) -> Result<()> {
        if self.lacks_records.take() == Some(true) {
            self.search.report_missing(&buffer.input, "key", || buffer.line())?;
        }
        self.search.restart();
        Ok(())
    }

    /// Notes that the current document has its records, or shows that there are none.
    fn found_records(&mut self) {
        if let Some(lacks_records) = &mut self.lacks_records {
            *lacks_records = false;
        }
    }

    /// Gives a syntax error its line and its explanation. A broken record whose brackets happened to match is the true
    /// cause of an error after it, so the window's records are checked first.
    fn locate(&self, buffer: &ReadBuffer, error: &JiterError) -> Error {
        let located = |start: usize, error: &JiterError, text: &[u8], prefix: &[u8]| {
            let explained = explain(error, text);
            let offset = start + error.index.saturating_sub(prefix.len());
            buffer.error_in_window(offset, explained.reason).with_fixes(explained.fixes)
        };
        let unchecked = if self.by_line && self.fragmenter.is_none() { &[] } else { buffer.taken() };
        for (index, record) in unchecked.iter().enumerate() {
            let mut text = &buffer.window()[record.start..];
            let mut prefix: &[u8] = &[];
            let completed;
            if let (0, Some(fragmenter)) = (index, &self.fragmenter) {
                prefix = fragmenter.prefix();
                completed = [prefix, text].concat();
                text = &completed;
            }
            if let Err(earlier) = value_length(text, self.dialect, 0) {
                return located(record.start, &earlier, text, prefix);
            }
        }
        located(buffer.offset(), error, buffer.rest(), &[])
    }

    /// Consumes one comma, bracket, line or member. On an error it consumes nothing, so the step can be tried again.
    fn step(&mut self, buffer: &mut ReadBuffer) -> Result<(), JiterError> {
        let next = *buffer.rest().first().ok_or(cut_off(0))?;
        let Some(container) = self.stack.last_mut() else { return self.document(buffer, next) };
        match container.expects {
            Expects::FirstMember | Expects::Comma if next == container.closer => self.leave(buffer),
            Expects::Comma if next == b',' => {
                container.expects = Expects::Member;
                buffer.advance(1);
            }
            Expects::Comma if container.closer == b']' => {
                return Err(syntax_error(JsonErrorType::ExpectedListCommaOrEnd, 0));
            }
            Expects::Comma => return Err(syntax_error(JsonErrorType::ExpectedObjectCommaOrEnd, 0)),
            Expects::Member if next == container.closer => return Err(syntax_error(JsonErrorType::TrailingComma, 0)),
            Expects::FirstMember | Expects::Member => self.member(buffer)?,
        }
        Ok(())
    }

    /// Consumes a line that is a record, or else begins a document.
    fn document(&mut self, buffer: &mut ReadBuffer, first: u8) -> Result<(), JiterError> {
        let has_path = !self.search.path.is_empty() || self.entry_keys.is_some();
        if self.by_line {
            let rest = buffer.rest();
            let is_row = !has_path && (self.arrays_are_rows || first != b'[');
            let end = match memchr::memchr(b'\n', rest) {
                Some(end) => end,
                None if buffer.ended => rest.len(),
                None if self.is_large(buffer, 0) => return self.begin_document(buffer, is_row),
                None => return Err(cut_off(0)),
            };
            let line = rest[..end].trim_ascii_end();
            if is_row && buffer.input.limit.is_some() {
                self.take_each_document(buffer, line.len());
                return Ok(());
            }
            if is_row || count_documents(line, self.dialect).is_none() {
                buffer.take(line.len());
                if let Some(keys) = &mut self.entry_keys {
                    keys.push(vec![]);
                }
                return Ok(());
            }
        }
        self.begin_document(buffer, false)
    }

    fn begin_document(&mut self, buffer: &mut ReadBuffer, is_row: bool) -> Result<(), JiterError> {
        let options = &buffer.input.options;
        self.lacks_records = (!options.records.is_empty() || options.records_are_entries).then_some(true);
        self.value(buffer, 0, if is_row { ValueRole::Record } else { ValueRole::OnPath(0) })?;
        self.counts.top_level_values += 1;
        Ok(())
    }

    /// Takes each document of a valid line as a record of its own, so that a limit counts rows and not lines.
    fn take_each_document(&self, buffer: &mut ReadBuffer, length: usize) {
        let line = &buffer.rest()[..length];
        let is_one_object = line.starts_with(b"{") && brackets::length(line) == Some(length);
        if is_one_object || count_documents(line, self.dialect).is_none() {
            buffer.take(length);
            return;
        }
        let end = buffer.offset() + length;
        while buffer.offset() < end {
            let rest = &buffer.window()[buffer.offset()..end];
            let document = rest.trim_ascii_start();
            let length = value_length(document, self.dialect, 0).unwrap_or(document.len());
            buffer.advance(rest.len() - document.len());
            buffer.take(length);
        }
    }

    /// Consumes an element of an array or an entry of an object, or enters its value.
    fn member(&mut self, buffer: &mut ReadBuffer) -> Result<(), JiterError> {
        let innermost = self.stack.len() - 1;
        let role = self.stack[innermost].role;
        if self.stack[innermost].closer == b']' {
            self.value(buffer, 0, role)?;
        } else {
            self.entry(buffer, role)?;
        }
        self.stack[innermost].expects = Expects::Comma;
        Ok(())
    }

    fn entry(&mut self, buffer: &mut ReadBuffer, mut role: ValueRole) -> Result<(), JiterError> {
        let rest = buffer.rest();
        if rest[0] != b'"' {
            return Err(syntax_error(JsonErrorType::KeyMustBeAString, 0));
        }
        let mut jiter = self.dialect.tokenizer(rest);
        let key = jiter.next_str()?;
        let mut sibling = None;
        if let ValueRole::OnPath(step) = role {
            let is_next = self.search.path[step] == key;
            self.search.note_name(step, key, is_next);
            role = if is_next { ValueRole::OnPath(step + 1) } else { ValueRole::Ignored };
            if !is_next && self.stops_at_first_array {
                sibling = Some((step, key.to_owned()));
            }
        }
        let (written_key, after_key) = rest.split_at(jiter.current_index());
        let at_colon = after_key.trim_ascii_start();
        let Some(value) = at_colon.strip_prefix(b":") else {
            return Err(syntax_error(JsonErrorType::ExpectedColon, rest.len() - at_colon.len()));
        };
        let record_key = (role == ValueRole::Record).then(|| written_key.to_vec());
        let depth = self.stack.len();
        self.value(buffer, rest.len() - value.trim_ascii_start().len(), role)?;
        if let Some((step, key)) = sibling
            && self.stack.len() > depth
        {
            self.large_siblings.push(LargeSibling { step, key, start: buffer.offset(), end: None, depth });
        }
        if let Some(key) = record_key
            && let Some(last) = self.entry_keys.as_mut().and_then(|keys| keys.last_mut())
        {
            *last = key;
        }
        Ok(())
    }

    /// Consumes or enters the value that starts `start` bytes into the rest.
    fn value(&mut self, buffer: &mut ReadBuffer, start: usize, role: ValueRole) -> Result<(), JiterError> {
        let first = *buffer.rest().get(start).ok_or(cut_off(start))?;
        if let ValueRole::OnPath(step) = role {
            return self.value_on_path(buffer, start, first, step);
        }
        match self.measure(buffer, start, role)? {
            Some(length) if role == ValueRole::Record => {
                buffer.advance(start);
                buffer.take(length);
                if let Some(keys) = &mut self.entry_keys {
                    keys.push(vec![]);
                }
            }
            Some(length) => buffer.advance(start + length),
            None if role == ValueRole::Ignored => self.enter(buffer, start, role)?,
            None => self.enter_large(buffer, start, role)?,
        }
        Ok(())
    }

    fn value_on_path(
        &mut self,
        buffer: &mut ReadBuffer,
        start: usize,
        first: u8,
        step: usize,
    ) -> Result<(), JiterError> {
        let is_top_level_array = first == b'[' && self.stack.is_empty();
        if self.stops_at_first_array && first == b'[' && !is_top_level_array {
            self.search.path.truncate(step);
        }
        let is_at_end = step == self.search.path.len();
        let holds_records = match first {
            b'[' => !self.takes_only_entries(),
            b'{' => self.entry_keys.is_some(),
            _ => false,
        };
        if is_at_end && holds_records {
            self.enter(buffer, start, ValueRole::Record)?;
            self.counts.record_arrays += 1;
            self.found_records();
        } else if first == b'[' || first == b'{' && !is_at_end {
            self.enter(buffer, start, ValueRole::OnPath(step))?;
        } else {
            self.lone_value(buffer, start, first, step)?;
        }
        self.counts.documents += usize::from(step == 0 && !is_top_level_array);
        Ok(())
    }

    /// Returns whether `records` is a bare `*`. After a name, `*` also stands for the elements of an array.
    fn takes_only_entries(&self) -> bool {
        self.entry_keys.is_some() && self.search.path.is_empty()
    }

    /// Consumes a value on the path that holds no records. At the end of the path, it may be a record itself.
    fn lone_value(&mut self, buffer: &mut ReadBuffer, start: usize, first: u8, step: usize) -> Result<(), JiterError> {
        let is_at_end = step == self.search.path.len();
        let is_null_array = first == b'n' && step > 0;
        // A text such as "denied" is no list of records, unless other elements of an array give theirs.
        let may_be_record = self.lacks_records.is_none()
            || first == b'{'
            || self.stack.iter().any(|container| container.closer == b']');
        let is_record = is_at_end && !is_null_array && may_be_record && !self.takes_only_entries();
        self.value(buffer, start, if is_record { ValueRole::Record } else { ValueRole::Ignored })?;
        self.counts.lone_records += usize::from(is_at_end);
        if is_record || is_null_array {
            self.found_records();
        }
        Ok(())
    }

    /// Returns the length of a value, or `None` for a container that runs past the window and should be entered.
    #[inline]
    fn measure(&self, buffer: &ReadBuffer, start: usize, role: ValueRole) -> Result<Option<usize>, JiterError> {
        let rest = &buffer.rest()[start..];
        let is_container = matches!(rest[0], b'[' | b'{');
        // A record's syntax is checked when it is decoded, which is done in parallel.
        if is_container && role != ValueRole::Ignored && !self.rejects {
            match brackets::length(rest) {
                Some(length) => return Ok(Some(length)),
                None if self.is_large(buffer, start) => return Ok(None),
                None => {}
            }
        }
        match value_length(rest, self.dialect, self.stack.len()) {
            // A number may go on past the window.
            Ok(length) if length == rest.len() && !buffer.ended => Err(cut_off(start + length)),
            Ok(length) => Ok(Some(length)),
            Err(error) if role == ValueRole::Ignored && is_container && is_cut_off(&error) => Ok(None),
            Err(error) => Err(JiterError { index: start + error.index, ..error }),
        }
    }

    /// Returns whether a value that runs past the window is long enough to be cut into fragments.
    fn is_large(&self, buffer: &ReadBuffer, start: usize) -> bool {
        self.fragmenter.is_some() && !buffer.ended && buffer.rest().len() - start > buffer.input.chunk_bytes / 2
    }

    /// Enters a large record, or a large container inside one.
    fn enter_large(&mut self, buffer: &mut ReadBuffer, mut start: usize, role: ValueRole) -> Result<(), JiterError> {
        self.check_depth(start)?;
        if role == ValueRole::Record {
            // The key that leads to a record is not part of it.
            buffer.advance(std::mem::take(&mut start));
        }
        if let Some(fragmenter) = &mut self.fragmenter {
            fragmenter.enter(buffer, start + 1);
        }
        self.enter(buffer, start, ValueRole::InFragment)
    }

    fn check_depth(&self, offset: usize) -> Result<(), JiterError> {
        if self.stack.len() >= MAX_NESTING {
            return Err(syntax_error(JsonErrorType::RecursionLimitExceeded, offset));
        }
        Ok(())
    }

    fn enter(&mut self, buffer: &mut ReadBuffer, start: usize, role: ValueRole) -> Result<(), JiterError> {
        self.check_depth(start)?;
        let closer = if buffer.rest()[start] == b'[' { b']' } else { b'}' };
        self.stack.push(Container { closer, role, expects: Expects::FirstMember });
        buffer.advance(start + 1);
        Ok(())
    }

    fn leave(&mut self, buffer: &mut ReadBuffer) {
        let Some(Container { closer, role, expects }) = self.stack.pop() else { return };
        if let Some(sibling) = self.large_siblings.last_mut()
            && sibling.depth == self.stack.len()
        {
            sibling.end.get_or_insert(buffer.offset());
        }
        buffer.advance(1);
        if let (ValueRole::InFragment, Some(fragmenter)) = (role, &mut self.fragmenter) {
            fragmenter.leave(buffer);
        }
        // An empty array on the path shows that there are no records.
        if matches!(role, ValueRole::OnPath(_)) && closer == b']' && expects == Expects::FirstMember {
            self.found_records();
        }
    }
}
