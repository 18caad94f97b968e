//! Exists: keeps the rows that have a partner in another input, or those that have none.

use crate::diagnostics::Result;
use crate::expr::functions::Func;
use crate::expr::{Expr, HiddenColumn, functions};
use crate::nodes::common::join_keys;
use crate::nodes::common::join_keys::MatchConfig;
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Editor, Kind, NodePlan, Role, Setting};
use crate::plan::{Join, JoinType, MatchMode};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "exists",
    title: "Exists",
    help: "Keeps the rows that have a partner, or have none",
    role: Role::Combine,
    icon: "INTERSECT",
    inputs: 2..=2,
    outputs: crate::nodes::one_output,
    settings: &[&KEEP, &MatchConfig::KEYS.setting, &MatchConfig::CONDITION.setting],
    summary: |node| MatchConfig::of(node).summary(),
    build,
};

const KEEP: Setting = Setting::new(
    "keep",
    "Keep left rows",
    Editor::Choice(&[("matched", "That have a partner"), ("unmatched", "That have no partner")]),
    "Each at most once, with only its own columns",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (left, matched) = (context.inputs[0], HiddenColumn::Scratch("exists").name());
    let how = Join {
        join_type: JoinType::Left,
        partners: MatchMode::Any,
        matched_column: Some(matched.clone()),
        ..Join::default()
    };
    let joined =
        join_keys::by_settings(context, [left, context.inputs[1]], how, &MatchConfig::of(context.node), false)?;
    let wanted = Expr::boolean(KEEP.text(context.node) == Some("matched"));
    let kept =
        context.filter(joined, functions::call(Func::Equals, vec![Expr::column(&matched, &Type::Boolean), wanted])?);
    let rows = context.select(kept, every_column(&context.columns(left)));
    context.plan.amend(rows).columns = context.columns(left);
    Ok(rows.into())
}
