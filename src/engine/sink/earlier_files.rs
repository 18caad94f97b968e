//! Removes the files that an earlier run of a `file_per` sink made and this run does not. Nothing else may be removed, so a
//! hidden file beside the flow records those on disk. In a store each carries a mark, which also a run on a fresh
//! machine finds.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compile::Guard;
use crate::connect::{CancelToken, Changes, ObjectId, StoreConnection, StoreFolder};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::disk::commit::{FileStamp, Staging};
use crate::disk::paths::{name_of, real_path};
use crate::plan::Files;

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// For each sink's path, from the flow's folder where it is inside, the files by their names.
    sinks: BTreeMap<String, BTreeMap<String, FileStamp>>,
}

pub struct EarlierFiles {
    /// `None` for a flow that has not been saved.
    path: Option<PathBuf>,
    before: Record,
    after: Record,
}

/// Whether a value in the place of the `*` could give this name.
fn is_alike(name: &str, template: &str) -> bool {
    let (start, end) = template.split_once('*').unwrap_or_default();
    name.starts_with(start) && name.ends_with(end) && !name.starts_with('.')
}

/// Their number, and the first few in name order.
fn count_and_names(names: &[String]) -> Option<(String, String)> {
    const MAX_NAMED: usize = 5;
    let mut first: Vec<&str> = names.iter().map(String::as_str).collect();
    first.sort_unstable();
    if first.len() > MAX_NAMED {
        first.splice(MAX_NAMED.., ["…"]);
    }
    (!names.is_empty()).then(|| (messages::counted(names.len() as u64, "file"), first.join(", ")))
}

fn report(removed: &[String], foreign: &[String], stats: &StatsCollector) {
    if let Some((count, names)) = count_and_names(removed) {
        stats.note(NoteKind::EarlierFiles, format!("removed {count} of an earlier run: {names}"));
    }
    if let Some((count, names)) = count_and_names(foreign) {
        let note = format!("the folder also holds {count} that this run did not write: {names}");
        stats.note(NoteKind::EarlierFiles, note);
    }
}

/// As [`EarlierFiles::settle`], for a sink on a store. A flow that has not been saved makes no mark, and knows none.
pub fn settle_in_store(
    flow: Option<&Path>,
    store: &StoreConnection,
    changes: &mut Changes,
    guard: &Guard,
    watch: &CancelToken,
    stats: &StatsCollector,
) -> Result<()> {
    let pattern = ObjectId::of(store);
    let template = name_of(pattern.key().as_ref());
    let may_keep =
        |error: Error| error.with_fixes([Fix::new("Keep the files of earlier runs", "earlier_files", "keep")]);
    let folder = StoreFolder::of(store, watch)?;
    let mut others = folder.names().map_err(may_keep)?;
    others.retain(|name| is_alike(name, &template) && guard.check_object(&pattern.with_name(name)).is_ok());
    changes.writer_id = flow.map(|flow| format!("{}\0{}", real_path(flow).display(), pattern.key()));
    let are_own = match &changes.writer_id {
        Some(writer_id) => folder.were_written_by(writer_id, &others).map_err(may_keep)?,
        None => vec![false; others.len()],
    };
    let mut foreign = Vec::new();
    for (name, is_own) in others.into_iter().zip(are_own) {
        if is_own { changes.removals.push(name) } else { foreign.push(name) }
    }
    report(&changes.removals, &foreign, stats);
    Ok(())
}

impl EarlierFiles {
    /// Without a record that can be read, no file is known to be the flow's.
    pub fn of(flow: Option<&Path>) -> Self {
        let path = flow.map(|flow| flow.with_file_name(format!(".{}.outputs", name_of(flow))));
        let saved = path.as_ref().and_then(|path| serde_json::from_slice::<Record>(&std::fs::read(path).ok()?).ok());
        let empty = Record { version: VERSION, sinks: BTreeMap::new() };
        let before = saved.filter(|record| record.version == VERSION).unwrap_or(empty);
        Self { path, after: before.clone(), before }
    }

    fn folder(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// Adds the removals to `staging`, and reports any other file that has a name like the sink's. `guard` knows every
    /// output of the run. The `shared` workbooks also hold sheets that the flow did not make, so no later run removes them.
    pub fn settle(
        &mut self,
        files: &Files,
        staging: &mut Staging,
        shared: &HashSet<PathBuf>,
        guard: &Guard,
        stats: &StatsCollector,
    ) -> Result<()> {
        let pattern = real_path(&files.path);
        let key = pattern.strip_prefix(self.folder()).unwrap_or(&pattern).to_string_lossy().into_owned();
        let recorded = self.after.sinks.remove(&key).unwrap_or_default();
        if files.keeps_earlier_files {
            return Ok(());
        }
        let failed = |error| Error::file("write", &files.path, error);
        let mut written = BTreeMap::new();
        for (index, target) in staging.targets.iter().enumerate().filter(|(_, target)| !shared.contains(*target)) {
            written.insert(name_of(target), staging.stamp(index).map_err(failed)?);
        }
        let new_names: HashSet<String> = staging.targets.iter().map(|target| name_of(target)).collect();
        let template = name_of(&pattern);
        let mut foreign = Vec::new();
        for entry in pattern.parent().unwrap_or(&pattern).read_dir().map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            let name = name_of(&path);
            if !is_alike(&name, &template)
                || new_names.contains(&name)
                || !path.is_file()
                || guard.check(&path).is_err()
            {
                continue;
            } else if recorded.get(&name).is_some_and(|stamp| FileStamp::of(&path).is_ok_and(|now| now == *stamp)) {
                staging.removals.push(path);
            } else {
                foreign.push(name);
            }
        }
        report(&staging.removals.iter().map(|path| name_of(path)).collect::<Vec<_>>(), &foreign, stats);
        self.after.sinks.insert(key, written);
        Ok(())
    }

    /// The new record, to be committed with the outputs. `None` if it is unchanged, or the flow's folder is read-only.
    pub fn staged(mut self) -> Option<Staging> {
        let path = self.path.filter(|_| self.after != self.before)?;
        let is_there = |sink: &str, name: &String| path.with_file_name(sink).with_file_name(name).exists();
        let is_new = |sink: &String, files: &BTreeMap<_, _>| self.before.sinks.get(sink) != Some(files);
        self.after.sinks.retain(|sink, files| is_new(sink, files) || files.keys().any(|name| is_there(sink, name)));
        let mut staging = Staging::beside(&path).ok()?;
        staging.create(&path).ok()?.write_all(&serde_json::to_vec(&self.after).ok()?).ok()?;
        staging.seal().ok()?;
        Some(staging)
    }
}
