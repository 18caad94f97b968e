//! Exists: keeps the rows that have a match in another input, or those that have none.

use crate::diagnostics::Result;
use crate::expr::functions::{self, Func};
use crate::expr::{Expr, HiddenColumn};
use crate::nodes::common::join_keys::{self, MatchConfig};
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Category, Editor, Kind, KindExample, NodePlan, Setting, choice, config, main_output};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "exists",
    title: "Exists",
    help: "Keeps the rows that have a match, or have none",
    search_words: &["anti join", "semi join", "except", "intersect", "not in", "unmatched"],
    category: Category::Combine,
    icon: "INTERSECT",
    inputs: 2..=2,
    outputs: main_output,
    settings: ExistsConfig::SETTINGS,
    summary: |node| ExistsConfig::of(node).matching.summary(),
    build: |context| build(context, &ExistsConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[
            &[r#"{"id":1,"customer":"a"}"#, r#"{"id":2,"customer":"b"}"#],
            &[r#"{"code":"a","name":"Ada"}"#, r#"{"code":"c","name":"Cy"}"#],
        ],
        settings: r#"{"keep": "unmatched", "keys": ["customer == code"]}"#,
        followed_by: None,
        outputs: &[&[r#"{"id":2,"customer":"b"}"#]],
    }),
};

choice! {
    /// Which left rows are kept: those of a semi join, or those of an anti join.
    pub enum KeptRows {
        Matched = ("matched", "That have a match"),
        Unmatched = ("unmatched", "That have no match"),
    }
}

config! {
    pub struct ExistsConfig {
        keep: KeptRows => KEEP = Setting::new(
            "keep",
            "Keep left rows",
            Editor::Choice(KeptRows::CHOICES),
            "Each row is kept at most once, with only its own columns",
        ),
        matching: MatchConfig,
    }
}

fn build(context: &mut BuildContext, config: &ExistsConfig) -> Result<NodePlan> {
    let left = context.inputs[0];
    let matched = HiddenColumn::Scratch("exists").name();
    let joined =
        join_keys::join_on(context, [left, context.inputs[1]], join_keys::mark_join(&matched), &config.matching)?;
    config.matching.require()?;
    let wanted = Expr::boolean(config.keep == KeptRows::Matched);
    let kept =
        context.filter(joined, functions::call(Func::Equals, vec![Expr::column(&matched, &Type::Boolean), wanted])?);
    let rows = context.select(kept, every_column(&context.columns(left)));
    context.plan.amend(rows).columns = context.columns(left);
    Ok(rows.into())
}
