//! Flowmill's functions in Spark's. Those that the checker rewrites as others need no entry.

use super::conversions::{self, Loss};
use super::expressions::{Lowering, field, variables};
use super::python::{flag, kind, text};
use super::refuse;
use crate::diagnostics::Result;
use crate::expr::Expr;
use crate::expr::functions::{MAX_QUOTIENT_SCALE, tested_type};
use crate::value::Type;

const ANY: usize = usize::MAX;

/// A name, a number of arguments, and the code: `{0}` is the first argument and `{*}` all of them.
const SPELLINGS: &[(&str, usize, &str)] = &[
    ("add", 2, "({0} + {1})"),
    ("minus", 2, "({0} - {1})"),
    ("multiply", 2, "({0} * {1})"),
    ("mod", 2, "F.try_mod({*})"),
    ("negate", 1, "(-{0})"),
    ("abs", 1, "F.abs({0})"),
    ("power", 2, "real(F.when(({0} != 0) | ({1} >= 0), F.pow({*})))"),
    ("log", 1, "F.ln({0})"),
    ("log", 2, "real(F.try_divide(F.ln({0}), F.ln({1})))"),
    ("isNan", 1, "known({0}, F.isnan({0}))"),
    ("bitwiseAnd", 2, "{0}.bitwiseAND({1})"),
    ("bitwiseOr", 2, "{0}.bitwiseOR({1})"),
    ("bitwiseXor", 2, "{0}.bitwiseXOR({1})"),
    ("and", 2, "({0} & {1})"),
    ("or", 2, "({0} | {1})"),
    ("xor", 2, "({0} != {1})"),
    ("not", 1, "(~{0})"),
    ("equals", 2, "({0} == {1})"),
    ("notEquals", 2, "({0} != {1})"),
    ("equalsNullSafe", 2, "{0}.eqNullSafe({1})"),
    ("equalsIgnoreCase", 2, "(F.lower({0}) == F.lower({1}))"),
    ("lesser", 2, "({0} < {1})"),
    ("lesserOrEqual", 2, "({0} <= {1})"),
    ("greater", 2, "({0} > {1})"),
    ("greaterOrEqual", 2, "({0} >= {1})"),
    ("compare", 2, "compare({*})"),
    ("isNull", 1, "{0}.isNull()"),
    ("coalesce", ANY, "F.coalesce({*})"),
    ("greatest", 1, "{0}"),
    ("greatest", ANY, "F.greatest({*})"),
    ("least", 1, "{0}"),
    ("least", ANY, "F.least({*})"),
    ("concat", ANY, "F.concat({*})"),
    ("concatWS", ANY, "F.call_function(\"concat_ws\", {*})"),
    ("upper", 1, "F.upper({0})"),
    ("lower", 1, "F.lower({0})"),
    ("initCap", 1, "capitalised({0})"),
    ("trim", 1, "trimmed({0})"),
    ("ltrim", 1, "trimmed({0}, end=False)"),
    ("rtrim", 1, "trimmed({0}, start=False)"),
    ("trim", 2, "F.trim({*})"),
    ("ltrim", 2, "F.ltrim({*})"),
    ("rtrim", 2, "F.rtrim({*})"),
    ("left", 2, "F.left({*})"),
    ("right", 2, "known({1}, F.right({*}))"),
    ("dropLeft", 2, "F.substr({0}, at_least({1}, 0) + 1)"),
    ("dropRight", 2, "F.left({0}, F.length({0}) - at_least({1}, 0))"),
    ("substring", 2, "F.substr({*})"),
    ("substring", 3, "F.left(F.substr({0}, {1}), {2})"),
    ("replace", ANY, "F.replace({*})"),
    ("reverse", 1, "F.reverse({0})"),
    ("lpad", 3, "F.lpad({*})"),
    ("rpad", 3, "F.rpad({*})"),
    ("length", 1, "F.length({0})"),
    ("locate", 2, "F.position({*})"),
    ("locate", 3, "known({2}, F.position({0}, {1}, at_least({2}, 1)))"),
    ("startsWith", 2, "F.startswith({*})"),
    ("endsWith", 2, "F.endswith({*})"),
    ("substringIndex", 3, "F.call_function(\"substring_index\", {*})"),
    ("translate", 3, "F.call_function(\"translate\", {*})"),
    ("soundex", 1, "F.soundex({0})"),
    ("levenshtein", 2, "F.levenshtein({*})"),
    ("split", 2, "split({*})"),
    ("like", 2, "F.like({*})"),
    ("regexMatch", 2, "F.rlike({0}, pattern({1}))"),
    ("regexExtract", 2, "F.call_function(\"regexp_extract\", {0}, pattern({1}), F.lit(1))"),
    ("regexExtract", 3, "F.call_function(\"regexp_extract\", {0}, pattern({1}), {2})"),
    ("regexReplace", 3, "F.regexp_replace({0}, pattern({1}), {2})"),
    ("regexSplit", 2, "F.split({0}, pattern({1}))"),
    ("toBase64", 1, "base64({0})"),
    ("fromBase64", 1, "from_base64({0})"),
    ("encode", 1, "{0}.cast(\"binary\")"),
    ("decode", 1, "decoded({0})"),
    ("char", 1, "F.char({0})"),
    ("unhex", 1, "from_hex({0})"),
    ("hex", 1, "F.lower(F.hex({0}))"),
    ("ascii", 1, "F.ascii({0})"),
    ("uuid", 1, "F.expr(\"uuid()\")"),
    ("random", 1, "F.rand()"),
    ("lastDayOfMonth", 1, "F.last_day({0})"),
    ("addMilliseconds", 2, "F.timestamp_micros(F.unix_micros({0}) + {1} * 1000)"),
    ("monthsBetween", 2, "F.months_between({*})"),
    ("monthsBetween", 3, "F.call_function(\"months_between\", {*})"),
    ("fromUTC", 1, "{0}"),
    ("fromUTC", 2, "F.from_utc_timestamp({*})"),
    ("toUTC", 1, "{0}"),
    ("toUTC", 2, "F.to_utc_timestamp({*})"),
    ("array", 0, "F.array().cast(\"array<string>\")"),
    ("array", ANY, "F.array({*})"),
    ("in", 2, "known({0}, known({1}, F.coalesce(F.array_contains({*}), F.lit(False))))"),
    ("slice", 2, "F.slice({0}, at_least({1}, 1), F.size({0}))"),
    ("slice", 3, "F.slice({0}, at_least({1}, 1), at_least({2}, 0))"),
    ("concatArrays", 2, "F.concat({*})"),
    ("distinct", 1, "F.array_distinct({0})"),
    ("intersect", 2, "F.array_intersect({*})"),
    ("except", 2, "F.array_except({*})"),
    ("flatten", 1, "F.flatten(F.array_compact({0}))"),
    ("keyValues", 2, "F.map_from_arrays({*})"),
    ("a stop", 1, "stop({0})"),
];

/// Of doubles, under the same name.
const REAL: [&str; 15] = [
    "sqrt", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "cbrt", "degrees",
    "radians",
];

/// Of a timestamp, in a zone that may follow.
const PARTS: [(&str, &str); 10] = [
    ("year", "F.year({0})"),
    ("month", "F.month({0})"),
    ("dayOfMonth", "F.dayofmonth({0})"),
    ("dayOfWeek", "F.dayofweek({0})"),
    ("dayOfYear", "F.dayofyear({0})"),
    ("weekOfYear", "F.weekofyear({0})"),
    ("hour", "F.hour({0})"),
    ("minute", "F.minute({0})"),
    ("second", "F.second({0})"),
    ("millisecond", "F.date_format({0}, \"SSS\").cast(\"integer\")"),
];

/// An argument may hold braces itself, so the spelling is gone through just once.
fn filled(spelling: &str, args: &[String]) -> String {
    let mut parts = spelling.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |code, part| {
        let argument = part[..1].parse().map_or_else(|_| args.join(", "), |place: usize| args[place].clone());
        code + &argument + &part[2..]
    })
}

/// Those whose result can be too large for a double.
const OVERFLOWING: [&str; 8] = ["add", "minus", "multiply", "divide", "power", "sinh", "cosh", "degrees"];

pub fn call(lowering: &Lowering, name: &str, call: &Expr) -> Result<String> {
    let code = unchecked_call(lowering, name, call)?;
    Ok(if call.ty == Type::Double && OVERFLOWING.contains(&name) { format!("finite({code})") } else { code })
}

fn unchecked_call(lowering: &Lowering, name: &str, call: &Expr) -> Result<String> {
    let (given, ty) = (&call.args[..], &call.ty);
    if let Some(code) =
        with_lambdas(lowering, name, given)?.map_or_else(|| conversion(lowering, name, call), |it| Ok(Some(it)))?
    {
        return Ok(code);
    }
    let has_posix_class = |regex: &Expr| regex.written_text().is_some_and(|it| it.contains("[:") && it.contains(":]"));
    if name.starts_with("regex") && given.get(1).is_some_and(has_posix_class) {
        return refuse("match a class such as [[:alpha:]]. Write its characters out, as in [a-zA-Z]");
    }
    let args = &lowering.all(given)?;
    if let Some((.., spelling)) =
        SPELLINGS.iter().find(|(own, count, _)| *own == name && [args.len(), ANY].contains(count))
    {
        return Ok(filled(spelling, args));
    }
    let zoned = |place: usize| {
        args.get(place).map_or(args[0].clone(), |zone| format!("F.from_utc_timestamp({}, {zone})", args[0]))
    };
    let bytes = |first: usize| {
        Ok::<_, crate::diagnostics::Error>(
            args.iter()
                .zip(given)
                .skip(first)
                .map(|(of, arg)| bytes(of, &arg.ty))
                .collect::<Result<Vec<_>>>()?
                .join(", "),
        )
    };
    Ok(match name {
        _ if REAL.contains(&name) => format!("real(F.{name}({}))", args.join(", ")),
        _ if let Some((_, spelling)) = PARTS.iter().find(|(own, _)| *own == name) => filled(spelling, &[zoned(1)]),
        "addDays" | "addMonths" => {
            let of = if *ty == Type::Date { args[0].clone() } else { zoned(2) };
            let moved = filled(
                if name == "addDays" { "F.timestamp_add(\"DAY\", {1}, {0})" } else { "months_later({*})" },
                &[of, args[1].clone()],
            );
            match args.get(2) {
                _ if *ty == Type::Date => format!("{moved}.cast(\"date\")"),
                Some(zone) => format!("F.to_utc_timestamp({moved}, {zone})"),
                None => moved,
            }
        }
        "divide" => {
            // Decimals are divided as whole numbers, so that the quotient is rounded just once.
            let scale = given[0].ty.scale().max(given[1].ty.scale());
            let whole = |of: &String| match scale {
                _ if given[0].ty == Type::Double => of.clone(),
                1..=MAX_QUOTIENT_SCALE => {
                    format!("({of} * F.lit(10**{scale}).cast(\"decimal(10,0)\")).cast(\"double\")")
                }
                _ => format!("{of}.cast(\"double\")"),
            };
            format!("real(F.try_divide({}, {}))", whole(&args[0]), whole(&args[1]))
        }
        "round" => round(call, &args[0])?,
        "random" => format!("F.rand({})", given[1].constant_long()?),
        "size" if given[0].ty == Type::Null => "null(\"integer\")".into(),
        "size" => filled("F.size({0})", args),
        "at" if matches!(given[0].ty, Type::Map(_)) => filled("F.try_element_at({*})", args),
        "at" => filled("F.get({0}, ({1} - 1).try_cast(\"integer\"))", args),
        "md5" | "sha1" => format!("F.unhex(F.{name}(joined_bytes({})))", bytes(0)?),
        "sha2" => format!("F.unhex(F.sha2(joined_bytes({}), {}))", bytes(1)?, given[0].constant_long()?),
        "toBinary" if matches!(given[0].ty, Type::Binary | Type::String) => filled("{0}.cast(\"binary\")", args),
        "crc32" => format!("F.crc32(joined_bytes({}))", bytes(0)?),
        "sumDistinct" => format!(
            "F.aggregate({}, null({}), lambda _sum, _each: F.coalesce(_sum + _each, _each).cast({1}))",
            args[0],
            kind(ty)
        ),
        "toJson" => format!("json_text({})", conversions::for_json(&args[0], &given[0].ty)?),
        "toDelimited" if let Type::Struct(fields) = &given[0].ty => {
            let texts = fields
                .iter()
                .map(|(name, ty)| conversions::as_text(&field(&args[0], name), ty))
                .collect::<Result<Vec<_>>>()?;
            let options = format!("dict(sep={}, {})", text(&given[1].constant_text()?), super::writing::AS_WRITTEN);
            format!("known({}, F.to_csv(key_of({}), {options}))", args[0], texts.join(", "))
        }
        "assertErrorMessages" => {
            let entries =
                given[0].fields().into_iter().map(|(id, _)| format!("F.lit({}), {}", text(&id), field(&args[0], &id)));
            let map = format!("F.create_map({}).cast({})", entries.collect::<Vec<_>>().join(", "), kind(ty));
            format!("F.map_filter({map}, lambda _, _each: _each.isNotNull())")
        }
        _ => return refuse(format!("compute {name} as Flowmill does")),
    })
}

/// What a hash takes of a value.
fn bytes(of: &str, ty: &Type) -> Result<String> {
    let (number, width) = match ty {
        Type::Binary => return Ok(of.to_owned()),
        Type::Float | Type::Double => return refuse("hash the bits of a double. Convert it with toString"),
        Type::Boolean | Type::Byte => (of.to_owned(), 1),
        Type::Short => (of.to_owned(), 2),
        Type::Integer => (of.to_owned(), 4),
        Type::Long => (of.to_owned(), 8),
        Type::Date => (format!("F.unix_date({of})"), 4),
        Type::Timestamp => (format!("F.unix_millis({of})"), 8),
        _ => return conversions::as_text(of, ty),
    };
    Ok(format!("little_endian({number}, {width})"))
}

fn round(call: &Expr, of: &str) -> Result<String> {
    let constant = |place: usize, usual| call.args.get(place).map_or(Ok(usual), Expr::constant_long);
    let (places, mode) = constant(1, 0)
        .and_then(|places| Ok((places, constant(2, 5)?)))
        .or_else(|_| refuse("round to places that differ from row to row"))?;
    let (step, is_double) = (if mode == 3 { "F.ceil" } else { "F.floor" }, call.ty == Type::Double);
    let rounded = match mode {
        5 => format!("F.round({of}, {places})"),
        7 => format!("F.bround({of}, {places})"),
        3 | 4 if is_double && places == 0 => format!("to_whole({step}, {of})"),
        3 | 4 if !is_double => format!("{step}({of}, {places})"),
        _ => return refuse(format!("round this in mode {mode}")),
    };
    Ok(if is_double { rounded } else { format!("{rounded}.cast({})", kind(&call.ty)) })
}

fn conversion(lowering: &Lowering, name: &str, call: &Expr) -> Result<Option<String>> {
    let (given, ty) = (&call.args[..], &call.ty);
    let family = crate::expr::functions::find(name).map_or("", |function| function.family);
    Ok(Some(match name {
        "toString" => conversions::formatted(lowering, given)?,
        "a cast" => conversions::converted(lowering, given, ty, Loss::Refused)?,
        "a rounding" => format!("{}.cast(\"double\")", lowering.column(&given[0])?),
        _ if family != "Conversion" || ["toJson", "toDelimited"].contains(&name) => return Ok(None),
        _ if name.starts_with("is") && given[0].ty == Type::Null => format!("F.lit({})", flag(false)),
        _ if name.starts_with("is") => {
            format!(
                "{}.isNotNull()",
                conversions::converted(lowering, &given[..given.len() - 1], &tested_type(name)?, Loss::Test)?
            )
        }
        _ => conversions::converted(lowering, given, ty, Loss::Allowed)?,
    }))
}

fn with_lambdas(lowering: &Lowering, name: &str, given: &[Expr]) -> Result<Option<String>> {
    if given.iter().all(|arg| variables(arg).is_empty()) {
        return Ok(None);
    }
    let code = |arg: &Expr| {
        if variables(arg).is_empty() { lowering.column(arg) } else { Ok(format!("({})", lowering.lambda(arg)?)) }
    };
    // Spark numbers the elements only for `transform` and `filter`, so elsewhere each is paired with its number first.
    let spelling = match (name, given.len()) {
        ("map" | "mapIndex", 2) => "F.transform({*})",
        ("filter", 2) => "F.filter({*})",
        ("mapIf", 3) => {
            "F.transform(F.filter(F.transform({0}, lambda _a, _b: key_of(_a, _b)), lambda _each: {2}(_each[\"0\"], _each[\"1\"])), lambda _each: {1}(_each[\"0\"], _each[\"1\"]))"
        }
        ("mapLoop", 2) => "F.transform(F.array_repeat(F.lit(0), {0}.cast(\"integer\")), lambda _, _each: {1}(_each))",
        ("sort", 2) => {
            "F.array_sort({0}, lambda _a, _b: F.coalesce(F.signum({1}(_a, _b)).cast(\"integer\"), F.lit(0)))"
        }
        ("reduce", 4) => {
            "F.aggregate(F.transform({0}, lambda _a, _b: key_of(_a, _b)), {1}, lambda _sum, _each: {2}(_each[\"0\"], _each[\"1\"], _sum), {3})"
        }
        ("mapAssociation", 2) => "F.map_values(F.transform_values({*}))",
        ("reassociate", 2) => "F.transform_values({*})",
        _ => return refuse(format!("compute {name} as Flowmill does")),
    };
    Ok(Some(filled(spelling, &given.iter().map(code).collect::<Result<Vec<_>>>()?)))
}
