//! Alter row: marks each row for insert, update, upsert or delete.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::{AstKind, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::{BuildContext, Editor, Kind, Lines, Menu, NodePlan, Role, Setting};
use crate::plan::Counter;

pub const KIND: Kind = Kind {
    name: "alter_row",
    title: "Alter row",
    help: "Marks rows for insert, update, upsert or delete",
    role: Role::Summarise,
    icon: "TAG",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&RULES],
    summary: |node| RULES.lines(node).join(", "),
    build,
};

const ACTIONS: [&str; 4] = ["insert", "update", "upsert", "delete"];

const MENU: Menu = Menu {
    button: "Rule",
    hint: "deleteIf(qty == 0)",
    place: ExprContext::Row,
    offers: &[
        ("Delete where null", "deleteIf(isNull({column}))"),
        ("Insert where null", "insertIf(isNull({column}))"),
        ("Update where not null", "updateIf(!isNull({column}))"),
        ("Upsert all the rest", "upsertIf(true())"),
    ],
};

const RULES: Setting = Setting::new(
    "rules",
    "Rules",
    Editor::Lines(Lines::Offered(&MENU)),
    "`insertIf(condition)`, `updateIf`, `upsertIf` or `deleteIf`. The first that holds marks the row, else it is an insert. `isDelete()` and its kin read the mark; a file gets every row",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let mut rows = context.inputs[0];
    if RULES.lines(context.node).is_empty() {
        return Err(RULES.error(Error::unfinished("add a rule")));
    }
    let branches =
        context.each_line(&RULES.line_list(context.node), |context, line| match &parser::expression(line)?.kind {
            AstKind::Call(name, args)
                if let (Some(action), [condition]) =
                    (ACTIONS.iter().find(|it| name.eq_ignore_ascii_case(&format!("{it}If"))), &args[..]) =>
            {
                Ok([
                    context.in_scope(rows, ExprContext::Row, |scope| scope.check(condition)?.condition())?,
                    Expr::text(action),
                ])
            }
            _ => {
                Err(Error::invalid("a rule is insertIf, updateIf, upsertIf or deleteIf, with a condition in brackets"))
            }
        })?;
    let action = call(Func::Case, branches.concat().into_iter().chain([Expr::text("insert")]).collect())?;
    let action = context.hide(&mut rows, HiddenColumn::Action, action);
    let counter = |name: &str| {
        Ok((Counter::Rows(format!("to {name}")), call(Func::Equals, vec![action.clone(), Expr::text(name)])?))
    };
    Ok(context.count(rows, ACTIONS.into_iter().map(counter).collect::<Result<Vec<_>>>()?).into())
}
