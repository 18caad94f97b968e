//! Finds the simplest expression that gives the values which a user has typed for a few rows.
//!
//! The modules `text`, `dates` and `numbers` propose small expressions. The real evaluator computes each on the examples
//! and on a sample of the other rows, and `concatenation` searches for the cheapest way to join them. A cost stands for
//! how hard an expression is to read, and how likely it is to fit by chance.

mod concatenation;
mod cuts;
mod dates;
mod numbers;
mod search;
mod table;
mod text;

use search::{Candidate, Search};
pub use table::{Coverage, ReadRows, Row, Table};

use crate::authoring::CancelCheck;
use crate::diagnostics::Result;
use crate::nodes::kinds::clean::{Action, Step};
use crate::value::{quote_name, quote_text};

/// A column with more distinct values than this is not taken for a set of categories.
const MAX_CATEGORIES: usize = 60;
/// What looking up one value costs. Any plausible computation is cheaper for a few examples.
const MAPPING_COST: u32 = 30;
/// How many expressions may be combined, each for the rows that those before it do not cover.
const MAX_ALTERNATIVES: usize = 4;

#[derive(Clone)]
pub struct Example {
    pub row: Row,
    pub wanted: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub expression: String,
    /// The condition that a row is like the examples: it gets a value, and has the separators that the expression uses.
    covers: String,
}

impl Formula {
    fn of(candidate: Candidate) -> Self {
        let mut conditions = candidate.guards;
        conditions.push(has_value(&candidate.expression));
        Self { expression: candidate.expression, covers: conditions.join(" && ") }
    }

    /// The step that adds the column after the one named `after`.
    pub fn step(&self, name: &str, after: &str) -> Step {
        let action = Action::Formula { expression: self.expression.clone(), into: name.into(), after: after.into() };
        Step { action, columns: vec![], off: false }
    }
}

fn has_value(expression: &str) -> String {
    format!("toString({expression}) != ''")
}

/// Finds a formula that gives every example, which come in the order in which they were typed. Among equally simple ones
/// it prefers that which gives a value for more of the `sample`.
pub fn find(table: &Table, examples: &[Example], sample: &[Row], check: CancelCheck) -> Result<Option<Formula>> {
    if examples.is_empty() {
        return Ok(None);
    }
    let search = Search::new(table, examples, sample, check)?;
    if let Some(single) = single(&search)? {
        return Ok(Some(Formula::of(single)));
    }
    let combined = alternatives(table, examples, sample, check, MAX_ALTERNATIVES)?;
    Ok(combined.filter(|formula| search.gives_examples(&formula.expression)))
}

/// The cheapest expression that treats all the examples alike.
fn single(search: &Search) -> Result<Option<Candidate>> {
    let mut pieces = text::pieces(search)?;
    pieces.extend(dates::pieces(search)?);
    pieces.extend(numbers::pieces(search)?);
    let mut found: Vec<Candidate> =
        pieces.iter().filter(|piece| search.is_whole(piece)).map(|piece| piece.ranked()).collect();
    found.extend(concatenation::cheapest(&pieces, &search.wanted));
    found.extend(mapping(search));
    found.sort_by_key(|candidate| candidate.cost);
    Ok(found.into_iter().find(|candidate| search.gives_examples(&candidate.expression)))
}

/// Looks each value up, in a chosen column that holds a few categories. Any examples would fit a column of unique values.
fn mapping(search: &Search) -> Option<Candidate> {
    let column = search.columns().next()?;
    let values = search.piece(Candidate::new(column.text(), 0))?.values;
    let sample: Vec<&String> = values[search.wanted.len()..].iter().flatten().collect();
    let distinct = sample.iter().collect::<std::collections::HashSet<_>>().len();
    if distinct > MAX_CATEGORIES || distinct * 4 > sample.len() * 3 {
        return None;
    }
    let mut cases = indexmap::IndexSet::new();
    for (value, wanted) in values.iter().flatten().zip(&search.wanted) {
        let test = if column.ty.is_exact() {
            format!("{} == {value}", quote_name(column.name))
        } else {
            format!("{} == {}", column.text(), quote_text(value))
        };
        cases.insert(format!("{test}, {}", quote_text(wanted)));
    }
    let cost = MAPPING_COST * (cases.len() as u32 + 1);
    Some(Candidate::new(format!("case({})", Vec::from_iter(cases).join(", ")), cost))
}

/// Takes an expression for the first examples, and another for those in rows that it does not cover.
fn alternatives(
    table: &Table,
    examples: &[Example],
    sample: &[Row],
    check: CancelCheck,
    limit: usize,
) -> Result<Option<Formula>> {
    if limit < 2 {
        return Ok(None);
    }
    let all = Search::new(table, examples, &[], check)?;
    // The examples of the usual rows are mostly typed first, but not always.
    let starts = (1..examples.len()).rev().map(|count| &examples[..count]);
    for group in starts.chain(examples.chunks(1).skip(1)) {
        let Some(first) = single(&Search::new(table, group, sample, check)?)? else { continue };
        let formula = Formula::of(first.clone());
        let (Some((ty, values)), Some(covered)) = (all.evaluate(&first.expression), all.holds(&formula.covers)) else {
            continue;
        };
        let mut rest = Vec::new();
        let mut is_right = true;
        let mut is_null_elsewhere = true;
        for ((example, value), is_covered) in examples.iter().zip(&values).zip(covered) {
            if is_covered {
                is_right &= search::is_same(value.as_deref(), &ty, &example.wanted);
            } else {
                is_null_elsewhere &= value.is_none();
                rest.push(example.clone());
            }
        }
        if !is_right || rest.is_empty() || rest.len() == examples.len() {
            continue;
        }
        let Some(second) = for_the_rest(table, &rest, sample, check, limit - 1)? else { continue };
        let (mut own, mut other) = (first.expression.clone(), second.expression);
        if let Some((other_ty, _)) = all.evaluate(&other)
            && other_ty != ty
            && !(other_ty.is_number() && ty.is_number())
        {
            own = search::as_text(&own, &ty);
            other = search::as_text(&other, &other_ty);
        }
        let expression = if is_null_elsewhere {
            format!("coalesce({own}, {other})")
        } else if !first.guards.is_empty() {
            format!("iif({}, {own}, {other})", first.guards.join(" && "))
        } else {
            format!("iif({} != '', {own}, {other})", search::as_text(&first.expression, &ty))
        };
        if all.gives_examples(&expression) {
            return Ok(Some(Formula { expression, covers: format!("({}) || ({})", formula.covers, second.covers) }));
        }
    }
    Ok(None)
}

/// The formula for the examples that an earlier one leaves over. Here one constant will do, such as `unknown`.
fn for_the_rest(
    table: &Table,
    rest: &[Example],
    sample: &[Row],
    check: CancelCheck,
    limit: usize,
) -> Result<Option<Formula>> {
    let search = Search::new(table, rest, sample, check)?;
    let mut found: Vec<Candidate> = single(&search)?.into_iter().collect();
    let wanted = &rest[0].wanted;
    if rest.iter().all(|example| example.wanted == *wanted) {
        found.push(Candidate::new(quote_text(wanted), MAPPING_COST * 2 - 1));
    }
    match found.into_iter().min_by_key(|candidate| candidate.cost) {
        Some(cheapest) => Ok(Some(Formula::of(cheapest))),
        None => alternatives(table, rest, sample, check, limit),
    }
}
