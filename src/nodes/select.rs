//! Select: keeps, renames and reorders columns.

use std::collections::HashSet;

use super::context::every_column;
use super::{Built, Context, Editor, Kind, Lines, Role, Setting};
use crate::error::Result;

pub const KIND: Kind = Kind {
    name: "select",
    title: "Select",
    help: "Keeps, renames and reorders columns",
    role: Role::Reshape,
    icon: "COLUMNS",
    inputs: 1..=1,
    outputs: super::one_output,
    settings: &[&COLUMNS, &SKIP_INPUTS, &SKIP_OUTPUTS],
    summary: |node| super::names_in(&COLUMNS.lines(node)),
    build,
};

const COLUMNS: Setting =
    Setting::new("columns", "Columns", Editor::Lines(Lines::Mapping), "The columns to keep. With none, all are kept");

const SKIP_INPUTS: Setting = Setting::new(
    "skip_duplicate_inputs",
    "Skip repeated columns",
    Editor::Flag(false),
    "Keeps only the first of the columns that had one name before a join, and of the lines that read one column",
)
.advanced();
const SKIP_OUTPUTS: Setting = Setting::new(
    "skip_duplicate_outputs",
    "Skip repeated names",
    Editor::Flag(false),
    "Keeps only the first column of each name, where the later would get `_2`",
)
.advanced();

fn build(context: &mut Context) -> Result<Built> {
    let (node, input) = (context.node, context.inputs[0]);
    let keeps_all = COLUMNS.lines(node).is_empty();
    let mut columns =
        if keeps_all { every_column(&context.columns(input)).collect() } else { context.mapping(&COLUMNS, input)? };
    let (mut read, mut named) = (HashSet::new(), HashSet::new());
    columns.retain(|(name, value)| {
        let mut is_first_read = || {
            value.as_path().is_none_or(|mut path| {
                path[0] = context.plan.name_before_joins(input, &path[0]).to_owned();
                read.insert(path)
            })
        };
        (!SKIP_INPUTS.is_on(node) || is_first_read()) && (!SKIP_OUTPUTS.is_on(node) || named.insert(name.clone()))
    });
    let rows = if keeps_all { context.reshape(input, columns) } else { context.select(input, columns) };
    context.plan.relations[rows].starts_stream = true;
    Ok(rows.into())
}
