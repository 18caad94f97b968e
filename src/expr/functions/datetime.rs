//! Dates and times. Without a time zone they are in UTC, so that a flow gives the same rows on every machine.

use arrow::array::{Array, ArrayRef, AsArray, Date32Array, Float64Array, Int32Array, TimestampMicrosecondArray};
use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::Param::{Any, Boolean, Integer, Text, Timestamp};
use super::kernel::{Row, check_literal, memoized, overflow};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::Result;
use crate::expr::patterns::zone::Zone;
use crate::expr::{Expr, Scope};
use crate::value::{Type, time};

pub fn functions() -> Vec<Function> {
    let part = |name, help| {
        function(name, &[Timestamp, Text], help)
            .optional(1)
            .typing(|this, args| with_zone(this, args, 1, Type::Integer))
    };
    let moved = |name, help| {
        function(name, &[Timestamp, Text], help)
            .optional(1)
            .typing(|this, args| with_zone(this, args, 1, Type::Timestamp))
    };
    let shift = |name, help| function(name, &[Any, Integer, Text], help).optional(1).typing(keeping_type);
    let duration = |name| function(name, &[Integer], "That long in milliseconds, to add to a timestamp");
    vec![
        part(Func::Year, "The year, in UTC or the time zone given, as for the other parts")
            .example("year(toDate('2024-03-01'))", "2024")
            .kernel(|call| parts(call, |it| it.year())),
        part(Func::Month, "The month, from 1")
            .example("month(toDate('2024-03-01'))", "3")
            .kernel(|call| parts(call, |it| it.month() as i32)),
        part(Func::DayOfMonth, "The day of the month")
            .example("dayOfMonth(toDate('2024-03-01'))", "1")
            .kernel(|call| parts(call, |it| it.day() as i32)),
        part(Func::DayOfWeek, "The day of the week: Sunday is 1")
            .example("dayOfWeek(toDate('2024-03-01'))", "6")
            .kernel(|call| parts(call, |it| it.weekday().number_from_sunday() as i32)),
        part(Func::DayOfYear, "The day of the year, from 1")
            .example("dayOfYear(toDate('2024-03-01'))", "61")
            .kernel(|call| parts(call, |it| it.ordinal() as i32)),
        part(Func::WeekOfYear, "The ISO week")
            .example("weekOfYear(toDate('2021-01-01'))", "53")
            .kernel(|call| parts(call, |it| it.iso_week().week() as i32)),
        part(Func::Hour, "The hour, from 0 to 23")
            .example("hour(toTimestamp('2024-03-01 17:45:30'), 'PST')", "9")
            .kernel(|call| parts(call, |it| it.hour() as i32)),
        part(Func::Minute, "The minute")
            .example("minute(toTimestamp('2024-03-01 17:45:30'))", "45")
            .kernel(|call| parts(call, |it| it.minute() as i32)),
        part(Func::Second, "The second")
            .example("second(toTimestamp('2024-03-01 17:45:30'))", "30")
            .kernel(|call| parts(call, |it| it.second() as i32)),
        part(Func::Millisecond, "The millisecond within the second")
            .example("millisecond(toTimestamp('2024-03-01 17:45:30.25'))", "250")
            .kernel(|call| parts(call, |it| it.nanosecond() as i32 / 1_000_000)),
        function(Func::LastDayOfMonth, &[Timestamp], "The last day of the same month")
            .example("lastDayOfMonth(toDate('2024-02-10'))", "\"2024-02-29\"")
            .returns(Type::Date)
            .kernel(|call| {
                call.try_each::<Date32Array, _>(|row| {
                    Ok(month_end(row.datetime(0)?.date()).map(|it| it.to_epoch_days()))
                })
            }),
        shift(Func::AddDays, "So many days later")
            .example("addDays(toDate('2024-02-28'), 2)", "\"2024-03-01\"")
            .kernel(|call| shifted(call, |datetime, days| datetime.checked_add_signed(TimeDelta::try_days(days)?))),
        shift(Func::SubDays, "So many days earlier")
            .example("subDays(toDate('2024-03-01'), 1)", "\"2024-02-29\"")
            .typing(|_, args| backwards(Func::AddDays, args)),
        shift(Func::AddMonths, "So many months later. A month's last day stays its last")
            .example("addMonths(toDate('2024-02-29'), 1)", "\"2024-03-31\"")
            .kernel(|call| shifted(call, add_months)),
        shift(Func::SubMonths, "So many months earlier")
            .example("subMonths(toDate('2024-03-30'), 1)", "\"2024-02-29\"")
            .typing(|_, args| backwards(Func::AddMonths, args)),
        function(Func::AddMilliseconds, &[Timestamp, Integer], "So many milliseconds later")
            .example("addMilliseconds(toDate('2024-03-01'), 1500)", "\"2024-03-01T00:00:01.500Z\"")
            .returns(Type::Timestamp)
            .kernel(|call| {
                shifted(call, |datetime, millis| datetime.checked_add_signed(TimeDelta::try_milliseconds(millis)?))
            }),
        function(
            Func::MonthsBetween,
            &[Timestamp, Timestamp, Boolean, Text],
            "The first less the second, in months of 31 days; to 8 decimals unless the third is false",
        )
        .optional(2)
        .example("monthsBetween(toDate('2024-04-30'), toDate('2024-02-29'))", "2.0")
        .typing(|this, args| with_zone(this, args, 3, Type::Double))
        .kernel(months_between),
        moved(Func::FromUTC, "What the clocks of a time zone show at that time")
            .example("fromUTC(toTimestamp('2024-07-01 12:00'), 'Europe/Oslo')", "\"2024-07-01T14:00:00Z\"")
            .kernel(|call| across_zones(call, Zone::local)),
        moved(Func::ToUTC, "The time at which the clocks of a time zone show that")
            .example("toUTC(toTimestamp('2024-01-01 12:00'), 'GMT+5:30')", "\"2024-01-01T06:30:00Z\"")
            .kernel(|call| across_zones(call, Zone::utc)),
        function(Func::CurrentTimestamp, &[], "When the run began")
            .example("year(currentTimestamp()) > 2000", "true")
            .scoped_typing(|_, scope, _| Ok(vec![now(scope)])),
        function(Func::CurrentUTC, &[Text], "When the run began, whatever the time zone")
            .optional(1)
            .example("currentUTC() == currentTimestamp()", "true")
            .scoped_typing(|_, scope, _| Ok(vec![now(scope)])),
        function(Func::CurrentDate, &[Text], "The day on which the run began, in UTC or the time zone given")
            .optional(1)
            .example("currentDate() == toDate(currentUTC())", "true")
            .scoped_typing(|_, scope, args| {
                Ok(vec![call(Func::ToDate, vec![call(Func::FromUTC, [vec![now(scope)], args].concat())?])?])
            }),
        duration(Func::Weeks).example("weeks(1)", "604800000").typing(|_, args| times(args, 604_800_000)),
        duration(Func::Days).example("days(1)", "86400000").typing(|_, args| times(args, 86_400_000)),
        duration(Func::Hours).example("hours(1)", "3600000").typing(|_, args| times(args, 3_600_000)),
        duration(Func::Minutes).example("minutes(1)", "60000").typing(|_, args| times(args, 60_000)),
        duration(Func::Seconds).example("seconds(1)", "1000").typing(|_, args| times(args, 1000)),
        duration(Func::Milliseconds).example("milliseconds(5)", "5").typing(|_, args| times(args, 1)),
    ]
}

/// To the millisecond, as in ADF.
fn now(scope: &Scope) -> Expr {
    Expr::literal(TimestampMicrosecondArray::from(vec![scope.lineage.started() / 1000 * 1000]), Type::Timestamp)
}

fn with_zone(this: &'static Function, args: Vec<Expr>, index: usize, ty: Type) -> Result<Expr> {
    check_literal(&args, index, Zone::named)?;
    this.build(args, ty)
}

/// Computes each row with the time zone that may be at `place`. Nothing means a date out of range.
fn in_zone<'a, A, T>(
    call: &KernelCall<'a>,
    index: usize,
    compute: impl Fn(Row<'a>, NaiveDateTime, Zone) -> Option<T>,
) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let mut last = None;
    call.try_each::<A, T>(|row| {
        let zone = if row.has(index) { *memoized(&mut last, row.text(index), Zone::named)? } else { Zone::UTC };
        compute(row, row.datetime(0)?, zone).map(Some).ok_or_else(|| overflow("the date"))
    })
}

fn parts(call: &KernelCall, part: fn(NaiveDateTime) -> i32) -> Result<ArrayRef> {
    in_zone::<Int32Array, _>(call, 1, |_, datetime, zone| zone.local(datetime).map(part))
}

fn across_zones(call: &KernelCall, shift: fn(Zone, NaiveDateTime) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    in_zone::<TimestampMicrosecondArray, _>(call, 1, |_, datetime, zone| shift(zone, datetime).map(time::micros))
}

fn months_between(call: &KernelCall) -> Result<ArrayRef> {
    const MONTH_SECONDS: f64 = 31.0 * 86_400.0;
    in_zone::<Float64Array, _>(call, 3, |row, later, zone| {
        let (later, earlier) = (zone.local(later)?, zone.local(row.datetime(1).ok()?)?);
        let months = f64::from((later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32);
        if later.day() == earlier.day() || [later, earlier].iter().all(|it| month_end(it.date()) == Some(it.date())) {
            return Some(months);
        }
        let into_month = |at: NaiveDateTime| f64::from(at.day() * 86_400 + at.num_seconds_from_midnight());
        let exact = months + (into_month(later) - into_month(earlier)) / MONTH_SECONDS;
        Some(if row.has(2) && !call.args[2].as_boolean().value(row.index) {
            exact
        } else {
            (exact * 1e8).round() / 1e8
        })
    })
}

/// A date stays a date.
fn keeping_type(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let given = args.remove(0);
    let ty = match &given.ty {
        Type::Null | Type::Date => Type::Date,
        Type::Timestamp => Type::Timestamp,
        other => return Err(this.type_mismatch("datetime", other)),
    };
    args.insert(0, given.widened(&Type::Timestamp));
    with_zone(this, args, 2, ty)
}

fn backwards(forwards: Func, mut args: Vec<Expr>) -> Result<Expr> {
    args[1] = call(Func::Negate, vec![args[1].clone()])?;
    call(forwards, args)
}

fn times(mut args: Vec<Expr>, milliseconds: i64) -> Result<Expr> {
    args.push(Expr::long(milliseconds));
    call(Func::Multiply, args)
}

fn shifted(call: &KernelCall, shift: fn(NaiveDateTime, i64) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    match call.ty {
        Type::Date => in_zone::<Date32Array, _>(call, 2, |row, datetime, _| {
            Some(shift(datetime, row.long(1))?.date().to_epoch_days())
        }),
        _ => in_zone::<TimestampMicrosecondArray, _>(call, 2, |row, datetime, zone| {
            zone.utc(shift(zone.local(datetime)?, row.long(1))?).map(time::micros)
        }),
    }
}

fn month_end(date: NaiveDate) -> Option<NaiveDate> {
    date.with_day(date.num_days_in_month().into())
}

fn add_months(datetime: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
    let months = Months::new(count.unsigned_abs().try_into().ok()?);
    let moved = if count < 0 { datetime.checked_sub_months(months)? } else { datetime.checked_add_months(months)? };
    if month_end(datetime.date()) == Some(datetime.date()) {
        Some(month_end(moved.date())?.and_time(moved.time()))
    } else {
        Some(moved)
    }
}
