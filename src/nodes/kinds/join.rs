//! Join: pairs the rows of two inputs.

use crate::diagnostics::Result;
use crate::nodes::common::join_keys;
use crate::nodes::{BuildContext, Editor, Kind, NodePlan, Role, Setting};
use crate::plan::{Join, JoinType};

pub const KIND: Kind = Kind {
    name: "join",
    title: "Join",
    help: "Pairs the rows of two inputs",
    role: Role::Combine,
    icon: "GIT_MERGE",
    inputs: 2..=2,
    outputs: crate::nodes::one_output,
    settings: &[&TYPE, &join_keys::KEYS, &join_keys::CONDITION],
    summary: join_keys::summary,
    build,
};

const TYPE: Setting = Setting::new(
    "type",
    "Keep",
    Editor::Choice(&[
        ("inner", "Only rows that match (inner)"),
        ("left", "Every left row"),
        ("right", "Every right row"),
        ("full", "Every row of both (full)"),
        ("cross", "Every pairing (cross)"),
    ]),
    "Rows come in the left input's order, and unmatched right rows last. A right column whose name is taken gets `_2`. `cross` needs no keys",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let ty = TYPE.text(context.node).unwrap_or_default();
    let join_type = match ty {
        "left" => JoinType::Left,
        "right" => JoinType::Right,
        "full" => JoinType::Full,
        _ => JoinType::Inner,
    };
    let how = Join { join_type, ..Join::default() };
    Ok(join_keys::by_settings(context, [context.inputs[0], context.inputs[1]], how, ty == "cross")?.into())
}
