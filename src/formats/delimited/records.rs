//! Decodes the rows of one chunk of delimited text into columns.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::SyntaxError;
use super::{DelimitedFile, quote_fixes};
use crate::formats::infer::{ColumnBuilder, DecodeState, ObservedSchema, ReadError, RecordError};
use crate::formats::io::buffer::RecordBuffer;
use crate::formats::io::chunk;
use crate::formats::keys;

pub struct DelimitedRecords {
    pub texts: RecordBuffer,
    pub file: Arc<DelimitedFile>,
    /// The reason for each bad record, by its index.
    pub read_errors: HashMap<usize, ReadError>,
}

impl DelimitedRecords {
    /// Visits each cell that is not null. An error in the row itself takes precedence over any error from `visit`.
    #[inline]
    fn cells(
        &self,
        record: usize,
        mut visit: impl FnMut(usize, &str) -> Result<(), RecordError>,
    ) -> Result<(), RecordError> {
        let text = self.texts.text(record)?;
        let read_error = if self.read_errors.is_empty() { None } else { self.read_errors.get(&record) };
        let width = self.file.table.header.names.len();
        let mut column = 0;
        let mut is_too_long = false;
        let mut visited = Ok(());
        let row = self.file.text.dialect().row(
            text.as_bytes(),
            #[inline(always)]
            |cell| {
                if column >= width {
                    is_too_long |= !cell.bytes(text.as_bytes()).trim_ascii().is_empty();
                } else if visited.is_ok()
                    && let Some(value) = cell.text(text)
                    && let Err(error) = visit(column, &value)
                {
                    visited = Err(error);
                }
                column += 1;
            },
        );
        match (row.error, read_error) {
            (Some(SyntaxError::AcrossColumns), read_error) => {
                let fixes = read_error
                    .iter()
                    .flat_map(|error| &error.fixes)
                    .filter(|fix| matches!(fix.setting, keys::FOOTER | keys::SKIP));
                Err(ReadError::new(SyntaxError::AcrossColumns.reason(), fixes.cloned().collect::<Vec<_>>()).into())
            }
            (Some(error), _) => Err(ReadError::new(error.reason(), quote_fixes(text.as_bytes())).into()),
            (None, Some(read_error)) => Err(read_error.clone().into()),
            (None, None) if is_too_long => Err(RecordError::invalid(self.file.table.wrong_width_message(column))),
            (None, None) => visited,
        }
    }
}

impl chunk::Records for DelimitedRecords {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn initial_schema(&self) -> ObservedSchema {
        self.file.table.header.observed_schema()
    }

    fn column_names(&self) -> Option<&[String]> {
        Some(&self.file.table.header.names)
    }

    fn observe(&self, record: usize, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        self.cells(record, |_, _| Ok(()))?;
        self.cells(record, |column, text| {
            observed.column(&self.file.table.header.names[column]).observe(self.file.token(column, text, false));
            Ok(())
        })
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError> {
        rows.push_struct();
        self.cells(record, |column, text| {
            self.file
                .table
                .header
                .fill(rows, column, state, |takes_any_text, _| Ok(self.file.token(column, text, takes_any_text)))
        })
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.texts.locate(record)
    }
}
