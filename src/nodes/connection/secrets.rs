//! Finds the passwords and tokens that are written out in a node's settings, and moves them into secret parameters.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::settings::{self, BODY, ENDPOINT, HEADERS, TOKEN};
use crate::diagnostics::messages;
use crate::flow::{Edit, Flow, Node, Parameter};

/// Where each is in a text, and what it is called.
type Found = Vec<(Range<usize>, String)>;

fn pattern(regex: &str) -> Regex {
    Regex::new(regex).expect("the pattern is valid")
}

fn is_secret_name(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(token|secret|passw(or)?d|pwd|signature|authorization|cookie|api.?key|access.?key|subscription.?key|functions.?key|^(x.)?(key|sig|auth|appid))$",
        )
    });
    static PAGING: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)page|next|skip|continuation|sync"));
    SECRET.is_match(name) && !PAGING.is_match(name)
}

fn is_written_out(text: &str) -> bool {
    !text.is_empty() && !text.contains("{$")
}

/// By a pattern whose groups are a name and its value.
fn pairs(text: &str, pattern: &Regex) -> Found {
    let all = pattern.captures_iter(text).filter(|pair| is_secret_name(&pair[1]) && is_written_out(&pair[2]));
    all.filter_map(|pair| Some((pair.get(2)?.range(), pair[1].to_owned()))).collect()
}

fn in_form(text: &str) -> Found {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[?&])([\w.-]+)=([^&#]*)"));
    pairs(text, &PAIR)
}

pub fn in_address(address: &str) -> Found {
    // A password is often pasted with its own `@` or `/`, so it reaches to the last `@` before the query.
    static PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*(?:postgres\w*://[^:/?]*:(.*)|\w+://[^:/?]*:([^/?]*))@"));
    if !address.contains("://") {
        return vec![];
    }
    let before_query =
        address.rfind('?').filter(|place| address[*place..].contains('=')).map_or(address, |place| &address[..place]);
    let password = PASSWORD
        .captures(before_query)
        .and_then(|found| found.get(1).or(found.get(2)))
        .filter(|it| is_written_out(it.as_str()));
    let in_query = in_form(address).into_iter().filter(|(span, _)| span.start > before_query.len());
    password.map(|it| (it.range(), "password".to_owned())).into_iter().chain(in_query).collect()
}

fn in_body(body: &str) -> Found {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([\w.-]+)"\s*:\s*"((?:[^"\\]|\\.)*)""#));
    if body.trim_start().starts_with(['{', '[']) { pairs(body, &FIELD) } else { in_form(body) }
}

fn in_headers(lines: &str) -> Found {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*([\w-]+)\s*:[ \t]*(?:(?i:Bearer|Basic|Token) +)?(.*?)\s*$"));
    pairs(lines, &HEADER)
}

/// Each setting that could hold one, as text, with those that it does.
fn in_settings(node: &Node) -> Vec<(&'static str, String, Found)> {
    let stored = |key: &str| node.settings.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let whole: fn(&str) -> Found =
        |token| Vec::from_iter(is_written_out(token).then(|| (0..token.len(), "token".to_owned())));
    let finders = [
        ("path", in_address as fn(&str) -> Found),
        (ENDPOINT.key, in_address),
        (TOKEN.key, whole),
        (BODY.key, in_body),
        (HEADERS.key, in_headers),
    ];
    let look = |(key, find): (&'static str, fn(&str) -> Found)| {
        let text = if key == HEADERS.key { settings::headers(node).join("\n") } else { stored(key) };
        let found = find(&text);
        (key, text, found)
    };
    finders
        .into_iter()
        .filter(|(key, _)| node.settings.contains_key(*key))
        .map(look)
        .filter(|(.., found)| !found.is_empty())
        .collect()
}

pub fn written_in(node: &Node) -> Vec<String> {
    in_settings(node)
        .iter()
        .flat_map(|(_, text, found)| found.iter().map(|(span, _)| text[span.clone()].to_owned()))
        .collect()
}

pub fn masked(address: &str) -> String {
    let mut masked = address.to_owned();
    in_address(address).into_iter().rev().for_each(|(span, _)| masked.replace_range(span, "***"));
    masked
}

/// The edits that take every secret out of a flow, and each one's name and value.
pub fn lifted(flow: &Flow) -> (Vec<Edit>, Vec<(String, String)>) {
    let (mut edits, mut values, mut parameters) = (vec![], vec![], flow.parameters.clone());
    for (name, parameter) in parameters.iter_mut().filter(|(_, parameter)| parameter.is_secret()) {
        parameter.expression = None;
        values.extend(parameter.default.take().map(|value| (name.clone(), messages::unquoted(&value))));
    }
    for node in &flow.nodes {
        for (key, mut text, found) in in_settings(node) {
            for (span, label) in found.into_iter().rev() {
                let wanted = format!("{}_{label}", node.name)
                    .to_uppercase()
                    .replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
                let wanted = if wanted.starts_with(|first: char| first.is_ascii_alphabetic()) {
                    wanted
                } else {
                    format!("SECRET_{wanted}")
                };
                let is_in_use = |name: &str| {
                    parameters.get(name).is_some_and(|it| {
                        !it.is_secret()
                            || values.iter().any(|(own, _)| own == name)
                            || flow.to_text().contains(&format!("{{${name}}}"))
                    })
                };
                let (name, written) = (messages::unused_name(&wanted, is_in_use), &text[span.clone()]);
                // Filling it in escapes it again.
                let value = match key {
                    "token" | "headers" => written.to_owned(),
                    "body" if text.trim_start().starts_with(['{', '[']) => {
                        serde_json::from_str(&format!("\"{written}\"")).unwrap_or(written.to_owned())
                    }
                    _ => percent_encoding::percent_decode_str(written).decode_utf8_lossy().into_owned(),
                };
                text.replace_range(span, &format!("{{${name}}}"));
                parameters.insert(name.clone(), Parameter { ty: Parameter::SECRET.into(), ..Parameter::default() });
                values.push((name, value));
            }
            let value = if key == HEADERS.key { text.lines().collect() } else { text.into() };
            edits.push(Edit::Configure { node: node.name.clone(), setting: key.into(), value });
        }
    }
    edits.extend((parameters != flow.parameters).then_some(Edit::SetParameters(parameters)));
    (edits, values)
}
