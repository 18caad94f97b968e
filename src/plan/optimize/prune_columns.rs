//! Which columns and fields are in use, worked out from the outputs back to the readers.

use crate::expr::eval::ROW_NUMBER;
use crate::expr::{Expr, Kind};
use crate::plan::{Join, Plan, Relation, RelationId, Step};
use crate::value::Need;

impl Need {
    /// Adds what it takes to compute `wanted` of `expr`. Only a path narrows: a function gets whole values.
    fn add_for(&mut self, expr: &Expr, wanted: Self) {
        match &expr.kind {
            Kind::Column(name) => self.add(wanted.within(name)),
            Kind::RowNumber => self.add(Self::All.within(&ROW_NUMBER.name())),
            Kind::Field(name) => self.add_for(&expr.args[0], wanted.within(name)),
            _ => expr.args.iter().for_each(|arg| self.add_for(arg, Self::All)),
        }
    }
}

impl Plan {
    /// What is needed of each relation to give the columns of all `targets`; `None` for those that play no part.
    pub fn needs(&self, targets: &[RelationId]) -> Vec<Option<Need>> {
        let mut needs = vec![None; self.relations.len()];
        for (id, relation) in self.relations.iter().enumerate().rev() {
            if targets.contains(&id) || relation.is_wholly_needed && needs[id].is_some() {
                needs[id].get_or_insert_with(Need::default).add(Need::whole(relation.columns.names()));
            }
            let Some(need) = needs[id].clone() else { continue };
            for (place, input) in relation.inputs.iter().enumerate() {
                needs[*input].get_or_insert_default().add(self.need_of_input(relation, place, &need));
            }
        }
        needs
    }

    fn need_of_input(&self, relation: &Relation, place: usize, output: &Need) -> Need {
        let mut need = match &relation.step {
            Step::Project(columns) => {
                let mut need = Need::default();
                let wanted = columns.iter().filter_map(|(name, value)| Some((value, output.field(name)?.clone())));
                wanted.for_each(|(value, wanted)| need.add_for(value, wanted));
                need
            }
            Step::Aggregate(_) => Need::default(),
            Step::Parse(parse) => output.without(parse.columns.iter().map(|(name, ..)| name)),
            Step::Number(name) => output.without([name]),
            Step::Window(window) => output.without(window.columns.iter().map(|column| &column.name)),
            Step::Spread(spread) => {
                let mut need = output.without(spread.columns.values());
                need.add(Need::All.within(&spread.entries));
                need
            }
            Step::Unroll(unroll) => {
                let mut need = output.clone();
                unroll.paths.iter().for_each(|path| {
                    need.add(path.iter().rev().fold(Need::default(), |inner, name| inner.within(name)))
                });
                need
            }
            // The inputs' batches must be alike, so none may lack a field that another has.
            Step::Union => {
                return Need::whole(
                    relation.columns.names().chain(relation.hidden.names()).filter(|name| output.field(name).is_some()),
                );
            }
            Step::Await(_) if place > 0 => return Need::whole(self.relations[relation.inputs[place]].columns.names()),
            Step::Join(join) if place == 0 => {
                join.need_of_both(output).without(join.right_columns.keys().chain(&join.matched_column))
            }
            Step::Join(join) => {
                let (both, mut need) = (join.need_of_both(output), Need::default());
                join.right_columns
                    .iter()
                    .filter_map(|(name, own)| Some(both.field(name)?.clone().within(own)))
                    .for_each(|column| need.add(column));
                join.keys.iter().for_each(|(_, right)| need.add_for(right, Need::All));
                return need;
            }
            Step::Scan(_) | Step::Filter(_) | Step::Sort(_) | Step::Count(_) | Step::Await(_) => output.clone(),
        };
        relation.step.expressions().into_iter().for_each(|value| need.add_for(value, Need::All));
        need
    }
}

impl Join {
    /// What is needed of the joined rows, to test them and to give `output`.
    pub fn need_of_both(&self, output: &Need) -> Need {
        let mut need = output.clone();
        self.condition.iter().for_each(|condition| need.add_for(condition, Need::All));
        need
    }
}
