//! Select: keeps, renames and reorders columns.

use std::collections::HashSet;

use crate::diagnostics::Result;
use crate::expr::ExprContext;
use crate::nodes::context::{converted, every_column};
use crate::nodes::{BuildContext, Editor, Kind, LineList, Lines, NodePlan, Role, Setting, config};
use crate::plan::RelationId;

pub const KIND: Kind = Kind {
    name: "select",
    title: "Select",
    help: "Keeps, renames and reorders columns",
    role: Role::Reshape,
    icon: "COLUMNS",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: SelectConfig::SETTINGS,
    summary: |node| crate::nodes::names_in(&SelectConfig::of(node).columns),
    build: |context| build(context, &SelectConfig::of(context.node)),
};

config! {
    pub struct SelectConfig {
        columns: LineList => COLUMNS =
            Setting::new("columns", "Columns", Editor::Lines(Lines::Mapping), "The columns to keep. With none, all are kept"),
        duplicates: DuplicatesConfig,
    }
}

config! {
    /// Which repeated columns a mapping skips.
    pub struct DuplicatesConfig {
        skip_inputs: bool => SKIP_INPUTS = Setting::new(
            "skip_duplicate_inputs",
            "Skip repeated columns",
            Editor::Flag(false),
            "Keeps only the first of the columns that had the same name before a join, and of the lines that read the same column",
        )
        .advanced(),
        skip_outputs: bool => SKIP_OUTPUTS = Setting::new(
            "skip_duplicate_outputs",
            "Skip repeated names",
            Editor::Flag(false),
            "Keeps only the first column of each name. Otherwise the later one gets `_2`",
        )
        .advanced(),
    }
}

fn build(context: &mut BuildContext, config: &SelectConfig) -> Result<NodePlan> {
    let input = context.inputs[0];
    let mut rows = mapped(context, &config.columns, &config.duplicates, input)?;
    if rows == input {
        rows = context.reshape(input, every_column(&context.columns(input)));
    }
    context.plan.amend(rows).starts_stream = true;
    Ok(rows.into())
}

/// Just the columns that a setting's lines make, or all where it has none, less those that the node's flags skip.
pub fn mapped(
    context: &mut BuildContext,
    lines: &LineList,
    duplicates: &DuplicatesConfig,
    rows: RelationId,
) -> Result<RelationId> {
    let keeps_all = lines.is_empty();
    let DuplicatesConfig { skip_inputs: skips_inputs, skip_outputs: skips_outputs } = *duplicates;
    if keeps_all && !skips_inputs && !skips_outputs {
        return Ok(rows);
    }
    let lines = context.each_line(lines, |context, line| {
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
