//! Where a source's rows come from: its sample, rows kept from before, or its files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::{StreamExt, stream};

use super::verify::Verifying;
use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::engine::exec::Purpose;
use crate::engine::exec::stream::BatchStream;
use crate::engine::{Control, Engine, ScanMode};
use crate::formats::io::chunk::{Batches, Chunk, DecodeOptions};
use crate::formats::{ByteCounter, Chunks};
use crate::plan::{Operator, Scan};
use crate::value::Projection;

/// One source's part in one execution.
pub struct Scanning<'a> {
    pub scan: &'a Scan,
    pub need: &'a Projection,
    /// The step that gets the rows, if there is only one.
    pub only_reader: Option<&'a Operator>,
    pub purpose: Purpose,
    pub mode: ScanMode,
    pub stats: StatsCollector,
    /// Of the source's rows, in which a document that comes in pieces is one.
    pub count: Arc<AtomicU64>,
}

impl Scanning<'_> {
    /// The array that the rows can be cut along, since all that happens to them is that it is unrolled.
    fn unrolled(&self) -> &[String] {
        match self.only_reader {
            Some(Operator::Unnest(unroll)) if unroll.paths.len() == 1 && unroll.position.is_none() => &unroll.paths[0],
            _ => &[],
        }
    }

    fn fingerprint(&self) -> u64 {
        let mut fingerprint = DefaultHasher::new();
        format!("{:?}", self.scan).hash(&mut fingerprint);
        fingerprint.finish()
    }
}

impl Engine {
    pub fn scan(&self, job: Scanning, byte_counter: &ByteCounter, control: &Control) -> Result<BatchStream> {
        let (Scan { source, survey, file_column, rejected_column, .. }, mut layout) =
            (job.scan, job.scan.layout.clone());
        layout.prune(job.need);
        let keeps_origins = job.purpose == Purpose::Origins;
        let reading = Arc::new(DecodeOptions {
            schema: layout,
            file_column: file_column.clone(),
            rejected_column: rejected_column.clone(),
            keeps_origins,
            stats: job.stats.clone(),
        });
        let (schema, count) = (reading.empty_batch()?.schema(), job.count.clone());
        let rows = |schema, batches: Box<dyn Iterator<Item = Result<Batches>> + Send>| {
            BatchStream::new(schema, stream::iter(batches).boxed(), self.options.threads, control)
        };
        if let Some(problem) = job.scan.unbound.clone() {
            return Ok(rows(schema, Box::new(std::iter::once(Err(problem)))));
        }
        let decode = move |chunk: Chunk| -> Batches {
            let count = (!chunk.continues).then(|| count.clone());
            let counted =
                move |rows: usize| count.iter().for_each(|count| _ = count.fetch_add(rows as u64, Ordering::Relaxed));
            Box::new(
                chunk
                    .batches(reading.clone())
                    .inspect(move |batch| counted(batch.as_ref().map_or(0, |batch| batch.num_rows()))),
            )
        };
        let decoded = |chunks: Chunks| {
            let decode = decode.clone();
            rows(schema.clone(), Box::new(chunks.map(move |chunk| chunk.map(&decode))))
        };

        let sampled_along = &survey.of.options.pieces;
        let suits_sample =
            sampled_along.is_empty() || !job.unrolled().is_empty() && sampled_along.starts_with(job.unrolled());
        if suits_sample && (job.mode == ScanMode::Sample || survey.sample_is_everything) {
            byte_counter.add(source.bytes());
            return Ok(decoded(Box::new(survey.sample.clone().into_iter().map(Ok))));
        }
        let may_be_kept = self.options.keeps_rows && survey.is_whole && !keeps_origins;
        if let Some(kept) =
            may_be_kept.then(|| self.kept.find(job.fingerprint())).flatten().filter(|kept| !kept.batches.is_empty())
        {
            byte_counter.add(source.bytes());
            job.stats.update(|stats| stats.clone_from(&kept.stats));
            let batches = kept
                .batches
                .clone()
                .into_iter()
                .inspect(move |batch| _ = job.count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed));
            return Ok(rows(
                kept.batches[0].schema(),
                Box::new(batches.map(|batch| Ok(Box::new(std::iter::once(Ok(batch))) as Batches))),
            ));
        }

        let pieces = source.in_pieces(job.unrolled(), self.options.chunk_bytes);
        let chunks =
            pieces.as_ref().unwrap_or(source).chunks(self.options.chunk_bytes, job.stats.clone(), byte_counter.clone());
        if !survey.is_whole {
            let verifying = Verifying::new(survey.clone(), chunks);
            control.add_reading(verifying.clone());
            return Ok(rows(schema, Box::new(verifying.batches(decode))));
        }
        let is_everything = pieces.is_none()
            && job.scan.layout.columns().names().all(|name| matches!(job.need.field(name), Some(Projection::All)));
        Ok(if may_be_kept && is_everything {
            self.kept.keeping(job.fingerprint(), decoded(chunks), job.stats, self.memory() / 2)
        } else {
            decoded(chunks)
        })
    }
}
