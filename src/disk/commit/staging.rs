//! Files that are written aside until all of them are whole.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::FileStamp;
use crate::diagnostics::{Error, Result};
use crate::disk::paths::{name_of, real_path};
use crate::disk::scratch::Scratch;

/// Files for one folder. Dropping it removes them.
pub struct Staging {
    pub scratch: Scratch,
    /// `None` where the files go to another machine, so that their targets are only names.
    pub destination: Option<PathBuf>,
    /// Where each staged file belongs.
    pub targets: Vec<PathBuf>,
    /// Files of the same folder that go when these come.
    pub removals: Vec<PathBuf>,
}

impl Staging {
    /// For files in the folder of `target`, which has to exist.
    pub fn beside(target: &Path) -> io::Result<Self> {
        let folder = real_path(target).parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { scratch: Scratch::inside(&folder)?, destination: Some(folder), targets: vec![], removals: vec![] })
    }

    pub fn temporary() -> io::Result<Self> {
        let scratch = Scratch::inside(&std::env::temp_dir())?;
        Ok(Self { scratch, destination: None, targets: vec![], removals: vec![] })
    }

    /// Each file's name, and where it is now.
    pub fn files(&self) -> Vec<(String, PathBuf)> {
        self.targets.iter().enumerate().map(|(index, target)| (name_of(target), self.staged(index))).collect()
    }

    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Fails at once if a file at `target` could not be replaced.
    pub fn create(&mut self, target: &Path) -> io::Result<File> {
        let mut target = target.to_owned();
        if let Some(folder) = &self.destination {
            target = real_path(&target);
            if target.parent() != Some(folder) {
                return Err(io::Error::other(format!("it is a link to another folder: {}", target.display())));
            }
            check_replaceable(&target)?;
        }
        let file = File::create_new(self.staged(self.targets.len()))?;
        self.targets.push(target);
        Ok(file)
    }

    pub fn staged(&self, index: usize) -> PathBuf {
        self.folder().join(index.to_string())
    }

    pub fn stamp(&self, index: usize) -> io::Result<FileStamp> {
        FileStamp::of(&self.staged(index))
    }

    /// Gives each file the owner and the mode of the one that it replaces, and has it written to the disk. Gives the
    /// targets whose owner this user may not keep.
    pub fn seal(&self) -> Result<Vec<&Path>> {
        // A file system joins the syncs that wait at one time.
        const THREADS: usize = 16;
        let seal_every = |first: usize| -> Result<Vec<&Path>> {
            let mut changed_owners = Vec::new();
            for (index, target) in self.targets.iter().enumerate().skip(first).step_by(THREADS) {
                if !seal(&self.staged(index), target).map_err(|error| Error::file("write", target, error))? {
                    changed_owners.push(target.as_path());
                }
            }
            Ok(changed_owners)
        };
        std::thread::scope(|scope| {
            let others = 1..THREADS.min(self.targets.len());
            let threads: Vec<_> = others.map(|first| scope.spawn(move || seal_every(first))).collect();
            let mut changed_owners = seal_every(0)?;
            for thread in threads {
                changed_owners.extend(thread.join().expect("sealing does not panic")?);
            }
            Ok(changed_owners)
        })
    }
}

/// The file holds the old content or the new, whatever happens meanwhile.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let mut folders = NewFolders::default();
        folders.create_for(path)?;
        let mut staging = Staging::beside(path)?;
        staging.create(path)?.write_all(content)?;
        seal(&staging.staged(0), &staging.targets[0])?;
        fs::rename(staging.staged(0), &staging.targets[0])
    };
    write().map_err(|error| Error::file("write", path, error))
}

/// A rename needs only the folder's permission, so the file's own is asked for here.
fn check_replaceable(target: &Path) -> io::Result<()> {
    let earlier = match target.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other?,
    };
    if !earlier.is_file() || earlier.permissions().readonly() {
        return Err(io::Error::other("it is read-only, or not an ordinary file"));
    }
    #[cfg(unix)]
    rustix::fs::access(target, rustix::fs::Access::WRITE_OK)?;
    // This also fails while Excel has the file open.
    #[cfg(not(unix))]
    File::options().write(true).open(target)?;
    Ok(())
}

/// Gives whether the owner is that of the earlier file, if there is one.
fn seal(staged: &Path, target: &Path) -> io::Result<bool> {
    let file = File::options().write(true).open(staged)?;
    let mut keeps_owner = true;
    if let Ok(earlier) = target.metadata() {
        keeps_owner = copy_owner(&earlier, &file)?;
        file.set_permissions(earlier.permissions())?;
    }
    file.sync_all()?;
    Ok(keeps_owner)
}

/// Only root may give a file away. Anyone may give it to a group of their own.
#[cfg(unix)]
fn copy_owner(from: &Metadata, to: &File) -> io::Result<bool> {
    use std::os::unix::fs::{MetadataExt, fchown};
    if fchown(to, Some(from.uid()), Some(from.gid())).is_err() {
        _ = fchown(to, None, Some(from.gid()));
    }
    let now = to.metadata()?;
    Ok((now.uid(), now.gid()) == (from.uid(), from.gid()))
}

#[cfg(not(unix))]
fn copy_owner(_: &Metadata, _: &File) -> io::Result<bool> {
    Ok(true)
}

/// Folders that were made for outputs. Dropping this removes those that nothing was put in.
#[derive(Default)]
pub struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn create_for(&mut self, target: &Path) -> io::Result<()> {
        let target = real_path(target);
        let missing: Vec<&Path> = target.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir_all(folder)?;
            self.0.push(folder.to_owned());
        }
        Ok(())
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in self.0.iter().rev() {
            _ = fs::remove_dir(folder);
        }
    }
}
