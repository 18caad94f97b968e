//! Tracks which chunks have been found to fit a sampled schema, so that after a mismatch only the others are scanned.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::engine::lock;
use crate::formats::Chunks;
use crate::formats::io::chunk::{Batches, Chunk};
use crate::nodes::{BoundScan, BoundSource};

/// The scans of one attempt at a job that read with a sampled schema.
#[derive(Default)]
pub struct Verifiers(Mutex<Vec<Arc<Mutex<Verifier>>>>);

struct Verifier {
    bound: BoundSource,
    /// `None` once schema inference has taken the chunks over.
    unread: Option<Chunks>,
    next_number: usize,
    /// The chunks that were handed out and have not been decoded to their end, by their number.
    unverified: BTreeMap<usize, Result<Chunk>>,
    has_mismatch: bool,
}

impl Verifiers {
    /// Decodes the chunks, and remembers those that have yet to prove the schema.
    pub fn verify<D>(
        &self,
        scan: BoundScan,
        chunks: Chunks,
        decode: D,
    ) -> impl Iterator<Item = Result<Batches>> + use<D>
    where
        D: Fn(Chunk) -> Batches + Send,
    {
        let verifier = Arc::new(Mutex::new(Verifier {
            bound: BoundSource { source: scan.source.clone(), inferred: scan.inferred.clone() },
            unread: Some(chunks),
            next_number: 0,
            unverified: BTreeMap::new(),
            has_mismatch: false,
        }));
        lock(&self.0).push(verifier.clone());
        std::iter::from_fn(move || {
            let mut state = lock(&verifier);
            let Some(unread) = &mut state.unread else { return Some(Err(Error::cancelled())) };
            let chunk = unread.next()?;
            let number = state.next_number;
            state.next_number += 1;
            state.unverified.insert(number, chunk.clone());
            Some(chunk.map(|chunk| track(verifier.clone(), number, decode(chunk))))
        })
    }

    /// Each source that did not fit its schema, with the chunks that may hold more than the schema does.
    pub fn into_mismatches(self) -> Vec<(BoundSource, Chunks)> {
        let mut mismatches = Vec::new();
        for verifier in lock(&self.0).iter() {
            let mut state = lock(verifier);
            if state.has_mismatch
                && let Some(unread) = state.unread.take()
            {
                let chunks: Chunks = Box::new(std::mem::take(&mut state.unverified).into_values().chain(unread));
                mismatches.push((state.bound.clone(), chunks));
            }
        }
        mismatches
    }
}

/// Passes a chunk's batches on, and marks the chunk as verified once all of them have been decoded.
fn track(verifier: Arc<Mutex<Verifier>>, number: usize, mut batches: Batches) -> Batches {
    let mut has_failed = false;
    Box::new(std::iter::from_fn(move || {
        let batch = batches.next();
        if let Some(Err(error)) = &batch {
            has_failed = true;
            lock(&verifier).has_mismatch |= error.kind == ErrorKind::SchemaMismatch;
        } else if batch.is_none() && !has_failed {
            lock(&verifier).unverified.remove(&number);
        }
        batch
    }))
}
