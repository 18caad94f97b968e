//! Which columns and fields are in use, worked out from the outputs back to the readers.

use std::collections::HashMap;

use super::{Plan, RelationId, Step};
use crate::expr::{Expr, Kind};

/// Arrays are looked through: the need of an array is that of its elements.
#[derive(Clone, Debug)]
pub enum Need {
    All,
    /// With no fields, only whether the value is there and how many elements it has.
    Fields(HashMap<String, Need>),
}

impl Default for Need {
    fn default() -> Self {
        Self::Fields(HashMap::new())
    }
}

impl Need {
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => fields.get(name),
        }
    }

    fn within(self, name: &str) -> Self {
        Self::Fields([(name.to_owned(), self)].into())
    }

    fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Fields(ours), Self::Fields(theirs)) => {
                theirs.into_iter().for_each(|(name, need)| ours.entry(name).or_default().add(need))
            }
            (this, _) => *this = Self::All,
        }
    }

    /// Adds what it takes to compute `wanted` of `expr`. Only a path narrows: a function gets whole values.
    fn add_for(&mut self, expr: &Expr, wanted: Self) {
        match &expr.kind {
            Kind::Column(name) => self.add(wanted.within(name)),
            Kind::Field(name) => self.add_for(&expr.args[0], wanted.within(name)),
            _ => expr.args.iter().for_each(|arg| self.add_for(arg, Self::All)),
        }
    }

    fn without(mut self, name: &str) -> Self {
        if let Self::Fields(fields) = &mut self {
            fields.remove(name);
        }
        self
    }
}

impl Plan {
    /// What is needed of each relation to give all of `targets`; `None` for those that play no part.
    pub fn needs(&self, targets: &[RelationId]) -> Vec<Option<Need>> {
        let mut needs = vec![None; self.relations.len()];
        targets.iter().for_each(|target| needs[*target] = Some(Need::All));
        for (id, relation) in self.relations.iter().enumerate().rev() {
            if relation.is_wholly_needed && needs[id].is_some() {
                needs[id] = Some(Need::All);
            }
            if let (Some(need), Some(input)) = (&needs[id], relation.input) {
                let of_input = relation.step.need_of_input(need);
                needs[input].get_or_insert_default().add(of_input);
            }
        }
        needs
    }
}

impl Step {
    fn need_of_input(&self, output: &Need) -> Need {
        let mut need = match self {
            Self::Scan(_) | Self::Project(_) | Self::Aggregate(_) => Need::default(),
            Self::Parse(parse) => parse.columns.iter().fold(output.clone(), |need, (name, ..)| need.without(name)),
            _ => output.clone(),
        };
        match self {
            Self::Project(columns) => {
                let wanted = columns.iter().filter_map(|(name, value)| Some((value, output.field(name)?.clone())));
                wanted.for_each(|(value, wanted)| need.add_for(value, wanted));
            }
            Self::Filter(condition) => need.add_for(condition, Need::All),
            Self::Unroll(unroll) => {
                unroll.paths.iter().for_each(|path| {
                    need.add(path.iter().rev().fold(Need::default(), |inner, name| inner.within(name)))
                });
            }
            // Every text is parsed, used or not, since a bad one stops the run.
            Self::Parse(parse) => parse.columns.iter().for_each(|(_, text, _)| need.add_for(text, Need::All)),
            Self::Aggregate(aggregate) => {
                let read = aggregate
                    .keys
                    .iter()
                    .map(|(_, key)| key)
                    .chain(aggregate.measures.iter().flat_map(|measure| &measure.of));
                read.for_each(|value| need.add_for(value, Need::All));
            }
            Self::Cluster(column) => need.add(Need::All.within(column)),
            Self::Scan(_) | Self::Number(_) => {}
        }
        need
    }
}
