//! The kernel of `sort`, whose comparator is a lambda.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Float64Type;

use super::KernelCall;
use super::collection::elements;
use super::elements::Elements;
use crate::diagnostics::Result;
use crate::expr::eval::BoundLambda;
use crate::value::arrays;

/// A stable, bottom-up merge sort of all the arrays together.
///
/// To merge two runs, every element of the first finds its position in the second by binary search. One step of all
/// those searches is then a single call of the lambda. A comparator that is not a total order still loses no element.
pub(super) fn sort(call: &KernelCall, lambdas: &[BoundLambda]) -> Result<ArrayRef> {
    let all = Elements::of(call)?;
    let values = all.take(elements(call, 0))?;
    let rows = all.rows();
    let mut order: Vec<u32> = (0..values.len() as u32).collect();
    let longest = all.offsets.lengths().max().unwrap_or(0);
    let mut width = 1;
    while width < longest {
        let pairs = run_pairs(&all.offsets, width);
        let mut searches = Vec::new();
        for (first, second) in &pairs {
            searches.extend(first.clone().map(|element| Search { element, range: second.clone() }));
        }
        run_searches(&mut searches, &order, &values, rows.values(), &lambdas[0])?;
        for ((first, second), searches) in pairs.into_iter().zip(searches.chunks(width)) {
            merge(&mut order, first.start, second.start, searches);
        }
        width *= 2;
    }
    all.lists(arrays::take(&values, &order.into())?)
}

/// A binary search for the position of one element in the next run. Both fields index the order so far.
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

fn run_searches(
    searches: &mut [Search],
    order: &[u32],
    values: &ArrayRef,
    rows: &[u32],
    compare: &BoundLambda,
) -> Result<()> {
    loop {
        let active: Vec<&mut Search> = searches.iter_mut().filter(|search| !search.range.is_empty()).collect();
        if active.is_empty() {
            return Ok(());
        }
        let rows = || active.iter().map(|search| rows[search.element]).collect::<Vec<_>>().into();
        let variable = |variable| {
            let position = |search: &Search| if variable == 0 { search.element } else { search.middle() };
            arrays::take(values, &active.iter().map(|search| order[position(search)]).collect::<Vec<_>>().into())
        };
        let orders = compare.evaluate(active.len(), rows, variable)?;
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
fn merge(elements: &mut [u32], first: usize, second: usize, searches: &[Search]) {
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
