//! Sort: puts rows in order.

use crate::diagnostics::Result;
use crate::nodes::common::sort_keys;
use crate::nodes::{Built, Context, Editor, Kind, Lines, Role, Setting};
use crate::plan::Step;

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

fn build(context: &mut Context) -> Result<Built> {
    let keys = sort_keys::required_keys(context, &ORDER)?;
    Ok(context.pass(context.inputs[0], Step::Sort(keys)).into())
}
