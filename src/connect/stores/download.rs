//! Downloads an object on demand, while it is being read.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::PART_BYTES;
use crate::connect::StoreConnection;
use crate::connect::network::{self, RUNTIME};
use crate::disk::scratch::Scratch;
use crate::formats::io::files::Download;

/// An object that is downloaded one part at a time, only as far as its readers get.
pub struct ObjectDownload {
    store: Arc<dyn ObjectStore>,
    connection: Arc<StoreConnection>,
    object: ObjectMeta,
    path: PathBuf,
    /// The number of bytes in the file, or `None` before the file has been created.
    downloaded: Mutex<Option<u64>>,
    _folder: Arc<Scratch>,
}

impl ObjectDownload {
    /// Prepares a download to `path`, which must be in `folder`.
    pub fn new(
        store: Arc<dyn ObjectStore>,
        connection: Arc<StoreConnection>,
        object: ObjectMeta,
        path: &Path,
        folder: Arc<Scratch>,
    ) -> Self {
        Self { store, connection, object, path: path.to_owned(), downloaded: Mutex::new(None), _folder: folder }
    }

    /// Downloads a part of the object. It fails if the object is no longer the one that was listed.
    fn get_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let options =
            GetOptions { range: Some(range.into()), if_match: self.object.e_tag.clone(), ..GetOptions::default() };
        let store = self.store.clone();
        let key = self.object.location.clone();
        // A reader may be on a thread of another runtime, where `block_on` would panic.
        let (sender, receiver) = mpsc::channel();
        RUNTIME.spawn(async move {
            let part = async { store.get_opts(&key, options).await?.bytes().await };
            _ = sender.send(part.await);
        });
        receiver.recv().map_err(io::Error::other)?.map_err(|error| match error {
            object_store::Error::Precondition { .. } => io::Error::other("it changed while it was being read"),
            other => io::Error::other(self.connection.info.without_secrets(&network::root_cause(&other))),
        })
    }
}

impl Download for ObjectDownload {
    fn ensure(&self, bytes: u64) -> io::Result<()> {
        let mut downloaded = self.downloaded.lock().unwrap_or_else(PoisonError::into_inner);
        while downloaded.is_none_or(|downloaded| downloaded < bytes.min(self.object.size)) {
            let start = downloaded.unwrap_or(0);
            let end = (start + PART_BYTES).min(self.object.size);
            let mut file = File::options().create(true).append(true).open(&self.path)?;
            if start < end {
                let part = self.get_range(start..end)?;
                // An earlier write may have failed halfway.
                file.set_len(start)?;
                file.write_all(&part)?;
            }
            *downloaded = Some(end);
        }
        Ok(())
    }
}
