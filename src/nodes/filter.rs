//! Filter: keeps the rows that meet a condition.

use super::{Built, Context, Editor, Kind, Role, Setting};
use crate::error::{Error, Result};
use crate::expr::Scope;
use crate::plan::Step;
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "filter",
    title: "Filter",
    help: "Keeps the rows that meet a condition",
    role: Role::Summarise,
    icon: "FUNNEL",
    inputs: 1,
    outputs: super::one_output,
    settings: &[&CONDITION],
    summary: |node| CONDITION.text(node).unwrap_or_default().to_owned(),
    build,
};

const CONDITION: Setting =
    Setting::new("condition", "Keep rows where", Editor::Condition, "A row is dropped where this is false or null");

fn build(context: &mut Context) -> Result<Built> {
    let (input, columns) = (context.inputs[0], context.columns(context.inputs[0]));
    let written =
        CONDITION.text(context.node).ok_or_else(|| CONDITION.error(Error::unfinished("write a condition")))?;
    let condition =
        Scope::new(&columns, context.parameters).expression(written).map_err(|error| CONDITION.error(error))?;
    if !matches!(condition.ty, Type::Boolean | Type::Null) {
        return Err(CONDITION.error(
            Error::new(format!("this must give true or false, not a {}", condition.ty.brief())).in_line(written),
        ));
    }
    Ok(context.add(Some(input), Step::Filter(condition.widened(&Type::Boolean)), columns).into())
}
