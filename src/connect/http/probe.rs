//! Probes for a second page in each of the likely ways, so that the setting which an error offers is one that works.

use std::collections::HashSet;

use super::page::Page;
use super::pager::Pager;
use super::paging::Paging;
use super::request::Request;
use super::retry::RequestErrorKind;
use super::{cursor, suggestions, vocabulary};
use crate::connect::keys;
use crate::diagnostics::{Error, Result};

/// The number of guesses that are tried on a response that shows no evidence of more rows, and may well be complete.
const GUESSES_WITHOUT_EVIDENCE: usize = 4;
/// The number of guesses that are offered if none could be tried.
const UNTRIED_GUESSES: usize = 3;

enum ProbeOutcome {
    /// This guess gave rows that the first page lacks.
    More(Paging),
    /// The API accepted this guess, and had no further rows.
    NoMore(Paging),
    /// The API rejected or ignored every guess.
    Unsupported,
    /// The server was busy, or the first page has no rows to compare with.
    Unknown,
}

/// Returns the error for a first page with evidence of more rows that no setting follows.
pub fn unfollowed_page_error(pager: &mut Pager, first: &Page, evidence: &str) -> Error {
    let hints = &first.hints;
    if let Some(path) = &hints.ambiguous_next {
        return only_one_page(evidence, &[Paging::Links(Some(path.clone()))]);
    }
    let guesses = guesses(pager, first);
    // A POST is sent again only if it is certainly a search. One that placed an order may have a total too.
    let is_search = hints.more.is_some() || hints.cursor.is_some() || hints.position.is_some() || first.has_hits();
    let may_try = first.request.body.is_none() || is_search;
    let outcome = if may_try { try_each(pager, first, &guesses) } else { ProbeOutcome::Unknown };
    match outcome {
        ProbeOutcome::More(guess) | ProbeOutcome::NoMore(guess) => only_one_page(evidence, &[guess]),
        ProbeOutcome::Unsupported => only_one_page(evidence, &[]),
        ProbeOutcome::Unknown => only_one_page(evidence, &guesses[..UNTRIED_GUESSES]),
    }
}

/// Fails if a suspiciously full response has a second page. A response that says nothing about other pages may still
/// have been cut short, and only a request for the next can show that.
pub fn check_for_second_page(pager: &mut Pager, first: &Page) -> Result<()> {
    let Some(suspicion) = suspicion(first) else { return Ok(()) };
    let guesses = guesses(pager, first);
    match try_each(pager, first, &guesses[..GUESSES_WITHOUT_EVIDENCE]) {
        ProbeOutcome::More(guess) => Err(only_one_page(&format!("{suspicion}, and more rows follow"), &[guess])),
        ProbeOutcome::Unknown => Err(only_one_page(&suspicion, &guesses[..UNTRIED_GUESSES])),
        ProbeOutcome::NoMore(_) | ProbeOutcome::Unsupported => Ok(()),
    }
}

/// Describes why a response without evidence of more rows may be incomplete, if it may.
fn suspicion(first: &Page) -> Option<String> {
    let hints = &first.hints;
    let rows = first.rows().len();
    // A request for a single row is not meant to be paged.
    if rows < 2 || hints.is_last() || hints.has_blank_next || first.is_count_uncertain {
        return None;
    }
    // The total in the response to a statement may count only the rows of that response.
    if let Some(size) = &hints.page_size
        && size.count == rows as u64
        && first.request.statement().is_some()
    {
        return Some(format!("it has as many rows as its {} says", size.name));
    }
    if hints.is_only_page(rows) {
        return None;
    }
    if hints.has_open_range {
        return Some("its header content-range gives no total".into());
    }
    let is_size = |name: &str| vocabulary::is_page_size(name, first.request.body.is_none() || first.has_hits());
    let (name, _) = first.request.numbers().into_iter().find(|(name, size)| *size == rows as u64 && is_size(name))?;
    Some(format!("it has as many rows as {name} asks for"))
}

/// Returns the guesses that contain no secret. A guessed address repeats a part of the first, and becomes a setting in
/// the flow file.
fn guesses(pager: &Pager, first: &Page) -> Vec<Paging> {
    let mut guesses = suggestions::guesses(first);
    guesses.retain(|guess| match guess {
        Paging::Cursor { address: Some(address), .. } => {
            pager.client.connection.info.without_secrets(address) == *address
        }
        _ => true,
    });
    guesses
}

fn only_one_page(evidence: &str, guesses: &[Paging]) -> Error {
    let hint = if guesses.is_empty() {
        "None of the usual parameters gave another. If there is one, set `cursor_parameter`, `page_parameter` or \
         `offset_parameter` to the API's name for it"
    } else {
        "Choose how to request the next"
    };
    let error = Error::data(format!("the reply is only one page: {evidence}")).with_hint(hint).in_setting(keys::PAGING);
    error.with_fixes(guesses.iter().chain([&Paging::None]).map(suggestions::fix))
}

/// Tries each guess in turn. No request is retried or delayed, and no response is kept.
fn try_each(pager: &mut Pager, first: &Page, guesses: &[Paging]) -> ProbeOutcome {
    let known: HashSet<u64> = first.rows().iter().map(|row| row.key()).collect();
    if known.is_empty() {
        return ProbeOutcome::Unknown;
    }
    for guess in guesses {
        let mut is_accepted = false;
        for request in second_page_requests(first, guess) {
            let page = match pager.get_once(&request) {
                Ok(page) => page,
                Err(failure) if matches!(failure.kind, RequestErrorKind::Rejected(_)) => continue,
                Err(_) => return ProbeOutcome::Unknown,
            };
            if page.rows().iter().any(|row| !known.contains(&row.key())) {
                return ProbeOutcome::More(guess.clone());
            }
            if page.rows().len() < first.rows().len() {
                is_accepted = true;
            } else if !is_accepted && request.body == first.request.body {
                // The query is the last location to try for a parameter, and it was ignored there.
                break;
            }
        }
        if is_accepted {
            return ProbeOutcome::NoMore(guess.clone());
        }
    }
    ProbeOutcome::Unsupported
}

/// Returns the requests that may give the second page, for each location that the parameter may have.
fn second_page_requests(first: &Page, guess: &Paging) -> Vec<Request> {
    let request = &first.request;
    let (first_choice, second_choice) = request.parameter(guess.parameter());
    let given = request.value(first_choice).and_then(|text| text.parse::<u32>().ok()).map(u64::from);
    let mut requests = Vec::new();
    for parameter in [Some(first_choice), second_choice].into_iter().flatten() {
        match (guess, given) {
            (Paging::Pages { .. }, Some(number)) => requests.push(request.with(parameter, number + 1)),
            // If pages count from 0, the second may be the last.
            (Paging::Pages { .. }, None) => requests.extend([2, 1].map(|number| request.with(parameter, number))),
            (Paging::Offsets { .. }, _) => {
                // If offsets count from 1, offset 1 is the first page again.
                let offset = given.unwrap_or(0) + first.rows().len() as u64;
                requests.push(request.with(parameter, offset.max(2)));
            }
            (Paging::Cursor { address, .. }, _) => {
                let Some(source) = cursor::detect(first, parameter.name) else { break };
                let Ok(Some(value)) = cursor::read(first, &source, true) else { break };
                requests.extend(cursor::next_request(request, parameter, address.as_deref(), &source, value).ok());
            }
            (Paging::None | Paging::Links(_), _) => {}
        }
    }
    requests.dedup();
    requests
}
