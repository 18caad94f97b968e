//! Hidden folders for work under way, which a later run clears away if this one is killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".flowmill-";
const LOCK: &str = "lock";

/// Only its owner can look inside. Dropping it removes everything in it.
pub struct Scratch {
    /// Held while the run lives. The system lets go of it when the run is killed, which is how the next one can tell.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn inside(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // Some file systems have no permissions to set.
        #[cfg(unix)]
        fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).ok();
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
}

pub fn clear_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
