//! Detects the format of a response from its headers, its address and its first bytes.

use super::client::Response;
use crate::formats::{self, Format};

/// Parts of media types, each with the extension that it stands for. The reader checks an `xls` by its content, since
/// servers give that type to anything that Excel will open.
const MEDIA_TYPES: [(&str, &str); 13] = [
    ("ndjson", "jsonl"),
    ("jsonl", "jsonl"),
    ("json", "json"),
    ("csv", "csv"),
    ("tab-separated", "tsv"),
    ("spreadsheetml", "xlsx"),
    ("sheet.binary", "xlsb"),
    ("sheet.macroenabled", "xlsm"),
    ("excel", "xls"),
    ("opendocument.spreadsheet", "ods"),
    ("/xml", "xml"),
    ("+xml", "xml"),
    ("parquet", "parquet"),
];

/// Returns the file extension for the format, or `data` if only the content can identify it.
pub fn extension(response: &Response, start: &[u8]) -> String {
    let known = |name: &str| Format::of_path(name.as_ref()).map(|_| formats::extension(name.as_ref()).0);
    let media_type = media_type(response);
    let stated = MEDIA_TYPES.iter().find(|(part, _)| media_type.contains(part)).map(|(_, it)| it.to_string());
    let attached = response.header("content-disposition").and_then(|header| file_name(&header));
    if attached.as_ref().is_some_and(|name| name.to_lowercase().ends_with(".zip")) {
        return "data".into();
    }
    // Some frameworks name every response `f.txt`, to keep browsers from running it.
    let attached = attached.and_then(|name| known(&name)).filter(|extension| extension != "txt");
    let seen = matches!(start.trim_ascii_start().first(), Some(b'{' | b'[')).then(|| "json".to_owned());
    attached.or(stated).or_else(|| known(response.url.path())).or(seen).unwrap_or_else(|| "data".into())
}

/// Returns the extension for the compression that the magic bytes show, or an empty one.
pub fn compression(start: &[u8]) -> &'static str {
    match start {
        [0x1f, 0x8b, ..] => ".gz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ".zst",
        _ => "",
    }
}

pub fn media_type(response: &Response) -> String {
    response.header("content-type").unwrap_or_default().to_lowercase()
}

/// Returns the character encoding that the content type names.
pub fn encoding(response: &Response) -> Option<&'static encoding_rs::Encoding> {
    let media_type = media_type(response);
    let label = media_type.split_once("charset=")?.1.split(';').next()?;
    encoding_rs::Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes())
}

/// Parses the name from `attachment; filename="a.csv"`. The encoded form `filename*` takes precedence, and its
/// extension needs no decoding.
fn file_name(disposition: &str) -> Option<String> {
    let value_of = |wanted: &str| {
        let start = disposition.to_ascii_lowercase().find(wanted)? + wanted.len();
        let value = disposition[start..].trim_start();
        let name = match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(';').next(),
        };
        name.map(|name| name.trim().to_owned())
    };
    value_of("filename*=").or_else(|| value_of("filename="))
}
