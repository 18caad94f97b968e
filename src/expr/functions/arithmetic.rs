//! Arithmetic. Whole numbers are computed as longs, decimals exactly, and an overflow is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, Decimal128Array, Float64Array, Int64Array};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use datafusion::logical_expr::Operator;

use super::Param::{Any, Float, Integer, Number};
use super::kernel::{Row, overflow};
use super::{Func, Function, KernelCall, call, coercion, function, typed_as_first};
use crate::diagnostics::stats::NullCause::{DivisionByZero, Undefined};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::{Expr, ExprKind};
use crate::value::number::{self, Rounding};
use crate::value::print::Printer;
use crate::value::{MAX_PRECISION, Type, cast, float};

/// A product of written fractions with more decimals is computed in doubles, as it would leave few whole digits.
const MAX_PRODUCT_SCALE: u8 = 24;
/// Decimals with up to so many places are divided as whole numbers.
pub const MAX_QUOTIENT_SCALE: u8 = 9;
/// From here on, a double's 15 digits do not reach the second decimal.
const LARGE_QUOTIENT: f64 = 1e13;

pub fn functions() -> Vec<Function> {
    let real = |name, help| function(name, &[Float], help).returns(Type::Double).null_on(Undefined);
    vec![
        function(Func::Add, &[Any, Any], "`a + b`. Sums numbers, joins texts or arrays, adds days to a date and milliseconds to a timestamp")
            .example("19 + 23", "42")
            .typing(add)
            .kernel(|call| exactly(call, numeric::add)),
        function(Func::Minus, &[Any, Any], "`a - b`. Two dates give days, and two timestamps milliseconds")
            .example("toDate('2024-03-01') - 1", "\"2024-02-29\"")
            .typing(minus)
            .kernel(|call| exactly(call, numeric::sub)),
        function(Func::Multiply, &[Number, Number], "`a * b`")
            .example("6 * 7", "42")
            .typing(multiply)
            .kernel(|call| exactly(call, numeric::mul)),
        function(Func::Divide, &[Number, Number], "`a / b`, as a double. Dividing by zero gives null")
            .example("3 / 2", "1.5")
            .typing(divide)
            .null_on(DivisionByZero)
            .kernel(quotient),
        function(Func::Mod, &[Number, Number], "`a % b`, with the sign of `a`")
            .example("-7 % 4", "-3")
            .typing(alike)
            .null_on(DivisionByZero)
            .kernel(remainder),
        function(Func::PMod, &[Number, Number], "The remainder that has the sign of the divisor").example("pMod(-7, 4)", "1").typing(
            |_, args| call(Func::Mod, vec![call(Func::Add, vec![call(Func::Mod, args.clone())?, args[1].clone()])?, args[1].clone()]),
        ),
        function(Func::Negate, &[Number], "`-a`").example("-(2 + 3)", "-5").typing(typed_as_first).kernel(|call| Ok(numeric::neg(&call.args[0])?)),
        function(Func::Abs, &[Number], "A number without its sign").example("abs(-2.5)", "2.5").typing(typed_as_first).kernel(abs),
        function(Func::Round, &[Number, Integer, Integer], "Rounds to so many decimals, halves away from zero. Modes 1 to 8: up, down, ceiling, floor, half up, half down, half even, exact")
            .optional(2)
            .example("round(2.675, 2)", "2.68")
            .typing(round_typing)
            .kernel(round),
        function(Func::Ceil, &[Number], "The least whole number that is not smaller")
            .example("ceil(-1.5)", "-1.0")
            .typing(|_, args| call(Func::Round, vec![args[0].clone(), Expr::long(0), Expr::long(3)])),
        function(Func::Floor, &[Number], "The greatest whole number that is not larger")
            .example("floor(-1.5)", "-2.0")
            .typing(|_, args| call(Func::Round, vec![args[0].clone(), Expr::long(0), Expr::long(4)])),
        function(Func::Power, &[Float, Float], "The first number raised to the second")
            .example("power(2, 10)", "1024.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(|row| power(row.double(0), row.double(1)))),
        real(Func::Sqrt, "The square root").example("sqrt(6.25)", "2.5").kernel(|call| call.doubles(|row| row.double(0).sqrt())),
        function(Func::Log, &[Float, Float], "The logarithm: natural, or to the base given")
            .optional(1)
            .example("log(8, 2)", "3.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(logarithm)),
        real(Func::Log10, "The logarithm to base 10").example("log10(1000)", "3.0").kernel(|call| call.doubles(|row| positive(row.double(0)).log10())),
        real(Func::Sin, "The sine of an angle in radians").example("sin(0)", "0.0").kernel(|call| call.doubles(|row| row.double(0).sin())),
        real(Func::Cos, "The cosine").example("cos(0)", "1.0").kernel(|call| call.doubles(|row| row.double(0).cos())),
        real(Func::Tan, "The tangent").example("round(tan(1), 3)", "1.557").kernel(|call| call.doubles(|row| row.double(0).tan())),
        real(Func::Asin, "The angle that has this sine").example("round(asin(1), 3)", "1.571").kernel(|call| call.doubles(|row| row.double(0).asin())),
        real(Func::Acos, "The angle that has this cosine").example("round(acos(-1), 3)", "3.142").kernel(|call| call.doubles(|row| row.double(0).acos())),
        real(Func::Atan, "The angle that has this tangent").example("round(atan(1), 3)", "0.785").kernel(|call| call.doubles(|row| row.double(0).atan())),
        real(Func::Sinh, "The hyperbolic sine").example("round(sinh(1), 3)", "1.175").kernel(|call| call.doubles(|row| row.double(0).sinh())),
        real(Func::Cosh, "The hyperbolic cosine").example("round(cosh(1), 3)", "1.543").kernel(|call| call.doubles(|row| row.double(0).cosh())),
        real(Func::Tanh, "The hyperbolic tangent").example("round(tanh(1), 3)", "0.762").kernel(|call| call.doubles(|row| row.double(0).tanh())),
        real(Func::Cbrt, "The cube root").example("cbrt(-27)", "-3.0").kernel(|call| call.doubles(|row| row.double(0).cbrt())),
        real(Func::Degrees, "An angle in radians, as degrees").example("degrees(acos(0))", "90.0").kernel(|call| call.doubles(|row| row.double(0).to_degrees())),
        real(Func::Radians, "An angle in degrees, as radians").example("round(radians(90), 3)", "1.571").kernel(|call| call.doubles(|row| row.double(0).to_radians())),
        function(Func::Atan2, &[Float, Float], "The angle of the point at y and x")
            .example("degrees(atan2(1, 0))", "90.0")
            .returns(Type::Double)
            .null_on(Undefined)
            .kernel(|call| call.doubles(|row| row.double(0).atan2(row.double(1)))),
        function(Func::Factorial, &[Integer], "The product of 1 to this number. Null below 0").example("factorial(4)", "24").returns(Type::Long).null_on(Undefined).kernel(factorial),
        function(Func::IsNan, &[Float], "Whether a double is not a number")
            .example("isNan(toDouble('NaN'))", "true")
            .returns(Type::Boolean)
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.double(0).is_nan())),
        function(Func::BitwiseAnd, &[Integer, Integer], "`a & b`").example("12 & 10", "8").returns(Type::Long).operator(Operator::BitwiseAnd),
        function(Func::BitwiseOr, &[Integer, Integer], "`a | b`").example("12 | 10", "14").returns(Type::Long).operator(Operator::BitwiseOr),
        function(Func::BitwiseXor, &[Any, Any], "`a ^ b`: exclusive or, of whole numbers or booleans. Not a power")
            .example("12 ^ 10", "6")
            .typing(|this, args| match args.iter().all(|arg| arg.ty.is_integral()) {
                true => this.build(args.into_iter().map(|arg| arg.widened(&Type::Long)).collect(), Type::Long),
                false => call(Func::Xor, args),
            })
            .operator(Operator::BitwiseXor),
    ]
}

fn factorial(call: &KernelCall) -> Result<ArrayRef> {
    let product = |last: i64| (1..=last).try_fold(1, i64::checked_mul).ok_or_else(|| overflow("the factorial"));
    call.try_each::<Int64Array, _>(|row| (row.long(0) >= 0).then(|| product(row.long(0))).transpose())
}

fn positive(value: f64) -> f64 {
    if value > 0.0 { value } else { f64::NAN }
}

fn power(base: f64, exponent: f64) -> f64 {
    // This divides by zero, and must not pass for an overflow.
    if base == 0.0 && exponent < 0.0 { f64::NAN } else { base.powf(exponent) }
}

fn logarithm(row: Row) -> f64 {
    let natural = positive(row.double(0)).ln();
    if !row.has(1) {
        return natural;
    }
    let base = positive(row.double(1));
    if base == 1.0 { f64::NAN } else { natural / base.ln() }
}

fn add(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if args[1].ty.is_datetime() {
        args.swap(0, 1);
    }
    match (&args[0].ty, &args[1].ty) {
        (Type::Null, Type::Null) => this.build(args, Type::Null),
        (Type::String | Type::Null, Type::String | Type::Null) => call(Func::Concat, args),
        (Type::Array(_) | Type::Null, Type::Array(_) | Type::Null) => call(Func::ConcatArrays, args),
        (Type::Date, _) => call(Func::AddDays, args),
        (Type::Timestamp, _) => call(Func::AddMilliseconds, args),
        _ => alike(this, args),
    }
}

fn minus(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let as_long = |arg: &Expr| call(Func::ToLong, vec![arg.clone().widened(&Type::Timestamp)]);
    match (&args[0].ty, &args[1].ty) {
        (Type::Date, Type::Date) => this.bind(args.into_iter().map(|date| date.widened(&Type::Long)).collect()),
        (a, b) if (a.is_datetime() || *a == Type::Null) && b.is_datetime() => {
            this.bind(vec![as_long(&args[0])?, as_long(&args[1])?])
        }
        (Type::Date | Type::Timestamp, _) => {
            call(Func::Add, vec![args[0].clone(), call(Func::Negate, vec![args[1].clone()])?])
        }
        _ => alike(this, args),
    }
}

/// Both numbers as one of long, double and decimal.
fn alike(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = match this.common_type(&mut args)? {
        Type::Decimal(_, scale) => Type::Decimal(MAX_PRECISION, scale),
        common => Number.coerced_type(&common, &common).ok_or_else(|| this.type_mismatch("number", &common))?,
    };
    this.build(args.into_iter().map(|arg| arg.widened(&ty)).collect(), ty)
}

fn multiply(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if !matches!(this.common_type(&mut args)?, Type::Decimal(..)) {
        return alike(this, args);
    }
    let scale = args[0].ty.scale() + args[1].ty.scale();
    let widest = |arg: Expr| {
        let ty = Type::Decimal(MAX_PRECISION, arg.ty.scale());
        arg.widened(&ty)
    };
    let product = this.build(args.into_iter().map(widest).collect(), Type::Decimal(MAX_PRECISION, scale))?;
    if scale > MAX_PRODUCT_SCALE
        && let Some(double) = coercion::in_doubles(&product)
    {
        return Ok(double);
    }
    if scale > MAX_PRECISION {
        fail!("this product would have more than {MAX_PRECISION} decimals; round first");
    }
    Ok(product)
}

/// Exact operands stay exact, so that their quotient is rounded just once and `19.90 / 0.01` is 1990.
fn divide(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if this.common_type(&mut args)? == Type::Double {
        args = args.into_iter().map(|arg| arg.widened(&Type::Double)).collect();
    }
    this.build(args, Type::Double)
}

fn quotient(call: &KernelCall) -> Result<ArrayRef> {
    let divided = |operands| {
        KernelCall { args: operands, ..*call }
            .doubles(|row| if row.double(1) == 0.0 { f64::NAN } else { row.double(0) / row.double(1) })
    };
    if call.args[0].data_type().is_floating() {
        return divided(call.args);
    }
    let operands = as_doubles_in_ratio(call.args)?;
    let quotients = divided(&operands)?;
    // Rounding a long dividend does no harm to `nanoseconds / 1e9`, but would change the whole digits of `id / 10`.
    for (row, quotient) in quotients.as_primitive::<Float64Type>().values().iter().enumerate() {
        if quotient.abs() >= LARGE_QUOTIENT && quotients.is_valid(row) {
            cast::cast_lossless(&call.args[0].slice(row, 1), &Type::Double)?;
        }
    }
    Ok(quotients)
}

/// Longs and decimals as doubles. If they have few decimals, all are multiplied by the power of ten that makes them whole.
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
            Some(decimals) => decimals.unary(|digits| digits as f64 * factor),
            None => array.as_primitive::<Int64Type>().unary(|long| long as f64 * factor),
        };
        scaled.push(Arc::new(doubles));
    }
    Ok(scaled)
}

fn exactly(
    call: &KernelCall,
    operation: fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>,
) -> Result<ArrayRef> {
    if *call.ty == Type::Null {
        return Ok(call.args[0].clone());
    }
    let result = operation(&call.args[0], &call.args[1])?;
    match call.ty {
        Type::Decimal(..) => as_decimal(&result, call.ty),
        Type::Double => float::check_overflow(&result, call.args).map(|()| result),
        _ => Ok(result),
    }
}

/// Labels unscaled values with their type, and checks that they have no more digits than it.
pub(super) fn as_decimal(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let decimals = values.as_primitive::<Decimal128Type>().clone().with_data_type(ty.to_arrow());
    decimals.validate_decimal_precision(decimals.precision()).map_err(|_| overflow("a decimal result"))?;
    Ok(Arc::new(decimals))
}

fn remainder(call: &KernelCall) -> Result<ArrayRef> {
    let decimal = |index: usize, row: usize| call.args[index].as_primitive::<Decimal128Type>().value(row);
    match call.ty {
        Type::Double => call.doubles(|row| row.double(0) % row.double(1)),
        Type::Long => {
            call.try_each::<Int64Array, _>(|row| Ok((row.long(1) != 0).then(|| row.long(0).wrapping_rem(row.long(1)))))
        }
        ty => as_decimal(
            &call.try_each::<Decimal128Array, _>(|row| Ok(decimal(0, row.index).checked_rem(decimal(1, row.index))))?,
            ty,
        ),
    }
}

fn abs(call: &KernelCall) -> Result<ArrayRef> {
    match call.args[0].data_type() {
        DataType::Float64 => Ok(Arc::new(call.args[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::abs))),
        DataType::Int64 => call
            .try_each::<Int64Array, _>(|row| row.long(0).checked_abs().map(Some).ok_or_else(|| overflow("the result"))),
        _ => {
            let decimals = call.args[0].as_primitive::<Decimal128Type>();
            as_decimal(&(Arc::new(decimals.unary::<_, Decimal128Type>(i128::abs)) as ArrayRef), call.ty)
        }
    }
}

/// A decimal keeps only the places asked for, where that is written as a plain number.
fn round_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let is_written_out =
        |indexes: &Expr| indexes.find(&|part| !matches!(part.kind, ExprKind::Literal(_) | ExprKind::Widen)).is_none();
    let ty = match (&args[0].ty, args.get(1)) {
        (Type::Decimal(..), None) => Type::Decimal(MAX_PRECISION, 0),
        (Type::Decimal(_, scale), Some(indexes)) if is_written_out(indexes) => {
            Type::Decimal(MAX_PRECISION, indexes.constant_long()?.clamp(0, i64::from(*scale)) as u8)
        }
        (ty, _) => ty.clone(),
    };
    this.build(args, ty)
}

/// Rounds the digits as they print, so that 2.675 is a half although its double is just below.
fn round(call: &KernelCall) -> Result<ArrayRef> {
    let printer = Printer::new(&call.args[0]);
    let rounded = |row: Row| -> Result<String> {
        let text = printer.to_text(row.index).unwrap_or_default();
        let indexes = if row.has(1) { row.long(1).clamp(-400, 400) } else { 0 };
        let mode = if row.has(2) { Rounding::MODES.get(row.count(2).wrapping_sub(1)) } else { Some(&Rounding::HalfUp) };
        let mode = mode.ok_or_else(|| Error::new("the mode of round is a number from 1 to 8"))?;
        match number::Number::parse(&text)
            .filter(|number| indexes < number.scale || indexes < 0 && number.integer_digits() <= 38)
        {
            None => Ok(text),
            Some(number) => match number.rounded(indexes, *mode) {
                Some(digits) => Ok(format!("{digits}e{}", -indexes)),
                None => fail!("{text} is not exact to {indexes} decimals"),
            },
        }
    };
    let exact = |row| number::Number::parse(&rounded(row)?).ok_or_else(|| overflow("the result"));
    let fitting = |value: Option<i128>| value.map(Some).ok_or_else(|| overflow("the result"));
    match call.ty {
        Type::Double => {
            let results = call.try_each::<Float64Array, _>(|row| Ok(rounded(row)?.parse::<f64>().ok()))?;
            float::check_overflow(&results, call.args).map(|()| results)
        }
        Type::Long => {
            call.try_each::<Int64Array, _>(|row| exact(row)?.to_long().map(Some).ok_or_else(|| overflow("the result")))
        }
        ty => as_decimal(
            &call.try_each::<Decimal128Array, _>(|row| fitting(exact(row)?.to_decimal(MAX_PRECISION, ty.scale())))?,
            ty,
        ),
    }
}
