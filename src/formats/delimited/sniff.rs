//! Tells from the start of a text how its values are separated.

use super::cells::{CsvDialect, Row, SyntaxError};
use super::fixed::FixedColumns;
use crate::formats::ReadOptions;
use crate::formats::infer::decimal_mark::MarkHint;
use crate::formats::table::{SAMPLE_LINES, most_frequent};
use crate::value::cells::{COMMON_DELIMITERS, Quoting};

/// A delimiter that no line holds, so that each is one value.
pub const NO_DELIMITER: &str = "\n";

const SPACING_LINES: usize = 40;

pub struct SniffedDialect {
    pub dialect: CsvDialect,
    /// Most lines have a space after each delimiter.
    pub is_mostly_spaced: bool,
}

impl SniffedDialect {
    /// `head` is whole lines. `named` is the delimiter that the file gives for itself.
    pub fn detect(head: &str, declared: Option<&str>, extension: &str, options: &ReadOptions) -> Self {
        let head = below_comments(head, options.table.comment.as_deref());
        let is_tsv = extension == "tsv" && (head.contains('\t') || !head.contains(['|', ';']));
        let given = options.delimiter.as_deref().or(declared).or(is_tsv.then_some("\t"));
        let delimiter = given.or_else(|| detect_delimiter(head, options));
        let mut dialect = CsvDialect::new(delimiter.unwrap_or(",")).with_quoting(options.quoting.as_ref());
        dialect.comment = options.table.comment.clone();
        if !options.widths.is_empty() {
            dialect.columns = Some(FixedColumns::of_widths(&options.widths));
        } else if given.is_none() && extension != "csv" {
            dialect.columns = fixed_columns(head, delimiter);
        }
        if options.quoting.is_none() && dialect.columns.is_none() {
            dialect = with_backslashes(head, &dialect).unwrap_or(dialect);
        }
        // For each line: its width, and how many of its later values start with a space, of how many.
        let mut lines = Vec::new();
        for (cells, _) in dialect.rows(head).take(SPACING_LINES) {
            let values = || cells.iter().skip(1).flatten();
            if values().next().is_some() {
                lines.push((cells.len(), values().filter(|text| text.starts_with(' ')).count(), values().count()));
            }
        }
        let is_mostly_spaced = lines.iter().filter(|(_, spaced, all)| spaced * 2 > *all).count() * 2 > lines.len();
        // Where the header has no spaces, those in the rows are part of the values.
        let common_width = most_frequent(lines.iter().map(|(width, ..)| *width)).map(|(width, _)| width);
        let first_full = lines.iter().find(|(width, ..)| Some(*width) == common_width);
        let mut headers = lines.first().into_iter().chain(first_full);
        dialect.is_spaced = is_mostly_spaced && headers.any(|(_, spaced, all)| spaced == all);
        Self { dialect, is_mostly_spaced }
    }
}

/// The syntax in which `\"` is a quote inside a value, if the text is broken without that and whole with it.
fn with_backslashes(head: &str, dialect: &CsvDialect) -> Option<CsvDialect> {
    let is_broken =
        |dialect: &CsvDialect| dialect.rows(head).any(|(_, error)| error == Some(SyntaxError::TextAfterQuote));
    if !head.contains("\\\"") || !is_broken(dialect) {
        return None;
    }
    let escaped = dialect.clone().with_quoting(Some(&Quoting { escape: Some(b'\\'), ..Quoting::default() }));
    (!is_broken(&escaped)).then_some(escaped)
}

/// The commas of a comment say nothing about the table.
fn below_comments<'a>(head: &'a str, marker: Option<&str>) -> &'a str {
    let mut rest = head;
    while marker
        .map_or(rest.starts_with("# ") || rest.starts_with("##") || rest.starts_with("#\n"), |it| rest.starts_with(it))
    {
        rest = &rest[Row::of_line(rest.as_bytes()).next..];
    }
    if rest.trim().is_empty() { head } else { rest }
}

fn detect_delimiter(head: &str, options: &ReadOptions) -> Option<&'static str> {
    // A spreadsheet that would separate with semicolons needs none for a single column of amounts.
    let is_amount =
        |line: &str| line.split_once(',').is_some_and(|(_, cents)| cents.len() == 2) && MarkHint::of(line).is_some();
    let mut lines = head.lines().take(SAMPLE_LINES);
    if lines.next().is_some_and(|name| !name.contains(',')) && head.contains(',') && lines.all(is_amount) {
        return Some(";");
    }
    let present = COMMON_DELIMITERS.into_iter().filter(|delimiter| head.contains(delimiter));
    let scored =
        present.filter_map(|it| Some((score(head, &CsvDialect::new(it).with_quoting(options.quoting.as_ref()))?, it)));
    scored.max_by_key(|(score, _)| *score).map(|(_, delimiter)| delimiter)
}

/// How well a delimiter cuts the text into rows of one width; `None` if it hardly does.
fn score(head: &str, dialect: &CsvDialect) -> Option<(usize, bool, bool)> {
    const LINES: usize = 2 * SAMPLE_LINES;
    let mut widths = Vec::new();
    let mut prose = 0;
    let mut rest = head.as_bytes();
    while !rest.is_empty() && widths.len() < LINES {
        let (mut width, mut spaced) = (0, 0);
        let row = dialect.row(rest, |cell| {
            width += 1;
            spaced += usize::from(matches!(cell.bytes(rest), [b' ', b'a'..=b'z' | b'A'..=b'Z', ..]));
        });
        if row.length > 0 {
            widths.push(if row.error == Some(SyntaxError::TextAfterQuote) { 1 } else { width });
            prose += usize::from(spaced > 0 && dialect.delimiter == ",");
        }
        rest = &rest[row.next..];
    }
    let is_wide = |width: &usize| *width > 1;
    let (common_width, count) = most_frequent(widths.iter().copied().filter(is_wide))?;
    let wide = widths.iter().copied().filter(is_wide).count();
    let span = widths.iter().rposition(is_wide)? + 1 - widths.iter().position(is_wide)?;
    let longest_run = widths.split(|width| *width != common_width).map(<[usize]>::len).max()?;
    // A few stray semicolons in a single column of text are not a table.
    let is_table = (count > 1 || common_width > 2 && widths.len() <= 4)
        && (wide * 4 >= span * 3 || longest_run >= 5)
        && (common_width > 2 || wide * 4 >= widths.len());
    // Commas with a word after a space count for less, since titles and footers have them.
    (widths[0] > 1 || is_table).then_some(((count + wide).saturating_sub(prose), widths[0] == common_width, prose == 0))
}

/// Columns that line up win over a delimiter that is only in the values, as the comma of "Smith, John" is.
fn fixed_columns(head: &str, delimiter: Option<&str>) -> Option<FixedColumns> {
    let lines: Vec<&str> = head.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(SAMPLE_LINES).collect();
    if let Some(delimiter) = delimiter {
        let first_padded = lines.iter().find(|line| line.trim().contains("  "))?;
        if delimiter != "," || first_padded.contains(delimiter) {
            return None;
        }
    }
    FixedColumns::detect(&lines)
}
