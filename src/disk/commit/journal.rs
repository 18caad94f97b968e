//! What a commit is about to do in one folder, written down so that it can be undone after a kill or a power cut.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::diagnostics::{Error, Result};
use crate::disk::scratch::{self, JOURNAL};

const VERSION: u32 = 1;

/// In the first staging folder of a commit. With it the commit stands, and without it the commit is undone.
const COMMITTED: &str = "committed";

/// Tells one content of a file from another. A move does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    bytes: u64,
    nanoseconds: i128,
}

impl FileStamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        let since_1970 = metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Ok(Self { bytes: metadata.len(), nanoseconds: since_1970.as_nanos() as i128 })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// The staging folders of the whole commit.
    folders: Vec<PathBuf>,
    /// Each has the index of its staged file.
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    /// In the folder that holds the staging folder.
    pub name: PathBuf,
    /// `None` for a file that is removed.
    pub new: Option<FileStamp>,
    pub replaces: bool,
}

/// Where a step keeps the file that it replaces or removes.
pub fn earlier(staging: &Path, index: usize) -> PathBuf {
    staging.join(format!("{index}.earlier"))
}

/// Has a folder's names written to the disk, where the system can do that.
pub fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

impl Journal {
    pub fn new(folders: Vec<PathBuf>, steps: Vec<Step>) -> Self {
        Self { version: VERSION, folders, steps }
    }

    pub fn save(&self, staging: &Path) -> io::Result<()> {
        let unfinished = staging.join("unfinished");
        let mut file = File::create(&unfinished)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_all()?;
        fs::rename(unfinished, staging.join(JOURNAL))?;
        sync_folder(staging);
        Ok(())
    }

    fn load(staging: &Path) -> io::Result<Self> {
        let journal: Self = serde_json::from_slice(&fs::read(staging.join(JOURNAL))?)?;
        if journal.version != VERSION {
            return Err(io::Error::other("its journal is from a newer Flowmill"));
        }
        // A folder may come from anywhere, so its journal must not reach out of it.
        if journal.steps.iter().any(|step| step.name.file_name() != Some(step.name.as_os_str())) {
            return Err(io::Error::other("its journal names a file in another folder"));
        }
        Ok(journal)
    }

    /// The commit's staging folders, where this one is now at `staging`. Those of a project that has been moved or copied
    /// went with it.
    fn folders_from(&self, staging: &Path) -> Vec<PathBuf> {
        let Some(own) = self.folders.iter().find(|folder| folder.file_name() == staging.file_name()) else {
            return vec![staging.to_owned()];
        };
        let moved = |folder: &PathBuf| {
            let (below, now) = own
                .ancestors()
                .zip(staging.ancestors())
                .find_map(|(was, now)| Some((folder.strip_prefix(was).ok()?, now)))?;
            Some(if folder == own { staging.to_owned() } else { now.join(below) }).filter(|moved| moved.exists())
        };
        self.folders.iter().map(|folder| moved(folder).unwrap_or_else(|| folder.clone())).collect()
    }

    /// May be cut short and done again. A file that has been changed since it was moved is left as it is.
    pub fn undo(&self, staging: &Path) -> io::Result<()> {
        let destination = staging.parent().unwrap_or(staging);
        for (index, step) in self.steps.iter().enumerate() {
            let (target, earlier) = (destination.join(&step.name), earlier(staging, index));
            let now = FileStamp::of(&target).ok();
            let was_moved = now.is_some() && now == step.new;
            if (was_moved || now.is_none()) && earlier.exists() {
                fs::rename(earlier, target)?;
            } else if was_moved && !step.replaces {
                fs::remove_file(target)?;
            }
        }
        sync_folder(destination);
        Ok(())
    }
}

pub fn set_committed(first_staging: &Path, is_committed: bool) -> io::Result<()> {
    let marker = first_staging.join(COMMITTED);
    if is_committed {
        File::create(marker)?;
    } else if marker.exists() {
        fs::remove_file(marker)?;
    }
    sync_folder(first_staging);
    Ok(())
}

/// Ends a commit that stands or has been undone. The first folder's journal goes last, since its marker decides for all.
pub fn close(stagings: &[PathBuf]) -> io::Result<()> {
    for staging in stagings.iter().rev().filter(|staging| staging.join(JOURNAL).exists()) {
        fs::remove_file(staging.join(JOURNAL))?;
        sync_folder(staging);
    }
    Ok(())
}

/// What became of a commit that was cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recovery {
    Finished,
    Undone,
}

/// Whether a living run is moving files into `folder`.
pub fn is_in_progress(folder: &Path) -> bool {
    scratch::all_in(folder).any(|staging| staging.join(JOURNAL).exists() && scratch::is_in_use(&staging))
}

/// Settles each commit that a killed run left in `folder`, in all the folders that it wrote to.
pub fn recover(folder: &Path) -> Result<Vec<Recovery>> {
    let mut recoveries = Vec::new();
    for staging in scratch::all_in(folder).filter(|staging| staging.join(JOURNAL).exists()) {
        let recovery = settle(&staging).map_err(|error| Error::file("undo the interrupted run in", &staging, error))?;
        recoveries.extend(recovery);
    }
    scratch::clear_abandoned(folder);
    Ok(recoveries)
}

/// `None` where the commit's run is alive, or another is settling it.
fn settle(staging: &Path) -> io::Result<Option<Recovery>> {
    let Some(own_lock) = scratch::lock_if_abandoned(staging) else { return Ok(None) };
    let mut folders = Journal::load(staging)?.folders_from(staging);
    let is_committed = folders.first().is_some_and(|first| first.join(COMMITTED).exists());
    folders.retain(|folder| scratch::is_scratch(folder) && folder.join(JOURNAL).exists());
    let other_locks: Option<Vec<File>> =
        folders.iter().filter(|folder| *folder != staging).map(|folder| scratch::lock_if_abandoned(folder)).collect();
    if other_locks.is_none() {
        return Ok(None);
    }
    if !is_committed {
        for folder in &folders {
            Journal::load(folder)?.undo(folder)?;
        }
    }
    close(&folders)?;
    drop((own_lock, other_locks));
    for folder in folders.iter().filter_map(|folder| folder.parent()) {
        scratch::clear_abandoned(folder);
    }
    Ok(Some(if is_committed { Recovery::Finished } else { Recovery::Undone }))
}
