//! Coercion between exact numbers (integers and decimals) and doubles.
//!
//! A fractional literal such as `0.5` has the type double, but stands for its digits: combined with exact numbers it
//! becomes a decimal. Combined with any other double, an exact number is widened, which fails if digits would be lost.

use arrow::array::Decimal128Array;

use super::{Func, Function, call, internal};
use crate::expr::{Expr, ExprKind};
use crate::value::number::Number;
use crate::value::print::Printer;
use crate::value::{MAX_PRECISION, Type, cast};

/// A literal with more decimals than this stays a double, since its decimal type would have no room left for a long.
const MAX_LITERAL_SCALE: u8 = 18;

/// Operators that work on decimals and on doubles alike.
const ARITHMETIC: [Func; 4] = [Func::Add, Func::Minus, Func::Multiply, Func::Negate];
/// Functions that only choose among their arguments or collect them.
const SELECTIONS: [Func; 4] = [Func::Array, Func::Coalesce, Func::Greatest, Func::Least];

/// Prepares a mix of exact numbers and doubles for being widened to one type.
///
/// If all the doubles are made of literals, they become decimals. Otherwise, decimals that were made of literals
/// become doubles again.
pub(super) fn align(values: &mut [&mut Expr]) {
    let has_exact = values.iter().any(|value| value.ty.innermost().is_exact());
    let mut doubles: Vec<_> = values.iter_mut().filter(|value| value.ty.innermost().is_floating()).collect();
    if !has_exact || doubles.is_empty() {
        return;
    }
    let decimals = doubles.iter().map(|value| as_decimal(value).filter(|decimal| decimal.ty != Type::Null));
    if let Some(decimals) = decimals.collect::<Option<Vec<_>>>() {
        for (value, decimal) in doubles.iter_mut().zip(decimals) {
            ***value = decimal;
        }
        return;
    }
    for value in values {
        if let Some(double) = as_double(value) {
            **value = double;
        }
    }
}

/// The same expression in decimals, if every double that goes into it is a literal.
pub(super) fn as_decimal(value: &Expr) -> Option<Expr> {
    if !value.ty.innermost().is_floating() {
        return Some(value.clone());
    }
    let id = match &value.kind {
        ExprKind::Literal(_) if value.ty == Type::Double => return decimal_literal(value),
        ExprKind::Widen => return as_decimal(&value.args[0]),
        ExprKind::Case => Func::Case,
        ExprKind::Call(function) if ARITHMETIC.contains(&function.id) || SELECTIONS.contains(&function.id) => {
            function.id
        }
        _ => return None,
    };
    let args = value.args.iter().map(as_decimal).collect::<Option<_>>()?;
    call(id, args).ok().filter(|decimal| decimal.ty.innermost().is_exact())
}

/// The digits and the text of a numeric literal.
fn literal_number(value: &Expr) -> Option<(Number, String)> {
    let ExprKind::Literal(literal) = &value.kind else { return None };
    let text = Printer::new(literal).to_text(0)?;
    Some((Number::parse(&text)?, text))
}

fn decimal_literal(double: &Expr) -> Option<Expr> {
    let (number, _) = literal_number(double)?;
    let scale = u8::try_from(number.scale.max(1)).ok().filter(|scale| *scale <= MAX_LITERAL_SCALE)?;
    let unscaled = number.to_decimal(MAX_PRECISION - MAX_LITERAL_SCALE + scale, scale)?;
    let ty = Type::Decimal(MAX_PRECISION, scale);
    Some(Expr::literal(Decimal128Array::from(vec![unscaled]).with_data_type(ty.to_arrow()), ty))
}

/// Undoes [`as_decimal`] for arithmetic whose result is then combined with a double. In
/// `n * 3.141592653589793 * radius`, the exact first product would have too many digits to widen for the second.
pub(super) fn as_double(value: &Expr) -> Option<Expr> {
    if !matches!(value.ty, Type::Decimal(..)) {
        return None;
    }
    match &value.kind {
        ExprKind::Literal(_) => {
            let (number, text) = literal_number(value)?;
            number.survives_double(&text).then(|| value.clone().widened(&Type::Double))
        }
        ExprKind::Widen => as_double(&value.args[0]),
        ExprKind::Call(function) if ARITHMETIC.contains(&function.id) => {
            let converted: Vec<Option<Expr>> = value.args.iter().map(as_double).collect();
            if converted.iter().all(Option::is_none) {
                return None;
            }
            let mut args = Vec::new();
            for (arg, double) in value.args.iter().zip(converted) {
                args.push(double.unwrap_or_else(|| arg.clone().widened(&Type::Double)));
            }
            Some(Expr::new(value.kind.clone(), args, Type::Double))
        }
        _ => None,
    }
}

pub(super) fn nearest_double_function() -> Function {
    internal(Func::NearestDouble, |call| cast::widen(&call.args[0], call.ty))
}

/// A number as a double, rounded if it has more digits than a double keeps.
pub(super) fn nearest_double(number: Expr) -> Expr {
    match number.ty {
        Type::Long | Type::Decimal(..) => {
            Expr::new(ExprKind::Call(Func::NearestDouble.function()), vec![number], Type::Double)
        }
        _ => number.widened(&Type::Double),
    }
}
