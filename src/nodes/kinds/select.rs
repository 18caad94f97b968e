//! Select: keeps, renames and reorders columns.

use std::collections::HashSet;

use crate::diagnostics::Result;
use crate::expr::ExprContext;
use crate::nodes::context::{converted, every_column};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::RelationId;

pub const KIND: Kind = Kind {
    name: "select",
    title: "Select",
    help: "Keeps, renames and reorders columns",
    role: Role::Reshape,
    icon: "COLUMNS",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&COLUMNS, &SKIP_INPUTS, &SKIP_OUTPUTS],
    summary: |node| crate::nodes::names_in(&COLUMNS.lines(node)),
    build,
};

const COLUMNS: Setting =
    Setting::new("columns", "Columns", Editor::Lines(Lines::Mapping), "The columns to keep. With none, all are kept");

pub const SKIP_INPUTS: Setting = Setting::new(
    "skip_duplicate_inputs",
    "Skip repeated columns",
    Editor::Flag(false),
    "Keeps only the first of the columns that had one name before a join, and of the lines that read one column",
)
.advanced();
pub const SKIP_OUTPUTS: Setting = Setting::new(
    "skip_duplicate_outputs",
    "Skip repeated names",
    Editor::Flag(false),
    "Keeps only the first column of each name, where the later would get `_2`",
)
.advanced();

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let input = context.inputs[0];
    let mut rows = mapped(context, &COLUMNS, input)?;
    if rows == input {
        rows = context.reshape(input, every_column(&context.columns(input)));
    }
    context.plan.amend(rows).starts_stream = true;
    Ok(rows.into())
}

/// Just the columns that a setting's lines make, or all where it has none, less those that the node's flags skip.
pub fn mapped(context: &mut BuildContext, setting: &Setting, rows: RelationId) -> Result<RelationId> {
    let (node, keeps_all) = (context.node, setting.lines(context.node).is_empty());
    let (skips_inputs, skips_outputs) = (SKIP_INPUTS.is_on(node), SKIP_OUTPUTS.is_on(node));
    if keeps_all && !skips_inputs && !skips_outputs {
        return Ok(rows);
    }
    let lines = context.each_line(setting, |context, line| {
        let each = context.line(line, rows, ExprContext::Row)?.into_iter();
        each.map(|column| Ok((column.from_rule, converted(column)?))).collect::<Result<Vec<_>>>()
    })?;
    let mut columns =
        if keeps_all { every_column(&context.columns(rows)).map(|it| (true, it)).collect() } else { lines.concat() };
    let (mut read, mut named) = (HashSet::new(), HashSet::new());
    // A rule gives a column the name that it had before a join, so the two that had one name are a repeat.
    columns.retain_mut(|(is_from_rule, (name, value))| {
        let mut path = value.as_path();
        if let Some(path) = path.as_mut().filter(|_| *is_from_rule) {
            let original = context.plan.name_before_joins(rows, &path[0]).to_owned();
            if *name == path[0] {
                name.clone_from(&original);
            }
            path[0] = original;
        }
        (!skips_inputs || path.is_none_or(|path| read.insert(path))) && (!skips_outputs || named.insert(name.clone()))
    });
    let columns = columns.into_iter().map(|(_, column)| column);
    Ok(if keeps_all { context.reshape(rows, columns) } else { context.select(rows, columns) })
}
