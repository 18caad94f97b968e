//! Where exact numbers meet doubles.
//!
//! A written fraction such as `0.5` has the type double, but stands for its digits: beside whole numbers and decimals
//! it becomes a decimal. Beside any other double, an exact number is widened, which fails if digits would be lost.

use std::sync::LazyLock;

use arrow::array::Decimal128Array;

use super::{Func, Function, call, internal};
use crate::expr::{Expr, ExprKind};
use crate::value::number::Number;
use crate::value::print::Printer;
use crate::value::{MAX_PRECISION, Type, cast};

/// A written number with more decimals stays a double, since a decimal would have no room left for a long.
const MAX_WRITTEN_SCALE: u8 = 18;

const ARITHMETIC: [Func; 4] = [Func::Add, Func::Minus, Func::Multiply, Func::Negate];

/// Prepares values for being widened to one type.
pub(super) fn align(values: &mut [&mut Expr]) {
    let has_exact = values.iter().any(|value| value.ty.innermost().is_exact());
    let mut doubles: Vec<_> = values.iter_mut().filter(|value| value.ty.innermost().is_floating()).collect();
    if !has_exact || doubles.is_empty() {
        return;
    }
    let written = doubles.iter().map(|value| as_decimal(value).filter(|decimal| decimal.ty != Type::Null));
    if let Some(decimals) = written.collect::<Option<Vec<_>>>() {
        for (value, decimal) in doubles.iter_mut().zip(decimals) {
            ***value = decimal;
        }
        return;
    }
    for value in values {
        if let Some(double) = in_doubles(value) {
            **value = double;
        }
    }
}

/// The same value as a decimal, if every double that goes into it is a written number.
pub(super) fn as_decimal(value: &Expr) -> Option<Expr> {
    if !value.ty.innermost().is_floating() {
        return Some(value.clone());
    }
    let name = match &value.kind {
        ExprKind::Literal(_) if value.ty == Type::Double => return decimal_literal(value),
        ExprKind::Widen => return as_decimal(&value.args[0]),
        ExprKind::Case => Func::Case,
        ExprKind::Call(function) if ARITHMETIC.contains(&function.id) => function.id,
        ExprKind::Call(function)
            if [Func::Array, Func::Coalesce, Func::Greatest, Func::Least].contains(&function.id) =>
        {
            function.id
        }
        _ => return None,
    };
    let args = value.args.iter().map(as_decimal).collect::<Option<_>>()?;
    call(name, args).ok().filter(|decimal| decimal.ty.innermost().is_exact())
}

fn written_number(value: &Expr) -> Option<(Number, String)> {
    let ExprKind::Literal(literal) = &value.kind else { return None };
    let text = Printer::new(literal).to_text(0)?;
    Some((Number::parse(&text)?, text))
}

fn decimal_literal(double: &Expr) -> Option<Expr> {
    let (number, _) = written_number(double)?;
    let scale = u8::try_from(number.scale.max(1)).ok().filter(|scale| *scale <= MAX_WRITTEN_SCALE)?;
    let digits = number.to_decimal(MAX_PRECISION - MAX_WRITTEN_SCALE + scale, scale)?;
    let ty = Type::Decimal(MAX_PRECISION, scale);
    Some(Expr::literal(Decimal128Array::from(vec![digits]).with_data_type(ty.to_arrow()), ty))
}

/// Undoes [`as_decimal`] for arithmetic that goes on to meet a double. In `n * 3.141592653589793 * radius`, the exact
/// first product would have too many digits for the second.
pub(super) fn in_doubles(value: &Expr) -> Option<Expr> {
    if !matches!(value.ty, Type::Decimal(..)) {
        return None;
    }
    match &value.kind {
        ExprKind::Literal(_) => {
            let (number, text) = written_number(value)?;
            number.survives_double(&text).then(|| value.clone().widened(&Type::Double))
        }
        ExprKind::Widen => in_doubles(&value.args[0]),
        ExprKind::Call(function) if ARITHMETIC.contains(&function.id) => {
            let converted: Vec<Option<Expr>> = value.args.iter().map(in_doubles).collect();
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

/// A number as a double, rounded if it has more digits than that keeps.
pub(super) fn nearest_double(number: Expr) -> Expr {
    static ROUNDING: LazyLock<Function> =
        LazyLock::new(|| internal(Func::NearestDouble, |call| cast::widen(&call.args[0], call.ty)));
    match number.ty {
        Type::Long | Type::Decimal(..) => Expr::new(ExprKind::Call(&ROUNDING), vec![number], Type::Double),
        _ => number.widened(&Type::Double),
    }
}
