//! The folder of a store that a sink writes in: what is there already, and the objects on their way.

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
use super::{PART_BYTES, REQUESTS_AT_ONCE, failed, key, key_beside, open};
use crate::connect::network::RUNTIME;
use crate::connect::snapshot::unwritable;
use crate::connect::{CancelToken, SinkTransaction, StoreConnection};
use crate::diagnostics::{Error, Result, messages};

const MAX_PARTS: u64 = 10_000;
/// The server is silent for as long as a part takes to reach it, so a write gets this many times the timeout.
const UPLOAD_PATIENCE: u64 = 10;

/// What a sink changes in its folder.
#[derive(Default)]
pub struct Changes {
    /// Each file's name, and where it is now.
    pub files: Vec<(String, PathBuf)>,
    /// The names of objects that go when these come.
    pub removals: Vec<String>,
    /// Marks the objects, so that [`StoreFolder::were_written_by`] knows them again.
    pub writer_id: Option<String>,
}

fn mark_attribute() -> Attribute {
    Attribute::Metadata("flowmill".into())
}

/// A copy keeps its metadata, but under another key the mark no longer fits.
fn mark(writer_id: &str, key: &Key, bytes: u64) -> String {
    hex::encode(Sha256::digest(format!("{writer_id}\0{key}\0{bytes}")))
}

pub struct StoreFolder<'a> {
    store: Arc<dyn ObjectStore>,
    connection: &'a StoreConnection,
    watch: &'a CancelToken,
}

impl<'a> StoreFolder<'a> {
    /// The one that holds the file at a sink's address.
    pub fn of(connection: &'a StoreConnection, watch: &'a CancelToken) -> Result<Self> {
        Ok(Self { store: open(connection, connection.info.timeout_seconds)?, connection, watch })
    }

    fn key(&self, name: &str) -> Result<Key> {
        key(&key_beside(self.connection, name))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let folder = self.key("")?;
        let listing = self.watch.wait(async {
            Listing::of(&*self.store, &folder).await.map_err(|error| failed(self.connection, "list", &error))
        })?;
        Ok(listing.objects.iter().filter_map(|object| object.location.filename()).map(str::to_owned).collect())
    }

    /// Makes no file if there is no such object.
    pub fn download(&self, name: &str, to: &Path) -> Result<()> {
        let (key, unreadable) = (self.key(name)?, |error| failed(self.connection, "read", &error));
        self.watch.wait(async {
            let mut parts = match self.store.get(&key).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(()),
                object => object.map_err(unreadable)?.into_stream(),
            };
            let mut file = File::create(to).map_err(unwritable)?;
            while let Some(part) = parts.try_next().await.map_err(unreadable)? {
                file.write_all(&part).map_err(unwritable)?;
            }
            Ok(())
        })
    }

    /// For each object, whether it is still as that maker wrote it.
    pub fn were_written_by(&self, writer_id: &str, names: &[String]) -> Result<Vec<bool>> {
        let requests = futures::stream::iter(names).map(|name| async move {
            let key = self.key(name)?;
            let object = match self.store.get_opts(&key, GetOptions { head: true, ..GetOptions::default() }).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(false),
                object => object.map_err(|error| failed(self.connection, "read", &error))?,
            };
            let found = object.attributes.get(&mark_attribute());
            Ok(found.is_some_and(|found| found.as_ref() == mark(writer_id, &key, object.meta.size)))
        });
        self.watch.wait(requests.buffered(REQUESTS_AT_ONCE).try_collect())
    }
}

/// An object shows only when its parts are committed.
pub struct Uploads {
    store: Arc<dyn ObjectStore>,
    connection: StoreConnection,
    watch: CancelToken,
    open: Vec<Box<dyn MultipartUpload>>,
    removals: Vec<Key>,
}

impl Uploads {
    pub fn begin(connection: &StoreConnection, watch: &CancelToken) -> Result<Self> {
        let store = open(connection, connection.info.timeout_seconds * UPLOAD_PATIENCE)?;
        Ok(Self { store, connection: connection.clone(), watch: watch.clone(), open: vec![], removals: vec![] })
    }

    /// Uploads a sink's files, and notes the objects that the commit is to remove.
    pub fn add(&mut self, changes: Changes) -> Result<()> {
        let Changes { files, removals, writer_id } = changes;
        let connection = &self.connection;
        for name in removals {
            self.removals.push(key(&key_beside(connection, &name))?);
        }
        let refused = |error| failed(connection, "write", &error);
        self.watch.wait(async {
            for (name, path) in files {
                let (key, mut file) = (key(&key_beside(connection, &name))?, File::open(&path).map_err(unwritable)?);
                let size = file.metadata().map_err(unwritable)?.len();
                let mut options = PutMultipartOptions::default();
                if let Some(writer_id) = &writer_id {
                    options.attributes.insert(mark_attribute(), mark(writer_id, &key, size).into());
                }
                self.open.push(self.store.put_multipart_opts(&key, options).await.map_err(refused)?);
                let upload = self.open.last_mut().expect("it was just added");
                let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
                for _ in 0..size.div_ceil(part_bytes) {
                    let mut part = Vec::new();
                    Read::by_ref(&mut file).take(part_bytes).read_to_end(&mut part).map_err(unwritable)?;
                    upload.put_part(part.into()).await.map_err(refused)?;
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
            _ => error.reworded(|told| {
                format!("{told}. Of {}, {written} are in place", messages::counted(all as u64, "file"))
            }),
        };
        while let Some(upload) = self.open.last_mut() {
            let completed = RUNTIME.block_on(upload.complete());
            completed.map_err(|error| partly(failed(&self.connection, "write", &error), all - self.open.len()))?;
            self.open.pop();
        }
        let removals = futures::stream::iter(std::mem::take(&mut self.removals)).map(Ok).boxed();
        let removed = RUNTIME.block_on(async { self.store.delete_stream(removals).try_collect::<Vec<_>>().await });
        removed.map(drop).map_err(|error| partly(failed(&self.connection, "remove earlier files from", &error), all))
    }
}

impl Drop for Uploads {
    /// Parts that are left behind cost money.
    fn drop(&mut self) {
        let aborting = futures::future::join_all(self.open.iter_mut().map(|upload| upload.abort()));
        _ = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(5), aborting).await });
    }
}
