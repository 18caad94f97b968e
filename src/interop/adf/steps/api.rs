//! Sources that are APIs, and their pagination rules.

use serde_json::Value;

use super::source::SourceFacts;
use super::storage::{self, template_value};
use crate::connect::{Uri, next_key};
use crate::diagnostics::Result;
use crate::expr::syntax::parser;
use crate::formats::Format;
use crate::formats::detected::JsonForm;
use crate::interop::adf::arguments::{list, text};
use crate::interop::adf::export::{Exporter, cannot};
use crate::interop::adf::import::Importer;
use crate::nodes::common::paths;
use crate::nodes::connection::settings::{ApiConfig, Method, Pages, PagingConfig};
use crate::nodes::connection::{secrets, split_path};
use crate::nodes::kinds::source::SourceConfig;
use crate::nodes::{BoundScan, Choice, Setting};
use crate::value::{Type, quote_name, quote_path, quote_text};

/// The struct column in which ADF gives each response.
pub const BODY: &str = "body";

/// The declarations of the fields of `body`, which are what the imported source declares.
pub fn body_fields(schema: &[String]) -> Vec<String> {
    match schema.iter().filter_map(|line| parser::declaration(line).ok()).find(|(name, _)| name == BODY) {
        Some((_, Type::Struct(fields))) => {
            fields.iter().map(|(name, ty)| format!("{} as {ty}", quote_name(name))).collect()
        }
        _ => vec![],
    }
}

pub fn import(importer: &mut Importer) {
    importer.set(&SourceConfig::NEST_IN, BODY.to_owned());
    if importer.option("httpMethod", |value| Method::from_choice_name(&text(value)?)) == Some(Method::Post) {
        importer.set(&ApiConfig::METHOD, Method::Post);
    }
    match importer.option("paginationRules", Pagination::parse) {
        None | Some(Pagination::LinkHeader) => {}
        Some(Pagination::FirstPageOnly) => importer.set(&PagingConfig::PAGES, Pages::First),
        Some(Pagination::NextAddress { path }) => importer.set(&PagingConfig::NEXT, path),
        Some(Pagination::BodyCursor { path, parameter }) => {
            importer.set(&PagingConfig::CURSOR, path);
            importer.set(&PagingConfig::CURSOR_PARAMETER, parameter);
        }
        Some(Pagination::HeaderCursor { header, parameter }) => {
            importer.set(&PagingConfig::CURSOR_HEADER, header);
            importer.set(&PagingConfig::CURSOR_PARAMETER, parameter);
        }
    }
}

/// The forms of ADF's `paginationRules` that a source's settings can express.
enum Pagination {
    /// ADF's default, which follows the `Link` header of RFC 5988.
    LinkHeader,
    FirstPageOnly,
    NextAddress {
        path: String,
    },
    BodyCursor {
        path: String,
        parameter: String,
    },
    HeaderCursor {
        header: String,
        parameter: String,
    },
}

impl Pagination {
    /// `None` unless the result says all that the rules do.
    fn parse(rules: &str) -> Option<Self> {
        let unquoted = |name: &str| split_path(name).join(".");
        let mut methods = Vec::new();
        let mut end_paths = Vec::new();
        let mut follows_links = true;
        for rule in list(rules)? {
            let (key, value) = rule.split_once("->")?;
            let key = text(key.trim())?;
            let value = text(value.trim())?;
            let (kind, argument) = key.split_once('.').unwrap_or((&key, ""));
            let (origin, path) = value.split_once('.').unwrap_or_default();
            match (kind, argument, origin) {
                ("supportRFC5988", "", _) => follows_links = value.parse().ok()?,
                ("AbsoluteUrl", "", BODY) => methods.push(Self::NextAddress { path: path.to_owned() }),
                ("QueryParameters", name, BODY) => {
                    methods.push(Self::BodyCursor { path: path.to_owned(), parameter: unquoted(name) });
                }
                ("QueryParameters", name, "header" | "headers") => {
                    methods.push(Self::HeaderCursor { header: unquoted(path), parameter: unquoted(name) });
                }
                ("EndCondition:body", path, _) if value == "Empty" || value == "NonExist" => {
                    end_paths.push(path.to_owned());
                }
                _ => return None,
            }
        }
        if methods.len() > 1 {
            return None;
        }
        let method = methods.pop().unwrap_or(if follows_links { Self::LinkHeader } else { Self::FirstPageOnly });
        // Paging ends by itself where the next address or the cursor is empty or missing.
        end_paths.iter().all(|end| method.pointer() == Some(end)).then_some(method)
    }

    /// Where a response holds the next address or the cursor.
    fn pointer(&self) -> Option<&String> {
        match self {
            Self::LinkHeader | Self::FirstPageOnly => None,
            Self::NextAddress { path } | Self::BodyCursor { path, .. } => Some(path),
            Self::HeaderCursor { header, .. } => Some(header),
        }
    }
}

/// The options of a source on an API.
pub fn export(exporter: &mut Exporter, facts: &SourceFacts) -> Result<Vec<String>> {
    // The token and the headers belong to the linked service. ADF compares no totals and looks for no error in a body,
    // so it accepts such responses anyway.
    let ApiConfig { paging, method, body, token: _, headers: _, allow_partial: _, errors_as_data: _ } =
        &facts.config.api;
    if facts.scan.is_some_and(|scan| scan.source.format != Format::Json) {
        return Err(cannot(&SourceConfig::PATH, "read a reply that is not JSON here"));
    }
    if body.is_some() {
        return Err(cannot(&ApiConfig::BODY, "be given this body in a script"));
    }
    storage::remark_on_linked_service(exporter, "the host, the headers and the credentials");
    let form = if facts.detected.json == JsonForm::Array { "arrayOfDocuments" } else { "singleDocument" };
    Ok(vec![
        "format: 'rest'".into(),
        format!("entity: {}", template_value(&entity(exporter)?)),
        format!("httpMethod: {}", quote_text(method.choice_name())),
        format!("timeout: {}", facts.config.timeout),
        format!("paginationRules: [{}]", pagination_rules(paging, facts)?),
        format!("responseFormat: ['type' -> 'json', 'documentForm' -> '{form}']"),
    ])
}

/// The address below its host, without the query parameters that hold secrets.
fn entity(exporter: &Exporter) -> Result<String> {
    let holds_secret = |text: &str| !exporter.flow.secrets_in(text).is_empty() || secrets::has_literal_in_query(text);
    let (path, query) = Uri::parse(paths::written(exporter.node)).path_and_query();
    if holds_secret(path) {
        return Err(cannot(&SourceConfig::PATH, "have a secret in the path of an address"));
    }
    let pairs: Vec<&str> = query.split('&').filter(|pair| !pair.is_empty() && !holds_secret(pair)).collect();
    Ok(format!("{path}?{}", pairs.join("&")).trim_end_matches('?').to_owned())
}

fn pagination_rules(config: &PagingConfig, facts: &SourceFacts) -> Result<String> {
    // The source refuses `empty_pages` along with its other unexported settings.
    #[rustfmt::skip]
    let PagingConfig {
        pages, next, cursor, cursor_header, cursor_parameter, cursor_address, page_parameter, offset_parameter,
        empty_pages: _,
    } = config;
    if *pages == Pages::First {
        return Ok("'supportRFC5988' -> 'false'".into());
    }
    let count_pages = "be set up in a script to count until a page is empty";
    if page_parameter.is_some() {
        return Err(cannot(&PagingConfig::PAGE_PARAMETER, count_pages));
    }
    if offset_parameter.is_some() {
        return Err(cannot(&PagingConfig::OFFSET_PARAMETER, count_pages));
    }
    if cursor_address.is_some() {
        return Err(cannot(&PagingConfig::CURSOR_ADDRESS, "send a cursor to another address"));
    }
    let document = facts.scan.and_then(first_response).unwrap_or_default();
    let response = serde_json::from_str(&document).unwrap_or_default();
    let cursor_rule = format!("QueryParameters.{}", quote_name(config.cursor_name()));
    if let Some(next) = next {
        return body_rule(&PagingConfig::NEXT, "AbsoluteUrl", &split_path(next), &response);
    }
    if let Some(cursor) = cursor {
        return body_rule(&PagingConfig::CURSOR, &cursor_rule, &split_path(cursor), &response);
    }
    if let Some(header) = cursor_header {
        return Ok(format!(
            "{} -> {}",
            quote_text(&cursor_rule),
            quote_text(&format!("header.{}", quote_name(header)))
        ));
    }
    if cursor_parameter.is_some() {
        return Err(
            cannot(&PagingConfig::CURSOR, "find the cursor by itself").with_hint("Set `cursor` or `cursor_header`")
        );
    }
    let Some((path, is_address)) = next_key(&document, &facts.config.records_path()) else {
        return Ok("'supportRFC5988' -> 'true'".into());
    };
    if !is_address {
        let what = format!("tell whether {} will hold an address", path.join("."));
        return Err(cannot(&PagingConfig::NEXT, &what).with_hint("Set `next`, `cursor` or `paging`"));
    }
    body_rule(&PagingConfig::NEXT, "AbsoluteUrl", &path, &response)
}

/// A rule that takes its value from the response's body, and its end condition.
fn body_rule(setting: &Setting, rule: &str, names: &[String], response: &Value) -> Result<String> {
    let Some(path) = path_to_scalar(names, response) else {
        return Err(cannot(setting, "page by anything but one plain value, with no array on the way to it"));
    };
    let value = format!("{BODY}.{}", quote_path(&path));
    // A rule alone ends the paging only at null, and many APIs give an empty text.
    Ok(format!(
        "{} -> {}, {} -> 'Empty'",
        quote_text(rule),
        quote_text(&value),
        quote_text(&format!("EndCondition:{value}"))
    ))
}

fn first_response(scan: &BoundScan) -> Option<String> {
    let (_, text) = scan.source.texts().next()?.ok()?;
    std::io::read_to_string(text).ok()
}

/// Groups `names` into the keys that lead to one scalar. A key may hold dots, as `@odata.nextLink` does.
fn path_to_scalar(mut names: &[String], mut value: &Value) -> Option<Vec<String>> {
    let mut keys = vec![];
    while !names.is_empty() && !value.is_array() {
        let found = (1..=names.len()).find(|length| value.get(names[..*length].join(".")).is_some());
        // The last page of an OData list lacks its link, so the data cannot always tell.
        let length = found.unwrap_or(if names[0].trim_start_matches('@') == "odata" { names.len().min(2) } else { 1 });
        let key = names[..length].join(".");
        value = &value[&key];
        names = &names[length..];
        keys.push(key);
    }
    (!value.is_array() && !value.is_object()).then_some(keys)
}
