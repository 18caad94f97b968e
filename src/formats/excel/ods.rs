//! Reads what calamine leaves out of an OpenDocument sheet: its merged areas, its error cells, and the leading zeros
//! that a number is displayed with.

use std::io::{self, BufReader, Read, Seek};

use quick_xml::events::{BytesStart, Event};

use super::grid::{Cell, Grid, MergedArea};
use super::markup::{attribute, count};
use crate::formats::infer::ScalarKind;

/// Adds merged areas, errors and leading zeros to a sheet that calamine has loaded from `file`.
pub fn complete(grid: &mut Grid, file: impl Read + Seek, sheet: &str) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(zip.by_name("content.xml")?));
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut is_in_sheet = false;
    // One element can stand for several repeated rows or columns.
    let mut rows = 0..0_u32;
    let mut columns = 0..0_u32;
    let mut displayed = String::new();
    let mut is_error = false;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(io::Error::other)? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "table" => is_in_sheet = attribute(&tag, "name").as_deref() == Some(sheet),
                "table-row" if is_in_sheet => {
                    rows = rows.end..rows.end.saturating_add(count(&tag, "number-rows-repeated").unwrap_or(1));
                    columns = 0..0;
                }
                "table-cell" | "covered-table-cell" if is_in_sheet => {
                    columns =
                        columns.end..columns.end.saturating_add(count(&tag, "number-columns-repeated").unwrap_or(1));
                    let further = |name| count(&tag, name).unwrap_or(1).saturating_sub(1);
                    let down = further("number-rows-spanned");
                    let across = further("number-columns-spanned");
                    if down > 0 || across > 0 {
                        let end = (rows.start.saturating_add(down), columns.start.saturating_add(across));
                        grid.merged.push(MergedArea { start: (rows.start, columns.start), end });
                    }
                    is_error = is_error_cell(&tag);
                    displayed.clear();
                }
                _ => {}
            },
            Event::Text(text) if is_in_sheet => displayed.push_str(&text.xml10_content()),
            Event::End(tag) if is_in_sheet && tag.local_name().as_ref() == "table-cell" => {
                let displayed = displayed.trim();
                if is_error || is_code(displayed) {
                    let cells = grid.rows.range_mut(rows.clone()).flat_map(|(_, cells)| cells);
                    for (_, cell) in cells.filter(|(column, _)| columns.contains(column)) {
                        if is_error {
                            *cell = Cell::Error(displayed.to_owned());
                        } else if is_displayed_as(cell, displayed) {
                            *cell = Cell::Value(ScalarKind::Text, displayed.into());
                        }
                    }
                }
            }
            Event::End(tag) if is_in_sheet && tag.local_name().as_ref() == "table" => return Ok(()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn is_error_cell(tag: &BytesStart) -> bool {
    tag.attributes().flatten().any(|attribute| attribute.key.0 == "calcext:value-type" && attribute.value == "error")
}

/// Whether a displayed text is digits with a leading zero, perhaps grouped by dashes.
fn is_code(displayed: &str) -> bool {
    displayed.len() > 1 && displayed.starts_with('0') && displayed.chars().all(|ch| ch.is_ascii_digit() || ch == '-')
}

/// Whether a cell is a number whose digits `code` ends with.
fn is_displayed_as(cell: &Cell, code: &str) -> bool {
    matches!(cell, Cell::Value(ScalarKind::Number, digits) if code.replace('-', "").ends_with(digits.as_str()))
}
