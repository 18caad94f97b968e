//! Parse: reads a column of text as JSON, XML or delimited values.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::{Expr, ExprContext, MappedColumn};
use crate::flow::Node;
use crate::formats::ParseOptions;
use crate::formats::infer::{ReadSchema, SchemaResolver, Typing};
use crate::formats::{Format, OnError};
use crate::nodes::common::rejected;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, Parse};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "parse",
    title: "Parse",
    help: "Turns JSON, XML or delimited text into fields",
    role: Role::Convert,
    icon: "BRACKETS_CURLY",
    inputs: 1..=1,
    outputs: |node| rejected::outputs(rejected::on_error(&ON_ERROR, node)),
    settings: &[&FORMAT, &DELIMITER, &HEADER, &COLUMNS, &ON_ERROR],
    summary: |node| crate::nodes::names_in(&COLUMNS.lines(node)),
    build,
};

const FORMAT: Setting = Setting::new(
    "format",
    "Format",
    Editor::Choice(&[("json", "JSON"), ("xml", "XML"), ("delimited", "Delimited text")]),
    "What the text is",
);
const DELIMITER: Setting =
    Setting::new("delimiter", "Delimiter", Editor::Delimiter("Comma"), "The field separator").when(is_delimited);
const HEADER: Setting =
    Setting::new("header", "Has a header", Editor::Flag(false), "Whether the first line of each text names its values")
        .when(is_delimited);
const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Parsed),
    "`name = text ? type`. Without `? type`, the type is that of all the texts. Null or blank text gives null",
);
const ON_ERROR: Setting = Setting::new(
    "on_error",
    "On a bad text",
    Editor::Choice(&[("fail", "Stop the run"), ("reject", "Send it to the rejected port"), ("null", "Make it null")]),
    "What to do with broken syntax, or a value that does not fit its declared type",
);

fn is_delimited(node: &Node) -> bool {
    FORMAT.text(node) == Some("delimited")
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, input) = (context.node, context.inputs[0]);
    if COLUMNS.lines(node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("choose a column to parse")));
    }
    let parser = ParseOptions {
        typing: FORMAT.text(node).and_then(Format::named).map_or(Typing::Json, Format::typing),
        delimiter: DELIMITER.delimiter(node)?.unwrap_or_else(|| ",".into()),
        header: HEADER.is_on(node),
        on_error: rejected::on_error(&ON_ERROR, node),
    };
    let lines = context.each_line(&COLUMNS.line_list(context.node), |context, line| {
        context
            .line(line, input, ExprContext::Row)?
            .into_iter()
            .map(|column| read_as(context, column, &parser))
            .collect::<Result<Vec<_>>>()
    })?;
    let parsed = context.targets(input, lines.concat());

    let mut columns = context.columns(input);
    parsed.iter().for_each(|(name, (_, layout))| columns.set(name, layout.ty()));
    let rejected_column = (parser.on_error == OnError::Reject).then(|| rejected::add_column(&mut columns, false));
    let parsed = parsed.into_iter().map(|(name, (text, layout))| (name, text, layout)).collect();
    let rows = context.add(
        Some(input),
        Operator::Parse(Parse { parser, columns: parsed, rejected_column: rejected_column.clone() }),
        columns,
    );
    rejected::split(context, rows, rejected_column.as_deref())
}

/// A column's name, its text and the layout that it is read into.
fn read_as(
    context: &mut BuildContext,
    column: MappedColumn,
    parser: &ParseOptions,
) -> Result<(String, (Expr, ReadSchema))> {
    // A column of JSON texts in which each happens to be a bare number arrives as numbers.
    if column.value.ty.is_nested() {
        fail!("this is already a {}, not text, so it needs no parsing", column.value.ty.brief());
    }
    let text = column.value.widened(&Type::String);
    let layout = match &column.declared {
        Some(ty) => ReadSchema::declared(ty),
        None => {
            let texts = context.select(context.inputs[0], [(column.name.clone(), text.clone())]);
            let shape = context.schemas.texts(context.plan, texts, parser)?;
            let resolver = SchemaResolver {
                node: &context.node.name,
                typing: parser.typing,
                hints: context.hints,
                stats: &context.stats,
            };
            resolver.value(shape, None, &mut vec![column.name.clone()])?
        }
    };
    Ok((column.name, (text, layout)))
}
