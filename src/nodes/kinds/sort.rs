//! Sort: puts rows in order.

use crate::diagnostics::Result;
use crate::nodes::common::sort_keys;
use crate::nodes::{BuildContext, Category, Kind, KindExample, LineList, NodePlan, config, main_output};
use crate::plan::Operator;

pub const KIND: Kind = Kind {
    name: "sort",
    title: "Sort",
    help: "Puts rows in order, keeping the order of ties",
    search_words: &["order by", "arrange"],
    category: Category::Summarise,
    icon: "SORT_ASCENDING",
    inputs: 1..=1,
    outputs: main_output,
    settings: SortConfig::SETTINGS,
    summary: |node| sort_keys::summary(&SortConfig::of(node).order),
    build: |context| build(context, &SortConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"city":"Oslo","amount":5}"#, r#"{"city":"Bern","amount":9}"#, r#"{"city":"Oslo","amount":7}"#]],
        settings: r#"{"order": ["city", "desc(amount)"]}"#,
        followed_by: None,
        outputs: &[&[
            r#"{"city":"Bern","amount":9}"#,
            r#"{"city":"Oslo","amount":7}"#,
            r#"{"city":"Oslo","amount":5}"#,
        ]],
    }),
};

config! {
    pub struct SortConfig {
        order: LineList => ORDER = sort_keys::ORDER,
        ignore_case: bool => IGNORE_CASE = sort_keys::IGNORE_CASE,
    }
}

fn build(context: &mut BuildContext, config: &SortConfig) -> Result<NodePlan> {
    let keys = sort_keys::required_keys(context, &config.order, config.ignore_case)?;
    Ok(context.pass(context.inputs[0], Operator::Sort(keys)).into())
}
