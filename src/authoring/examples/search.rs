//! What the parts of the search share: the examples, and the evaluation of candidates on them.

use arrow::array::RecordBatch;

use super::Example;
use super::table::{self, Row, Table};
use crate::authoring::CancelCheck;
use crate::diagnostics::{Error, Result};
use crate::nodes::kinds::clean::is_code;
use crate::value::number::Number;
use crate::value::{Type, quote_name};

/// The cost of reading a chosen column, and any other.
const CHOSEN_COST: u32 = 10;
const OTHER_COST: u32 = 13;
/// What an expression that gave no value in any row of the sample would cost more.
const GAPS_COST: usize = 12;
/// Candidates are generated from this many examples, and checked on all.
const MAX_GUIDES: usize = 4;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub expression: String,
    pub cost: u32,
    /// The conditions under which it does what it was chosen for, such as that a text has a separator.
    pub guards: Vec<String>,
}

impl Candidate {
    pub fn new(expression: String, cost: u32) -> Self {
        Self { expression, cost, guards: vec![] }
    }

    /// A candidate that is computed from this one.
    pub fn then(&self, expression: String, cost: u32) -> Self {
        Self { expression, cost: self.cost + cost, guards: self.guards.clone() }
    }

    /// The call of a function with this candidate as its first argument. `arguments` is empty or starts with a comma.
    pub fn call(&self, function: &str, arguments: &str, cost: u32) -> Self {
        self.then(format!("{function}({}{arguments})", self.expression), cost)
    }

    pub fn guarded(mut self, guard: String) -> Self {
        self.guards.push(guard);
        self
    }
}

/// A candidate that has a value in every example.
#[derive(Clone)]
pub struct Piece {
    pub candidate: Candidate,
    pub ty: Type,
    /// Its printed values for the examples, and then for the sample.
    pub values: Vec<Option<String>>,
    penalty: u32,
}

impl Piece {
    /// Its value for the example at `index`.
    pub fn value(&self, index: usize) -> &str {
        self.values[index].as_deref().unwrap_or_default()
    }

    pub fn cost(&self) -> u32 {
        self.candidate.cost + self.penalty
    }

    /// The candidate, with the cost of the rows that it leaves empty.
    pub fn ranked(&self) -> Candidate {
        Candidate { cost: self.cost(), ..self.candidate.clone() }
    }
}

pub struct Column<'a> {
    pub name: &'a str,
    pub ty: &'a Type,
    pub is_chosen: bool,
}

impl Column<'_> {
    pub fn value(&self) -> Candidate {
        Candidate::new(quote_name(self.name).into_owned(), if self.is_chosen { CHOSEN_COST } else { OTHER_COST })
    }

    pub fn text(&self) -> String {
        as_text(&quote_name(self.name), self.ty)
    }
}

pub fn as_text(expression: &str, ty: &Type) -> String {
    if *ty == Type::String { expression.to_owned() } else { format!("toString({expression})") }
}

/// Whether a result is the wanted one. A number need not be typed as it prints: `7` is `7.0`, though `007` and `7.00` are not.
pub fn is_same(value: Option<&str>, ty: &Type, wanted: &str) -> bool {
    let Some(value) = value else { return false };
    let is_plain = !is_code(wanted) && !wanted.contains([',', 'e', 'E']) && Number::parse(wanted).is_some();
    value == wanted
        || ty.is_number()
            && is_plain
            && wanted.len() < value.len()
            && without_last_zeros(value) == without_last_zeros(wanted)
}

fn without_last_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

pub struct Search<'a> {
    table: &'a Table,
    /// The rows of the examples, and then those of the sample.
    batch: RecordBatch,
    pub wanted: Vec<&'a str>,
    check: CancelCheck<'a>,
}

impl<'a> Search<'a> {
    pub fn new(table: &'a Table, examples: &'a [Example], sample: &[Row], check: CancelCheck<'a>) -> Result<Self> {
        let batch = table::joined(examples.iter().map(|example| &example.row).chain(sample))?;
        let batch = batch.ok_or_else(|| Error::internal("there is no example"))?;
        Ok(Self { table, batch, wanted: examples.iter().map(|example| example.wanted.as_str()).collect(), check })
    }

    pub fn columns(&self) -> impl Iterator<Item = Column<'a>> + use<'a> {
        let table = self.table;
        table.columns.iter().enumerate().map(move |(index, (name, ty))| Column {
            name,
            ty,
            is_chosen: index < table.chosen,
        })
    }

    /// The index and the wanted value of each example that candidates are generated from.
    pub fn guides(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.wanted.iter().copied().enumerate().take(MAX_GUIDES)
    }

    /// An expression's type and printed values, or `None` if it is invalid or fails in a row.
    pub fn evaluate(&self, expression: &str) -> Option<(Type, Vec<Option<String>>)> {
        (self.check)().ok()?;
        let (ty, values) = self.table.evaluate(expression, &self.batch).ok()?;
        Some((ty, table::texts(&values)))
    }

    /// Whether a condition holds in each example.
    pub fn holds(&self, condition: &str) -> Option<Vec<bool>> {
        let (_, values) = self.evaluate(condition)?;
        Some(values[..self.wanted.len()].iter().map(|value| value.as_deref() == Some("true")).collect())
    }

    pub fn gives_examples(&self, expression: &str) -> bool {
        self.evaluate(expression).is_some_and(|(ty, values)| self.are_wanted(&ty, &values))
    }

    fn are_wanted(&self, ty: &Type, values: &[Option<String>]) -> bool {
        self.wanted.iter().zip(values).all(|(wanted, value)| is_same(value.as_deref(), ty, wanted))
    }

    /// Whether a piece alone gives every example.
    pub fn is_whole(&self, piece: &Piece) -> bool {
        self.are_wanted(&piece.ty, &piece.values)
    }

    /// Whether a piece is a part of every wanted value, ignoring case.
    pub fn is_part(&self, piece: &Piece) -> bool {
        self.wanted.iter().enumerate().all(|(index, wanted)| contains_ignoring_case(wanted, piece.value(index)))
    }

    pub fn piece(&self, candidate: Candidate) -> Option<Piece> {
        let (ty, values) = self.evaluate(&candidate.expression)?;
        let is_empty = |value: &&Option<String>| value.as_deref().is_none_or(str::is_empty);
        let (examples, sample) = values.split_at(self.wanted.len());
        if examples.iter().any(|value| is_empty(&value)) {
            return None;
        }
        let penalty = (GAPS_COST * sample.iter().filter(is_empty).count()).div_ceil(sample.len().max(1)) as u32;
        Some(Piece { candidate, ty, values, penalty })
    }

    /// Evaluates the `limit` cheapest candidates, and keeps those that are of use for the examples.
    pub fn useful_pieces(&self, mut candidates: Vec<Candidate>, limit: usize) -> Result<Vec<Piece>> {
        candidates.sort_by_key(|candidate| candidate.cost);
        let mut seen = std::collections::HashSet::new();
        candidates.retain(|candidate| seen.insert(candidate.expression.clone()));
        let mut pieces: Vec<Piece> = Vec::new();
        for mut piece in candidates.into_iter().take(limit).filter_map(|candidate| self.piece(candidate)) {
            let is_new = pieces.iter().all(|other| other.values != piece.values || other.ty != piece.ty);
            if is_new && (self.is_part(&piece) || self.is_whole(&piece)) {
                // An example that fails a guard shows that the guard does not matter.
                piece.candidate.guards.retain(|guard| self.holds(guard).is_some_and(|holds| !holds.contains(&false)));
                pieces.push(piece);
            }
        }
        (self.check)()?;
        Ok(pieces)
    }
}

pub fn contains_ignoring_case(whole: &str, part: &str) -> bool {
    part.len() <= 3 * whole.len() && whole.to_lowercase().contains(&part.to_lowercase())
}
