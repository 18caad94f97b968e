//! Turns the row groups of a scan into units of work: it leaves out the rows that a filter cannot want, and splits a row
//! group that is too large for one thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::decoder::Decoder;
use crate::diagnostics::Result;
use crate::formats::Chunks;
use crate::formats::io::chunk::{Chunk, DecodeOptions, MAX_CHUNK_GROWTH};
use crate::formats::io::panics;
use crate::value::Predicate;

/// At most this many row groups are looked at before the first is read.
const MAX_LOOKAHEAD: usize = 256;

pub struct RowFilter {
    pub predicate: Predicate,
    /// The counts that skipped rows are added to.
    pub counts: Vec<Arc<AtomicU64>>,
}

impl RowFilter {
    pub(super) fn count_skipped(&self, rows: usize) {
        for count in &self.counts {
            count.fetch_add(rows as u64, Ordering::Relaxed);
        }
    }
}

/// A chunk, with a decoder if it is a row group that has one. Any other reports its problem when it is decoded.
type Planned = Result<(Chunk, Option<Decoder>)>;

pub fn schedule(chunks: Chunks, options: Arc<DecodeOptions>, filter: Option<RowFilter>, threads: usize) -> Chunks {
    let filter = filter.map(Arc::new);
    let mut planned = chunks.map(move |chunk| -> Planned {
        let chunk = chunk?;
        let decoder = chunk.row_group().and_then(|group| {
            panics::catch(&group.file.file, || Decoder::new(group.clone(), &options.schema, filter.clone())).ok()
        });
        Ok((chunk, decoder))
    });
    // Whole row groups need no locks, so they are split only if there are too few to keep the threads busy.
    let scheduled = std::iter::once_with(move || {
        let enough = 2 * threads;
        let mut first = Vec::new();
        let mut with_rows = 0;
        while with_rows < enough
            && first.len() < MAX_LOOKAHEAD
            && let Some(next) = planned.next()
        {
            with_rows += match &next {
                Ok((_, Some(decoder))) => usize::from(decoder.row_count > 0),
                _ => enough,
            };
            first.push(next);
        }
        let are_scarce = threads > 1 && with_rows < enough;
        first.into_iter().chain(planned).flat_map(move |planned| split(planned, are_scarce))
    });
    Box::new(scheduled.flatten())
}

fn split(planned: Planned, are_scarce: bool) -> Chunks {
    let (chunk, decoder) = match planned {
        Ok((chunk, Some(decoder))) => (chunk, decoder),
        other => return Box::new(std::iter::once(other.map(|(chunk, _)| chunk))),
    };
    let group = chunk.row_group().expect("only a row group has a decoder").clone();
    let is_large = decoder.bytes() > group.chunk_bytes.saturating_mul(MAX_CHUNK_GROWTH);
    let is_shared = decoder.batch_count() > 1 && (are_scarce || is_large);
    let decoder = Arc::new(if is_shared { decoder.probed().unwrap_or(decoder).shared() } else { decoder });
    let count = if is_shared { decoder.batch_count() } else { 1 };
    Box::new((0..count).map(move |index| {
        let scheduled = Some((decoder.clone(), is_shared.then_some(index)));
        let mut part = group.clone();
        part.scheduled = scheduled;
        Ok(chunk.with_row_group(part))
    }))
}
