//! Loads the filled cells of one sheet.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::Arc;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Sheets};

use crate::error::{Error, Result};
use crate::formats::input::Input;
use crate::formats::schema::Kind;
use crate::tally::NoteKind;
use crate::value::time;
use crate::words;

/// Filling merged cells may add no more than this many.
const MAX_FILLED_CELLS: u64 = 10_000_000;

type Workbook = Sheets<Cursor<Arc<[u8]>>>;

#[derive(Clone)]
pub struct Cell {
    /// `None` for an error, which `text` then describes.
    pub kind: Option<Kind>,
    pub text: String,
}

/// Each row's cells by column. Only what is filled is held, so one stray cell far away costs nothing.
pub type Grid = BTreeMap<u32, Vec<(u32, Cell)>>;

fn open(input: &Input) -> Result<Workbook> {
    let mut bytes = Vec::new();
    input.bytes()?.read_to_end(&mut bytes).map_err(|error| input.file.unreadable(error))?;
    calamine::open_workbook_auto_from_rs(Cursor::new(Arc::from(bytes)))
        .map_err(|_| input.file.unreadable("it is not a workbook, or it is damaged or has a password"))
}

pub fn names(input: &Input) -> Result<Vec<String>> {
    Ok(open(input)?.sheet_names())
}

pub fn load(input: &Input) -> Result<Grid> {
    let mut book = open(input)?;
    let name = choose_sheet(&book, input)?;
    let mut grid = Grid::new();
    let mut put = |(row, column): (u32, u32), cell: Cell| {
        if input.options.range.as_ref().is_none_or(|range| range.rows.contains(&row) && range.columns.contains(&column))
        {
            let cells = grid.entry(row).or_default();
            match cells.binary_search_by_key(&column, |(column, _)| *column) {
                Ok(place) => cells[place].1 = cell,
                Err(place) => cells.insert(place, (column, cell)),
            }
        }
    };
    let merged = merged_areas(&mut book, &name).map_err(|error| input.file.unreadable(error))?;
    let mut corners: BTreeMap<(u32, u32), Option<Cell>> = merged.iter().map(|area| (area.start, None)).collect();
    let read = each_cell(&mut book, &name, |place, cell| {
        corners.entry(place).and_modify(|corner| *corner = Some(cell.clone()));
        put(place, cell);
    });
    read.map_err(|error| input.file.unreadable(error))?;

    if !input.options.fill_merged && !merged.is_empty() {
        let areas = words::counted(merged.len() as u64, "merged area");
        input.note(
            NoteKind::MergedCells,
            format!("{areas}: the value is in the first cell of each; fill_merged repeats it"),
        );
    } else if merged.iter().map(Dimensions::len).sum::<u64>() > MAX_FILLED_CELLS {
        return Err(input.file.unreadable("its merged areas are too large to fill"));
    } else {
        for (area, cell) in merged.iter().filter_map(|area| Some((area, corners.get(&area.start)?.as_ref()?))) {
            (area.start.0..=area.end.0)
                .for_each(|row| (area.start.1..=area.end.1).for_each(|column| put((row, column), cell.clone())));
        }
    }
    Ok(grid)
}

fn choose_sheet(book: &Workbook, input: &Input) -> Result<String> {
    let sheets: Vec<_> = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
    let names = || sheets.iter().map(|sheet| sheet.name.as_str());
    if let Some(wanted) = &input.options.sheet {
        let found = names().find(|name| name.to_lowercase() == wanted.to_lowercase());
        let found = found.or_else(|| names().nth(wanted.strip_prefix('#')?.parse::<usize>().ok()?.checked_sub(1)?));
        let unknown = || {
            Error::data(format!("{} has {}", input.file.shown, words::unknown("sheet", wanted, names())))
                .in_setting("sheet")
        };
        return found.map(str::to_owned).ok_or_else(unknown);
    }
    let first = sheets.iter().find(|sheet| sheet.visible == SheetVisible::Visible).or(sheets.first());
    let first = first.ok_or_else(|| input.file.unreadable("it has no sheet"))?;
    for other in names().filter(|name| *name != first.name) {
        input.note(NoteKind::UnreadSheet, format!("the sheet {} was not read", words::quoted(other)));
    }
    Ok(first.name.clone())
}

fn merged_areas(book: &mut Workbook, name: &str) -> Result<Vec<Dimensions>, calamine::Error> {
    Ok(match book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name)?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name)?,
        _ => vec![],
    })
}

fn each_cell(book: &mut Workbook, name: &str, mut visit: impl FnMut((u32, u32), Cell)) -> Result<(), calamine::Error> {
    if let Sheets::Xlsx(book) = book {
        let mut cells = book.worksheet_cells_reader(name)?;
        while let Some(found) = cells.next_cell_with_formula()? {
            let unsaved =
                |formula| Cell { kind: None, text: format!("={formula}, a formula whose result was never saved") };
            cell(found.value.into())
                .or_else(|| found.formula.map(unsaved))
                .into_iter()
                .for_each(|cell| visit(found.pos, cell));
        }
        return Ok(());
    }
    let range = book.worksheet_range(name)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, data) in range.used_cells() {
        cell(data.clone()).into_iter().for_each(|cell| visit((top + row as u32, left + column as u32), cell));
    }
    Ok(())
}

fn cell(data: Data) -> Option<Cell> {
    let (kind, text) = match data {
        Data::Empty => return None,
        Data::Error(error) => return Some(Cell { kind: None, text: format!("the error {error}") }),
        Data::String(text) if text.is_empty() => (Kind::Blank, text),
        Data::String(text) | Data::DurationIso(text) => (Kind::Text, text),
        Data::Bool(value) => (Kind::Boolean, value.to_string()),
        Data::Int(value) => (Kind::Number, value.to_string()),
        Data::Float(value) if value.fract() == 0.0 && value.abs() < 1e18 => (Kind::Number, value.to_string()),
        // The standard library picks the other of two equally short spellings, which would not count as surviving.
        Data::Float(value) => (Kind::Number, zmij::Buffer::new().format(value).to_owned()),
        Data::DateTime(serial) if serial.is_duration() || (0.0..1.0).contains(&serial.as_f64()) => {
            (Kind::Text, clock(serial.as_f64()))
        }
        Data::DateTime(serial) => {
            serial.as_datetime().map_or_else(|| (Kind::Number, serial.as_f64().to_string()), moment)
        }
        Data::DateTimeIso(text) => time::parse_timestamp(&text).map_or((Kind::Text, text), moment),
    };
    Some(Cell { kind: Some(kind), text })
}

fn moment(moment: chrono::NaiveDateTime) -> (Kind, String) {
    if moment.time() == chrono::NaiveTime::MIN {
        (Kind::Date, moment.date().to_string())
    } else {
        (Kind::Timestamp, time::moment_text(moment))
    }
}

/// A time of day or a length of time, which no type of ours holds, as `09:30:00`.
fn clock(days: f64) -> String {
    let millis = (days.abs() * 86_400_000.0).round() as u64;
    let fraction = if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
    let sign = if days < 0.0 { "-" } else { "" };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60)
}
