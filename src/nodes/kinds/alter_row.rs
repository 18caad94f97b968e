//! Alter row: marks each row for insert, update, upsert or delete.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, TemplateMenu, config,
    main_output,
};
use crate::plan::Counter;

pub const KIND: Kind = Kind {
    name: "alter_row",
    title: "Alter row",
    help: "Marks rows for insert, update, upsert or delete",
    search_words: &["upsert", "change data capture"],
    category: Category::Summarise,
    icon: "TAG",
    inputs: 1..=1,
    outputs: main_output,
    settings: AlterRowConfig::SETTINGS,
    summary: |node| AlterRowConfig::of(node).rules.join(", "),
    build: |context| build(context, &AlterRowConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"qty":3}"#, r#"{"id":2,"qty":0}"#]],
        settings: r#"{"rules": ["deleteIf(qty == 0)"]}"#,
        followed_by: Some(r#"{"kind": "derive", "columns": ["deleted = isDelete()"]}"#),
        outputs: &[&[r#"{"id":1,"qty":3,"deleted":false}"#, r#"{"id":2,"qty":0,"deleted":true}"#]],
    }),
};

const ACTIONS: [&str; 4] = ["insert", "update", "upsert", "delete"];

const MENU: TemplateMenu = TemplateMenu {
    button: "Rule",
    hint: "deleteIf(qty == 0)",
    context: ExprContext::Row,
    templates: &[
        ("Delete where null", "deleteIf(isNull({column}))"),
        ("Insert where null", "insertIf(isNull({column}))"),
        ("Update where not null", "updateIf(!isNull({column}))"),
        ("Upsert all the rest", "upsertIf(true())"),
    ],
};

config! {
    pub struct AlterRowConfig {
        rules: LineList => RULES = Setting::new(
            "rules",
            "Rules",
            Editor::Lines(LinePurpose::Offered(&MENU)),
            "`insertIf(condition)`, `updateIf`, `upsertIf` or `deleteIf`. The first rule that is true marks the row; with none it is an insert. Functions such as `isDelete()` read the mark. A file sink writes every row",
        ),
    }
}

fn build(context: &mut BuildContext, config: &AlterRowConfig) -> Result<NodePlan> {
    config.rules.require("add a rule")?;
    let mut rows = context.inputs[0];
    let branches = context.each_line(&config.rules, |context, line| {
        let (action, condition) = parse_rule(line)?;
        let condition = context.in_scope(rows, ExprContext::Row, |scope| scope.check(&condition)?.condition())?;
        Ok([condition, Expr::text(action)])
    })?;
    let mut branches = branches.concat();
    branches.push(Expr::text("insert"));
    let action = context.hide(&mut rows, HiddenColumn::Action, call(Func::Case, branches)?);

    let mut counters = Vec::new();
    for name in ACTIONS {
        counters
            .push((Counter::Rows(format!("to {name}")), call(Func::Equals, vec![action.clone(), Expr::text(name)])?));
    }
    Ok(context.count(rows, counters).into())
}

/// Parses a rule such as `deleteIf(qty == 0)` into its action and its condition.
fn parse_rule(line: &str) -> Result<(&'static str, Ast)> {
    if let AstKind::Call(name, args) = parser::expression(line)?.kind
        && let Some(action) = ACTIONS.iter().find(|action| name.eq_ignore_ascii_case(&format!("{action}If")))
        && let [condition] = &args[..]
    {
        return Ok((action, condition.clone()));
    }
    Err(Error::invalid("a rule is insertIf, updateIf, upsertIf or deleteIf, with a condition in brackets"))
}
