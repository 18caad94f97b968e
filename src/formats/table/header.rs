//! Header detection: decides whether a line is a header or a row, and how many lines the header has.
//!
//! Text above a column of numbers or dates is evidence of a header, and a value of the column's own type is evidence of
//! a row. Where all columns are text, the evidence is common column names and repeated values instead.

use std::collections::HashSet;

use super::cell_type::CellType;
use super::line::{Cell, Line};
use super::profile::TableProfile;
use crate::formats::vocabulary;

/// A detected header has at most this many lines. The setting `header_rows` may ask for more.
const MAX_HEADER_ROWS: usize = 4;

/// What a line seems to be, given the lines below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeaderGuess {
    Header,
    Row,
    /// The line is text above text. A table usually has a header, but there is no evidence that this one does.
    Unknown,
    /// There is evidence for both.
    Ambiguous,
}

/// Classifies `line` against the lines below it. `earlier_names` are the column names of an earlier file, in lower
/// case.
pub fn classify(line: &Line, below: &[Line], earlier_names: &HashSet<String>) -> HeaderGuess {
    let profile = TableProfile::of(below);
    let agreement = profile.agreement(line);
    let is_name =
        |cell: &&Cell| vocabulary::is_column_name(&cell.text) || earlier_names.contains(&cell.text.to_lowercase());
    let names = line.cells.iter().filter(is_name).count();
    if !earlier_names.is_empty() && line.cells.iter().all(|cell| earlier_names.contains(&cell.text.to_lowercase())) {
        return HeaderGuess::Header;
    }
    if below.is_empty() {
        let has_values = line.cells.iter().any(|cell| cell.cell_type.is_typed() && !is_year(cell));
        if names * 2 >= line.cells.len() {
            return HeaderGuess::Header;
        }
        return if has_values { HeaderGuess::Row } else { HeaderGuess::Unknown };
    }
    if agreement.matches == 0 && agreement.conflicts > 0 {
        return HeaderGuess::Header;
    }
    if agreement.matches == 0 {
        // The first column may be an index, which has no name.
        let leaves_typed_columns_unnamed = profile.typed_columns().any(|column| column > 0);
        return match classify_among_texts(line, below, is_name) {
            HeaderGuess::Unknown if leaves_typed_columns_unnamed && names == 0 => HeaderGuess::Ambiguous,
            guess => guess,
        };
    }
    let matching: Vec<&Cell> = line.cells.iter().filter(|cell| profile.matches(cell)).collect();
    let has_other_evidence =
        agreement.conflicts > 0 || names > 0 || line.cells[0].column > 0 && profile.is_usually_filled(0);
    if are_numeric_headings(&matching, below) {
        let is_integer = |cell: &Cell| cell.text.bytes().all(|byte| byte.is_ascii_digit());
        let heads_fractions = |cell: &&Cell| {
            below.iter().filter_map(|other| other.cell(cell.column)).filter(|cell| is_integer(cell)).count() * 4
                < below.len()
        };
        let are_years =
            matching.iter().all(|cell| is_year(cell)) && (matching.len() > 1 || heads_fractions(&matching[0]));
        return if are_years || has_other_evidence { HeaderGuess::Header } else { HeaderGuess::Ambiguous };
    }
    let is_clearly_a_value = |cell: &&Cell| !cell.text.bytes().all(|byte| byte.is_ascii_digit());
    let conflicts = agreement.conflicts;
    if conflicts == 0 || matching.iter().copied().filter(is_clearly_a_value).count() > conflicts * 3 {
        HeaderGuess::Row
    } else if names > 0 || conflicts > agreement.matches * 2 {
        HeaderGuess::Header
    } else if conflicts * 2 <= agreement.matches && !profile.conflicts(&line.cells[0]) {
        // One cell such as "pending" does not make a line of values a header, unless it is in the first column.
        HeaderGuess::Row
    } else {
        HeaderGuess::Ambiguous
    }
}

/// Classifies a line that has no cell in a typed column. A value that recurs in its own column is not that column's
/// name, and neither is a code shaped like the column's other codes.
fn classify_among_texts(line: &Line, below: &[Line], is_name: impl Fn(&&Cell) -> bool) -> HeaderGuess {
    let others = |cell: &Cell| -> Vec<&str> {
        let lines = below.iter().filter(|other| !other.has_same_cells(line));
        lines.filter_map(|other| Some(other.cell(cell.column)?.text.as_str())).collect()
    };
    let repeats = |cell: &Cell| others(cell).iter().filter(|text| **text == cell.text).count();
    let is_one_more_code = |cell: &&Cell| {
        let is_alike =
            |text: &&str| text.len() == cell.text.len() && text.bytes().all(|byte| byte.is_ascii_uppercase());
        let others = others(cell);
        others.len() > 2 && is_alike(&cell.text.as_str()) && others.iter().all(is_alike) && !is_name(cell)
    };
    let cells = || line.cells.iter().filter(|cell| cell.cell_type != CellType::Missing);
    let names = cells().filter(|cell| is_name(cell) && repeats(cell) == 0).count();
    let often_repeated = cells().filter(|cell| repeats(cell) > 1).count();
    if names * 2 >= line.cells.len() || line.cells.iter().all(|cell| is_name(&cell)) {
        HeaderGuess::Header
    } else if line.cells.len() == 1 {
        HeaderGuess::Unknown
    } else if often_repeated > names {
        HeaderGuess::Row
    } else if names == 0 && cells().any(|cell| repeats(cell) == 1 || is_one_more_code(&cell)) {
        HeaderGuess::Ambiguous
    } else {
        HeaderGuess::Unknown
    }
}

/// Whether a line is a row with its label and one repeated word, such as "withheld", in place of its numbers.
pub fn repeats_one_placeholder(line: &Line, profile: &TableProfile) -> bool {
    if profile.used_columns().next().is_some_and(|first| line.cell(first).is_none()) {
        return false;
    }
    let texts: Vec<&str> =
        line.cells.iter().filter(|cell| profile.conflicts(cell)).map(|cell| cell.text.as_str()).collect();
    texts.len() > 1 && texts.iter().all(|text| *text == texts[0])
}

fn is_year(cell: &Cell) -> bool {
    cell.text.len() == 4 && cell.text.parse().is_ok_and(|year: u16| (1800..=2100).contains(&year))
}

/// Whether numbers are column names: years, or an ascending series such as ages or months, unlike those below them.
fn are_numeric_headings(cells: &[&Cell], below: &[Line]) -> bool {
    let are_years = |cells: &[&Cell]| !cells.is_empty() && cells.iter().all(|cell| is_year(cell));
    let is_series = |cells: &[&Cell]| {
        let numbers: Vec<i128> =
            cells.iter().filter_map(|cell| cell.text.parse::<i64>().ok()).map(i128::from).collect();
        let steps: HashSet<i128> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
        numbers.len() == cells.len() && numbers.len() >= 3 && steps.len() == 1 && numbers[1] > numbers[0]
    };
    let under =
        |line: &'_ Line| -> Vec<Cell> { cells.iter().filter_map(|cell| line.cell(cell.column)).cloned().collect() };
    let is_common_below = |test: &dyn Fn(&[&Cell]) -> bool| {
        let alike = below.iter().filter(|line| test(&under(line).iter().collect::<Vec<_>>())).count();
        alike * 3 > below.len()
    };
    are_years(cells) && !is_common_below(&are_years) || is_series(cells) && !is_common_below(&is_series)
}

/// Whether a line below the header gives the columns' units.
pub fn is_units(line: &Line, profile: &TableProfile) -> bool {
    let over_numbers = || line.cells.iter().filter(|cell| profile.column(cell.column).is_typed());
    let units = over_numbers().filter(|cell| vocabulary::is_unit(&cell.text)).count();
    let labels_a_row = line.cells.iter().any(|cell| {
        !profile.column(cell.column).is_typed()
            && cell.cell_type == CellType::Text
            && !cell.text.starts_with(['(', '['])
            && !cell.text.to_lowercase().starts_with("unit")
    });
    !line.has_typed_cell() && !labels_a_row && units > 0 && units * 2 >= profile.agreement(line).conflicts
}

/// Whether a line has a name above every used column, except perhaps the first. Of numbers, only years are names.
pub fn names_every_column(line: &Line, profile: &TableProfile) -> bool {
    let is_named = |column: usize| column == 0 || line.cell(column).is_some();
    let is_value = |cell: &Cell| cell.cell_type == CellType::Number && !is_year(cell);
    line.value_count() > 1
        && !line.has_label()
        && !line.cells.iter().any(is_value)
        && profile.used_columns().all(is_named)
}

/// Whether a header made of `lines` needs `other` too, because it leaves a column unnamed or gives two the same name.
fn needs_line(lines: &[Line], other: &Line, profile: &TableProfile) -> bool {
    let named: HashSet<usize> = lines.iter().flat_map(|line| &line.cells).map(|cell| cell.column).collect();
    let fills_a_gap = other.cells.iter().any(|cell| {
        !named.contains(&cell.column)
            && profile.column(cell.column).filled > 0
            && (cell.column > 0 || other.value_count() > 1)
    });
    let names = super::names::join(lines, true);
    let distinct: HashSet<&String> = names.iter().filter(|name| !name.is_empty()).collect();
    fills_a_gap || distinct.len() < names.iter().filter(|name| !name.is_empty()).count()
}

/// Grows the header at `index` down and up into a multi-row header, in which groups of columns have a name above their
/// own. `top` is the first line that may belong to it.
pub fn extend(lines: &[Line], top: usize, index: usize, earlier_names: &HashSet<String>) -> std::ops::Range<usize> {
    let mut header = index..index + 1;
    while header.len() < MAX_HEADER_ROWS && header.end + 1 < lines.len() {
        let next = &lines[header.end];
        let below = &lines[header.end + 1..];
        let profile = TableProfile::of(below);
        // Under a blank corner, a line that starts with a text is a row with its label.
        let has_row_label = next.cell(0).is_some() && names_every_column(&lines[header.end - 1], &profile);
        let is_distinct =
            |line: &Line| line.cells.iter().map(|cell| &cell.text).collect::<HashSet<_>>().len() == line.value_count();
        let last = &lines[header.end - 1];
        let is_complete = last.has_label() || has_row_label && is_distinct(last);
        let continues = !next.follows_gap
            && !is_complete
            && next.value_count() > 1
            && needs_line(&lines[header.clone()], next, &profile)
            && continues_a_header(next, below, &profile, earlier_names);
        if !continues {
            break;
        }
        header.end += 1;
    }
    let profile = TableProfile::of(&lines[header.end..]);
    while header.len() < MAX_HEADER_ROWS && header.start > top && !lines[header.start].follows_gap {
        let above = &lines[header.start - 1];
        let is_title = above.has_label() || above.is_prose || above.is_comment() || is_lone_title(above, &profile);
        if is_title || !needs_line(&lines[header.clone()], above, &profile) {
            break;
        }
        header.start -= 1;
    }
    header
}

/// Whether `line` is a further row of a header. It need only cover a third of the typed columns, since in a header of
/// three rows the line below it is still text.
fn continues_a_header(line: &Line, below: &[Line], profile: &TableProfile, earlier_names: &HashSet<String>) -> bool {
    let covers_the_numbers = profile.agreement(line).conflicts * 3 >= profile.typed_columns().count();
    classify(line, below, earlier_names) == HeaderGuess::Header
        && (covers_the_numbers || line.has_typed_cell())
        && !repeats_one_placeholder(line, profile)
}

/// Whether a line is a single cell at the table's left edge. A single cell further right may name a group of columns.
fn is_lone_title(line: &Line, profile: &TableProfile) -> bool {
    line.value_count() == 1 && line.cells[0].column <= profile.used_columns().next().unwrap_or(0)
}
