//! Rank: each row's place in an order.

use crate::diagnostics::Result;
use crate::expr::RankingFunction;
use crate::nodes::common::sort_keys;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, Window, WindowExpr, WindowFunction};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "rank",
    title: "Rank",
    help: "Adds each row's place in an order",
    role: Role::Convert,
    icon: "RANKING",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&ORDER, &COLUMN, &DENSE, &sort_keys::IGNORE_CASE],
    summary: |node| sort_keys::summary(&ORDER, node),
    build,
};

const ORDER: Setting = Setting::new("order", "Order by", Editor::Lines(Lines::Order(0)), sort_keys::HELP);
const COLUMN: Setting = Setting::new(
    "column",
    "New column",
    Editor::Text("rank"),
    "Its name: `rank` by default. The rows stay in their order",
);
const DENSE: Setting = Setting::new("dense", "No gaps after ties", Editor::Flag(false), "1, 1, 2 and not 1, 1, 3");

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input, order) = (context.node, context.inputs[0], sort_keys::required_keys(context, &ORDER)?);
    let mut columns = context.columns(input);
    let name = columns.unused_name(COLUMN.text(node).unwrap_or("rank"));
    columns.set(&name, Type::Long);
    let what =
        WindowFunction::Partition(if DENSE.is_on(node) { RankingFunction::DenseRank } else { RankingFunction::Rank });
    let window =
        Window { order, columns: vec![WindowExpr { name, what, of: None, ty: Type::Long }], ..Window::default() };
    Ok(context.add([input], Operator::Window(window), columns).into())
}
