//! Sort: puts rows in order.

use super::{Built, Context, Editor, Kind, Lines, Role, Setting, ordering};
use crate::error::Result;
use crate::plan::Step;

pub const KIND: Kind = Kind {
    name: "sort",
    title: "Sort",
    help: "Puts rows in order; ties keep theirs",
    role: Role::Summarise,
    icon: "SORT_ASCENDING",
    inputs: 1..=1,
    outputs: super::one_output,
    settings: &[&ORDER, &ordering::IGNORE_CASE],
    summary: |node| ordering::summary(&ORDER, node),
    build,
};

const ORDER: Setting = Setting::new("order", "Order by", Editor::Lines(Lines::Order(0)), ordering::HELP);

fn build(context: &mut Context) -> Result<Built> {
    let keys = ordering::required_keys(context, &ORDER)?;
    Ok(context.pass(context.inputs[0], Step::Sort(keys)).into())
}
