//! The local copy of a remote source.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostics::stats::NodeStats;
use crate::diagnostics::{Error, Result};
use crate::disk::scratch::Scratch;
use crate::formats::io::files::{Download, InputFile};
use crate::formats::{Compression, Format};
use crate::value::Type;

/// The files that a connector fetched, in a scratch folder, and what the remote side says about them.
pub struct Snapshot {
    folder: Arc<Scratch>,
    pub files: Vec<Arc<InputFile>>,
    /// The format that the remote side states. Without one, it is detected from the files' names.
    pub format: Option<Format>,
    /// The address could also have matched more files than these.
    pub is_folder_or_pattern: bool,
    /// The notes about the files of an object store that were skipped.
    pub stats: NodeStats,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// A table's columns, with their declared types.
    pub columns: Vec<(String, Option<Type>)>,
    /// The warnings about rows that an API reports as missing, if the flow accepts that.
    pub notes: Vec<String>,
}

/// The download of a file that is already complete. It keeps the folder alive while the file is in use.
struct Complete(#[expect(dead_code, reason = "it is only held")] Arc<Scratch>);

impl Download for Complete {
    fn ensure(&self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

/// Converts the failure to write or read a temporary file.
pub(super) fn temp_file_error(error: io::Error) -> Error {
    Error::file("keep a copy in", &std::env::temp_dir(), error)
}

impl Snapshot {
    pub(super) fn new() -> Result<Self> {
        let folder = Arc::new(Scratch::inside(&std::env::temp_dir()).map_err(temp_file_error)?);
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

    /// Returns the path for the file that is added next.
    pub(super) fn next_path(&self, name: &str) -> PathBuf {
        self.path_at(self.files.len(), name)
    }

    /// Returns the path for a file. Of the remote name, which is not trusted, it takes only the extensions that
    /// identify the format and the compression.
    pub(super) fn path_at(&self, index: usize, name: &str) -> PathBuf {
        let (extension, compression) = crate::formats::extension(name.as_ref());
        let extension = if Format::of_path(name.as_ref()).is_some() { extension.as_str() } else { "data" };
        let suffix = match compression {
            Some(Compression::Gzip) => ".gz",
            Some(Compression::Zstd) => ".zst",
            None => "",
        };
        self.folder.path().join(format!("{index}.{extension}{suffix}"))
    }

    /// Adds a file that has been written completely.
    pub(super) fn add(&mut self, path: PathBuf, display_name: String) -> Result<()> {
        let bytes = path.metadata().map_err(temp_file_error)?.len();
        self.files.push(Arc::new(InputFile::remote(
            path,
            display_name,
            bytes,
            Arc::new(Complete(self.folder.clone())),
        )));
        Ok(())
    }
}
