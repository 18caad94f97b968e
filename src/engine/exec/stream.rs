//! An ordered stream of Arrow batches, computed on all threads by morsel-driven parallelism.
//!
//! Row-wise operators are not run one after another over the whole input. They are fused onto each chunk, and one thread
//! takes a chunk from its bytes to its finished output while it is in that core's cache. The results are handed on in
//! the order of the chunks, so the output is the same on any number of threads.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::{Int64Array, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;
use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{SinkExt, StreamExt, TryStreamExt};

use super::spill::SpillBuffer;
use super::workers::TaskQueue;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::engine::Control;
use crate::formats::io::chunk::{Batches, MAX_CHUNK_GROWTH};
use crate::plan::Relation;
use crate::value::arrays;

pub type Stream<T> = BoxStream<'static, Result<T>>;

const MAX_CHUNKS_AHEAD: usize = 32;
/// The rows of a batch that an operator makes.
pub const BATCH_ROWS: usize = 8192;
/// An ordinal is a chunk's index, followed by this many bits for a row's index in the chunk.
const ROW_BITS: u32 = 36;

pub struct BatchStream {
    pub schema: SchemaRef,
    /// Each item is a lazy iterator, which does a chunk's work on the thread that drains it.
    chunks: Stream<Batches>,
    threads: usize,
    control: Control,
    /// How many bytes of rows a chunk may give before it has to wait for its turn.
    bytes_ahead: usize,
}

/// Does `work` on each item on the engine's threads, and gives the results in order.
pub fn in_parallel<A, B>(
    items: Stream<A>,
    threads: usize,
    work: impl Fn(A) -> Result<B> + Send + Sync + 'static,
) -> Stream<B>
where
    A: Send + 'static,
    B: Send + 'static,
{
    let work = Arc::new(work);
    let queue = TaskQueue::default();
    let started = items.map(move |item| {
        let work = work.clone();
        queue.spawn(move || work(item?))
    });
    started.buffered((threads * 3).min(MAX_CHUNKS_AHEAD)).boxed()
}

/// Starts a chunk on a worker, which hands over each result as soon as it is made, so that its memory is soon used again.
///
/// A chunk that a join or a flatten multiplies past `max_bytes` stops there. When its turn comes, its other batches are
/// made one at a time and finished on all threads.
fn start_chunk<T: Send + 'static>(
    queue: &TaskQueue,
    batches: Batches,
    max_bytes: usize,
    threads: usize,
    control: Control,
    finish: Arc<impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static>,
) -> Stream<T> {
    let mut batches = batches.fuse();
    let mut batches = std::iter::from_fn(move || control.check().and_then(|()| batches.next().transpose()).transpose())
        .filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
    let (sender, results) = mpsc::unbounded();
    let task = queue.spawn(move || {
        let mut bytes = 0;
        while bytes <= max_bytes {
            let Some(batch) = batches.next().transpose()? else { return Ok(stream::empty().boxed()) };
            bytes += batch.columns().iter().map(|column| arrays::value_bytes(column)).sum::<usize>();
            sender.unbounded_send(finish(batch)?).map_err(|_| Error::cancelled())?;
        }
        Ok(in_parallel(stream::iter(batches).boxed(), threads, move |batch| finish(batch)))
    });
    let rest = stream::once(task);
    results.map(Ok).chain(rest.try_flatten()).boxed()
}

fn one(batch: Result<RecordBatch>) -> Batches {
    Box::new(std::iter::once(batch))
}

/// The batches that `make` gives when the first is asked for.
pub fn lazily(make: impl FnOnce() -> Result<Batches> + Send + 'static) -> Batches {
    Box::new(std::iter::once_with(make).flat_map(|made| made.unwrap_or_else(|error| one(Err(error)))))
}

/// Slices a batch into batches of ordinary size. An empty batch gives one empty batch.
pub fn slices(batch: RecordBatch) -> Batches {
    let row_count = batch.num_rows();
    let starts = (0..row_count.max(1)).step_by(BATCH_ROWS);
    Box::new(starts.map(move |start| Ok(batch.slice(start, BATCH_ROWS.min(row_count - start)))))
}

impl BatchStream {
    pub fn new(schema: SchemaRef, chunks: Stream<Batches>, threads: usize, control: &Control) -> Self {
        Self { schema, chunks, threads, control: control.clone(), bytes_ahead: 0 }
    }

    /// Sets the chunk size, which follows the memory limit. Until then, a chunk works only one batch ahead.
    pub fn with_chunk_bytes(self, chunk_bytes: usize) -> Self {
        Self { bytes_ahead: chunk_bytes.saturating_mul(MAX_CHUNK_GROWTH), ..self }
    }

    pub fn of_batches(schema: SchemaRef, batches: Vec<RecordBatch>, threads: usize, control: &Control) -> Self {
        Self::new(schema, stream::iter(batches).map(|batch| Ok(one(Ok(batch)))).boxed(), threads, control)
    }

    /// Applies an operator that has to see the batches one after another, in order. This ends the fused pipeline.
    pub fn transform(self, schema: SchemaRef, work: impl FnOnce(Stream<RecordBatch>) -> Stream<RecordBatch>) -> Self {
        self.factory()(schema, work(self.batches()))
    }

    /// The stream that `make` gives when it is first read. It has the same columns unless `schema` says otherwise.
    pub fn deferred<F>(self, schema: Option<SchemaRef>, make: impl FnOnce(Self) -> F) -> Self
    where
        F: Future<Output = Result<Self>> + Send + 'static,
    {
        let schema = schema.unwrap_or_else(|| self.schema.clone());
        let threads = self.threads;
        let control = self.control.clone();
        let bytes_ahead = self.bytes_ahead;
        let chunks = stream::once(make(self)).map_ok(|made| made.chunks).try_flatten().boxed();
        Self { schema, chunks, threads, control, bytes_ahead }
    }

    /// A function that wraps finished batches in a stream with the same threads and cancellation as this one.
    pub fn factory(&self) -> impl Fn(SchemaRef, Stream<RecordBatch>) -> Self + Clone + use<> {
        let threads = self.threads;
        let control = self.control.clone();
        move |schema, batches| Self::new(schema, batches.map_ok(|batch| one(Ok(batch))).boxed(), threads, &control)
    }

    /// As [`Self::factory`], for chunks whose work is still to be done on the engine's threads.
    pub fn chunk_factory(&self) -> impl Fn(SchemaRef, Vec<Batches>) -> Self + Clone + use<> {
        let threads = self.threads;
        let control = self.control.clone();
        let bytes_ahead = self.bytes_ahead;
        move |schema, chunks| Self {
            bytes_ahead,
            ..Self::new(schema, stream::iter(chunks).map(Ok).boxed(), threads, &control)
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub fn chain(self, next: Self) -> Self {
        Self { chunks: self.chunks.chain(next.chunks).boxed(), ..self }
    }

    pub fn map(self, operator: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static) -> Result<Self> {
        self.flat_map(move |batch| one(operator(batch)))
    }

    /// Fuses an operator onto each chunk. It is called at once on an empty batch, to learn its schema.
    pub fn flat_map(self, operator: impl Fn(RecordBatch) -> Batches + Send + Sync + 'static) -> Result<Self> {
        let schema = operator(RecordBatch::new_empty(self.schema))
            .next()
            .expect("an operator gives a batch for no rows")?
            .schema();
        let operator = Arc::new(operator);
        let chunks = self.chunks.map_ok(move |batches| -> Batches {
            let operator = operator.clone();
            Box::new(batches.flat_map(move |batch| batch.map_or_else(|error| one(Err(error)), &*operator)))
        });
        Ok(Self { schema, chunks: chunks.boxed(), ..self })
    }

    /// Adds each batch's rows to `count`.
    pub fn counted(self, count: Arc<AtomicU64>) -> Self {
        let chunks = self.chunks.map_ok(move |batches| -> Batches {
            let count = count.clone();
            Box::new(batches.inspect(move |batch| {
                if let Ok(batch) = batch {
                    count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
                }
            }))
        });
        Self { chunks: chunks.boxed(), ..self }
    }

    /// Calls `finish` once every chunk has been read to its end. If the reader stops early, it is not called.
    pub fn after_last_chunk<F: FnOnce() + Send + 'static>(self, finish: F) -> Self {
        // Each chunk holds a reference until its end, as does the stream. The last to let go gets the function.
        let own = Arc::new(Mutex::new(finish));
        let release = |reference: Arc<Mutex<F>>| {
            lazily(move || {
                if let Some(Ok(finish)) = Arc::into_inner(reference).map(Mutex::into_inner) {
                    finish();
                }
                Ok(Box::new(std::iter::empty()))
            })
        };
        let chunks = stream::unfold(Some((self.chunks, own)), move |state| async move {
            let (mut chunks, own) = state?;
            match chunks.next().await {
                Some(chunk) => {
                    let end = release(own.clone());
                    Some((chunk.map(|batches| Box::new(batches.chain(end)) as Batches), Some((chunks, own))))
                }
                None => Some((Ok(release(own)), None)),
            }
        });
        Self { chunks: chunks.boxed(), ..self }
    }

    /// Attributes to a relation's node the errors that name no node yet, with the relation's fixes.
    pub fn of_relation(self, relation: &Relation) -> Self {
        let node = relation.node.clone();
        let fixes = relation.fixes.clone();
        let attribute = Arc::new(move |error: Error| {
            let is_own_stop = error.node.is_none() && error.kind == ErrorKind::Flow;
            if is_own_stop { error.with_fixes(fixes.clone()).in_node(&node) } else { error.in_node(&node) }
        });
        let chunks = self.chunks.map(move |batches| -> Result<Batches> {
            let batches = batches.map_err(&*attribute)?;
            let attribute = attribute.clone();
            Ok(Box::new(batches.map(move |batch| batch.map_err(&*attribute))))
        });
        Self { chunks: chunks.boxed(), ..self }
    }

    /// The first `count` rows. The input is dropped once they have come.
    pub fn limit(self, count: usize) -> Self {
        let schema = self.schema.clone();
        self.transform(schema, |batches| {
            let limited = stream::try_unfold((batches, count), async |(mut batches, left)| {
                if left == 0 {
                    return Ok(None);
                }
                let Some(batch) = batches.try_next().await? else { return Ok(None) };
                let taken = batch.num_rows().min(left);
                Ok(Some((batch.slice(0, taken), (batches, left - taken))))
            });
            limited.boxed()
        })
    }

    /// The rows with these indexes, which are in order. The input is dropped after the last of them.
    pub fn picked(self, indexes: Arc<[u32]>) -> Self {
        let schema = self.schema.clone();
        let mut start = 0;
        let row_count = indexes.last().map_or(0, |last| *last as usize + 1);
        let mut pick = move |batch: RecordBatch| {
            let [first, end] =
                [start, start + batch.num_rows()].map(|row| indexes.partition_point(|it| (*it as usize) < row));
            let wanted: UInt32Array = indexes[first..end].iter().map(|index| index - start as u32).collect();
            start += batch.num_rows();
            let columns = arrays::columns(&batch).into_iter().map(|(name, it)| Ok((name, arrays::take(&it, &wanted)?)));
            arrays::batch(columns.collect::<Result<_>>()?, wanted.len())
        };
        self.limit(row_count).transform(schema, |batches| batches.map(move |batch| pick(batch?)).boxed())
    }

    /// Adds a column that counts the rows from 1.
    pub fn numbered(self, name: String) -> Result<Self> {
        let mut next = 1;
        let mut number = move |batch: RecordBatch| {
            let first = next;
            next += batch.num_rows() as i64;
            arrays::with_columns(&batch, [(name.clone(), Arc::new(Int64Array::from_iter_values(first..next)) as _)])
        };
        let schema = number(RecordBatch::new_empty(self.schema.clone()))?.schema();
        Ok(self.transform(schema, |batches| batches.map(move |batch| number(batch?)).boxed()))
    }

    /// Runs the fused operators and then `finish` on the engine's threads, and gives the results in order.
    pub fn compute<T: Send + 'static>(
        self,
        finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Stream<T> {
        let Self { chunks, threads, control, bytes_ahead, .. } = self;
        let finish = Arc::new(finish);
        let queue = TaskQueue::default();
        let start = move |batches| start_chunk(&queue, batches, bytes_ahead, threads, control.clone(), finish.clone());
        // Each chunk holds its results until its turn, so there are few to spare.
        let ahead = (threads * 2).min(MAX_CHUNKS_AHEAD);
        chunks.map_ok(start).map(std::future::ready).buffered(ahead).try_flatten().boxed()
    }

    /// Runs the fused operators and then `consume` on the engine's threads, in no order. `consume` also gets the ordinal of
    /// the batch's first row. Ordinals rise in the order of the rows, with gaps between chunks.
    pub async fn for_each(
        self,
        consume: impl Fn(RecordBatch, i64) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let chunks = self.chunks.enumerate().map(|(index, batches)| Ok((index, batches?))).boxed();
        let done = in_parallel(chunks, self.threads, move |(index, batches): (usize, Batches)| {
            let mut ordinal = (index as i64) << ROW_BITS;
            for batch in batches {
                self.control.check()?;
                let batch = batch?;
                let row_count = batch.num_rows() as i64;
                if row_count > 0 {
                    consume(batch, ordinal)?;
                }
                ordinal += row_count;
            }
            Ok(())
        });
        done.try_collect().await
    }

    pub fn batches(self) -> Stream<RecordBatch> {
        self.compute(Ok)
    }

    /// The same rows for several readers, computed once. The readers must be read side by side, or dropped.
    pub fn shared(self, readers: usize) -> Vec<Self> {
        if readers == 1 {
            return vec![self];
        }
        let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..readers).map(|_| mpsc::channel(2)).unzip();
        let streams =
            receivers.into_iter().map(|batches| self.factory()(self.schema.clone(), until_closed(batches))).collect();
        let mut batches = self.batches();
        tokio::spawn(async move {
            while !senders.is_empty() {
                let batch = batches.next().await;
                for sender in &mut senders {
                    _ = sender.send(batch.clone()).await;
                }
                senders.retain(|sender| !sender.is_closed() && matches!(batch, Some(Ok(_))));
            }
        });
        streams
    }

    /// The same rows, read as fast as they come. Those not yet asked for wait in memory, and past a share of it on disk.
    pub fn read_ahead(self, memory: usize) -> Self {
        let (sender, waiting) = mpsc::unbounded();
        let schema = self.schema.clone();
        let mut buffer = SpillBuffer::new(memory / 16);
        self.transform(schema, |mut batches| {
            tokio::spawn(async move {
                loop {
                    let stored = batches.next().await.map(|batch| buffer.store(batch?));
                    let is_last = !matches!(stored, Some(Ok(_)));
                    if sender.unbounded_send(stored).is_err() || is_last {
                        break;
                    }
                }
            });
            until_closed(waiting).map(|stored| stored?.read()).boxed()
        })
    }
}

/// The items that another task sends, up to its closing `None`. A task that ends without one has panicked, and that
/// must not pass for the end of the rows.
fn until_closed<T: Send + 'static>(sent: impl futures::Stream<Item = Option<Result<T>>> + Send + 'static) -> Stream<T> {
    let unclosed = stream::once(async { Some(Err(Error::internal("a branch stopped early"))) });
    sent.chain(unclosed).take_while(|item| std::future::ready(item.is_some())).filter_map(std::future::ready).boxed()
}
