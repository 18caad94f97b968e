//! Select: keeps, renames and reorders columns.

use super::{Built, Context, Editor, Kind, Lines, Role, Setting};
use crate::error::Result;

pub const KIND: Kind = Kind {
    name: "select",
    title: "Select",
    help: "Keeps, renames and reorders columns",
    role: Role::Reshape,
    icon: "COLUMNS",
    inputs: 1,
    outputs: super::one_output,
    settings: &[&COLUMNS],
    summary: |node| super::names_in(&COLUMNS.lines(node)),
    build,
};

const COLUMNS: Setting =
    Setting::new("columns", "Columns", Editor::Lines(Lines::Mapping), "The columns to keep. With none, all are kept");

fn build(context: &mut Context) -> Result<Built> {
    Ok(context.mapped(&COLUMNS, context.inputs[0])?.into())
}
