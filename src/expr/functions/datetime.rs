//! Dates and times, all in UTC.

use arrow::array::{ArrayRef, Date32Array, Int32Array, TimestampMicrosecondArray};
use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::Param::{Any, Moment, Whole};
use super::columns::overflow;
use super::{Call, Function, call, function};
use crate::error::Result;
use crate::expr::Expr;
use crate::value::{Type, time};

pub fn functions() -> Vec<Function> {
    let part = |name, help| function(name, &[Moment], help).returns(Type::Integer);
    let shift = |name, help| function(name, &[Any, Whole], help).typed(keeping_type);
    let duration = |name| function(name, &[Whole], "That long in milliseconds, to add to a timestamp");
    vec![
        part("year", "The year")
            .example("year(toDate('2024-03-01'))", "2024")
            .kernel(|call| parts(call, |it| it.year())),
        part("month", "The month, from 1")
            .example("month(toDate('2024-03-01'))", "3")
            .kernel(|call| parts(call, |it| it.month() as i32)),
        part("dayOfMonth", "The day of the month")
            .example("dayOfMonth(toDate('2024-03-01'))", "1")
            .kernel(|call| parts(call, |it| it.day() as i32)),
        part("dayOfWeek", "The day of the week: Sunday is 1")
            .example("dayOfWeek(toDate('2024-03-01'))", "6")
            .kernel(|call| parts(call, |it| it.weekday().number_from_sunday() as i32)),
        part("dayOfYear", "The day of the year, from 1")
            .example("dayOfYear(toDate('2024-03-01'))", "61")
            .kernel(|call| parts(call, |it| it.ordinal() as i32)),
        part("weekOfYear", "The ISO week")
            .example("weekOfYear(toDate('2021-01-01'))", "53")
            .kernel(|call| parts(call, |it| it.iso_week().week() as i32)),
        part("hour", "The hour, from 0 to 23")
            .example("hour(toTimestamp('2024-03-01 17:45:30'))", "17")
            .kernel(|call| parts(call, |it| it.hour() as i32)),
        part("minute", "The minute")
            .example("minute(toTimestamp('2024-03-01 17:45:30'))", "45")
            .kernel(|call| parts(call, |it| it.minute() as i32)),
        part("second", "The second")
            .example("second(toTimestamp('2024-03-01 17:45:30'))", "30")
            .kernel(|call| parts(call, |it| it.second() as i32)),
        part("millisecond", "The millisecond within the second")
            .example("millisecond(toTimestamp('2024-03-01 17:45:30.25'))", "250")
            .kernel(|call| parts(call, |it| it.nanosecond() as i32 / 1_000_000)),
        function("lastDayOfMonth", &[Moment], "The last day of the same month")
            .example("lastDayOfMonth(toDate('2024-02-10'))", "\"2024-02-29\"")
            .returns(Type::Date)
            .kernel(|call| {
                call.try_each::<Date32Array, _>(|row| Ok(month_end(row.moment(0)?.date()).map(|it| it.to_epoch_days())))
            }),
        shift("addDays", "So many days later")
            .example("addDays(toDate('2024-02-28'), 2)", "\"2024-03-01\"")
            .kernel(|call| shifted(call, |moment, days| moment.checked_add_signed(TimeDelta::try_days(days)?))),
        shift("subDays", "So many days earlier")
            .example("subDays(toDate('2024-03-01'), 1)", "\"2024-02-29\"")
            .typed(|_, args| backwards("addDays", args)),
        shift("addMonths", "So many months later. A month's last day stays its last")
            .example("addMonths(toDate('2024-02-29'), 1)", "\"2024-03-31\"")
            .kernel(|call| shifted(call, add_months)),
        shift("subMonths", "So many months earlier")
            .example("subMonths(toDate('2024-03-30'), 1)", "\"2024-02-29\"")
            .typed(|_, args| backwards("addMonths", args)),
        function("addMilliseconds", &[Moment, Whole], "So many milliseconds later")
            .example("addMilliseconds(toDate('2024-03-01'), 1500)", "\"2024-03-01T00:00:01.500Z\"")
            .returns(Type::Timestamp)
            .kernel(|call| {
                shifted(call, |moment, millis| moment.checked_add_signed(TimeDelta::try_milliseconds(millis)?))
            }),
        duration("weeks").example("weeks(1)", "604800000").typed(|_, args| times(args, 604_800_000)),
        duration("days").example("days(1)", "86400000").typed(|_, args| times(args, 86_400_000)),
        duration("hours").example("hours(1)", "3600000").typed(|_, args| times(args, 3_600_000)),
        duration("minutes").example("minutes(1)", "60000").typed(|_, args| times(args, 60_000)),
        duration("seconds").example("seconds(1)", "1000").typed(|_, args| times(args, 1000)),
        duration("milliseconds").example("milliseconds(5)", "5").typed(|_, args| times(args, 1)),
    ]
}

fn parts(call: &Call, part: fn(NaiveDateTime) -> i32) -> Result<ArrayRef> {
    call.try_each::<Int32Array, _>(|row| Ok(Some(part(row.moment(0)?))))
}

/// A date stays a date.
fn keeping_type(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let given = args.remove(0);
    let ty = match &given.ty {
        Type::Null | Type::Date => Type::Date,
        Type::Timestamp => Type::Timestamp,
        other => return Err(this.misfit("datetime", other)),
    };
    args.insert(0, given.widened(&Type::Timestamp));
    this.on(args, ty)
}

fn backwards(forwards: &str, mut args: Vec<Expr>) -> Result<Expr> {
    let count = call("negate", args.split_off(1))?;
    call(forwards, vec![args.remove(0), count])
}

fn times(mut args: Vec<Expr>, milliseconds: i64) -> Result<Expr> {
    args.push(Expr::long(milliseconds));
    call("multiply", args)
}

fn shifted(call: &Call, shift: fn(NaiveDateTime, i64) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    let moment = |row: super::columns::Row| shift(row.moment(0)?, row.long(1)).ok_or_else(|| overflow("the date"));
    match call.ty {
        Type::Date => call.try_each::<Date32Array, _>(|row| Ok(Some(moment(row)?.date().to_epoch_days()))),
        _ => call.try_each::<TimestampMicrosecondArray, _>(|row| Ok(Some(time::micros(moment(row)?)))),
    }
}

fn month_end(date: NaiveDate) -> Option<NaiveDate> {
    date.with_day(date.num_days_in_month().into())
}

fn add_months(moment: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
    let months = Months::new(count.unsigned_abs().try_into().ok()?);
    let moved = if count < 0 { moment.checked_sub_months(months)? } else { moment.checked_add_months(months)? };
    if month_end(moment.date()) == Some(moment.date()) {
        Some(month_end(moved.date())?.and_time(moved.time()))
    } else {
        Some(moved)
    }
}
