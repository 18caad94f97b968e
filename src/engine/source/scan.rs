//! Reads a source's rows, from its sample or from its files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::{StreamExt, stream};

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::engine::exec::Query;
use crate::engine::exec::stream::BatchStream;
use crate::engine::{Control, Engine, ScanMode};
use crate::formats::io::chunk::{Batches, Chunk, DecodeOptions};
use crate::formats::{ByteCounter, Chunks, Source};
use crate::nodes::BoundScan;
use crate::value::Projection;

/// One scan, with what the optimizer's passes have found for it.
pub struct ScanRequest<'a> {
    pub scan: BoundScan<'a>,
    pub projection: &'a Projection,
    /// Only so many records are needed.
    pub limit: Option<usize>,
    /// Large documents may come in pieces along this path, or along any if it is empty.
    pub split_path: Option<&'a [String]>,
    pub stats: StatsCollector,
    /// Counts the rows. A document that comes in pieces is one row.
    pub count: Arc<AtomicU64>,
    pub byte_counter: &'a ByteCounter,
}

impl ScanRequest<'_> {
    /// Whether the rows may be cut as the sample is: not at all, or along the array that is unnested.
    fn accepts_cut_of_sample(&self) -> bool {
        let cut = self.scan.inferred.source.split_path();
        cut.is_empty() || self.split_path.is_some_and(|path| cut.starts_with(path))
    }
}

impl Engine {
    pub fn scan(&self, request: ScanRequest, query: &Query, control: &Control) -> Result<BatchStream> {
        let scan = request.scan;
        let mut schema = scan.schema.clone();
        schema.prune(request.projection);
        let options = Arc::new(DecodeOptions {
            schema,
            file_column: scan.file_column.clone(),
            rejected_column: scan.rejected_column.clone(),
            keeps_origins: query.keeps_origins,
            stats: request.stats.clone(),
        });
        let arrow_schema = options.empty_batch()?.schema();
        let count = request.count.clone();
        let decode = move |chunk| decode(chunk, &options, &count);

        let batches = if let Some(problem) = &scan.problem {
            stream::iter([Err(problem.clone())]).boxed()
        } else if let Some(sample) = sample_for(&request, query.mode) {
            request.byte_counter.add(scan.source.bytes());
            stream::iter(sample).map(move |chunk| Ok(decode(chunk))).boxed()
        } else {
            let source = self.source_to_read(&request);
            let chunks = self.read_chunks(&source, request.stats.clone(), request.byte_counter.clone());
            match query.verifiers {
                Some(verifiers) if !scan.inferred.is_complete => {
                    stream::iter(verifiers.verify(scan, chunks, decode)).boxed()
                }
                _ => stream::iter(chunks).map(move |chunk| chunk.map(&decode)).boxed(),
            }
        };
        Ok(BatchStream::new(arrow_schema, batches, self.options.threads, control))
    }

    /// The source, split and limited as the request allows.
    fn source_to_read(&self, request: &ScanRequest) -> Source {
        let scan = request.scan;
        let mut source = match request.split_path {
            None => Source::clone(scan.source),
            Some(_) if request.accepts_cut_of_sample() && !scan.inferred.source.split_path().is_empty() => {
                Source::clone(&scan.inferred.source)
            }
            Some(path) => {
                scan.source.split_along(path, self.options.chunk_bytes).unwrap_or_else(|| Source::clone(scan.source))
            }
        };
        source.limit = [source.limit, request.limit].into_iter().flatten().min();
        source
    }

    /// Opens a source. Every read of one goes through here, and so is counted.
    pub(super) fn read_chunks(&self, source: &Source, stats: StatsCollector, byte_counter: ByteCounter) -> Chunks {
        let source_bytes = self.counters.source_bytes.clone();
        let chunks = source.chunks(self.options.chunk_bytes, stats, byte_counter);
        Box::new(chunks.inspect(move |chunk| {
            if let Ok(chunk) = chunk {
                source_bytes.fetch_add(chunk.size as u64, Ordering::Relaxed);
            }
        }))
    }
}

/// The sample's chunks, if they can stand in for the files.
fn sample_for(request: &ScanRequest, mode: ScanMode) -> Option<Vec<Chunk>> {
    let inferred = request.scan.inferred;
    if request.accepts_cut_of_sample() && (mode == ScanMode::Sample || inferred.sample_is_everything) {
        return Some(inferred.sample.clone());
    }
    // A sample of a large document is its first piece. A second piece would look like a second row.
    let first_pieces = inferred.sample.iter().filter(|chunk| !chunk.continues);
    (mode == ScanMode::Sample).then(|| first_pieces.cloned().collect())
}

fn decode(chunk: Chunk, options: &Arc<DecodeOptions>, count: &Arc<AtomicU64>) -> Batches {
    if chunk.continues {
        return chunk.batches(options.clone());
    }
    let count = count.clone();
    Box::new(chunk.batches(options.clone()).inspect(move |batch| {
        if let Ok(batch) = batch {
            count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        }
    }))
}
