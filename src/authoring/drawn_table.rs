//! Reads a table that is drawn with bars and padded with spaces, as Markdown, psql and MySQL show one.

/// Returns the cells as tab-separated text, or `None` unless the text is such a table from its first line to its last.
pub fn to_tab_separated(text: &str) -> Option<String> {
    let mut lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_border = |line: &&str| line.starts_with('+') && is_rule(line);
    lines.pop_if(|line| is_border(line));
    let lines = &lines[usize::from(is_border(lines.first()?))..];
    let [header, rule, rows @ ..] = lines else { return None };
    if !header.contains('|') || !is_rule(rule) {
        return None;
    }
    let rows = match rows {
        [rows @ .., last] if [format!("({} rows)", rows.len()), "(1 row)".into()].iter().any(|it| it == last) => rows,
        _ => rows,
    };
    let has_outer_bars = header.starts_with('|') && header.ends_with('|');
    let width = cells(header, has_outer_bars)?.len();
    let mut table = String::new();
    for line in [header].into_iter().chain(rows) {
        // With more cells than the header, there is no telling which bar belongs to a value.
        let cells = cells(line, has_outer_bars).filter(|cells| cells.len() == width)?;
        table += &cells.join("\t");
        table.push('\n');
    }
    Some(table)
}

fn is_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|ch| "-+|: ".contains(ch))
}

/// A line's cells without their padding, each quoted if it needs that.
fn cells(line: &str, has_outer_bars: bool) -> Option<Vec<String>> {
    let line = if has_outer_bars { line.strip_prefix('|')?.strip_suffix('|')? } else { line };
    let mut cells: Vec<String> = Vec::new();
    for part in line.split('|') {
        match cells.last_mut() {
            // Markdown writes a bar inside a cell as `\|`.
            Some(cell) if cell.ends_with('\\') => {
                cell.pop();
                cell.push('|');
                cell.push_str(part);
            }
            _ => cells.push(part.to_owned()),
        }
    }
    let quoted = |cell: &str| {
        if cell.contains(['"', '\t']) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.to_owned() }
    };
    Some(cells.iter().map(|cell| quoted(cell.trim())).collect())
}
