//! Puts the cells of delimited rows in their columns.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::QuoteError;
use super::{Delimited, quote_fixes};
use crate::formats::infer::{ColumnBuilder, DecodeState, ObservedSchema, ReadError, RecordError};
use crate::formats::io::buffer::RecordBuffer;
use crate::formats::io::chunk;

pub struct Records {
    pub texts: RecordBuffer,
    pub file: Arc<Delimited>,
    /// Why some of them are bad, by their index.
    pub doubts: HashMap<usize, ReadError>,
}

impl Records {
    /// Visits each cell that is not null. A broken row is reported as that, whatever `visit` found.
    #[inline]
    fn cells(
        &self,
        record: usize,
        mut visit: impl FnMut(usize, &str) -> Result<(), RecordError>,
    ) -> Result<(), RecordError> {
        let text = self.texts.text(record)?;
        let doubt = if self.doubts.is_empty() { None } else { self.doubts.get(&record) };
        let width = self.file.table.header.names.len();
        let (mut column, mut is_too_long, mut visited) = (0, false, Ok(()));
        let row = self.file.text.syntax().row(
            text.as_bytes(),
            #[inline(always)]
            |cell| {
                if column >= width {
                    is_too_long |= !cell.bytes(text.as_bytes()).trim_ascii().is_empty();
                } else if let (Ok(()), Some(value)) = (&visited, cell.text(text))
                    && let Err(fault) = visit(column, &value)
                {
                    visited = Err(fault);
                }
                column += 1;
            },
        );
        match (row.flaw, doubt) {
            (Some(QuoteError::AcrossColumns), doubt) => {
                let fixes =
                    doubt.iter().flat_map(|it| &it.fixes).filter(|fix| matches!(fix.setting, "footer" | "skip"));
                Err(ReadError::new(QuoteError::AcrossColumns.reason(), fixes.cloned().collect::<Vec<_>>()).into())
            }
            (Some(flaw), _) => Err(ReadError::new(flaw.reason(), quote_fixes(text.as_bytes())).into()),
            (None, Some(doubt)) => Err(doubt.clone().into()),
            (None, None) if is_too_long => Err(RecordError::invalid(self.file.table.wrong_width(column))),
            (None, None) => visited,
        }
    }
}

impl chunk::Records for Records {
    fn count(&self) -> usize {
        self.texts.records.len()
    }

    fn initial_schema(&self) -> ObservedSchema {
        self.file.table.header.shape()
    }

    fn column_names(&self) -> Option<&[String]> {
        Some(&self.file.table.header.names)
    }

    fn observe(&self, record: usize, shape: &mut ObservedSchema) -> Result<(), RecordError> {
        self.cells(record, |_, _| Ok(()))?;
        self.cells(record, |column, text| {
            shape.column(&self.file.table.header.names[column]).observe(self.file.token(column, text, false));
            Ok(())
        })
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, decoding: &mut DecodeState) -> Result<(), RecordError> {
        rows.push_struct();
        self.cells(record, |column, text| {
            self.file
                .table
                .header
                .fill(rows, column, decoding, |takes_any_text, _| Ok(self.file.token(column, text, takes_any_text)))
        })
    }

    fn locate(&self, record: usize) -> (u64, String) {
        self.texts.locate(record)
    }
}
