//! Finds the table on one sheet and turns its rows into records.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::grid::{Cell, CellPosition, Grid, MergedArea, Row, put_in_row};
use super::range::{CellRange, address};
use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Fix, Result, messages};
use crate::formats::infer::decimal_mark::{Convention, MarkEvidence};
use crate::formats::infer::{
    ColumnBuilder, DecimalMark, DecodeState, ObservedSchema, ReadError, RecordError, ScalarKind, ScalarToken,
};
use crate::formats::io::chunk::{Chunk, Records};
use crate::formats::io::input::Input;
use crate::formats::keys;
use crate::formats::table::{self, BodyClassifier, CellType, Line, LineAction, LineSummary, Table, TableInput};
use crate::formats::{Chunks, MAX_COLUMNS};

const CHUNK_ROWS: usize = 8192;

/// Filling merged areas may add at most this many cells.
const MAX_FILLED_CELLS: u64 = 10_000_000;

/// The part of a sheet that the settings select.
struct CroppedGrid {
    /// Each row with its number, counted from 0. A row without cells stands for all the empty rows up to the next one.
    rows: Vec<(u32, Row)>,
    left: u32,
    /// The width of each merged area, by its first cell.
    spans: HashMap<CellPosition, usize>,
}

pub struct Sheet {
    input: Input,
    cells: Arc<CroppedGrid>,
    pub table: Arc<Table>,
    /// The cells that filling merged areas adds, by row.
    filled: BTreeMap<u32, Row>,
    marks: Vec<DecimalMark>,
}

impl CroppedGrid {
    fn line(&self, index: usize) -> Line {
        let (number, cells) = &self.rows[index];
        let cells = cells.iter().filter_map(|(column, cell)| {
            let mut table_cell = table::Cell::new((column - self.left) as usize, cell.text())?;
            table_cell.span = self.spans.get(&(*number, *column)).copied().unwrap_or(1);
            if matches!(cell, Cell::Error(_) | Cell::UnsavedFormula(_)) {
                table_cell.cell_type = CellType::Missing;
            }
            Some(table_cell)
        });
        Line { number: u64::from(*number) + 1, cells: cells.collect(), ..Line::default() }
    }

    fn summary(&self, index: usize) -> LineSummary<'_> {
        let mut filled = self.rows[index].1.iter().filter(|(_, cell)| cell.is_filled());
        let first = filled.next().map(|(column, cell)| ((column - self.left) as usize, cell.text().trim().as_bytes()));
        let end_column = self.rows[index].1.last().map_or(0, |(column, _)| (column - self.left) as usize + 1);
        LineSummary { width: None, end_column, filled: usize::from(first.is_some()) + filled.count(), first }
    }
}

impl Sheet {
    /// Detects the table. It is `None` for an empty sheet.
    pub fn open(input: Input, mut grid: Grid) -> Result<Option<Self>> {
        let options = &input.options;
        let mut filled = fill_merged(&input, &mut grid)?;
        crop(&input, &mut grid.rows);
        crop(&input, &mut filled);
        let ends = |cells: &Row| (cells[0].0, cells[cells.len() - 1].0);
        let extent = grid.rows.values().chain(filled.values()).map(ends).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let left = extent.map_or(0, |(left, _)| left);
        let width = extent.map_or(0, |(left, right)| (right - left) as usize + 1);
        if width > MAX_COLUMNS {
            return Err(table::too_many_columns(&input));
        }
        let mut rows: Vec<(u32, Row)> = Vec::with_capacity(grid.rows.len());
        for (number, cells) in grid.rows {
            if let Some(&(last, _)) = rows.last()
                && last + 1 < number
            {
                rows.push((last + 1, vec![]));
            }
            rows.push((number, cells));
        }
        let span = |area: &MergedArea| (area.end.1.saturating_sub(area.start.1) as usize + 1).min(width);
        let spans = grid.merged.iter().map(|area| (area.start, span(area))).collect();
        let cells = Arc::new(CroppedGrid { rows, left, spans });
        let source = cells.clone();
        let table_input = TableInput {
            lines: Arc::new(move || {
                let cells = source.clone();
                Ok(Box::new((0..cells.rows.len()).map(move |index| Ok(cells.line(index)))))
            }),
            has_explicit_start: options.table.skip.is_some() || options.range.is_some(),
            width: Some(width),
            is_from_spreadsheet: true,
        };
        let Some(table) = Table::find(&input, table_input)? else { return Ok(None) };
        let marks = decimal_marks(&input, &cells, &table);
        Ok(Some(Self { input, cells, table: Arc::new(table), filled, marks }))
    }

    /// The address of the table's first cell.
    pub fn first_cell(&self) -> String {
        address(((self.table.first_line - 1) as u32, self.cells.left))
    }

    /// The smallest range that holds the table's header and rows.
    pub fn extent(&self) -> Option<CellRange> {
        let first = (self.table.first_line - 1) as u32;
        let last_of_header = self.table.header_lines.last().map_or(first, |line| (line - 1) as u32);
        let rows = first..=self.records(None).ok()?.last().map_or(last_of_header, |record| record.number);
        let inside = self.cells.rows.iter().filter(|(number, _)| rows.contains(number));
        let columns = inside.flat_map(|(_, cells)| cells).map(|(column, _)| *column);
        Some(CellRange { columns: columns.clone().min()?..=columns.max()?, rows })
    }

    /// The sheet's records. The rows in `written` are kept even if they are empty.
    pub fn chunks(self, written: Option<RangeInclusive<u32>>) -> Result<Chunks> {
        let records = Arc::new(self.records(written)?);
        let sheet = Arc::new(self);
        let count = records.len().div_ceil(CHUNK_ROWS).max(1);
        Ok(Box::new((0..count).map(move |index| {
            let range = index * CHUNK_ROWS..records.len().min((index + 1) * CHUNK_ROWS);
            // The sheet is in memory already, so a sample may as well have all of it.
            let size = if index + 1 == count { sheet.input.file.bytes as usize } else { 0 };
            Ok(Chunk::of_records(
                &sheet.input,
                size,
                Box::new(SheetRecords { sheet: sheet.clone(), all: records.clone(), range }),
            ))
        })))
    }

    fn records(&self, written: Option<RangeInclusive<u32>>) -> Result<Vec<Record>> {
        let rows = &self.cells.rows;
        let first = rows.partition_point(|(number, _)| u64::from(*number) + 1 < self.table.first_body_line);
        let mut body = BodyClassifier::new(self.table.clone(), self.input.clone());
        let mut records = Vec::with_capacity(rows.len() - first);
        let is_written = |number: u32| written.as_ref().is_some_and(|rows| rows.contains(&number));
        let add = |records: &mut Vec<Record>, index: usize, action: LineAction| {
            let (number, cells) = &rows[index];
            let end = match rows.get(index + 1) {
                Some((next, _)) if cells.is_empty() => *next,
                _ => number + 1,
            };
            let (is_row, read_error) = match action {
                LineAction::Keep => (true, None),
                LineAction::Skip => (false, None),
                LineAction::Reject(read_error) => (true, Some(Box::new(read_error))),
            };
            if is_row || is_written(*number) {
                records.extend((*number..end).map(|number| Record {
                    number,
                    index: Some(index),
                    read_error: read_error.clone(),
                }));
            }
        };
        let limit = self.input.limit.unwrap_or(usize::MAX);
        for index in first..=rows.len() {
            let is_row = match rows.get(index) {
                Some((number, _)) if is_written(*number) => {
                    body.count_known_rows(1);
                    Ok(true)
                }
                Some(_) => body.push(index, &self.cells.summary(index), || self.cells.line(index)),
                None => body.finish().map(|()| false),
            };
            if is_row == Ok(true) {
                add(&mut records, index, LineAction::Keep);
            }
            while let Some((index, action)) = body.next_action() {
                add(&mut records, index, action);
            }
            if records.len() >= limit {
                body.report_counts();
                break;
            }
            is_row?;
        }
        if let Some(written) = written
            && let Some((last, _)) = rows.last()
            && self.input.options.range.is_none()
        {
            const MAX_ROWS: u32 = 1 << 20;
            let empty_end = last.saturating_add(1)..=*written.end().min(&MAX_ROWS);
            records.extend(empty_end.map(|number| Record { number, index: None, read_error: None }));
        }
        records.truncate(limit);
        Ok(records)
    }
}

/// Removes the rows and columns that `range`, `skip` and `comment` exclude.
fn crop(input: &Input, rows: &mut BTreeMap<u32, Row>) {
    let options = &input.options;
    rows.retain(|number, cells| {
        if let Some(range) = &options.range {
            cells.retain(|(column, _)| range.rows.contains(number) && range.columns.contains(column));
        }
        let is_comment = |marker: &String| cells[0].1.text().starts_with(marker);
        !cells.is_empty()
            && *number as usize >= options.table.skip.unwrap_or(0)
            && !options.table.comment.iter().any(is_comment)
    });
}

/// The cells that repeat each merged area's value, if `fill_merged` is set.
fn fill_merged(input: &Input, grid: &mut Grid) -> Result<BTreeMap<u32, Row>> {
    let mut filled: BTreeMap<u32, Row> = BTreeMap::new();
    if grid.merged.is_empty() {
        return Ok(filled);
    }
    if !input.options.fill_merged {
        let areas = messages::counted(grid.merged.len() as u64, "merged area");
        let note = format!("the value of {areas} is only in the first cell. `fill_merged` repeats it");
        input.note(NoteKind::MergedCells, note);
        return Ok(filled);
    }
    if grid.merged.iter().map(MergedArea::cells).fold(0, u64::saturating_add) > MAX_FILLED_CELLS {
        return Err(input.file.unreadable("its merged areas are too large to fill"));
    }
    for index in 0..grid.merged.len() {
        let MergedArea { start, end } = grid.merged[index];
        let Some(value) = grid.get_mut(start).cloned() else { continue };
        for row in start.0..=end.0 {
            for column in start.1..=end.1 {
                put_in_row(filled.entry(row).or_default(), column, value.clone());
            }
        }
    }
    Ok(filled)
}

/// Detects each column's decimal mark. Only untyped cells, such as those of HTML, need one.
fn decimal_marks(input: &Input, cells: &CroppedGrid, table: &Table) -> Vec<DecimalMark> {
    let mut evidence = MarkEvidence::new(Convention::Other, table.header.names.len());
    let body = cells.rows.iter().filter(|(number, _)| u64::from(*number) + 1 >= table.first_body_line);
    let within_limit = body.filter(|(_, cells)| !cells.is_empty()).take(input.max_evidence());
    for (column, cell) in within_limit.flat_map(|(_, cells)| cells) {
        if let Cell::Untyped(text) = cell {
            evidence.add((column - cells.left) as usize, text);
        }
    }
    evidence.decide(input, &table.header.names)
}

struct Record {
    number: u32,
    /// The index in [`CroppedGrid::rows`]. It is `None` for an empty row below the last filled one.
    index: Option<usize>,
    read_error: Option<Box<ReadError>>,
}

/// One chunk of a sheet's records.
struct SheetRecords {
    sheet: Arc<Sheet>,
    all: Arc<Vec<Record>>,
    range: Range<usize>,
}

impl SheetRecords {
    fn record(&self, record: usize) -> &Record {
        &self.all[self.range.start + record]
    }

    /// A record's cells, each with its column in the table.
    fn cells(&self, record: usize) -> impl Iterator<Item = (usize, &Cell)> {
        let Record { number, index, .. } = self.record(record);
        let table_cell = index.iter().flat_map(|index| &self.sheet.cells.rows[*index].1);
        let all = table_cell.chain(self.sheet.filled.get(number).into_iter().flatten());
        all.map(|(column, cell)| ((column - self.sheet.cells.left) as usize, cell))
    }

    fn token<'a>(&self, record: usize, column: usize, cell: &'a Cell) -> Result<ScalarToken<'a>, RecordError> {
        let problem = match cell {
            Cell::Value(kind, text) => return Ok(ScalarToken { kind: *kind, text }),
            Cell::Untyped(text) => return Ok(ScalarToken::classify(text, self.sheet.marks[column])),
            Cell::Error(error) => format!("the error {error}"),
            Cell::UnsavedFormula(formula) => {
                format!("{formula}, a formula whose result was never saved. Open the workbook and save it")
            }
        };
        let address = address((self.record(record).number, self.sheet.cells.left + column as u32));
        let reason = format!("the cell {address} in {} holds {problem}", self.sheet.table.header.names[column]);
        Err(ReadError::new(reason, [Fix::new("Read error cells as null", keys::ON_ERROR, "null")]).into())
    }

    /// Fails for a bad record. When those are rejected, an error cell in any column counts, so that every reader of the
    /// source gets the same rows.
    fn check(&self, record: usize) -> Result<(), RecordError> {
        if let Some(read_error) = &self.record(record).read_error {
            return Err(RecordError::Invalid(read_error.clone()));
        }
        if self.sheet.input.rejects() {
            for (column, cell) in self.cells(record) {
                self.token(record, column, cell)?;
            }
        }
        Ok(())
    }
}

impl Records for SheetRecords {
    fn count(&self) -> usize {
        self.range.len()
    }

    fn initial_schema(&self) -> ObservedSchema {
        self.sheet.table.header.observed_schema()
    }

    fn column_names(&self) -> Option<&[String]> {
        Some(&self.sheet.table.header.names)
    }

    fn observe(&self, record: usize, observed: &mut ObservedSchema) -> Result<(), RecordError> {
        self.check(record)?;
        for (column, cell) in self.cells(record) {
            // An error cell matters only if its column is used, which shows when it is decoded.
            let token = self.token(record, column, cell).unwrap_or(ScalarToken { kind: ScalarKind::Blank, text: "" });
            observed.column(&self.sheet.table.header.names[column]).observe(token);
        }
        Ok(())
    }

    fn decode(&self, record: usize, rows: &mut ColumnBuilder, state: &mut DecodeState) -> Result<(), RecordError> {
        rows.push_struct();
        self.check(record)?;
        let heading = &self.sheet.table.header;
        for (column, cell) in self.cells(record) {
            heading.fill(rows, column, state, |_, state| match self.token(record, column, cell) {
                Err(_) if state.mismatches_become_null => {
                    let error = if let Cell::Error(error) = cell { error } else { "a formula without a saved result" };
                    state.made_null += 1;
                    state.error_cells.insert((heading.names[column].clone(), error.to_owned()));
                    Ok(ScalarToken::NULL)
                }
                token => token,
            })?;
        }
        Ok(())
    }

    fn locate(&self, record: usize) -> (u64, String) {
        let mut texts = Vec::new();
        for (column, cell) in self.cells(record) {
            texts.resize(texts.len().max(column + 1), "");
            texts[column] = cell.text();
        }
        (u64::from(self.record(record).number) + 1, texts.join(" | "))
    }
}
