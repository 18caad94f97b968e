//! Logic, comparison and choosing between values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array};
use arrow::compute::{SortOptions, interleave};

use super::Param::{Any, Boolean, CommonType, Text};
use super::{BinaryOperator, Func, Function, KernelCall, call, function, typed_as_first};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprKind};
use crate::value::{Type, float};

pub fn functions() -> Vec<Function> {
    let comparison =
        |id, help, operator| function(id, &[CommonType, CommonType], help).typing(comparison_typing).operator(operator);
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
            .operator(BinaryOperator::And),
        function(Func::Or, &[Boolean, Boolean], "`a || b`")
            .example("true || null", "true")
            .returns(Type::Boolean)
            .operator(BinaryOperator::Or),
        function(Func::Xor, &[Boolean, Boolean], "Whether exactly one of the two is true")
            .example("xor(true, true)", "false")
            .returns(Type::Boolean)
            .operator(BinaryOperator::NotEq),
        function(Func::Not, &[Boolean], "`!a`")
            .example("!(1 > 2)", "true")
            .returns(Type::Boolean)
            .kernel(|call| Ok(Arc::new(arrow::compute::not(call.args[0].as_boolean())?))),
        comparison(Func::Equals, "`a == b`. Null on either side gives null", BinaryOperator::Eq)
            .example("2 == 2.0", "true"),
        comparison(Func::NotEquals, "`a != b`", BinaryOperator::NotEq).example("'a' != 'A'", "true"),
        comparison(Func::EqualsNullSafe, "`a === b`. Two nulls are equal", BinaryOperator::IsNotDistinctFrom)
            .example("null === null", "true"),
        comparison(Func::Lesser, "`a < b`", BinaryOperator::Lt).example("'apple' < 'pear'", "true"),
        comparison(Func::LesserOrEqual, "`a <= b`", BinaryOperator::LtEq).example("3 <= 3", "true"),
        comparison(Func::Greater, "`a > b`", BinaryOperator::Gt).example("2.5 > 3", "false"),
        comparison(Func::GreaterOrEqual, "`a >= b`", BinaryOperator::GtEq).example("4 >= 3", "true"),
        function(Func::EqualsIgnoreCase, &[Text, Text], "`a <=> b`. Whether two texts are equal, ignoring case")
            .example("'Åre' <=> 'åRE'", "true")
            .returns(Type::Boolean)
            .kernel(|call| {
                call.each::<BooleanArray, _>(|row| row.text(0).to_lowercase() == row.text(1).to_lowercase())
            }),
        function(
            Func::Between,
            &[CommonType, CommonType, CommonType],
            "Whether a value is between two others, inclusive",
        )
        .example("between(5, 1, 5)", "true")
        .typing(|_, args| {
            let compare = |test, bound: usize| call(test, vec![args[0].clone(), args[bound].clone()]);
            call(Func::And, vec![compare(Func::GreaterOrEqual, 1)?, compare(Func::LesserOrEqual, 2)?])
        }),
        function(
            Func::Compare,
            &[CommonType, CommonType],
            "-1 if the first is smaller, 1 if it is larger, and 0 if equal",
        )
        .example("compare('a', 'b')", "-1")
        .returns(Type::Integer)
        .kernel(|call| {
            let order = float::comparator(&call.args[0], &call.args[1], SortOptions::default())?;
            call.each::<Int32Array, _>(|row| order(row.index, row.index) as i32)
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
            .kernel(|call| choose(call, |row| call.args.iter().position(|arg| arg.is_valid(row)).unwrap_or(0))),
        function(Func::IifNull, &[CommonType], "Another name for coalesce")
            .variadic()
            .example("iifNull(null, 'none')", "\"none\"")
            .typing(|_, args| call(Func::Coalesce, args)),
        function(Func::Greatest, &[CommonType], "The largest value that is not null")
            .variadic()
            .example("greatest(3, null, 9)", "9")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, SortOptions::default().desc().nulls_last())),
        function(Func::Least, &[CommonType], "The smallest value that is not null")
            .variadic()
            .example("least(3, null, 9)", "3")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, SortOptions::default().asc().nulls_last())),
    ]
}

/// Two untyped nulls are compared as booleans, since the comparison operators need a type.
fn comparison_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let comparable = |arg: Expr| if arg.ty == Type::Null { arg.widened(&Type::Boolean) } else { arg };
    this.build(args.into_iter().map(comparable).collect(), Type::Boolean)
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

/// Takes each row's value from the argument whose index `pick` returns for that row.
fn choose(call: &KernelCall, pick: impl Fn(usize) -> usize) -> Result<ArrayRef> {
    let indexes: Vec<_> = (0..call.rows).map(|row| (pick(row), row)).collect();
    Ok(interleave(&call.args.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &indexes)?)
}

/// Takes each row's value from the argument that sorts first.
fn extreme(call: &KernelCall, order: SortOptions) -> Result<ArrayRef> {
    let mut best = call.args[0].clone();
    for next in &call.args[1..] {
        let compare = float::comparator(&best, next, order)?;
        best =
            choose(&call.with_args(&[best, next.clone()]), |row| usize::from(compare(row, row) == Ordering::Greater))?;
    }
    Ok(best)
}
