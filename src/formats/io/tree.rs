//! Folders and files, on disk or in an object store. Knows nothing of which ones a source reads.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::files::InputFile;
use crate::diagnostics::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    File,
    Folder,
}

/// A file system to list files in.
pub trait Tree {
    /// Returns what is at a path, or `None` if nothing is.
    fn kind(&self, path: &Path) -> Result<Option<EntryKind>>;

    /// Returns whether there is a folder at a path. It is also false where the user has no permission to look.
    fn has_folder(&self, path: &Path) -> Result<bool>;

    /// Lists the direct children of these folders, which a store can ask for all at once. A missing folder is empty.
    fn entries(&self, folders: &[PathBuf]) -> Result<Vec<(PathBuf, EntryKind)>>;

    /// Describes a file that `kind` or `entries` has found.
    fn file(&self, path: &Path) -> Result<InputFile>;

    /// Returns the path as messages give it.
    fn display_name(&self, path: &Path) -> String;
}

/// The local file system.
pub struct Disk<'a> {
    /// The paths inside this folder are shown relative to it.
    pub flow_folder: &'a Path,
}

impl Disk<'_> {
    pub fn kind_of(path: &Path) -> Option<EntryKind> {
        path.metadata().ok().map(|metadata| if metadata.is_dir() { EntryKind::Folder } else { EntryKind::File })
    }
}

impl Tree for Disk<'_> {
    fn kind(&self, path: &Path) -> Result<Option<EntryKind>> {
        Ok(Self::kind_of(path))
    }

    fn has_folder(&self, path: &Path) -> Result<bool> {
        Ok(path.is_dir())
    }

    fn entries(&self, folders: &[PathBuf]) -> Result<Vec<(PathBuf, EntryKind)>> {
        let mut entries = Vec::new();
        for folder in folders {
            let unreadable = |error| Error::file("read", self.display_name(folder).as_ref(), error);
            let listing = match Path::new(".").join(folder).read_dir() {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
                listing => listing.map_err(unreadable)?,
            };
            for entry in listing {
                let entry = entry.map_err(unreadable)?;
                let path = folder.join(entry.file_name());
                let file_type = entry.file_type().map_err(unreadable)?;
                let is_folder = file_type.is_dir() || file_type.is_symlink() && path.is_dir();
                entries.push((path, if is_folder { EntryKind::Folder } else { EntryKind::File }));
            }
        }
        Ok(entries)
    }

    fn file(&self, path: &Path) -> Result<InputFile> {
        InputFile::new(path.to_owned(), self.flow_folder)
    }

    fn display_name(&self, path: &Path) -> String {
        path.strip_prefix(self.flow_folder).unwrap_or(path).display().to_string()
    }
}
