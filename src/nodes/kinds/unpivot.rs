//! Unpivot: turns columns into rows.

use super::union;
use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func};
use crate::expr::syntax::parser;
use crate::expr::{Expr, HiddenColumn};
use crate::nodes::context::{every_column, is_present};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, config, main_output,
    names_in,
};
use crate::plan::{Operator, Unnest};

pub const KIND: Kind = Kind {
    name: "unpivot",
    title: "Unpivot",
    help: "Turns columns into rows of name and value",
    search_words: &["melt", "gather", "long", "transpose"],
    category: Category::Reshape,
    icon: "ARROW_BEND_RIGHT_DOWN",
    inputs: 1..=1,
    outputs: main_output,
    settings: UnpivotConfig::SETTINGS,
    summary: |node| names_in(&UnpivotConfig::of(node).keep),
    build: |context| build(context, &UnpivotConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"year":2024,"Bern":9,"Oslo":5}"#]],
        settings: r#"{"keep": ["year"], "name_column": "city"}"#,
        followed_by: None,
        outputs: &[&[r#"{"year":2024,"city":"Bern","value":9}"#, r#"{"year":2024,"city":"Oslo","value":5}"#]],
    }),
};

config! {
    pub struct UnpivotConfig {
        keep: LineList => KEEP = Setting::new(
            "keep",
            "Repeat in every row",
            Editor::Lines(LinePurpose::Keys),
            "The columns that stay columns. Each of the others becomes a row",
        ),
        name_column: String => NAME_COLUMN = Setting::new(
            "name_column",
            "Column for the names",
            Editor::TextOr("name"),
            "The new column that holds each unpivoted column's name",
        ),
        value_column: String => VALUE_COLUMN = Setting::new(
            "value_column",
            "Column for the values",
            Editor::TextOr("value"),
            "The new column that holds the values. It is text if they have no common type",
        ),
        drop_nulls: bool => DROP_NULLS = Setting::new(
            "drop_nulls",
            "Leave out nulls",
            Editor::Flag(false),
            "Makes no row for a null value",
        ),
        columns: LineList => COLUMNS = Setting::new(
            "columns",
            "Turn into rows",
            Editor::Lines(LinePurpose::Mapping),
            "Unpivots only these columns, each under the name that its line gives",
        )
        .advanced(),
        value_type: Option<String> => VALUE_TYPE = Setting::new(
            "value_type",
            "Type of the values",
            Editor::Text("What they have in common"),
            "Such as `long`. A value that does not fit becomes null, and is counted",
        )
        .advanced(),
    }
}

/// Puts the names and the values of each row into two arrays, and unnests them side by side.
fn build(context: &mut BuildContext, config: &UnpivotConfig) -> Result<NodePlan> {
    let mut rows = context.inputs[0];
    let input = context.columns(rows);
    let kept = context.mapping(&config.keep, rows)?;
    let unpivoted = if config.columns.is_empty() {
        every_column(&input).filter(|(_, column)| kept.iter().all(|(_, key)| key != column)).collect()
    } else {
        context.mapping(&config.columns, rows)?
    };
    if unpivoted.is_empty() && !input.open {
        return Err(config.keep.error(Error::new("no column is left to turn into rows")));
    }
    let (names, mut values): (Vec<_>, Vec<_>) = unpivoted.into_iter().unzip();
    if let Some(written) = &config.value_type {
        let cast = parser::ty(written)
            .and_then(|ty| values.into_iter().map(|value| functions::cast_or_null_counted(value, &ty, &[])).collect());
        values = cast.map_err(|error| UnpivotConfig::VALUE_TYPE.error(error))?;
    }
    let names = functions::call(Func::Array, names.iter().map(|name| Expr::text(name)).collect())?;
    let values = functions::call(Func::Array, union::to_common_type(context, &config.value_column, values))?;

    let arrays = [("unpivot:names", names), ("unpivot:values", values)].map(|(label, array)| {
        let column = HiddenColumn::Scratch(label);
        (column.name(), context.hide(&mut rows, column, array).ty.element())
    });
    rows = context.select(rows, kept);
    let paths = arrays.iter().map(|(column, _)| vec![column.clone()]).collect();
    rows = context.pass(rows, Operator::Unnest(Unnest { paths, keeps_empty: false, position: None }));
    let [name, value] = arrays.map(|(column, element)| context.declare(rows, &column, &element));
    if config.drop_nulls {
        rows = context.filter(rows, is_present(value.clone())?);
    }
    let mut output: Vec<_> = every_column(&context.columns(rows)).collect();
    output.extend([(config.name_column.clone(), name), (config.value_column.clone(), value)]);
    Ok(context.select(rows, output).into())
}
