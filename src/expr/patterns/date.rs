//! Java's date patterns, such as `dd.MM.yyyy`. Reading is strict, where Java turns 31 February into a day in March.

use std::cell::OnceCell;

use chrono::format::Parsed;
use chrono::{Datelike, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::calendar_names::Names;
use super::locale::Locale;
use super::zone::{self, Zone};
use crate::diagnostics::{Result, fail};

const LETTERS: &str = "GyYMLdDFwWEuHkKhamsSzZX";

pub struct DatePattern {
    pieces: Vec<Piece>,
    locale: Locale,
    months: OnceCell<Names>,
    weekdays: OnceCell<Names>,
}

pub enum Piece {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Piece {
    pub fn is_number(&self) -> bool {
        !matches!(
            self,
            Self::Literal(_) | Self::Field('G' | 'E' | 'a' | 'z' | 'Z' | 'X', _) | Self::Field('M' | 'L', 3..)
        )
    }
}

pub fn pieces(java: &str) -> Result<Vec<Piece>> {
    Ok(DatePattern::new(java, Locale::named("")?)?.pieces)
}

impl DatePattern {
    pub fn new(java: &str, locale: Locale) -> Result<Self> {
        let (mut pieces, mut is_quoted) = (Vec::new(), false);
        let chars: Vec<char> = java.chars().collect();
        for run in chars.chunk_by(|a, b| a == b) {
            match run[0] {
                '\'' => {
                    pieces.extend((0..run.len() / 2).map(|_| Piece::Literal('\'')));
                    is_quoted ^= run.len() % 2 == 1;
                }
                other if is_quoted || !other.is_ascii_alphabetic() => {
                    pieces.extend(run.iter().copied().map(Piece::Literal))
                }
                letter if LETTERS.contains(letter) => pieces.push(Piece::Field(letter, run.len().min(20))),
                letter => fail!(
                    "a date pattern cannot hold {letter}. Use yyyy, MM, dd, HH, mm, ss and SSS, with other letters in quotes"
                ),
            }
        }
        Ok(Self { pieces, locale, months: OnceCell::new(), weekdays: OnceCell::new() })
    }

    /// Whether a text in this pattern names its own zone or offset.
    pub fn has_zone(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Field('z' | 'Z' | 'X', _)))
    }

    /// In UTC.
    pub fn write(&self, datetime: NaiveDateTime) -> String {
        let piece = |piece: &Piece| match *piece {
            Piece::Literal(ch) => ch.to_string(),
            Piece::Field(letter, count) => self.field(letter, count, datetime),
        };
        self.pieces.iter().map(piece).collect()
    }

    fn field(&self, letter: char, count: usize, at: NaiveDateTime) -> String {
        let name = |names: [&[&str]; 2], place: u32| names[usize::from(count > 3)][place as usize].trim().to_owned();
        let number = match (letter, count) {
            ('G', _) => return if at.year_ce().0 { "AD" } else { "BC" }.into(),
            ('M' | 'L', 3..) => return name(self.locale.months(), at.month0()),
            ('E', _) => return name(self.locale.weekdays(), at.weekday().num_days_from_sunday()),
            ('a', _) => return if at.hour12().0 { "PM" } else { "AM" }.into(),
            ('S', _) => return format!("{:09}", at.nanosecond())[..count.min(9)].into(),
            ('z', _) => return "UTC".into(),
            ('Z', _) => return "+0000".into(),
            ('X', _) => return "Z".into(),
            ('y', 2) => at.year_ce().1 % 100,
            ('y', _) => at.year_ce().1,
            ('Y', 2) => at.iso_week().year().unsigned_abs() % 100,
            ('Y', _) => at.iso_week().year().unsigned_abs(),
            ('M' | 'L', _) => at.month(),
            ('d', _) => at.day(),
            ('D', _) => at.ordinal(),
            ('F', _) => at.day0() / 7 + 1,
            ('w', _) => at.iso_week().week(),
            ('W', _) => (at.day0() + 6 - at.weekday().num_days_from_monday()) / 7 + 1,
            ('u', _) => at.weekday().number_from_monday(),
            ('H', _) => at.hour(),
            ('k', _) => (at.hour() + 23) % 24 + 1,
            ('K', _) => at.hour() % 12,
            ('h', _) => at.hour12().1,
            ('m', _) => at.minute(),
            _ => at.second(),
        };
        format!("{number:0count$}")
    }

    /// The time as written, and the zone that the text names. What the pattern leaves out is at its start.
    pub fn read(&self, mut text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
        let mut reading = Reading::default();
        for (place, piece) in self.pieces.iter().enumerate() {
            text = match *piece {
                Piece::Literal(' ') => text.strip_prefix(' ')?.trim_start_matches(' '),
                Piece::Literal(ch) => text.strip_prefix(ch)?,
                Piece::Field(letter, count) if piece.is_number() => {
                    // Only between two numbers does the count of letters say where one ends.
                    let most = if self.pieces.get(place + 1).is_some_and(Piece::is_number) { count } else { 9 };
                    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
                    // If the last of such numbers is short, one before it has lost a zero: 130 is not 13:0 in HHmm.
                    let follows_number = place > 0 && self.pieces[place - 1].is_number();
                    if follows_number && letter != 'S' && digits.len() < count {
                        return None;
                    }
                    reading.number(letter, count, digits).map(|()| rest)?
                }
                Piece::Field('M' | 'L', _) => {
                    let (month, rest) = self.months.get_or_init(|| self.locale.month_names()).read(text)?;
                    reading.date.set_month(month as i64 + 1).ok()?;
                    self.after_name(place, rest)
                }
                Piece::Field('E', _) => {
                    let (day, rest) = self.weekdays.get_or_init(|| self.locale.weekday_names()).read(text)?;
                    reading.date.set_weekday(Weekday::try_from(day as u8).ok()?.pred()).ok()?;
                    self.after_name(place, rest)
                }
                Piece::Field(letter, _) => reading.word(letter, text)?,
            };
        }
        let has_weeks = self.pieces.iter().any(|piece| matches!(piece, Piece::Field('w', _)));
        text.is_empty().then(|| reading.finish(has_weeks))?
    }

    /// Skips the full stop of a shortened name, unless the pattern's next piece needs it.
    fn after_name<'t>(&self, place: usize, text: &'t str) -> &'t str {
        let needs_stop = matches!(self.pieces.get(place + 1), Some(Piece::Literal('.')));
        match text.strip_prefix('.') {
            Some(rest) if !needs_stop || rest.starts_with('.') => rest,
            _ => text,
        }
    }
}

#[derive(Default)]
struct Reading {
    date: Parsed,
    year: Option<i64>,
    is_before_christ: bool,
    time: [u32; 4],
    is_afternoon: Option<bool>,
    zone: Option<Zone>,
}

impl Reading {
    fn number(&mut self, letter: char, count: usize, digits: &str) -> Option<()> {
        let value: u32 = digits.parse().ok()?;
        match (letter, count, digits.len()) {
            ('y' | 'Y', ..=2, 2) => self.year = Some(i64::from(value) + if value < 70 { 2000 } else { 1900 }),
            // The year 24 is never what was meant.
            ('y' | 'Y', _, length) => self.year = Some((length == 4).then_some(value.into())?),
            ('M' | 'L', ..) => self.date.set_month(value.into()).ok()?,
            ('d', ..) => self.date.set_day(value.into()).ok()?,
            ('D', ..) => self.date.set_ordinal(value.into()).ok()?,
            ('w', ..) => self.date.set_isoweek(value.into()).ok()?,
            ('u', ..) => {
                self.date.set_weekday(Weekday::try_from(u8::try_from(value).ok()?.checked_sub(1)?).ok()?).ok()?
            }
            ('H' | 'h' | 'K' | 'k', ..) => self.time[0] = if letter == 'k' && value == 24 { 0 } else { value },
            ('m', ..) => self.time[1] = value,
            ('s', ..) => self.time[2] = value,
            ('S', _, length) => self.time[3] = value * 10_u32.pow(9_u32.checked_sub(length as u32)?),
            _ => {}
        }
        Some(())
    }

    fn word<'t>(&mut self, letter: char, text: &'t str) -> Option<&'t str> {
        let words = match letter {
            'a' => ["AM", "PM"],
            'G' => ["AD", "BC"],
            _ => {
                let (name, after) = text.split_at(text.find(' ').unwrap_or(text.len()));
                let fixed = zone::offset(text).map(|(offset, rest)| (Zone::Fixed(offset), rest));
                let (zone, rest) = fixed.or_else(|| Some((Zone::named(name).ok()?, after)))?;
                self.zone = Some(zone);
                return Some(rest);
            }
        };
        let (word, rest) = text.split_at_checked(2)?;
        let is_second = words.iter().position(|known| known.eq_ignore_ascii_case(word))? == 1;
        if letter == 'a' {
            self.is_afternoon = Some(is_second);
        } else {
            self.is_before_christ = is_second;
        }
        Some(rest)
    }

    fn finish(mut self, has_weeks: bool) -> Option<(NaiveDateTime, Option<Zone>)> {
        let year = self.year.map_or(1970, |year| if self.is_before_christ { 1 - year } else { year });
        // chrono refuses to change a field that was read, which leaves just the missing ones set.
        match () {
            () if has_weeks && self.date.day().is_none() => {
                _ = (self.date.set_isoyear(year), self.date.set_weekday(Weekday::Mon))
            }
            () if self.date.ordinal().is_some() => _ = self.date.set_year(year),
            () => _ = (self.date.set_year(year), self.date.set_month(1), self.date.set_day(1)),
        }
        let [hour, minute, second, nanosecond] = self.time;
        let hour = match self.is_afternoon {
            Some(is_afternoon) if hour <= 12 => hour % 12 + 12 * u32::from(is_afternoon),
            Some(false) => return None,
            _ => hour,
        };
        let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanosecond)?;
        Some((self.date.to_naive_date().ok()?.and_time(time), self.zone))
    }
}
