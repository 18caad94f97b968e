//! Sort: puts rows in order.

use crate::diagnostics::Result;
use crate::nodes::common::sort_keys;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::Operator;

pub const KIND: Kind = Kind {
    name: "sort",
    title: "Sort",
    help: "Puts rows in order; ties keep theirs",
    role: Role::Summarise,
    icon: "SORT_ASCENDING",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&ORDER, &sort_keys::IGNORE_CASE],
    summary: |node| sort_keys::summary(&ORDER, node),
    build,
};

const ORDER: Setting = Setting::new("order", "Order by", Editor::Lines(Lines::Order(0)), sort_keys::HELP);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let keys = sort_keys::required_keys(context, &ORDER)?;
    Ok(context.pass(context.inputs[0], Operator::Sort(keys)).into())
}
