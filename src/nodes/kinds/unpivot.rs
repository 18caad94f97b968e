//! Unpivot: turns columns into rows.

use super::union;
use crate::diagnostics::{Error, Result};
use crate::expr::functions::Func;
use crate::expr::syntax::parser;
use crate::expr::{Expr, HiddenColumn, functions};
use crate::nodes::context::{every_column, is_present};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, Unnest};

pub const KIND: Kind = Kind {
    name: "unpivot",
    title: "Unpivot",
    help: "Turns columns into rows of name and value",
    role: Role::Reshape,
    icon: "ARROW_BEND_RIGHT_DOWN",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&KEEP, &NAME_COLUMN, &VALUE_COLUMN, &DROP_NULLS, &COLUMNS, &VALUE_TYPE],
    summary: |node| crate::nodes::names_in(&KEEP.lines(node)),
    build,
};

const KEEP: Setting = Setting::new(
    "keep",
    "Repeat in every row",
    Editor::Lines(Lines::Keys),
    "The columns that stay columns. Each of the others becomes a row",
);
const COLUMNS: Setting = Setting::new(
    "columns",
    "Turn into rows",
    Editor::Lines(Lines::Mapping),
    "Only these, each under the name that its line gives",
)
.advanced();
const NAME_COLUMN: Setting =
    Setting::new("name_column", "Column for the names", Editor::Text("name"), "`name` by default");
const VALUE_COLUMN: Setting = Setting::new(
    "value_column",
    "Column for the values",
    Editor::Text("value"),
    "`value` by default. It is text if the values have no type in common",
);
const VALUE_TYPE: Setting = Setting::new(
    "value_type",
    "Type of the values",
    Editor::Text("What they have in common"),
    "Such as `long`. A value that does not fit becomes null, and is counted",
)
.advanced();
const DROP_NULLS: Setting =
    Setting::new("drop_nulls", "Leave out nulls", Editor::Flag(false), "Makes no row of a null value");

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, mut rows) = (context.node, context.inputs[0]);
    let (input, kept) = (context.columns(rows), context.mapping(&KEEP.line_list(context.node), rows)?);
    let mut turned = context.mapping(&COLUMNS.line_list(context.node), rows)?;
    if COLUMNS.lines(node).is_empty() {
        turned = every_column(&input).filter(|(_, column)| kept.iter().all(|(_, key)| key != column)).collect();
    }
    if turned.is_empty() && !input.open {
        return Err(KEEP.error(Error::new("no column is left to turn into rows")));
    }
    let (name_column, value_column) =
        (NAME_COLUMN.text(node).unwrap_or("name"), VALUE_COLUMN.text(node).unwrap_or("value"));
    let (names, mut values): (Vec<_>, Vec<_>) = turned.into_iter().unzip();
    if let Some(written) = VALUE_TYPE.text(node) {
        let fitted = parser::ty(written)
            .and_then(|ty| values.into_iter().map(|value| functions::cast_or_null_counted(value, &ty, &[])).collect());
        values = fitted.map_err(|error| VALUE_TYPE.error(error))?;
    }
    let names = functions::call(Func::Array, names.iter().map(|name| Expr::text(name)).collect())?;
    let arrays = [
        ("unpivot:names", names),
        ("unpivot:values", functions::call(Func::Array, union::merged(context, value_column, values))?),
    ];

    let arrays = arrays.map(|(label, array)| {
        (HiddenColumn::Scratch(label).name(), context.hide(&mut rows, HiddenColumn::Scratch(label), array).ty.element())
    });
    rows = context.select(rows, kept);
    let paths = arrays.iter().map(|(column, _)| vec![column.clone()]).collect();
    rows = context.pass(rows, Operator::Unnest(Unnest { paths, keeps_empty: false, position: None }));
    let [name, value] = arrays.map(|(column, element)| context.declare(rows, &column, &element));
    if DROP_NULLS.is_on(node) {
        rows = context.filter(rows, is_present(value.clone())?);
    }
    let kept = context.columns(rows);
    Ok(context
        .select(rows, every_column(&kept).chain([(name_column.into(), name), (value_column.into(), value)]))
        .into())
}
