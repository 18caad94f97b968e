//! Has each chunk read by the thread that will decode it. Its bytes are then in that core's cache, and no thread waits
//! for a reader that has no core to run on.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::diagnostics::Result;
use crate::engine::exec::stream::lazily;
use crate::engine::lock;
use crate::formats::io::chunk::Batches;

type Chunks = Box<dyn Iterator<Item = Result<Batches>> + Send>;

struct Reader {
    chunks: std::iter::Fuse<Chunks>,
    next_index: usize,
    /// The chunks that were read on the way to a later one.
    waiting: HashMap<usize, Result<Batches>>,
}

impl Reader {
    fn take(&mut self, index: usize) -> Option<Result<Batches>> {
        while self.next_index <= index {
            self.waiting.insert(self.next_index, self.chunks.next()?);
            self.next_index += 1;
        }
        self.waiting.remove(&index)
    }
}

/// A ticket for each chunk, which reads it when its first batch is asked for. The end is known only once a ticket has
/// met it, so the last few are empty, and the caller must drain tickets as it takes them.
pub fn tickets(chunks: Chunks) -> Chunks {
    let reader = Arc::new(Mutex::new(Reader { chunks: chunks.fuse(), next_index: 0, waiting: HashMap::new() }));
    let has_ended = Arc::new(AtomicBool::new(false));
    Box::new((0..).map_while(move |index| {
        if has_ended.load(Ordering::Relaxed) {
            return None;
        }
        let (reader, has_ended) = (reader.clone(), has_ended.clone());
        Some(Ok(lazily(move || {
            lock(&reader).take(index).unwrap_or_else(|| {
                has_ended.store(true, Ordering::Relaxed);
                Ok(Box::new(std::iter::empty()))
            })
        })))
    }))
}
