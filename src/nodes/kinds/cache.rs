//! Cache: holds its rows in memory, for any expression of the flow to look up.

use super::select;
use crate::diagnostics::Result;
use crate::expr::{Cache, Expr};
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "cache",
    title: "Cache",
    help: "Holds rows for expressions to look up",
    role: Role::Write,
    icon: "DATABASE",
    inputs: 1..=1,
    outputs: |_| vec![],
    settings: &[
        &KEYS,
        &COLUMNS,
        &select::DuplicatesConfig::SKIP_INPUTS.setting,
        &select::DuplicatesConfig::SKIP_OUTPUTS.setting,
    ],
    summary: |node| crate::nodes::names_in(&KEYS.lines(node)),
    build,
};

const KEYS: Setting = Setting::new(
    "keys",
    "Look up by",
    Editor::Lines(Lines::Keys),
    "The keys that `name#lookup(...)` takes, in order. Without any, `name#outputs()` gives all the rows",
);

const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Mapping),
    "The columns to hold, with the keys among them. With none, all are held",
)
.advanced();

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let input = select::mapped(
        context,
        &COLUMNS.line_list(context.node),
        &select::DuplicatesConfig::of(context.node),
        context.inputs[0],
    )?;
    let columns = context.columns(input);
    let keys = context.mapping(&KEYS.line_list(context.node), input)?;
    let cache = Cache {
        number: context.plan.caches.len(),
        keys: keys.iter().map(|(_, key)| key.ty.clone()).collect(),
        row: Type::Struct(columns.clone()),
    };
    let held = context.project(
        input,
        keys.into_iter().chain([("row".into(), Expr::structure(every_column(&columns).collect()))]),
        vec![],
    );
    context.plan.add_cache(&context.id, cache, held);
    Ok(input.into())
}
