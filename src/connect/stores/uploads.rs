//! The folder of a store that a sink writes to: what is already there, and the uploads in progress.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{Attribute, GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt, PutMultipartOptions};
use sha2::{Digest, Sha256};

use super::tree::Listing;
use super::{MAX_CONCURRENT_REQUESTS, PART_BYTES, key, key_beside, open, store_error};
use crate::connect::network::RUNTIME;
use crate::connect::snapshot::temp_file_error;
use crate::connect::{CancelToken, SinkTransaction, StoreConnection};
use crate::diagnostics::{Error, Result, messages};

const MAX_PARTS: u64 = 10_000;
/// The server is silent while a part is on its way to it, so a write gets this multiple of the timeout.
const UPLOAD_TIMEOUT_FACTOR: u64 = 10;

/// The changes that a sink makes in its folder.
#[derive(Default)]
pub struct ObjectChanges {
    /// The name and the local path of each file to upload.
    pub files: Vec<(String, PathBuf)>,
    /// The names of the objects to remove once the files are in place.
    pub removals: Vec<String>,
    /// Identifies the sink in the objects' metadata, so that [`StoreFolder::were_written_by`] recognises them later.
    pub writer_id: Option<String>,
}

fn mark_attribute() -> Attribute {
    Attribute::Metadata("flowmill".into())
}

/// Returns the metadata that marks an object. It includes the key, so that a copy, which keeps the metadata, does not
/// match.
fn mark(writer_id: &str, key: &Key, bytes: u64) -> String {
    hex::encode(Sha256::digest(format!("{writer_id}\0{key}\0{bytes}")))
}

/// A folder in a store, for inspecting what a sink will replace.
pub struct StoreFolder<'a> {
    store: Arc<dyn ObjectStore>,
    connection: &'a StoreConnection,
    cancel: &'a CancelToken,
}

impl<'a> StoreFolder<'a> {
    /// Opens the folder that holds the file at a sink's address.
    pub fn of(connection: &'a StoreConnection, cancel: &'a CancelToken) -> Result<Self> {
        Ok(Self { store: open(connection, connection.info.timeout_seconds)?, connection, cancel })
    }

    fn key(&self, name: &str) -> Result<Key> {
        key(&key_beside(self.connection, name))
    }

    /// Lists the names of the objects in the folder.
    pub fn names(&self) -> Result<Vec<String>> {
        let folder = self.key("")?;
        let listing = self.cancel.block_on(async {
            Listing::of(&*self.store, &folder).await.map_err(|error| store_error(self.connection, "list", &error))
        })?;
        Ok(listing.objects.iter().filter_map(|object| object.location.filename()).map(str::to_owned).collect())
    }

    /// Downloads an object. If there is no such object, it creates no file.
    pub fn download(&self, name: &str, to: &Path) -> Result<()> {
        let key = self.key(name)?;
        let read_error = |error| store_error(self.connection, "read", &error);
        self.cancel.block_on(async {
            let mut parts = match self.store.get(&key).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(()),
                object => object.map_err(read_error)?.into_stream(),
            };
            let mut file = File::create(to).map_err(temp_file_error)?;
            while let Some(part) = parts.try_next().await.map_err(read_error)? {
                file.write_all(&part).map_err(temp_file_error)?;
            }
            Ok(())
        })
    }

    /// Returns, for each object, whether it is still as that writer wrote it.
    pub fn were_written_by(&self, writer_id: &str, names: &[String]) -> Result<Vec<bool>> {
        let requests = futures::stream::iter(names).map(|name| async move {
            let key = self.key(name)?;
            let object = match self.store.get_opts(&key, GetOptions { head: true, ..GetOptions::default() }).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(false),
                object => object.map_err(|error| store_error(self.connection, "read", &error))?,
            };
            let found = object.attributes.get(&mark_attribute());
            Ok(found.is_some_and(|found| found.as_ref() == mark(writer_id, &key, object.meta.size)))
        });
        self.cancel.block_on(requests.buffered(MAX_CONCURRENT_REQUESTS).try_collect())
    }
}

/// The multipart uploads of a run. An object becomes visible only when its upload is completed.
pub struct Uploads {
    store: Arc<dyn ObjectStore>,
    connection: StoreConnection,
    cancel: CancelToken,
    open: Vec<Box<dyn MultipartUpload>>,
    removals: Vec<Key>,
}

impl Uploads {
    pub fn begin(connection: &StoreConnection, cancel: &CancelToken) -> Result<Self> {
        let store = open(connection, connection.info.timeout_seconds * UPLOAD_TIMEOUT_FACTOR)?;
        Ok(Self { store, connection: connection.clone(), cancel: cancel.clone(), open: vec![], removals: vec![] })
    }

    /// Uploads a sink's files, and notes the objects that the commit is to remove.
    pub fn add(&mut self, changes: ObjectChanges) -> Result<()> {
        let ObjectChanges { files, removals, writer_id } = changes;
        let connection = &self.connection;
        for name in removals {
            self.removals.push(key(&key_beside(connection, &name))?);
        }
        let write_error = |error| store_error(connection, "write", &error);
        self.cancel.block_on(async {
            for (name, path) in files {
                let key = key(&key_beside(connection, &name))?;
                let mut file = File::open(&path).map_err(temp_file_error)?;
                let size = file.metadata().map_err(temp_file_error)?.len();
                let mut options = PutMultipartOptions::default();
                if let Some(writer_id) = &writer_id {
                    options.attributes.insert(mark_attribute(), mark(writer_id, &key, size).into());
                }
                self.open.push(self.store.put_multipart_opts(&key, options).await.map_err(write_error)?);
                let upload = self.open.last_mut().expect("it was just added");
                let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
                for _ in 0..size.div_ceil(part_bytes) {
                    let mut part = Vec::new();
                    Read::by_ref(&mut file).take(part_bytes).read_to_end(&mut part).map_err(temp_file_error)?;
                    upload.put_part(part.into()).await.map_err(write_error)?;
                }
            }
            Ok(())
        })
    }
}

impl SinkTransaction for Uploads {
    fn commit(mut self: Box<Self>) -> Result<()> {
        let all = self.open.len();
        let partly = |error: Error, written: usize| match written {
            0 => error,
            _ => error.reworded(|message| {
                format!("{message}. Of {}, {written} are in place", messages::counted(all as u64, "file"))
            }),
        };
        while let Some(upload) = self.open.last_mut() {
            let completed = RUNTIME.block_on(upload.complete());
            completed.map_err(|error| partly(store_error(&self.connection, "write", &error), all - self.open.len()))?;
            self.open.pop();
        }
        let removals = futures::stream::iter(std::mem::take(&mut self.removals)).map(Ok).boxed();
        let removed = RUNTIME.block_on(async { self.store.delete_stream(removals).try_collect::<Vec<_>>().await });
        removed
            .map(drop)
            .map_err(|error| partly(store_error(&self.connection, "remove earlier files from", &error), all))
    }
}

impl Drop for Uploads {
    /// Aborts the open uploads, since parts that are left behind cost money.
    fn drop(&mut self) {
        let aborting = futures::future::join_all(self.open.iter_mut().map(|upload| upload.abort()));
        _ = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(5), aborting).await });
    }
}
