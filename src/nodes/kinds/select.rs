//! Select: keeps, renames and reorders columns.

use std::collections::HashSet;

use crate::diagnostics::Result;
use crate::expr::{Expr, ExprContext};
use crate::nodes::context::{converted, every_column};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, config, main_output,
    names_in,
};
use crate::plan::RelationId;

pub const KIND: Kind = Kind {
    name: "select",
    title: "Select",
    help: "Keeps, renames and reorders columns",
    search_words: &["rename", "reorder", "remove columns", "drop columns", "choose columns"],
    category: Category::Reshape,
    icon: "COLUMNS",
    inputs: 1..=1,
    outputs: main_output,
    settings: SelectConfig::SETTINGS,
    summary: |node| names_in(&SelectConfig::of(node).columns),
    build: |context| build(context, &SelectConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"qty":3,"note":"new"}"#]],
        settings: r#"{"columns": ["quantity = qty", "id"]}"#,
        followed_by: None,
        outputs: &[&[r#"{"quantity":3,"id":1}"#]],
    }),
};

config! {
    pub struct SelectConfig {
        columns: LineList => COLUMNS =
            Setting::new("columns", "Columns", Editor::Lines(LinePurpose::Mapping), "The columns to keep. With none, all are kept"),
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

/// Projects `rows` to the columns that `lines` give, or to all if there is no line, without the duplicates to skip.
pub fn mapped(
    context: &mut BuildContext,
    lines: &LineList,
    duplicates: &DuplicatesConfig,
    rows: RelationId,
) -> Result<RelationId> {
    let keeps_all = lines.is_empty();
    if keeps_all && !duplicates.skip_inputs && !duplicates.skip_outputs {
        return Ok(rows);
    }
    // Each column comes with whether a rule made it. Keeping all columns counts as a rule.
    let candidates: Vec<(bool, (String, Expr))> = if keeps_all {
        every_column(&context.columns(rows)).map(|column| (true, column)).collect()
    } else {
        let of_lines = context.each_line(lines, |context, line| {
            let mapped = context.line(line, rows, ExprContext::Row)?.into_iter();
            mapped.map(|column| Ok((column.from_rule, converted(column)?))).collect::<Result<Vec<_>>>()
        })?;
        of_lines.concat()
    };
    let mut seen_paths = HashSet::new();
    let mut seen_names = HashSet::new();
    let mut columns = Vec::new();
    for (is_from_rule, (mut name, value)) in candidates {
        let mut path = value.as_path();
        // A rule gives a column the name that it had before a join, so two that had the same name are duplicates.
        if is_from_rule && let Some(path) = &mut path {
            let original = context.plan.name_before_joins(rows, &path[0]).to_owned();
            if name == path[0] {
                name.clone_from(&original);
            }
            path[0] = original;
        }
        if duplicates.skip_inputs && path.is_some_and(|path| !seen_paths.insert(path)) {
            continue;
        }
        if duplicates.skip_outputs && !seen_names.insert(name.clone()) {
            continue;
        }
        columns.push((name, value));
    }
    Ok(if keeps_all { context.reshape(rows, columns) } else { context.select(rows, columns) })
}
