//! Sorted rows in pages, which may be on disk, and the cursors through which a window's functions read them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::DataType;

use crate::diagnostics::Result;
use crate::engine::exec::spill::SpilledBatch;
use crate::value::gather::gather;

/// So many pages from disk stay in memory, since several cursors read each at about the same time.
const CACHED_PAGES: usize = 4;

/// Consecutive rows, numbered from 0. Each page has the columns of [`super::CompiledWindow::page_columns`]. If the window has
/// keys, a last column says in how many leading keys each row equals the one before.
#[derive(Default)]
pub struct Pages {
    pages: VecDeque<(Range<usize>, Page)>,
    row_count: usize,
    /// Pages that were read from disk, by their first row.
    cache: RefCell<VecDeque<(usize, RecordBatch)>>,
}

pub enum Page {
    Memory(RecordBatch),
    Disk(SpilledBatch),
}

impl Pages {
    /// Adds a page, and gives the numbers of its rows.
    pub fn push(&mut self, page: Page, row_count: usize) -> Range<usize> {
        let rows = self.row_count..self.row_count + row_count;
        self.row_count = rows.end;
        self.pages.push_back((rows.clone(), page));
        rows
    }

    /// Drops the pages that end before a row.
    pub fn forget_before(&mut self, row: usize) {
        while self.pages.front().is_some_and(|(rows, _)| rows.end <= row) {
            self.pages.pop_front();
        }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The rows of each page.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        self.pages.iter().map(|(rows, _)| rows.clone()).collect()
    }

    /// The page that has a row, and the numbers of its rows.
    pub fn page_at(&self, row: usize) -> Result<(Range<usize>, RecordBatch)> {
        let (rows, page) = &self.pages[self.pages.partition_point(|(rows, _)| rows.end <= row)];
        let stored = match page {
            Page::Memory(batch) => return Ok((rows.clone(), batch.clone())),
            Page::Disk(stored) => stored,
        };
        let mut cache = self.cache.borrow_mut();
        if let Some((_, batch)) = cache.iter().find(|(start, _)| *start == rows.start) {
            return Ok((rows.clone(), batch.clone()));
        }
        let batch = stored.peek()?;
        cache.truncate(CACHED_PAGES - 1);
        cache.push_front((rows.start, batch.clone()));
        Ok((rows.clone(), batch))
    }

    /// Calls `read` with a column's values in some rows, a page at a time.
    pub fn scan(
        &self,
        column: usize,
        mut rows: Range<usize>,
        mut read: impl FnMut(ArrayRef) -> Result<()>,
    ) -> Result<()> {
        while !rows.is_empty() {
            let (page_rows, page) = self.page_at(rows.start)?;
            let length = page_rows.end.min(rows.end) - rows.start;
            read(page.column(column).slice(rows.start - page_rows.start, length))?;
            rows.start += length;
        }
        Ok(())
    }

    /// A column's values in some rows, of which there is at least one.
    pub fn slice(&self, column: usize, rows: Range<usize>) -> Result<ArrayRef> {
        let mut parts = Vec::new();
        self.scan(column, rows, |part| {
            parts.push(part);
            Ok(())
        })?;
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

/// Reads one column, and converts it a page at a time.
pub struct Cursor<T> {
    column: usize,
    first_row: usize,
    values: Vec<T>,
}

impl<T> Cursor<T> {
    pub fn new(column: usize) -> Self {
        Self { column, first_row: 0, values: Vec::new() }
    }

    /// The value of a row. `convert` gets a page's column and the number of its first row.
    #[inline]
    pub fn get(
        &mut self,
        pages: &Pages,
        row: usize,
        convert: impl FnOnce(&ArrayRef, usize) -> Result<Vec<T>>,
    ) -> Result<&T> {
        if row.wrapping_sub(self.first_row) >= self.values.len() {
            self.turn_to(pages, row, convert)?;
        }
        Ok(&self.values[row - self.first_row])
    }

    #[cold]
    fn turn_to(
        &mut self,
        pages: &Pages,
        row: usize,
        convert: impl FnOnce(&ArrayRef, usize) -> Result<Vec<T>>,
    ) -> Result<()> {
        let (rows, page) = pages.page_at(row)?;
        self.values = convert(page.column(self.column), rows.start)?;
        self.first_row = rows.start;
        Ok(())
    }
}

/// Copies a column's values from rows whose numbers never fall.
pub struct Selector {
    column: usize,
    null: ArrayRef,
    /// The last row that was selected, with its value. Its page may be gone when it is selected again.
    last: Option<(usize, ArrayRef)>,
}

impl Selector {
    pub fn new(column: usize, data_type: &DataType) -> Self {
        Self { column, null: new_null_array(data_type, 1), last: None }
    }

    pub fn take(&mut self, pages: &Pages, rows: impl ExactSizeIterator<Item = Option<usize>>) -> Result<ArrayRef> {
        let mut sources = vec![self.null.clone()];
        let mut source_rows = 0..0;
        if let Some((row, value)) = &self.last {
            sources.push(value.clone());
            source_rows = *row..*row + 1;
        }
        let mut locations = Vec::with_capacity(rows.len());
        for row in rows {
            let Some(row) = row else {
                locations.push((0, 0));
                continue;
            };
            if !source_rows.contains(&row) {
                let page;
                (source_rows, page) = pages.page_at(row)?;
                sources.push(page.column(self.column).clone());
            }
            locations.push((sources.len() as u32 - 1, (row - source_rows.start) as u32));
        }
        if let Some((source, index)) = locations.iter().rfind(|(source, _)| *source > 0) {
            let index = *index as usize;
            self.last = Some((source_rows.start + index, sources[*source as usize].slice(index, 1)));
        }
        gather(&sources.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &locations)
    }
}
