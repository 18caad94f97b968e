//! Finds the sinks that write different sheets of one workbook.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::CompiledFlow;
use crate::connect::{Connection, ObjectId};
use crate::disk::paths::real_path;
use crate::plan::{Files, Target, Write};

/// The files of a sink that writes one named sheet of a workbook.
fn sheet_of(write: &Write) -> Option<&Files> {
    match &write.target {
        Target::Files(files) if files.file_per.is_none() && files.sheet().is_some() => Some(files),
        _ => None,
    }
}

/// For each workbook that several sinks write, their names in the order of its sheets.
pub fn shared_workbooks(compiled: &CompiledFlow) -> Vec<Vec<&str>> {
    let mut workbooks: IndexMap<_, Vec<&str>> = IndexMap::new();
    let mut sheets = HashSet::new();
    for (name, write) in compiled.writes() {
        let Some(files) = sheet_of(write) else { continue };
        let path =
            (real_path(&files.path), compiled.sink_connection(name).and_then(Connection::as_store).map(ObjectId::of));
        // A second sink on one sheet is left out, so that the guard refuses it for writing the same file.
        if sheets.insert((path.clone(), files.sheet().map(str::to_lowercase))) {
            workbooks.entry(path).or_default().push(name);
        }
    }
    workbooks.into_values().filter(|sinks| sinks.len() > 1).collect()
}
