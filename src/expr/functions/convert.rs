//! The kernel that converts a scalar value to another type. The `to…` and `is…` functions and casts share it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Date32Array, Int64Array, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Date32Type, TimestampMicrosecondType};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::KernelCall;
use super::convert_numbers::to_numbers;
use super::kernel::{Output, Row};
use super::kernel_cache::Patterns;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::patterns::date::DatePattern;
use crate::expr::patterns::locale::Locale;
use crate::expr::patterns::number::NumberPattern;
use crate::expr::patterns::zone::Zone;
use crate::value::print::Printer;
use crate::value::{Type, cast, time};

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The days since 1970 of the years 0 to 9999, which are those that ISO text can hold.
const ISO_DAYS: std::ops::Range<i64> = -719_528..2_932_897;

/// What happens to a value that the target type cannot hold exactly.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// Extra decimals and the time of day are dropped, and an overflow is an error.
    Allowed,
    /// As `Allowed`, but an overflow gives null.
    NullOnOverflow,
    /// Any loss gives null.
    Refused,
}

/// Converts the first argument to the call's type, which is not nested. A pattern and a locale or zone may follow it.
///
/// A pattern describes text, so a number stays that number and a date stays that date. There are two exceptions: a
/// number's digits can be read as a date, and a zone says where a date or time is the local time.
pub(super) fn convert(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    if call.args[0].len() != call.rows {
        return convert(&call.with_args(&[&[call.column(0)?], &call.args[1..]].concat()), loss);
    }
    let from = call.args[0].data_type();
    if call.args.len() > 1 {
        if from.is_temporal() && *call.ty == Type::Timestamp && call.args.len() > 2 {
            return from_local_time(call);
        }
        if from.is_temporal() || from.is_numeric() && !call.ty.is_datetime() {
            return convert(&call.with_args(&call.args[..1]), loss);
        }
    }
    if *from == call.ty.to_arrow() {
        return Ok(call.args[0].clone());
    }
    match (from, call.ty) {
        (DataType::Timestamp(..), Type::Date) if let Some(dates) = dates_of_timestamps(&call.args[0], loss) => {
            Ok(dates)
        }
        (DataType::Date32, Type::Timestamp) if are_iso_dates(&call.args[0]) => cast::widen(&call.args[0], call.ty),
        (_, Type::Date) => to_dates(call, loss),
        (_, Type::Timestamp) => to_timestamps(call, loss),
        (_, Type::Boolean) => parse_each::<BooleanArray, _>(call, |text, _| Ok(parse_boolean(text))),
        (DataType::Boolean, ty) => cast::widen(&cast::widen(&call.args[0], &Type::Long)?, ty),
        (DataType::Date32 | DataType::Timestamp(..), _) => to_epoch_millis(call, loss),
        _ => to_numbers(call, loss),
    }
}

/// The pattern and the locale in a row's second and third arguments.
pub(super) fn pattern_and_locale(row: Row<'_>) -> (&str, &str) {
    (row.text(1), row.text_or(2, ""))
}

pub(super) fn date_pattern((pattern, locale): (&str, &str)) -> Result<DatePattern> {
    DatePattern::new(pattern, Locale::named(locale)?)
}

pub(super) fn number_pattern((pattern, locale): (&str, &str)) -> Result<NumberPattern> {
    NumberPattern::new(pattern, Locale::named(locale)?)
}

/// Parses each value's printed form, which has all its digits whatever its type.
pub(super) fn parse_each<'a, A: Output<T>, T>(
    call: &'a KernelCall<'a>,
    mut parse: impl FnMut(&str, Row<'a>) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let is_text = *call.args[0].data_type() == DataType::Utf8View;
    let printer = Printer::new(&call.args[0]);
    let mut bytes = Vec::new();
    call.try_each::<A, T>(|row| {
        if is_text {
            return parse(super::text::trimmed(row.text(0)), row);
        }
        bytes.clear();
        printer.text(row.index, &mut bytes);
        parse(&String::from_utf8_lossy(&bytes), row)
    })
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["t", "true", "y", "yes", "1"]) {
        Some(true)
    } else {
        is_among(["f", "false", "n", "no", "0"]).then_some(false)
    }
}

fn are_iso_dates(dates: &ArrayRef) -> bool {
    dates.as_primitive::<Date32Type>().values().iter().all(|days| ISO_DAYS.contains(&i64::from(*days)))
}

/// The day of each timestamp. It is `None` if one would give null, which is left to the general way.
fn dates_of_timestamps(timestamps: &ArrayRef, loss: Loss) -> Option<ArrayRef> {
    let day_of = |micros: i64| {
        let days = micros.div_euclid(MICROS_PER_DAY);
        let fits = ISO_DAYS.contains(&days) && (loss != Loss::Refused || micros % MICROS_PER_DAY == 0);
        if fits { Ok(days as i32) } else { Err(()) }
    };
    let dates = timestamps.as_primitive::<TimestampMicrosecondType>().try_unary::<_, Date32Type, _>(day_of).ok()?;
    Some(Arc::new(dates))
}

fn to_epoch_millis(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    let timestamps = [cast::widen(&call.args[0], &Type::Timestamp)?];
    call.with_args(&timestamps).try_each::<Int64Array, _>(|row| {
        let fits = loss != Loss::Refused || row.long(0) % 1000 == 0;
        Ok(fits.then_some(row.long(0).div_euclid(1000)))
    })
}

/// Takes dates or timestamps as local times in a zone, unless the pattern says that they had a zone of their own.
fn from_local_time(call: &KernelCall) -> Result<ArrayRef> {
    let args = [cast::widen(&call.args[0], &Type::Timestamp)?, call.args[1].clone(), call.args[2].clone()];
    let mut patterns = Patterns::new(call, 1..2, |row| date_pattern((row.text(1), "")));
    let mut zones = Patterns::new(call, 2..3, |row| Zone::named(row.text_or(2, "UTC")));
    call.with_args(&args).try_each::<TimestampMicrosecondArray, _>(|row| {
        if patterns.get(row)?.has_zone() {
            return Ok(Some(row.long(0)));
        }
        let zone = zones.get(row)?;
        Ok(zone.to_utc(row.datetime(0)?).map(time::micros))
    })
}

/// Converts to dates. A date is the one written, whatever zone follows it.
fn to_dates(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    let from = call.args[0].data_type();
    let mut patterns = Patterns::new(call, 1..3, |row| date_pattern(pattern_and_locale(row)));
    parse_each::<Date32Array, _>(call, |text, row| {
        let datetime = if row.has(1) {
            let text = text_for_date_pattern(text, from)?;
            patterns.get(row)?.parse(text).map(|(local, _)| local)
        } else if let Some(days) = time::parse_date(text) {
            return Ok(Some(days));
        } else if from.is_integer() {
            date_of_number(text)
        } else if loss == Loss::Refused {
            parse_iso_lossless(text)
        } else {
            parse_iso(text.split(['T', ' ']).next().unwrap_or(text))
        };
        let fits = |datetime: &NaiveDateTime| loss != Loss::Refused || datetime.time() == NaiveTime::MIN;
        Ok(datetime.filter(fits).map(|datetime| datetime.date().to_epoch_days()))
    })
}

fn to_timestamps(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    let from = call.args[0].data_type();
    let mut patterns = Patterns::new(call, 1..2, |row| date_pattern((row.text(1), "")));
    let mut zones = Patterns::new(call, 2..3, |row| Zone::named(row.text_or(2, "UTC")));
    parse_each::<TimestampMicrosecondArray, _>(call, |text, row| {
        let datetime = if row.has(1) {
            let text = text_for_date_pattern(text, from)?;
            let default_zone = *zones.get(row)?;
            let pattern = patterns.get(row)?;
            pattern.parse(text).and_then(|(local, zone)| zone.unwrap_or(default_zone).to_utc(local))
        } else if from.is_integer() {
            timestamp_of_number(text, loss)?
        } else if loss == Loss::Refused {
            parse_iso_lossless(text)
        } else {
            parse_iso(text)
        };
        let fits = |datetime: &NaiveDateTime| loss != Loss::Refused || datetime.nanosecond().is_multiple_of(1000);
        Ok(datetime.filter(fits).map(time::micros))
    })
}

/// The text that a date pattern reads. A number must be an integer, because a fraction has lost its trailing zeros:
/// 2024.10 is stored as 2024.1.
fn text_for_date_pattern<'t>(text: &'t str, from: &DataType) -> Result<&'t str> {
    if !from.is_numeric() {
        return Ok(text);
    }
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        fail!("{text} is stored as a number, so its written digits are not known to a date pattern");
    }
    Ok(integer)
}

fn from_epoch_millis(digits: &str) -> Option<NaiveDateTime> {
    time::datetime(digits.parse::<i64>().ok()?.checked_mul(1000)?)
}

/// Reads a number of up to ten digits as its text would be read. As milliseconds it would lie within months of 1970,
/// which is never what a year, a spreadsheet's day number or a count of seconds means.
fn date_of_number(digits: &str) -> Option<NaiveDateTime> {
    if digits.trim_start_matches('-').len() <= 10 || looks_like_date(digits) {
        parse_iso(digits)
    } else {
        from_epoch_millis(digits)
    }
}

/// Reads a number as milliseconds since 1970, unless it is ambiguous because it also looks like a date.
fn timestamp_of_number(digits: &str, loss: Loss) -> Result<Option<NaiveDateTime>> {
    if !looks_like_date(digits) {
        return Ok(from_epoch_millis(digits));
    }
    if loss == Loss::Allowed {
        let pattern = &"yyyyMMddHHmmss"[..digits.len()];
        return Err(Error::new(format!("{digits} could be a date or milliseconds since 1970"))
            .with_hint(format!("Give the pattern '{pattern}', or add the number to toTimestamp(0)")));
    }
    Ok(None)
}

/// Whether a number looks like `yyyyMMdd` or `yyyyMMddHHmmss`, in a year that data is likely to have.
fn looks_like_date(digits: &str) -> bool {
    matches!(digits.len(), 8 | 14)
        && parse_basic_date(&digits[..8]).is_some_and(|date| (1900..2100).contains(&date.year()))
}

/// Parses the basic format of ISO 8601: `20240301`.
fn parse_basic_date(text: &str) -> Option<NaiveDate> {
    if text.len() != 8 || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    NaiveDate::from_ymd_opt(text[..4].parse().ok()?, text[4..6].parse().ok()?, text[6..].parse().ok()?)
}

/// Parses `2024` or `2024-03` as the first day of that year or month.
fn parse_partial_date(text: &str) -> Option<NaiveDate> {
    let (year, month) = text.split_once('-').unwrap_or((text, "1"));
    if year.len() != 4 {
        return None;
    }
    NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, 1)
}

/// Parses exactly the form `2024-03-01 17:45:30`, with a space or a `T`, much faster than the general parser does.
fn parse_whole_seconds(text: &str) -> Option<NaiveDateTime> {
    let &[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2] = text.as_bytes().get(10..)? else { return None };
    let pair = |tens: u8, ones: u8| Some(char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?);
    NaiveDate::from_epoch_days(time::parse_date(&text[..10])?)?.and_hms_opt(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)
}

fn parse_iso(text: &str) -> Option<NaiveDateTime> {
    if let Some(datetime) = parse_whole_seconds(text) {
        return Some(datetime);
    }
    if let Some(days) = time::parse_date(text) {
        return NaiveDate::from_epoch_days(days).map(Into::into);
    }
    time::parse_timestamp(text).or_else(|| parse_basic_date(text).or_else(|| parse_partial_date(text)).map(Into::into))
}

/// As [`parse_iso`], but gives `None` for a time that is more precise than a microsecond.
fn parse_iso_lossless(text: &str) -> Option<NaiveDateTime> {
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    let is_too_precise = fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0');
    if is_too_precise { None } else { parse_iso(text) }
}
