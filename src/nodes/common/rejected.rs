//! The `rejected` port. A reader marks bad records in an extra column, and two filters separate them from the rest.

use crate::diagnostics::{Fix, Result};
use crate::expr::Expr;
use crate::expr::functions::{self, Func};
use crate::formats::OnError;
use crate::formats::io::chunk::Reject;
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Choice, NodePlan, TypedSetting};
use crate::plan::RelationId;
use crate::value::{Fields, Type};

pub const PORT: &str = "rejected";

impl Choice for OnError {
    const VARIANTS: &[Self] = &[Self::Fail, Self::Reject, Self::Null];
    const NAMES: &[&str] = &["fail", "reject", "null"];
}

/// The output ports of a node that treats bad records in this way.
pub fn outputs(on_error: OnError) -> Vec<String> {
    if on_error == OnError::Reject { vec![String::new(), PORT.into()] } else { vec![String::new()] }
}

/// The ways to go on past a value that does not fit its type.
pub fn fixes(on_error: &TypedSetting<OnError>) -> [Fix; 2] {
    [
        on_error.fix("Make such values null", OnError::Null),
        on_error.fix("Set such rows aside and go on", OnError::Reject),
    ]
}

/// Adds the marker column, which is null in good rows, and returns its name.
pub fn add_column(columns: &mut Fields, from_file: bool) -> String {
    let name = columns.unused_name("(rejected)");
    columns.set(&name, Type::Struct(Reject::fields(from_file)));
    name
}

/// Sends the rows whose `marker` column is set to the rejected port. Without a marker there is only the main port.
pub fn split(context: &mut BuildContext, rows: RelationId, marker: Option<&str>) -> Result<NodePlan> {
    let columns = context.columns(rows);
    let Some((marker, ty @ Type::Struct(details))) = marker.and_then(|name| Some((name, columns.get(name)?))) else {
        return Ok(rows.into());
    };
    let is_good = functions::call(Func::IsNull, vec![Expr::column(marker, ty)])?;
    let bad = context.filter(rows, functions::call(Func::Not, vec![is_good.clone()])?);
    let bad = context.select(
        bad,
        details.iter().map(|(name, field)| (name.to_owned(), Expr::column(marker, ty).field(name, field.clone()))),
    );
    let good = context.filter(rows, is_good);
    let good = context.reshape(good, every_column(&columns).filter(|(name, _)| name != marker));
    Ok(NodePlan { outputs: vec![(String::new(), good), (PORT.into(), bad)], ..NodePlan::default() })
}
