//! What sources and sinks share: where their files are, and how delimited text is written.

use crate::connect::Location;
use crate::diagnostics::{Result, messages};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::flow::Flow;
use crate::formats::Format;
use crate::interop::adf::arguments::{flag, list, text};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::script::quoted;
use crate::nodes::common::adf_passthrough;
use crate::nodes::connection::secrets;

/// Stands for the flow's folder.
const LOCAL_FILE_SYSTEM: &str = "flowmill";
const PLACES: [&str; 4] = ["folderPath", "fileName", "wildcardPaths", "partitionFileNames"];

/// `None` for a table, a service, or a dataset that was not found.
pub fn format(reading: &Importer) -> Option<Format> {
    Format::named(&text(reading.given("format")?)?.to_lowercase()).filter(|_| reading.given("store").is_none())
}

/// The one item of a list, if there is just one.
pub fn only(value: &str) -> Option<String> {
    list(value).filter(|items| items.len() == 1)?.pop()
}

/// A value that is made of texts and parameters, as a path.
pub fn template(value: &str) -> Option<String> {
    fn of(ast: &Ast) -> Option<String> {
        match &ast.kind {
            AstKind::Text(text) => Some(text.clone()).filter(|text| !text.contains("{$")),
            AstKind::Parameter(name) => Some(format!("{{${name}}}")),
            AstKind::Interpolated(parts) => parts.iter().map(of).collect(),
            AstKind::Call(name, parts) if name == "add" || name == "concat" => parts.iter().map(of).collect(),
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
        let default = parameter.default.as_ref().map(messages::unquoted);
        filled = filled.replace(&format!("{{${name}}}"), default.as_deref().unwrap_or("x"));
    }
    let is_safe = !filled.contains([':', '\\']) && !filled.split('/').any(|step| step.starts_with(['.', '~']));
    (is_safe && !path.is_empty()).then(|| if path.starts_with("{$") { format!("./{path}") } else { path })
}

/// ADF's defaults are not Flowmill's, so each is set. What cannot be read stays unset, for the user to give.
pub fn read_dialect(reading: &mut Importer) {
    let key = if reading.given("firstRowAsHeader").is_some() { "firstRowAsHeader" } else { "columnNamesAsHeader" };
    reading.pin("header", reading.option_or(key, false, flag));
    let [delimiter, quote, escape] = [("columnDelimiter", ","), ("quoteChar", "\""), ("escapeChar", "\\")]
        .map(|(key, default)| reading.option_or(key, default.to_owned(), text));
    // No text holds this sign, so each line is one value.
    reading.set("delimiter", delimiter.map(|it| if it.is_empty() { "\u{1}".into() } else { it }));
    reading.set("escape", escape.filter(|escape| Some(escape) != quote.as_ref()));
    reading.set("quote", quote.map(|it| if it.is_empty() { "none".into() } else { it }).filter(|it| it != "\""));
    reading.set("null_value", reading.option("nullValue", text));
}

/// What holds for any format. One that is not known yet may turn out to be delimited text.
pub fn read_text_form(reading: &mut Importer, format: Option<Format>) {
    reading.option("nullValue", |value| text(value).filter(String::is_empty));
    reading.set("encoding", reading.option("encodingName", text).filter(|name| !name.eq_ignore_ascii_case("utf-8")));
    reading.pin("spreadsheet", matches!(format, None | Some(Format::Delimited)).then_some(false));
}

pub fn write_dialect(writing: &Exporter, delimiter: &str, has_header: bool) -> Vec<String> {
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
pub fn has_format_in_adf(writing: &Exporter) -> bool {
    writing.kept.value("format").is_some() || adf_passthrough::references(writing.node).any(|(key, _)| key == "dataset")
}

/// The folder and the file's name, unless the node had a place in ADF.
pub fn own_place<'a>(writing: &Exporter<'a>) -> Option<(String, &'a str)> {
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

pub fn compression(writing: &Exporter) -> Result<Option<String>> {
    let (_, compression) = crate::formats::extension(writing.text("path").unwrap_or_default().as_ref());
    writing.refuse("path", compression == Some(crate::formats::Compression::Zstd), "read or write .zst")?;
    Ok(compression.map(|_| "compressionType: 'gzip'".into()))
}

/// ADF's name for an encoding. It has none for the encodings that are not listed.
pub fn encoding(writing: &Exporter, label: Option<&str>) -> Result<Option<String>> {
    const KNOWN: &str = "UTF-8 UTF-16 UTF-16BE US-ASCII BIG5 EUC-JP EUC-KR GB18030 SHIFT-JIS ISO-2022-JP ISO-8859-1 \
        ISO-8859-2 ISO-8859-3 ISO-8859-4 ISO-8859-5 ISO-8859-6 ISO-8859-7 ISO-8859-8 ISO-8859-9 ISO-8859-13 ISO-8859-15 \
        WINDOWS-874 WINDOWS-1250 WINDOWS-1251 WINDOWS-1252 WINDOWS-1253 WINDOWS-1254 WINDOWS-1255 WINDOWS-1256 \
        WINDOWS-1257 WINDOWS-1258 CP866";
    let Some(label) = label else { return Ok(None) };
    let standard = crate::formats::encoding_named(label).map_or(label, |encoding| encoding.name());
    // These labels mean Windows-1252 to a reader, but a sink holds them to their own characters.
    let name = match (label.to_uppercase().as_str(), standard) {
        ("ASCII" | "US-ASCII", _) => "US-ASCII".to_owned(),
        ("LATIN1" | "ISO-8859-1", _) => "ISO-8859-1".to_owned(),
        (_, "UTF-16LE") => "UTF-16".to_owned(),
        (_, "GBK") => "GB18030".to_owned(),
        (_, "IBM866") => "CP866".to_owned(),
        (_, standard) => standard.to_uppercase().replace('_', "-"),
    };
    writing.refuse("encoding", !KNOWN.split_whitespace().any(|it| it == name), &format!("use the encoding {label}"))?;
    Ok(Some(format!("encodingName: {}", quoted(&name))))
}

/// Addresses and credentials belong to a linked service there.
pub fn linked(writing: &mut Exporter, what: &str) {
    writing.accept(&["token", "headers", "credentials", "endpoint", "timeout"]);
    let address = secrets::mask_address(writing.text("path").unwrap_or_default());
    writing.remark(format!("give its linked service {what} of {}", address.split('?').next().unwrap_or_default()));
}

/// The bucket or the container. ADF wants one for every file, so local files are given one.
pub fn container(writing: &mut Exporter) -> Result<Option<String>> {
    let address = writing.text("path").unwrap_or_default();
    let name = address.split('/').nth(2).and_then(|host| host.split('@').next()).unwrap_or_default();
    let option = match Location::parse(address) {
        Location::S3(_) => writing.refuse("path", writing.node.kind == "sink", "write to S3").map(|()| "bucketName")?,
        Location::Azure(_) if address.starts_with("abfs") => "fileSystem",
        Location::Azure(_) => "container",
        _ if ["container", "fileSystem"].iter().any(|key| writing.kept.value(key).is_some()) => return Ok(None),
        _ => return Ok(Some(format!("fileSystem: {}", quoted(LOCAL_FILE_SYSTEM)))),
    };
    linked(writing, "the account and the credentials");
    Ok(Some(format!("{option}: {}", path_value(name))))
}
