//! Time zones, by the names that Java knows.

use chrono::{FixedOffset, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::diagnostics::{Error, ErrorKind, Result};

const SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

#[derive(Clone, Copy)]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(FixedOffset::east_opt(0).unwrap());

    pub fn named(name: &str) -> Result<Self> {
        let full = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, full)| full);
        let unknown = || Error::unknown(ErrorKind::Flow, "time zone", name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        match offset(full) {
            Some((offset, "")) => Ok(Self::Fixed(offset)),
            _ => full.parse().map(Self::Named).map_err(|_| unknown()),
        }
    }

    fn offset_at(self, utc: NaiveDateTime) -> FixedOffset {
        match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&utc).fix(),
            Self::Fixed(offset) => offset,
        }
    }

    /// What the zone's clocks show.
    pub fn local(self, utc: NaiveDateTime) -> Option<NaiveDateTime> {
        utc.checked_add_offset(self.offset_at(utc))
    }

    /// A time that the clocks show twice is the first, and one that they skip is read as before the change.
    pub fn utc(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let shown =
            if let Self::Named(zone) = self { zone.offset_from_local_datetime(&local).earliest() } else { None };
        let before = || Some(self.offset_at(local.checked_sub_signed(TimeDelta::days(1))?));
        local.checked_sub_offset(shown.map(|offset| offset.fix()).or_else(before)?)
    }
}

/// Reads `Z`, `UTC`, `+01`, `-0800` or `GMT+5:30` from the start of a text, and gives the rest.
pub fn offset(text: &str) -> Option<(FixedOffset, &str)> {
    let after_name = ["GMT", "UTC", "Z"].iter().find_map(|name| text.strip_prefix(name));
    let signed = after_name.unwrap_or(text);
    let Some(unsigned) = signed.strip_prefix(['+', '-']) else { return FixedOffset::east_opt(0).zip(after_name) };
    let (digits, rest) =
        unsigned.split_at(unsigned.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b':').count());
    let (hours, minutes) =
        digits.split_once(':').unwrap_or(if digits.len() == 4 { digits.split_at(2) } else { (digits, "0") });
    let seconds =
        i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok().filter(|it| *it < 60)?) * 60;
    Some((FixedOffset::east_opt(if signed.starts_with('-') { -seconds } else { seconds })?, rest))
}
