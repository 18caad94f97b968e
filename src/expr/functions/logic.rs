//! Logic, comparison and choosing between values.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;

use super::Param::{Any, Boolean, CommonType, Text};
use super::comparison::row_comparator;
use super::{Body, Choice, Comparison, Func, Function, KernelCall, call, function, rows_with, typed_as_first};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprKind};
use crate::value::Type;

pub fn functions() -> Vec<Function> {
    let comparison = |id, help| function(id, &[CommonType, CommonType], help).typing(comparison_typing);
    vec![
        function(Func::True, &[], "The value true, even if a column has that name")
            .example("true()", "true")
            .typing(|_, _| Ok(Expr::boolean(true))),
        function(Func::False, &[], "The value false, even if a column has that name")
            .example("false()", "false")
            .typing(|_, _| Ok(Expr::boolean(false))),
        function(Func::Null, &[], "The null value").example("null()", "null").typing(|_, _| Ok(Expr::null())),
        function(Func::And, &[Boolean, Boolean], "`a && b`")
            .example("false && null", "false")
            .returns(Type::Boolean)
            .body(Body::And),
        function(Func::Or, &[Boolean, Boolean], "`a || b`")
            .example("true || null", "true")
            .returns(Type::Boolean)
            .body(Body::Or),
        function(Func::Xor, &[Boolean, Boolean], "Whether exactly one of the two is true")
            .example("xor(true, true)", "false")
            .returns(Type::Boolean)
            .kernel(|call| Comparison::NotEquals.of_args(call)),
        function(Func::Not, &[Boolean], "`!a`")
            .example("!(1 > 2)", "true")
            .returns(Type::Boolean)
            .kernel(|call| Ok(Arc::new(arrow::compute::not(call.args[0].as_boolean())?))),
        comparison(Func::Equals, "`a == b`. Null on either side gives null")
            .example("2 == 2.0", "true")
            .kernel(|call| Comparison::Equals.of_args(call)),
        comparison(Func::NotEquals, "`a != b`")
            .example("'a' != 'A'", "true")
            .kernel(|call| Comparison::NotEquals.of_args(call)),
        comparison(Func::EqualsNullSafe, "`a === b`. Two nulls are equal")
            .example("null === null", "true")
            .kernel(|call| Comparison::EqualsNullSafe.of_args(call)),
        comparison(Func::Lesser, "`a < b`")
            .example("'apple' < 'pear'", "true")
            .kernel(|call| Comparison::Lesser.of_args(call)),
        comparison(Func::LesserOrEqual, "`a <= b`")
            .example("3 <= 3", "true")
            .kernel(|call| Comparison::LesserOrEqual.of_args(call)),
        comparison(Func::Greater, "`a > b`")
            .example("2.5 > 3", "false")
            .kernel(|call| Comparison::Greater.of_args(call)),
        comparison(Func::GreaterOrEqual, "`a >= b`")
            .example("4 >= 3", "true")
            .kernel(|call| Comparison::GreaterOrEqual.of_args(call)),
        function(Func::EqualsIgnoreCase, &[Text, Text], "`a <=> b`. Whether two texts are equal, ignoring case")
            .example("'Åre' <=> 'åRE'", "true")
            .returns(Type::Boolean)
            .kernel(|call| call.each::<BooleanArray, _>(|row| equals_ignoring_case(row.text(0), row.text(1)))),
        function(
            Func::Between,
            &[CommonType, CommonType, CommonType],
            "Whether a value is between two others, inclusive",
        )
        .example("between(5, 1, 5)", "true")
        .typing(between_typing)
        .body(Body::Between),
        function(
            Func::Compare,
            &[CommonType, CommonType],
            "-1 if the first is smaller, 1 if it is larger, and 0 if equal",
        )
        .example("compare('a', 'b')", "-1")
        .returns(Type::Integer)
        .kernel(|call| {
            let order = row_comparator(&call.args[0], &call.args[1], SortOptions::default())?;
            call.each::<Int32Array, _>(|row| order(row.index) as i32)
        }),
        function(Func::IsNull, &[Any], "Whether a value is null. Empty text is not")
            .example("isNull('')", "false")
            .returns(Type::Boolean)
            .kernel(|call| Ok(Arc::new(arrow::compute::is_null(&call.args[0])?))),
        function(
            Func::Iif,
            &[Boolean, Any, Any],
            "The second value if the condition is true, otherwise the third or null",
        )
        .optional(1)
        .example("iif(2 > 1, 'yes', 'no')", "\"yes\"")
        .typing(case_typing),
        function(
            Func::Case,
            &[Boolean, Any, Any],
            "The value after the first true condition. If none is true, a final unpaired value or null",
        )
        .optional(1)
        .variadic()
        .example("case(1 > 2, 'a', 2 > 1, 'b', 'c')", "\"b\"")
        .typing(case_typing),
        function(Func::Coalesce, &[CommonType], "The first value that is not null")
            .variadic()
            .example("coalesce(null, 7, 8)", "7")
            .typing(typed_as_first)
            .kernel(coalesce),
        function(Func::IifNull, &[CommonType], "Another name for coalesce")
            .variadic()
            .example("iifNull(null, 'none')", "\"none\"")
            .typing(|_, args| call(Func::Coalesce, args)),
        function(Func::Greatest, &[CommonType], "The largest value that is not null")
            .variadic()
            .example("greatest(3, null, 9)", "9")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, Comparison::Greater)),
        function(Func::Least, &[CommonType], "The smallest value that is not null")
            .variadic()
            .example("least(3, null, 9)", "3")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, Comparison::Lesser)),
    ]
}

/// Two untyped nulls are compared as booleans, since the comparison operators need a type.
fn comparison_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let comparable = |arg: Expr| if arg.ty == Type::Null { arg.widened(&Type::Boolean) } else { arg };
    this.build(args.into_iter().map(comparable).collect(), Type::Boolean)
}

/// A plain value is compared twice, in a form that readers and exporters know. A call is not repeated, since nested
/// repetitions would grow exponentially.
fn between_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    if args[0].contains(&|part| matches!(part.kind, ExprKind::Call(_) | ExprKind::Case)) {
        return comparison_typing(this, args);
    }
    let compare = |test, bound: usize| call(test, vec![args[0].clone(), args[bound].clone()]);
    call(Func::And, vec![compare(Func::GreaterOrEqual, 1)?, compare(Func::LesserOrEqual, 2)?])
}

fn equals_ignoring_case(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    left.to_lowercase() == right.to_lowercase()
}

/// The arguments are pairs of a condition and a value, and then a default, which is null if it is left out.
fn case_typing(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if args.len().is_multiple_of(2) {
        args.push(Expr::null());
    }
    let last = args.len() - 1;
    let is_value = |index: usize| index % 2 == 1 || index == last;
    let ty = this.common_type(args.iter_mut().enumerate().filter(|(index, _)| is_value(*index)).map(|(_, arg)| arg))?;
    let mut coerced = Vec::new();
    for (index, arg) in args.into_iter().enumerate() {
        coerced.push(this.coerce(if is_value(index) { CommonType } else { Boolean }, arg, &ty)?);
    }
    Ok(Expr::new(ExprKind::Case, coerced, ty))
}

/// The rows in which a column or a scalar is not null.
fn valid_rows(values: &ArrayRef, rows: usize) -> Result<BooleanBuffer> {
    Ok(rows_with(&(Arc::new(arrow::compute::is_not_null(values)?) as ArrayRef), true, rows))
}

fn coalesce(call: &KernelCall) -> Result<ArrayRef> {
    let (last, others) = call.args.split_last().expect("coalesce has an argument");
    if call.rows == 0 {
        return Ok(last.clone());
    }
    let mut choice = Choice::default();
    let mut remaining = BooleanBuffer::new_set(call.rows);
    for arg in others {
        let taken = &remaining & &valid_rows(arg, call.rows)?;
        remaining = &remaining ^ &taken;
        choice.add(arg.clone(), taken);
    }
    choice.add(last.clone(), remaining);
    choice.finish()
}

/// Takes each row's value from the first argument that no other `beats`, and skips nulls.
fn extreme(call: &KernelCall, beats: Comparison) -> Result<ArrayRef> {
    let mut best = call.args[0].clone();
    if call.rows == 0 || *call.ty == Type::Null {
        return Ok(best);
    }
    for next in &call.args[1..] {
        let is_beaten = rows_with(&beats.apply(next, &best)?, true, call.rows);
        let replaced = &is_beaten | &!&valid_rows(&best, call.rows)?;
        let mut choice = Choice::default();
        choice.add(best, !&replaced);
        choice.add(next.clone(), replaced);
        best = choice.finish()?;
    }
    Ok(best)
}
