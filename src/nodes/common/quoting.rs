//! The settings for delimited text that is not written by RFC 4180, which sources and sinks share.

use crate::diagnostics::{Error, Result};
use crate::flow::Node;
use crate::nodes::{Editor, Setting};
use crate::value::cells::Quoting;

pub const QUOTE: Setting =
    Setting::new("quote", "Quote", Editor::Text("\""), "The sign around a value: `\"` by default, or `none`")
        .advanced();
pub const ESCAPE: Setting = Setting::new(
    "escape",
    "Escape",
    Editor::Text("A doubled quote"),
    "The sign before a quote inside a value, such as `\\`. By default the quote is doubled",
)
.advanced();
pub const NULL_VALUE: Setting = Setting::new(
    "null_value",
    "Null is written",
    Editor::Text("As nothing"),
    "The text that stands for null, such as `NULL`. An empty value is then empty text",
)
.advanced();

/// `None` for RFC 4180.
pub fn of(node: &Node) -> Result<Option<Quoting>> {
    let sign = |setting: &Setting, usual: Option<u8>| match setting.text(node).map(str::as_bytes) {
        None => Ok(usual),
        Some(b"none") => Ok(None),
        Some([sign]) if !sign.is_ascii_whitespace() => Ok(Some(*sign)),
        _ => Err(setting.error(Error::invalid("this must be one ASCII sign, or none"))),
    };
    let quote = sign(&QUOTE, Some(b'"'))?;
    let escape = sign(&ESCAPE, None)?.filter(|escape| Some(*escape) != quote);
    let quoting =
        Quoting { quote, escape, null: NULL_VALUE.text(node).unwrap_or_default().to_owned(), quotes_all: false };
    Ok(Some(quoting).filter(|quoting| *quoting != Quoting::default()))
}

/// The editor of the setting `spreadsheet`.
pub const FORMULA_GUARD: Editor =
    Editor::OptionalFlag { unset: "Formulas", on: "Any text with = + - @ first", off: "Nothing" };
