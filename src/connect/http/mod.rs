//! An HTTP API as a source. Each page becomes a file.

mod paging;
mod request;
mod signs;

use std::collections::HashSet;

pub use paging::Paging;
use request::{Call, Caller};
use signs::Signs;

use super::copy::unwritable;
use super::{Connection, Connector, Copy, Delivery, Watch};
use crate::error::{Error, Result};
use crate::formats::{Format, MAX_RECORD_BYTES};

const MOST_PAGES: usize = 200_000;
/// A larger reply is not searched for signs of paging. APIs that page stay well below it.
const LARGEST_SEARCHED: u64 = 64 << 20;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Api {
    pub posts: bool,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub paging: Paging,
}

pub struct Http;

impl Connector for Http {
    fn test(&self, connection: &Connection, watch: &Watch) -> Result<Vec<String>> {
        let (caller, call) = Caller::new(connection, watch)?;
        caller
            .download(call, &Copy::new()?.next_path(""), 1)
            .map(|_| vec![])
            .map_err(|error| error.prefixed(&connection.shown))
    }

    fn fetch(&self, connection: &Connection, copy: &mut Copy, watch: &Watch) -> Result<()> {
        let (caller, first) = Caller::new(connection, watch)?;
        let paging = &connection.api.paging;
        let (mut next, mut seen) = (Some(paging.first(first)), Seen::default());
        while let Some(call) = next {
            let number = seen.calls.len() + 1;
            let shown =
                if number == 1 { connection.shown.clone() } else { format!("{}, page {number}", connection.shown) };
            next = page(&caller, call, paging, &mut seen, copy, &shown)
                .map_err(|error| error.prefixed(format!("cannot read {shown}")))?;
        }
        copy.format = copy.format.or(copy.files.is_empty().then_some(Format::Json));
        Ok(())
    }

    fn begin(&self, _: &Connection, _: &Watch) -> Result<Box<dyn Delivery>> {
        Err(Error::invalid("an API can be read but not written"))
    }
}

#[derive(Default)]
struct Seen {
    calls: HashSet<Call>,
    /// A hash of each numbered page's rows.
    pages: HashSet<u64>,
}

/// Fetches one page into the copy, and gives the call for the next.
fn page(
    caller: &Caller,
    call: Call,
    paging: &Paging,
    seen: &mut Seen,
    copy: &mut Copy,
    shown: &str,
) -> Result<Option<Call>> {
    if !seen.calls.insert(call.clone()) {
        return Err(Error::data("the pages go round in a loop: this one was asked for before"));
    } else if seen.calls.len() > MOST_PAGES {
        return Err(Error::data(format!("there are more than {MOST_PAGES} pages")));
    }
    let arriving = copy.next_path("");
    let reply = caller.download(call.clone(), &arriving, request::TRIES)?;
    if reply.bytes > MAX_RECORD_BYTES as u64 && *paging != Paging::Link {
        return Err(Error::data("a page may have at most 1 GB"));
    }
    let is_searched = *paging != Paging::Link || reply.bytes <= LARGEST_SEARCHED;
    let body = if is_searched { std::fs::read(&arriving).map_err(unwritable)? } else { vec![] };
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
    let signs = Signs::of(body);
    let mut next = paging.next(call, &reply, body, seen)?;
    // Some APIs give their last cursor again.
    next.take_if(|call| signs.end.is_some() && signs.more.is_none() && seen.calls.contains(call));
    let has_pointer = matches!(paging, Paging::Next(_) | Paging::Cursor { .. });
    match (&signs.more, &signs.hint.filter(|_| signs.end.is_none())) {
        _ if next.is_some() => {}
        (Some(flag), _) if has_pointer => {
            return Err(Error::data(format!(
                "its {flag} says that there is more, but next or cursor finds nothing in it"
            )));
        }
        (Some(sign), _) | (None, Some(sign)) if seen.calls.len() == 1 && !matches!(paging, Paging::Number { .. }) => {
            copy.unread =
                Some(format!("only one page was read, but its {sign} points to more. See the settings for paging"));
        }
        _ => {}
    }
    copy.complaint = copy.complaint.take().or(signs.complaint);
    if reply.bytes > 0 {
        let path = copy.next_path(&reply.name);
        std::fs::rename(arriving, &path).map_err(unwritable)?;
        copy.encoding = copy.encoding.or(reply.encoding);
        copy.add(path, shown.to_owned())?;
    }
    Ok(next)
}
