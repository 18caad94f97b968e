//! Hidden folders for work under way, which a later run clears away if this one is killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PREFIX: &str = ".flowmill-";
const LOCK: &str = "lock";

/// A folder with this file in it holds the way back of a commit, and stays until that is settled.
pub const JOURNAL: &str = "journal";

/// Only its owner can look inside. Dropping it removes everything in it.
pub struct Scratch {
    /// Held while the run lives. The system lets go of it when the run is killed, which is how the next one can tell.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn inside(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let mut builder = tempfile::Builder::new();
        // Set as it is made, since a later change would clear the bit that hands a shared folder's group on.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        let unlocked = folder.path().join("unlocked");
        let lock = File::create(&unlocked)?;
        // Where the file system has no locks, the folder is simply never taken for abandoned.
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

pub fn all_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| is_scratch(path))
}

/// `None` while its run lives.
pub fn lock_if_abandoned(scratch: &Path) -> Option<File> {
    File::open(scratch.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok())
}

pub fn is_in_use(scratch: &Path) -> bool {
    File::open(scratch.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

pub fn clear_abandoned(folder: &Path) {
    for scratch in all_in(folder) {
        if lock_if_abandoned(&scratch).is_some() && !scratch.join(JOURNAL).exists() {
            _ = fs::remove_dir_all(scratch);
        }
    }
}
