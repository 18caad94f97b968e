//! Lookup: adds to each row the columns of its partner in another input.

use crate::diagnostics::Result;
use crate::expr::{self, Expr, HiddenColumn};
use crate::nodes::common::join_keys::MatchConfig;
use crate::nodes::common::{join_keys, sort_keys};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Join, JoinType, MatchMode, Operator, SortKey};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "lookup",
    title: "Lookup",
    help: "Adds to each row its partner's columns",
    role: Role::Combine,
    icon: "MAGNIFYING_GLASS",
    inputs: 2..=2,
    outputs: crate::nodes::one_output,
    settings: &[&MatchConfig::KEYS.setting, &MatchConfig::CONDITION.setting, &PICK, &ORDER],
    summary: |node| MatchConfig::of(node).summary(),
    build,
};

const PICK: Setting = Setting::new(
    "pick",
    "Of several partners, take",
    Editor::Choice(&[("first", "The first"), ("last", "The last"), ("all", "All, as a row each")]),
    "Every left row stays. `isMatch()` later tells whether it had a partner",
);
const ORDER: Setting = Setting::new(
    "order",
    "Partners in order of",
    Editor::Lines(Lines::Order(1)),
    "Sort keys, as for Sort. With none, the right input's own order",
)
.advanced();

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (pick, mut right) = (PICK.text(context.node), context.inputs[1]);
    let mut order = sort_keys::keys(context, &ORDER, right)?;
    if pick == Some("last") {
        order.push(SortKey::ascending(Expr::new(expr::ExprKind::RowNumber, vec![], Type::Long)));
        order.iter_mut().for_each(|key| (key.descending, key.nulls_first) = (!key.descending, !key.nulls_first));
    }
    if !order.is_empty() {
        right = context.pass(right, Operator::Sort(order));
    }
    let partners = if pick == Some("all") { MatchMode::All } else { MatchMode::First };
    let how = Join {
        join_type: JoinType::Left,
        partners,
        matched_column: Some(HiddenColumn::Match.name()),
        ..Join::default()
    };
    Ok(join_keys::by_settings(context, [context.inputs[0], right], how, &MatchConfig::of(context.node), false)?.into())
}
