//! Outputs are written in a hidden folder beside their place, and moved there once all of them are whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::formats::files::real_path;

const PREFIX: &str = ".flowmill-";
const LOCK: &str = "lock";

/// Dropping it removes everything in it.
pub struct Staging {
    /// Held while the run lives. The system lets go of it when the run is killed, which is how the next one can tell.
    _lock: File,
    folder: TempDir,
    /// Where each staged file belongs.
    pub targets: Vec<PathBuf>,
}

impl Staging {
    /// For files like `target`. Missing folders are not made until there is something to put in them.
    pub fn beside(target: &Path) -> io::Result<Self> {
        let target = real_path(target);
        let nearest = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
        clear_abandoned(nearest);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(nearest)?;
        let unlocked = folder.path().join("unlocked");
        let lock = File::create(&unlocked)?;
        // Where the file system has no locks, the folder is simply never taken for abandoned.
        if lock.try_lock().is_ok() {
            fs::rename(unlocked, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder, targets: vec![] })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn create(&mut self, target: &Path) -> io::Result<File> {
        let target = real_path(target);
        let file = File::create_new(self.staged(self.targets.len()))?;
        if let Ok(earlier) = target.metadata() {
            if !earlier.is_file() || earlier.permissions().readonly() {
                return Err(io::Error::other("it is read-only, or not an ordinary file"));
            }
            file.set_permissions(earlier.permissions())?;
        }
        self.targets.push(target);
        Ok(file)
    }

    fn staged(&self, place: usize) -> PathBuf {
        self.folder().join(place.to_string())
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

/// Moves every staged file into place. If one cannot be moved, those before it are put back as they were.
pub fn commit<'a>(stagings: impl Iterator<Item = &'a Staging>) -> Result<()> {
    let mut moved: Vec<(&Path, Option<PathBuf>)> = Vec::new();
    for (staged, target) in
        stagings.flat_map(|it| it.targets.iter().enumerate().map(move |(place, target)| (it.staged(place), target)))
    {
        let earlier = target.exists().then(|| staged.with_extension("earlier"));
        if let Some(earlier) = &earlier {
            // Not every file system can link, and the way back is not worth a copy.
            _ = fs::hard_link(target, earlier);
        }
        if let Err(error) =
            target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(&staged, target))
        {
            for (target, earlier) in moved {
                _ = earlier.map_or_else(|| fs::remove_file(target), |earlier| fs::rename(earlier, target));
            }
            return Err(Error::file("write", target, error));
        }
        moved.push((target, earlier));
    }
    Ok(())
}
