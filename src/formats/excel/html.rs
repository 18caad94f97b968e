//! The tables of an HTML page, each as a sheet. Many programs export one under the name `.xls`.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use regex::bytes::Regex;

use super::grid::{Cell, CellPosition, Grid, MergedArea};
use super::workbook::SheetInfo;
use crate::diagnostics::Result;
use crate::formats::MAX_NESTING;
use crate::formats::io::buffer::encoding_error;
use crate::formats::io::input::Input;

/// These are the limits in the HTML standard.
const MAX_COLSPAN: u32 = 1000;
const MAX_ROWSPAN: u32 = 65_534;

/// A table whose end tag has not been read yet.
#[derive(Default)]
struct OpenTable {
    /// The index among the page's tables, in the order in which they start.
    index: usize,
    grid: Grid,
    row: u32,
    is_in_row: bool,
    next_column: u32,
    /// For each column that a cell from an earlier row reaches into, the last row that it covers.
    covered: HashMap<u32, u32>,
    cell: Option<(CellPosition, String)>,
}

pub fn read(input: &Input) -> Result<Vec<(SheetInfo, Grid)>> {
    let page = text(input)?;
    if page.trim().is_empty() {
        input.check_may_be_empty()?;
        return Ok(vec![]);
    }
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut grids: Vec<Grid> = Vec::new();
    let mut open: Vec<OpenTable> = Vec::new();
    let mut is_in_code = false;
    for Ok(token) in Tokenizer::new_with_emitter(page.as_str(), emitter) {
        match token {
            Token::StartTag(tag) if tag.name.as_slice() == b"table" => {
                if open.len() == MAX_NESTING {
                    return Err(input
                        .file
                        .unreadable(format!("its tables are nested more than {MAX_NESTING} levels deep")));
                }
                open.push(OpenTable { index: grids.len(), ..OpenTable::default() });
                grids.push(Grid::default());
            }
            Token::StartTag(tag) => {
                is_in_code = matches!(tag.name.as_slice(), b"script" | b"style");
                if let Some(table) = open.last_mut() {
                    table.start(&tag);
                }
            }
            Token::EndTag(tag) if tag.name.as_slice() == b"table" => {
                if let Some(mut table) = open.pop() {
                    table.end_cell();
                    grids[table.index] = table.grid;
                }
            }
            Token::EndTag(tag) => {
                is_in_code = false;
                if let Some(table) = open.last_mut() {
                    table.end(&tag.name);
                }
            }
            Token::String(text) if !is_in_code => {
                if let Some(table) = open.last_mut() {
                    table.add_text(&String::from_utf8_lossy(&text));
                }
            }
            _ => {}
        }
    }
    if !open.is_empty() && !page.trim_end().to_ascii_lowercase().ends_with("</html>") {
        return Err(input.file.unreadable("it is cut off inside a table"));
    }
    for mut table in open {
        table.end_cell();
        grids[table.index] = table.grid;
    }
    if grids.is_empty() {
        return Err(input.file.unreadable("it is a web page without a table"));
    }
    let named = |(index, grid)| (SheetInfo { name: format!("Table {}", index + 1), is_visible: true }, grid);
    Ok(grids.into_iter().enumerate().map(named).collect())
}

/// The page, decoded by the encoding that a `meta` tag declares or else by the detected one.
fn text(input: &Input) -> Result<String> {
    static CHARSET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)<meta[^>]*charset\s*=\s*["']?([\w-]+)"#).expect("the pattern is valid"));
    let (head, bytes) = input.head(input.bytes()?, 2048)?;
    let declared = CHARSET.captures(&head).and_then(|found| Encoding::for_label(&found[1]));
    let mut text = Vec::new();
    let read = input
        .text(bytes, declared.filter(|encoding| encoding.output_encoding() != encoding_rs::UTF_8))
        .read_to_end(&mut text);
    read.map_err(|error| input.file.unreadable(error))?;
    String::from_utf8(text).map_err(|error| {
        let line = crate::formats::io::buffer::count(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]) + 1;
        let read_error = encoding_error();
        input.error_at(line, read_error.reason).with_fixes(read_error.fixes)
    })
}

impl OpenTable {
    fn start(&mut self, tag: &StartTag<()>) {
        match tag.name.as_slice() {
            b"tr" | b"thead" | b"tbody" | b"tfoot" => self.end_row(),
            b"td" | b"th" => self.start_cell(tag),
            b"br" | b"p" | b"div" | b"li" => {
                if let Some((_, text)) = self.cell.as_mut().filter(|(_, text)| !text.is_empty()) {
                    text.truncate(text.trim_end_matches(' ').len());
                    text.push('\n');
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &[u8]) {
        match name {
            b"td" | b"th" => self.end_cell(),
            b"tr" => self.end_row(),
            _ => {}
        }
    }

    fn start_cell(&mut self, tag: &StartTag<()>) {
        self.end_cell();
        self.is_in_row = true;
        let span = |name: &[u8], max: u32| {
            let written = tag.attributes.get(name).and_then(|value| str::from_utf8(value).ok()?.trim().parse().ok());
            written.unwrap_or(1).clamp(1, max)
        };
        let mut column = self.next_column;
        while self.covered.get(&column).is_some_and(|last| *last >= self.row) {
            column += 1;
        }
        let start = (self.row, column);
        let end =
            (self.row + (span(b"rowspan", MAX_ROWSPAN) - 1), column.saturating_add(span(b"colspan", MAX_COLSPAN) - 1));
        if end != start {
            self.grid.merged.push(MergedArea { start, end });
        }
        if end.0 > start.0 && (end.1 as usize) < crate::formats::MAX_COLUMNS {
            self.covered.extend((start.1..=end.1).map(|column| (column, end.0)));
        }
        self.next_column = end.1.saturating_add(1);
        self.cell = Some((start, String::new()));
    }

    /// Appends to the open cell, collapsing each run of white space into one space as a browser does.
    fn add_text(&mut self, more: &str) {
        let Some((_, text)) = &mut self.cell else { return };
        for ch in more.chars() {
            if !ch.is_ascii_whitespace() {
                text.push(ch);
            } else if !text.is_empty() && !text.ends_with([' ', '\n']) {
                text.push(' ');
            }
        }
    }

    fn end_cell(&mut self) {
        if let Some((position, text)) = self.cell.take().filter(|(_, text)| !text.trim().is_empty()) {
            self.grid.put(position, Cell::Untyped(text.trim().to_owned()));
        }
    }

    fn end_row(&mut self) {
        self.end_cell();
        if self.is_in_row {
            self.row += 1;
        }
        self.is_in_row = false;
        self.next_column = 0;
    }
}
