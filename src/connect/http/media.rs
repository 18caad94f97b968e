//! Tells a reply's format from its headers, its address and its first bytes.

use super::request::Response;
use crate::formats::{self, Format};

/// A part of a media type, and the extension that it stands for. An `xls` is told by its content, since servers give
/// its type to anything that Excel will open.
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

/// The extension that tells the format, or `data` where only the content can.
pub fn extension(reply: &Response, start: &[u8]) -> String {
    let known = |name: &str| Format::of_path(name.as_ref()).map(|_| formats::extension(name.as_ref()).0);
    let media_type = media_type(reply);
    let stated = MEDIA_TYPES.iter().find(|(part, _)| media_type.contains(part)).map(|(_, it)| it.to_string());
    let attached = reply.header("content-disposition").and_then(|header| file_name(&header));
    if attached.as_ref().is_some_and(|name| name.to_lowercase().ends_with(".zip")) {
        return "data".into();
    }
    // Some frameworks name every reply `f.txt`, to keep browsers from running it.
    let attached = attached.and_then(|name| known(&name)).filter(|extension| extension != "txt");
    let seen = matches!(start.trim_ascii_start().first(), Some(b'{' | b'[')).then(|| "json".to_owned());
    attached.or(stated).or_else(|| known(reply.url.path())).or(seen).unwrap_or_else(|| "data".into())
}

pub fn compression(start: &[u8]) -> &'static str {
    match start {
        [0x1f, 0x8b, ..] => ".gz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ".zst",
        _ => "",
    }
}

pub fn media_type(reply: &Response) -> String {
    reply.header("content-type").unwrap_or_default().to_lowercase()
}

pub fn encoding(reply: &Response) -> Option<&'static encoding_rs::Encoding> {
    let media_type = media_type(reply);
    let label = media_type.split_once("charset=")?.1.split(';').next()?;
    encoding_rs::Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes())
}

/// From `attachment; filename="a.csv"`. The encoded form `filename*` goes first, and its extension needs no decoding.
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
