//! Asks for a second page in each of the likely ways, so that the setting which a stop offers is one that works.

use std::collections::HashSet;

use super::call::Request;
use super::page::Page;
use super::pager::Pager;
use super::paging::Paging;
use super::retry::FailureKind;
use super::{advice, cursor, vocabulary};
use crate::diagnostics::{Error, Result};

/// How many ways of paging are tried on a reply that shows no sign of more, and may well be whole.
const GUESSES_WITHOUT_A_SIGN: usize = 4;
/// How many are offered where none could be tried.
const UNTRIED_GUESSES: usize = 3;

enum Finding {
    /// This way gave rows that the first page lacks.
    More(Paging),
    /// The API took this way, and had no further rows.
    NoMore(Paging),
    /// The API refused or ignored every way.
    NoWay,
    /// The server was busy, or the first page has no rows to compare with.
    Unknown,
}

/// The error for a first page with a sign of more that no setting follows.
pub fn stop(pager: &mut Pager, first: &Page, sign: &str) -> Error {
    let signs = &first.signs;
    if let Some(path) = &signs.doubtful_next {
        return only_one_page(sign, &[Paging::Links(Some(path.clone()))]);
    }
    let guesses = guesses(pager, first);
    // A POST is sent again only if it is surely a search. One that made an order may have a total too.
    let is_search = signs.more.is_some() || signs.cursor.is_some() || signs.position.is_some() || first.has_hits();
    let may_try = first.call.body.is_none() || is_search;
    match if may_try { try_each(pager, first, &guesses) } else { Finding::Unknown } {
        Finding::More(guess) | Finding::NoMore(guess) => only_one_page(sign, &[guess]),
        Finding::NoWay => only_one_page(sign, &[]),
        Finding::Unknown => only_one_page(sign, &guesses[..UNTRIED_GUESSES]),
    }
}

/// A reply that is silent about other pages may have been cut all the same. Only asking for the next can tell.
pub fn look_for_more(pager: &mut Pager, first: &Page) -> Result<()> {
    let Some(doubt) = doubt(first) else { return Ok(()) };
    let guesses = guesses(pager, first);
    match try_each(pager, first, &guesses[..GUESSES_WITHOUT_A_SIGN]) {
        Finding::More(guess) => Err(only_one_page(&format!("{doubt}, and more rows follow"), &[guess])),
        Finding::Unknown => Err(only_one_page(&doubt, &guesses[..UNTRIED_GUESSES])),
        Finding::NoMore(_) | Finding::NoWay => Ok(()),
    }
}

/// In words, why a reply without a sign of more may not be whole.
fn doubt(first: &Page) -> Option<String> {
    let (signs, rows) = (&first.signs, first.rows().len());
    // Whoever asks for one row wants no more.
    if rows < 2 || signs.is_last() || signs.has_blank_next || first.is_count_doubtful {
        return None;
    }
    // The total in the reply to a statement may count its own rows only.
    if let Some(size) = &signs.page_size
        && size.count == rows as u64
        && first.call.statement().is_some()
    {
        return Some(format!("it has as many rows as its {} says", size.name));
    }
    if signs.show_one_page(rows) {
        return None;
    }
    if signs.has_open_range {
        return Some("its header content-range gives no total".into());
    }
    let is_size = |name: &str| vocabulary::is_page_size(name, first.call.body.is_none() || first.has_hits());
    let (name, _) = first.call.numbers().into_iter().find(|(name, size)| *size == rows as u64 && is_size(name))?;
    Some(format!("it has as many rows as {name} asks for"))
}

/// A guessed address repeats a part of the first, which must not bring a secret into the flow.
fn guesses(pager: &Pager, first: &Page) -> Vec<Paging> {
    let mut guesses = advice::guesses(first);
    guesses.retain(|guess| match guess {
        Paging::Cursor { address: Some(address), .. } => {
            pager.caller.connection.info.without_secrets(address) == *address
        }
        _ => true,
    });
    guesses
}

fn only_one_page(sign: &str, guesses: &[Paging]) -> Error {
    let advice = if guesses.is_empty() {
        "None of the usual parameters gave another. If there is one, set cursor_parameter, page_parameter or \
         offset_parameter to the API's name for it"
    } else {
        "Say how to ask for the next"
    };
    let error = Error::data(format!("the reply is only one page: {sign}. {advice}")).in_setting("paging");
    error.with_fixes(guesses.iter().chain([&Paging::None]).map(advice::fix))
}

/// No request is retried or waited for, and no reply is kept.
fn try_each(pager: &mut Pager, first: &Page, guesses: &[Paging]) -> Finding {
    let known: HashSet<u64> = first.rows().iter().map(|row| row.key()).collect();
    if known.is_empty() {
        return Finding::Unknown;
    }
    for guess in guesses {
        let mut is_taken = false;
        for call in second_calls(first, guess) {
            let page = match pager.get_once(&call) {
                Ok(page) => page,
                Err(failure) if matches!(failure.kind, FailureKind::Rejected(_)) => continue,
                Err(_) => return Finding::Unknown,
            };
            if page.rows().iter().any(|row| !known.contains(&row.key())) {
                return Finding::More(guess.clone());
            }
            if page.rows().len() < first.rows().len() {
                is_taken = true;
            } else if !is_taken && call.body == first.call.body {
                // The query is the last place for a parameter, and it was ignored there.
                break;
            }
        }
        if is_taken {
            return Finding::NoMore(guess.clone());
        }
    }
    Finding::NoWay
}

/// The requests that may give the second page, for each place that the parameter may have.
fn second_calls(first: &Page, guess: &Paging) -> Vec<Request> {
    let call = &first.call;
    let (first_choice, second_choice) = call.parameter(guess.parameter());
    let given = call.value(first_choice).and_then(|text| text.parse::<u32>().ok()).map(u64::from);
    let mut calls = Vec::new();
    for parameter in [Some(first_choice), second_choice].into_iter().flatten() {
        match (guess, given) {
            (Paging::Pages { .. }, Some(number)) => calls.push(call.with(parameter, number + 1)),
            // If pages count from 0, the second may be the last.
            (Paging::Pages { .. }, None) => calls.extend([2, 1].map(|number| call.with(parameter, number))),
            (Paging::Offsets { .. }, _) => {
                // If offsets count from 1, offset 1 is the first page again.
                let offset = given.unwrap_or(0) + first.rows().len() as u64;
                calls.push(call.with(parameter, offset.max(2)));
            }
            (Paging::Cursor { address, .. }, _) => {
                let Some(source) = cursor::detect(first, parameter.name) else { break };
                let Ok(Some(value)) = cursor::read(first, &source, true) else { break };
                calls.extend(cursor::request(call, parameter, address.as_deref(), &source, value).ok());
            }
            (Paging::None | Paging::Links(_), _) => {}
        }
    }
    calls.dedup();
    calls
}
