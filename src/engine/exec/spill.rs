//! Keeps batches for later: in memory up to a limit, and past it in a file without a name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::diagnostics::{Error, Result};
use crate::value::arrays;

pub struct SpillBuffer {
    limit: usize,
    in_memory: Arc<AtomicUsize>,
    file: Option<Arc<Mutex<File>>>,
}

pub struct SpilledBatch {
    pub bytes: usize,
    place: Place,
}

enum Place {
    Memory(RecordBatch, Arc<AtomicUsize>),
    Disk(Arc<Mutex<File>>, Range<u64>),
}

pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = arrays::columns(batch).into_iter().map(|(name, column)| Ok((name, arrays::compact(&column)?)));
    arrays::batch(columns.collect::<Result<_>>()?, batch.num_rows())
}

fn failed(error: io::Error) -> Error {
    Error::file("put rows aside in", &std::env::temp_dir(), error)
}

impl SpillBuffer {
    pub fn new(limit: usize) -> Self {
        Self { limit, in_memory: Arc::default(), file: None }
    }

    pub fn hold(&mut self, batch: RecordBatch) -> Result<SpilledBatch> {
        let batch = compact(&batch)?;
        let bytes =
            batch.columns().iter().map(|column| column.to_data().get_slice_memory_size()).sum::<Result<usize, _>>()?;
        if self.in_memory.load(Ordering::Relaxed) + bytes <= self.limit {
            self.in_memory.fetch_add(bytes, Ordering::Relaxed);
            return Ok(SpilledBatch { bytes, place: Place::Memory(batch, self.in_memory.clone()) });
        }
        let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + (4 << 10)), batch.schema_ref())?;
        writer.write(&batch)?;
        let encoded = writer.into_inner()?;
        let shared = match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))).clone(),
        };
        let append =
            |file: &mut File| file.seek(SeekFrom::End(0)).and_then(|start| file.write_all(&encoded).map(|()| start));
        let start = append(&mut shared.lock().unwrap_or_else(PoisonError::into_inner)).map_err(failed)?;
        Ok(SpilledBatch { bytes, place: Place::Disk(shared, start..start + encoded.len() as u64) })
    }
}

impl SpilledBatch {
    pub fn release(self) -> Result<RecordBatch> {
        match self.place {
            Place::Memory(batch, in_memory) => {
                in_memory.fetch_sub(self.bytes, Ordering::Relaxed);
                Ok(batch)
            }
            Place::Disk(file, span) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(span.start)).map_err(failed)?;
                let mut batches =
                    StreamReader::try_new_buffered(Read::by_ref(&mut *file).take(span.end - span.start), None)?;
                Ok(batches.next().ok_or_else(|| failed(io::ErrorKind::UnexpectedEof.into()))??)
            }
        }
    }
}
