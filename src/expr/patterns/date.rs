//! Java's date patterns (`SimpleDateFormat`), such as `dd.MM.yyyy`.
//!
//! Parsing is strict, whereas Java turns 31 February into a day in March.

use std::cell::OnceCell;

use chrono::format::Parsed;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::calendar_names::CalendarNames;
use super::locale::Locale;
use super::zone::{self, Zone};
use crate::diagnostics::{Error, Result};

/// The letters that stand for a field.
const FIELD_LETTERS: &str = "GyYMLdDFwWEuHkKhamsSzZX";
/// More repetitions of a letter than this count as this many.
const MAX_FIELD_WIDTH: usize = 20;
/// The most digits in a field's value, which is enough for nanoseconds.
const MAX_DIGITS: usize = 9;
/// A two-digit year below this is in the 2000s, and any other in the 1900s.
const CENTURY_PIVOT: u32 = 70;

pub struct DatePattern {
    pieces: Vec<Piece>,
    locale: Locale,
    months: OnceCell<CalendarNames>,
    weekdays: OnceCell<CalendarNames>,
}

/// One token of a pattern.
#[derive(Clone, Copy)]
pub enum Piece {
    Literal(char),
    /// A field's letter, and how many times it is repeated.
    Field(char, usize),
}

impl Piece {
    /// Whether this is a field that is written in digits.
    pub fn is_number(&self) -> bool {
        !matches!(
            self,
            Self::Literal(_) | Self::Field('G' | 'E' | 'a' | 'z' | 'Z' | 'X', _) | Self::Field('M' | 'L', 3..)
        )
    }
}

/// Splits a pattern into its fields and literal characters.
pub fn pieces(pattern: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut is_quoted = false;
    let chars: Vec<char> = pattern.chars().collect();
    for run in chars.chunk_by(|a, b| a == b) {
        let ch = run[0];
        if ch == '\'' {
            // Each pair is a literal apostrophe, and an odd one opens or closes a quotation.
            pieces.extend(std::iter::repeat_n(Piece::Literal(ch), run.len() / 2));
            is_quoted ^= run.len() % 2 == 1;
        } else if is_quoted || !ch.is_ascii_alphabetic() {
            pieces.extend(std::iter::repeat_n(Piece::Literal(ch), run.len()));
        } else if FIELD_LETTERS.contains(ch) {
            pieces.push(Piece::Field(ch, run.len().min(MAX_FIELD_WIDTH)));
        } else {
            return Err(Error::new(format!("a date pattern cannot contain {ch}"))
                .with_hint("Use yyyy, MM, dd, HH, mm, ss and SSS, with other letters in quotes"));
        }
    }
    Ok(pieces)
}

impl DatePattern {
    pub fn new(pattern: &str, locale: Locale) -> Result<Self> {
        Ok(Self { pieces: pieces(pattern)?, locale, months: OnceCell::new(), weekdays: OnceCell::new() })
    }

    /// Whether a text in this pattern names its own zone or offset.
    pub fn has_zone(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Field('z' | 'Z' | 'X', _)))
    }

    /// Appends a time in UTC to `out`.
    pub fn format(&self, time: NaiveDateTime, out: &mut String) {
        for piece in &self.pieces {
            match *piece {
                Piece::Literal(ch) => out.push(ch),
                Piece::Field(letter, width) => self.format_field(letter, width, time, out),
            }
        }
    }

    fn format_field(&self, letter: char, width: usize, time: NaiveDateTime, out: &mut String) {
        let name = |[short, full]: [&[&'static str]; 2], index: u32| {
            let names = if width > 3 { full } else { short };
            names[index as usize].trim()
        };
        let number = match (letter, width) {
            ('G', _) => return out.push_str(if time.year_ce().0 { "AD" } else { "BC" }),
            ('M' | 'L', 3..) => return out.push_str(name(self.locale.months(), time.month0())),
            ('E', _) => return out.push_str(name(self.locale.weekdays(), time.weekday().num_days_from_sunday())),
            ('a', _) => return out.push_str(if time.hour12().0 { "PM" } else { "AM" }),
            ('S', _) => {
                let end = out.len() + width.min(MAX_DIGITS);
                push_digits(time.nanosecond(), MAX_DIGITS, out);
                return out.truncate(end);
            }
            ('z', _) => return out.push_str("UTC"),
            ('Z', _) => return out.push_str("+0000"),
            ('X', _) => return out.push('Z'),
            ('y', 2) => time.year_ce().1 % 100,
            ('y', _) => time.year_ce().1,
            ('Y', 2) => time.iso_week().year().unsigned_abs() % 100,
            ('Y', _) => time.iso_week().year().unsigned_abs(),
            ('M' | 'L', _) => time.month(),
            ('d', _) => time.day(),
            ('D', _) => time.ordinal(),
            ('F', _) => time.day0() / 7 + 1,
            ('w', _) => time.iso_week().week(),
            ('W', _) => (time.day0() + 6 - time.weekday().num_days_from_monday()) / 7 + 1,
            ('u', _) => time.weekday().number_from_monday(),
            ('H', _) => time.hour(),
            ('k', _) => (time.hour() + 23) % 24 + 1,
            ('K', _) => time.hour() % 12,
            ('h', _) => time.hour12().1,
            ('m', _) => time.minute(),
            _ => time.second(),
        };
        push_digits(number, width, out);
    }

    /// Parses the local time, and the zone if the text names one. Missing fields are those of 1970-01-01 00:00.
    pub fn parse(&self, mut text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
        let mut fields = ParsedFields::default();
        for (index, piece) in self.pieces.iter().enumerate() {
            text = match *piece {
                Piece::Literal(' ') => text.strip_prefix(' ')?.trim_start_matches(' '),
                Piece::Literal(ch) => text.strip_prefix(ch)?,
                Piece::Field(letter, width) if piece.is_number() => {
                    let (digits, rest) = self.split_digits(index, letter, width, text)?;
                    fields.set_number(letter, width, digits)?;
                    rest
                }
                Piece::Field('M' | 'L', _) => {
                    let (month, rest) = self.months.get_or_init(|| self.locale.month_names()).parse(text)?;
                    fields.date.set_month(month as i64 + 1).ok()?;
                    self.skip_full_stop(index, rest)
                }
                Piece::Field('E', _) => {
                    let (day, rest) = self.weekdays.get_or_init(|| self.locale.weekday_names()).parse(text)?;
                    // The names count from Sunday, and chrono counts from Monday.
                    fields.date.set_weekday(Weekday::try_from(day as u8).ok()?.pred()).ok()?;
                    self.skip_full_stop(index, rest)
                }
                Piece::Field('a', _) => {
                    let (is_pm, rest) = parse_either(text, "AM", "PM")?;
                    fields.is_pm = Some(is_pm);
                    rest
                }
                Piece::Field('G', _) => {
                    let (is_bc, rest) = parse_either(text, "AD", "BC")?;
                    fields.is_bc = is_bc;
                    rest
                }
                Piece::Field(..) => {
                    let (zone, rest) = parse_zone(text)?;
                    fields.zone = Some(zone);
                    rest
                }
            };
        }
        if text.is_empty() { fields.resolve() } else { None }
    }

    /// Splits off the digits of the numeric field at `index`.
    fn split_digits<'t>(&self, index: usize, letter: char, width: usize, text: &'t str) -> Option<(&'t str, &'t str)> {
        // The width says where a number ends only if another number follows it directly.
        let precedes_number = self.pieces.get(index + 1).is_some_and(Piece::is_number);
        let max_digits = if precedes_number { width } else { MAX_DIGITS };
        let (digits, rest) = text.split_at(text.bytes().take(max_digits).take_while(u8::is_ascii_digit).count());
        // If the last of such numbers is short, an earlier one has lost a zero: 130 is not 13:0 in HHmm.
        let follows_number = index > 0 && self.pieces[index - 1].is_number();
        if follows_number && letter != 'S' && digits.len() < width {
            return None;
        }
        Some((digits, rest))
    }

    /// Skips the full stop of an abbreviated name, unless the pattern's next piece needs it.
    fn skip_full_stop<'t>(&self, index: usize, text: &'t str) -> &'t str {
        let is_needed = matches!(self.pieces.get(index + 1), Some(Piece::Literal('.')));
        match text.strip_prefix('.') {
            Some(rest) if !is_needed || rest.starts_with('.') => rest,
            _ => text,
        }
    }
}

/// Appends a number, with zeros before it if it has fewer than `width` digits.
#[inline]
fn push_digits(number: u32, width: usize, out: &mut String) {
    let digit = |value: u32| char::from(b'0' + (value % 10) as u8);
    match (number, width) {
        (..100, 2) => out.extend([digit(number / 10), digit(number)]),
        (..10_000, 4) => out.extend([digit(number / 1000), digit(number / 100), digit(number / 10), digit(number)]),
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(number);
            out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
            out.push_str(digits);
        }
    }
}

/// Parses one of two words of equal length, ignoring case. It returns whether that was the second, and the rest.
fn parse_either<'t>(text: &'t str, first: &str, second: &str) -> Option<(bool, &'t str)> {
    let (word, rest) = text.split_at_checked(first.len())?;
    let is_second = word.eq_ignore_ascii_case(second);
    (is_second || word.eq_ignore_ascii_case(first)).then_some((is_second, rest))
}

/// Parses an offset, or else a zone's name up to the next space.
fn parse_zone(text: &str) -> Option<(Zone, &str)> {
    if let Some((offset, rest)) = zone::parse_offset(text) {
        return Some((Zone::Fixed(offset), rest));
    }
    let (name, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    Some((Zone::named(name).ok()?, rest))
}

/// The fields that have been parsed from a text so far.
#[derive(Default)]
struct ParsedFields {
    /// The date's fields other than the year. It checks that they agree with each other.
    date: Parsed,
    year: Option<i64>,
    is_bc: bool,
    hour: u32,
    minute: u32,
    second: u32,
    nanosecond: u32,
    is_pm: Option<bool>,
    zone: Option<Zone>,
}

impl ParsedFields {
    fn set_number(&mut self, letter: char, width: usize, digits: &str) -> Option<()> {
        let value: u32 = digits.parse().ok()?;
        match letter {
            'y' | 'Y' => self.year = Some(full_year(value, digits.len(), width)?.into()),
            'M' | 'L' => self.date.set_month(value.into()).ok()?,
            'd' => self.date.set_day(value.into()).ok()?,
            'D' => self.date.set_ordinal(value.into()).ok()?,
            'w' => self.date.set_isoweek(value.into()).ok()?,
            'u' => {
                let days_from_monday = u8::try_from(value).ok()?.checked_sub(1)?;
                self.date.set_weekday(Weekday::try_from(days_from_monday).ok()?).ok()?;
            }
            'k' if value == 24 => self.hour = 0,
            'H' | 'h' | 'K' | 'k' => self.hour = value,
            'm' => self.minute = value,
            's' => self.second = value,
            'S' => self.nanosecond = value * 10_u32.pow(MAX_DIGITS.checked_sub(digits.len())? as u32),
            // The week of the month and the count of a weekday in the month are read and ignored.
            _ => {}
        }
        Some(())
    }

    fn resolve(mut self) -> Option<(NaiveDateTime, Option<Zone>)> {
        let year = self.year.map_or(1970, |year| if self.is_bc { 1 - year } else { year });
        // chrono refuses to change a field that is set, so ignoring its errors fills in just the missing fields.
        if self.date.isoweek().is_some() && self.date.day().is_none() {
            _ = self.date.set_isoyear(year);
            _ = self.date.set_weekday(Weekday::Mon);
        } else {
            _ = self.date.set_year(year);
            if self.date.ordinal().is_none() {
                _ = self.date.set_month(1);
                _ = self.date.set_day(1);
            }
        }
        let hour = match self.is_pm {
            Some(is_pm) if self.hour <= 12 => self.hour % 12 + 12 * u32::from(is_pm),
            Some(false) => return None,
            Some(true) | None => self.hour,
        };
        let time = NaiveTime::from_hms_nano_opt(hour, self.minute, self.second, self.nanosecond)?;
        let date = match (self.date.year(), self.date.month(), self.date.day()) {
            // Without other fields to agree with, chrono's general and much slower way is not needed.
            (Some(year), Some(month), Some(day))
                if self.date.weekday().is_none() && self.date.ordinal().is_none() && self.date.isoweek().is_none() =>
            {
                NaiveDate::from_ymd_opt(year, month, day)?
            }
            _ => self.date.to_naive_date().ok()?,
        };
        Some((date.and_time(time), self.zone))
    }
}

/// A year must have four digits, or two if the pattern has `y` or `yy`. The year 24 is never what was meant.
fn full_year(value: u32, digits: usize, width: usize) -> Option<u32> {
    match digits {
        4 => Some(value),
        2 if width <= 2 => Some(value + if value < CENTURY_PIVOT { 2000 } else { 1900 }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use proptest::sample::select;

    use super::*;
    use crate::testing::check_property;

    fn pattern(java: &str, locale: &str) -> DatePattern {
        DatePattern::new(java, Locale::named(locale).unwrap()).unwrap()
    }

    fn formatted(java: &str, locale: &str, time: NaiveDateTime) -> String {
        let mut text = String::new();
        pattern(java, locale).format(time, &mut text);
        text
    }

    /// The parsed time in UTC.
    fn parsed(java: &str, locale: &str, text: &str) -> Option<String> {
        let (local, zone) = pattern(java, locale).parse(text)?;
        Some(zone.unwrap_or(Zone::UTC).to_utc(local)?.to_string())
    }

    #[test]
    fn each_letter_formats_its_field() {
        let time = "2021-01-03T00:07:09.012345".parse().unwrap();
        for (java, expected) in [
            ("yyyy-MM-dd HH:mm:ss.SSS", "2021-01-03 00:07:09.012"),
            ("d/M/yy G", "3/1/21 AD"),
            ("EEE MMM, EEEE MMMM", "Sun Jan, Sunday January"),
            ("YYYY-'W'ww-u DDD", "2020-W53-7 003"),
            ("H k K h a", "0 24 0 12 AM"),
            ("z Z X", "UTC +0000 Z"),
            ("h 'o''clock' ''", "12 o'clock '"),
        ] {
            assert_eq!(formatted(java, "", time), expected);
        }
        assert_eq!(formatted("EEEE, d. MMMM", "de", time), "Sonntag, 3. Januar");
    }

    #[test]
    fn text_in_a_pattern_is_parsed() {
        for (java, locale, text, expected) in [
            ("dd.MM.yyyy", "", "1.3.2024", "2024-03-01 00:00:00"),
            ("yy", "", "69", "2069-01-01 00:00:00"),
            ("yy", "", "70", "1970-01-01 00:00:00"),
            ("HHmm", "", "0130", "1970-01-01 01:30:00"),
            ("h:mm a", "", "12:05  am", "1970-01-01 00:05:00"),
            ("s.SSS", "", "1.5", "1970-01-01 00:00:01.500"),
            ("yyyy-DDD", "", "2024-366", "2024-12-31 00:00:00"),
            ("YYYY-'W'ww", "", "2020-W01", "2019-12-30 00:00:00"),
            ("d MMM yyyy", "fr", "2 FEVR. 2024", "2024-02-02 00:00:00"),
            ("d MMM. yyyy", "en", "2 Sept. 2024", "2024-09-02 00:00:00"),
            ("yyyy-MM-dd HH:mmXXX", "", "2024-03-01 12:00+05:30", "2024-03-01 06:30:00"),
            ("yyyy-MM-dd HH z", "", "2024-07-01 12 Europe/Oslo", "2024-07-01 10:00:00"),
        ] {
            assert_eq!(parsed(java, locale, text).as_deref(), Some(expected), "{text} in {java}");
        }
    }

    #[test]
    fn impossible_or_ambiguous_text_is_refused() {
        for (java, locale, text) in [
            ("dd.MM.yyyy", "", "31.02.2024"),
            ("dd.MM.yyyy", "", "01.03.24"),
            ("dd.MM.yyyy", "", "01.03.2024 x"),
            ("HHmm", "", "130"),
            ("HH a", "", "13 AM"),
            ("EEE yyyy-MM-dd", "", "Mon 2024-03-01"),
            ("MMM", "fr", "jui"),
        ] {
            assert_eq!(parsed(java, locale, text), None, "{text} in {java}");
        }
        assert!(pieces("yyyy-MM-ddTHH").is_err());
    }

    #[test]
    fn a_formatted_time_parses_to_the_same_time() {
        let patterns = &[
            "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
            "yyyyMMddHHmmssSSS",
            "EEEE, d MMMM yyyy G h:m:s.SSS a z",
            "EEE d MMM yyyy k:mm:ss,SSS Z",
            "YYYY-'W'ww-u K:mm:ss.SSS a",
            "yyyy DDD HH mm ss SSS",
        ];
        let locales = &["en", "de", "fr", "cs", "ru"];
        // These are the years from about 1020 to 9890.
        let millis = -30_000_000_000_000..250_000_000_000_000_i64;
        check_property(300, (select(&patterns[..]), select(&locales[..]), millis), |(java, locale, millis)| {
            let time = DateTime::from_timestamp_millis(millis).unwrap().naive_utc();
            let text = formatted(java, locale, time);
            assert_eq!(parsed(java, locale, &text), Some(time.to_string()), "{text}");
        });
    }
}
