//! Dates and times. Without a time zone they are in UTC, so that a flow gives the same rows on every machine.

use arrow::array::{ArrayRef, AsArray, Date32Array, Float64Array, Int32Array, TimestampMicrosecondArray};
use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::Param::{Any, Boolean, Integer, Text, Timestamp};
use super::kernel::{Output, Row, check_literal};
use super::kernel_cache::Patterns;
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Error, Result};
use crate::expr::patterns::zone::Zone;
use crate::expr::{Expr, Scope};
use crate::value::{Type, time};

pub fn functions() -> Vec<Function> {
    let part = |id, help| {
        function(id, &[Timestamp, Text], help)
            .optional(1)
            .typing(|this, args| zone_typing(this, args, 1, Type::Integer))
    };
    let zone_conversion = |id, help| {
        function(id, &[Timestamp, Text], help)
            .optional(1)
            .typing(|this, args| zone_typing(this, args, 1, Type::Timestamp))
    };
    let shift = |id, help| function(id, &[Any, Integer, Text], help).optional(1).typing(shift_typing);
    let duration = |id| function(id, &[Integer], "That duration in milliseconds, to add to a timestamp");
    vec![
        part(Func::Year, "The year. Like the other parts, it is in UTC or in the given time zone")
            .example("year(toDate('2024-03-01'))", "2024")
            .kernel(|call| extract_part(call, |time| time.year())),
        part(Func::Month, "The month, from 1")
            .example("month(toDate('2024-03-01'))", "3")
            .kernel(|call| extract_part(call, |time| time.month() as i32)),
        part(Func::DayOfMonth, "The day of the month")
            .example("dayOfMonth(toDate('2024-03-01'))", "1")
            .kernel(|call| extract_part(call, |time| time.day() as i32)),
        part(Func::DayOfWeek, "The day of the week, where Sunday is 1")
            .example("dayOfWeek(toDate('2024-03-01'))", "6")
            .kernel(|call| extract_part(call, |time| time.weekday().number_from_sunday() as i32)),
        part(Func::DayOfYear, "The day of the year, from 1")
            .example("dayOfYear(toDate('2024-03-01'))", "61")
            .kernel(|call| extract_part(call, |time| time.ordinal() as i32)),
        part(Func::WeekOfYear, "The ISO week number")
            .example("weekOfYear(toDate('2021-01-01'))", "53")
            .kernel(|call| extract_part(call, |time| time.iso_week().week() as i32)),
        part(Func::Hour, "The hour, from 0 to 23")
            .example("hour(toTimestamp('2024-03-01 17:45:30'), 'PST')", "9")
            .kernel(|call| extract_part(call, |time| time.hour() as i32)),
        part(Func::Minute, "The minute")
            .example("minute(toTimestamp('2024-03-01 17:45:30'))", "45")
            .kernel(|call| extract_part(call, |time| time.minute() as i32)),
        part(Func::Second, "The second")
            .example("second(toTimestamp('2024-03-01 17:45:30'))", "30")
            .kernel(|call| extract_part(call, |time| time.second() as i32)),
        part(Func::Millisecond, "The millisecond within the second")
            .example("millisecond(toTimestamp('2024-03-01 17:45:30.25'))", "250")
            .kernel(|call| extract_part(call, |time| time.nanosecond() as i32 / 1_000_000)),
        function(Func::LastDayOfMonth, &[Timestamp], "The last day of the same month")
            .example("lastDayOfMonth(toDate('2024-02-10'))", "\"2024-02-29\"")
            .returns(Type::Date)
            .kernel(|call| {
                call.try_each::<Date32Array, _>(|row| {
                    Ok(month_end(row.datetime(0)?.date()).map(|date| date.to_epoch_days()))
                })
            }),
        shift(Func::AddDays, "Adds a number of days")
            .example("addDays(toDate('2024-02-28'), 2)", "\"2024-03-01\"")
            .kernel(|call| shifted(call, |datetime, days| datetime.checked_add_signed(TimeDelta::try_days(days)?))),
        shift(Func::SubDays, "Subtracts a number of days")
            .example("subDays(toDate('2024-03-01'), 1)", "\"2024-02-29\"")
            .typing(|_, args| negated_shift(Func::AddDays, args)),
        shift(Func::AddMonths, "Adds a number of months. The last day of a month gives the last day of a month")
            .example("addMonths(toDate('2024-02-29'), 1)", "\"2024-03-31\"")
            .kernel(|call| shifted(call, add_months)),
        shift(Func::SubMonths, "Subtracts a number of months")
            .example("subMonths(toDate('2024-03-30'), 1)", "\"2024-02-29\"")
            .typing(|_, args| negated_shift(Func::AddMonths, args)),
        function(Func::AddMilliseconds, &[Timestamp, Integer], "Adds a number of milliseconds")
            .example("addMilliseconds(toDate('2024-03-01'), 1500)", "\"2024-03-01T00:00:01.500Z\"")
            .returns(Type::Timestamp)
            .kernel(|call| {
                shifted(call, |datetime, millis| datetime.checked_add_signed(TimeDelta::try_milliseconds(millis)?))
            }),
        function(
            Func::MonthsBetween,
            &[Timestamp, Timestamp, Boolean, Text],
            "The first minus the second, in months of 31 days. It is rounded to 8 decimals unless the third is false",
        )
        .optional(2)
        .example("monthsBetween(toDate('2024-04-30'), toDate('2024-02-29'))", "2.0")
        .typing(|this, args| zone_typing(this, args, 3, Type::Double))
        .kernel(months_between),
        zone_conversion(Func::FromUTC, "Converts a time in UTC to the local time in a time zone")
            .example("fromUTC(toTimestamp('2024-07-01 12:00'), 'Europe/Oslo')", "\"2024-07-01T14:00:00Z\"")
            .kernel(|call| convert_zone(call, Zone::to_local)),
        zone_conversion(Func::ToUTC, "Converts a local time in a time zone to UTC")
            .example("toUTC(toTimestamp('2024-01-01 12:00'), 'GMT+5:30')", "\"2024-01-01T06:30:00Z\"")
            .kernel(|call| convert_zone(call, Zone::to_utc)),
        function(Func::CurrentTimestamp, &[], "The time when the run started")
            .example("year(currentTimestamp()) > 2000", "true")
            .scoped_typing(|_, scope, _| Ok(vec![now(scope)])),
        function(Func::CurrentUTC, &[Text], "The time when the run started. The time zone is ignored")
            .optional(1)
            .example("currentUTC() == currentTimestamp()", "true")
            .scoped_typing(|_, scope, _| Ok(vec![now(scope)])),
        function(Func::CurrentDate, &[Text], "The date when the run started, in UTC or in the given time zone")
            .optional(1)
            .example("currentDate() == toDate(currentUTC())", "true")
            .scoped_typing(|_, scope, args| {
                Ok(vec![call(Func::ToDate, vec![call(Func::FromUTC, [vec![now(scope)], args].concat())?])?])
            }),
        duration(Func::Weeks).example("weeks(1)", "604800000").typing(|_, args| multiplied(args, 604_800_000)),
        duration(Func::Days).example("days(1)", "86400000").typing(|_, args| multiplied(args, 86_400_000)),
        duration(Func::Hours).example("hours(1)", "3600000").typing(|_, args| multiplied(args, 3_600_000)),
        duration(Func::Minutes).example("minutes(1)", "60000").typing(|_, args| multiplied(args, 60_000)),
        duration(Func::Seconds).example("seconds(1)", "1000").typing(|_, args| multiplied(args, 1000)),
        duration(Func::Milliseconds).example("milliseconds(5)", "5").typing(|_, args| multiplied(args, 1)),
    ]
}

/// The start of the run as a literal, to the millisecond as in ADF. No function reads the clock in any other way.
fn now(scope: &Scope) -> Expr {
    Expr::literal(TimestampMicrosecondArray::from(vec![scope.lineage.started() / 1000 * 1000]), Type::Timestamp)
}

fn zone_typing(this: &'static Function, args: Vec<Expr>, zone_arg: usize, ty: Type) -> Result<Expr> {
    check_literal(&args, zone_arg, Zone::named)?;
    this.build(args, ty)
}

/// Computes each row from its first argument and the time zone in the optional argument `zone_arg`. `compute` returns
/// `None` for a date that is out of range, which is an error.
fn in_zone<'a, A: Output<T>, T>(
    call: &'a KernelCall<'a>,
    zone_arg: usize,
    compute: impl Fn(Row<'a>, NaiveDateTime, Zone) -> Option<T>,
) -> Result<ArrayRef> {
    let in_range = |value: Option<T>| value.map(Some).ok_or_else(|| Error::overflow("the date"));
    if call.args.len() <= zone_arg {
        return call.try_each::<A, T>(|row| in_range(compute(row, row.datetime(0)?, Zone::UTC)));
    }
    let mut zones = Patterns::new(call, zone_arg..zone_arg + 1, |row| Zone::named(row.last_text()));
    call.try_each::<A, T>(|row| {
        let zone = *zones.get(row)?;
        in_range(compute(row, row.datetime(0)?, zone))
    })
}

fn extract_part(call: &KernelCall, part: impl Fn(NaiveDateTime) -> i32) -> Result<ArrayRef> {
    in_zone::<Int32Array, _>(call, 1, |_, datetime, zone| zone.to_local(datetime).map(&part))
}

fn convert_zone(call: &KernelCall, shift: fn(Zone, NaiveDateTime) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    in_zone::<TimestampMicrosecondArray, _>(call, 1, |_, datetime, zone| shift(zone, datetime).map(time::micros))
}

/// The difference is an integer if both fall on the same day of the month, or both on the last.
fn months_between(call: &KernelCall) -> Result<ArrayRef> {
    const SECONDS_PER_MONTH: f64 = 31.0 * 86_400.0;
    let is_month_end = |time: NaiveDateTime| month_end(time.date()) == Some(time.date());
    let seconds_into_month = |time: NaiveDateTime| f64::from(time.day() * 86_400 + time.num_seconds_from_midnight());
    in_zone::<Float64Array, _>(call, 3, |row, later, zone| {
        let later = zone.to_local(later)?;
        let earlier = zone.to_local(row.datetime(1).ok()?)?;
        let months = f64::from((later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32);
        if later.day() == earlier.day() || is_month_end(later) && is_month_end(earlier) {
            return Some(months);
        }
        let exact = months + (seconds_into_month(later) - seconds_into_month(earlier)) / SECONDS_PER_MONTH;
        let is_rounded = !row.has(2) || call.args[2].as_boolean().value(row.index_in(2));
        Some(if is_rounded { (exact * 1e8).round() / 1e8 } else { exact })
    })
}

/// The kernel always gets a timestamp, but the result is a date if the argument was one.
fn shift_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let value = args.remove(0);
    let ty = match &value.ty {
        Type::Null | Type::Date => Type::Date,
        Type::Timestamp => Type::Timestamp,
        other => return Err(this.type_mismatch(Timestamp, other)),
    };
    args.insert(0, value.widened(&Type::Timestamp));
    zone_typing(this, args, 2, ty)
}

fn negated_shift(shift: Func, mut args: Vec<Expr>) -> Result<Expr> {
    args[1] = call(Func::Negate, vec![args[1].clone()])?;
    call(shift, args)
}

fn multiplied(mut args: Vec<Expr>, milliseconds: i64) -> Result<Expr> {
    args.push(Expr::long(milliseconds));
    call(Func::Multiply, args)
}

fn shifted(call: &KernelCall, shift: impl Fn(NaiveDateTime, i64) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    match call.ty {
        Type::Date => in_zone::<Date32Array, _>(call, 2, |row, datetime, _| {
            Some(shift(datetime, row.long(1))?.date().to_epoch_days())
        }),
        _ => in_zone::<TimestampMicrosecondArray, _>(call, 2, |row, datetime, zone| {
            zone.to_utc(shift(zone.to_local(datetime)?, row.long(1))?).map(time::micros)
        }),
    }
}

fn month_end(date: NaiveDate) -> Option<NaiveDate> {
    date.with_day(date.num_days_in_month().into())
}

fn add_months(datetime: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
    let months = Months::new(count.unsigned_abs().try_into().ok()?);
    let shifted = if count < 0 { datetime.checked_sub_months(months)? } else { datetime.checked_add_months(months)? };
    if month_end(datetime.date()) == Some(datetime.date()) {
        Some(month_end(shifted.date())?.and_time(shifted.time()))
    } else {
        Some(shifted)
    }
}
