//! Splits a page of delimited text into its lines, only to count and compare them. The reader parses it later.

use crate::formats::delimited::CsvDialect;

const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];
/// The number of lines by which the delimiter is chosen.
const SAMPLE_LINES: usize = 10;

pub struct DelimitedPage<'a> {
    /// The lines that are not blank. A quoted value may contain line breaks.
    pub lines: Vec<&'a str>,
    /// Every line has as many fields as the first, so none is a title or a footer.
    pub is_rectangular: bool,
}

impl<'a> DelimitedPage<'a> {
    pub fn of(text: &'a str) -> Self {
        // The right delimiter splits every line. If a title leaves them all equal, the one with the most fields wins.
        let score = |delimiter: &&str| {
            let widths: Vec<usize> = split(text, delimiter).take(SAMPLE_LINES).map(|(_, width)| width).collect();
            (widths.iter().min().copied(), widths.iter().sum::<usize>())
        };
        let delimiter = DELIMITERS.into_iter().max_by_key(score).unwrap_or(",");
        let (lines, widths): (Vec<_>, Vec<_>) = split(text, delimiter).unzip();
        Self { lines, is_rectangular: widths.iter().all(|width| *width == widths[0]) }
    }
}

/// Yields each line that is not blank, with its number of fields.
fn split<'a>(mut text: &'a str, delimiter: &str) -> impl Iterator<Item = (&'a str, usize)> + use<'a> {
    let dialect = CsvDialect::new(delimiter);
    std::iter::from_fn(move || {
        while !text.is_empty() {
            let mut width = 0;
            let row = dialect.row(text.as_bytes(), |_| width += 1);
            let line = text[..row.length].trim_ascii();
            text = &text[row.next..];
            if !line.is_empty() {
                return Some((line, width));
            }
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_values_may_hold_line_breaks_and_other_delimiters() {
        let page = DelimitedPage::of("id;note\r\n1;\"a,b,c,d\"\r\n\r\n2;\"x\ny\"");
        assert_eq!(page.lines, ["id;note", "1;\"a,b,c,d\"", "2;\"x\ny\""]);
        assert!(page.is_rectangular);
    }

    #[test]
    fn a_title_is_noticed() {
        assert!(!DelimitedPage::of("Orders\nid,total\n1,5").is_rectangular);
    }
}
