//! What sources and sinks share: where their files are, and how delimited text is written.

use crate::adf::arguments::{Arguments, list};
use crate::adf::export::Writing;
use crate::adf::import::Reading;
use crate::adf::script::quoted;
use crate::expr::parser;
use crate::expr::syntax::{Ast, Form};
use crate::flow::Flow;
use crate::formats::Format;
use crate::nodes::kept;
use crate::words;

const PLACES: [&str; 4] = ["folderPath", "fileName", "wildcardPaths", "partitionFileNames"];

/// The step's options, and then its dataset's.
pub fn options(reading: &Reading) -> Arguments {
    Arguments([reading.arguments.0.clone(), reading.dataset.0.clone()].concat())
}

/// `None` for a table, a service, or a dataset that was not found.
pub fn format(options: &Arguments) -> Option<Format> {
    Format::named(&options.text("format")?.to_lowercase()).filter(|_| options.value("store").is_none())
}

/// The one item of a list, if there is just one.
pub fn only(value: &str) -> Option<String> {
    list(value).filter(|items| items.len() == 1)?.pop()
}

/// A value that is made of texts and parameters, as a path.
pub fn template(value: &str) -> Option<String> {
    fn of(ast: &Ast) -> Option<String> {
        match &ast.form {
            Form::Text(text) => Some(text.clone()).filter(|text| !text.contains("{$")),
            Form::Parameter(name) => Some(format!("{{${name}}}")),
            Form::Interpolated(parts) => parts.iter().map(of).collect(),
            Form::Call(name, parts) if name == "add" || name == "concat" => parts.iter().map(of).collect(),
            _ => None,
        }
    }
    of(&parser::expression(value).ok()?)
}

/// The parts as a path, unless it could lead to a hidden file or out of the flow's folder.
pub fn below_the_flow(parts: &[String], flow: &Flow) -> Option<String> {
    let steps = parts.iter().flat_map(|part| part.split('/')).filter(|step| !step.is_empty());
    let path = steps.collect::<Vec<_>>().join("/");
    let mut filled = path.clone();
    for (name, parameter) in flow.parameters.iter().filter(|(name, _)| path.contains(&format!("{{${name}}}"))) {
        parameter.expression.is_none().then_some(())?;
        let default = parameter.default.as_ref().map(words::unquoted);
        filled = filled.replace(&format!("{{${name}}}"), default.as_deref().unwrap_or("x"));
    }
    let is_safe = !filled.contains([':', '\\']) && !filled.split('/').any(|step| step.starts_with(['.', '~']));
    (is_safe && !path.is_empty()).then(|| if path.starts_with("{$") { format!("./{path}") } else { path })
}

/// ADF's defaults are not Flowmill's, so each is set.
pub fn read_dialect(reading: &mut Reading, options: &Arguments) {
    let given = |key: &str, default: &str| options.text(key).unwrap_or_else(|| default.to_owned());
    let has_header = options.is_on("columnNamesAsHeader") || options.is_on("firstRowAsHeader");
    reading.node.settings.insert("header".into(), has_header.into());
    // No text holds this sign, so each line is one value.
    reading.set(
        "delimiter",
        Some(given("columnDelimiter", ",")).filter(|it| !it.is_empty()).unwrap_or_else(|| "\u{1}".into()),
    );
    let (quote, escape) = (given("quoteChar", "\""), given("escapeChar", "\\"));
    reading.set("escape", Some(escape).filter(|escape| *escape != quote));
    reading.set("quote", Some(if quote.is_empty() { "none".into() } else { quote }).filter(|quote| quote != "\""));
    reading.set("null_value", options.text("nullValue"));
}

pub fn write_dialect(writing: &Writing, delimiter: &str, has_header: bool) -> Vec<String> {
    let quote = writing.text("quote").map_or("\"", |quote| if quote == "none" { "" } else { quote });
    let options = [
        format!("columnDelimiter: {}", quoted(delimiter)),
        format!("escapeChar: {}", quoted(writing.text("escape").unwrap_or(quote))),
        format!("quoteChar: {}", quoted(quote)),
        format!("columnNamesAsHeader: {has_header}"),
    ];
    options.into_iter().chain(writing.text("null_value").map(|text| format!("nullValue: {}", quoted(text)))).collect()
}

/// Whether the node goes back with the format that it had in ADF, whatever it is bound to here.
pub fn has_format_in_adf(writing: &Writing) -> bool {
    writing.kept.value("format").is_some() || kept::references(writing.node).any(|(key, _)| key == "dataset")
}

/// The folder and the file's name, unless the node had a place in ADF.
pub fn own_place<'a>(writing: &Writing<'a>) -> Option<(String, &'a str)> {
    let path = writing.text("path").filter(|_| PLACES.iter().all(|key| writing.kept.value(key).is_none()))?;
    let path = if path.contains("://") { path.splitn(4, '/').nth(3)? } else { path };
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let steps = folder.split('/').filter(|step| !["", ".", "..", "~"].contains(step));
    Some((steps.collect::<Vec<_>>().join("/"), name))
}

/// A path as a value, with its parameters.
pub fn path_value(path: &str) -> String {
    let mut parts = vec![];
    let mut rest = path;
    while let Some((before, (name, after))) =
        rest.split_once("{$").and_then(|(before, after)| Some((before, after.split_once('}')?)))
    {
        parts.extend([quoted(before), format!("\"{{${name}}}\"")]);
        rest = after;
    }
    if parts.is_empty() {
        return quoted(path);
    }
    parts.push(quoted(rest));
    parts.retain(|part| part != "''");
    format!("({})", parts.join(" + "))
}

pub fn compression(writing: &Writing) -> crate::error::Result<Option<String>> {
    let (_, compression) = crate::formats::extension(writing.text("path").unwrap_or_default().as_ref());
    writing.refuse("path", compression == Some(crate::formats::Compression::Zstd), "read or write .zst")?;
    Ok(compression.map(|_| "compressionType: 'gzip'".into()))
}
