//! Union: the rows of several inputs, one after another.

use indexmap::IndexMap;

use crate::diagnostics::Result;
use crate::diagnostics::stats::NoteKind;
use crate::expr::{Expr, HiddenColumn};
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Editor, Kind, NodePlan, Role, Setting};
use crate::plan::Operator;
use crate::value::{Fields, Type};

pub const KIND: Kind = Kind {
    name: "union",
    title: "Union",
    help: "Stacks the rows of several inputs",
    role: Role::Combine,
    icon: "STACK",
    inputs: 2..=usize::MAX,
    outputs: crate::nodes::one_output,
    settings: &[&BY],
    summary: |node| format!("by {}", BY.text(node).unwrap_or_default()),
    build,
};

const BY: Setting = Setting::new(
    "by",
    "Match columns by",
    Editor::Choice(&[("name", "Name"), ("position", "Position")]),
    "A column that an input lacks is null there, and one whose types have nothing in common is text. Duplicate rows stay",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let inputs = context.inputs.clone();
    let mut all = Fields::default();
    let mut sides: Vec<IndexMap<String, Expr>> = Vec::new();
    for input in &inputs {
        let (own, earlier, mut side) = (context.columns(*input), all.clone(), IndexMap::new());
        let names: Vec<&str> = earlier.names().collect();
        for (place, (name, value)) in every_column(&own).enumerate() {
            let is_free = |other: &&str| *other == name || own.get(other).is_none() && !side.contains_key(*other);
            let known = match BY.text(context.node) {
                Some("position") => names.get(place).copied(),
                _ => earlier.find(&name).ok().flatten().map(|(known, _)| known).filter(is_free),
            };
            let name = known.map_or_else(|| all.unused_name(&name), str::to_owned);
            all.set(&name, Type::Null);
            side.insert(name, value);
        }
        // Which columns meet, and as what, depends on all of them.
        context.plan.require_all_columns(*input);
        sides.push(side);
    }
    let mut columns = Vec::new();
    for name in all.names() {
        let values = merged(
            context,
            name,
            sides.iter().map(|side| side.get(name).cloned().unwrap_or_else(Expr::null)).collect(),
        );
        columns.push((name.to_owned(), values));
    }
    let of_each = |mark: HiddenColumn| {
        inputs.iter().map(|input| context.hidden(*input, mark).unwrap_or_else(Expr::null)).collect()
    };
    let marks = HiddenColumn::MARKS.map(|mark| (mark.name(), merged(context, "", of_each(mark))));
    let marks: Vec<_> = marks.into_iter().filter(|(_, values)| values[0].ty != Type::Null).collect();

    let of_side = |columns: &[(String, Vec<Expr>)], side: usize| {
        columns.iter().map(|(name, values)| (name.clone(), values[side].clone())).collect::<Vec<_>>()
    };
    let alike: Vec<_> = inputs
        .iter()
        .enumerate()
        .map(|(side, input)| context.project(*input, of_side(&columns, side), of_side(&marks, side)))
        .collect();
    let mut columns = context.columns(alike[0]);
    columns.open = inputs.iter().all(|input| context.columns(*input).open);
    Ok(context.add(alike, Operator::Union, columns).into())
}

/// The values as one type that holds them all, which is text where no other does.
pub fn merged(context: &BuildContext, column: &str, values: Vec<Expr>) -> Vec<Expr> {
    let ty = values.iter().try_fold(Type::Null, |common, value| common.common(&value.ty)).unwrap_or_else(|| {
        let types: indexmap::IndexSet<String> =
            values.iter().filter(|it| it.ty != Type::Null).map(|it| it.ty.brief()).collect();
        context.stats.note(
            NoteKind::MergedShape,
            format!("{column} gets values of the types {}; it is text", Vec::from_iter(types).join(" and ")),
        );
        Type::String
    });
    values.into_iter().map(|value| value.widened(&ty)).collect()
}
