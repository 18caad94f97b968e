//! Sort keys, for the nodes that put rows in order.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::Func;
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{ExprContext, functions};
use crate::flow::Node;
use crate::nodes::{BuildContext, Editor, Setting};
use crate::plan::{RelationId, SortKey};
use crate::value::Type;

pub const HELP: &str =
    "`name`, `desc(name)` or `asc(name)`, with any expression. Nulls go last, or first with `asc(name, true)`";

pub const IGNORE_CASE: Setting = Setting::new(
    "ignore_case",
    "Ignore case",
    Editor::Flag(false),
    "Otherwise text is in the order of Unicode, with capitals first",
);

/// A line's value, whether it descends, and what it says of nulls.
pub fn parse(line: &str) -> Result<(Ast, bool, Option<Ast>)> {
    let ast = parser::expression(line)?;
    match &ast.kind {
        AstKind::Call(name, args) if ["asc", "desc"].contains(&name.to_lowercase().as_str()) => match args.as_slice() {
            [value] | [value, _] => Ok((value.clone(), name.eq_ignore_ascii_case("desc"), args.get(1).cloned())),
            _ => Err(Error::invalid(format!("{name} is written {name}(value) or {name}(value, true)"))),
        },
        _ => Ok((ast, false, None)),
    }
}

pub fn keys(context: &mut BuildContext, setting: &Setting, rows: RelationId) -> Result<Vec<SortKey>> {
    let ignores_case = IGNORE_CASE.is_on(context.node);
    context.each_line(&setting.line_list(context.node), |context, line| {
        let (value, descending, nulls) = parse(line)?;
        context.in_scope(rows, ExprContext::Row, |scope| {
            let value = match scope.check(&value)? {
                text if text.ty == Type::String && ignores_case => functions::call(Func::Lower, vec![text])?,
                nested if nested.ty.is_nested() => {
                    fail!("a {} has no order. Sort by a value inside it", nested.ty.brief())
                }
                never_filled if never_filled.ty == Type::Null => never_filled.widened(&Type::Boolean),
                plain => plain,
            };
            Ok(SortKey {
                value,
                descending,
                nulls_first: nulls.map_or(Ok(false), |flag| scope.check(&flag)?.constant_flag())?,
            })
        })
    })
}

pub fn required_keys(context: &mut BuildContext, setting: &Setting) -> Result<Vec<SortKey>> {
    Some(keys(context, setting, context.inputs[0])?)
        .filter(|keys| !keys.is_empty())
        .ok_or_else(|| setting.error(Error::unfinished("choose what to order by")))
}

pub fn summary(setting: &Setting, node: &Node) -> String {
    setting
        .lines(node)
        .iter()
        .enumerate()
        .map(|(place, line)| format!("{} {line}", if place == 0 { "by" } else { "," }))
        .collect()
}
