//! Lookup: adds to each row the columns of its match in another input.

use crate::diagnostics::Result;
use crate::expr::{self, Expr, HiddenColumn};
use crate::nodes::common::join_keys::MatchConfig;
use crate::nodes::common::{join_keys, sort_keys};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, choice, config,
    main_output,
};
use crate::plan::{Join, JoinType, MatchMode, Operator, SortKey};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "lookup",
    title: "Lookup",
    help: "Adds to each row the columns of its match",
    search_words: &["vlookup", "xlookup", "index match", "enrich"],
    category: Category::Combine,
    icon: "MAGNIFYING_GLASS",
    inputs: 2..=2,
    outputs: main_output,
    settings: LookupConfig::SETTINGS,
    summary: |node| LookupConfig::of(node).matching.summary(),
    build: |context| build(context, &LookupConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"customer":"a"}"#], &[r#"{"code":"a","city":"Oslo"}"#, r#"{"code":"a","city":"Bern"}"#]],
        settings: r#"{"keys": ["customer == code"], "pick": "last"}"#,
        followed_by: None,
        outputs: &[&[r#"{"id":1,"customer":"a","code":"a","city":"Bern"}"#]],
    }),
};

choice! {
    /// Which of several matching rows a lookup takes.
    pub enum Pick {
        First = ("first", "The first"),
        Last = ("last", "The last"),
        All = ("all", "All, as a row each"),
    }
}

config! {
    pub struct LookupConfig {
        matching: MatchConfig,
        pick: Pick => PICK = Setting::new(
            "pick",
            "Of several matches, take",
            Editor::Choice(Pick::CHOICES),
            "Every left row is kept. `isMatch()` later returns whether it had a match",
        ),
        order: LineList => ORDER = Setting::new(
            "order",
            "Matches in order of",
            Editor::Lines(LinePurpose::Order(1)),
            "Sort keys, as for Sort. With none, the right input's own order",
        )
        .advanced(),
    }
}

fn build(context: &mut BuildContext, config: &LookupConfig) -> Result<NodePlan> {
    let mut right = context.inputs[1];
    let mut order = sort_keys::keys(context, &config.order, right)?;
    if config.pick == Pick::Last {
        // The last match is the first in the reversed order, in which ties are reversed too.
        order.push(SortKey::ascending(Expr::new(expr::ExprKind::RowNumber, vec![], Type::Long)));
        for key in &mut order {
            key.descending = !key.descending;
            key.nulls_first = !key.nulls_first;
        }
    }
    if !order.is_empty() {
        right = context.pass(right, Operator::Sort(order));
    }
    let match_mode = if config.pick == Pick::All { MatchMode::All } else { MatchMode::First };
    let how = Join {
        join_type: JoinType::Left,
        match_mode,
        matched_column: Some(HiddenColumn::Match.name()),
        ..Join::default()
    };
    let rows = join_keys::join_on(context, [context.inputs[0], right], how, &config.matching)?;
    config.matching.require()?;
    Ok(rows.into())
}
