//! Runs a stream through a DataFusion query. Sorts and aggregates use it, because it spills past the memory limit.
//!
//! Each row carries its row number, so that the order can be restored whatever DataFusion does with it.

use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{DataFrame, SessionContext, ident};
use futures::{StreamExt, TryStreamExt, stream};

use super::stream::{BatchStream, Stream};
use crate::diagnostics::{Error, Result};
use crate::engine::lock;
use crate::value::arrays;

/// The name of the column that holds each row's number.
pub(super) const ORDINAL: &str = "ordinal";

/// The name under which DataFusion sees the column at `index`. The user's own names could confuse it.
pub(super) fn column_alias(index: usize) -> String {
    format!("c{index}")
}

/// A stable external sort by the columns at the given indices.
pub fn sort(session: SessionContext, input: BatchStream, keys: &[(usize, SortOptions)]) -> Result<BatchStream> {
    sort_first(session, input, keys, None)
}

/// As [`sort`]. With a `limit` it is a top-k, which holds and gives only that many rows.
pub fn sort_first(
    session: SessionContext,
    input: BatchStream,
    keys: &[(usize, SortOptions)],
    limit: Option<usize>,
) -> Result<BatchStream> {
    let schema = input.schema.clone();
    let aliased = input.map(|batch| {
        let mut columns = Vec::new();
        for (index, column) in batch.columns().iter().enumerate() {
            columns.push((column_alias(index), arrays::compact(column)?));
        }
        arrays::batch(columns, batch.num_rows())
    })?;
    let mut order = Vec::new();
    for (index, options) in keys {
        order.push(ident(column_alias(*index)).sort(!options.descending, options.nulls_first));
    }
    order.push(ident(ORDINAL).sort(true, true));
    let sorted = run_query(session, aliased.numbered(ORDINAL.into())?, |frame| {
        let sorted = frame.sort(order)?;
        if limit.is_some() { sorted.limit(0, limit) } else { Ok(sorted) }
    })?;
    sorted.map(move |batch| {
        let columns = batch.columns()[..schema.fields().len()].to_vec();
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    })
}

/// Gives `query` a table of the rows of `input`, and streams its result.
pub(super) fn run_query(
    session: SessionContext,
    input: BatchStream,
    query: impl FnOnce(DataFrame) -> datafusion::error::Result<DataFrame>,
) -> Result<BatchStream> {
    let partition = Arc::new(InputPartition { schema: input.schema.clone(), batches: Mutex::default() });
    let table = StreamingTable::try_new(input.schema.clone(), vec![partition.clone()])?;
    let frame = query(session.read_table(Arc::new(table))?)?;
    Ok(input.transform(frame.schema().inner().clone(), |batches| {
        *lock(&partition.batches) = Some(batches);
        stream::once(frame.execute_stream()).try_flatten().map_err(Error::from).boxed()
    }))
}

/// A stream of ours as the only partition of a DataFusion table. It can be read once.
struct InputPartition {
    schema: SchemaRef,
    batches: Mutex<Option<Stream<RecordBatch>>>,
}

impl PartitionStream for InputPartition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = lock(&self.batches).take();
        let batches = batches.expect("a query reads its input once");
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.map_err(Into::into)))
    }
}

impl std::fmt::Debug for InputPartition {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("InputPartition")
    }
}
