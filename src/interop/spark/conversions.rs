//! From one type to another, by Flowmill's rules and not by Spark's casts.

use super::expressions::{Lowering, each, field, rebuilt, rebuilt_if_changed};
use super::python::{flag, kind, text};
use super::refuse;
use crate::diagnostics::Result;
use crate::expr::Expr;
use crate::expr::functions::{DatePiece, date_pieces};
use crate::value::Type;

/// What becomes of a value that the type cannot hold whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Allowed,
    /// As `Allowed`, but an overflow gives null.
    Test,
    Refused,
}

/// With each timestamp as its text, which Spark's JSON would cut to milliseconds.
pub fn for_json(of: &str, ty: &Type) -> Result<String> {
    match ty {
        Type::Timestamp => as_text(of, ty),
        Type::Array(inner) | Type::Map(inner) => each(of, ty, |each| for_json(each, inner)),
        Type::Struct(fields) => {
            let changed: Vec<_> = fields
                .iter()
                .map(|(name, ty)| Ok((name.to_owned(), for_json(&field(of, name), ty)?)))
                .collect::<Result<_>>()?;
            Ok(rebuilt_if_changed(of, changed))
        }
        _ => Ok(of.to_owned()),
    }
}

pub fn as_text(of: &str, ty: &Type) -> Result<String> {
    Ok(match ty {
        Type::String | Type::Null => of.to_owned(),
        Type::Double => format!("double_text({of})"),
        Type::Float => format!("double_text({of}, 1e-6, 1e13)"),
        Type::Timestamp => format!("timestamp_text({of})"),
        Type::Binary => format!("base64({of})"),
        nested if nested.is_nested() => format!("json_text({})", for_json(of, ty)?),
        _ => format!("{of}.cast(\"string\")"),
    })
}

pub fn widened(of: &str, from: &Type, to: &Type) -> Result<String> {
    Ok(match (from, to) {
        _ if from == to => of.to_owned(),
        (Type::Null, _) | (_, Type::Null) => format!("null({})", kind(to)),
        (_, Type::String) => as_text(of, from)?,
        (Type::Array(inner), Type::Array(wider)) | (Type::Map(inner), Type::Map(wider)) => {
            each(of, from, |each| widened(each, inner, wider))?
        }
        (Type::Struct(own), Type::Struct(wider)) => {
            let one = |(name, ty): (&str, _)| {
                Ok((name.to_owned(), widened(&field(of, name), own.get(name).unwrap_or(&Type::Null), ty)?))
            };
            rebuilt(of, wider.iter().map(one).collect::<Result<Vec<_>>>()?)
        }
        (Type::Date, Type::Long) => format!("F.unix_date({of}).cast(\"long\")"),
        (Type::Long | Type::Decimal(..), Type::Double) => format!("exact_double({of})"),
        (Type::Float, _) => format!("{of}.cast(\"string\").cast({})", kind(to)),
        _ => format!("{of}.cast({})", kind(to)),
    })
}

/// A text as a type that is not nested.
pub fn from_text(of: &str, to: &Type, loss: Loss) -> Result<String> {
    let number = match to {
        Type::String | Type::Null => return Ok(of.to_owned()),
        Type::Boolean => return Ok(format!("boolean({of})")),
        Type::Timestamp if loss == Loss::Refused => return Ok(format!("in_microseconds({of}, iso_timestamp({of}))")),
        Type::Timestamp => return Ok(format!("iso_timestamp({of})")),
        Type::Date if loss == Loss::Refused => return Ok(format!("midnight(iso_timestamp({of}))")),
        Type::Date => {
            return Ok(format!("iso_timestamp(F.regexp_extract({of}, r\"\\A\\s*([^T ]*)\", 1)).cast(\"date\")"));
        }
        Type::Binary => return Ok(format!("F.try_to_binary({of}, F.lit(\"base64\"))")),
        Type::Byte if loss != Loss::Refused => return refuse("convert to a byte as toByte does"),
        floating if floating.is_floating() => format!("floating({of}, {})", kind(to)),
        _ if loss == Loss::Allowed => format!("converted({of}, {})", kind(to)),
        _ => format!("converted({of}, {}, Column.try_cast)", kind(to)),
    };
    Ok(if loss == Loss::Refused { format!("whole_value({of}, {number})") } else { number })
}

/// The first argument as a type. A pattern and a locale or zone may follow it.
pub fn converted(lowering: &Lowering, args: &[Expr], to: &Type, loss: Loss) -> Result<String> {
    let (of, from) = (&lowering.column(&args[0])?, &args[0].ty);
    // As in the local engine, a pattern says nothing about a value that is already a number or a date.
    if from.is_datetime() && *to == Type::Timestamp && args.len() > 2 {
        let has_zone = pieces(args, true)?.iter().any(|piece| matches!(piece, DatePiece::Field('z' | 'Z' | 'X', _)));
        let zone = if has_zone { "\"UTC\"".into() } else { lowering.column(&args[2])? };
        return Ok(format!("F.to_utc_timestamp({of}.cast(\"timestamp\"), {zone})"));
    }
    let args = if from.is_datetime() || from.is_number() && !to.is_datetime() { &args[..1] } else { args };
    Ok(match (from, to) {
        _ if to.is_nested() => return refuse("cast an array or a struct"),
        _ if from == to => of.to_owned(),
        (_, Type::Date | Type::Timestamp) if args.len() > 1 || from.is_integral() => {
            let moment = match args.get(1) {
                None if *to == Type::Date => format!("date_of_number({of})"),
                None => format!("timestamp_of_number({of}, stops={})", flag(loss == Loss::Allowed)),
                Some(_) if from.is_number() && !from.is_integral() => return refuse("read a fraction as a date"),
                Some(_) => by_pattern(lowering, &as_text(of, from)?, args, to, loss)?,
            };
            match (to, loss) {
                (Type::Timestamp, _) => moment,
                (_, Loss::Refused) => format!("midnight({moment})"),
                _ => format!("{moment}.cast(\"date\")"),
            }
        }
        _ if args.len() > 1 => return refuse("read a number in a pattern"),
        (Type::Timestamp, Type::Long) if loss == Loss::Refused => {
            format!("F.when(F.unix_micros({of}) % 1000 == 0, F.unix_millis({of}))")
        }
        (Type::Timestamp, Type::Date) if loss == Loss::Refused => format!("midnight({of})"),
        (Type::Date | Type::Timestamp, Type::Long) => format!("F.unix_millis({of}.cast(\"timestamp\"))"),
        (Type::Boolean, _) if to.is_number() => format!("{of}.cast({})", kind(to)),
        (Type::Date | Type::Timestamp, _) => format!("{of}.cast({})", kind(to)),
        _ if from.is_integral() && to.is_number() && *to != Type::Byte && loss == Loss::Allowed => {
            format!("{of}.cast({})", kind(to))
        }
        _ => from_text(&as_text(of, from)?, to, loss)?,
    })
}

fn pieces(args: &[Expr], takes_zone: bool) -> Result<Vec<DatePiece>> {
    let locale = args.get(2).filter(|_| !takes_zone).map(Expr::constant_text).transpose()?.unwrap_or_default();
    if !["", "en", "en-US"].contains(&locale.as_str()) {
        return refuse(format!("use the locale {locale}"));
    }
    date_pieces(&args[1].constant_text().or_else(|_| refuse("take a pattern that differs from row to row"))?)
}

/// Runs of plain signs go in quotes.
fn pattern(pieces: &[DatePiece], field: impl Fn(usize, char, usize) -> Option<String>) -> Result<String> {
    let mut pattern = String::new();
    for (place, piece) in pieces.iter().enumerate() {
        match *piece {
            DatePiece::Field(letter, count) => {
                pattern += &field(place, letter, count)
                    .map_or_else(|| refuse(format!("use {letter} in this date pattern")), Ok)?
            }
            DatePiece::Literal(sign) if "-/.:, ".contains(sign) => pattern.push(sign),
            DatePiece::Literal('\'') => return refuse("have an apostrophe in a date pattern"),
            DatePiece::Literal(sign) if pattern.ends_with('\'') => pattern.insert(pattern.len() - 1, sign),
            DatePiece::Literal(sign) => pattern.extend(['\'', sign, '\'']),
        }
    }
    Ok(text(&pattern))
}

/// Spark wants as many digits as there are letters, so a number that stands alone gets one letter.
fn by_pattern(lowering: &Lowering, of: &str, args: &[Expr], to: &Type, loss: Loss) -> Result<String> {
    let pieces = pieces(args, *to == Type::Timestamp)?;
    let has = |wanted: &str, counts: std::ops::RangeInclusive<usize>| {
        pieces.iter().any(|piece| matches!(piece, DatePiece::Field(letter, count) if wanted.contains(*letter) && counts.contains(count)))
    };
    let (has_zone, has_half_days) = (has("XZ", 1..=20), has("a", 1..=20));
    let pattern = pattern(&pieces, |place, letter, count| {
        let touches =
            [place.wrapping_sub(1), place + 1].iter().any(|next| pieces.get(*next).is_some_and(DatePiece::is_number));
        let letter = if letter == 'h' && !has_half_days { 'H' } else { letter };
        Some(match (letter, count) {
            ('y', 2) => "yy".into(),
            ('y', _) => "yyyy".into(),
            ('M', 3..) => "MMM".into(),
            ('M' | 'd' | 'H' | 'h' | 'm' | 's', ..=2) => letter.to_string().repeat(if touches { 2 } else { 1 }),
            ('S', ..=9) => "S".repeat(if touches { count } else { 9 }),
            ('a', _) => "a".into(),
            ('X' | 'Z', _) if *to == Type::Timestamp => "[XXX][XX][X]".into(),
            _ => return None,
        })
    })?;
    let mut text = format!("trimmed({of})");
    if let Some(month) = pieces.iter().position(|piece| matches!(piece, DatePiece::Field('M', 3..))) {
        let keeps_stop = matches!(pieces.get(month + 1), Some(DatePiece::Literal('.')));
        text = format!("short_months({text}, keeps_stop={})", flag(keeps_stop));
    }
    let mut moment = format!("F.try_to_timestamp({text}, F.lit({pattern}))");
    if loss == Loss::Refused && has("S", 1..=20) {
        moment = format!("in_microseconds({of}, {moment})");
    }
    let moment = if has("y", 2..=2) { format!("century({moment})") } else { moment };
    match args.get(2).filter(|_| *to == Type::Timestamp && !has_zone) {
        Some(zone) => Ok(format!("F.to_utc_timestamp({moment}, {})", lowering.column(zone)?)),
        None => Ok(moment),
    }
}

/// `toString` with a pattern.
pub fn formatted(lowering: &Lowering, args: &[Expr]) -> Result<String> {
    if args[0].ty != Type::Timestamp {
        return refuse("write a number in a pattern");
    }
    let pattern = pattern(&pieces(args, false)?, |_, letter, count| match (letter, count) {
        ('y', _) | ('M' | 'E', ..=4) | ('D', ..=3) | ('d' | 'H' | 'h' | 'K' | 'k' | 'm' | 's', ..=2) | ('S', ..=9) => {
            Some(letter.to_string().repeat(count))
        }
        ('a' | 'Z' | 'X', _) => Some(letter.into()),
        _ => None,
    })?;
    Ok(format!("F.date_format({}, {pattern})", lowering.column(&args[0])?))
}
