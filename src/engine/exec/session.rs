//! Hands rows to DataFusion, for the steps that need all of them at once. It spills to disk past the memory limit.
//!
//! Each row carries its number, so that order survives whatever DataFusion does with it.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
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
use crate::value::arrays;

pub const ORDINAL: &str = "ordinal";

/// Columns go to DataFusion under these names, so that no name of the user's can confuse it.
pub fn slot(place: usize) -> String {
    format!("c{place}")
}

/// A stable sort by the columns at these places.
pub fn sort(session: SessionContext, rows: BatchStream, keys: &[(usize, SortOptions)]) -> Result<BatchStream> {
    let schema = rows.schema.clone();
    let rows = rows.map(|batch| {
        let columns =
            batch.columns().iter().enumerate().map(|(place, column)| Ok((slot(place), arrays::compact(column)?)));
        arrays::batch(columns.collect::<Result<_>>()?, batch.num_rows())
    })?;
    let order = keys.iter().map(|(place, options)| ident(slot(*place)).sort(!options.descending, options.nulls_first));
    let order = order.chain([ident(ORDINAL).sort(true, true)]).collect();
    in_datafusion(session, rows.numbered(ORDINAL.into())?, |frame| frame.sort(order))?.map(move |batch| {
        let own: Vec<ArrayRef> = batch.columns()[..schema.fields().len()].into();
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            own,
            &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        )?)
    })
}

pub fn in_datafusion(
    session: SessionContext,
    rows: BatchStream,
    query: impl FnOnce(DataFrame) -> datafusion::error::Result<DataFrame>,
) -> Result<BatchStream> {
    let input = Arc::new(Input { schema: rows.schema.clone(), batches: Mutex::default() });
    let frame =
        query(session.read_table(Arc::new(StreamingTable::try_new(input.schema.clone(), vec![input.clone()])?))?)?;
    Ok(rows.through(frame.schema().inner().clone(), |batches| {
        *input.batches.lock().unwrap_or_else(PoisonError::into_inner) = Some(batches);
        stream::once(frame.execute_stream()).try_flatten().map_err(Error::from).boxed()
    }))
}

/// Our rows as a table that can be read once.
struct Input {
    schema: SchemaRef,
    batches: Mutex<Option<Stream<RecordBatch>>>,
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches =
            self.batches.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a query reads its input once");
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.map_err(Into::into)))
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Input")
    }
}
