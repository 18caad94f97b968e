//! Java's date patterns, such as `dd.MM.yyyy`, in chrono's terms.

use std::fmt::Write;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{NaiveDateTime, NaiveTime};

use crate::error::{Error, Result, fail};

pub struct DatePattern {
    for_writing: Vec<Item<'static>>,
    for_reading: Vec<Item<'static>>,
}

impl DatePattern {
    pub fn new(java: &str) -> Result<Self> {
        let mut format = String::new();
        let mut is_quoted = false;
        let characters: Vec<char> = java.chars().collect();
        for run in characters.chunk_by(|a, b| a == b) {
            match run[0] {
                '\'' => {
                    format.push_str(&"'".repeat(run.len() / 2));
                    is_quoted ^= run.len() % 2 == 1;
                }
                '%' => format.push_str(&"%%".repeat(run.len())),
                letter if letter.is_ascii_alphabetic() && !is_quoted => format.push_str(field(letter, run.len())?),
                _ => format.extend(run),
            }
        }
        let items =
            |format: &str| StrftimeItems::new(format).parse_to_owned().map_err(|error| Error::new(error.to_string()));
        // On reading, `%#z` takes an offset in any spelling, `Z` included.
        Ok(Self {
            for_writing: items(&format)?,
            for_reading: items(&format.replace("%:z", "%#z").replace("%z", "%#z"))?,
        })
    }

    pub fn write(&self, moment: NaiveDateTime) -> Option<String> {
        let mut text = String::new();
        write!(text, "{}", moment.and_utc().format_with_items(self.for_writing.iter())).ok().map(|()| text)
    }

    /// Fields that the pattern leaves out are at their start: the first day, midnight.
    pub fn read(&self, text: &str) -> Option<NaiveDateTime> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.for_reading.iter()).ok()?;
        // chrono refuses to change a field that was read, which leaves just the missing ones set.
        if parsed.ordinal().is_none() {
            _ = (parsed.set_month(1), parsed.set_day(1));
        }
        _ = (parsed.set_ampm(false), parsed.set_minute(0));
        let time = if parsed.hour_mod_12().is_some() { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
        let offset = chrono::FixedOffset::east_opt(parsed.offset().unwrap_or(0))?;
        parsed.to_naive_date().ok()?.and_time(time).checked_sub_offset(offset)
    }
}

fn field(letter: char, count: usize) -> Result<&'static str> {
    Ok(match (letter, count) {
        ('y', 2) => "%y",
        ('y', _) => "%Y",
        ('M', 1) => "%-m",
        ('M', 2) => "%m",
        ('M', 3) => "%b",
        ('M', _) => "%B",
        ('d', 1) => "%-d",
        ('d', 2) => "%d",
        ('D', 1) => "%-j",
        ('D', 3) => "%j",
        ('E', ..4) => "%a",
        ('E', _) => "%A",
        ('H', 1) => "%-H",
        ('H', 2) => "%H",
        ('h', 1) => "%-I",
        ('h', 2) => "%I",
        ('a', _) => "%p",
        ('m', 1) => "%-M",
        ('m', 2) => "%M",
        ('s', 1) => "%-S",
        ('s', 2) => "%S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        ('Z', _) | ('X', 2) => "%z",
        ('X', 3) => "%:z",
        _ => fail!(
            "a date pattern cannot hold {}. Use yyyy, MM, dd, HH, mm, ss and SSS, with other letters in quotes",
            letter.to_string().repeat(count)
        ),
    })
}
