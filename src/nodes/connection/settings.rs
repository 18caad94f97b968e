//! The settings of a source or a sink whose path leads to an API, a database or an object store.

use serde_json::Value;

use crate::connect::Location;
use crate::flow::{Node, template};
use crate::nodes::common::paths;
use crate::nodes::{Editor, Setting};

pub const TABLE: Setting =
    Setting::new("table", "Table", Editor::Table, "In a database. In PostgreSQL it may be `schema.table`")
        .when(has_tables);
pub const QUERY: Setting = Setting::new(
    "query",
    "Or a query",
    Editor::DeferredMultiline("select * from orders where day = {$day}"),
    "In the place of a table. It can only read, and each `{$name}` is bound as a value",
)
.when(has_tables);

pub const TOKEN: Setting = Setting::new(
    "token",
    "Bearer token",
    Editor::DeferredText("None"),
    "For an API. Write a secret here, as `{$API_TOKEN}`",
)
.when(is_api);
pub const PAGING: Setting = Setting::new(
    "paging",
    "Pages",
    Editor::Choice(&[("all", "Read them all"), ("none", "Read only one")]),
    "For an API. `all` follows a next address wherever the reply has one, and stops at any other sign of more that no setting follows",
)
.when(is_api);
pub const NEXT: Setting = Setting::new(
    "next",
    "The next page's address is in",
    Editor::DeferredText("Found in the reply"),
    "The path to it in each reply, such as `links.more`, where it is not found unasked",
)
.when(reads_pages)
.advanced();
pub const CURSOR: Setting = Setting::new(
    "cursor",
    "The next cursor is in",
    Editor::DeferredText("Found in the reply"),
    "The path to it in each reply, such as `meta.after`. In an array the last element counts, so `data.id` is the last row's id",
)
.when(reads_pages)
.advanced();
pub const CURSOR_HEADER: Setting = Setting::new(
    "cursor_header",
    "Or in the header",
    Editor::DeferredText("Found in the reply"),
    "The header of each reply that holds the next cursor",
)
.when(reads_pages)
.advanced();
pub const CURSOR_PARAMETER: Setting = Setting::new(
    "cursor_parameter",
    "The cursor is sent as",
    Editor::DeferredText("None"),
    "A parameter of the address, or a field of the `body`. On its own, it sends the cursor that is found in the reply. Beside `cursor` or `cursor_header` it is `cursor` by default",
)
.when(reads_pages)
.advanced();
pub const CURSOR_ADDRESS: Setting = Setting::new(
    "cursor_address",
    "The cursor is sent to",
    Editor::DeferredText("The same address"),
    "For an API that takes the cursor alone at another address of the same origin, such as `/_search/scroll?scroll=5m`. It goes under its own name unless `cursor_parameter` is set",
)
.when(reads_pages)
.advanced();
pub const PAGE_PARAMETER: Setting = Setting::new(
    "page_parameter",
    "The page number is sent as",
    Editor::DeferredText("None"),
    "Such as `page`. It counts from its value in the address, else from the API's first page, until a page has no rows",
)
.when(reads_pages)
.advanced();
pub const OFFSET_PARAMETER: Setting = Setting::new(
    "offset_parameter",
    "The offset is sent as",
    Editor::DeferredText("None"),
    "Such as `offset`. It grows by each page's rows, from its value in the address or else from the API's first row",
)
.when(reads_pages)
.advanced();
pub const EMPTY_PAGES: Setting = Setting::new(
    "empty_pages",
    "Empty pages that end the list",
    Editor::Count("Detect"),
    "For an API that always points to a next page: so many pages in a row without rows are the end",
)
.when(reads_pages)
.advanced();
pub const ALLOW_PARTIAL: Setting = Setting::new(
    "allow_partial",
    "Accept partial results",
    Editor::Flag(false),
    "Goes on, with a note, where an API gives fewer rows than its total, repeats rows, or sends an error beside them",
)
.when(is_api)
.advanced();
pub const ERRORS_AS_DATA: Setting = Setting::new(
    "errors_as_data",
    "Read errors as data",
    Editor::Flag(false),
    "For records that look like an API's error, such as `{\"status\": \"failed\"}`. Only its HTTP status then makes a reply an error",
)
.when(is_api)
.advanced();
pub const METHOD: Setting =
    Setting::new("method", "Method", Editor::Choice(&[("GET", "GET"), ("POST", "POST")]), "For an API")
        .when(is_api)
        .advanced();
pub const BODY: Setting =
    Setting::new("body", "Body", Editor::DeferredMultiline("{\"since\": \"{$day}\"}"), "Of a POST: JSON, or a form")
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
    Editor::DeferredText("The usual one"),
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

/// A path that starts with a parameter and has no extension may turn out to be anything.
fn may_be(node: &Node, test: fn(Location) -> bool) -> bool {
    let path = paths::written(node);
    let location = Location::parse(path);
    if location.has_connector() {
        return test(location);
    }
    template::starts_with_parameter(path) && crate::formats::Format::of_path(path.as_ref()).is_none()
}

pub fn is_remote(node: &Node) -> bool {
    may_be(node, |_| true)
}

pub fn has_tables(node: &Node) -> bool {
    may_be(node, |location| location.is_database())
}

pub fn is_database(node: &Node) -> bool {
    paths::location(node).is_database()
}

fn is_api(node: &Node) -> bool {
    may_be(node, |location| location.is_api())
}

fn reads_pages(node: &Node) -> bool {
    is_api(node) && PAGING.text(node) != Some("none")
}

fn is_store(node: &Node) -> bool {
    may_be(node, |location| location.is_store())
}

/// Each as `Name: value`.
pub fn headers(node: &Node) -> Vec<String> {
    let pairs = node.settings.get(HEADERS.key).and_then(Value::as_object).into_iter().flatten();
    let of_object = pairs.map(|(name, value)| format!("{name}: {}", value.as_str().unwrap_or_default()));
    of_object.chain(HEADERS.lines(node).into_iter().map(str::to_owned)).collect()
}
