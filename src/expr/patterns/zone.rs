//! Time zones, by the names that Java knows.

use chrono::{FixedOffset, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::diagnostics::{Error, ErrorKind, Result};

/// The legacy three-letter ids of Java's `ZoneId.SHORT_IDS`.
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

    /// The zone for an IANA name, a three-letter id or an offset.
    pub fn named(name: &str) -> Result<Self> {
        let full = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, full)| full);
        let unknown = || Error::unknown(ErrorKind::Flow, "time zone", name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        match parse_offset(full) {
            Some((offset, "")) => Ok(Self::Fixed(offset)),
            _ => full.parse().map(Self::Named).map_err(|_| unknown()),
        }
    }

    #[inline]
    fn offset_at(self, utc: NaiveDateTime) -> FixedOffset {
        match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&utc).fix(),
            Self::Fixed(offset) => offset,
        }
    }

    /// The local time in this zone at a time in UTC.
    #[inline]
    pub fn to_local(self, utc: NaiveDateTime) -> Option<NaiveDateTime> {
        let offset = self.offset_at(utc);
        if offset.local_minus_utc() == 0 { Some(utc) } else { utc.checked_add_offset(offset) }
    }

    /// The time in UTC at a local time. Around a change of offset, an ambiguous time is the earlier one, and a time
    /// that is skipped gets the offset from before the change.
    pub fn to_utc(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => match zone.offset_from_local_datetime(&local).earliest() {
                Some(offset) => offset.fix(),
                None => self.offset_at(local.checked_sub_signed(TimeDelta::days(1))?),
            },
        };
        local.checked_sub_offset(offset)
    }
}

/// Parses `Z`, `UTC`, `+01`, `-0800` or `GMT+5:30` at the start of a text, and returns the rest too.
pub fn parse_offset(text: &str) -> Option<(FixedOffset, &str)> {
    let after_name = ["GMT", "UTC", "Z"].iter().find_map(|name| text.strip_prefix(name));
    let signed = after_name.unwrap_or(text);
    let Some(unsigned) = signed.strip_prefix(['+', '-']) else { return Some((Utc.fix(), after_name?)) };
    let length = unsigned.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b':').count();
    let (digits, rest) = unsigned.split_at(length);
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at(2),
        None => (digits, "0"),
    };
    let hours: u8 = hours.parse().ok()?;
    let minutes: u8 = minutes.parse().ok().filter(|minutes| *minutes < 60)?;
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Some((FixedOffset::east_opt(if signed.starts_with('-') { -seconds } else { seconds })?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_are_parsed_in_each_spelling() {
        let minutes = |text| parse_offset(text).map(|(offset, rest)| (offset.local_minus_utc() / 60, rest));
        assert_eq!(minutes("Z"), Some((0, "")));
        assert_eq!(minutes("+01 x"), Some((60, " x")));
        assert_eq!(minutes("-0800"), Some((-480, "")));
        assert_eq!(minutes("GMT+5:30"), Some((330, "")));
        assert_eq!(["", "+", "+1:60", "+25", "Oslo"].map(minutes), [None; 5]);
    }

    #[test]
    fn a_skipped_or_repeated_local_time_takes_the_offset_from_before_the_change() {
        let to_utc = |local: &str| Zone::named("Europe/Oslo").unwrap().to_utc(local.parse().unwrap()).unwrap();
        assert_eq!(to_utc("2024-03-31T02:30:00").to_string(), "2024-03-31 01:30:00");
        assert_eq!(to_utc("2024-10-27T02:30:00").to_string(), "2024-10-27 00:30:00");
    }
}
