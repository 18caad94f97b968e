//! Arithmetic. Integers are computed as longs and decimals exactly. An overflow is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, Decimal128Array, Float64Array, Int64Array};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::error::ArrowError;

use super::Param::{Any, Float, Integer, Number};
use super::kernel::{Operand, Row, index_mask};
use super::rounding::round;
use super::{Func, Function, KernelCall, call, coercion, function, typed_as_first};
use crate::diagnostics::stats::NullCause::{DivisionByZero, Undefined};
use crate::diagnostics::{Error, Result};
use crate::expr::{Expr, ExprKind};
use crate::value::{MAX_PRECISION, Type, cast, float};

/// A product of fractional literals with a larger scale than this is computed in doubles, since a decimal would have
/// few integer digits left.
const MAX_PRODUCT_SCALE: u8 = 24;
/// Decimals with up to this scale are multiplied up to integers before they are divided.
pub const MAX_QUOTIENT_SCALE: u8 = 9;
/// In a quotient of this size or more, a double's 15 digits do not reach the second decimal.
const LARGE_QUOTIENT: f64 = 1e13;
/// The values of `round`'s third argument that round toward positive and negative infinity.
const CEILING_MODE: i64 = 3;
const FLOOR_MODE: i64 = 4;

pub fn functions() -> Vec<Function> {
    let unary = |id, help| function(id, &[Float], help).returns(Type::Double).null_on(Undefined);
    vec![
        function(
            Func::Add,
            &[Any, Any],
            "`a + b`. Adds numbers, joins texts or arrays, and adds days to a date or milliseconds to a timestamp",
        )
        .example("19 + 23", "42")
        .typing(add_typing)
        .kernel(add),
        function(Func::Minus, &[Any, Any], "`a - b`. Two dates give days, and two timestamps give milliseconds")
            .example("toDate('2024-03-01') - 1", "\"2024-02-29\"")
            .typing(minus_typing)
            .kernel(|call| checked_binary(call, numeric::sub, i128::wrapping_sub)),
        function(Func::Multiply, &[Number, Number], "`a * b`")
            .example("6 * 7", "42")
            .typing(multiply_typing)
            .kernel(|call| checked_binary(call, numeric::mul, |a, b| i128::from(a as i64) * i128::from(b as i64))),
        function(Func::Divide, &[Number, Number], "`a / b`, as a double. Dividing by zero gives null")
            .example("3 / 2", "1.5")
            .typing(divide_typing)
            .null_on(DivisionByZero)
            .kernel(quotient),
        function(Func::Mod, &[Number, Number], "`a % b`, with the sign of `a`")
            .example("-7 % 4", "-3")
            .typing(numeric_typing)
            .null_on(DivisionByZero)
            .kernel(remainder),
        function(Func::PMod, &[Number, Number], "The remainder, with the sign of the divisor")
            .example("pMod(-7, 4)", "1")
            .typing(numeric_typing)
            .null_on(DivisionByZero)
            .kernel(positive_remainder),
        function(Func::Negate, &[Number], "`-a`")
            .example("-(2 + 3)", "-5")
            .typing(typed_as_first)
            .kernel(|call| Ok(numeric::neg(&call.args[0])?)),
        function(Func::Abs, &[Number], "The absolute value")
            .example("abs(-2.5)", "2.5")
            .typing(typed_as_first)
            .kernel(abs),
        function(
            Func::Round,
            &[Number, Integer, Integer],
            "Rounds to a number of decimals, with halves away from zero. The modes 1 to 8 are up, down, ceiling, \
             floor, half up, half down, half even and exact",
        )
        .optional(2)
        .example("round(2.675, 2)", "2.68")
        .typing(round_typing)
        .kernel(round),
        function(Func::Ceil, &[Number], "Rounds up to an integer")
            .example("ceil(-1.5)", "-1.0")
            .typing(|_, args| call(Func::Round, vec![args[0].clone(), Expr::long(0), Expr::long(CEILING_MODE)])),
        function(Func::Floor, &[Number], "Rounds down to an integer")
            .example("floor(-1.5)", "-2.0")
            .typing(|_, args| call(Func::Round, vec![args[0].clone(), Expr::long(0), Expr::long(FLOOR_MODE)])),
        function(Func::Power, &[Float, Float], "The first number raised to the power of the second")
            .example("power(2, 10)", "1024.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(|row| power(row.double(0), row.double(1)))),
        unary(Func::Sqrt, "The square root")
            .example("sqrt(6.25)", "2.5")
            .kernel(|call| call.doubles(|row| row.double(0).sqrt())),
        function(Func::Log, &[Float, Float], "The natural logarithm, or the logarithm to the given base")
            .optional(1)
            .example("log(8, 2)", "3.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(logarithm)),
        unary(Func::Log10, "The logarithm to base 10")
            .example("log10(1000)", "3.0")
            .kernel(|call| call.doubles(|row| positive_or_nan(row.double(0)).log10())),
        unary(Func::Sin, "The sine of an angle in radians")
            .example("sin(0)", "0.0")
            .kernel(|call| call.doubles(|row| row.double(0).sin())),
        unary(Func::Cos, "The cosine").example("cos(0)", "1.0").kernel(|call| call.doubles(|row| row.double(0).cos())),
        unary(Func::Tan, "The tangent")
            .example("round(tan(1), 3)", "1.557")
            .kernel(|call| call.doubles(|row| row.double(0).tan())),
        unary(Func::Asin, "The arcsine, in radians")
            .example("round(asin(1), 3)", "1.571")
            .kernel(|call| call.doubles(|row| row.double(0).asin())),
        unary(Func::Acos, "The arccosine, in radians")
            .example("round(acos(-1), 3)", "3.142")
            .kernel(|call| call.doubles(|row| row.double(0).acos())),
        unary(Func::Atan, "The arctangent, in radians")
            .example("round(atan(1), 3)", "0.785")
            .kernel(|call| call.doubles(|row| row.double(0).atan())),
        unary(Func::Sinh, "The hyperbolic sine")
            .example("round(sinh(1), 3)", "1.175")
            .kernel(|call| call.doubles(|row| row.double(0).sinh())),
        unary(Func::Cosh, "The hyperbolic cosine")
            .example("round(cosh(1), 3)", "1.543")
            .kernel(|call| call.doubles(|row| row.double(0).cosh())),
        unary(Func::Tanh, "The hyperbolic tangent")
            .example("round(tanh(1), 3)", "0.762")
            .kernel(|call| call.doubles(|row| row.double(0).tanh())),
        unary(Func::Cbrt, "The cube root")
            .example("cbrt(-27)", "-3.0")
            .kernel(|call| call.doubles(|row| row.double(0).cbrt())),
        unary(Func::Degrees, "Converts radians to degrees")
            .example("degrees(acos(0))", "90.0")
            .kernel(|call| call.doubles(|row| row.double(0).to_degrees())),
        unary(Func::Radians, "Converts degrees to radians")
            .example("round(radians(90), 3)", "1.571")
            .kernel(|call| call.doubles(|row| row.double(0).to_radians())),
        function(Func::Atan2, &[Float, Float], "The angle in radians of the point with these y and x coordinates")
            .example("degrees(atan2(1, 0))", "90.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(|row| row.double(0).atan2(row.double(1)))),
        function(
            Func::Factorial,
            &[Integer],
            "The product of the integers from 1 to this one. Null for a negative number",
        )
        .example("factorial(4)", "24")
        .returns(Type::Long)
        .null_on(Undefined)
        .kernel(factorial),
        function(Func::IsNan, &[Float], "Whether a double is NaN")
            .example("isNan(toDouble('NaN'))", "true")
            .returns(Type::Boolean)
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.double(0).is_nan())),
        function(Func::BitwiseAnd, &[Integer, Integer], "`a & b`")
            .example("12 & 10", "8")
            .returns(Type::Long)
            .kernel(|call| call.each::<Int64Array, _>(|row| row.long(0) & row.long(1))),
        function(Func::BitwiseOr, &[Integer, Integer], "`a | b`")
            .example("12 | 10", "14")
            .returns(Type::Long)
            .kernel(|call| call.each::<Int64Array, _>(|row| row.long(0) | row.long(1))),
        function(Func::BitwiseXor, &[Any, Any], "`a ^ b`: the exclusive or of integers or booleans. It is not a power")
            .example("12 ^ 10", "6")
            .typing(xor_typing)
            .kernel(|call| call.each::<Int64Array, _>(|row| row.long(0) ^ row.long(1))),
    ]
}

fn positive_remainder(call: &KernelCall) -> Result<ArrayRef> {
    let divisor = &call.args[1];
    let shifted = add(&call.with_args(&[remainder(call)?, divisor.clone()]))?;
    remainder(&call.with_args(&[shifted, divisor.clone()]))
}

fn xor_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    if args.iter().all(|arg| arg.ty.is_integral()) {
        this.build(args.into_iter().map(|arg| arg.widened(&Type::Long)).collect(), Type::Long)
    } else {
        call(Func::Xor, args)
    }
}

fn factorial(call: &KernelCall) -> Result<ArrayRef> {
    call.try_each::<Int64Array, _>(|row| {
        if row.long(0) < 0 {
            return Ok(None);
        }
        or_overflow((1..=row.long(0)).try_fold(1, i64::checked_mul), "the factorial")
    })
}

/// A row's result from checked arithmetic, in which `None` means an overflow and not null.
fn or_overflow<T>(value: Option<T>, what: &str) -> Result<Option<T>> {
    value.map(Some).ok_or_else(|| Error::overflow(what))
}

fn positive_or_nan(value: f64) -> f64 {
    if value > 0.0 { value } else { f64::NAN }
}

fn power(base: f64, exponent: f64) -> f64 {
    // This is a division by zero, whose infinity must not be reported as an overflow.
    if base == 0.0 && exponent < 0.0 { f64::NAN } else { base.powf(exponent) }
}

fn logarithm(row: Row) -> f64 {
    let natural = positive_or_nan(row.double(0)).ln();
    if !row.has(1) {
        return natural;
    }
    let base = positive_or_nan(row.double(1));
    if base == 1.0 { f64::NAN } else { natural / base.ln() }
}

fn add_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if args[1].ty.is_datetime() {
        args.swap(0, 1);
    }
    match (&args[0].ty, &args[1].ty) {
        (Type::Null, Type::Null) => this.build(args, Type::Null),
        (Type::String | Type::Null, Type::String | Type::Null) => call(Func::Concat, args),
        (Type::Array(_) | Type::Null, Type::Array(_) | Type::Null) => call(Func::ConcatArrays, args),
        (Type::Date, _) => call(Func::AddDays, args),
        (Type::Timestamp, _) => call(Func::AddMilliseconds, args),
        _ => numeric_typing(this, args),
    }
}

fn minus_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let as_long = |arg: &Expr| call(Func::ToLong, vec![arg.clone().widened(&Type::Timestamp)]);
    match (&args[0].ty, &args[1].ty) {
        (Type::Date, Type::Date) => this.bind(args.into_iter().map(|date| date.widened(&Type::Long)).collect()),
        (a, b) if (a.is_datetime() || *a == Type::Null) && b.is_datetime() => {
            this.bind(vec![as_long(&args[0])?, as_long(&args[1])?])
        }
        (Type::Date | Type::Timestamp, _) => {
            call(Func::Add, vec![args[0].clone(), call(Func::Negate, vec![args[1].clone()])?])
        }
        _ => numeric_typing(this, args),
    }
}

/// Coerces both numbers to the same type: a long, a double or a decimal.
fn numeric_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = match this.common_type(&mut args)? {
        Type::Decimal(_, scale) => Type::Decimal(MAX_PRECISION, scale),
        common => Number.coerced_type(&common, &common).ok_or_else(|| this.type_mismatch(Number, &common))?,
    };
    this.build(args.into_iter().map(|arg| arg.widened(&ty)).collect(), ty)
}

fn multiply_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if !matches!(this.common_type(&mut args)?, Type::Decimal(..)) {
        return numeric_typing(this, args);
    }
    let scale = args[0].ty.scale() + args[1].ty.scale();
    let widest = |arg: Expr| {
        let ty = Type::Decimal(MAX_PRECISION, arg.ty.scale());
        arg.widened(&ty)
    };
    let product = this.build(args.into_iter().map(widest).collect(), Type::Decimal(MAX_PRECISION, scale))?;
    if scale > MAX_PRODUCT_SCALE
        && let Some(double) = coercion::as_double(&product)
    {
        return Ok(double);
    }
    if scale > MAX_PRECISION {
        return Err(
            Error::new(format!("this product would have more than {MAX_PRECISION} decimals")).with_hint("round first")
        );
    }
    Ok(product)
}

/// Exact operands stay exact, so that their quotient is rounded just once and `19.90 / 0.01` is 1990.
fn divide_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if this.common_type(&mut args)? == Type::Double {
        args = args.into_iter().map(|arg| arg.widened(&Type::Double)).collect();
    }
    this.build(args, Type::Double)
}

fn quotient(call: &KernelCall) -> Result<ArrayRef> {
    let divide = |operands: &[ArrayRef]| {
        call.with_args(operands)
            .doubles(|row| if row.double(1) == 0.0 { f64::NAN } else { row.double(0) / row.double(1) })
    };
    if call.args[0].data_type().is_floating() {
        return divide(call.args);
    }
    let quotients = divide(&as_doubles_in_ratio(call.args)?)?;
    // Rounding a long dividend does no harm to `nanoseconds / 1e9`, but would change the integer digits of `id / 10`.
    for (row, quotient) in quotients.as_primitive::<Float64Type>().values().iter().enumerate() {
        if quotient.abs() >= LARGE_QUOTIENT && quotients.is_valid(row) {
            cast::cast_lossless(&call.args[0].slice(row & index_mask(&call.args[0]), 1), &Type::Double)?;
        }
    }
    Ok(quotients)
}

/// Converts longs and decimals to doubles that have the same ratio. If their scales are small, all are multiplied by
/// the power of ten that makes them integers, which a double holds exactly.
fn as_doubles_in_ratio(numbers: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let scale_of = |array: &ArrayRef| array.as_primitive_opt::<Decimal128Type>().map_or(0, Decimal128Array::scale);
    let scale = numbers.iter().map(scale_of).max().unwrap_or(0);
    if scale as u8 > MAX_QUOTIENT_SCALE {
        return numbers.iter().map(|array| cast::widen(array, &Type::Double)).collect();
    }
    let mut scaled: Vec<ArrayRef> = Vec::new();
    for array in numbers {
        let factor = 10_i64.pow((scale - scale_of(array)) as u32) as f64;
        let doubles: Float64Array = match array.as_primitive_opt::<Decimal128Type>() {
            Some(decimals) if cast::fit_longs(decimals) => decimals.unary(|digits| digits as i64 as f64 * factor),
            Some(decimals) => decimals.unary(|digits| digits as f64 * factor),
            None => array.as_primitive::<Int64Type>().unary(|long| long as f64 * factor),
        };
        scaled.push(Arc::new(doubles));
    }
    Ok(scaled)
}

fn add(call: &KernelCall) -> Result<ArrayRef> {
    checked_binary(call, numeric::add, i128::wrapping_add)
}

/// Applies one of Arrow's checked operations, and adds the overflow checks for decimals and doubles. Decimals whose
/// digits fit a long need no checks, and go to `on_short_decimals`.
fn checked_binary(
    call: &KernelCall,
    operation: fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>,
    on_short_decimals: impl Fn(i128, i128) -> i128,
) -> Result<ArrayRef> {
    if *call.ty == Type::Null {
        return Ok(call.args[0].clone());
    }
    if matches!(call.ty, Type::Decimal(..)) && call.args.iter().all(|arg| cast::fit_longs(arg.as_primitive())) {
        let [left, right] = [0, 1].map(|arg| call.args[arg].as_primitive::<Decimal128Type>().values());
        let [left_mask, right_mask] = [0, 1].map(|arg| index_mask(&call.args[arg]));
        let digits = (0..call.rows).map(|row| on_short_decimals(left[row & left_mask], right[row & right_mask]));
        return Ok(Arc::new(Decimal128Array::new(digits.collect(), call.nulls()).with_data_type(call.ty.to_arrow())));
    }
    let result = operation(&Operand(&call.args[0]), &Operand(&call.args[1]))?;
    match call.ty {
        Type::Decimal(..) => as_decimal(&result, call.ty),
        Type::Double => float::check_overflow(&result, call.args).map(|()| result),
        _ => Ok(result),
    }
}

/// Gives unscaled decimal values the type `ty`, and checks that they fit its precision.
pub(super) fn as_decimal(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let decimals = values.as_primitive::<Decimal128Type>().clone().with_data_type(ty.to_arrow());
    decimals.validate_decimal_precision(decimals.precision()).map_err(|_| Error::overflow("a decimal result"))?;
    Ok(Arc::new(decimals))
}

fn remainder(call: &KernelCall) -> Result<ArrayRef> {
    match call.ty {
        Type::Double => call.doubles(|row| row.double(0) % row.double(1)),
        Type::Long => {
            call.try_each::<Int64Array, _>(|row| Ok((row.long(1) != 0).then(|| row.long(0).wrapping_rem(row.long(1)))))
        }
        decimal => {
            let results =
                call.try_each::<Decimal128Array, _>(|row| Ok(row.unscaled(0).checked_rem(row.unscaled(1))))?;
            as_decimal(&results, decimal)
        }
    }
}

fn abs(call: &KernelCall) -> Result<ArrayRef> {
    match call.args[0].data_type() {
        DataType::Float64 => Ok(Arc::new(call.args[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::abs))),
        DataType::Int64 => call.try_each::<Int64Array, _>(|row| or_overflow(row.long(0).checked_abs(), "the result")),
        _ => {
            let decimals = call.args[0].as_primitive::<Decimal128Type>();
            as_decimal(&(Arc::new(decimals.unary::<_, Decimal128Type>(i128::abs)) as ArrayRef), call.ty)
        }
    }
}

/// A decimal result has the requested scale if that is a literal. Otherwise it keeps its own.
fn round_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let is_literal = |arg: &Expr| !arg.contains(&|part| !matches!(part.kind, ExprKind::Literal(_) | ExprKind::Widen));
    let ty = match (&args[0].ty, args.get(1)) {
        (Type::Decimal(..), None) => Type::Decimal(MAX_PRECISION, 0),
        (Type::Decimal(_, scale), Some(requested)) if is_literal(requested) => {
            Type::Decimal(MAX_PRECISION, requested.constant_long()?.clamp(0, i64::from(*scale)) as u8)
        }
        (ty, _) => ty.clone(),
    };
    this.build(args, ty)
}
