//! Excel 2003 XML, which many programs export under the name `.xls`.

use std::collections::HashMap;
use std::io::BufReader;

use chrono::NaiveDate;
use quick_xml::events::{BytesStart, Event};

use super::grid::{Cell, CellPosition, Grid, MergedArea};
use super::markup::{attribute, count};
use super::workbook::SheetInfo;
use crate::diagnostics::Result;
use crate::formats::infer::ScalarKind;
use crate::formats::io::input::Input;
use crate::formats::xml;
use crate::value::number::Number;
use crate::value::time;

#[derive(Default)]
struct WorkbookParser {
    sheets: Vec<(SheetInfo, Grid)>,
    /// The number format of each style, by its id.
    formats: HashMap<String, String>,
    style: String,
    /// The position of the current cell.
    position: CellPosition,
    /// The row and the column that come next, unless an `Index` attribute says otherwise.
    next: CellPosition,
    /// The `Type` of the `Data` that is open.
    data_type: Option<String>,
    is_in_comment: bool,
    text: String,
}

pub fn read(input: &Input) -> Result<Vec<(SheetInfo, Grid)>> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(xml::text(input)?));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut book = WorkbookParser::default();
    let mut buffer = Vec::new();
    let mut depth = 0;
    loop {
        buffer.clear();
        match reader
            .read_event_into(&mut buffer)
            .map_err(|error| input.file.unreadable(format!("not valid XML: {error}")))?
        {
            Event::Start(tag) => {
                depth += 1;
                book.start(&tag);
            }
            Event::End(tag) => {
                depth -= 1;
                book.end(tag.local_name().as_ref());
            }
            Event::Text(text) => book.text.push_str(&text.xml10_content()),
            Event::CData(text) => book.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => book.text.push_str(&html_escape::decode_html_entities(&format!("&{};", &*name))),
            Event::Eof if depth > 0 => return Err(input.file.unreadable("the XML is cut off before its end")),
            Event::Eof => return Ok(book.sheets),
            _ => {}
        }
    }
}

impl WorkbookParser {
    fn start(&mut self, tag: &BytesStart) {
        let index = || count(tag, "Index").map(|index| index.saturating_sub(1));
        match tag.local_name().as_ref() {
            "Style" => self.style = attribute(tag, "ID").unwrap_or_default(),
            "NumberFormat" => {
                if let Some(format) = attribute(tag, "Format") {
                    self.formats.insert(self.style.clone(), format);
                }
            }
            "Worksheet" => {
                let name = attribute(tag, "Name").unwrap_or_else(|| format!("Sheet{}", self.sheets.len() + 1));
                self.sheets.push((SheetInfo { name, is_visible: true }, Grid::default()));
                self.next = (0, 0);
            }
            "Row" => {
                self.position.0 = index().unwrap_or(self.next.0);
                self.next = (self.position.0.saturating_add(1).saturating_add(count(tag, "Span").unwrap_or(0)), 0);
            }
            "Cell" => {
                self.position.1 = index().unwrap_or(self.next.1);
                self.style = attribute(tag, "StyleID").unwrap_or_default();
                let end = (
                    self.position.0.saturating_add(count(tag, "MergeDown").unwrap_or(0)),
                    self.position.1.saturating_add(count(tag, "MergeAcross").unwrap_or(0)),
                );
                self.next.1 = end.1.saturating_add(1);
                if end != self.position
                    && let Some((_, grid)) = self.sheets.last_mut()
                {
                    grid.merged.push(MergedArea { start: self.position, end });
                }
            }
            "Comment" => self.is_in_comment = true,
            "Data" if !self.is_in_comment => self.data_type = Some(attribute(tag, "Type").unwrap_or_default()),
            _ => {
                // Formatting tags inside a value must not clear its text.
                if self.data_type.is_some() {
                    return;
                }
            }
        }
        self.text.clear();
    }

    fn end(&mut self, name: &str) {
        let Some((sheet, grid)) = self.sheets.last_mut() else { return };
        match name {
            "Comment" => self.is_in_comment = false,
            "Visible" => sheet.is_visible = self.text.trim() == "SheetVisible",
            "Data" if let Some(data_type) = self.data_type.take() => {
                let mut cell = cell(&data_type, std::mem::take(&mut self.text));
                if let Some(format) = self.formats.get(&self.style) {
                    cell.apply_format(format);
                }
                grid.put(self.position, cell);
            }
            _ => {}
        }
    }
}

fn cell(data_type: &str, text: String) -> Cell {
    let value = text.trim();
    match data_type {
        // Excel writes 17 digits of a double, while a program may write a long id.
        "Number" if value.parse::<i128>().is_ok_and(|integer| integer.to_string() == value) => Cell::digits(value),
        "Number"
            if Number::parse(value).is_some()
                && let Ok(number @ f64::MIN..=f64::MAX) = value.parse() =>
        {
            Cell::number(number)
        }
        "Boolean" if matches!(value, "0" | "1") => Cell::Value(ScalarKind::Boolean, (value == "1").to_string().into()),
        "Error" => Cell::Error(text),
        "DateTime" => match time::parse_timestamp(value) {
            // A time of day is written on the day before the calendar starts.
            Some(datetime) if Some(datetime.date()) == NaiveDate::from_ymd_opt(1899, 12, 31) => {
                Cell::duration((datetime.time() - chrono::NaiveTime::MIN).num_milliseconds() as f64 / 86_400_000.0)
            }
            Some(datetime) => Cell::datetime(datetime),
            None => Cell::string(&text),
        },
        _ => Cell::string(&text),
    }
}
