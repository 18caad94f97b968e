//! Functions with an argument that is computed for each element.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Float64Type;

use super::Param::{self, Any, Integer, Lambda};
use super::collection::{element_range, element_type, elements};
use super::kernel::Row;
use super::{Func, Function, KernelCall, call, coercion, function};
use crate::diagnostics::{Result, fail};
use crate::expr::eval::lambda::BoundLambda;
use crate::expr::syntax::Ast;
use crate::expr::{Expr, Scope};
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    let each = |name, help| function(name, &[Param::Array, Lambda], help);
    let mapping = |name, help| each(name, help).lambdas(map_typing).lambda_kernel(map);
    vec![
        mapping(Func::Map, "The expression's value for each `#item`, whose place from 1 is `#index`")
            .example("map([1, 2], #item * n)", "[4,8]"),
        mapping(Func::MapIndex, "Another name for map").example("mapIndex(['a', 'b'], #index)", "[1,2]"),
        function(Func::MapIf, &[Param::Array, Lambda, Lambda], "As map, for the elements that meet a condition")
            .example("mapIf([5, 0, 7], #item > 0, #index)", "[1,3]")
            .lambdas(map_typing)
            .lambda_kernel(map),
        function(Func::MapLoop, &[Integer, Lambda], "The expression's value for each `#index` from 1 to a number")
            .example("mapLoop(2, mapLoop(2, #index_1 * 10 + #index))", "[[11,12],[21,22]]")
            .lambdas(|this, scope, args| {
                let (count, value) =
                    (argument(this, scope, args, 0)?, scope.lambda(&args[1], &[("index", Type::Integer)])?);
                let ty = Type::array(value.ty.clone());
                this.build(vec![count, value], ty)
            })
            .lambda_kernel(|call, lambdas| {
                let all = Elements::of(call, |row| 0..row.count(0))?;
                all.lists(lambdas[0].values(&all.rows(), &[all.indexes()])?)
            }),
        each(Func::Filter, "The elements that meet a condition")
            .example("filter([3, -1, 2], #item > 0)", "[3,2]")
            .lambdas(filter_typing)
            .lambda_kernel(|call, lambdas| {
                let kept = Elements::of_arrays(call)?.meeting(call, &lambdas[0])?;
                kept.lists(kept.take(elements(call, 0))?)
            }),
        each(Func::Find, "The first element that meets a condition")
            .example("find(['oat', 'rye'], startsWith(#item, 'r'))", "\"rye\"")
            .lambdas(|_, scope, args| {
                call(Func::At, vec![filter_typing(super::find(Func::Filter.name())?, scope, args)?, Expr::long(1)])
            }),
        each(Func::Contains, "Whether any element meets a condition")
            .example("contains([1, 4], #item == n)", "true")
            .lambdas(|_, scope, args| {
                call(
                    Func::Greater,
                    vec![
                        call(Func::Size, vec![filter_typing(super::find(Func::Filter.name())?, scope, args)?])?,
                        Expr::long(0),
                    ],
                )
            }),
        each(Func::Sort, "In order: `#item1` goes after `#item2` where the expression is above 0")
            .example("sort([2, 3, 1], compare(#item2, #item1))", "[3,2,1]")
            .lambdas(sort_typing)
            .lambda_kernel(sort),
        function(
            Func::Reduce,
            &[Param::Array, Any, Lambda, Lambda],
            "Starts `#acc` at a value, sets it anew for each `#item`, and gives the last expression of `#result`",
        )
        .example("reduce([1, 2, 3], 0, #acc + #item, #result / 3)", "2.0")
        .lambdas(reduce_typing)
        .lambda_kernel(reduce),
        function(
            Func::MapAssociation,
            &[Param::Map, Lambda],
            "An array of the expression's value for each `#key` and `#value`",
        )
        .example("mapAssociation(['a' -> 1], \"{#key}={#value}\")", r#"["a=1"]"#)
        .lambdas(|this, scope, args| entries_typing(this, scope, args, Type::array))
        .lambda_kernel(|call, lambdas| for_entries(call, &lambdas[0]).and_then(|(all, values)| all.lists(values))),
        function(
            Func::Reassociate,
            &[Param::Map, Lambda],
            "A map with the same keys, and the expression's value for each `#key` and `#value`",
        )
        .example("reassociate(['a' -> 1], #value + 1)", r#"{"a":2}"#)
        .lambdas(|this, scope, args| entries_typing(this, scope, args, |value| Type::Map(value.into())))
        .lambda_kernel(|call, lambdas| {
            let (all, values) = for_entries(call, &lambdas[0])?;
            arrays::maps(all.offsets(), all.take(call.args[0].as_map().keys())?, values, Some(all.valid))
        }),
    ]
}

fn argument(this: &Function, scope: &Scope, args: &[Ast], index: usize) -> Result<Expr> {
    this.coerce(this.params[index], scope.check(&args[index])?, &Type::Null)
}

fn for_items(scope: &Scope, array: &Expr, body: &Ast) -> Result<Expr> {
    scope.lambda(body, &[("item", element_type(array).clone()), ("index", Type::Integer)])
}

/// The lambda with its value changed.
fn giving(mut lambda: Expr, change: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let value = change(lambda.args.remove(0))?;
    Ok(Expr { ty: value.ty.clone(), args: vec![value], ..lambda })
}

fn test_of_items(scope: &Scope, array: &Expr, body: &Ast) -> Result<Expr> {
    giving(for_items(scope, array, body)?, Expr::condition).map_err(|error| error.at(&body.span))
}

fn map_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = argument(this, scope, args, 0)?;
    let test = (args.len() == 3).then(|| test_of_items(scope, &array, &args[1])).transpose()?;
    let value = for_items(scope, &array, &args[args.len() - 1])?;
    let ty = Type::array(value.ty.clone());
    this.build([array, value].into_iter().chain(test).collect(), ty)
}

fn filter_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = argument(this, scope, args, 0)?;
    let test = test_of_items(scope, &array, &args[1])?;
    super::typed_as_first(this, vec![array, test])
}

fn sort_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = argument(this, scope, args, 0)?;
    let pair = ["item1", "item2"].map(|name| (name, element_type(&array).clone()));
    let order = giving(scope.lambda(&args[1], &pair)?, |order| this.coerce(Param::Float, order, &Type::Null))?;
    super::typed_as_first(this, vec![array, order])
}

/// A start such as `0.0` is exact where the elements are, unless the steps then find no type to settle on.
fn reduce_typing(this: &'static Function, scope: &Scope, args: &[Ast]) -> Result<Expr> {
    let array = argument(this, scope, args, 0)?;
    let start = scope.check(&args[1])?;
    if start.ty == Type::Double
        && let Some(decimal) = coercion::as_decimal(&start)
        && let Ok(reduced) = reduce_from(this, scope, args, array.clone(), decimal)
    {
        return Ok(reduced);
    }
    reduce_from(this, scope, args, array, start)
}

/// The running value gets the type that holds both its start and every step's result.
fn reduce_from(this: &'static Function, scope: &Scope, args: &[Ast], array: Expr, start: Expr) -> Result<Expr> {
    let mut ty = start.ty.clone();
    for _ in 0..3 {
        let step = scope.lambda(
            &args[2],
            &[("item", element_type(&array).clone()), ("index", Type::Integer), ("acc", ty.clone())],
        )?;
        let wider = ty.common(&step.ty).ok_or_else(|| this.no_common_type(&ty, &step.ty))?;
        if std::mem::replace(&mut ty, wider) == ty {
            let finish = scope.lambda(&args[3], &[("result", ty.clone())])?;
            let gives = finish.ty.clone();
            return this
                .build(vec![array, start.widened(&ty), giving(step, |value| Ok(value.widened(&ty)))?, finish], gives);
        }
    }
    fail!("the type of #acc grows with every step. Convert the step's result, with toDouble or toDecimal")
}

fn entries_typing(this: &'static Function, scope: &Scope, args: &[Ast], holding: fn(Type) -> Type) -> Result<Expr> {
    let map = argument(this, scope, args, 0)?;
    let Type::Map(value) = &map.ty else { unreachable!("the parameter is a map") };
    let value = scope.lambda(&args[1], &[("key", Type::String), ("value", (**value).clone())])?;
    let ty = holding(value.ty.clone());
    this.build(vec![map, value], ty)
}

/// Elements of every row's array, in order.
struct Elements {
    /// Each one's row, its place among all the values and its place in its array, from 1.
    each: Vec<(u32, u32, i32)>,
    valid: NullBuffer,
}

impl Elements {
    fn of<'a>(call: &KernelCall<'a>, indexes: impl Fn(Row<'a>) -> Range<usize>) -> Result<Self> {
        arrays::offset(call.rows().flatten().map(|row| indexes(row).len()).fold(0, usize::saturating_add))?;
        let each = call.rows().flatten().flat_map(|row| {
            indexes(row).zip(1..).map(move |(index, position)| (row.index as u32, index as u32, position))
        });
        Ok(Self { each: each.collect(), valid: call.rows().map(|row| row.is_some()).collect() })
    }

    fn of_arrays(call: &KernelCall) -> Result<Self> {
        Self::of(&KernelCall { args: &call.args[..1], ..*call }, |row| element_range(&call.args[0], row.index))
    }

    fn rows(&self) -> UInt32Array {
        self.each.iter().map(|it| it.0).collect()
    }

    fn take(&self, values: &ArrayRef) -> Result<ArrayRef> {
        arrays::take(values, &self.each.iter().map(|it| it.1).collect())
    }

    fn indexes(&self) -> ArrayRef {
        Arc::new(self.each.iter().map(|it| it.2).collect::<Int32Array>())
    }

    fn apply(&self, call: &KernelCall, lambda: &BoundLambda) -> Result<ArrayRef> {
        lambda.values(&self.rows(), &[self.take(elements(call, 0))?, self.indexes()])
    }

    fn meeting(mut self, call: &KernelCall, test: &BoundLambda) -> Result<Self> {
        let results = self.apply(call, test)?;
        let mut results = results.as_boolean().iter();
        self.each.retain(|_| results.next() == Some(Some(true)));
        Ok(self)
    }

    fn offsets(&self) -> OffsetBuffer<i32> {
        let mut lengths = vec![0; self.valid.len()];
        self.each.iter().for_each(|it| lengths[it.0 as usize] += 1);
        OffsetBuffer::from_lengths(lengths)
    }

    fn lists(&self, values: ArrayRef) -> Result<ArrayRef> {
        arrays::lists(self.offsets(), values, Some(self.valid.clone()))
    }
}

fn map(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let chosen = lambdas[1..].iter().try_fold(Elements::of_arrays(call)?, |all, test| all.meeting(call, test))?;
    chosen.lists(chosen.apply(call, &lambdas[0])?)
}

fn for_entries(call: &KernelCall, lambda: &BoundLambda) -> Result<(Elements, ArrayRef)> {
    let (all, maps) = (Elements::of_arrays(call)?, call.args[0].as_map());
    let values = lambda.values(&all.rows(), &[all.take(maps.keys())?, all.take(maps.values())?])?;
    Ok((all, values))
}

/// Takes a step for every row at once. With the longest arrays first, the rows that are done drop off the end.
fn reduce(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let lists = &call.args[0];
    let mut rows: Vec<u32> = (0..call.rows as u32).filter(|row| lists.is_valid(*row as usize)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(element_range(lists, *row as usize).len()));
    let (mut running, mut done) = (arrays::take(&call.args[1], &rows.clone().into())?, Vec::new());
    for step in 0.. {
        let going = rows[..running.len()].partition_point(|row| element_range(lists, *row as usize).len() > step);
        done.extend((going < running.len() || going == 0).then(|| running.slice(going, running.len() - going)));
        if going == 0 {
            break;
        }
        let indexes = rows[..going].iter().map(|row| (element_range(lists, *row as usize).start + step) as u32);
        let variables = [
            arrays::take(elements(call, 0), &indexes.collect())?,
            Arc::new(Int32Array::from_value(step as i32 + 1, going)),
            running.slice(0, going),
        ];
        running = lambdas[0].values(&rows[..going].to_vec().into(), &variables)?;
    }
    let results = arrow::compute::concat(&done.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let mut indexes = vec![None; call.rows];
    rows.iter().zip(0..).for_each(|(row, index)| indexes[*row as usize] = Some(index));
    arrays::take(&lambdas[1].values(&rows.into(), &[results])?, &indexes.into())
}

/// A stable merge sort in which each round of comparisons, for all the arrays, is one call of the lambda. Every element
/// of a run bisects the next run for its place. An expression that is no true order still loses no element.
fn sort(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let mut all = Elements::of_arrays(call)?;
    let offsets = all.offsets();
    let longest = offsets.lengths().max().unwrap_or(0);
    for width in std::iter::successors(Some(1), |width| Some(width * 2)).take_while(|width| *width < longest) {
        let pairs_of_runs = offsets.windows(2).flat_map(|ends| {
            let end = ends[1] as usize;
            (ends[0] as usize..end.saturating_sub(width))
                .step_by(2 * width)
                .map(move |start| (start..start + width, start + width..end.min(start + 2 * width)))
        });
        let pairs_of_runs: Vec<_> = pairs_of_runs.collect();
        let mut searches: Vec<(usize, Range<usize>)> = pairs_of_runs
            .iter()
            .flat_map(|(first, second)| first.clone().map(|index| (index, second.clone())))
            .collect();
        while searches.iter().any(|(_, among)| !among.is_empty()) {
            let open: Vec<_> = searches.iter_mut().filter(|(_, among)| !among.is_empty()).collect();
            let items = |index: fn(&(usize, Range<usize>)) -> usize| {
                arrays::take(elements(call, 0), &open.iter().map(|it| all.each[index(it)].1).collect())
            };
            let rows = open.iter().map(|it| all.each[it.0].0).collect();
            let orders = lambdas[0].values(&rows, &[items(|it| it.0)?, items(|it| it.1.start.midpoint(it.1.end))?])?;
            for ((_, among), order) in open.into_iter().zip(orders.as_primitive::<Float64Type>()) {
                let middle = among.start.midpoint(among.end);
                *among = if order > Some(0.0) { middle + 1..among.end } else { among.start..middle };
            }
        }
        for ((first, mut second), searches) in pairs_of_runs.into_iter().zip(searches.chunks(width)) {
            let mut merged = Vec::new();
            for (index, found) in searches {
                let end = found.start.max(second.start);
                merged.extend(
                    all.each[std::mem::replace(&mut second.start, end)..end].iter().chain([&all.each[*index]]).copied(),
                );
            }
            all.each[first.start..][..merged.len()].copy_from_slice(&merged);
        }
    }
    all.lists(all.take(elements(call, 0))?)
}
