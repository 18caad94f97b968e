//! What a node is given to check its settings and add its steps to the plan.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::Setting;
use crate::error::{Error, Result};
use crate::expr::syntax::Line;
use crate::expr::{Expr, Mapped, Parameters, Scope, parser};
use crate::flow::Node;
use crate::formats::Source;
use crate::formats::files::Location;
use crate::formats::parse::Parser;
use crate::formats::schema::Shape;
use crate::plan::{Plan, Relation, RelationId, Step, Survey, Write};
use crate::tally::Tally;
use crate::value::{Fields, Origin};

/// Looks at the data, for the nodes whose columns depend on it.
pub trait Surveyor {
    fn source(&mut self, source: &Arc<Source>) -> Result<Arc<Survey>>;

    /// The shape of the texts in a relation's only column.
    fn texts(&mut self, plan: &Plan, texts: RelationId, parser: &Parser) -> Result<Shape>;
}

pub struct Context<'a> {
    pub node: &'a Node,
    pub folder: &'a Path,
    pub parameters: &'a Parameters,
    pub inputs: Vec<RelationId>,
    pub plan: &'a mut Plan,
    pub surveyor: &'a mut dyn Surveyor,
    /// The objects to read as maps. A node that adds one has the whole flow checked again.
    pub maps: &'a mut HashSet<Origin>,
    pub tally: Tally,
    /// Problems besides the one that `build` returns.
    pub problems: Vec<Error>,
    /// What the node's expressions can name, for the settings panel to offer.
    pub offered: Option<Fields>,
}

#[derive(Clone, Default)]
pub struct Built {
    /// The rows at each port. A sink has those it writes.
    pub outputs: Vec<(&'static str, RelationId)>,
    pub reads: Option<Location>,
    pub writes: Option<Write>,
}

impl From<RelationId> for Built {
    fn from(rows: RelationId) -> Self {
        Self { outputs: vec![("", rows)], ..Self::default() }
    }
}

impl Context<'_> {
    pub fn columns(&self, rows: RelationId) -> Fields {
        self.plan.relations[rows].columns.clone()
    }

    pub fn add(&mut self, input: Option<RelationId>, step: Step, columns: Fields) -> RelationId {
        self.plan.relations.push(Relation {
            node: self.node.name.clone(),
            step,
            input,
            columns,
            is_wholly_needed: false,
        });
        self.plan.relations.len() - 1
    }

    /// Just these columns. Of two with one name, the later gets a number.
    pub fn select(&mut self, input: RelationId, values: impl IntoIterator<Item = (String, Expr)>) -> RelationId {
        let mut columns = Fields::default();
        let named = values.into_iter().map(|(name, value)| {
            let name = columns.unused_name(&name);
            columns.set(&name, value.ty.clone());
            (name, value)
        });
        let step = Step::Project(named.collect());
        self.add(Some(input), step, columns)
    }

    /// As [`Self::select`], where the values stand for all of the input, even the columns that an empty one might have.
    pub fn reshape(&mut self, input: RelationId, values: impl IntoIterator<Item = (String, Expr)>) -> RelationId {
        let rows = self.select(input, values);
        self.plan.relations[rows].columns.open = self.plan.relations[input].columns.open;
        rows
    }

    /// Every column of the input, with these replaced in place or added last.
    pub fn derive(&mut self, input: RelationId, changed: Vec<(String, Expr)>) -> RelationId {
        let mut values: indexmap::IndexMap<_, _> = every_column(&self.columns(input)).collect();
        values.extend(changed);
        self.reshape(input, values)
    }

    /// Checks each of a setting's lines, so that one bad line does not hide the next.
    pub fn each_line<T>(
        &mut self,
        setting: &Setting,
        mut check: impl FnMut(&mut Self, &str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut checked, mut last_problem) = (Vec::new(), None);
        for line in setting.lines(self.node) {
            match check(self, line) {
                Ok(value) => checked.push(value),
                Err(error) => self.problems.extend(last_problem.replace(setting.error(error.in_line(line)))),
            }
        }
        last_problem.map_or(Ok(checked), Err)
    }

    /// The columns that a line makes of `rows`.
    pub fn line(&mut self, line: &str, rows: RelationId, allows_aggregates: bool) -> Result<Vec<Mapped>> {
        self.plan.relations[rows].is_wholly_needed |= matches!(parser::line(line)?, Line::Rule(_));
        let columns = self.columns(rows);
        let mut scope = Scope::new(&columns, self.parameters);
        scope.allows_aggregates = allows_aggregates;
        scope.stream = self.node.inputs.first().map_or("", |input| &input.node);
        scope.line(line)
    }

    /// The columns that a setting's lines make of `rows`.
    pub fn mapping(&mut self, setting: &Setting, rows: RelationId) -> Result<Vec<(String, Expr)>> {
        let lines = self
            .each_line(setting, |context, line| context.line(line, rows, false)?.into_iter().map(untyped).collect())?;
        Ok(lines.into_iter().flat_map(|columns: Vec<_>| columns).collect())
    }

    /// Just the columns that a setting's lines make, or all where it has none.
    pub fn mapped(&mut self, setting: &Setting, rows: RelationId) -> Result<RelationId> {
        if setting.lines(self.node).is_empty() {
            return Ok(rows);
        }
        let mapping = self.mapping(setting, rows)?;
        Ok(self.select(rows, mapping))
    }

    /// The names that `changed` sets in `rows`: an existing column's own spelling, and none twice.
    pub fn targets<T>(&self, rows: RelationId, changed: Vec<(String, T)>) -> Vec<(String, T)> {
        let (columns, mut taken) = (self.columns(rows), HashSet::new());
        let target = |(name, value): (String, T)| {
            let existing = columns.find(&name).ok().flatten().map_or(name.as_str(), |(existing, _)| existing);
            let is_taken = |other: &str| taken.contains(other) || other != existing && columns.get(other).is_some();
            let name = crate::words::unused_name(existing, is_taken);
            taken.insert(name.clone());
            (name, value)
        };
        changed.into_iter().map(target).collect()
    }
}

pub fn every_column(columns: &Fields) -> impl Iterator<Item = (String, Expr)> {
    columns.iter().map(|(name, ty)| (name.to_owned(), Expr::column(name, ty)))
}

/// A column in a node where `? type` has no meaning.
pub fn untyped(column: Mapped) -> Result<(String, Expr)> {
    match column.declared {
        Some(_) => Err(Error::invalid("only Parse takes a type after ?. Convert with toString, toLong and their kin")),
        None => Ok((column.name, column.value)),
    }
}
