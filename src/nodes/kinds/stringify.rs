//! Stringify: turns a struct or an array into text.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::Func;
use crate::expr::{Expr, ExprContext, MappedColumn, functions};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "stringify",
    title: "Stringify",
    help: "Turns a struct or an array into text",
    role: Role::Convert,
    icon: "QUOTES",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&FORMAT, &DELIMITER, &COLUMNS],
    summary: |node| crate::nodes::names_in(&COLUMNS.lines(node)),
    build,
};

const FORMAT: Setting = Setting::new(
    "format",
    "Format",
    Editor::Choice(&[("json", "JSON"), ("delimited", "Delimited text")]),
    "Compact JSON with null fields left out, or one delimited line",
);
const DELIMITER: Setting = Setting::new("delimiter", "Delimiter", Editor::Delimiter("Comma"), "What parts the values")
    .when(|node| FORMAT.text(node) == Some("delimited"));
const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Stringified),
    "`name = value`. A column of that name is replaced; a new one goes last",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input) = (context.node, context.inputs[0]);
    if COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("choose a column to turn into text")));
    }
    let delimiter = DELIMITER.delimiter(node)?.unwrap_or_else(|| ",".into());
    let as_text = |column: MappedColumn| {
        let text = match FORMAT.text(node) {
            _ if column.declared.is_some_and(|ty| ty != Type::String) => {
                return Err(Error::invalid("the type after ? can only be string"));
            }
            Some("delimited") => functions::call(Func::ToDelimited, vec![column.value, Expr::text(&delimiter)])?,
            _ => functions::call(Func::ToJson, vec![column.value])?,
        };
        Ok((column.name, text))
    };
    let lines = context.each_line(&COLUMNS.line_list(context.node), |context, line| {
        context.line(line, input, ExprContext::Row)?.into_iter().map(as_text).collect::<Result<Vec<_>>>()
    })?;
    let texts = context.targets(input, lines.concat());
    Ok(context.derive(input, texts).into())
}
