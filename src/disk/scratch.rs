//! Hidden folders for work in progress. If a run is killed, a later run removes the folders that it left.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PREFIX: &str = ".flowmill-";
const LOCK: &str = "lock";

/// The name of a commit's journal. A folder with this file holds the backups of that commit, so it is kept until the
/// commit has been recovered.
pub const JOURNAL: &str = "journal";

/// A temporary folder that only its owner can read. Dropping it removes everything in it.
pub struct Scratch {
    /// This lock is held while the run is alive. The system releases it when the run is killed, which is how the next
    /// run recognises an abandoned folder.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    /// Creates a scratch folder in `parent`, after removing the abandoned ones there.
    pub fn inside(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let mut builder = tempfile::Builder::new();
        // The mode is set on creation, since a later change would clear the setgid bit of a shared folder.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        let unlocked = folder.path().join("unlocked");
        let lock = File::create(&unlocked)?;
        // On a file system without locks, the folder is never treated as abandoned.
        if lock.try_lock().is_ok() {
            fs::rename(unlocked, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves the folder as a killed run would.
    pub fn abandon(self) {
        _ = self.folder.keep();
    }
}

pub fn is_scratch(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

/// Lists the scratch folders directly inside `folder`.
pub fn all_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| is_scratch(path))
}

/// Takes the lock of a scratch folder. Returns `None` while the run that owns it is alive.
pub fn lock_if_abandoned(scratch: &Path) -> Option<File> {
    File::open(scratch.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok())
}

/// Returns whether a live run holds the lock of a scratch folder.
pub fn is_in_use(scratch: &Path) -> bool {
    File::open(scratch.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

/// Removes the scratch folders of killed runs from `folder`, except those that still have a journal.
pub fn clear_abandoned(folder: &Path) {
    for scratch in all_in(folder) {
        if lock_if_abandoned(&scratch).is_some() && !scratch.join(JOURNAL).exists() {
            _ = fs::remove_dir_all(scratch);
        }
    }
}
