//! The settings of a source or a sink whose path leads to an API, a database or an object store.

use serde_json::Value;

use super::{Editor, Setting, paths};
use crate::connect::Service;
use crate::flow::Node;

pub const TABLE: Setting =
    Setting::new("table", "Table", Editor::Table, "In a database. In PostgreSQL it may be `schema.table`")
        .when(has_tables);
pub const QUERY: Setting = Setting::new(
    "query",
    "Or a query",
    Editor::SentLines("select * from orders where day = {$day}"),
    "In the place of a table. It can only read, and each `{$name}` is bound as a value",
)
.when(has_tables);

pub const TOKEN: Setting =
    Setting::new("token", "Bearer token", Editor::Sent("None"), "For an API. Write a secret here, as `{$API_TOKEN}`")
        .when(is_api);
pub const NEXT: Setting = Setting::new(
    "next",
    "The next page's address is in",
    Editor::Sent("A Link header, if any"),
    "The path to it in each reply, such as `links.next`. A `Link` header is followed unasked",
)
.when(is_api);
pub const CURSOR: Setting = Setting::new(
    "cursor",
    "The next cursor is in",
    Editor::Sent("None"),
    "The path to it in each reply, such as `meta.after`. In an array the last element counts, so `data.id` is the last row's id",
)
.when(is_api)
.advanced();
pub const CURSOR_PARAMETER: Setting = Setting::new(
    "cursor_parameter",
    "The cursor is sent as",
    Editor::Sent("cursor"),
    "A parameter of the address, or a field that the JSON `body` has: `cursor` by default",
)
.when(|node| CURSOR.text(node).is_some())
.advanced();
pub const PAGE_PARAMETER: Setting = Setting::new(
    "page_parameter",
    "The page number is sent as",
    Editor::Sent("None"),
    "Such as `page`. It counts from its value in the address, else from 1, until a page has no rows",
)
.when(is_api)
.advanced();
pub const OFFSET_PARAMETER: Setting = Setting::new(
    "offset_parameter",
    "The offset is sent as",
    Editor::Sent("None"),
    "Such as `offset`. It grows by each page's rows, from its value in the address or else from 0",
)
.when(is_api)
.advanced();
pub const METHOD: Setting =
    Setting::new("method", "Method", Editor::Choice(&[("GET", "GET"), ("POST", "POST")]), "For an API")
        .when(is_api)
        .advanced();
pub const BODY: Setting =
    Setting::new("body", "Body", Editor::SentLines("{\"since\": \"{$day}\"}"), "Of a POST: JSON, or a form")
        .when(|node| METHOD.text(node) == Some("POST"))
        .advanced();
pub const HEADERS: Setting = Setting::new(
    "headers",
    "Headers",
    Editor::Headers,
    "Such as `{\"X-Api-Key\": \"{$API_KEY}\"}`. They go only to the origin of `path`",
)
.when(is_api)
.advanced();

pub const ENDPOINT: Setting = Setting::new(
    "endpoint",
    "Endpoint",
    Editor::Sent("The usual one"),
    "The address of an object store's server, where that is neither the usual one nor in the environment",
)
.when(is_store)
.advanced();
pub const CREDENTIALS: Setting = Setting::new(
    "credentials",
    "Credentials",
    Editor::Choice(&[
        ("environment", "From environment variables"),
        ("instance", "Else from this machine's identity"),
        ("none", "None: it is public"),
    ]),
    "For an object store. Only `instance` asks the machine's metadata service",
)
.when(is_store);
pub const TIMEOUT: Setting = Setting::new(
    "timeout",
    "Seconds to wait",
    Editor::Integer("60"),
    "How long a server may stay silent: 60 by default",
)
.when(is_remote)
.advanced();

/// As far as the path tells without its parameters.
pub fn service(node: &Node) -> Option<Service> {
    Service::of(paths::written(node)).ok().flatten()
}

/// A path that starts with a parameter and has no extension may turn out to be anything.
fn may_be(node: &Node, test: fn(Service) -> bool) -> bool {
    let is_open = || {
        paths::written(node).starts_with("{$")
            && crate::formats::Format::of_path(paths::written(node).as_ref()).is_none()
    };
    service(node).map_or_else(is_open, test)
}

pub fn is_remote(node: &Node) -> bool {
    may_be(node, |_| true)
}

pub fn has_tables(node: &Node) -> bool {
    may_be(node, Service::has_tables)
}

pub fn is_database(node: &Node) -> bool {
    service(node).is_some_and(Service::has_tables)
}

fn is_api(node: &Node) -> bool {
    may_be(node, |service| service == Service::Http)
}

/// Whether it reads replies that hold more than their rows.
pub fn is_paged(node: &Node) -> bool {
    [&NEXT, &CURSOR].iter().any(|setting| setting.text(node).is_some())
}

fn is_store(node: &Node) -> bool {
    may_be(node, |service| matches!(service, Service::S3 | Service::Azure))
}

/// Each as `Name: value`.
pub fn headers(node: &Node) -> Vec<String> {
    let pairs = node.settings.get(HEADERS.key).and_then(Value::as_object).into_iter().flatten();
    let of_object = pairs.map(|(name, value)| format!("{name}: {}", value.as_str().unwrap_or_default()));
    of_object.chain(HEADERS.lines(node).into_iter().map(str::to_owned)).collect()
}
