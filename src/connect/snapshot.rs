//! The local copy of a source that lives elsewhere.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostics::stats::NodeStats;
use crate::diagnostics::{Error, Result};
use crate::disk::scratch::Scratch;
use crate::formats::Format;
use crate::formats::io::files::{Download, InputFile};
use crate::value::Type;

pub struct Snapshot {
    folder: Arc<Scratch>,
    pub files: Vec<Arc<InputFile>>,
    /// What the other side says that they are. Otherwise their names tell.
    pub format: Option<Format>,
    /// Whether the address could also have meant more files than these.
    pub is_folder_or_pattern: bool,
    /// The files of a store that were passed over.
    pub stats: NodeStats,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// A table's columns, with the types that it states.
    pub columns: Vec<(String, Option<Type>)>,
    /// What an API admits to be missing, where the flow accepts that.
    pub notes: Vec<String>,
}

/// Keeps the folder for as long as a file in it is in use.
struct Complete(#[expect(dead_code, reason = "it is only held")] Arc<Scratch>);

impl Download for Complete {
    fn ensure(&self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn unwritable(error: io::Error) -> Error {
    Error::file("keep a copy in", &std::env::temp_dir(), error)
}

impl Snapshot {
    pub(super) fn new() -> Result<Self> {
        let folder = Arc::new(Scratch::inside(&std::env::temp_dir()).map_err(unwritable)?);
        Ok(Self {
            folder,
            files: vec![],
            format: None,
            is_folder_or_pattern: false,
            stats: NodeStats::default(),
            encoding: None,
            columns: vec![],
            notes: vec![],
        })
    }

    pub(super) fn folder(&self) -> Arc<Scratch> {
        self.folder.clone()
    }

    pub(super) fn next_path(&self, name: &str) -> PathBuf {
        self.path_at(self.files.len(), name)
    }

    /// Where a file goes. Of a name from elsewhere it takes only the extensions that tell the format.
    pub(super) fn path_at(&self, index: usize, name: &str) -> PathBuf {
        let (extension, compression) = crate::formats::extension(name.as_ref());
        let extension = if Format::of_path(name.as_ref()).is_some() { extension.as_str() } else { "data" };
        let packing = compression.map_or("", |_| if name.to_lowercase().ends_with(".gz") { ".gz" } else { ".zst" });
        self.folder.path().join(format!("{index}.{extension}{packing}"))
    }

    /// Takes in a file that has been written whole.
    pub(super) fn add(&mut self, path: PathBuf, shown: String) -> Result<()> {
        let bytes = path.metadata().map_err(unwritable)?.len();
        self.files.push(Arc::new(InputFile::remote(path, shown, bytes, Arc::new(Complete(self.folder.clone())))));
        Ok(())
    }
}
