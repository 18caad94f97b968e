//! An HTTP API as a source. Each page becomes a file, and the fetch fails unless the pages hold every row once.
//!
//! It knows the conventions that APIs follow, and no API by name.

mod advice;
mod call;
mod chained;
mod coverage;
mod cursor;
mod envelope;
mod errors;
mod hints;
mod json;
mod lines;
mod links;
mod media;
mod numbered;
mod page;
mod pager;
mod paging;
mod request;
mod retry;
mod trial;
mod vocabulary;

use call::{Parameter, Request};
pub use hints::next_key;
use numbered::Counter;
use page::Page;
use pager::Pager;
pub use paging::{CursorSource, Paging};
use request::Client;

use super::{CancelToken, Connector, HttpConnection, Snapshot};
use crate::diagnostics::{ErrorKind, Result};
use crate::formats::Format;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Api {
    pub posts: bool,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub paging: Paging,
    /// So many empty pages in a row end the list.
    pub empty_pages: Option<u64>,
    /// Rows that the API admits to be missing are noted, and stop nothing.
    pub allow_partial: bool,
    /// A reply with the status of a success is data, whatever its body says.
    pub errors_as_data: bool,
    /// This and the fields below are the reader's settings, which tell the rows of a reply from the rest of it.
    pub records: Vec<String>,
    pub format: Option<Format>,
    pub has_header: bool,
    pub allow_empty: bool,
    pub limit: Option<u64>,
}

pub struct Http;

impl Connector<HttpConnection> for Http {
    fn test(&self, connection: &HttpConnection, watch: &CancelToken) -> Result<Vec<String>> {
        let (caller, call) = Client::new(connection, watch)?;
        match Page::fetch(&caller, &call, &connection.api.records, &Snapshot::new()?.next_path("")) {
            Ok(_) => Ok(vec![]),
            Err(failure) => Err(failure.error.prefixed(&connection.info.display_address)),
        }
    }

    fn fetch(&self, connection: &HttpConnection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
        let (caller, first) = Client::new(connection, watch)?;
        let (parameter, second_choice) = first.parameter(connection.api.paging.parameter());
        let mut pager = Pager::new(&caller, copy);
        let mut outcome = read(&mut pager, &first, parameter);
        let is_misplaced = outcome.is_err() && pager.was_parameter_refused && !parameter.name.is_empty();
        if is_misplaced && let Some(parameter) = second_choice {
            *copy = Snapshot::new()?;
            let mut pager = Pager::new(&caller, copy);
            match read(&mut pager, &first, parameter) {
                Err(error) if pager.was_parameter_refused && error.kind != ErrorKind::Cancelled => {}
                second => outcome = second,
            }
        }
        copy.format = copy.format.or(copy.files.is_empty().then_some(Format::Json));
        outcome
    }
}

fn read(pager: &mut Pager, first: &Request, parameter: Parameter) -> Result<()> {
    let api = pager.api;
    let last = match &api.paging {
        Paging::None => {
            pager.get(first).map_err(|failure| failure.error).and_then(|page| pager.keep(&page).map(|()| page))
        }
        Paging::Links(path) => chained::follow_links(pager, first, path.as_deref()),
        Paging::Cursor { source, address, .. } => {
            chained::follow_cursors(pager, first, parameter, address.as_deref(), source.clone())
        }
        Paging::Pages { .. } => Counter { pager, first, parameter }.count_pages(),
        Paging::Offsets { .. } => Counter { pager, first, parameter }.count_rows(),
    };
    last.and_then(|last| pager.finish(&last)).map_err(|error| error.prefixed(format!("cannot read {}", pager.place())))
}
