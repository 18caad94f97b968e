//! Makes sources of the files and folders that the user has chosen. Like files share a source, and unlike ones do not.

use std::path::{Path, PathBuf};

use super::likeness::ColumnSet;
use super::{insert, relocate};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::formats::io::file_list;
use crate::formats::io::location::FileSelection;
use crate::formats::{Format, ReadOptions, Source};

const MAX_SOURCES: usize = 50;
/// Opening more files than this only to compare their columns would keep the user waiting, so their format decides.
const MAX_FILES_COMPARED: usize = 200;
/// A longer list is not readable, so a folder stands for it if it holds just those files.
const MAX_FILES_LISTED: usize = 50;

/// A source to add.
pub struct PlannedSource {
    pub name: String,
    /// The file or the folder, or the folder that `list` starts from.
    pub path: PathBuf,
    /// Several files, as they are written in a path.
    pub list: Option<String>,
    /// The format that picks the source's files from a folder with others.
    pub format: Option<Format>,
}

impl PlannedSource {
    /// The text of its path setting, in a flow in `folder`.
    pub fn written(&self, folder: &Path) -> String {
        let path = relocate::as_written(&self.path, folder);
        match &self.list {
            None => path,
            Some(list) if path == "." => list.clone(),
            Some(list) => format!("{}/{list}", path.trim_end_matches('/')),
        }
    }
}

/// Files that can be read as one table.
struct Group {
    files: Vec<PathBuf>,
    /// It is `None` for a file that is none of the formats, such as a database.
    format: Option<Format>,
    /// The first file's columns. There are none if they are not known.
    columns: ColumnSet,
}

impl Group {
    fn of_file(path: PathBuf, reads_columns: bool) -> Self {
        let mut group = Self { files: vec![], format: None, columns: ColumnSet::default() };
        if let Ok((files, format)) = FileSelection::new(&path, "").list(None, &StatsCollector::default()) {
            group.format = Some(format);
            if reads_columns {
                let tables = Source { files, format, options: ReadOptions::default(), limit: None }.sample_tables(1);
                group.columns =
                    ColumnSet::new(tables.iter().flat_map(|table| table.columns.keys()).map(String::as_str));
            }
        }
        group.files.push(path);
        group
    }

    /// A file whose columns are not known goes with its format, and the source then reports what is wrong with it.
    fn is_like(&self, other: &Self) -> bool {
        let has_like_columns =
            self.columns.is_empty() || other.columns.is_empty() || self.columns.is_like(&other.columns);
        self.format.is_some() && self.format == other.format && has_like_columns
    }
}

fn group(files: Vec<PathBuf>, check: &dyn Fn() -> Result<()>) -> Result<Vec<Group>> {
    let reads_columns = (2..=MAX_FILES_COMPARED).contains(&files.len());
    let mut groups: Vec<Group> = Vec::new();
    for file in files {
        check()?;
        let new = Group::of_file(file, reads_columns);
        match groups.iter_mut().find(|group| group.is_like(&new)) {
            Some(group) => {
                group.files.extend(new.files);
                if group.columns.is_empty() {
                    group.columns = new.columns;
                }
            }
            None => groups.push(new),
        }
    }
    Ok(groups)
}

/// Plans the sources for some absolute paths. This reads the start of each file. `check` fails once it is to stop.
pub fn plan_sources(paths: Vec<PathBuf>, check: &dyn Fn() -> Result<()>) -> Result<Vec<PlannedSource>> {
    let (folders, mut files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    files.sort();
    files.dedup();
    let mut sources: Vec<_> = group(files, check)?.into_iter().map(|group| of_files(group.files)).collect();
    for folder in folders {
        sources.extend(of_folder(&folder, check)?);
    }
    if sources.len() > MAX_SOURCES {
        let error = Error::data(format!("these files hold {} different tables", sources.len()));
        return Err(error.with_hint(format!("Choose the files of at most {MAX_SOURCES} at a time")));
    }
    Ok(sources)
}

fn whole(path: &Path) -> PlannedSource {
    PlannedSource { name: insert::name_from(path), path: path.to_owned(), list: None, format: None }
}

/// The data files of a folder. There are none if it cannot be listed, which its source then reports.
fn data_files(folder: &Path) -> Vec<PathBuf> {
    FileSelection::new(folder, "").data_files().unwrap_or_default()
}

/// A source names the folder wherever that selects its files, so that it also reads those that are added later.
fn of_folder(folder: &Path, check: &dyn Fn() -> Result<()>) -> Result<Vec<PlannedSource>> {
    let files = data_files(folder);
    // Only a folder's source makes columns of its partition folders.
    if files.iter().any(|file| file.parent() != Some(folder)) {
        return Ok(vec![whole(folder)]);
    }
    let groups = group(files, check)?;
    if groups.len() <= 1 {
        return Ok(vec![whole(folder)]);
    }
    let mut sources = Vec::new();
    for group in &groups {
        let has_own_format = groups.iter().filter(|other| other.format == group.format).count() == 1;
        let has_extensions = group.files.iter().all(|file| Format::of_path(file) == group.format);
        sources.push(if group.files.len() > 1 && has_own_format && has_extensions {
            PlannedSource { format: group.format, ..whole(folder) }
        } else {
            of_files(group.files.clone())
        });
    }
    Ok(sources)
}

fn of_files(files: Vec<PathBuf>) -> PlannedSource {
    if let [file] = files.as_slice() {
        return whole(file);
    }
    let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
    let folder = files[0].ancestors().find(holds_all).unwrap_or(Path::new(""));
    if files.len() > MAX_FILES_LISTED && data_files(folder) == files {
        return whole(folder);
    }
    let names: Vec<&Path> = files.iter().map(|file| file.strip_prefix(folder).unwrap_or(file)).collect();
    let name = shared_name(&files).unwrap_or_else(|| insert::name_from(folder));
    PlannedSource { name, list: Some(file_list::write(&names)), ..whole(folder) }
}

/// The words that all the files' names start with: `sales` for `sales_jan.csv` and `sales_jun.csv`.
fn shared_name(files: &[PathBuf]) -> Option<String> {
    let names: Vec<String> = files.iter().map(|file| insert::name_from(file)).collect();
    let is_shared = |(index, word): &(usize, &str)| names.iter().all(|name| name.split('_').nth(*index) == Some(word));
    let words: Vec<&str> = names[0].split('_').enumerate().take_while(is_shared).map(|(_, word)| word).collect();
    Some(words.join("_")).filter(|name| name.starts_with(char::is_alphabetic))
}
