//! Where the tables are written.

use std::path::Path;

use super::{Table, Tables, names};
use crate::authoring::output::OutputFormat;
use crate::connect::{Location, WriteMode};
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Flow, Node};
use crate::formats::write::{MAX_SHEET_ROWS, check_sheet};
use crate::nodes::common::paths;
use crate::nodes::connection::settings::LoadConfig;
use crate::nodes::kinds::sink::{self, SinkConfig, WriteConfig};
use crate::value::Fields;

#[derive(Clone, Copy, PartialEq)]
pub enum DestinationKind {
    Folder,
    Workbook,
    Sqlite,
    Database,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub kind: DestinationKind,
    pub path: String,
    /// The format of a folder's files.
    pub format: OutputFormat,
    /// Whether a run may replace the rows of the tables that a database already has.
    pub replaces_tables: bool,
}

impl Destination {
    /// A destination of this kind that does not exist yet, and that no sink writes.
    pub fn new(kind: DestinationKind, flow: &Flow, folder: &Path, stem: &str) -> Self {
        let path = |stem: &str| match kind {
            DestinationKind::Folder => format!("out/{stem}"),
            DestinationKind::Workbook => format!("out/{stem}.xlsx"),
            DestinationKind::Sqlite => format!("out/{stem}.sqlite"),
            DestinationKind::Database => String::new(),
        };
        let is_taken = |stem: &str| {
            let path = path(stem);
            let is_written = flow.nodes.iter().any(|node| Path::new(paths::written(node)).starts_with(&path));
            !path.is_empty() && (is_written || folder.join(&path).exists())
        };
        let path = path(&messages::unused_name(stem, is_taken));
        Self { kind, path, format: OutputFormat::Csv, replaces_tables: false }
    }

    fn path_of(&self, table: &Table) -> String {
        let path = self.path.trim();
        match self.kind {
            DestinationKind::Folder => {
                format!("{}/{}.{}", path.trim_end_matches('/'), table.name.trim(), self.format.extension())
            }
            _ => path.to_owned(),
        }
    }

    /// How many of the tables would go to a file that exists.
    pub fn tables_in_existing_files(&self, tables: &Tables, folder: &Path) -> usize {
        tables
            .written()
            .filter(|table| paths::on_disk(folder, &self.path_of(table)).is_some_and(|it| it.is_file()))
            .count()
    }

    /// Checks that the chosen tables can be written here under their names.
    pub fn check(&self, tables: &Tables) -> Result<()> {
        let path = self.path.trim();
        let location = Location::parse(path);
        let (is_valid, advice) = match self.kind {
            DestinationKind::Folder => (
                !path.is_empty() && (location.is_on_disk() || location.is_store()),
                "name a folder, such as out/tables",
            ),
            DestinationKind::Workbook => (path.to_lowercase().ends_with(".xlsx"), "name a file that ends in .xlsx"),
            DestinationKind::Sqlite => {
                (matches!(location, Location::Sqlite(_)), "name a file that ends in .sqlite or .db")
            }
            DestinationKind::Database => (location.is_database(), "name a database, as in postgres://user@host/name"),
        };
        if !is_valid {
            return Err(Error::unfinished(advice));
        }
        let mut taken = Vec::new();
        for table in tables.written() {
            self.check_table(table, &taken)?;
            taken.push(table.name.trim().to_owned());
        }
        if taken.is_empty() {
            return Err(Error::unfinished("choose at least one table"));
        }
        Ok(())
    }

    fn check_table(&self, table: &Table, taken: &[String]) -> Result<()> {
        let name = table.name.trim();
        let quoted = messages::quoted(name);
        if name.is_empty() {
            return Err(Error::unfinished(format!("name the table of {}", table.origin)));
        }
        if names::is_among(name, taken) {
            return Err(Error::invalid(format!("there are two tables named {quoted}")).with_hint("Rename one"));
        }
        if name.contains(['/', '\\', '*', '?', ':', '{', '}', '"', '<', '>', '|']) {
            let error = Error::invalid(format!("the name {quoted} has a character that a file cannot have"));
            return Err(error.with_hint("Use letters, digits, spaces and underscores"));
        }
        if self.kind == DestinationKind::Workbook {
            check_sheet(Some(name.to_owned()), &Fields::default()).map_err(|error| error.prefixed(&quoted))?;
            if table.rows >= u64::from(MAX_SHEET_ROWS) {
                let rows = messages::counted(table.rows, "row");
                let error = Error::invalid(format!("the table {quoted} has {rows}, which is more than a sheet holds"));
                return Err(error.with_hint("Write a folder or a database"));
            }
        }
        Ok(())
    }

    /// The sink that writes a table, named after the node `from`.
    pub(super) fn sink(&self, table: &Table, from: &str, folder: &Path) -> Node {
        let mut node = sink::KIND.node(&format!("{from}_out"));
        let path = self.path_of(table);
        SinkConfig::PATH.set(&mut node, path.as_str());
        match self.kind {
            DestinationKind::Folder => {}
            DestinationKind::Workbook => WriteConfig::SHEET.set(&mut node, table.name.trim()),
            DestinationKind::Sqlite | DestinationKind::Database => {
                SinkConfig::TABLE.set(&mut node, table.name.trim());
                // The tables of a new file are the flow's own, which its next run must be able to write again.
                if self.replaces_tables || paths::on_disk(folder, &path).is_some_and(|file| !file.exists()) {
                    LoadConfig::MODE.set(&mut node, WriteMode::Replace);
                }
            }
        }
        node
    }
}
