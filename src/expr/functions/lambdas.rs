//! Higher-order functions, which take a lambda: an argument that is evaluated for each element.

use super::Param::{self, Any, Integer, Lambda};
use super::collection::element_type;
use super::elements::{count_matches, filter, map, map_association, map_loop, reassociate, reduce, reduce_by_sum};
use super::lambda_sort::sort;
use super::{Func, Function, LambdaKernel, call, coercion, function, typed_as_first};
use crate::diagnostics::{Error, Result};
use crate::expr::syntax::Ast;
use crate::expr::{Expr, ExprKind, Scope};
use crate::value::Type;

/// How many times `reduce` checks its step with a wider accumulator before it gives up.
const MAX_ACCUMULATOR_WIDENINGS: usize = 3;

pub fn functions() -> Vec<Function> {
    let over_array = |id, help| function(id, &[Param::Array, Lambda], help);
    let over_map = |id, help| function(id, &[Param::Map, Lambda], help);
    let mapping = |id, help| over_array(id, help).lambda_typing(map_typing).lambda_kernel(map);
    vec![
        mapping(Func::Map, "The expression's value for each `#item`. `#index` is the item's position, from 1")
            .example("map([1, 2], #item * n)", "[4,8]"),
        mapping(Func::MapIndex, "Another name for map").example("mapIndex(['a', 'b'], #index)", "[1,2]"),
        function(Func::MapIf, &[Param::Array, Lambda, Lambda], "Like map, for the elements that meet a condition")
            .example("mapIf([5, 0, 7], #item > 0, #index)", "[1,3]")
            .lambda_typing(map_typing)
            .lambda_kernel(map),
        function(Func::MapLoop, &[Integer, Lambda], "The expression's value for each `#index` from 1 to a number")
            .example("mapLoop(2, mapLoop(2, #index_1 * 10 + #index))", "[[11,12],[21,22]]")
            .lambda_typing(map_loop_typing)
            .lambda_kernel(map_loop),
        over_array(Func::Filter, "The elements that meet a condition")
            .example("filter([3, -1, 2], #item > 0)", "[3,2]")
            .lambda_typing(filter_typing)
            .lambda_kernel(filter),
        over_array(Func::Find, "The first element that meets a condition")
            .example("find(['oat', 'rye'], startsWith(#item, 'r'))", "\"rye\"")
            .lambda_typing(|_, scope, args| {
                let matches = filter_typing(Func::Filter.function(), scope, args)?;
                call(Func::At, vec![matches, Expr::long(1)])
            }),
        over_array(Func::Contains, "Whether any element meets a condition")
            .example("contains([1, 4], #item == n)", "true")
            .lambda_typing(|_, scope, args| {
                let matches = filter_typing(Func::Filter.function(), scope, args)?;
                call(Func::Greater, vec![call(Func::Size, vec![matches])?, Expr::long(0)])
            }),
        over_array(Func::Sort, "The elements in order. `#item1` goes after `#item2` if the expression is above 0")
            .example("sort([2, 3, 1], compare(#item2, #item1))", "[3,2,1]")
            .lambda_typing(sort_typing)
            .lambda_kernel(sort),
        function(
            Func::Reduce,
            &[Param::Array, Any, Lambda, Lambda],
            "Starts `#acc` at a value and updates it for each `#item`. The last expression gets it as `#result`",
        )
        .example("reduce([1, 2, 3], 0, #acc + #item, #result / 3)", "2.0")
        .lambda_typing(reduce_typing)
        .lambda_kernel(reduce),
        over_map(Func::MapAssociation, "An array of the expression's value for each `#key` and `#value`")
            .example("mapAssociation(['a' -> 1], \"{#key}={#value}\")", r#"["a=1"]"#)
            .lambda_typing(|this, scope, args| entries_typing(this, scope, args, Type::array))
            .lambda_kernel(map_association),
        over_map(
            Func::Reassociate,
            "A map with the same keys, and the expression's value for each `#key` and `#value`",
        )
        .example("reassociate(['a' -> 1], #value + 1)", r#"{"a":2}"#)
        .lambda_typing(|this, scope, args| entries_typing(this, scope, args, |value| Type::Map(value.into())))
        .lambda_kernel(reassociate),
    ]
}

/// Checks and coerces the first argument, which is never a lambda.
fn first_argument(this: &Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    this.coerce(this.signature.param(0), scope.check(&args[0])?, &Type::Null)
}

/// Checks a lambda over the elements of `array`, with the variables `#item` and `#index`.
fn item_lambda(scope: &Scope, array: &Expr, body: &Ast) -> Result<Expr> {
    scope.lambda(body, &[("item", element_type(array).clone()), ("index", Type::Integer)])
}

/// As [`item_lambda`], for a condition.
fn item_predicate(scope: &Scope, array: &Expr, body: &Ast) -> Result<Expr> {
    map_body(item_lambda(scope, array, body)?, Expr::condition).map_err(|error| error.at(&body.span))
}

/// The lambda with its body passed through `change`.
fn map_body(mut lambda: Expr, change: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let body = change(lambda.args.remove(0))?;
    Ok(Expr { ty: body.ty.clone(), args: vec![body], ..lambda })
}

/// The checked call has the array, the mapping and then, for `mapIf`, the condition.
fn map_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = first_argument(this, scope, args)?;
    let predicate = if this.id == Func::MapIf { Some(item_predicate(scope, &array, &args[1])?) } else { None };
    let mapping = item_lambda(scope, &array, &args[args.len() - 1])?;
    let ty = Type::array(mapping.ty.clone());
    this.build([array, mapping].into_iter().chain(predicate).collect(), ty)
}

fn map_loop_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let count = first_argument(this, scope, args)?;
    let mapping = scope.lambda(&args[1], &[("index", Type::Integer)])?;
    let ty = Type::array(mapping.ty.clone());
    this.build(vec![count, mapping], ty)
}

fn filter_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = first_argument(this, scope, args)?;
    let predicate = item_predicate(scope, &array, &args[1])?;
    typed_as_first(this, vec![array, predicate])
}

fn sort_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = first_argument(this, scope, args)?;
    let variables = ["item1", "item2"].map(|name| (name, element_type(&array).clone()));
    let comparator = scope.lambda(&args[1], &variables)?;
    let comparator = map_body(comparator, |order| this.coerce(Param::Float, order, &Type::Null))?;
    typed_as_first(this, vec![array, comparator])
}

/// An initial value such as `0.0` is first tried as a decimal, so that a sum of exact numbers stays exact. It remains a
/// double if the accumulator's type then does not converge.
fn reduce_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = first_argument(this, scope, args)?;
    let initial = scope.check(&args[1])?;
    if initial.ty == Type::Double
        && let Some(decimal) = coercion::as_decimal(&initial)
        && let Ok(reduced) = reduce_from(this, scope, args, array.clone(), decimal)
    {
        return Ok(reduced);
    }
    reduce_from(this, scope, args, array, initial)
}

/// Finds the accumulator's type by fixed-point iteration: it must hold both the initial value and every step's result.
fn reduce_from(this: &'static Function, scope: &Scope, args: &[Ast], array: Expr, initial: Expr) -> Result<Expr> {
    let mut ty = initial.ty.clone();
    for _ in 0..MAX_ACCUMULATOR_WIDENINGS {
        let variables = [("item", element_type(&array).clone()), ("index", Type::Integer), ("acc", ty.clone())];
        let step = scope.lambda(&args[2], &variables)?;
        let wider = ty.common(&step.ty).ok_or_else(|| this.no_common_type(&ty, &step.ty))?;
        let has_converged = wider == ty;
        ty = wider;
        if has_converged {
            let step = map_body(step, |value| Ok(value.widened(&ty)))?;
            let finish = scope.lambda(&args[3], &[("result", ty.clone())])?;
            let result_type = finish.ty.clone();
            return this.build(vec![array, initial.widened(&ty), step, finish], result_type);
        }
    }
    Err(Error::new("the type of #acc grows with every step")
        .with_hint("Convert the step's result with toDouble or toDecimal"))
}

/// Checks a lambda over a map's entries. `container` gives the call's type from the lambda's.
fn entries_typing(this: &'static Function, scope: &Scope, args: &[Ast], container: fn(Type) -> Type) -> Result<Expr> {
    let map = first_argument(this, scope, args)?;
    let Type::Map(value) = &map.ty else { unreachable!("the parameter is a map") };
    let mapping = scope.lambda(&args[1], &[("key", Type::String), ("value", (**value).clone())])?;
    let ty = container(mapping.ty.clone());
    this.build(vec![map, mapping], ty)
}

/// A kernel that computes a common combination of calls in one pass, and the arguments that it takes.
pub fn fused_call(call: &Expr) -> Option<(LambdaKernel, Vec<Expr>)> {
    if call.is_call_of(Func::Size) && call.args[0].is_call_of(Func::Filter) {
        return Some((count_matches, call.args[0].args.clone()));
    }
    if !call.is_call_of(Func::Reduce) {
        return None;
    }
    let step = &call.args[2];
    let ExprKind::Lambda(variables) = &step.kind else { return None };
    let (accumulator, _) = variables.last()?;
    let sum = &step.args[0];
    if !sum.is_call_of(Func::Add) || sum.ty == Type::Null {
        return None;
    }
    let is_accumulator = |arg: &Expr| matches!(&arg.kind, ExprKind::Variable(name) if name == accumulator);
    let term = &sum.args[1 - sum.args.iter().position(is_accumulator)?];
    if term.reads_variable(accumulator) {
        return None;
    }
    let mut args = call.args.clone();
    args[2].args = vec![term.clone()];
    Some((reduce_by_sum, args))
}
