//! Copies an object while it is being read.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::PART_BYTES;
use crate::connect::StoreConnection;
use crate::connect::network::{self, RUNTIME};
use crate::disk::scratch::Scratch;
use crate::formats::io::files::Download;

/// An object that is copied a part at a time, as far as its readers get.
pub struct ObjectDownload {
    store: Arc<dyn ObjectStore>,
    connection: Arc<StoreConnection>,
    object: ObjectMeta,
    path: PathBuf,
    /// How many bytes are in the file, once there is one.
    arrived: Mutex<Option<u64>>,
    _folder: Arc<Scratch>,
}

impl ObjectDownload {
    /// `path` lies in `folder`.
    pub fn new(
        store: Arc<dyn ObjectStore>,
        connection: Arc<StoreConnection>,
        object: ObjectMeta,
        path: &Path,
        folder: Arc<Scratch>,
    ) -> Self {
        Self { store, connection, object, path: path.to_owned(), arrived: Mutex::new(None), _folder: folder }
    }
}

impl Download for ObjectDownload {
    fn ensure(&self, wanted: u64) -> io::Result<()> {
        let mut arrived = self.arrived.lock().unwrap_or_else(PoisonError::into_inner);
        while arrived.is_none_or(|bytes| bytes < wanted.min(self.object.size)) {
            let (start, mut file) = (arrived.unwrap_or(0), File::options().create(true).append(true).open(&self.path)?);
            let range = start..(start + PART_BYTES).min(self.object.size);
            if !range.is_empty() {
                let options = GetOptions {
                    range: Some(range.clone().into()),
                    if_match: self.object.e_tag.clone(),
                    ..GetOptions::default()
                };
                let (store, key, (sender, answer)) =
                    (self.store.clone(), self.object.location.clone(), mpsc::channel());
                RUNTIME.spawn(async move {
                    sender.send(async { store.get_opts(&key, options).await?.bytes().await }.await).is_ok()
                });
                let part = answer.recv().map_err(io::Error::other)?.map_err(|error| match error {
                    object_store::Error::Precondition { .. } => io::Error::other("it changed while it was being read"),
                    other => io::Error::other(self.connection.info.without_secrets(&network::cause(&other))),
                })?;
                file.set_len(start)?;
                file.write_all(&part)?;
            }
            *arrived = Some(range.end);
        }
        Ok(())
    }
}
