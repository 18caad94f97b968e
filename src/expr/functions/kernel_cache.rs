//! What a call keeps from one batch to the next, such as its compiled regular expression.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::KernelCall;
use super::kernel::Row;
use crate::diagnostics::Result;

/// A column of patterns may have any number of them, so the cache is emptied when it has this many.
const MAX_PATTERNS: usize = 256;

type PerThread = HashMap<(ThreadId, TypeId), Box<dyn Any + Send>>;

#[derive(Default)]
pub struct KernelCache {
    /// Each thread has its own patterns, since threads that share a regular expression contend for its working memory.
    per_thread: Mutex<PerThread>,
    shared: OnceLock<Result<Box<dyn Any + Send + Sync>>>,
}

impl KernelCache {
    /// What `build` makes of a constant argument. It is called once for all threads.
    pub(super) fn shared<T: Any + Send + Sync>(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        let built = self.shared.get_or_init(|| Ok(Box::new(build()?))).as_ref().map_err(Clone::clone)?;
        Ok(built.downcast_ref().expect("a kernel shares values of one type"))
    }

    fn per_thread(&self) -> MutexGuard<'_, PerThread> {
        self.per_thread.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Compiled<T> = IndexMap<Vec<String>, T>;

/// The compiled forms of some text arguments, on loan from the call's cache.
pub(super) struct Patterns<'a, T: Send + 'static> {
    cache: &'a KernelCache,
    compiled: Compiled<T>,
    /// The index in `compiled` of the previous row's pattern.
    last: Option<usize>,
    args: Range<usize>,
    is_constant: bool,
    compile: fn(Row) -> Result<T>,
}

impl<'a, T: Send + 'static> Patterns<'a, T> {
    /// `compile` may read only the arguments in `args`, which may be optional.
    pub fn new(call: &KernelCall<'a>, args: Range<usize>, compile: fn(Row) -> Result<T>) -> Self {
        let args = args.start..args.end.min(call.args.len());
        let is_constant = args.clone().all(|arg| call.args[arg].len() == 1);
        let kept = call.cache.per_thread().remove(&Self::key()).and_then(|kept| kept.downcast().ok());
        let compiled = kept.map_or_else(Compiled::new, |kept| *kept);
        Self { cache: call.cache, compiled, last: None, args, is_constant, compile }
    }

    fn key() -> (ThreadId, TypeId) {
        (thread::current().id(), TypeId::of::<T>())
    }

    #[inline]
    pub fn get(&mut self, row: Row) -> Result<&T> {
        let index = match self.last {
            Some(last) if self.is_constant => last,
            _ => self.find(row)?,
        };
        Ok(&self.compiled[index])
    }

    fn find(&mut self, row: Row) -> Result<usize> {
        let texts = || self.args.clone().map(|arg| row.text(arg));
        if let Some(last) = self.last
            && self.compiled.get_index(last).is_some_and(|(key, _)| key.iter().eq(texts()))
        {
            return Ok(last);
        }
        let key: Vec<String> = texts().map(str::to_owned).collect();
        let index = match self.compiled.get_index_of(&key) {
            Some(index) => index,
            None => {
                if self.compiled.len() == MAX_PATTERNS {
                    self.compiled.clear();
                }
                self.compiled.insert_full(key, (self.compile)(row)?).0
            }
        };
        Ok(*self.last.insert(index))
    }
}

impl<T: Send + 'static> Drop for Patterns<'_, T> {
    fn drop(&mut self) {
        self.cache.per_thread().insert(Self::key(), Box::new(std::mem::take(&mut self.compiled)));
    }
}
