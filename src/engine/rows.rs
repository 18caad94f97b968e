//! Rows on their way through a flow, in order.
//!
//! Row-wise steps are not run one after another over the whole input. They are chained onto each chunk, and one thread
//! takes a chunk from its bytes to its finished output while it is in that core's cache. The results are handed on in
//! the order of the chunks, so the output is the same on any number of threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{SinkExt, StreamExt, TryStreamExt};

use super::Control;
use crate::error::{Error, Result};
use crate::formats::chunk::Batches;
use crate::value::arrays;

pub type Stream<T> = BoxStream<'static, Result<T>>;

/// A chunk that a flatten multiplies past this many batches gives the rest one at a time, which bounds memory.
const BATCHES_AHEAD: usize = 8;
const MOST_CHUNKS_AHEAD: usize = 32;

pub struct Rows {
    pub schema: SchemaRef,
    /// Work that has been described and not yet done.
    chunks: Stream<Batches>,
    threads: usize,
    control: Control,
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
    let started = items.map(move |item| {
        let work = work.clone();
        let task = tokio::spawn(async move { work(item?) });
        async { task.await.unwrap_or_else(|error| Err(Error::data(format!("a fault in Flowmill itself: {error}")))) }
    });
    started.buffered((threads * 2).min(MOST_CHUNKS_AHEAD)).boxed()
}

fn one(batch: Result<RecordBatch>) -> Batches {
    Box::new(std::iter::once(batch))
}

impl Rows {
    pub fn new(schema: SchemaRef, chunks: Stream<Batches>, threads: usize, control: &Control) -> Self {
        Self { schema, chunks, threads, control: control.clone() }
    }

    /// Hands all the rows, in order, to something that makes other rows of them.
    pub fn through(self, schema: SchemaRef, work: impl FnOnce(Stream<RecordBatch>) -> Stream<RecordBatch>) -> Self {
        let (threads, control) = (self.threads, self.control.clone());
        Self { schema, chunks: work(self.batches()).map_ok(|batch| one(Ok(batch))).boxed(), threads, control }
    }

    pub fn map(self, step: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static) -> Result<Self> {
        self.flat_map(move |batch| one(step(batch)))
    }

    /// The step is tried on no rows at once, to learn its columns, and must give a batch for that too.
    pub fn flat_map(self, step: impl Fn(RecordBatch) -> Batches + Send + Sync + 'static) -> Result<Self> {
        let schema =
            step(RecordBatch::new_empty(self.schema)).next().expect("a step gives a batch for no rows")?.schema();
        let step = Arc::new(step);
        let chunks = self.chunks.map_ok(move |batches| -> Batches {
            let step = step.clone();
            Box::new(batches.flat_map(move |batch| batch.map_or_else(|error| one(Err(error)), &*step)))
        });
        Ok(Self { schema, chunks: chunks.boxed(), ..self })
    }

    /// Counts the rows, and puts down to `node` the errors that no earlier node has claimed.
    pub fn accounted(self, node: String, count: Arc<AtomicU64>) -> Self {
        let node: Arc<str> = node.into();
        let chunks = self.chunks.map(move |batches| -> Result<Batches> {
            let (node, count) = (node.clone(), count.clone());
            Ok(Box::new(batches.map_err(|error| error.in_node(&node))?.map(move |batch| {
                let batch = batch.map_err(|error| error.in_node(&node))?;
                count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
                Ok(batch)
            })))
        });
        Self { chunks: chunks.boxed(), ..self }
    }

    /// Adds a column that counts the rows from 1.
    pub fn numbered(self, name: String) -> Result<Self> {
        let mut next = 1;
        let mut number = move |batch: RecordBatch| {
            let first = next;
            next += batch.num_rows() as i64;
            let mut columns = arrays::columns(&batch);
            columns.push((name.clone(), Arc::new(Int64Array::from_iter_values(first..next))));
            arrays::batch(columns, batch.num_rows())
        };
        let schema = number(RecordBatch::new_empty(self.schema.clone()))?.schema();
        Ok(self.through(schema, |batches| batches.map(move |batch| number(batch?)).boxed()))
    }

    /// Does the work, with `finish` as its last step.
    pub fn compute<T: Send + 'static>(
        self,
        finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Stream<T> {
        let control = self.control.clone();
        let finish = Arc::new(move |batch: Result<RecordBatch>| control.check().and_then(|()| finish(batch?)));
        let started = in_parallel(self.chunks, self.threads, move |batches| {
            self.control.check()?;
            let finish = finish.clone();
            let has_rows = |batch: &Result<RecordBatch>| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0);
            let mut results = batches.filter(has_rows).map(move |batch| finish(batch)).fuse();
            let ready: Vec<_> = results.by_ref().take(BATCHES_AHEAD).collect();
            Ok(stream::iter(ready.into_iter().chain(results)))
        });
        started.try_flatten().boxed()
    }

    pub fn batches(self) -> Stream<RecordBatch> {
        self.compute(Ok)
    }

    /// The same rows for several readers, computed once. The readers must be read side by side, or dropped.
    pub fn shared(self, readers: usize) -> Vec<Self> {
        if readers == 1 {
            return vec![self];
        }
        let (mut senders, copies): (Vec<_>, Vec<_>) = (0..readers)
            .map(|_| {
                let (sender, batches) = futures::channel::mpsc::channel::<Option<Result<RecordBatch>>>(2);
                // Only the closing `None` says that the rows are complete.
                let broken_off =
                    stream::once(async { Some(Err(Error::data("a fault in Flowmill itself: a branch broke off"))) });
                let batches = batches
                    .chain(broken_off)
                    .take_while(|batch| std::future::ready(batch.is_some()))
                    .filter_map(std::future::ready);
                (
                    sender,
                    Self::new(
                        self.schema.clone(),
                        batches.map_ok(|batch| one(Ok(batch))).boxed(),
                        self.threads,
                        &self.control,
                    ),
                )
            })
            .unzip();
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
        copies
    }
}
