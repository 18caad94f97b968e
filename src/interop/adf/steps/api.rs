//! Sources that are APIs, and their paging rules.

use serde_json::Value;

use super::places::{self, path_value};
use crate::connect::next_key;
use crate::diagnostics::Result;
use crate::expr::syntax::parser;
use crate::interop::adf::arguments::{list, text};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::script::quoted;
use crate::nodes::BoundScan;
use crate::nodes::connection::{secrets, split_path};
use crate::value::{Type, quote_name, quote_path};

/// ADF gives each reply as the struct `body`, so its fields are what the source declares.
pub fn read(reading: &mut Importer, schema: &mut Vec<String>) {
    let body = schema.iter().filter_map(|line| parser::declaration(line).ok()).find(|(name, _)| name == "body");
    *schema = match body {
        Some((_, Type::Struct(fields))) => {
            fields.iter().map(|(name, ty)| format!("{} as {ty}", quote_name(name))).collect()
        }
        _ => vec![],
    };
    reading.set("nest_in", "body");
    let method = reading.option("httpMethod", |value| text(value).filter(|it| it == "GET" || it == "POST"));
    reading.set("method", method.filter(|method| method == "POST"));
    for (key, value) in reading.option("paginationRules", paging_settings).unwrap_or_default() {
        reading.set(key, value);
    }
}

/// `None` unless the settings say all that the rules do.
fn paging_settings(rules: &str) -> Option<Vec<(&'static str, String)>> {
    let (mut settings, mut ends, mut follows_links) = (vec![], vec![], true);
    for rule in list(rules)? {
        let (key, value) = rule.split_once("->")?;
        let (key, value) = (text(key.trim())?, text(value.trim())?);
        let (place, path) = value.split_once('.').unwrap_or_default();
        match (key.split_once('.').unwrap_or((&key, "")), place) {
            (("supportRFC5988", ""), _) => follows_links = value.parse().ok()?,
            (("AbsoluteUrl", ""), "body") => settings.push(("next", path.to_owned())),
            (("QueryParameters", name), "body") => {
                settings.extend([("cursor", path.to_owned()), ("cursor_parameter", split_path(name).join("."))]);
            }
            (("QueryParameters", name), "header" | "headers") => {
                settings.extend(
                    [("cursor_header", path), ("cursor_parameter", name)]
                        .map(|(key, it)| (key, split_path(it).join("."))),
                );
            }
            (("EndCondition:body", path), _) if value == "Empty" || value == "NonExist" => ends.push(path.to_owned()),
            _ => return None,
        }
    }
    // Paging ends by itself where the next address or the cursor is empty or missing.
    let ends_by_itself = ends.iter().all(|end| settings.first().is_some_and(|(_, path)| path == end));
    let is_one_rule = settings.iter().filter(|(key, _)| *key != "cursor_parameter").count() <= 1;
    if settings.is_empty() && !follows_links {
        settings.push(("paging", "none".into()));
    }
    (ends_by_itself && is_one_rule).then_some(settings)
}

pub fn write(writing: &mut Exporter, scan: Option<&BoundScan>, is_array: bool) -> Result<Vec<String>> {
    writing.refuse("body", writing.text("body").is_some(), "be given this body in a script")?;
    // ADF compares no totals and looks for no error in a body, so it takes such replies anyway.
    writing.accept(&["format", "allow_partial", "errors_as_data"]);
    places::linked(writing, "the host, the headers and the credentials");
    let address = writing.text("path").unwrap_or_default();
    let below_host = address.splitn(4, '/').nth(3).unwrap_or_default();
    let (entity, query) = below_host.split_once('?').unwrap_or((below_host, ""));
    let holds_a_secret = |pair: &&str| {
        !writing.flow.secrets_in(pair).is_empty()
            || !secrets::find_in_address(&format!("https://host/?{pair}")).is_empty()
    };
    writing.refuse("path", holds_a_secret(&entity), "have a secret in the path of an address")?;
    let query = query.split('&').filter(|pair| !pair.is_empty() && !holds_a_secret(pair)).collect::<Vec<_>>().join("&");
    Ok(vec![
        "format: 'rest'".into(),
        format!("entity: {}", path_value([entity, &query].join("?").trim_end_matches('?'))),
        format!("httpMethod: {}", quoted(writing.text("method").unwrap_or_default())),
        format!("timeout: {}", writing.integer("timeout").unwrap_or(60)),
        format!("paginationRules: [{}]", paging_rules(writing, scan)?),
        format!(
            "responseFormat: ['type' -> 'json', 'documentForm' -> '{}']",
            if is_array { "arrayOfDocuments" } else { "singleDocument" }
        ),
    ])
}

fn paging_rules(writing: &Exporter, scan: Option<&BoundScan>) -> Result<String> {
    if writing.text("paging") == Some("none") {
        return Ok("'supportRFC5988' -> 'false'".into());
    }
    for key in ["page_parameter", "offset_parameter"] {
        writing.refuse(key, writing.text(key).is_some(), "be told in a script to count until a page is empty")?;
    }
    writing.refuse("cursor_address", writing.text("cursor_address").is_some(), "send a cursor to another address")?;
    let document = scan.and_then(first_reply).unwrap_or_default();
    let reply = serde_json::from_str(&document).unwrap_or_default();
    let sent_as = writing.text("cursor_parameter");
    let parameter = format!("QueryParameters.{}", quote_name(sent_as.unwrap_or("cursor")));
    let by_body = |key: &str, rule: &str, names: &[String]| {
        let path = plain_path(names, &reply);
        writing.refuse(key, path.is_none(), "page by anything but one plain value, with no array on the way to it")?;
        let value = format!("body.{}", quote_path(&path.unwrap_or_default()));
        // A rule ends the paging only at null, and many APIs give an empty text.
        Ok(format!("{} -> {}, {} -> 'Empty'", quoted(rule), quoted(&value), quoted(&format!("EndCondition:{value}"))))
    };
    match ["next", "cursor", "cursor_header"].map(|key| writing.text(key)) {
        [Some(next), ..] => by_body("next", "AbsoluteUrl", &split_path(next)),
        [_, Some(cursor), _] => by_body("cursor", &parameter, &split_path(cursor)),
        [.., Some(header)] => {
            Ok(format!("{} -> {}", quoted(&parameter), quoted(&format!("header.{}", quote_name(header)))))
        }
        [None, None, None] => {
            writing.refuse("cursor", sent_as.is_some(), "find the cursor by itself. Set cursor or cursor_header")?;
            let records = writing.text("records").map(split_path).unwrap_or_default();
            let Some((path, is_address)) = next_key(&document, &records) else {
                return Ok("'supportRFC5988' -> 'true'".into());
            };
            let what = format!("tell whether {} will hold an address. Set next, cursor or paging", path.join("."));
            writing.refuse("next", !is_address, &what)?;
            by_body("next", "AbsoluteUrl", &path)
        }
    }
}

fn first_reply(scan: &BoundScan) -> Option<String> {
    std::io::read_to_string(scan.source.texts().next()?.ok()?.1).ok()
}

/// The keys that lead to one plain value. A key may hold dots, as `@odata.nextLink` does.
fn plain_path(mut names: &[String], mut value: &Value) -> Option<Vec<String>> {
    let mut keys = vec![];
    while !names.is_empty() && !value.is_array() {
        let found = (1..=names.len()).find(|length| value.get(names[..*length].join(".")).is_some());
        // The last page of an OData list lacks its link, so the data cannot always tell.
        let length = found.unwrap_or(if names[0].trim_start_matches('@') == "odata" { names.len().min(2) } else { 1 });
        let key = names[..length].join(".");
        (value, names) = (&value[&key], &names[length..]);
        keys.push(key);
    }
    (!value.is_array() && !value.is_object()).then_some(keys)
}
