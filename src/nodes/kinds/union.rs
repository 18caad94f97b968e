//! Union: the rows of several inputs, one after another.

use indexmap::IndexMap;

use crate::diagnostics::Result;
use crate::diagnostics::stats::NoteKind;
use crate::expr::{Expr, HiddenColumn};
use crate::nodes::context::every_column;
use crate::nodes::{
    BuildContext, Category, Choice, Editor, Kind, KindExample, NodePlan, Setting, choice, config, main_output,
};
use crate::plan::{Operator, RelationId};
use crate::value::{Fields, Type};

pub const KIND: Kind = Kind {
    name: "union",
    title: "Union",
    help: "Stacks the rows of several inputs",
    search_words: &["append", "concatenate", "combine", "stack"],
    category: Category::Combine,
    icon: "STACK",
    inputs: 2..=usize::MAX,
    outputs: main_output,
    settings: UnionConfig::SETTINGS,
    summary: |node| format!("by {}", UnionConfig::of(node).by.choice_name()),
    build: |context| build(context, &UnionConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"qty":3}"#], &[r#"{"id":2,"note":"new"}"#]],
        settings: r#"{"by": "name"}"#,
        followed_by: None,
        outputs: &[&[r#"{"id":1,"qty":3,"note":null}"#, r#"{"id":2,"qty":null,"note":"new"}"#]],
    }),
};

choice! {
    /// How the columns of the inputs are matched.
    pub enum UnionBy {
        Name = ("name", "Name"),
        Position = ("position", "Position"),
    }
}

config! {
    pub struct UnionConfig {
        by: UnionBy => BY = Setting::new(
            "by",
            "Match columns by",
            Editor::Choice(UnionBy::CHOICES),
            "A column that an input lacks is null in its rows, and a column without a common type becomes text. Duplicate rows are kept",
        ),
    }
}

fn build(context: &mut BuildContext, config: &UnionConfig) -> Result<NodePlan> {
    let inputs = context.inputs.clone();
    let mut all = Fields::default();
    let mut sides = Vec::new();
    for input in &inputs {
        sides.push(aligned(&context.columns(*input), config.by, &mut all));
        // Which columns are matched, and their types, depend on all of them.
        context.plan.require_all_columns(*input);
    }
    let mut columns = Vec::new();
    for name in all.names() {
        let values = sides.iter().map(|side| side.get(name).cloned().unwrap_or_else(Expr::null)).collect();
        columns.push((name.to_owned(), to_common_type(context, name, values)));
    }
    let mut marks = Vec::new();
    for mark in HiddenColumn::MARKS {
        let values = inputs.iter().map(|input| context.hidden(*input, mark).unwrap_or_else(Expr::null)).collect();
        let values = to_common_type(context, "", values);
        if values[0].ty != Type::Null {
            marks.push((mark.name(), values));
        }
    }

    let of_side = |columns: &[(String, Vec<Expr>)], side: usize| {
        columns.iter().map(|(name, values)| (name.clone(), values[side].clone())).collect::<Vec<_>>()
    };
    let mut projected: Vec<RelationId> = Vec::new();
    for (side, input) in inputs.iter().enumerate() {
        projected.push(context.project(*input, of_side(&columns, side), of_side(&marks, side)));
    }
    let mut columns = context.columns(projected[0]);
    columns.open = inputs.iter().all(|input| context.columns(*input).open);
    Ok(context.add(projected, Operator::Union, columns).into())
}

/// Maps the names of the union's columns to an input's own columns. Those that match no earlier input's are added to
/// `all`.
fn aligned(own: &Fields, by: UnionBy, all: &mut Fields) -> IndexMap<String, Expr> {
    let earlier = all.clone();
    let names: Vec<&str> = earlier.names().collect();
    let mut side = IndexMap::new();
    for (index, (name, value)) in every_column(own).enumerate() {
        let is_free = |other: &&str| *other == name || own.get(other).is_none() && !side.contains_key(*other);
        let known = match by {
            UnionBy::Position => names.get(index).copied(),
            UnionBy::Name => earlier.find(&name).ok().flatten().map(|(known, _)| known).filter(is_free),
        };
        let name = known.map_or_else(|| all.unused_name(&name), str::to_owned);
        all.set(&name, Type::Null);
        side.insert(name, value);
    }
    side
}

/// Widens the values to their common type. If they have none they become text, and the node gets a note.
pub(super) fn to_common_type(context: &BuildContext, column: &str, values: Vec<Expr>) -> Vec<Expr> {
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
