//! Aggregate: one row for each group.

use crate::diagnostics::stats::NoteKind;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::{self, AggregateFunction, Expr, ExprContext};
use crate::nodes::context::{converted, every_column};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Aggregate, AggregateExpr, Operator, RelationId};
use crate::value::Fields;

pub const KIND: Kind = Kind {
    name: "aggregate",
    title: "Aggregate",
    help: "Groups rows, then counts, sums or collects",
    role: Role::Summarise,
    icon: "SIGMA",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&GROUP_BY, &COLUMNS],
    summary: |node| match GROUP_BY.lines(node).as_slice() {
        [] => crate::nodes::names_in(&COLUMNS.lines(node)),
        keys => format!("by {}", crate::nodes::names_in(keys)),
    },
    build,
};

pub const GROUP_BY: Setting = Setting::new(
    "group_by",
    "Group by",
    Editor::Lines(Lines::Keys),
    "Columns, or `name = expression`. With none, all rows are one group",
);
const COLUMNS: Setting = Setting::new(
    "columns",
    "Aggregates",
    Editor::Lines(Lines::Aggregates),
    "Lines such as `total = sum(amount)`, or `each(...)` rules",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input) = (context.node, context.inputs[0]);
    if GROUP_BY.lines(node).is_empty() && COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("choose what to group by, or add an aggregate")));
    }
    let keys = context.mapping(&GROUP_BY.line_list(context.node), input)?;
    let (groups, columns) = group(context, input, keys, &COLUMNS)?;
    Ok(context.select(groups, columns).into())
}

/// Gives the groups, and what is to be computed of each: the keys, then the columns of `aggregates`.
pub fn group(
    context: &mut BuildContext,
    input: RelationId,
    keys: Vec<(String, Expr)>,
    aggregates: &Setting,
) -> Result<(RelationId, Vec<(String, Expr)>)> {
    let mut grouping = Grouping { step: Aggregate { keys: vec![], measures: vec![] }, columns: Fields::default() };
    for (name, key) in keys {
        let name = grouping.add_column(&name, &key);
        grouping.step.keys.push((name, key));
    }
    let keys = grouping.columns.clone();
    let lines = context.each_line(&aggregates.line_list(context.node), |context, line| {
        let mut computed = Vec::new();
        for column in context.line(line, input, ExprContext::Group)? {
            match (keys.get(&column.name), column.from_rule) {
                (Some(_), true) => {}
                (Some(_), false) => fail!("\"{}\" is already a key; give this another name", column.name),
                (None, _) => {
                    let (name, value) = converted(column)?;
                    computed.push((name.clone(), grouping.per_group(&name, value)?));
                }
            }
        }
        Ok(computed)
    })?;
    for measure in grouping.step.measures.iter().filter(|measure| measure.reduction == AggregateFunction::Sum) {
        if let Some((flatten, array)) = measure.of.as_ref().and_then(|value| context.plan.repeater_of(value, input)) {
            let note = format!(
                "{} may count a value several times: the node {flatten} repeats it for each element of {array}. Sum it in a branch that starts before any flatten",
                measure.name
            );
            context.stats.note(NoteKind::RepeatedValue, note);
        }
    }
    let groups = context.add(Some(input), Operator::Aggregate(grouping.step), grouping.columns);
    Ok((groups, every_column(&keys).chain(lines.concat()).collect()))
}

struct Grouping {
    step: Aggregate,
    columns: Fields,
}

impl Grouping {
    fn add_column(&mut self, wanted: &str, value: &Expr) -> String {
        let name = self.columns.unused_name(wanted);
        self.columns.set(&name, value.ty.clone());
        name
    }

    /// Rewrites an expression over rows as one over groups, adding the measures that it reads.
    fn per_group(&mut self, name: &str, mut value: Expr) -> Result<Expr> {
        if let Some((key, _)) = self.step.keys.iter().find(|(_, key)| *key == value) {
            return Ok(Expr::column(key, &value.ty));
        }
        match value.kind {
            expr::ExprKind::Aggregate(reduction) => {
                let name = self.add_column(name, &value);
                self.step.measures.push(AggregateExpr {
                    name: name.clone(),
                    reduction,
                    of: value.args.pop(),
                    ty: value.ty.clone(),
                });
                Ok(Expr::column(&name, &value.ty))
            }
            expr::ExprKind::Column(column) => {
                let column = expr::HiddenColumn::display_name(&column);
                fail!(
                    "\"{column}\" differs from row to row. Group by it, or put it in an aggregate such as first({column})"
                )
            }
            _ => {
                value.args = std::mem::take(&mut value.args)
                    .into_iter()
                    .map(|arg| self.per_group(name, arg))
                    .collect::<Result<_>>()?;
                Ok(value)
            }
        }
    }
}
