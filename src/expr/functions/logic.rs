//! Logic, comparison and choosing between values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array};
use arrow::compute::{SortOptions, interleave};
use datafusion::logical_expr::Operator;

use super::Param::{Any, Boolean, CommonType, Text};
use super::{Func, Function, KernelCall, call, function, typed_as_first};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprKind};
use crate::value::{Type, float};

pub fn functions() -> Vec<Function> {
    let comparison =
        |name, help, operator| function(name, &[CommonType, CommonType], help).typing(compare).operator(operator);
    vec![
        function(Func::True, &[], "True, even where a column has that name")
            .example("true()", "true")
            .typing(|_, _| Ok(Expr::boolean(true))),
        function(Func::False, &[], "False, even where a column has that name")
            .example("false()", "false")
            .typing(|_, _| Ok(Expr::boolean(false))),
        function(Func::Null, &[], "No value").example("null()", "null").typing(|_, _| Ok(Expr::null())),
        function(Func::And, &[Boolean, Boolean], "`a && b`")
            .example("false && null", "false")
            .returns(Type::Boolean)
            .operator(Operator::And),
        function(Func::Or, &[Boolean, Boolean], "`a || b`")
            .example("true || null", "true")
            .returns(Type::Boolean)
            .operator(Operator::Or),
        function(Func::Xor, &[Boolean, Boolean], "Whether just one of the two holds")
            .example("xor(true, true)", "false")
            .returns(Type::Boolean)
            .operator(Operator::NotEq),
        function(Func::Not, &[Boolean], "`!a`")
            .example("!(1 > 2)", "true")
            .returns(Type::Boolean)
            .kernel(|call| Ok(Arc::new(arrow::compute::not(call.args[0].as_boolean())?))),
        comparison(Func::Equals, "`a == b`. Null on either side gives null", Operator::Eq).example("2 == 2.0", "true"),
        comparison(Func::NotEquals, "`a != b`", Operator::NotEq).example("'a' != 'A'", "true"),
        comparison(Func::EqualsNullSafe, "`a === b`. Two nulls are equal", Operator::IsNotDistinctFrom)
            .example("null === null", "true"),
        comparison(Func::Lesser, "`a < b`", Operator::Lt).example("'apple' < 'pear'", "true"),
        comparison(Func::LesserOrEqual, "`a <= b`", Operator::LtEq).example("3 <= 3", "true"),
        comparison(Func::Greater, "`a > b`", Operator::Gt).example("2.5 > 3", "false"),
        comparison(Func::GreaterOrEqual, "`a >= b`", Operator::GtEq).example("4 >= 3", "true"),
        function(Func::EqualsIgnoreCase, &[Text, Text], "`a <=> b`. Equal but for upper and lower case")
            .example("'Åre' <=> 'åRE'", "true")
            .returns(Type::Boolean)
            .kernel(|call| {
                call.each::<BooleanArray, _>(|row| row.text(0).to_lowercase() == row.text(1).to_lowercase())
            }),
        function(
            Func::Between,
            &[CommonType, CommonType, CommonType],
            "Whether a value lies between two others, both included",
        )
        .example("between(5, 1, 5)", "true")
        .typing(|_, args| {
            let against = |test, bound: usize| call(test, vec![args[0].clone(), args[bound].clone()]);
            call(Func::And, vec![against(Func::GreaterOrEqual, 1)?, against(Func::LesserOrEqual, 2)?])
        }),
        function(Func::Compare, &[CommonType, CommonType], "-1 if the first is smaller, 1 if it is larger, and else 0")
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
        function(Func::Iif, &[Boolean, Any, Any], "The second value if the condition holds, else the third, or null")
            .optional(1)
            .example("iif(2 > 1, 'yes', 'no')", "\"yes\"")
            .typing(case),
        function(
            Func::Case,
            &[Boolean, Any, Any],
            "The value after the first condition that holds, else a last odd value, or null",
        )
        .optional(1)
        .variadic()
        .example("case(1 > 2, 'a', 2 > 1, 'b', 'c')", "\"b\"")
        .typing(case),
        function(Func::Coalesce, &[CommonType], "The first value that is not null")
            .variadic()
            .example("coalesce(null, 7, 8)", "7")
            .typing(typed_as_first)
            .kernel(|call| choose(call, |row| Ok(call.args.iter().position(|arg| arg.is_valid(row)).unwrap_or(0)))),
        function(Func::IifNull, &[CommonType], "Another name for coalesce")
            .variadic()
            .example("iifNull(null, 'none')", "\"none\"")
            .typing(|_, args| call(Func::Coalesce, args)),
        function(Func::Greatest, &[CommonType], "The largest value that is not null")
            .variadic()
            .example("greatest(3, null, 9)", "9")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, true)),
        function(Func::Least, &[CommonType], "The smallest value that is not null")
            .variadic()
            .example("least(3, null, 9)", "3")
            .typing(typed_as_first)
            .kernel(|call| extreme(call, false)),
    ]
}

fn compare(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let comparable = |arg: Expr| if arg.ty == Type::Null { arg.widened(&Type::Boolean) } else { arg };
    this.build(args.into_iter().map(comparable).collect(), Type::Boolean)
}

fn case(this: &'static Function, mut args: Vec<Expr>) -> Result<Expr> {
    if args.len().is_multiple_of(2) {
        args.push(Expr::null());
    }
    let last = args.len() - 1;
    let is_value = |index: usize| index % 2 == 1 || index == last;
    let ty = this.common_type(args.iter_mut().enumerate().filter(|(index, _)| is_value(*index)).map(|(_, arg)| arg))?;
    let fitted = args.into_iter().enumerate().map(|(index, arg)| match &arg.ty {
        _ if is_value(index) => Ok(arg.widened(&ty)),
        Type::Boolean | Type::Null => Ok(arg.widened(&Type::Boolean)),
        other => Err(this.type_mismatch("boolean", other)),
    });
    Ok(Expr::new(ExprKind::Case, fitted.collect::<Result<_>>()?, ty))
}

/// Takes each row's value from the argument that `pick` names.
fn choose(call: &KernelCall, pick: impl Fn(usize) -> Result<usize>) -> Result<ArrayRef> {
    let indexes = (0..call.rows).map(|row| Ok((pick(row)?, row))).collect::<Result<Vec<_>>>()?;
    Ok(interleave(&call.args.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &indexes)?)
}

fn extreme(call: &KernelCall, descending: bool) -> Result<ArrayRef> {
    call.args[1..].iter().try_fold(call.args[0].clone(), |best, next| {
        let order = float::comparator(&best, next, SortOptions { descending, nulls_first: false })?;
        choose(&KernelCall { args: &[best, next.clone()], ..*call }, |row| {
            Ok(usize::from(order(row, row) == Ordering::Greater))
        })
    })
}
