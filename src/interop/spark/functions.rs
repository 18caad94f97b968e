//! Lowers Flowmill's functions to Spark's. Those that the checker rewrites as others need no entry.

use super::conversions::{self, Loss};
use super::expressions::{ExprEmitter, field, variables};
use super::python::{flag, text, type_literal};
use super::{cannot, refuse};
use crate::diagnostics::Result;
use crate::expr::Expr;
use crate::expr::functions::{Family, Func, Function, MAX_QUOTIENT_SCALE, tested_type};
use crate::value::Type;

const ANY_COUNT: usize = usize::MAX;

/// A function, a number of arguments, and the code: `{0}` is the first argument and `{*}` all of them.
const TEMPLATES: &[(Func, usize, &str)] = &[
    (Func::Add, 2, "({0} + {1})"),
    (Func::Minus, 2, "({0} - {1})"),
    (Func::Multiply, 2, "({0} * {1})"),
    (Func::Mod, 2, "F.try_mod({*})"),
    (Func::PMod, 2, "F.try_mod(F.try_mod({*}) + {1}, {1})"),
    (Func::Negate, 1, "(-{0})"),
    (Func::Abs, 1, "F.abs({0})"),
    (Func::Power, 2, "real(F.when(({0} != 0) | ({1} >= 0), F.pow({*})))"),
    (Func::Log, 1, "F.ln({0})"),
    (Func::Log, 2, "real(F.try_divide(F.ln({0}), F.ln({1})))"),
    (Func::IsNan, 1, "known({0}, F.isnan({0}))"),
    (Func::BitwiseAnd, 2, "{0}.bitwiseAND({1})"),
    (Func::BitwiseOr, 2, "{0}.bitwiseOR({1})"),
    (Func::BitwiseXor, 2, "{0}.bitwiseXOR({1})"),
    (Func::And, 2, "({0} & {1})"),
    (Func::Or, 2, "({0} | {1})"),
    (Func::Xor, 2, "({0} != {1})"),
    (Func::Not, 1, "(~{0})"),
    (Func::Equals, 2, "({0} == {1})"),
    (Func::NotEquals, 2, "({0} != {1})"),
    (Func::EqualsNullSafe, 2, "{0}.eqNullSafe({1})"),
    (Func::EqualsIgnoreCase, 2, "(F.lower({0}) == F.lower({1}))"),
    (Func::Lesser, 2, "({0} < {1})"),
    (Func::LesserOrEqual, 2, "({0} <= {1})"),
    (Func::Greater, 2, "({0} > {1})"),
    (Func::GreaterOrEqual, 2, "({0} >= {1})"),
    (Func::Between, 3, "{0}.between({1}, {2})"),
    (Func::Compare, 2, "compare({*})"),
    (Func::IsNull, 1, "{0}.isNull()"),
    (Func::Coalesce, ANY_COUNT, "F.coalesce({*})"),
    (Func::Greatest, 1, "{0}"),
    (Func::Greatest, ANY_COUNT, "F.greatest({*})"),
    (Func::Least, 1, "{0}"),
    (Func::Least, ANY_COUNT, "F.least({*})"),
    (Func::Concat, ANY_COUNT, "F.concat({*})"),
    (Func::ConcatWS, ANY_COUNT, "F.call_function(\"concat_ws\", {*})"),
    (Func::Upper, 1, "F.upper({0})"),
    (Func::Lower, 1, "F.lower({0})"),
    (Func::InitCap, 1, "capitalised({0})"),
    (Func::Trim, 1, "trimmed({0})"),
    (Func::Ltrim, 1, "trimmed({0}, end=False)"),
    (Func::Rtrim, 1, "trimmed({0}, start=False)"),
    (Func::Trim, 2, "F.trim({*})"),
    (Func::Ltrim, 2, "F.ltrim({*})"),
    (Func::Rtrim, 2, "F.rtrim({*})"),
    (Func::Left, 2, "F.left({*})"),
    (Func::Right, 2, "known({1}, F.right({*}))"),
    (Func::DropLeft, 2, "F.substr({0}, at_least({1}, 0) + 1)"),
    (Func::DropRight, 2, "F.left({0}, F.length({0}) - at_least({1}, 0))"),
    (Func::Substring, 2, "F.substr({*})"),
    (Func::Substring, 3, "F.left(F.substr({0}, {1}), {2})"),
    (Func::Replace, ANY_COUNT, "F.replace({*})"),
    (Func::Reverse, 1, "F.reverse({0})"),
    (Func::Lpad, 3, "F.lpad({*})"),
    (Func::Rpad, 3, "F.rpad({*})"),
    (Func::Length, 1, "F.length({0})"),
    (Func::Locate, 2, "F.position({*})"),
    (Func::Locate, 3, "known({2}, F.position({0}, {1}, at_least({2}, 1)))"),
    (Func::StartsWith, 2, "F.startswith({*})"),
    (Func::EndsWith, 2, "F.endswith({*})"),
    (Func::SubstringIndex, 3, "F.call_function(\"substring_index\", {*})"),
    (Func::Translate, 3, "F.call_function(\"translate\", {*})"),
    (Func::Soundex, 1, "F.soundex({0})"),
    (Func::Levenshtein, 2, "F.levenshtein({*})"),
    (Func::Split, 2, "split({*})"),
    (Func::Like, 2, "F.like({*})"),
    (Func::RegexMatch, 2, "F.rlike({0}, pattern({1}))"),
    (Func::RegexExtract, 2, "F.call_function(\"regexp_extract\", {0}, pattern({1}), F.lit(1))"),
    (Func::RegexExtract, 3, "F.call_function(\"regexp_extract\", {0}, pattern({1}), {2})"),
    (Func::RegexReplace, 3, "F.regexp_replace({0}, pattern({1}), {2})"),
    (Func::RegexSplit, 2, "F.split({0}, pattern({1}))"),
    (Func::ToBase64, 1, "base64({0})"),
    (Func::FromBase64, 1, "from_base64({0})"),
    (Func::Encode, 1, "{0}.cast(\"binary\")"),
    (Func::Decode, 1, "decoded({0})"),
    (Func::Char, 1, "F.char({0})"),
    (Func::Unhex, 1, "from_hex({0})"),
    (Func::Hex, 1, "F.lower(F.hex({0}))"),
    (Func::Ascii, 1, "F.ascii({0})"),
    (Func::Uuid, 1, "F.expr(\"uuid()\")"),
    (Func::Random, 1, "F.rand()"),
    (Func::LastDayOfMonth, 1, "F.last_day({0})"),
    (Func::AddMilliseconds, 2, "F.timestamp_micros(F.unix_micros({0}) + {1} * 1000)"),
    (Func::MonthsBetween, 2, "F.months_between({*})"),
    (Func::MonthsBetween, 3, "F.call_function(\"months_between\", {*})"),
    (Func::FromUTC, 1, "{0}"),
    (Func::FromUTC, 2, "F.from_utc_timestamp({*})"),
    (Func::ToUTC, 1, "{0}"),
    (Func::ToUTC, 2, "F.to_utc_timestamp({*})"),
    (Func::Array, 0, "F.array().cast(\"array<string>\")"),
    (Func::Array, ANY_COUNT, "F.array({*})"),
    (Func::In, 2, "known({0}, known({1}, F.coalesce(F.array_contains({*}), F.lit(False))))"),
    (Func::Slice, 2, "F.slice({0}, at_least({1}, 1), F.size({0}))"),
    (Func::Slice, 3, "F.slice({0}, at_least({1}, 1), at_least({2}, 0))"),
    (Func::ConcatArrays, 2, "F.concat({*})"),
    (Func::Distinct, 1, "F.array_distinct({0})"),
    (Func::Intersect, 2, "F.array_intersect({*})"),
    (Func::Except, 2, "F.array_except({*})"),
    (Func::Flatten, 1, "F.flatten(F.array_compact({0}))"),
    (Func::KeyValues, 2, "F.map_from_arrays({*})"),
    (Func::Keys, 1, "F.map_keys({0})"),
    (Func::Values, 1, "F.map_values({0})"),
    (Func::Stop, 1, "stop({0})"),
];

/// The functions on doubles that Spark has under the same name.
const SAME_NAME_ON_DOUBLES: [Func; 15] = [
    Func::Sqrt,
    Func::Log10,
    Func::Sin,
    Func::Cos,
    Func::Tan,
    Func::Asin,
    Func::Acos,
    Func::Atan,
    Func::Atan2,
    Func::Sinh,
    Func::Cosh,
    Func::Tanh,
    Func::Cbrt,
    Func::Degrees,
    Func::Radians,
];

/// The functions that extract a part of a timestamp, in the zone that may follow it.
const DATE_PARTS: [(Func, &str); 10] = [
    (Func::Year, "F.year({0})"),
    (Func::Month, "F.month({0})"),
    (Func::DayOfMonth, "F.dayofmonth({0})"),
    (Func::DayOfWeek, "F.dayofweek({0})"),
    (Func::DayOfYear, "F.dayofyear({0})"),
    (Func::WeekOfYear, "F.weekofyear({0})"),
    (Func::Hour, "F.hour({0})"),
    (Func::Minute, "F.minute({0})"),
    (Func::Second, "F.second({0})"),
    (Func::Millisecond, "F.date_format({0}, \"SSS\").cast(\"integer\")"),
];

/// Puts arguments into a template. It makes a single pass, since an argument may hold braces itself.
fn substitute(template: &str, args: &[String]) -> String {
    let mut parts = template.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |code, part| {
        let argument = part[..1].parse().map_or_else(|_| args.join(", "), |index: usize| args[index].clone());
        code + &argument + &part[2..]
    })
}

/// The functions whose result can be too large for a double.
const OVERFLOWING: [Func; 8] =
    [Func::Add, Func::Minus, Func::Multiply, Func::Divide, Func::Power, Func::Sinh, Func::Cosh, Func::Degrees];

pub fn call(expr_emitter: &ExprEmitter, function: &Function, call: &Expr) -> Result<String> {
    let code = unchecked_call(expr_emitter, function, call)?;
    Ok(if call.ty == Type::Double && OVERFLOWING.contains(&function.id) { format!("finite({code})") } else { code })
}

/// A call, without the check for overflow.
fn unchecked_call(expr_emitter: &ExprEmitter, function: &Function, call: &Expr) -> Result<String> {
    let id = function.id;
    if let Some(code) = with_lambdas(expr_emitter, id, &call.args)? {
        return Ok(code);
    }
    if let Some(code) = conversion(expr_emitter, function, call)? {
        return Ok(code);
    }
    let has_posix_class =
        |regex: &Expr| regex.literal_text().is_some_and(|text| text.contains("[:") && text.contains(":]"));
    if matches!(id, Func::RegexMatch | Func::RegexExtract | Func::RegexReplace | Func::RegexSplit)
        && call.args.get(1).is_some_and(has_posix_class)
    {
        return Err(cannot("match a class such as [[:alpha:]]").with_hint("Write its characters out, as in [a-zA-Z]"));
    }
    let args = &expr_emitter.columns(&call.args)?;
    if let Some((.., template)) =
        TEMPLATES.iter().find(|(known, count, _)| *known == id && [args.len(), ANY_COUNT].contains(count))
    {
        return Ok(substitute(template, args));
    }
    if let Some((_, template)) = DATE_PARTS.iter().find(|(known, _)| *known == id) {
        return Ok(substitute(template, &[in_zone(&args[0], args.get(1))]));
    }
    if SAME_NAME_ON_DOUBLES.contains(&id) {
        return Ok(format!("real(F.{id}({}))", args.join(", ")));
    }
    special_call(id, call, args)
}

/// A timestamp as the local time of a zone, if there is one.
fn in_zone(timestamp: &str, zone: Option<&String>) -> String {
    zone.map_or(timestamp.to_owned(), |zone| format!("F.from_utc_timestamp({timestamp}, {zone})"))
}

/// Adds days or months to a date, or to a timestamp in the zone that may follow.
fn add_to_date(id: Func, ty: &Type, args: &[String]) -> String {
    let template = if id == Func::AddDays { "F.timestamp_add(\"DAY\", {1}, {0})" } else { "months_later({*})" };
    if *ty == Type::Date {
        return format!("{}.cast(\"date\")", substitute(template, &args[..2]));
    }
    let moved = substitute(template, &[in_zone(&args[0], args.get(2)), args[1].clone()]);
    match args.get(2) {
        Some(zone) => format!("F.to_utc_timestamp({moved}, {zone})"),
        None => moved,
    }
}

/// Decimals are scaled to integers before they are divided, so that the quotient is rounded just once.
fn divide(exprs: &[Expr], args: &[String]) -> String {
    let scale = exprs[0].ty.scale().max(exprs[1].ty.scale());
    let as_double = |value: &String| {
        if exprs[0].ty == Type::Double {
            value.clone()
        } else if (1..=MAX_QUOTIENT_SCALE).contains(&scale) {
            format!("({value} * F.lit(10**{scale}).cast(\"decimal(10,0)\")).cast(\"double\")")
        } else {
            format!("{value}.cast(\"double\")")
        }
    };
    format!("real(F.try_divide({}, {}))", as_double(&args[0]), as_double(&args[1]))
}

/// A call whose code depends on its types or its constants. `args` is the code of its arguments.
fn special_call(id: Func, call: &Expr, args: &[String]) -> Result<String> {
    let exprs = &call.args[..];
    let ty = &call.ty;
    let bytes = |first: usize| -> Result<String> {
        let values = args.iter().zip(exprs).skip(first).map(|(value, arg)| hashed_bytes(value, &arg.ty));
        Ok(values.collect::<Result<Vec<_>>>()?.join(", "))
    };
    Ok(match id {
        Func::AddDays | Func::AddMonths => add_to_date(id, ty, args),
        Func::Divide => divide(exprs, args),
        Func::Round => round(call, &args[0])?,
        Func::Random => format!("F.rand({})", exprs[1].constant_long()?),
        Func::Size if exprs[0].ty == Type::Null => "null(\"integer\")".into(),
        Func::Size => substitute("F.size({0})", args),
        Func::At if matches!(exprs[0].ty, Type::Map(_)) => substitute("F.try_element_at({*})", args),
        Func::At => substitute("F.get({0}, ({1} - 1).try_cast(\"integer\"))", args),
        Func::Md5 | Func::Sha1 => format!("F.unhex(F.{id}(joined_bytes({})))", bytes(0)?),
        Func::Sha2 => format!("F.unhex(F.sha2(joined_bytes({}), {}))", bytes(1)?, exprs[0].constant_long()?),
        Func::ToBinary if matches!(exprs[0].ty, Type::Binary | Type::String) => {
            substitute("{0}.cast(\"binary\")", args)
        }
        Func::Crc32 => format!("F.crc32(joined_bytes({}))", bytes(0)?),
        Func::SumDistinct => format!(
            "F.aggregate({}, null({}), lambda _sum, _each: F.coalesce(_sum + _each, _each).cast({1}))",
            args[0],
            type_literal(ty)
        ),
        Func::ToJson => format!("json_text({})", conversions::for_json(&args[0], &exprs[0].ty)?),
        Func::ToDelimited if let Type::Struct(fields) = &exprs[0].ty => {
            let texts = fields
                .iter()
                .map(|(name, ty)| conversions::as_text(&field(&args[0], name), ty))
                .collect::<Result<Vec<_>>>()?;
            let options = format!("dict(sep={}, {})", text(&exprs[1].constant_text()?), super::writing::AS_WRITTEN);
            format!("known({}, F.to_csv(key_of({}), {options}))", args[0], texts.join(", "))
        }
        Func::AssertErrorMessages => {
            let entries =
                exprs[0].fields().into_iter().map(|(id, _)| format!("F.lit({}), {}", text(&id), field(&args[0], &id)));
            let map = format!("F.create_map({}).cast({})", entries.collect::<Vec<_>>().join(", "), type_literal(ty));
            format!("F.map_filter({map}, lambda _, _each: _each.isNotNull())")
        }
        _ => return refuse(format!("compute {id} as Flowmill does")),
    })
}

/// The bytes of a value that a hash function takes.
fn hashed_bytes(value: &str, ty: &Type) -> Result<String> {
    let (number, width) = match ty {
        Type::Binary => return Ok(value.to_owned()),
        Type::Float | Type::Double => {
            return Err(cannot("hash the bits of a double").with_hint("Convert it with toString"));
        }
        Type::Boolean | Type::Byte => (value.to_owned(), 1),
        Type::Short => (value.to_owned(), 2),
        Type::Integer => (value.to_owned(), 4),
        Type::Long => (value.to_owned(), 8),
        Type::Date => (format!("F.unix_date({value})"), 4),
        Type::Timestamp => (format!("F.unix_millis({value})"), 8),
        _ => return conversions::as_text(value, ty),
    };
    Ok(format!("little_endian({number}, {width})"))
}

fn round(call: &Expr, value: &str) -> Result<String> {
    // These are the numbers of ADF's rounding modes.
    const CEILING: i64 = 3;
    const FLOOR: i64 = 4;
    const HALF_UP: i64 = 5;
    const HALF_EVEN: i64 = 7;
    let constant = |index: usize, default| call.args.get(index).map_or(Ok(default), Expr::constant_long);
    let (Ok(places), Ok(mode)) = (constant(1, 0), constant(2, HALF_UP)) else {
        return refuse("round to places that differ from row to row");
    };
    let directed = if mode == CEILING { "F.ceil" } else { "F.floor" };
    let is_double = call.ty == Type::Double;
    let rounded = match mode {
        HALF_UP => format!("F.round({value}, {places})"),
        HALF_EVEN => format!("F.bround({value}, {places})"),
        CEILING | FLOOR if is_double && places == 0 => format!("to_whole({directed}, {value})"),
        CEILING | FLOOR if !is_double => format!("{directed}({value}, {places})"),
        _ => return refuse(format!("round this in mode {mode}")),
    };
    Ok(if is_double { rounded } else { format!("{rounded}.cast({})", type_literal(&call.ty)) })
}

/// The code of a conversion or of a type test, or `None` for any other function.
fn conversion(expr_emitter: &ExprEmitter, function: &Function, call: &Expr) -> Result<Option<String>> {
    let exprs = &call.args[..];
    let ty = &call.ty;
    let id = function.id;
    Ok(Some(match id {
        Func::ToString => conversions::formatted(expr_emitter, exprs)?,
        Func::Cast | Func::CountedCast => conversions::converted(expr_emitter, exprs, ty, Loss::Refused)?,
        Func::NearestDouble => format!("{}.cast(\"double\")", expr_emitter.column(&exprs[0])?),
        _ if function.family != Family::Conversion || [Func::ToJson, Func::ToDelimited].contains(&id) => {
            return Ok(None);
        }
        _ if tested_type(function).is_some() && exprs[0].ty == Type::Null => format!("F.lit({})", flag(false)),
        _ if let Some(tested) = tested_type(function) => {
            format!("{}.isNotNull()", conversions::converted(expr_emitter, exprs, &tested, Loss::Test)?)
        }
        _ => conversions::converted(expr_emitter, exprs, ty, Loss::Allowed)?,
    }))
}

/// The code of a call that has a lambda among its arguments, or `None` for any other call.
fn with_lambdas(expr_emitter: &ExprEmitter, id: Func, exprs: &[Expr]) -> Result<Option<String>> {
    if exprs.iter().all(|arg| variables(arg).is_empty()) {
        return Ok(None);
    }
    let code = |arg: &Expr| {
        if variables(arg).is_empty() {
            expr_emitter.column(arg)
        } else {
            Ok(format!("({})", expr_emitter.lambda(arg)?))
        }
    };
    // Spark numbers the elements only for `transform` and `filter`, so elsewhere each is paired with its number first.
    let template = match (id, exprs.len()) {
        (Func::Map | Func::MapIndex, 2) => "F.transform({*})",
        (Func::Filter, 2) => "F.filter({*})",
        (Func::MapIf, 3) => {
            "F.transform(F.filter(F.transform({0}, lambda _a, _b: key_of(_a, _b)), lambda _each: {2}(_each[\"0\"], _each[\"1\"])), lambda _each: {1}(_each[\"0\"], _each[\"1\"]))"
        }
        (Func::MapLoop, 2) => {
            "F.transform(F.array_repeat(F.lit(0), {0}.cast(\"integer\")), lambda _, _each: {1}(_each))"
        }
        (Func::Sort, 2) => {
            "F.array_sort({0}, lambda _a, _b: F.coalesce(F.signum({1}(_a, _b)).cast(\"integer\"), F.lit(0)))"
        }
        (Func::Reduce, 4) => {
            "F.aggregate(F.transform({0}, lambda _a, _b: key_of(_a, _b)), {1}, lambda _sum, _each: {2}(_each[\"0\"], _each[\"1\"], _sum), {3})"
        }
        (Func::MapAssociation, 2) => "F.map_values(F.transform_values({*}))",
        (Func::Reassociate, 2) => "F.transform_values({*})",
        _ => return refuse(format!("compute {id} as Flowmill does")),
    };
    Ok(Some(substitute(template, &exprs.iter().map(code).collect::<Result<Vec<_>>>()?)))
}
