//! Renders a preview as a table for the terminal.

use unicode_width::UnicodeWidthStr;

use crate::diagnostics::messages;
use crate::engine::Preview;
use crate::value::Type;
use crate::value::print::Printer;

const MAX_CELL_CHARS: usize = 48;

pub fn render(preview: &Preview) -> String {
    let mut columns = Vec::new();
    for (index, (name, ty)) in preview.columns.iter().enumerate() {
        columns.push(render_column(preview, index, name, ty));
    }
    let mut table = String::new();
    for line in 0..columns.first().map_or(0, Vec::len) {
        let cells: Vec<&str> = columns.iter().map(|cells| cells[line].as_str()).collect();
        table.push_str(cells.join("  ").trim_end());
        table.push('\n');
    }
    table
}

/// The lines of one column, padded to the same width: its name, its type, a rule, and its values.
fn render_column(preview: &Preview, index: usize, name: &str, ty: &Type) -> Vec<String> {
    let mut cells = vec![messages::one_line(name, MAX_CELL_CHARS), ty.brief()];
    for batch in &preview.batches {
        let printer = Printer::new(batch.column(index));
        cells.extend((0..batch.num_rows()).map(|row| match printer.to_text(row) {
            None => "null".into(),
            Some(text) if text.is_empty() || text == "null" => format!("\"{text}\""),
            Some(text) => messages::one_line(&text, MAX_CELL_CHARS),
        }));
    }
    let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
    cells.insert(2, "─".repeat(width));
    for cell in &mut cells {
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        if ty.is_number() {
            cell.insert_str(0, &padding);
        } else {
            cell.push_str(&padding);
        }
    }
    cells
}
