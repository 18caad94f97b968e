//! What the library leaves out of an OpenDocument sheet: its merged areas, its errors, and the zeros that a number is
//! shown with.

use std::io::{self, BufReader, Read, Seek};

use quick_xml::events::Event;

use super::grid::{Cell, Grid, MergedArea};
use super::markup::{attribute, count};
use crate::formats::infer::ScalarKind;

pub fn complete(grid: &mut Grid, file: impl Read + Seek, sheet: &str) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(zip.by_name("content.xml")?));
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut is_in_sheet = false;
    let (mut rows, mut columns) = (0..0_u32, 0..0_u32);
    let (mut displayed, mut is_error) = (String::new(), false);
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
                    let (down, across) = (further("number-rows-spanned"), further("number-columns-spanned"));
                    if down > 0 || across > 0 {
                        let end = (rows.start.saturating_add(down), columns.start.saturating_add(across));
                        grid.merged.push(MergedArea { start: (rows.start, columns.start), end });
                    }
                    is_error =
                        tag.attributes().flatten().any(|it| it.key.0 == "calcext:value-type" && it.value == "error");
                    displayed.clear();
                }
                _ => {}
            },
            Event::Text(text) if is_in_sheet => displayed.push_str(&text.xml10_content()),
            Event::End(tag) if is_in_sheet && tag.local_name().as_ref() == "table-cell" => {
                let displayed = displayed.trim();
                let is_code = displayed.len() > 1
                    && displayed.starts_with('0')
                    && displayed.chars().all(|it| it.is_ascii_digit() || it == '-');
                if is_error || is_code {
                    let cells = grid.rows.range_mut(rows.clone()).flat_map(|(_, cells)| cells);
                    for (_, cell) in cells.filter(|(column, _)| columns.contains(column)) {
                        match cell {
                            _ if is_error => *cell = Cell::Error(displayed.to_owned()),
                            Cell::Value(ScalarKind::Number, digits)
                                if displayed.replace('-', "").ends_with(digits.as_str()) =>
                            {
                                *cell = Cell::Value(ScalarKind::Text, displayed.to_owned());
                            }
                            _ => {}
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
