//! Sends a request for each row, and adds the replies as columns. The replies are kept on disk, so that neither an edit
//! nor a second pass over the rows sends a request again.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch, StringViewArray};
use arrow::buffer::OffsetBuffer;
use futures::{StreamExt, TryStreamExt, stream};

use super::stream::BatchStream;
use crate::connect::{Caller, CancelToken, Endpoint, Reply, RowValues};
use crate::diagnostics::{Error, Result, messages};
use crate::engine::lock;
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::plan::{Call, Fingerprint};
use crate::value::arrays;

/// A reader that needs only the first rows has no more requests sent than this many beyond them.
const ROWS_AT_ONCE: usize = 256;

/// An endpoint and the replies that it has given.
pub struct Replies {
    pub caller: Caller,
    store: Mutex<Store>,
    /// Two passes over the same rows take turns, so that the second finds the first one's replies.
    turn: Mutex<()>,
}

struct Store {
    file: File,
    /// The start and the length of each reply in the file.
    places: HashMap<Fingerprint, (u64, usize)>,
}

fn storage_error(error: impl std::fmt::Display) -> Error {
    Error::file("keep the replies in", &std::env::temp_dir(), error)
}

impl Store {
    fn add(&mut self, key: Fingerprint, reply: &Reply) -> io::Result<()> {
        let json = serde_json::to_vec(reply)?;
        let start = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&json)?;
        self.places.insert(key, (start, json.len()));
        Ok(())
    }

    fn get(&mut self, key: &Fingerprint) -> io::Result<Option<Reply>> {
        let Some(&(start, length)) = self.places.get(key) else { return Ok(None) };
        let mut json = vec![0; length];
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_exact(&mut json)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }
}

impl Replies {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let store = Store { file: tempfile::tempfile().map_err(storage_error)?, places: HashMap::new() };
        Ok(Self { caller: Caller::new(endpoint)?, store: Mutex::new(store), turn: Mutex::default() })
    }

    /// The reply for each row. The rows follow `rows_before` others.
    fn of(&self, rows: &[RowValues], rows_before: usize, stops: bool, cancel: &CancelToken) -> Result<Vec<Reply>> {
        let _turn = lock(&self.turn);
        let is_read_only = self.caller.endpoint.is_read_only;
        let key = |(index, row)| Fingerprint::of((row, (!is_read_only).then_some(rows_before + index)), &[]);
        let keys: Vec<Fingerprint> = rows.iter().enumerate().map(key).collect();
        let mut replies = self.stored(&keys)?;
        // After a failure that stops the run, nothing more is sent.
        if !stops || replies.iter().flatten().all(|reply| reply.error.is_none()) {
            let mut seen = HashSet::new();
            let unsent: Vec<usize> =
                (0..rows.len()).filter(|row| replies[*row].is_none() && seen.insert(keys[*row])).collect();
            self.caller.call(&unsent.iter().map(|row| &rows[*row]).collect::<Vec<_>>(), cancel, |index, reply| {
                lock(&self.store).add(keys[unsent[index]], &reply).map_err(storage_error)?;
                Ok(!stops || reply.error.is_none())
            })?;
            replies = self.stored(&keys)?;
        }
        let mut failures =
            replies.iter().enumerate().filter_map(|(row, reply)| Some((row, reply.as_ref()?.error.as_ref()?)));
        if stops && let Some((row, reason)) = failures.next() {
            let error = Error::io(format!("the request for row {} failed: {reason}", rows_before + row + 1));
            let others = messages::counted(lock(&self.store).places.len() as u64 - 1, "other request");
            return Err(error
                .with_optional_hint((!is_read_only).then(|| format!("{others} went out, which no failure undoes"))));
        }
        Ok(replies.into_iter().flatten().collect())
    }

    fn stored(&self, keys: &[Fingerprint]) -> Result<Vec<Option<Reply>>> {
        let mut store = lock(&self.store);
        keys.iter().map(|key| store.get(key)).collect::<io::Result<_>>().map_err(storage_error)
    }
}

fn with_replies(batch: &RecordBatch, call: &Call, replies: &[Reply]) -> Result<RecordBatch> {
    let texts = |text: fn(&Reply) -> Option<&str>| Arc::new(replies.iter().map(text).collect::<StringViewArray>()) as _;
    let statuses: ArrayRef = Arc::new(replies.iter().map(|reply| reply.status.map(i32::from)).collect::<Int32Array>());
    let headers = arrays::maps(
        OffsetBuffer::from_lengths(replies.iter().map(|reply| reply.headers.len())),
        Arc::new(StringViewArray::from_iter_values(replies.iter().flat_map(|reply| reply.headers.keys()))),
        Arc::new(StringViewArray::from_iter_values(replies.iter().flat_map(|reply| reply.headers.values()))),
        None,
    )?;
    let columns = [statuses, texts(|reply| reply.body.as_deref()), texts(|reply| reply.error.as_deref()), headers];
    arrays::with_columns(batch, call.columns.iter().cloned().zip(columns).collect::<Vec<_>>())
}

pub fn call(input: BatchStream, call: &Call, replies: Arc<Replies>, context: EvalContext) -> Result<BatchStream> {
    let compiler = ExprCompiler::new(input.schema.clone(), context);
    let values = call.values.iter().map(|value| compiler.compile(value)).collect::<Result<Vec<_>>>()?;
    let schema = with_replies(&RecordBatch::new_empty(input.schema.clone()), call, &[])?.schema();
    let cancel = input.control().token();
    let call = call.clone();
    let send = Arc::new(move |batch: RecordBatch, rows_before: usize| {
        let columns = values.iter().map(|value| value.evaluate(&batch)).collect::<Result<Vec<_>>>()?;
        let text = |column: &ArrayRef, row| column.is_valid(row).then(|| column.as_string_view().value(row).to_owned());
        let rows: Vec<RowValues> =
            (0..batch.num_rows()).map(|row| columns.iter().map(|column| text(column, row)).collect()).collect();
        with_replies(&batch, &call, &replies.of(&rows, rows_before, call.stops_at_failure, &cancel)?)
    });
    let parts = |batch: RecordBatch| {
        let starts = (0..batch.num_rows()).step_by(ROWS_AT_ONCE);
        stream::iter(
            starts.map(move |start| Ok::<_, Error>(batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start)))),
        )
    };
    Ok(input.transform(schema, |batches| {
        // It ends at its first error, so that a reader that works ahead sends no more.
        let start = (batches.map_ok(parts).try_flatten().boxed(), 0);
        let sent = stream::try_unfold(start, move |(mut parts, rows_before)| {
            let send = send.clone();
            async move {
                let Some(part): Option<RecordBatch> = parts.try_next().await? else { return Ok(None) };
                let rows_after = rows_before + part.num_rows();
                let batch =
                    tokio::task::spawn_blocking(move || send(part, rows_before)).await.map_err(Error::internal)??;
                Ok(Some((batch, (parts, rows_after))))
            }
        });
        sent.boxed()
    }))
}
