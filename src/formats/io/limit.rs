//! A limit on the number of records, over all the files and sheets of a source.
//!
//! Each reader stops by itself after [`Input::limit`](super::input::Input::limit) records. This module passes what is
//! left of the limit from one part of the input to the next.

use crate::formats::Chunks;

/// With a limit of zero, this many records are looked at to find the columns.
pub const RECORDS_FOR_COLUMNS: usize = 100;

/// Chains the chunks of several parts. `open` gets each part with the number of records that are still wanted, and is
/// not called again once that is zero.
pub fn concat<T>(
    mut parts: impl Iterator<Item = T> + Send + 'static,
    limit: Option<usize>,
    mut open: impl FnMut(T, Option<usize>) -> Chunks + Send + 'static,
) -> Chunks {
    let mut remaining = limit;
    let mut current: Chunks = Box::new(std::iter::empty());
    Box::new(std::iter::from_fn(move || {
        loop {
            if let Some(item) = current.next() {
                if let Ok(chunk) = &item {
                    remaining = remaining.map(|count| count.saturating_sub(chunk.record_count()));
                }
                return Some(item);
            }
            if remaining == Some(0) {
                return None;
            }
            current = open(parts.next()?, remaining);
        }
    }))
}

/// Turns chunks into ones that give their columns but no rows. An error after the first chunk just ends them.
pub fn columns_only(chunks: Chunks) -> Chunks {
    Box::new(chunks.enumerate().map_while(|(index, chunk)| match chunk {
        Ok(chunk) => Some(Ok(chunk.columns_only())),
        Err(error) if index == 0 => Some(Err(error)),
        Err(_) => None,
    }))
}
