//! Dates as days and timestamps as microseconds since 1970, and their ISO spellings. Everything is in UTC.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

pub fn datetime(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|datetime| datetime.naive_utc())
}

pub fn micros(datetime: NaiveDateTime) -> i64 {
    datetime.and_utc().timestamp_micros()
}

/// Parses exactly the form `2024-03-01`, to days since 1970.
pub fn parse_date(text: &str) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
    if ![y1, y2, y3, y4, m1, m2, d1, d2].iter().all(u8::is_ascii_digit) {
        return None;
    }
    let pair = |tens: u8, ones: u8| u32::from((tens - b'0') * 10 + (ones - b'0'));
    let date = NaiveDate::from_ymd_opt((pair(y1, y2) * 100 + pair(y3, y4)) as i32, pair(m1, m2), pair(d1, d2))?;
    Some(date.to_epoch_days())
}

/// Parses `2024-03-01T09:30:00` to microseconds, many times as fast as the general parser. It may have a space for the `T`,
/// up to six decimals and a `Z`.
#[inline]
pub fn parse_usual_timestamp(text: &str) -> Option<i64> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0')))
    };
    let (date, rest) = text.strip_suffix('Z').unwrap_or(text).split_at_checked(10)?;
    let &[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2, ref fraction @ ..] = rest.as_bytes() else { return None };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => number(digits)? * 10_i64.pow(6 - digits.len() as u32),
        _ => return None,
    };
    let hours = number(&[h1, h2]).filter(|hours| *hours < 24)?;
    let minutes = number(&[m1, m2]).filter(|minutes| *minutes < 60)?;
    let seconds = number(&[s1, s2]).filter(|seconds| *seconds < 60)?;
    let days = i64::from(parse_date(date)?);
    Some((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1_000_000 + micros)
}

/// Parses an ISO date, with an optional time after `T` or a space and an optional offset.
pub fn parse_timestamp(text: &str) -> Option<NaiveDateTime> {
    // A year of two digits could be a day.
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    if let Some(micros) = parse_usual_timestamp(text) {
        return datetime(micros);
    }
    // RFC 3339 also allows a lower-case `t`.
    if text.ends_with('Z')
        && let Ok(datetime) = DateTime::parse_from_rfc3339(text)
    {
        return Some(datetime.naive_utc());
    }
    let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    if rest.is_empty() {
        return Some(date.into());
    }
    let rest = rest.strip_prefix(['T', ' '])?;
    let (time, offset) = NaiveTime::parse_and_remainder(rest, "%H:%M:%S%.f")
        .or_else(|_| NaiveTime::parse_and_remainder(rest, "%H:%M"))
        .ok()?;
    let offset = match offset.trim_start() {
        "" | "Z" => return Some(date.and_time(time)),
        offset => offset.parse().ok()?,
    };
    date.and_time(time).checked_sub_offset(offset)
}

pub fn date_text(days: i32) -> String {
    NaiveDate::from_epoch_days(days).map_or_else(|| format!("{days} days from 1970"), |date| date.to_string())
}

/// Prints RFC 3339, with no fraction of a second or with three, six or nine digits.
pub fn datetime_text(datetime: NaiveDateTime) -> String {
    datetime.and_utc().to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}

/// Prints a timestamp. DuckDB and PostgreSQL write the largest value and its negative for infinity.
pub fn timestamp_text(micros: i64) -> String {
    match datetime(micros) {
        Some(datetime) => datetime_text(datetime),
        None if micros == i64::MAX => "infinity".into(),
        None if micros <= -i64::MAX => "-infinity".into(),
        None => format!("{micros} microseconds from 1970"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_give_what_the_general_parser_does() {
        for text in ["2024-02-29T23:59:59", "0001-01-01 00:00:00.5", "1969-12-31T09:30:07.000123"] {
            let general = parse_timestamp(&format!("{text}+00:00")).map(micros);
            assert!(general.is_some());
            assert_eq!(parse_usual_timestamp(text), general);
            assert_eq!(parse_usual_timestamp(&format!("{text}Z")), general);
        }
        assert!(parse_timestamp("2024-03-01t10:00:00Z").is_some() && parse_timestamp("2024-03-01t10:00").is_none());
        for text in ["2023-02-29T10:00:00", "2024-03-01T24:00:00", "2024-03-01T10:00:00.", "2024-03-01T10:00:00ZZ"] {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }
}
