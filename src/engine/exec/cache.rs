//! Fills the lookup tables of cache nodes, which expressions read with `cache#lookup(key)`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use futures::TryStreamExt;

use super::operators::select;
use super::stream::BatchStream;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::formats::io::chunk::ORIGIN_COLUMN;
use crate::value::key_table::{HashedKeys, KeyIndexBuilder};

/// Gives `input` once each cache in `numbers` has been filled from its stream of keys and structs.
pub fn build_caches(
    input: BatchStream,
    numbers: &[usize],
    streams: Vec<BatchStream>,
    context: EvalContext,
    max_bytes: usize,
) -> Result<BatchStream> {
    let mut caches = Vec::new();
    for (number, stream) in numbers.iter().zip(streams) {
        let schema = stream.schema.clone();
        let names = schema.fields().iter().map(|field| field.name().as_str());
        caches.push((*number, select(stream, names.filter(|name| *name != ORIGIN_COLUMN))?));
    }
    Ok(input.deferred(None, async move |input| {
        for (number, stream) in caches {
            let all = collect_within(stream, max_bytes).await?;
            let (structs, keys): (&ArrayRef, _) = all.columns().split_last().expect("a cache has its rows");
            let keys = HashedKeys::new(keys, structs.len())?;
            let mut index = KeyIndexBuilder::like(&keys);
            index.push(&keys.into());
            _ = context.caches[number].set((Arc::clone(structs), index.finish()));
        }
        Ok(input)
    }))
}

/// All the rows of a cache node, as one batch.
async fn collect_within(stream: BatchStream, max_bytes: usize) -> Result<RecordBatch> {
    let schema = stream.schema.clone();
    let mut compacted = stream.compute(|batch| super::spill::compact(&batch));
    let mut batches = Vec::new();
    let mut bytes = 0;
    while let Some(batch) = compacted.try_next().await? {
        bytes += batch.get_array_memory_size();
        if bytes > max_bytes {
            return Err(Error::out_of_memory().prefixed("a cache holds all its rows, where a lookup node need not"));
        }
        batches.push(batch);
    }
    Ok(arrow::compute::concat_batches(&schema, &batches)?)
}
