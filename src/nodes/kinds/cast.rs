//! Cast: changes the types of columns, and never their values.

use crate::diagnostics::Result;
use crate::expr::functions::{self, Func, call};
use crate::expr::syntax::parser;
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::formats::OnError;
use crate::nodes::common::rejected;
use crate::nodes::context::{every_column, is_present};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, TemplateMenu, config,
};
use crate::plan::Counter;
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "cast",
    title: "Cast",
    help: "Changes the types of columns",
    search_words: &["change type", "convert", "data type", "to number", "to date"],
    category: Category::Convert,
    icon: "SWAP",
    inputs: 1..=1,
    outputs: |node| rejected::outputs(CastConfig::of(node).on_error),
    settings: CastConfig::SETTINGS,
    summary: |node| CastConfig::of(node).columns.join(", "),
    build: |context| build(context, &CastConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"day":"31.12.2024"}"#, r#"{"day":"soon"}"#]],
        settings: r#"{"columns": ["day as date 'dd.MM.yyyy'"], "on_error": "null"}"#,
        followed_by: None,
        outputs: &[&[r#"{"day":"2024-12-31"}"#, r#"{"day":null}"#]],
    }),
};

const MENU: TemplateMenu = TemplateMenu {
    button: "Column",
    hint: "day as date 'dd.MM.yyyy'",
    context: ExprContext::Row,
    templates: &[
        ("To text", "{{name}} as string"),
        ("To an integer", "{{name}} as long"),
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

config! {
    pub struct CastConfig {
        columns: LineList => COLUMNS = Setting::new(
            "columns",
            "Columns",
            Editor::Lines(LinePurpose::Offered(&MENU)),
            "`name as type`, optionally followed by the text's pattern and a locale, or a timestamp's zone: `day as date 'd MMMM yyyy' 'de'`",
        ),
        on_error: OnError => ON_ERROR = Setting::new(
            "on_error",
            "On a value that does not fit",
            Editor::Choice(&[
                ("fail", "Stop the run"),
                ("reject", "Send its row to the rejected port"),
                ("null", "Make it null and mark the row"),
            ]),
            "2.5 does not fit a long, and blank text is null. `isError()` reads the mark",
        ),
    }
}

fn build(context: &mut BuildContext, config: &CastConfig) -> Result<NodePlan> {
    config.columns.require("choose a column and its type")?;
    let mut rows = context.inputs[0];
    let cast = if config.on_error == OnError::Null { functions::cast_or_null_counted } else { functions::cast_or_null };
    let mut results = Vec::new();
    let casts = context.each_line(&config.columns, |context, line| {
        let (name, ty, format) = parser::formatted_declaration(line)?;
        let value = context.in_scope(rows, ExprContext::Row, |scope| scope.path(&[&name]))?;
        let name = value.as_path().map_or(name, |path| path.concat());
        let result = cast(value.clone(), &ty, &format)?;
        let hidden = HiddenColumn::Scratch(&format!("cast:{name}")).name();
        let read = Expr::column(&hidden, &result.ty);
        results.push((hidden, result));
        Ok((misfit(&name, value, &read, &format)?, (name, read)))
    })?;
    context.hide_all(&mut rows, results);
    let (reasons, mut changed): (Vec<_>, Vec<_>) = casts.into_iter().unzip();
    let reason = context.hide(&mut rows, HiddenColumn::Scratch("cast"), call(Func::Coalesce, reasons)?);
    let mut marker = None;
    match config.on_error {
        OnError::Fail => rows = context.stop_on(rows, reason, rejected::fixes(&CastConfig::ON_ERROR)),
        OnError::Null => {
            context.mark_errors(&mut rows, vec![(context.node.name.clone(), reason)]);
        }
        OnError::Reject => {
            let mut columns = context.columns(rows);
            let is_bad = is_present(reason.clone())?;
            let text = call(Func::ToJson, vec![Expr::structure(every_column(&columns).collect())])?;
            let reject = Expr::structure(vec![("text".into(), text), ("reason".into(), reason)]);
            let name = rejected::add_column(&mut columns, false);
            changed.push((name.clone(), call(Func::Iif, vec![is_bad.clone(), reject])?));
            marker = Some(name);
            rows = context.count(rows, [(Counter::Rejects, is_bad)]);
        }
    }
    let rows = context.derive(rows, changed);
    rejected::split(context, rows, marker.as_deref())
}

/// An expression that says why `value` could not be cast to `fitted`. It is null where the cast succeeded.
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
