//! Pages of which each leads to the next, by an address or by a cursor.

use std::collections::HashSet;

use reqwest::{StatusCode, Url};

use super::call::{Parameter, Request};
use super::page::Page;
use super::pager::Pager;
use super::paging::CursorSource;
use super::request::joined;
use super::retry::FailureKind;
use super::{advice, cursor};
use crate::diagnostics::{Error, Result};

/// An API that adds to a number in its links may go on doing so past the end. So many empty pages end such a list.
const EMPTY_COUNTED_PAGES: u64 = 10;

/// Gives the last page.
pub fn follow_links(pager: &mut Pager, first: &Request, path: Option<&[String]>) -> Result<Page> {
    pager.coverage.starts_late = first.counter().is_some_and(|number| number > 1);
    follow(pager, first, |page, is_first| {
        let chosen = match path {
            Some(path) => cursor::address(page, path, is_first).map_err(|error| error.in_setting("next"))?,
            None => None,
        };
        let Some(address) = chosen.or_else(|| page.signs.next.clone()) else { return Ok(None) };
        Ok(Some(Request { url: resolve(page, &address)?, body: page.call.body.clone() }))
    })
}

/// An API that is served below a prefix may leave that out of the addresses in its body.
fn resolve(page: &Page, address: &str) -> Result<Url> {
    let own = &page.reply.url;
    let mut url = joined(own, address)?;
    let is_from_root = address.starts_with('/') && !address.starts_with("//") && page.reply.header("link").is_none();
    if is_from_root && url.path().len() > 1 && url.query().is_some() && own.path().ends_with(url.path()) {
        url.set_path(own.path());
    }
    Ok(url)
}

pub fn follow_cursors(
    pager: &mut Pager,
    first: &Request,
    parameter: Parameter,
    address: Option<&str>,
    mut source: Option<CursorSource>,
) -> Result<Page> {
    pager.coverage.starts_late = first.value(parameter).is_some_and(|start| !["*", "0", "1"].contains(&start.as_str()));
    let mut other_names = Vec::new();
    let last = follow(pager, first, |page, is_first| {
        source = source.take().or_else(|| cursor::detect(page, parameter.name));
        let Some(source) = &source else { return Ok(None) };
        if is_first {
            other_names = advice::cursor_parameters(source, page);
        }
        let cursor = cursor::read(page, source, is_first).map_err(|error| error.in_setting("cursor"))?;
        cursor.map(|cursor| cursor::request(first, parameter, address, source, cursor)).transpose()
    });
    if !pager.was_parameter_refused {
        return last;
    }
    // Those after the name that failed come first, so that taking the first fix each time tries them all.
    if let Some(index) = other_names.iter().position(|name| name == parameter.name) {
        other_names.rotate_left(index);
        other_names.remove(0);
    }
    last.map_err(|error| error.with_fixes(other_names.iter().map(|name| advice::by_cursor(name))))
}

/// `next` is also told whether its page is the first.
fn follow(
    pager: &mut Pager,
    first: &Request,
    mut next: impl FnMut(&Page, bool) -> Result<Option<Request>>,
) -> Result<Page> {
    let mut asked = HashSet::from([first.clone()]);
    let mut last = pager.get(first).map_err(|failure| failure.error)?;
    loop {
        pager.keep(&last)?;
        if last.signs.is_last() || pager.has_enough(&last) {
            return Ok(last);
        }
        let Some(call) = next(&last, pager.is_at_first_page())? else { return Ok(last) };
        let is_promised = last.signs.more.is_some();
        let is_complete = pager.coverage.is_complete() && !is_promised;
        let is_new = asked.insert(call.clone());
        if last.is_empty() {
            let is_counting = call.counter().is_some() && pager.coverage.shortfall().is_none();
            let is_past_the_end = is_counting && pager.coverage.empty_pages >= EMPTY_COUNTED_PAGES;
            let has_ended = !is_new || is_complete || is_past_the_end && pager.api.empty_pages.is_none();
            if has_ended && !is_promised || pager.ends_at_empty_pages()? {
                return Ok(last);
            }
        }
        if !is_new {
            // A feed that has caught up points to its last page again. If that page were full, it might be stuck.
            let has_caught_up = call == last.call && last.rows().len() < pager.coverage.longest_page && !is_promised;
            if is_complete || has_caught_up {
                return Ok(last);
            }
            // A server that keeps the position itself gives the same cursor each time. Its total bounds the requests.
            let is_scrolling = call == last.call && !last.is_empty() && pager.coverage.shortfall().is_some();
            if !is_scrolling {
                return Err(in_a_loop(pager, "the next was asked for before"));
            }
        }
        let page = get_next(pager, &call)?;
        if pager.coverage.has_seen(&page) {
            // Two pages may be equal by chance, but not if their rows have ids or they lead to the same page.
            let has_ids = page.rows().iter().any(|row| row.id.is_some());
            if has_ids || next(&page, false)?.is_some_and(|call| asked.contains(&call)) {
                return if is_complete { Ok(last) } else { Err(in_a_loop(pager, "an earlier one had the same rows")) };
            }
        }
        last = page;
    }
}

fn get_next(pager: &mut Pager, call: &Request) -> Result<Page> {
    let mut outcome = pager.get(call);
    // The links of a search that was posted may be meant for GET.
    let is_wrong_method = FailureKind::Rejected(StatusCode::METHOD_NOT_ALLOWED);
    if call.body.is_some() && outcome.as_ref().is_err_and(|failure| failure.kind == is_wrong_method) {
        outcome = pager.get(&Request { url: call.url.clone(), body: None });
    }
    outcome.map_err(|failure| {
        pager.was_parameter_refused = pager.is_at_first_page() && failure.is_bad_request();
        failure.error
    })
}

fn in_a_loop(pager: &mut Pager, how: &str) -> Error {
    pager.was_parameter_refused = pager.is_at_first_page();
    Error::data(format!("the pages go round in a loop: {how}"))
}
