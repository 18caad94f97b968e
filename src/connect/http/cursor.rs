//! Reads the cursor or the next address that a setting points to in a page.

use serde_json::Value;

use super::client::join_url;
use super::json::Json;
use super::links;
use super::page::Page;
use super::paging::CursorSource;
use super::request::{PagingParameter, Request};
use super::vocabulary;
use crate::connect::keys;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::value::quote_path;

/// Finds the cursor in the first page. A parameter such as `starting_after` takes it from the last row.
pub fn detect(page: &Page, parameter: &str) -> Option<CursorSource> {
    if let Some(cursor) = &page.hints.cursor {
        return Some(cursor.source.clone());
    }
    // An API may have its own cursors under such a name, and send none if one page holds every row.
    if page.hints.is_only_page(page.rows().len()) {
        return None;
    }
    in_last_row(page, vocabulary::row_key_for_cursor(parameter, page.hints.more.is_some())?)
}

/// Returns the source for a cursor that is the value of `key` in the last row, if that row has the key.
pub fn in_last_row(page: &Page, key: &str) -> Option<CursorSource> {
    let path = [page.list.clone()?, vec![key.to_owned()]].concat();
    page.json()?.find(&path).ok().map(|_| CursorSource::Body(path))
}

/// Returns the page's cursor, or `None` on the last page.
pub fn read(page: &Page, source: &CursorSource, is_first: bool) -> Result<Option<Value>> {
    let path = match source {
        CursorSource::Header(name) => {
            return Ok(page
                .response
                .header(name)
                .filter(|value| !value.is_empty() && value != "null")
                .map(Value::from));
        }
        CursorSource::Body(path) => path,
    };
    let Some(json) = value_at(page, path, is_first)? else { return Ok(None) };
    match serde_json::from_str(json.raw()) {
        // The digits of a fraction must be sent back exactly as they came.
        Ok(Value::Number(number)) if number.is_f64() => Ok(Some(json.raw().into())),
        Ok(Value::Object(_)) if json.text().is_some() => Ok(json.text().map(Value::from)),
        Ok(Value::Bool(true)) | Err(_) => Err(wrong_type(path, json, "a cursor")),
        Ok(value) => Ok(Some(value)),
    }
}

/// Builds the request that sends a cursor back.
pub fn next_request(
    first: &Request,
    parameter: PagingParameter,
    address: Option<&str>,
    source: &CursorSource,
    cursor: Value,
) -> Result<Request> {
    let Some(address) = address else { return Ok(first.with(parameter, cursor)) };
    let url = join_url(&first.url, address)?;
    if url.origin() != first.url.origin() {
        return Err(Error::invalid("this must be on the same origin as `path`").in_setting(keys::CURSOR_ADDRESS));
    }
    let emptied = |body: &String| if body.trim_start().starts_with('{') { "{}".into() } else { String::new() };
    let request = Request { url, body: first.body.as_ref().map(emptied) };
    let key = source.key();
    let name = if parameter.name.is_empty() { key.trim_start_matches('_') } else { parameter.name };
    Ok(request.with(request.parameter(name).0, cursor))
}

/// Returns the next page's address. The path may lead to an address, to an object with one, or to links that state
/// their relations.
pub fn address(page: &Page, path: &[String], is_first: bool) -> Result<Option<String>> {
    // In an array of links, the one whose relation is `next` counts, rather than the last element.
    let links = path.split_last().and_then(|(_, above)| page.json()?.find(above).ok());
    if let Some(links) = links.filter(|links| links::have_relations(*links)) {
        return Ok(links::by_relation(links));
    }
    let Some(json) = value_at(page, path, is_first)? else { return Ok(None) };
    if links::have_relations(json) {
        Ok(links::by_relation(json))
    } else if json.is_string() {
        Ok(json.text())
    } else {
        let fix = Fix::new("Use it as the cursor", keys::CURSOR, quote_path(path)).removing([keys::NEXT]);
        let error = || wrong_type(path, json, "an address").in_setting(keys::NEXT).with_fixes([fix]);
        links::in_object(json).map(Some).ok_or_else(error)
    }
}

fn wrong_type(path: &[String], json: Json, expected: &str) -> Error {
    Error::data(format!("{} is {}, which is not {expected}", path.join("."), messages::one_line(json.raw(), 80)))
}

/// Returns the value at a path, or `None` if it is missing or empty. In the first page, a path that looks like a typo
/// is an error.
fn value_at<'a>(page: &'a Page, path: &[String], is_first: bool) -> Result<Option<Json<'a>>> {
    let Some(document) = page.json() else {
        if page.missing_rows.is_some() {
            return Ok(None);
        }
        return Err(Error::data("the reply is not valid JSON or XML, so only a header can lead to its next page"));
    };
    match document.find(path) {
        Ok(json) => Ok((!json.is_blank() || json.raw() == "0").then_some(json)),
        Err(missing) => {
            let is_typo = messages::nearest(&missing.name, &missing.keys).is_some()
                || path.last().is_some_and(|last| missing.keys.contains(last));
            if is_first && is_typo { Err(missing.error()) } else { Ok(None) }
        }
    }
}
