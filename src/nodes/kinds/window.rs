//! Window: adds columns that are computed from neighbouring rows.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::{self, Expr, ExprContext, HiddenColumn};
use crate::flow::Node;
use crate::nodes::common::sort_keys;
use crate::nodes::{BuildContext, Editor, Kind, Lines, Menu, NodePlan, Role, Setting};
use crate::plan::{Operator, RelationId, SortKey, Window, WindowExpr, WindowFrame, WindowFunction};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "window",
    title: "Window",
    help: "Adds running totals, ranks and values of nearby rows",
    role: Role::Convert,
    icon: "FRAME_CORNERS",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&COLUMNS, &OVER, &ORDER, &FRAME, &FROM, &TO],
    summary: |node| crate::nodes::names_in(&COLUMNS.lines(node)),
    build,
};

const MENU: Menu = Menu {
    button: "Column",
    hint: "total = sum(amount)",
    place: ExprContext::Window,
    offers: &[
        ("Row number", "row = rowNumber()"),
        ("Rank", "rank = rank()"),
        ("Count of rows", "rows = count()"),
        ("Sum", "{sum_{name}} = sum({column})"),
        ("Running total", "{running_{name}} = runningSum({column})"),
        ("Average", "{avg_{name}} = avg({column})"),
        ("Previous value", "{previous_{name}} = lag({column})"),
        ("Next value", "{next_{name}} = lead({column})"),
        ("Fill down", "{{name}} = fillDown({column})"),
    ],
};

const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Offered(&MENU)),
    "`name = expression`, with aggregates and window functions. The rows stay in their order",
);
const OVER: Setting = Setting::new(
    "over",
    "Separately for each",
    Editor::Lines(Lines::Keys),
    "The keys of the partitions. With none, all rows are one",
);
const ORDER: Setting = Setting::new("order", "Order by", Editor::Lines(Lines::Order(0)), sort_keys::HELP);
const FRAME: Setting = Setting::new(
    "frame",
    "Aggregates see",
    Editor::Choice(&[
        ("so_far", "The rows so far, or all without an order"),
        ("rows", "A range of rows"),
        ("values", "A range of values"),
    ]),
    "`so_far` ends with the row's ties, and without an order all rows tie. `values` goes by the first sort key: a number, days of a date or milliseconds of a timestamp",
);
const FROM: Setting = Setting::new(
    "from",
    "From",
    Editor::Integer("The start"),
    "Where the range starts: 0 is the row itself and -2 two before it",
)
.when(has_range);
const TO: Setting =
    Setting::new("to", "To", Editor::Integer("The end"), "Where the range ends, that row included").when(has_range);

fn has_range(node: &Node) -> bool {
    FRAME.text(node) != Some("so_far")
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input) = (context.node, context.inputs[0]);
    if COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("add a column")));
    }
    let partition = context.mapping(&OVER.line_list(context.node), input)?.into_iter().map(|(_, key)| key).collect();
    let mut order = sort_keys::keys(context, &ORDER, input)?;
    let frame = frame(node, &mut order).map_err(|error| FRAME.error(error))?;
    let computed = context
        .each_line(&COLUMNS.line_list(context.node), |context, line| context.values(line, input, ExprContext::Window))?
        .concat();
    let (rows, computed) = over(context, input, Window { partition, order, frame, columns: vec![] }, computed)?;
    Ok(context.derive(rows, context.targets(rows, computed)).into())
}

fn frame(node: &Node, order: &mut [SortKey]) -> Result<WindowFrame> {
    let (from, to) = (FROM.integer(node), TO.integer(node));
    match (FRAME.text(node), order) {
        _ if from.zip(to).is_some_and(|(from, to)| from > to) => {
            Err(Error::invalid("the range ends before it starts. Earlier rows are negative"))
        }
        (Some("rows"), _) => Ok(WindowFrame::Rows(from, to)),
        (Some("values"), [SortKey { value, .. }]) => {
            let measured_as = match &value.ty {
                Type::Timestamp | Type::Decimal(..) => value.ty.clone(),
                Type::Float | Type::Double => Type::Double,
                ty if ty.is_integral() || matches!(ty, Type::Date | Type::Boolean) => Type::Long,
                other => fail!("a range of values needs a number or a date to order by, not a {}", other.brief()),
            };
            *value = value.clone().widened(&measured_as);
            Ok(WindowFrame::Range(from, to))
        }
        (Some("values"), _) => Err(Error::unfinished("choose just one key to order by, for a range of values")),
        _ if from.or(to).is_some() => Err(Error::invalid("from and to count only for a range of rows or of values")),
        _ => Ok(WindowFrame::Default),
    }
}

/// Adds the window that `values` call for, and has them read its columns.
pub fn over(
    context: &mut BuildContext,
    input: RelationId,
    mut window: Window,
    values: Vec<(String, Expr)>,
) -> Result<(RelationId, Vec<(String, Expr)>)> {
    let (mut calls, step) = (Vec::new(), context.unique_number(input));
    let mut read = |call: &Expr, column: &str| {
        let what = match call.kind {
            expr::ExprKind::Aggregate(reduction) => WindowFunction::Frame(reduction),
            expr::ExprKind::Ranking(placing) => WindowFunction::Partition(placing),
            _ => return Ok(None),
        };
        let place = calls.iter().position(|known| known == call).unwrap_or(calls.len());
        if place == calls.len() {
            calls.push(call.clone());
            window.columns.push(WindowExpr {
                name: HiddenColumn::Scratch(&format!("window {step} {place}:{column}")).name(),
                what,
                of: call.args.first().cloned(),
                ty: call.ty.clone(),
            });
        }
        Ok(Some(Expr::column(&window.columns[place].name, &call.ty)))
    };
    let mut rewritten = Vec::new();
    for (name, value) in values {
        let value = value.rewritten(&mut |part| read(part, &name))?;
        rewritten.push((name, value));
    }
    let rows = context.pass(input, Operator::Window(window.clone()));
    window.columns.iter().for_each(|column| _ = context.declare(rows, &column.name, &column.ty));
    Ok((rows, rewritten))
}
