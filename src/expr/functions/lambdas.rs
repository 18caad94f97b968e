//! Higher-order functions, which take a lambda: an argument that is evaluated for each element.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Float64Type;

use super::Param::{self, Any, Integer, Lambda};
use super::collection::{element_range, element_type, elements};
use super::kernel::Row;
use super::{Func, Function, KernelCall, call, coercion, function, typed_as_first};
use crate::diagnostics::{Error, Result};
use crate::expr::eval::BoundLambda;
use crate::expr::syntax::Ast;
use crate::expr::{Expr, Scope};
use crate::value::{Type, arrays};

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
            .lambda_kernel(|call, lambdas| {
                let (entries, values) = map_entries(call, &lambdas[0])?;
                entries.lists(values)
            }),
        over_map(
            Func::Reassociate,
            "A map with the same keys, and the expression's value for each `#key` and `#value`",
        )
        .example("reassociate(['a' -> 1], #value + 1)", r#"{"a":2}"#)
        .lambda_typing(|this, scope, args| entries_typing(this, scope, args, |value| Type::Map(value.into())))
        .lambda_kernel(|call, lambdas| {
            let (entries, values) = map_entries(call, &lambdas[0])?;
            let keys = entries.take(call.args[0].as_map().keys())?;
            arrays::maps(entries.offsets(), keys, values, Some(entries.valid_rows))
        }),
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

#[derive(Clone, Copy)]
struct Element {
    row: u32,
    /// The index in the child array, which holds the elements of all rows.
    index: u32,
    /// The position in the row's own array, from 1.
    position: i32,
}

/// A selection of the elements of every row's array, ordered by row.
struct Selection {
    elements: Vec<Element>,
    valid_rows: NullBuffer,
}

impl Selection {
    fn new<'a>(call: &KernelCall<'a>, range: impl Fn(Row<'a>) -> Range<usize>) -> Result<Self> {
        // This fails before anything is allocated if there are too many elements.
        arrays::offset(call.rows().flatten().map(|row| range(row).len()).fold(0, usize::saturating_add))?;
        let mut elements = Vec::new();
        for row in call.rows().flatten() {
            for (index, position) in range(row).zip(1..) {
                elements.push(Element { row: row.index as u32, index: index as u32, position });
            }
        }
        Ok(Self { elements, valid_rows: call.rows().map(|row| row.is_some()).collect() })
    }

    /// Selects every element of the arrays or maps in the first argument.
    fn all(call: &KernelCall) -> Result<Self> {
        Self::new(&call.with_args(&call.args[..1]), |row| element_range(&call.args[0], row.index))
    }

    fn rows(&self) -> UInt32Array {
        self.elements.iter().map(|element| element.row).collect()
    }

    /// The selected values of a child array.
    fn take(&self, values: &ArrayRef) -> Result<ArrayRef> {
        arrays::take(values, &self.elements.iter().map(|element| element.index).collect())
    }

    fn positions(&self) -> ArrayRef {
        Arc::new(self.elements.iter().map(|element| element.position).collect::<Int32Array>())
    }

    /// Evaluates a lambda of `#item` and `#index` for each selected element.
    fn apply(&self, call: &KernelCall, lambda: &BoundLambda) -> Result<ArrayRef> {
        lambda.evaluate(&self.rows(), &[self.take(elements(call, 0))?, self.positions()])
    }

    /// Keeps the elements for which the predicate is true.
    fn retain(&mut self, call: &KernelCall, predicate: &BoundLambda) -> Result<()> {
        let results = self.apply(call, predicate)?;
        let mut results = results.as_boolean().iter();
        self.elements.retain(|_| results.next() == Some(Some(true)));
        Ok(())
    }

    fn offsets(&self) -> OffsetBuffer<i32> {
        let mut lengths = vec![0; self.valid_rows.len()];
        for element in &self.elements {
            lengths[element.row as usize] += 1;
        }
        OffsetBuffer::from_lengths(lengths)
    }

    /// Groups one value for each selected element into an array for each row.
    fn lists(&self, values: ArrayRef) -> Result<ArrayRef> {
        arrays::lists(self.offsets(), values, Some(self.valid_rows.clone()))
    }
}

fn map(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let mut selection = Selection::all(call)?;
    if let Some(predicate) = lambdas.get(1) {
        selection.retain(call, predicate)?;
    }
    selection.lists(selection.apply(call, &lambdas[0])?)
}

fn map_loop(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let selection = Selection::new(call, |row| 0..row.count(0))?;
    selection.lists(lambdas[0].evaluate(&selection.rows(), &[selection.positions()])?)
}

fn filter(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let mut selection = Selection::all(call)?;
    selection.retain(call, &lambdas[0])?;
    selection.lists(selection.take(elements(call, 0))?)
}

/// The entries of the maps, and the value of a lambda of `#key` and `#value` for each.
fn map_entries(call: &KernelCall, lambda: &BoundLambda) -> Result<(Selection, ArrayRef)> {
    let entries = Selection::all(call)?;
    let maps = call.args[0].as_map();
    let values = lambda.evaluate(&entries.rows(), &[entries.take(maps.keys())?, entries.take(maps.values())?])?;
    Ok((entries, values))
}

/// A left fold that takes each step for all rows at once. The rows are sorted by descending array length, so those
/// that are still active are always a prefix.
fn reduce(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let lists = &call.args[0];
    let range = |row: &u32| element_range(lists, *row as usize);
    let mut rows: Vec<u32> = (0..call.rows as u32).filter(|row| lists.is_valid(*row as usize)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(range(row).len()));

    let mut accumulators = arrays::take(&call.args[1], &rows.clone().into())?;
    // The final accumulators, in pieces from the last rows to the first.
    let mut finished = Vec::new();
    for step in 0.. {
        let active = rows[..accumulators.len()].partition_point(|row| range(row).len() > step);
        if active == 0 {
            break;
        }
        if active < accumulators.len() {
            finished.push(accumulators.slice(active, accumulators.len() - active));
        }
        let indexes = rows[..active].iter().map(|row| (range(row).start + step) as u32);
        let variables = [
            arrays::take(elements(call, 0), &indexes.collect())?,
            Arc::new(Int32Array::from_value(step as i32 + 1, active)),
            accumulators.slice(0, active),
        ];
        accumulators = lambdas[0].evaluate(&rows[..active].to_vec().into(), &variables)?;
    }
    finished.push(accumulators);

    let results = arrow::compute::concat(&finished.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let mut result_of_row = vec![None; call.rows];
    for (row, index) in rows.iter().zip(0..) {
        result_of_row[*row as usize] = Some(index);
    }
    arrays::take(&lambdas[1].evaluate(&rows.into(), &[results])?, &result_of_row.into())
}

/// A stable, bottom-up merge sort of all the arrays together.
///
/// To merge two runs, every element of the first finds its position in the second by binary search. One step of all
/// those searches is then a single call of the lambda. A comparator that is not a total order still loses no element.
fn sort(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let mut selection = Selection::all(call)?;
    let offsets = selection.offsets();
    let longest = offsets.lengths().max().unwrap_or(0);
    let mut width = 1;
    while width < longest {
        let pairs = run_pairs(&offsets, width);
        let mut searches = Vec::new();
        for (first, second) in &pairs {
            searches.extend(first.clone().map(|element| Search { element, range: second.clone() }));
        }
        run_searches(&mut searches, &selection.elements, elements(call, 0), &lambdas[0])?;
        for ((first, second), searches) in pairs.into_iter().zip(searches.chunks(width)) {
            merge(&mut selection.elements, first.start, second.start, searches);
        }
        width *= 2;
    }
    selection.lists(selection.take(elements(call, 0))?)
}

/// A binary search for the position of one element in the next run. Both fields index the selection.
struct Search {
    element: usize,
    /// What is left to search. When it is empty, its start is the position.
    range: Range<usize>,
}

impl Search {
    fn middle(&self) -> usize {
        self.range.start.midpoint(self.range.end)
    }
}

/// The pairs of adjacent runs to merge, in every array. The first of a pair has `width` elements.
fn run_pairs(offsets: &[i32], width: usize) -> Vec<(Range<usize>, Range<usize>)> {
    let mut pairs = Vec::new();
    for bounds in offsets.windows(2) {
        let end = bounds[1] as usize;
        for start in (bounds[0] as usize..end.saturating_sub(width)).step_by(2 * width) {
            pairs.push((start..start + width, start + width..end.min(start + 2 * width)));
        }
    }
    pairs
}

fn run_searches(searches: &mut [Search], elements: &[Element], values: &ArrayRef, compare: &BoundLambda) -> Result<()> {
    loop {
        let active: Vec<&mut Search> = searches.iter_mut().filter(|search| !search.range.is_empty()).collect();
        if active.is_empty() {
            return Ok(());
        }
        let rows = active.iter().map(|search| elements[search.element].row).collect();
        let left = arrays::take(values, &active.iter().map(|search| elements[search.element].index).collect())?;
        let right = arrays::take(values, &active.iter().map(|search| elements[search.middle()].index).collect())?;
        let orders = compare.evaluate(&rows, &[left, right])?;
        for (search, order) in active.into_iter().zip(orders.as_primitive::<Float64Type>()) {
            if order > Some(0.0) {
                search.range.start = search.middle() + 1;
            } else {
                search.range.end = search.middle();
            }
        }
    }
}

/// Merges the runs that start at `first` and `second`, given the finished search of each element of the first.
/// The elements of the second run that follow all of the first are already in position.
fn merge(elements: &mut [Element], first: usize, second: usize, searches: &[Search]) {
    let mut merged = Vec::new();
    let mut next = second;
    for search in searches {
        let end = search.range.start.max(next);
        merged.extend_from_slice(&elements[next..end]);
        merged.push(elements[search.element]);
        next = end;
    }
    elements[first..][..merged.len()].copy_from_slice(&merged);
}
