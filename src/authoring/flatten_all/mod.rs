//! "Flatten everything": a linked table for each array of a source, as ordinary nodes.

mod build;
mod destination;
mod keyed_objects;
mod later_fields;
mod names;
mod survey;
mod table;

pub use destination::{Destination, DestinationKind};
pub use keyed_objects::is_keyed_by_id;
pub use table::{KeyFitness, Table};

use crate::authoring::row_reader::{ALL_ROWS, RowReader};
use crate::compile::Job;
use crate::diagnostics::Result;
use crate::flow::Edit;
use crate::nodes::kinds::source::SourceConfig;
pub(super) use names::fitted_table_name;

/// The tables that a source can be normalized into, with the user's choices about them.
#[derive(Clone)]
pub struct Tables {
    source: String,
    /// The names of the source's columns.
    source_columns: Vec<String>,
    /// The change to the source without which it does not give these rows.
    source_edit: Option<Edit>,
    /// The table of the source's own rows is first, and each table comes before those inside it.
    pub tables: Vec<Table>,
}

impl Tables {
    /// Reads all the rows of a source, and proposes its tables, their keys and their names.
    pub fn propose(reader: &impl RowReader, job: &Job, source: &str) -> Result<Self> {
        let (tables, is_keyed) = Self::survey(reader, job, source)?;
        if is_keyed
            && tables.tables[0].rows == 1
            && let Some(edit) = keyed_objects::entries_as_rows(job, source)
        {
            let mut job = job.clone();
            job.flow.apply(edit.clone())?;
            return Ok(Self { source_edit: Some(edit), ..Self::survey(reader, &job, source)?.0 });
        }
        Ok(tables)
    }

    /// Also returns whether the source's rows are themselves objects keyed by id.
    fn survey(reader: &impl RowReader, job: &Job, source: &str) -> Result<(Self, bool)> {
        let input = keyed_objects::compile_with_maps(reader, job, source)?;
        let columns = input.columns();
        let config = job.flow.node(source).map(SourceConfig::of);
        let records = config.as_ref().and_then(|config| config.records.as_deref());
        let mut tables = table::tree(source, records, columns);
        let mut survey = survey::Survey::new(&mut tables);
        reader.read(&input, ALL_ROWS, |batch| survey.add(batch))?;
        let row_column = config.as_ref().and_then(|config| config.row_column.clone());
        tables[0].row_column = tables[0].columns.iter().position(|column| column.path == row_column.as_slice());
        for table in &mut tables {
            table.choose_defaults();
        }
        let source_columns = columns.names().map(str::to_owned).collect();
        Ok((Self { source: source.to_owned(), source_columns, source_edit: None, tables }, is_keyed_by_id(columns)))
    }

    pub fn written(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|table| table.is_written)
    }

    /// The names of the columns that a table is written with.
    pub fn column_names(&self, index: usize) -> Vec<String> {
        let table = &self.tables[index];
        let mut names = self.key_names(index);
        let values = table.value_columns(&names);
        names.extend(values.into_iter().map(|(name, _)| name));
        names
    }

    /// The names of the keys of a table's ancestors, outermost first, and then of its own key.
    fn key_names(&self, index: usize) -> Vec<String> {
        let table = &self.tables[index];
        let mut names = table.parent.map(|parent| self.key_names(parent)).unwrap_or_default();
        names.push(table.key_name(&names));
        names
    }

    /// The tables directly inside this one that are written, or that lead to one that is.
    fn needed_children(&self, index: usize) -> Vec<usize> {
        let is_needed = |child: &usize| self.tables[*child].is_written || !self.needed_children(*child).is_empty();
        self.tables[index].children.iter().copied().filter(is_needed).collect()
    }
}
