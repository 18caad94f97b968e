//! Outputs are written in a hidden folder beside their place, and moved there once all of them are whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::formats::files::real_path;
use crate::scratch::Scratch;

/// Dropping it removes everything in it.
pub struct Staging {
    folder: Scratch,
    /// The files go to another machine, so their targets are only names.
    is_apart: bool,
    /// Where each staged file belongs.
    pub targets: Vec<PathBuf>,
}

impl Staging {
    /// For files like `target`. Missing folders are not made until there is something to put in them.
    pub fn beside(target: &Path) -> io::Result<Self> {
        let target = real_path(target);
        let nearest = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
        Ok(Self { folder: Scratch::inside(nearest)?, is_apart: false, targets: vec![] })
    }

    pub fn apart() -> io::Result<Self> {
        Ok(Self { folder: Scratch::inside(&std::env::temp_dir())?, is_apart: true, targets: vec![] })
    }

    /// Each file's name, and where it is now.
    pub fn files(&self) -> Vec<(String, PathBuf)> {
        let names =
            self.targets.iter().map(|target| target.file_name().unwrap_or_default().to_string_lossy().into_owned());
        names.zip((0..).map(|place| self.staged(place))).collect()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn create(&mut self, target: &Path) -> io::Result<File> {
        let target = if self.is_apart { target.to_owned() } else { real_path(target) };
        let file = File::create_new(self.staged(self.targets.len()))?;
        if let (Ok(earlier), false) = (target.metadata(), self.is_apart) {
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
