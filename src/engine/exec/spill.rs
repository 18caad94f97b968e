//! Stores batches for later: in memory up to a limit, and beyond it in an unnamed temporary file, as Arrow IPC.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::{StreamExt, stream};

use super::stream::Stream;
use crate::diagnostics::{Error, Result};
use crate::engine::lock;
use crate::value::arrays;

/// Room for the schema and the framing that IPC adds to a batch.
const IPC_OVERHEAD_BYTES: usize = 4 << 10;

/// Decides whether each batch stays in memory, and owns the file for those that do not.
pub struct SpillBuffer {
    memory_limit: usize,
    bytes_in_memory: Arc<AtomicUsize>,
    /// The file is created when the first batch spills.
    file: Option<Arc<Mutex<File>>>,
}

/// A handle to a stored batch.
pub struct SpilledBatch {
    /// The batch's size in memory.
    pub bytes: usize,
    storage: Storage,
}

enum Storage {
    Memory { batch: RecordBatch, bytes_in_memory: Arc<AtomicUsize> },
    Disk { file: Arc<Mutex<File>>, range: Range<u64> },
}

/// Copies a batch so that it no longer keeps alive the larger buffers that it points into.
pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = arrays::columns(batch);
    for (_, column) in &mut columns {
        *column = arrays::compact(column)?;
    }
    arrays::batch(columns, batch.num_rows())
}

/// Reads stored batches back, one at a time.
pub fn read_all(batches: Vec<SpilledBatch>) -> Stream<RecordBatch> {
    stream::iter(batches).map(SpilledBatch::read).boxed()
}

pub fn spill_error(error: io::Error) -> Error {
    Error::file("spill rows to", &std::env::temp_dir(), error)
}

impl SpillBuffer {
    pub fn new(memory_limit: usize) -> Self {
        Self { memory_limit, bytes_in_memory: Arc::default(), file: None }
    }

    pub fn store(&mut self, batch: RecordBatch) -> Result<SpilledBatch> {
        let batch = compact(&batch)?;
        let bytes = arrays::bytes(&batch);
        if self.bytes_in_memory.load(Ordering::Relaxed) + bytes <= self.memory_limit {
            self.bytes_in_memory.fetch_add(bytes, Ordering::Relaxed);
            let storage = Storage::Memory { batch, bytes_in_memory: self.bytes_in_memory.clone() };
            return Ok(SpilledBatch { bytes, storage });
        }
        let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + IPC_OVERHEAD_BYTES), batch.schema_ref())?;
        writer.write(&batch)?;
        let storage = self.append_to_file(&writer.into_inner()?).map_err(spill_error)?;
        Ok(SpilledBatch { bytes, storage })
    }

    fn append_to_file(&mut self, encoded: &[u8]) -> io::Result<Storage> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let mut locked = lock(file);
        let start = locked.seek(SeekFrom::End(0))?;
        locked.write_all(encoded)?;
        Ok(Storage::Disk { file: file.clone(), range: start..start + encoded.len() as u64 })
    }
}

impl SpilledBatch {
    /// Returns the batch, and gives its share of the memory limit back to the buffer.
    pub fn read(self) -> Result<RecordBatch> {
        if let Storage::Memory { bytes_in_memory, .. } = &self.storage {
            bytes_in_memory.fetch_sub(self.bytes, Ordering::Relaxed);
        }
        self.peek()
    }

    /// Returns the batch, which stays stored.
    pub fn peek(&self) -> Result<RecordBatch> {
        match &self.storage {
            Storage::Memory { batch, .. } => Ok(batch.clone()),
            Storage::Disk { file, range } => {
                let mut file = lock(file);
                file.seek(SeekFrom::Start(range.start)).map_err(spill_error)?;
                let encoded = Read::by_ref(&mut *file).take(range.end - range.start);
                let batch = StreamReader::try_new_buffered(encoded, None)?.next().transpose()?;
                batch.ok_or_else(|| spill_error(io::ErrorKind::UnexpectedEof.into()))
            }
        }
    }
}
