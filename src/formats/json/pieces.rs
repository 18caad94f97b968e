//! Reads one huge document as many small ones, each with a stretch of one array and all that surrounds that array.
//!
//! Unrolling the array gives the same rows from the pieces as from the whole. What follows the array belongs in every
//! piece, so a first pass, which only matches brackets, goes to the end for it.

use std::sync::{Arc, OnceLock};

use super::split::{Walker, open};
use super::{Documents, brackets};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::formats::Chunks;
use crate::formats::io::buffer::{ReadBuffer, RecordBuffer, Splitter, count};
use crate::formats::io::chunk::Records;
use crate::formats::io::input::Input;

/// Each piece repeats the envelope, so it may be only so many chunks long.
const LONGEST_ENVELOPE: usize = 4;

/// The text before an array's first element and after its last.
#[derive(Default)]
struct Envelope {
    before: Vec<u8>,
    after: Vec<u8>,
    path: Vec<String>,
}

/// Whether the file starts with an object that is longer than a chunk.
pub fn is_huge_document(input: &Input) -> bool {
    let head = input.bytes().and_then(|bytes| input.head(input.text(bytes, None), input.chunk_bytes));
    head.is_ok_and(|(head, _)| {
        head.trim_ascii_start().starts_with(b"{") && brackets::length(head.trim_ascii_start()).is_none()
    })
}

/// `None` where the file is not one document with an array on the way to `options.pieces`.
pub fn chunks(input: &Input) -> Result<Option<Chunks>> {
    let scouting = input.unobserved();
    if input.options.pieces.is_empty() || !is_huge_document(&scouting) {
        return Ok(None);
    }
    let ((feed, mut walker), found) = (open(scouting, &input.options.pieces)?, Arc::new(OnceLock::new()));
    walker.stops_at_an_array = true;
    let scout = Scout { walker, envelope: Envelope::default(), has_seen_an_element: false, found: found.clone() };
    match feed.chunks(scout).try_for_each(|chunk| chunk.map(drop)) {
        Err(error) if error.kind == ErrorKind::Cancelled => return Ok(None),
        scouted => scouted?,
    }
    let Some(envelope) = Arc::into_inner(found).and_then(OnceLock::into_inner) else { return Ok(None) };
    let (feed, walker) = open(input.clone(), &envelope.path)?;
    let mut is_first = true;
    Ok(Some(Box::new(
        feed.chunks(Cutter { walker, envelope })
            .map(move |chunk| Ok(chunk?.continuing(!std::mem::take(&mut is_first)))),
    )))
}

struct Scout {
    walker: Walker,
    envelope: Envelope,
    has_seen_an_element: bool,
    found: Arc<OnceLock<Envelope>>,
}

impl Splitter for Scout {
    /// Cancels the reading as soon as it is plain that there will be no pieces.
    fn split(&mut self, feed: &mut ReadBuffer) -> Result<()> {
        self.walker.split(feed)?;
        let ((window, passed, elements), Envelope { before, after, .. }) = (feed.window(), &mut self.envelope);
        if !self.has_seen_an_element {
            before.extend_from_slice(&window[..elements.first().map_or(passed, |first| first.start)]);
        }
        if let Some(last) = elements.last() {
            (*after, self.has_seen_an_element) = (window[last.end..passed].to_vec(), true);
        } else if self.has_seen_an_element {
            after.extend_from_slice(&window[..passed]);
        }
        if self.walker.by_line
            || self.walker.starts > 2
            || before.len() + after.len() > LONGEST_ENVELOPE * feed.input.chunk_bytes
        {
            return Err(Error::cancelled());
        }
        if feed.ended && self.has_seen_an_element {
            _ = self
                .found
                .set(Envelope { path: self.walker.search.path.clone(), ..std::mem::take(&mut self.envelope) });
        }
        Ok(())
    }

    fn records(&mut self, texts: RecordBuffer) -> Box<dyn Records> {
        self.walker.records(texts)
    }
}

struct Cutter {
    walker: Walker,
    envelope: Envelope,
}

impl Splitter for Cutter {
    fn split(&mut self, feed: &mut ReadBuffer) -> Result<()> {
        self.walker.split(feed)
    }

    fn records(&mut self, elements: RecordBuffer) -> Box<dyn Records> {
        let (Envelope { before, after, .. }, mut piece) = (&self.envelope, RecordBuffer::default());
        if let Some((first, last)) = elements.records.first().zip(elements.records.last()) {
            piece.bytes = [before, &elements.bytes[first.start..last.end], after].concat();
            piece.records.push(0..piece.bytes.len());
            // So that a fault among the elements gets its true line.
            let lines = |bytes: &[u8]| count(b'\n', bytes);
            piece.lines = vec![elements.start.0 + lines(&elements.bytes[..first.start]) - lines(before)].into();
        }
        Box::new(Documents { texts: piece, dialect: self.walker.dialect, originals: None, sets_aside: false })
    }
}
