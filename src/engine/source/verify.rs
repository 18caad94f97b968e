//! Keeps track of which chunks have been found to fit a sample's types, so that after a surprise only the others are scanned.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::formats::Chunks;
use crate::formats::io::chunk::{Batches, Chunk};
use crate::plan::InferredSchema;

#[derive(Clone)]
pub struct Verifying(Arc<Mutex<State>>);

struct State {
    survey: Arc<InferredSchema>,
    /// `None` once the scan has taken it over.
    unread: Option<Chunks>,
    handed_out: usize,
    unverified: BTreeMap<usize, Result<Chunk>>,
    was_surprised: bool,
}

impl Verifying {
    pub fn new(survey: Arc<InferredSchema>, chunks: Chunks) -> Self {
        Self(Arc::new(Mutex::new(State {
            survey,
            unread: Some(chunks),
            handed_out: 0,
            unverified: BTreeMap::new(),
            was_surprised: false,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn batches(self, decode: impl Fn(Chunk) -> Batches + Send) -> impl Iterator<Item = Result<Batches>> + Send {
        std::iter::from_fn(move || {
            let mut state = self.state();
            let (number, chunk) =
                (state.handed_out, state.unread.as_mut().map_or(Some(Err(Error::cancelled())), Iterator::next)?);
            state.handed_out += 1;
            state.unverified.insert(number, chunk.clone());
            Some(chunk.map(|chunk| self.watched(number, decode(chunk))))
        })
    }

    fn watched(&self, number: usize, mut batches: Batches) -> Batches {
        let (this, mut has_failed) = (self.clone(), false);
        Box::new(std::iter::from_fn(move || {
            let batch = batches.next();
            match &batch {
                Some(Err(error)) => {
                    has_failed = true;
                    this.state().was_surprised |= error.kind == ErrorKind::SchemaMismatch;
                }
                None if !has_failed => _ = this.state().unverified.remove(&number),
                _ => {}
            }
            batch
        }))
    }

    /// What was known before, and the chunks that may hold more.
    pub fn left_by_a_surprise(&self) -> Option<(InferredSchema, Chunks)> {
        let mut state = Some(self.state()).filter(|state| state.was_surprised)?;
        let chunks = std::mem::take(&mut state.unverified).into_values().chain(state.unread.take()?);
        Some(((*state.survey).clone(), Box::new(chunks)))
    }
}
