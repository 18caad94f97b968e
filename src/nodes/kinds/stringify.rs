//! Stringify: turns a struct or an array into text.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func};
use crate::expr::{Expr, ExprContext, MappedColumn};
use crate::nodes::{
    BuildContext, Category, Delimiter, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, choice,
    config, main_output, names_in,
};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "stringify",
    title: "Stringify",
    help: "Turns a struct or an array into text",
    search_words: &["serialize", "to json"],
    category: Category::Convert,
    icon: "QUOTES",
    inputs: 1..=1,
    outputs: main_output,
    settings: StringifyConfig::SETTINGS,
    summary: |node| names_in(&StringifyConfig::of(node).columns),
    build: |context| build(context, &StringifyConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"tags":[1,2]}"#]],
        settings: r#"{"columns": ["tags = tags"]}"#,
        followed_by: None,
        outputs: &[&[r#"{"id":1,"tags":"[1,2]"}"#]],
    }),
};

choice! {
    /// The formats that a value can be written in.
    pub enum StringifyFormat {
        Json = ("json", "JSON"),
        Delimited = ("delimited", "Delimited text"),
    }
}

config! {
    pub struct StringifyConfig {
        format: StringifyFormat => FORMAT = Setting::new(
            "format",
            "Format",
            Editor::Choice(StringifyFormat::CHOICES),
            "Compact JSON with null fields left out, or one delimited line",
        ),
        delimiter: Delimiter => DELIMITER = Setting::new(
            "delimiter",
            "Delimiter",
            Editor::Delimiter("Comma"),
            "The field separator",
        )
        .when(|node| Self::FORMAT.get(node) == StringifyFormat::Delimited),
        columns: LineList => COLUMNS = Setting::new(
            "columns",
            "Columns",
            Editor::Lines(LinePurpose::Stringified),
            "`name = value`. An existing column is replaced, and a new one is added last",
        ),
    }
}

fn build(context: &mut BuildContext, config: &StringifyConfig) -> Result<NodePlan> {
    config.columns.require("choose a column to turn into text")?;
    let input = context.inputs[0];
    let delimiter = config.delimiter.or_comma()?;
    let as_text = |column: MappedColumn| {
        if column.declared.is_some_and(|ty| ty != Type::String) {
            return Err(Error::invalid("the type after ? can only be string"));
        }
        let text = match config.format {
            StringifyFormat::Json => functions::call(Func::ToJson, vec![column.value])?,
            StringifyFormat::Delimited => {
                functions::call(Func::ToDelimited, vec![column.value, Expr::text(&delimiter)])?
            }
        };
        Ok((column.name, text))
    };
    let lines = context.each_line(&config.columns, |context, line| {
        context.line(line, input, ExprContext::Row)?.into_iter().map(as_text).collect::<Result<Vec<_>>>()
    })?;
    let texts = context.targets(input, lines.concat());
    Ok(context.derive(input, texts).into())
}
