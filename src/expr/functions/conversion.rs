//! Conversions. Text that cannot be read gives null, as in ADF, and the run report counts it.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::Param::{self, Any, Integer, Text};
use super::arithmetic::as_decimal;
use super::kernel::{Row, check_literal, memoized, overflow};
use super::{Family, Func, Function, KernelCall, function};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Result, fail};
use crate::expr::patterns::date::DatePattern;
use crate::expr::patterns::locale::Locale;
use crate::expr::patterns::number::NumberPattern;
use crate::expr::patterns::zone::Zone;
use crate::expr::{Expr, ExprKind};
use crate::value::number::{Number, Rounding};
use crate::value::print::{NullFields, Printer};
use crate::value::{MAX_PRECISION, Type, cast, cells, time};

/// A value, its pattern and its locale.
const FORMATTED: &[Param] = &[Any, Text, Text];

pub fn functions() -> Vec<Function> {
    let to = |name, help| {
        function(name, FORMATTED, help)
            .optional(2)
            .typing(|this, args| converting(this, args, named_type(this)))
            .null_on(NullCause::Conversion)
            .kernel(|call| convert(call, Loss::Allowed))
    };
    let is = |name| {
        let help = "Whether the conversion of that name would give a value. False for null";
        function(name, FORMATTED, help).optional(2).typing(test_typing).kernel(test)
    };
    vec![
        function(Func::ToString, FORMATTED, "Any value as text; a number, date or timestamp in the pattern and locale given")
            .optional(2)
            .example("toString(1234.5, '#,##0.00', 'de')", "\"1.234,50\"")
            .typing(to_string_typing)
            .kernel(to_string),
        function(Func::ToJson, &[Any], "As compact JSON, with null fields left out. Stringify does this")
            .example("toJson(@(a = [1], b = null))", r#""{\"a\":[1]}""#)
            .returns(Type::String)
            .kernel(|call| Ok(Printer::map(&call.args[0], |printer, row, out| printer.json(row, NullFields::Omit, out)))),
        function(Func::ToDelimited, &[Any, Text], "A struct's fields or an array's elements as one line, parted by the text given")
            .example("toDelimited(@(a = 1, b = 'x'), ';')", "\"1;x\"")
            .typing(|this, args| match args[1].literal_text() {
                Some(delimiter) if !delimiter.is_empty() => this.build(args, Type::String),
                _ => fail!("the delimiter must be written out, like ';'"),
            })
            .kernel(|call| Ok(cells::as_lines(&call.args[0], call.args[1].as_string_view().iter().flatten().next().unwrap_or(",")))),
        to(Func::ToLong, "As a long, dropping any fraction. Like the other numbers it takes a pattern and a locale. A timestamp gives milliseconds since 1970")
            .example("toLong('$1,200', '$#,###')", "1200"),
        to(Func::ToInteger, "As an integer, dropping any fraction").example("toInteger(-2.9)", "-2"),
        to(Func::ToShort, "As a short, dropping any fraction").example("toShort('n/a')", "null"),
        to(Func::ToByte, "As a byte, dropping any fraction. 128 to 255 are the negative bytes with those bits").example("toByte(0xFE)", "-2"),
        to(Func::ToDouble, "As a double").example("toDouble('12,5 %', '#.# %', 'fr')", "0.125"),
        to(Func::ToFloat, "As a float").example("toFloat('0.1')", "0.1"),
        function(Func::ToDecimal, &[Any, Integer, Integer, Text, Text], "As a decimal with so many digits, and so many after the point: 10 and 2 by default")
            .optional(4)
            .example("toDecimal('19.9', 6, 2)", "19.90")
            .typing(decimal_typing)
            .null_on(NullCause::Conversion)
            .kernel(|call| convert(call, Loss::Allowed)),
        function(Func::ToBoolean, &[Any], "True for t, true, y, yes and 1; false for f, false, n, no and 0")
            .example("toBoolean('Yes')", "true")
            .typing(|this, args| converting(this, args, Type::Boolean))
            .null_on(NullCause::Conversion)
            .kernel(|call| convert(call, Loss::Allowed)),
        to(Func::ToDate, "As a date, from ISO text, digits such as 20240301, or text in the pattern and locale given").example("toDate('1. März 2024', 'd. MMMM yyyy', 'de')", "\"2024-03-01\""),
        to(Func::ToTimestamp, "As a timestamp, from ISO text, text in the pattern and time zone given, or milliseconds since 1970")
            .example("toTimestamp('1/3/24 9:00 AM', 'd/M/yy h:mm a', 'Europe/Oslo')", "\"2024-03-01T08:00:00Z\""),
        is(Func::IsLong).example("isLong('99999999999999999999')", "false"),
        is(Func::IsInteger).example("isInteger('0042')", "true"),
        is(Func::IsShort).example("isShort('40000')", "false"),
        is(Func::IsByte).example("isByte('7')", "true"),
        is(Func::IsDouble).example("isDouble('1,5', '#.#', 'de')", "true"),
        is(Func::IsFloat).example("isFloat('')", "false"),
        is(Func::IsDecimal).example("isDecimal('19.90')", "true"),
        is(Func::IsBoolean).example("isBoolean('maybe')", "false"),
        is(Func::IsDate).example("isDate('30.02.2024', 'dd.MM.yyyy')", "false"),
        is(Func::IsTimestamp).example("isTimestamp('2024-03-01 17:45')", "true"),
    ]
}

/// The type that `toLong` and `isLong` are about.
fn named_type(function: &Function) -> Type {
    Type::SIMPLE
        .into_iter()
        .find(|ty| ty.name().eq_ignore_ascii_case(&function.name[2..]))
        .unwrap_or(Type::Decimal(MAX_PRECISION, 2))
}

/// The type that a function such as `isLong` tests for. Other functions have none.
pub fn tested_type(function: &Function) -> Option<Type> {
    (function.family == Family::Conversion && function.name.starts_with("is")).then(|| named_type(function))
}

/// Whether a call with so many written arguments reads its first with a pattern.
pub(super) fn is_given_pattern(function: &Function, arguments: usize) -> bool {
    match function.id {
        Func::ToDecimal => arguments > 3,
        Func::ToString => false,
        _ => function.family == Family::Conversion && function.params == FORMATTED && arguments > 1,
    }
}

/// Whether this is a conversion, a test or a cast that reads its first argument with the pattern in its second.
pub fn applies_pattern(expr: &Expr) -> bool {
    let ExprKind::Call(function) = expr.kind else { return false };
    match function.id {
        // The checked call of toDecimal has its sizes in its type, and that of a test has its name as an argument.
        Func::Cast | Func::CountedCast | Func::ToDecimal => expr.args.len() > 1 && is_read_by_pattern(&expr.ty),
        _ if tested_type(function).is_some() => is_given_pattern(function, expr.args.len().saturating_sub(1)),
        _ => is_given_pattern(function, expr.args.len()),
    }
}

pub(super) fn is_read_by_pattern(ty: &Type) -> bool {
    ty.is_number() || ty.is_datetime()
}

/// Checks what is written out of the pattern, and of the locale or time zone after it.
pub(super) fn check_format(args: &[Expr], ty: &Type, takes_zone: bool) -> Result<()> {
    if takes_zone { check_literal(args, 2, Zone::named) } else { check_literal(args, 2, Locale::named) }?;
    match ty.is_datetime() {
        true => check_literal(args, 1, |pattern| DatePattern::new(pattern, Locale::named("")?)),
        false => check_literal(args, 1, |pattern| NumberPattern::new(pattern, Locale::named("")?)),
    }
}

fn to_string_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    match &args[0].ty {
        ty if args.len() == 1 || *ty == Type::Null => return Ok(args.remove(0).widened(&Type::String)),
        ty if ty.is_datetime() || ty.is_number() => check_format(&args, ty, false)?,
        other => fail!("toString takes a pattern only for a number, a date or a timestamp, not for {}", other.brief()),
    }
    if args[0].ty == Type::Date {
        args[0] = args[0].clone().widened(&Type::Timestamp);
    }
    this.build(args, Type::String)
}

fn to_string(call: &KernelCall) -> Result<ArrayRef> {
    let (mut dates, mut numbers, printer) = (None, None, Printer::new(&call.args[0]));
    call.try_each::<StringViewArray, _>(|row| match call.args[0].data_type() {
        DataType::Timestamp(..) => Ok(Some(memoized(&mut dates, format(row), date_pattern)?.write(row.datetime(0)?))),
        _ => printer
            .to_text(row.index)
            .map(|plain| memoized(&mut numbers, format(row), number_pattern)?.write(&plain))
            .transpose(),
    })
}

fn format(row: Row<'_>) -> (&str, &str) {
    (row.text(1), row.text_or(2, ""))
}

fn date_pattern((pattern, locale): (&str, &str)) -> Result<DatePattern> {
    DatePattern::new(pattern, Locale::named(locale)?)
}

fn number_pattern((pattern, locale): (&str, &str)) -> Result<NumberPattern> {
    NumberPattern::new(pattern, Locale::named(locale)?)
}

/// The arguments that bear on reading the first as `ty`.
pub(super) fn arguments_for(this: &Function, mut args: Vec<Expr>, ty: &Type) -> Result<Vec<Expr>> {
    let from = &args[0].ty.clone();
    if from.is_nested() || *from == Type::Binary || from.is_datetime() && *ty != Type::Long && !ty.is_datetime() {
        return Err(this.type_mismatch("text or number", from));
    }
    // ADF lets a zone stand in the place of a date's locale. The date is still the one written.
    if *ty == Type::Date && args.get(2).and_then(Expr::literal_text).is_some_and(|name| Zone::named(name).is_ok()) {
        args.truncate(2);
    }
    check_format(&args, ty, *ty == Type::Timestamp)?;
    if *from != Type::String && !is_read_by_pattern(from) {
        args.truncate(1);
    }
    Ok(args)
}

fn converting(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    let mut args = arguments_for(this, args, &ty)?;
    // A call of toDouble stays, or `toDouble(0.5)` would still count as a written number.
    let is_needless = args[0].ty == ty && args.len() == 1 && ty != Type::Double;
    if is_needless || args[0].ty == Type::Null {
        return Ok(args.remove(0).widened(&ty));
    }
    this.build(args, ty)
}

fn decimal_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let size = |index: usize, default| args.get(index).map_or(Ok(default), Expr::constant_long);
    let (precision, scale) = (size(1, 10)?, size(2, 2)?);
    if !(1..=i64::from(MAX_PRECISION)).contains(&precision) || !(0..=precision).contains(&scale) {
        fail!("a decimal has from 1 to {MAX_PRECISION} digits, and no more than that after the point");
    }
    args.drain(1..args.len().min(3));
    converting(this, args, Type::Decimal(precision as u8, scale as u8))
}

/// The kernel learns which type is meant from the function's name, as the last argument.
fn test_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let ty = named_type(this);
    let mut args = arguments_for(this, args, &ty)?;
    args.push(Expr::text(this.name));
    this.build(args, Type::Boolean)
}

fn test(call: &KernelCall) -> Result<ArrayRef> {
    let (name, args) = call.args.split_last().expect("the function's name is its last argument");
    let ty = &named_type(super::find(name.as_string_view().iter().flatten().next().unwrap_or("isLong"))?);
    Ok(Arc::new(arrow::compute::is_not_null(&convert(&KernelCall { args, ty, ..*call }, Loss::Test)?)?))
}

/// What becomes of a value that the type cannot hold whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// Decimals and times of day are dropped, and an overflow is an error.
    Allowed,
    /// As `Allowed`, but an overflow gives null.
    Test,
    /// Any loss gives null.
    Refused,
}

/// The first argument as the call's type, which is not nested. A pattern and a locale or zone may follow it.
///
/// A pattern describes text, so a number stays that number and a date that date. Digits can be read as a date, and a
/// zone says which clocks showed a time.
pub(super) fn convert(call: &KernelCall, loss: Loss) -> Result<ArrayRef> {
    let from = call.args[0].data_type();
    if call.args.len() > 1 {
        let without_pattern = KernelCall { args: &call.args[..1], ..*call };
        if from.is_temporal() && *call.ty == Type::Timestamp && call.args.len() > 2 {
            return from_wall_clock(call);
        }
        if from.is_temporal() || from.is_numeric() && !call.ty.is_datetime() {
            return convert(&without_pattern, loss);
        }
    }
    match (from, call.ty) {
        (from, ty) if *from == ty.to_arrow() => Ok(call.args[0].clone()),
        (_, Type::Date) => read_moments::<Date32Array, _>(call, loss, |datetime| datetime.date().to_epoch_days()),
        (_, Type::Timestamp) => read_moments::<TimestampMicrosecondArray, _>(call, loss, time::micros),
        (_, Type::Boolean) => read_each::<BooleanArray, _>(call, |text, _| Ok(boolean(text))),
        (DataType::Boolean, ty) => cast::widen(&cast::widen(&call.args[0], &Type::Long)?, ty),
        (DataType::Date32 | DataType::Timestamp(..), _) => {
            let moments = [cast::widen(&call.args[0], &Type::Timestamp)?];
            KernelCall { args: &moments, ..*call }.try_each::<Int64Array, _>(|row| {
                let fits = loss != Loss::Refused || row.micros(0) % 1000 == 0;
                Ok(fits.then_some(row.micros(0).div_euclid(1000)))
            })
        }
        (_, Type::Double) => read_numbers::<Float64Array, _>(call, |text| floating(text, loss, |it: f64| it)),
        (_, Type::Float) => read_numbers::<Float32Array, _>(call, |text| floating(text, loss, |it: f32| it.into())),
        (_, &Type::Decimal(precision, scale)) => {
            let fits = |scaled: i128| Some(scaled).filter(|it| it.unsigned_abs() < 10_u128.pow(precision.into()));
            as_decimal(
                &read_numbers::<Decimal128Array, _>(call, |text| exact(text, scale, Rounding::HalfUp, loss, fits))?,
                call.ty,
            )
        }
        (_, ty) => {
            let is_bits = |whole: i64| *ty == Type::Byte && loss != Loss::Refused && (128..256).contains(&whole);
            let fits = |whole: i128| {
                i64::try_from(whole)
                    .ok()
                    .map(|it| if is_bits(it) { it - 256 } else { it })
                    .filter(|it| ty.holds_integer(*it))
            };
            cast::widen(&read_numbers::<Int64Array, _>(call, |text| exact(text, 0, Rounding::Down, loss, fits))?, ty)
        }
    }
}

fn exact<T>(
    text: &str,
    scale: u8,
    rounding: Rounding,
    loss: Loss,
    fits: impl Fn(i128) -> Option<T>,
) -> Result<Option<T>> {
    // A comma could mark decimals or thousands, so text with one is not a number.
    let Some(number) = Number::parse(text).filter(|_| !text.contains(',')) else { return Ok(None) };
    match number.rounded(scale.into(), if loss == Loss::Refused { Rounding::Exact } else { rounding }).and_then(fits) {
        None if loss == Loss::Allowed => Err(overflow(text)),
        value => Ok(value),
    }
}

fn floating<T: std::str::FromStr + Copy + zmij::Float>(
    text: &str,
    loss: Loss,
    as_double: fn(T) -> f64,
) -> Result<Option<T>> {
    let Ok(value) = text.parse::<T>() else { return Ok(None) };
    let Some(written) = Number::parse(text) else { return Ok(Some(value)) };
    match (loss, as_double(value).is_finite()) {
        (Loss::Allowed, false) => Err(overflow(text)),
        (Loss::Refused, true) => Ok(Number::parse(zmij::Buffer::new().format(value))
            .is_some_and(|back| back.has_digits_of(&written))
            .then_some(value)),
        (_, is_finite) => Ok(is_finite.then_some(value)),
    }
}

/// Goes through each value's printed form, which has all its digits whatever its type.
fn read_each<'a, A, T>(
    call: &KernelCall<'a>,
    mut read: impl FnMut(&str, Row<'a>) -> Result<Option<T>>,
) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let printer = Printer::new(&call.args[0]);
    let mut bytes = Vec::new();
    call.try_each::<A, T>(|row| {
        bytes.clear();
        printer.text(row.index, &mut bytes);
        read(String::from_utf8_lossy(&bytes).trim(), row)
    })
}

fn read_numbers<A, T>(call: &KernelCall, read: impl Fn(&str) -> Result<Option<T>>) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let mut last = None;
    read_each::<A, T>(call, |text, row| match row.has(1) {
        true => memoized(&mut last, format(row), number_pattern)?.read(text).map_or(Ok(None), |plain| read(&plain)),
        false => read(text),
    })
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Takes dates or timestamps as what the clocks of a zone showed, unless the pattern says that they name their own.
fn from_wall_clock(call: &KernelCall) -> Result<ArrayRef> {
    let args = [cast::widen(&call.args[0], &Type::Timestamp)?, call.args[1].clone(), call.args[2].clone()];
    let mut patterns = None;
    let mut zones = None;
    KernelCall { args: &args, ..*call }.try_each::<TimestampMicrosecondArray, _>(|row| {
        if memoized(&mut patterns, (row.text(1), ""), date_pattern)?.has_zone() {
            return Ok(Some(row.micros(0)));
        }
        Ok(memoized(&mut zones, row.text(2), Zone::named)?.utc(row.datetime(0)?).map(time::micros))
    })
}

fn read_moments<A, T>(call: &KernelCall, loss: Loss, value: fn(NaiveDateTime) -> T) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let from = call.args[0].data_type();
    let is_date = *call.ty == Type::Date;
    let mut patterns = None;
    let mut zones = None;
    read_each::<A, T>(call, |text, row| {
        let text = if from.is_numeric() && row.has(1) { whole_digits(text)? } else { text };
        // A date is the one written, whatever zone follows it.
        let datetime = match row.has(1) {
            true if is_date => memoized(&mut patterns, format(row), date_pattern)?.read(text).map(|(local, _)| local),
            true => {
                let usual = *memoized(&mut zones, row.text_or(2, "UTC"), Zone::named)?;
                memoized(&mut patterns, (row.text(1), ""), date_pattern)?
                    .read(text)
                    .and_then(|(local, zone)| zone.unwrap_or(usual).utc(local))
            }
            false if from.is_integer() && is_date => date_of_number(text),
            false if from.is_integer() => timestamp_of_number(text, loss)?,
            false if is_date && loss != Loss::Refused => iso(text.split(['T', ' ']).next().unwrap_or(text)),
            false if loss == Loss::Refused && is_finer_than_microseconds(text) => None,
            false => iso(text),
        };
        let is_whole = |datetime: &NaiveDateTime| match is_date {
            true => datetime.time() == NaiveTime::MIN,
            false => datetime.nanosecond().is_multiple_of(1000),
        };
        Ok(datetime.filter(|datetime| loss != Loss::Refused || is_whole(datetime)).map(value))
    })
}

/// The digits of a number, for a date pattern to read. A fraction has lost the zeros that ended it: 2024.10 is 2024.1.
fn whole_digits(number: &str) -> Result<&str> {
    match number.split_once('.') {
        None => Ok(number),
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => Ok(whole),
        Some(_) => fail!("{number} is stored as a number, so its written digits are not known to a date pattern"),
    }
}

fn is_finer_than_microseconds(iso_text: &str) -> bool {
    let fraction = iso_text.split_once('.').map_or("", |(_, fraction)| fraction);
    fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
}

fn from_epoch_millis(digits: &str) -> Option<NaiveDateTime> {
    time::datetime(digits.parse::<i64>().ok()?.checked_mul(1000)?)
}

/// A number of up to ten digits is read as its text would be. As milliseconds it would lie within months of 1970,
/// which a year, a spreadsheet's day number or a count of seconds never means.
fn date_of_number(digits: &str) -> Option<NaiveDateTime> {
    if digits.trim_start_matches('-').len() <= 10 || spells_date(digits) {
        iso(digits)
    } else {
        from_epoch_millis(digits)
    }
}

fn timestamp_of_number(digits: &str, loss: Loss) -> Result<Option<NaiveDateTime>> {
    if !spells_date(digits) {
        return Ok(from_epoch_millis(digits));
    }
    if loss == Loss::Allowed {
        let pattern = &"yyyyMMddHHmmss"[..digits.len()];
        fail!(
            "{digits} could be a date or milliseconds since 1970. Give the pattern '{pattern}', or add the number to toTimestamp(0)"
        );
    }
    Ok(None)
}

/// Whether a number looks like `yyyyMMdd` or `yyyyMMddHHmmss`, in a year that data is likely to have.
fn spells_date(digits: &str) -> bool {
    matches!(digits.len(), 8 | 14) && basic_date(&digits[..8]).is_some_and(|date| (1900..2100).contains(&date.year()))
}

/// ISO's basic format, `20240301`.
fn basic_date(text: &str) -> Option<NaiveDate> {
    if text.len() != 8 || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    NaiveDate::from_ymd_opt(text[..4].parse().ok()?, text[4..6].parse().ok()?, text[6..].parse().ok()?)
}

/// A year, or a year and a month, stands for its first day.
fn iso(text: &str) -> Option<NaiveDateTime> {
    let (year, month) = text.split_once('-').unwrap_or((text, "1"));
    let start = || NaiveDate::from_ymd_opt(year.parse().ok().filter(|_| year.len() == 4)?, month.parse().ok()?, 1);
    time::parse_timestamp(text).or_else(|| basic_date(text).or_else(start).map(Into::into))
}
