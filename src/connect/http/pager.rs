//! The part that all kinds of pagination share: getting a page, keeping it, and checking at the end that no rows were
//! missed.

use std::time::Duration;

use reqwest::StatusCode;

use super::client::Client;
use super::coverage::Coverage;
use super::page::{MissingRows, Page};
use super::paging::Paging;
use super::request::Request;
use super::retry::{self, RequestError, RequestErrorKind};
use super::{Api, ApiLimit, media, probe, suggestions};
use crate::connect::Snapshot;
use crate::connect::keys;
use crate::connect::network::WaitReason;
use crate::connect::snapshot::temp_file_error;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix, Result};
use crate::formats::{ByteCounter, Format, Source};

/// The size of the chunks in which delimited pages are read to count their records.
const CHUNK_BYTES: usize = 1 << 20;
const MAX_PAGES: u64 = 200_000;
/// The number of consecutive empty pages after which an API that still points onward is assumed to do so for ever.
const MAX_EMPTY_PAGES: u64 = 50;

/// The state of one pass through the pages of an API.
pub struct Pager<'a> {
    pub api: &'a Api,
    pub coverage: Coverage,
    /// The API rejected or ignored the first request that carried the paging parameter.
    pub was_parameter_rejected: bool,
    pub client: &'a Client<'a>,
    snapshot: &'a mut Snapshot,
    /// The number of the page that is being read, from 1.
    page_number: u64,
    requests: u64,
    /// The number of records in the pages so far. It is counted only under a limit, and reaches the limit only if the
    /// reader will find that many.
    records: u64,
    /// The path of the list in the first page that had rows. It is empty if the response is itself the list.
    list: Option<Vec<String>>,
    /// The keys beside the rows that held data in the first page.
    data_keys: Vec<String>,
    /// The header line of the first page with a body. The inner `None` is for a page that is not delimited text.
    header: Option<Option<String>>,
    /// The flag in the latest page which says that there is more.
    more_flag: Option<String>,
    /// The pause that the latest response requests before the next request.
    pause: Option<Duration>,
}

impl<'a> Pager<'a> {
    pub fn new(client: &'a Client<'a>, snapshot: &'a mut Snapshot) -> Self {
        Self {
            api: &client.connection.api,
            coverage: Coverage::default(),
            was_parameter_rejected: false,
            client,
            snapshot,
            page_number: 1,
            requests: 0,
            records: 0,
            list: None,
            data_keys: vec![],
            header: None,
            more_flag: None,
            pause: None,
        }
    }

    /// Returns the address and the number of the page that is being read, for messages.
    pub fn display_name(&self) -> String {
        let address = &self.client.connection.info.display_address;
        if self.page_number == 1 { address.clone() } else { format!("{address}, page {}", self.page_number) }
    }

    /// Returns whether exactly one page has been kept.
    pub fn is_at_first_page(&self) -> bool {
        self.coverage.pages == 1
    }

    /// Gets a page, with retries and pauses. It becomes part of the source only through [`Self::keep`].
    pub fn get(&mut self, request: &Request) -> Result<Page, RequestError> {
        self.page_number = self.coverage.pages + 1;
        self.requests += 1;
        if self.requests > MAX_PAGES {
            return Err(Error::data(format!("there are more than {MAX_PAGES} pages")).into());
        }
        let cancel = self.client.cancel;
        if let Some(pause) = self.pause.take().filter(|pause| *pause <= retry::MAX_PAUSE) {
            cancel.pause(pause, WaitReason::RateLimit)?;
        }
        retry::with_retries(cancel, || self.fetch(request))
    }

    /// Gets a page as [`Self::get`] does, but fails where that would wait.
    pub fn get_once(&mut self, request: &Request) -> Result<Page, RequestError> {
        if self.pause.is_some() {
            return Err(Error::io("the server asks for a pause").into());
        }
        self.requests += 1;
        self.fetch(request)
    }

    fn fetch(&mut self, request: &Request) -> Result<Page, RequestError> {
        let file = self.snapshot.folder().path().join(format!("reply-{}", self.requests));
        // Without the setting, later pages are searched for the list that the first one had.
        let records =
            if self.api.records.is_empty() { self.list.as_deref().unwrap_or_default() } else { &self.api.records };
        let page = Page::fetch(self.client, request, records, &file)?;
        self.pause = retry::requested_pause(&page.response).or_else(|| retry::pause_in_body(page.json()?));
        match self.structure_change(&page).or_else(|| self.unexplained_missing_rows(&page)) {
            Some(error) => Err(RequestError { error, kind: RequestErrorKind::Rejected(page.response.status) }),
            None => Ok(page),
        }
    }

    /// Returns an error if a later response has another structure than the earlier ones. Such a response is an error in
    /// words that the vocabulary lacks, and not a page.
    fn structure_change(&self, page: &Page) -> Option<Error> {
        let was_array = self.list.as_ref().is_some_and(Vec::is_empty) && self.api.records.is_empty();
        if was_array && page.list != self.list && page.has_body() {
            return Some(Error::data(format!("the reply is not a list, as the earlier ones were: {}", page.start)));
        }
        let header = self.header.as_ref().filter(|header| **header != page.header && page.has_body())?;
        // Linked pages may each have their own columns, since no offset depends on counting their lines.
        let are_both_tables = header.is_some() && page.header.is_some() && !page.is_empty();
        if are_both_tables && !self.api.paging.is_numbered() {
            return None;
        }
        let error = Error::data(format!("the reply does not start as the first page did: {}", page.start));
        if are_both_tables {
            return Some(error.with_fixes([Fix::new("Treat every line as a row", keys::HEADER, false)]));
        }
        Some(error)
    }

    /// Returns an error for a response without the list, unless it looks like an empty page.
    fn unexplained_missing_rows(&self, page: &Page) -> Option<Error> {
        let is_later = self.coverage.pages > 0;
        let is_complete = self.coverage.is_complete();
        let (error, is_page, looks_empty) = match page.missing_rows.as_ref()? {
            MissingRows::EmptyBody => {
                let points_onward = page.hints.next.is_some() || page.hints.cursor.is_some();
                let may_be_past_the_end = is_later && (self.api.paging.is_numbered() || is_complete);
                let is_expected =
                    page.response.status == StatusCode::NO_CONTENT || points_onward || may_be_past_the_end;
                (Error::data("the reply is empty"), points_onward, is_expected)
            }
            MissingRows::NoList { error, is_suspect, is_page } => {
                let has_nothing_new = page.data_keys.iter().all(|key| self.data_keys.contains(key));
                // A cursor may lead to a bare `{}`, but an address must lead to something that looks like a page.
                let was_linked = is_later && matches!(self.api.paging, Paging::Links(_)) && !is_complete;
                (error.clone(), *is_page, !is_suspect && (*is_page || has_nothing_new && !was_linked))
            }
        };
        if let Some(flag) = &self.more_flag
            && !is_page
            && !is_complete
        {
            let contradiction = format!("although the {flag} of the page before says that there is more");
            return Some(error.reworded(|message| format!("{message}, {contradiction}")));
        }
        if looks_empty || self.api.allow_empty {
            return None;
        }
        let error = error.in_setting(if self.api.records.is_empty() { keys::PATH } else { keys::RECORDS });
        Some(error.with_fixes([Fix::new("Treat such a reply as having no rows", keys::ALLOW_EMPTY, true)]))
    }

    /// Makes a page part of the source.
    pub fn keep(&mut self, page: &Page) -> Result<()> {
        self.page_number = self.coverage.pages + 1;
        for loss in &page.data_losses {
            self.accept_loss(loss.clone())?;
        }
        if self.coverage.pages == 0 {
            self.data_keys.clone_from(&page.data_keys);
        }
        if page.has_body() {
            self.header.get_or_insert_with(|| page.header.clone());
        }
        if self.list.is_none() && !page.is_empty() {
            self.list.clone_from(&page.list);
        }
        self.more_flag.clone_from(&page.hints.more);
        self.coverage.add(page);
        // The first page is kept even without rows, since it may name the columns.
        if page.missing_rows.is_none() && (!page.is_empty() || self.is_at_first_page()) {
            let path = self.snapshot.next_path(&page.name);
            std::fs::rename(&page.file, &path).map_err(temp_file_error)?;
            self.snapshot.encoding = self.snapshot.encoding.or(media::encoding(&page.response));
            self.snapshot.add(path, self.display_name())?;
            if let Some(limit) = &self.api.limit {
                self.count_records(page, limit);
            }
        }
        Ok(())
    }

    /// Counts the records in the page that was just added to the snapshot.
    fn count_records(&mut self, page: &Page, limit: &ApiLimit) {
        if !page.is_delimited {
            self.records += page.min_records as u64;
            return;
        }
        // Only the reader knows which lines are titles, totals or comments. It is asked once the lines could be enough.
        self.records += page.rows().len() as u64;
        if self.records >= limit.records {
            let mut options = limit.read_options.clone();
            options.encoding = options.encoding.or(self.snapshot.encoding);
            options.allow_empty = true;
            let source = Source { files: self.snapshot.files.clone(), format: Format::Delimited, options, limit: None };
            let chunks = source.chunks(CHUNK_BYTES, StatsCollector::default(), ByteCounter::default());
            // An error ends the count here, and is reported when the source is read.
            self.records = chunks.map_while(|chunk| Some(chunk.ok()?.record_count())).sum::<usize>() as u64;
        }
    }

    /// Records a warning about missing data if the flow allows that, and fails otherwise.
    fn accept_loss(&mut self, loss: String) -> Result<()> {
        if !self.api.allow_partial {
            let fix = Fix::new("Accept the rows as they came", keys::ALLOW_PARTIAL, true);
            return Err(Error::data(loss).with_fixes([fix]));
        }
        self.snapshot.notes.push(self.client.connection.info.without_secrets(&loss));
        Ok(())
    }

    /// Returns whether the pages so far hold as many records as the source's `limit` takes.
    pub fn has_reached_limit(&self) -> bool {
        self.api.limit.as_ref().is_some_and(|limit| self.records >= limit.records)
    }

    /// Returns the error for pagination that does not advance. After the first page, that means an ignored parameter.
    pub fn loop_error(&mut self, evidence: &str) -> Error {
        self.was_parameter_rejected = self.is_at_first_page();
        Error::data(format!("the pages go round in a loop: {evidence}"))
    }

    pub fn repeated_page_error(&mut self) -> Error {
        self.loop_error("an earlier one had the same rows")
    }

    /// Returns whether the empty pages so far end the list, although the latest points onward.
    pub fn ends_at_empty_pages(&self) -> Result<bool> {
        let empty = self.coverage.empty_pages;
        if let Some(max) = self.api.empty_pages {
            return Ok(empty >= max);
        }
        if empty < MAX_EMPTY_PAGES {
            return Ok(false);
        }
        let mut fixes = [
            Fix::new("End at the first empty page", keys::EMPTY_PAGES, 1),
            Fix::new("Continue past empty pages", keys::EMPTY_PAGES, MAX_PAGES),
        ];
        if self.more_flag.is_some() || self.coverage.shortfall().is_some() {
            fixes.reverse();
        }
        let reason = format!("{empty} pages in a row have no rows, and each says that there is another");
        Err(Error::data(reason).with_fixes(fixes))
    }

    /// Fails if the last page, or a stated total, shows that rows are missing or repeated. A fetch that ended at the
    /// source's limit is incomplete on purpose, and is not checked.
    pub fn finish(&mut self, last: &Page) -> Result<()> {
        if self.api.paging == Paging::None || self.has_reached_limit() {
            return Ok(());
        }
        let is_unpaged = self.api.paging == Paging::Links(None) && self.is_at_first_page();
        self.coverage.starts_late &= !is_unpaged;
        let shortfall = self.coverage.shortfall();
        // For a single page that falls short of its total, a paging setting is the better fix than `allow_partial`.
        let unread = if is_unpaged && !self.api.allow_partial { shortfall.clone() } else { None };
        if let Some(evidence) = self.evidence_of_more(last).or(unread) {
            if !is_unpaged {
                let error = Error::data(format!("{evidence}, but the paging settings find no next page in it"));
                return Err(error.with_fixes(suggestions::cursor_source_fix(last)));
            }
            return Err(probe::unfollowed_page_error(self, last, &evidence));
        }
        if is_unpaged {
            probe::check_for_second_page(self, last)?;
        }
        self.page_number = 1;
        if let Some(shortfall) = shortfall {
            self.accept_loss(format!("the pages ended early: {shortfall}"))?;
        }
        if let Some(excess) = self.coverage.excess() {
            self.accept_loss(excess)?;
        }
        Ok(())
    }

    /// Describes what in the last page shows that there are more rows, if anything does.
    fn evidence_of_more(&self, last: &Page) -> Option<String> {
        let hints = &last.hints;
        let is_ended_by_setting = self.api.empty_pages.is_some_and(|max| self.coverage.empty_pages >= max);
        if let Some(flag) = &hints.more
            && !is_ended_by_setting
        {
            return Some(format!("its {flag} says that there is more"));
        }
        if let Some(path) = &hints.ambiguous_next
            && self.api.paging == Paging::Links(None)
        {
            return Some(format!("its {} may lead to more rows, or to another record", path.join(".")));
        }
        // Once paging has worked, a cursor on the last page is one that the API always sends.
        if !self.is_at_first_page() || self.api.paging.is_numbered() || hints.is_last() || is_ended_by_setting {
            return None;
        }
        if last.is_empty() && hints.total.as_ref().is_some_and(|total| total.count == 0) {
            return None;
        }
        let may_be_complete = self.coverage.is_complete() || hints.has_blank_next || last.is_empty();
        if let Some(cursor) = hints.cursor.as_ref().filter(|cursor| cursor.means_more || !may_be_complete) {
            return Some(format!("its {} points to more", cursor.name));
        }
        match &self.api.paging {
            Paging::Cursor { .. } if hints.next.is_some() && !may_be_complete => {
                Some("it links to another page".into())
            }
            Paging::Links(None) if !may_be_complete && hints.total.is_none() => {
                let size = hints.page_size.as_ref().filter(|size| size.count == self.coverage.rows)?;
                Some(format!("it has as many rows as its {} allows", size.name))
            }
            _ => None,
        }
    }
}
