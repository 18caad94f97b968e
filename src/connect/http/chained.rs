//! Pagination in which each page leads to the next, by an address or by a cursor.

use std::collections::HashSet;

use reqwest::{StatusCode, Url};

use super::client::join_url;
use super::page::Page;
use super::pager::Pager;
use super::paging::CursorSource;
use super::request::{PagingParameter, Request};
use super::retry::RequestErrorKind;
use super::{cursor, suggestions};
use crate::connect::keys;
use crate::diagnostics::Result;

/// The number of empty pages that end a list whose links count pages or rows. An API that increments a number in its
/// links may keep doing so past the end.
const EMPTY_COUNTED_PAGES: u64 = 10;

/// Follows the next-page addresses, and returns the last page.
pub fn follow_links(pager: &mut Pager, first: &Request, path: Option<&[String]>) -> Result<Page> {
    pager.coverage.starts_late = first.page_position().is_some_and(|number| number > 1);
    follow(pager, first, |page, is_first| {
        let chosen = match path {
            Some(path) => cursor::address(page, path, is_first).map_err(|error| error.in_setting(keys::NEXT))?,
            None => None,
        };
        let Some(address) = chosen.or_else(|| page.hints.next.clone()) else { return Ok(None) };
        Ok(Some(Request { url: resolve(page, &address)?, body: page.request.body.clone() }))
    })
}

/// Resolves a next-page address. An API that is served below a path prefix may omit that prefix from the addresses in
/// its body.
fn resolve(page: &Page, address: &str) -> Result<Url> {
    let current = &page.response.url;
    let mut url = join_url(current, address)?;
    let is_from_root = address.starts_with('/') && !address.starts_with("//") && page.response.header("link").is_none();
    if is_from_root && url.path().len() > 1 && url.query().is_some() && current.path().ends_with(url.path()) {
        url.set_path(current.path());
    }
    Ok(url)
}

/// Sends each page's cursor back, and returns the last page. If the API rejects the parameter, the error offers others.
pub fn follow_cursors(
    pager: &mut Pager,
    first: &Request,
    parameter: PagingParameter,
    address: Option<&str>,
    mut source: Option<CursorSource>,
) -> Result<Page> {
    pager.coverage.starts_late = first.value(parameter).is_some_and(|start| !["*", "0", "1"].contains(&start.as_str()));
    let mut other_names = Vec::new();
    let last = follow(pager, first, |page, is_first| {
        source = source.take().or_else(|| cursor::detect(page, parameter.name));
        let Some(source) = &source else { return Ok(None) };
        if is_first {
            other_names = suggestions::cursor_parameters(source, page);
        }
        let cursor = cursor::read(page, source, is_first).map_err(|error| error.in_setting(keys::CURSOR))?;
        cursor.map(|cursor| cursor::next_request(first, parameter, address, source, cursor)).transpose()
    });
    if !pager.was_parameter_rejected {
        return last;
    }
    // The names after the one that failed come first, so that always taking the first fix tries them all.
    if let Some(index) = other_names.iter().position(|name| name == parameter.name) {
        other_names.rotate_left(index);
        other_names.remove(0);
    }
    last.map_err(|error| error.with_fixes(other_names.iter().map(|name| suggestions::cursor_parameter_fix(name))))
}

/// Reads pages until `next` gives no request, and returns the last. `next` also gets whether its page is the first.
fn follow(
    pager: &mut Pager,
    first: &Request,
    mut next: impl FnMut(&Page, bool) -> Result<Option<Request>>,
) -> Result<Page> {
    let mut requested = HashSet::from([first.clone()]);
    let mut last = pager.get(first).map_err(|failure| failure.error)?;
    loop {
        pager.keep(&last)?;
        if last.hints.is_last() || pager.has_reached_limit() {
            return Ok(last);
        }
        let Some(request) = next(&last, pager.is_at_first_page())? else { return Ok(last) };
        let has_more = last.hints.more.is_some();
        let is_complete = pager.coverage.is_complete() && !has_more;
        let is_new = requested.insert(request.clone());
        if last.is_empty() {
            let has_ended = !is_new || is_complete || has_counted_past_the_end(pager, &request);
            if has_ended && !has_more || pager.ends_at_empty_pages()? {
                return Ok(last);
            }
        }
        if !is_new {
            let points_to_itself = request == last.request;
            // A feed that has caught up points to its last page again. If that page were full, it might be stuck.
            let has_caught_up = points_to_itself && last.rows().len() < pager.coverage.longest_page && !has_more;
            if is_complete || has_caught_up {
                return Ok(last);
            }
            // A server that keeps the position itself sends the same cursor each time. Its total bounds the requests.
            let is_scrolling = points_to_itself && !last.is_empty() && pager.coverage.shortfall().is_some();
            if !is_scrolling {
                return Err(pager.loop_error("the next page was already requested"));
            }
        }
        let page = get_next(pager, &request)?;
        if pager.coverage.has_seen(&page) {
            // Two pages may be equal by chance, but not if their rows have ids or they lead to the same page.
            let has_ids = page.rows().iter().any(|row| row.id.is_some());
            if has_ids || next(&page, false)?.is_some_and(|request| requested.contains(&request)) {
                return if is_complete { Ok(last) } else { Err(pager.repeated_page_error()) };
            }
        }
        last = page;
    }
}

/// Returns whether links that count pages or rows have led to enough empty pages to end the list.
fn has_counted_past_the_end(pager: &Pager, next: &Request) -> bool {
    pager.api.empty_pages.is_none()
        && next.page_position().is_some()
        && pager.coverage.shortfall().is_none()
        && pager.coverage.empty_pages >= EMPTY_COUNTED_PAGES
}

fn get_next(pager: &mut Pager, request: &Request) -> Result<Page> {
    let mut outcome = pager.get(request);
    // The links of a search that was posted may be meant for GET.
    let is_wrong_method = RequestErrorKind::Rejected(StatusCode::METHOD_NOT_ALLOWED);
    if request.body.is_some() && outcome.as_ref().is_err_and(|failure| failure.kind == is_wrong_method) {
        outcome = pager.get(&Request { url: request.url.clone(), body: None });
    }
    outcome.map_err(|failure| {
        pager.was_parameter_rejected = pager.is_at_first_page() && failure.is_bad_request();
        failure.error
    })
}
