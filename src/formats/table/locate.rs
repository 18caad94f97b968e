//! Divides the sampled lines into preamble, header, subheader and rows.
//!
//! The settings come first. Whatever they leave open is detected, and an ambiguous result is an error with fixes.

use std::collections::HashSet;
use std::ops::Range;

use super::header::{self, HeaderGuess};
use super::line::Line;
use super::profile::TableProfile;
use super::start::{self, StartError};
use super::{TableInput, error_at_line, two_tables};
use crate::diagnostics::{Fix, Result, messages};
use crate::formats::infer::ReadError;
use crate::formats::io::input::Input;
use crate::formats::keys;

/// A further header is looked for in this many lines below the first.
const MAX_SUBHEADER_ROWS: usize = 4;

/// Where the header is among the sampled lines. The lines before it are the preamble.
pub struct HeaderLocation {
    /// The indices of the header's lines. If there is no header, it is an empty range at the table's start.
    pub header: Range<usize>,
    /// The number of lines below the header that are not rows, such as a line of units.
    pub subheader_rows: usize,
}

/// Locates the header. If the limit ends before a second table, that table is removed from `lines`.
pub fn find(input: &Input, table_input: &TableInput, lines: &mut Vec<Line>) -> Result<HeaderLocation> {
    let options = &input.options.table;
    let first_table = input.earlier.first_table.get();
    let earlier_names = first_table.filter(|first| first.has_header).into_iter().flat_map(|first| &first.names);
    let mut earlier_names: HashSet<String> = earlier_names.map(|name| name.to_lowercase()).collect();
    if !earlier_names.is_empty() {
        earlier_names.extend(input.options.aliases.0.iter().map(|(alias, _)| alias.to_lowercase()));
    }
    if input.limit.is_some() {
        drop_unreached_table(lines, input.max_evidence(), &earlier_names);
    }
    let start = find_start(input, table_input, lines, &earlier_names)?;
    let detected = header::extend(lines, 0, start, &earlier_names);
    let header = match options.header_rows {
        Some(count) => {
            let first = if count > 1 { detected.start.max(detected.end.saturating_sub(count)) } else { start };
            first..lines.len().min(first.saturating_add(count))
        }
        None if options.has_header || options.subheader_rows > Some(0) || detected.len() > 1 => detected,
        None if has_header(input, &lines[start..], &earlier_names)? => detected,
        None => start..start,
    };
    let subheader_rows = match options.subheader_rows {
        Some(count) => count.min(lines.len() - header.end),
        None if header.is_empty() || options.header_rows.is_some() => 0,
        None => count_subheader_rows(input, lines, &header)?,
    };
    Ok(HeaderLocation { header, subheader_rows })
}

fn drop_unreached_table(lines: &mut Vec<Line>, limit: usize, earlier_names: &HashSet<String>) {
    let Err(StartError::TwoTables(second)) = start::find(lines, earlier_names) else { return };
    let first_table = &lines[..second];
    let Ok(start) = start::find(first_table, earlier_names) else { return };
    let body = &first_table[header::extend(first_table, 0, start, earlier_names).end..];
    if body.iter().filter(|line| line.has_typed_cell() && line.total_label().is_none()).count() >= limit {
        lines.truncate(second);
    }
}

fn find_start(
    input: &Input,
    table_input: &TableInput,
    lines: &[Line],
    earlier_names: &HashSet<String>,
) -> Result<usize> {
    let options = &input.options.table;
    if table_input.has_explicit_start || options.header_rows == Some(0) {
        return Ok(0);
    }
    match start::find(lines, earlier_names) {
        Ok(start) => Ok(start),
        Err(StartError::Ambiguous(index, _)) if options.header_rows.is_some() => Ok(index),
        Err(StartError::Ambiguous(index, read_error)) => Err(error_at_line(input, &lines[index], read_error)),
        Err(StartError::TwoTables(index)) => {
            // The second table's titles must not become rows of the first.
            let is_top = |index: &usize| lines[*index].follows_gap || lines[*index - 1].value_count() > 1;
            let top = lines[(1..=index).rev().find(is_top).unwrap_or(index)].number;
            let rest = (table_input.lines)()?.skip_while(|line| line.as_ref().is_ok_and(|line| line.number < top));
            Err(error_at_line(input, &lines[index], two_tables(&lines[index], rest)?))
        }
    }
}

/// Whether the first of `lines`, which start with the table, is a header.
fn has_header(input: &Input, lines: &[Line], earlier_names: &HashSet<String>) -> Result<bool> {
    let first = &lines[0];
    let shares_a_name = first.cells.iter().any(|cell| earlier_names.contains(&cell.text.to_lowercase()));
    let reason = match (header::classify(first, &lines[1..], earlier_names), input.earlier.first_table.get()) {
        (HeaderGuess::Header, _) => return Ok(true),
        (HeaderGuess::Row, _) => return Ok(false),
        (_, Some(_)) if shares_a_name => return Ok(true),
        (_, Some(earlier)) if !earlier.has_header => return Ok(false),
        (HeaderGuess::Unknown, None) => return Ok(true),
        (_, Some(earlier)) => {
            format!("has none of the names in the header of {}, so it may be a row", earlier.display_name)
        }
        (HeaderGuess::Ambiguous, None) => "could be the header or the first row".to_owned(),
    };
    let fixes = [Fix::new("It is the header", keys::HEADER, true), Fix::new("There is no header", keys::HEADER, false)];
    Err(error_at_line(input, first, ReadError::new(format!("{} {reason}", first.quoted()), fixes)))
}

/// Counts a line of units, which is skipped. Any other line that looks like a header is an error, since it could be
/// labels, the real header or a row.
fn count_subheader_rows(input: &Input, lines: &[Line], header: &Range<usize>) -> Result<usize> {
    let body = &lines[header.end..];
    let profile_below = |index: usize| TableProfile::of(&body[index + 1..]);
    let units = usize::from(body.len() > 1 && header::is_units(&body[0], &profile_below(0)));
    let is_header = |index: &usize| {
        let line = &body[*index];
        let is_repeated =
            lines[..header.end].iter().any(|top| top.has_same_cells(line) || top.is_same_page_title(line));
        !is_repeated && is_like_a_header(line, &profile_below(*index), *index > units)
    };
    let Some(last) = (units..body.len().min(MAX_SUBHEADER_ROWS)).rfind(is_header) else { return Ok(units) };
    let continues = |index: &usize| {
        let agreement = profile_below(*index).agreement(&body[*index]);
        agreement.matches == 0 && agreement.conflicts > 0
    };
    let count = last + 1 + (last + 1..body.len().min(MAX_SUBHEADER_ROWS)).take_while(continues).count();
    let line = &body[last];
    let first_line = lines[header.start].number;
    let reason = format!("this line and line {first_line} both look like headers: {}", line.quoted());
    let skip_label = format!("Skip {} below the header", messages::counted(count as u64, "line"));
    let fixes = [
        Fix::new(skip_label, keys::SUBHEADER_ROWS, count),
        Fix::new("Join them into one header", keys::HEADER_ROWS, header.len() + count),
        start::skip_to(line.number),
        Fix::new("Read this line as a row", keys::SUBHEADER_ROWS, units),
    ];
    Err(error_at_line(input, line, ReadError::new(reason, fixes)))
}

/// Whether a line has different texts above several typed columns. Further down, it takes more of them.
fn is_like_a_header(line: &Line, profile: &TableProfile, is_further_down: bool) -> bool {
    let conflicts: HashSet<&str> =
        line.cells.iter().filter(|cell| profile.conflicts(cell)).map(|cell| cell.text.as_str()).collect();
    let agreement = profile.agreement(line);
    conflicts.len() > 1 + usize::from(is_further_down)
        && agreement.matches == 0
        && agreement.conflicts * 2 > profile.typed_columns().count()
        && !line.is_prose
}
