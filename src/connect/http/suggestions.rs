//! Guesses how an API is paged from the names in its first page, and gives the setting for each guess. It makes no
//! request, and takes the names from [`vocabulary`].

use std::sync::LazyLock;

use regex::Regex;

use super::cursor;
use super::page::Page;
use super::paging::{CursorSource, Paging};
use super::vocabulary::{self, Meaning, normalize, parameters};
use crate::connect::keys;
use crate::diagnostics::Fix;
use crate::value::quote_path;

/// Returns the one setting that turns a guess on.
pub fn fix(guess: &Paging) -> Fix {
    match guess {
        Paging::Pages { parameter } => {
            Fix::new(format!("Send page numbers as {parameter}"), keys::PAGE_PARAMETER, parameter.as_str())
        }
        Paging::Offsets { parameter } => {
            Fix::new(format!("Send offsets as {parameter}"), keys::OFFSET_PARAMETER, parameter.as_str())
        }
        Paging::Cursor { address: Some(address), .. } => {
            Fix::new(format!("Send the cursor to {address}"), keys::CURSOR_ADDRESS, address.as_str())
        }
        Paging::Cursor { parameter, .. } => cursor_parameter_fix(parameter),
        Paging::Links(Some(path)) => Fix::new("Use that address for the next page", keys::NEXT, quote_path(path)),
        Paging::Links(None) | Paging::None => Fix::new("Read only this page", keys::PAGING, "none"),
    }
}

pub fn cursor_parameter_fix(name: &str) -> Fix {
    Fix::new(format!("Send the cursor as {name}"), keys::CURSOR_PARAMETER, name)
}

/// Returns the setting that points to the cursor which was detected in a page.
pub fn cursor_source_fix(page: &Page) -> Option<Fix> {
    let cursor = page.hints.cursor.as_ref()?;
    let label = format!("Take the cursor from its {}", cursor.name);
    Some(match &cursor.source {
        CursorSource::Body(path) => Fix::new(label, keys::CURSOR, quote_path(path)),
        CursorSource::Header(name) => Fix::new(label, keys::CURSOR_HEADER, name.as_str()),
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

fn cursors_to(address: String) -> Paging {
    Paging::Cursor { source: None, parameter: String::new(), address: Some(address) }
}

/// Returns one guess of a kind for each parameter.
fn each(kind: fn(&str) -> Paging, names: &[&str]) -> Vec<Paging> {
    names.iter().copied().map(kind).collect()
}

/// Returns the value of the first entry of a table whose key matches.
fn look_up<T: Copy>(table: &[(&str, T)], matches: impl Fn(&str) -> bool) -> Option<T> {
    table.iter().find(|(key, _)| matches(key)).map(|(_, value)| *value)
}

/// Returns the guess for a name that means a page number or an offset.
fn numbered(name: &str) -> Option<Paging> {
    match vocabulary::meaning(&normalize(name))? {
        (Meaning::PageNumber, _) => Some(pages(name)),
        (Meaning::Offset, _) => Some(offsets(name)),
        _ => None,
    }
}

/// Returns the guesses, likeliest first. The common names for page numbers and offsets are always among them.
pub fn guesses(page: &Page) -> Vec<Paging> {
    let mut guesses = from_cursor(page);
    guesses.extend(from_names(page));
    guesses.extend([pages(parameters::PAGE), offsets(parameters::OFFSET)]);
    let has_only_a_flag = page.hints.cursor.is_none() && page.hints.more.is_some();
    if has_only_a_flag && cursor::in_last_row(page, vocabulary::ROW_ID).is_some() {
        guesses.extend(each(cursors, parameters::FOR_ROW_ID));
    }
    guesses.extend(each(offsets, parameters::OTHER_OFFSETS));
    guesses.extend(each(pages, parameters::OTHER_PAGES));
    let mut distinct = Vec::new();
    for guess in guesses {
        if !distinct.contains(&guess) {
            distinct.push(guess);
        }
    }
    distinct
}

/// Guesses from the page's cursor, or from the sort values of its last row.
fn from_cursor(page: &Page) -> Vec<Paging> {
    let Some(cursor) = &page.hints.cursor else {
        let has_sort_values = cursor::in_last_row(page, vocabulary::ROW_SORT).is_some();
        return if has_sort_values { each(cursors, parameters::FOR_ROW_SORT) } else { vec![] };
    };
    let term = normalize(&cursor.source.key());
    let mut guesses = Vec::new();
    if cursor.is_number && (term.ends_with("page") || term == "next") {
        guesses.extend([pages(parameters::PAGE), offsets(parameters::OFFSET)]);
        guesses.extend(each(cursors, parameters::FOR_NEXT_NUMBER));
        return guesses;
    }
    if let Some(address) = look_up(parameters::ADDRESS_BY_CURSOR, |key| key == term) {
        guesses.push(cursors_to(address.into()));
    }
    guesses.extend(cursor_parameters(&cursor.source, page).iter().map(|name| cursors(name)));
    if term == "cursor" && page.request.body.is_some() {
        let last_segment = page.request.url.path().rsplit('/').next().unwrap_or_default();
        guesses.push(cursors_to(format!("./{last_segment}/{}", parameters::CONTINUE_SEGMENT).replace("//", "/")));
    }
    guesses.extend(each(cursors, if cursor.is_number { parameters::FOR_NUMBER } else { parameters::FOR_TOKEN }));
    guesses
}

/// Guesses page numbers and offsets from the names in the request and in the response.
fn from_names(page: &Page) -> Vec<Paging> {
    let numbers = page.request.numbers();
    let mut guesses: Vec<Paging> = numbers.iter().filter_map(|(name, _)| numbered(name)).collect();
    match &page.hints.position {
        Some(name) if normalize(name) == "currentpage" => guesses.push(pages(parameters::PAGE)),
        Some(name) => guesses.extend(numbered(name)),
        None => {}
    }
    if let Some(flag) = &page.hints.more
        && let Some(offset) = look_up(parameters::OFFSET_BY_FLAG_ENDING, |ending| flag.ends_with(ending))
    {
        guesses.push(offsets(offset));
    }
    if page.has_hits() {
        guesses.push(offsets(parameters::OFFSET_FOR_SEARCH_HITS));
    }
    if page.hints.has_open_range {
        guesses.push(offsets(parameters::OFFSET));
    }
    for (name, _) in &numbers {
        if let Some(offset) = look_up(parameters::OFFSET_BY_SIZE, |size| size == name) {
            guesses.push(offsets(offset));
        }
    }
    guesses
}

/// Returns the parameters under which APIs accept a cursor of this name, likeliest first.
pub fn cursor_parameters(source: &CursorSource, page: &Page) -> Vec<String> {
    let body = page.request.body.as_deref().unwrap_or_default();
    if let Some(variable) = after_variable(body) {
        return vec![format!("variables.{variable}")];
    }
    let key = source.key();
    let term = normalize(&key);
    let names = if term == "endcursor" && body.contains("\"variables\"") {
        parameters::FOR_END_CURSOR_VARIABLE
    } else if let Some(names) = look_up(parameters::BY_CURSOR, |cursor| cursor == term) {
        names
    } else if matches!(source, CursorSource::Header(_)) {
        look_up(parameters::BY_HEADER_ENDING, |ending| term.ends_with(ending)).unwrap_or(parameters::FOR_HEADER)
    } else if term == "nexttoken" {
        return vec![key, parameters::FOR_NEXT_TOKEN.into()];
    } else {
        return without_next(&key).into_iter().chain([key]).collect();
    };
    names.iter().map(|name| name.to_string()).collect()
}

/// Returns the variable that a GraphQL query passes as its cursor, as in `after: $start`.
fn after_variable(body: &str) -> Option<&str> {
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"after\s*:\s*\$(\w+)").expect("the pattern is valid"));
    Some(ARGUMENT.captures(body)?.get(1)?.as_str())
}

/// Removes a leading `next`: `nextPageToken` becomes `pageToken`, and `NextMarker` becomes `Marker`.
fn without_next(key: &str) -> Option<String> {
    if let Some(rest) = key.strip_prefix("Next") {
        return Some(rest.to_owned());
    }
    let mut rest = key.strip_prefix("next")?.trim_start_matches(['_', '-']).chars();
    Some(rest.next()?.to_lowercase().chain(rest).collect())
}
