//! The rows of sources that have been read whole, kept so that an edit further on does not read them again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use crate::diagnostics::stats::{NodeStats, StatsCollector};
use crate::engine::exec::stream::BatchStream;

#[derive(Clone, Default)]
pub struct KeptRows(Arc<Mutex<Shelf>>);

#[derive(Default)]
struct Shelf {
    /// By the fingerprint of a scan, the longest unused first.
    kept: Vec<(u64, Arc<Kept>)>,
    /// Two readings at once need not both be kept.
    being_kept: Vec<Weak<u64>>,
}

#[derive(Default)]
pub struct Kept {
    pub batches: Vec<RecordBatch>,
    pub stats: NodeStats,
    bytes: usize,
}

impl KeptRows {
    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, scan: u64) -> Option<Arc<Kept>> {
        let all = &mut self.shelf().kept;
        let place = all.iter().position(|(known, _)| *known == scan)?;
        all[place..].rotate_left(1);
        all.last().map(|(_, kept)| kept.clone())
    }

    /// The same rows. If they are read to their end and fit in `most_bytes`, they are kept, at the cost of older ones.
    pub fn keeping(&self, scan: u64, rows: BatchStream, stats: StatsCollector, most_bytes: usize) -> BatchStream {
        let (claim, this, schema) = (Arc::new(scan), self.clone(), rows.schema.clone());
        let claims = &mut self.shelf().being_kept;
        claims.retain(|claim| claim.strong_count() > 0);
        if claims.iter().any(|other| other.upgrade().as_ref() == Some(&claim)) {
            return rows;
        }
        claims.push(Arc::downgrade(&claim));
        let mut so_far = Some(Kept::default());
        rows.through(schema, |batches| {
            let passed = batches.map_ok(Some).chain(stream::iter([Ok(None)])).inspect(move |batch| {
                match (batch, so_far.take()) {
                    (Ok(Some(batch)), Some(mut kept)) => {
                        kept.bytes += batch.get_array_memory_size();
                        kept.batches.push(batch.clone());
                        so_far = Some(kept).filter(|kept| kept.bytes <= most_bytes);
                    }
                    (Ok(None), Some(kept)) => this.put(*claim, Kept { stats: stats.snapshot(), ..kept }, most_bytes),
                    _ => {}
                }
            });
            passed.try_filter_map(|batch| std::future::ready(Ok(batch))).boxed()
        })
    }

    fn put(&self, scan: u64, kept: Kept, most_bytes: usize) {
        const MAX_SOURCES: usize = 16;
        let all = &mut self.shelf().kept;
        all.push((scan, Arc::new(kept)));
        while all.len() > MAX_SOURCES || all.iter().map(|(_, kept)| kept.bytes).sum::<usize>() > most_bytes {
            all.remove(0);
        }
    }
}
