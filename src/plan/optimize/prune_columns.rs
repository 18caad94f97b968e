//! Which columns and fields are in use, worked out from the outputs back to the readers.

use std::collections::BTreeMap;

use crate::expr::HiddenColumn;
use crate::expr::{Expr, ExprKind};
use crate::plan::{Join, Operator, Plan, Relation, RelationId};
use crate::value::Projection;

impl Projection {
    /// Adds what it takes to compute `wanted` of `expr`. Only a path narrows: a function gets whole values.
    fn add_for(&mut self, expr: &Expr, wanted: Self) {
        match &expr.kind {
            ExprKind::Column(name) => self.add(wanted.within(name)),
            ExprKind::RowNumber => self.add(Self::All.within(&HiddenColumn::ROW_NUMBER.name())),
            ExprKind::Field(name) => self.add_for(&expr.args[0], wanted.within(name)),
            _ => expr.args.iter().for_each(|arg| self.add_for(arg, Self::All)),
        }
    }
}

impl Plan {
    /// What is needed of each relation to give the columns of all `targets`. Those that play no part are left out.
    pub fn needs(&self, targets: &[RelationId]) -> BTreeMap<RelationId, Projection> {
        let mut needs: BTreeMap<RelationId, Projection> = BTreeMap::new();
        for (id, relation) in self.relations().rev() {
            if targets.contains(&id) || relation.needs_all_columns && needs.contains_key(&id) {
                needs.entry(id).or_default().add(Projection::of_columns(relation.columns.names()));
            }
            let Some(need) = needs.get(&id).cloned() else { continue };
            for (place, input) in relation.inputs.iter().enumerate() {
                needs.entry(*input).or_default().add(self.need_of_input(relation, place, &need));
            }
        }
        needs
    }

    fn need_of_input(&self, relation: &Relation, place: usize, output: &Projection) -> Projection {
        let mut need = match &relation.operator {
            Operator::Project(columns) => {
                let mut need = Projection::default();
                let wanted = columns.iter().filter_map(|(name, value)| Some((value, output.field(name)?.clone())));
                wanted.for_each(|(value, wanted)| need.add_for(value, wanted));
                need
            }
            Operator::Aggregate(_) => Projection::default(),
            Operator::Parse(parse) => output.without(parse.columns.iter().map(|(name, ..)| name)),
            Operator::RowNumber(name) => output.without([name]),
            Operator::Window(window) => output.without(window.columns.iter().map(|column| &column.name)),
            Operator::PivotColumns(spread) => {
                let mut need = output.without(spread.columns.values());
                need.add(Projection::All.within(&spread.entries));
                need
            }
            Operator::Unnest(unroll) => {
                let mut need = output.clone();
                unroll.paths.iter().for_each(|path| {
                    need.add(path.iter().rev().fold(Projection::default(), |inner, name| inner.within(name)))
                });
                need
            }
            // The inputs' batches must be alike, so none may lack a field that another has.
            Operator::Union => {
                return Projection::of_columns(
                    relation.columns.names().chain(relation.hidden.names()).filter(|name| output.field(name).is_some()),
                );
            }
            Operator::BuildCaches(_) if place > 0 => {
                return Projection::of_columns(self[relation.inputs[place]].columns.names());
            }
            Operator::Join(join) if place == 0 => {
                join.need_of_both(output).without(join.right_columns.keys().chain(&join.matched_column))
            }
            Operator::Join(join) => {
                let (both, mut need) = (join.need_of_both(output), Projection::default());
                join.right_columns
                    .iter()
                    .filter_map(|(name, own)| Some(both.field(name)?.clone().within(own)))
                    .for_each(|column| need.add(column));
                join.keys.iter().for_each(|(_, right)| need.add_for(right, Projection::All));
                return need;
            }
            Operator::Scan(_)
            | Operator::Filter(_)
            | Operator::Sort(_)
            | Operator::Count(_)
            | Operator::BuildCaches(_) => output.clone(),
        };
        relation.operator.expressions().into_iter().for_each(|value| need.add_for(value, Projection::All));
        need
    }
}

impl Join {
    /// What is needed of the joined rows, to test them and to give `output`.
    pub fn need_of_both(&self, output: &Projection) -> Projection {
        let mut need = output.clone();
        self.condition.iter().for_each(|condition| need.add_for(condition, Projection::All));
        need
    }
}
