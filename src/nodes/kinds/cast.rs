//! Cast: changes the types of columns, and never their values.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func, call};
use crate::expr::syntax::parser;
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::common::rejected;
use crate::nodes::context::{every_column, is_present};
use crate::nodes::{BuildContext, Editor, Kind, Lines, Menu, NodePlan, Role, Setting};
use crate::plan::Counter;
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "cast",
    title: "Cast",
    help: "Changes the types of columns",
    role: Role::Convert,
    icon: "SWAP",
    inputs: 1..=1,
    outputs: |node| rejected::outputs(rejected::on_error(&ON_ERROR, node)),
    settings: &[&COLUMNS, &ON_ERROR],
    summary: |node| COLUMNS.lines(node).join(", "),
    build,
};

const MENU: Menu = Menu {
    button: "Column",
    hint: "day as date 'dd.MM.yyyy'",
    place: ExprContext::Row,
    offers: &[
        ("To text", "{{name}} as string"),
        ("To a whole number", "{{name}} as long"),
        ("To a double", "{{name}} as double"),
        ("To an amount", "{{name}} as decimal(18,2)"),
        ("To an amount, from 1,234.50", "{{name}} as decimal(18,2) '#,##0.00'"),
        ("To an amount, from 1.234,50", "{{name}} as decimal(18,2) '#,##0.00' 'de'"),
        ("To true or false", "{{name}} as boolean"),
        ("To a date, from 2024-12-31", "{{name}} as date"),
        ("To a date, from 31/12/2024", "{{name}} as date 'd/M/yyyy'"),
        ("To a date, from 12/31/2024", "{{name}} as date 'M/d/yyyy'"),
        ("To a timestamp", "{{name}} as timestamp"),
    ],
};

const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Offered(&MENU)),
    "`name as type`, perhaps with the pattern that its text is in and a locale, or a timestamp's zone: `day as date 'd MMMM yyyy' 'de'`",
);
const ON_ERROR: Setting = Setting::new(
    "on_error",
    "On a value that does not fit",
    Editor::Choice(&[
        ("fail", "Stop the run"),
        ("reject", "Send its row to the rejected port"),
        ("null", "Make it null and mark the row"),
    ]),
    "2.5 does not fit a long, and blank text is null. `isError()` reads the mark",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, mut rows) = (context.node, context.inputs[0]);
    if COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("choose a column and its type")));
    }
    let fit =
        if ON_ERROR.text(node) == Some("null") { functions::cast_or_null_counted } else { functions::cast_or_null };
    let casts = context.each_line(&COLUMNS.line_list(context.node), |context, line| {
        let (name, ty, format) = parser::formatted_declaration(line)?;
        let value = context.in_scope(rows, ExprContext::Row, |scope| scope.path(&[&name]))?;
        let name = value.as_path().map_or(name, |path| path.concat());
        let fitted =
            context.hide(&mut rows, HiddenColumn::Scratch(&format!("cast:{name}")), fit(value.clone(), &ty, &format)?);
        Ok((misfit(&name, value, &fitted, &format)?, (name, fitted)))
    })?;
    let (reasons, mut changed): (Vec<_>, Vec<_>) = casts.into_iter().unzip();
    let reason = context.hide(&mut rows, HiddenColumn::Scratch("cast"), call(Func::Coalesce, reasons)?);
    let mut marker = None;
    match ON_ERROR.text(node) {
        Some("null") => _ = context.mark_errors(&mut rows, vec![(node.name.clone(), reason)]),
        Some("reject") => {
            let (mut columns, is_bad) = (context.columns(rows), is_present(reason.clone())?);
            let text = call(Func::ToJson, vec![Expr::structure(every_column(&columns).collect())])?;
            let reject = Expr::structure(vec![("text".into(), text), ("reason".into(), reason)]);
            changed.push((
                marker.insert(rejected::add_column(&mut columns, false)).clone(),
                call(Func::Iif, vec![is_bad.clone(), reject])?,
            ));
            rows = context.count(rows, [(Counter::Rejects, is_bad)]);
        }
        _ => rows = context.filter(rows, functions::stop(reason)),
    }
    let rows = context.derive(rows, changed);
    rejected::split(context, rows, marker.as_deref())
}

/// Why a value was lost, or null.
pub fn misfit(column: &str, value: Expr, fitted: &Expr, format: &[String]) -> Result<Expr> {
    let wanted = [&[format!("the type {}", fitted.ty)], format].concat().join(" ");
    let text = value.widened(&Type::String);
    let is_filled = call(Func::NotEquals, vec![call(Func::Trim, vec![text.clone()])?, Expr::text("")])?;
    let reason = call(
        Func::Concat,
        vec![Expr::text(&format!("{column}: \"")), text, Expr::text(&format!("\" does not fit {wanted}"))],
    )?;
    call(Func::Iif, vec![call(Func::IsNull, vec![fitted.clone()])?, call(Func::Iif, vec![is_filled, reason])?])
}
