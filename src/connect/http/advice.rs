//! The ways of paging that a reply's names suggest, and the settings that choose them. Makes no request.

use std::sync::LazyLock;

use regex::Regex;

use super::cursor;
use super::page::Page;
use super::paging::{CursorSource, Paging};
use super::vocabulary::{self, Meaning, is_among, word};
use crate::diagnostics::Fix;
use crate::value::quote_path;

/// The one setting that turns a guess on.
pub fn fix(guess: &Paging) -> Fix {
    match guess {
        Paging::Pages { parameter: name } => {
            Fix::new(format!("Send page numbers as {name}"), "page_parameter", &**name)
        }
        Paging::Offsets { parameter: name } => Fix::new(format!("Send offsets as {name}"), "offset_parameter", &**name),
        Paging::Cursor { address: Some(to), .. } => {
            Fix::new(format!("Send the cursor to {to}"), "cursor_address", &**to)
        }
        Paging::Cursor { parameter, .. } => by_cursor(parameter),
        Paging::Links(Some(path)) => Fix::new("Take that address for the next page", "next", quote_path(path)),
        Paging::Links(None) | Paging::None => Fix::new("Read only this page", "paging", "none"),
    }
}

pub fn by_cursor(name: &str) -> Fix {
    Fix::new(format!("Send the cursor as {name}"), "cursor_parameter", name)
}

/// The setting that points to the cursor which a page was found to have.
pub fn cursor_source(page: &Page) -> Option<Fix> {
    let cursor = page.signs.cursor.as_ref()?;
    let label = format!("Take the cursor from its {}", cursor.name);
    Some(match &cursor.source {
        CursorSource::Body(path) => Fix::new(label, "cursor", quote_path(path)),
        CursorSource::Header(name) => Fix::new(label, "cursor_header", name.as_str()),
    })
}

fn pages(name: &str) -> Paging {
    Paging::Pages { parameter: name.into() }
}

fn offsets(name: &str) -> Paging {
    Paging::Offsets { parameter: name.into() }
}

fn cursors(name: &str) -> Paging {
    Paging::Cursor { source: None, parameter: name.into(), address: None }
}

fn counter(name: &str) -> Option<Paging> {
    match vocabulary::meaning(&word(name))? {
        (Meaning::PageNumber, _) => Some(pages(name)),
        (Meaning::Offset, _) => Some(offsets(name)),
        _ => None,
    }
}

/// The likeliest comes first. The usual names of counters are always among them.
pub fn guesses(page: &Page) -> Vec<Paging> {
    let mut guesses = by_cursors(page);
    guesses.extend(by_names(page));
    guesses.extend([pages("page"), offsets("offset")]);
    if cursor::in_last_row(page, "id").is_some() && page.signs.cursor.is_none() && page.signs.more.is_some() {
        guesses.extend(["starting_after", "after"].map(cursors));
    }
    guesses.extend(["start", "skip", "$skip", "startIndex", "page[offset]"].map(offsets));
    guesses.extend(["pagination[page]", "page[number]", "pageNumber"].map(pages));
    let mut distinct = Vec::new();
    for guess in guesses {
        if !distinct.contains(&guess) {
            distinct.push(guess);
        }
    }
    distinct
}

fn by_cursors(page: &Page) -> Vec<Paging> {
    let Some(cursor) = &page.signs.cursor else {
        return Vec::from_iter(cursor::in_last_row(page, "sort").map(|_| cursors("search_after")));
    };
    let key = word(&cursor.source.key());
    if cursor.is_number && (key.ends_with("page") || key == "next") {
        return vec![pages("page"), offsets("offset"), cursors("cursor"), cursors("next")];
    }
    let at = |address| Paging::Cursor { source: None, parameter: String::new(), address: Some(address) };
    let mut guesses = Vec::new();
    if key == "scrollid" {
        guesses.push(at("/_search/scroll?scroll=5m".into()));
    }
    guesses.extend(cursor_parameters(&cursor.source, page).iter().map(|name| cursors(name)));
    if key == "cursor" && page.call.body.is_some() {
        let last_segment = page.call.url.path().rsplit('/').next().unwrap_or_default();
        guesses.push(at(format!("./{last_segment}/continue").replace("//", "/")));
    }
    let others: &[&str] = if cursor.is_number { &["start", "offset"] } else { &["cursor", "after", "page_token"] };
    guesses.extend(others.iter().map(|name| cursors(name)));
    guesses
}

/// From the names in the request and in the reply.
fn by_names(page: &Page) -> Vec<Paging> {
    let numbers = page.call.numbers();
    let mut guesses: Vec<Paging> = numbers.iter().filter_map(|(name, _)| counter(name)).collect();
    if let Some(name) = &page.signs.position {
        guesses.extend(if word(name) == "currentpage" { Some(pages("page")) } else { counter(name) });
    }
    if page.signs.more.as_ref().is_some_and(|flag| flag.ends_with("TransferLimit")) {
        guesses.push(offsets("resultOffset"));
    }
    if page.has_hits() {
        guesses.push(offsets("from"));
    }
    if page.signs.has_open_range {
        guesses.push(offsets("offset"));
    }
    for (name, _) in &numbers {
        match name.as_str() {
            "$top" => guesses.push(offsets("$skip")),
            "rows" => guesses.push(offsets("start")),
            "take" => guesses.push(offsets("skip")),
            name if is_among(name, "limit $limit _limit sysparm_limit") => {
                guesses.push(offsets(&name.replace("limit", "offset")));
            }
            _ => {}
        }
    }
    guesses
}

/// The names under which APIs take back a cursor of this name, the likeliest first.
pub fn cursor_parameters(source: &CursorSource, page: &Page) -> Vec<String> {
    let key = source.key();
    let body = page.call.body.as_deref().unwrap_or_default();
    if let Some(variable) = after_variable(body) {
        return vec![format!("variables.{variable}")];
    }
    let has_variables = body.contains("\"variables\"");
    let usual: &[&str] = match word(&key).as_str() {
        "endcursor" if has_variables => &["variables.after", "variables.cursor"],
        "endcursor" => &["after", "cursor"],
        "aftercursor" => &["cursor", "after", "page[after]"],
        "nextcursor" => &["cursor", "start_cursor", "next_cursor"],
        "next" => &["cursor", "next", "after"],
        "id" => &["starting_after", "after", "since_id"],
        "sort" => &["search_after"],
        "lastevaluatedkey" => &["ExclusiveStartKey"],
        header if matches!(source, CursorSource::Header(_)) && header.contains("continuation") => {
            &["continuationToken"]
        }
        header if matches!(source, CursorSource::Header(_)) && header.ends_with("page") => &["page"],
        header if matches!(source, CursorSource::Header(_)) && header.ends_with("locator") => &["locator"],
        _ if matches!(source, CursorSource::Header(_)) => &["cursor", "page_token"],
        "nexttoken" => return vec![key, "pagination_token".into()],
        _ => return without_next(&key).into_iter().chain([key]).collect(),
    };
    usual.iter().map(|name| name.to_string()).collect()
}

/// The variable that a GraphQL query passes as its cursor, as in `after: $start`.
fn after_variable(body: &str) -> Option<&str> {
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"after\s*:\s*\$(\w+)").expect("the pattern is valid"));
    Some(ARGUMENT.captures(body)?.get(1)?.as_str())
}

/// `nextPageToken` gives `pageToken`, and `NextMarker` gives `Marker`.
fn without_next(key: &str) -> Option<String> {
    if let Some(rest) = key.strip_prefix("Next") {
        return Some(rest.to_owned());
    }
    let mut rest = key.strip_prefix("next")?.trim_start_matches(['_', '-']).chars();
    Some(rest.next()?.to_lowercase().chain(rest).collect())
}
