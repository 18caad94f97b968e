//! Derive: adds or replaces columns.

use super::{Built, Context, Editor, Kind, Lines, Role, Setting};
use crate::error::{Error, Result};

pub const KIND: Kind = Kind {
    name: "derive",
    title: "Derive",
    help: "Adds or replaces columns with expressions",
    role: Role::Convert,
    icon: "FUNCTION",
    inputs: 1,
    outputs: super::one_output,
    settings: &[&COLUMNS],
    summary: |node| super::names_in(&COLUMNS.lines(node)),
    build,
};

const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Computed),
    "`name = expression`. Each sees the input, not the lines above it. A column of that name is replaced; a new one goes last",
);

fn build(context: &mut Context) -> Result<Built> {
    let input = context.inputs[0];
    if COLUMNS.lines(context.node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("add a column")));
    }
    let computed = context.mapping(&COLUMNS, input)?;
    Ok(context.derive(input, context.targets(input, computed)).into())
}
