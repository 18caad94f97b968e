//! Surrogate key: numbers the rows.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{Func, call};
use crate::expr::{self, Expr};
use crate::nodes::{BuildContext, Editor, Kind, NodePlan, Role, Setting};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "surrogate_key",
    title: "Surrogate key",
    help: "Numbers the rows, in order and without gaps",
    role: Role::Convert,
    icon: "LIST_NUMBERS",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&COLUMN, &START, &STEP],
    summary: |node| COLUMN.text(node).unwrap_or("key").to_owned(),
    build,
};

const COLUMN: Setting = Setting::new("column", "New column", Editor::Text("key"), "Its name: `key` by default");
const START: Setting = Setting::new("start", "Start at", Editor::Integer("1"), "The first row's key: 1 by default");
const STEP: Setting = Setting::new("step", "Step", Editor::Integer("1"), "From one key to the next: 1 by default");

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input) = (context.node, context.inputs[0]);
    let [start, step] = [&START, &STEP].map(|setting| setting.integer(node).unwrap_or(1));
    if step == 0 {
        return Err(STEP.error(Error::invalid("a step of 0 would give every row the same key")));
    }
    let rows_before = call(Func::Minus, vec![Expr::new(expr::ExprKind::RowNumber, vec![], Type::Long), Expr::long(1)])?;
    let key = call(Func::Add, vec![Expr::long(start), call(Func::Multiply, vec![rows_before, Expr::long(step)])?])?;
    let name = context.columns(input).unused_name(COLUMN.text(node).unwrap_or("key"));
    Ok(context.derive(input, vec![(name, key)]).into())
}
