//! Makes a table's column names from its header, and puts a row's cells in their columns.

use std::collections::{HashMap, HashSet};

use super::cell_type::CellType;
use super::line::{Cell, Line};
use crate::formats::MAX_COLUMNS;
use crate::formats::infer::{ColumnBuilder, DecodeState, ObservedSchema, RecordError, ScalarToken};

/// A table's column names, each unique and none blank.
pub struct Header {
    pub names: Vec<String>,
    is_unnamed: Vec<bool>,
}

/// Joins the lines of a header into one name for each column, from top to bottom. With `fills_groups`, the name of a
/// group of columns, which is written only above the first of them, is filled in for the others too.
pub fn join(lines: &[Line], fills_groups: bool) -> Vec<String> {
    let end_of = |line: &Line| line.cells.last().map_or(0, |last| last.column + last.span);
    let width = lines.iter().map(end_of).max().unwrap_or(0).min(MAX_COLUMNS + 1);
    let mut parts: Vec<Vec<&str>> = vec![vec![]; width];
    let mut group_starts = HashSet::new();
    for (index, line) in lines.iter().enumerate() {
        // Some programs fill the gaps between the names of groups with a placeholder.
        let is_name = |cell: &&Cell| lines.len() == 1 || cell.cell_type != CellType::Missing;
        let has_cell_below = |column: usize| lines[index + 1..].iter().any(|below| below.cell(column).is_some());
        let has_merges = line.cells.iter().any(|cell| cell.span > 1);
        group_starts.extend(line.cells.iter().filter(is_name).map(|cell| cell.column));
        for cell in line.cells.iter().filter(is_name).filter(|cell| cell.column < width) {
            let mut end = cell.column + if fills_groups { cell.span } else { 1 };
            if fills_groups && !has_merges && has_cell_below(cell.column) {
                while !group_starts.contains(&end) && has_cell_below(end) {
                    end += 1;
                }
            }
            for column in &mut parts[cell.column..end.min(width)] {
                if column.last() != Some(&cell.text.as_str()) {
                    column.push(&cell.text);
                }
            }
        }
    }
    parts.into_iter().map(|parts| parts.join(" ")).collect()
}

impl Header {
    /// A blank name becomes `Column_3`, and a repeated one gets a number.
    pub fn new<'a>(written: impl IntoIterator<Item = &'a str>) -> Self {
        let written: Vec<&str> = written.into_iter().take(MAX_COLUMNS + 1).collect();
        let is_unnamed = written.iter().map(|name| name.trim().is_empty()).collect();
        // A number added to a repeated name must not take the name of a later column.
        let reserved: HashSet<&str> = written.iter().copied().collect();
        let mut taken = HashSet::new();
        let mut last_numbers: HashMap<String, usize> = HashMap::new();
        let mut names = Vec::new();
        for (index, original) in written.iter().enumerate() {
            let wanted =
                if original.trim().is_empty() { format!("Column_{}", index + 1) } else { (*original).to_owned() };
            let mut name = wanted.clone();
            while taken.contains(&name) || name != *original && reserved.contains(name.as_str()) {
                let number = last_numbers.entry(wanted.clone()).or_insert(1);
                *number += 1;
                name = format!("{wanted}_{number}");
            }
            taken.insert(name.clone());
            names.push(name);
        }
        Self { names, is_unnamed }
    }

    pub fn is_named(&self, column: usize) -> bool {
        self.is_unnamed.get(column) == Some(&false)
    }

    pub fn observed_schema(&self) -> ObservedSchema {
        let mut observed = ObservedSchema::default();
        for (name, is_unnamed) in self.names.iter().zip(&self.is_unnamed) {
            observed.column(name).is_unnamed = *is_unnamed;
        }
        observed
    }

    /// Appends a cell to the last row, if its column is in use. `token` gets whether the column takes any text, in
    /// which case it can skip classifying the value.
    #[inline]
    pub fn fill<'a>(
        &self,
        rows: &mut ColumnBuilder,
        column: usize,
        state: &mut DecodeState,
        token: impl FnOnce(bool, &mut DecodeState) -> Result<ScalarToken<'a>, RecordError>,
    ) -> Result<(), RecordError> {
        let Some(found) = rows.find(&self.names[column])? else { return Ok(()) };
        let (field, name, _) = rows.field(found);
        match field.push(token(field.takes_any_text(), state)?) {
            Err(RecordError::TypeMismatch(_)) if state.mismatches_become_null => {
                state.made_null += 1;
                Ok(())
            }
            pushed => pushed.map_err(|error| error.in_field(name)),
        }
    }
}
