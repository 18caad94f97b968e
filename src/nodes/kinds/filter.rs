//! Filter: keeps the rows that meet a condition.

use crate::diagnostics::Result;
use crate::nodes::{BuildContext, Editor, Kind, NodePlan, Role, Setting};

pub const KIND: Kind = Kind {
    name: "filter",
    title: "Filter",
    help: "Keeps the rows that meet a condition",
    role: Role::Summarise,
    icon: "FUNNEL",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&CONDITION],
    summary: |node| CONDITION.text(node).unwrap_or_default().to_owned(),
    build,
};

const CONDITION: Setting =
    Setting::new("condition", "Keep rows where", Editor::Condition, "A row is dropped where this is false or null");

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let input = context.inputs[0];
    let condition = context.expression(&CONDITION, input, "write a condition")?.condition();
    let condition =
        condition.map_err(|error| CONDITION.error(error.in_line(CONDITION.text(context.node).unwrap_or_default())))?;
    Ok(context.filter(input, condition).into())
}
