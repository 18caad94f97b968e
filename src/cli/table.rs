//! A preview as a table for the terminal.

use unicode_width::UnicodeWidthStr;

use crate::diagnostics::messages;
use crate::engine::Preview;
use crate::value::print::Printer;

const WIDEST_CELL: usize = 48;

pub fn render(preview: &Preview) -> String {
    let columns = preview.columns.iter().enumerate().map(|(place, (name, ty))| {
        let mut cells = vec![messages::one_line(name, WIDEST_CELL), ty.brief(), String::new()];
        for batch in &preview.batches {
            let printer = Printer::new(batch.column(place));
            cells.extend((0..batch.num_rows()).map(|row| match printer.to_text(row) {
                None => "null".into(),
                Some(text) if text.is_empty() || text == "null" => format!("\"{text}\""),
                Some(text) => messages::one_line(&text, WIDEST_CELL),
            }));
        }
        let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
        cells[2] = "─".repeat(width);
        let padded = |cell: String| match " ".repeat(width.saturating_sub(cell.width())) {
            padding if ty.is_number() => padding + &cell,
            padding => cell + &padding,
        };
        cells.into_iter().map(padded).collect::<Vec<_>>()
    });
    let columns: Vec<_> = columns.collect();
    let line = |row: usize| {
        columns.iter().map(|cells| cells[row].as_str()).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    (0..columns.first().map_or(0, Vec::len)).map(line).collect()
}
