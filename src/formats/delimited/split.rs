//! The main pass: cuts the body of a delimited file into records, leaving out the lines that are no rows.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::{QuoteError, Row};
use super::records::Records;
use super::{Delimited, quote_fixes};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Fix, Result};
use crate::formats::infer::ReadError;
use crate::formats::io::buffer::{ReadBuffer, RecordBuffer, Splitter};
use crate::formats::io::chunk;
use crate::formats::table::{Body, Outline, Verdict};

pub struct RowSplitter {
    file: Arc<Delimited>,
    body: Body<Span>,
    /// Bytes are counted from the start of the body. The feed has passed the first, and rows are cut up to the second.
    passed: usize,
    scanned: usize,
    has_seen_quotes: bool,
    /// The bad records among those taken, by their index.
    doubts: HashMap<usize, ReadError>,
}

struct Span {
    start: usize,
    length: usize,
}

impl RowSplitter {
    pub fn new(file: Arc<Delimited>, has_seen_quotes: bool) -> Self {
        let body = Body::new(file.table.clone(), file.input.clone());
        Self { file, body, passed: 0, scanned: 0, has_seen_quotes, doubts: HashMap::new() }
    }

    fn pass_to(&mut self, feed: &mut ReadBuffer, offset: usize) {
        feed.advance(offset - self.passed);
        self.passed = offset;
    }

    #[inline]
    fn take(&mut self, feed: &mut ReadBuffer, span: Span) {
        self.pass_to(feed, span.start);
        feed.take(span.length);
        self.passed += span.length;
    }

    fn act_on_verdicts(&mut self, feed: &mut ReadBuffer) {
        while let Some((span, verdict)) = self.body.next_verdict() {
            match verdict {
                Verdict::Skip => self.pass_to(feed, span.start + span.length),
                Verdict::Row => self.take(feed, span),
                Verdict::Bad(doubt) => {
                    self.doubts.insert(feed.window().2.len(), doubt);
                    self.take(feed, span);
                }
            }
        }
    }

    /// Tab-separated text often has no quoting, so that `"Tis` and `7"` are just values. Read as quoted, they would
    /// swallow the lines between them. Gives whether the row has to be cut again.
    #[cold]
    fn check_quotes(&mut self, feed: &ReadBuffer, rest: &[u8], row: &Row) -> Result<bool> {
        let Delimited { text, table, input, .. } = &*self.file;
        let bytes = &rest[..row.length];
        let is_detected = input.options.quoting.is_none();
        let may_lack_quoting = is_detected && matches!(text.syntax().delimiter.as_str(), "\t" | "|");
        let width = table.header.names.len();
        let mut lines = bytes.split(|byte| *byte == text.line_end).map(|it| text.line_without_quotes(it));
        let stop =
            |reason: &str, fixes: Vec<Fix>| Err(feed.error(self.scanned - self.passed, reason).with_fixes(fixes));

        let is_stray = match row.flaw {
            Some(_) => {
                may_lack_quoting && !self.has_seen_quotes && lines.next().is_some_and(|it| it.width == Some(width))
            }
            None if !is_detected || width < 2 => false,
            None => {
                let fits: Vec<_> =
                    lines.map(|line| if line.width == Some(width) { table.fits(&line) } else { Some(false) }).collect();
                let are_rows = fits.iter().all(|fits| *fits == Some(true));
                let may_be_rows = !fits.contains(&Some(false));
                let is_sure = are_rows && may_lack_quoting && !self.has_seen_quotes;
                if !is_sure
                    && (are_rows && !self.has_seen_quotes
                        || may_lack_quoting && (are_rows || may_be_rows && !self.has_seen_quotes))
                {
                    let fixes = vec![
                        Fix::new("Read quotes as text", "quote", "none"),
                        Fix::new("Read it as one value", "quote", "\""),
                    ];
                    return stop("a quote here takes in lines that look like rows of their own", fixes);
                }
                is_sure
            }
        };
        if is_stray {
            input.note(NoteKind::Dialect, "its quotes do not pair up, so they are read as part of the values");
            text.take_quotes_as_text();
        } else if row.flaw == Some(QuoteError::UnclosedQuote) {
            // There is no telling where the next record starts.
            return stop(QuoteError::UnclosedQuote.reason(), quote_fixes(bytes));
        }
        Ok(is_stray)
    }
}

/// Without the Ctrl-Z or the NULs that old programs put at the end of a file.
fn without_end_mark(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| !matches!(byte, 0 | 0x1a)).map_or(0, |last| last + 1)]
}

impl Splitter for RowSplitter {
    fn split(&mut self, feed: &mut ReadBuffer) -> Result<()> {
        let file = self.file.clone();
        let end = self.passed + if feed.ended { without_end_mark(feed.rest()).len() } else { feed.rest().len() };
        while self.scanned < end {
            let rest = &feed.rest()[self.scanned - self.passed..end - self.passed];
            let syntax = file.text.syntax();
            let mut outline = Outline { width: None, filled: 0, extent: 0, first: None };
            let (mut width, mut has_quotes) = (0, false);
            let comment = syntax.comment_line(rest);
            let is_comment = comment.is_some();
            let row = comment.unwrap_or_else(|| {
                syntax.row(
                    rest,
                    #[inline(always)]
                    |cell| {
                        if outline.first.is_none() && !cell.bytes(rest).trim_ascii().is_empty() {
                            outline.first = Some((width, cell.bytes(rest).trim_ascii()));
                        }
                        width += 1;
                        if !cell.is_empty() {
                            outline.filled += 1;
                            outline.extent = width;
                        }
                        has_quotes |= cell.is_quoted;
                    },
                )
            });
            if row.next == rest.len() && !feed.ended {
                break;
            }
            let bytes = &rest[..row.length];
            let spans_lines = has_quotes && memchr::memchr(feed.line_end, bytes).is_some();
            let has_bad_quotes = matches!(row.flaw, Some(QuoteError::UnclosedQuote | QuoteError::TextAfterQuote));
            if (spans_lines || has_bad_quotes) && self.check_quotes(feed, rest, &row)? {
                continue;
            }
            self.has_seen_quotes |= has_quotes;
            let start = self.scanned;
            self.scanned += row.next;
            if is_comment {
                continue;
            }
            outline.width = Some(if row.flaw == Some(QuoteError::AcrossColumns) { 1 } else { width });
            let span = || Span { start, length: row.length };
            if self.body.push(span(), &outline, || file.text.line(bytes, 0))? {
                self.take(feed, span());
            } else {
                self.act_on_verdicts(feed);
            }
        }
        if feed.ended {
            self.body.finish()?;
            self.act_on_verdicts(feed);
        }
        if !self.body.holds_lines() {
            self.pass_to(feed, self.scanned);
        }
        Ok(())
    }

    fn records(&mut self, texts: RecordBuffer) -> Box<dyn chunk::Records> {
        Box::new(Records { texts, file: self.file.clone(), doubts: std::mem::take(&mut self.doubts) })
    }
}
