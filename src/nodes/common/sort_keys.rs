//! Sort keys, for the nodes that put rows in order.

use crate::diagnostics::{Error, Result};
use crate::expr::ExprContext;
use crate::expr::functions::{self, Func};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::nodes::{BuildContext, Editor, LineList, LinePurpose, Setting};
use crate::plan::{RelationId, SortKey};
use crate::value::Type;

pub const ORDER: Setting = Setting::new(
    "order",
    "Order by",
    Editor::Lines(LinePurpose::Order(0)),
    "`name`, `desc(name)` or `asc(name)`, with any expression. Nulls go last, or first with `asc(name, true)`",
);

pub const IGNORE_CASE: Setting = Setting::new(
    "ignore_case",
    "Ignore case",
    Editor::Flag(false),
    "Otherwise text is sorted by Unicode code point, with capitals first",
);

/// A sort key as it is written, such as `desc(amount, true)`.
pub struct ParsedSortKey {
    pub value: Ast,
    pub descending: bool,
    /// The second argument, if there is one.
    pub nulls_first: Option<Ast>,
}

pub fn parse(line: &str) -> Result<ParsedSortKey> {
    let ast = parser::expression(line)?;
    if let AstKind::Call(name, args) = &ast.kind
        && ["asc", "desc"].contains(&name.to_lowercase().as_str())
    {
        let ([value] | [value, _]) = args.as_slice() else {
            return Err(Error::invalid(format!("{name} is written {name}(value) or {name}(value, true)")));
        };
        let descending = name.eq_ignore_ascii_case("desc");
        return Ok(ParsedSortKey { value: value.clone(), descending, nulls_first: args.get(1).cloned() });
    }
    Ok(ParsedSortKey { value: ast, descending: false, nulls_first: None })
}

/// Checks sort keys against the columns of `rows`.
pub fn keys(context: &mut BuildContext, lines: &LineList, rows: RelationId) -> Result<Vec<SortKey>> {
    context.each_line(lines, |context, line| {
        let key = parse(line)?;
        context.in_scope(rows, ExprContext::Row, |scope| {
            let mut value = scope.check(&key.value)?;
            if value.ty.is_nested() {
                let error = Error::new(format!("a {} has no order", value.ty.brief()));
                return Err(error.with_hint("Sort by a value inside it"));
            }
            if value.ty == Type::Null {
                value = value.widened(&Type::Boolean);
            }
            let nulls_first = key.nulls_first.map_or(Ok(false), |flag| scope.check(&flag)?.constant_flag())?;
            Ok(SortKey { value, descending: key.descending, nulls_first })
        })
    })
}

/// Checks the keys of a node that orders its first input, and so needs at least one.
pub fn required_keys(context: &mut BuildContext, lines: &LineList, ignore_case: bool) -> Result<Vec<SortKey>> {
    lines.require("choose what to order by")?;
    let mut keys = keys(context, lines, context.inputs[0])?;
    for key in &mut keys {
        if ignore_case && key.value.ty == Type::String {
            key.value = functions::call(Func::Lower, vec![key.value.clone()])?;
        }
    }
    Ok(keys)
}

pub fn summary(lines: &LineList) -> String {
    if lines.is_empty() { String::new() } else { format!("by {}", lines.join(", ")) }
}
