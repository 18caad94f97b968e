//! Pivot: a column for each value of a key.

use indexmap::IndexMap;

use super::aggregate::{self, GROUP_BY};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::{self, Func, call};
use crate::expr::{AggregateFunction, Expr, HiddenColumn};
use crate::formats::MAX_COLUMNS;
use crate::nodes::context::{every_column, holds};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Aggregate, AggregateExpr, Counter, Operator, PivotColumns, RelationId, SortKey};
use crate::value::{Fields, Type};

pub const KIND: Kind = Kind {
    name: "pivot",
    title: "Pivot",
    help: "Makes a column of each value of a key",
    role: Role::Reshape,
    icon: "ARROW_BEND_UP_RIGHT",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&KEY, &GROUP_BY, &COLUMNS, &VALUES, &NAMING, &ORDER, &NULL_COLUMN],
    summary: |node| KEY.text(node).map(|key| format!("a column for each {key}")).unwrap_or_default(),
    build,
};

const KEY: Setting =
    Setting::new("key", "A column for each", Editor::Value, "The column or expression whose values become columns");
const COLUMNS: Setting = Setting::new(
    "columns",
    "Aggregates",
    Editor::Lines(Lines::Aggregates),
    "What the new columns hold, such as `total = sum(amount)`. A cell without rows is null",
);
const VALUES: Setting = Setting::new(
    "values",
    "Only these values",
    Editor::Lines(Lines::Texts),
    "As plain text. With none, every value in the whole input gets a column, in sorted order",
)
.advanced();
const NAMING: Setting = Setting::new(
    "naming",
    "Column names",
    Editor::Text("$V, or $V_$N for several"),
    "`$V` is the value and `$N` the aggregate's name. By default `$V`, or `$V_$N` with several aggregates",
)
.advanced();
const ORDER: Setting = Setting::new(
    "column_order",
    "Columns go",
    Editor::Choice(&[("value", "Value by value"), ("aggregate", "Aggregate by aggregate")]),
    "Which columns stand together where there are several aggregates",
)
.advanced();
const NULL_COLUMN: Setting = Setting::new(
    "null_column",
    "Column for a null key",
    Editor::Text("None"),
    "What `$V` is for rows whose key is null. Without it they get no column, and are counted",
)
.advanced();

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, mut rows) = (context.node, context.inputs[0]);
    let mut key = context.expression(&KEY, rows, "choose the column whose values become columns")?;
    if key.ty.is_floating() {
        // Cells are told apart by the key's text. Adding zero makes -0.0 print as 0.0, which it equals.
        key = call(Func::Add, vec![key, Expr::long(0)])?;
    }
    let mut keys = context.mapping(&GROUP_BY.line_list(context.node), rows)?;
    if COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("add an aggregate")));
    }
    let text =
        call(Func::Coalesce, vec![key.clone().widened(&Type::String), Expr::text(&HiddenColumn::NULL_KEY.name())])?;
    // For each key's text, what its column is named after.
    let mut values: IndexMap<String, String> = IndexMap::new();
    let mut is_guess = false;
    for given in VALUES.lines(node) {
        values.insert(as_printed(given, &key.ty)?, given.to_owned());
    }
    if values.is_empty() {
        let found;
        (found, is_guess) = found_values(context, rows, key).map_err(|error| KEY.error(error))?;
        values.extend(found.into_iter().map(|value| (value.clone(), value)));
    }
    values.extend(NULL_COLUMN.text(node).map(|name| (HiddenColumn::NULL_KEY.name(), name.to_owned())));

    let text = context.hide(&mut rows, HiddenColumn::Scratch("pivot"), text);
    let has_column = match VALUES.lines(node).is_empty() {
        true => call(
            Func::Or,
            vec![
                Expr::boolean(NULL_COLUMN.text(node).is_some()),
                call(Func::NotEquals, vec![text.clone(), Expr::text(&HiddenColumn::NULL_KEY.name())])?,
            ],
        )?,
        false => call(
            Func::In,
            vec![call(Func::Array, values.keys().map(|value| Expr::text(value)).collect())?, text.clone()],
        )?,
    };
    rows = context.count(
        rows,
        [(Counter::Rows("had a key without a column".into()), call(Func::Not, vec![holds(has_column)?])?)],
    );

    // First a row for each cell, and then each group's cells as one array.
    let key_count = keys.len();
    keys.push((HiddenColumn::Scratch("key").name(), text));
    let (cells, computed) = aggregate::group(context, rows, keys, &COLUMNS)?;
    let (keys, cell) = computed.split_at(key_count);
    let entry = Expr::structure(
        cell.iter().enumerate().map(|(place, (_, value))| (place.to_string(), value.clone())).collect(),
    );
    let (entries, entry_type) = (HiddenColumn::Scratch("cells").name(), entry.ty.clone());
    let measure = AggregateExpr {
        name: entries.clone(),
        reduction: AggregateFunction::Collect,
        ty: Type::array(entry.ty.clone()),
        of: Some(entry),
    };
    let groups: Fields = keys.iter().map(|(name, key)| (name.clone(), key.ty.clone())).collect();
    rows = context.add(
        [cells],
        Operator::Aggregate(Aggregate { keys: keys.to_vec(), measures: vec![measure] }),
        groups.clone(),
    );
    let slot = |place: usize| HiddenColumn::Scratch(&format!("cell {place}")).name();
    let columns = values.keys().enumerate().map(|(place, value)| (value.clone(), slot(place))).collect();
    rows = context.pass(
        rows,
        Operator::PivotColumns(PivotColumns { entries, columns, is_found: VALUES.lines(node).is_empty(), is_guess }),
    );

    let mut places: Vec<(usize, usize)> =
        (0..values.len()).flat_map(|value| (1..cell.len()).map(move |measure| (value, measure))).collect();
    if places.len() > MAX_COLUMNS {
        fail!("this would make more than {MAX_COLUMNS} columns");
    }
    if ORDER.text(node) == Some("aggregate") {
        places.sort_by_key(|(_, measure)| *measure);
    }
    let naming = NAMING.text(node).unwrap_or(if cell.len() == 2 { "$V" } else { "$V_$N" });
    let made = places.into_iter().map(|(value, measure)| {
        let name = naming
            .split("$V")
            .map(|part| part.replace("$N", &cell[measure].0))
            .collect::<Vec<_>>()
            .join(&values[value]);
        (name, Expr::column(&slot(value), &entry_type).field(&measure.to_string(), cell[measure].1.ty.clone()))
    });
    Ok(context.select(rows, every_column(&groups).chain(made)).into())
}

/// A listed value as a key of this type prints it, so that `1.5` finds the decimal 1.50.
fn as_printed(value: &str, ty: &Type) -> Result<String> {
    if !ty.is_number() {
        return Ok(value.to_owned());
    }
    let number = call(Func::Add, vec![functions::cast_or_null(Expr::text(value), ty, &[])?, Expr::long(0)])?;
    call(Func::Coalesce, vec![number.widened(&Type::String), Expr::text(value)])?.constant_text()
}

/// The key's values as text, in order, and whether they are only those of a sample.
fn found_values(context: &mut BuildContext, input: RelationId, key: Expr) -> Result<(Vec<String>, bool)> {
    if key.ty.is_nested() {
        fail!("a {} cannot name a column. Flatten it first", key.ty.brief());
    }
    let key = if key.ty == Type::Null { key.widened(&Type::String) } else { key };
    let (value, columns) = (Expr::column("key", &key.ty), [("key".to_owned(), key.ty.clone())].into_iter().collect());
    let distinct = context.add(
        [input],
        Operator::Aggregate(Aggregate { keys: vec![("key".into(), key)], measures: vec![] }),
        columns,
    );
    let sorted = context.pass(distinct, Operator::Sort(vec![SortKey::ascending(value.clone())]));
    let texts = context.select(sorted, [("key".into(), value.widened(&Type::String))]);
    let (values, is_whole) = context.schemas.values(context.plan, texts, MAX_COLUMNS + 1)?;
    Ok((values, !is_whole))
}
