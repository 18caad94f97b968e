//! Reads the cursor or the address that a setting points to in a page.

use serde_json::Value;

use super::call::{Parameter, Request};
use super::json::Json;
use super::links;
use super::page::Page;
use super::paging::CursorSource;
use super::request::joined;
use super::vocabulary::word;
use crate::diagnostics::{Error, Result, messages};

/// Where the first page has its cursor. A parameter such as `starting_after` takes it from the last row.
pub fn detect(page: &Page, parameter: &str) -> Option<CursorSource> {
    let name = word(parameter);
    if let Some(cursor) = &page.signs.cursor {
        return Some(cursor.source.clone());
    }
    // An API may have cursors of its own under such a name, and give none where one page holds all.
    if page.signs.show_one_page(page.rows().len()) {
        return None;
    }
    if name.ends_with("searchafter") {
        return in_last_row(page, "sort");
    }
    let takes_an_id =
        name.ends_with("id") || name == "startingafter" || name.ends_with("after") && page.signs.more.is_some();
    in_last_row(page, "id").filter(|_| takes_an_id)
}

pub fn in_last_row(page: &Page, key: &str) -> Option<CursorSource> {
    let path = [page.list.clone()?, vec![key.to_owned()]].concat();
    page.json()?.find(&path).ok().map(|_| CursorSource::Body(path))
}

/// `None` where the pages end.
pub fn read(page: &Page, source: &CursorSource, is_first: bool) -> Result<Option<Value>> {
    let path = match source {
        CursorSource::Header(name) => {
            return Ok(page.reply.header(name).filter(|value| !value.is_empty() && value != "null").map(Value::from));
        }
        CursorSource::Body(path) => path,
    };
    let Some(json) = at(page, path, is_first)? else { return Ok(None) };
    match serde_json::from_str(json.raw()) {
        // Its digits must go back as they came.
        Ok(Value::Number(number)) if number.is_f64() => Ok(Some(json.raw().into())),
        Ok(Value::Object(_)) if json.text().is_some() => Ok(json.text().map(Value::from)),
        Ok(Value::Bool(true)) | Err(_) => Err(unfit(path, json, "cursor")),
        Ok(value) => Ok(Some(value)),
    }
}

/// The request that sends a cursor back.
pub fn request(
    first: &Request,
    parameter: Parameter,
    address: Option<&str>,
    source: &CursorSource,
    cursor: Value,
) -> Result<Request> {
    let Some(address) = address else { return Ok(first.with(parameter, cursor)) };
    let url = joined(&first.url, address)?;
    if url.origin() != first.url.origin() {
        return Err(Error::invalid("this must be on the same origin as path").in_setting("cursor_address"));
    }
    let emptied = |body: &String| if body.trim_start().starts_with('{') { "{}".into() } else { String::new() };
    let call = Request { url, body: first.body.as_ref().map(emptied) };
    let key = source.key();
    let name = if parameter.name.is_empty() { key.trim_start_matches('_') } else { parameter.name };
    Ok(call.with(call.parameter(name).0, cursor))
}

/// The path may lead to an address, to an object with one, or to links that state their relations.
pub fn address(page: &Page, path: &[String], is_first: bool) -> Result<Option<String>> {
    // Of an array of links, the one that counts is the next and not the last.
    let links = path.split_last().and_then(|(_, above)| page.json()?.find(above).ok());
    if let Some(links) = links.filter(|links| links::state_relations(*links)) {
        return Ok(links::by_relation(links));
    }
    let Some(json) = at(page, path, is_first)? else { return Ok(None) };
    if links::state_relations(json) {
        Ok(links::by_relation(json))
    } else if json.is_string() {
        Ok(json.text())
    } else {
        links::in_object(json).map(Some).ok_or_else(|| unfit(path, json, "address. Use cursor for it"))
    }
}

fn unfit(path: &[String], json: Json, what: &str) -> Error {
    Error::data(format!("{} is {}, which is no {what}", path.join("."), messages::one_line(json.raw(), 80)))
}

/// `None` where the value is missing or empty, unless the path looks like a slip.
fn at<'a>(page: &'a Page, path: &[String], is_first: bool) -> Result<Option<Json<'a>>> {
    let Some(document) = page.json() else {
        if page.gap.is_some() {
            return Ok(None);
        }
        return Err(Error::data("the reply is not valid JSON or XML, so only a header can lead to its next page"));
    };
    match document.find(path) {
        Ok(json) => Ok(Some(json).filter(|json| !json.is_blank() || json.raw() == "0")),
        Err(missing) => {
            let is_slip = messages::nearest(&missing.name, &missing.keys).is_some()
                || path.last().is_some_and(|last| missing.keys.contains(last));
            if is_first && is_slip { Err(Error::data(missing.reason())) } else { Ok(None) }
        }
    }
}
