//! Dialect detection ("sniffing"): finds the delimiter, the escape character and the spacing from the start of a file.
//!
//! Each candidate delimiter is scored by row consistency: the sample is split with it, and the one that gives the most
//! rows of a single width wins. Quoting is assumed to follow RFC 4180 unless the sample is only well formed with
//! backslash escapes.

use super::cells::{CsvDialect, Row, SyntaxError};
use super::fixed::FixedColumns;
use crate::formats::ReadOptions;
use crate::formats::infer::decimal_mark::MarkHint;
use crate::formats::table::{SAMPLE_LINES, most_frequent};
use crate::value::cells::{COMMON_DELIMITERS, Quoting};

/// A delimiter that no line contains, so that each line is one value.
pub const NO_DELIMITER: &str = "\n";

pub struct SniffedDialect {
    pub dialect: CsvDialect,
    /// Whether most lines have a space after each delimiter.
    pub is_mostly_spaced: bool,
}

impl SniffedDialect {
    /// Detects whatever `options` leave open. `head` holds complete lines, and `declared` is the delimiter of a `sep=`
    /// line.
    pub fn detect(head: &str, declared: Option<&str>, extension: &str, options: &ReadOptions) -> Self {
        let head = skip_comments(head, options.table.comment.as_deref());
        let is_tsv = extension == "tsv" && (head.contains('\t') || !head.contains(['|', ';']));
        let implied = if is_tsv { Some("\t") } else { None };
        let given = options.delimiter.as_deref().or(declared).or(implied);
        let delimiter = given.or_else(|| detect_delimiter(head, options));
        let mut dialect = CsvDialect::new(delimiter.unwrap_or(",")).with_quoting(options.quoting.as_ref());
        dialect.comment = options.table.comment.clone();
        if !options.widths.is_empty() {
            dialect.columns = Some(FixedColumns::of_widths(&options.widths));
        } else if given.is_none() && extension != "csv" {
            dialect.columns = fixed_columns(head, delimiter);
        }
        if options.quoting.is_none() && dialect.columns.is_none() {
            dialect = with_backslash_escapes(head, &dialect).unwrap_or(dialect);
        }
        let spacing = line_spacing(head, &dialect);
        let is_mostly_spaced = spacing.iter().filter(|line| line.spaced * 2 > line.values).count() * 2 > spacing.len();
        // If the header has no spaces, those in the rows are part of the values.
        let common_width = most_frequent(spacing.iter().map(|line| line.width)).map(|(width, _)| width);
        let first_full = spacing.iter().find(|line| Some(line.width) == common_width);
        let mut headers = spacing.first().into_iter().chain(first_full);
        dialect.is_spaced = is_mostly_spaced && headers.any(|line| line.spaced == line.values);
        Self { dialect, is_mostly_spaced }
    }
}

/// How many of a line's values start with a space.
struct LineSpacing {
    width: usize,
    /// The number of values after the first cell.
    values: usize,
    spaced: usize,
}

/// The spacing of each of the first lines that has a value after its first cell.
fn line_spacing(head: &str, dialect: &CsvDialect) -> Vec<LineSpacing> {
    const MAX_LINES: usize = 40;
    let mut lines = Vec::new();
    for (cells, _) in dialect.rows(head).take(MAX_LINES) {
        let values: Vec<_> = cells.iter().skip(1).flatten().collect();
        if !values.is_empty() {
            let spaced = values.iter().filter(|text| text.starts_with(' ')).count();
            lines.push(LineSpacing { width: cells.len(), values: values.len(), spaced });
        }
    }
    lines
}

/// The dialect in which `\"` is an escaped quote, if the sample is malformed without that and well formed with it.
fn with_backslash_escapes(head: &str, dialect: &CsvDialect) -> Option<CsvDialect> {
    let is_broken =
        |dialect: &CsvDialect| dialect.rows(head).any(|(_, error)| error == Some(SyntaxError::TextAfterQuote));
    if !head.contains("\\\"") || !is_broken(dialect) {
        return None;
    }
    let escaped = dialect.clone().with_quoting(Some(&Quoting { escape: Some(b'\\'), ..Quoting::default() }));
    (!is_broken(&escaped)).then_some(escaped)
}

/// The sample without its leading comments, whose commas say nothing about the table.
fn skip_comments<'a>(head: &'a str, marker: Option<&str>) -> &'a str {
    let is_comment = |line: &str| match marker {
        Some(marker) => line.starts_with(marker),
        None => ["# ", "##", "#\n"].iter().any(|marker| line.starts_with(marker)),
    };
    let mut rest = head;
    while is_comment(rest) {
        rest = &rest[Row::of_line(rest.as_bytes()).next..];
    }
    if rest.trim().is_empty() { head } else { rest }
}

fn detect_delimiter(head: &str, options: &ReadOptions) -> Option<&'static str> {
    // A single column of amounts with decimal commas is a semicolon file that happens to need no semicolon.
    let is_amount =
        |line: &str| line.split_once(',').is_some_and(|(_, cents)| cents.len() == 2) && MarkHint::of(line).is_some();
    let mut lines = head.lines().take(SAMPLE_LINES);
    if lines.next().is_some_and(|name| !name.contains(',')) && head.contains(',') && lines.all(is_amount) {
        return Some(";");
    }
    let mut scores = Vec::new();
    for delimiter in COMMON_DELIMITERS.into_iter().filter(|delimiter| head.contains(delimiter)) {
        if let Some(score) = score(head, &CsvDialect::new(delimiter).with_quoting(options.quoting.as_ref())) {
            scores.push((score, delimiter));
        }
    }
    scores.into_iter().max_by_key(|(score, _)| *score).map(|(_, delimiter)| delimiter)
}

/// How well a delimiter fits a sample. Scores are compared field by field, and the greater is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// One point for each row with several values, and another if it has the most common width.
    points: usize,
    first_row_fits: bool,
    has_no_prose: bool,
}

/// Scores a dialect by how consistently it splits the sample. It is `None` if the result is not a table at all.
fn score(head: &str, dialect: &CsvDialect) -> Option<Score> {
    const LINES: usize = 2 * SAMPLE_LINES;
    let mut widths = Vec::new();
    let mut prose = 0;
    let mut rest = head.as_bytes();
    while !rest.is_empty() && widths.len() < LINES {
        let mut width = 0;
        let mut spaced = 0;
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
    if widths[0] <= 1 && !is_table {
        return None;
    }
    // A comma followed by a space and a word counts for less, since titles and footers have those.
    let points = (count + wide).saturating_sub(prose);
    Some(Score { points, first_row_fits: widths[0] == common_width, has_no_prose: prose == 0 })
}

/// Detects fixed-width columns. They win over a delimiter that occurs only inside values, like the comma in "Smith,
/// John".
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

#[cfg(test)]
mod tests {
    use super::*;

    fn sniff(text: &str, extension: &str) -> CsvDialect {
        SniffedDialect::detect(text, None, extension, &ReadOptions::default()).dialect
    }

    #[test]
    fn the_delimiter_that_gives_consistent_rows_wins() {
        let cases = [
            ("a,b\n1,2\n", ","),
            ("a\tb\n1\t2\n", "\t"),
            ("a|b\nx,y|2\nz|3\n", "|"),
            ("item;price\nnut;1,50\nbolt;2,75\n", ";"),
            ("name,note\nAda,\"a;b;c\"\nBo,\"d;e;f\"\n", ","),
            ("Stock, by site, in March\nitem;n\nnut;1\nbolt;2\n", ";"),
            ("# made, as ever, by hand\n# one, two, three\na|b\n1|2\n", "|"),
        ];
        for (text, delimiter) in cases {
            assert_eq!(sniff(text, "csv").delimiter, delimiter, "{text:?}");
        }
    }

    #[test]
    fn a_single_column_is_not_split() {
        assert_eq!(sniff("price\n1,50\n12,00\n", "csv").delimiter, ";");
        assert_eq!(sniff("note\nlate; sorry\nfine\npaid\nsent\n", "csv").delimiter, ",");
        assert_eq!(sniff("name\nSmith, John\n", "tsv").delimiter, "\t");
    }

    #[test]
    fn the_setting_wins_over_a_declared_delimiter_and_that_over_detection() {
        let delimiter = |options| SniffedDialect::detect("a,b\n1,2\n", Some(";"), "csv", &options).dialect.delimiter;
        assert_eq!(delimiter(ReadOptions::default()), ";");
        assert_eq!(delimiter(ReadOptions { delimiter: Some("|".into()), ..ReadOptions::default() }), "|");
    }

    #[test]
    fn a_backslash_escapes_only_if_the_text_is_malformed_otherwise() {
        let escape = |text| sniff(text, "csv").quoting.and_then(|quoting| quoting.escape);
        assert_eq!(escape(r#"1,"say \"no\" twice""#), Some(b'\\'));
        assert_eq!(escape(r#"1,"C:\temp\""#), None);
    }

    #[test]
    fn spaces_after_delimiters_are_dropped_only_if_the_header_has_them_too() {
        assert!(sniff("a, b\n1, x\n2, y\n", "csv").is_spaced);
        assert!(!sniff("a,b\n1, x\n2, y\n", "csv").is_spaced);
    }

    #[test]
    fn aligned_columns_are_fixed_width_unless_the_file_is_named_csv() {
        let text = "name         town\nSmith, John  Hull\nLee, Ada     York\nWu, Bo       Bath\n";
        assert_eq!(sniff(text, "txt").columns.unwrap().widths(), [13, 4]);
        assert!(sniff(text, "csv").columns.is_none());
    }
}
