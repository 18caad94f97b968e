//! Runs work on the engine's threads: as tasks, or by fork-join where an operator shares its rows by reference.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;

use arrow::datatypes::SchemaRef;
use futures::channel::oneshot;

use super::stream::{BatchStream, Stream};
use crate::diagnostics::{Error, Result};
use crate::engine::{Control, STACK_BYTES, lock};
use crate::formats::io::chunk::Batches;

#[derive(Clone)]
pub struct Workers {
    threads: usize,
    control: Control,
}

impl Workers {
    pub fn of(stream: &BatchStream) -> Self {
        Self { threads: stream.threads(), control: stream.control().clone() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn at_most(&self, threads: usize) -> Self {
        Self { threads: threads.clamp(1, self.threads), control: self.control.clone() }
    }

    /// Fails if the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        self.control.check()
    }

    pub fn stream(&self, schema: SchemaRef, chunks: Stream<Batches>) -> BatchStream {
        BatchStream::new(schema, chunks, self.threads, &self.control)
    }

    /// Does `work` on each item, on this thread and on scoped ones. It gives the results in order, or the first error.
    pub fn map<A: Send, B: Send>(
        &self,
        items: impl IntoIterator<Item = A>,
        work: impl Fn(A) -> Result<B> + Sync,
    ) -> Result<Vec<B>> {
        let items: Vec<A> = items.into_iter().collect();
        let mut results: Vec<Option<Result<B>>> = items.iter().map(|_| None).collect();
        let threads = self.threads.min(items.len());
        let queue = Mutex::new(items.into_iter().zip(&mut results));
        on_threads(threads, &|| {
            loop {
                let Some((item, slot)) = lock(&queue).next() else { break };
                if slot.insert(self.check().and_then(|()| work(item))).is_err() {
                    lock(&queue).by_ref().for_each(drop);
                }
            }
        });
        drop(queue);
        results.into_iter().flatten().collect()
    }
}

fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        for _ in 1..threads {
            // If a thread cannot be started, the others do its share.
            _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        }
        work();
    });
}

/// Starts tasks on the engine's threads in the order in which they were given. The runtime alone deals them out in
/// handfuls, so that one thread would start a late chunk while an earlier one waits behind another's.
#[derive(Default)]
pub struct TaskQueue(Arc<Mutex<VecDeque<Task>>>);

type Task = Box<dyn FnOnce() + Send>;

impl TaskQueue {
    pub fn spawn<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> Result<T> + Send + 'static,
    {
        let (sender, result) = oneshot::channel();
        let tasks = self.0.clone();
        lock(&tasks).push_back(Box::new(move || _ = sender.send(work())));
        tokio::spawn(async move {
            let oldest = lock(&tasks).pop_front().expect("each task was queued");
            oldest();
        });
        async { result.await.unwrap_or_else(|_| Err(Error::internal("a thread stopped early"))) }
    }
}

/// Does long work on one of the engine's threads, so that the streams which are polled beside this one go on.
pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::spawn(async move { work() }).await.unwrap_or_else(|error| Err(Error::internal(error)))
}

/// Cuts a slice into parts of these lengths.
pub fn split_by_lengths<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("the parts fit in the slice")).collect()
}
