//! The apparent type of a cell, as a person scanning a table would see it.
//!
//! This is looser than the type that the value is read as. `£3.50` counts as a number here, although it is read as
//! text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    Text,
    Number,
    /// A date or a time of day.
    Date,
    Boolean,
    /// Mostly digits, such as `SKU-0042` or a phone number.
    Code,
    EmailOrUrl,
    /// A placeholder such as `n/a`, which can stand in any column.
    Missing,
}

impl CellType {
    pub const COUNT: usize = 7;

    /// `text` must be trimmed.
    pub fn of(text: &str) -> Self {
        const PLACEHOLDERS: [&str; 8] = ["na", "n/a", "n.a.", "nan", "null", "none", "nil", "\\n"];
        let is_placeholder_mark = || text.len() <= 3 && text.chars().all(|ch| "-–—.?*:…".contains(ch));
        let is_one_of = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        if text.contains("://") && !text.contains(' ') || is_email(text) {
            Self::EmailOrUrl
        } else if digits == 0 && (is_one_of(&PLACEHOLDERS) || is_placeholder_mark())
            || text.starts_with('#') && text.ends_with(['!', '?', 'A'])
        {
            Self::Missing
        } else if digits == 0 {
            if is_one_of(&["true", "false"]) { Self::Boolean } else { Self::Text }
        } else if is_date(text) {
            Self::Date
        } else if bare_number(text).is_some() {
            Self::Number
        } else if digits >= 3 && digits * 2 >= text.chars().filter(|ch| ch.is_alphabetic()).count() {
            Self::Code
        } else {
            Self::Text
        }
    }

    /// Whether this is more specific than text, and so is evidence about a line's role.
    pub fn is_typed(self) -> bool {
        !matches!(self, Self::Text | Self::Missing)
    }
}

fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !text.contains(' '))
}

/// Whether the text is a date or a time, such as `1/2/24`, `2024-03-01T09:00`, `09:30`, `7 Nov 2023` or `Nov 7, 2023`.
fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const MAX_LENGTH: usize = 40;
    if text.len() > MAX_LENGTH {
        return false;
    }
    let numbers: Vec<&str> = text.split(|ch: char| !ch.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    if numbers.len() < 2 || numbers[0].len() > 4 {
        return false;
    }
    let words: Vec<&str> = text.split(|ch: char| !ch.is_alphabetic()).filter(|run| !run.is_empty()).collect();
    let Some(after_first) = text.strip_prefix(numbers[0]) else {
        let is_month = |word: &&str| word.get(..3).is_some_and(|start| MONTHS.contains(&&*start.to_lowercase()));
        return words.len() <= 4 && words.iter().take(2).any(is_month);
    };
    let has_day_or_month = numbers[0].len() <= 2 || numbers[1].len() <= 2;
    match after_first.chars().next() {
        Some(':') => numbers[1].len() == 2,
        Some(separator @ ('-' | '/' | '.')) if numbers.len() > 2 => {
            numbers[1].len() <= 2 && numbers[2].len() <= 4 && text.matches(separator).count() >= 2
        }
        _ => has_day_or_month && words.len() == 1 && words[0].len() >= 3 && !text.ends_with(words[0]),
    }
}

/// The digits and separators of a number, without its sign, currency or percent sign.
fn bare_number(text: &str) -> Option<&str> {
    let is_currency_code = |word: &str| word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let mut number = text;
    if let Some((before, after)) = text.split_once(' ').filter(|(before, _)| is_currency_code(before)) {
        number = if before.len() == 3 { after } else { text };
    } else if let Some((before, _)) = text.rsplit_once(' ').filter(|(_, after)| is_currency_code(after)) {
        number = before;
    }
    let number = number.trim_matches(|ch: char| "$£€¥₹%()+-−".contains(ch) || ch.is_whitespace());
    let is_part = |ch: char| ch.is_ascii_digit() || ".,' \u{a0}\u{202f}".contains(ch);
    let is_number = number.ends_with(|last: char| last.is_ascii_digit())
        && (number.chars().all(is_part) || number.parse::<f64>().is_ok());
    is_number.then_some(number)
}

/// A number's two possible values: with the point as its decimal mark, and with the comma.
pub fn numeric_values(text: &str) -> Option<[f64; 2]> {
    let number = bare_number(text)?;
    let before = &text[..text.find(number)?];
    let sign = if before.contains(['-', '−', '(']) || text.ends_with('-') { -1.0 } else { 1.0 };
    Some(['.', ','].map(|mark| {
        let kept = number.chars().filter(|ch| *ch == mark || ch.is_ascii_alphanumeric() || "+-".contains(*ch));
        let plain: String = kept.map(|ch| if ch == mark { '.' } else { ch }).collect();
        sign * plain.parse().unwrap_or(f64::NAN)
    }))
}

#[cfg(test)]
mod tests {
    use super::CellType;

    #[test]
    fn cells_look_as_they_would_to_a_reader() {
        let cases = [
            (CellType::Number, vec!["4", "-3.50", "£1,200.00", "(45)", "1 234,5", "12%", "EUR 5", "5.00 CR", "1e-05"]),
            (
                CellType::Date,
                vec!["2024-03-01", "1/2/24", "18.09.2017", "07 Nov 2023", "04-Jul-12", "Nov 7, 2023", "9:30"],
            ),
            (CellType::Code, vec!["SKU-0042", "020-7946-0000", "FY2023", "2007-08"]),
            (CellType::EmailOrUrl, vec!["ada@example.com", "https://example.com/a"]),
            (CellType::Missing, vec!["N/A", "-", "#REF!"]),
            (CellType::Text, vec!["amount", "addr1", "Q1", "Population in 2020", "3 March"]),
        ];
        for (cell_type, texts) in cases {
            for text in texts {
                assert_eq!(CellType::of(text), cell_type, "{text}");
            }
        }
    }
}
