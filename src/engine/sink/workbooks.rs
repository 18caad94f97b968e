//! Sinks with one workbook path and different sheet names write one workbook, which keeps any other sheets.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::commit::{Sink, Staged};
use super::write::writer_for;
use crate::compile::sheet_of;
use crate::connect::{CancelToken, StoreConnection, StoreFolder};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::disk::commit::Staging;
use crate::engine::Control;
use crate::formats::write::{Output, WorkbookWriter, XlsxPackage};
use crate::plan::Files;

/// Makes one staged workbook, which the first of the sinks then holds, of the rows that they have staged.
pub fn write(mut sinks: Vec<&mut Sink>, control: &Control) -> Result<()> {
    let Some(path) = sheet_of(sinks[0].write).map(|files| &files.path) else { return Ok(()) };
    let first = sinks[0].name;
    let failed = |error: io::Error, sink: &str| Error::file("write", path, error).in_node(sink);
    let staging = if sinks[0].write.is_remote() { Staging::temporary() } else { Staging::beside(path) };
    let mut staging = staging.map_err(|error| failed(error, first))?;
    let book = staging.create(path).and_then(|file| WorkbookWriter::new(file, staging.folder()));
    let mut book = Box::new(book.map_err(|error| failed(error, first))?);
    for sink in &mut sinks {
        let staged = std::mem::replace(&mut sink.staged, Staged::Sheet(staging.targets[0].clone()));
        let (Staged::Rows(batches), Some(files)) = (staged, sheet_of(sink.write)) else {
            unreachable!("a sink that shares a workbook stages its rows");
        };
        let writer = writer_for(files).map_err(|error| error.in_node(sink.name))?;
        book.add_sheet(&writer).map_err(|error| failed(error, sink.name))?;
        for batch in batches {
            control.check()?;
            let piece = writer.encode(batch.read()?, &sink.stats)?;
            book.write(piece).map_err(|error| failed(error, sink.name))?;
        }
    }
    book.finish().map_err(|error| failed(error, first))?;
    sinks[0].staged = Staged::Files(staging);
    Ok(())
}

/// Adds to each staged workbook the sheets that the one in its place has and the run does not write. Gives the targets
/// that had such sheets.
pub fn keep_other_sheets(files: &Files, staging: &Staging) -> Result<HashSet<PathBuf>> {
    let mut shared = HashSet::new();
    if files.is_workbook() {
        for (index, target) in staging.targets.iter().enumerate() {
            if merge(&staging.staged(index), target, target, files.sheet().is_some())? {
                shared.insert(target.clone());
            }
        }
    }
    Ok(shared)
}

/// As [`keep_other_sheets`], for a sink on a store. Gives whether any workbook had other sheets.
pub fn keep_other_sheets_in_store(
    files: &Files,
    staging: &Staging,
    store: &StoreConnection,
    watch: &CancelToken,
) -> Result<bool> {
    if !files.is_workbook() {
        return Ok(false);
    }
    let folder = StoreFolder::of(store, watch)?;
    let mut is_any_shared = false;
    for (name, staged) in staging.files() {
        let earlier = staged.with_extension("earlier");
        folder
            .download(&name, &earlier)
            .map_err(|error| error.prefixed("cannot tell whether there are sheets to keep"))?;
        let target = Path::new(&store.info.display_address).with_file_name(name);
        is_any_shared |= merge(&staged, &earlier, &target, files.sheet().is_some())?;
    }
    Ok(is_any_shared)
}

/// `earlier` is the workbook at `target`, or a copy of it. Gives whether it has other sheets.
fn merge(staged: &Path, earlier: &Path, target: &Path, names_its_sheets: bool) -> Result<bool> {
    let failed = |error: io::Error| {
        Error::file("keep the other sheets of", target, error)
            .reworded(|told| format!("{told}. Choose another sheet or file"))
    };
    let Some(earlier) = XlsxPackage::open(earlier).map_err(failed)? else { return Ok(false) };
    let names = earlier.sheet_names().map_err(failed)?;
    let new = XlsxPackage::open(staged).map_err(failed)?.expect("a workbook has been staged");
    let written: HashSet<String> = new.sheet_names().map_err(failed)?.iter().map(|name| name.to_lowercase()).collect();
    if names.iter().all(|name| written.contains(&name.to_lowercase())) {
        return Ok(false);
    } else if !names_its_sheets {
        let fix = |name: &String| Fix::new(format!("Replace the sheet {name}"), "sheet", name.as_str());
        let add = messages::unused_name("Result", |name| names.iter().any(|own| own.eq_ignore_ascii_case(name)));
        let fixes =
            [Fix::new(format!("Add the sheet {add}"), "sheet", add)].into_iter().chain(names.iter().take(4).map(fix));
        let count = messages::counted(names.len() as u64, "sheet");
        let reason = format!("it has {count} of its own, and nothing says whether to replace one or add one");
        return Err(Error::file("write", target, reason).with_fixes(fixes));
    }
    let merged = staged.with_extension("merged");
    earlier.merge(new, File::create_new(&merged).map_err(failed)?).map_err(failed)?;
    fs::rename(merged, staged).map_err(failed)?;
    Ok(true)
}
