//! Tells from the start of a delimited file how it is written.

use super::cells::{Flaw, Syntax};
use crate::formats::heading::{HEAD_ROWS, usual_width};
use crate::formats::schema::{DecimalMark, Kind, Token};
use crate::value::cells::{Quoting, USUAL_DELIMITERS};

pub struct Dialect {
    pub syntax: Syntax,
    pub mark: DecimalMark,
    /// Every cell is in quotes, so `""` is the only way to write a missing number.
    pub quotes_everything: bool,
}

impl Dialect {
    pub fn detect(head: &str, delimiter: Option<&str>, quoting: Option<Quoting>) -> Self {
        let best_fit =
            || USUAL_DELIMITERS.into_iter().filter_map(|it| Some((fit(head, it)?, it))).max_by_key(|pair| pair.0);
        let mut syntax = Syntax::new(delimiter.or_else(|| Some(best_fit()?.1)).unwrap_or(","));
        syntax.quoting = quoting;
        let is_spaced = |cell: &Option<std::borrow::Cow<str>>| cell.as_ref().is_some_and(|text| text.starts_with(' '));
        let first_wide = syntax.rows(head).take(HEAD_ROWS).find(|(cells, _)| cells.len() > 1);
        syntax.is_spaced = first_wide.is_some_and(|(cells, _)| cells[1..].iter().all(is_spaced));
        let mut quotes_everything = true;
        syntax.row(head.as_bytes(), |cell| quotes_everything &= cell.is_quoted);
        let mark = if syntax.delimiter == ";" { decimal_mark(head, &syntax) } else { DecimalMark::Point };
        Self { syntax, mark, quotes_everything }
    }

    #[inline]
    pub fn token<'a>(&self, text: &'a str, is_any_text_fine: bool) -> Token<'a> {
        if is_any_text_fine || text.is_empty() && !self.quotes_everything && self.syntax.quoting.is_none() {
            return Token { kind: Kind::Text, text };
        }
        Token::classify(text, self.mark)
    }
}

/// How well a delimiter cuts the text into rows of one width; `None` if it hardly does.
fn fit(head: &str, delimiter: &str) -> Option<(usize, bool)> {
    let syntax = Syntax::new(delimiter);
    let width = |(cells, flaw): (Vec<_>, _)| if flaw == Some(Flaw::TextAfterQuote) { 1 } else { cells.len() };
    let is_blank = |row: &(Vec<Option<_>>, _)| matches!(row.0[..], [None]);
    let widths: Vec<usize> = syntax.rows(head).take(HEAD_ROWS).filter(|row| !is_blank(row)).map(width).collect();
    let (usual, count) = usual_width(widths.iter().copied())?;
    let below_titles = widths.iter().skip_while(|width| **width == 1).count();
    let opens_the_file = widths[0] > 1;
    let wide = widths.iter().filter(|width| **width > 1).count();
    // One stray semicolon in a single column of text is not a table.
    (opens_the_file || count > 1 && wide * 4 >= below_titles * 3).then_some((count + wide, widths[0] == usual))
}

/// Where cells are parted by semicolons, `1.234` may be over a thousand. It is a number only if other cells show
/// that this file's mark is the point.
fn decimal_mark(head: &str, syntax: &Syntax) -> DecimalMark {
    let mut has_points = false;
    for text in syntax.rows(head).flat_map(|(cells, _)| cells).flatten() {
        if Token::classify(&text, DecimalMark::Either).kind == Kind::Number {
            if text.contains(',') {
                return DecimalMark::Comma;
            }
            let could_group_thousands =
                |(whole, rest): (&str, &str)| rest.len() == 3 && whole.len() <= 3 && whole != "0";
            has_points |=
                text.trim_start_matches('-').split_once('.').is_some_and(|parts| !could_group_thousands(parts));
        }
    }
    if has_points { DecimalMark::Point } else { DecimalMark::Comma }
}
