//! Which files a source's path means.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use glob::{MatchOptions, Pattern};

use super::Format;
use crate::error::{Error, Result};
use crate::tally::{NoteKind, Tally};
use crate::words;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct InputFile {
    pub path: PathBuf,
    /// The path as messages and `file_column` give it: from the flow's folder where it is inside.
    pub shown: String,
    pub bytes: u64,
    modified: Option<SystemTime>,
    supply: Option<Supplier>,
}

/// Fills a local copy of a file that lives elsewhere.
pub trait Supply: Send + Sync {
    /// Returns once the copy holds this many bytes, or all.
    fn reach(&self, bytes: u64) -> io::Result<()>;
}

/// A copy is told from others by its path alone.
#[derive(Clone)]
struct Supplier(Arc<dyn Supply>);

impl PartialEq for Supplier {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Supplier {}

impl std::hash::Hash for Supplier {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl std::fmt::Debug for Supplier {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Supplier")
    }
}

/// Reads a copy while it arrives.
struct Arriving {
    file: File,
    read: u64,
    supply: Supplier,
}

impl Read for Arriving {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.supply.0.reach(self.read + 1)?;
        self.file.read(buffer).inspect(|count| self.read += *count as u64)
    }
}

impl InputFile {
    fn new(path: PathBuf, folder: &Path) -> Result<Self> {
        let shown = path.strip_prefix(folder).unwrap_or(&path);
        let facts = path.metadata().map_err(|error| Error::file("read", shown, error))?;
        if !facts.is_file() {
            return Err(Error::file(
                "read",
                shown,
                "it is not an ordinary file, and a source may have to be read twice",
            ));
        }
        let shown = shown.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Ok(Self { path, shown, bytes: facts.len(), modified: facts.modified().ok(), supply: None })
    }

    pub fn copy(path: PathBuf, shown: String, bytes: u64, supply: Arc<dyn Supply>) -> Arc<Self> {
        Arc::new(Self { path, shown, bytes, modified: None, supply: Some(Supplier(supply)) })
    }

    /// For a reader that goes from the start to the end.
    pub fn stream(&self) -> io::Result<Box<dyn Read + Send>> {
        let Some(supply) = self.supply.clone() else { return Ok(Box::new(File::open(&self.path)?)) };
        supply.0.reach(0)?;
        Ok(Box::new(Arriving { file: File::open(&self.path)?, read: 0, supply }))
    }

    /// For a reader that jumps about.
    pub fn whole(&self) -> io::Result<File> {
        self.supply.iter().try_for_each(|supply| supply.0.reach(u64::MAX))?;
        File::open(&self.path)
    }

    pub fn unreadable(&self, reason: impl std::fmt::Display) -> Error {
        Error::file("read", Path::new(&self.shown), reason)
    }

    /// A file that is being written can end anywhere and still look whole.
    pub fn check_unchanged(&self) -> Result<()> {
        match self.path.metadata() {
            _ if self.supply.is_some() => Ok(()),
            Ok(now) if now.len() == self.bytes && now.modified().ok() == self.modified => Ok(()),
            Ok(_) => Err(self.unreadable("it changed while it was being read")),
            Err(_) => Err(self.unreadable("it vanished while it was being read")),
        }
    }
}

/// A file, a folder or a glob.
#[derive(Clone, Debug)]
pub struct Location {
    /// The flow's folder.
    folder: PathBuf,
    /// The whole path or, of a glob, the folders before the first wildcard.
    base: PathBuf,
    wildcards: Option<PathBuf>,
}

pub const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

impl Location {
    pub fn new(folder: &Path, written: &str) -> Self {
        let mut base = folder.to_owned();
        let mut parts = Path::new(written).components();
        loop {
            let rest = parts.as_path();
            let Some(part) = parts.next() else { return Self { folder: folder.into(), base, wildcards: None } };
            // `report [final].csv` is a name where there is such a file.
            if part.as_os_str().to_string_lossy().contains(['*', '?', '[']) && !base.join(part).exists() {
                return Self { folder: folder.into(), base, wildcards: Some(rest.into()) };
            }
            base.push(part);
        }
    }

    pub fn is_pattern(&self) -> bool {
        self.wildcards.is_some()
    }

    pub fn is_folder(&self) -> bool {
        !self.is_pattern() && self.base.is_dir()
    }

    /// Whether a file at `path` would be read, were it there.
    pub fn covers(&self, path: &Path) -> bool {
        let (base, path) = (real_path(&self.base), real_path(path));
        let Ok(below) = path.strip_prefix(&base) else { return false };
        match &self.wildcards {
            Some(wildcards) => {
                Pattern::new(&wildcards.to_string_lossy()).is_ok_and(|it| it.matches_path_with(below, MATCHING))
            }
            None => below.components().count() <= 1,
        }
    }

    /// The files in name order, and their format.
    pub fn list(&self, format: Option<Format>, tally: &Tally) -> Result<(Vec<Arc<InputFile>>, Format)> {
        let whole = self.wildcards.as_ref().map_or_else(|| self.base.clone(), |wildcards| self.base.join(wildcards));
        let shown = whole.strip_prefix(&self.folder).unwrap_or(&whole);
        let paths = match &self.wildcards {
            Some(wildcards) => self.matches(wildcards)?,
            None if self.base.is_dir() => self.data_files_in_folder(format, tally)?,
            None if self.base.exists() => vec![self.base.clone()],
            None => return Err(self.missing(shown)),
        };
        let files = paths
            .into_iter()
            .map(|path| InputFile::new(path, &self.folder).map(Arc::new))
            .collect::<Result<Vec<_>>>()?;
        if files.is_empty() {
            return Err(Error::data(format!("no file to read at {}", shown.display())));
        }
        format.map_or_else(|| format_of(&files), Ok).map(|format| (files, format))
    }

    fn missing(&self, shown: &Path) -> Error {
        let siblings = self.base.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
        let names: Vec<String> = siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let wanted = self.base.file_name().unwrap_or_default().to_string_lossy();
        let hint =
            words::nearest(&wanted, &names).map(|near| format!(". Did you mean \"{near}\"?")).unwrap_or_default();
        Error::file("read", shown, format!("there is no such file{hint}"))
    }

    fn matches(&self, wildcards: &Path) -> Result<Vec<PathBuf>> {
        let pattern = Path::new(&Pattern::escape(&self.base.to_string_lossy())).join(wildcards);
        let found = glob::glob_with(&pattern.to_string_lossy(), MATCHING)
            .map_err(|error| Error::data(format!("{} is not a valid pattern: {}", wildcards.display(), error.msg)))?;
        let mut paths =
            found.collect::<Result<Vec<_>, _>>().map_err(|it| Error::file("read", it.path(), it.error()))?;
        // `~$` marks the lock file of a workbook that is open.
        let is_hidden = |part: Component| matches!(part, Component::Normal(name) if name.to_string_lossy().starts_with('.') || name.to_string_lossy().starts_with("~$"));
        paths.retain(|path| {
            !path.is_dir() && !path.strip_prefix(&self.base).is_ok_and(|below| below.components().any(is_hidden))
        });
        paths.sort();
        Ok(paths)
    }

    fn data_files_in_folder(&self, format: Option<Format>, tally: &Tally) -> Result<Vec<PathBuf>> {
        let is_data =
            |path: &PathBuf| Format::of_path(path).is_some_and(|own| format.is_none_or(|wanted| own == wanted));
        let (data, others): (Vec<_>, Vec<_>) = self.matches(Path::new("*"))?.into_iter().partition(is_data);
        if data.is_empty() {
            return Ok(others);
        }
        let folders =
            self.base.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir());
        for other in others.into_iter().chain(folders) {
            tally.note(
                NoteKind::UnreadFile,
                format!("{} was not read", other.strip_prefix(&self.folder).unwrap_or(&other).display()),
            );
        }
        Ok(data)
    }
}

/// The format that the names of some files tell.
pub fn format_of(files: &[Arc<InputFile>]) -> Result<Format> {
    let first = &files[0];
    let Some(format) = Format::of_path(&first.path) else {
        return Err(Error::data(format!("the name of {} does not tell its format; set format", first.shown)));
    };
    match files.iter().find(|file| Format::of_path(&file.path) != Some(format)) {
        Some(other) => Err(Error::data(format!(
            "{} and {} differ in format; set format, or narrow the path",
            first.shown, other.shown
        ))),
        None => Ok(format),
    }
}

/// The path with links and `..` resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
