//! Conversions. Text that cannot be read gives null, as in ADF, and the run report counts it.

use arrow::array::*;
use arrow::datatypes::{DataType, Int64Type};
use chrono::NaiveDateTime;

use super::Param::{Any, Text, Whole};
use super::arithmetic::as_decimal;
use super::columns::{Row, cached, overflow};
use super::date_pattern::DatePattern;
use super::{Call, Function, function};
use crate::error::{Result, fail};
use crate::expr::Expr;
use crate::value::number::{Number, Rounding};
use crate::value::print::{NullFields, Printer};
use crate::value::{MAX_PRECISION, Type, cast, cells, time};

pub fn functions() -> Vec<Function> {
    let whole = |name, help| function(name, &[Any], help).kernel(|call| counted(call, to_whole(call)));
    let floating = |name, help| function(name, &[Any], help).kernel(|call| counted(call, to_floating(call)));
    let datetime =
        |name, help| function(name, &[Any, Text], help).optional(1).kernel(|call| counted(call, to_datetime(call)));
    vec![
        function("toString", &[Any, Text], "Any value as text; a date or timestamp in the pattern given")
            .optional(1)
            .example("toString(toDate('2024-03-01'), 'd MMM yyyy')", "\"1 Mar 2024\"")
            .typed(to_string)
            .kernel(|call| {
                let mut last = None;
                call.try_each::<StringViewArray, _>(|row| {
                    Ok(cached(&mut last, row.text(1), DatePattern::new)?.write(row.moment(0)?))
                })
            }),
        function("toJson", &[Any], "As compact JSON, with null fields left out. Stringify does this")
            .example("toJson(@(a = [1], b = null))", r#""{\"a\":[1]}""#)
            .returns(Type::String)
            .kernel(|call| {
                Ok(Printer::map(&call.args[0], |printer, row, out| printer.json(row, NullFields::Omit, out)))
            }),
        function(
            "toDelimited",
            &[Any, Text],
            "A struct's fields or an array's elements as one line, parted by the text given",
        )
        .example("toDelimited(@(a = 1, b = 'x'), ';')", "\"1;x\"")
        .typed(|this, args| match args[1].written_text() {
            Some(delimiter) if !delimiter.is_empty() => this.on(args, Type::String),
            _ => fail!("the delimiter must be written out, like ';'"),
        })
        .kernel(|call| {
            Ok(cells::as_lines(&call.args[0], call.args[1].as_string_view().iter().flatten().next().unwrap_or(",")))
        }),
        whole("toLong", "As a long, dropping any fraction. A timestamp gives milliseconds since 1970")
            .example("toLong('0042')", "42")
            .typed(|this, args| from_scalar(this, args, Type::Long)),
        whole("toInteger", "As an integer, dropping any fraction")
            .example("toInteger(-2.9)", "-2")
            .typed(|this, args| from_scalar(this, args, Type::Integer)),
        whole("toShort", "As a short, dropping any fraction")
            .example("toShort('n/a')", "null")
            .typed(|this, args| from_scalar(this, args, Type::Short)),
        floating("toDouble", "As a double")
            .example("toDouble('1e3')", "1000.0")
            .typed(|this, args| from_scalar(this, args, Type::Double)),
        floating("toFloat", "As a float")
            .example("toFloat('0.1')", "0.1")
            .typed(|this, args| from_scalar(this, args, Type::Float)),
        function(
            "toDecimal",
            &[Any, Whole, Whole],
            "As a decimal with so many digits, and so many after the point: 10 and 2 by default",
        )
        .optional(2)
        .example("toDecimal('19.9', 6, 2)", "19.90")
        .typed(decimal_typing)
        .kernel(|call| counted(call, to_decimal(call))),
        function("toBoolean", &[Any], "True for t, true, y, yes and 1; false for f, false, n, no and 0")
            .example("toBoolean('Yes')", "true")
            .typed(|this, args| from_scalar(this, args, Type::Boolean))
            .kernel(|call| counted(call, read_each::<BooleanArray, _>(call, |text, _| Ok(boolean(text))))),
        datetime("toDate", "As a date, from ISO text or text in the pattern given")
            .example("toDate('01.03.2024', 'dd.MM.yyyy')", "\"2024-03-01\"")
            .typed(|this, args| datetime_typing(this, args, Type::Date)),
        datetime(
            "toTimestamp",
            "As a timestamp in UTC, from ISO text, text in the pattern given, or milliseconds since 1970",
        )
        .example("toTimestamp('2024-03-01T09:00:00+01:00')", "\"2024-03-01T08:00:00Z\"")
        .typed(|this, args| datetime_typing(this, args, Type::Timestamp)),
    ]
}

pub(super) fn constant_long(expr: &Expr) -> Result<i64> {
    match expr.constant()?.as_primitive::<Int64Type>().iter().next().flatten() {
        Some(value) => Ok(value),
        None => fail!("a number of digits cannot be null"),
    }
}

fn to_string(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let value = args.remove(0);
    match args.pop() {
        None => Ok(value.widened(&Type::String)),
        Some(pattern) if value.ty.is_datetime() || value.ty == Type::Null => {
            pattern.written_text().map(DatePattern::new).transpose()?;
            this.on(vec![value.widened(&Type::Timestamp), pattern], Type::String)
        }
        Some(_) => fail!("toString takes a pattern only for a date or a timestamp, not for {}", value.ty.brief()),
    }
}

fn from_scalar(this: &'static Function, mut args: Vec<Expr>, ty: Type) -> Result<Expr> {
    let from = &args[0].ty;
    if from.is_nested() || *from == Type::Binary || from.is_datetime() && ty != Type::Long && !ty.is_datetime() {
        return Err(this.misfit("text or number", from));
    }
    if args.len() == 1 && (*from == ty || *from == Type::Null) {
        return Ok(args.remove(0).widened(&ty));
    }
    this.on(args, ty)
}

fn decimal_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let size = |place: usize, default| args.get(place).map_or(Ok(default), constant_long);
    let (precision, scale) = (size(1, 10)?, size(2, 2)?);
    if !(1..=i64::from(MAX_PRECISION)).contains(&precision) || !(0..=precision).contains(&scale) {
        fail!("a decimal has from 1 to {MAX_PRECISION} digits, and no more than that after the point");
    }
    args.truncate(1);
    from_scalar(this, args, Type::Decimal(precision as u8, scale as u8))
}

fn datetime_typing(this: &'static Function, mut args: Vec<Expr>, ty: Type) -> Result<Expr> {
    args.get(1).and_then(Expr::written_text).map(DatePattern::new).transpose()?;
    // Whether a column of ISO dates arrives as dates or as text depends on its other values.
    if args[0].ty.is_datetime() {
        args.truncate(1);
    }
    from_scalar(this, args, ty)
}

fn counted(call: &Call, converted: Result<ArrayRef>) -> Result<ArrayRef> {
    converted.inspect(|converted| {
        let lost = converted.logical_null_count() - call.args[0].logical_null_count();
        call.tally.update(|findings| findings.conversions_to_null += lost as u64);
    })
}

/// Goes through each value's printed form, which has all its digits whatever its type.
fn read_each<'a, A, T>(call: &Call<'a>, mut read: impl FnMut(&str, Row<'a>) -> Result<Option<T>>) -> Result<ArrayRef>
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

/// A comma could mark decimals or thousands, so text with one is not a number.
fn number(text: &str) -> Option<Number> {
    Number::parse(text).filter(|_| !text.contains(','))
}

fn to_whole(call: &Call) -> Result<ArrayRef> {
    let longs = match call.args[0].data_type() {
        DataType::Boolean => call.args[0].clone(),
        DataType::Date32 | DataType::Timestamp(..) => {
            let moments = [cast::widen(&call.args[0], &Type::Timestamp)?];
            Call { args: &moments, ..*call }.each::<Int64Array, _>(|row| row.micros(0).div_euclid(1000))?
        }
        _ => read_each::<Int64Array, _>(call, |text, _| {
            let whole = |number: Number| i64::try_from(number.rounded(0, Rounding::Down)?).ok();
            number(text).map(|number| whole(number).ok_or_else(|| overflow(text))).transpose()
        })?,
    };
    cast::widen(&longs, call.ty)
}

fn to_floating(call: &Call) -> Result<ArrayRef> {
    match (call.args[0].data_type(), call.ty) {
        (DataType::Boolean | DataType::Int64, ty) => cast::widen(&call.args[0], ty),
        (_, Type::Float) => read_each::<Float32Array, _>(call, |text, _| Ok(text.parse::<f32>().ok())),
        _ => read_each::<Float64Array, _>(call, |text, _| Ok(text.parse::<f64>().ok())),
    }
}

fn to_decimal(call: &Call) -> Result<ArrayRef> {
    let scaled = |number: Number| number.rounded(call.ty.scale().into(), Rounding::HalfUp);
    let read = |text: &str, _| number(text).map(|number| scaled(number).ok_or_else(|| overflow(text))).transpose();
    as_decimal(&read_each::<Decimal128Array, _>(call, read)?, call.ty)
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn to_datetime(call: &Call) -> Result<ArrayRef> {
    let is_epoch = call.args[0].data_type().is_integer() && call.args.len() == 1;
    let mut last = None;
    let mut read = |text: &str, row| -> Result<Option<NaiveDateTime>> {
        Ok(match row {
            _ if is_epoch => text.parse::<i64>().ok().and_then(|millis| time::moment(millis.checked_mul(1000)?)),
            row if Row::has(row, 1) => cached(&mut last, row.text(1), DatePattern::new)?.read(text),
            // The date as written, whatever offset follows it.
            _ if *call.ty == Type::Date => time::parse_timestamp(text.split(['T', ' ']).next().unwrap_or(text)),
            _ => time::parse_timestamp(text),
        })
    };
    match call.ty {
        Type::Date => {
            read_each::<Date32Array, _>(call, |text, row| Ok(read(text, row)?.map(|it| it.date().to_epoch_days())))
        }
        _ => read_each::<TimestampMicrosecondArray, _>(call, |text, row| Ok(read(text, row)?.map(time::micros))),
    }
}
